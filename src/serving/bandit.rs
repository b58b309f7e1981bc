//! Choosing what to explore, by Thompson sampling (Thompson, 1933).
//!
//! Each arm draws a rate from what its trials allow, and the highest draws get the slots. Among
//! thousands of untried arms one would always beat a proven one by luck, so only a small sample of
//! them takes part.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::{Beta, Distribution};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::data_source::Trials;
use crate::index::Hit;
use crate::model::{ItemId, Label, Touch};
use crate::query::{Condition, Evidence, Exploration, Plan, Scoring, TrialRules, lot};

/// Items that are drawn at random for one list.
const SAMPLED_ITEMS: usize = 32;
/// Items with the best trials so far, which take part in every list.
const PROMISING_ITEMS: usize = 48;
/// Values that share one list's slots.
const EXPLORED_VALUES: usize = 8;
/// An arm starts as if it had this many successes at the usual rate.
const ITEM_PRIOR: f64 = 2.0;
const VALUE_PRIOR: f64 = 0.5;
/// The showings and the choices from which the usual rate is counted on.
const FIRST_TRIALS: (f64, f64) = (20.0, 1.0);

/// The belief about an arm before its trials.
#[derive(Clone, Copy, Debug)]
struct Belief {
    successes: f64,
    failures: f64,
}

impl Belief {
    fn among<'a>(arms: impl Iterator<Item = &'a Trials>, successes: f64) -> Self {
        let (shown, chosen) = arms.fold(FIRST_TRIALS, |(shown, chosen), arm| {
            (shown + f64::from(arm.shown), chosen + f64::from(arm.chosen))
        });
        Self { successes, failures: successes * (shown - chosen) / chosen }
    }

    fn after(self, trials: Trials) -> Self {
        let (chosen, passed_over) =
            (f64::from(trials.chosen), f64::from(trials.shown - trials.chosen));
        Self { successes: self.successes + chosen, failures: self.failures + passed_over }
    }

    fn mean(self) -> f64 {
        self.successes / (self.successes + self.failures)
    }

    /// Depends on the seed and the arm's name, and not on the other arms.
    fn draw(self, seed: u64, arm: &str) -> f64 {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(xxh3_64_with_seed(arm.as_bytes(), seed));
        Beta::new(self.successes, self.failures).map_or(0.0, |beta| beta.sample(&mut random))
    }
}

/// The arms with the highest values first. Equal ones keep their order.
fn best_first<T>(arms: impl Iterator<Item = (f64, T)>) -> impl Iterator<Item = T> {
    let mut arms: Vec<_> = arms.collect();
    arms.sort_by(|a, b| b.0.total_cmp(&a.0));
    arms.into_iter().map(|(_, arm)| arm)
}

/// The plan for a random sample of the items that `rules` allows.
fn sample(rules: &Plan, exploration: &Exploration) -> Plan {
    let scoring = Scoring::Sample { start: lot(&exploration.seed.to_le_bytes()) };
    Plan { scoring, size: SAMPLED_ITEMS, ..rules.clone() }
}

/// How the items have fared with all users.
#[derive(Debug)]
pub struct ItemBandit {
    trials: HashMap<ItemId, Trials>,
    usual: Belief,
    promising: Vec<ItemId>,
    until_chosen: usize,
}

impl ItemBandit {
    /// A bandit with these trials.
    pub fn new(trials: HashMap<ItemId, Trials>, rules: &TrialRules) -> Self {
        let (usual, until_chosen) =
            (Belief::among(trials.values(), ITEM_PRIOR), rules.until_chosen);
        let mut tried: Vec<_> = trials
            .iter()
            .filter(|(_, arm)| arm.chosen > 0 && (arm.choices as usize) < until_chosen)
            .collect();
        tried.sort_unstable_by_key(|(id, _)| *id);
        let by_mean = best_first(tried.into_iter().map(|(id, arm)| (usual.after(*arm).mean(), id)));
        let promising = by_mean.take(PROMISING_ITEMS).cloned().collect();
        Self { trials, usual, promising, until_chosen }
    }

    /// The first search: a sample of the new items that `rules` allows.
    pub fn sample(rules: &Plan, exploration: &Exploration) -> Plan {
        let mut plan = sample(rules, exploration);
        plan.must.push(Condition::Untrained);
        plan
    }

    /// The second search: those and the promising items, each scored by its multipliers.
    pub fn arms(&self, mut rules: Plan, sampled: Vec<Hit>) -> Plan {
        let ids: Vec<_> =
            sampled.into_iter().map(|hit| hit.id).chain(self.promising.iter().cloned()).collect();
        (rules.scoring, rules.size) = (Scoring::Backfill, ids.len());
        rules.must.push(Condition::Ids(ids));
        rules
    }

    /// The hits of the second search in the order of their draws, with no score.
    pub fn order(&self, arms: Vec<Hit>, exploration: &Exploration) -> Vec<Hit> {
        let drawn = |hit: Hit| {
            let trials = self.trials.get(&hit.id).copied().unwrap_or_default();
            let draw =
                self.usual.after(trials).draw(exploration.seed, &hit.id) * f64::from(hit.score);
            ((trials.choices as usize) < self.until_chosen)
                .then_some((draw, Hit { score: 0.0, ..hit }))
        };
        best_first(arms.into_iter().filter_map(drawn)).collect()
    }
}

/// How the values of one property have fared with one user.
pub struct InterestBandit<'a> {
    exploration: &'a Exploration,
    property: &'a str,
    trials: HashMap<Label, Trials>,
}

impl<'a> InterestBandit<'a> {
    /// Counts the distinct items of each value that the user was shown, and chose.
    pub fn new(exploration: &'a Exploration, property: &'a str, evidence: &Evidence) -> Self {
        let (rules, mut trials) = (&exploration.trials, HashMap::<Label, Trials>::default());
        let touches = |event: &String| evidence.history.telling(event);
        let chosen = rules.chosen.iter().flat_map(touches).map(|touch| (touch, 1));
        let mut seen = HashSet::default();
        let is_first = |(touch, _): &(&Touch, u32)| seen.insert(touch.target.clone());
        for (touch, success) in
            chosen.chain(touches(&rules.shown).iter().map(|touch| (touch, 0))).filter(is_first)
        {
            for label in evidence.labels(touch, property) {
                *trials.entry(label).or_default() +=
                    Trials { shown: 1, chosen: success, choices: success };
            }
        }
        Self { exploration, property, trials }
    }

    /// The search for a sample of the items that `rules` allows, which stand for their values.
    pub fn sample(&self, rules: &Plan) -> Plan {
        Plan { with_properties: true, ..sample(rules, self.exploration) }
    }

    /// A plan for each value to try, best first. Each lists the value's items as backfill does.
    pub fn plans(&self, rules: &Plan, sampled: &[Hit]) -> Vec<Plan> {
        let is_open =
            |trials: &Trials| (trials.choices as usize) < self.exploration.trials.until_chosen;
        let usual =
            Belief::among(self.trials.values().filter(|trials| is_open(trials)), VALUE_PRIOR);
        let liked = self
            .trials
            .iter()
            .filter(|(_, trials)| trials.chosen > 0)
            .map(|(label, _)| label.clone());
        let of_sample = sampled
            .iter()
            .flat_map(|hit| &hit.properties)
            .flat_map(|item| item.labels(self.property));
        let drawn = |label: Label| {
            let trials = self.trials.get(&label).copied().unwrap_or_default();
            is_open(&trials)
                .then(|| (usual.after(trials).draw(self.exploration.seed, &label), label))
        };
        let plan = |label: Label| {
            let mut plan = Plan { scoring: Scoring::NOTHING, ..rules.clone() };
            plan.must.push(Condition::of_labels(self.property, [label]));
            plan
        };
        let arms: BTreeSet<Label> = liked.chain(of_sample).collect();
        best_first(arms.into_iter().filter_map(drawn)).take(EXPLORED_VALUES).map(plan).collect()
    }
}
