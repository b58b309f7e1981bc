//! The routes for load balancers and Prometheus, which both servers have.

use std::time::Duration;

use actix_web::HttpResponse;
use actix_web::web::{self, Data};
use serde_json::json;

use super::http::{Outcome, Refusal};
use super::metrics::{Metrics, Reading};
use crate::store::Store;

/// How long a check waits for the store or the index.
const PATIENCE: Duration = Duration::from_secs(1);

/// A server's state, as monitoring sees it.
pub trait Monitored: Send + Sync + 'static {
    fn metrics(&self) -> &Metrics;

    /// Succeeds if the server could do its job now.
    async fn check_ready(&self) -> Outcome<()>;

    /// What a scrape reads besides the counts. This must not wait long for a service that is down.
    async fn readings(&self) -> Vec<Reading> {
        Vec::new()
    }
}

pub fn routes<S: Monitored>(config: &mut web::ServiceConfig) {
    config
        .service(web::resource("/health/live").get(live))
        .service(web::resource("/health/ready").get(ready::<S>))
        .service(web::resource("/metrics").get(metrics::<S>));
}

pub async fn live() -> HttpResponse {
    HttpResponse::Ok().json(json!({"status": "alive"}))
}

async fn ready<S: Monitored>(service: Data<S>) -> Outcome {
    service.check_ready().await?;
    Ok(HttpResponse::Ok().json(json!({"status": "ready"})))
}

async fn metrics<S: Monitored>(service: Data<S>) -> HttpResponse {
    let (readiness, readings) = tokio::join!(service.check_ready(), service.readings());
    let ready = Reading {
        name: "urec_ready",
        help: "1 if /health/ready would answer 200, and otherwise 0",
        value: Some(readiness.is_ok().into()),
    };
    let text = service.metrics().encode(readings.into_iter().chain([ready]));
    HttpResponse::Ok().content_type(prometheus::TEXT_FORMAT).body(text)
}

/// Waits for a service's answer, but not as long as a query would.
pub async fn promptly<T, E: Into<Refusal>>(
    service: &str,
    answer: impl Future<Output = Result<T, E>>,
) -> Outcome<T> {
    let silent = |_| Refusal::unavailable(format!("{service} did not answer within {PATIENCE:?}"));
    tokio::time::timeout(PATIENCE, answer).await.map_err(silent)?.map_err(Into::into)
}

/// Reads from the store in the way that requests do.
pub async fn check_store(store: &Store) -> Outcome<()> {
    promptly("the store", store.grant("", None)).await.map(drop)
}
