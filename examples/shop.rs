//! The sample shop, without a server. In a clone: `cargo run --example shop`.

use serde_json::json;
use urec::{Error, Event, Query, Recommender};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let shop = Recommender::open(&folder, "engine.json")?;
    shop.import_items("data/items.csv")?;
    shop.import_events("data/events.csv")?;
    println!("{}", shop.train()?);

    // Events count at once, with no further training.
    shop.add([Event::new("ann", "search", "sourdough"), Event::new("ann", "view", "starter")])?;
    show(&shop, "For Ann", Query::new().user("ann"))?;
    show(&shop, "For a cart", Query::new().item_set(["dripper", "hand-grinder"]))?;

    // So do changes to items.
    shop.add([Event::set_item("rye", json!({"title": "Book: Rye", "categories": ["books"]}))?])?;
    let books = r#"{"fields": [{"name": "categories", "values": ["books"], "bias": -1}]}"#;
    show(&shop, "Books for Ann", Query::from_json(books)?.user("ann"))?;
    Ok(())
}

fn show(shop: &Recommender, heading: &str, query: Query) -> Result<(), Error> {
    println!("\n{heading}");
    for result in shop.query(&query.num(8))?.item_scores {
        let properties = shop.properties(&result.item)?.unwrap_or_default();
        let title = properties.get("title").and_then(|title| title.as_str());
        println!("  {:.2}  {}", result.score, title.unwrap_or(&result.item));
    }
    Ok(())
}
