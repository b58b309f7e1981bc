//! The parts of engine.json that read the items' texts.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::algorithms::Common;
use super::{MethodKind, RankingKind, Settings, Weighting, Window};
use crate::base::json::Invalid;
use crate::base::limits;
use crate::base::text::quoted;
use crate::event::{check_text, check_unreserved, check_usage_event};

const KEYWORDS: usize = 20;

/// A list property that is derived from texts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Keywords {
    pub texts: Vec<String>,
    pub property: String,
    pub count: usize,
}

/// What makes items near-duplicates.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Duplicates {
    /// The item properties whose text is compared.
    #[serde(rename = "properties")]
    #[schemars(length(min = 1))]
    pub texts: Vec<String>,
}

/// Words that no listed item may have in these properties.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BlockedWords {
    /// A word or a phrase on each line. The path is relative to engine.json's folder.
    pub file: PathBuf,
    /// The item properties that are searched.
    #[serde(rename = "properties")]
    #[schemars(length(min = 1))]
    pub texts: Vec<String>,
}

/// What the `quality` ranking reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quality {
    /// The clicks. The other events are counted over the same time.
    pub chosen: Window,
    pub shown: String,
    pub parts: QualityParts,
}

/// The key `parts` of a `quality` ranking.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct QualityParts {
    /// The item's property with its title.
    pub title: String,
    /// The item's property with its text.
    pub body: String,
    /// A property that counts or lists the images which are not in the body.
    pub images: Option<String>,
    /// The event of a complaint.
    pub complaint_event: String,
    /// The event of a reading.
    pub read_event: String,
    /// The property of a read event that holds its length.
    pub seconds: String,
    /// The expected speed of reading.
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub characters_per_second: f64,
    /// The time expected for an image.
    #[schemars(range(min = 0))]
    pub seconds_per_image: f64,
}

impl Default for QualityParts {
    fn default() -> Self {
        Self {
            title: "title".into(),
            body: "body".into(),
            images: None,
            complaint_event: "complain".into(),
            read_event: "read".into(),
            seconds: "seconds".into(),
            characters_per_second: 15.0,
            seconds_per_image: 5.0,
        }
    }
}

impl QualityParts {
    pub(super) fn check(&self) -> Result<(), Invalid> {
        check_usage_event("complaintEvent", &self.complaint_event)?;
        check_usage_event("readEvent", &self.read_event)?;
        if self.characters_per_second <= 0.0 {
            return Err(Invalid::at("charactersPerSecond", "must be above 0"));
        }
        if self.seconds_per_image < 0.0 {
            return Err(Invalid::at("secondsPerImage", "must be 0 or more"));
        }
        Ok(())
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct KeywordParams {
    /// The item properties that hold the texts.
    #[schemars(length(min = 1))]
    properties: Vec<String>,
    /// The most keywords of one item.
    #[schemars(range(max = limits::KEYWORDS), extend("default" = KEYWORDS))]
    max_keywords: Option<NonZeroUsize>,
}

impl Settings {
    /// The item properties that are read as text, each with the name of what reads it.
    pub fn text_properties(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let named = |reader| move |property| (reader, property);
        let of_keywords = self.keywords.iter().flat_map(|entry| &entry.texts);
        let of_duplicates = self.duplicates.iter().flat_map(|entry| &entry.texts);
        let of_blocked = self.blocked_words.iter().flat_map(|entry| &entry.texts);
        let of_quality = self.qualities().flat_map(|(_, Quality { parts, .. })| {
            [&parts.title, &parts.body].into_iter().chain(&parts.images)
        });
        (of_keywords.map(named("keywords")))
            .chain(of_duplicates.map(named("duplicates")))
            .chain(of_blocked.map(named("blockedWords")))
            .chain(of_quality.map(named("the quality ranking")))
    }

    /// The `quality` rankings, each with its place among the rankings.
    pub fn qualities(&self) -> impl Iterator<Item = (usize, &Quality)> {
        self.rankings.iter().enumerate().filter_map(|(place, ranking)| match &ranking.kind {
            RankingKind::Quality(quality) => Some((place, &**quality)),
            _ => None,
        })
    }

    pub(super) fn derives_keywords(&self, property: &str) -> bool {
        self.keywords.iter().any(|entry| entry.property == property)
    }

    pub(super) fn add_keywords(
        &mut self,
        common: Common,
        params: KeywordParams,
    ) -> Result<(), Invalid> {
        let KeywordParams { properties: texts, max_keywords } = params;
        check_properties(&texts)?;
        let property = common.property.unwrap_or("keywords".into());
        check_text("property", &property)?;
        check_unreserved("property", &property)?;
        if texts.contains(&property) || self.derives_keywords(&property) {
            let problem =
                format!("{} is taken: name another one for the keywords", quoted(&property));
            return Err(Invalid::at("property", problem));
        }
        let count = max_keywords.map_or(KEYWORDS, usize::from);
        limits::check_at_most("maxKeywords", count, limits::KEYWORDS)?;
        self.keywords.push(Keywords { texts, property: property.clone(), count });
        if self.weighting == Weighting::Classic {
            self.notes
                .push("under classic weighting, keywords are a property but no signal".into());
            return Ok(());
        }
        let signal = common.signal.or(Some(property.clone()));
        self.add_method(
            "keywords",
            MethodKind::CrossOccurrence,
            Common { signal, property: Some(property), ..common },
        )
    }

    pub(super) fn add_duplicates(&mut self, entry: Duplicates) -> Result<(), Invalid> {
        check_properties(&entry.texts)?;
        set_once(&mut self.duplicates, entry)
    }

    pub(super) fn add_blocked_words(&mut self, entry: BlockedWords) -> Result<(), Invalid> {
        check_properties(&entry.texts)?;
        set_once(&mut self.blocked_words, entry)
    }
}

pub(super) fn check_properties(names: &[String]) -> Result<(), Invalid> {
    if names.is_empty() {
        return Err(Invalid::at("properties", "must name at least one property"));
    }
    names.iter().try_for_each(|name| check_text("properties", name))
}

fn set_once<T>(place: &mut Option<T>, entry: T) -> Result<(), Invalid> {
    match place.replace(entry) {
        Some(_) => Err(Invalid::at("", "an engine has one entry of this name: merge the two")),
        None => Ok(()),
    }
}
