//! Putting items and signals together as a model.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::HashMap;
use rayon::prelude::*;

use super::Corpus;
use super::rankings::{self, EventRanks};
use crate::config::Quality;
use crate::content::Appraisal;
use crate::data_source::Listing;
use crate::model::matrix::{Matrix, RowBuilder, row};
use crate::model::{Code, Dictionary, Document, Item, Model, Weight};

impl Corpus<'_> {
    /// By code: whether it is a target of the primary event.
    fn primary_targets(&self) -> Vec<bool> {
        let is_target: Vec<AtomicBool> =
            self.listings.iter().map(|_| AtomicBool::new(false)).collect();
        self.log.par_users().for_each(|events| {
            let marks = events
                .iter()
                .filter(|event| event.is_primary())
                .map(|event| &is_target[event.target as usize]);
            // Reading first keeps the cores from taking a popular item's cache line from each other.
            marks.filter(|mark| !mark.load(Relaxed)).for_each(|mark| mark.store(true, Relaxed));
        });
        is_target.into_iter().map(AtomicBool::into_inner).collect()
    }

    /// By code: the item, with no prior or ranks yet.
    pub(super) fn items(&self) -> Vec<Option<Item>> {
        let item = |(listing, has_events): (&Listing, bool)| match listing {
            Listing::Listed(properties) => {
                Some(Item { properties: properties.clone(), has_events, ..Item::default() })
            }
            Listing::Unlisted if has_events => Some(Item { has_events, ..Item::default() }),
            Listing::Unlisted | Listing::Deleted => None,
        };
        self.listings.iter().zip(self.primary_targets()).map(item).collect()
    }

    /// Gives the items their ranks. Their priors must be set. Returns what the `quality` rankings
    /// need for items that change later.
    pub(super) fn rank(&self, items: &mut [Option<Item>]) -> BTreeMap<usize, Appraisal> {
        let counted =
            EventRanks::count(self.log, self.event_names, items.len(), self.settings, self.now);
        items.par_iter_mut().enumerate().for_each(|(code, item)| {
            if let Some(item) = item {
                item.ranks = counted.of(code as Code, self.settings);
                rankings::refresh(self.dictionary.id(code as Code), item, self.settings);
            }
        });
        let qualities = self.settings.qualities();
        qualities
            .map(|(ranking, quality)| (ranking, self.appraise(items, ranking, quality)))
            .collect()
    }

    fn appraise(&self, items: &mut [Option<Item>], ranking: usize, quality: &Quality) -> Appraisal {
        let receptions =
            rankings::receptions(self.log, self.event_names, items.len(), quality, self.now);
        let catalogue = self.dictionary.ids().zip(&*items).zip(receptions);
        let catalogue: Vec<_> = catalogue
            .filter_map(|((id, item), reception)| Some((id, &item.as_ref()?.properties, reception)))
            .collect();
        let (appraisal, values) = Appraisal::of(&catalogue, &quality.parts);
        for (item, value) in items.iter_mut().flatten().zip(values) {
            item.ranks[self.settings.rank_place(ranking)] = Some(value);
        }
        appraisal
    }
}

/// Signals with the sorted dictionary of their codes.
pub struct Signals<'a> {
    pub dictionary: &'a Dictionary,
    pub matrices: Vec<Matrix<Weight>>,
}

/// The model of these items, by code of the sorted `dictionary`, with their lists in `signals`.
/// Its own dictionary has only the ids that it uses.
pub fn assemble(
    dictionary: &Dictionary,
    mut items: Vec<Option<Item>>,
    signals: Signals<'_>,
) -> Model {
    if std::ptr::eq(dictionary, signals.dictionary) && items.iter().all(Option::is_some) {
        return Model {
            dictionary: dictionary.clone(),
            items,
            signals: signals.matrices,
            ..Model::default()
        };
    }
    let listed =
        || dictionary.ids().zip(&items).filter(|(_, item)| item.is_some()).map(|(id, _)| id);
    let mut is_term = vec![false; signals.dictionary.len()];
    for &term in signals.matrices.iter().flat_map(Matrix::indices) {
        is_term[term as usize] = true;
    }
    let terms =
        signals.dictionary.ids().zip(is_term).filter(|(_, is_term)| *is_term).map(|(id, _)| id);
    let used = Dictionary::sorted(listed().chain(terms));

    let items: Vec<Option<Item>> =
        used.ids().map(|id| items[dictionary.code(id)? as usize].take()).collect();
    let source_rows: Vec<Option<Code>> = used
        .ids()
        .zip(&items)
        .map(|(id, item)| item.as_ref().and(signals.dictionary.code(id)))
        .collect();
    let new_codes: Vec<Code> =
        signals.dictionary.ids().map(|id| used.code(id).unwrap_or(Code::MAX)).collect();
    let recode = |matrix: Matrix<Weight>| {
        let mut rows = RowBuilder::with_capacity(matrix.nnz());
        source_rows.iter().for_each(|&source| rows.push(recoded_row(&matrix, source, &new_codes)));
        rows.finish(used.len())
    };
    let signals = signals.matrices.into_par_iter().map(recode).collect();
    Model { dictionary: used, items, signals, ..Model::default() }
}

/// The model with the lists of these documents in place of their items' own.
pub fn with_documents(mut model: Model, documents: &[Document]) -> Model {
    let terms = documents.iter().flat_map(|document| document.signals.iter().flatten());
    let old = &model.dictionary;
    let dictionary = Dictionary::sorted(old.ids().chain(terms.map(|(term, _)| term.as_str())));
    let code = |id: &str| dictionary.code(id).expect("every id was added");
    let new_codes: Vec<Code> = old.ids().map(code).collect();
    let by_id: HashMap<&str, &Document> = documents.iter().map(|new| (&*new.id, new)).collect();
    let rebuild = |(signal, matrix): (usize, Matrix<Weight>)| {
        let mut rows = RowBuilder::with_capacity(matrix.nnz());
        for id in dictionary.ids() {
            match by_id.get(id) {
                Some(document) => rows
                    .push(document.signals[signal].iter().map(|(id, weight)| (code(id), *weight))),
                None => rows.push(recoded_row(&matrix, old.code(id), &new_codes)),
            }
        }
        rows.finish(dictionary.len())
    };
    let signals = model.signals.into_par_iter().enumerate().map(rebuild).collect();
    let items = dictionary.ids().map(|id| model.items[old.code(id)? as usize].take()).collect();
    Model { dictionary, items, signals, companion: model.companion }
}

/// The cells of a row, if there is one, with the new code of each term.
fn recoded_row(
    matrix: &Matrix<Weight>,
    number: Option<Code>,
    new_codes: &[Code],
) -> impl Iterator<Item = (Code, Weight)> {
    let (terms, weights) = number.map(|number| row(matrix, number as usize)).unwrap_or_default();
    terms.iter().map(|&term| new_codes[term as usize]).zip(weights.iter().copied())
}
