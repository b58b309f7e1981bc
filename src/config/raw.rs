//! engine.json as it is written. The doc comments are the descriptions in its schema.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::resolve::{ITEMS_PER_USER, NUM, QUERY_EVENTS, SEED};
use super::{Bias, Field, QualityParts, RecsModel, SHOWN, Weighting};
use crate::base::json::{self, Invalid, Object};
use crate::base::limits::{EVENT_NAMES, ID_BYTES, INDICATORS, PAGE_END, RANKINGS, RULES};
use crate::base::time::Period;
use crate::event::Properties;

/// The key that any object may have.
pub const COMMENT: &str = "comment";

/// Which app's events urec learns from, how it does, and the defaults of queries.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(title = "engine.json", deny_unknown_fields)]
pub struct Engine {
    /// Which events training reads.
    #[serde(default)]
    pub datasource: Object<DataSource>,
    /// An entry named `ur`, and then any that add signals or read the items' texts.
    #[schemars(length(min = 1), extend("allOf" = [{"items": [{"properties": {"name": {"const": "ur"}}}]}]))]
    pub algorithms: Vec<Object<Algorithm>>,
    /// Queries by name, for the query key `scenario`. An edit acts without a training.
    #[serde(default)]
    pub scenarios: Properties,
    /// Spark's properties, for training on Spark.
    pub spark_conf: Option<Properties>,
    /// Where an editor finds this schema.
    #[serde(rename = "$schema")]
    _schema: Option<Value>,
    /// Has no effect.
    #[serde(rename = "id")]
    _id: Option<Value>,
    /// Has no effect.
    #[serde(rename = "version")]
    _version: Option<Value>,
    /// Has no effect.
    #[serde(rename = "description")]
    _description: Option<Value>,
    /// Has no effect.
    #[serde(rename = "engineFactory")]
    _engine_factory: Option<Value>,
    /// Has no effect.
    #[serde(rename = "preparator")]
    _preparator: Option<Value>,
    /// Has no effect.
    #[serde(rename = "serving")]
    _serving: Option<Value>,
    /// Other keys load, as they did in PredictionIO, and get a warning.
    #[serde(flatten)]
    #[schemars(skip)]
    pub others: Properties,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DataSource {
    /// Has no effect.
    #[serde(rename = "name")]
    _name: Option<Value>,
    /// The app, and which of its events count.
    #[serde(default)]
    pub params: Object<SourceParams>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SourceParams {
    /// Has no effect.
    #[serde(rename = "name")]
    _name: Option<Value>,
    /// The app. It is required, here or in the params of `ur`.
    pub app_name: Option<String>,
    /// If given, it must start with the primary event.
    pub event_names: Option<Vec<String>>,
    /// Users with fewer primary events are left out of cross-occurrence.
    pub min_events_per_user: Option<usize>,
    /// Which usage events training reads. It deletes none.
    pub event_window: Option<Object<EventWindow>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct EventWindow {
    /// Only events this recent, such as `90 days`.
    pub duration: Option<Period>,
    /// Only the newest of events that differ in nothing but id and time.
    pub remove_duplicates: Option<bool>,
    /// Has no effect.
    #[serde(rename = "compressProperties")]
    _compress_properties: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Algorithm {
    /// What the entry does.
    pub name: AlgorithmName,
    /// Its settings, which depend on `name`.
    pub params: Option<Properties>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum AlgorithmName {
    /// Cross-occurrence of the indicators. It is the first entry, and only that.
    Ur,
    /// Makes a signal of each of some item properties.
    Properties,
    /// Derives a list of keywords from the items' texts, and makes a signal of it.
    Keywords,
    /// Lists only one of the items whose texts are nearly the same.
    Duplicates,
    /// Lists no item whose texts have a word from a file.
    BlockedWords,
    /// The users who are most like the asker vote for what they chose.
    UserKnn,
    /// Finds similar items by skip-gram on users' sequences.
    Item2vec,
    /// Finds similar items by matrix factorisation.
    Mf,
    /// Finds similar items by a random walk, RP3β.
    RandomWalk,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("anyOf" = [{"required": ["eventNames"]}, {"required": ["indicators"]}]))]
pub struct Params {
    /// The app. If the datasource names one too, they must agree.
    pub app_name: Option<String>,
    /// Tells apart the engines of one app. By default, the app's name.
    #[schemars(length(min = 1, max = ID_BYTES))]
    pub index_name: Option<String>,
    /// The events to learn from. The first is the primary one: the one to predict.
    #[schemars(length(max = INDICATORS))]
    pub event_names: Option<Vec<String>>,
    /// In place of `eventNames`: the indicators, each with settings of its own.
    #[schemars(length(max = INDICATORS))]
    pub indicators: Option<Vec<Object<Indicator>>>,
    /// How correlators are weighed.
    #[schemars(extend("default" = Weighting::default()))]
    pub weighting: Option<Weighting>,
    /// What a training computes.
    #[schemars(extend("default" = RecsModel::default()))]
    pub recs_model: Option<RecsModel>,
    /// Terms kept for each item and indicator. The default depends on `weighting`.
    pub max_correlators_per_event_type: Option<NonZeroUsize>,
    /// The cap on one user's targets of an indicator in training.
    #[schemars(extend("default" = ITEMS_PER_USER))]
    pub max_events_per_event_type: Option<NonZeroUsize>,
    /// How many of the user's newest events of each indicator a query uses.
    #[schemars(extend("default" = QUERY_EVENTS))]
    pub max_query_events: Option<NonZeroUsize>,
    /// Items that the user ever did these to are excluded. By default, the primary event.
    #[schemars(length(max = EVENT_NAMES))]
    pub blacklist_events: Option<Vec<String>>,
    /// The default of the query key.
    #[schemars(range(max = PAGE_END), extend("default" = NUM))]
    pub num: Option<usize>,
    /// The default of the query key.
    #[schemars(extend("default" = Bias::NEUTRAL))]
    pub user_bias: Option<Bias>,
    /// The default of the query key.
    #[schemars(extend("default" = Bias::NEUTRAL))]
    pub item_bias: Option<Bias>,
    /// The default of the query key.
    pub return_self: Option<bool>,
    /// The Universal Recommender's rules. One with `values` must have bias 0: use `rules`.
    #[schemars(length(max = RULES))]
    pub fields: Option<Vec<Field>>,
    /// Filters, exclusions and boosts on every query.
    #[schemars(length(max = RULES))]
    pub rules: Option<Vec<Field>>,
    /// An item needs this property, with a date that is not after now.
    pub available_date_name: Option<String>,
    /// An item needs this property, with a date after now.
    pub expire_date_name: Option<String>,
    /// The property for a `dateRange` or a `newest` ranking that names none.
    pub date_name: Option<String>,
    /// The order of backfill, and of items with equal scores.
    #[schemars(length(max = RANKINGS))]
    pub rankings: Option<Vec<Object<Ranking>>>,
    /// Also learn which items go in one order or session.
    pub baskets: Option<Object<Baskets>>,
    /// For sampling, hold-outs and the `random` ranking.
    #[schemars(extend("default" = SEED))]
    pub seed: Option<i64>,
    /// Has no effect.
    #[serde(rename = "typeName")]
    _type_name: Option<Value>,
    /// Has no effect.
    #[serde(rename = "numESWriteConnections")]
    _write_connections: Option<Value>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("anyOf" = [{"required": ["name"]}, {"required": ["userProperty"]}]))]
pub struct Indicator {
    /// The event, or a name for the `userProperty`.
    pub name: Option<String>,
    /// Learn from the values of this property of the user, and not from an event.
    pub user_property: Option<String>,
    /// Replaces `maxCorrelatorsPerEventType`.
    pub max_correlators_per_item: Option<NonZeroUsize>,
    /// Replaces both `maxEventsPerEventType` and `maxQueryEvents`.
    pub max_items_per_user: Option<NonZeroUsize>,
    /// Correlators with a lower log-likelihood ratio are dropped.
    #[serde(rename = "minLLR")]
    pub min_llr: Option<f64>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Ranking {
    /// Where its values come from. By default, `popular`.
    #[serde(rename = "type")]
    pub kind: Option<RankingType>,
    /// Its name in `rankBy` and `ranks`. For `userDefined`, this is the item's property.
    pub name: Option<String>,
    /// The events to count. By default, the primary one.
    #[schemars(length(max = EVENT_NAMES))]
    pub event_names: Option<Vec<String>>,
    /// The length of the window in which events count. By default, all time.
    pub duration: Option<Period>,
    /// The window's end, in ISO 8601. By default, the time of the training.
    pub offset_date: Option<String>,
    /// For `newest`: the item's date property. By default, `dateName`.
    pub property: Option<String>,
    /// For `rate` and `quality`: the event that counts as a showing.
    #[schemars(extend("default" = SHOWN))]
    pub shown: Option<String>,
    /// For `quality`: what it reads.
    pub parts: Option<Object<QualityParts>>,
    /// Has no effect.
    #[serde(rename = "endDate")]
    _end_date: Option<Value>,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum RankingType {
    /// The events in the window.
    #[default]
    Popular,
    /// Those in its newer half, minus those in its older half.
    Trending,
    /// Over its thirds: (newest − middle) − (middle − oldest).
    Hot,
    /// The item's numeric property of this `name`.
    UserDefined,
    /// A number from 0 to 1, fixed by `seed`.
    Random,
    /// The item's date in `property`.
    Newest,
    /// The events for each `shown` one, such as click-through.
    Rate,
    /// From the title, complaints, reading time and click-through.
    Quality,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Baskets {
    /// A basket is one user's events that share a value of this property.
    pub property: String,
    /// The events that count. By default, the primary one.
    #[schemars(length(max = EVENT_NAMES))]
    pub event_names: Option<Vec<String>>,
}

pub fn parse(text: &str) -> Result<Engine, Invalid> {
    let mut document = Value::Object(json::parse::<Properties>(text)?);
    drop_comments(&mut document);
    json::read(document)
}

fn drop_comments(value: &mut Value) {
    match value {
        Value::Object(entries) => {
            entries.shift_remove(COMMENT);
            entries.values_mut().for_each(drop_comments);
        }
        Value::Array(elements) => elements.iter_mut().for_each(drop_comments),
        _ => {}
    }
}
