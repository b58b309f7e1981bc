//! Spreading numbered work over all cores.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

/// Maps each block of `block` numbers in `0..count`, and returns the results in order.
///
/// Blocks are handed out one at a time, since their cost varies widely, and each thread makes its
/// scratch state once. The results do not depend on the number of threads.
pub fn map_blocks<S, T: Send>(
    count: usize,
    block: usize,
    scratch: impl Fn() -> S + Sync,
    map: impl Fn(&mut S, Range<usize>) -> T + Sync,
) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let work = |_| {
        let mut state = scratch();
        let starts = std::iter::repeat_with(|| next.fetch_add(block, Relaxed))
            .take_while(|&start| start < count);
        starts
            .map(|start| (start, map(&mut state, start..count.min(start + block))))
            .collect::<Vec<_>>()
    };
    let threads = rayon::current_num_threads().min(count.div_ceil(block));
    let mut results: Vec<_> =
        (0..threads).into_par_iter().with_max_len(1).flat_map_iter(work).collect();
    results.sort_unstable_by_key(|(start, _)| *start);
    results.into_iter().map(|(_, result)| result).collect()
}
