//! Properties: how they are folded from events, and how rules read their values.

use std::borrow::Cow;

use serde_json::Value;

use super::{DELETE, SET, UNSET, check_unreserved};
use crate::base::json::Invalid;
use crate::base::limits;
use crate::base::time::{Millis, Time};

/// Named values of any JSON type.
pub type Properties = serde_json::Map<String, Value>;

/// The stored form of an event's properties, or `None` if there are none.
pub(super) fn checked_text(properties: &Properties) -> Result<Option<String>, Invalid> {
    for (name, value) in properties {
        check_unreserved("properties", name)?;
        if depth(value) >= limits::NESTING {
            let problem = format!("are nested deeper than the limit of {}", limits::NESTING);
            return Err(Invalid::at("properties", problem));
        }
    }
    if properties.is_empty() {
        return Ok(None);
    }
    let text = serde_json::to_string(properties).expect("JSON values can be written");
    if text.len() > limits::BODY_BYTES {
        let problem = format!("are larger than the limit of {} bytes", limits::BODY_BYTES);
        return Err(Invalid::at("properties", problem));
    }
    Ok(Some(text))
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(values) => 1 + values.iter().map(depth).max().unwrap_or(0),
        Value::Object(values) => 1 + values.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// What an entity's property events amount to.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum PropertyState {
    /// Neither `$set` nor `$delete` was ever sent.
    #[default]
    NeverSet,
    Set(Properties),
    /// No `$set` is later than the last `$delete`.
    Deleted,
}

/// Collects one entity's property events, in any order.
#[derive(Default)]
pub struct PropertyFold<'a> {
    changes: Vec<(Millis, Change, u64, Option<&'a str>)>,
}

/// At equal times the later variant acts last, so removal wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    Set,
    Unset,
    Delete,
}

impl<'a> PropertyFold<'a> {
    /// Adds an event; usage events are ignored. `arrival` orders `$set`s of equal time.
    pub fn add(&mut self, name: &str, time: Millis, arrival: u64, properties: Option<&'a str>) {
        let change = match name {
            SET => Change::Set,
            UNSET => Change::Unset,
            DELETE => Change::Delete,
            _ => return,
        };
        self.changes.push((time, change, arrival, properties));
    }

    /// Applies the events by event time.
    pub fn finish(mut self) -> serde_json::Result<PropertyState> {
        self.changes.sort_unstable();
        let mut state = PropertyState::NeverSet;
        for (_, change, _, text) in self.changes {
            let named: Properties = text.map(serde_json::from_str).transpose()?.unwrap_or_default();
            match (change, &mut state) {
                (Change::Set, PropertyState::Set(properties)) => properties.extend(named),
                (Change::Set, _) => state = PropertyState::Set(named),
                (Change::Unset, PropertyState::Set(properties)) => {
                    properties.retain(|name, _| !named.contains_key(name));
                }
                (Change::Unset, _) => {}
                (Change::Delete, _) => state = PropertyState::Deleted,
            }
        }
        Ok(state)
    }
}

fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// The texts by which rules match a value, or each element of a list. `7`, `7.0` and `"7"` agree.
pub fn texts_of(value: &Value) -> impl Iterator<Item = Cow<'_, str>> {
    elements(value).iter().filter_map(|element| match element {
        Value::String(text) => Some(Cow::Borrowed(text.as_str())),
        Value::Bool(flag) => Some(flag.to_string().into()),
        Value::Number(number) if number.is_f64() => Some(number.as_f64()?.to_string().into()),
        Value::Number(number) => Some(number.to_string().into()),
        _ => None,
    })
}

/// The instants that a value, or each element of a list, names in ISO 8601.
pub fn dates_of(value: &Value) -> impl Iterator<Item = Millis> {
    elements(value).iter().filter_map(|element| Some(Time::parse_iso(element.as_str()?)?.millis))
}

/// A value as a number. It may be written as text, or be the first element of a list.
pub fn number_of(value: &Value) -> Option<f64> {
    let first = elements(value).first()?;
    let number = first.as_f64().or_else(|| first.as_str()?.trim().parse().ok())?;
    // Adding zero turns -0 into 0, which the indexes would otherwise order apart.
    number.is_finite().then_some(number + 0.0)
}
