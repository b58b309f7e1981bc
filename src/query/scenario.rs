//! Named queries from engine.json, and their variants.

use std::borrow::Cow;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::check::{distinct, find};
use super::{Query, Request};
use crate::base::json::{self, Invalid, Object};
use crate::base::random;
use crate::base::schema::properties;
use crate::config::{self, Settings};
use crate::event::check_text;

/// The scenarios of an engine.
#[derive(Clone, Debug, Default)]
pub struct Scenarios(IndexMap<String, Vec<Variant>>);

/// A scenario without variants is one variant that has no name.
#[derive(Clone, Debug)]
struct Variant {
    name: Option<String>,
    weight: f64,
    query: Query,
}

#[derive(Deserialize, JsonSchema)]
struct Variants {
    /// Versions of the scenario, among which the users are split.
    variants: Vec<Object<WrittenVariant>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Variant")]
struct WrittenVariant {
    /// What replies give as their `variant`.
    name: String,
    /// Its share of the users, relative to the other weights. By default, 1.
    weight: Option<u32>,
    /// The keys in which it differs from the scenario.
    query: Option<Object<Query>>,
}

/// The JSON Schema of engine.json, with its scenarios.
pub fn engine_schema() -> Schema {
    config::schema(|generator| {
        let mut scenario = Query::json_schema(generator);
        properties(&mut scenario).append(properties(&mut Variants::json_schema(generator)));
        scenario
    })
}

impl Scenarios {
    /// Reads the engine's scenarios, and checks each against it.
    pub fn of(settings: &Settings) -> Result<Self, Invalid> {
        let scenario = |(name, written): (&String, &Value)| {
            let variants = variants(written.clone(), settings);
            Ok((
                name.clone(),
                variants.map_err(|error| error.inside(&format!("scenarios.{name}")))?,
            ))
        };
        settings.scenarios.iter().map(scenario).collect::<Result<_, _>>().map(Self)
    }

    /// In the order of engine.json.
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.keys().map(String::as_str)
    }

    /// The query on top of the scenario that it names, if it names one.
    pub fn apply<'a>(&self, query: &'a Query) -> Result<Cow<'a, Query>, Invalid> {
        let Some(name) = &query.scenario else { return Ok(Cow::Borrowed(query)) };
        let variants = &self.0[find("scenario", name, "a scenario", self.names())?];
        // The name seeds the hash, so that two experiments split the users independently.
        let draw = query
            .user
            .as_ref()
            .map_or(0.0, |user| random::unit(xxh3_64(name.as_bytes()), user.as_bytes()));
        let mut left = draw * variants.iter().map(|variant| variant.weight).sum::<f64>();
        let is_drawn = |variant: &&Variant| {
            left -= variant.weight;
            left < 0.0
        };
        let variant = variants.iter().find(is_drawn).unwrap_or(&variants[0]);
        Ok(Cow::Owned(Query {
            variant: variant.name.clone(),
            ..query.clone().over(&variant.query)
        }))
    }
}

fn variants(mut written: Value, settings: &Settings) -> Result<Vec<Variant>, Invalid> {
    let split = written.as_object_mut().and_then(|keys| keys.shift_remove_entry("variants"));
    let shared: Query = json::read(written)?;
    check(&shared, settings)?;
    let Some(split) = split else {
        return Ok(vec![Variant { name: None, weight: 1.0, query: shared }]);
    };
    let Variants { variants } = json::read(Value::from_iter([split]))?;
    distinct("variants", "name", variants.iter().map(|variant| &variant.name))?;
    if variants.iter().all(|variant| variant.weight == Some(0)) {
        return Err(Invalid::at("variants", "needs a variant with a weight above 0"));
    }
    let variant = |(position, Object(written)): (usize, Object<WrittenVariant>)| {
        let place = format!("variants[{position}]");
        check_text(&format!("{place}.name"), &written.name)?;
        let query = written.query.unwrap_or_default().0.over(&shared);
        check(&query, settings).map_err(|error| error.inside(&format!("{place}.query")))?;
        Ok(Variant { name: Some(written.name), weight: written.weight.unwrap_or(1).into(), query })
    };
    variants.into_iter().enumerate().map(variant).collect()
}

/// Checks a scenario as if its caller had supplied a user and an item.
fn check(scenario: &Query, settings: &Settings) -> Result<(), Invalid> {
    if scenario.scenario.is_some() {
        return Err(Invalid::at("scenario", "one scenario cannot build on another"));
    }
    let caller = Query { user: Some("".into()), item: Some("".into()), ..Query::default() };
    Request::new(&caller.over(scenario), settings, 0).map(drop)
}
