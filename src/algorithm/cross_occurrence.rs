//! The kernel: counting, the log-likelihood ratio and top-k, fused, one item at a time.
//!
//! The counting is Gustavson's row-wise sparse product ("Two fast algorithms for sparse matrices",
//! 1978), and the ratio is Dunning's ("Accurate methods for the statistics of surprise and
//! coincidence", 1993). The whole product is never held.

use std::borrow::Cow;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::base::progress::Progress;
use crate::base::top_k::TopK;
use crate::model::Code;
use crate::model::matrix::{Matrix, build_rows, column_counts, for_each_row, row, transposed_with};
use crate::preparator::Binary;

/// Pairs that fewer users share can be sifted out before their ratio is computed.
const SMALL_COUNTS: usize = 16;
const SIFTED_AT_ONCE: usize = 64;
const ITEMS_PER_REPORT: usize = 1024;

/// A matrix with a row per user, and the number of users in each of its columns.
#[derive(Serialize, Deserialize)]
pub struct Counted<'a> {
    pub cells: Cow<'a, Binary>,
    pub totals: Vec<u32>,
}

impl<'a> Counted<'a> {
    pub fn new(cells: &'a Binary) -> Self {
        Self { cells: Cow::Borrowed(cells), totals: column_counts(cells) }
    }

    /// Counts several side by side.
    pub fn all(matrices: &'a [Binary]) -> Vec<Self> {
        matrices.par_iter().map(Self::new).collect()
    }

    /// A row per target, with its users.
    pub fn transposed(&self) -> Binary {
        transposed_with(&self.cells, &self.totals)
    }
}

/// Which of an item's pairs are its correlators.
#[derive(Clone, Copy, Debug)]
pub struct Selection {
    /// The highest ratios are kept; ties at the cut go to the lower code.
    pub max_correlators: usize,
    pub min_llr: f64,
    pub associations: Associations,
    /// For the primary event against itself, where an item's pair with itself says nothing.
    pub skip_diagonal: bool,
}

/// The directions of association that count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Associations {
    /// Pairs that occur together more often than chance would have it.
    Positive,
    /// Those that occur together less often, too.
    Any,
}

/// Finds the correlators of the primary event's targets.
pub struct Kernel {
    /// A row per target, with the users who did the primary event to it.
    users_of: Binary,
    /// x ln x, for x up to the number of users.
    x_ln_x: Vec<f64>,
}

/// A term's count of users beside the current item, and in all. Both are needed together.
#[derive(Clone, Copy)]
struct Tally {
    together: u32,
    total: u32,
}

struct Scratch {
    tallies: Vec<Tally>,
    /// Room for every term, and one more.
    touched: Vec<Code>,
    top: TopK,
    /// Each is a term and then its count, which sorts faster as one number.
    kept: Vec<u64>,
}

impl Kernel {
    pub fn new(primary: &Counted<'_>) -> Self {
        let table =
            || (0..=primary.cells.rows()).map(|x| x as f64 * (x.max(1) as f64).ln()).collect();
        let (users_of, x_ln_x) = rayon::join(|| primary.transposed(), table);
        Self { users_of, x_ln_x }
    }

    /// The users who did the primary event to an item.
    pub fn users_of(&self, item: usize) -> &[u32] {
        row(&self.users_of, item).0
    }

    /// A row per item with its correlators among the targets of `secondary`, each with the number
    /// of users that the pair shares. Items that are not `wanted` get empty rows.
    pub fn correlators(
        &self,
        secondary: &Counted<'_>,
        wanted: &[bool],
        selection: Selection,
        progress: &Progress,
    ) -> Matrix<u32> {
        let (totals, secondary) = (&secondary.totals, &*secondary.cells);
        let scratch = || Scratch {
            tallies: totals.iter().map(|&total| Tally { together: 0, total }).collect(),
            touched: vec![0; totals.len() + 1],
            top: TopK::default(),
            kept: Vec::new(),
        };
        build_rows((self.users_of.rows(), secondary.cols()), scratch, |scratch, item, rows| {
            if wanted[item] {
                self.select(item, secondary, selection, scratch);
            }
            if item % ITEMS_PER_REPORT == 0 {
                progress.advance(ITEMS_PER_REPORT);
            }
            rows.push(scratch.kept.drain(..).map(|both| ((both >> 32) as Code, both as u32)));
        })
    }

    /// Leaves the item's correlators in `scratch.kept`.
    ///
    /// Of `n` users, `a` chose the item, `b` have the term, and `k` both. The ratio is a sum of
    /// `f` over the cells and the margins of that table, and `shared` is the part without `b` or `k`.
    fn select(&self, item: usize, secondary: &Binary, selection: Selection, scratch: &mut Scratch) {
        let count = scratch.count(secondary, self.users_of(item));
        let Scratch { tallies, touched, top, kept } = scratch;
        let f = &self.x_ln_x[..];
        let (n, a) = (f.len() - 1, self.users_of(item).len());
        let shared = f[n] - f[a] - f[n - a];
        let diagonal = if selection.skip_diagonal { item as Code } else { Code::MAX };
        top.reset(selection.max_correlators);

        // For a given k, a positive association weakens as b grows. So once one has fallen short,
        // those with a higher b need no ratio. Most pairs have a small k, and go this way: each
        // block is sifted, and its remaining terms move to the start of `touched`.
        let (mut short_from, mut remaining) = ([usize::MAX; SMALL_COUNTS + 1], 0);
        for block in (0..count).step_by(SIFTED_AT_ONCE) {
            let first = remaining;
            for place in block..count.min(block + SIFTED_AT_ONCE) {
                let tally = &mut tallies[touched[place] as usize];
                let (k, b) = (tally.together as usize, tally.total as usize);
                let remains = (b < short_from[k.min(SMALL_COUNTS)]) | (k * n <= a * b);
                tally.together *= u32::from(remains);
                touched[remaining] = touched[place];
                remaining += usize::from(remains);
            }
            for &term in &touched[first..remaining] {
                let Tally { together, total } = tallies[term as usize];
                let (k, b) = (together as usize, total as usize);
                let llr = 2.0
                    * (f[k] + f[a - k] + f[b - k] + f[n + k - a - b] - f[b] - f[n - b] + shared);
                // Rounding to `f32` makes equal ratios tie, however they were reached.
                let score = (llr as f32).max(f32::MIN_POSITIVE);
                // The ratio is zero exactly at independence, which integers decide without rounding.
                let (is_positive, is_negative) = (k * n > a * b, k * n < a * b);
                if score < top.threshold() {
                    if is_positive && k < SMALL_COUNTS {
                        short_from[k] = short_from[k].min(b);
                    }
                } else if (is_positive
                    || is_negative && selection.associations == Associations::Any)
                    && term != diagonal
                    && f64::from(score) >= selection.min_llr
                {
                    top.offer(score, term);
                }
            }
        }
        kept.extend(
            top.unordered().map(|(_, term)| {
                u64::from(term) << 32 | u64::from(tallies[term as usize].together)
            }),
        );
        kept.sort_unstable();
        touched[..remaining].iter().for_each(|&term| tallies[term as usize].together = 0);
    }
}

impl Scratch {
    /// Tallies the terms of these users, and returns how many are then listed in `touched`.
    fn count(&mut self, secondary: &Binary, users: &[u32]) -> usize {
        let (tallies, touched, mut count) = (&mut self.tallies[..], &mut self.touched[..], 0);
        for_each_row(secondary, users, |_, terms, _| {
            for &term in terms {
                let together = &mut tallies[term as usize].together;
                // Written always and kept only the first time: a branch here would be unpredictable.
                touched[count] = term;
                count += usize::from(*together == 0);
                *together += 1;
            }
        });
        count
    }
}
