//! Storing many events as one: in short hidden transactions, and a last one that reveals them.

use std::sync::mpsc::sync_channel;

use rayon::prelude::*;
use rusqlite::Connection;

use super::append::{fit_beside_stored, in_slots, stamp};
use super::batch::PARTITIONS;
use super::ids::{self, Hint};
use super::packed::{NewPacks, Stamp};
use super::record::Key;
use super::rows::{RowId, Rows};
use super::staging::Staging;
use crate::base::progress::Progress;
use crate::model::ItemId;
use crate::store::database::{Writer, execute, exists, scalar};
use crate::store::{Error, Lock, Result, Store, StreamId, item_log};

/// An import may hold this many lines.
const ARRIVALS_PER_IMPORT: u64 = 1 << 36;
/// Sized so that a live event waits some tens of milliseconds at most.
const KEYS_PER_WRITE: usize = 4096;
/// Packing goes on while the writer waits for the disk.
const PARTITIONS_AHEAD: usize = 32;
const HINTS_PER_WRITE: usize = 200_000;
/// The more are written together, the fewer rows a search by id reads.
const HELD_HINTS: usize = 16_000_000;
const ROWS_PER_CLEANUP: usize = 20_000;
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
    stream: StreamId,
    writer: Writer,
    number: i64,
    stamp: Stamp,
    changed_items: Vec<ItemId>,
    imported: Imported,
    has_hidden_rows: bool,
    _lock: Lock,
}

impl Store {
    /// Waits for the stream's other import, if there is one, and clears what a killed one left.
    pub(in crate::store) fn exclude_imports(&self, stream: StreamId) -> Result<Lock> {
        let lock =
            self.home.lock(&format!("import-{}", stream.0), "another import into this app")?;
        self.discard_hidden(stream)?;
        Ok(lock)
    }

    fn discard_hidden(&self, stream: StreamId) -> Result<()> {
        let sql = "SELECT 1 FROM streams WHERE id = ? AND hidden_import <> ?";
        if !self.database.read(|db| exists(db, sql, (stream, NONE_HIDDEN)))? {
            return Ok(());
        }
        let mut writer = Writer::deferred(&self.home)?;
        let mut next = Some(RowId::first_of(Key::FIRST));
        while let Some(start) = next {
            next =
                writer.write(|db| Rows::new(db, stream).remove_hidden(start, ROWS_PER_CLEANUP))?;
        }
        writer.write(|db| set_hidden(db, stream, NONE_HIDDEN))
    }

    /// Starts an import. A stream has one at a time.
    pub fn begin_import(&self, stream: StreamId) -> Result<Import<'_>> {
        let _lock = self.exclude_imports(stream)?;
        let mut writer = Writer::deferred(&self.home)?;
        let (number, stamp) = writer.write(|db| {
            let stamp = stamp(db, ARRIVALS_PER_IMPORT)?;
            let sql = "UPDATE streams SET last_import = last_import + 1 WHERE id = ? RETURNING last_import";
            Ok((scalar(db, sql, [stream])?.ok_or(Error::Superseded)?, stamp))
        })?;
        let (changed_items, imported) = Default::default();
        let has_hidden_rows = false;
        Ok(Import {
            store: self,
            stream,
            writer,
            number,
            stamp,
            changed_items,
            imported,
            has_hidden_rows,
            _lock,
        })
    }
}

fn set_hidden(db: &Connection, stream: StreamId, import: i64) -> Result<()> {
    execute(db, "UPDATE streams SET hidden_import = ? WHERE id = ?", (import, stream)).map(drop)
}

/// A restore or a deletion of the app takes away the rows written so far.
fn check_still_hidden(db: &Connection, stream: StreamId, import: i64) -> Result<()> {
    let sql = "SELECT 1 FROM streams WHERE id = ? AND hidden_import = ?";
    exists(db, sql, (stream, import))?.then_some(()).ok_or(Error::Superseded)
}

impl Import<'_> {
    /// Whether this input has been imported into the stream already.
    pub fn is_repeat(&self, fingerprint: Fingerprint) -> Result<bool> {
        self.store.database.snapshot(|db| {
            let sql = "SELECT item_position FROM imported_files WHERE stream = ? AND digest = ?";
            let position: Option<i64> = scalar(db, sql, (self.stream, fingerprint.digest()))?;
            Ok(match fingerprint {
                Fingerprint::Events(_) => position.is_some(),
                Fingerprint::Catalogue(_) => position == Some(item_log::end(db, self.stream)?.0),
            })
        })
    }

    /// Writes the staged events, hidden. Other threads pack while this one writes.
    pub fn write(&mut self, staging: Staging<'_>, progress: &Progress) -> Result<()> {
        if !self.has_hidden_rows {
            self.writer.write(|db| set_hidden(db, self.stream, self.number))?;
            self.has_hidden_rows = true;
        }
        progress.measured_stage("Storing events", PARTITIONS);
        let (stamp, width) = (self.stamp, rayon::current_num_threads());
        let staging = &staging.finish();
        let (sender, packed_partitions) = sync_channel(PARTITIONS_AHEAD.max(width));
        let mut hints: Vec<Hint> = Vec::new();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                (0..PARTITIONS).step_by(width).try_for_each(|first| {
                    let partitions = (first..PARTITIONS.min(first + width)).into_par_iter();
                    let packed: Vec<_> = partitions.map(|p| staging.pack(p, stamp)).collect();
                    packed.into_iter().try_for_each(|packed| sender.send(packed).ok())
                })
            });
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
        self.imported.events += staging.events();
        Ok(())
    }

    fn write_hints(&mut self, mut hints: Vec<Hint>) -> Result<()> {
        Hint::sort(&mut hints);
        let write =
            |hints| self.writer.write(|db| ids::store_hints(Rows::new(db, self.stream), hints));
        hints.chunks(HINTS_PER_WRITE).try_for_each(write)
    }

    /// Writes ascending keys in one transaction.
    fn write_keys(&mut self, keys: Vec<NewPacks>) -> Result<()> {
        let (Some(first), Some(last)) = (keys.first(), keys.last()) else { return Ok(()) };
        let range = first.key..=last.key;
        self.imported.repeats += self.writer.write(|db| {
            check_still_hidden(db, self.stream, self.number)?;
            let rows = Rows::new(db, self.stream);
            // Where the stream has few rows, listing them is cheaper than asking for each key.
            let occupied = rows.occupied(range, 4 * keys.len())?;
            let (mut new_rows, mut repeats) = (Vec::with_capacity(keys.len()), 0);
            for new in keys {
                if occupied.as_ref().is_some_and(|keys| keys.binary_search(&new.key).is_err()) {
                    new_rows.extend(in_slots(RowId::first_of(new.key), new.packs)?);
                } else {
                    let (fitted, dropped) = fit_beside_stored(rows, new)?;
                    new_rows.extend(fitted);
                    repeats += dropped;
                }
            }
            rows.insert(self.number, &new_rows).map(|()| repeats)
        })?;
        Ok(())
    }

    /// Reveals all that was written, durably.
    pub fn commit(mut self, files: &[Fingerprint]) -> Result<Imported> {
        self.store.database.write(|db| {
            if self.has_hidden_rows {
                check_still_hidden(db, self.stream, self.number)?;
                set_hidden(db, self.stream, NONE_HIDDEN)?;
            }
            // An input of which every line was skipped must not block a second try.
            if self.imported.events == 0 {
                return Ok(());
            }
            item_log::append(db, self.stream, &self.changed_items)?;
            let position = item_log::end(db, self.stream)?.0;
            let sql = "INSERT OR REPLACE INTO imported_files VALUES (?, ?, ?)";
            files.iter().try_for_each(|file| {
                execute(db, sql, (self.stream, file.digest(), position)).map(drop)
            })
        })?;
        self.has_hidden_rows = false;
        Ok(Imported { events: self.imported.events - self.imported.repeats, ..self.imported })
    }
}

impl Drop for Import<'_> {
    fn drop(&mut self) {
        if self.has_hidden_rows
            && let Err(error) = self.store.discard_hidden(self.stream)
        {
            tracing::debug!("The next import will clear what this one left: {error}");
        }
    }
}
