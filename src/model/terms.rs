//! The terms that stand for the values of an item's property.

use indexmap::IndexSet;

use super::{PackedProperties, TermId};
use crate::config::ItemProperty;
use crate::event::labels_of;

/// The values of one property of one item that can be terms.
const TERMS_PER_PROPERTY: usize = 50;
/// In a ranked list, the value so many places after the first has half its weight.
const HALF_WEIGHT_PLACE: f32 = 4.0;

impl PackedProperties {
    /// The terms of a property, with weights whose squares sum to one.
    pub fn terms(&self, property: &ItemProperty) -> Vec<(TermId, f32)> {
        let value = self.get(&property.name);
        let labels: IndexSet<_> = value
            .iter()
            .flat_map(labels_of)
            .filter(|label| !label.is_empty())
            .take(TERMS_PER_PROPERTY)
            .collect();
        let strength = |place: usize| {
            if property.is_ranked { (1.0 + place as f32 / HALF_WEIGHT_PLACE).recip() } else { 1.0 }
        };
        let length = (0..labels.len()).map(|place| strength(place).powi(2)).sum::<f32>().sqrt();
        let terms = labels.iter().map(|label| TermId::of_value(&property.name, label));
        terms.enumerate().map(|(place, term)| (term, strength(place) / length)).collect()
    }
}
