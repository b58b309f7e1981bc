//! The parameters of `GET /events.json`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::json::Invalid;
use crate::base::limits::LISTED_EVENTS;
use crate::base::time::Time;
use crate::store::{EventFilter, Grant, Order};

const DEFAULT_LIMIT: usize = 20;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Search {
    /// Only events from this time on. It has a date, `T`, a time with seconds, and a zone.
    #[schemars(example = &"2026-03-05T10:20:30Z")]
    start_time: Option<String>,
    /// Only events before this time.
    until_time: Option<String>,
    /// Only events with this kind of subject.
    entity_type: Option<String>,
    /// Only events with this subject. Unless `entityType` is given too, the whole channel is
    /// scanned.
    entity_id: Option<String>,
    /// Only events of this name.
    event: Option<String>,
    /// Only events with this kind of target.
    target_entity_type: Option<String>,
    /// Only events with this target.
    target_entity_id: Option<String>,
    /// The most events to return, or -1 for all.
    #[schemars(with = "Option<i64>", range(min = -1, max = LISTED_EVENTS), extend("default" = DEFAULT_LIMIT))]
    limit: Option<String>,
    /// Put the newest first. This needs `entityType` and `entityId`.
    #[schemars(with = "Option<bool>")]
    reversed: Option<String>,
}

impl Search {
    /// A key that is limited to some events finds only those.
    pub fn into_filter(self, grant: &Grant) -> Result<EventFilter, Invalid> {
        // The plus of a zone arrives as a space unless the client escaped it.
        let time = |name, text: Option<String>| {
            text.map(|text| {
                Time::parse_field(name, &text.replace(' ', "+")).map(|time| time.millis)
            })
            .transpose()
        };
        let limit = match self.limit.as_deref() {
            None => Some(DEFAULT_LIMIT),
            Some("-1") => None,
            Some(text) => Some(
                text.parse().ok().filter(|&limit| limit <= LISTED_EVENTS).ok_or_else(|| {
                    Invalid::at(
                        "limit",
                        format!("must be a whole number up to {LISTED_EVENTS}, or -1 for all"),
                    )
                })?,
            ),
        };
        let order = match self.reversed.map(|text| text.to_lowercase().parse()) {
            None | Some(Ok(false)) => Order::OldestFirst,
            Some(Ok(true)) if self.entity_type.is_some() && self.entity_id.is_some() => {
                Order::NewestFirst
            }
            Some(Ok(true)) => {
                return Err(Invalid::at("reversed", "needs both entityType and entityId"));
            }
            Some(Err(_)) => return Err(Invalid::at("reversed", "must be true or false")),
        };
        let names = match self.event {
            Some(name) => Some(Vec::from_iter(grant.allows(&name).then_some(name))),
            None => grant.only_events().map(<[_]>::to_vec),
        };
        Ok(EventFilter {
            start: time("startTime", self.start_time)?,
            until: time("untilTime", self.until_time)?,
            entity_kind: self.entity_type,
            entity_id: self.entity_id,
            names,
            target_kind: self.target_entity_type,
            target_id: self.target_entity_id,
            order,
            limit,
        })
    }
}
