//! A plan's conditions, turned into sets of items.

use std::borrow::Cow;

use roaring::{MultiOps, RoaringBitmap};

use super::Trained;
use super::catalogue::{Catalogue, PropertyKey, property_key};
use crate::model::matrix::row;
use crate::model::{Code, Weight};
use crate::query::{Condition, DateBounds, Plan, Term};

/// The items that a term leads to, and its weight in each.
pub fn postings<'a>(
    trained: &'a Trained,
    catalogue: &Catalogue,
    term: &Term,
) -> (&'a [Code], &'a [Weight]) {
    let matrix = &trained.postings[term.signal];
    let code =
        catalogue.model.dictionary.code(&term.id).filter(|&code| (code as usize) < matrix.rows());
    code.map_or((&[], &[]), |code| row(matrix, code as usize))
}

/// The items that meet a condition, and perhaps deleted ones.
pub fn matching<'a>(
    trained: &Trained,
    catalogue: &'a Catalogue,
    condition: &Condition,
) -> Cow<'a, RoaringBitmap> {
    let from_codes = |mut codes: Vec<Code>| {
        codes.sort_unstable();
        Cow::Owned(codes.into_iter().collect())
    };
    match condition {
        Condition::Ids(ids) => {
            from_codes(ids.iter().filter_map(|id| catalogue.model.dictionary.code(id)).collect())
        }
        Condition::Terms(terms) => from_codes(
            terms.iter().flat_map(|term| postings(trained, catalogue, term).0).copied().collect(),
        ),
        Condition::Values { property, values } => {
            let sets: Vec<_> =
                values.iter().filter_map(|value| catalogue.holders(property, value)).collect();
            if let [only] = sets[..] { Cow::Borrowed(only) } else { Cow::Owned(sets.union()) }
        }
        Condition::Dates { property, bounds } => {
            let property = property_key(property);
            Cow::Owned(
                catalogue
                    .live
                    .iter()
                    .filter(|&code| catalogue.has_date(code, property, bounds))
                    .collect(),
            )
        }
    }
}

/// Decides which items a plan allows.
pub struct Eligibility<'a> {
    catalogue: &'a Catalogue,
    /// Every eligible item is among these.
    pub pool: Cow<'a, RoaringBitmap>,
    /// Sorted.
    excluded: Vec<Code>,
    /// Checked item by item, since few items get that far.
    dates: Vec<(PropertyKey, &'a DateBounds)>,
}

impl<'a> Eligibility<'a> {
    pub fn new(trained: &Trained, catalogue: &'a Catalogue, plan: &'a Plan) -> Self {
        let (mut pool, mut excluded, mut dates) =
            (Cow::Borrowed(&catalogue.live), Vec::new(), Vec::new());
        for condition in &plan.must {
            match condition {
                Condition::Dates { property, bounds } => {
                    dates.push((property_key(property), bounds))
                }
                _ => pool = Cow::Owned(&*pool & &*matching(trained, catalogue, condition)),
            }
        }
        for condition in &plan.must_not {
            match condition {
                Condition::Ids(ids) => {
                    excluded.extend(ids.iter().filter_map(|id| catalogue.model.dictionary.code(id)))
                }
                _ => *pool.to_mut() -= &*matching(trained, catalogue, condition),
            }
        }
        excluded.sort_unstable();
        Self { catalogue, pool, excluded, dates }
    }

    #[inline]
    pub fn allows(&self, code: Code) -> bool {
        self.pool.contains(code)
            && self.excluded.binary_search(&code).is_err()
            && self
                .dates
                .iter()
                .all(|&(property, bounds)| self.catalogue.has_date(code, property, bounds))
    }
}
