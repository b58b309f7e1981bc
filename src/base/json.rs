//! Strict reading of users' JSON, with errors that name the place.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::text::{nearest, quoted};

/// Something wrong at a place in a JSON document.
#[derive(Debug, thiserror::Error)]
pub struct Invalid {
    /// A path such as `fields[0].bias`; empty for the document as a whole.
    pub place: String,
    pub problem: String,
}

impl Invalid {
    /// A problem at `place`.
    pub fn at(place: impl Into<String>, problem: impl fmt::Display) -> Self {
        Self { place: place.into(), problem: problem.to_string() }
    }

    /// The same problem, seen from the document that holds this one under `parent`.
    pub fn inside(self, parent: &str) -> Self {
        let dot = if self.place.is_empty() { "" } else { "." };
        Self { place: format!("{parent}{dot}{}", self.place), ..self }
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place.as_str() {
            "" => f.write_str(&self.problem),
            place => write!(f, "{place}: {}", self.problem),
        }
    }
}

/// Reads a document that must be an object.
pub fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, Invalid> {
    // Tracking the path is slow, so only a failure is read again with it.
    serde_json::from_str(text).map(|Object(value)| value).map_err(|error| {
        let tracked = read::<T>(&mut serde_json::Deserializer::from_str(text));
        tracked.err().unwrap_or_else(|| Invalid::at("", describe(&error)))
    })
}

/// Reads an object from a parsed value or any other source.
pub fn read<'a, T: Deserialize<'a>>(
    source: impl Deserializer<'a, Error = serde_json::Error>,
) -> Result<T, Invalid> {
    serde_path_to_error::deserialize(source).map(|Object(value)| value).map_err(|error| {
        let path = error.path().to_string();
        let place: String = path.trim_matches(['.', '?']).chars().take(200).collect();
        Invalid::at(place.replace(char::is_control, " "), describe(error.inner()))
    })
}

/// The complaint about a key or a value that is none of the valid ones.
pub fn unknown<'a>(noun: &str, given: &str, valid: impl Iterator<Item = &'a str>) -> String {
    let meant = nearest(given, valid).unwrap_or_default();
    format!("unknown {noun} {}; the nearest valid one is \"{meant}\"", quoted(given))
}

/// Rewords serde's message, adding the nearest valid name to a complaint about an unknown one.
fn describe(error: &serde_json::Error) -> String {
    let message = error.to_string();
    if !error.is_data() {
        return format!("not valid JSON: {message}");
    }
    let position = format!(" at line {} column {}", error.line(), error.column());
    let message = message.strip_suffix(&position).unwrap_or(&message);
    for (prefix, noun) in [("unknown field `", "key"), ("unknown variant `", "value")] {
        if let Some((given, valid)) =
            message.strip_prefix(prefix).and_then(|rest| rest.rsplit_once("`, expected "))
        {
            return unknown(noun, given, valid.split('`').skip(1).step_by(2));
        }
    }
    let message: String = message.chars().take(300).collect();
    ["usize", "u64", "u32", "i64"]
        .iter()
        .fold(message, |m, name| m.replace(&format!("expected {name}"), "expected a whole number"))
        .replace("a nonzero usize", "a whole number above 0")
        .replace("expected f64", "expected a number")
        .replace("expected a map", "expected an object")
        .replace("sequence", "list")
}

/// A struct that must be written as an object: serde alone would take a list of its fields too.
#[derive(Clone, Debug, Default)]
pub struct Object<T>(pub T);

impl<T> std::ops::Deref for Object<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ObjectVisitor<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for ObjectVisitor<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_map(ObjectVisitor(PhantomData)).map(Object)
    }
}

impl<T: JsonSchema> JsonSchema for Object<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("Object<{}>", T::schema_id()).into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

/// The text of a string, or of a number exactly as it was written. Anything else has none.
pub fn string_or_number(value: &RawValue) -> Option<Cow<'_, str>> {
    let raw = value.get();
    match raw.as_bytes().first()? {
        b'"' if raw.bytes().any(|byte| byte == b'\\') => serde_json::from_str(raw).ok(),
        b'"' => Some(Cow::Borrowed(&raw[1..raw.len() - 1])),
        b'-' | b'0'..=b'9' => Some(Cow::Borrowed(raw)),
        _ => None,
    }
}
