//! Random choices that depend on the seed and on what is chosen, never on the order of the work.

use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A number in `[0, 1)` that stands for these bytes.
#[inline]
pub fn unit(seed: u64, subject: &[u8]) -> f64 {
    (xxh3_64_with_seed(subject, seed) >> 11) as f64 / (1u64 << 53) as f64
}

/// A number in `[0, 1)` that stands for these numbers.
#[inline]
pub fn unit_of(seed: u64, subject: &[u64]) -> f64 {
    unit(seed, bytemuck::cast_slice(subject))
}
