//! What can go wrong in the store.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rusqlite::ErrorCode;
use tokio::sync::oneshot;

use crate::base::json::Invalid;
use crate::base::text::quoted;
use crate::model::FileError;

/// The result of a store operation.
pub type Result<T> = std::result::Result<T, Error>;

/// A failure of the store, or a request that it refuses.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the store failed: {0}")]
    Database(String),
    #[error("the database URL is not valid: {0}")]
    DatabaseUrl(String),
    #[error("cannot reach PostgreSQL at {database}: {cause}")]
    Unreachable { database: String, cause: String },
    #[error("lost the connection to PostgreSQL at {database}: {cause}")]
    Disconnected { database: String, cause: String },
    #[error("the store is held up by other work; try again once that is done")]
    Busy,
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: std::io::Error },
    #[error("the store is damaged; `urec restore` with a new UREC_HOME brings back a backup")]
    Damaged,
    #[error(
        "{place} has store format version {found}, and this urec reads up to {known}: upgrade urec"
    )]
    NewerFormat { place: String, found: i64, known: i64 },
    #[error("{} is not a urec store", .0.display())]
    NotAStore(PathBuf),
    #[error("{} is not a backup; name a folder that `urec backup` wrote", .0.display())]
    NotABackup(PathBuf),
    #[error("cannot load the model {name}: {cause}")]
    Model { name: String, cause: FileError },
    #[error("{} exists already; choose a new name", .0.display())]
    PathTaken(PathBuf),
    #[error("there is no app named {}; `urec app new` creates one, and `urec app list` shows all", quoted(.0))]
    NoSuchApp(String),
    #[error("there is no app with id {0}; `urec app list` shows the ids")]
    NoSuchAppId(i64),
    #[error("an app named {} exists already", quoted(.0))]
    AppNameTaken(String),
    #[error("the app id {0} is taken; `urec app list` shows the ids")]
    AppIdTaken(i64),
    #[error("the app has no channel {}; `urec app channel-new` creates one", quoted(.0))]
    NoSuchChannel(String),
    #[error("the app has a channel {} already", quoted(.0))]
    ChannelTaken(String),
    #[error("that access key is in use already")]
    KeyTaken,
    #[error("there is no such access key; `urec accesskey list` shows all")]
    NoSuchKey,
    #[error(
        "the app's data was deleted or restored meanwhile, or this command lost its lock with its connection; try again"
    )]
    Superseded,
    #[error("a reader still holds old pages of the store; run the command again once it is done")]
    StillRead,
    #[error("too many requests are waiting for the store; try again shortly")]
    Overloaded,
    #[error("more than {0} events match: narrow the search, or use `urec export`")]
    TooMany(usize),
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// The failure of work that several requests shared.
    #[error(transparent)]
    Shared(Arc<Self>),
}

impl Error {
    /// Turns an I/O error into one that names the file.
    pub(crate) fn at(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::File { path: path.into(), cause }
    }

    /// Whether any other request would fail now as well.
    pub(super) fn is_outage(&self) -> bool {
        matches!(
            self,
            Self::Unreachable { .. } | Self::Disconnected { .. } | Self::Busy | Self::Overloaded
        )
    }

    /// Fails each of the requests that wait for these replies.
    pub(super) fn tell<T>(
        self: &Arc<Self>,
        replies: impl IntoIterator<Item = oneshot::Sender<Result<T>>>,
    ) {
        for reply in replies {
            let _ = reply.send(Err(Self::Shared(self.clone())));
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged,
            _ => Self::Database(error.to_string()),
        }
    }
}

impl From<postcard::Error> for Error {
    fn from(_: postcard::Error) -> Self {
        Self::Damaged
    }
}

impl From<serde_json::Error> for Error {
    fn from(_: serde_json::Error) -> Self {
        Self::Damaged
    }
}
