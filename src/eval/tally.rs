//! Adding up the lists of one system for one kind of query.

use foldhash::HashMap;

use super::Measured;
use crate::algorithm::accuracy::{Accuracy, Estimate};
use crate::model::Code;

#[derive(Clone, Default)]
pub struct Tally {
    /// One for each case, in an order that all systems share.
    pub accuracies: Vec<Accuracy>,
    /// The size of the catalogue.
    pub items: usize,
    pub backfilled: usize,
    /// How often each item was listed.
    listings: HashMap<Code, usize>,
    novelty: f64,
}

impl Tally {
    pub fn add(&mut self, list: &[Code], targets: &[Code], k: usize, novelty: &[f64]) {
        self.accuracies.push(Accuracy::of(list, targets, k));
        for &item in list {
            *self.listings.entry(item).or_default() += 1;
            self.novelty += novelty[item as usize];
        }
    }

    /// 0 if all items are listed equally often, and near 1 if a few take every place.
    fn gini(&self, items: f64, listed: f64) -> f64 {
        let mut counts: Vec<usize> = self.listings.values().copied().collect();
        counts.sort_unstable_by(|a, b| b.cmp(a));
        let spread: f64 = (0..)
            .zip(counts)
            .map(|(place, count)| (items - 1.0 - 2.0 * f64::from(place)) * count as f64)
            .sum();
        spread / (items * listed)
    }

    pub fn measured(&self, name: &str, engine: &Self) -> Measured {
        let estimate = |metric: fn(&Accuracy) -> f64| {
            let Estimate { mean, low, high } = Estimate::of(self.accuracies.iter().map(metric));
            Estimate { mean, low: low.max(0.0), high: high.min(1.0) }
        };
        let items = self.items.max(self.listings.len()).max(1) as f64;
        let listed = self.listings.values().sum::<usize>().max(1) as f64;
        Measured {
            name: name.into(),
            ndcg: estimate(|accuracy| accuracy.ndcg),
            map: estimate(|accuracy| accuracy.average_precision),
            precision: estimate(|accuracy| accuracy.precision),
            recall: estimate(|accuracy| accuracy.recall),
            hit_rate: estimate(|accuracy| accuracy.hit),
            ndcg_over_engine: (!std::ptr::eq(self, engine))
                .then(|| Estimate::of_difference(&self.accuracies, &engine.accuracies)),
            coverage: self.listings.len() as f64 / items,
            gini: self.gini(items, listed),
            novelty: self.novelty / listed,
            backfill_share: self.backfilled as f64 / listed,
        }
    }
}
