//! The console's files, which are part of the binary.

use actix_web::HttpResponse;
use actix_web::web::{self, Redirect};

const HTML: &str = "text/html; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! files {
    ($($name:literal: $kind:expr,)*) => {
        [$((concat!("/", $name), $kind, include_str!(concat!("web/", $name)))),*]
    };
}

/// Each file's path, content type and text.
const FILES: &[(&str, &str, &str)] = &files! {
    "icon.svg": "image/svg+xml",
    "base.css": STYLE,
    "charts.css": STYLE,
    "pages.css": STYLE,
    "api.js": SCRIPT,
    "bars.js": SCRIPT,
    "daily.js": SCRIPT,
    "dom.js": SCRIPT,
    "format.js": SCRIPT,
    "items.js": SCRIPT,
    "lookup.js": SCRIPT,
    "main.js": SCRIPT,
    "overview.js": SCRIPT,
    "parts.js": SCRIPT,
    "picker.js": SCRIPT,
    "playground.js": SCRIPT,
    "quality.js": SCRIPT,
    "query.js": SCRIPT,
    "query_form.js": SCRIPT,
    "results.js": SCRIPT,
    "traffic.js": SCRIPT,
    "trainings.js": SCRIPT,
    "users.js": SCRIPT,
};

pub fn routes(config: &mut web::ServiceConfig) {
    // All of the page's addresses are relative, so that it also works under a proxy's prefix.
    config.service(Redirect::new("/", "../console"));
    for &(path, kind, text) in
        [&("", HTML, include_str!("web/index.html"))].into_iter().chain(FILES)
    {
        let file = move || async move { HttpResponse::Ok().content_type(kind).body(text) };
        config.service(web::resource(path).get(file));
    }
}
