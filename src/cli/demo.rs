//! `demo`: the whole pipeline on the sample shop, in a home that is thrown away afterwards.

use std::sync::Arc;

use anyhow::{Context as _, Result};
use clap::Args;

use super::Context;
use super::output::say;
use super::serve::{self, QueryAddress};
use crate::base::progress::Progress;
use crate::engine::{Deployment, Followers, Schedule, Trainer, TrainingRequests};
use crate::eval::evaluate;
use crate::server::{QueryService, Servers};
use crate::{Query, Recommender};

const FILES: [(&str, &str); 3] = [
    ("engine.json", include_str!("../../engine.json")),
    ("items.csv", include_str!("../../data/items.csv")),
    ("events.csv", include_str!("../../data/events.csv")),
];

const SHOWN: [(&str, &str); 4] = [
    (
        "For a visitor who has bought nothing, but searched for \"sourdough\" and viewed a proofing basket",
        r#"{"user": "visitor-1", "num": 4}"#,
    ),
    ("Similar to the two-person tent", r#"{"item": "tent-2p", "num": 4}"#),
    (
        "For a cart with a dripper and a hand grinder",
        r#"{"itemSet": ["dripper", "hand-grinder"], "num": 4}"#,
    ),
    (
        "For the same visitor, books only",
        r#"{"user": "visitor-1", "num": 3, "fields": [{"name": "categories", "values": ["books"], "bias": -1}]}"#,
    ),
];

#[derive(Args)]
pub struct Demo {
    /// Then serve the console and answer queries, until Ctrl-C
    #[arg(long)]
    serve: bool,
    #[command(flatten)]
    address: QueryAddress,
}

impl Demo {
    pub fn run(self, context: &Context) -> Result<()> {
        let home = tempfile::tempdir().context("cannot create a temporary folder")?;
        let [engine, items, events] = FILES.map(|(name, text)| {
            let path = home.path().join(name);
            std::fs::write(&path, text).map(|()| path).context("cannot write the sample")
        });
        let shop = Recommender::open(&home, engine?)?;
        shop.import_items(items?)?;
        shop.import_events(events?)?;
        say!("Training on a sample shop, in a temporary folder.\n")?;
        say!("{}", shop.train()?)?;

        for (caption, query) in SHOWN {
            say!("\n{caption}\n  {query}")?;
            show(&shop, query)?;
        }
        if !self.serve {
            return say!(
                "\nTo explore this in a browser, or query it over HTTP, run `urec demo --serve`\n\
                 (in a clone: `cargo run --release -- demo --serve`)."
            );
        }
        serve_console(&context.confined_to(home.path()), &shop.into_deployment(), &self.address)
    }
}

/// Serves as `urec serve` does, but with no event server, and with an evaluation to look at.
fn serve_console(context: &Context, deployment: &Arc<Deployment>, at: &QueryAddress) -> Result<()> {
    let store = &deployment.backend().store;
    let report = evaluate(store, &context.settings()?, &Default::default(), &Progress::hidden())?;
    report.keep(store, deployment.engine(), &context.engine_file())?;

    let (_followers, mut servers) = (Followers::start(deployment), Servers::default());
    let requests = TrainingRequests::default();
    let service = QueryService {
        trainer: Some(requests.clone()),
        ..serve::query_service(&servers, deployment)?
    };
    let schedule = Schedule::new(deployment.clone(), None)?;
    let _trainer = Trainer::start(serve::training_command(context)?, requests, schedule);
    let address = servers.add_queries(&at.ip, at.port, service)?;
    let invitation = format!(
        "\nServing the sample until Ctrl-C. From another terminal:\n  \
         curl http://{address}/queries.json -d '{}'\n\n\
         Or open the console:\n  http://{address}/console#key={}",
        SHOWN[0].1,
        store.admin_key()?
    );
    Ok(servers.run(|| drop(say!("{invitation}")))?)
}

fn show(shop: &Recommender, query: &str) -> Result<()> {
    for (rank, result) in (1..).zip(shop.query(&Query::from_json(query)?)?.item_scores) {
        let properties = shop.properties(&result.item)?.unwrap_or_default();
        let title = properties.get("title").and_then(|title| title.as_str()).unwrap_or_default();
        say!("  {rank}. {title:36} {:20} {:.2}", result.item, result.score)?;
    }
    Ok(())
}
