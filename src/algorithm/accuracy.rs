//! How well a ranked list predicts what a user went on to choose.

use serde::Serialize;

use crate::model::Code;

/// One list's scores, each from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Accuracy {
    pub ndcg: f64,
    pub average_precision: f64,
    pub precision: f64,
    pub recall: f64,
    pub hit: f64,
}

impl Accuracy {
    /// Scores a list of at most `k` items against `targets`, which are sorted and not empty.
    pub fn of(list: &[Code], targets: &[Code], k: usize) -> Self {
        let discount = |rank: usize| (rank as f64 + 2.0).log2().recip();
        let (mut found, mut gain, mut precisions) = (0.0, 0.0, 0.0);
        for (rank, _) in
            list.iter().enumerate().filter(|(_, item)| targets.binary_search(item).is_ok())
        {
            found += 1.0;
            gain += discount(rank);
            precisions += found / (rank + 1) as f64;
        }
        let attainable = targets.len().min(k);
        Self {
            ndcg: gain / (0..attainable).map(discount).sum::<f64>(),
            average_precision: precisions / attainable as f64,
            precision: found / k as f64,
            recall: found / targets.len() as f64,
            hit: f64::min(found, 1.0),
        }
    }
}

/// A mean, with its 95% confidence interval by the normal approximation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Estimate {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    /// Of independent samples.
    pub fn of(samples: impl Iterator<Item = f64> + Clone) -> Self {
        let count = samples.clone().count().max(1) as f64;
        let mean = samples.clone().sum::<f64>() / count;
        let variance =
            samples.map(|sample| (sample - mean).powi(2)).sum::<f64>() / (count - 1.0).max(1.0);
        let margin = 1.96 * (variance / count).sqrt();
        Self { mean, low: mean - margin, high: mean + margin }
    }

    /// Of the differences between two results on the same cases, which is far tighter than
    /// comparing their intervals.
    pub fn of_difference(a: &[Accuracy], b: &[Accuracy]) -> Self {
        Self::of(a.iter().zip(b).map(|(a, b)| a.ndcg - b.ndcg))
    }

    /// Half the interval's width.
    pub fn margin(&self) -> f64 {
        (self.high - self.low) / 2.0
    }
}
