//! Trainings and their manifests. Publishing one is the only commit point of a model.

use std::fmt;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::database::Claim;
use super::sql::{Connection, Param, Row, Value};
use super::{App, Error, Lock, LogPosition, Result, Store, StreamId, item_log};
use crate::base::time::{Millis, now};
use crate::config::Settings;
use crate::model::Blend;

/// Models kept beside the serving one, to roll back to.
const KEPT_MODELS: usize = 2;
/// Trainings of one engine that stay listed.
const LISTED_TRAININGS: usize = 100;

/// Identifies an engine within a store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EngineId {
    pub app: String,
    pub index_name: String,
}

impl From<&Settings> for EngineId {
    fn from(settings: &Settings) -> Self {
        Self { app: settings.app.clone(), index_name: settings.index_name.clone() }
    }
}

/// Identifies a training among all stores: PredictionIO's engine instance id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TrainingId(String);

impl TrainingId {
    pub(super) fn generate() -> Self {
        Self(format!("{}-{:08x}", chrono::Utc::now().format("%Y%m%d-%H%M%S"), fastrand::u32(..)))
    }

    /// The id's text: digits, lower-case letters and dashes.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Param for TrainingId {
    fn value(&self) -> Value<'_> {
        self.0.value()
    }
}

impl fmt::Display for TrainingId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// What a server needs, beside the documents, to answer as the training intended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub settings: Settings,
    /// `None` under classic weighting.
    pub blend: Option<Blend>,
}

/// Where a training stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TrainingState {
    Running,
    Failed,
    Serving,
    /// Not serving, but its model is still there.
    Kept,
    /// Its model is gone.
    Retired,
}

impl TrainingState {
    /// The state's name in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Failed => "failed",
            Self::Serving => "serving",
            Self::Kept => "kept",
            Self::Retired => "retired",
        }
    }
}

/// The Elasticsearch index of a model. It is recorded before it is created, so none is ever orphaned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteIndex {
    pub name: String,
    /// Whether it holds the whole model.
    pub is_ready: bool,
}

/// One run of training.
#[derive(Clone, Debug)]
pub struct Training {
    pub id: TrainingId,
    pub engine: EngineId,
    pub stream: StreamId,
    /// Item changes past this may be missing from the model.
    pub item_position: LogPosition,
    pub state: TrainingState,
    pub label: String,
    pub started: Millis,
    pub finished: Option<Millis>,
    pub remote_index: Option<RemoteIndex>,
    pub manifest: Option<Manifest>,
    pub summary: Option<serde_json::Value>,
    pub error: Option<String>,
}

impl Training {
    /// Whether the model is there to be served.
    pub fn has_model(&self) -> bool {
        matches!(self.state, TrainingState::Serving | TrainingState::Kept)
    }
}

const COLUMNS: &str = "id, app, index_name, stream, item_position, state, label, started, finished,
    remote_index, remote_ready, manifest, summary, error";

fn read_training(row: &dyn Row) -> Result<Training> {
    let (remote_name, is_ready): (Option<String>, _) = (row.get(9)?, row.get(10)?);
    let (manifest, summary): (Option<String>, Option<String>) = (row.get(11)?, row.get(12)?);
    Ok(Training {
        id: TrainingId(row.get(0)?),
        engine: EngineId { app: row.get(1)?, index_name: row.get(2)? },
        stream: row.get(3)?,
        item_position: LogPosition(row.get(4)?),
        state: serde_json::from_value(row.get::<String>(5)?.into())?,
        label: row.get(6)?,
        started: row.get(7)?,
        finished: row.get(8)?,
        remote_index: remote_name.map(|name| RemoteIndex { name, is_ready }),
        manifest: manifest.as_deref().map(serde_json::from_str).transpose()?,
        summary: summary.as_deref().map(serde_json::from_str).transpose()?,
        error: row.get(13)?,
    })
}

/// Adds a training as the newest.
pub(super) fn insert(db: &dyn Connection, training: &Training) -> Result<()> {
    let Training { id, engine, stream, item_position, state, label, started, finished, .. } =
        training;
    let remote = training.remote_index.as_ref();
    let params: [&dyn Param; _] = [
        id,
        &engine.app,
        &engine.index_name,
        stream,
        &item_position.0,
        &state.name(),
        label,
        started,
        finished,
        &remote.map(|index| &index.name),
        &remote.is_some_and(|index| index.is_ready),
        &training.manifest.as_ref().map(serde_json::to_string).transpose()?,
        &training.summary.as_ref().map(ToString::to_string),
        &training.error,
    ];
    let slots = params.map(|_| "?").join(", ");
    db.execute(&format!("INSERT INTO trainings ({COLUMNS}) VALUES ({slots})"), &params).map(drop)
}

/// The trainings that meet a condition, newest first.
pub(super) fn find(
    db: &dyn Connection,
    condition: &str,
    params: &[&dyn Param],
) -> Result<Vec<Training>> {
    let sql = format!("SELECT {COLUMNS} FROM trainings WHERE {condition} ORDER BY number DESC");
    db.select(&sql, params, read_training)
}

/// Retires the models of one app or of all, and makes their running trainings fail.
pub(super) fn retire_all(db: &dyn Connection, app: Option<&str>) -> Result<()> {
    let sql =
        "UPDATE trainings SET state = 'retired' WHERE app = coalesce(?, app) AND state <> 'failed'";
    db.execute(sql, &[&app]).map(drop)
}

const OF_ENGINE: &str = "app = ?1 AND index_name = ?2";

impl EngineId {
    fn params(&self) -> [&dyn Param; 2] {
        [&self.app, &self.index_name]
    }

    fn lock_name(&self, purpose: &str) -> String {
        let name = format!("{}\0{}", self.app, self.index_name);
        format!("{purpose}-{:016x}", xxh3_64(name.as_bytes()))
    }
}

impl Store {
    /// Waits until no one else trains the engine or changes its serving model. The methods that
    /// write trainings need this lock.
    ///
    /// Taking it fails the trainings that are still running, so one that has lost it cannot publish.
    pub fn lock_engine(&self, engine: &EngineId) -> Result<Lock> {
        let lock =
            self.database.lock(&engine.lock_name("train"), "another training of this engine")?;
        self.fail_abandoned(engine, &lock)?;
        Ok(lock)
    }

    /// Makes this process the one that starts the engine's scheduled training, unless another is.
    pub fn lock_schedule(&self, engine: &EngineId) -> Result<Option<Lock>> {
        self.database.claim(&engine.lock_name("schedule"), Claim::IfFree)
    }

    /// While the caller holds the engine's lock, no training of it can be running.
    fn fail_abandoned(&self, engine: &EngineId, _: &Lock) -> Result<()> {
        let sql = format!(
            "UPDATE trainings SET state = 'failed', error = 'it was interrupted'
             WHERE {OF_ENGINE} AND state = 'running'"
        );
        self.database.write(|db| db.execute(&sql, &engine.params())).map(drop)
    }

    /// An engine's trainings, newest first. Those whose process has died are marked as failed.
    pub fn trainings(&self, engine: &EngineId) -> Result<Vec<Training>> {
        let list = || self.database.read(|db| find(db, OF_ENGINE, &engine.params()));
        let trainings = list()?;
        if trainings.iter().any(|training| training.state == TrainingState::Running)
            && let Some(lock) = self.database.claim(&engine.lock_name("train"), Claim::IfFree)?
        {
            self.fail_abandoned(engine, &lock)?;
            return list();
        }
        Ok(trainings)
    }

    /// The trainings of all engines that are in this state, newest first.
    pub fn trainings_in(&self, state: TrainingState) -> Result<Vec<Training>> {
        self.database.read(|db| find(db, "state = ?", &[&state.name()]))
    }

    /// The training whose model the engine serves.
    pub fn serving(&self, engine: &EngineId) -> Result<Option<Training>> {
        let condition = format!("{OF_ENGINE} AND state = 'serving'");
        Ok(self.database.read(|db| find(db, &condition, &engine.params()))?.pop())
    }

    /// Records that a training starts. Call it before reading any event.
    pub fn begin_training(&self, app: &App, engine: &EngineId, label: &str) -> Result<Training> {
        let id = TrainingId::generate();
        self.database.write(|db| {
            let sql = "INSERT INTO trainings
                       (app, index_name, id, stream, item_position, label, started, state)
                       VALUES (?, ?, ?, ?, ?, ?, ?, 'running')";
            let EngineId { app: name, index_name } = engine;
            let position = item_log::end(db, app.stream)?.0;
            db.execute(sql, &[name, index_name, &id, &app.stream, &position, &label, &now()])?;
            find(db, "id = ?", &[&id])?.pop().ok_or(Error::Damaged)
        })
    }

    /// Records a training that failed before it could record itself. This needs no lock.
    pub fn add_failed_training(
        &self,
        engine: &EngineId,
        started: Millis,
        error: &str,
    ) -> Result<()> {
        let training = Training {
            id: TrainingId::generate(),
            engine: engine.clone(),
            stream: self.app(&engine.app)?.stream,
            item_position: LogPosition::default(),
            state: TrainingState::Failed,
            label: String::new(),
            started,
            finished: Some(now()),
            remote_index: None,
            manifest: None,
            summary: None,
            error: Some(error.into()),
        };
        self.database.write(|db| insert(db, &training))
    }

    /// Records a training's Elasticsearch index, or that it is gone.
    pub fn set_remote_index(
        &self,
        training: &TrainingId,
        index: Option<&RemoteIndex>,
    ) -> Result<()> {
        let sql = "UPDATE trainings SET remote_index = ?, remote_ready = ? WHERE id = ?";
        let (name, is_ready) =
            (index.map(|index| &index.name), index.is_some_and(|index| index.is_ready));
        self.database.write(|db| db.execute(sql, &[&name, &is_ready, training])).map(drop)
    }

    /// Records why a running training failed, and removes what it wrote of its model.
    pub fn fail_training(&self, training: &TrainingId, error: &str) -> Result<()> {
        // Read in turn, so that a publication whose outcome is unknown has ended.
        let found = self.database.write(|db| find(db, "id = ?", &[training]))?;
        // The model goes first: on a full disk, that makes room for the record.
        if !found.iter().any(Training::has_model) {
            self.database.remove_model(training)?;
        }
        let sql = "UPDATE trainings SET state = 'failed', finished = ?, error = ?
                   WHERE id = ? AND state = 'running'";
        self.database.write(|db| db.execute(sql, &[&now(), &error, training])).map(drop)
    }

    /// Makes a running training's model the serving one, and retires the oldest kept models.
    pub fn publish(
        &self,
        training: &Training,
        manifest: &Manifest,
        summary: &impl Serialize,
    ) -> Result<()> {
        let (manifest, summary) =
            (serde_json::to_string(manifest)?, serde_json::to_string(summary)?);
        let engine = &training.engine;
        self.database.write(|db| {
            // The model that serves until now is kept, however old it is.
            let retire = format!(
                "UPDATE trainings SET state = 'retired' WHERE number IN (
                     SELECT number FROM trainings WHERE {OF_ENGINE} AND state IN ('serving', 'kept')
                     ORDER BY state = 'serving' DESC, number DESC
                     LIMIT {LISTED_TRAININGS} OFFSET {KEPT_MODELS})"
            );
            db.execute(&retire, &engine.params())?;
            let finish = "UPDATE trainings
                          SET state = 'kept', finished = ?, manifest = ?, summary = ?
                          WHERE id = ? AND state = 'running'";
            db.execute(finish, &[&now(), &manifest, &summary, &training.id.0])?;
            serve(db, training)?;
            item_log::trim(db, training.stream)
        })
    }

    /// Makes a kept model the serving one.
    pub fn serve(&self, training: &Training) -> Result<()> {
        self.database.write(|db| serve(db, training))
    }

    /// Removes the models that nothing can serve any more, and forgets old trainings.
    pub fn remove_retired_models(&self) -> Result<()> {
        let over = "state IN ('failed', 'retired')";
        let sql = format!("SELECT id FROM trainings WHERE {over}");
        for id in self.database.read(|db| db.column(&sql, &[]))? {
            self.database.remove_model(&TrainingId(id))?;
        }
        let sql = format!(
            "DELETE FROM trainings WHERE {over} AND remote_index IS NULL AND number IN (
                 SELECT number FROM (
                     SELECT number, row_number() OVER (
                         PARTITION BY app, index_name ORDER BY number DESC) AS age
                     FROM trainings) AS aged
                 WHERE age > {LISTED_TRAININGS})"
        );
        self.database.write(|db| db.execute(&sql, &[])).map(drop)
    }
}

fn serve(db: &dyn Connection, training: &Training) -> Result<()> {
    let demote =
        format!("UPDATE trainings SET state = 'kept' WHERE {OF_ENGINE} AND state = 'serving'");
    db.execute(&demote, &training.engine.params())?;
    let promote = "UPDATE trainings SET state = 'serving' WHERE id = ? AND state = 'kept'";
    match db.execute(promote, &[&training.id])? {
        0 => Err(Error::Superseded),
        _ => Ok(()),
    }
}
