//! The Universal Recommender's weighting.

use rayon::prelude::*;

use super::cross_occurrence::{Associations, Kernel, Selection};
use crate::base::progress::Progress;
use crate::config::Settings;
use crate::model::Weight;
use crate::model::matrix::{Matrix, column_counts, with_values};
use crate::preparator::Prepared;

/// Each indicator's lists.
pub fn signals(
    prepared: &Prepared,
    wanted: &[bool],
    settings: &Settings,
    progress: &Progress,
) -> Vec<Matrix<Weight>> {
    progress.measured_stage("Finding correlators", wanted.len() * prepared.matrices.len());
    let kernel = Kernel::new(&prepared.matrices[0]);
    let signal = |number: usize| {
        let selection = Selection {
            max_correlators: settings.indicators[number].max_correlators,
            min_llr: settings.indicators[number].min_llr,
            associations: Associations::Any,
            skip_diagonal: number == 0,
        };
        weigh(kernel.correlators(&prepared.matrices[number], wanted, selection, progress))
    };
    (0..settings.indicators.len()).into_par_iter().map(signal).collect()
}

/// Each correlator weighs what BM25 gives its term: the rarer among the lists, the more.
fn weigh(correlators: Matrix<u32>) -> Matrix<Weight> {
    let lists = correlators.outer_iterator().filter(|list| list.nnz() > 0).count() as f64;
    let idf = |holders: u32| {
        let holders = f64::from(holders);
        Weight::new((1.0 + (lists - holders + 0.5) / (holders + 0.5)).ln() as f32)
    };
    let by_term: Vec<Weight> = column_counts(&correlators).into_iter().map(idf).collect();
    let weights = correlators.indices().iter().map(|&term| by_term[term as usize]).collect();
    with_values(correlators, weights)
}
