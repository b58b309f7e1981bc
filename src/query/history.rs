//! Which of a user's events a query needs.

use crate::config::Settings;
use crate::model::{ItemId, Touch};

/// The events to read for a user, worked out once per model.
#[derive(Clone, Debug)]
pub struct HistoryNeeds {
    /// Each indicator's event and then the other blacklist events, with how many of the newest.
    pub events: Vec<(String, usize)>,
}

/// A user's part in a query.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// For each indicator, its newest events, newest first. Empty without a user.
    pub recent: Vec<Vec<Touch>>,
    /// The targets of all blacklist events, however old.
    pub blacklisted: Vec<ItemId>,
}

impl HistoryNeeds {
    /// What queries to this engine need.
    pub fn of(settings: &Settings) -> Self {
        let mut events: Vec<_> =
            settings.indicators.iter().map(|i| (i.name.clone(), i.max_query_events)).collect();
        for name in &settings.blacklist_events {
            match events.iter_mut().find(|(known, _)| known == name) {
                Some((_, limit)) => *limit = usize::MAX,
                None => events.push((name.clone(), usize::MAX)),
            }
        }
        Self { events }
    }

    /// Makes a history of what was read for each of the events, newest first.
    pub fn assemble(&self, settings: &Settings, mut found: Vec<Vec<Touch>>) -> History {
        let mut blacklisted = Vec::new();
        for ((name, _), touches) in self.events.iter().zip(&found) {
            if settings.blacklist_events.contains(name) {
                blacklisted.extend(touches.iter().map(|touch| ItemId::from(touch.target.as_str())));
            }
        }
        found.truncate(settings.indicators.len());
        for (touches, indicator) in found.iter_mut().zip(&settings.indicators) {
            touches.truncate(indicator.max_query_events);
        }
        History { recent: found, blacklisted }
    }
}
