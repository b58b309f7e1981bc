//! The learned weighting, and measuring it.

mod evaluation;
mod town;
mod weighting;
