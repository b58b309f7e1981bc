//! Where an engine stands: what it serves, and how its trainings went.

use serde::Serialize;

use super::{Deployment, Error, Served};
use crate::base::time::Time;
use crate::store::{EngineId, Training, TrainingId};

/// One server's view of its engine.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub app: String,
    pub index_name: String,
    pub index: &'static str,
    /// The model that answers queries.
    pub model: Option<ModelStatus>,
    /// Why there is none.
    pub problem: Option<String>,
    pub scenarios: Vec<String>,
    /// The newest first.
    pub trainings: Vec<TrainingRecord>,
}

/// A loaded model.
#[derive(Clone, Debug, Serialize)]
pub struct ModelStatus {
    pub id: TrainingId,
    pub finished: Option<Time>,
}

/// A training, as `urec models --json` lists it.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TrainingRecord {
    pub id: TrainingId,
    pub state: &'static str,
    pub label: String,
    pub started: Time,
    pub finished: Option<Time>,
    pub elasticsearch_index: Option<String>,
    pub summary: Option<serde_json::Value>,
    pub error: Option<String>,
}

impl From<Training> for TrainingRecord {
    fn from(training: Training) -> Self {
        Self {
            id: training.id,
            state: training.state.name(),
            label: training.label,
            started: Time::utc(training.started),
            finished: training.finished.map(Time::utc),
            elasticsearch_index: training.remote_index.map(|index| index.name),
            summary: training.summary,
            error: training.error,
        }
    }
}

impl From<&Served> for ModelStatus {
    fn from(Served { training, .. }: &Served) -> Self {
        Self { id: training.id.clone(), finished: training.finished.map(Time::utc) }
    }
}

impl Deployment {
    /// The engine's trainings, the newest first.
    pub async fn trainings(&self) -> Result<Vec<Training>, Error> {
        let engine = self.engine().clone();
        Ok(self.backend().store.in_background(move |store| store.trainings(&engine)).await?)
    }

    /// This needs the store, and no model.
    pub async fn status(&self) -> Result<Status, Error> {
        let EngineId { app, index_name } = self.engine().clone();
        let trainings = self.trainings().await?;
        let served = self.served().await;
        Ok(Status {
            app,
            index_name,
            index: self.backend().index_kind(),
            model: served.as_deref().ok().map(ModelStatus::from),
            problem: served.err().map(|error| error.to_string()),
            scenarios: self.scenario_names(),
            trainings: trainings.into_iter().map(TrainingRecord::from).collect(),
        })
    }
}
