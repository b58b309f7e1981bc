//! The Algorithm stage: from prepared matrices to a model. No I/O, and no clock.

pub mod accuracy;
mod assemble;
mod baskets;
mod classic;
pub mod cross_occurrence;
pub mod job;
mod learned;
pub mod methods;
pub mod rankings;
mod revalue;

use std::collections::BTreeMap;

use self::assemble::{Signals, assemble};
use self::job::Runner;
pub use self::learned::{Learning, Validation};
pub use self::revalue::Revaluer;
use crate::base::progress::Progress;
use crate::base::time::Millis;
use crate::config::{ItemProperty, Settings, Weighting};
use crate::data_source::{Listing, Log, TrainingData};
use crate::model::matrix::Matrix;
use crate::model::{Blend, Companion, Dictionary, Model};
use crate::preparator::Prepared;

/// What a model is learned from: [`TrainingData`], or a part of it.
#[derive(Clone, Copy)]
pub struct Corpus<'a> {
    pub dictionary: &'a Dictionary,
    pub listings: &'a [Listing],
    pub event_names: &'a [String],
    pub log: &'a Log,
    pub baskets: &'a Log,
    pub item_terms: &'a BTreeMap<ItemProperty, Matrix<f32>>,
    pub companion: &'a Companion,
    pub settings: &'a Settings,
    /// Where the rankings' windows end.
    pub now: Millis,
}

/// A model, with what was learned on the way.
pub struct Trained {
    pub model: Model,
    /// `None` under classic weighting.
    pub blend: Option<Blend>,
    /// `None` unless this training had a blend to learn.
    pub learning: Option<Learning>,
}

impl Trained {
    /// No items and no correlators.
    pub fn untrained(settings: &Settings) -> Self {
        let blend =
            (settings.weighting == Weighting::Learned).then(|| learned::fixed_blend(settings));
        Self { model: Model::from_documents(&[], settings.signal_count()), blend, learning: None }
    }
}

impl<'a> Corpus<'a> {
    /// All of the data.
    pub fn new(data: &'a TrainingData, settings: &'a Settings, now: Millis) -> Self {
        Self {
            dictionary: &data.dictionary,
            listings: &data.listings,
            event_names: &data.event_names,
            log: &data.log,
            baskets: &data.baskets,
            item_terms: &data.item_terms,
            companion: &data.companion,
            settings,
            now,
        }
    }

    /// Learns a model. The same events and settings give the same one with any runner, at any
    /// thread count.
    pub fn train<R: Runner>(
        self,
        prepared: &Prepared,
        runner: &mut R,
        progress: &Progress,
    ) -> Result<Trained, R::Error> {
        let mut items = self.items();
        let wanted: Vec<bool> = items.iter().map(Option::is_some).collect();
        let (mut blend, mut learning) = (None, None);
        let (mut matrices, companion) = match self.settings.weighting {
            Weighting::Classic => {
                let signals =
                    || classic::signals(prepared, &wanted, self.settings, runner, progress);
                let (signals, appraisals) = rayon::join(signals, || self.rank(&mut items));
                (signals?, Companion { appraisals, ..self.companion.clone() })
            }
            Weighting::Learned => {
                let (mut found, outcome) = learned::learn(self, runner, progress)?;
                let (signals, companion) =
                    learned::apply(self, prepared, &mut found, &mut items, runner, progress)?;
                (blend, learning) = (Some(found), Some(outcome));
                // The ranks come last here, since the prior may be one of them.
                (signals, Companion { appraisals: self.rank(&mut items), ..companion })
            }
        };
        if self.settings.baskets.is_some() {
            matrices.push(baskets::signal(self.baskets, &wanted, self.settings));
        }
        let signals = Signals { dictionary: self.dictionary, matrices };
        Ok(Trained {
            model: Model { companion, ..assemble(self.dictionary, items, signals) },
            blend,
            learning,
        })
    }

    /// Keeps the correlators and the blend of `previous`, with today's items, properties, priors
    /// and ranks. New values of properties get the terms that a server would give them.
    pub fn rerank(self, previous: Trained) -> Trained {
        let (mut items, Trained { model: old, mut blend, .. }) = (self.items(), previous);
        if let Some(blend) = &mut blend {
            learned::set_priors(self, blend, &mut items);
        }
        let appraisals = self.rank(&mut items);
        let Companion { crowds, popularities, .. } = old.companion;
        let companion = Companion { crowds, popularities, appraisals, ..self.companion.clone() };
        let signals = Signals { dictionary: &old.dictionary, matrices: old.signals };
        let mut model = assemble(self.dictionary, items, signals);
        if let Some(blend) = blend.as_ref().filter(|_| !old.items.is_empty()) {
            let old_properties = |id: &str| {
                let item =
                    old.dictionary.code(id).and_then(|code| old.items[code as usize].as_ref());
                item.map(|item| item.properties.clone()).unwrap_or_default()
            };
            let revaluer = Revaluer { settings: self.settings, blend, companion: &companion };
            model = revaluer.update_all(model, old_properties);
        }
        Trained { model: Model { companion, ..model }, blend, learning: None }
    }
}
