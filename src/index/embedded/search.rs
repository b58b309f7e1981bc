//! Running a plan.
//!
//! Items that a term or a narrow boost touches are scored one by one. All others differ only in
//! their prior or their ranks and in the broad boosts, so they are walked best first, until even
//! every broad boost together could not lift the next one onto the page.

use std::cell::RefCell;

use roaring::RoaringBitmap;

use super::catalogue::{Catalogue, Lineup};
use super::rules::{Eligibility, Matches, postings};
use crate::base::top_k::TopK;
use crate::index::Hit;
use crate::model::Code;
use crate::query::{Plan, Prior, Scoring, WeightedTerm};

/// A set is narrow if it holds less than one item in this many.
const NARROW: u64 = 16;
/// Passing over this many items of a pool costs about as much as examining one match.
const POOL_PER_MATCH: usize = 8;
/// More than the share by which rounding to `f32` can raise a score.
const ROUNDING: f64 = 1e-6;

/// Arrays by code, all zero between searches.
#[derive(Default)]
struct Scratch {
    sums: Vec<f64>,
    /// The product of the narrow boosts; zero stands for none.
    factors: Vec<f64>,
    /// Room for every code, and one more.
    matched: Vec<Code>,
    boosted: Vec<Code>,
    top: TopK,
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

pub fn run(catalogue: &Catalogue, plan: &Plan) -> Vec<Hit> {
    let hit = |score: f32, code: Code| {
        let item = catalogue.items[code as usize].as_ref();
        Hit {
            id: catalogue.dictionary.id(code).into(),
            score,
            ranks: item.map(|item| item.ranks.clone()).unwrap_or_default(),
            properties: item.filter(|_| plan.with_properties).map(|item| item.properties.clone()),
        }
    };
    if let Scoring::Sample { start } = plan.scoring {
        return sample(catalogue, plan, start).into_iter().map(|code| hit(1.0, code)).collect();
    }
    // Taken rather than borrowed, so that a panic cannot leave dirty arrays to the next search.
    let mut scratch = SCRATCH.take();
    let codes = catalogue.priors.len();
    if scratch.matched.len() <= codes {
        scratch.sums.resize(codes, 0.0);
        scratch.factors.resize(codes, 0.0);
        scratch.matched.resize(codes + 1, 0);
    }
    scratch.top.reset(plan.size);
    let lineup = catalogue.lineup(plan.leading_rank);
    collect(catalogue, lineup, plan, &mut scratch);
    let hits = scratch
        .top
        .sorted()
        .map(|(score, place)| hit(score, lineup.codes[place as usize]))
        .collect();
    SCRATCH.set(scratch);
    hits
}

fn sample(catalogue: &Catalogue, plan: &Plan, start: u64) -> Vec<Code> {
    let eligibility = Eligibility::new(catalogue, plan);
    // Drawing lots for a small pool is less work than finding its items among all.
    let (pool, mut of_pool) = (eligibility.pool.len() as usize, Vec::new());
    let lots = if pool * pool < plan.size * catalogue.item_count() / 4 {
        of_pool.extend(eligibility.pool.iter().map(|code| (catalogue.lot(code), code)));
        of_pool.sort_unstable();
        &of_pool
    } else {
        catalogue.by_lot()
    };
    let (before, after) = lots.split_at(lots.partition_point(|(lot, _)| *lot < start));
    let codes = after.iter().chain(before).map(|(_, code)| *code);
    codes.filter(|&code| eligibility.allows(code)).take(plan.size).collect()
}

/// Fills `scratch.top` with the places of the best items.
fn collect(catalogue: &Catalogue, lineup: &Lineup, plan: &Plan, scratch: &mut Scratch) {
    let Scratch { sums, factors, matched, boosted, top } = scratch;
    let broad = apply_narrow_boosts(catalogue, plan, factors, boosted);
    let (matched, prior) = match &plan.scoring {
        Scoring::Terms { should, prior } => {
            (accumulate(catalogue, should, sums, matched), Some(*prior))
        }
        Scoring::Backfill | Scoring::Sample { .. } => (&[][..], None),
    };
    let mut page = Page {
        catalogue,
        lineup,
        eligibility: &Eligibility::new(catalogue, plan),
        prior,
        sums,
        factors,
        ceiling: broad.iter().map(|(_, factor)| factor.max(1.0)).product(),
        broad,
        top,
    };
    page.offer_matched(matched);
    boosted.iter().for_each(|&code| page.offer(code, factors[code as usize]));
    page.offer_untouched();
    matched.iter().for_each(|&code| sums[code as usize] = 0.0);
    boosted.drain(..).for_each(|code| factors[code as usize] = 0.0);
}

fn is_narrow(set: &RoaringBitmap, catalogue: &Catalogue) -> bool {
    set.len() * NARROW < catalogue.item_count() as u64
}

/// Multiplies the narrow boosts into `factors`, and lists their items in `boosted`. Returns the
/// broad ones.
fn apply_narrow_boosts<'a>(
    catalogue: &'a Catalogue,
    plan: &'a Plan,
    factors: &mut [f64],
    boosted: &mut Vec<Code>,
) -> Vec<(Matches<'a>, f64)> {
    let mut broad = Vec::new();
    for (condition, factor) in &plan.multipliers {
        let factor = f64::from(*factor);
        match Matches::of(catalogue, condition) {
            Matches::Set(items) if is_narrow(&items, catalogue) => items.iter().for_each(|code| {
                let product = &mut factors[code as usize];
                if *product == 0.0 {
                    boosted.push(code);
                    *product = 1.0;
                }
                *product *= factor;
            }),
            matches => broad.push((matches, factor)),
        }
    }
    broad
}

/// Adds up the terms' products as Lucene does, `f32` into `f64`. Returns the items they touch.
fn accumulate<'a>(
    catalogue: &Catalogue,
    should: &[WeightedTerm],
    sums: &mut [f64],
    matched: &'a mut [Code],
) -> &'a [Code] {
    // Looked up and touched ahead of the sums, so that the cache misses overlap.
    let lists: Vec<_> = should.iter().map(|weighted| postings(catalogue, &weighted.term)).collect();
    for (codes, weights) in &lists {
        std::hint::black_box((codes.first().copied(), weights.first().copied()));
    }
    let mut count = 0;
    for (&WeightedTerm { weight, .. }, (codes, weights)) in should.iter().zip(lists) {
        for (&code, stored) in codes.iter().zip(weights) {
            let sum = &mut sums[code as usize];
            // Written always and kept only the first time: a branch here would be unpredictable.
            matched[count] = code;
            count += usize::from(*sum == 0.0);
            *sum += f64::from(weight * stored.get());
        }
    }
    &matched[..count]
}

#[inline]
fn scaled(score: f32, factor: f64) -> f32 {
    (f64::from(score) * factor) as f32
}

/// The best eligible items so far.
struct Page<'a> {
    catalogue: &'a Catalogue,
    /// The order among equal scores.
    lineup: &'a Lineup,
    eligibility: &'a Eligibility<'a>,
    /// `None` in backfill.
    prior: Option<Prior>,
    sums: &'a [f64],
    factors: &'a [f64],
    broad: Vec<(Matches<'a>, f64)>,
    /// The most that the broad boosts can do for an item.
    ceiling: f64,
    top: &'a mut TopK,
}

impl Page<'_> {
    /// Offers the items that have a term, but no narrow boost.
    fn offer_matched(&mut self, matched: &[Code]) {
        let pool = &self.eligibility.pool;
        // Few matches are in a small pool, so the page would fill late, and most would be examined.
        if (pool.len() as usize) < POOL_PER_MATCH * matched.len() && is_narrow(pool, self.catalogue)
        {
            let sums = self.sums;
            self.sift(pool.iter().filter(|&code| sums[code as usize] != 0.0));
        } else {
            self.sift(matched.iter().copied());
        }
    }

    /// Nearly all of thousands of matches fall short, so each costs only a sum and a comparison.
    fn sift(&mut self, matched: impl Iterator<Item = Code>) {
        let (sums, priors, mut floor) = (self.sums, &self.catalogue.priors[..], 0.0);
        let adds_prior = self.prior != Some(Prior::Ignored);
        for code in matched {
            let prior = if adds_prior { priors[code as usize] } else { 0.0 };
            if sums[code as usize] + f64::from(prior) >= floor && self.factors[code as usize] == 0.0
            {
                self.offer(code, 1.0);
                floor = f64::from(self.top.threshold()) / self.ceiling * (1.0 - ROUNDING);
            }
        }
    }

    /// Offers the items that have neither a term nor a narrow boost, if such items have a score.
    fn offer_untouched(&mut self) {
        let Self { catalogue, lineup, eligibility, sums, factors, .. } = *self;
        let best_first = match self.prior {
            None => &lineup.codes,
            Some(Prior::OfAll) => &catalogue.by_prior,
            Some(Prior::Ignored | Prior::OfMatches) => return,
        };
        let is_untouched =
            |&code: &Code| sums[code as usize] == 0.0 && factors[code as usize] == 0.0;
        self.top.tighten();
        if is_narrow(&eligibility.pool, catalogue) {
            return eligibility
                .pool
                .iter()
                .filter(is_untouched)
                .for_each(|code| self.offer(code, 1.0));
        }
        for &code in best_first {
            let (base, best_place) = match self.prior {
                None => (1.0, lineup.places[code as usize]),
                // Among equal priors, the ranks may have changed since they were put in order.
                Some(_) => (catalogue.priors[code as usize], 0),
            };
            if !self.top.admits(scaled(base, self.ceiling), best_place) {
                break;
            }
            if is_untouched(&code) {
                self.offer(code, 1.0);
            }
        }
    }

    /// The item's score before the multipliers.
    #[inline]
    fn base(&self, code: Code) -> f32 {
        let (sum, prior) = (self.sums[code as usize], || self.catalogue.priors[code as usize]);
        match self.prior {
            None => 1.0,
            Some(Prior::Ignored) => sum as f32,
            Some(Prior::OfMatches) if sum == 0.0 => 0.0,
            Some(Prior::OfMatches | Prior::OfAll) => (sum + f64::from(prior())) as f32,
        }
    }

    /// `narrow` is the item's product of narrow boosts.
    #[inline(always)]
    fn offer(&mut self, code: Code, narrow: f64) {
        let base = self.base(code);
        if base > 0.0 && scaled(base, narrow * self.ceiling) >= self.top.threshold() {
            self.examine(code, base, narrow);
        }
    }

    #[inline(never)]
    fn examine(&mut self, code: Code, base: f32, narrow: f64) {
        let met = self.broad.iter().filter(|(items, _)| items.contains(code));
        let score = scaled(base, narrow * met.map(|(_, factor)| factor).product::<f64>());
        let place = self.lineup.places[code as usize];
        if self.top.admits(score, place) && self.eligibility.allows(code) {
            self.top.offer(score, place);
        }
    }
}
