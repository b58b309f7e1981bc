//! Business rules on item properties, as queries and engine.json write them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::json::Object;
use crate::base::limits;
use crate::event::texts_of;

/// A number whose sign says what a match does.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64")]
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

/// A filter, an exclusion or a boost for items whose property has one of the values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Object<RawRule>")]
pub struct Rule {
    pub name: String,
    pub values: Vec<String>,
    pub bias: Bias,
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawRule {
    name: String,
    values: Vec<Value>,
    bias: Bias,
}

impl TryFrom<Object<RawRule>> for Rule {
    type Error = String;

    fn try_from(Object(raw): Object<RawRule>) -> Result<Self, String> {
        if raw.values.len() > limits::LIST_LENGTH {
            return Err(format!("`values` is longer than the limit of {}", limits::LIST_LENGTH));
        }
        let text = |(position, value): (usize, &Value)| match texts_of(value).next() {
            Some(text) if !value.is_array() => Ok(text.into_owned()),
            _ => Err(format!("values[{position}] must be a string, a number or a boolean")),
        };
        let values = raw.values.iter().enumerate().map(text).collect::<Result<_, _>>()?;
        Ok(Self { name: raw.name, values, bias: raw.bias })
    }
}
