//! From a query, the engine's defaults and the evidence to a plan. Nothing here does I/O.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::sources::Contribution;
use super::{
    Condition, Evidence, History, Learned, Origin, Origins, Plan, Prior, Request, Scoring,
    WeightedTerm, terms,
};
use crate::base::limits;
use crate::config::{Effect, RecsModel, Rule, Subject, Test, Weighting};
use crate::content::GROUPS;
use crate::event::texts_of;
use crate::model::{ItemId, Touch};

/// Between these, no product of a query weight and a stored one vanishes or overflows.
const LEAST_WEIGHT: f32 = 1e-14;
const GREATEST_WEIGHT: f32 = 1e15;

/// A plan, and where its parts came from.
#[derive(Clone, Debug, Default)]
pub struct Planned {
    pub plan: Plan,
    pub origins: Origins,
    /// Whether items without a score follow those with one.
    pub backfills: bool,
}

impl Request<'_> {
    /// The plan for the items that have evidence, up to the end of the page.
    pub fn plan(&self, evidence: &Evidence, learned: Option<Learned<'_>>) -> Planned {
        let query = &*self.query;
        let mut planned = self.plan_rules(evidence);
        let contributions = self.contributions(evidence, learned);
        let prior = self.prior(&contributions[0]);
        let should = planned.combine(contributions);
        planned.plan.scoring = Scoring::Terms { should, prior };
        // Items that pass a filter of terms are collaborative results, although nothing scores them.
        let filters_by_terms =
            planned.plan.must.iter().any(|condition| matches!(condition, Condition::Terms(_)));
        let asks_for_unscored =
            filters_by_terms || query.candidates.is_some() || query.rank_by.is_some();
        planned.backfills = query.backfill.unwrap_or(self.engine_backfills() || asks_for_unscored);
        planned
    }

    /// A plan with every rule, and no terms yet.
    fn plan_rules(&self, evidence: &Evidence) -> Planned {
        let (query, history) = (&*self.query, &evidence.history);
        let mut planned = Planned::default();
        (planned.plan.size, planned.plan.leading_rank) = (self.page.end, self.leading_rank);
        for (origin, condition) in self.dates.iter().cloned() {
            planned.add(origin, condition, Effect::Filter);
        }
        for (origin, rule) in self.rules() {
            planned.add(
                origin,
                self.condition(rule, self.item_of(origin), evidence),
                rule.bias.effect(),
            );
        }
        if let Some(candidates) = &query.candidates {
            planned.add(Origin::Candidates, Condition::Ids(candidates.clone()), Effect::Filter);
        }
        planned.exclude(
            Origin::BlockedWords,
            evidence.blocked.as_deref().cloned().unwrap_or_default(),
        );
        for (origin, ids) in self.excluded_items(history) {
            let copies = self.duplicates_of(&ids, evidence);
            planned.exclude(origin, ids);
            copies.into_iter().for_each(|copies| planned.add(origin, copies, Effect::Exclude));
        }
        for (origin, exclusion) in (0..).map(Origin::Exclude).zip(query.exclude.iter().flatten()) {
            if let Some(property) = &exclusion.property {
                let touches = history.since(&exclusion.event, exclusion.since(self.now));
                let labels: BTreeSet<_> =
                    touches.iter().flat_map(|touch| evidence.labels(touch, property)).collect();
                planned.add(origin, Condition::of_labels(property, labels), Effect::Exclude);
            }
        }
        for (condition, factor) in
            self.fatigue().iter().flat_map(|fatigue| fatigue.multipliers(evidence))
        {
            planned.add(Origin::Fatigue, condition, Effect::Boost(factor));
        }
        planned
    }

    /// The items that the query or the user's history rules out, by the key that does so.
    pub(super) fn excluded_items(
        &self,
        history: &History,
    ) -> impl Iterator<Item = (Origin, Vec<ItemId>)> {
        let query = &*self.query;
        let blacklisted = self.settings.blacklist_events.iter().flat_map(|event| history.of(event));
        let named = [
            (Origin::BlacklistEvents, blacklisted.map(Touch::item).collect()),
            (Origin::BlacklistItems, query.blacklist_items.clone().unwrap_or_default()),
            (Origin::ItemSet, query.item_set.clone().unwrap_or_default()),
            (Origin::ReturnSelf, Vec::from_iter(self.excluded_item().cloned())),
        ];
        let touched = query.exclude.iter().flatten().map(|exclusion| {
            history
                .since(&exclusion.event, exclusion.since(self.now))
                .iter()
                .map(Touch::item)
                .collect()
        });
        named.into_iter().chain((0..).map(Origin::Exclude).zip(touched))
    }

    /// What holds of the near-duplicates of these items, if they can have any.
    fn duplicates_of(&self, ids: &[ItemId], evidence: &Evidence) -> Option<Condition> {
        self.settings.duplicates.as_ref()?;
        let described = ids.iter().filter_map(|id| evidence.described.get(id));
        let groups: BTreeSet<_> = described.flat_map(|item| item.labels(GROUPS)).collect();
        (!groups.is_empty()).then(|| Condition::of_labels(GROUPS, groups))
    }

    /// The query's own item, unless it may be a result.
    pub(super) fn excluded_item(&self) -> Option<&ItemId> {
        self.query
            .item
            .as_ref()
            .filter(|_| !self.query.return_self.unwrap_or(self.settings.return_self))
    }

    /// Where the subject of `sameAs` is unknown or lacks the property, no item matches.
    fn condition(&self, rule: &Rule, item: Option<&ItemId>, evidence: &Evidence) -> Condition {
        let (query, property) = (&*self.query, rule.name.clone());
        let texts = |value: Option<&serde_json::Value>| {
            value.into_iter().flat_map(texts_of).map(Cow::into_owned).collect()
        };
        let values = match &rule.test {
            Test::Range(span) => {
                return Condition::Range {
                    property,
                    scale: span.scale,
                    bounds: span.bounds(self.now),
                };
            }
            Test::Values(values) => values.clone(),
            Test::SameAs { subject, property } => match (subject, property) {
                (Subject::User, None) => query.user.iter().map(|id| id.as_str().into()).collect(),
                (Subject::Item, None) => item.iter().map(|id| id.as_str().into()).collect(),
                (Subject::User, Some(name)) => texts(evidence.history.properties().get(name)),
                (Subject::Item, Some(name)) => texts(
                    evidence.item(item).and_then(|own| own.item.properties.get(name)).as_ref(),
                ),
            },
        };
        Condition::Values { property, values }
    }

    fn engine_backfills(&self) -> bool {
        self.settings.recs_model != RecsModel::CollabFiltering
    }

    /// Which items get their prior, given the user's contribution.
    fn prior(&self, Contribution { terms, bias, .. }: &Contribution) -> Prior {
        let user_counts = !terms.is_empty() && matches!(bias.effect(), Effect::Boost(_));
        let needs_a_match = !self.query.backfill.unwrap_or(self.engine_backfills());
        match self.settings.weighting {
            Weighting::Learned if user_counts && needs_a_match => Prior::OfMatches,
            Weighting::Learned if user_counts => Prior::OfAll,
            _ => Prior::Ignored,
        }
    }
}

impl Planned {
    fn exclude(&mut self, origin: Origin, ids: Vec<ItemId>) {
        if !ids.is_empty() {
            self.add(origin, Condition::Ids(ids), Effect::Exclude);
        }
    }

    fn add(&mut self, origin: Origin, condition: Condition, effect: Effect) {
        let Self { plan, origins, .. } = self;
        match effect {
            Effect::Filter => {
                plan.must.push(condition);
                origins.must.push(origin);
            }
            Effect::Exclude => {
                plan.must_not.push(condition);
                origins.must_not.push(origin);
            }
            Effect::Boost(factor) => {
                plan.multipliers.push((condition, factor));
                origins.multipliers.push(origin);
            }
        }
    }

    /// Applies each source's bias to its terms, and returns those that score; the others filter.
    /// All together they stay within the limit on terms.
    fn combine(&mut self, sources: [Contribution; 3]) -> Vec<WeightedTerm> {
        let (mut should, mut room) = (Vec::new(), limits::PLAN_TERMS);
        let share = room / sources.iter().filter(|source| !source.terms.is_empty()).count().max(1);
        for Contribution { source, mut terms, bias } in
            sources.into_iter().filter(|source| !source.terms.is_empty())
        {
            match bias.effect() {
                Effect::Exclude => {}
                Effect::Filter => {
                    terms::keep_strongest(&mut terms, share, |term| term.weight);
                    room -= terms.len();
                    let terms = terms.into_iter().map(|weighted| weighted.term).collect();
                    self.add(Origin::Bias(source), Condition::Terms(terms), Effect::Filter);
                }
                Effect::Boost(factor) => {
                    should.extend(terms.into_iter().map(|WeightedTerm { term, weight }| {
                        let weight = (weight * factor).clamp(LEAST_WEIGHT, GREATEST_WEIGHT);
                        (WeightedTerm { term, weight }, source)
                    }));
                }
            }
        }
        terms::keep_strongest(&mut should, room, |(term, _)| term.weight);
        let (should, sources) = should.into_iter().unzip();
        self.origins.should = sources;
        should
    }
}
