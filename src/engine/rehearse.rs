//! Trying a query out, as an operator does.

use serde::Serialize;

use super::inspect::{Card, Titles};
use super::{Deployment, Error};
use crate::query::Query;
use crate::serving::{Basis, Reply};

/// A query's reply, with explanations and what it takes to read them.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rehearsal {
    pub reply: Reply,
    /// Of the results.
    pub cards: Vec<Card>,
    /// Of the explanations' terms that are items.
    pub titles: Titles,
    /// Whether `/queries.json` wants an access key for this query.
    pub needs_key: bool,
}

impl Deployment {
    /// Answers a query as if it had asked for explanations.
    pub async fn rehearse(&self, as_sent: &Query) -> Result<Rehearsal, Error> {
        let (query, served) = (self.with_scenario(as_sent)?.into_owned(), self.served().await?);
        let needs_key = query.revealing_keys(as_sent).is_some();
        let reply = self.predict_with(&served, &Query { explain: Some(true), ..query }).await?;

        let results = &reply.item_scores;
        let explanations = results.iter().flat_map(|result| &result.explanation);
        let contributions = explanations.flat_map(|explanation| match &explanation.basis {
            Basis::Evidence { events, .. } => events.as_slice(),
            Basis::Backfill { .. } | Basis::Explored { .. } => &[],
        });
        Ok(Rehearsal {
            cards: served.cards(results.iter().map(|result| result.item.clone()).collect()).await?,
            titles: served.titles(contributions.map(|contribution| &contribution.item)).await?,
            reply,
            needs_key,
        })
    }
}
