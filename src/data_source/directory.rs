//! Finding users and items by a part of their id or title.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use compact_str::CompactString;
use foldhash::HashMap;
use serde::Serialize;

use crate::event::{ITEM, Properties, PropertyState, USER, is_property_event, labels_of};
use crate::model::Label;
use crate::store::{EntityRef, Record, Result, Shard, Store, StreamId};

/// The results of one search.
const MATCHES: usize = 20;
/// The properties that are suggested for rules, and the values of each.
const SUGGESTIONS: usize = 100;
/// The properties that can hold an item's title, in any case. The first wins.
const TITLES: [&str; 4] = ["title", "name", "headline", "label"];

/// What to call an item that has these properties.
pub fn title_in(properties: &Properties) -> Option<String> {
    let value_of = |wanted| properties.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
    let values = TITLES.into_iter().filter_map(value_of);
    values.flat_map(|(_, value)| labels_of(value)).find(|text| !text.is_empty()).map(String::from)
}

/// A user or an item that a search found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Match {
    pub id: CompactString,
    pub title: Option<String>,
    /// All of a user's, or an item's primary ones.
    pub events: usize,
}

/// The worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    HasTheWords,
    StartsSo,
    IsTheId,
}

fn lowered(text: &str) -> Cow<'_, str> {
    if text.chars().any(char::is_uppercase) { text.to_lowercase().into() } else { text.into() }
}

/// Keeps the best matches of a text: by their fit, and then by their events.
struct Search<'a> {
    text: &'a str,
    lowered: String,
    best: BTreeMap<(Fit, usize, Reverse<CompactString>), Option<String>>,
}

impl<'a> Search<'a> {
    fn new(text: &'a str) -> Self {
        Self { text, lowered: lowered(text.trim()).into(), best: BTreeMap::new() }
    }

    fn fit(&self, id: &str, title: Option<&str>) -> Option<Fit> {
        let texts = [id, title.unwrap_or_default()].map(lowered);
        let has = |word| texts.iter().any(|text| text.contains(word));
        if id == self.text {
            Some(Fit::IsTheId)
        } else if texts.iter().any(|text| text.starts_with(&self.lowered)) {
            Some(Fit::StartsSo)
        } else {
            self.lowered.split_whitespace().all(has).then_some(Fit::HasTheWords)
        }
    }

    fn offer(&mut self, id: &str, title: Option<&str>, events: usize) {
        let Some(fit) = self.fit(id, title) else { return };
        let key = (fit, events, Reverse(id.into()));
        if self.best.len() < MATCHES || self.best.keys().next().is_some_and(|worst| key > *worst) {
            self.best.insert(key, title.map(String::from));
        }
        if self.best.len() > MATCHES {
            self.best.pop_first();
        }
    }

    fn matches(self) -> Vec<Match> {
        let best = self.best.into_iter().rev();
        best.map(|((_, events, Reverse(id)), title)| Match { id, title, events }).collect()
    }
}

/// The users that match best. A list of all would take too much of a server's memory, so each
/// search scans the stream, without decoding its events.
pub fn find_users(store: &Store, stream: StreamId, text: &str) -> Result<Vec<Match>> {
    let mut search = Search::new(text);
    let mut offer = |entity: EntityRef<'_>, events| {
        if entity.kind == USER {
            search.offer(entity.id, None, events);
        }
    };
    store.scan_ahead(stream, |mut shards| {
        shards.try_for_each(|shard| shard.for_each_size(&mut offer))
    })?;
    Ok(search.matches())
}

/// An app's items, whichever index serves them.
#[derive(Default)]
pub struct ItemDirectory {
    entries: HashMap<CompactString, Entry>,
    /// Some of the items' properties, each with some of its values.
    pub properties: BTreeMap<String, BTreeSet<Label>>,
}

#[derive(Default)]
struct Entry {
    title: Option<String>,
    events: usize,
    is_deleted: bool,
}

impl ItemDirectory {
    /// Scans the stream.
    pub fn read(store: &Store, stream: StreamId, primary_event: &str) -> Result<Self> {
        let mut directory = Self::default();
        store.scan_ahead(stream, |mut shards| {
            shards.try_for_each(|shard| directory.add_shard(&shard, primary_event))
        })?;
        Ok(directory)
    }

    fn add_shard(&mut self, shard: &Shard, primary_event: &str) -> Result<()> {
        // A shard has all events of its entities.
        let mut of_items = HashMap::<&str, Vec<Record<'_>>>::default();
        shard.for_each_run(|run| match run.entity.kind {
            ITEM if is_property_event(run.name) => {
                run.for_each(|record| of_items.entry(run.entity.id).or_default().push(record))
            }
            USER if run.name == primary_event && run.target_kind == ITEM => {
                run.for_each(|record| self.entry(record.target_id).events += 1)
            }
            _ => Ok(()),
        })?;
        for (id, records) in of_items {
            self.add_item(id, Record::fold_properties(&records)?);
        }
        Ok(())
    }

    fn entry(&mut self, id: &str) -> &mut Entry {
        self.entries.entry(id.into()).or_default()
    }

    fn add_item(&mut self, id: &str, state: PropertyState) {
        match state {
            PropertyState::NeverSet => {}
            PropertyState::Deleted => self.entry(id).is_deleted = true,
            PropertyState::Set(properties) => {
                self.entry(id).title = title_in(&properties);
                self.suggest(properties);
            }
        }
    }

    fn suggest(&mut self, properties: Properties) {
        for (name, value) in properties {
            if self.properties.len() < SUGGESTIONS || self.properties.contains_key(&name) {
                let values = self.properties.entry(name).or_default();
                let room = SUGGESTIONS - values.len();
                values.extend(labels_of(&value).take(room).map(Label::from));
            }
        }
    }

    /// The items that match best.
    pub fn find(&self, text: &str) -> Vec<Match> {
        let mut search = Search::new(text);
        for (id, entry) in self.entries.iter().filter(|(_, entry)| !entry.is_deleted) {
            search.offer(id, entry.title.as_deref(), entry.events);
        }
        search.matches()
    }
}
