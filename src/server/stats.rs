//! The counts behind `/stats.json`. They live in memory, and start again with the server.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};

use crate::base::time::{Millis, Time};
use crate::event::Event;

const HOUR: Millis = 3_600_000;
/// Further kinds of event count in an app's total only, so that memory stays bounded.
const KINDS_PER_APP: usize = 10_000;

/// What events are counted by.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Counted {
    entity_type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    target_entity_type: Option<String>,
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

    fn report(&self, app: i64) -> Value {
        let counts = self.by_app.get(&app);
        let kinds = counts.iter().flat_map(|counts| &counts.by_kind);
        let created = json!({"intValue": 201, "reason": "Created"});
        json!({
            "startTime": Time::utc(self.start),
            "basic": kinds.map(|(kind, count)| json!({"key": kind, "value": count})).collect::<Vec<_>>(),
            "statusCode": Vec::from_iter(counts.map(|counts| json!({"key": created, "value": counts.total}))),
        })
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

    pub fn report(&self, app: i64, now: Millis) -> Value {
        let mut periods = self.0.lock();
        periods.advance(now);
        let mut previous = periods.previous_hour.report(app);
        previous["endTime"] = json!(Time::utc(periods.current_hour.start));
        json!({
            "time": Time::utc(now),
            "currentHour": periods.current_hour.report(app),
            "prevHour": previous,
            "longLive": periods.lifetime.report(app),
        })
    }
}
