//! What an index is asked to do.

use crate::base::time::Millis;
use crate::event::{Properties, dates_of, texts_of};
use crate::model::{Document, ItemId, TermId, Weight};

/// A search that names no user, event or setting.
///
/// An item is *eligible* if it is not deleted, meets every `must` and meets no `must_not`.
/// Hits are ordered by score, then by their ranks, then by id.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub scoring: Scoring,
    pub must: Vec<Condition>,
    pub must_not: Vec<Condition>,
    /// The score of an item that meets the condition is multiplied by the positive factor.
    pub multipliers: Vec<(Condition, f32)>,
    /// The most hits to return.
    pub size: usize,
}

/// An item's score before the multipliers. Only eligible items with a positive score are hits.
#[derive(Clone, Debug, PartialEq)]
pub enum Scoring {
    /// The sum of query weight × document weight over the terms, and perhaps the item's prior.
    Terms { should: Vec<WeightedTerm>, prior: Prior },
    /// One for every item.
    Backfill,
}

/// Which items have their prior added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prior {
    Ignored,
    /// Those that match a term.
    OfMatches,
    OfAll,
}

/// An id in one signal's lists.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub signal: usize,
    pub id: TermId,
}

/// A term with a positive query weight.
#[derive(Clone, Debug, PartialEq)]
pub struct WeightedTerm {
    pub term: Term,
    pub weight: f32,
}

/// Something that is true or false of an item. With an empty list it is false.
#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    /// The item is one of these.
    Ids(Vec<ItemId>),
    /// The item's lists hold one of these.
    Terms(Vec<Term>),
    /// The property has one of these values.
    Values { property: String, values: Vec<String> },
    /// The property has a date within the bounds.
    Dates { property: String, bounds: DateBounds },
}

/// Inclusive bounds.
pub type DateBounds = std::ops::RangeInclusive<Millis>;

impl Term {
    /// The term's weight in a document, if it is there.
    pub fn weight_in(&self, document: &Document) -> Option<Weight> {
        let list = &document.signals[self.signal];
        list.binary_search_by(|(id, _)| id.cmp(&self.id)).ok().map(|place| list[place].1)
    }
}

impl Condition {
    /// Whether the condition is true of a document, whose unpacked properties these are.
    pub fn holds(&self, document: &Document, properties: &Properties) -> bool {
        match self {
            Self::Ids(ids) => ids.contains(&document.id),
            Self::Terms(terms) => terms.iter().any(|term| term.weight_in(document).is_some()),
            Self::Values { property, values } => {
                let mut texts = properties.get(property).into_iter().flat_map(texts_of);
                texts.any(|text| values.iter().any(|value| *value == text))
            }
            Self::Dates { property, bounds } => properties
                .get(property)
                .into_iter()
                .flat_map(dates_of)
                .any(|date| bounds.contains(&date)),
        }
    }
}
