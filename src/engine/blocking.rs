//! Keeping the items that have blocked words out of every list.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use foldhash::HashMap;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::Error;
use crate::base::text::{counted, read_file};
use crate::config::BlockedWords;
use crate::content::{Blocklist, Text};
use crate::model::{Document, ItemId, Model, PackedProperties};

/// A file counts as saved once it has not changed for this long.
const SETTLING: Duration = Duration::from_millis(50);

/// One reading of a `blockedWords` entry's file.
pub struct Ban {
    entry: BlockedWords,
    lines: String,
    list: Blocklist,
}

impl Ban {
    /// Reads the entry's file. If nothing has changed since the `last` reading, it returns that.
    pub fn read(entry: &BlockedWords, last: Option<&Arc<Self>>) -> Result<Arc<Self>, Error> {
        let failed = |cause| Error::BlockedWords { path: entry.file.clone(), cause };
        let lines = read_file(&entry.file).map_err(failed)?;
        if let Some(last) = last.filter(|last| last.entry == *entry && last.lines == lines) {
            return Ok(last.clone());
        }
        let lines = when_saved(&entry.file, lines).map_err(failed)?;
        // UTF-16 without a byte-order mark would otherwise pass as words that nothing matches.
        if lines.contains('\0') {
            return Err(failed(io::Error::other("it is not text")));
        }
        let list = Blocklist::parse(&lines).map_err(|cause| failed(io::Error::other(cause)))?;
        Ok(Arc::new(Self { entry: entry.clone(), lines, list }))
    }

    fn hits(&self, properties: &PackedProperties) -> bool {
        Text::all(properties, &self.entry.texts).any(|text| self.list.matches(&text))
    }
}

/// An editor empties a file before it writes it, and that must not unblock anything.
fn when_saved(path: &Path, mut lines: String) -> io::Result<String> {
    loop {
        std::thread::sleep(SETTLING);
        let again = read_file(path)?;
        if again == lines {
            return Ok(lines);
        }
        lines = again;
    }
}

/// The texts of one model's items, and which of them are blocked.
pub struct Screen {
    state: Mutex<State>,
    /// A copy of the state's ids, so that no query waits for a scan.
    published: ArcSwap<Vec<ItemId>>,
}

#[derive(Default)]
struct State {
    /// The embedded index shares their memory.
    items: HashMap<ItemId, PackedProperties>,
    ban: Option<Arc<Ban>>,
    blocked: BTreeSet<ItemId>,
}

impl Screen {
    /// It blocks nothing until [`Self::enforce`] is called.
    pub fn of(model: &Model) -> Self {
        let items = model.dictionary.ids().zip(&model.items);
        let items =
            items.filter_map(|(id, item)| Some((id.into(), item.as_ref()?.properties.clone())));
        let state = State { items: items.collect(), ..State::default() };
        Self { state: Mutex::new(state), published: ArcSwap::default() }
    }

    /// The items that no list may hold.
    pub fn blocked(&self) -> Arc<Vec<ItemId>> {
        self.published.load_full()
    }

    /// Judges all items anew, unless this is the ban that they were judged by.
    pub fn enforce(&self, ban: &Option<Arc<Ban>>) {
        let mut state = self.state.lock();
        if state.ban.as_ref().map(Arc::as_ptr) == ban.as_ref().map(Arc::as_ptr) {
            return;
        }
        state.ban = ban.clone();
        state.blocked = state.blocked_among(&state.items);
        self.publish(&state);
        if let Some(Ban { entry, list, .. }) = state.ban.as_deref() {
            let (words, items) =
                (counted(list.entries(), "word"), counted(state.blocked.len(), "item"));
            tracing::info!("Blocking {items} by {words} of {}", entry.file.display());
        }
    }

    /// Judges changed items. Call it before the index gets them.
    pub fn admit(&self, documents: &[Document]) {
        let changed: HashMap<_, _> =
            documents.iter().map(|new| (new.id.clone(), new.item.properties.clone())).collect();
        let mut state = self.state.lock();
        let blocked = state.blocked_among(&changed);
        state.blocked.retain(|id| !changed.contains_key(id));
        state.blocked.extend(blocked);
        state.items.extend(changed);
        self.publish(&state);
    }

    fn publish(&self, state: &State) {
        self.published.store(Arc::new(state.blocked.iter().cloned().collect()));
    }
}

impl State {
    fn blocked_among(&self, items: &HashMap<ItemId, PackedProperties>) -> BTreeSet<ItemId> {
        let Some(ban) = &self.ban else { return BTreeSet::new() };
        items
            .par_iter()
            .filter(|(_, properties)| ban.hits(properties))
            .map(|(id, _)| id.clone())
            .collect()
    }
}
