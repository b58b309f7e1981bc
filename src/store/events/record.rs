//! An event as packs hold it.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::ids;
use crate::base::time::{Millis, Time};
use crate::event::{
    Entity, Event, ITEM, PropertyFold, PropertyState, StoredEvent, is_property_event,
};
use crate::store::Result;

/// A hash of an entity. Now and then two entities share one, so packs also name their entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub u64);

impl Key {
    pub const BITS: u32 = 40;
    pub const FIRST: Self = Self(0);
    pub const LAST: Self = Self((1 << Self::BITS) - 1);
}

/// The entity that some records belong to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EntityRef<'a> {
    pub kind: &'a str,
    pub id: &'a str,
}

impl<'a> EntityRef<'a> {
    pub(super) fn of(event: &'a Event<'_>) -> Self {
        Self { kind: &event.entity.kind, id: &event.entity.id }
    }

    #[inline]
    pub(super) fn key(self) -> Key {
        Key(xxh3_64_with_seed(self.id.as_bytes(), xxh3_64(self.kind.as_bytes()))
            >> (64 - Key::BITS))
    }

    /// Whether an event of this name changes an item's properties.
    pub(super) fn is_item_changed_by(self, name: &str) -> bool {
        self.kind == ITEM && is_property_event(name)
    }
}

/// The type and the id of an event's target, which are empty if it has none.
#[inline]
pub(super) fn target_of<'a>(event: &'a Event<'_>) -> (&'a str, &'a str) {
    event.target.as_ref().map_or(("", ""), |target| (&target.kind, &target.id))
}

/// An event without its entity, borrowed from a pack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub name: &'a str,
    /// Empty if the event has no target.
    pub target_kind: &'a str,
    pub target_id: &'a str,
    pub time: Millis,
    /// Orders events of equal time. Unique within the store.
    pub arrival: u64,
    pub(super) created: Millis,
    /// Encoded [`Details`]; empty when all of them have their default.
    pub(super) details: &'a [u8],
}

/// The fields that most events do without.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Details<'a> {
    pub supplied_id: Option<&'a str>,
    offset_minutes: i16,
    properties: Option<&'a str>,
    prediction_id: Option<&'a str>,
}

impl Details<'_> {
    /// Appends the encoded details of an event.
    #[inline]
    pub fn encode(event: &Event<'_>, out: &mut Vec<u8>) {
        let details = Details {
            supplied_id: event.id.as_deref(),
            offset_minutes: event.time.offset_minutes,
            properties: event.properties.as_deref(),
            prediction_id: event.prediction_id.as_deref(),
        };
        if details != Details::default() {
            super::pack::put(&details, out);
        }
    }
}

impl<'a> Record<'a> {
    /// The record of a valid event. `details` is an empty buffer for it to borrow.
    pub(super) fn of(
        event: &'a Event<'_>,
        arrival: u64,
        created: Millis,
        details: &'a mut Vec<u8>,
    ) -> Self {
        Details::encode(event, details);
        let (target_kind, target_id) = target_of(event);
        let time = event.time.millis;
        Self { name: &event.name, target_kind, target_id, time, arrival, created, details }
    }

    /// The order of events: by time, and then by arrival.
    #[inline]
    pub fn order(&self) -> (Millis, u64) {
        (self.time, self.arrival)
    }

    pub(super) fn details(&self) -> Result<Details<'a>> {
        Ok(if self.details.is_empty() {
            Details::default()
        } else {
            postcard::from_bytes(self.details)?
        })
    }

    /// The event's properties as JSON text, if it has any.
    pub fn properties(&self) -> Result<Option<&'a str>> {
        Ok(self.details()?.properties)
    }

    /// The whole event.
    pub fn to_event(&self, entity: EntityRef<'a>) -> Result<StoredEvent<'a>> {
        let details = self.details()?;
        let generated = || Cow::Owned(ids::generated(entity.key(), self.arrival));
        let event = Event {
            id: Some(details.supplied_id.map_or_else(generated, Cow::Borrowed)),
            name: self.name.into(),
            entity: Entity::new(entity.kind, entity.id),
            target: (!self.target_kind.is_empty())
                .then(|| Entity::new(self.target_kind, self.target_id)),
            properties: details.properties.map(Cow::Borrowed),
            time: Time { millis: self.time, offset_minutes: details.offset_minutes },
            prediction_id: details.prediction_id.map(Cow::Borrowed),
        };
        Ok(StoredEvent { event, created: self.created })
    }

    /// What the property events among one entity's records amount to.
    pub fn fold_properties(records: &[Self]) -> Result<PropertyState> {
        let mut fold = PropertyFold::default();
        for record in records {
            fold.add(record.name, record.time, record.arrival, record.properties()?);
        }
        Ok(fold.finish()?)
    }
}
