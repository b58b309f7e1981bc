//! The extra searches behind `explain` and `whyNot`.

use super::{Error, Predictor};
use crate::base::limits::PAGE_END;
use crate::base::text::{counted, grouped, quoted};
use crate::config::RecsModel;
use crate::model::ItemId;
use crate::query::{Evidence, Plan, Planned, Request};
use crate::serving::{Explanation, Reply, WhyNot};

/// What the query names and the engine does not know.
pub fn unknowns(request: &Request<'_>, evidence: &Evidence) -> Vec<String> {
    let query = request.query;
    let user = query.user.iter().filter(|_| evidence.history.recent.iter().all(Vec::is_empty));
    let item = query.item.iter().filter(|_| evidence.item.is_none());
    let user = user.map(|user| format!("the user {} has no events of any indicator", quoted(user)));
    user.chain(item.map(|item| format!("the model has no item {}", quoted(item)))).collect()
}

impl Predictor {
    /// Adds to the reply what the query asks to have explained.
    pub(super) async fn explain(
        &self,
        request: &Request<'_>,
        planned: &Planned,
        reply: &mut Reply,
    ) -> Result<(), Error> {
        if request.query.explain == Some(true) {
            let ids: Vec<ItemId> =
                reply.item_scores.iter().map(|entry| entry.item.clone()).collect();
            for (entry, document) in
                reply.item_scores.iter_mut().zip(self.index.documents(&ids).await?)
            {
                entry.explanation = document.map(|document| {
                    Explanation::of(&document, entry.score, planned, request.settings).into()
                });
            }
        }
        if let Some(item) = &request.query.why_not {
            reply.why_not = Some(self.why_not(item, request, planned).await?);
        }
        if reply.item_scores.len() < request.page.len() {
            reply.notes.extend(self.why_short(request, planned).await?);
        }
        Ok(())
    }

    async fn why_not(
        &self,
        item: &ItemId,
        request: &Request<'_>,
        planned: &Planned,
    ) -> Result<WhyNot, Error> {
        let Some(document) = self.document(item).await? else {
            let primary = quoted(&request.settings.primary().name);
            return Ok(WhyNot::because(
                item,
                format!(
                    "it is not an item: it has no $set, and had no {primary} event when the model was trained"
                ),
            ));
        };
        if document.item.deleted {
            return Ok(WhyNot::because(item, "it has been deleted"));
        }
        if let Some(removed) = WhyNot::removed(&document, planned) {
            return Ok(removed);
        }
        for size in [request.page.end.max(PAGE_END / 50), PAGE_END] {
            let list = self.list(request, Plan { size, ..planned.plan.clone() }).await?;
            if let Some(place) = list.iter().position(|hit| hit.id == *item) {
                let reason = if request.page.contains(&place) {
                    "it is on this page"
                } else {
                    "it ranks outside this page"
                };
                return Ok(WhyNot {
                    rank: Some(place + 1),
                    score: Some(list[place].score),
                    ..WhyNot::because(item, reason)
                });
            }
            if list.len() < size {
                let reason = "it matches no term, and collabFiltering has no backfill";
                return Ok(WhyNot {
                    rule: Some("recsModel".into()),
                    ..WhyNot::because(item, reason)
                });
            }
        }
        Ok(WhyNot::because(
            item,
            format!("it is eligible, but ranks below the first {}", grouped(PAGE_END)),
        ))
    }

    /// How long the whole list is, and each rule without which it would be longer.
    async fn why_short(
        &self,
        request: &Request<'_>,
        Planned { plan, origins }: &Planned,
    ) -> Result<Vec<String>, Error> {
        let length = self.list(request, plan.clone()).await?.len();
        let kind = match request.settings.recs_model {
            RecsModel::CollabFiltering => {
                "both match a term and pass the rules; collabFiltering has no backfill"
            }
            RecsModel::All | RecsModel::Backfill => "pass the rules",
        };
        let mut notes =
            vec![format!("the whole list has {}: no others {kind}", counted(length, "item"))];
        let rules = origins.must.iter().chain(&origins.must_not).enumerate();
        for (place, origin) in rules {
            let mut relaxed = plan.clone();
            match place.checked_sub(plan.must.len()) {
                None => relaxed.must.remove(place),
                Some(place) => relaxed.must_not.remove(place),
            };
            let longer = self.list(request, relaxed).await?.len();
            if longer > length {
                let at_least = if longer == plan.size { "at least " } else { "" };
                notes.push(format!(
                    "without {origin} it would have {at_least}{}",
                    counted(longer, "item")
                ));
            }
        }
        Ok(notes)
    }
}
