//! What a summary says of the items' texts.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::Summary;
use crate::base::text::{counted, grouped, quoted, quoted_list};
use crate::config::{Quality, Settings};
use crate::content::GROUPS;
use crate::data_source::{Listing, TrainingData};
use crate::model::{Companion, Label, PackedProperties};

/// A warning about a missing property lists so many of those that so many items have.
const LISTED_PROPERTIES: usize = 20;
const SAMPLED_ITEMS: usize = 1000;

fn listed(data: &TrainingData) -> impl Iterator<Item = &PackedProperties> {
    data.listings.iter().filter_map(Listing::properties)
}

impl Summary {
    /// Call it before any property is derived.
    pub(in crate::engine) fn describe_texts(&mut self, data: &TrainingData, settings: &Settings) {
        for (reader, name) in settings.text_properties() {
            if !listed(data).any(|properties| properties.has(name)) {
                let sample = listed(data).take(SAMPLED_ITEMS).flat_map(PackedProperties::unpack);
                let others: BTreeSet<_> =
                    sample.map(|(other, _)| other).filter(|other| other != name).collect();
                let names = quoted_list(others.iter().take(LISTED_PROPERTIES));
                let hint = if others.is_empty() { names } else { format!("; items have {names}") };
                self.warnings
                    .push(format!("{reader} reads {}, which no item has{hint}", quoted(name)));
            }
        }
        for property in settings.keywords.iter().map(|entry| &entry.property) {
            let owners = listed(data).filter(|properties| properties.has(property)).count();
            if owners > 0 {
                self.notes.push(format!(
                    "{} is left as it was set on {}; to derive keywords for those too, name \
                     another `property`",
                    quoted(property),
                    counted(owners, "item")
                ));
            }
        }
    }

    pub(in crate::engine) fn describe_quality(
        &mut self,
        companion: &Companion,
        settings: &Settings,
    ) {
        for (ranking, Quality { shown, parts, .. }) in settings.qualities() {
            let [title, body, read, seconds, shown] =
                [&parts.title, &parts.body, &parts.read_event, &parts.seconds, shown]
                    .map(|name| quoted(name));
            let [matching, _, reading, click_through] = companion.appraisals[&ranking].usual();
            for (usual, part, need) in [
                (matching, "the title's match", format!("words in both {title} and {body}")),
                (
                    reading,
                    "reading time",
                    format!("both a {body} and a {read} event with a number in {seconds}"),
                ),
                (click_through, "click-through", format!("a {shown} event")),
            ] {
                let warning = format!("the quality ranking leaves out {part}: no item has {need}");
                self.warnings.extend(usual.is_none().then_some(warning));
            }
        }
    }

    pub(in crate::engine) fn describe_duplicates(&mut self, data: &TrainingData) {
        let mut sizes = HashMap::<Label, usize>::default();
        for group in listed(data).flat_map(|properties| properties.labels(GROUPS)) {
            *sizes.entry(group).or_default() += 1;
        }
        let compared: usize = sizes.values().sum();
        sizes.retain(|_, size| *size > 1);
        let found = match sizes.values().max() {
            None => "there are no near-duplicates".into(),
            Some(&largest) => format!(
                "{} are near-duplicates, in {} of up to {}",
                grouped(sizes.values().sum()),
                counted(sizes.len(), "group"),
                grouped(largest)
            ),
        };
        self.notes
            .push(format!("of {} with enough text to compare, {found}", counted(compared, "item")));
    }
}
