//! The operators' console: a page that holds no data, and the routes from which it gets some.
//!
//! The page sends the admin key as a bearer token. No cookie or URL is taken in its place, and
//! another origin cannot set that header without a CORS grant, which urec never gives.

mod api;
mod files;

use actix_web::http::header;
use actix_web::middleware::DefaultHeaders;
use actix_web::web;

pub const PATH: &str = "/console";

/// Only the console's own files run, and no text can become markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

pub fn routes(config: &mut web::ServiceConfig) {
    let headers = DefaultHeaders::new()
        .add((header::CONTENT_SECURITY_POLICY, POLICY))
        .add((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .add((header::CROSS_ORIGIN_RESOURCE_POLICY, "same-origin"))
        .add((header::REFERRER_POLICY, "no-referrer"))
        .add((header::CACHE_CONTROL, "no-store"));
    config.service(web::scope(PATH).wrap(headers).configure(api::routes).configure(files::routes));
}
