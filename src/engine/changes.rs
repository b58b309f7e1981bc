//! Keeping a model's documents in step with the items.

use rayon::prelude::*;

use super::{Error, Predictor};
use crate::algorithm::{Revaluer, rankings};
use crate::config::Quality;
use crate::content::{Fingerprint, GROUPS};
use crate::event::PropertyState;
use crate::model::{Document, Item, PackedProperties};
use crate::store::ItemChanges;

impl Predictor {
    /// Brings the changed items' documents up to date.
    pub(super) async fn apply(&self, changes: ItemChanges) -> Result<(), Error> {
        let settings = &self.manifest.settings;
        let (ids, states): (Vec<_>, Vec<_>) = changes.items.into_iter().unzip();
        let stored = self.index.documents(&ids).await?;
        let mut properties: Vec<_> = states.iter().map(packed).collect();
        self.derive(&mut properties);
        let mut documents = Vec::new();
        for (((id, state), properties), stored) in
            ids.into_iter().zip(states).zip(properties).zip(stored)
        {
            let untrained = || Document {
                id,
                item: Item::default(),
                signals: vec![Vec::new(); settings.signal_count()],
            };
            let mut document = stored.unwrap_or_else(untrained);
            let old = std::mem::replace(&mut document.item.properties, properties);
            document.item.deleted = match state {
                PropertyState::Set(_) => false,
                PropertyState::NeverSet => !document.item.has_events,
                PropertyState::Deleted => true,
            };
            self.update_ranks(&mut document);
            if let Some(blend) = &self.manifest.blend {
                Revaluer { settings, blend, companion: &self.companion }
                    .update(&mut document, &old);
            }
            documents.push(document);
        }
        self.screen.iter().for_each(|screen| screen.admit(&documents));
        Ok(self.index.replace(documents, changes.position.0).await?)
    }

    /// Adds the properties that training derives from texts.
    fn derive(&self, batch: &mut [PackedProperties]) {
        let settings = &self.manifest.settings;
        for entry in &settings.keywords {
            let vocabulary = &self.companion.vocabularies[&entry.property];
            batch.par_iter_mut().for_each(|properties| vocabulary.annotate(properties, entry));
        }
        let Some(entry) = &settings.duplicates else { return };
        let (fingerprints, compared): (Vec<_>, Vec<_>) = batch
            .par_iter_mut()
            .filter_map(|own| Some((Fingerprint::of(own, entry)?, own)))
            .unzip();
        for (properties, labels) in
            compared.into_iter().zip(self.duplicates.lock().join(&fingerprints))
        {
            *properties = properties.with_list(GROUPS, &labels);
        }
    }

    fn update_ranks(&self, Document { id, item, .. }: &mut Document) {
        let settings = &self.manifest.settings;
        rankings::refresh(id, item, settings);
        for (ranking, Quality { parts, .. }) in settings.qualities() {
            let quality = self.companion.appraisals[&ranking].quality(id, &item.properties, parts);
            item.ranks[settings.rank_place(ranking)] = Some(quality);
        }
    }
}

fn packed(state: &PropertyState) -> PackedProperties {
    match state {
        PropertyState::Set(properties) => PackedProperties::new(properties),
        PropertyState::NeverSet | PropertyState::Deleted => PackedProperties::default(),
    }
}
