//! The values that order items of equal score.

use std::slice;

use crate::base::random;
use crate::base::time::Millis;
use crate::config::{Quality, RankingKind, Settings, Window};
use crate::content::Reception;
use crate::data_source::Log;
use crate::event::{dates_of, number_of};
use crate::model::{Code, Item, Ranks};

/// A rate starts from this many choices at the mean rate of all items.
const RATE_PRIOR: f64 = 3.0;

/// The values of the rankings that count events, for every code.
pub struct EventRanks(Vec<Vec<Option<f64>>>);

impl EventRanks {
    /// Counts the log's events, whose numbers `event_names` explains.
    pub fn count(
        log: &Log,
        event_names: &[String],
        codes: usize,
        settings: &Settings,
        now: Millis,
    ) -> Self {
        // The parts say how much each equal part of the window counts, oldest first.
        let count = |window: &Window, parts: &[i64]| {
            weighted_counts(log, event_names, codes, window, parts, now)
        };
        let values = |kind: &RankingKind| match kind {
            RankingKind::Popular(window) => count(window, &[1]),
            RankingKind::Trending(window) => count(window, &[-1, 1]),
            RankingKind::Hot(window) => count(window, &[1, -2, 1]),
            RankingKind::Rate { chosen, shown } => {
                let shown = Window { events: vec![shown.clone()], ..chosen.clone() };
                rates(&count(chosen, &[1]), &count(&shown, &[1]))
            }
            RankingKind::UserDefined { .. }
            | RankingKind::Newest { .. }
            | RankingKind::Random
            | RankingKind::Quality(_) => Vec::new(),
        };
        Self(settings.rankings.iter().map(|ranking| values(&ranking.kind)).collect())
    }

    /// An item's ranks, of which [`refresh`] fills in the rest.
    pub fn of(&self, code: Code, settings: &Settings) -> Ranks {
        let counted = self.0.iter().map(|values| values.get(code as usize).copied().flatten());
        std::iter::repeat_n(None, settings.rank_place(0)).chain(counted).collect()
    }
}

/// By code: what readers did in the window of a `quality` ranking.
pub fn receptions(
    log: &Log,
    event_names: &[String],
    codes: usize,
    quality: &Quality,
    now: Millis,
) -> Vec<Reception> {
    let Quality { chosen, shown, parts } = quality;
    let count = |events: &[String]| {
        let window = Window { events: events.into(), ..chosen.clone() };
        weighted_counts(log, event_names, codes, &window, &[1], now)
    };
    let complaints = count(slice::from_ref(&parts.complaint_event));
    let click_through = rates(&count(&chosen.events), &count(slice::from_ref(shown)));

    let end = chosen.end.unwrap_or(now);
    let window = chosen.duration.map_or(Millis::MIN, |duration| end - duration)..=end;
    let read = event_names.iter().position(|name| *name == parts.read_event);
    let mut readings = vec![(0.0, 0.0); codes];
    for event in log
        .events()
        .filter(|event| Some(event.event.into()) == read && window.contains(&event.time))
    {
        if let Some(seconds @ 0.0..) = event.value() {
            let (sum, count) = &mut readings[event.target as usize];
            (*sum, *count) = (*sum + f64::from(seconds), *count + 1.0);
        }
    }
    let reception = |(code, (sum, count)): (usize, (f64, f64))| Reception {
        complaints: complaints[code].unwrap_or(0.0),
        mean_seconds: (count > 0.0).then(|| sum / count),
        click_through: click_through[code],
    };
    readings.into_iter().enumerate().map(reception).collect()
}

/// A target with no event in the window has no value.
fn weighted_counts(
    log: &Log,
    event_names: &[String],
    codes: usize,
    window: &Window,
    parts: &[i64],
    now: Millis,
) -> Vec<Option<f64>> {
    let counts: Vec<bool> = event_names.iter().map(|name| window.events.contains(name)).collect();
    let events = || log.events().filter(|event| counts[event.event as usize]);
    let end = window.end.unwrap_or(now);
    let start = match window.duration {
        Some(duration) => end - duration,
        None => events().map(|event| event.time).min().unwrap_or(end),
    };
    let mut values = vec![None; codes];
    for event in events().filter(|event| (start..=end).contains(&event.time)) {
        let part = ((event.time - start) * parts.len() as i64 / (end - start).max(1)) as usize;
        *values[event.target as usize].get_or_insert(0.0) +=
            parts[part.min(parts.len() - 1)] as f64;
    }
    values
}

/// Choices for each showing, drawn towards the mean. What was never shown has no rate.
fn rates(chosen: &[Option<f64>], shown: &[Option<f64>]) -> Vec<Option<f64>> {
    let counts = || {
        chosen
            .iter()
            .zip(shown)
            .map(|(chosen, &shown)| Some((chosen.unwrap_or(0.0).min(shown?), shown?)))
    };
    let (choices, showings) =
        counts().flatten().fold((0.0, 0.0), |sums, own| (sums.0 + own.0, sums.1 + own.1));
    let prior_showings = RATE_PRIOR * showings / f64::max(choices, 1.0);
    counts()
        .map(|own| own.map(|(chosen, shown)| (chosen + RATE_PRIOR) / (shown + prior_showings)))
        .collect()
}

/// Sets the ranks that follow from the item alone, and so can change between trainings.
pub fn refresh(id: &str, item: &mut Item, settings: &Settings) {
    item.ranks.resize(settings.rank_count(), None);
    let (by_prior, named) = item.ranks.split_at_mut(settings.rank_place(0));
    by_prior.fill(Some(item.prior.get().into()));
    for (position, (rank, ranking)) in (0..).zip(named.iter_mut().zip(&settings.rankings)) {
        match &ranking.kind {
            RankingKind::UserDefined { property } => {
                *rank = item.properties.get(property).as_ref().and_then(number_of);
            }
            RankingKind::Newest { property } => {
                *rank = item
                    .properties
                    .get(property)
                    .iter()
                    .flat_map(dates_of)
                    .max()
                    .map(|date| date as f64);
            }
            RankingKind::Random => {
                *rank = Some(random::unit(settings.seed.wrapping_add(position), id.as_bytes()))
            }
            RankingKind::Popular(_)
            | RankingKind::Trending(_)
            | RankingKind::Hot(_)
            | RankingKind::Rate { .. }
            | RankingKind::Quality(_) => {}
        }
    }
}
