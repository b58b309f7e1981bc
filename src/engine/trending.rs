//! The terms of an event that are rising, such as searches.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::limits::LISTED_TERMS;
use crate::base::time::{Time, now};
use crate::data_source::{TermRules, count_terms};
use crate::model::Label;
use crate::store::{Result, Store, StreamId};

/// What puts a term first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum TermOrder {
    /// The rise in its users since the period before.
    #[default]
    Trending,
    /// Its users.
    Popular,
}

/// The answer of `GET /trending.json`.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Trending {
    /// The first terms, in the order that was asked for.
    pub terms: Vec<TrendingTerm>,
    /// When they were counted, which is where the period ends.
    pub as_of: Time,
}

/// A term that some user had in the period.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TrendingTerm {
    /// An event's target, or a value of its property.
    #[schemars(with = "String")]
    pub term: Label,
    /// The users who had it in the period.
    pub users: u32,
    /// Those who had it in the period before.
    pub users_before: u32,
}

impl Trending {
    pub(super) fn count(
        store: &Store,
        stream: StreamId,
        rules: &TermRules,
        order: TermOrder,
    ) -> Result<Self> {
        let now = now();
        let counts = count_terms(store, stream, rules, now)?.into_iter();
        let mut terms: Vec<_> = counts
            .map(|(term, [users, users_before])| TrendingTerm { term, users, users_before })
            .filter(|term| term.users > 0)
            .collect();
        let key = |term: &TrendingTerm| {
            let rise = i64::from(term.users) - i64::from(term.users_before);
            Reverse((if order == TermOrder::Trending { rise } else { 0 }, term.users))
        };
        terms.sort_unstable_by(|a, b| (key(a), &a.term).cmp(&(key(b), &b.term)));
        terms.truncate(LISTED_TERMS);
        Ok(Self { terms, as_of: Time::utc(now) })
    }
}
