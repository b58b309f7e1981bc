//! How many events an app has, by name and by day.

use foldhash::HashMap;
use indexmap::IndexMap;
use serde::Serialize;

use crate::base::time::{DAY, Millis, Time};
use crate::event::is_property_event;
use crate::store::{EventRun, Result, Store, StreamId};

/// The days that are listed.
const DAYS: i64 = 365;
/// Senders choose the names, so further ones are counted together.
const NAMES: usize = 100;
const OTHER_NAMES: &str = "(other names)";

/// The number of events on each day since 1970, in UTC.
type ByDay = HashMap<i64, u64>;

/// An app's events, counted.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Volume {
    /// The last day with a usage event, up to today. An old log thus still has something to show.
    pub last_day: Time,
    /// The most frequent first.
    pub names: Vec<NameVolume>,
    pub as_of: Time,
}

/// The events of one name.
#[derive(Clone, Debug, Serialize)]
pub struct NameVolume {
    pub name: String,
    /// Of all time.
    pub total: u64,
    /// On each day of the year that ends with the last day.
    pub daily: Vec<u64>,
}

impl Volume {
    /// Scans the stream.
    pub fn count(store: &Store, stream: StreamId, now: Millis) -> Result<Self> {
        let mut by_name = IndexMap::<String, ByDay, foldhash::fast::RandomState>::default();
        let mut count = |run: EventRun<'_, '_>| {
            let place = by_name.get_index_of(run.name).unwrap_or_else(|| {
                let name = if by_name.len() < NAMES { run.name } else { OTHER_NAMES };
                by_name.entry(name.into()).or_default();
                by_name.len() - 1
            });
            let by_day = &mut by_name[place];
            run.for_each(|record| *by_day.entry(record.time.div_euclid(DAY)).or_default() += 1)
        };
        store.scan_ahead(stream, |mut shards| {
            shards.try_for_each(|shard| shard.for_each_run(&mut count))
        })?;

        let today = now.div_euclid(DAY);
        let usage = by_name.iter().filter(|(name, _)| !is_property_event(name));
        let days = usage.flat_map(|(_, by_day)| by_day.keys().copied());
        let last = days.filter(|&day| day <= today).max().unwrap_or(today);
        let volume = |(name, by_day): (String, ByDay)| NameVolume {
            name,
            total: by_day.values().sum(),
            daily: (last + 1 - DAYS..=last).map(|day| *by_day.get(&day).unwrap_or(&0)).collect(),
        };
        let mut names = Vec::from_iter(by_name.into_iter().map(volume));
        names.sort_by(|a, b| (b.total, &a.name).cmp(&(a.total, &b.name)));
        Ok(Self { last_day: Time::utc(last * DAY), names, as_of: Time::utc(now) })
    }
}
