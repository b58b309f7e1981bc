//! From engine.json as written to [`Settings`]: defaults, and checks that span several keys.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use serde_json::Value;

use super::raw::{self, RankingType};
use super::{
    Baskets, Bias, Effect, EventWindow, Field, Indicator, IndicatorSource, Quality, Ranking,
    RankingKind, Rule, SHOWN, Settings, Test, Weighting, Window,
};
use crate::base::json::{self, Invalid, Object};
use crate::base::limits::{self, check_at_most, check_count};
use crate::base::schema::keys_of;
use crate::base::text::{nearest, quoted};
use crate::base::time::Time;
use crate::event::{check_text, check_usage_event, check_usage_events};

const PARAMS: &str = "algorithms[0].params";
const SOURCE: &str = "datasource.params";

pub const CLASSIC_CORRELATORS: usize = 50;
pub const LEARNED_CORRELATORS: usize = 100;
pub const ITEMS_PER_USER: usize = 500;
pub const QUERY_EVENTS: usize = 100;
pub const NUM: usize = 20;
pub const SEED: u64 = 0;

pub fn resolve(engine: raw::Engine) -> Result<Settings, Invalid> {
    let source = engine.datasource.0.params.0;
    let mut algorithms = engine.algorithms.into_iter().map(|Object(algorithm)| algorithm);
    let Some(raw::Algorithm { name: raw::AlgorithmName::Ur, params }) = algorithms.next() else {
        return Err(Invalid::at("algorithms", "must start with an entry named \"ur\""));
    };
    let params = json::read(Value::Object(params.unwrap_or_default()))
        .map_err(|error| error.inside(PARAMS))?;
    let app = app_name(&source, &params)?;
    let mut settings = from_params(app, params).map_err(|error| error.inside(PARAMS))?;

    for (position, algorithm) in (1..).zip(algorithms) {
        settings
            .add_algorithm(algorithm)
            .map_err(|error| error.inside(&format!("algorithms[{position}]")))?;
    }

    let source_events = source.event_names.unwrap_or_default();
    let primary = &settings.primary().name;
    if let Some(first) = source_events.first().filter(|first| *first != primary) {
        let problem = format!(
            "starts with {}, but the algorithm's primary event is {}: put the event to predict \
             first in both",
            quoted(first),
            quoted(primary)
        );
        return Err(Invalid::at("eventNames", problem).inside(SOURCE));
    }
    for name in &source_events {
        if !settings.indicator_names().any(|indicator| indicator == name) {
            let name = quoted(name);
            settings
                .notes
                .push(format!("{name} is in {SOURCE}.eventNames but is not an indicator"));
        }
    }
    settings.notes.extend(engine.others.keys().map(|key| note_on_key(key)));
    settings.spark_conf = engine.spark_conf.into_iter().flatten().flat_map(flattened).collect();
    settings.scenarios = engine.scenarios;
    settings.min_events_per_user = source.min_events_per_user.unwrap_or(0);
    if let Some(Object(window)) = source.event_window {
        settings.event_window = EventWindow {
            duration: window.duration.map(|duration| duration.0),
            remove_duplicates: window.remove_duplicates.unwrap_or(false),
        };
    }
    Ok(settings)
}

/// A key of `sparkConf` as Spark's properties. The keys of nested objects are joined with dots.
fn flattened((key, value): (String, Value)) -> Vec<(String, String)> {
    match value {
        Value::Object(inner) => {
            let nested = inner.into_iter().map(|(name, value)| (format!("{key}.{name}"), value));
            nested.flat_map(flattened).collect()
        }
        Value::Null => Vec::new(),
        Value::String(text) => vec![(key, text)],
        other => vec![(key, other.to_string())],
    }
}

/// What a user should know of a top-level key that nothing reads.
fn note_on_key(key: &str) -> String {
    let known = keys_of::<raw::Engine>();
    let meant = nearest(key, known.iter().map(String::as_str)).unwrap_or_default();
    format!("the key {} has no effect; the nearest valid one is \"{meant}\"", quoted(key))
}

fn app_name(source: &raw::SourceParams, params: &raw::Params) -> Result<String, Invalid> {
    match (&source.app_name, &params.app_name) {
        (Some(read), Some(queried)) if read != queried => {
            let (read, queried) = (quoted(read), quoted(queried));
            let problem = format!("is {queried}, but the datasource reads {read}: name one app");
            Err(Invalid::at("appName", problem).inside(PARAMS))
        }
        (Some(name), _) | (_, Some(name)) => Ok(name.clone()),
        (None, None) => Err(Invalid::at("appName", "is required").inside(SOURCE)),
    }
}

fn from_params(app: String, mut params: raw::Params) -> Result<Settings, Invalid> {
    let weighting = params.weighting.unwrap_or_default();
    let indicators = indicators(&mut params, weighting)?;
    let primary = indicators[0].name.clone();
    let named_rankings = params.rankings.unwrap_or_default();
    let index_name = params.index_name.unwrap_or_else(|| app.clone());
    check_text("indexName", &index_name)?;
    let num = params.num.unwrap_or(NUM);
    check_at_most("num", num, limits::PAGE_END)?;
    check_usage_events("blacklistEvents", params.blacklist_events.iter().flatten())?;
    let property = |name: Option<String>| name.filter(|name| !name.is_empty());
    let date_name = property(params.date_name);
    let baskets = params.baskets.map(|Object(raw)| baskets(raw, &primary));
    Ok(Settings {
        app,
        index_name,
        indicators,
        methods: Vec::new(),
        keywords: Vec::new(),
        duplicates: None,
        blocked_words: None,
        baskets: baskets.transpose().map_err(|error| error.inside("baskets"))?,
        weighting,
        recs_model: params.recs_model.unwrap_or_default(),
        ranks_by_prior: weighting == Weighting::Learned && named_rankings.is_empty(),
        rankings: rankings(named_rankings, &primary, date_name.as_deref())?,
        seed: params.seed.map_or(SEED, i64::cast_unsigned),
        min_events_per_user: 0,
        event_window: EventWindow::default(),
        blacklist_events: params.blacklist_events.unwrap_or_else(|| vec![primary]),
        num,
        user_bias: params.user_bias.unwrap_or(Bias::NEUTRAL),
        item_bias: params.item_bias.unwrap_or(Bias::NEUTRAL),
        return_self: params.return_self.unwrap_or(false),
        rules: rules(params.rules.unwrap_or_default(), params.fields.unwrap_or_default())?,
        available_date: property(params.available_date_name),
        expire_date: property(params.expire_date_name),
        spark_conf: BTreeMap::new(),
        date_name,
        scenarios: Default::default(),
        notes: Vec::new(),
    })
}

fn indicators(params: &mut raw::Params, weighting: Weighting) -> Result<Vec<Indicator>, Invalid> {
    let (key, written): (_, Vec<_>) = match params.indicators.take() {
        Some(list) if !list.is_empty() => ("indicators", list.into_iter().map(|o| o.0).collect()),
        _ => {
            let names = params.event_names.take().into_iter().flatten();
            (
                "eventNames",
                names
                    .map(|name| raw::Indicator { name: Some(name), ..Default::default() })
                    .collect(),
            )
        }
    };
    if written.is_empty() {
        return Err(Invalid::at(
            key,
            "is required, or `indicators`: put the event to predict first",
        ));
    }
    check_count(key, written.len(), limits::INDICATORS)?;
    let correlators = match weighting {
        Weighting::Learned => LEARNED_CORRELATORS,
        Weighting::Classic => CLASSIC_CORRELATORS,
    };
    let first_of = |own: Option<NonZeroUsize>, shared: Option<NonZeroUsize>, default: usize| {
        own.or(shared).map_or(default, NonZeroUsize::get)
    };
    let mut indicators: Vec<Indicator> = Vec::new();
    for (position, raw) in written.into_iter().enumerate() {
        let place = format!("{key}[{position}]");
        let name = raw.name.or_else(|| raw.user_property.clone());
        let name =
            name.ok_or_else(|| Invalid::at(&place, "needs a `name`, or a `userProperty`"))?;
        check_usage_event(&place, &name)?;
        if indicators.iter().any(|earlier| earlier.name == name) {
            return Err(Invalid::at(place, format!("{} is listed twice", quoted(&name))));
        }
        let source = raw.user_property.map(IndicatorSource::UserProperty).unwrap_or_default();
        if source != IndicatorSource::Events
            && indicators.iter().any(|earlier| earlier.source == source)
        {
            return Err(Invalid::at(place, "reads the same property as an earlier indicator"));
        }
        if position == 0 && source != IndicatorSource::Events {
            return Err(Invalid::at(place, "must be the event to predict, and not a property"));
        }
        let (per_item, per_user) = (raw.max_correlators_per_item, raw.max_items_per_user);
        indicators.push(Indicator {
            name,
            source,
            max_correlators: first_of(per_item, params.max_correlators_per_event_type, correlators),
            max_items_per_user: first_of(
                per_user,
                params.max_events_per_event_type,
                ITEMS_PER_USER,
            ),
            max_query_events: first_of(per_user, params.max_query_events, QUERY_EVENTS),
            min_llr: raw.min_llr.unwrap_or(0.0),
        });
    }
    Ok(indicators)
}

fn baskets(raw: raw::Baskets, primary: &str) -> Result<Baskets, Invalid> {
    check_text("property", &raw.property)?;
    Ok(Baskets { events: events_or(raw.event_names, primary)?, property: raw.property })
}

/// The events of a key `eventNames`, or else the primary one.
fn events_or(written: Option<Vec<String>>, primary: &str) -> Result<Vec<String>, Invalid> {
    check_usage_events("eventNames", written.iter().flatten())?;
    Ok(written.filter(|names| !names.is_empty()).unwrap_or(vec![primary.into()]))
}

fn rankings(
    mut written: Vec<Object<raw::Ranking>>,
    primary: &str,
    date_name: Option<&str>,
) -> Result<Vec<Ranking>, Invalid> {
    check_count("rankings", written.len(), limits::RANKINGS)?;
    if written.is_empty() {
        written.push(Object::default());
    }
    let mut rankings: Vec<Ranking> = Vec::new();
    for (position, Object(raw)) in written.into_iter().enumerate() {
        let mut ranking = ranking(raw, primary, date_name)
            .map_err(|e| e.inside(&format!("rankings[{position}]")))?;
        let (base, mut copy) = (ranking.name.clone(), 1);
        while rankings.iter().any(|earlier| earlier.name == ranking.name) {
            copy += 1;
            ranking.name = format!("{base}{copy}");
        }
        rankings.push(ranking);
    }
    Ok(rankings)
}

fn ranking(raw: raw::Ranking, primary: &str, date_name: Option<&str>) -> Result<Ranking, Invalid> {
    let kind = raw.kind.unwrap_or_default();
    if raw.property.is_some() && !matches!(kind, RankingType::Newest) {
        return Err(Invalid::at("property", "goes only with the type \"newest\""));
    }
    if raw.shown.is_some() && !matches!(kind, RankingType::Rate | RankingType::Quality) {
        return Err(Invalid::at("shown", "goes only with the type \"rate\" or \"quality\""));
    }
    if raw.parts.is_some() && !matches!(kind, RankingType::Quality) {
        return Err(Invalid::at("parts", "goes only with the type \"quality\""));
    }
    let shown = raw.shown.unwrap_or(SHOWN.into());
    check_usage_event("shown", &shown)?;
    let end = raw.offset_date.as_deref().filter(|text| !text.is_empty());
    let window = Window {
        events: events_or(raw.event_names, primary)?,
        duration: raw.duration.map(|duration| duration.0),
        end: end.map(|text| Time::parse_date_field("offsetDate", text)).transpose()?,
    };
    let name_or = |default: &str| raw.name.clone().unwrap_or_else(|| default.into());
    let (name, kind) = match kind {
        RankingType::Popular => (name_or("popRank"), RankingKind::Popular(window)),
        RankingType::Trending => (name_or("trendRank"), RankingKind::Trending(window)),
        RankingType::Hot => (name_or("hotRank"), RankingKind::Hot(window)),
        RankingType::Random => (name_or("uniqueRank"), RankingKind::Random),
        RankingType::Newest => {
            let unnamed = || Invalid::at("property", "is required, since there is no dateName");
            let property = raw.property.or(date_name.map(String::from)).ok_or_else(unnamed)?;
            (name_or("newRank"), RankingKind::Newest { property })
        }
        RankingType::Rate if window.events.contains(&shown) => {
            return Err(Invalid::at("shown", "must not be one of the chosen `eventNames`"));
        }
        RankingType::Rate => (name_or("rateRank"), RankingKind::Rate { chosen: window, shown }),
        RankingType::Quality => {
            let Object(parts) = raw.parts.unwrap_or_default();
            parts.check().map_err(|error| error.inside("parts"))?;
            (
                name_or("qualityRank"),
                RankingKind::Quality(Quality { chosen: window, shown, parts }.into()),
            )
        }
        RankingType::UserDefined => {
            let property = name_or("userRank");
            (property.clone(), RankingKind::UserDefined { property })
        }
    };
    Ok(Ranking { name, kind })
}

/// The original swaps the signs of boost and filter in engine.json's `fields`, against its manual.
/// Either reading could be the one meant, so only exclusions, on which both agree, are taken.
fn rules(rules: Vec<Field>, fields: Vec<Field>) -> Result<Vec<Rule>, Invalid> {
    let mut rules: Vec<Rule> = rules.into_iter().map(|Field(rule)| rule).collect();
    for (position, Field(field)) in fields.into_iter().enumerate() {
        if let Test::Values(values) = &field.test
            && field.bias.effect() != Effect::Exclude
        {
            let written = |bias: f64| serde_json::json!([{"name": field.name, "values": values, "bias": bias}]);
            let problem = format!(
                "a bias other than 0 is ambiguous here, because the Universal Recommender swaps \
                 boost and filter in engine.json. Move the entry to `rules`. To keep only these \
                 items, write \"rules\": {}. To boost them, write \"rules\": {}",
                written(-1.0),
                written(Some(field.bias.value().abs()).filter(|&bias| bias != 1.0).unwrap_or(2.0)),
            );
            return Err(Invalid::at(format!("fields[{position}]"), problem));
        }
        rules.push(field);
    }
    Rule::check_together(rules.iter()).map_err(|problem| Invalid::at("rules", problem))?;
    Ok(rules)
}
