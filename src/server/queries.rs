//! The query server.

use std::sync::Arc;

use actix_web::HttpRequest;
use actix_web::http::{Method, StatusCode};
use actix_web::web::{Data, Payload, ServiceConfig};
use html_escape::encode_safe;
use serde_json::{Value, json};
use tracing::Instrument;

use super::answers::{Json, Page};
use super::http::{Body, Outcome, Refusal, blocking, presented_key};
use super::metrics::{Metrics, QueryMetrics, Reading, Traffic};
use super::monitoring::{Monitored, check_store, promptly};
use super::route::{Api, Key, Route};
use super::{Stop, admin, console, insights, plugins};
use crate::base::time::{Time, now};
use crate::engine::{self, Deployment, Served, TrainingRequests};
use crate::event::{Entity, Event, PREDICTION, Properties};
use crate::query::{Condition, Plan, Query};
use crate::serving::Reply;
use crate::store::{CommitQueue, StreamId, Training, TrainingState, random_key};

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

/// Where each query and its reply are logged as a `predict` event.
pub struct Feedback {
    pub commits: Arc<CommitQueue>,
    pub stream: StreamId,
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
            Route::new(Method::GET, "/", status)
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
}

impl Monitored for QueryService {
    fn metrics(&self) -> &Metrics {
        &self.metrics.all
    }

    async fn check_ready(&self) -> Outcome<()> {
        let check_index = async {
            let served = promptly("the store", self.deployment.served()).await?;
            // It asks every shard, and matches next to nothing.
            let plan =
                Plan { must: vec![Condition::Ids(vec!["-".into()])], size: 1, ..Plan::default() };
            let search =
                async { served.predictor.index.search(&plan).await.map_err(engine::Error::from) };
            promptly("Elasticsearch", search).await
        };
        tokio::try_join!(check_store(&self.deployment.backend().store), check_index).map(drop)
    }

    async fn readings(&self) -> Vec<Reading> {
        let deployment = self.deployment.clone();
        let trainings = blocking(move || deployment.backend().store.trainings(deployment.engine()));
        let (served, trainings) = tokio::join!(
            promptly("the store", self.deployment.served()),
            promptly("the store", trainings)
        );
        let trained = served.ok().and_then(|served| served.training.finished);
        vec![
            Reading {
                name: "urec_model_age_seconds",
                help: "The time since the training of the model that this server answers from",
                value: trained.map(|time| (now() - time) as f64 / 1000.0),
            },
            Reading {
                name: "urec_failed_trainings",
                help: "The engine's trainings that have failed since the last one that succeeded",
                value: trainings.ok().map(|trainings| failures_in_a_row(&trainings) as f64),
            },
        ]
    }
}

fn failures_in_a_row(newest_first: &[Training]) -> usize {
    let ended = newest_first.iter().filter(|training| training.state != TrainingState::Running);
    ended.take_while(|training| training.state == TrainingState::Failed).count()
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

impl QueryService {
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

impl Feedback {
    /// The reply does not wait for the event to be stored.
    fn log(&self, served: &Served, query: &Query, text: &str, reply: &Reply) {
        let mut logged: Properties = serde_json::from_str(text).unwrap_or_default();
        // As text, so that erasing the user finds it even if it came as a very long number.
        logged.extend(query.user.iter().map(|user| ("user".into(), json!(user))));
        // By way of its text: a direct conversion would give the scores more digits than were sent.
        let as_sent = serde_json::to_vec(reply).and_then(|sent| serde_json::from_slice(&sent));
        let properties = Properties::from_iter([
            ("engineInstanceId".into(), json!(served.training.id)),
            ("query".into(), Value::Object(logged)),
            ("prediction".into(), as_sent.unwrap_or_default()),
        ]);
        let event = Event::new("predict", Entity::new(PREDICTION, random_key()), Time::utc(now()));
        let stored = event
            .with_properties(&properties)
            .map(|event| self.commits.submit(self.stream, vec![event]));
        let awaited = async {
            let outcome = async { stored?.await }.await;
            outcome.inspect_err(|error| tracing::warn!("A prediction was not logged: {error}"))
        };
        actix_web::rt::spawn(awaited.in_current_span());
    }
}

async fn status(service: Data<QueryService>) -> Outcome<Page> {
    let engine = service.deployment.engine();
    let mut facts = vec![("App", engine.app.clone()), ("Engine", engine.index_name.clone())];
    match service.deployment.served().await {
        Ok(served) => {
            let index = service.deployment.backend().index_kind();
            facts.extend([("Model", served.training.id.to_string()), ("Index", index.into())]);
            facts.extend(
                served.training.finished.map(|time| ("Trained", Time::utc(time).to_string())),
            );
        }
        Err(error) => facts.push(("Model", error.to_string())),
    }
    let rows: String = facts
        .iter()
        .map(|(name, value)| format!("<dt>{name}</dt><dd>{}</dd>\n", encode_safe(value)))
        .collect();
    Page::of(format!(
        "<!doctype html>\n<html lang=\"en\">\n<title>urec</title>\n<h1>urec {}</h1>\n<dl>\n{rows}</dl>\n\
         <p>Send queries to <code>POST /queries.json</code>, or open the <a href=\"console\">console</a>.</p>\n</html>\n",
        env!("CARGO_PKG_VERSION")
    ))
}
