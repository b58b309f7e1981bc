//! Removing events: one, the old ones, a user's, or all.

use std::ops::{ControlFlow, RangeInclusive};

use foldhash::HashSet;

use super::changes::Changes;
use super::ids;
use super::read::has_id;
use super::record::{EntityRef, Key, Record};
use super::rows::{Direction, RowId, Rows};
use crate::base::time::Millis;
use crate::event::{PREDICTION, USER, is_property_event};
use crate::model::UserId;
use crate::store::{Result, Store, StreamId};

/// Bytes of packs that one transaction goes through, so that live events do not wait long.
const BYTES_PER_WRITE: usize = 1 << 20;
const ROWS_PER_WRITE: i64 = 4096;

impl Store {
    /// Removes the doomed records under these keys, in short transactions, and counts them.
    fn remove(
        &self,
        stream: StreamId,
        keys: RangeInclusive<Key>,
        mut doomed: impl FnMut(EntityRef<'_>, &Record<'_>) -> Result<bool>,
    ) -> Result<usize> {
        let (mut next, mut removed) = (Some(*keys.start()), 0);
        while let Some(start) = next.take() {
            self.database.write(|db| {
                let rows = Rows::new(db, stream);
                // A transaction takes whole keys, until it has had enough rows or enough bytes.
                let stop = rows.skip(RowId::first_of(start), ROWS_PER_WRITE)?;
                let end = stop.map_or(*keys.end(), |row| row.key().min(*keys.end()));
                next = (end < *keys.end()).then(|| Key(end.0 + 1));
                let (mut changes, mut bytes, mut last_key) = (Changes::default(), 0, start);
                rows.visit(start..=end, Direction::Forward, |id, pack| -> Result<_> {
                    if bytes >= BYTES_PER_WRITE && id.key() != last_key {
                        next = Some(id.key());
                        return Ok(ControlFlow::Break(()));
                    }
                    (bytes, last_key) = (bytes + pack.len(), id.key());
                    removed += changes.remove_from_row(id, pack, &mut doomed)?;
                    Ok(ControlFlow::Continue(()))
                })?;
                changes.apply(rows)
            })?;
        }
        Ok(removed)
    }

    /// Removes the event with this id if `allowed` says so of its name. Returns whether it did.
    pub fn delete_event(
        &self,
        stream: StreamId,
        id: &str,
        allowed: impl Fn(&str) -> bool,
    ) -> Result<bool> {
        let mut removed = 0;
        for keys in self.database.read(|db| ids::places(Rows::new(db, stream), id))? {
            removed += self.remove(stream, keys, |entity, record| {
                Ok(allowed(record.name) && has_id(entity, record, id)?)
            })?;
        }
        Ok(removed > 0)
    }

    /// Removes the usage events that happened before `cutoff`, and counts them. Properties stay.
    pub fn prune(&self, stream: StreamId, cutoff: Millis) -> Result<usize> {
        let _lock = self.exclude_imports(stream)?;
        let is_old = |_: EntityRef<'_>, record: &Record<'_>| {
            Ok(record.time < cutoff && !is_property_event(record.name))
        };
        // An old event that arrives meanwhile may stay, and then needs its hint.
        let sql = "SELECT coalesce(max(rowid), 0) FROM supplied_ids";
        let last_hint: Option<i64> = self.database.read(|db| db.scalar(sql, &[]))?;
        let removed = self.remove(stream, Key::FIRST..=Key::LAST, is_old)?;
        let sql = "DELETE FROM supplied_ids WHERE stream = ? AND keep_until < ? AND rowid <= ?";
        self.database.write(|db| db.execute(sql, &[&stream, &cutoff, &last_hint]))?;
        Ok(removed)
    }

    /// Removes every event of these users, every event whose target is one of them, and the logged
    /// predictions made for them, and counts those. [`Store::scrub`] then clears the files.
    pub fn erase_users(&self, stream: StreamId, users: &[UserId]) -> Result<usize> {
        let _lock = self.exclude_imports(stream)?;
        let users: HashSet<&str> = users.iter().map(UserId::as_str).collect();
        let is_erased = |kind: &str, id: &str| kind == USER && users.contains(id);
        self.remove(stream, Key::FIRST..=Key::LAST, |entity, record| {
            if entity.kind == PREDICTION
                && let Some(user) = record.properties()?.and_then(queried_user)
                && is_erased(USER, &user)
            {
                return Ok(true);
            }
            Ok(is_erased(entity.kind, entity.id) || is_erased(record.target_kind, record.target_id))
        })
    }

    /// Clears away what removed events have left. SQLite's files then hold no trace of them, while
    /// PostgreSQL only frees their space.
    pub fn scrub(&self) -> Result<()> {
        self.database.scrub()
    }

    /// Removes all of a stream's events, and forgets which files it imported.
    pub fn clear(&self, stream: StreamId) -> Result<()> {
        let _lock = self.exclude_imports(stream)?;
        self.database.write(|db| {
            Rows::new(db, stream).clear()?;
            db.execute("DELETE FROM supplied_ids WHERE stream = ?", &[&stream])?;
            db.execute("DELETE FROM imported_files WHERE stream = ?", &[&stream]).map(drop)
        })
    }
}

/// The user of the query that a logged prediction answered.
fn queried_user(properties: &str) -> Option<UserId> {
    #[derive(serde::Deserialize)]
    struct Logged {
        query: Query,
    }
    #[derive(serde::Deserialize)]
    struct Query {
        user: UserId,
    }
    serde_json::from_str::<Logged>(properties).ok().map(|logged| logged.query.user)
}
