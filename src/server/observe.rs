//! What happens around every request: it is counted and, if that is asked for, logged.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use actix_web::dev::{Service, ServiceRequest, ServiceResponse};
use actix_web::http::Method;
use actix_web::http::header::{HeaderName, HeaderValue};
use actix_web::web::Data;
use tracing::{Instrument, Level, Span};

use super::console;
use super::monitoring::Monitored;

/// The `tracing` target of the line for each request. Requests have ids only while it is enabled.
pub const REQUEST_LOG: &str = "urec::requests";

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const REQUEST_ID_BYTES: usize = 128;
/// Stands for any path or method that the server does not have.
const OTHER: &str = "other";

type Handled = actix_web::Result<ServiceResponse>;

/// Passes a request on to the routes.
pub fn observe<S: Monitored, R: Service<ServiceRequest, Future: Future<Output = Handled>>>(
    service: Data<S>,
    request: ServiceRequest,
    routes: &R,
) -> impl Future<Output = Handled> + use<S, R> {
    let started = Instant::now();
    let id = tracing::enabled!(target: REQUEST_LOG, Level::INFO).then(|| request_id(&request));
    let span = id
        .as_deref()
        .map_or_else(Span::none, |id| tracing::info_span!(target: REQUEST_LOG, "request", id));
    let handled = routes.call(request);
    let observed = async move {
        let mut response = handled.await?;
        let (time, (method, route)) = (started.elapsed(), labels(&response));
        service.metrics().count_request(method, &route, response.status(), time);
        if let Some(id) = id {
            log(method, &route, &response, time);
            response.headers_mut().insert(REQUEST_ID, HeaderValue::try_from(id)?);
        }
        Ok(response)
    };
    observed.instrument(span)
}

/// The method, and the route's name or pattern. The path itself can hold ids.
fn labels(response: &ServiceResponse) -> (&str, Cow<'_, str>) {
    let request = response.request();
    let method = match request.method() {
        known @ (&Method::GET | &Method::HEAD | &Method::POST | &Method::DELETE) => known.as_str(),
        _ => OTHER,
    };
    // One label for all, since each label costs a histogram.
    let console = request.path().starts_with(console::PATH).then_some(console::PATH);
    let name = console.or_else(|| request.match_name()).map(Cow::from);
    (method, name.or_else(|| request.match_pattern().map(Cow::from)).unwrap_or(OTHER.into()))
}

/// The id that a proxy or the client gave the request, if it looks like one, or else a new one.
fn request_id(request: &ServiceRequest) -> String {
    let is_sane = |id: &&str| {
        (1..=REQUEST_ID_BYTES).contains(&id.len())
            && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:=+/".contains(&byte))
    };
    let given = request.headers().get(REQUEST_ID).and_then(|id| id.to_str().ok()).filter(is_sane);
    given.map_or_else(|| format!("{:032x}", fastrand::u128(..)), String::from)
}

/// Only the server's own failures are quoted: other refusals can repeat what the user sent.
fn log(method: &str, route: &str, response: &ServiceResponse, time: Duration) {
    let status = response.status();
    let error = response.response().error().filter(|_| status.is_server_error());
    tracing::info!(
        target: REQUEST_LOG,
        method,
        route,
        status = status.as_u16(),
        seconds = time.as_secs_f64(),
        error = error.map(tracing::field::display),
        "Answered",
    );
}
