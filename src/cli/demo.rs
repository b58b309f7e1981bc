//! `demo`: the whole pipeline on the sample shop, in a home that is thrown away afterwards.

use anyhow::{Context as _, Result};
use clap::Args;

use super::output::say;
use super::serve::{self, QueryAddress};
use crate::server::Servers;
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
    /// Then answer queries over HTTP, until Ctrl-C
    #[arg(long)]
    serve: bool,
    #[command(flatten)]
    address: QueryAddress,
}

impl Demo {
    pub fn run(self) -> Result<()> {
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
            say!(
                "\nTo serve these, run `urec demo --serve` (in a clone: `cargo run --release -- demo --serve`), and then:"
            )?;
            return say!("{}", curl(format_args!("{}:{}", self.address.ip, self.address.port)));
        }
        let mut servers = Servers::default();
        let service = serve::query_service(&servers, &shop.into_deployment())?;
        let address = servers.add_queries(&self.address.ip, self.address.port, service)?;
        say!("\nFrom another terminal:\n{}\n", curl(address))?;
        serve::run(servers, &[format!("Serving the sample at http://{address} until Ctrl-C")])
    }
}

fn curl(address: impl std::fmt::Display) -> String {
    format!("  curl http://{address}/queries.json -d '{}'", SHOWN[0].1)
}

fn show(shop: &Recommender, query: &str) -> Result<()> {
    for (rank, result) in (1..).zip(shop.query(&Query::from_json(query)?)?.item_scores) {
        let properties = shop.properties(&result.item)?.unwrap_or_default();
        let title = properties.get("title").and_then(|title| title.as_str()).unwrap_or_default();
        say!("  {rank}. {title:36} {:20} {:.2}", result.item, result.score)?;
    }
    Ok(())
}
