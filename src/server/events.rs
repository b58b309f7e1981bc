//! The event server: PredictionIO's API for sending, reading and deleting events.

use std::sync::Arc;

use actix_web::http::{Method, StatusCode};
use actix_web::web::{Data, Payload};
use actix_web::{HttpMessage, HttpRequest};
use percent_encoding::percent_decode_str;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::answers::{CREATED, Json};
use super::event_search::Search;
use super::http::{Body, Credentials, Message, Outcome, Refusal, blocking, parameters};
use super::metrics::{EventMetrics, Metrics};
use super::monitoring::{self, Monitored, check_store};
use super::plugins;
use super::route::{Api, Key, Route};
use super::stats::{Counted, Report, Stats};
use crate::base::limits::BATCH_EVENTS;
use crate::base::time::now;
use crate::event::{Event, SentEvent, StoredEvent};
use crate::store::{CommitQueue, Grant, Store, StreamId};

/// The event server's state.
pub struct EventService {
    store: Arc<Store>,
    commits: Arc<CommitQueue>,
    stats: Option<Stats>,
    metrics: EventMetrics,
}

impl EventService {
    /// A service that stores events through `commits`.
    pub fn new(store: Arc<Store>, commits: Arc<CommitQueue>) -> Self {
        Self { store, commits, stats: None, metrics: EventMetrics::default() }
    }

    /// Also counts events, for `/stats.json`.
    pub fn with_stats(self) -> Self {
        Self { stats: Some(Stats::new(now())), ..self }
    }

    /// What the request's key allows, and on which stream.
    async fn authorize(&self, request: &HttpRequest) -> Outcome<(Grant, StreamId)> {
        let Credentials { key, channel } = Credentials::of(request)?;
        let key = key.ok_or_else(|| Refusal::unauthorized("Missing accessKey."))?;
        let grant = self
            .store
            .grant(&key, channel.as_deref())
            .await?
            .ok_or_else(|| Refusal::unauthorized("Invalid accessKey."))?;
        let no_channel =
            || Refusal::unauthorized(format!("Invalid channel '{}'.", channel.unwrap_or_default()));
        let stream = grant.stream.ok_or_else(no_channel)?;
        Ok((grant, stream))
    }

    /// The event in the text, if it is valid and the key may send it.
    fn admit(&self, text: &str, grant: &Grant) -> Outcome<Event<'static>> {
        let allowed = Event::from_json(text, now()).map_err(Refusal::from).and_then(|event| {
            if grant.allows(&event.name) {
                return Ok(event.into_owned());
            }
            Err(Refusal::new(
                StatusCode::FORBIDDEN,
                format!("{} events are not allowed", event.name),
            ))
        });
        allowed.inspect_err(|refusal| self.metrics.count(1, refusal.status))
    }

    /// Stores the events, and returns their ids once they are durable.
    async fn store_events(
        &self,
        grant: &Grant,
        stream: StreamId,
        events: Vec<Event<'static>>,
    ) -> Outcome<Vec<String>> {
        let counted: Option<Vec<_>> =
            self.stats.as_ref().map(|_| events.iter().map(Counted::of).collect());
        let count = events.len();
        let stored = self.commits.submit(stream, events).await.map_err(Refusal::from);
        let ids = stored.inspect_err(|refusal| self.metrics.count(count, refusal.status))?;
        self.metrics.count(count, StatusCode::CREATED);
        if let Some((stats, counted)) = self.stats.as_ref().zip(counted) {
            stats.count(grant.app_id, counted, now());
        }
        Ok(ids)
    }
}

impl Api for EventService {
    const TITLE: &str = "urec event server";
    const DESCRIPTION: &str =
        "Takes, reads and deletes an app's events. The API is PredictionIO's.";

    fn routes() -> Vec<Route> {
        const NOT_JSON: &str = "The Content-Type is not application/json.";
        const NO_SUCH_EVENT: &str = "There is no such event that the key may read.";
        let with_key = [
            Route::new(Method::POST, "/events.json", create)
                .named("createEvent", "Store an event, and answer once it is on disk")
                .body::<SentEvent>()
                .refuses(StatusCode::FORBIDDEN, "The key may not send events of this name.")
                .refuses(StatusCode::UNSUPPORTED_MEDIA_TYPE, NOT_JSON),
            Route::new(Method::POST, "/batch/events.json", create_batch)
                .named("createEvents", "Store the valid ones of several events, and report on each")
                .body::<Batch>()
                .refuses(StatusCode::UNSUPPORTED_MEDIA_TYPE, NOT_JSON),
            Route::new(Method::GET, "/events.json", list)
                .named("listEvents", "List events, the oldest first")
                .parameters::<Search>()
                .refuses(StatusCode::NOT_FOUND, "No event matches."),
            Route::new(Method::GET, "/events/{id}.json", read)
                .named("getEvent", "Read an event")
                .parameters::<EventPath>()
                .refuses(StatusCode::NOT_FOUND, NO_SUCH_EVENT),
            Route::new(Method::DELETE, "/events/{id}.json", delete)
                .named("deleteEvent", "Delete an event")
                .parameters::<EventPath>()
                .refuses(StatusCode::NOT_FOUND, NO_SUCH_EVENT),
            Route::new(Method::GET, "/stats.json", stats)
                .named("getStats", "Count the app's events that this server has accepted")
                .refuses(StatusCode::NOT_FOUND, "The server was started without --stats."),
        ]
        .map(|route| {
            route.needs(Key::Access).parameters::<Credentials>().refuses(
                StatusCode::SERVICE_UNAVAILABLE,
                "The store cannot answer. Try again later.",
            )
        });
        let open = [
            Route::new(Method::GET, "/", monitoring::live)
                .named("getStatus", "The same as /health/live"),
            plugins::route(["inputblockers", "inputsniffers"]),
        ];
        with_key.into_iter().chain(open).collect()
    }
}

impl Monitored for EventService {
    fn metrics(&self) -> &Metrics {
        &self.metrics.all
    }

    async fn check_ready(&self) -> Outcome<()> {
        check_store(&self.store).await
    }
}

async fn json_body(request: &HttpRequest, payload: Payload) -> Outcome<Body> {
    if !request.content_type().eq_ignore_ascii_case("application/json") {
        return Err(Refusal::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "the Content-Type must be application/json",
        ));
    }
    Body::read(request, payload).await
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Created {
    /// The id that the event was sent with, or else a generated one.
    event_id: String,
}

async fn create(
    service: Data<EventService>,
    request: HttpRequest,
    payload: Payload,
) -> Outcome<Json<Created, CREATED>> {
    let (grant, stream) = service.authorize(&request).await?;
    let event = service.admit(json_body(&request, payload).await?.text()?, &grant)?;
    let mut ids = service.store_events(&grant, stream, vec![event]).await?;
    Json::of(&Created { event_id: ids.pop().unwrap_or_default() })
}

/// Events, of which each is checked on its own.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
struct Batch<'a>(
    #[serde(borrow)]
    #[schemars(with = "Vec<SentEvent<'a>>", length(max = BATCH_EVENTS))]
    Vec<&'a RawValue>,
);

/// What became of one event of a batch.
#[derive(Serialize, JsonSchema)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum BatchEntry {
    Created {
        /// 201.
        status: u16,
        /// The id that the event was sent with, or else a generated one.
        event_id: String,
    },
    Refused {
        /// 400 if the event is not valid, or 403 if the key may not send it.
        status: u16,
        /// The cause.
        message: String,
    },
}

async fn create_batch(
    service: Data<EventService>,
    request: HttpRequest,
    payload: Payload,
) -> Outcome<Json<Vec<BatchEntry>>> {
    let (grant, stream) = service.authorize(&request).await?;
    let body = json_body(&request, payload).await?;
    let Batch(texts) = serde_json::from_str(body.text()?).map_err(|cause| {
        Refusal::bad_request(format!("the body must be a JSON list of events: {cause}"))
    })?;
    if texts.len() > BATCH_EVENTS {
        return Err(Refusal::bad_request(format!(
            "Batch request must have less than or equal to {BATCH_EVENTS} events"
        )));
    }
    let mut events = Vec::new();
    let admitted: Vec<Outcome<()>> = texts
        .iter()
        .map(|text| service.admit(text.get(), &grant).map(|event| events.push(event)))
        .collect();
    let mut ids = service.store_events(&grant, stream, events).await?.into_iter();
    let entry = |outcome| match outcome {
        Ok(()) => BatchEntry::Created { status: CREATED, event_id: ids.next().unwrap_or_default() },
        Err(Refusal { status, message }) => {
            BatchEntry::Refused { status: status.as_u16(), message }
        }
    };
    Json::of(&admitted.into_iter().map(entry).collect())
}

#[derive(JsonSchema)]
struct EventPath {
    /// The event's id.
    #[schemars(length(min = 1))]
    id: String,
}

impl EventPath {
    /// Decoded here, because the router leaves `%2F`, `%25` and `%2B` as they are.
    fn of(request: &HttpRequest) -> Outcome<Self> {
        let path =
            percent_decode_str(request.uri().path()).decode_utf8().or(Err(Refusal::not_found()))?;
        let id = path.strip_prefix("/events/").and_then(|rest| rest.strip_suffix(".json"));
        Ok(Self { id: id.ok_or_else(Refusal::not_found)?.into() })
    }
}

async fn read(
    service: Data<EventService>,
    request: HttpRequest,
) -> Outcome<Json<StoredEvent<'static>>> {
    let (grant, stream) = service.authorize(&request).await?;
    let EventPath { id } = EventPath::of(&request)?;
    let found = blocking(move || service.store.event(stream, &id)).await?;
    let found = found.filter(|stored| grant.allows(&stored.event.name));
    Json::of(&found.ok_or_else(Refusal::not_found)?)
}

async fn delete(
    service: Data<EventService>,
    request: HttpRequest,
) -> Outcome<Json<Message<'static>>> {
    let (grant, stream) = service.authorize(&request).await?;
    let EventPath { id } = EventPath::of(&request)?;
    let delete = move || service.store.delete_event(stream, &id, |name| grant.allows(name));
    if !blocking(delete).await? {
        return Err(Refusal::not_found());
    }
    Json::of(&Message { message: "Found" })
}

async fn list(
    service: Data<EventService>,
    request: HttpRequest,
) -> Outcome<Json<Vec<StoredEvent<'static>>>> {
    let (grant, stream) = service.authorize(&request).await?;
    let filter = parameters::<Search>(&request)?.into_filter(&grant)?;
    blocking(move || {
        let events = service.store.events(stream, &filter)?;
        if events.is_empty() { Err(Refusal::not_found()) } else { Json::of(&events) }
    })
    .await
}

async fn stats(service: Data<EventService>, request: HttpRequest) -> Outcome<Json<Report>> {
    let (grant, _) = service.authorize(&request).await?;
    let off = || {
        Refusal::new(
            StatusCode::NOT_FOUND,
            "To see stats, launch Event Server with --stats argument.",
        )
    };
    Json::of(&service.stats.as_ref().ok_or_else(off)?.report(grant.app_id, now()))
}
