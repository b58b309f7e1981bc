//! The folder of a backup, whichever database it came from.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rusqlite::OpenFlags;

use super::file::{self, MODELS, STORE_FILE};
use crate::model::Model;
use crate::store::home::write_durably;
use crate::store::sql::Connection;
use crate::store::{Error, Result, TrainingId};

/// A store without a write-ahead log, so that it opens on a read-only medium, and its models.
pub struct Archive {
    folder: PathBuf,
    connection: rusqlite::Connection,
}

impl Archive {
    /// Starts one in an empty folder.
    pub fn create(folder: &Path) -> Result<Self> {
        let path = folder.join(STORE_FILE);
        fs::create_dir(folder.join(MODELS)).map_err(Error::at(folder))?;
        write_durably(&path, |_| Ok(()))?;
        let connection = file::initialise(&path)?;
        connection.execute_batch("BEGIN")?;
        Ok(Self { folder: folder.into(), connection })
    }

    /// Makes all that was written durable.
    pub fn finish(self) -> Result<()> {
        self.connection.execute_batch("COMMIT")?;
        let path = self.folder.join(STORE_FILE);
        let file = File::options().write(true).open(&path);
        file.and_then(|file| file.sync_all()).map_err(Error::at(&path))
    }

    /// Opens one for reading, and checks that its store is whole.
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(STORE_FILE);
        if !fs::exists(&path).map_err(Error::at(&path))? {
            return Err(Error::NotABackup(folder.into()));
        }
        let connection = open_intact(&path).map_err(|error| match error {
            Error::Damaged => Error::at(&path)(io::Error::other("it is damaged")),
            other => other,
        })?;
        Ok(Self { folder: folder.into(), connection })
    }

    pub fn db(&self) -> &dyn Connection {
        &self.connection
    }

    pub fn write_model(&self, training: &TrainingId, model: &Model) -> Result<()> {
        file::write_model(&self.folder, training, model)
    }

    pub fn read_model(&self, training: &TrainingId) -> Result<Model> {
        file::read_model(&self.folder, training)
    }
}

fn open_intact(path: &Path) -> Result<rusqlite::Connection> {
    let db = rusqlite::Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    file::check_format(&db, path)?;
    let verdict: String = db.pragma_query_value(None, "quick_check", |row| row.get(0))?;
    if verdict == "ok" { Ok(db) } else { Err(Error::Damaged) }
}
