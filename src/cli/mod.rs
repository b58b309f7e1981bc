//! The command line. Commands read their arguments, call the layers below, and print.

mod apps;
mod batch;
mod context;
mod data;
mod demo;
mod eval;
mod import;
mod logging;
mod models;
mod output;
mod serve;
mod spark;

use std::io::ErrorKind;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use self::context::Context;
use self::output::say;

/// A recommender that learns from every kind of user event.
///
/// It takes the Universal Recommender's engine.json, and PredictionIO's events, queries and
/// commands. `urec demo` shows it at work.
#[derive(Parser)]
#[command(name = "urec", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    context: Context,
}

#[derive(Subcommand)]
enum Command {
    /// Train on a sample shop and show recommendations, leaving your own data alone
    Demo(demo::Demo),
    /// Create, list and delete apps and their channels
    #[command(subcommand)]
    App(apps::AppCommand),
    /// Create, list and delete access keys
    #[command(subcommand)]
    Accesskey(apps::KeyCommand),
    /// Store events or a catalogue from a file
    Import(import::Import),
    /// Write an app's events as JSON lines
    Export(data::Export),
    /// Check engine.json
    Build(models::Build),
    /// Print the JSON Schema of engine.json, for editors
    Schema,
    /// Train a model and make it the serving one
    Train(models::Train),
    /// Measure the engine on held-out events, beside popularity and classic weighting
    Eval(eval::Eval),
    /// List the engine's trainings
    Models(models::Models),
    /// Serve the previous model again
    Rollback(models::Rollback),
    /// Run the query server
    Deploy(serve::Deploy),
    /// Stop the query server
    Undeploy(serve::QueryAddress),
    /// Run the event server
    Eventserver(serve::EventServer),
    /// Run both servers, and train on a schedule and on request
    Serve(serve::Serve),
    /// Answer a file of queries
    Batchpredict(batch::BatchPredict),
    /// Remove every trace of some users from an app
    Erase(data::Erase),
    /// Remove old usage events; properties stay
    Prune(data::Prune),
    /// Copy all apps, events and serving models to a new folder
    Backup(data::Backup),
    /// Replace all data with a backup's
    Restore(data::Restore),
    /// Check the store and Elasticsearch
    Status,
    /// Print the version
    Version,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// What a Spark executor runs
    #[command(hide = true)]
    SparkTask(spark::SparkTask),
}

impl Command {
    fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Demo(command) => command.run(context),
            Self::App(command) => command.run(context),
            Self::Accesskey(command) => command.run(context),
            Self::Import(command) => command.run(context),
            Self::Export(command) => command.run(context),
            Self::Build(command) => command.run(context),
            Self::Train(command) => command.run(context),
            Self::Eval(command) => command.run(context),
            Self::Models(command) => command.run(context),
            Self::Rollback(command) => command.run(context),
            Self::Deploy(command) => command.run(context),
            Self::Undeploy(address) => serve::undeploy(context, &address),
            Self::Eventserver(command) => command.run(context),
            Self::Serve(command) => command.run(context),
            Self::Batchpredict(command) => command.run(context),
            Self::Erase(command) => command.run(context),
            Self::Prune(command) => command.run(context),
            Self::Backup(command) => command.run(context),
            Self::Restore(command) => command.run(context),
            Self::SparkTask(command) => command.run(),
            Self::Schema => say!("{:#}", crate::query::engine_schema().as_value()),
            Self::Status => models::status(context),
            Self::Version => say!("{}", env!("CARGO_PKG_VERSION")),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "urec", &mut script);
                say!("{}", String::from_utf8_lossy(&script).trim_end())
            }
        }
    }
}

/// Runs the command line. Every error exits with 1, as in PredictionIO.
pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(refusal) => {
            let _ = refusal.print();
            return if refusal.use_stderr() { ExitCode::FAILURE } else { ExitCode::SUCCESS };
        }
    };
    logging::start(cli.context.log_level(), cli.context.log_format);
    match cli.command.run(&cli.context) {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever reads the output, such as `head`, has seen enough.
        Err(error)
            if error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|e| e.kind() == ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}
