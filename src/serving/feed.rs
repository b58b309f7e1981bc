//! One ranked list, read only as far as a page needs it.

use std::collections::VecDeque;
use std::slice;

use super::variety::{Candidate, Tag, Variety};
use crate::base::limits::PAGE_END;
use crate::index::Hit;
use crate::query::{Plan, Planned};

/// After so many items that do not fit a slot, a search that leaves them out is the quicker way on.
const SKIPPED_ITEMS: usize = 256;
/// A feed doubles the size of its searches after this many.
const SEARCHES_PER_DOUBLING: u32 = 3;

/// A list that yields its best item of those that fit a slot, however deep that lies.
pub struct Feed {
    plan: Plan,
    backfills: bool,
    batches: Vec<Batch>,
    searches: u32,
}

/// The start of the list, of the items that were admitted then and have none of the `avoided` tags.
struct Batch {
    avoided: Vec<Tag>,
    candidates: VecDeque<Candidate>,
    /// Whether there are no more such items.
    is_whole: bool,
}

/// A plan, and whether backfill follows its hits.
pub struct Search {
    pub plan: Plan,
    pub backfills: bool,
}

impl From<Planned> for Search {
    fn from(Planned { plan, backfills, .. }: Planned) -> Self {
        Self { plan, backfills }
    }
}

/// Where in a feed a candidate is.
pub struct Spot {
    batch: usize,
    place: usize,
}

/// The feed must be read further, for items without these tags.
pub struct Unread(pub Vec<Tag>);

impl Batch {
    /// What a search must leave out to get past these candidates, none of which fits the slot. The
    /// fewer tags that is, the more slots it serves, so only the one most in the way is added.
    fn to_avoid_next(&self, variety: &Variety<'_>, avoid: &[Tag]) -> Vec<Tag> {
        let blocked = |tag: &&Tag| {
            let skipped = self.candidates.iter().take(SKIPPED_ITEMS);
            skipped.filter(|candidate| variety.has_any(candidate, slice::from_ref(tag))).count()
        };
        let worst = avoid.iter().max_by_key(blocked).filter(|_| !self.candidates.is_empty());
        self.avoided.iter().chain(worst).cloned().collect()
    }
}

impl Feed {
    /// The list that a search gives.
    pub fn of(Search { plan, backfills }: Search) -> Self {
        Self { plan, backfills, batches: Vec::new(), searches: 0 }
    }

    /// These few hits, and no others.
    pub fn of_hits(hits: Vec<Hit>) -> Self {
        debug_assert!(hits.len() < SKIPPED_ITEMS);
        let candidates = hits.into_iter().map(Candidate::from).collect();
        let batches = vec![Batch { avoided: Vec::new(), candidates, is_whole: true }];
        Self { plan: Plan::default(), backfills: false, batches, searches: 0 }
    }

    /// The best admitted item that has none of the tags to `avoid`.
    pub(super) fn find(
        &mut self,
        variety: &Variety<'_>,
        avoid: &[Tag],
    ) -> Result<Option<Spot>, Unread> {
        // A batch that left out only what this slot cannot take starts with the item that is sought.
        let is_usable = |batch: &Batch| batch.avoided.iter().all(|tag| avoid.contains(tag));
        for (number, batch) in
            self.batches.iter_mut().enumerate().rev().filter(|(_, batch)| is_usable(batch))
        {
            let mut place = 0;
            while let Some(candidate) =
                batch.candidates.get(place).filter(|_| place < SKIPPED_ITEMS)
            {
                if !variety.admits(candidate) {
                    batch.candidates.remove(place);
                } else if variety.has_any(candidate, avoid) {
                    place += 1;
                } else {
                    return Ok(Some(Spot { batch: number, place }));
                }
            }
            if batch.is_whole && place == batch.candidates.len() {
                return Ok(None);
            }
        }
        let usable = self.batches.iter().filter(|batch| is_usable(batch));
        let narrowest = usable.max_by_key(|batch| batch.avoided.len());
        let avoided = narrowest.map(|batch| batch.to_avoid_next(variety, avoid));
        self.batches.retain(|batch| batch.is_whole || !batch.candidates.is_empty());
        Err(Unread(avoided.unwrap_or_default()))
    }

    pub(super) fn take(&mut self, Spot { batch, place }: Spot) -> Candidate {
        self.batches[batch].candidates.remove(place).expect("the spot was just found")
    }

    /// The next search, for at least `size` hits. A feed that keeps running short asks for ever
    /// more, so that long runs of alike items take few searches.
    pub(super) fn search(
        &mut self,
        variety: &Variety<'_>,
        Unread(avoided): &Unread,
        size: usize,
    ) -> Search {
        let growth = 2_usize.saturating_pow(self.searches / SEARCHES_PER_DOUBLING);
        let size = size.saturating_mul(growth).min(PAGE_END);
        self.searches += 1;
        let mut plan =
            Plan { size, with_properties: variety.needs_properties(), ..self.plan.clone() };
        plan.must_not.extend(variety.exclusions(avoided));
        Search { plan, backfills: self.backfills }
    }

    /// Takes the hits of a [search](Self::search) of this size.
    pub(super) fn supply(
        &mut self,
        variety: &Variety<'_>,
        Unread(avoided): Unread,
        size: usize,
        hits: Vec<Hit>,
    ) {
        let mut candidates: VecDeque<_> = hits.into_iter().map(Candidate::from).collect();
        // An index that returned what the search excluded would otherwise be asked for ever.
        let fits = |found: &Candidate| variety.admits(found) && !variety.has_any(found, &avoided);
        if !candidates.iter().any(fits) {
            candidates.clear();
        }
        self.batches.push(Batch { avoided, is_whole: candidates.len() < size, candidates });
    }
}
