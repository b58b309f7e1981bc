//! The store in a home: one SQLite file that several processes share, and a file for each model.

mod archive;
mod connection;
mod file;
mod writer;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub use archive::Archive;
use parking_lot::Mutex;

use self::file::{MODELS, STORE_FILE, model_path};
use self::writer::Writer;
use super::database::{Access, Claim, Database, Lock};
use super::home::create_once;
use super::sql::Connection;
use super::{Error, Home, Result, TrainingId, random_key};
use crate::model::Model;

const ADMIN_KEY: &str = "admin.key";
const IDLE_READERS: usize = 64;

pub struct Sqlite {
    home: Home,
    path: PathBuf,
    readers: Mutex<Vec<rusqlite::Connection>>,
    durable: Mutex<Writer>,
    /// This and the next two are opened on first use.
    bulk: Mutex<Option<Writer>>,
    live: Mutex<Option<Writer>>,
    log: OnceLock<File>,
}

impl Sqlite {
    /// Opens the home's store, creating it if need be.
    pub fn open(home: &Home) -> Result<Self> {
        let path = home.path().join(STORE_FILE);
        fs::create_dir_all(home.path().join(MODELS)).map_err(Error::at(home.path()))?;
        create_once(&path, |draft| use_log(&file::initialise(draft.path())?))?;
        let writer = Writer::open(home, Access::Write)?;
        file::check_format(writer.connection(), &path)?;
        // The store of a backup has no log, and may have been copied here as it is.
        use_log(writer.connection())?;
        Ok(Self {
            home: home.clone(),
            path,
            readers: Mutex::default(),
            durable: Mutex::new(writer),
            bulk: Mutex::default(),
            live: Mutex::default(),
            log: OnceLock::new(),
        })
    }

    fn with_reader(&self, work: impl FnOnce(&rusqlite::Connection) -> Result<()>) -> Result<()> {
        let idle = self.readers.lock().pop();
        let connection = idle.map_or_else(|| file::connect(&self.path), Ok)?;
        let outcome = work(&connection);
        let mut readers = self.readers.lock();
        if readers.len() < IDLE_READERS {
            readers.push(connection);
        }
        outcome
    }

    fn folder(&self) -> &Path {
        self.home.path()
    }
}

fn use_log(connection: &rusqlite::Connection) -> Result<()> {
    Ok(connection.execute_batch("PRAGMA journal_mode = WAL")?)
}

impl std::fmt::Display for Sqlite {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.folder().display().fmt(f)
    }
}

impl Database for Sqlite {
    fn is_remote(&self) -> bool {
        false
    }

    fn lend(
        &self,
        access: Access,
        work: &mut dyn FnMut(&dyn Connection) -> Result<()>,
    ) -> Result<()> {
        let deferred = match access {
            Access::Read => return self.with_reader(|db| work(db)),
            Access::Snapshot => return self.with_reader(|db| work(&*db.unchecked_transaction()?)),
            Access::Write => return self.durable.lock().write(work),
            Access::Bulk => &self.bulk,
            Access::Live => &self.live,
        };
        match &mut *deferred.lock() {
            Some(writer) => writer.write(work),
            absent => absent.insert(Writer::open(&self.home, access)?).write(work),
        }
    }

    fn sync(&self) -> Result<()> {
        let log = match self.log.get() {
            Some(log) => log,
            None => {
                let log = self.durable.lock().log_file()?;
                self.log.get_or_init(|| log)
            }
        };
        log.sync_data().map_err(Error::at(self.folder()))
    }

    fn claim(&self, name: &str, claim: Claim) -> Result<Option<Lock>> {
        self.home.claim(name, claim)
    }

    fn is_still_locked(&self, name: &str) -> Result<bool> {
        let is_locked = self.home.claim(name, Claim::IfFree)?.is_none();
        if !is_locked {
            let _ = fs::remove_file(self.home.lock_path(name));
        }
        Ok(is_locked)
    }

    fn write_model(&self, training: &TrainingId, model: &Model) -> Result<()> {
        file::write_model(self.folder(), training, model)
    }

    fn read_model(&self, training: &TrainingId) -> Result<Model> {
        file::read_model(self.folder(), training)
    }

    fn remove_model(&self, training: &TrainingId) -> Result<()> {
        let path = model_path(self.folder(), training);
        match fs::remove_file(&path) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(Error::at(&path)(cause)),
            _ => Ok(()),
        }
    }

    fn admin_key(&self) -> Result<String> {
        let path = self.folder().join(ADMIN_KEY);
        create_once(&path, |mut file| {
            writeln!(file, "{}", random_key()).map_err(Error::at(&path))
        })?;
        let key = fs::read_to_string(&path).map_err(Error::at(&path))?.trim().to_owned();
        if key.is_empty() {
            return Err(Error::at(&path)(io::Error::other("it is empty; delete it for a new key")));
        }
        Ok(key)
    }

    /// Rewrites the files, so that they hold no trace and take no more room than they need. Other
    /// writers wait meanwhile.
    fn scrub(&self) -> Result<()> {
        self.durable.lock().in_turn(|db| {
            db.execute_batch("VACUUM")?;
            let is_busy = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
            if is_busy { Err(Error::StillRead) } else { Ok(()) }
        })
    }
}
