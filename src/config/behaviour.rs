//! The params of the methods that find neighbours in users' sequences.

use std::fmt::Display;
use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::json::Invalid;
use crate::base::schema::within;
use crate::event::check_text;

const DIMENSIONS: RangeInclusive<usize> = 1..=512;
const PASSES: RangeInclusive<usize> = 1..=1000;
const WINDOW: RangeInclusive<usize> = 1..=100;
const NEGATIVES: RangeInclusive<usize> = 1..=50;
const FRACTION: RangeInclusive<f32> = 0.0..=1.0;
const LEARNING_RATE: RangeInclusive<f32> = 0.0001..=0.1;
const REGULARIZATION: RangeInclusive<f32> = 0.01..=1e6;
const CONFIDENCE: RangeInclusive<f32> = 0.0..=1000.0;
const STEP_POWER: RangeInclusive<f32> = 0.0..=2.0;

/// Unless `epochs` is set, training goes on for about this many events, within these epochs.
const EVENTS_TO_LEARN_FROM: usize = 1_000_000;
const USUAL_EPOCHS: RangeInclusive<usize> = 3..=30;

/// Skip-gram with negative sampling.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Item2Vec {
    /// The length of a vector.
    #[schemars(transform = within(DIMENSIONS))]
    pub dimensions: usize,
    /// The furthest that an event's context reaches, on either side.
    #[schemars(transform = within(WINDOW))]
    pub window: usize,
    /// A target with fewer events gets no vector.
    pub min_count: u32,
    /// Whether each epoch reads a sequence in a new random order.
    pub shuffle: bool,
    /// Passes over the events. By default, more for a smaller log.
    #[schemars(transform = within(PASSES))]
    pub epochs: Option<usize>,
    /// Random targets that each context learns not to predict.
    #[schemars(transform = within(NEGATIVES))]
    pub negatives: usize,
    /// The share of all events from which on a target's events are thinned. 0 thins none.
    #[schemars(transform = within(FRACTION))]
    pub sample: f32,
    /// The step size at the start. It falls to 0 by the end.
    #[schemars(transform = within(LEARNING_RATE))]
    pub learning_rate: f32,
}

impl Default for Item2Vec {
    fn default() -> Self {
        Self {
            dimensions: 150,
            window: 7,
            min_count: 3,
            shuffle: false,
            epochs: None,
            negatives: 5,
            sample: 0.001,
            learning_rate: 0.05,
        }
    }
}

impl Item2Vec {
    /// What each later event leaves of an event's weight, until the blend has learned better.
    pub(super) const DECAY: f32 = 0.98;

    /// A small log takes more epochs to learn from than a large one.
    pub fn epochs_for(&self, events: usize) -> usize {
        let enough = EVENTS_TO_LEARN_FROM / events.max(1);
        self.epochs.unwrap_or(enough.clamp(*USUAL_EPOCHS.start(), *USUAL_EPOCHS.end()))
    }

    pub(super) fn check(&self) -> Result<(), Invalid> {
        check_range("dimensions", self.dimensions, DIMENSIONS)?;
        check_range("window", self.window, WINDOW)?;
        self.epochs.map_or(Ok(()), |epochs| check_range("epochs", epochs, PASSES))?;
        check_range("negatives", self.negatives, NEGATIVES)?;
        check_range("sample", self.sample, FRACTION)?;
        check_range("learningRate", self.learning_rate, LEARNING_RATE)
    }
}

/// Matrix factorisation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Factorisation {
    /// The length of a vector.
    #[schemars(transform = within(DIMENSIONS))]
    pub factors: usize,
    /// Rounds over all users and items.
    #[schemars(transform = within(PASSES))]
    pub iterations: usize,
    /// A target with fewer events gets no factors.
    pub min_count: u32,
    /// λ, the penalty on the squares of the factors.
    #[schemars(transform = within(REGULARIZATION))]
    pub regularization: f32,
    /// The confidence that one event adds to the 1 of every pair. Ratings have no use for it.
    #[schemars(transform = within(CONFIDENCE))]
    pub alpha: f32,
    /// If set, the numbers in this property of the events are fitted, not the events themselves.
    pub rating_property: Option<String>,
}

impl Default for Factorisation {
    fn default() -> Self {
        Self {
            factors: 64,
            iterations: 10,
            min_count: 1,
            regularization: 15.0,
            alpha: 5.0,
            rating_property: None,
        }
    }
}

impl Factorisation {
    pub(super) fn check(&self) -> Result<(), Invalid> {
        check_range("factors", self.factors, DIMENSIONS)?;
        check_range("iterations", self.iterations, PASSES)?;
        check_range("regularization", self.regularization, REGULARIZATION)?;
        check_range("alpha", self.alpha, CONFIDENCE)?;
        self.rating_property.iter().try_for_each(|name| check_text("ratingProperty", name))
    }
}

/// RP3β.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RandomWalk {
    /// The power that the chance of each step is raised to.
    #[schemars(transform = within(STEP_POWER))]
    pub alpha: f32,
    /// The chance of reaching a target is divided by its users to this power.
    #[schemars(transform = within(FRACTION))]
    pub beta: f32,
}

impl Default for RandomWalk {
    fn default() -> Self {
        Self { alpha: 0.5, beta: 0.4 }
    }
}

impl RandomWalk {
    pub(super) fn check(&self) -> Result<(), Invalid> {
        check_range("alpha", self.alpha, STEP_POWER)?;
        check_range("beta", self.beta, FRACTION)
    }
}

fn check_range<T: PartialOrd + Display>(
    key: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<(), Invalid> {
    if range.contains(&value) {
        return Ok(());
    }
    Err(Invalid::at(key, format!("must be from {} to {}", range.start(), range.end())))
}
