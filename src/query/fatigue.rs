//! Lowering what a user keeps being shown and does not choose.
//!
//! The *load* of an item, or of a value, is its showings since the user last chose it, each fading
//! with its age. Loads are rounded to a few levels, and each level becomes one multiplier.

use std::hash::Hash;

use foldhash::HashMap;
use indexmap::IndexMap;

use super::{Condition, Evidence, Request};
use crate::base::time::{DAY, Millis};
use crate::config::SHOWN;
use crate::model::Touch;

const AFTER: u32 = 2;
const FACTOR: f64 = 0.5;
const HALF_LIFE: Millis = 3 * DAY;
const PROPERTY_WEIGHT: f64 = 0.2;
/// Older showings count for nothing.
const HALF_LIVES: Millis = 10;
const LEVELS: usize = 16;
const LEVELS_PER_SHOWING: f64 = 2.0;
const LEAST_MULTIPLIER: f64 = 1e-3;

/// The key `fatigue`, with its defaults.
pub struct Tiring<'a> {
    shown: &'a str,
    chosen: Vec<&'a str>,
    after: f64,
    factor: f64,
    half_life: Millis,
    pub property: Option<&'a String>,
    property_weight: f64,
    now: Millis,
}

impl Request<'_> {
    pub(super) fn fatigue(&self) -> Option<Tiring<'_>> {
        let written = self.query.fatigue.as_deref()?;
        let shown = written.shown.as_deref().unwrap_or(SHOWN);
        Some(Tiring {
            shown,
            chosen: self.chosen_events(&written.chosen, shown),
            after: written.after.unwrap_or(AFTER).into(),
            factor: written.factor.unwrap_or(FACTOR),
            half_life: written.half_life.map_or(HALF_LIFE, |period| period.0),
            property: written.property.as_ref(),
            property_weight: written.property_weight.unwrap_or(PROPERTY_WEIGHT),
            now: self.now,
        })
    }
}

impl<'a> Tiring<'a> {
    pub fn events(&self) -> impl Iterator<Item = &'a str> {
        self.chosen.iter().copied().chain([self.shown])
    }

    pub fn since(&self) -> Millis {
        self.now - HALF_LIVES * self.half_life
    }

    pub fn multipliers(&self, evidence: &Evidence) -> Vec<(Condition, f32)> {
        let history = &evidence.history;
        let items = self.levels(|event| history.of(event), |touch| [touch.item()], 1.0);
        let mut multipliers: Vec<_> =
            items.map(|(items, factor)| (Condition::Ids(items), factor)).collect();
        if let Some(property) = self.property {
            let labels = |touch: &Touch| evidence.labels(touch, property);
            let values = self.levels(|event| history.telling(event), labels, self.property_weight);
            multipliers.extend(
                values.map(|(labels, factor)| (Condition::of_labels(property, labels), factor)),
            );
        }
        multipliers
    }

    /// The subjects at each level of load, with its multiplier. A showing adds `weight` to the load
    /// of each of its subjects.
    fn levels<'h, S: Hash + Eq, I: IntoIterator<Item = S>>(
        &self,
        touches: impl Fn(&str) -> &'h [Touch],
        subjects: impl Fn(&Touch) -> I,
        weight: f64,
    ) -> impl Iterator<Item = (Vec<S>, f32)> {
        let recent = |event| touches(event).iter().take_while(|touch| touch.time >= self.since());
        let mut last_chosen = HashMap::default();
        for touch in self.chosen.iter().copied().flat_map(recent) {
            for subject in subjects(touch) {
                let last = last_chosen.entry(subject).or_insert(touch.order());
                *last = touch.order().max(*last);
            }
        }
        let mut loads: IndexMap<S, f64, foldhash::fast::RandomState> = IndexMap::default();
        for touch in recent(self.shown) {
            let fading = ((touch.time - self.now).min(0) as f64 / self.half_life as f64).exp2();
            for subject in subjects(touch) {
                if last_chosen.get(&subject).is_none_or(|last| touch.order() > *last) {
                    *loads.entry(subject).or_default() += weight * fading;
                }
            }
        }
        let mut levels: [Vec<S>; LEVELS + 1] = Default::default();
        for (subject, load) in loads {
            let level = ((load - self.after).max(0.0) * LEVELS_PER_SHOWING).round() as usize;
            levels[level.min(LEVELS)].push(subject);
        }
        let multiplier = |level: usize| {
            self.factor.powf(level as f64 / LEVELS_PER_SHOWING).max(LEAST_MULTIPLIER) as f32
        };
        let tired =
            levels.into_iter().enumerate().skip(1).filter(|(_, subjects)| !subjects.is_empty());
        tired.map(move |(level, subjects)| (subjects, multiplier(level)))
    }
}
