//! The terms that a user, an item and an item set each contribute, and their weights.
//!
//! Without a blend the weighting is classic: every distinct term weighs one.

use foldhash::HashSet;

use super::{Recalled, Term, WeightedTerm};
use crate::model::{Blend, Companion, Document, ItemId, SignalBlend, TermId, Touch};

/// Under a blend, an item query uses this many of the item's correlators.
const ITEM_CORRELATORS: usize = 50;
/// The weight of the strongest of them, where the item itself weighs one.
const CORRELATOR_BESIDE_ITEM: f32 = 0.6;

fn weighted(signal: usize, id: TermId, weight: f32) -> WeightedTerm {
    WeightedTerm { term: Term { signal, id }, weight }
}

/// What a training has learned, beside the documents.
#[derive(Clone, Copy)]
pub struct Learned<'a> {
    pub blend: &'a Blend,
    pub companion: &'a Companion,
}

/// The terms that a history brings up for one signal.
pub fn of_recalled(
    signal: usize,
    recalled: Recalled<TermId>,
    blend: &Blend,
) -> impl Iterator<Item = WeightedTerm> {
    let weigh = move |(id, recollection)| {
        weighted(signal, id, blend.signals[signal].query_weight(&recollection))
    };
    recalled.into_iter().map(weigh)
}

/// The distinct targets of each indicator's events: newest first, so that the oldest go if there
/// are too many.
pub fn of_user_classic<'a>(recent: impl Iterator<Item = &'a [Touch]>) -> Vec<WeightedTerm> {
    let mut touches: Vec<_> = recent
        .enumerate()
        .flat_map(|(signal, touches)| touches.iter().map(move |touch| (signal, touch)))
        .collect();
    touches.sort_by_key(|(_, touch)| std::cmp::Reverse(touch.order()));
    let mut seen = HashSet::with_capacity_and_hasher(touches.len(), Default::default());
    touches.retain(|&(signal, touch)| seen.insert((signal, &touch.target)));
    touches.into_iter().map(|(signal, touch)| weighted(signal, touch.target.clone(), 1.0)).collect()
}

/// The item's correlators of each of the `indicators` and, under a blend, the item itself.
pub fn of_item(document: &Document, indicators: usize, blend: Option<&Blend>) -> Vec<WeightedTerm> {
    let lists = document.signals[..indicators].iter().enumerate();
    let correlators = lists
        .flat_map(|(signal, list)| list.iter().map(move |(id, weight)| (signal, id, weight.get())));
    let Some(blend) = blend else {
        return correlators.map(|(signal, id, _)| weighted(signal, id.clone(), 1.0)).collect();
    };
    let lone_weights: Vec<f32> =
        blend.signals[..indicators].iter().map(SignalBlend::lone_weight).collect();
    let others = correlators.filter(|(_, id, _)| id.as_str() != document.id.as_str());
    let mut terms: Vec<_> = others
        .map(|(signal, id, weight)| weighted(signal, id.clone(), weight * lone_weights[signal]))
        .collect();
    keep_strongest(&mut terms, ITEM_CORRELATORS, |term| term.weight);
    let strongest = terms.iter().map(|term| term.weight).fold(0.0, f32::max);
    terms.iter_mut().for_each(|term| term.weight *= CORRELATOR_BESIDE_ITEM / strongest);
    terms.extend((0..indicators).map(|signal| weighted(signal, document.id.as_str().into(), 1.0)));
    scaled_as_history(terms, |signal| lone_weights[signal])
}

/// The distinct items, as terms of the baskets' signal if that is given, or else of the primary event.
pub fn of_item_set(
    items: &[ItemId],
    baskets: Option<usize>,
    blend: Option<&Blend>,
) -> Vec<WeightedTerm> {
    let mut seen = HashSet::default();
    let terms: Vec<_> = items
        .iter()
        .filter(|item| seen.insert(*item))
        .map(|item| weighted(baskets.unwrap_or(0), item.as_str().into(), 1.0))
        .collect();
    match blend {
        Some(blend) => {
            // The baskets' signal has no blend of its own, and is weighed as the primary event's.
            let lone_weight = blend.signals[0].lone_weight();
            scaled_as_history(terms, |_| lone_weight)
        }
        None => terms,
    }
}

/// Scales terms to weigh about as a history of that many events does, so that the two can be mixed.
fn scaled_as_history(
    mut terms: Vec<WeightedTerm>,
    lone_weight: impl Fn(usize) -> f32,
) -> Vec<WeightedTerm> {
    let root = terms.iter().map(|term| term.weight).sum::<f32>().sqrt();
    for WeightedTerm { term, weight } in &mut terms {
        *weight *= lone_weight(term.signal) / root;
    }
    terms
}

/// Keeps the strongest terms; among equals, the earlier ones.
pub fn keep_strongest<T>(terms: &mut Vec<T>, limit: usize, weight: impl Fn(&T) -> f32) {
    if terms.len() > limit {
        terms.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
        terms.truncate(limit);
    }
}
