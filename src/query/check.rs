//! Refusing keys that are out of range, or at odds with each other or with the engine.

use std::hash::Hash;

use foldhash::HashSet;

use super::{Explore, Fatigue, Query, Relation};
use crate::base::json::Invalid;
use crate::base::limits::{LIST_LENGTH, PAGE_END, PINS, SHORT_LIST, check_count};
use crate::base::text::{nearest, quoted};
use crate::config::{Field, SHOWN, Settings, Subject, Test};
use crate::event::{check_usage_event, check_usage_events};

/// What a query has that a rule can refer to.
#[derive(Clone, Copy)]
pub struct Subjects {
    /// Also true where a visitor without an id may stand in for one.
    pub user: bool,
    pub item: bool,
}

/// The place of `name` among the `known` names of a kind, such as "an indicator".
pub fn find<'a>(
    place: &str,
    name: &str,
    kind: &str,
    known: impl Iterator<Item = &'a str> + Clone,
) -> Result<usize, Invalid> {
    known.clone().position(|known| known == name).ok_or_else(|| {
        let advice = match nearest(name, known) {
            Some(meant) => format!("the nearest one is {}", quoted(meant)),
            None => "engine.json has none".into(),
        };
        Invalid::at(place, format!("{} is not {kind}; {advice}", quoted(name)))
    })
}

/// Refuses the first entry of the list `key` whose `part` an earlier one has too.
pub fn distinct<T: Hash + Eq>(
    key: &str,
    part: &str,
    values: impl IntoIterator<Item = T>,
) -> Result<(), Invalid> {
    let mut seen = HashSet::default();
    match values.into_iter().position(|value| !seen.insert(value)) {
        Some(position) => {
            Err(Invalid::at(format!("{key}[{position}].{part}"), "is that of an earlier entry too"))
        }
        None => Ok(()),
    }
}

fn length<T>(list: &Option<Vec<T>>) -> usize {
    list.as_ref().map_or(0, Vec::len)
}

fn check_fraction(key: &str, value: Option<f64>) -> Result<(), Invalid> {
    match value {
        Some(value) if !(0.0..=1.0).contains(&value) => {
            Err(Invalid::at(key, "must lie between 0 and 1"))
        }
        _ => Ok(()),
    }
}

impl Query {
    /// Checks the keys one by one, but for `mix`, `rankBy` and dates.
    pub(super) fn check(&self, settings: &Settings, subjects: Subjects) -> Result<(), Invalid> {
        for (key, count, limit) in [
            ("itemSet", length(&self.item_set), LIST_LENGTH),
            ("blacklistItems", length(&self.blacklist_items), LIST_LENGTH),
            ("candidates", length(&self.candidates), LIST_LENGTH),
            ("history", length(&self.history), LIST_LENGTH),
            ("exclude", length(&self.exclude), SHORT_LIST),
            ("mix", length(&self.mix), SHORT_LIST),
            ("maxPer", self.max_per.as_ref().map_or(0, |caps| caps.len()), SHORT_LIST),
            ("spread", self.spread.as_ref().map_or(0, |names| names.as_slice().len()), SHORT_LIST),
            ("pin", length(&self.pin), PINS),
        ] {
            check_count(key, count, limit)?;
        }
        for (position, name) in self.event_names.iter().flatten().enumerate() {
            find("", name, "an indicator", settings.indicator_names())
                .map_err(|error| error.inside(&format!("eventNames[{position}]")))?;
        }
        for (position, name) in self.signals.iter().flatten().enumerate() {
            find(&format!("signals[{position}]"), name, "a signal", settings.signal_names())?;
        }
        for (position, exclusion) in self.exclude.iter().flatten().enumerate() {
            check_usage_event("event", &exclusion.event)
                .map_err(|error| error.inside(&format!("exclude[{position}]")))?;
        }
        check_subjects(&self.fields, subjects)?;
        match self.relation {
            Some(_) if !subjects.item && self.item_set.is_none() => {
                return Err(Invalid::at("relation", "needs `item` or `itemSet`"));
            }
            Some(Relation::Together) if settings.baskets.is_none() => {
                return Err(Invalid::at(
                    "relation",
                    "\"together\" needs `baskets` in engine.json, and a training",
                ));
            }
            _ => {}
        }
        if let Some(fatigue) = &self.fatigue {
            fatigue.check().map_err(|error| error.inside("fatigue"))?;
        }
        if let Some(explore) = &self.explore {
            explore.check(subjects).map_err(|error| error.inside("explore"))?;
        }
        self.check_pins()
    }

    fn check_pins(&self) -> Result<(), Invalid> {
        let Some(pins) = &self.pin else { return Ok(()) };
        if let Some(position) = pins.iter().position(|pin| !(1..=PAGE_END).contains(&pin.position))
        {
            let problem = format!("counts from 1, up to the limit of {PAGE_END}");
            return Err(Invalid::at(format!("pin[{position}].position"), problem));
        }
        distinct("pin", "position", pins.iter().map(|pin| pin.position))?;
        distinct("pin", "item", pins.iter().map(|pin| &pin.item))
    }
}

fn check_subjects(fields: &Option<Vec<Field>>, subjects: Subjects) -> Result<(), Invalid> {
    for (position, Field(rule)) in fields.iter().flatten().enumerate() {
        let missing = match rule.test {
            Test::SameAs { subject: Subject::User, .. } if !subjects.user => "user",
            Test::SameAs { subject: Subject::Item, .. } if !subjects.item => "item",
            _ => continue,
        };
        return Err(Invalid::at(
            format!("fields[{position}].sameAs"),
            format!("needs the query's `{missing}`"),
        ));
    }
    Ok(())
}

fn check_feedback(shown: &Option<String>, chosen: &Option<Vec<String>>) -> Result<(), Invalid> {
    let shown = shown.as_deref().unwrap_or(SHOWN);
    check_usage_event("shown", shown)?;
    check_count("chosen", length(chosen), SHORT_LIST)?;
    check_usage_events("chosen", chosen.iter().flatten())?;
    match chosen {
        Some(names) if names.is_empty() => {
            Err(Invalid::at("chosen", "must name at least one event"))
        }
        Some(names) if names.iter().any(|name| name == shown) => Err(Invalid::at(
            "chosen",
            format!("must not hold the `shown` event, {}", quoted(shown)),
        )),
        _ => Ok(()),
    }
}

impl Fatigue {
    fn check(&self) -> Result<(), Invalid> {
        check_feedback(&self.shown, &self.chosen)?;
        if self.factor.is_some_and(|factor| factor <= 0.0 || factor >= 1.0) {
            return Err(Invalid::at(
                "factor",
                "must lie above 0 and under 1; `exclude` drops items",
            ));
        }
        if self.property_weight.is_some() && self.property.is_none() {
            return Err(Invalid::at("propertyWeight", "needs `property`"));
        }
        check_fraction("propertyWeight", self.property_weight)
    }
}

impl Explore {
    fn check(&self, subjects: Subjects) -> Result<(), Invalid> {
        check_feedback(&self.shown, &self.chosen)?;
        check_fraction("share", self.share)?;
        check_subjects(&self.fields, subjects)
    }
}
