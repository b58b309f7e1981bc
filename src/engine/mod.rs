//! The DASE pipeline: [`train()`] publishes models, and a [`Deployment`] answers from them.

mod answer;
mod blocking;
mod changes;
mod compose;
mod deployment;
mod explain;
mod follow;
mod inspect;
mod predict;
mod publish;
mod recount;
mod rehearse;
mod schedule;
mod status;
mod summary;
mod train;
mod trending;

use std::path::PathBuf;
use std::sync::Arc;

pub use deployment::{Deployment, Served, load};
pub use follow::Followers;
pub use predict::{Bandits, Predictor};
pub use publish::{clean_up, restore, rollback};
pub use schedule::{Schedule, Trainer, TrainingRequests};
pub use status::TrainingRecord;
pub use summary::Summary;
pub use train::{StopAfter, TrainOptions, train};
pub use trending::{TermOrder, Trending, TrendingTerm};

use crate::base::json::Invalid;
pub use crate::base::runtime::block_on;
use crate::base::text::quoted;
use crate::index::elasticsearch::Cluster;
use crate::store::{EngineId, Store, TrainingId};
use crate::{index, spark, store};

/// Where events and models are kept.
#[derive(Clone)]
pub struct Backend {
    pub store: Arc<Store>,
    /// `None` means the embedded index.
    pub cluster: Option<Cluster>,
}

impl Backend {
    /// The name of the index that it uses.
    pub fn index_kind(&self) -> &'static str {
        if self.cluster.is_some() { "Elasticsearch" } else { "embedded" }
    }
}

/// Why a training or a query failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The query is at fault; every other error is the service's.
    #[error(transparent)]
    Query(#[from] Invalid),
    #[error(transparent)]
    File(#[from] crate::config::Error),
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(transparent)]
    Index(#[from] index::Error),
    #[error(transparent)]
    Spark(#[from] spark::Error),
    #[error(
        "the engine {} of the app {} has no model yet; run `urec train` first",
        quoted(&.0.index_name), quoted(&.0.app)
    )]
    NotTrained(EngineId),
    #[error(
        "cannot read the blocked words in {}: {cause}. Save the list there as UTF-8 text",
        path.display()
    )]
    BlockedWords { path: PathBuf, cause: std::io::Error },
    #[error("the model {0} is not loaded yet; if that lasts, the server's log says why")]
    NotLoaded(TrainingId),
    #[error("the app {} has no {} events to learn from: {advice}", quoted(app), quoted(event))]
    NoPrimaryEvents { app: String, event: String, advice: String },
    #[error(
        "the model {0} is not in Elasticsearch; run `urec train` with UREC_ELASTICSEARCH_URL set, \
         or unset it to serve from memory"
    )]
    NotInCluster(TrainingId),
    #[error("the engine has no model {}; `urec models` lists those that are kept", quoted(.0))]
    NoSuchModel(String),
    #[error("the engine keeps no model older than the serving one; `urec models` lists them")]
    NoEarlierModel,
    #[error(
        "recsModel \"backfill\" keeps the serving model's correlators, but its indicators or its \
         weighting differ; train once with recsModel \"all\""
    )]
    CannotKeepCorrelators,
}
