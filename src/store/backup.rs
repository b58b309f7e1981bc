//! Backups: a folder with a snapshot of the store and each engine's serving model.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags};

use super::database::{check_format, connect, execute, select};
use super::home::{MODELS, STORE_FILE, folder_of, read_model, sync_name, write_durably};
use super::{Error, Result, Store, StreamId, TrainingId, trainings};

const SERVING: &str = "state = 'serving'";

impl Store {
    /// Writes a backup to a new folder, which appears whole or not at all. Others may go on writing.
    pub fn backup(&self, folder: &Path) -> Result<()> {
        if folder.exists() {
            return Err(Error::PathTaken(folder.into()));
        }
        let failed = Error::at(folder);
        fs::create_dir_all(folder_of(folder)).map_err(&failed)?;
        let draft = tempfile::tempdir_in(folder_of(folder)).map_err(&failed)?;
        let store_path = draft.path().join(STORE_FILE);
        fs::create_dir(draft.path().join(MODELS)).map_err(&failed)?;
        write_durably(&store_path, |_| Ok(()))?;

        let mut copy = connect(&store_path)?;
        self.database.read(|db| copy_all(db, &mut copy))?;
        // Without a write-ahead log the copy is one file, and opens on a read-only medium.
        copy.execute_batch("PRAGMA journal_mode = DELETE")?;
        for training in trainings::find(&copy, SERVING, [])? {
            let to = draft.path().join(MODELS).join(training.id.file_name());
            copy_file(&self.home.model_path(&training.id), &to)?;
        }
        drop(copy);
        fs::rename(draft.path(), folder).and_then(|()| sync_name(folder)).map_err(failed)
    }

    /// Replaces all data with a backup's, in one transaction. Running servers follow.
    ///
    /// The models come back without their Elasticsearch indexes, which may have changed since.
    pub fn restore(&self, folder: &Path) -> Result<()> {
        let source_path = folder.join(STORE_FILE);
        let source = open_intact(&source_path).map_err(|error| match error {
            Error::Damaged => Error::at(&source_path)(io::Error::other("it is damaged")),
            other => other,
        })?;
        let draft = tempfile::NamedTempFile::new_in(self.home.path())
            .map_err(Error::at(self.home.path()))?;
        let draft = draft.into_temp_path();
        let mut restored = connect(&draft)?;
        copy_all(&source, &mut restored)?;

        execute(&restored, &format!("DELETE FROM trainings WHERE NOT {SERVING}"), [])?;
        let models = trainings::find(&restored, SERVING, [])?;
        let model_path = |id: &TrainingId| folder.join(MODELS).join(id.file_name());
        models.iter().try_for_each(|training| read_model(&model_path(&training.id)).map(drop))?;
        for training in models {
            // A new id makes servers load the model afresh and replay the restored item log.
            let id = TrainingId::generate();
            copy_file(&model_path(&training.id), &self.home.model_path(&id))?;
            let sql = "UPDATE trainings SET id = ?, remote_index = NULL WHERE id = ?";
            execute(&restored, sql, (id.as_str(), training.id.as_str()))?;
        }
        let streams = self
            .database
            .read(|db| select(db, "SELECT id FROM streams", [], |row| Ok(StreamId(row.get(0)?))))?;
        let _locks = streams
            .into_iter()
            .map(|stream| self.exclude_imports(stream))
            .collect::<Result<Vec<_>>>()?;
        self.database.maintain(|live| {
            carry_over(live, &restored)?;
            copy_all(&restored, live)
        })?;
        self.remove_retired_models()
    }
}

fn open_intact(path: &Path) -> Result<Connection> {
    fs::metadata(path).map_err(Error::at(path))?;
    let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    check_format(&db, path)?;
    let verdict: String = db.pragma_query_value(None, "quick_check", |row| row.get(0))?;
    if verdict == "ok" { Ok(db) } else { Err(Error::Damaged) }
}

/// Keeps what must not go back in time: the counters, so that no id is given out twice, and the
/// present trainings, retired, so that their files and indexes are cleaned up.
fn carry_over(live: &Connection, restored: &Connection) -> Result<()> {
    restored.execute("ATTACH ? AS live", [live.path()])?;
    restored.execute_batch(
        "UPDATE counters SET next_arrival = max(next_arrival, (SELECT next_arrival FROM live.counters));
         INSERT INTO sqlite_sequence SELECT name, 0 FROM live.sqlite_sequence
             WHERE name NOT IN (SELECT name FROM main.sqlite_sequence);
         UPDATE sqlite_sequence AS own SET seq = max(seq, coalesce(
             (SELECT seq FROM live.sqlite_sequence WHERE name = own.name), 0));
         UPDATE trainings SET number = number + (
             SELECT max(number) FROM (SELECT number FROM main.trainings UNION SELECT number FROM live.trainings));
         INSERT INTO trainings SELECT number, id, app, index_name, stream, item_position,
             iif(state = 'failed', state, 'retired'), label, started, finished, remote_index, remote_ready,
             manifest, summary, error
             FROM live.trainings;
         DETACH live;",
    )?;
    Ok(())
}

fn copy_all(from: &Connection, to: &mut Connection) -> Result<()> {
    match Backup::new(from, to)?.step(-1)? {
        StepResult::Done => Ok(()),
        _ => Err(Error::StillRead),
    }
}

fn copy_file(from: &Path, to: &Path) -> Result<()> {
    let mut source = File::open(from).map_err(Error::at(from))?;
    write_durably(to, |mut file| io::copy(&mut source, &mut file).map(drop))
}
