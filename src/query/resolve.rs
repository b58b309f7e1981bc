//! From a query, the engine's defaults and the evidence to a plan. Nothing here does I/O.

use std::ops::Range;

use super::{
    Condition, DateRange, History, Origin, Origins, Plan, Prior, Query, Scoring, Source,
    WeightedTerm, terms,
};
use crate::base::json::{Invalid, Object};
use crate::base::limits;
use crate::base::text::{nearest, quoted};
use crate::base::time::{Millis, Time};
use crate::config::{Bias, Effect, RecsModel, Rule, Settings, Weighting};
use crate::model::{Blend, Document, ItemId};

/// A query that has been checked against an engine.
#[derive(Clone, Debug)]
pub struct Request<'a> {
    pub query: &'a Query,
    pub settings: &'a Settings,
    /// The positions of the list to return.
    pub page: Range<usize>,
    dates: Vec<(Origin, Condition)>,
}

/// What is known of the query's user and item.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub history: History,
    /// `None` if the query names no item, or an unknown one.
    pub item: Option<Document>,
}

/// A plan, and where its parts came from.
#[derive(Clone, Debug)]
pub struct Planned {
    pub plan: Plan,
    pub origins: Origins,
}

impl<'a> Request<'a> {
    /// Checks the query. `now` is used unless it has a `currentDate`.
    pub fn new(query: &'a Query, settings: &'a Settings, now: Millis) -> Result<Self, Invalid> {
        let (from, num) = (query.from.unwrap_or(0), query.num.unwrap_or(settings.num));
        if from.saturating_add(num) > limits::PAGE_END {
            let problem = format!("from + num is above the limit of {}", limits::PAGE_END);
            return Err(Invalid::at("num", problem));
        }
        for (key, list) in
            [("itemSet", &query.item_set), ("blacklistItems", &query.blacklist_items)]
        {
            if list.as_ref().is_some_and(|list| list.len() > limits::LIST_LENGTH) {
                return Err(Invalid::at(
                    key,
                    format!("is longer than the limit of {}", limits::LIST_LENGTH),
                ));
            }
        }
        for (position, name) in query.event_names.iter().flatten().enumerate() {
            if !settings.indicator_names().any(|known| known == name) {
                let meant = quoted(nearest(name, settings.indicator_names()).unwrap_or_default());
                let problem =
                    format!("{} is not an indicator; the nearest one is {meant}", quoted(name));
                return Err(Invalid::at(format!("eventNames[{position}]"), problem));
            }
        }
        let request =
            Self { query, settings, page: from..from + num, dates: dates(query, settings, now)? };
        Rule::check_together(request.rules()).map_err(|problem| Invalid::at("fields", problem))?;
        Ok(request)
    }

    fn rules(&self) -> impl Iterator<Item = &'a Rule> + Clone + use<'a> {
        self.settings.rules.iter().chain(self.query.fields.iter().flatten())
    }

    /// The plan for the items that have evidence, up to the end of the page.
    pub fn plan(&self, evidence: Evidence, blend: Option<&Blend>) -> Planned {
        let Self { query, settings, .. } = *self;
        let mut planned = Planned::of_size(self.page.end);
        for (origin, condition) in self.dates.iter().cloned() {
            planned.add(origin, condition, Effect::Filter);
        }
        let origins = (0..settings.rules.len()).map(Origin::Rule).chain((0..).map(Origin::Field));
        for (rule, origin) in self.rules().zip(origins) {
            let condition =
                Condition::Values { property: rule.name.clone(), values: rule.values.clone() };
            planned.add(origin, condition, rule.bias.effect());
        }
        let item_set = query.item_set.as_deref().unwrap_or_default();
        let own_item =
            query.item.clone().filter(|_| !query.return_self.unwrap_or(settings.return_self));
        for (origin, ids) in [
            (Origin::BlacklistEvents, evidence.history.blacklisted),
            (Origin::BlacklistItems, query.blacklist_items.clone().unwrap_or_default()),
            (Origin::ItemSet, item_set.to_vec()),
            (Origin::ReturnSelf, Vec::from_iter(own_item)),
        ] {
            if !ids.is_empty() {
                planned.add(origin, Condition::Ids(ids), Effect::Exclude);
            }
        }

        let is_used = |&(signal, _): &(usize, _)| {
            query
                .event_names
                .as_ref()
                .is_none_or(|names| names.contains(&settings.indicators[signal].name))
        };
        let recent = evidence.history.recent.iter().map(Vec::as_slice).enumerate();
        let (user, user_bias) = (
            terms::of_user(recent.filter(is_used), blend),
            query.user_bias.unwrap_or(settings.user_bias),
        );
        let item = evidence.item.map(|item| terms::of_item(&item, blend)).unwrap_or_default();
        let prior = self.prior(&user, user_bias);
        let should = planned.combine([
            (Source::User, user, user_bias),
            (Source::Item, item, query.item_bias.unwrap_or(settings.item_bias)),
            (
                Source::ItemSet,
                terms::of_item_set(item_set, blend),
                query.item_set_bias.unwrap_or(Bias::NEUTRAL),
            ),
        ]);
        planned.plan.scoring = Scoring::Terms { should, prior };
        planned
    }

    fn prior(&self, terms: &[WeightedTerm], bias: Bias) -> Prior {
        let user_counts = !terms.is_empty() && matches!(bias.effect(), Effect::Boost(_));
        match (self.settings.weighting, self.settings.recs_model) {
            (Weighting::Learned, RecsModel::CollabFiltering) if user_counts => Prior::OfMatches,
            (Weighting::Learned, _) if user_counts => Prior::OfAll,
            _ => Prior::Ignored,
        }
    }

    /// The plan that fills the page after `plan` found these items, if one is due.
    pub fn backfill(
        &self,
        mut plan: Plan,
        found: impl ExactSizeIterator<Item = ItemId>,
    ) -> Option<Plan> {
        // Items that pass a filter of terms are collaborative results, although nothing scores them.
        let filters_by_terms =
            plan.must.iter().any(|condition| matches!(condition, Condition::Terms(_)));
        if found.len() >= plan.size
            || (self.settings.recs_model == RecsModel::CollabFiltering && !filters_by_terms)
        {
            return None;
        }
        plan.size -= found.len();
        if found.len() > 0 {
            plan.must_not.push(Condition::Ids(found.collect()));
        }
        Some(Plan { scoring: Scoring::Backfill, ..plan })
    }
}

impl Planned {
    fn of_size(size: usize) -> Self {
        let (must, must_not, multipliers) = Default::default();
        Self {
            plan: Plan { scoring: Scoring::Backfill, must, must_not, multipliers, size },
            origins: Origins::default(),
        }
    }

    fn add(&mut self, origin: Origin, condition: Condition, effect: Effect) {
        let Self { plan, origins } = self;
        match effect {
            Effect::Filter => (plan.must.push(condition), origins.must.push(origin)),
            Effect::Exclude => (plan.must_not.push(condition), origins.must_not.push(origin)),
            Effect::Boost(factor) => {
                (plan.multipliers.push((condition, factor)), origins.multipliers.push(origin))
            }
        };
    }

    /// Applies each source's bias to its terms, and returns those that score; the others filter.
    /// All together they stay within the limit on terms.
    fn combine(&mut self, sources: [(Source, Vec<WeightedTerm>, Bias); 3]) -> Vec<WeightedTerm> {
        let (mut should, mut room) = (Vec::new(), limits::PLAN_TERMS);
        let share = room / sources.iter().filter(|(_, terms, _)| !terms.is_empty()).count().max(1);
        for (source, mut terms, bias) in
            sources.into_iter().filter(|(_, terms, _)| !terms.is_empty())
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
                        (
                            WeightedTerm { term, weight: (weight * factor).clamp(1e-14, 1e15) },
                            source,
                        )
                    }))
                }
            }
        }
        terms::keep_strongest(&mut should, room, |(term, _)| term.weight);
        let (should, sources) = should.into_iter().unzip();
        self.origins.should = sources;
        should
    }
}

fn dates(
    query: &Query,
    settings: &Settings,
    now: Millis,
) -> Result<Vec<(Origin, Condition)>, Invalid> {
    let date = |place: &str, text: &Option<String>| {
        let text = text.as_deref().filter(|text| !text.is_empty());
        text.map(|text| Time::parse_date_field(place, text)).transpose()
    };
    let within =
        |property: &String, bounds| Condition::Dates { property: property.clone(), bounds };
    let now = date("currentDate", &query.current_date)?.unwrap_or(now);
    let mut conditions = Vec::new();
    conditions.extend(
        settings
            .available_date
            .iter()
            .map(|name| (Origin::AvailableDate, within(name, Millis::MIN..=now))),
    );
    conditions.extend(
        settings
            .expire_date
            .iter()
            .map(|name| (Origin::ExpireDate, within(name, now + 1..=Millis::MAX))),
    );
    if let Some(Object(DateRange { name, after, before })) = &query.date_range {
        let (after, before) = (date("dateRange.after", after)?, date("dateRange.before", before)?);
        if after.is_some() || before.is_some() {
            let unnamed =
                || Invalid::at("dateRange.name", "is required, since engine.json has no dateName");
            let name = name.as_ref().or(settings.date_name.as_ref()).ok_or_else(unnamed)?;
            let bounds =
                after.map_or(Millis::MIN, |t| t + 1)..=before.map_or(Millis::MAX, |t| t - 1);
            conditions.push((Origin::DateRange, within(name, bounds)));
        }
    }
    Ok(conditions)
}
