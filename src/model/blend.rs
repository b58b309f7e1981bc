//! The coefficients of the learned weighting, and the part of it that a query needs.

use serde::{Deserialize, Serialize};

use super::Recollection;
use crate::base::time::Millis;

/// A weight of the form (Σ mix × measure) × exp(Σ exponent × trait).
///
/// *Measures* are rival estimates of one quantity, and are never negative. *Traits* are logarithms
/// of circumstances that scale it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Formula {
    pub mix: Vec<f32>,
    pub exponents: Vec<f32>,
}

impl Formula {
    /// Σ mix × measure.
    #[inline]
    pub fn mixed(&self, measures: &[f32]) -> f32 {
        dot(&self.mix, measures)
    }

    /// exp(Σ exponent × trait), kept within a range where no product overflows.
    #[inline]
    pub fn factor(&self, traits: &[f32]) -> f32 {
        dot(&self.exponents, traits).clamp(-12.0, 12.0).exp()
    }

    /// The whole weight.
    #[inline]
    pub fn weigh(&self, measures: &[f32], traits: &[f32]) -> f32 {
        self.mixed(measures) * self.factor(traits)
    }
}

#[inline]
fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// How much each event, signal, age and prior counts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Blend {
    /// For the indicators, and then for the methods.
    pub signals: Vec<SignalBlend>,
    /// Scales all of an item's document weights by the item's traits. It has no measures.
    pub appeal: Formula,
    pub prior: Formula,
    /// The end of the data that the model was trained on. Ages count from it, not from the clock.
    pub present: Millis,
}

/// The coefficients of one signal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SignalBlend {
    /// The query weight of a [`Recollection`].
    pub history: Formula,
    /// The document weight of a correlator.
    pub correlator: Formula,
    /// The document weight of the item itself ("the user did this to this very item"), or of a
    /// value that it has.
    pub own: Formula,
    /// Whether it did not help, and so is used only by queries that name it.
    pub is_silent: bool,
}

impl SignalBlend {
    /// The query weight of a target if it were the user's only one, and new.
    pub fn lone_weight(&self) -> f32 {
        self.query_weight(&Recollection::of_history([((), 0)].into_iter(), 0)[0].1)
    }

    /// The query weight of a target in the user's history.
    pub fn query_weight(&self, recollection: &Recollection) -> f32 {
        self.history.weigh(&recollection.measures, &recollection.traits)
    }
}
