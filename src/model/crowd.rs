//! Users without their ids, among whom a history finds its neighbours.

use std::cell::RefCell;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::matrix::{Matrix, row};
use super::recollection::length_trait;
use super::{Code, Dictionary, Recollection};
use crate::base::top_k::TopK;

/// The items with the most votes that become terms.
const VOTED_ITEMS: usize = 150;
/// In distinct targets since: how fast a history fades for its *current* neighbours.
const CURRENT_HALF_LIFE: f32 = 3.0;

/// What recent users did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Crowd {
    pub dictionary: Dictionary,
    pub indicators: Vec<Holders>,
    /// A row per user, with their newest primary targets.
    pub choices: Matrix<Choice>,
    /// By user: one over the root of their number of targets.
    pub scales: Vec<f32>,
}

/// Who did one indicator's event to what.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holders {
    /// A row per term with its newest users, and how many primary events each had by then.
    pub users: Matrix<f32>,
    /// By term: how much it says that two users share it.
    pub rarities: Vec<f32>,
}

/// A user's primary event.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    /// Its number among the user's.
    pub step: f32,
    /// One at the end of the log, and less the older it is.
    pub freshness: f32,
}

/// What a user shares with a history.
#[derive(Clone, Copy, Default)]
struct Likeness {
    overall: f32,
    /// Mostly with the end of the history.
    current: f32,
    shared_choices: u32,
    /// The user's step at the newest target that they share.
    meeting_step: f32,
    /// How current that target is.
    meeting_currency: f32,
}

/// An item's votes, counted in rival ways that training learns to mix. The factors only bring the
/// counts to about one size.
#[derive(Clone, Copy, Default)]
struct Votes {
    /// Of the overall neighbours: alike, by the voter's rank, and by freshness in two strengths.
    overall: [f32; 4],
    /// Of the current neighbours: alike, by nearness to the meeting, and by freshness.
    current: [f32; 3],
}

/// One of the users who are most like a history.
struct Neighbour {
    user: usize,
    /// Their part of all the neighbours' likeness.
    share: f32,
}

thread_local! {
    /// By user, all zero between queries.
    static LIKENESSES: RefCell<Vec<Likeness>> = RefCell::default();
}

impl Crowd {
    /// The items that the `neighbours` most similar users chose, each with several counts of its
    /// votes. `history` has each indicator's distinct targets, newest first.
    pub fn votes(&self, history: &[Vec<Code>], neighbours: usize) -> Vec<(Code, Recollection)> {
        let mut likenesses = LIKENESSES.take();
        likenesses.resize(likenesses.len().max(self.scales.len()), Likeness::default());
        let users = self.compare(history, &mut likenesses);
        let mut votes = self.count_votes(&users, &likenesses, neighbours);
        for user in users {
            likenesses[user as usize] = Likeness::default();
        }
        LIKENESSES.set(likenesses);

        for own in &history[0] {
            votes.remove(own);
        }
        let mut top = TopK::default();
        top.reset(VOTED_ITEMS);
        for (&item, votes) in &votes {
            top.offer(votes.measures().iter().sum(), item);
        }
        let length = length_trait(history.iter().map(Vec::len).sum());
        let voted = |(total, item): (f32, Code)| {
            let traits = [total.ln() / 2.0, length, 0.0];
            (item, Recollection { measures: votes[&item].measures(), traits })
        };
        top.sorted().filter(|(total, _)| *total > 0.0).map(voted).collect()
    }

    /// Fills in the likeness of each user who shares a target with the history, and lists those.
    fn compare(&self, history: &[Vec<Code>], likenesses: &mut [Likeness]) -> Vec<u32> {
        let mut users = Vec::new();
        for (indicator, (holders, targets)) in self.indicators.iter().zip(history).enumerate() {
            for (position, &target) in targets.iter().enumerate() {
                let rarity = holders.rarities[target as usize];
                let currency = (-(position as f32) / CURRENT_HALF_LIFE).exp2();
                let (others, steps) = row(&holders.users, target as usize);
                for (&user, &step) in others.iter().zip(steps) {
                    let likeness = &mut likenesses[user as usize];
                    if likeness.overall == 0.0 {
                        users.push(user);
                    }
                    likeness.overall += rarity;
                    likeness.current += rarity * currency;
                    likeness.shared_choices += u32::from(indicator == 0);
                    if currency > likeness.meeting_currency {
                        likeness.meeting_step = step;
                        likeness.meeting_currency = currency;
                    }
                }
            }
        }
        users
    }

    fn count_votes(
        &self,
        users: &[u32],
        likenesses: &[Likeness],
        neighbours: usize,
    ) -> HashMap<Code, Votes> {
        let mut votes = HashMap::<Code, Votes>::default();
        let overall = self.nearest(users, likenesses, neighbours, |likeness| likeness.overall);
        for (rank, Neighbour { user, share }) in overall.into_iter().enumerate() {
            for (item, Choice { freshness, .. }) in self.choices_of(user) {
                let by_rank = 20.0 / (2.0 + rank as f32);
                let vote = [1.0, by_rank, 2.0 * freshness, 4.0 * freshness.powi(8)];
                add(&mut votes.entry(item).or_default().overall, share, vote);
            }
        }
        let current = self.nearest(users, likenesses, neighbours, |likeness| likeness.current);
        for Neighbour { user, share } in current {
            for (item, Choice { step, freshness }) in self.choices_of(user) {
                // What the neighbour chose after the meeting counts twice as much as what before.
                let gap = step - likenesses[user].meeting_step;
                let by_nearness = if gap > 0.0 { 12.0 } else { 6.0 } / (2.0 + gap.abs());
                let vote = [1.0, by_nearness, 4.0 * freshness.powi(4)];
                add(&mut votes.entry(item).or_default().current, share, vote);
            }
        }
        votes
    }

    /// The `count` users who are most alike by one measure, nearest first.
    fn nearest(
        &self,
        users: &[u32],
        likenesses: &[Likeness],
        count: usize,
        measure: impl Fn(&Likeness) -> f32,
    ) -> Vec<Neighbour> {
        let mut top = TopK::default();
        top.reset(count);
        for &user in users {
            let likeness = &likenesses[user as usize];
            // The asker is in the crowd too, and has nothing new to offer.
            if (likeness.shared_choices as usize) < row(&self.choices, user as usize).0.len() {
                top.offer(measure(likeness) * self.scales[user as usize], user);
            }
        }
        let nearest: Vec<_> = top.sorted().collect();
        let total: f32 = nearest.iter().map(|(likeness, _)| likeness).sum();
        let neighbour =
            |(likeness, user)| Neighbour { user: user as usize, share: likeness / total };
        nearest.into_iter().map(neighbour).collect()
    }

    fn choices_of(&self, user: usize) -> impl Iterator<Item = (Code, Choice)> {
        let (items, choices) = row(&self.choices, user);
        items.iter().copied().zip(choices.iter().copied())
    }
}

impl Votes {
    fn measures(&self) -> [f32; Recollection::MEASURES] {
        let Self { overall: [o0, o1, o2, o3], current: [c0, c1, c2] } = *self;
        [o0, o1, o2, o3, c0, c1, c2]
    }
}

fn add<const N: usize>(counts: &mut [f32; N], share: f32, vote: [f32; N]) {
    for (count, part) in counts.iter_mut().zip(vote) {
        *count += share * part;
    }
}
