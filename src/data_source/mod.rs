//! The DataSource stage: from the store to training data.

mod counts;
mod directory;
mod log;
mod selection;
mod volume;

use std::collections::BTreeMap;

pub use counts::{TermRules, Trials, count_terms, count_trials};
pub use directory::{ItemDirectory, Match, find_users, title_in};
pub use log::{Interaction, Log};
use rayon::prelude::*;
pub use selection::Selection;
pub use volume::Volume;

use self::selection::ThreadState;
use crate::base::json::Invalid;
use crate::base::limits::TRAINED_IDS;
use crate::base::progress::Progress;
use crate::base::text::grouped;
use crate::config::ItemProperty;
use crate::model::matrix::Matrix;
use crate::model::{Code, Companion, Dictionary, PackedProperties};
use crate::store::{Result, Store, StreamId};

/// All that a training reads.
#[derive(Debug)]
pub struct TrainingData {
    /// Every target and item, sorted.
    pub dictionary: Dictionary,
    /// What an interaction's event number means: its place in this list.
    pub event_names: Vec<String>,
    pub log: Log,
    /// Each basket of two or more events, as if it were a user's primary events.
    pub baskets: Log,
    /// By code.
    pub listings: Vec<Listing>,
    pub unread: Unread,
    /// For each property that a method reads: a row per code, with the item's terms and their weights.
    pub item_terms: BTreeMap<ItemProperty, Matrix<f32>>,
    /// The part of a model's companion that follows from the items alone.
    pub companion: Companion,
}

impl TrainingData {
    /// Adds ids to the dictionary. It stays sorted, so all codes may change.
    pub fn add_ids<'a>(&mut self, ids: impl Iterator<Item = &'a str>) {
        // The closure shortens the ids' lifetime to that of the dictionary's.
        let dictionary =
            Dictionary::sorted(self.dictionary.ids().chain(ids.map(|id| -> &str { id })));
        let codes: Vec<Code> = self.dictionary.ids().filter_map(|id| dictionary.code(id)).collect();
        self.log.recode(&codes);
        self.baskets.recode(&codes);
        let listings =
            std::mem::replace(&mut self.listings, vec![Listing::Unlisted; dictionary.len()]);
        for (code, listing) in codes.into_iter().zip(listings) {
            self.listings[code as usize] = listing;
        }
        self.dictionary = dictionary;
    }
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

impl Listing {
    /// What has been set, if anything has.
    pub fn properties(&self) -> Option<&PackedProperties> {
        if let Self::Listed(properties) = self { Some(properties) } else { None }
    }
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
    let threads = store.scan_in_parallel(stream, |state: &mut ThreadState, shard| {
        let logs = selection.read_shard(state, shard)?;
        progress.advance(logs.users.event_count());
        Ok(logs)
    })?;

    let dictionary =
        Dictionary::sorted(threads.iter().flat_map(|(state, _)| state.dictionary.ids()));
    check_size(dictionary.len(), "items and other targets")?;
    let mut listings = vec![Listing::Unlisted; dictionary.len()];
    let mut unread = Unread::default();
    let mut shards = Vec::new();
    for (state, mut own_shards) in threads {
        let shared_codes: Vec<Code> =
            state.dictionary.ids().filter_map(|id| dictionary.code(id)).collect();
        own_shards.par_iter_mut().for_each(|(_, logs)| {
            logs.users.recode(&shared_codes);
            logs.baskets.recode(&shared_codes);
        });
        shards.append(&mut own_shards);
        for (code, listing) in state.listings {
            listings[shared_codes[code as usize] as usize] = listing;
        }
        unread.merge(state.unread);
    }

    // In the store's order, whichever thread read each.
    shards.sort_unstable_by_key(|(number, _)| *number);
    let (mut log, mut baskets) = (Log::default(), Log::default());
    for (_, logs) in shards {
        log.append(logs.users);
        baskets.append(logs.baskets);
    }
    check_size(log.user_count(), "users")?;
    check_size(baskets.user_count(), "baskets")?;
    Ok(TrainingData {
        dictionary,
        event_names: selection.event_names,
        log,
        baskets,
        listings,
        unread,
        item_terms: BTreeMap::new(),
        companion: Companion::default(),
    })
}

fn check_size(count: usize, things: &str) -> Result<()> {
    if count > TRAINED_IDS {
        let (count, limit) = (grouped(count), grouped(TRAINED_IDS));
        let problem = format!(
            "the events have {count} {things}, and a training's limit is {limit}; shorten the \
             datasource's eventWindow"
        );
        return Err(Invalid::at("", problem).into());
    }
    Ok(())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_is_refused_before_its_numbers_would_wrap() {
        assert!(check_size(TRAINED_IDS, "users").is_ok());
        let refusal = check_size(Code::MAX as usize, "users").unwrap_err().to_string();
        assert!(refusal.contains("4,294,967,295 users, and a training's limit is 4,000,000,000"));
    }
}
