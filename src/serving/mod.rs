//! The Serving stage: from hits to the reply. No I/O, and no clock.

mod bandit;
mod compose;
mod explanation;
mod feed;
mod profile;
mod variety;

pub use bandit::{InterestBandit, ItemBandit};
pub use compose::{Composer, Placed, Placer};
pub use explanation::{BackfillRank, Basis, Contribution, Explanation, Multiplier, WhyNot};
pub use feed::{Feed, Search};
use indexmap::IndexMap;
pub use profile::Profile;
use schemars::JsonSchema;
use serde::Serialize;

use crate::index::Hit;
use crate::model::ItemId;
use crate::query::Request;

/// The answer to a query.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reply {
    /// The page's items, best first.
    pub item_scores: Vec<ItemScore>,
    /// The scenario's variant, if it has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
    /// The answer to the query's `whyNot`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why_not: Option<WhyNot>,
    /// With `explain` or `whyNot`: why the list is short, or is all backfill.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// One recommendation.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ItemScore {
    /// The item's id.
    pub item: ItemId,
    /// It orders one list, and does not compare across queries. Zero for backfill.
    pub score: f32,
    /// The source of `mix` that it came from, `explore` or `pin`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// With `withRanks`: the item's value under each ranking that gives it one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranks: Option<IndexMap<String, f64>>,
    /// With `explain`: why it has its place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explanation: Option<Box<Explanation>>,
    /// Whether it only fills a slot for which there was no evidence. What is pinned or explored
    /// was asked for, whatever its score.
    #[serde(skip)]
    pub is_backfill: bool,
}

/// Cuts the request's page from the whole list.
pub fn serve(request: &Request<'_>, list: impl IntoIterator<Item = Placed>) -> Reply {
    let settings = request.settings;
    let named_ranks = |hit: &Hit| {
        settings.named_ranks(&hit.ranks).map(|(name, value)| (name.into(), value)).collect()
    };
    let is_ranked = |placer| match placer {
        Placer::Plan => true,
        Placer::Part(number) => request.parts[number].exploration.is_none(),
        Placer::Pin => false,
    };
    let entry = |Placed { hit, placer }| ItemScore {
        is_backfill: hit.score == 0.0 && is_ranked(placer),
        source: match placer {
            Placer::Plan => None,
            Placer::Part(number) => request.parts[number].name.clone(),
            Placer::Pin => Some("pin".into()),
        },
        ranks: (request.query.with_ranks == Some(true)).then(|| named_ranks(&hit)),
        item: hit.id,
        score: hit.score,
        explanation: None,
    };
    let page = list.into_iter().skip(request.page.start).take(request.page.len());
    Reply {
        item_scores: page.map(entry).collect(),
        variant: request.query.variant.clone(),
        ..Reply::default()
    }
}
