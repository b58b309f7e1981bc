//! Why an item is in a list, and why another is not.

use schemars::JsonSchema;
use serde::Serialize;

use super::Placed;
use crate::base::text::{quoted, quoted_list};
use crate::config::Settings;
use crate::content::GROUPS;
use crate::event::Scale;
use crate::model::{Document, ItemId, TermId};
use crate::query::{Condition, Origin, Planned, Prior, Scoring, Source};

/// Events that an explanation lists one by one.
const LISTED_EVENTS: usize = 10;

/// Why an item has its place.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Explanation {
    /// What put the item in the list.
    #[serde(flatten)]
    pub basis: Basis,
    /// The boosts that the item met.
    pub multipliers: Vec<Multiplier>,
}

/// What put an item in the list.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Basis {
    /// The score is the sum of these three, times the multipliers.
    Evidence {
        /// The terms that added most.
        events: Vec<Contribution>,
        /// The sum of the other terms.
        other_events: f32,
        /// What the item's popularity and freshness added.
        prior: f32,
    },
    /// It has no score, and fills a slot that would be empty.
    Backfill {
        /// The ranking that placed it.
        backfill: BackfillRank,
    },
    /// The bandit drew it.
    Explored {
        /// Always `true`.
        explored: bool,
    },
}

/// What one term added to a score.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Contribution {
    /// The key of the query that supplied the term.
    pub source: Source,
    /// The indicator or further signal.
    pub event: String,
    /// The term: an event's target, or a property's value.
    pub item: TermId,
    /// What it added.
    pub contribution: f32,
}

/// The first ranking that gives a backfilled item a value, or `id` if none does.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct BackfillRank {
    /// The ranking's name, `prior` or `id`.
    pub ranking: String,
    /// The item's value under it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<f64>,
}

/// A boost.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Multiplier {
    /// The key that it came from, such as `fields[0]` or `fatigue`.
    pub rule: String,
    /// What the score was multiplied by.
    pub factor: f32,
}

/// The answer to `whyNot`.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct WhyNot {
    /// The item that was asked about.
    pub item: ItemId,
    /// The key that removed the item, if one did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// Its place in the whole list, from 1, if it has one within the limit on pages.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<usize>,
    /// Its score, if it has a `rank`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f32>,
    /// The reason, in words.
    pub reason: String,
}

impl Explanation {
    /// Explains a result with this score, which is zero for backfill.
    pub fn of(
        document: &Document,
        score: f32,
        Planned { plan, origins, .. }: &Planned,
        settings: &Settings,
    ) -> Self {
        let properties = document.item.properties.unpack();
        let met = plan
            .multipliers
            .iter()
            .zip(&origins.multipliers)
            .filter(|((condition, _), _)| condition.holds(document, &properties));
        let multipliers = met
            .map(|(&(_, factor), origin)| Multiplier { rule: origin.to_string(), factor })
            .collect();
        let (Scoring::Terms { should, prior }, true) = (&plan.scoring, score > 0.0) else {
            return Self {
                basis: Basis::Backfill {
                    backfill: BackfillRank::of(document, plan.leading_rank, settings),
                },
                multipliers,
            };
        };
        let (mut events, signal_names) = (Vec::new(), Vec::from_iter(settings.signal_names()));
        for (weighted, &source) in should.iter().zip(&origins.should) {
            events.extend(weighted.term.weight_in(document).map(|stored| Contribution {
                source,
                event: signal_names[weighted.term.signal].into(),
                item: weighted.term.id.clone(),
                contribution: weighted.weight * stored.get(),
            }));
        }
        events.sort_by(|a, b| b.contribution.total_cmp(&a.contribution));
        let other_events = events
            .drain(LISTED_EVENTS.min(events.len())..)
            .fold(0.0, |sum, event| sum + event.contribution);
        let prior = if *prior == Prior::Ignored { 0.0 } else { document.item.prior.get() };
        Self { basis: Basis::Evidence { events, other_events, prior }, multipliers }
    }
}

impl BackfillRank {
    fn of(document: &Document, leading: Option<usize>, settings: &Settings) -> Self {
        let names = settings
            .ranks_by_prior
            .then_some("prior")
            .into_iter()
            .chain(settings.rankings.iter().map(|r| r.name.as_str()));
        let mut ranks: Vec<_> =
            names.zip(document.item.ranks.iter().copied()).enumerate().collect();
        ranks.sort_by_key(|(place, _)| Some(*place) != leading);
        // A prior of zero is no prior.
        let has_value = |(place, (_, value)): &(usize, (&str, Option<f64>))| {
            value.is_some_and(|value| value != 0.0 || *place > 0 || !settings.ranks_by_prior)
        };
        let (_, (ranking, value)) = ranks.into_iter().find(has_value).unwrap_or((0, ("id", None)));
        Self { ranking: ranking.into(), value }
    }
}

impl WhyNot {
    /// The item is not in the list, for a reason that is no rule.
    pub fn because(item: &ItemId, reason: impl Into<String>) -> Self {
        Self { item: item.clone(), rule: None, rank: None, score: None, reason: reason.into() }
    }

    /// That the list holds a near-duplicate of the item instead, if it does.
    pub fn displaced(document: &Document, list: &[Placed]) -> Option<Self> {
        let groups = Some(document.item.properties.labels(GROUPS)).filter(|own| !own.is_empty())?;
        let is_copy = |placed: &&Placed| {
            let mut labels = placed.hit.properties.iter().flat_map(|other| other.labels(GROUPS));
            labels.any(|group| groups.contains(&group))
        };
        let copy = quoted(&list.iter().find(is_copy)?.hit.id);
        let reason = format!("the list holds its near-duplicate {copy}");
        Some(Self { rule: Some("duplicates".into()), ..Self::because(&document.id, reason) })
    }

    /// The first rule that removes the item, if any does.
    pub fn removed(document: &Document, Planned { plan, origins, .. }: &Planned) -> Option<Self> {
        let properties = document.item.properties.unpack();
        let holds = |(condition, _): &(&Condition, &Origin)| condition.holds(document, &properties);
        let excluding = plan
            .must_not
            .iter()
            .zip(&origins.must_not)
            .find(holds)
            .map(|(c, origin)| (exclusion(c, *origin), origin));
        let unmet = || {
            plan.must
                .iter()
                .zip(&origins.must)
                .find(|rule| !holds(rule))
                .map(|(c, origin)| (unmet(c, *origin), origin))
        };
        let (reason, origin) = excluding.or_else(unmet)?;
        Some(Self { rule: Some(origin.to_string()), ..Self::because(&document.id, reason) })
    }
}

fn some_of(values: &[String]) -> String {
    const LISTED: usize = 5;
    format!(
        "{}{}",
        quoted_list(values.iter().take(LISTED)),
        if values.len() > LISTED { ", …" } else { "" }
    )
}

fn exclusion(condition: &Condition, origin: Origin) -> String {
    match (condition, origin) {
        (Condition::Values { property, .. }, _) if property == GROUPS => {
            format!("it is a near-duplicate of an item that {origin} excludes")
        }
        (Condition::Values { property, values }, _) => {
            format!("its {} has one of the excluded values: {}", quoted(property), some_of(values))
        }
        (Condition::Range { property, .. }, _) => {
            format!("its {} is within the excluded range", quoted(property))
        }
        (_, Origin::Exclude(_)) => "the user has an excluded event on it".into(),
        (_, Origin::BlacklistEvents) => "the user has a blacklist event on it".into(),
        (_, Origin::BlockedWords) => "its text has a blocked word".into(),
        (_, Origin::ReturnSelf) => "it is the query's own item".into(),
        _ => format!("it is in the query's {origin}"),
    }
}

fn unmet(condition: &Condition, origin: Origin) -> String {
    match condition {
        Condition::Values { property, values } => {
            format!("its {} has none of the required values: {}", quoted(property), some_of(values))
        }
        Condition::Range { property, scale: Scale::Number, .. } => {
            format!("its {} holds no number within the range", quoted(property))
        }
        Condition::Range { property, .. } => {
            let wanted = match origin {
                Origin::AvailableDate => "that has come",
                Origin::ExpireDate => "that is still to come",
                _ => "within the range",
            };
            format!("its {} holds no date {wanted}", quoted(property))
        }
        Condition::Ids(_) | Condition::Untrained => format!("it is not among the query's {origin}"),
        Condition::Terms(_) => {
            format!("it matches none of the terms that a negative {origin} requires")
        }
    }
}
