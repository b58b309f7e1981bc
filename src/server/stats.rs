//! The counts behind `/stats.json`. They live in memory, and start again with the server.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;

use crate::base::time::{Millis, Time};
use crate::event::Event;

const HOUR: Millis = 3_600_000;
/// Further kinds of event count in an app's total only, so that memory stays bounded.
const KINDS_PER_APP: usize = 10_000;

/// What events are counted by.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Counted {
    /// The kind of their subject.
    entity_type: String,
    /// The kind of their target, if they have one.
    #[serde(skip_serializing_if = "Option::is_none")]
    target_entity_type: Option<String>,
    /// Their name.
    event: String,
}

impl Counted {
    pub fn of(event: &Event<'_>) -> Self {
        Self {
            entity_type: event.entity.kind.to_string(),
            target_entity_type: event.target.as_ref().map(|target| target.kind.to_string()),
            event: event.name.to_string(),
        }
    }
}

/// An app's accepted events, as this server has counted them.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Stats")]
pub struct Report {
    /// Now.
    time: Time,
    /// Since the hour began.
    current_hour: PeriodReport,
    /// In the hour before.
    prev_hour: PeriodReport,
    /// Since the server started.
    long_live: PeriodReport,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct PeriodReport {
    /// When the period began.
    start_time: Time,
    /// The events of each kind.
    basic: Vec<Count<Counted>>,
    /// All events, under the status 201.
    status_code: Vec<Count<Status>>,
    /// When it ended, if it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    end_time: Option<Time>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Count<K> {
    /// What the events have in common.
    key: K,
    /// Their number.
    value: u64,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Status {
    /// The HTTP status.
    int_value: u16,
    /// Its name.
    reason: &'static str,
}

#[derive(Default)]
struct Counts {
    by_kind: BTreeMap<Counted, u64>,
    total: u64,
}

#[derive(Default)]
struct Period {
    start: Millis,
    by_app: BTreeMap<i64, Counts>,
}

struct Periods {
    current_hour: Period,
    previous_hour: Period,
    lifetime: Period,
}

pub struct Stats(Mutex<Periods>);

impl Period {
    fn starting(start: Millis) -> Self {
        Self { start, ..Self::default() }
    }

    fn count(&mut self, app: i64, kind: &Counted) {
        let counts = self.by_app.entry(app).or_default();
        counts.total += 1;
        if let Some(count) = counts.by_kind.get_mut(kind) {
            *count += 1;
        } else if counts.by_kind.len() < KINDS_PER_APP {
            counts.by_kind.insert(kind.clone(), 1);
        }
    }

    fn report(&self, app: i64) -> PeriodReport {
        let counts = self.by_app.get(&app);
        let kinds = counts.iter().flat_map(|counts| &counts.by_kind);
        let key = Status { int_value: 201, reason: "Created" };
        PeriodReport {
            start_time: Time::utc(self.start),
            basic: kinds.map(|(kind, &value)| Count { key: kind.clone(), value }).collect(),
            status_code: Vec::from_iter(counts.map(|counts| Count { key, value: counts.total })),
            end_time: None,
        }
    }
}

impl Periods {
    fn advance(&mut self, now: Millis) {
        let hour = now - now.rem_euclid(HOUR);
        if hour != self.current_hour.start {
            let ended = std::mem::replace(&mut self.current_hour, Period::starting(hour));
            self.previous_hour =
                if ended.start == hour - HOUR { ended } else { Period::starting(hour - HOUR) };
        }
    }
}

impl Stats {
    pub fn new(now: Millis) -> Self {
        let (current_hour, previous_hour) = Default::default();
        Self(Mutex::new(Periods { current_hour, previous_hour, lifetime: Period::starting(now) }))
    }

    pub fn count(&self, app: i64, events: Vec<Counted>, now: Millis) {
        let mut periods = self.0.lock();
        periods.advance(now);
        for kind in &events {
            periods.current_hour.count(app, kind);
            periods.lifetime.count(app, kind);
        }
    }

    pub fn report(&self, app: i64, now: Millis) -> Report {
        let mut periods = self.0.lock();
        periods.advance(now);
        let end_time = Some(Time::utc(periods.current_hour.start));
        Report {
            time: Time::utc(now),
            current_hour: periods.current_hour.report(app),
            prev_hour: PeriodReport { end_time, ..periods.previous_hour.report(app) },
            long_live: periods.lifetime.report(app),
        }
    }
}
