//! engine.json, and the settings that it resolves to.

mod algorithms;
mod behaviour;
mod content;
mod field;
mod raw;
mod resolve;
mod rule;
mod schema;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use algorithms::{ItemProperty, Method, MethodKind};
pub use behaviour::{Factorisation, Item2Vec, RandomWalk};
pub use content::{BlockedWords, Duplicates, Keywords, Quality, QualityParts};
pub use field::Field;
pub use rule::{Bias, Effect, Rule, Span, Subject, Test};
pub use schema::schema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::json::Invalid;
use crate::base::text::read_file;
use crate::base::time::Millis;
use crate::event::Properties;

/// The event by which a list's items are reported as displayed, unless another is named.
pub const SHOWN: &str = "shown";

/// Why an engine.json could not be loaded.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "cannot read {}: {cause}. Run urec in the engine's folder, or name the file with --variant",
        path.display()
    )]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error("{}: {cause}", path.display())]
    Invalid { path: PathBuf, cause: Invalid },
}

/// An engine with every default filled in. A model is served with the settings it was trained with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub app: String,
    /// With the app, this identifies the engine.
    pub index_name: String,
    /// Never empty. The first is the primary event: the one to predict.
    pub indicators: Vec<Indicator>,
    pub methods: Vec<Method>,
    pub keywords: Vec<Keywords>,
    pub duplicates: Option<Duplicates>,
    pub baskets: Option<Baskets>,
    pub weighting: Weighting,
    pub recs_model: RecsModel,
    /// Never empty.
    pub rankings: Vec<Ranking>,
    /// Whether the prior orders items before the rankings do.
    pub ranks_by_prior: bool,
    pub seed: u64,
    pub min_events_per_user: usize,
    pub event_window: EventWindow,
    pub blacklist_events: Vec<String>,
    pub num: usize,
    pub user_bias: Bias,
    pub item_bias: Bias,
    pub return_self: bool,
    pub rules: Vec<Rule>,
    pub available_date: Option<String>,
    pub expire_date: Option<String>,
    pub date_name: Option<String>,
    /// Spark's properties. They may hold secrets, so they are not stored with a model.
    #[serde(skip)]
    pub spark_conf: BTreeMap<String, String>,
    /// Named queries, as written. They follow the file, and so are not stored with a model.
    #[serde(skip)]
    pub scenarios: Properties,
    /// This follows the file too, so that no rollback unblocks an item.
    #[serde(skip)]
    pub blocked_words: Option<BlockedWords>,
    /// Parts of engine.json that load but have no effect.
    #[serde(skip)]
    pub notes: Vec<String>,
}

/// Something about users that the engine learns from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Indicator {
    pub name: String,
    pub source: IndicatorSource,
    pub max_correlators: usize,
    /// The sampling cap in training.
    pub max_items_per_user: usize,
    pub max_query_events: usize,
    pub min_llr: f64,
}

/// Where an indicator's targets come from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum IndicatorSource {
    /// The user's events of the indicator's name.
    #[default]
    Events,
    /// The values of one of the user's properties.
    UserProperty(String),
}

impl Indicator {
    /// The event that it reads, if it reads one.
    pub fn event(&self) -> Option<&str> {
        (self.source == IndicatorSource::Events).then_some(&self.name)
    }
}

/// Which events make up baskets: those of one user that share a value of `property`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Baskets {
    pub events: Vec<String>,
    pub property: String,
}

/// How correlators are weighed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Weighting {
    /// By coefficients that are fitted on held-out events.
    #[default]
    Learned,
    /// The Universal Recommender's scoring.
    Classic,
}

/// What a training computes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum RecsModel {
    /// Correlators, and the rankings for backfill.
    #[default]
    All,
    /// Lists are not backfilled.
    CollabFiltering,
    /// The serving model's correlators are kept; ranks and properties are computed again.
    Backfill,
}

/// The usage events that training reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EventWindow {
    pub duration: Option<Millis>,
    pub remove_duplicates: bool,
}

/// An order for items of equal score.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ranking {
    /// Unique within the engine.
    pub name: String,
    pub kind: RankingKind,
}

/// Where a ranking's values come from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum RankingKind {
    Popular(Window),
    Trending(Window),
    Hot(Window),
    UserDefined {
        property: String,
    },
    Random,
    Newest {
        property: String,
    },
    /// The window's events for each `shown` one.
    Rate {
        chosen: Window,
        shown: String,
    },
    Quality(Box<Quality>),
}

/// The events that a ranking counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub events: Vec<String>,
    /// `None` reaches back to the oldest event.
    pub duration: Option<Millis>,
    /// `None` is the time of the training.
    pub end: Option<Millis>,
}

impl RankingKind {
    /// The events that the ranking counts.
    pub fn events(&self) -> Vec<&String> {
        match self {
            Self::Popular(window) | Self::Trending(window) | Self::Hot(window) => {
                window.events.iter().collect()
            }
            Self::Rate { chosen, shown } => chosen.events.iter().chain([shown]).collect(),
            Self::Quality(quality) => {
                let Quality { chosen, shown, parts } = &**quality;
                chosen
                    .events
                    .iter()
                    .chain([shown, &parts.complaint_event, &parts.read_event])
                    .collect()
            }
            Self::UserDefined { .. } | Self::Newest { .. } | Self::Random => Vec::new(),
        }
    }
}

impl Settings {
    /// Reads an engine.json file.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let text =
            read_file(path).map_err(|cause| Error::Unreadable { path: path.into(), cause })?;
        Self::from_json(&text).map_err(|cause| Error::Invalid { path: path.into(), cause })
    }

    /// Reads the text of an engine.json.
    pub fn from_json(text: &str) -> Result<Self, Invalid> {
        resolve::resolve(raw::parse(text)?)
    }

    /// The same engine under classic weighting. Defaults that depend on the weighting follow.
    pub fn as_classic(&self) -> Self {
        let mut classic = Self {
            weighting: Weighting::Classic,
            ranks_by_prior: false,
            methods: Vec::new(),
            ..self.clone()
        };
        for indicator in
            classic.indicators.iter_mut().filter(|_| self.weighting == Weighting::Learned)
        {
            if indicator.max_correlators == resolve::LEARNED_CORRELATORS {
                indicator.max_correlators = resolve::CLASSIC_CORRELATORS;
            }
        }
        classic
    }

    /// The event to predict.
    pub fn primary(&self) -> &Indicator {
        &self.indicators[0]
    }

    /// The indicators' names, in order.
    pub fn indicator_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.indicators.iter().map(|indicator| indicator.name.as_str())
    }

    /// The events that the indicators read.
    pub fn indicator_events(&self) -> impl Iterator<Item = &str> {
        self.indicators.iter().filter_map(Indicator::event)
    }

    /// The names of a document's lists, in order: the indicators', the methods', and the baskets'.
    pub fn signal_names(&self) -> impl Iterator<Item = &str> + Clone {
        let of_methods = self.methods.iter().map(|method| method.name.as_str());
        self.indicator_names().chain(of_methods).chain(self.baskets.as_ref().map(|_| "baskets"))
    }

    /// The methods, each with the place of its list in a document.
    pub fn numbered_methods(&self) -> impl Iterator<Item = (usize, &Method)> {
        (self.indicators.len()..).zip(&self.methods)
    }

    /// The most terms in a document's list for an indicator or a method.
    pub fn list_length(&self, signal: usize) -> usize {
        match signal.checked_sub(self.indicators.len()) {
            Some(method) => 2 * self.methods[method].neighbours,
            None => self.indicators[signal].max_correlators,
        }
    }

    /// Whether its models have a companion, which a server needs with any index.
    pub fn has_companion(&self) -> bool {
        !self.methods.is_empty()
            || !self.keywords.is_empty()
            || self.duplicates.is_some()
            || self.qualities().next().is_some()
    }

    /// The number of lists in a document.
    pub fn signal_count(&self) -> usize {
        self.signal_names().count()
    }

    /// The place of the baskets' list in a document.
    pub fn basket_signal(&self) -> Option<usize> {
        self.baskets.as_ref().map(|_| self.signal_count() - 1)
    }

    /// The place, among an item's ranks, of the ranking that has this place among the rankings.
    /// The prior may come before them all.
    pub fn rank_place(&self, ranking: usize) -> usize {
        usize::from(self.ranks_by_prior) + ranking
    }

    /// The number of an item's ranks.
    pub fn rank_count(&self) -> usize {
        self.rank_place(self.rankings.len())
    }

    /// An item's value under each ranking that gives it one.
    pub fn named_ranks(&self, ranks: &[Option<f64>]) -> impl Iterator<Item = (&str, f64)> {
        let values = ranks.iter().skip(self.rank_place(0));
        let named = self.rankings.iter().zip(values);
        named.filter_map(|(ranking, value)| Some((ranking.name.as_str(), (*value)?)))
    }

    /// The date properties that engine.json names.
    pub fn date_properties(&self) -> impl Iterator<Item = &str> {
        [&self.available_date, &self.expire_date, &self.date_name]
            .into_iter()
            .flatten()
            .map(|s| &**s)
    }
}
