//! The event API's JSON form.

use std::borrow::Cow;

use serde::ser::{Error as _, SerializeMap};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use super::{Entity, Event, Properties, StoredEvent};
use crate::base::json::{self, Invalid};
use crate::base::time::{Millis, Time};

/// Unknown keys are ignored, as PredictionIO ignores them.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct RawEvent<'a> {
    event_id: Option<&'a RawValue>,
    event: Option<&'a RawValue>,
    entity_type: Option<&'a RawValue>,
    entity_id: Option<&'a RawValue>,
    target_entity_type: Option<&'a RawValue>,
    target_entity_id: Option<&'a RawValue>,
    properties: Option<Properties>,
    event_time: Option<&'a RawValue>,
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
        let raw: RawEvent<'a> = json::parse(text)?;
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

impl Serialize for StoredEvent<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let event = &self.event;
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("eventId", &event.id)?;
        map.serialize_entry("event", &event.name)?;
        map.serialize_entry("entityType", &event.entity.kind)?;
        map.serialize_entry("entityId", &event.entity.id)?;
        if let Some(target) = &event.target {
            map.serialize_entry("targetEntityType", &target.kind)?;
            map.serialize_entry("targetEntityId", &target.id)?;
        }
        let properties: &RawValue =
            serde_json::from_str(event.properties.as_deref().unwrap_or("{}"))
                .map_err(S::Error::custom)?;
        map.serialize_entry("properties", properties)?;
        map.serialize_entry("eventTime", &event.time)?;
        if let Some(prediction_id) = &event.prediction_id {
            map.serialize_entry("prId", prediction_id)?;
        }
        map.serialize_entry("creationTime", &Time::utc(self.created))?;
        map.end()
    }
}
