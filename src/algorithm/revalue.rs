//! The terms for the values of properties that an item has got since its lists were trained.

use rayon::prelude::*;

use super::assemble::with_documents;
use super::learned::weight_in_new_item;
use crate::config::Settings;
use crate::model::{Blend, Code, Companion, Document, Model, PackedProperties, TermId};

/// Keeps the lists of the methods on properties in step with the items.
pub struct Revaluer<'a> {
    pub settings: &'a Settings,
    pub blend: &'a Blend,
    pub companion: &'a Companion,
}

impl Revaluer<'_> {
    /// Gives a document terms for the values that it has gained since it had the `old` properties,
    /// and takes those of the values that it has lost.
    pub fn update(&self, document: &mut Document, old: &PackedProperties) {
        let holds =
            |terms: &[(TermId, f32)], term: &TermId| terms.iter().any(|(own, _)| own == term);
        for (signal, method) in self.settings.numbered_methods() {
            let Some(property) = &method.property else { continue };
            let (before, after) = (old.terms(property), document.item.properties.terms(property));
            let list = &mut document.signals[signal];
            list.retain(|(term, _)| holds(&before, term) == holds(&after, term));
            let popularities = self.companion.popularities.get(&signal);
            for (term, weight) in after.into_iter().filter(|(term, _)| !holds(&before, term)) {
                let popularity = popularities.and_then(|known| known.get(term.as_str()));
                let popularity = popularity.copied().unwrap_or(0.0);
                list.push((term, weight_in_new_item(self.blend, signal, weight, popularity)));
            }
            list.sort_unstable();
        }
    }

    /// [`Self::update`], for each item of a model. `old` gives an item's earlier properties.
    pub(super) fn update_all(
        &self,
        model: Model,
        old: impl Fn(&str) -> PackedProperties + Sync,
    ) -> Model {
        let properties = || self.settings.methods.iter().flat_map(|method| &method.property);
        let updated = |code: Code| {
            let new = &model.items[code as usize].as_ref()?.properties;
            let old = old(model.dictionary.id(code));
            if old == *new || properties().all(|each| old.terms(each) == new.terms(each)) {
                return None;
            }
            let mut document = model.document(code)?;
            self.update(&mut document, &old);
            Some(document)
        };
        let codes = (0..model.items.len() as Code).into_par_iter();
        let documents: Vec<_> = codes.filter_map(updated).collect();
        if documents.is_empty() { model } else { with_documents(model, &documents) }
    }
}
