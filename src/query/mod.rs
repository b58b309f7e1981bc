//! Queries, and their resolution into plans. Every business rule is decided here.

mod check;
mod fatigue;
mod history;
mod inherit;
mod keys;
mod origin;
mod parts;
mod plan;
mod recall;
mod request;
mod resolve;
mod scenario;
mod sources;
mod terms;

pub use history::{Evidence, History};
pub use keys::{DateRange, Exclusion, Explore, Fatigue, MixSource, Names, Query, Relation};
pub use origin::{Origin, Origins, Source};
pub use parts::{Exploration, Part, TrialRules};
pub use plan::{Condition, Plan, Prior, Scoring, Term, WeightedTerm, lot};
pub use recall::{Recalled, Vocabulary, recall};
pub use request::Request;
pub use resolve::Planned;
pub use scenario::{Scenarios, engine_schema};
pub use terms::Learned;
