//! The entries of engine.json's `algorithms` that follow "ur".

use std::num::NonZeroUsize;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::content::{KeywordParams, check_properties};
use super::raw::{Algorithm, AlgorithmName, Params};
use super::{
    BlockedWords, Duplicates, Factorisation, Item2Vec, Quality, RandomWalk, Settings, Weighting,
};
use crate::base::json::{self, Invalid};
use crate::base::limits::{self, check_at_most, check_count};
use crate::base::schema::{keys_of, properties};
use crate::base::text::{nearest, quoted};
use crate::event::{Properties, check_text};

const NEIGHBOURS: usize = 100;

/// A signal beside the indicators' own, which the learned blend weighs like them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Method {
    /// Unique among the engine's signals.
    pub name: String,
    /// The place of the indicator whose events it learns from, and is asked with.
    pub indicator: usize,
    /// If set, its terms are not the events' targets but their values of this property.
    pub property: Option<ItemProperty>,
    /// How many similar things are kept for each item, value or user.
    pub neighbours: usize,
    pub kind: MethodKind,
}

/// A property whose values are terms.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ItemProperty {
    pub name: String,
    /// Whether its list is in order of strength.
    pub is_ranked: bool,
}

/// How a method relates terms to items.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum MethodKind {
    /// As an indicator does. It needs a property.
    CrossOccurrence,
    /// The users who are most like the asker vote for what they chose.
    UserKnn,
    Item2Vec(Item2Vec),
    Factorisation(Factorisation),
    RandomWalk(RandomWalk),
}

impl MethodKind {
    /// What each later event leaves of an event's weight, if the method has a view on that.
    pub fn decay(&self) -> Option<f32> {
        match self {
            Self::Item2Vec(_) => Some(Item2Vec::DECAY),
            _ => None,
        }
    }

    fn check(&self) -> Result<(), Invalid> {
        match self {
            Self::CrossOccurrence | Self::UserKnn => Ok(()),
            Self::Item2Vec(params) => params.check(),
            Self::Factorisation(params) => params.check(),
            Self::RandomWalk(params) => params.check(),
        }
    }
}

/// The params that every method takes.
#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct Common {
    /// The signal's name.
    pub signal: Option<String>,
    /// The indicator that it learns from. By default, the primary one.
    pub event: Option<String>,
    /// Work on the items' values of this property. For `keywords`, it names the derived list.
    pub property: Option<String>,
    /// The similar items or values kept for each.
    #[schemars(range(max = limits::NEIGHBOURS), extend("default" = NEIGHBOURS))]
    pub neighbours: Option<NonZeroUsize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PropertyParams {
    /// Each of these item properties becomes a signal.
    #[schemars(length(min = 1))]
    properties: Vec<String>,
    /// The indicator that it learns from. By default, the primary one.
    event: Option<String>,
    /// The related values kept for each item.
    #[schemars(range(max = limits::NEIGHBOURS), extend("default" = NEIGHBOURS))]
    neighbours: Option<NonZeroUsize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct UserKnnParams {
    /// The signal's name.
    signal: Option<String>,
    /// The users who vote.
    #[schemars(range(max = limits::NEIGHBOURS), extend("default" = NEIGHBOURS))]
    neighbours: Option<NonZeroUsize>,
}

fn read<T: DeserializeOwned>(params: Properties) -> Result<T, Invalid> {
    json::read(Value::Object(params))
}

/// Reads the common params and a method's own. A mistyped key may have been meant for either.
fn read_with_common<T: DeserializeOwned + JsonSchema>(
    params: Properties,
) -> Result<(Common, T), Invalid> {
    let (common_keys, own_keys) = (keys_of::<Common>(), keys_of::<T>());
    let (common, own): (Properties, Properties) =
        params.into_iter().partition(|(key, _)| common_keys.contains(key));
    if let Some(key) = own.keys().find(|key| !own_keys.contains(key)) {
        let valid = own_keys.iter().chain(&common_keys).map(String::as_str);
        return Err(Invalid::at("", json::unknown("key", key, valid)));
    }
    Ok((read(common)?, read(own)?))
}

fn schema_with_common<T: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = T::json_schema(generator);
    properties(&mut schema).append(properties(&mut Common::json_schema(generator)));
    schema
}

impl AlgorithmName {
    /// The schema of the params that [`Settings::add_algorithm`] reads, or of those of "ur".
    pub(super) fn params_schema(self, generator: &mut SchemaGenerator) -> Schema {
        match self {
            Self::Ur => Params::json_schema(generator),
            Self::Properties => PropertyParams::json_schema(generator),
            Self::Keywords => schema_with_common::<KeywordParams>(generator),
            Self::Duplicates => Duplicates::json_schema(generator),
            Self::BlockedWords => BlockedWords::json_schema(generator),
            Self::Item2vec => schema_with_common::<Item2Vec>(generator),
            Self::Mf => schema_with_common::<Factorisation>(generator),
            Self::RandomWalk => schema_with_common::<RandomWalk>(generator),
            Self::UserKnn => UserKnnParams::json_schema(generator),
        }
    }
}

impl Settings {
    pub(super) fn add_algorithm(
        &mut self,
        Algorithm { name, params }: Algorithm,
    ) -> Result<(), Invalid> {
        let params = params.unwrap_or_default();
        match name {
            AlgorithmName::Ur => return Err(Invalid::at("name", "only the first entry is \"ur\"")),
            AlgorithmName::Properties => {
                read(params).and_then(|params| self.add_properties(params))
            }
            AlgorithmName::Keywords => {
                read_with_common(params).and_then(|(common, own)| self.add_keywords(common, own))
            }
            AlgorithmName::Duplicates => read(params).and_then(|entry| self.add_duplicates(entry)),
            AlgorithmName::BlockedWords => {
                read(params).and_then(|entry| self.add_blocked_words(entry))
            }
            AlgorithmName::Item2vec => self.add_own("item2vec", MethodKind::Item2Vec, params),
            AlgorithmName::Mf => self.add_own("mf", MethodKind::Factorisation, params),
            AlgorithmName::RandomWalk => self.add_own("randomWalk", MethodKind::RandomWalk, params),
            AlgorithmName::UserKnn => {
                read(params).and_then(|UserKnnParams { signal, neighbours }| {
                    self.add_method(
                        "userKnn",
                        MethodKind::UserKnn,
                        Common { signal, neighbours, ..Common::default() },
                    )
                })
            }
        }
        .map_err(|error| error.inside("params"))
    }

    /// The events whose number training reads, each with the property that holds it.
    pub fn valued_events(&self) -> impl Iterator<Item = (&str, &str)> {
        let readings = self
            .qualities()
            .map(|(_, Quality { parts, .. })| (&*parts.read_event, &*parts.seconds));
        readings.chain(self.methods.iter().filter_map(|method| self.ratings_of(method)))
    }

    /// The event and the property whose numbers a method fits, if it does.
    pub fn ratings_of<'a>(&'a self, method: &'a Method) -> Option<(&'a str, &'a str)> {
        let MethodKind::Factorisation(params) = &method.kind else { return None };
        self.indicators[method.indicator].event().zip(params.rating_property.as_deref())
    }

    /// An event has room for one number in training. This finds one of which these settings read one
    /// property and the `other` settings another.
    pub fn event_valued_otherwise(&self, other: &Self) -> Option<&str> {
        let differs = |own: &(&str, &str)| {
            other.valued_events().any(|(event, property)| event == own.0 && property != own.1)
        };
        self.valued_events().find(differs).map(|(event, _)| event)
    }

    /// Adds a method that has params of its own.
    fn add_own<T: DeserializeOwned + JsonSchema>(
        &mut self,
        algorithm: &str,
        kind: fn(T) -> MethodKind,
        params: Properties,
    ) -> Result<(), Invalid> {
        let (common, own) = read_with_common(params)?;
        let kind = kind(own);
        kind.check()?;
        self.add_method(algorithm, kind, common)?;
        match self.event_valued_otherwise(self).map(quoted) {
            Some(event) => Err(Invalid::at(
                "ratingProperty",
                format!(
                    "the engine reads another number of {event} events already; send the two in events of different names"
                ),
            )),
            None => Ok(()),
        }
    }

    fn add_properties(
        &mut self,
        PropertyParams { properties, event, neighbours }: PropertyParams,
    ) -> Result<(), Invalid> {
        check_properties(&properties)?;
        properties.into_iter().try_for_each(|name| {
            let signal =
                Some(event.as_ref().map_or(name.clone(), |event| format!("{event}:{name}")));
            let common = Common { signal, event: event.clone(), property: Some(name), neighbours };
            self.add_method("properties", MethodKind::CrossOccurrence, common)
        })
    }

    /// Unless it names its signal, that is the algorithm's name, its event and its property.
    pub(super) fn add_method(
        &mut self,
        algorithm: &str,
        kind: MethodKind,
        common: Common,
    ) -> Result<(), Invalid> {
        if self.weighting == Weighting::Classic {
            return Err(Invalid::at(
                "",
                format!("{algorithm} needs the learned weighting, and \"ur\" has the classic one"),
            ));
        }
        let Common { signal, event, property, neighbours } = common;
        let parts = [Some(algorithm), event.as_deref(), property.as_deref()];
        let name =
            signal.unwrap_or_else(|| parts.into_iter().flatten().collect::<Vec<_>>().join(":"));
        check_text("signal", &name)?;
        if self.signal_names().any(|known| known == name) {
            return Err(Invalid::at(
                "",
                format!("the engine has a signal named {} already", quoted(&name)),
            ));
        }
        let event = event.as_deref().unwrap_or(&self.primary().name);
        let indicator =
            self.indicators.iter().position(|indicator| indicator.event() == Some(event));
        let indicator = indicator.ok_or_else(|| {
            let meant = quoted(nearest(event, self.indicator_events()).unwrap_or_default());
            Invalid::at(
                "event",
                format!("{} is not an indicator; the nearest one is {meant}", quoted(event)),
            )
        })?;
        let neighbours = neighbours.map_or(NEIGHBOURS, usize::from);
        check_at_most("neighbours", neighbours, limits::NEIGHBOURS)?;
        let property =
            property.map(|name| ItemProperty { is_ranked: self.derives_keywords(&name), name });
        self.methods.push(Method { name, indicator, property, neighbours, kind });
        check_count("", self.methods.len(), limits::METHODS)
    }
}
