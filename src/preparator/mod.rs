//! The Preparator stage: from the log to a binary user-by-target matrix for each indicator.

mod describe;
pub mod holdout;

use std::ops::Range;

pub use describe::describe;
use foldhash::HashSet;
use rayon::prelude::*;

use crate::base::parallel::map_blocks;
use crate::base::random;
use crate::config::{Settings, Weighting};
use crate::data_source::{Interaction, Log};
use crate::model::Code;
use crate::model::matrix::{Matrix, RowBuilder, build_rows, column_counts, row};

const USERS_PER_BLOCK: usize = 2048;

/// A matrix of which only the filled cells matter.
pub type Binary = Matrix<()>;

/// What cross-occurrence is computed from.
#[derive(Debug)]
pub struct Prepared {
    /// For each row, the user's number in the log.
    pub users: Vec<u32>,
    /// For each indicator, sampled.
    pub matrices: Vec<Binary>,
    /// For each indicator, the cells that sampling removed.
    pub sampled_away: Vec<usize>,
}

/// Whether a user has enough primary events to count in cross-occurrence.
fn qualifies(events: &[Interaction], settings: &Settings) -> bool {
    let needed = settings.min_events_per_user.max(1);
    events.iter().filter(|event| event.is_primary()).nth(needed - 1).is_some()
}

/// The rows of some users.
#[derive(Default)]
struct Block {
    users: Vec<u32>,
    /// For each indicator: the rows, and the cells that the cap removed.
    indicators: Vec<(RowBuilder<()>, usize)>,
}

/// Builds the matrices, `width` targets wide.
pub fn prepare(log: &Log, width: usize, settings: &Settings) -> Prepared {
    let scratch = || vec![Vec::new(); settings.indicators.len()];
    let mut blocks = map_blocks(log.user_count(), USERS_PER_BLOCK, scratch, |targets, users| {
        Block::of(log, users, settings, targets)
    });
    let users = blocks.iter().flat_map(|block| &block.users).copied().collect();
    let of_indicator = |number: usize| {
        blocks.iter_mut().map(|block| std::mem::take(&mut block.indicators[number])).unzip()
    };
    let parts: Vec<(Vec<_>, Vec<usize>)> =
        (0..settings.indicators.len()).map(of_indicator).collect();
    let matrix = |(number, (rows, capped)): (usize, (Vec<RowBuilder<()>>, Vec<usize>))| {
        let whole = RowBuilder::concat(rows).finish(width);
        // Learned weighting has capped each row already, and samples no further.
        if settings.weighting == Weighting::Learned {
            return (whole, capped.into_iter().sum());
        }
        let sampled = sample(
            &whole,
            settings.indicators[number].max_items_per_user,
            settings.seed,
            number as u32,
        );
        let removed = whole.nnz() - sampled.nnz();
        (sampled, removed)
    };
    let (matrices, sampled_away) = parts.into_par_iter().enumerate().map(matrix).unzip();
    Prepared { users, matrices, sampled_away }
}

/// A row for each basket, with its `cap` last items.
pub fn basket_matrix(baskets: &Log, width: usize, cap: usize) -> Binary {
    build_rows((baskets.user_count(), width), Vec::new, |items, basket, rows| {
        items.extend(baskets.user(basket).iter().map(|event| event.target));
        keep_newest(items, cap);
        items.sort_unstable();
        rows.push(items.drain(..).map(|item| (item, ())));
    })
}

impl Block {
    /// `targets` is scratch: an empty list for each indicator.
    fn of(log: &Log, users: Range<usize>, settings: &Settings, targets: &mut [Vec<Code>]) -> Self {
        let mut block = Self::default();
        block.indicators.resize_with(targets.len(), Default::default);
        for user in users.filter(|&user| qualifies(log.user(user), settings)) {
            block.users.push(user as u32);
            for event in log.user(user) {
                if let Some(own) = targets.get_mut(event.event as usize) {
                    own.push(event.target);
                }
            }
            for ((own, (rows, capped)), indicator) in
                targets.iter_mut().zip(&mut block.indicators).zip(&settings.indicators)
            {
                if settings.weighting == Weighting::Learned
                    && own.len() > indicator.max_items_per_user
                {
                    *capped += keep_newest(own, indicator.max_items_per_user);
                }
                own.sort_unstable();
                own.dedup();
                rows.push(own.drain(..).map(|target| (target, ())));
            }
        }
        block
    }
}

/// Of targets that come oldest first, keeps the `cap` newest distinct ones, and counts the others.
fn keep_newest(targets: &mut Vec<Code>, cap: usize) -> usize {
    let mut seen = HashSet::default();
    targets.reverse();
    targets.retain(|&target| seen.insert(target));
    targets.truncate(cap);
    seen.len() - targets.len()
}

/// The Universal Recommender's sampling: a cell survives with probability
/// min(1, cap ÷ its row's count, cap ÷ its column's count).
fn sample(matrix: &Binary, cap: usize, seed: u64, event: u32) -> Binary {
    let column_counts = column_counts(matrix);
    build_rows(
        matrix.shape(),
        || (),
        |(), user, rows| {
            let (targets, _) = row(matrix, user);
            let survives = |&&target: &&Code| {
                let count = targets.len().max(column_counts[target as usize] as usize);
                count <= cap
                    || random::unit_of(seed, &[event.into(), user as u64, target.into()])
                        < cap as f64 / count as f64
            };
            rows.push(targets.iter().filter(survives).map(|&target| (target, ())));
        },
    )
}
