//! Ids, each with its own type.

use compact_str::{CompactString, format_compact};
use percent_encoding::percent_decode_str;
use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::base::json::string_or_number;
use crate::event::check_length;

fn read_id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<CompactString, D::Error> {
    let raw = Box::<RawValue>::deserialize(deserializer)?;
    let text =
        string_or_number(&raw).ok_or_else(|| D::Error::custom("must be a string or a number"))?;
    check_length("", &text).map_err(D::Error::custom)?;
    Ok(text.into())
}

macro_rules! id_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[derive(JsonSchema)]
        #[schemars(inline, with = "crate::base::schema::Id", description = "")]
        pub struct $name(#[serde(deserialize_with = "read_id")] CompactString);

        impl $name {
            /// The id's text.
            #[inline]
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            #[inline]
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }

        impl std::borrow::Borrow<str> for $name {
            #[inline]
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            #[inline]
            fn deref(&self) -> &str {
                &self.0
            }
        }
    };
}

id_type! {
    /// Someone who gets recommendations.
    UserId
}
id_type! {
    /// Something that can be recommended.
    ItemId
}
id_type! {
    /// The target of any indicator's event: an item, or a category, a search word, a place.
    TermId
}

impl TermId {
    /// The term for a value of a property. It has the name too, so that the artist 42 is not taken
    /// for the item 42.
    pub fn of_value(property: &str, value: &str) -> Self {
        Self(format_compact!("{}={value}", property.replace('%', "%25").replace('=', "%3D")))
    }

    /// What [`Self::of_value`] made this term of.
    pub fn property_and_value(term: &str) -> Option<(String, &str)> {
        let (property, value) = term.split_once('=')?;
        Some((percent_decode_str(property).decode_utf8_lossy().into(), value))
    }
}
