//! What training produces: one document per item, held in columns.

mod blend;
mod companion;
mod crowd;
mod file;
mod history;
mod id;
pub mod matrix;
mod recollection;
mod terms;
mod weight;

pub use blend::{Blend, Formula, SignalBlend};
pub use companion::Companion;
pub use crowd::{Choice, Crowd, Holders};
pub use file::FileError;
pub use history::{Activity, EventNeed, Needs, TIMELESS, Touch};
pub use id::{ItemId, TermId, UserId};
use matrix::{Matrix, RowBuilder};
pub use recollection::Recollection;
use serde::{Deserialize, Serialize};
pub use weight::Weight;

pub use crate::base::dictionary::{Code, Dictionary};
pub use crate::event::{Label, PackedProperties};

/// An item's value under each ranking, most significant first. `None` sorts last.
pub type Ranks = Vec<Option<f64>>;

/// The documents of all items. Items and terms share one dictionary, since most terms are items.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Model {
    pub dictionary: Dictionary,
    /// By code; `None` for a term that is not an item.
    pub items: Vec<Option<Item>>,
    /// For each signal, a square matrix with a row per item and a column per term.
    pub signals: Vec<Matrix<Weight>>,
    pub companion: Companion,
}

/// The part of a document that is not a list of terms.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub properties: PackedProperties,
    pub ranks: Ranks,
    /// The score that the item has before any term matches.
    pub prior: Weight,
    /// Whether training saw it as a target of the primary event, which makes it an item even
    /// without a `$set`.
    pub has_events: bool,
    /// Removed since the training. The document stays, so that a later `$set` finds its terms.
    pub deleted: bool,
}

/// Everything that an index holds about one item.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    pub id: ItemId,
    pub item: Item,
    /// For each signal, the terms that lead to this item, ordered by id.
    pub signals: Vec<Vec<(TermId, Weight)>>,
}

impl Document {
    /// The document of the item with this code, from each signal's terms and weights.
    pub fn of_rows<'a>(
        code: Code,
        item: Item,
        rows: impl Iterator<Item = (&'a [Code], &'a [Weight])>,
        dictionary: &Dictionary,
    ) -> Self {
        let list = |(terms, weights): (&[Code], &[Weight])| {
            terms
                .iter()
                .zip(weights)
                .map(|(&term, &weight)| (dictionary.id(term).into(), weight))
                .collect()
        };
        Self { id: dictionary.id(code).into(), item, signals: rows.map(list).collect() }
    }
}

impl Model {
    /// The document of the item with this code, or `None` if it is only a term.
    pub fn document(&self, code: Code) -> Option<Document> {
        let rows = self.signals.iter().map(|signal| matrix::row(signal, code as usize));
        Some(Document::of_rows(code, self.items[code as usize].clone()?, rows, &self.dictionary))
    }

    /// The number of items.
    pub fn item_count(&self) -> usize {
        self.items.iter().flatten().count()
    }

    /// Builds a model from documents that each have `signal_count` lists.
    pub fn from_documents(documents: &[Document], signal_count: usize) -> Self {
        let terms = documents.iter().flat_map(|document| document.signals.iter().flatten());
        let ids = documents.iter().map(|d| d.id.as_str()).chain(terms.map(|(id, _)| id.as_str()));
        let dictionary = Dictionary::sorted(ids);
        let code = |id: &str| dictionary.code(id).expect("every id was added");
        let mut by_code = vec![None; dictionary.len()];
        for document in documents {
            by_code[code(&document.id) as usize] = Some(document);
        }
        let signal = |signal: usize| {
            let mut rows = RowBuilder::default();
            for document in &by_code {
                let terms = document.iter().flat_map(|document| &document.signals[signal]);
                rows.push(terms.map(|(id, weight)| (code(id), *weight)));
            }
            rows.finish(dictionary.len())
        };
        let signals = (0..signal_count).map(signal).collect();
        let items = by_code.iter().map(|document| document.map(|d| d.item.clone())).collect();
        Self { dictionary, items, signals, companion: Companion::default() }
    }
}
