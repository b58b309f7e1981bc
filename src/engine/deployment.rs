//! An engine that answers queries, and can be brought up to date while it does.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arc_swap::{ArcSwap, ArcSwapOption};
use parking_lot::Mutex;

use super::answer::Counts;
use super::blocking::{Ban, Screen};
use super::inspect::Surveys;
use super::{Backend, Error, Predictor, block_on, publish};
use crate::config::{self, BlockedWords, Settings};
use crate::model::Companion;
use crate::query::{Query, Scenarios};
use crate::store::{self, EngineId, Lock, LogPosition, Training};

/// Reads an engine.json with its scenarios.
pub fn load(path: &Path) -> Result<(Settings, Scenarios), config::Error> {
    let settings = Settings::load(path)?;
    let scenarios = Scenarios::of(&settings)
        .map_err(|cause| config::Error::Invalid { path: path.into(), cause })?;
    Ok((settings, scenarios))
}

/// Serves whichever model the engine's manifest names.
pub struct Deployment {
    backend: Backend,
    engine: EngineId,
    /// The id of a model to serve whatever the manifest says. The lock also keeps two swaps apart.
    pinned: Mutex<Option<String>>,
    current: ArcSwapOption<Served>,
    /// The engine.json that the scenarios and `blockedWords` come from.
    file: Option<PathBuf>,
    scenarios: ArcSwap<Scenarios>,
    blocked_words: ArcSwapOption<BlockedWords>,
    /// The last good reading of that entry's file. No model is swapped in while it changes.
    ban: Mutex<Option<Arc<Ban>>>,
    pub(super) counts: Counts,
    pub(super) surveys: Surveys,
}

/// A loaded model.
pub struct Served {
    pub training: Training,
    pub predictor: Predictor,
    /// How far the index has followed the item log.
    position: Mutex<LogPosition>,
    /// Keeps trainings from removing the model's Elasticsearch index.
    hold: Option<Mutex<Lock>>,
}

impl Served {
    fn enforce(&self, ban: &Option<Arc<Ban>>) {
        self.predictor.screen.iter().for_each(|screen| screen.enforce(ban));
    }
}

impl Deployment {
    /// A deployment with no model loaded yet. `pinned` is the id of one to hold on to.
    pub fn new(backend: Backend, engine: EngineId, pinned: Option<String>) -> Self {
        Self {
            backend,
            engine,
            pinned: Mutex::new(pinned),
            current: ArcSwapOption::empty(),
            file: None,
            scenarios: ArcSwap::default(),
            blocked_words: ArcSwapOption::empty(),
            ban: Mutex::default(),
            counts: Counts::default(),
            surveys: Surveys::default(),
        }
    }

    /// The same deployment, with its model loaded.
    pub fn open(self) -> Result<Self, Error> {
        self.backend.store.app(&self.engine.app)?;
        self.follow_manifest().map(|_| self)
    }

    /// The engine that is served.
    pub fn engine(&self) -> &EngineId {
        &self.engine
    }

    /// Where its events and models are.
    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    /// The model that answers queries now.
    pub async fn served(&self) -> Result<Arc<Served>, Error> {
        if let Some(served) = self.current.load_full() {
            return Ok(served);
        }
        let engine = self.engine.clone();
        Err(match self.backend.store.unblocked(move |store| store.serving(&engine)).await? {
            Some(training) => Error::NotLoaded(training.id),
            None => Error::NotTrained(self.engine.clone()),
        })
    }

    /// The query on top of the scenario that it names, if it names one.
    pub fn with_scenario<'a>(&self, query: &'a Query) -> Result<Cow<'a, Query>, Error> {
        Ok(self.scenarios.load().apply(query)?)
    }

    /// The scenarios that a query can name.
    pub fn scenario_names(&self) -> Vec<String> {
        self.scenarios.load().names().map(String::from).collect()
    }

    /// Takes the scenarios and `blockedWords` from this engine.json, now and at each
    /// [`Self::follow_file`]. Call it before a model is loaded.
    pub fn with_file(self, path: PathBuf) -> Result<Self, Error> {
        let deployment = Self { file: Some(path), ..self };
        deployment.follow_file()?;
        deployment.follow_blocked_words().map(|()| deployment)
    }

    /// Reads engine.json again. If that fails, what was last taken from it stays.
    pub fn follow_file(&self) -> Result<(), Error> {
        if let Some(path) = &self.file {
            let (settings, scenarios) = load(path)?;
            let placed = |entry: BlockedWords| BlockedWords {
                file: path.with_file_name(entry.file),
                ..entry
            };
            self.scenarios.store(Arc::new(scenarios));
            self.blocked_words.store(settings.blocked_words.map(placed).map(Arc::new));
        }
        Ok(())
    }

    /// Reads the blocked words again. If that fails, the last good ones stay.
    pub fn follow_blocked_words(&self) -> Result<(), Error> {
        let mut ban = self.ban.lock();
        let read = |entry: Arc<BlockedWords>| Ban::read(&entry, ban.as_ref());
        *ban = self.blocked_words.load_full().map(read).transpose()?;
        self.current.load_full().iter().for_each(|served| served.enforce(&ban));
        Ok(())
    }

    /// Loads the model that the manifest names, and follows it from now on. This blocks.
    pub fn reload(&self) -> Result<(), Error> {
        self.pinned.lock().take();
        self.follow_manifest().map(drop)
    }

    /// Swaps in the model that should serve, if it is another one, and returns whether it was.
    /// Queries go on meanwhile. This blocks, so async code must not call it.
    pub fn follow_manifest(&self) -> Result<bool, Error> {
        let pinned = self.pinned.lock();
        self.unload_if_orphaned()?;
        self.renew_hold()?;
        // A model that was loaded before any words were blocked is loaded again, for its texts.
        let is_screened = self.blocked_words.load().is_some();
        let loaded = self
            .current
            .load_full()
            .filter(|served| served.predictor.screen.is_some() || !is_screened);
        let loaded = loaded.map(|served| served.training.id.clone());
        let store = &self.backend.store;
        let wanted = match pinned.as_deref() {
            Some(_) if loaded.is_some() => return Ok(false),
            Some(id) => {
                let mut models =
                    store.trainings(&self.engine)?.into_iter().filter(Training::has_model);
                models
                    .find(|model| model.id.as_str() == id)
                    .ok_or_else(|| Error::NoSuchModel(id.into()))?
            }
            None => store
                .serving(&self.engine)?
                .ok_or_else(|| Error::NotTrained(self.engine.clone()))?,
        };
        if loaded.as_ref() == Some(&wanted.id) {
            return Ok(false);
        }
        let served = self.load(wanted, is_screened)?;
        self.catch_up(&served)?;
        let ban = self.ban.lock();
        served.enforce(&ban);
        self.current.store(Some(Arc::new(served)));
        Ok(true)
    }

    /// Applies the item changes that the serving model has not seen. This blocks, too.
    pub fn follow_items(&self) -> Result<(), Error> {
        self.current.load_full().map_or(Ok(()), |served| self.catch_up(&served))
    }

    /// After a deletion of the app or a restore, a model's stream may be gone or another app's.
    fn unload_if_orphaned(&self) -> Result<(), Error> {
        let stream = match self.backend.store.app(&self.engine.app) {
            Err(store::Error::NoSuchApp(_)) => None,
            found => Some(found?.stream),
        };
        if self.current.load_full().is_some_and(|served| Some(served.training.stream) != stream) {
            self.current.store(None);
        }
        Ok(())
    }

    fn renew_hold(&self) -> Result<(), Error> {
        if let Some(served) = self.current.load_full()
            && let Some(mut hold) = served.hold.as_ref().map(Mutex::lock)
            && hold.is_lost()
        {
            *hold = self.backend.store.hold_model(&served.training.id)?;
        }
        Ok(())
    }

    fn load(&self, training: Training, is_screened: bool) -> Result<Served, Error> {
        let manifest =
            training.manifest.clone().ok_or_else(|| Error::NoSuchModel(training.id.to_string()))?;
        let hold = |_| self.backend.store.hold_model(&training.id).map(Mutex::new);
        let hold = self.backend.cluster.as_ref().map(hold).transpose()?;
        let mut screen = None;
        let mut model = || {
            let model = self.backend.store.read_model(&training.id);
            model.inspect(|model| screen = is_screened.then(|| Screen::of(model)))
        };
        let predictor = match (&self.backend.cluster, &training.remote_index) {
            (None, _) => Predictor::embedded(manifest, model()?),
            (Some(cluster), Some(remote)) if remote.is_ready => {
                let index = publish::remote(cluster, &remote.name, &manifest.settings);
                if !block_on(index.exists())? {
                    return Err(Error::NotInCluster(training.id));
                }
                let companion = if is_screened || manifest.settings.has_companion() {
                    model()?.companion
                } else {
                    Companion::default()
                };
                Predictor::new(manifest, Box::new(index), companion)
            }
            (Some(_), _) => return Err(Error::NotInCluster(training.id)),
        };
        let position = Mutex::new(training.item_position);
        Ok(Served { training, predictor: Predictor { screen, ..predictor }, position, hold })
    }

    fn catch_up(&self, served: &Served) -> Result<(), Error> {
        let mut position = served.position.lock();
        while let Some(changes) =
            self.backend.store.item_changes(served.training.stream, *position)?
        {
            let reached = changes.position;
            block_on(served.predictor.apply(changes))?;
            *position = reached;
        }
        Ok(())
    }
}
