//! A rule as queries and engine.json write it.

use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::rule::Edge;
use super::{Bias, Rule, Span, Subject, Test};
use crate::base::json::Object;
use crate::base::limits;
use crate::base::time::{Millis, Period, Time};
use crate::event::{Scale, texts_of};

/// Stands for the subject's id, where `sameAs` wants a property. No property starts with `$`.
const ID: &str = "$id";

/// A filter, an exclusion or a boost. It has one test: `values`, `sameAs`, or a range.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Object<Written>")]
#[schemars(rename = "Rule", with = "Written")]
pub struct Field(pub Rule);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(transform = needs_a_test)]
struct Written {
    /// The item's property.
    name: String,
    /// What a match does.
    bias: Bias,
    /// Matches a property that has one of these. They are compared as text.
    #[schemars(length(max = limits::LIST_LENGTH), extend("items" = {"type": ["string", "number", "boolean"]}))]
    values: Option<Vec<Value>>,
    /// Matches a property that shares a value with that of the query's item or user.
    same_as: Option<Subject>,
    /// With `sameAs`: the property of that item or user, or `$id`. By default, `name`.
    property: Option<String>,
    /// Matches a number or a date above this.
    #[schemars(with = "Option<Bound>")]
    gt: Option<Value>,
    /// Matches one that is at least this.
    #[schemars(with = "Option<Bound>")]
    gte: Option<Value>,
    /// Matches one below this.
    #[schemars(with = "Option<Bound>")]
    lt: Option<Value>,
    /// Matches one that is at most this.
    #[schemars(with = "Option<Bound>")]
    lte: Option<Value>,
    /// The rule is active only from this date on.
    from: Option<String>,
    /// The rule is active only before this date.
    until: Option<String>,
}

/// A number, a date in ISO 8601, `now`, or a time from now such as `-3 days`.
#[derive(JsonSchema)]
#[schemars(with = "Value", extend("type" = ["number", "string"]))]
struct Bound;

fn needs_a_test(schema: &mut Schema) {
    let tests = ["values", "sameAs", "gt", "gte", "lt", "lte"];
    schema.insert("anyOf".into(), json!(tests.map(|key| json!({"required": [key]}))));
}

impl TryFrom<Object<Written>> for Field {
    type Error = String;

    fn try_from(Object(written): Object<Written>) -> Result<Self, String> {
        let date = |key: &str, text: &Option<String>, open: Millis| match text {
            Some(text) => Time::parse_date_field(key, text).map_err(|invalid| invalid.to_string()),
            None => Ok(open),
        };
        let active =
            date("from", &written.from, Millis::MIN)?..date("until", &written.until, Millis::MAX)?;
        if active.is_empty() {
            return Err("`from` must be before `until`".into());
        }
        Ok(Self(Rule { test: written.test()?, name: written.name, bias: written.bias, active }))
    }
}

impl Written {
    fn test(&self) -> Result<Test, String> {
        const TESTS: &str = "`values`, `sameAs`, or a range with `gt`, `gte`, `lt` or `lte`";
        if self.property.is_some() && self.same_as.is_none() {
            return Err("`property` goes only with `sameAs`; the item's property is `name`".into());
        }
        match (&self.values, self.same_as, self.span()?) {
            (Some(values), None, None) => texts(values).map(Test::Values),
            (None, Some(subject), None) => {
                let property = self.property.as_ref().unwrap_or(&self.name);
                Ok(Test::SameAs { subject, property: (property != ID).then(|| property.clone()) })
            }
            (None, None, Some(span)) => Ok(Test::Range(span)),
            (None, None, None) => Err(format!("a rule needs one of {TESTS}")),
            _ => Err(format!("a rule takes only one of {TESTS}")),
        }
    }

    fn span(&self) -> Result<Option<Span>, String> {
        let least = end(("gt", &self.gt), ("gte", &self.gte), 1)?;
        let most = end(("lt", &self.lt), ("lte", &self.lte), -1)?;
        let Some(End { scale, .. }) = least.or(most) else { return Ok(None) };
        if let (Some(least), Some(most)) = (least, most) {
            let keys = format!("`{}` and `{}`", least.key, most.key);
            if least.scale != most.scale {
                return Err(format!("{keys} must both be numbers, or both be dates"));
            }
            if least.edge.is_from_now == most.edge.is_from_now && least.edge.point > most.edge.point
            {
                return Err(format!("nothing lies between {keys}"));
            }
        }
        let edge = |end: Option<End>, point| {
            end.map_or(Edge { point, is_from_now: false }, |end| end.edge)
        };
        Ok(Some(Span { scale, least: edge(least, i64::MIN), most: edge(most, i64::MAX) }))
    }
}

fn texts(values: &[Value]) -> Result<Vec<String>, String> {
    if values.len() > limits::LIST_LENGTH {
        return Err(format!("`values` is longer than the limit of {}", limits::LIST_LENGTH));
    }
    let text = |(position, value): (usize, &Value)| match texts_of(value).next() {
        Some(text) if !value.is_array() => Ok(text.into_owned()),
        _ => Err(format!("values[{position}] must be a string, a number or a boolean")),
    };
    values.iter().enumerate().map(text).collect()
}

/// One end of a range, with the key that gave it.
#[derive(Clone, Copy)]
struct End {
    key: &'static str,
    scale: Scale,
    edge: Edge,
}

type Keyed<'a> = (&'static str, &'a Option<Value>);

/// `inwards` is the step from an exclusive end to an inclusive one.
fn end(exclusive: Keyed<'_>, inclusive: Keyed<'_>, inwards: i64) -> Result<Option<End>, String> {
    let (key, value, step) = match (exclusive, inclusive) {
        ((_, None), (_, None)) => return Ok(None),
        ((key, Some(value)), (_, None)) => (key, value, inwards),
        ((_, None), (key, Some(value))) => (key, value, 0),
        ((one, _), (other, _)) => return Err(format!("give `{one}` or `{other}`, not both")),
    };
    let fixed =
        Scale::ALL.into_iter().find_map(|scale| Some((scale, scale.points(value).next()?, false)));
    let relative = || Some((Scale::Date, offset_from_now(value.as_str()?)?, true));
    let (scale, point, is_from_now) = fixed.filter(|_| !value.is_array()).or_else(relative).ok_or_else(|| {
        format!("`{key}` must be a number, a date like \"2026-03-05\", \"now\", or a time from now like \"-3 days\"")
    })?;
    Ok(Some(End { key, scale, edge: Edge { point: point + step, is_from_now } }))
}

/// Reads `now`, `-3 days` or `+1h`.
fn offset_from_now(text: &str) -> Option<Millis> {
    let length = |text: &str| text.parse().ok().map(|Period(length)| length);
    match text.trim() {
        "now" => Some(0),
        text if text.starts_with('+') => length(&text[1..]),
        text => Some(-length(text.strip_prefix('-')?)?),
    }
}
