//! Queries, and their resolution into plans. Every business rule is decided here.

mod history;
mod origin;
mod plan;
mod resolve;
mod terms;

pub use history::{History, HistoryNeeds};
pub use origin::{Origin, Origins, Source};
pub use plan::{Condition, DateBounds, Plan, Prior, Scoring, Term, WeightedTerm};
pub use resolve::{Evidence, Planned, Request};
use serde::Deserialize;

use crate::base::json::{self, Invalid, Object};
use crate::config::{Bias, Rule};
use crate::model::{ItemId, UserId};

/// The body of `POST /queries.json`. Every key is optional, and `null` counts as absent.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Query {
    pub user: Option<UserId>,
    pub user_bias: Option<Bias>,
    pub item: Option<ItemId>,
    pub item_bias: Option<Bias>,
    pub return_self: Option<bool>,
    pub item_set: Option<Vec<ItemId>>,
    pub item_set_bias: Option<Bias>,
    pub fields: Option<Vec<Rule>>,
    pub date_range: Option<Object<DateRange>>,
    pub current_date: Option<String>,
    pub blacklist_items: Option<Vec<ItemId>>,
    pub num: Option<usize>,
    pub from: Option<usize>,
    pub event_names: Option<Vec<String>>,
    pub with_ranks: Option<bool>,
    pub explain: Option<bool>,
    pub why_not: Option<ItemId>,
}

/// Exclusive bounds on a date property. Either may be missing or empty.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DateRange {
    /// By default, the engine's `dateName`.
    pub name: Option<String>,
    pub after: Option<String>,
    pub before: Option<String>,
}

impl Query {
    /// Whether the reply will give reasons, which can show what a user has done.
    pub fn asks_for_reasons(&self) -> bool {
        self.explain == Some(true) || self.why_not.is_some()
    }

    /// Reads a query. An empty text is the empty query.
    pub fn from_json(text: &str) -> Result<Self, Invalid> {
        if text.trim_ascii().is_empty() { Ok(Self::default()) } else { json::parse(text) }
    }
}
