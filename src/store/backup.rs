//! Backups: a folder with a snapshot of the store and each engine's serving model.
//!
//! They are copied row by row, so a backup of either database restores into either.

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;

use super::apps::all_streams;
use super::events::{PACK_COLUMNS, Rows};
use super::home::{folder_of, sync_name};
use super::sql::{Connection, Row, Value};
use super::sqlite::Archive;
use super::{Error, Result, Store, Training, TrainingId, trainings};

/// The tables that go with the apps, each with its order and its columns.
const TABLES: [(&str, &str, &[&str]); 7] = [
    ("apps", "id", &["id", "name", "description"]),
    ("access_keys", "rowid", &["key", "app", "events"]),
    ("streams", "id", &["id", "app", "channel", "last_import", "hidden_import"]),
    ("imported_files", "stream", &["stream", "digest", "item_position"]),
    ("notes", "name", &["name", "note"]),
    ("supplied_ids", "rowid", &["stream", "bucket", "keep_until", "hints"]),
    ("item_log", "position", &["position", "stream", "logged", "items"]),
];
/// The columns that number themselves.
const NUMBERED: [(&str, &str); 3] = [("apps", "id"), ("streams", "id"), ("item_log", "position")];
/// The columns that hold bytes and not text.
const BINARY: [&str; 4] = ["digest", "hints", "note", "pack"];
const BYTES_PER_INSERT: usize = 4 << 20;

impl Store {
    /// Writes a backup to a new folder, which appears whole or not at all. Others may go on writing.
    pub fn backup(&self, folder: &Path) -> Result<()> {
        if folder.exists() {
            return Err(Error::PathTaken(folder.into()));
        }
        let failed = Error::at(folder);
        fs::create_dir_all(folder_of(folder)).map_err(&failed)?;
        let draft = tempfile::tempdir_in(folder_of(folder)).map_err(&failed)?;
        let archive = Archive::create(draft.path())?;
        self.database.snapshot(|db| {
            // So that the copy takes this store's counter, and not a random one.
            archive.db().execute("UPDATE counters SET next_arrival = 0", &[])?;
            for training in serving(db)? {
                archive.write_model(&training.id, &self.read_model(&training.id)?)?;
                trainings::insert(archive.db(), &training)?;
            }
            replace_apps(db, archive.db())
        })?;
        archive.finish()?;
        fs::rename(draft.path(), folder).and_then(|()| sync_name(folder)).map_err(failed)
    }

    /// Replaces all data with a backup's, in one transaction. Running servers follow.
    ///
    /// The models come back without their Elasticsearch indexes, which may have changed since.
    pub fn restore(&self, folder: &Path) -> Result<()> {
        let archive = Archive::open(folder)?;
        let mut models = Vec::new();
        for training in serving(archive.db())? {
            // A new id makes servers load the model afresh and replay the restored item log.
            let restored = Training { id: TrainingId::generate(), remote_index: None, ..training };
            models.push((training.id, restored));
        }
        let copied = models.iter().try_for_each(|(id, restored)| {
            self.write_model(&restored.id, &archive.read_model(id)?)
        });
        if copied.is_err() {
            models.iter().try_for_each(|(_, restored)| self.database.remove_model(&restored.id))?;
            return copied;
        }
        let streams = self.database.read(all_streams)?.into_iter();
        let _locks = streams.map(|s| self.exclude_imports(s)).collect::<Result<Vec<_>>>()?;
        self.database.write(|db| {
            // The present trainings stay, so that their models and indexes are cleaned up.
            trainings::retire_all(db, None)?;
            models.iter().try_for_each(|(_, restored)| trainings::insert(db, restored))?;
            replace_apps(archive.db(), db)
        })?;
        self.remove_retired_models()
    }
}

/// Oldest first.
fn serving(db: &dyn Connection) -> Result<impl Iterator<Item = Training> + use<>> {
    Ok(trainings::find(db, "state = 'serving'", &[])?.into_iter().rev())
}

/// Replaces the apps and their events. No counter goes back, so no id is given out twice.
fn replace_apps(from: &dyn Connection, to: &dyn Connection) -> Result<()> {
    let (wanted, present) = (all_streams(from)?, all_streams(to)?);
    to.execute("DELETE FROM apps", &[])?;
    to.execute("DELETE FROM notes", &[])?;
    for (table, order, columns) in TABLES {
        copy_table(from, to, table, order, columns)?;
    }
    NUMBERED.iter().try_for_each(|(table, column)| to.number_past_given(table, column))?;
    let arrival: Option<i64> = from.scalar("SELECT next_arrival FROM counters", &[])?;
    to.execute("UPDATE counters SET next_arrival = ?1 WHERE next_arrival < ?1", &[&arrival])?;

    for &stream in &wanted {
        let rows = Rows::new(to, stream);
        // Emptied and not dropped, which in PostgreSQL would stop its readers until the commit.
        if present.contains(&stream) {
            rows.clear()?
        } else {
            rows.create_table()?
        }
        copy_table(from, to, &rows.table(), "id", &PACK_COLUMNS)?;
    }
    let mut gone = present.into_iter().filter(|stream| !wanted.contains(stream));
    gone.try_for_each(|stream| Rows::new(to, stream).drop_table())
}

fn copy_table(
    from: &dyn Connection,
    to: &dyn Connection,
    table: &str,
    order: &str,
    columns: &[&str],
) -> Result<()> {
    let (mut values, mut bytes) = (Vec::new(), 0);
    let mut take = |row: &dyn Row| {
        for (place, column) in columns.iter().enumerate() {
            bytes += size_of::<Value<'_>>() + row.bytes(place).map_or(0, <[u8]>::len);
            values.push(match row.value(place)? {
                Value::Integer(number) => Value::Integer(number),
                _ if BINARY.contains(column) => Value::Bytes(row.get::<Vec<u8>>(place)?.into()),
                _ => Value::Text(row.get::<String>(place)?.into()),
            });
        }
        if bytes >= BYTES_PER_INSERT {
            to.insert(table, columns, &std::mem::take(&mut values))?;
            bytes = 0;
        }
        Ok(ControlFlow::Continue(()))
    };
    let sql = format!("SELECT {} FROM {table} ORDER BY {order}", columns.join(", "));
    from.query(&sql, &[], &mut take)?;
    to.insert(table, columns, &values)
}
