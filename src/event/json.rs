//! The event API's JSON form.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::ser::Error as _;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use super::{Entity, Event, Properties, StoredEvent};
use crate::base::json::{self, Invalid};
use crate::base::schema::Id;
use crate::base::time::{Millis, Time};

/// An event as it is sent. Unknown keys are ignored, as PredictionIO ignores them.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct SentEvent<'a> {
    /// Generated if absent. An id that the entity has already counts once, which makes retries
    /// safe.
    #[schemars(with = "Option<Id>", length(min = 1))]
    event_id: Option<&'a RawValue>,
    /// What happened, such as `buy`. `$set`, `$unset` and `$delete` change the entity's properties.
    #[schemars(with = "Id", length(min = 1))]
    event: Option<&'a RawValue>,
    /// The kind of its subject. Engines read `user` and `item`.
    #[schemars(with = "Id", length(min = 1))]
    entity_type: Option<&'a RawValue>,
    /// The subject's id.
    #[schemars(with = "Id", length(min = 1))]
    entity_id: Option<&'a RawValue>,
    /// The kind of its target, if it has one. Engines read `item`.
    #[schemars(with = "Option<Id>", length(min = 1))]
    target_entity_type: Option<&'a RawValue>,
    /// The target's id. It goes with `targetEntityType`.
    #[schemars(with = "Option<Id>", length(min = 1))]
    target_entity_id: Option<&'a RawValue>,
    /// Any JSON values. No name starts with `$` or `pio_`.
    properties: Option<Properties>,
    /// A date, `T`, a time with seconds, and a zone. By default, now.
    #[schemars(with = "Option<String>", example = &"2026-03-05T10:20:30Z")]
    event_time: Option<&'a RawValue>,
    /// The id of the prediction that led to it.
    #[schemars(with = "Option<Id>")]
    pr_id: Option<&'a RawValue>,
}

fn optional<'a>(field: &str, value: Option<&'a RawValue>) -> Result<Option<Cow<'a, str>>, Invalid> {
    let not_text = || Invalid::at(field, "must be a string or a number");
    value.map(|value| json::string_or_number(value).ok_or_else(not_text)).transpose()
}

fn required<'a>(field: &str, value: Option<&'a RawValue>) -> Result<Cow<'a, str>, Invalid> {
    optional(field, value)?.ok_or_else(|| Invalid::at(field, "is required"))
}

impl<'a> Event<'a> {
    /// Reads and validates one event. Without an `eventTime` it happened at `now`.
    pub fn from_json(text: &'a str, now: Millis) -> Result<Self, Invalid> {
        let raw: SentEvent<'a> = json::parse(text)?;
        let name = required("event", raw.event)?;
        let entity = Entity {
            kind: required("entityType", raw.entity_type)?,
            id: required("entityId", raw.entity_id)?,
        };
        let target = match (raw.target_entity_type, raw.target_entity_id) {
            (None, None) => None,
            (kind, id) => Some(Entity {
                kind: required("targetEntityType", kind)?,
                id: required("targetEntityId", id)?,
            }),
        };
        let time = match optional("eventTime", raw.event_time)? {
            Some(text) => Time::parse_field("eventTime", &text)?,
            None => Time::utc(now),
        };
        let mut event = Self {
            id: optional("eventId", raw.event_id)?,
            prediction_id: optional("prId", raw.pr_id)?,
            target,
            ..Self::new(name, entity, time)
        };
        if let Some(properties) = &raw.properties {
            event = event.with_properties(properties)?;
        }
        event.validate()?;
        Ok(event)
    }
}

/// An event as it is stored.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Written<'a> {
    /// The id that it was sent with, or else a generated one.
    event_id: &'a str,
    /// What happened.
    event: &'a str,
    /// The kind of its subject.
    entity_type: &'a str,
    /// The subject's id.
    entity_id: &'a str,
    /// The kind of its target, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    target_entity_type: Option<&'a str>,
    /// The target's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    target_entity_id: Option<&'a str>,
    /// The properties that it was sent with.
    #[schemars(with = "Properties")]
    properties: &'a RawValue,
    /// When it happened, in the zone that it was sent with.
    event_time: Time,
    /// The id of the prediction that led to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pr_id: Option<&'a str>,
    /// When it was stored.
    creation_time: Time,
}

impl Serialize for StoredEvent<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { event, created } = self;
        let properties = serde_json::from_str(event.properties.as_deref().unwrap_or("{}"));
        let written = Written {
            event_id: event.id.as_deref().unwrap_or_default(),
            event: &event.name,
            entity_type: &event.entity.kind,
            entity_id: &event.entity.id,
            target_entity_type: event.target.as_ref().map(|target| &*target.kind),
            target_entity_id: event.target.as_ref().map(|target| &*target.id),
            properties: properties.map_err(S::Error::custom)?,
            event_time: event.time,
            pr_id: event.prediction_id.as_deref(),
            creation_time: Time::utc(*created),
        };
        written.serialize(serializer)
    }
}
