//! Storing many events as one: in short hidden transactions, and a last one that reveals them.

use std::sync::mpsc::sync_channel;

use super::append::{fit_beside, stamp};
use super::batch::PARTITIONS;
use super::changes::Changes;
use super::ids::{self, Hint};
use super::packed::{NewPacks, Stamp};
use super::record::Key;
use super::rows::{RowId, Rows};
use super::staging::Staging;
use crate::base::progress::Progress;
use crate::model::ItemId;
use crate::store::database::Access;
use crate::store::{Error, Lock, Result, Store, StreamId, item_log};

/// An import may hold this many lines.
const ARRIVALS_PER_IMPORT: i64 = 1 << 36;
/// Sized so that a live event waits some tens of milliseconds at most.
const KEYS_PER_WRITE: usize = 4096;
/// Packing goes on while the writer waits for the disk.
const PARTITIONS_AHEAD: usize = 32;
const HINTS_PER_WRITE: usize = 200_000;
/// The more are written together, the fewer rows a search by id reads.
const HELD_HINTS: usize = 16_000_000;
const ROWS_PER_CLEANUP: i64 = 20_000;
/// The `hidden_import` of a stream that has no hidden rows.
const NONE_HIDDEN: i64 = -1;

/// What tells whether an input has been imported before.
#[derive(Clone, Copy, Debug)]
pub enum Fingerprint {
    /// The digest of a log of events, which would count twice.
    Events(u128),
    /// The digest of a catalogue. It is imported again if any item has changed since.
    Catalogue(u128),
}

impl Fingerprint {
    fn digest(self) -> [u8; 16] {
        let (Self::Events(digest) | Self::Catalogue(digest)) = self;
        digest.to_le_bytes()
    }
}

/// What an import stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Imported {
    pub events: usize,
    /// Events left out because their `eventId` was stored already.
    pub repeats: usize,
}

/// An import under way. Nothing of it shows before [`Import::commit`].
pub struct Import<'a> {
    store: &'a Store,
    turn: ImportTurn,
    stamp: Stamp,
    changed_items: Vec<ItemId>,
    imported: Imported,
    has_hidden_rows: bool,
}

/// The right to a stream's hidden rows.
pub(in crate::store) struct ImportTurn {
    stream: StreamId,
    /// Each turn has the next number, which also marks its rows.
    number: i64,
    _lock: Lock,
}

impl ImportTurn {
    /// Runs a transaction, unless the stream is gone or the lock was lost and another has taken it.
    fn write<T>(
        &self,
        store: &Store,
        access: Access,
        work: impl FnOnce(Rows<'_>) -> Result<T>,
    ) -> Result<T> {
        store.database.with(access, |db| {
            let sql = "SELECT 1 FROM streams WHERE id = ? AND last_import = ?";
            if !db.exists(sql, &[&self.stream, &self.number])? {
                return Err(Error::Superseded);
            }
            work(Rows::new(db, self.stream))
        })
    }

    fn discard_hidden(&self, store: &Store) -> Result<()> {
        let sql = "SELECT 1 FROM streams WHERE id = ? AND hidden_import <> ?";
        if !store.database.read(|db| db.exists(sql, &[&self.stream, &NONE_HIDDEN]))? {
            return Ok(());
        }
        let mut next = Some(RowId::first_of(Key::FIRST));
        while let Some(start) = next {
            next = self
                .write(store, Access::Bulk, |rows| rows.remove_hidden(start, ROWS_PER_CLEANUP))?;
        }
        self.write(store, Access::Bulk, |rows| set_hidden(rows, NONE_HIDDEN))
    }
}

impl Store {
    /// Waits for the stream's other import, if there is one, and clears what a killed one left.
    pub(in crate::store) fn exclude_imports(&self, stream: StreamId) -> Result<ImportTurn> {
        let _lock =
            self.database.lock(&format!("import-{}", stream.0), "another import into this app")?;
        let sql =
            "UPDATE streams SET last_import = last_import + 1 WHERE id = ? RETURNING last_import";
        let number = self.database.with(Access::Bulk, |db| db.scalar(sql, &[&stream]))?;
        let turn = ImportTurn { stream, number: number.ok_or(Error::Superseded)?, _lock };
        turn.discard_hidden(self)?;
        Ok(turn)
    }

    /// Starts an import. A stream has one at a time.
    pub fn begin_import(&self, stream: StreamId) -> Result<Import<'_>> {
        let turn = self.exclude_imports(stream)?;
        let stamp = turn.write(self, Access::Bulk, |rows| stamp(rows.db, ARRIVALS_PER_IMPORT))?;
        Ok(Import {
            store: self,
            turn,
            stamp,
            changed_items: Vec::new(),
            imported: Imported::default(),
            has_hidden_rows: false,
        })
    }
}

fn set_hidden(rows: Rows<'_>, import: i64) -> Result<()> {
    let sql = "UPDATE streams SET hidden_import = ? WHERE id = ?";
    rows.db.execute(sql, &[&import, &rows.stream]).map(drop)
}

impl Import<'_> {
    /// Whether this input has been imported into the stream already.
    pub fn is_repeat(&self, fingerprint: Fingerprint) -> Result<bool> {
        self.store.database.snapshot(|db| {
            let sql = "SELECT item_position FROM imported_files WHERE stream = ? AND digest = ?";
            let position: Option<i64> =
                db.scalar(sql, &[&self.turn.stream, &fingerprint.digest().as_slice()])?;
            Ok(match fingerprint {
                Fingerprint::Events(_) => position.is_some(),
                Fingerprint::Catalogue(_) => {
                    position == Some(item_log::end(db, self.turn.stream)?.0)
                }
            })
        })
    }

    /// Writes the staged events, hidden. Other threads pack while this one writes.
    pub fn write(&mut self, staging: Staging<'_>, progress: &Progress) -> Result<()> {
        if !self.has_hidden_rows {
            self.in_bulk(|rows| set_hidden(rows, self.turn.number))?;
            self.has_hidden_rows = true;
        }
        progress.measured_stage("Storing events", PARTITIONS);
        let (staged, stamp) = (&staging.finish(), self.stamp);
        let (sender, packed_partitions) =
            sync_channel(PARTITIONS_AHEAD.max(rayon::current_num_threads()));
        let mut hints: Vec<Hint> = Vec::new();
        std::thread::scope(|scope| {
            // It ends early if this thread fails, and so hangs up.
            scope.spawn(move || staged.pack_all(stamp).try_for_each(|p| sender.send(p).ok()));
            let mut keys = Vec::new();
            for packed in packed_partitions {
                let packed = packed?;
                keys.extend(packed.keys);
                hints.extend(packed.hints);
                self.changed_items.extend(packed.changed_items);
                self.imported.repeats += packed.repeats;
                while keys.len() >= KEYS_PER_WRITE {
                    self.write_keys(keys.drain(..KEYS_PER_WRITE).collect())?;
                }
                if hints.len() >= HELD_HINTS {
                    self.write_hints(std::mem::take(&mut hints))?;
                }
                progress.advance(1);
            }
            self.write_keys(keys)
        })?;
        self.write_hints(hints)?;
        self.imported.events += staged.events();
        Ok(())
    }

    fn in_bulk<T>(&self, work: impl FnOnce(Rows<'_>) -> Result<T>) -> Result<T> {
        self.turn.write(self.store, Access::Bulk, work)
    }

    fn write_hints(&self, mut hints: Vec<Hint>) -> Result<()> {
        Hint::sort(&mut hints);
        let write = |hints| self.in_bulk(|rows| ids::store_hints(rows, hints));
        hints.chunks(HINTS_PER_WRITE).try_for_each(write)
    }

    /// Writes ascending keys in one transaction.
    fn write_keys(&mut self, keys: Vec<NewPacks>) -> Result<()> {
        let (Some(first), Some(last)) = (keys.first(), keys.last()) else { return Ok(()) };
        let range = first.key..=last.key;
        self.imported.repeats += self.in_bulk(|rows| {
            // Where the stream has few rows, listing them is cheaper than asking for each key.
            let occupied = rows.occupied(range, 4 * keys.len())?;
            let may_have_rows =
                |key: &Key| occupied.as_ref().is_none_or(|keys| keys.binary_search(key).is_ok());
            let asked: Vec<_> = keys.iter().map(|new| new.key).filter(may_have_rows).collect();
            let mut answers = asked.iter().zip(rows.all(&asked)?).peekable();
            let mut new_rows = Vec::with_capacity(keys.len());
            let (mut merges, mut repeats) = (Changes::default(), 0);
            for new in keys {
                let stored = answers.next_if(|(key, _)| **key == new.key).map(|(_, rows)| rows);
                let (fitted, dropped) = fit_beside(&stored.unwrap_or_default(), new, &mut merges)?;
                new_rows.extend(fitted);
                repeats += dropped;
            }
            merges.apply(rows)?;
            rows.insert(self.turn.number, &new_rows)?;
            Ok(repeats)
        })?;
        Ok(())
    }

    /// Reveals all that was written, durably.
    pub fn commit(mut self, files: &[Fingerprint]) -> Result<Imported> {
        self.turn.write(self.store, Access::Write, |rows @ Rows { db, stream }| {
            set_hidden(rows, NONE_HIDDEN)?;
            // An input of which every line was skipped must not block a second try.
            if self.imported.events == 0 {
                return Ok(());
            }
            item_log::append(db, stream, &self.changed_items)?;
            let position = item_log::end(db, stream)?.0;
            let sql = "INSERT INTO imported_files VALUES (?, ?, ?) ON CONFLICT (stream, digest)
                       DO UPDATE SET item_position = excluded.item_position";
            for file in files {
                db.execute(sql, &[&stream, &file.digest().as_slice(), &position])?;
            }
            Ok(())
        })?;
        self.has_hidden_rows = false;
        Ok(Imported { events: self.imported.events - self.imported.repeats, ..self.imported })
    }
}

impl Drop for Import<'_> {
    fn drop(&mut self) {
        if self.has_hidden_rows
            && let Err(error) = self.turn.discard_hidden(self.store)
        {
            tracing::debug!("The next import will clear what this one left: {error}");
        }
    }
}
