//! Small tools that every layer shares.

pub mod dictionary;
pub mod json;
pub mod limits;
pub mod parallel;
pub mod progress;
pub mod random;
pub mod runtime;
pub mod schema;
pub mod text;
pub mod time;
pub mod top_k;
