//! The Serving stage: from hits to the reply. No I/O, and no clock.

use indexmap::IndexMap;
use serde::Serialize;

use crate::index::Hit;
use crate::model::ItemId;
use crate::query::Request;

/// The answer to a query.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reply {
    pub item_scores: Vec<ItemScore>,
}

/// One recommendation.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ItemScore {
    pub item: ItemId,
    /// Zero for backfill.
    pub score: f32,
    /// With `withRanks`: the item's value under each ranking that gives it one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranks: Option<IndexMap<String, f64>>,
}

/// Cuts the request's page from the scored hits and the backfill that follows them.
pub fn serve(request: &Request<'_>, scored: Vec<Hit>, backfill: Vec<Hit>) -> Reply {
    let settings = request.settings;
    let named_ranks = |hit: &Hit| {
        let values = hit.ranks.iter().skip(usize::from(settings.ranks_by_prior));
        settings
            .rankings
            .iter()
            .zip(values)
            .filter_map(|(ranking, value)| Some((ranking.name.clone(), (*value)?)))
            .collect()
    };
    let entry = |hit: Hit| ItemScore {
        ranks: (request.query.with_ranks == Some(true)).then(|| named_ranks(&hit)),
        item: hit.id,
        score: hit.score,
    };
    let list = scored.into_iter().chain(backfill.into_iter().map(|hit| Hit { score: 0.0, ..hit }));
    Reply {
        item_scores: list.skip(request.page.start).take(request.page.len()).map(entry).collect(),
    }
}
