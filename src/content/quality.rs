//! The `quality` ranking: the mean of four parts that each lie within 0 to 1.

use std::collections::BTreeMap;

use foldhash::HashSet;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Text;
use super::words::{Word, stem};
use crate::config::QualityParts;
use crate::event::{Label, PackedProperties, number_of};

/// The title's match, the lack of complaints, the reading time and click-through, where known.
pub type Parts = [Option<f64>; 4];

/// What readers did with one item.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reception {
    pub complaints: f64,
    pub mean_seconds: Option<f64>,
    pub click_through: Option<f64>,
}

/// All that an item's quality depends on, beside its properties.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Appraisal {
    /// By item id.
    receptions: BTreeMap<Label, Reception>,
    /// These stand in for an item's parts with no data, which thus neither help nor harm.
    usual: Parts,
}

impl Appraisal {
    /// Appraises a catalogue, and returns each item's quality too.
    pub fn of(
        items: &[(&str, &PackedProperties, Reception)],
        names: &QualityParts,
    ) -> (Self, Vec<f64>) {
        let all: Vec<Parts> = items
            .par_iter()
            .map(|(_, properties, reception)| parts(properties, *reception, names))
            .collect();
        let usual = std::array::from_fn(|part| mean(all.iter().filter_map(|parts| parts[part])));
        let received = items.iter().filter(|(.., reception)| *reception != Reception::default());
        let receptions = received.map(|&(id, _, reception)| (id.into(), reception)).collect();
        let appraisal = Self { receptions, usual };
        let qualities = all.into_iter().map(|parts| appraisal.combine(parts)).collect();
        (appraisal, qualities)
    }

    /// The quality of an item that is new, or has changed.
    pub fn quality(&self, id: &str, properties: &PackedProperties, names: &QualityParts) -> f64 {
        self.combine(parts(properties, self.receptions.get(id).copied().unwrap_or_default(), names))
    }

    /// Each part's mean over the items that have it.
    pub fn usual(&self) -> Parts {
        self.usual
    }

    fn combine(&self, parts: Parts) -> f64 {
        let known = parts.into_iter().zip(self.usual).filter_map(|(own, usual)| own.or(usual));
        mean(known).expect("complaints are always known")
    }
}

fn parts(properties: &PackedProperties, reception: Reception, names: &QualityParts) -> Parts {
    let [title, body] =
        [&names.title, &names.body].map(|name| Text::of(properties, name).unwrap_or_default());
    let other_images = match names.images.as_ref().and_then(|name| properties.get(name)) {
        Some(Value::Array(images)) => images.len() as f64,
        // What is not a count is the address of one image.
        Some(Value::String(image)) if image.parse::<f64>().is_err() => f64::from(!image.is_empty()),
        count => count.as_ref().and_then(number_of).unwrap_or_default().max(0.0),
    };
    let expected = body.length() as f64 / names.characters_per_second
        + (body.images as f64 + other_images) * names.seconds_per_image;
    let reading = reception.mean_seconds.filter(|_| expected > 0.0).map(|mean| mean / expected);
    [
        title_match(&title, &body),
        Some((-reception.complaints).exp()),
        reading,
        reception.click_through,
    ]
    .map(|part| part.map(|value| value.clamp(0.0, 1.0)))
}

/// The share of the title's words that the body has too.
fn title_match(title: &Text, body: &Text) -> Option<f64> {
    let stems = |text: &Text| -> HashSet<Word> {
        HashSet::from_iter(text.words()).iter().map(|word| stem(word)).collect()
    };
    let body = Some(stems(body)).filter(|stems| !stems.is_empty())?;
    mean(stems(title).iter().map(|stem| f64::from(body.contains(stem))))
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then_some(sum / count)
}
