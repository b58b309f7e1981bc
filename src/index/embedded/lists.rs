//! The documents' lists, by item and by term.

use foldhash::HashMap;
use rayon::prelude::*;

use crate::model::matrix::{Matrix, row, transposed};
use crate::model::{Code, Weight};

/// Codes, each with a weight.
pub type Row<'a> = (&'a [Code], &'a [Weight]);

/// One signal's lists.
pub struct Lists {
    by_item: Rows,
    by_term: Rows,
}

/// A matrix whose rows are copied out when they first change.
struct Rows {
    trained: Matrix<Weight>,
    changed: HashMap<Code, (Vec<Code>, Vec<Weight>)>,
}

impl Rows {
    #[inline]
    fn get(&self, code: Code) -> Row<'_> {
        match self.changed.get(&code) {
            Some((codes, weights)) => (codes, weights),
            None => trained_row(&self.trained, code),
        }
    }

    fn get_mut(&mut self, code: Code) -> &mut (Vec<Code>, Vec<Weight>) {
        self.changed.entry(code).or_insert_with(|| {
            let (codes, weights) = trained_row(&self.trained, code);
            (codes.to_vec(), weights.to_vec())
        })
    }
}

/// Empty for a code that came after the training.
#[inline]
fn trained_row(trained: &Matrix<Weight>, code: Code) -> Row<'_> {
    if (code as usize) < trained.rows() { row(trained, code as usize) } else { (&[], &[]) }
}

impl Lists {
    pub fn all(signals: Vec<Matrix<Weight>>) -> Vec<Self> {
        let rows = |trained| Rows { trained, changed: HashMap::default() };
        signals
            .into_par_iter()
            .map(|lists| Self { by_term: rows(transposed(&lists)), by_item: rows(lists) })
            .collect()
    }

    /// An item's terms, in the order that its document had them.
    pub fn of_item(&self, item: Code) -> Row<'_> {
        self.by_item.get(item)
    }

    /// The items that a term leads to, in no order.
    #[inline]
    pub fn of_term(&self, term: Code) -> Row<'_> {
        self.by_term.get(term)
    }

    /// Gives an item this list. Only the postings that differ are touched.
    pub fn set(&mut self, item: Code, list: Vec<(Code, Weight)>) {
        let (terms, weights) = self.of_item(item);
        let old: Vec<_> = terms.iter().copied().zip(weights.iter().copied()).collect();
        if old == list {
            return;
        }
        for (term, _) in old.iter().filter(|pair| !list.contains(pair)) {
            let (items, weights) = self.by_term.get_mut(*term);
            if let Some(place) = items.iter().position(|&other| other == item) {
                items.swap_remove(place);
                weights.swap_remove(place);
            }
        }
        for &(term, weight) in list.iter().filter(|pair| !old.contains(pair)) {
            self.by_term.get_mut(term).extend([(item, weight)]);
        }
        *self.by_item.get_mut(item) = list.into_iter().unzip();
    }
}
