//! Weighing an item's correlators jointly, so that ten terms that say one thing count as one.
//!
//! Each item's primary column is regressed on its correlators' columns: (G + λI) w = k with w ≥ 0,
//! where G holds the co-counts among the correlators and k their co-counts with the item. This is
//! SLIM with feature selection (Ning and Karypis, 2011).

use std::ops::Range;

use rayon::prelude::*;

use crate::algorithm::cross_occurrence::Counted;
use crate::base::parallel::map_blocks;
use crate::model::matrix::{Matrix, RowBuilder, for_each_row, row, transposed, with_values};
use crate::preparator::Binary;

/// λ.
const PENALTY: f32 = 100.0;
const SWEEPS: usize = 6;
/// Beside λ, the overlap among the terms of an item with fewer users than this hardly matters.
const FEW_USERS: usize = 10;
/// G grows with the square of a list's length, so longer lists are not regressed.
const LONGEST_LIST: usize = 500;
/// About what a coefficient keeps, once the overlap is accounted for.
const UNREGRESSED_SHARE: f32 = 0.4;
/// Cells of G that are held at once: at least so many, or so many for each cell of the matrix.
const BATCH_CELLS: usize = 40_000_000;
const BATCH_CELLS_PER_CELL: usize = 5;
const TERM_BLOCK: usize = 64;

/// The correlators' coefficients.
pub fn regress(
    correlators: &Matrix<u32>,
    counted: &Counted<'_>,
    users_of_item: impl Fn(usize) -> usize,
) -> Matrix<f32> {
    let Counted { cells: matrix, totals } = counted;
    let mut coefficients = correlators.map(|&together| together as f32);
    let (starts, terms) = (correlators.indptr(), correlators.indices());
    for (coefficient, &term) in coefficients.data_mut().iter_mut().zip(terms) {
        *coefficient *= UNREGRESSED_SHARE / (totals[term as usize] as f32 + PENALTY);
    }

    let length = |item: usize| row(correlators, item).0.len();
    let is_regressed = |&item: &usize| {
        users_of_item(item) >= FEW_USERS && (1..=LONGEST_LIST).contains(&length(item))
    };
    let (users_of, mut items) =
        (counted.transposed(), (0..correlators.rows()).filter(is_regressed).peekable());
    let batch_cells = BATCH_CELLS.max(BATCH_CELLS_PER_CELL * matrix.nnz());
    while items.peek().is_some() {
        let (mut batch, mut cells) = (Vec::new(), 0);
        while let Some(item) = items.next_if(|_| cells < batch_cells) {
            cells += length(item).pow(2);
            batch.push(item);
        }
        let grams = Grams::count(&batch, correlators, matrix, &users_of);
        let solve =
            |(place, &item): (usize, &usize)| solve(&grams.rows(place), row(correlators, item).1);
        let solutions: Vec<Vec<f32>> = batch.par_iter().enumerate().map(solve).collect();
        for (item, solution) in batch.into_iter().zip(solutions) {
            coefficients.data_mut()[starts.outer_inds_sz(item)].copy_from_slice(&solution);
        }
    }
    coefficients
}

/// The matrices G of a batch of items. A term's rows in all of them come from one pass over its users.
struct Grams {
    /// For each block of terms: their rows, term after term and item after item.
    blocks: Vec<Vec<f32>>,
    /// A row per item of the batch: for each of its terms, where in the term's block its row starts.
    starts: Matrix<u32>,
}

impl Grams {
    fn count(
        batch: &[usize],
        correlators: &Matrix<u32>,
        matrix: &Binary,
        users_of: &Binary,
    ) -> Self {
        let mut lists = RowBuilder::default();
        batch
            .iter()
            .for_each(|&item| lists.push(row(correlators, item).0.iter().map(|&term| (term, ()))));
        let lists = lists.finish(matrix.cols());
        let holders = transposed(&lists);
        let scratch = || vec![0u32; matrix.cols()];
        let count_block = |counts: &mut Vec<u32>, terms: Range<usize>| {
            let places = terms.clone().flat_map(|term| row(&holders, term).0);
            let mut cells =
                Vec::with_capacity(places.map(|&place| row(&lists, place as usize).0.len()).sum());
            let mut starts = Vec::new();
            for term in terms.filter(|&term| !row(&holders, term).0.is_empty()) {
                let (users, mut work) = (row(users_of, term).0, 0);
                for_each_row(matrix, users, |_, others, _| {
                    work += others.len();
                    others.iter().for_each(|&other| counts[other as usize] += 1);
                });
                for_each_row(&lists, row(&holders, term).0, |_, others, _| {
                    starts.push(cells.len() as u32);
                    cells.extend(others.iter().map(|&other| counts[other as usize] as f32));
                });
                // Of the two ways to clear the counts, the cheaper.
                if work > counts.len() / 16 {
                    counts.fill(0);
                } else {
                    for_each_row(matrix, users, |_, others, _| {
                        others.iter().for_each(|&other| counts[other as usize] = 0)
                    });
                }
            }
            (cells, starts)
        };
        let (blocks, starts): (Vec<_>, Vec<_>) =
            map_blocks(matrix.cols(), TERM_BLOCK, scratch, count_block).into_iter().unzip();
        Self { blocks, starts: transposed(&with_values(holders, starts.concat())) }
    }

    fn rows(&self, place: usize) -> Vec<&[f32]> {
        let (terms, starts) = row(&self.starts, place);
        terms
            .iter()
            .zip(starts)
            .map(|(&term, &start)| {
                &self.blocks[term as usize / TERM_BLOCK][start as usize..][..terms.len()]
            })
            .collect()
    }
}

/// Projected coordinate descent.
fn solve(gram: &[&[f32]], together: &[u32]) -> Vec<f32> {
    let mut weights = vec![0.0; gram.len()];
    let mut residuals: Vec<f32> = together.iter().map(|&count| count as f32).collect();
    for _ in 0..SWEEPS {
        for (term, (row, weight)) in gram.iter().zip(&mut weights).enumerate() {
            let step =
                ((residuals[term] - PENALTY * *weight) / (row[term] + PENALTY)).max(-*weight);
            if step != 0.0 {
                *weight += step;
                residuals
                    .iter_mut()
                    .zip(*row)
                    .for_each(|(residual, count)| *residual -= step * count);
            }
        }
    }
    weights
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::algorithm::cross_occurrence::{Associations, Kernel, Selection};
    use crate::base::progress::Progress;
    use crate::model::Code;

    /// At the optimum the gradient is zero for a positive coefficient, and points below zero for
    /// the others. G is counted here in the plainest way.
    #[test]
    fn coefficients_are_optimal() {
        let (mut random, mut rows) = (fastrand::Rng::with_seed(1), RowBuilder::default());
        for user in 0..400 {
            rows.push(
                (0..150)
                    .filter(|item| random.f32() < if item % 5 == user % 5 { 0.3 } else { 0.03 })
                    .map(|item| (item, ())),
            );
        }
        let cells = rows.finish(150);
        let matrix = Counted::new(&cells);
        let kernel = Kernel::new(&matrix);
        let selection = Selection {
            max_correlators: 12,
            min_llr: 0.0,
            associations: Associations::Positive,
            skip_diagonal: true,
        };
        let correlators = kernel.correlators(&matrix, &[true; 150], selection, &Progress::hidden());
        let coefficients = regress(&correlators, &matrix, |item| kernel.users_of(item).len());

        let shared = |a: Code, b: Code| {
            kernel
                .users_of(a as usize)
                .iter()
                .filter(|user| kernel.users_of(b as usize).contains(user))
                .count() as f32
        };
        for item in 0..150 {
            let (terms, weights) = row(&coefficients, item as usize);
            assert_eq!(terms.len(), 12);
            for (&term, &weight) in terms.iter().zip(weights) {
                let explained: f32 = terms
                    .iter()
                    .zip(weights)
                    .map(|(&other, weight)| weight * shared(term, other))
                    .sum();
                let slope = shared(item, term) - explained - PENALTY * weight;
                assert!(
                    slope < 0.01 && (weight == 0.0 || slope > -0.01),
                    "{item} {term} {weight} {slope}"
                );
            }
        }
    }
}
