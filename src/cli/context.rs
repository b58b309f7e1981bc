//! The options that every command takes, and what they open.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use clap::{Args, ValueEnum};
use tracing::Level;

use super::logging::LogFormat;
use crate::base::text::quoted;
use crate::config::Settings;
use crate::engine::Backend;
use crate::index::elasticsearch::{Cluster, Connection};
use crate::store::postgres::Address;
use crate::store::{App, Store, StreamId};

const HOME: &str = "UREC_HOME";
const DATABASE_URL: &str = "UREC_DATABASE_URL";
const URL: &str = "UREC_ELASTICSEARCH_URL";
const USERNAME: &str = "UREC_ELASTICSEARCH_USERNAME";
const PASSWORD: &str = "UREC_ELASTICSEARCH_PASSWORD";
const API_KEY: &str = "UREC_ELASTICSEARCH_API_KEY";
const CA_FILE: &str = "UREC_ELASTICSEARCH_CA_FILE";
const SHARDS: &str = "UREC_ELASTICSEARCH_SHARDS";
const REPLICAS: &str = "UREC_ELASTICSEARCH_REPLICAS";
const LOG_FORMAT: &str = "UREC_LOG_FORMAT";

#[derive(Args, Default)]
#[command(next_help_heading = "Options of every command")]
pub struct Context {
    /// The data folder [default: the platform's per-user data folder]
    #[arg(long, global = true, env = HOME, value_name = "FOLDER")]
    home: Option<std::ffi::OsString>,
    /// Keep all data in this PostgreSQL database [default: SQLite, in the data folder]
    #[arg(long, global = true, env = DATABASE_URL, hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
    /// The engine's file
    #[arg(long, short = 'v', global = true, default_value = "engine.json", value_name = "FILE")]
    variant: PathBuf,
    /// The folder that --variant is relative to
    #[arg(long, global = true, value_name = "FOLDER")]
    engine_dir: Option<PathBuf>,
    /// Publish to and query this cluster [default: the embedded index]
    #[arg(long, global = true, env = URL, hide_env_values = true, value_name = "URL")]
    elasticsearch_url: Option<String>,
    /// The user name for basic authentication
    #[arg(long, global = true, env = USERNAME, hide_short_help = true, value_name = "NAME")]
    elasticsearch_username: Option<String>,
    /// That user's password
    #[arg(long, global = true, env = PASSWORD, hide_env_values = true, hide_short_help = true, value_name = "PASSWORD")]
    elasticsearch_password: Option<String>,
    /// An API key, encoded or as id:key
    #[arg(long, global = true, env = API_KEY, hide_env_values = true, hide_short_help = true, value_name = "KEY")]
    elasticsearch_api_key: Option<String>,
    /// A PEM file with the cluster's certificate authority
    #[arg(long, global = true, env = CA_FILE, hide_short_help = true, value_name = "FILE")]
    elasticsearch_ca_file: Option<String>,
    /// The shards of each new index [default: 1]
    #[arg(long, global = true, env = SHARDS, hide_short_help = true, value_name = "COUNT")]
    elasticsearch_shards: Option<String>,
    /// The replicas of each shard [default: 1 if there is a second node]
    #[arg(long, global = true, env = REPLICAS, hide_short_help = true, value_name = "COUNT")]
    elasticsearch_replicas: Option<String>,
    /// Log more
    #[arg(long, global = true)]
    verbose: bool,
    /// How the log on standard error is written
    #[arg(long, global = true, env = LOG_FORMAT, default_value = "text", value_name = "FORMAT")]
    pub log_format: LogFormat,
}

/// A variable that is set to nothing counts as unset.
fn given(value: &Option<String>) -> Option<String> {
    value.clone().filter(|value| !value.is_empty())
}

fn given_count(
    name: &str,
    value: &Option<String>,
    allowed: RangeInclusive<u32>,
) -> Result<Option<u32>> {
    let parse = |text: String| {
        text.parse().ok().filter(|count| allowed.contains(count)).with_context(|| {
            let (least, most) = (allowed.start(), allowed.end());
            format!("{name} is {}; give a number from {least} to {most}", quoted(&text))
        })
    };
    given(value).map(parse).transpose()
}

impl Context {
    /// The options for a home and an engine.json in this folder, with no outside service.
    pub fn confined_to(&self, folder: &Path) -> Self {
        Self {
            home: Some(folder.into()),
            variant: folder.join("engine.json"),
            log_format: self.log_format,
            ..Self::default()
        }
    }

    pub fn log_level(&self) -> Level {
        if self.verbose { Level::DEBUG } else { Level::INFO }
    }

    fn home(&self) -> Result<PathBuf> {
        let default = || Some(directories::ProjectDirs::from("", "", "urec")?.data_dir().into());
        let chosen = self.home.clone().filter(|home| !home.is_empty()).map(PathBuf::from);
        chosen.or_else(default).context("this user has no data folder; set UREC_HOME")
    }

    pub fn store(&self) -> Result<Store> {
        Ok(match given(&self.database_url) {
            Some(url) => Store::connect(&self.home()?, Address::parse(&url)?)?,
            None => Store::open(&self.home()?)?,
        })
    }

    pub fn backend(&self) -> Result<Backend> {
        let shards = given_count(SHARDS, &self.elasticsearch_shards, 1..=1024)?;
        let replicas = given_count(REPLICAS, &self.elasticsearch_replicas, 0..=1024)?;
        let connection = given(&self.elasticsearch_url).map(|urls| Connection {
            urls,
            username: given(&self.elasticsearch_username),
            password: given(&self.elasticsearch_password),
            api_key: given(&self.elasticsearch_api_key),
            ca_file: given(&self.elasticsearch_ca_file).map(PathBuf::from),
            shards,
            replicas,
        });
        let cluster = connection.as_ref().map(Cluster::new).transpose()?;
        Ok(Backend { store: Arc::new(self.store()?), cluster })
    }

    pub fn engine_file(&self) -> PathBuf {
        self.engine_dir.clone().unwrap_or_default().join(&self.variant)
    }

    pub fn settings(&self) -> Result<Settings> {
        Ok(crate::engine::load(&self.engine_file())?.0)
    }

    /// This program, with these options. Secrets go by the environment, which `ps` does not show.
    pub fn own_command(&self) -> Result<Command> {
        let mut command =
            Command::new(std::env::current_exe().context("cannot find the urec program")?);
        command.env(HOME, self.home()?).arg("--variant").arg(self.engine_file());
        let format = self.log_format.to_possible_value();
        command.envs(format.iter().map(|format| (LOG_FORMAT, format.get_name())));
        command.args(self.verbose.then_some("--verbose"));
        for (name, value) in [
            (DATABASE_URL, &self.database_url),
            (URL, &self.elasticsearch_url),
            (USERNAME, &self.elasticsearch_username),
            (PASSWORD, &self.elasticsearch_password),
            (API_KEY, &self.elasticsearch_api_key),
            (CA_FILE, &self.elasticsearch_ca_file),
            (SHARDS, &self.elasticsearch_shards),
            (REPLICAS, &self.elasticsearch_replicas),
        ] {
            command.env(name, value.as_deref().unwrap_or_default());
        }
        Ok(command)
    }
}

/// An app, by name or by id.
#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct AppChoice {
    /// The app's name
    #[arg(long, value_name = "NAME")]
    pub app: Option<String>,
    /// The app's id
    #[arg(long, value_name = "ID")]
    pub appid: Option<i64>,
}

impl AppChoice {
    pub fn find(&self, store: &Store) -> Result<App> {
        Ok(match self.appid {
            Some(id) => store.app_by_id(id)?,
            None => store.app(self.app.as_deref().unwrap_or_default())?,
        })
    }
}

/// One channel of an app.
#[derive(Args)]
pub struct StreamChoice {
    #[command(flatten)]
    pub app: AppChoice,
    /// A channel other than the default one
    #[arg(long, value_name = "NAME")]
    channel: Option<String>,
}

impl StreamChoice {
    pub fn find(&self, store: &Store) -> Result<StreamId> {
        Ok(store.stream(&self.app.find(store)?, self.channel.as_deref())?)
    }
}

/// What PredictionIO passed on to Spark, for a command that has no use for it.
#[derive(Args)]
pub struct SparkArguments {
    /// Spark's arguments, which have no effect
    #[arg(last = true, value_name = "SPARK_ARGUMENTS")]
    spark: Vec<String>,
}

impl SparkArguments {
    pub fn ignore(&self) {
        if !self.spark.is_empty() {
            tracing::warn!(
                "The arguments after -- are Spark's and have no effect: only training uses Spark"
            );
        }
    }
}
