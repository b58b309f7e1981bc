//! The query server.

use std::sync::Arc;

use actix_web::HttpRequest;
use actix_web::http::{Method, StatusCode};
use actix_web::web::{Data, Payload, ServiceConfig};

use super::answers::Json;
use super::http::{Body, Outcome, Refusal, presented_key};
use super::metrics::{QueryMetrics, Traffic};
use super::route::{Api, Key, Route};
use super::{Feedback, Stop, admin, console, insights, plugins, query_status};
use crate::engine::{Deployment, Served, TrainingRequests};
use crate::query::Query;
use crate::serving::Reply;

const QUERIES: &str = "/queries.json";
/// Why a route that needs the model answers 503.
pub const UNAVAILABLE: &str = "There is no model yet, or the store or Elasticsearch cannot answer.";

/// The query server's state.
pub struct QueryService {
    pub deployment: Arc<Deployment>,
    /// What `/stop`, `/reload` and `/train` ask for.
    pub admin_key: String,
    pub stop: Stop,
    pub feedback: Option<Feedback>,
    /// `None` if this server does not train.
    pub trainer: Option<TrainingRequests>,
    pub metrics: QueryMetrics,
}

impl Api for QueryService {
    const TITLE: &str = "urec query server";
    const DESCRIPTION: &str = "Recommends items. It takes the Universal Recommender's queries.";

    fn routes() -> Vec<Route> {
        let own = [
            Route::new(Method::POST, QUERIES, query)
                .named("query", "Recommend items")
                .needs(Key::OptionalAccess)
                .body::<Query>()
                .refuses(StatusCode::SERVICE_UNAVAILABLE, UNAVAILABLE),
            Route::new(Method::GET, "/", query_status::page)
                .named("getStatus", "A page that names the serving model"),
            plugins::route(["outputblockers", "outputsniffers"]),
        ];
        own.into_iter().chain(insights::routes()).chain(admin::routes()).collect()
    }

    fn mount_undescribed(config: &mut ServiceConfig) {
        console::routes(config);
    }
}

impl QueryService {
    /// The queries so far.
    pub fn traffic(&self) -> Traffic {
        self.metrics.traffic(QUERIES)
    }

    /// What can show a user's events needs a key that may read all of the app's.
    pub(super) async fn authorize_reader(
        &self,
        served: &Served,
        request: &HttpRequest,
        what: &str,
    ) -> Outcome<()> {
        let grant = self.deployment.backend().store.grant(&presented_key(request)?, None).await?;
        let is_allowed = grant.is_some_and(|grant| {
            grant.stream == Some(served.training.stream) && grant.only_events().is_none()
        });
        let needed = || {
            format!(
                "{what} need an access key of this app that is not limited to some events, as ?accessKey= or a bearer token"
            )
        };
        if is_allowed { Ok(()) } else { Err(Refusal::unauthorized(needed())) }
    }
}

async fn query(
    service: Data<QueryService>,
    request: HttpRequest,
    payload: Payload,
) -> Outcome<Json<Reply>> {
    let body = Body::read(&request, payload).await?;
    let as_sent = Query::from_json(body.text()?)?;
    let (query, served) =
        (service.deployment.with_scenario(&as_sent)?, service.deployment.served().await?);
    if let Some(keys) = query.revealing_keys(&as_sent) {
        service.authorize_reader(&served, &request, keys).await?;
    }
    let reply = service.deployment.predict_with(&served, &query).await?;
    service.metrics.count_results(&reply);
    if let Some(feedback) = &service.feedback {
        feedback.log(&served, &query, body.text()?, &reply);
    }
    Json::of(&reply)
}
