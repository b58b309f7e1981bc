//! A query as it is written. The doc comments are the descriptions in its schema.

use std::cell::Cell;
use std::num::NonZeroUsize;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use crate::base::json::{self, Invalid, Object};
use crate::base::limits::{ID_BYTES, LIST_LENGTH, PAGE_END, PINS, QUOTA, RULES, SHORT_LIST};
use crate::base::time::Period;
use crate::config::{Bias, Field, SHOWN};
use crate::model::{ItemId, TermId, UserId};

/// What to recommend. Every key is optional, and `null` counts as absent.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Query {
    /// Recommend from this user's history. Their blacklist events exclude items.
    pub user: Option<UserId>,
    /// Events of this visit, newest last. They act as stored ones do, but are not stored.
    #[schemars(length(max = LIST_LENGTH))]
    pub history: Option<Vec<Object<Visit>>>,
    /// Multiplies the user's evidence. 0 ignores it, and a negative bias makes it a filter.
    pub user_bias: Option<Bias>,
    /// Use only these indicators of the user's history.
    pub event_names: Option<Vec<String>>,
    /// Score by only these indicators and further signals.
    pub signals: Option<Vec<String>>,
    /// Use only so many of the newest events of each indicator.
    pub max_query_events: Option<NonZeroUsize>,
    /// Recommend items like this one.
    pub item: Option<ItemId>,
    /// As `userBias`, for `item`.
    pub item_bias: Option<Bias>,
    /// Whether `item` itself may be a result.
    pub return_self: Option<bool>,
    /// Recommend items that go with these, such as a cart. They are excluded.
    #[schemars(length(max = LIST_LENGTH))]
    pub item_set: Option<Vec<ItemId>>,
    /// As `userBias`, for `itemSet`.
    pub item_set_bias: Option<Bias>,
    /// What to find for `item` or `itemSet`.
    pub relation: Option<Relation>,

    /// Filters, exclusions and boosts on the items' properties.
    #[schemars(length(max = RULES))]
    pub fields: Option<Vec<Field>>,
    /// Keep the items with a date in this range.
    pub date_range: Option<Object<DateRange>>,
    /// Stands in for now, in ISO 8601.
    pub current_date: Option<String>,
    /// Items to exclude.
    #[schemars(length(max = LIST_LENGTH))]
    pub blacklist_items: Option<Vec<ItemId>>,
    /// Rank only these items. With `user`, this needs an access key.
    #[schemars(length(max = LIST_LENGTH))]
    pub candidates: Option<Vec<ItemId>>,
    /// Drop the items that the user did an event to.
    #[schemars(length(max = SHORT_LIST))]
    pub exclude: Option<Vec<Object<Exclusion>>>,
    /// Lower what the user was shown often and did not choose.
    pub fatigue: Option<Object<Fatigue>>,
    /// The name of a ranking that counts before the others.
    pub rank_by: Option<String>,
    /// Whether items without evidence complete the list. By default, as `recsModel` says.
    pub backfill: Option<bool>,

    /// The page's size. By default, the engine's `num`. The limit holds for `from` + `num`.
    #[schemars(range(max = PAGE_END))]
    pub num: Option<usize>,
    /// The page's offset in the whole list.
    #[schemars(range(max = PAGE_END))]
    pub from: Option<usize>,
    /// For each of these properties, the most items that share a value of it.
    #[schemars(extend("maxProperties" = SHORT_LIST))]
    pub max_per: Option<IndexMap<String, NonZeroUsize>>,
    /// Properties in which neighbours should differ.
    pub spread: Option<Names>,
    /// Items with slots of their own. With `user`, this needs an access key.
    #[schemars(length(max = PINS))]
    pub pin: Option<Vec<Object<Pin>>>,
    /// Give a share of the slots to new items, or to untried interests.
    pub explore: Option<Object<Explore>>,
    /// Lists to interleave.
    #[schemars(length(max = SHORT_LIST))]
    pub mix: Option<Vec<Object<MixSource>>>,
    /// The name of a query in engine.json to start from.
    pub scenario: Option<String>,

    /// Add `ranks` to each result.
    pub with_ranks: Option<bool>,
    /// Add an `explanation` to each result. This needs an access key.
    pub explain: Option<bool>,
    /// Say why this item is not in the list. This needs an access key.
    pub why_not: Option<ItemId>,
    /// The variant that the scenario chose.
    #[serde(skip)]
    pub variant: Option<String>,
}

/// An event that the query brings along.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Visit {
    /// The event's name.
    pub event: String,
    /// Its target.
    pub item: TermId,
    /// In ISO 8601. By default, that of the next event, or else now.
    pub time: Option<String>,
}

/// What to find for an item or an item set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Relation {
    /// What the same users choose.
    Similar,
    /// What goes in the same basket.
    Together,
}

/// Exclusive bounds on a date property. Either may be missing or empty.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DateRange {
    /// The property. By default, the engine's `dateName`.
    pub name: Option<String>,
    /// In ISO 8601.
    pub after: Option<String>,
    /// In ISO 8601.
    pub before: Option<String>,
}

/// Drops the items that the user did an event to.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exclusion {
    /// Any event from the user to an item.
    pub event: String,
    /// Only events this recent. By default, all.
    pub within: Option<Period>,
    /// Also drops the items that share a value of this with them.
    pub property: Option<String>,
}

/// Lowers what the user was shown and did not choose.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Fatigue {
    /// The event that counts as a showing.
    #[schemars(extend("default" = SHOWN))]
    pub shown: Option<String>,
    /// The events that count as a choice. By default, those of the other indicators.
    #[schemars(length(min = 1, max = SHORT_LIST))]
    pub chosen: Option<Vec<String>>,
    /// The showings that cost nothing.
    pub after: Option<u32>,
    /// What each further one multiplies the score by.
    #[schemars(extend("exclusiveMinimum" = 0, "exclusiveMaximum" = 1))]
    pub factor: Option<f64>,
    /// A showing this old counts half.
    pub half_life: Option<Period>,
    /// Showings also count for the item's values of this property.
    pub property: Option<String>,
    /// What an item's showing counts for each of its values of `property`.
    #[schemars(range(min = 0, max = 1))]
    pub property_weight: Option<f64>,
}

/// An item with a place of its own.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    /// It must pass the rules like any other.
    pub item: ItemId,
    /// In the whole list, from 1.
    #[schemars(range(min = 1, max = PAGE_END))]
    pub position: usize,
}

/// Gives slots to new items or, `by` a property, to values that are new to the user.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Explore {
    /// Its part of the slots.
    #[schemars(range(min = 0, max = 1))]
    pub share: Option<f64>,
    /// The property whose values are tried, in place of new items.
    pub by: Option<String>,
    /// Rules for the explored items alone.
    #[schemars(length(max = RULES))]
    pub fields: Option<Vec<Field>>,
    /// The event that counts as a showing.
    #[schemars(extend("default" = SHOWN))]
    pub shown: Option<String>,
    /// The events that count as a choice. By default, those of the other indicators.
    #[schemars(length(min = 1, max = SHORT_LIST))]
    pub chosen: Option<Vec<String>>,
    /// What has been chosen this often is known, and explored no more.
    pub until_chosen: Option<NonZeroUsize>,
    /// With the user's id, it fixes the draws. By default, the clock.
    pub seed: Option<i64>,
}

/// One list of those that `mix` interleaves.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MixSource {
    /// What its results give as their `source`.
    #[schemars(length(min = 1, max = ID_BYTES))]
    pub name: String,
    /// Its share of the slots, relative to the other quotas.
    #[schemars(range(max = QUOTA), extend("exclusiveMinimum" = 0))]
    pub quota: Option<f64>,
    /// In place of `quota`: it gets the slots of sources that have run out.
    pub fallback: Option<bool>,
    /// The keys in which it differs from the whole query.
    #[serde(default, deserialize_with = "read_source_query")]
    pub query: Option<Object<Query>>,
}

/// Reads no query inside this one. Each level takes so much stack that JSON's own limit on nesting
/// would come too late.
fn read_source_query<'de, D: Deserializer<'de>>(
    source: D,
) -> Result<Option<Object<Query>>, D::Error> {
    thread_local!(static IS_READING: Cell<bool> = const { Cell::new(false) });
    if IS_READING.replace(true) {
        return Err(D::Error::custom("a source cannot have a `mix` of its own"));
    }
    let query = Deserialize::deserialize(source);
    IS_READING.set(false);
    query
}

/// One name, or a list of them.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "must be a name, or a list of names")]
pub enum Names {
    One(String),
    List(#[schemars(length(max = SHORT_LIST))] Vec<String>),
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
