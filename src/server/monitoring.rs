//! The routes for load balancers and Prometheus, which both servers have.

use std::time::Duration;

use actix_web::http::{Method, StatusCode};
use actix_web::web::Data;
use schemars::JsonSchema;
use serde::Serialize;

use super::answers::{Json, Text};
use super::http::{Outcome, Refusal};
use super::metrics::{Metrics, Reading};
use super::route::Route;
use crate::store::Store;

/// How long a check waits for the store or the index.
const PATIENCE: Duration = Duration::from_secs(1);
/// What a check calls the store.
pub const STORE: &str = "the store";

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

#[derive(Serialize, JsonSchema)]
pub struct Health {
    /// `alive` or `ready`.
    status: &'static str,
}

pub fn routes<S: Monitored>() -> [Route; 3] {
    [
        Route::new(Method::GET, "/health/live", live)
            .named("checkLive", "Whether the process answers at all"),
        Route::new(Method::GET, "/health/ready", ready::<S>)
            .named("checkReady", "Whether the server can do its job now")
            .refuses(StatusCode::SERVICE_UNAVAILABLE, "It cannot. The message says why."),
        Route::new(Method::GET, "/metrics", metrics::<S>)
            .named("getMetrics", "Metrics, in Prometheus's text format"),
    ]
}

pub async fn live() -> Outcome<Json<Health>> {
    Json::of(&Health { status: "alive" })
}

async fn ready<S: Monitored>(service: Data<S>) -> Outcome<Json<Health>> {
    service.check_ready().await?;
    Json::of(&Health { status: "ready" })
}

async fn metrics<S: Monitored>(service: Data<S>) -> Outcome<Text> {
    let (readiness, readings) = tokio::join!(service.check_ready(), service.readings());
    let ready = Reading {
        name: "urec_ready",
        help: "1 if /health/ready would answer 200, and otherwise 0",
        value: Some(readiness.is_ok().into()),
    };
    Text::of(service.metrics().encode(readings.into_iter().chain([ready])))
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
    promptly(STORE, store.grant("", None)).await.map(drop)
}
