//! The Algorithm stage: from prepared matrices to a model. No I/O, and no clock.

mod assemble;
mod classic;
pub mod cross_occurrence;
pub mod rankings;

use self::assemble::{Signals, assemble};
use self::cross_occurrence::{Associations, Kernel, Selection};
use crate::base::progress::Progress;
use crate::base::time::Millis;
use crate::config::{Settings, Weighting};
use crate::data_source::{Log, TrainingData};
use crate::model::matrix::{build_rows, column_counts, row};
use crate::model::{Model, Weight};
use crate::preparator::Prepared;

/// What a model is learned from.
#[derive(Clone, Copy)]
pub struct Corpus<'a> {
    pub data: &'a TrainingData,
    /// The data's log, or the part of it that is not held out.
    pub log: &'a Log,
    pub settings: &'a Settings,
    /// Where the rankings' windows end.
    pub now: Millis,
}

impl Corpus<'_> {
    /// Learns a model. The same events and settings give the same one at any thread count.
    pub fn train(&self, prepared: &Prepared, progress: &Progress) -> Model {
        let mut items = self.items();
        let wanted: Vec<bool> = items.iter().map(Option::is_some).collect();
        let kernel = Kernel::new(&prepared.matrices[0]);
        progress.measured_stage("Finding correlators", items.len() * prepared.matrices.len());
        let mut matrices = Vec::new();
        for (position, (indicator, secondary)) in
            self.settings.indicators.iter().zip(&prepared.matrices).enumerate()
        {
            let selection = Selection {
                max_correlators: indicator.max_correlators,
                min_llr: indicator.min_llr,
                associations: match self.settings.weighting {
                    Weighting::Classic => Associations::Any,
                    Weighting::Learned => Associations::Positive,
                },
                skip_diagonal: position == 0,
            };
            let correlators = kernel.correlators(secondary, &wanted, selection, progress);
            matrices.push(match self.settings.weighting {
                Weighting::Classic => classic::weigh(correlators),
                Weighting::Learned => {
                    let totals = column_counts(secondary);
                    build_rows(
                        correlators.shape(),
                        || (),
                        |(), item, rows| {
                            let (terms, counts) = row(&correlators, item);
                            let users = kernel.users_of(item).len() as f32;
                            let cosine = |(&term, &together): (&u32, &u32)| {
                                (
                                    term,
                                    Weight::new(
                                        together as f32
                                            / ((users * totals[term as usize] as f32).sqrt() + 5.0),
                                    ),
                                )
                            };
                            rows.push(terms.iter().zip(counts).map(cosine));
                        },
                    )
                }
            });
        }
        progress.stage("Ranking items");
        self.rank(&mut items);
        let dictionary = &self.data.dictionary;
        assemble(dictionary, items, Signals { dictionary, matrices })
    }

    /// A model with the correlators of `previous`, and today's items, properties and ranks.
    pub fn rerank(&self, previous: Model) -> Model {
        let mut items = self.items();
        self.rank(&mut items);
        let signals = Signals { dictionary: &previous.dictionary, matrices: previous.signals };
        assemble(&self.data.dictionary, items, signals)
    }
}
