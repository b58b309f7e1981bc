//! What a summary says of the events: those that were read, and those that were dropped.

use std::cmp::Reverse;
use std::fmt::Display;
use std::ops::Range;

use super::Summary;
use crate::base::parallel::map_blocks;
use crate::base::text::{counted, nearest, quoted};
use crate::config::{Baskets, Indicator, IndicatorSource, Settings};
use crate::data_source::{Interaction, Log, TrainingData, Unread};
use crate::preparator::Prepared;

/// Unnamed events that are listed one by one.
const LISTED_EVENTS: usize = 5;

/// Counts for each indicator, over some of the users.
struct Census {
    events: Vec<usize>,
    users: Vec<usize>,
    /// By indicator, and then by code.
    is_target: Vec<bool>,
}

impl Census {
    fn of(log: &Log, users: Range<usize>, indicators: usize, codes: usize) -> Self {
        let mut census = Self {
            events: vec![0; indicators],
            users: vec![0; indicators],
            is_target: vec![false; indicators * codes],
        };
        let mut last_user = vec![usize::MAX; indicators];
        for user in users {
            for event in log.user(user).iter().filter(|event| (event.event as usize) < indicators) {
                let number = event.event as usize;
                census.events[number] += 1;
                census.users[number] +=
                    usize::from(std::mem::replace(&mut last_user[number], user) != user);
                census.is_target[number * codes + event.target as usize] = true;
            }
        }
        census
    }
}

impl Summary {
    pub(in crate::engine) fn describe_data(&mut self, data: &TrainingData, settings: &Settings) {
        self.count_events(data);
        let unseen =
            self.indicators.iter().zip(&settings.indicators).filter(|(read, _)| read.events == 0);
        self.warnings.extend(unseen.map(|(_, indicator)| why_empty(indicator, &data.unread)));
        self.warn_of_empty_methods(data, settings);
        if let Some(baskets) = &settings.baskets {
            self.describe_baskets(data.baskets.user_count(), baskets);
        }
        self.describe_unread(&data.unread);
    }

    fn count_events(&mut self, data: &TrainingData) {
        let (indicators, codes) = (self.indicators.len(), data.dictionary.len());
        let block = data.log.user_count().div_ceil(rayon::current_num_threads()).max(1);
        let parts = map_blocks(
            data.log.user_count(),
            block,
            || (),
            |(), users| Census::of(&data.log, users, indicators, codes),
        );
        for (number, indicator) in self.indicators.iter_mut().enumerate() {
            indicator.events = parts.iter().map(|part| part.events[number]).sum();
            indicator.users = parts.iter().map(|part| part.users[number]).sum();
            indicator.items = (0..codes)
                .filter(|&code| parts.iter().any(|part| part.is_target[number * codes + code]))
                .count();
        }
    }

    fn warn_of_empty_methods(&mut self, data: &TrainingData, settings: &Settings) {
        for (property, _) in data.item_terms.iter().filter(|(_, terms)| terms.nnz() == 0) {
            self.warnings.push(format!(
                "no item has the property {}, so its signal is empty",
                quoted(&property.name)
            ));
        }
        for method in &settings.methods {
            let is_rated = |event: &Interaction| {
                event.event as usize == method.indicator && event.value().is_some()
            };
            if let Some((event, property)) = settings.ratings_of(method)
                && !data.log.events().any(is_rated)
            {
                let [event, property, signal] = [event, property, &method.name].map(quoted);
                self.warnings.push(format!(
                    "no {event} event has a number in {property}, so the signal {signal} is empty"
                ));
            }
        }
    }

    fn describe_baskets(&mut self, count: usize, Baskets { property, .. }: &Baskets) {
        if count > 0 {
            self.notes.push(format!("found {} of two or more events", counted(count, "basket")));
        } else {
            self.warnings.push(format!(
                "no two events of one user share a {}, so there are no baskets, and item sets get \
                 only backfill",
                quoted(property)
            ));
        }
    }

    fn describe_unread(&mut self, unread: &Unread) {
        let mut unnamed: Vec<_> = unread.unnamed.iter().collect();
        unnamed.sort_by_key(|(_, count)| Reverse(**count));
        for &(name, &count) in unnamed.iter().take(LISTED_EVENTS) {
            self.note_dropped(
                count,
                "event",
                format_args!("named {}, which is not an indicator", quoted(name)),
            );
        }
        let others = unnamed.iter().skip(LISTED_EVENTS).map(|(_, count)| **count).sum();
        self.note_dropped(others, "event", "of other names that are not indicators");
        self.note_dropped(unread.not_user_to_item, "event", "not from a \"user\" to an \"item\"");
        self.note_dropped(unread.outside_window, "event", "older than the eventWindow");
        self.note_dropped(unread.duplicates, "event", "that repeat another (removeDuplicates)");
    }

    pub(in crate::engine) fn describe_prepared(
        &mut self,
        data: &TrainingData,
        prepared: &Prepared,
        settings: &Settings,
    ) {
        let primary = quoted(&settings.primary().name);
        let (buyers, minimum) = (self.indicators[0].users, settings.min_events_per_user);
        let kept = prepared.users.iter().map(|&user| data.log.user(user as usize).len());
        let events = counted(data.log.event_count() - kept.sum::<usize>(), "event");
        let reason = match buyers - prepared.users.len() {
            0 => format!("with no {primary} event"),
            _ => format!("with fewer than {minimum} {primary} events (minEventsPerUser)"),
        };
        let users = data.log.user_count() - prepared.users.len();
        self.note_dropped(
            users,
            "user",
            format_args!("{reason}, from cross-occurrence ({events})"),
        );
        for (indicator, &removed) in settings.indicators.iter().zip(&prepared.sampled_away) {
            let (name, cap) = (quoted(&indicator.name), indicator.max_items_per_user);
            self.note_dropped(
                removed,
                "user-item pair",
                format_args!("of {name}, by the sampling cap of {cap}"),
            );
        }

        if prepared.users.is_empty() {
            let warning = format!(
                "no user has {minimum} {primary} events, so every list is backfill; lower \
                 minEventsPerUser"
            );
            return self.warnings.push(warning);
        }
        for (indicator, matrix) in self.indicators.iter().zip(&prepared.matrices) {
            if indicator.events > 0 && matrix.nnz() == 0 {
                self.warnings.push(format!(
                    "the indicator {} shares no users with {primary}; check that both use the \
                     same user ids",
                    quoted(&indicator.name)
                ));
            }
        }
    }

    fn note_dropped(&mut self, count: usize, noun: &str, reason: impl Display) {
        if count > 0 {
            self.dropped.push(format!("{} {reason}", counted(count, noun)));
        }
    }
}

/// The warning for an indicator without events.
fn why_empty(Indicator { name, source, .. }: &Indicator, unread: &Unread) -> String {
    let other = nearest(name, unread.unnamed.keys().map(String::as_str)).map(quoted);
    match (quoted(name), source, other) {
        (name, IndicatorSource::UserProperty(property), _) => format!(
            "no user with events has a $set of {}, so the indicator {name} is empty",
            quoted(property)
        ),
        (name, IndicatorSource::Events, Some(other)) => {
            format!("the indicator {name} has no events; the app does have {other}")
        }
        (name, IndicatorSource::Events, None) => format!("the indicator {name} has no events"),
    }
}
