//! The extra searches behind `explain` and `whyNot`.

use super::predict::Case;
use super::{Error, Predictor};
use crate::base::limits::PAGE_END;
use crate::base::text::{counted, grouped, quoted};
use crate::model::ItemId;
use crate::query::{Condition, Planned};
use crate::serving::{self, Basis, Explanation, ItemScore, Placer, Reply, Search, WhyNot};

/// What the query names and the engine does not know.
fn unknowns(Case { request, evidence, .. }: &Case<'_>) -> Vec<String> {
    let query = &request.query;
    let is_unknown = request
        .settings
        .indicators
        .iter()
        .all(|indicator| request.recent(indicator, evidence).is_empty());
    let user = query.user.iter().filter(|_| is_unknown);
    let item = query.item.iter().filter(|_| evidence.item(query.item.as_ref()).is_none());
    let visit = query.history.iter().flatten().find(|visit| !evidence.history.reads(&visit.event));
    let user = user.map(|user| format!("the user {} has no events of any indicator", quoted(user)));
    let item = item.map(|item| format!("the model has no item {}", quoted(item)));
    let event = visit.map(|visit| {
        format!("nothing in this query reads the history's {} events", quoted(&visit.event))
    });
    user.chain(item).chain(event).collect()
}

impl Predictor {
    /// The reply, with what the query asks to have explained.
    pub(super) async fn explain(&self, case: &Case<'_>) -> Result<Reply, Error> {
        let request = case.request;
        let list = self.arrange(case, request.page.clone()).await?;
        let placers = Vec::from_iter(list.iter().map(|placed| placed.placer));
        let mut reply = Reply { notes: unknowns(case), ..serving::serve(request, list) };
        let planned = self.plan(request, case);
        if request.query.explain == Some(true) {
            let on_page = placers.get(request.page.start..).unwrap_or_default();
            self.explain_results(&mut reply.item_scores, on_page, case, &planned).await?;
        }
        if let Some(item) = &request.query.why_not {
            reply.why_not = Some(self.why_not(item, case, &planned).await?);
        }
        if reply.item_scores.len() < request.page.len() {
            reply.notes.extend(self.why_short(case, placers.len(), &planned).await?);
        }
        Ok(reply)
    }

    /// Explains each result by the plan of whatever placed it.
    async fn explain_results(
        &self,
        results: &mut [ItemScore],
        placers: &[Placer],
        case: &Case<'_>,
        planned: &Planned,
    ) -> Result<(), Error> {
        let request = case.request;
        let of_parts =
            Vec::from_iter(request.parts.iter().map(|part| self.plan(request.of_part(part), case)));
        let ids = Vec::from_iter(results.iter().map(|result| result.item.clone()));
        let documents = self.index.documents(&ids).await?;
        for ((result, document), placer) in results.iter_mut().zip(documents).zip(placers) {
            let Some(document) = document else { continue };
            let (planned, explored) = match *placer {
                Placer::Part(number) => {
                    (&of_parts[number], request.parts[number].exploration.is_some())
                }
                Placer::Plan | Placer::Pin => (planned, false),
            };
            let mut explanation =
                Explanation::of(&document, result.score, planned, request.settings);
            if explored {
                explanation.basis = Basis::Explored { explored };
            }
            result.explanation = Some(explanation.into());
        }
        Ok(())
    }

    async fn why_not(
        &self,
        item: &ItemId,
        case: &Case<'_>,
        planned: &Planned,
    ) -> Result<WhyNot, Error> {
        let request = case.request;
        let Some(document) = self.document(item).await? else {
            let primary = quoted(&request.settings.primary().name);
            let reason = format!(
                "it is not an item: it has no $set, and had no {primary} event when the model was \
                 trained"
            );
            return Ok(WhyNot::because(item, reason));
        };
        if document.item.deleted {
            return Ok(WhyNot::because(item, "it has been deleted"));
        }
        if let Some(removed) = WhyNot::removed(&document, planned) {
            return Ok(removed);
        }
        // Ever longer lists, so that only an item far down costs a long one.
        for page in [request.page.clone(), 0..PAGE_END / 50, 0..PAGE_END] {
            let list = self.arrange(case, page.clone()).await?;
            if let Some(place) = list.iter().position(|placed| placed.hit.id == *item) {
                let is_on_page = page == request.page && page.contains(&place);
                let reason =
                    if is_on_page { "it is on this page" } else { "it ranks outside this page" };
                return Ok(WhyNot {
                    rank: Some(place + 1),
                    score: Some(list[place].hit.score),
                    ..WhyNot::because(item, reason)
                });
            }
            if let Some(displaced) = WhyNot::displaced(&document, &list) {
                return Ok(displaced);
            }
            if list.len() < page.end {
                let (rule, reason) = self.cut_short_by(case, planned, item).await?;
                return Ok(WhyNot { rule: Some(rule.into()), ..WhyNot::because(item, reason) });
            }
        }
        Ok(WhyNot::because(
            item,
            format!("it is eligible, but ranks below the first {}", grouped(PAGE_END)),
        ))
    }

    /// The key for which a list ends without an item that passes the rules, and the reason.
    async fn cut_short_by(
        &self,
        case: &Case<'_>,
        planned: &Planned,
        item: &ItemId,
    ) -> Result<(&'static str, &'static str), Error> {
        let query = &case.request.query;
        let mut alone = Search::from(planned.clone());
        alone.plan.must.push(Condition::Ids(vec![item.clone()]));
        alone.plan.size = 1;
        Ok(match (self.list(alone).await?.is_empty(), &query.mix, &query.max_per) {
            (_, Some(_), None) => ("mix", "no source of the mix lists it"),
            (_, Some(_), Some(_)) => {
                ("mix", "no source of the mix lists it, or maxPer leaves it no room")
            }
            (false, None, _) => ("maxPer", "better items have taken the room of one of its values"),
            (true, ..) if query.backfill.is_some() => {
                ("backfill", "it matches no term, and the query has no backfill")
            }
            (true, ..) => ("recsModel", "it matches no term, and collabFiltering has no backfill"),
        })
    }

    /// That the whole list has this `length`, and each rule without which it would be longer.
    async fn why_short(
        &self,
        case: &Case<'_>,
        length: usize,
        planned: &Planned,
    ) -> Result<Vec<String>, Error> {
        let (query, Planned { plan, origins, backfills }) = (&case.request.query, planned);
        let length_of = async |plan| {
            self.list(Search { plan, backfills: *backfills }).await.map(|list| list.len())
        };
        let duplicates = case.request.settings.duplicates.as_ref();
        let kind = match (backfills, query.backfill) {
            _ if query.mix.is_some() => "pass the rules and come from a source of the mix",
            (true, _) if query.max_per.is_some() => "pass the rules and have room under maxPer",
            (true, _) if duplicates.is_some() => "pass the rules and are unlike those listed",
            (true, _) => "pass the rules",
            (false, Some(_)) => "both match a term and pass the rules; the query has no backfill",
            (false, None) => {
                "both match a term and pass the rules; collabFiltering has no backfill"
            }
        };
        let mut notes =
            vec![format!("the whole list has {}: no others {kind}", counted(length, "item"))];
        let mut note = |key: &dyn std::fmt::Display, longer: usize, than: usize| {
            let at_least = if longer == plan.size { "at least " } else { "" };
            notes.extend((longer > than).then(|| {
                format!("without {key} it would have {at_least}{}", counted(longer, "item"))
            }));
        };
        let unarranged = length_of(plan.clone()).await?;
        let arranging = [
            query.mix.as_ref().map(|_| "mix"),
            query.max_per.as_ref().map(|_| "maxPer"),
            duplicates.map(|_| "duplicates"),
        ];
        note(&Vec::from_iter(arranging.into_iter().flatten()).join(" and "), unarranged, length);
        for (place, origin) in origins.must.iter().chain(&origins.must_not).enumerate() {
            let mut relaxed = plan.clone();
            match place.checked_sub(plan.must.len()) {
                None => relaxed.must.remove(place),
                Some(place) => relaxed.must_not.remove(place),
            };
            note(origin, length_of(relaxed).await?, unarranged);
        }
        Ok(notes)
    }
}
