//! An engine's models: `build`, `train`, `models`, `rollback`, and `status`.

use anyhow::Result;
use clap::Args;

use super::Context;
use super::output::{pio, say};
use super::spark::SparkOptions;
use crate::base::progress::Progress;
use crate::base::text::{counted, grouped, quoted, quoted_list};
use crate::base::time::Time;
use crate::engine::{self, StopAfter, TrainOptions, TrainingRecord, block_on};
use crate::store::{EngineId, Training, TrainingState};

/// PredictionIO's flags are accepted, and have nothing to act on.
#[derive(Args)]
pub struct Build {
    #[arg(long, hide = true)]
    clean: bool,
    #[arg(long, hide = true)]
    no_asm: bool,
    #[arg(long, hide = true)]
    uber_jar: bool,
    #[arg(long, hide = true, allow_hyphen_values = true)]
    sbt_extra: Option<String>,
}

impl Build {
    pub fn run(self, context: &Context) -> Result<()> {
        let settings = context.settings()?;
        settings.notes.iter().for_each(|note| tracing::warn!("{note}"));
        let (file, app) = (context.engine_file(), quoted(&settings.app));
        pio!(
            "{} is valid: it learns from {} in the app {app}.",
            file.display(),
            quoted_list(settings.indicator_names())
        )?;
        pio!("Your engine is ready for training.")
    }
}

#[derive(Args)]
pub struct Train {
    /// A label for this training in `urec models`
    #[arg(long, value_name = "LABEL")]
    batch: Option<String>,
    /// Summarise the events, and stop
    #[arg(long)]
    stop_after_read: bool,
    /// Also say what preparation drops, and stop
    #[arg(long)]
    stop_after_prepare: bool,
    #[arg(long, hide = true)]
    skip_sanity_check: bool,
    #[command(flatten)]
    spark: SparkOptions,
}

impl Train {
    pub fn run(self, context: &Context) -> Result<()> {
        let spark = self.spark.launcher()?;
        let stop_after = match (self.stop_after_read, self.stop_after_prepare) {
            (true, _) => Some(StopAfter::Read),
            (_, true) => Some(StopAfter::Prepare),
            _ => None,
        };
        let options = TrainOptions { label: self.batch.unwrap_or_default(), stop_after, spark };
        let (settings, backend) = (context.settings()?, context.backend()?);
        let summary = engine::train(&backend, &settings, &options, &Progress::on_terminal())?;
        say!("{summary}")
    }
}

#[derive(Args)]
pub struct Models {
    /// Print a JSON list, with each training's summary
    #[arg(long)]
    json: bool,
}

impl Models {
    pub fn run(self, context: &Context) -> Result<()> {
        let (engine, store) = (EngineId::from(&context.settings()?), context.store()?);
        store.app(&engine.app)?;
        let trainings = store.trainings(&engine)?;
        if self.json {
            let records = Vec::from_iter(trainings.into_iter().map(TrainingRecord::from));
            return say!("{}", serde_json::to_string_pretty(&records)?);
        }
        if trainings.is_empty() {
            return say!("The engine has not been trained yet; run `urec train`.");
        }
        say!(
            "{:24}  {:7}  {:24}  {:>8}  {:>10}  note",
            "model",
            "state",
            "started",
            "seconds",
            "items"
        )?;
        for training in &trainings {
            let seconds = training
                .finished
                .map(|end| format!("{:.1}", (end - training.started) as f64 / 1e3));
            let items = training.summary.as_ref().and_then(|summary| summary["items"].as_u64());
            let notes = [training.label.as_str(), training.error.as_deref().unwrap_or_default()];
            let line = format!(
                "{:24}  {:7}  {}  {:>8}  {:>10}  {}",
                training.id,
                training.state.name(),
                Time::utc(training.started),
                seconds.unwrap_or_default(),
                items.map(|items| grouped(items as usize)).unwrap_or_default(),
                notes.into_iter().filter(|note| !note.is_empty()).collect::<Vec<_>>().join(": "),
            );
            say!("{}", line.trim_end())?;
        }
        Ok(())
    }
}

#[derive(Args)]
pub struct Rollback {
    /// A kept model's id [default: the one before the serving one]
    model: Option<String>,
}

impl Rollback {
    pub fn run(self, context: &Context) -> Result<()> {
        let engine = EngineId::from(&context.settings()?);
        let training = engine::rollback(&context.backend()?, &engine, self.model.as_deref())?;
        say!("Serving model {}, trained at {}.", training.id, Time::utc(training.started))
    }
}

pub fn status(context: &Context) -> Result<()> {
    let backend = context.backend()?;
    let store = &backend.store;
    pio!("urec {}", env!("CARGO_PKG_VERSION"))?;
    pio!("The store in {store} has {}.", counted(store.apps()?.len(), "app"))?;
    match &backend.cluster {
        Some(cluster) => pio!("The index is {}.", block_on(cluster.check_version())?)?,
        None => pio!("The index is embedded.")?,
    }
    for Training { id, engine, .. } in store.trainings_in(TrainingState::Serving)? {
        pio!(
            "The engine {} of the app {} serves model {id}.",
            quoted(&engine.index_name),
            quoted(&engine.app)
        )?;
    }
    pio!("Your system is all ready to go.")
}
