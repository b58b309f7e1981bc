//! A query that has been checked against an engine.

use std::borrow::Cow;
use std::ops::Range;

use super::check::{self, Subjects};
use super::{Condition, DateRange, Origin, Part, Query};
use crate::base::json::{Invalid, Object};
use crate::base::limits;
use crate::base::time::{Millis, Time};
use crate::config::{Field, Rule, Settings};
use crate::event::{Scale, check_usage_event};
use crate::model::ItemId;

/// A query that can be answered.
#[derive(Clone, Debug)]
pub struct Request<'a> {
    pub query: Cow<'a, Query>,
    pub settings: &'a Settings,
    /// The positions of the list to return.
    pub page: Range<usize>,
    /// The query's `currentDate`, or else the clock.
    pub now: Millis,
    /// What the list is put together from. Empty if one plan gives it as it is.
    pub parts: Vec<Part<'a>>,
    pub(super) dates: Vec<(Origin, Condition)>,
    pub(super) leading_rank: Option<usize>,
    /// Of the events in the query's `history`.
    pub(super) visit_times: Vec<Millis>,
    /// For a part of a query that has an item.
    pub(super) whole: Option<Whole>,
}

/// What keeps the rules that a part inherits the same, when the part asks about another item.
#[derive(Clone, Debug)]
pub(super) struct Whole {
    pub item: ItemId,
    /// Where in the part's `fields` the inherited ones start.
    pub first_field: usize,
}

impl<'a> Request<'a> {
    /// Checks a query whose scenario, if it names one, has been applied.
    pub fn new(query: &'a Query, settings: &'a Settings, clock: Millis) -> Result<Self, Invalid> {
        let user = query.user.is_some() || query.history.is_some() || query.scenario.is_some();
        let subjects = Subjects { user, item: query.item.is_some() };
        query.check(settings, subjects)?;
        let mut request = Self::of_checked(Cow::Borrowed(query), settings, clock)?;
        request.parts = request.find_parts(subjects, clock)?;
        Ok(request)
    }

    /// A request without parts.
    pub(super) fn of_checked(
        query: Cow<'a, Query>,
        settings: &'a Settings,
        clock: Millis,
    ) -> Result<Self, Invalid> {
        let (from, num) = (query.from.unwrap_or(0), query.num.unwrap_or(settings.num));
        if from.saturating_add(num) > limits::PAGE_END {
            let problem = format!("from + num is above the limit of {}", limits::PAGE_END);
            return Err(Invalid::at("num", problem));
        }
        let now = date("currentDate", &query.current_date)?.unwrap_or(clock);
        let rankings = || settings.rankings.iter().map(|ranking| ranking.name.as_str());
        let ranking =
            query.rank_by.as_ref().map(|name| check::find("rankBy", name, "a ranking", rankings()));
        let request = Self {
            settings,
            page: from..from + num,
            now,
            parts: Vec::new(),
            dates: dates(&query, settings, now)?,
            leading_rank: ranking.transpose()?.map(|place| settings.rank_place(place)),
            visit_times: visit_times(&query, now)?,
            whole: None,
            query,
        };
        Rule::check_together(request.rules().map(|(_, rule)| rule))
            .map_err(|problem| Invalid::at("fields", problem))?;
        Ok(request)
    }

    /// The engine's rules and the query's, of those that are active now.
    pub(super) fn rules(&self) -> impl Iterator<Item = (Origin, &Rule)> + Clone {
        let fields = self.query.fields.iter().flatten().map(|Field(rule)| rule);
        let of_engine = (0..).map(Origin::Rule).zip(&self.settings.rules);
        of_engine
            .chain((0..).map(Origin::Field).zip(fields))
            .filter(|(_, rule)| rule.active.contains(&self.now))
    }

    /// The item that a rule means by `sameAs`.
    pub(super) fn item_of(&self, rule: Origin) -> Option<&ItemId> {
        match (&self.whole, rule) {
            (Some(whole), Origin::Field(place)) if place >= whole.first_field => Some(&whole.item),
            (Some(whole), Origin::Rule(_)) => Some(&whole.item),
            _ => self.query.item.as_ref(),
        }
    }

    /// The events that count as a choice: those named, or else the indicators' but for `shown`.
    pub(super) fn chosen_events<'b>(
        &'b self,
        named: &'b Option<Vec<String>>,
        shown: &str,
    ) -> Vec<&'b str> {
        match named {
            Some(names) => names.iter().map(String::as_str).collect(),
            None => self.settings.indicator_events().filter(|name| *name != shown).collect(),
        }
    }
}

fn date(place: &str, text: &Option<String>) -> Result<Option<Millis>, Invalid> {
    let text = text.as_deref().filter(|text| !text.is_empty());
    text.map(|text| Time::parse_date_field(place, text)).transpose()
}

/// An event without a time gets that of the next one, so that the order of the list holds.
fn visit_times(query: &Query, now: Millis) -> Result<Vec<Millis>, Invalid> {
    let visits = query.history.as_deref().unwrap_or_default();
    let (mut times, mut next) = (vec![now; visits.len()], now);
    for (position, visit) in visits.iter().enumerate().rev() {
        let time =
            check_usage_event("event", &visit.event).and_then(|()| date("time", &visit.time));
        next = time.map_err(|error| error.inside(&format!("history[{position}]")))?.unwrap_or(next);
        times[position] = next;
    }
    Ok(times)
}

fn dates(
    query: &Query,
    settings: &Settings,
    now: Millis,
) -> Result<Vec<(Origin, Condition)>, Invalid> {
    let within = |property: &String, bounds| Condition::Range {
        property: property.clone(),
        scale: Scale::Date,
        bounds,
    };
    let mut conditions = Vec::new();
    for (origin, name, bounds) in [
        (Origin::AvailableDate, &settings.available_date, Millis::MIN..=now),
        (Origin::ExpireDate, &settings.expire_date, now + 1..=Millis::MAX),
    ] {
        conditions.extend(name.as_ref().map(|name| (origin, within(name, bounds))));
    }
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
