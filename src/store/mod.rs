//! Apps, keys, events and manifests, in a database that several processes share.

mod apps;
mod backup;
mod commit_queue;
mod database;
mod error;
mod events;
mod home;
mod item_log;
mod keys;
mod models;
mod notes;
pub mod postgres;
mod shared_reads;
mod sql;
mod sqlite;
mod trainings;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub use apps::{App, Channel, NewApp, StreamId};
pub use commit_queue::CommitQueue;
pub use database::Lock;
pub use error::{Error, Result};
pub use events::{
    Batch, EntityRef, EventFilter, EventRun, Fingerprint, Import, Imported, Order, Record, Shard,
    Staging,
};
pub use home::Home;
pub use item_log::{ItemChanges, LogPosition};
pub use keys::{AccessKey, Grant, random_key};
pub use trainings::{EngineId, Manifest, RemoteIndex, Training, TrainingId, TrainingState};

use self::database::Database;
use self::postgres::{Address, Postgres};
use self::shared_reads::SharedReads;
use self::sqlite::Sqlite;

/// All that urec keeps. It displays as the place where that is.
///
/// Every method may be called from any thread. Those that are not `async` block, so async code
/// calls them through [`Store::unblocked`].
pub struct Store {
    home: Home,
    database: Arc<dyn Database>,
    packs: events::PackReads,
    grants: keys::GrantReads,
}

impl Store {
    /// Opens the SQLite store in this folder, creating both if need be.
    pub fn open(home: &Path) -> Result<Self> {
        let home = Home::create(home)?;
        Ok(Self::new(Arc::new(Sqlite::open(&home)?), home))
    }

    /// Opens the store in a PostgreSQL database, creating it if need be. The home then holds
    /// nothing that outlives a process.
    pub fn connect(home: &Path, address: Address) -> Result<Self> {
        Ok(Self::new(Arc::new(Postgres::open(address)?), Home::create(home)?))
    }

    fn new(database: Arc<dyn Database>, home: Home) -> Self {
        let packs = SharedReads::new(&database, events::read_packs);
        let grants = SharedReads::new(&database, keys::read_grants);
        Self { home, database, packs, grants }
    }

    /// This machine's data folder.
    pub fn home(&self) -> &Home {
        &self.home
    }

    /// Whether the database is across the network.
    pub fn is_remote(&self) -> bool {
        self.database.is_remote()
    }

    /// Does a short read for async code: on another thread, if it would wait for the network.
    pub async fn unblocked<T: Send + 'static>(
        self: &Arc<Self>,
        read: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if self.is_remote() { self.in_background(read).await } else { read(self) }
    }

    /// Does a read of any length for async code, on another thread.
    pub async fn in_background<T: Send + 'static>(
        self: &Arc<Self>,
        read: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.clone();
        tokio::task::spawn_blocking(move || read(&store)).await.unwrap_or(Err(Error::Overloaded))
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.database.fmt(f)
    }
}
