//! Stored weights.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

/// A number that is not negative, with 9 significant bits.
///
/// That is what Lucene keeps of a rank feature, so both indexes score with the same values.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Pod,
    Zeroable,
    Serialize,
    Deserialize,
)]
#[repr(transparent)]
pub struct Weight(u16);

const DROPPED_BITS: u32 = 15;

impl Weight {
    /// No weight. A term never has it; a prior may.
    pub const ZERO: Self = Self(0);

    /// Rounds to the nearest weight. Positive values are kept in a range where no product with a
    /// query weight overflows or vanishes.
    pub fn new(value: f32) -> Self {
        if value.is_nan() || value <= 0.0 {
            return Self::ZERO;
        }
        let bits = value.clamp(1e-10, 1e6).to_bits();
        Self(((bits + (1 << (DROPPED_BITS - 1))) >> DROPPED_BITS) as u16)
    }

    /// The weight's exact value.
    #[inline]
    pub fn get(self) -> f32 {
        f32::from_bits(u32::from(self.0) << DROPPED_BITS)
    }
}
