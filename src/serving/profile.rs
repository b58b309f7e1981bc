//! A user's interests, by the values of the items that they acted on.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use schemars::JsonSchema;
use serde::Serialize;

use crate::base::time::{DAY, Millis};
use crate::config::Settings;
use crate::content::GROUPS;
use crate::event::labels_of;
use crate::model::{Label, Touch, UserId};
use crate::query::Evidence;

const SHORT_HALF_LIFE: Millis = DAY;
const LONG_HALF_LIFE: Millis = 90 * DAY;
/// What another indicator's event counts, where the primary one counts one.
const SECONDARY_WEIGHT: f64 = 0.3;
/// Lesser shares are left out.
const LEAST_SCORE: f64 = 1e-3;

/// The answer of `GET /profile.json`.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Profile {
    /// The user's id.
    pub user: UserId,
    /// The number of events behind it.
    pub events: usize,
    /// For each property, its values from the strongest down. The last days count most.
    pub short_term: Interests,
    /// The same, with events that fade over months.
    pub long_term: Interests,
}

/// For each property, its values from the strongest down.
pub type Interests = BTreeMap<String, Vec<Interest>>;

/// One value of a property.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Interest {
    /// The value, as text.
    #[schemars(with = "String")]
    pub value: Label,
    /// The share of the user's events that were on items with this value.
    pub score: f32,
}

impl Profile {
    /// The `num` strongest values of one property, or of each. Ages count from the user's last
    /// event, so that a profile does not fade while they are away.
    pub fn of(
        user: UserId,
        evidence: &Evidence,
        settings: &Settings,
        property: Option<&str>,
        num: usize,
    ) -> Self {
        let weighted = |(number, event): (usize, &str)| {
            let weight = if number == 0 { 1.0 } else { SECONDARY_WEIGHT };
            evidence.history.telling(event).iter().map(move |touch| (touch, weight))
        };
        let on_an_item = |(touch, weight): (&Touch, f64)| {
            Some((touch.time, weight, evidence.described.get(touch.target.as_str())?.unpack()))
        };
        let events: Vec<_> = settings
            .indicator_events()
            .enumerate()
            .flat_map(weighted)
            .filter_map(on_an_item)
            .collect();
        let last = events.iter().map(|(time, ..)| *time).max().unwrap_or_default();
        let interests = |half_life: Millis| {
            let (mut sums, mut total) = (BTreeMap::<&str, HashMap<Label, f64>>::new(), 0.0);
            for (time, weight, properties) in &events {
                let weight = weight * ((time - last) as f64 / half_life as f64).exp2();
                total += weight;
                for (name, value) in properties.iter().filter(|(name, _)| {
                    *name != GROUPS && property.is_none_or(|only| only == *name)
                }) {
                    for label in labels_of(value).collect::<HashSet<_>>() {
                        *sums.entry(name).or_default().entry(label.into()).or_default() += weight;
                    }
                }
            }
            sums.into_iter()
                .map(|(name, sums)| (name.into(), strongest(sums, total, num)))
                .collect()
        };
        Self {
            user,
            events: events.len(),
            short_term: interests(SHORT_HALF_LIFE),
            long_term: interests(LONG_HALF_LIFE),
        }
    }
}

fn strongest(sums: HashMap<Label, f64>, total: f64, num: usize) -> Vec<Interest> {
    let notable = sums.into_iter().filter(|(_, sum)| sum / total >= LEAST_SCORE);
    let mut interests: Vec<_> =
        notable.map(|(value, sum)| Interest { value, score: (sum / total) as f32 }).collect();
    interests
        .sort_unstable_by(|a, b| b.score.total_cmp(&a.score).then_with(|| a.value.cmp(&b.value)));
    interests.truncate(num);
    interests
}
