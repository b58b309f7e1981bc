//! `eval`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use clap::builder::RangedU64ValueParser;

use super::Context;
use super::output::say;
use crate::base::progress::Progress;
use crate::config::Settings;
use crate::eval::{Options, evaluate};

#[derive(Args)]
pub struct Eval {
    /// The length of each list
    #[arg(long, short, default_value_t = Options::default().k, value_parser = up_to(1000))]
    k: usize,
    /// Also measure this engine.json, on the same held-out events
    #[arg(long, value_name = "FILE")]
    compare: Option<PathBuf>,
    /// The most users to test in each fold
    #[arg(long, default_value_t = Options::default().users, value_parser = up_to(1_000_000))]
    users: usize,
    /// Test on this many hold-outs, each with its own training, for tighter intervals
    #[arg(long, default_value_t = Options::default().folds, value_parser = up_to(10))]
    folds: usize,
    /// Hide all events on a tenth of the items, and test how well those are ranked by their properties
    #[arg(long)]
    cold_items: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn up_to(most: u64) -> RangedU64ValueParser<usize> {
    (1..=most).into()
}

impl Eval {
    pub fn run(self, context: &Context) -> Result<()> {
        let rival = self.compare.map(|path| {
            Settings::load(&path).map(|settings| (path.display().to_string(), settings))
        });
        let options = Options {
            k: self.k,
            users: self.users,
            folds: self.folds,
            cold_items: self.cold_items,
            rival: rival.transpose()?,
        };
        let (store, settings) = (context.store()?, context.settings()?);
        let report = evaluate(&store, &settings, &options, &Progress::on_terminal())?;
        if let Err(error) = report.keep(&store, &(&settings).into(), &context.engine_file()) {
            tracing::warn!("The console will not show this evaluation: {error}");
        }
        if self.json {
            say!("{}", serde_json::to_string_pretty(&report)?)
        } else {
            say!("{report}")
        }
    }
}
