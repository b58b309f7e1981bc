//! What a Rust program uses in place of the commands and the servers. The crate's root exports it.

mod error;
mod event;
mod query;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use error::Error;
pub use event::Event;
pub use query::Query;
use serde_json::{Map, Value};

use crate::base::progress::Progress;
use crate::base::runtime::block_on;
use crate::engine::{self, Backend, Deployment, Followers, Summary, TrainOptions};
use crate::import::{self, Content, Input, Options};
use crate::serving::Reply;
use crate::store::{self, CommitQueue, EngineId, NewApp, Store, StreamId};

/// One engine, with its events and models.
///
/// Threads can share it, and queries go on while one of them trains. Every method blocks until it
/// is done. What it changes itself acts as soon as the method returns, and other processes' changes
/// to the folder or to engine.json's scenarios act within 2 seconds.
pub struct Recommender {
    engine_file: PathBuf,
    deployment: Arc<Deployment>,
    commits: CommitQueue,
    /// Started with the first query, so that a program that asks none loads no model.
    followers: OnceLock<Followers>,
}

impl Recommender {
    /// Opens the data in `folder` for the engine that an engine.json describes. It creates the
    /// folder and the engine's app if need be.
    pub fn open(folder: impl AsRef<Path>, engine_file: impl AsRef<Path>) -> Result<Self, Error> {
        let engine_file = engine_file.as_ref().to_owned();
        let (settings, _) = engine::load(&engine_file)?;
        let store = Store::open(folder.as_ref())?;
        match store.create_app(NewApp { name: settings.app.clone(), ..NewApp::default() }) {
            Ok(_) | Err(store::Error::AppNameTaken(_)) => {}
            Err(error) => return Err(error.into()),
        }
        let commits = CommitQueue::start(&store)?;
        let backend = Backend { store: Arc::new(store), cluster: None };
        let deployment =
            Deployment::new(backend, (&settings).into(), None).with_file(engine_file.clone())?;
        Ok(Self { engine_file, deployment: deployment.into(), commits, followers: OnceLock::new() })
    }

    /// Stores all of the events or, if one is not valid, none. They are on disk when it returns.
    ///
    /// Each call waits for the disk once, so pass many events together.
    pub fn add(&self, events: impl IntoIterator<Item = Event>) -> Result<(), Error> {
        let checked = |(position, event): (usize, Event)| {
            event.checked().map_err(|invalid| invalid.inside(&format!("events[{position}]")))
        };
        let events = events.into_iter().enumerate().map(checked).collect::<Result<_, _>>()?;
        block_on(self.commits.submit(self.stream()?, events))?;
        Ok(self.deployment.follow_items()?)
    }

    /// Stores all of a file's events or none, and returns their number. The file holds JSON lines,
    /// or a CSV with the columns `user,event,item` and perhaps `time`. It may be gzipped.
    ///
    /// A file whose content was imported before is skipped, and counts 0.
    pub fn import_events(&self, file: impl AsRef<Path>) -> Result<usize, Error> {
        self.import(file.as_ref(), Content::Events)
    }

    /// Like [`Self::import_events`], for a catalogue: a CSV with an `item` column and then
    /// properties, where `a|b` is a list.
    pub fn import_items(&self, file: impl AsRef<Path>) -> Result<usize, Error> {
        self.import(file.as_ref(), Content::Catalogue)
    }

    /// Trains on all cores, with engine.json as it is now, and serves the new model. If that fails,
    /// the old model serves on.
    pub fn train(&self) -> Result<Summary, Error> {
        let (settings, _) = engine::load(&self.engine_file)?;
        if EngineId::from(&settings) != *self.deployment.engine() {
            return Err(Error::Invalid {
                place: self.engine_file.display().to_string(),
                problem: "its appName or indexName has changed; open a new Recommender".into(),
            });
        }
        let (backend, options) = (self.deployment.backend(), TrainOptions::default());
        let summary = engine::train(backend, &settings, &options, &Progress::hidden())?;
        if self.followers.get().is_some() {
            self.refresh()?;
        }
        Ok(summary)
    }

    /// Answers a query. The first one loads the model.
    pub fn query(&self, query: &Query) -> Result<Reply, Error> {
        Ok(block_on(self.serving()?.predict(&query.0))?)
    }

    /// An item's properties as queries see them, or `None` if there is no such item.
    pub fn properties(&self, item: &str) -> Result<Option<Map<String, Value>>, Error> {
        let served = block_on(self.serving()?.served())?;
        let document = block_on(served.predictor.live_document(&item.into()))?;
        Ok(document.map(|document| document.item.properties.unpack()))
    }

    /// The deployment, for a server to go on with.
    pub(crate) fn into_deployment(self) -> Arc<Deployment> {
        self.deployment
    }

    fn import(&self, file: &Path, content: Content) -> Result<usize, Error> {
        let (store, input) = (&self.deployment.backend().store, Input::Path(file.into()));
        let options = Options { content, ..Options::default() };
        let report = import::import(store, self.stream()?, input, &options, &Progress::hidden())?;
        self.deployment.follow_items()?;
        Ok(report.imported.map_or(0, |imported| imported.events))
    }

    /// Looked up each time, since a restore can change it.
    fn stream(&self) -> store::Result<StreamId> {
        Ok(self.deployment.backend().store.app(&self.deployment.engine().app)?.stream)
    }

    /// The deployment, with a model loaded.
    fn serving(&self) -> Result<&Deployment, Error> {
        if self.followers.get().is_none() {
            self.refresh()?;
            self.followers.get_or_init(|| Followers::start(&self.deployment));
        }
        Ok(&self.deployment)
    }

    /// Does now what the followers would do soon.
    fn refresh(&self) -> Result<(), engine::Error> {
        self.deployment.follow_file()?;
        self.deployment.follow_blocked_words()?;
        self.deployment.follow_manifest().map(drop)
    }
}

impl fmt::Debug for Recommender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recommender")
            .field("engine_file", &self.engine_file)
            .finish_non_exhaustive()
    }
}
