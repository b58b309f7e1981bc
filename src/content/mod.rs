//! What the items' texts say: keywords, near-duplicates, blocked words and quality. No I/O.

mod blocklist;
mod duplicates;
mod keywords;
mod lexicon;
mod quality;
mod text;
mod words;

pub use blocklist::Blocklist;
pub use duplicates::{Fingerprint, GROUPS, Groups};
pub use keywords::Vocabulary;
pub use quality::{Appraisal, Parts, Reception};
pub use text::Text;
