//! The Preparator stage: from the log to a binary user-by-target matrix for each indicator.

pub mod holdout;

use rayon::prelude::*;

use crate::base::random;
use crate::config::{Indicator, Settings, Weighting};
use crate::data_source::{Interaction, Log};
use crate::model::Code;
use crate::model::matrix::{Matrix, build_rows, column_counts, row};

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
pub fn qualifies(events: &[Interaction], settings: &Settings) -> bool {
    let needed = settings.min_events_per_user.max(1);
    events.iter().filter(|event| event.is_primary()).nth(needed - 1).is_some()
}

/// Builds the matrices, `width` targets wide.
pub fn prepare(log: &Log, width: usize, settings: &Settings) -> Prepared {
    let qualified = log.par_users().enumerate().filter(|(_, events)| qualifies(events, settings));
    let users: Vec<u32> = qualified.map(|(user, _)| user as u32).collect();
    let matrix = |(event, indicator): (u32, &Indicator)| {
        let cap = indicator.max_items_per_user;
        let whole = distinct_targets(log, &users, event, width, usize::MAX);
        let exceeds_cap = || whole.outer_iterator().any(|row| row.nnz() > cap);
        let sampled = match settings.weighting {
            Weighting::Classic => Some(sample(&whole, cap, settings.seed, event)),
            Weighting::Learned => {
                exceeds_cap().then(|| distinct_targets(log, &users, event, width, cap))
            }
        };
        let removed = sampled.as_ref().map_or(0, |sampled| whole.nnz() - sampled.nnz());
        (sampled.unwrap_or(whole), removed)
    };
    let (matrices, sampled_away) = (0..).zip(&settings.indicators).map(matrix).unzip();
    Prepared { users, matrices, sampled_away }
}

/// For each user, the `limit` newest distinct targets of one event.
fn distinct_targets(log: &Log, users: &[u32], event: u32, width: usize, limit: usize) -> Binary {
    let scratch = || (vec![false; width], Vec::<Code>::new());
    build_rows((users.len(), width), scratch, |(seen, targets), user, rows| {
        let newest_first = log.user(users[user] as usize).iter().rev().filter(|e| e.event == event);
        let distinct = newest_first
            .map(|e| e.target)
            .filter(|&t| !std::mem::replace(&mut seen[t as usize], true));
        targets.extend(distinct.take(limit));
        targets.sort_unstable();
        targets.iter().for_each(|&target| seen[target as usize] = false);
        rows.push(targets.drain(..).map(|target| (target, ())));
    })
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
