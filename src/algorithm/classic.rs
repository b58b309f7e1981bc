//! The Universal Recommender's weights.

use crate::model::Weight;
use crate::model::matrix::{Matrix, column_counts};

/// Each correlator weighs what BM25 gives its term: the rarer among the lists, the more.
pub fn weigh(correlators: Matrix<u32>) -> Matrix<Weight> {
    let lists = correlators.outer_iterator().filter(|list| list.nnz() > 0).count() as f64;
    let idf = |holders: u32| {
        let holders = f64::from(holders);
        Weight::new((1.0 + (lists - holders + 0.5) / (holders + 0.5)).ln() as f32)
    };
    let by_term: Vec<Weight> = column_counts(&correlators).into_iter().map(idf).collect();
    let shape = correlators.shape();
    let (starts, terms, _) = correlators.into_raw_storage();
    let weights = terms.iter().map(|&term| by_term[term as usize]).collect();
    Matrix::new(shape, starts, terms, weights)
}
