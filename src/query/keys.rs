//! A query as it is written.

use std::num::NonZeroUsize;

use indexmap::IndexMap;
use serde::Deserialize;

use crate::base::json::{self, Invalid, Object};
use crate::base::time::Period;
use crate::config::{Bias, Field};
use crate::model::{ItemId, TermId, UserId};

/// The body of `POST /queries.json`. Every key is optional, and `null` counts as absent.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Query {
    pub user: Option<UserId>,
    pub history: Option<Vec<Object<Visit>>>,
    pub user_bias: Option<Bias>,
    pub event_names: Option<Vec<String>>,
    pub signals: Option<Vec<String>>,
    pub max_query_events: Option<NonZeroUsize>,
    pub item: Option<ItemId>,
    pub item_bias: Option<Bias>,
    pub return_self: Option<bool>,
    pub item_set: Option<Vec<ItemId>>,
    pub item_set_bias: Option<Bias>,
    pub relation: Option<Relation>,

    pub fields: Option<Vec<Field>>,
    pub date_range: Option<Object<DateRange>>,
    pub current_date: Option<String>,
    pub blacklist_items: Option<Vec<ItemId>>,
    pub candidates: Option<Vec<ItemId>>,
    pub exclude: Option<Vec<Object<Exclusion>>>,
    pub fatigue: Option<Object<Fatigue>>,
    pub rank_by: Option<String>,
    pub backfill: Option<bool>,

    pub num: Option<usize>,
    pub from: Option<usize>,
    pub max_per: Option<IndexMap<String, NonZeroUsize>>,
    pub spread: Option<Names>,
    pub pin: Option<Vec<Object<Pin>>>,
    pub explore: Option<Object<Explore>>,
    pub mix: Option<Vec<Object<MixSource>>>,
    pub scenario: Option<String>,

    pub with_ranks: Option<bool>,
    pub explain: Option<bool>,
    pub why_not: Option<ItemId>,
    /// The variant that the scenario chose.
    #[serde(skip)]
    pub variant: Option<String>,
}

/// An event that the query brings along.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Visit {
    pub event: String,
    pub item: TermId,
    pub time: Option<String>,
}

/// What to find for an item or an item set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Relation {
    /// What the same users choose.
    Similar,
    /// What goes in the same basket.
    Together,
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

/// Drops the items that the user did an event to.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exclusion {
    pub event: String,
    pub within: Option<Period>,
    /// Also drops the items that share a value of this with them.
    pub property: Option<String>,
}

/// Lowers what the user was shown and did not choose.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Fatigue {
    pub shown: Option<String>,
    pub chosen: Option<Vec<String>>,
    /// The showings that cost nothing.
    pub after: Option<u32>,
    /// What each further one multiplies the score by.
    pub factor: Option<f64>,
    pub half_life: Option<Period>,
    pub property: Option<String>,
    /// What an item's showing counts for each of its values of `property`.
    pub property_weight: Option<f64>,
}

/// An item with a place of its own.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    pub item: ItemId,
    /// In the whole list, from 1.
    pub position: usize,
}

/// Gives slots to new items or, `by` a property, to values that are new to the user.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Explore {
    pub share: Option<f64>,
    pub by: Option<String>,
    /// Rules for the explored items alone.
    pub fields: Option<Vec<Field>>,
    pub shown: Option<String>,
    pub chosen: Option<Vec<String>>,
    /// What has been chosen this often is known, and explored no more.
    pub until_chosen: Option<NonZeroUsize>,
    pub seed: Option<i64>,
}

/// One list of those that `mix` interleaves.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MixSource {
    pub name: String,
    pub quota: Option<f64>,
    pub fallback: Option<bool>,
    pub query: Option<Object<Query>>,
}

/// One name, or a list of them.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "must be a name, or a list of names")]
pub enum Names {
    One(String),
    List(Vec<String>),
}

impl Names {
    /// The names.
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::List(names) => names,
        }
    }
}

impl Query {
    /// Reads a query. An empty text is the empty query.
    pub fn from_json(text: &str) -> Result<Self, Invalid> {
        if text.trim_ascii().is_empty() { Ok(Self::default()) } else { json::parse(text) }
    }

    /// Whether the reply will give reasons.
    pub fn asks_for_reasons(&self) -> bool {
        self.explain == Some(true) || self.why_not.is_some()
    }

    /// The keys by which the reply could show what a user has done, if the query has such. This
    /// is the query on top of its scenario, whose pins are the operator's choice and do not count.
    pub fn revealing_keys(&self, as_sent: &Self) -> Option<&'static str> {
        let sources = self.mix.iter().flatten().filter_map(|source| source.query.as_deref());
        let mut queries = sources.chain([self]);
        if self.asks_for_reasons() {
            Some("explain and whyNot")
        } else if self.user.is_some() && queries.any(|query| query.candidates.is_some()) {
            Some("user and candidates together")
        } else if self.user.is_some() && as_sent.pin.as_ref().is_some_and(|pins| !pins.is_empty()) {
            Some("user and pin together")
        } else {
            None
        }
    }
}
