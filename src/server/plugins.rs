//! PredictionIO's list of plugins. urec has none.

use std::collections::BTreeMap;

use actix_web::http::Method;
use schemars::JsonSchema;
use serde::Serialize;

use super::answers::Json;
use super::route::Route;
use crate::event::Properties;

#[derive(Serialize, JsonSchema)]
struct Plugins {
    /// An empty object for each kind of plugin.
    plugins: BTreeMap<&'static str, Properties>,
}

pub fn route(kinds: [&'static str; 2]) -> Route {
    let list = move || async move {
        Json::<_>::of(&Plugins { plugins: kinds.map(|kind| (kind, Properties::new())).into() })
    };
    Route::new(Method::GET, "/plugins.json", list)
        .named("listPlugins", "PredictionIO's plugins, of which urec has none")
}
