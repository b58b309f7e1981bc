use serde_json::{Value, json};

use super::town::{TOWN, Town, params};
use crate::support::{Urec, assert_contains};

fn evaluate(urec: &Urec, flags: &[&str]) -> Value {
    serde_json::from_str(&urec.ok(&[&["eval", "--json"], flags].concat())).unwrap()
}

fn result<'a>(report: &'a Value, query: usize, name: &str) -> &'a Value {
    report["queries"][query]["results"]
        .as_array()
        .unwrap()
        .iter()
        .find(|result| result["name"] == name)
        .unwrap()
}

#[track_caller]
fn assert_near(actual: &Value, expected: f64) {
    assert!((actual.as_f64().unwrap() - expected).abs() < 1e-9, "{actual} is not {expected}");
}

#[test]
fn metrics_are_those_worked_out_by_hand() {
    let urec = Urec::new();
    // Each user gives up the last row. That leaves a: 3, b: 2, c: 1 and d: 1.
    let histories = [("u1", "a b"), ("u2", "a c"), ("u3", "a b c d e"), ("u4", "b d")];
    let rows = histories
        .iter()
        .flat_map(|(user, items)| items.split(' ').map(move |item| format!("{user},buy,{item}")));
    let rows: String =
        rows.zip(1..).map(|(row, day)| format!("{row},2026-01-{day:02}\n")).collect();
    urec.import(format!("user,event,item,time\n{rows}"));
    urec.configure(json!({"eventNames": ["buy"]}));

    // Popularity lists [b, c] for u1 and u2, nothing for u3, and [a, c] for u4.
    let report = evaluate(&urec, &["-k", "2"]);
    let popularity = result(&report, 0, "popularity");
    assert_eq!(report["queries"][0]["cases"], 4);
    assert_near(&popularity["ndcg"]["mean"], (1.0 + 1.0 / 3f64.log2()) / 4.0);
    assert_near(&popularity["map"]["mean"], 1.5 / 4.0);
    assert_near(&popularity["precision"]["mean"], 0.25);
    assert_near(&popularity["recall"]["mean"], 0.5);
    assert_near(&popularity["hitRate"]["mean"], 0.5);
    assert_near(&popularity["precision"]["high"], 0.25 + 1.96 * (0.25f64 / 3.0 / 4.0).sqrt());
    assert_near(&popularity["coverage"], 0.75);
    assert_near(&popularity["gini"], 10.0 / 24.0);
    assert_near(&popularity["novelty"], (3.0 * 2.0 + 2.0 * (8f64 / 3.0).log2() + 1.0) / 6.0);
    assert_near(&popularity["backfillShare"], 1.0);
}

#[test]
fn eval_measures_each_query_and_indicator_and_leaves_the_serving_model_alone() {
    let urec = Urec::new();
    Town { users: 150, ..TOWN }.import(&urec);
    urec.train(json!({"eventNames": ["buy"], "weighting": "classic"}));
    urec.configure(params());
    let models = urec.ok(&["models", "--json"]);

    let report = evaluate(&urec, &[]);
    for (place, kind) in ["user", "item", "itemSet"].into_iter().enumerate() {
        assert_eq!(report["queries"][place]["query"], kind);
        assert!(
            result(&report, place, "popularity")["ndcgOverEngine"]["high"].as_f64().unwrap() < 0.0
        );
        assert!(result(&report, place, "classic")["ndcg"]["mean"].as_f64().unwrap() > 0.0);
    }
    let added = |indicator: usize, bound: &str| {
        report["indicators"][indicator]["ndcgAdded"][bound].as_f64().unwrap()
    };
    assert!(added(1, "low") > 0.0 && added(2, "low") < 0.0, "{report}");
    assert_contains(&urec.ok(&["eval"]), &["User queries", "Item-set queries", "Gini", "noise"]);
    assert_eq!(urec.ok(&["models", "--json"]), models);
}

#[test]
fn two_engines_are_compared_on_the_same_cases() {
    let urec = Urec::new();
    Town { users: 150, ..TOWN }.import(&urec);
    let keep_as = |name: &str, params: Value| {
        urec.configure(params);
        std::fs::copy(urec.folder().join("engine.json"), urec.folder().join(name)).unwrap();
    };
    keep_as("views.json", json!({"eventNames": ["view"]}));
    keep_as("richer.json", json!({"eventNames": ["buy", "noise", "view"]}));
    keep_as("same.json", json!({"eventNames": ["buy"]}));

    let lead = |file: &str| {
        result(&evaluate(&urec, &["--compare", file, "--folds", "2"]), 0, file)["ndcgOverEngine"]
            .clone()
    };
    assert_eq!(lead("same.json"), json!({"mean": 0.0, "low": 0.0, "high": 0.0}));
    assert!(lead("richer.json")["low"].as_f64().unwrap() > 0.0);
    assert_contains(
        &urec.fails(&["eval", "--compare", "views.json"]),
        &["must agree on the primary event"],
    );
}

#[test]
fn a_log_with_nothing_to_hold_out_is_refused() {
    let urec = Urec::new();
    urec.configure(json!({"eventNames": ["buy"]}));
    assert_contains(&urec.fails(&["eval"]), &["nothing can be held out"]);
    urec.import("user,event,item\nu1,buy,a\nu2,buy,b\n");
    assert_contains(&urec.fails(&["eval"]), &["nothing can be held out", "\"buy\""]);
}
