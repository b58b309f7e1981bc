//! The SQL of a stream's table of packs.
//!
//! A row's id is its entity's key followed by a slot number. Rows of the stream's unrevealed
//! import are hidden from readers.

use std::ops::{ControlFlow, RangeInclusive};

use rusqlite::Connection;

use super::record::Key;
use crate::store::database::{execute, scalar, select};
use crate::store::{Error, Result, StreamId};

const SLOT_BITS: u32 = 63 - Key::BITS;
/// The `import` of rows that are visible from the start.
pub const LIVE: i64 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RowId(i64);

impl RowId {
    pub fn first_of(key: Key) -> Self {
        Self((key.0 << SLOT_BITS).cast_signed())
    }

    fn last_of(key: Key) -> Self {
        Self(Self::first_of(key).0 | ((1 << SLOT_BITS) - 1))
    }

    pub fn key(self) -> Key {
        Key(self.0.cast_unsigned() >> SLOT_BITS)
    }

    /// The key's next slot.
    pub fn next(self) -> Result<Self> {
        (self < Self::last_of(self.key())).then(|| Self(self.0 + 1)).ok_or(Error::Damaged)
    }
}

/// A pack, and the free slot for it.
pub type NewRow = (RowId, Vec<u8>);

pub struct Row {
    pub id: RowId,
    pub hidden: bool,
    pub pack: Vec<u8>,
}

#[derive(Clone, Copy)]
pub enum Direction {
    Forward,
    /// Within a key, later packs first.
    Backward,
}

#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub db: &'a Connection,
    pub stream: StreamId,
}

fn bounds(keys: &RangeInclusive<Key>) -> (i64, i64) {
    (RowId::first_of(*keys.start()).0, RowId::last_of(*keys.end()).0)
}

impl<'a> Rows<'a> {
    pub fn new(db: &'a Connection, stream: StreamId) -> Self {
        Self { db, stream }
    }

    pub fn create_table(self) -> Result<()> {
        Ok(self.db.execute_batch(&format!(
            "CREATE TABLE events_{} (id INTEGER PRIMARY KEY, import INTEGER NOT NULL, pack BLOB NOT NULL)",
            self.stream.0
        ))?)
    }

    pub fn drop_table(self) -> Result<()> {
        Ok(self.db.execute_batch(&format!("DROP TABLE events_{}", self.stream.0))?)
    }

    /// Visits the visible packs of these keys until `visit` breaks.
    pub fn visit<E: From<Error>>(
        self,
        keys: RangeInclusive<Key>,
        direction: Direction,
        mut visit: impl FnMut(RowId, &[u8]) -> std::result::Result<ControlFlow<()>, E>,
    ) -> std::result::Result<(), E> {
        let stream = self.stream.0;
        let direction = match direction {
            Direction::Forward => "ASC",
            Direction::Backward => "DESC",
        };
        let sql = format!(
            "SELECT id, pack FROM events_{stream} WHERE id BETWEEN ? AND ?
             AND import <> (SELECT hidden_import FROM streams WHERE id = {stream}) ORDER BY id {direction}"
        );
        let mut statement = self.db.prepare_cached(&sql).map_err(Error::from)?;
        let mut rows = statement.query(bounds(&keys)).map_err(Error::from)?;
        while let Some(row) = rows.next().map_err(Error::from)? {
            let id = RowId(row.get(0).map_err(Error::from)?);
            let pack = row.get_ref_unwrap(1).as_blob().map_err(|_| Error::Damaged)?;
            if visit(id, pack)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// A key's visible packs.
    pub fn visible(self, key: Key) -> Result<Vec<Row>> {
        let mut rows = self.all(key)?;
        rows.retain(|row| !row.hidden);
        Ok(rows)
    }

    /// All of a key's rows, the last slot first.
    pub fn all(self, key: Key) -> Result<Vec<Row>> {
        self.last_rows(key, "")
    }

    /// The row in a key's last slot, if it has any.
    pub fn last(self, key: Key) -> Result<Vec<Row>> {
        self.last_rows(key, "LIMIT 1")
    }

    fn last_rows(self, key: Key, limit: &str) -> Result<Vec<Row>> {
        let stream = self.stream.0;
        let sql = format!(
            "SELECT id, import = (SELECT hidden_import FROM streams WHERE id = {stream}), pack
             FROM events_{stream} WHERE id BETWEEN ? AND ? ORDER BY id DESC {limit}"
        );
        select(self.db, &sql, bounds(&(key..=key)), |row| {
            Ok(Row { id: RowId(row.get(0)?), hidden: row.get(1)?, pack: row.get(2)? })
        })
    }

    /// The keys in this range that have rows, ascending, or `None` past `limit` rows.
    pub fn occupied(self, keys: RangeInclusive<Key>, limit: usize) -> Result<Option<Vec<Key>>> {
        let sql = format!(
            "SELECT id FROM events_{} WHERE id BETWEEN ? AND ? ORDER BY id LIMIT ?",
            self.stream.0
        );
        let (first, last) = bounds(&keys);
        let found =
            select(self.db, &sql, (first, last, limit + 1), |row| Ok(RowId(row.get(0)?).key()))?;
        Ok((found.len() <= limit).then_some(found))
    }

    /// Adds rows whose slots are free.
    pub fn insert(self, import: i64, rows: &[NewRow]) -> Result<()> {
        let sql = format!("INSERT INTO events_{} VALUES (?, ?, ?)", self.stream.0);
        let mut statement = self.db.prepare_cached(&sql)?;
        for (id, pack) in rows {
            statement.execute((id.0, import, pack))?;
        }
        Ok(())
    }

    /// Gives a row another pack, or removes it.
    pub fn replace(self, id: RowId, pack: Option<&[u8]>) -> Result<()> {
        let stream = self.stream.0;
        match pack {
            Some(pack) => execute(
                self.db,
                &format!("UPDATE events_{stream} SET pack = ? WHERE id = ?"),
                (pack, id.0),
            ),
            None => execute(self.db, &format!("DELETE FROM events_{stream} WHERE id = ?"), [id.0]),
        }
        .map(drop)
    }

    /// Removes the hidden rows among the next `span` rows from `start` on. Returns where to go on.
    pub fn remove_hidden(self, start: RowId, span: usize) -> Result<Option<RowId>> {
        let stream = self.stream.0;
        let sql =
            format!("SELECT id FROM events_{stream} WHERE id >= ? ORDER BY id LIMIT 1 OFFSET ?");
        let next: Option<i64> = scalar(self.db, &sql, (start.0, span))?;
        let sql = format!(
            "DELETE FROM events_{stream} WHERE id BETWEEN ? AND ?
             AND import = (SELECT hidden_import FROM streams WHERE id = {stream})"
        );
        execute(self.db, &sql, (start.0, next.map_or(i64::MAX, |next| next - 1)))?;
        Ok(next.map(RowId))
    }

    /// Removes every row.
    pub fn clear(self) -> Result<()> {
        execute(self.db, &format!("DELETE FROM events_{}", self.stream.0), []).map(drop)
    }
}
