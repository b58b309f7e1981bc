//! A shop that is small enough to work out its answers by hand.
//!
//! Its buyers fall in two groups that share no item. Under classic weighting each item's `buy`
//! correlators are the other two of its group, and its `view` correlator is the group's page.

use serde_json::{Value, json};

use crate::support::{Urec, item_change, items, usage};

/// The classic weight of a `buy` term, which is in 2 of 6 lists: ln(1 + 4.5 ÷ 2.5).
pub const BUY: f64 = 1.029_619;
/// That of a `view` term, which is in 3 of 6.
pub const VIEW: f64 = std::f64::consts::LN_2;
/// By purchases, and then by id. The vase has none.
pub const BY_POPULARITY: [&str; 7] = ["kettle", "tent", "mug", "stove", "teapot", "lamp", "vase"];

/// Events from rows of users, an event and items, where every user does it to every item.
pub fn events(rows: &[(&str, &str, &str)]) -> Vec<Value> {
    let mut events = Vec::new();
    for (users, event, items) in rows {
        for user in users.split(' ') {
            events.extend(items.split(' ').map(|item| usage(user, event, item)));
        }
    }
    events
}

/// `base`, with the keys of `extra`.
pub fn merged(mut base: Value, extra: Value) -> Value {
    base.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    base
}

/// The shop's params, with classic weighting unless `extra` names another.
pub fn params(extra: Value) -> Value {
    merged(json!({"eventNames": ["buy", "view"], "weighting": "classic"}), extra)
}

pub fn rule(name: &str, value: &str, bias: f64) -> Value {
    json!({"name": name, "values": [value], "bias": bias})
}

impl Urec {
    pub fn import_shop(&self) {
        let mut events = events(&[
            ("ann", "buy", "kettle teapot mug"),
            ("bob", "buy", "kettle teapot"),
            ("cat", "buy", "kettle mug"),
            ("gus", "buy", "kettle"),
            ("dan", "buy", "tent stove lamp"),
            ("eve", "buy", "tent stove"),
            ("fay", "buy", "tent"),
            ("ann bob reader browser", "view", "tea-guide"),
            ("dan eve browser", "view", "trail-map"),
        ]);
        for (item, category, colours, price, released, withdrawn) in [
            ("kettle", "kitchen", "red steel", 30, "2024-01-01", "2190-01-01"),
            ("teapot", "kitchen", "white", 25, "2024-02-01", "2190-01-01"),
            ("mug", "kitchen", "red", 8, "2024-03-01", "2024-06-01"),
            ("tent", "outdoor", "green", 200, "2024-04-01", "2190-01-01"),
            ("stove", "outdoor", "steel", 60, "2024-05-01", "2190-01-01"),
            ("lamp", "outdoor", "red", 15, "2024-06-01", "2190-01-01"),
            ("vase", "decor", "white", 40, "2180-01-01", "2190-01-01"),
        ] {
            let properties = json!({
                "category": category,
                "colour": colours.split(' ').collect::<Vec<_>>(),
                "price": price,
                "released": format!("{released}T00:00:00Z"),
                "withdrawn": format!("{withdrawn}T00:00:00Z"),
            });
            events.push(item_change("$set", item, properties));
        }
        self.import_events(&events);
    }

    /// Imports the shop and trains with these [`params`]. Returns the summary.
    #[track_caller]
    pub fn train_shop(&self, extra: Value) -> String {
        self.import_shop();
        self.train(params(extra))
    }

    /// The results that are not backfill.
    #[track_caller]
    pub fn scored(&self, query: Value) -> Vec<String> {
        let reply = self.predict(query);
        let scored = items(&reply).into_iter().zip(scores(&reply));
        scored.filter(|(_, score)| *score > 0.0).map(|(item, _)| item).collect()
    }

    /// Asserts the results that are not backfill. Stored weights keep nine significant bits.
    #[track_caller]
    pub fn assert_scores(&self, query: Value, expected: &[(&str, f64)]) {
        let reply = self.predict(query);
        let found: Vec<_> =
            items(&reply).into_iter().zip(scores(&reply)).filter(|(_, s)| *s > 0.0).collect();
        let is_same = found.len() == expected.len()
            && found
                .iter()
                .zip(expected)
                .all(|(a, b)| a.0 == b.0 && (a.1 / b.1 - 1.0).abs() < 0.003);
        assert!(is_same, "expected {expected:?} in {reply}");
    }

    /// The file of the newest training's model.
    pub fn model_file(&self) -> std::path::PathBuf {
        self.home().join(format!("models/{}.model", self.trainings()[0]["id"].as_str().unwrap()))
    }

    /// What `urec models --json` lists, newest first.
    #[track_caller]
    pub fn trainings(&self) -> Vec<Value> {
        serde_json::from_str(&self.ok(&["models", "--json"])).unwrap()
    }
}

pub fn scores(reply: &Value) -> Vec<f64> {
    let entries = reply["itemScores"].as_array().unwrap();
    entries.iter().map(|entry| entry["score"].as_f64().unwrap()).collect()
}

pub fn sorted(mut ids: Vec<String>) -> Vec<String> {
    ids.sort();
    ids
}
