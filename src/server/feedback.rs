//! Storing each query and its reply as an event, as PredictionIO's `--feedback` does.

use std::sync::Arc;

use serde_json::{Value, json};
use tracing::Instrument;

use crate::base::time::{Time, now};
use crate::engine::Served;
use crate::event::{Entity, Event, PREDICTION, Properties};
use crate::query::Query;
use crate::serving::Reply;
use crate::store::{CommitQueue, StreamId, random_key};

/// Where each query and its reply are logged as a `predict` event.
pub struct Feedback {
    pub commits: Arc<CommitQueue>,
    pub stream: StreamId,
}

impl Feedback {
    /// The reply does not wait for the event to be stored.
    pub(super) fn log(&self, served: &Served, query: &Query, text: &str, reply: &Reply) {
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
