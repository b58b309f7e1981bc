//! The files that a home and a backup both have: the SQLite file, and the models.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};

use crate::model::Model;
use crate::store::home::write_durably;
use crate::store::{Error, Result, TrainingId};

pub const STORE_FILE: &str = "store.db";
pub const MODELS: &str = "models";
const SCHEMA: &str = include_str!("schema.sql");
const FORMAT_VERSION: u32 = 1;
/// "urec", in the header of the SQLite file.
const APPLICATION_ID: u32 = 0x7572_6563;

/// Opens a file that must exist.
pub fn connect(path: &Path) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(path, flags)?;
    connection.set_prepared_statement_cache_capacity(128);
    connection.busy_handler(Some(wait_for_lock))?;
    Ok(connection)
}

/// Polls often, because the writer ahead is usually nearly done, and gives up after a minute.
fn wait_for_lock(attempts: i32) -> bool {
    std::thread::sleep(Duration::from_micros(if attempts < 100 { 100 } else { 1000 }));
    attempts < 60_000
}

/// Makes a store of an empty file that no one else uses yet. Nothing is journalled or synced.
pub fn initialise(path: &Path) -> Result<Connection> {
    let connection = connect(path)?;
    connection.execute_batch(&format!(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
         PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};
         {SCHEMA}"
    ))?;
    Ok(connection)
}

pub fn check_format(connection: &Connection, path: &Path) -> Result<()> {
    let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
    if pragma("application_id")? != APPLICATION_ID {
        return Err(Error::NotAStore(path.into()));
    }
    match pragma("user_version")? {
        FORMAT_VERSION => Ok(()),
        found => Err(Error::NewerFormat {
            place: path.display().to_string(),
            found: found.into(),
            known: FORMAT_VERSION.into(),
        }),
    }
}

pub fn model_path(folder: &Path, training: &TrainingId) -> PathBuf {
    folder.join(MODELS).join(format!("{training}.model"))
}

pub fn write_model(folder: &Path, training: &TrainingId, model: &Model) -> Result<()> {
    write_durably(&model_path(folder, training), |file| model.write(BufWriter::new(file)))
}

pub fn read_model(folder: &Path, training: &TrainingId) -> Result<Model> {
    let path = model_path(folder, training);
    let read = || Model::read(File::open(&path)?, fs::metadata(&path)?.len());
    read().map_err(|cause| Error::Model { name: format!("file {}", path.display()), cause })
}
