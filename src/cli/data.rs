//! Looking after data: `export`, `erase`, `prune`, `backup` and `restore`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::Context;
use super::context::{AppChoice, SparkArguments, StreamChoice};
use super::output::{Confirmation, Parts, say};
use crate::base::progress::Progress;
use crate::base::text::counted;
use crate::base::time::{Millis, Time, now, parse_duration};
use crate::engine;
use crate::model::UserId;

#[derive(Args)]
pub struct Export {
    #[command(flatten)]
    stream: StreamChoice,
    /// A new folder, or - for standard output
    #[arg(long, value_name = "FOLDER")]
    output: PathBuf,
    /// JSON lines are the only format. The flag is there for PredictionIO's scripts
    #[arg(long, default_value = "json")]
    format: Format,
    #[command(flatten)]
    spark: SparkArguments,
}

#[derive(Clone, ValueEnum)]
enum Format {
    Json,
}

impl Export {
    pub fn run(self, context: &Context) -> Result<()> {
        self.spark.ignore();
        let store = context.store()?;
        let stream = self.stream.find(&store)?;
        let mut parts = Parts::create(&self.output)?;
        let progress = parts.progress();
        let count = store.export(stream, |lines| parts.write(lines), &progress)?;
        drop(progress);
        parts.finish()?;
        tracing::info!("Exported {}.", counted(count, "event"));
        Ok(())
    }
}

#[derive(Args)]
pub struct Erase {
    #[command(flatten)]
    app: AppChoice,
    /// A user's id. Give many at once: each run rewrites the store's files
    #[arg(long, required = true, num_args = 1.., allow_negative_numbers = true, value_name = "ID")]
    user: Vec<String>,
}

impl Erase {
    pub fn run(self, context: &Context) -> Result<()> {
        let store = context.store()?;
        let users: Vec<UserId> = self.user.iter().map(|user| user.as_str().into()).collect();
        let mut erased = 0;
        for stream in store.streams(&self.app.find(&store)?)? {
            erased += store.erase_users(stream, &users)?;
        }
        store.scrub()?;
        if erased == 0 {
            return say!(
                "The app has no event of these users. An id must match exactly, with case."
            );
        }
        let remains = if store.is_remote() {
            "Earlier backups and exports still hold them, and PostgreSQL's log and free space may."
        } else {
            "Earlier backups and exports still hold them."
        };
        say!("Erased {} of {}. {remains}", counted(erased, "event"), counted(users.len(), "user"))
    }
}

#[derive(Args)]
pub struct Prune {
    #[command(flatten)]
    stream: StreamChoice,
    /// The age past which usage events go, such as '365 days'
    #[arg(long, value_name = "AGE", value_parser = duration_with_unit)]
    older_than: Duration,
}

/// On a command line a bare `90` is more likely meant as days than as the seconds it is elsewhere.
pub fn duration_with_unit(text: &str) -> Result<Duration, String> {
    if text.trim().parse::<f64>().is_ok() {
        return Err(format!("add a unit, as in '{text} days' or {text}h"));
    }
    parse_duration(text).map_err(|error| error.to_string())
}

impl Prune {
    pub fn run(self, context: &Context) -> Result<()> {
        let store = context.store()?;
        let cutoff = now() - self.older_than.as_millis() as Millis;
        let removed = store.prune(self.stream.find(&store)?, cutoff)?;
        say!("Removed {} from before {}.", counted(removed, "event"), Time::utc(cutoff))
    }
}

#[derive(Args)]
pub struct Backup {
    /// A new folder
    #[arg(long, value_name = "FOLDER")]
    output: PathBuf,
}

impl Backup {
    pub fn run(self, context: &Context) -> Result<()> {
        context.store()?.backup(&self.output)?;
        say!("Backed up to {}.", self.output.display())
    }
}

#[derive(Args)]
pub struct Restore {
    /// A folder that `backup` wrote
    #[arg(long, value_name = "FOLDER")]
    input: PathBuf,
    #[command(flatten)]
    confirmation: Confirmation,
}

impl Restore {
    pub fn run(self, context: &Context) -> Result<()> {
        let backend = context.backend()?;
        let apps = backend.store.apps()?.len();
        let consequence = format!(
            "The {} in {}, with all events and models, will be replaced.",
            counted(apps, "app"),
            backend.store
        );
        if apps > 0 && !self.confirmation.is_given(consequence)? {
            anyhow::bail!("nothing was restored; answer YES, or pass --force");
        }
        engine::restore(&backend, &self.input, &Progress::on_terminal())?;
        say!("Restored {}.", counted(backend.store.apps()?.len(), "app"))
    }
}
