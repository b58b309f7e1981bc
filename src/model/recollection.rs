//! What a user's history says of each thing in it, in the terms that a [`Formula`](super::Formula)
//! weighs.

use std::array::from_fn;
use std::hash::Hash;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::TIMELESS;
use crate::base::time::{DAY, Millis};

/// Half-lives, in distinct targets since.
const POSITION_HALF_LIVES: [f32; 3] = [1.0, 4.0, 20.0];
/// Half-lives, in days before the user's last such event.
const AGE_HALF_LIVES: [f32; 3] = [0.02, 1.0, 20.0];
/// Fading stops here, short of the tiny floats that are slow to work with.
const LEAST_BY_POSITION: f32 = 1e-9;
const MOST_HALVINGS: f32 = 30.0;
/// The history whose length neither raises nor lowers a weight.
const USUAL_LENGTH: f32 = 8.0;
/// The unit of the time since a user's last event.
const IDLE_DAYS: f32 = 30.0;
/// The values of a property that one history can bring up.
const POOLED_TERMS: usize = 100;

/// What one indicator's history says of one target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recollection {
    /// Views of the history: flat, fading by position, and fading by age. Each is divided by the
    /// root of its total, so that a long history does not drown a recent event.
    pub measures: [f32; Self::MEASURES],
    /// Repeats, the history's length, and the days since the user's last such event.
    pub traits: [f32; Self::TRAITS],
}

/// The trait of a history with this many distinct targets.
pub(super) fn length_trait(targets: usize) -> f32 {
    (targets as f32 / USUAL_LENGTH).ln()
}

fn days(period: Millis) -> f32 {
    period.max(0) as f32 / DAY as f32
}

impl Recollection {
    /// The number of measures.
    pub const MEASURES: usize = 1 + POSITION_HALF_LIVES.len() + AGE_HALF_LIVES.len();
    /// The number of traits.
    pub const TRAITS: usize = 3;

    /// The distinct targets of one indicator's events, given newest first with their times.
    pub fn of_history<T: Hash + Eq>(
        events: impl Iterator<Item = (T, Millis)>,
        present: Millis,
    ) -> Vec<(T, Self)> {
        // Each target's newest time, and its number of events.
        let mut targets: IndexMap<T, (Millis, u32), RandomState> =
            IndexMap::with_capacity_and_hasher(events.size_hint().0, RandomState::default());
        for (target, time) in events {
            targets.entry(target).or_insert((time, 0)).1 += 1;
        }
        let Some(&(last, _)) = targets.values().next() else { return Vec::new() };
        let length = length_trait(targets.len());
        let idle = if last == TIMELESS { 0.0 } else { (days(present - last) / IDLE_DAYS).ln_1p() };

        let steps = POSITION_HALF_LIVES.map(|half_life| (-half_life.recip()).exp2());
        let mut by_position = [1.0; POSITION_HALF_LIVES.len()];
        let mut totals = [0.0_f32; Self::MEASURES];
        let recall = |(target, (time, events)): (T, (Millis, u32))| {
            let [p0, p1, p2] = by_position;
            let [a0, a1, a2] = AGE_HALF_LIVES
                .map(|half_life| (-days(last - time) / half_life).max(-MOST_HALVINGS).exp2());
            let measures = [1.0, p0, p1, p2, a0, a1, a2];
            by_position = from_fn(|view| (by_position[view] * steps[view]).max(LEAST_BY_POSITION));
            totals = from_fn(|view| totals[view] + measures[view]);
            let repeats = if events == 1 { 0.0 } else { (events as f32).ln() };
            (target, Self { measures, traits: [repeats, length, idle] })
        };
        let mut recollections: Vec<_> = targets.into_iter().map(recall).collect();
        let scales = totals.map(|total| total.sqrt().recip());
        for (_, Self { measures, .. }) in &mut recollections {
            *measures = from_fn(|view| measures[view] * scales[view]);
        }
        recollections
    }

    /// Replaces the flat view with one in which each later target leaves `decay` of a weight.
    pub fn decay<T>(recollections: &mut [(T, Self)], decay: f32) {
        let weight = |position: usize| decay.powi(position as i32);
        let root = (0..recollections.len()).map(weight).sum::<f32>().sqrt();
        for (position, (_, recollection)) in recollections.iter_mut().enumerate() {
            recollection.measures[0] = weight(position) / root;
        }
    }

    /// What a history says of its targets' terms, which have weights in them: the strongest only.
    /// A term's repeats are the targets that have it.
    pub fn pooled<T, L: Hash + Eq, I: IntoIterator<Item = (L, f32)>>(
        targets: &[(T, Self)],
        terms: impl Fn(&T) -> I,
    ) -> Vec<(L, Self)> {
        let mut pooled = IndexMap::<L, Self, RandomState>::default();
        for (target, Self { measures, traits: [_, length, idle] }) in targets {
            let empty = Self { measures: [0.0; Self::MEASURES], traits: [0.0, *length, *idle] };
            for (term, weight) in terms(target) {
                let Self { measures: sums, traits: [repeats, ..] } =
                    pooled.entry(term).or_insert(empty);
                *sums = from_fn(|view| sums[view] + weight * measures[view]);
                *repeats += 1.0;
            }
        }
        let mut pooled = Vec::from_iter(pooled);
        for (_, Self { traits: [repeats, ..], .. }) in &mut pooled {
            *repeats = repeats.ln();
        }
        if pooled.len() > POOLED_TERMS {
            let strength = |(_, sum): &(L, Self)| sum.measures.iter().sum::<f32>();
            pooled.sort_by(|a, b| strength(b).total_cmp(&strength(a)));
            pooled.truncate(POOLED_TERMS);
        }
        pooled
    }
}
