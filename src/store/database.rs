//! Connections, transactions and the format version.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags, TransactionBehavior};

use super::home::{STORE_FILE, create_once, sync_name};
use super::{Error, Home, Result};

const FORMAT_VERSION: u32 = 1;
/// "urec", in the header of the SQLite file.
const APPLICATION_ID: u32 = 0x7572_6563;
const IDLE_READERS: usize = 64;

pub struct Database {
    path: PathBuf,
    readers: Mutex<Vec<Connection>>,
    writer: Mutex<Writer>,
}

/// A connection that takes turns with the other writers, in this process and in others.
pub struct Writer {
    connection: Connection,
    /// SQLite's write lock has no queue, so a busy import would starve live events. A writer holds
    /// this lock while it waits, which stops the current writer from going again first.
    turnstile: File,
    path: PathBuf,
}

impl Database {
    pub fn open(home: &Home) -> Result<Self> {
        let path = home.path().join(STORE_FILE);
        create_once(&path, |draft| initialise(draft.path()))?;
        let writer = Writer::open(home)?;
        check_format(&writer.connection, &path)?;
        // The store of a backup has no log, and may have been copied here as it is.
        writer.connection.execute_batch("PRAGMA journal_mode = WAL")?;
        Ok(Self { path, readers: Mutex::default(), writer: Mutex::new(writer) })
    }

    /// Lends a connection. Each statement sees its own snapshot.
    pub fn read<T, E: From<Error>>(
        &self,
        work: impl FnOnce(&Connection) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        let idle = self.readers.lock().pop();
        let connection = idle.map_or_else(|| connect(&self.path), Ok)?;
        let outcome = work(&connection);
        let mut readers = self.readers.lock();
        if readers.len() < IDLE_READERS {
            readers.push(connection);
        }
        outcome
    }

    /// Lends a connection on which all statements see one snapshot.
    pub fn snapshot<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.read(|connection| work(&*connection.unchecked_transaction()?))
    }

    /// Runs a transaction that is on disk when this returns.
    pub fn write<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.writer.lock().write(work)
    }

    /// Lends the writing connection outside any transaction.
    pub fn maintain<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        self.writer.lock().in_turn(work)
    }
}

impl Writer {
    fn open(home: &Home) -> Result<Self> {
        let path = home.path().join(STORE_FILE);
        let connection = connect(&path)?;
        connection.execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON;
             PRAGMA wal_autocheckpoint = 8192; PRAGMA journal_size_limit = 150000000;",
        )?;
        Ok(Self { connection, turnstile: home.lock_file("write")?, path })
    }

    /// A writer whose commits become durable only with the next durable one, or with a sync of
    /// [`Self::log_file`].
    pub fn deferred(home: &Home) -> Result<Self> {
        let writer = Self::open(home)?;
        writer.connection.execute_batch("PRAGMA synchronous = NORMAL")?;
        Ok(writer)
    }

    /// For writes all over the file: a longer log lets a checkpoint write their pages in runs.
    pub fn with_long_log(self) -> Result<Self> {
        self.connection.execute_batch("PRAGMA wal_autocheckpoint = 32768")?;
        Ok(self)
    }

    /// SQLite's write-ahead log, which stays this very file for as long as the writer lives.
    pub fn log_file(&self) -> Result<File> {
        // SQLite's own name for the store has its links resolved, and the log lies beside that.
        let path = PathBuf::from(format!("{}-wal", self.connection.path().unwrap_or_default()));
        // The first read creates it.
        self.connection.execute_batch("PRAGMA user_version")?;
        let file = File::options().write(true).open(&path);
        file.and_then(|file| sync_name(&path).map(|()| file)).map_err(Error::at(&path))
    }

    pub fn write<T>(&mut self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.turnstile.lock().map_err(Error::at(&self.path))?;
        let begun = self.connection.transaction_with_behavior(TransactionBehavior::Immediate);
        self.turnstile.unlock().map_err(Error::at(&self.path))?;
        let transaction = begun?;
        let value = work(&transaction)?;
        transaction.commit()?;
        Ok(value)
    }

    fn in_turn<T>(&mut self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        self.turnstile.lock().map_err(Error::at(&self.path))?;
        let outcome = work(&mut self.connection);
        self.turnstile.unlock().map_err(Error::at(&self.path))?;
        outcome
    }
}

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

fn initialise(path: &Path) -> Result<()> {
    let schema = include_str!("schema.sql");
    Ok(connect(path)?.execute_batch(&format!(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
         PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};
         {schema}
         PRAGMA journal_mode = WAL;"
    ))?)
}

pub fn check_format(connection: &Connection, path: &Path) -> Result<()> {
    let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
    if pragma("application_id")? != APPLICATION_ID {
        return Err(Error::NotAStore(path.into()));
    }
    match pragma("user_version")? {
        FORMAT_VERSION => Ok(()),
        found => Err(Error::NewerFormat { path: path.into(), found, known: FORMAT_VERSION }),
    }
}

/// Runs a query and collects what `read` makes of each row.
pub fn select<T>(
    connection: &Connection,
    sql: &str,
    params: impl rusqlite::Params,
    read: impl FnMut(&rusqlite::Row<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    connection.prepare_cached(sql)?.query_and_then(params, read)?.collect()
}

/// Runs a statement, and returns the number of rows that it changed.
pub fn execute(connection: &Connection, sql: &str, params: impl rusqlite::Params) -> Result<usize> {
    Ok(connection.prepare_cached(sql)?.execute(params)?)
}

/// The first column of a query's first row.
pub fn scalar<T: rusqlite::types::FromSql>(
    connection: &Connection,
    sql: &str,
    params: impl rusqlite::Params,
) -> Result<Option<T>> {
    Ok(connection.prepare_cached(sql)?.query(params)?.next()?.map(|row| row.get(0)).transpose()?)
}

/// Whether a query has any row.
pub fn exists(connection: &Connection, sql: &str, params: impl rusqlite::Params) -> Result<bool> {
    Ok(connection.prepare_cached(sql)?.exists(params)?)
}
