//! What all routes share: refusals, bodies and keys.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use actix_web::http::{StatusCode, header};
use actix_web::web::{self, Bytes};
use actix_web::{HttpRequest, HttpResponse, ResponseError};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::base::json::Invalid;
use crate::base::limits::BODY_BYTES;
use crate::base::time::now;
use crate::{engine, store};

/// What a route returns.
pub type Outcome<T = HttpResponse> = Result<T, Refusal>;

/// A reply in words.
#[derive(Serialize, JsonSchema)]
pub struct Message<'a> {
    /// What happened. For a refusal, this names the cause.
    pub message: &'a str,
}

/// A request that was not carried out.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub status: StatusCode,
    pub message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }

    pub fn bad_request(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn unauthorized(message: impl ToString) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, message)
    }

    pub fn not_found() -> Self {
        Self::new(StatusCode::NOT_FOUND, "Not Found")
    }

    pub fn unavailable(cause: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, cause)
    }
}

/// An outage fails every request, and must not fill the disk with its log.
fn log_at_most_once_a_second(message: &str) {
    static LAST_SECOND: AtomicI64 = AtomicI64::new(0);
    let second = now() / 1000;
    if LAST_SECOND.swap(second, Relaxed) != second {
        tracing::warn!("Answering 503: {message}");
    }
}

impl ResponseError for Refusal {
    fn status_code(&self) -> StatusCode {
        self.status
    }

    fn error_response(&self) -> HttpResponse {
        if self.status == StatusCode::SERVICE_UNAVAILABLE {
            log_at_most_once_a_second(&self.message);
        }
        HttpResponse::build(self.status).json(Message { message: &self.message })
    }
}

impl From<Invalid> for Refusal {
    fn from(invalid: Invalid) -> Self {
        Self::bad_request(invalid)
    }
}

impl From<store::Error> for Refusal {
    fn from(error: store::Error) -> Self {
        match error {
            store::Error::TooMany(_) | store::Error::Invalid(_) => Self::bad_request(error),
            _ => Self::unavailable(error),
        }
    }
}

impl From<engine::Error> for Refusal {
    fn from(error: engine::Error) -> Self {
        match error {
            engine::Error::Query(invalid) => invalid.into(),
            engine::Error::NoSuchModel(_) => Self::new(StatusCode::NOT_FOUND, error),
            _ => Self::unavailable(error),
        }
    }
}

/// Runs slow work off the server's threads.
pub async fn blocking<T: Send + 'static, E: Into<Refusal> + Send + 'static>(
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Outcome<T> {
    let span = tracing::Span::current();
    web::block(move || span.in_scope(work)).await.map_err(Refusal::unavailable)?.map_err(Into::into)
}

/// A request's body, within the limit.
pub struct Body(Bytes);

impl Body {
    pub async fn read(request: &HttpRequest, payload: web::Payload) -> Outcome<Self> {
        let too_large = || {
            Refusal::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the body is larger than the limit of {BODY_BYTES} bytes"),
            )
        };
        let declared = request
            .headers()
            .get(header::CONTENT_LENGTH)
            .and_then(|value| value.to_str().ok()?.parse().ok());
        if declared.is_some_and(|length: usize| length > BODY_BYTES) {
            return Err(too_large());
        }
        let read = payload.to_bytes_limited(BODY_BYTES).await.map_err(|_| too_large())?;
        read.map(Self)
            .map_err(|cause| Refusal::bad_request(format!("the body could not be read: {cause}")))
    }

    /// The text, without the byte-order mark of a file sent as it was saved.
    pub fn text(&self) -> Outcome<&str> {
        let text = str::from_utf8(&self.0)
            .map_err(|_| Refusal::bad_request("the body is not UTF-8 text"))?;
        Ok(text.trim_start_matches('\u{feff}'))
    }
}

/// The URL's parameters that `T` names. Others are ignored.
pub fn parameters<T: DeserializeOwned>(request: &HttpRequest) -> Outcome<T> {
    let pairs = form_urlencoded::parse(request.query_string().as_bytes());
    serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs)).map_err(|cause| {
        Refusal::bad_request(format!("the URL's parameters are not valid: {cause}"))
    })
}

/// The credentials in the `Authorization` header, if it has this scheme.
fn authorization<'a>(request: &'a HttpRequest, scheme: &str) -> Option<&'a str> {
    let (given, credentials) =
        request.headers().get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    given.eq_ignore_ascii_case(scheme).then(|| credentials.trim())
}

fn basic_user(request: &HttpRequest) -> Option<String> {
    let login = BASE64_STANDARD.decode(authorization(request, "basic")?).ok()?;
    String::from_utf8(login).ok()?.split(':').next().map(String::from)
}

/// What a request presents to be let in.
#[derive(Deserialize, JsonSchema)]
pub struct Credentials {
    #[serde(rename = "accessKey")]
    #[schemars(skip)]
    pub key: Option<String>,
    /// A channel other than the default one. Basic authentication ignores it, as in PredictionIO.
    pub channel: Option<String>,
}

impl Credentials {
    /// The key is in the URL, or else a bearer token, or else the user name of basic
    /// authentication. With the last, PredictionIO ignores `channel`.
    pub fn of(request: &HttpRequest) -> Outcome<Self> {
        let Self { key, channel } = parameters(request)?;
        Ok(match key.or_else(|| authorization(request, "bearer").map(String::from)) {
            Some(key) => Self { key: Some(key), channel },
            None => Self { key: basic_user(request), channel: None },
        })
    }
}

/// The request's key; empty if there is none.
pub fn presented_key(request: &HttpRequest) -> Outcome<String> {
    Ok(Credentials::of(request)?.key.unwrap_or_default())
}

/// Answers requests that no route takes.
pub async fn no_such_route(request: HttpRequest) -> Outcome {
    let other_server = match request.path() {
        "/queries.json" | "/console" => "query server, by default on port 8000",
        "/events.json" | "/batch/events.json" => "event server, by default on port 7070",
        _ => return Err(Refusal::not_found()),
    };
    let problem = format!("{} is a route of the {other_server}", request.path());
    Err(Refusal::new(StatusCode::NOT_FOUND, problem))
}
