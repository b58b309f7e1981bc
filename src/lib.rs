//! A recommender that learns from every kind of user event, inside your own program.
//!
//! A [`Recommender`] stores [`Event`]s in a folder, trains on them, and answers each [`Query`] from
//! the model and the user's latest events.
//!
//! ```
//! use urec::{Event, Query, Recommender};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let shop = Recommender::open(&folder, "engine.json")?;
//! shop.import_events("data/events.csv")?;
//! shop.train()?;
//!
//! // A new user needs no training.
//! shop.add([Event::new("ann", "search", "sourdough")])?;
//! let reply = shop.query(&Query::new().user("ann").num(4))?;
//! for result in &reply.item_scores {
//!     println!("{} {:.2}", result.item, result.score);
//! }
//! assert!(reply.item_scores[0].score > 0.0);
//! # Ok(())
//! # }
//! ```
//!
//! engine.json names the app and its events, with the one to predict first:
//!
//! ```json
#![doc = include_str!("../engine.json")]
//! ```
//!
//! The folder is the one that the `urec` program calls its home, so the two can work on it side by
//! side. The manual in the crate's `docs/` folder covers engine.json and the keys of a query.

#![warn(missing_docs)]

mod eval;
mod library;
mod server;
mod serving;
mod spark;

// The binary, the tests and the benchmarks use these. They may change in any release.
#[doc(hidden)]
pub mod algorithm;
#[doc(hidden)]
pub mod base;
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod config;
#[doc(hidden)]
pub mod content;
#[doc(hidden)]
pub mod data_source;
#[doc(hidden)]
pub mod engine;
#[doc(hidden)]
pub mod event;
#[doc(hidden)]
pub mod import;
#[doc(hidden)]
pub mod index;
#[doc(hidden)]
pub mod model;
#[doc(hidden)]
pub mod preparator;
#[doc(hidden)]
pub mod query;
#[doc(hidden)]
pub mod store;

pub use engine::Summary;
pub use library::{Error, Event, Query, Recommender};
pub use model::ItemId;
pub use serving::{ItemScore, Reply};

/// What a [`Reply`] holds when its query has `explain` or `whyNot`.
pub mod explanation {
    pub use crate::model::TermId;
    pub use crate::query::Source;
    pub use crate::serving::{BackfillRank, Basis, Contribution, Explanation, Multiplier, WhyNot};
}

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryPage;
