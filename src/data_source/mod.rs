//! The DataSource stage: from the store to training data.

mod log;

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;
pub use log::{Interaction, Log};
use rayon::prelude::*;

use crate::base::progress::Progress;
use crate::base::time::Millis;
use crate::config::Settings;
use crate::event::{ITEM, PropertyState, USER, is_property_event};
use crate::model::{Code, Dictionary, PackedProperties};
use crate::store::{EntityRef, Record, Result, Shard, Store, StreamId};

/// All that a training reads.
#[derive(Debug)]
pub struct TrainingData {
    /// Every target and item, sorted.
    pub dictionary: Dictionary,
    /// What an interaction's event number means: its place in this list.
    pub event_names: Vec<String>,
    pub log: Log,
    /// By code.
    pub listings: Vec<Listing>,
    pub unread: Unread,
}

/// What an id's property events say.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Listing {
    /// It is an item only if it is a target of the primary event.
    #[default]
    Unlisted,
    Listed(PackedProperties),
    Deleted,
}

/// Counts of the usage events that training has no use for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Unread {
    /// By name: events that the engine does not name.
    pub unnamed: BTreeMap<String, usize>,
    pub not_user_to_item: usize,
    pub outside_window: usize,
    pub duplicates: usize,
}

/// Reads one snapshot of the stream.
pub fn read(
    store: &Store,
    stream: StreamId,
    selection: Selection,
    progress: &Progress,
) -> Result<TrainingData> {
    progress.counted_stage("Reading events");
    let mut threads = store.scan_in_parallel(stream, |state: &mut ThreadState, shard| {
        let log = selection.read_shard(state, shard)?;
        progress.advance(log.event_count());
        Ok(log)
    })?;

    let dictionary =
        Dictionary::sorted(threads.iter().flat_map(|(state, _)| state.dictionary.ids()));
    let (mut listings, mut unread) = (vec![Listing::Unlisted; dictionary.len()], Unread::default());
    let mut logs = Vec::new();
    for (state, mut parts) in threads.drain(..) {
        let shared: Vec<Code> =
            state.dictionary.ids().filter_map(|id| dictionary.code(id)).collect();
        parts.par_iter_mut().for_each(|(_, log)| log.recode(&shared));
        logs.append(&mut parts);
        for (code, listing) in state.listings {
            listings[shared[code as usize] as usize] = listing;
        }
        unread.merge(state.unread);
    }
    logs.sort_unstable_by_key(|(number, _)| *number);
    let mut log = Log::default();
    logs.into_iter().for_each(|(_, part)| log.append(part));
    Ok(TrainingData { dictionary, event_names: selection.event_names, log, listings, unread })
}

impl Unread {
    fn merge(&mut self, other: Self) {
        for (name, count) in other.unnamed {
            *self.unnamed.entry(name).or_default() += count;
        }
        self.not_user_to_item += other.not_user_to_item;
        self.outside_window += other.outside_window;
        self.duplicates += other.duplicates;
    }
}

/// Each thread numbers ids by itself.
#[derive(Default)]
struct ThreadState {
    dictionary: Dictionary,
    /// The codes of ids of up to seven bytes, by those bytes. This finds them with
    /// one cache miss where the dictionary takes three.
    short_ids: HashMap<u64, Code>,
    listings: Vec<(Code, Listing)>,
    unread: Unread,
}

/// Which usage events to read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    /// Distinct. An event's place here becomes its number.
    pub event_names: Vec<String>,
    /// Events at or before this are outside the window.
    pub cutoff: Millis,
    pub remove_duplicates: bool,
}

impl Selection {
    /// What an engine trains on: its indicators, and then what only its rankings and its blacklist
    /// name. `now` places the event window.
    pub fn of(settings: &Settings, now: Millis) -> Self {
        let ranked = settings
            .rankings
            .iter()
            .filter_map(|r| r.kind.window())
            .flat_map(|window| &window.events);
        let others = ranked.chain(&settings.blacklist_events).map(String::as_str);
        let event_names: IndexSet<&str> = settings.indicator_names().chain(others).collect();
        let window = settings.event_window;
        Self {
            event_names: event_names.into_iter().map(String::from).collect(),
            cutoff: window.duration.map_or(Millis::MIN, |duration| now - duration),
            remove_duplicates: window.remove_duplicates,
        }
    }

    fn read_shard(&self, state: &mut ThreadState, shard: &Shard) -> Result<Log> {
        let (mut log, mut usage) = (Log::with_capacity(shard.event_count()?), Vec::new());
        shard.for_each_entity(|entity, mut records| -> Result<()> {
            if entity.kind == ITEM {
                state.list(entity.id, Record::fold_properties(&records)?);
            }
            if self.remove_duplicates {
                state.unread.duplicates += remove_duplicates(&mut records)?;
            }
            usage.clear();
            for run in records.chunk_by(|a, b| std::ptr::eq(a.name, b.name)) {
                let Some(event) = self.event_number(entity, run, &mut state.unread) else {
                    continue;
                };
                // Oldest first, which the sort below gains from.
                for record in run.iter().rev() {
                    if record.time <= self.cutoff {
                        state.unread.outside_window += 1;
                    } else {
                        let target = state.code(record.target_id);
                        usage.push((
                            record.arrival,
                            Interaction { time: record.time, target, event },
                        ));
                    }
                }
            }
            usage.sort_by_key(|(arrival, interaction)| (interaction.time, *arrival));
            log.push_user(usage.iter().map(|(_, interaction)| *interaction));
            Ok(())
        })?;
        Ok(log)
    }

    /// The number of the event that these records of one run share, if training reads them.
    fn event_number(
        &self,
        entity: EntityRef<'_>,
        run: &[Record<'_>],
        unread: &mut Unread,
    ) -> Option<u32> {
        let Record { name, target_kind, .. } = run[0];
        match self.event_names.iter().position(|known| known == name) {
            _ if is_property_event(name) => {}
            Some(number) if entity.kind == USER && target_kind == ITEM => {
                return Some(number as u32);
            }
            Some(_) => unread.not_user_to_item += run.len(),
            None => *unread.unnamed.entry(name.into()).or_default() += run.len(),
        }
        None
    }
}

impl ThreadState {
    #[inline]
    fn code(&mut self, id: &str) -> Code {
        if id.len() > 7 {
            return self.dictionary.add(id);
        }
        let packed = id.bytes().fold(1, |packed, byte| packed << 8 | u64::from(byte));
        *self.short_ids.entry(packed).or_insert_with(|| self.dictionary.add(id))
    }

    fn list(&mut self, item: &str, state: PropertyState) {
        let listing = match state {
            PropertyState::NeverSet => return,
            PropertyState::Set(properties) => Listing::Listed(PackedProperties::new(&properties)),
            PropertyState::Deleted => Listing::Deleted,
        };
        self.listings.push((self.dictionary.add(item), listing));
    }
}

/// Keeps the newest of usage events that are equal in all but id and times, and counts the others.
fn remove_duplicates(records: &mut Vec<Record<'_>>) -> Result<usize> {
    records.sort_unstable_by_key(|record| std::cmp::Reverse(record.order()));
    let (mut seen, mut removed) = (HashSet::default(), 0);
    for record in std::mem::take(records) {
        let content = (record.name, record.target_kind, record.target_id, record.properties()?);
        if is_property_event(record.name) || seen.insert(content) {
            records.push(record);
        } else {
            removed += 1;
        }
    }
    Ok(removed)
}
