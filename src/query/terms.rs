//! The terms that a user, an item and an item set each contribute, and their weights.

use foldhash::HashSet;

use super::{Term, WeightedTerm};
use crate::config::Weighting;
use crate::model::{Document, ItemId, TermId, Touch};

fn weighted(signal: usize, id: TermId, weight: f32) -> WeightedTerm {
    WeightedTerm { term: Term { signal, id }, weight }
}

/// The distinct targets of the user's events of each indicator, newest first.
pub fn of_user<'a>(recent: impl Iterator<Item = (usize, &'a [Touch])>) -> Vec<WeightedTerm> {
    let mut terms = Vec::new();
    for (signal, touches) in recent {
        let mut seen = HashSet::default();
        let distinct = touches.iter().filter(|touch| seen.insert(&touch.target));
        terms.extend(
            distinct.map(|touch| (touch.order(), weighted(signal, touch.target.clone(), 1.0))),
        );
    }
    terms.sort_by_key(|(order, _)| std::cmp::Reverse(*order));
    terms.into_iter().map(|(_, term)| term).collect()
}

/// The item's own correlators.
pub fn of_item(document: &Document, weighting: Weighting) -> Vec<WeightedTerm> {
    let mut terms = Vec::new();
    for (signal, list) in document.signals.iter().enumerate() {
        terms.extend(list.iter().map(|(id, weight)| match weighting {
            Weighting::Classic => weighted(signal, id.clone(), 1.0),
            Weighting::Learned => weighted(signal, id.clone(), weight.get()),
        }));
    }
    if weighting == Weighting::Learned {
        terms.push(weighted(0, document.id.as_str().into(), 1.0));
    }
    terms
}

/// The distinct items, as terms of the primary event.
pub fn of_item_set(items: &[ItemId]) -> Vec<WeightedTerm> {
    let mut seen = HashSet::default();
    items
        .iter()
        .filter(|item| seen.insert(*item))
        .map(|item| weighted(0, item.as_str().into(), 1.0))
        .collect()
}

/// Keeps the strongest terms; among equals, the earlier ones.
pub fn keep_strongest(terms: &mut Vec<WeightedTerm>, limit: usize) {
    if terms.len() > limit {
        terms.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        terms.truncate(limit);
    }
}
