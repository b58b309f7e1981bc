//! Where each part of a plan came from, which explanations need and indexes do not.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

/// The key of the query or of engine.json that a condition stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// An entry of engine.json's `rules`, after which come its `fields`.
    Rule(usize),
    /// An entry of the query's `fields`.
    Field(usize),
    AvailableDate,
    ExpireDate,
    DateRange,
    BlacklistEvents,
    BlacklistItems,
    ItemSet,
    ReturnSelf,
    Candidates,
    /// An entry of the query's `exclude`.
    Exclude(usize),
    Fatigue,
    BlockedWords,
    /// A negative bias on this source.
    Bias(Source),
}

/// The part of a query that supplied a term.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    /// The history of its user.
    User,
    /// Its item.
    Item,
    /// Its item set.
    ItemSet,
}

/// Each list runs parallel to the plan's list of that name.
#[derive(Clone, Debug, Default)]
pub struct Origins {
    pub should: Vec<Source>,
    pub must: Vec<Origin>,
    pub must_not: Vec<Origin>,
    pub multipliers: Vec<Origin>,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Rule(position) => return write!(f, "rules[{position}]"),
            Self::Field(position) => return write!(f, "fields[{position}]"),
            Self::Exclude(position) => return write!(f, "exclude[{position}]"),
            Self::Candidates => "candidates",
            Self::BlockedWords => "blockedWords",
            Self::Fatigue => "fatigue",
            Self::AvailableDate => "availableDateName",
            Self::ExpireDate => "expireDateName",
            Self::DateRange => "dateRange",
            Self::BlacklistEvents => "blacklistEvents",
            Self::BlacklistItems => "blacklistItems",
            Self::ItemSet => "itemSet",
            Self::ReturnSelf => "returnSelf",
            Self::Bias(Source::User) => "userBias",
            Self::Bias(Source::Item) => "itemBias",
            Self::Bias(Source::ItemSet) => "itemSetBias",
        })
    }
}
