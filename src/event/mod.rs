//! Events, as PredictionIO defines them.

mod json;
mod packed;
mod properties;
mod values;

use std::borrow::Cow;

pub use json::SentEvent;
pub use packed::{Label, PackedProperties};
pub use properties::{Properties, PropertyFold, PropertyState};
use schemars::JsonSchema;
pub use values::{Scale, dates_of, labels_of, number_of, property_in, texts_of};

use crate::base::json::Invalid;
use crate::base::limits;
use crate::base::text::quoted;
use crate::base::time::{Millis, Time};

/// The entity type whose events the engine learns from.
pub const USER: &str = "user";
/// The entity type that the engine recommends.
pub const ITEM: &str = "item";
/// The entity type of logged predictions.
pub const PREDICTION: &str = "pio_pr";

/// Sets properties of an entity.
pub const SET: &str = "$set";
/// Removes the named properties of an entity.
pub const UNSET: &str = "$unset";
/// Removes an entity and its properties, but not its usage events.
pub const DELETE: &str = "$delete";

/// Whether an event of this name changes properties. All others are usage events.
pub fn is_property_event(name: &str) -> bool {
    matches!(name, SET | UNSET | DELETE)
}

/// The subject or the target of an event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entity<'a> {
    pub kind: Cow<'a, str>,
    pub id: Cow<'a, str>,
}

impl<'a> Entity<'a> {
    /// The entity of type `kind` with this id.
    pub fn new(kind: impl Into<Cow<'a, str>>, id: impl Into<Cow<'a, str>>) -> Self {
        Self { kind: kind.into(), id: id.into() }
    }

    fn into_owned(self) -> Entity<'static> {
        Entity::new(self.kind.into_owned(), self.id.into_owned())
    }
}

/// Something that happened. It borrows its text from the input where it can.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event<'a> {
    /// The id that the sender chose, if any.
    pub id: Option<Cow<'a, str>>,
    pub name: Cow<'a, str>,
    pub entity: Entity<'a>,
    pub target: Option<Entity<'a>>,
    /// A compact JSON object that is not empty.
    pub properties: Option<Cow<'a, str>>,
    pub time: Time,
    /// The prediction that led to this event.
    pub prediction_id: Option<Cow<'a, str>>,
}

/// An event as the store returns it: it always has an id.
#[derive(Clone, Debug, PartialEq, Eq, JsonSchema)]
#[schemars(with = "json::Written<'a>")]
pub struct StoredEvent<'a> {
    pub event: Event<'a>,
    pub created: Millis,
}

impl<'a> Event<'a> {
    /// An event with no target and no properties.
    #[inline]
    pub fn new(name: impl Into<Cow<'a, str>>, entity: Entity<'a>, time: Time) -> Self {
        let name = name.into();
        Self { id: None, name, entity, target: None, properties: None, time, prediction_id: None }
    }

    /// The user did `name` to the item.
    #[inline]
    pub fn usage(user: &'a str, name: &'a str, item: &'a str, time: Time) -> Self {
        Self {
            target: Some(Entity::new(ITEM, item)),
            ..Self::new(name, Entity::new(USER, user), time)
        }
    }

    /// Gives the event these properties, if their names and their nesting are allowed.
    pub fn with_properties(self, properties: &Properties) -> Result<Self, Invalid> {
        Ok(Self { properties: properties::checked_text(properties)?.map(Cow::Owned), ..self })
    }

    /// Checks the rules that hold however the event was written.
    #[inline(always)]
    pub fn validate(&self) -> Result<(), Invalid> {
        let changes_properties = is_property_event(&self.name);
        check_text("event", &self.name)?;
        if !changes_properties {
            check_unreserved("event", &self.name)?;
        }
        check_entity(["entityType", "entityId"], &self.entity)?;
        if let Some(target) = &self.target {
            check_entity(["targetEntityType", "targetEntityId"], target)?;
            if changes_properties {
                return Err(Invalid::at(
                    "targetEntityId",
                    format!("{} takes no target", self.name),
                ));
            }
        }
        if self.name == UNSET && self.properties.is_none() {
            return Err(Invalid::at("properties", "$unset needs at least one property to remove"));
        }
        self.id.as_deref().map_or(Ok(()), |id| check_text("eventId", id))?;
        self.prediction_id.as_deref().map_or(Ok(()), |id| check_length("prId", id))
    }

    /// Copies whatever the event borrows.
    pub fn into_owned(self) -> Event<'static> {
        let own = |text: Cow<'_, str>| Cow::Owned(text.into_owned());
        Event {
            id: self.id.map(own),
            name: own(self.name),
            entity: self.entity.into_owned(),
            target: self.target.map(Entity::into_owned),
            properties: self.properties.map(own),
            time: self.time,
            prediction_id: self.prediction_id.map(own),
        }
    }
}

#[inline]
fn check_entity([kind_field, id_field]: [&str; 2], entity: &Entity<'_>) -> Result<(), Invalid> {
    check_text(kind_field, &entity.kind)?;
    if entity.kind != PREDICTION {
        check_unreserved(kind_field, &entity.kind)?;
    }
    check_text(id_field, &entity.id)
}

/// Refuses a name that no event from a user to an item can have.
pub fn check_usage_event(place: &str, name: &str) -> Result<(), Invalid> {
    check_text(place, name)?;
    if is_property_event(name) {
        return Err(Invalid::at(
            place,
            "is a property event; name something that users do to items",
        ));
    }
    check_unreserved(place, name)
}

/// [`check_usage_event`], for each name in the list `key`.
pub fn check_usage_events<'a>(
    key: &str,
    names: impl IntoIterator<Item = &'a String>,
) -> Result<(), Invalid> {
    let check = |(position, name): (usize, &String)| {
        check_usage_event("", name).map_err(|error| error.inside(&format!("{key}[{position}]")))
    };
    let names = Vec::from_iter(names);
    limits::check_count(key, names.len(), limits::EVENT_NAMES)?;
    names.into_iter().enumerate().try_for_each(check)
}

/// Checks that an id or a name is neither empty nor too long.
#[inline]
pub fn check_text(field: &str, text: &str) -> Result<(), Invalid> {
    if (1..=limits::ID_BYTES).contains(&text.len()) { Ok(()) } else { Err(bad_length(field, text)) }
}

/// Checks that an id or a name is not too long.
#[inline]
pub fn check_length(field: &str, text: &str) -> Result<(), Invalid> {
    if text.len() <= limits::ID_BYTES { Ok(()) } else { Err(bad_length(field, text)) }
}

#[cold]
fn bad_length(field: &str, text: &str) -> Invalid {
    match text.len() {
        0 => Invalid::at(field, "must not be empty"),
        length => Invalid::at(
            field,
            format!("is {length} bytes long, and the limit is {}", limits::ID_BYTES),
        ),
    }
}

/// Refuses a name with a prefix that users may not choose.
#[inline]
pub fn check_unreserved(field: &str, name: &str) -> Result<(), Invalid> {
    match name.as_bytes() {
        [b'$', ..] | [b'p', b'i', b'o', b'_', ..] => Err(reserved(field, name)),
        _ => Ok(()),
    }
}

#[cold]
fn reserved(field: &str, name: &str) -> Invalid {
    Invalid::at(
        field,
        format!("{} is not allowed: the prefixes $ and pio_ are reserved", quoted(name)),
    )
}
