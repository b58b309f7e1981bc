//! Copying apps, keys, channels and events from PredictionIO's tables in PostgreSQL.
//!
//! The store's notes remember what has been copied. So a later run brings only what is new there,
//! and leaves out what has been deleted here.

mod apps;
mod bookmark;
mod rows;
mod source;
mod url;

pub use apps::{CopiedApp, Table};
use parking_lot::Mutex;
pub use url::Login;
use xxhash_rust::xxh3::xxh3_128;

use self::bookmark::Bookmark;
use self::source::Source;
use super::{BadLine, Skipped, parse_in_parallel};
use crate::base::progress::Progress;
use crate::base::text::quoted;
use crate::store::postgres::describe;
use crate::store::{self, Fingerprint, Imported, Staging, Store};

/// What to copy, and from where.
pub struct Options {
    /// As libpq or JDBC writes it.
    pub url: String,
    pub login: Login,
    /// What the names of the tables of apps, keys and channels start with.
    pub metadata_prefix: String,
    /// What those of the tables of events start with.
    pub event_prefix: String,
    /// The zone that PredictionIO ran in, which its tables leave out.
    pub time_zone: Option<String>,
    pub only: Option<Only>,
    pub skip_bad_rows: bool,
    /// Disregard what earlier runs copied.
    pub again: bool,
}

/// One of PredictionIO's apps.
pub enum Only {
    Named(String),
    WithId(i64),
}

/// Why a step copied nothing.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "PredictionIO's URL must look like jdbc:postgresql://HOST/DATABASE or \
         postgresql://USER@HOST/DATABASE. From any other store, use `pio export`"
    )]
    NotPostgres,
    #[error("cannot read PredictionIO's database: {0}")]
    Source(String),
    #[error(
        "the database has no table {0}. Check its name in the URL, and --metadata-prefix. If \
         PredictionIO keeps its apps in Elasticsearch, use `pio export`"
    )]
    NoMetadata(String),
    #[error("PredictionIO has no such app; `pio app list` shows all")]
    NoSuchApp,
    #[error("{0}. Nothing was copied; --app NAME copies the other apps one at a time")]
    Clash(String),
    #[error(
        "PredictionIO's tables do not say which time zone their times are in, and the database's is \
         {0}. Pass --time-zone with the zone that PredictionIO ran in, such as UTC or Europe/Berlin"
    )]
    ZoneNeeded(String),
    #[error("PostgreSQL knows no time zone {}; give a name such as UTC or Europe/Berlin", quoted(.0))]
    NoSuchZone(String),
    #[error(
        "{0} was last copied from another server, or before a failover or a restore, so its new \
         events cannot be told from those that were deleted here. --again copies both"
    )]
    OtherHistory(String),
    #[error("{0}. Nothing of that table was copied; fix the row, or pass --skip-bad-lines")]
    BadRow(#[from] BadLine),
    #[error(transparent)]
    Store(#[from] store::Error),
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Source(describe(&error))
    }
}

/// A connection to PredictionIO's database, and the store to fill from it.
pub struct Migration<'a> {
    source: Source,
    store: &'a Store,
    options: &'a Options,
}

impl<'a> Migration<'a> {
    /// Logs in. The session can only read.
    pub fn connect(store: &'a Store, options: &'a Options) -> Result<Self, Error> {
        let source = Source::connect(&url::for_libpq(&options.url, &options.login)?)?;
        Ok(Self { source, store, options })
    }

    /// Stores all of the table's new events, or none.
    pub fn copy_events(
        &self,
        table: &Table,
        progress: &Progress,
    ) -> Result<(Imported, Skipped), Error> {
        let mut import = self.store.begin_import(table.stream)?;
        // The stream forgets this when its data is deleted, and the bookmark is then void.
        let fingerprint = Fingerprint::Events(xxh3_128(table.note.as_bytes()));
        let earlier = match self.store.note(&table.note)? {
            Some(note) if !self.options.again && import.is_repeat(fingerprint)? => {
                Some(Bookmark::decode(&note)?)
            }
            _ => None,
        };
        let snapshot = self.source.begin(&table.time_zone)?;
        if earlier.as_ref().is_some_and(|earlier| !earlier.leads_to(&snapshot)) {
            return Err(Error::OtherHistory(table.name.clone()));
        }

        progress.counted_stage("Reading events");
        let window = earlier.as_ref().map(|earlier| earlier.window(&snapshot));
        let mut rows = self.source.events(&table.name, window)?;
        let staging = Staging::new(self.store.home());
        let bookmark = Mutex::new(snapshot.bookmark());
        let is_new = |writer| earlier.as_ref().is_none_or(|earlier| !earlier.has_seen(writer));
        let parse = |chunk: rows::Chunk, bad_rows: &mut Skipped| {
            let recent: Vec<_> = chunk.writers().filter(|&w| snapshot.is_recent(w)).collect();
            bookmark.lock().add_seen(recent);
            let batch = chunk.parse(&table.name, is_new, bad_rows);
            progress.advance(batch.events());
            Ok(staging.add(batch)?)
        };
        let skipped = parse_in_parallel(|| rows.next_chunk(), parse, self.options.skip_bad_rows)?;
        self.source.end()?;

        import.write(staging, progress)?;
        let imported = import.commit(&[fingerprint])?;
        // If this is never written, the next run reads the same rows, and their ids keep them out.
        self.store.set_note(&table.note, &bookmark.into_inner().encode())?;
        Ok((imported, skipped))
    }
}
