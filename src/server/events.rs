//! The event server: PredictionIO's API for sending, reading and deleting events.

use std::sync::Arc;

use actix_web::http::StatusCode;
use actix_web::web::{self, Data, Payload};
use actix_web::{HttpMessage, HttpRequest, HttpResponse};
use percent_encoding::percent_decode_str;
use serde::Serialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::event_search::Search;
use super::http::{Body, Credentials, Outcome, Refusal, blocking, parameters};
use super::metrics::{EventMetrics, Metrics};
use super::monitoring::{self, Monitored, check_store};
use super::stats::{Counted, Stats};
use crate::base::limits::BATCH_EVENTS;
use crate::base::time::now;
use crate::event::Event;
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

    pub(super) fn routes(config: &mut web::ServiceConfig) {
        let plugins = || async {
            HttpResponse::Ok().json(json!({"plugins": {"inputblockers": {}, "inputsniffers": {}}}))
        };
        config
            .service(web::resource("/events.json").post(create).get(list))
            .service(web::resource("/").get(monitoring::live))
            .service(web::resource("/batch/events.json").post(create_batch))
            .service(
                web::resource("/events/{id:.+}.json")
                    .name("/events/{id}.json")
                    .get(read)
                    .delete(delete),
            )
            .service(web::resource("/stats.json").get(stats))
            .service(web::resource("/plugins.json").get(plugins));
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

async fn create(service: Data<EventService>, request: HttpRequest, payload: Payload) -> Outcome {
    let (grant, stream) = service.authorize(&request).await?;
    let event = service.admit(json_body(&request, payload).await?.text()?, &grant)?;
    let id = service.store_events(&grant, stream, vec![event]).await?.pop();
    Ok(HttpResponse::Created().json(json!({"eventId": id})))
}

async fn create_batch(
    service: Data<EventService>,
    request: HttpRequest,
    payload: Payload,
) -> Outcome {
    #[derive(Serialize)]
    #[serde(untagged, rename_all_fields = "camelCase")]
    enum Entry {
        Created { status: u16, event_id: Option<String> },
        Refused { status: u16, message: String },
    }
    let (grant, stream) = service.authorize(&request).await?;
    let body = json_body(&request, payload).await?;
    let texts: Vec<&RawValue> = serde_json::from_str(body.text()?).map_err(|cause| {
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
        Ok(()) => Entry::Created { status: StatusCode::CREATED.as_u16(), event_id: ids.next() },
        Err(Refusal { status, message }) => Entry::Refused { status: status.as_u16(), message },
    };
    Ok(HttpResponse::Ok().json(admitted.into_iter().map(entry).collect::<Vec<_>>()))
}

/// Decoded here, because the router leaves `%2F`, `%25` and `%2B` as they are.
fn event_id(request: &HttpRequest) -> Outcome<String> {
    let path =
        percent_decode_str(request.uri().path()).decode_utf8().or(Err(Refusal::not_found()))?;
    let id = path.strip_prefix("/events/").and_then(|rest| rest.strip_suffix(".json"));
    id.map(String::from).ok_or_else(Refusal::not_found)
}

async fn read(service: Data<EventService>, request: HttpRequest) -> Outcome {
    let ((grant, stream), id) = (service.authorize(&request).await?, event_id(&request)?);
    let found = blocking(move || service.store.event(stream, &id)).await?;
    let found = found.filter(|stored| grant.allows(&stored.event.name));
    Ok(HttpResponse::Ok().json(found.ok_or_else(Refusal::not_found)?))
}

async fn delete(service: Data<EventService>, request: HttpRequest) -> Outcome {
    let ((grant, stream), id) = (service.authorize(&request).await?, event_id(&request)?);
    let found =
        blocking(move || service.store.delete_event(stream, &id, |name| grant.allows(name)))
            .await?;
    found
        .then(|| HttpResponse::Ok().json(json!({"message": "Found"})))
        .ok_or_else(Refusal::not_found)
}

async fn list(service: Data<EventService>, request: HttpRequest) -> Outcome {
    let (grant, stream) = service.authorize(&request).await?;
    let filter = parameters::<Search>(&request)?.into_filter(&grant)?;
    let body = blocking(move || {
        let events = service.store.events(stream, &filter)?;
        if events.is_empty() {
            return Err(Refusal::not_found());
        }
        Ok(serde_json::to_vec(&events).map_err(crate::store::Error::from)?)
    });
    Ok(HttpResponse::Ok().content_type("application/json").body(body.await?))
}

async fn stats(service: Data<EventService>, request: HttpRequest) -> Outcome {
    let (grant, _) = service.authorize(&request).await?;
    let off = || {
        Refusal::new(
            StatusCode::NOT_FOUND,
            "To see stats, launch Event Server with --stats argument.",
        )
    };
    Ok(HttpResponse::Ok().json(service.stats.as_ref().ok_or_else(off)?.report(grant.app_id, now())))
}
