//! What the JSON Schemas of the API and of engine.json share.
//!
//! A type's schema is derived beside its `Deserialize` or `Serialize`, so the doc comments of such
//! types and of their fields are read by users.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Serialize;
use serde_json::{Value, json};

use super::limits::ID_BYTES;

/// Stands for an id or a name, which is read from a string or a number, and written as a string.
pub enum Id {}

impl JsonSchema for Id {
    fn schema_name() -> Cow<'static, str> {
        "Id".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        if generator.contract().is_serialize() {
            return json_schema!({"type": "string"});
        }
        json_schema!({"type": ["string", "number"], "maxLength": ID_BYTES})
    }
}

/// Gives a number these bounds.
pub fn within<T: Serialize>(range: RangeInclusive<T>) -> impl FnMut(&mut Schema) {
    move |schema| {
        schema.insert("minimum".into(), json!(range.start()));
        schema.insert("maximum".into(), json!(range.end()));
    }
}

/// The schemas of an object's keys. An object that has no such list gets one.
pub fn properties(schema: &mut Schema) -> &mut serde_json::Map<String, Value> {
    let properties = schema.ensure_object().entry("properties").or_insert(json!({}));
    properties.as_object_mut().expect("`properties` is an object")
}

/// The keys of the object that a `T` is read from.
pub fn keys_of<T: JsonSchema>() -> Vec<String> {
    properties(&mut T::json_schema(&mut SchemaGenerator::default())).keys().cloned().collect()
}

/// Removes the traces of Rust: its number types, and where its comments were wrapped.
pub fn tidy() -> impl Transform + Clone {
    RecursiveTransform(|schema: &mut Schema| {
        let Some(keywords) = schema.as_object_mut() else { return };
        keywords.retain(|keyword, value| keyword != "format" || value == "date-time");
        for (keyword, value) in keywords {
            match (keyword.as_str(), &*value) {
                ("description", Value::String(text)) => *value = text.replace('\n', " ").into(),
                ("default" | "minimum" | "maximum", Value::Number(number)) if number.is_f64() => {
                    *value = json!(number.as_f64().map(as_written));
                }
                _ => {}
            }
        }
    })
}

/// An `f32` that became an `f64` has digits that no one wrote.
fn as_written(number: f64) -> f64 {
    let narrow = Some(number as f32).filter(|&narrow| f64::from(narrow) == number);
    narrow.and_then(|narrow| narrow.to_string().parse().ok()).unwrap_or(number)
}
