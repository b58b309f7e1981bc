//! Business rules on item properties.

use std::ops::{Range, RangeInclusive};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::limits;
use crate::base::time::Millis;
use crate::event::Scale;

/// A number whose sign says what a match does: negative filters, 0 excludes, and positive
/// multiplies the score.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
#[schemars(with = "f64", extend("maximum" = limits::BIAS))]
pub struct Bias(f64);

/// What a [`Bias`] asks for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// Negative: only matching items are eligible.
    Filter,
    /// Zero.
    Exclude,
    /// Positive: a factor.
    Boost(f32),
}

impl Bias {
    /// The factor that changes nothing.
    pub const NEUTRAL: Self = Self(1.0);

    /// The bias that ignores, or excludes.
    pub const NONE: Self = Self(0.0);

    /// What the bias asks for.
    pub fn effect(self) -> Effect {
        match self.0 {
            0.0 => Effect::Exclude,
            ..0.0 => Effect::Filter,
            factor => Effect::Boost(factor as f32),
        }
    }

    /// The number as it was written.
    pub fn value(self) -> f64 {
        self.0
    }
}

impl TryFrom<f64> for Bias {
    type Error = String;

    fn try_from(bias: f64) -> Result<Self, String> {
        let (least, most) = (limits::BIAS.recip(), limits::BIAS);
        if bias <= 0.0 || (least..=most).contains(&bias) {
            Ok(Self(bias))
        } else {
            Err(format!("a positive bias must lie between the limits {least:e} and {most:e}"))
        }
    }
}

/// A filter, an exclusion or a boost for the items whose property passes a test.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub name: String,
    pub test: Test,
    pub bias: Bias,
    /// Outside these times the rule has no effect.
    pub active: Range<Millis>,
}

/// What a rule asks of a property.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Test {
    /// It has one of these values.
    Values(Vec<String>),
    /// It shares a value with a property of the subject or, if none is named, is the subject's id.
    SameAs {
        subject: Subject,
        property: Option<String>,
    },
    Range(Span),
}

/// The query's item, or its user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Subject {
    Item,
    User,
}

/// A range of dates or of numbers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub scale: Scale,
    pub(super) least: Edge,
    pub(super) most: Edge,
}

/// An inclusive end of a range.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Edge {
    pub point: i64,
    pub is_from_now: bool,
}

impl Span {
    /// The points within the range, at this time.
    pub fn bounds(&self, now: Millis) -> RangeInclusive<i64> {
        let point = |edge: Edge| edge.point + if edge.is_from_now { now } else { 0 };
        point(self.least)..=point(self.most)
    }
}

impl Rule {
    /// Checks the limits on all the rules of one query.
    pub fn check_together<'a>(rules: impl Iterator<Item = &'a Self> + Clone) -> Result<(), String> {
        if rules.clone().count() > limits::RULES {
            return Err(format!("there are more rules than the limit of {}", limits::RULES));
        }
        let boosts = rules.map(|rule| rule.bias.0).filter(|&bias| bias > 0.0);
        let most: f64 = boosts.clone().filter(|&bias| bias > 1.0).product();
        let least: f64 = boosts.filter(|&bias| bias < 1.0).product();
        Bias::try_from(most)
            .and(Bias::try_from(least.max(f64::MIN_POSITIVE)))
            .map(drop)
            .map_err(|limit| format!("the boosts are too strong when multiplied: {limit}"))
    }
}
