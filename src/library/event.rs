//! Events, as a program writes them.

use std::time::{SystemTime, UNIX_EPOCH};

use serde::Serialize;

use super::Error;
use crate::base::json::{self, Invalid};
use crate::base::time::{Millis, Time, now};
use crate::event::{self, DELETE, Entity, ITEM, SET};

/// Something that a user did, or a change to an item. It happens when it is made, unless
/// [`Self::at`] says otherwise.
#[derive(Clone, Debug)]
pub struct Event(event::Event<'static>);

impl Event {
    /// The user did `name` to the item, as in `Event::new("ann", "buy", "kettle")`. For any event
    /// but the one to predict, `item` can also be a category, a search word or a place.
    pub fn new(user: &str, name: &str, item: &str) -> Self {
        Self(event::Event::usage(user, name, item, Time::utc(now())).into_owned())
    }

    /// Sets these [properties](Self::with_properties) of an item, and leaves its others. A new
    /// item can be recommended from then on.
    pub fn set_item(item: &str, properties: impl Serialize) -> Result<Self, Error> {
        Self::of_item(SET, item).with_properties(properties)
    }

    /// Takes an item out of all lists, until it is set again.
    pub fn delete_item(item: &str) -> Self {
        Self::of_item(DELETE, item)
    }

    /// Any event, in the JSON form of the event API.
    pub fn from_json(text: &str) -> Result<Self, Error> {
        Ok(Self(event::Event::from_json(text, now())?.into_owned()))
    }

    /// The same event, with properties such as a rating. They are anything that serializes to a
    /// JSON object: a struct, a map or a [`serde_json::json!`] value.
    pub fn with_properties(self, properties: impl Serialize) -> Result<Self, Error> {
        let value = serde_json::to_value(properties).map_err(|cause| Invalid::at("", cause));
        let properties = value.and_then(json::read).map_err(|error| error.inside("properties"))?;
        Ok(Self(self.0.with_properties(&properties)?))
    }

    /// The same event, at this time.
    #[must_use]
    pub fn at(mut self, time: impl Into<SystemTime>) -> Self {
        let millis = |span: std::time::Duration| span.as_millis().try_into().unwrap_or(Millis::MAX);
        self.0.time = Time::utc(match time.into().duration_since(UNIX_EPOCH) {
            Ok(after) => millis(after),
            Err(before) => -millis(before.duration()),
        });
        self
    }

    fn of_item(name: &'static str, item: &str) -> Self {
        Self(event::Event::new(name, Entity::new(ITEM, item.to_owned()), Time::utc(now())))
    }

    pub(super) fn checked(self) -> Result<event::Event<'static>, Invalid> {
        if Time::from_millis(self.0.time.millis).is_none() {
            return Err(Invalid::at("eventTime", "must lie in the years 0 to 9999"));
        }
        self.0.validate().map(|()| self.0)
    }
}
