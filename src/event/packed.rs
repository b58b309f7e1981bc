//! An item's properties, as models and indexes hold them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Properties, labels_of, property_in, texts_of};

/// A value by which a property groups items, such as a brand's name.
pub type Label = compact_str::CompactString;

/// Properties as JSON text, which takes a tenth of the memory of the parsed form.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PackedProperties(Arc<str>);

impl PackedProperties {
    /// Packs the properties.
    pub fn new(properties: &Properties) -> Self {
        if properties.is_empty() {
            return Self::default();
        }
        Self(serde_json::to_string(properties).expect("JSON values can be written").into())
    }

    /// One property.
    pub fn get(&self, name: &str) -> Option<serde_json::Value> {
        if self.0.is_empty() { None } else { property_in(&self.0, name) }
    }

    /// Whether a property has any value but an empty one.
    pub fn has(&self, name: &str) -> bool {
        self.get(name).iter().flat_map(texts_of).any(|text| !text.is_empty())
    }

    /// The same properties and a derived list, unless that is empty.
    pub fn with_list(&self, name: &str, values: &[impl AsRef<str>]) -> Self {
        if values.is_empty() {
            return self.clone();
        }
        let mut properties = self.unpack();
        properties.insert(name.into(), values.iter().map(AsRef::as_ref).collect());
        Self::new(&properties)
    }

    /// The distinct [labels](labels_of) of one property.
    pub fn labels(&self, name: &str) -> Vec<Label> {
        let mut labels: Vec<Label> =
            self.get(name).iter().flat_map(labels_of).map(Label::from).collect();
        labels.sort_unstable();
        labels.dedup();
        labels
    }

    /// Parses the properties.
    pub fn unpack(&self) -> Properties {
        if self.0.is_empty() {
            return Properties::new();
        }
        serde_json::from_str(&self.0).unwrap_or_default()
    }
}
