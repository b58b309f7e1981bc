//! The five rankings, and `withRanks`.

use serde_json::{Value, json};

use crate::shop::{BY_POPULARITY, merged, params, sorted};
use crate::support::{Urec, at, item_change, usage};

on_both_indexes!(
    popular_trending_and_hot_count_the_parts_of_their_window,
    a_window_ends_now_and_reaches_back_over_all_time,
    user_defined_follows_a_property_and_puts_items_without_it_last,
    random_depends_on_the_seed_alone,
    rankings_order_items_of_equal_score_only,
);

/// Each item with its value under one ranking, in the order of backfill.
fn ranks(urec: &Urec, name: &str) -> Vec<(String, Option<f64>)> {
    let reply = urec.predict(json!({"withRanks": true}));
    let entry =
        |entry: &Value| (entry["item"].as_str().unwrap().into(), entry["ranks"][name].as_f64());
    reply["itemScores"].as_array().unwrap().iter().map(entry).collect()
}

#[track_caller]
fn assert_ranks(urec: &Urec, name: &str, valued: &[(&str, i32)], unvalued: &[&str]) {
    let valued = valued.iter().map(|&(item, value)| (item.to_owned(), Some(f64::from(value))));
    let expected: Vec<_> = valued.chain(unvalued.iter().map(|&item| (item.into(), None))).collect();
    assert_eq!(ranks(urec, name), expected);
}

/// Purchases at noon on days of January 2024.
fn import_january(urec: &Urec) {
    let days: [(&str, &[u32]); _] = [
        ("fading", &[11, 11, 11, 12, 13]),
        ("peaked", &[13, 13, 14, 14]),
        ("new", &[16, 16, 16]),
        ("before", &[10]),
        ("after", &[17]),
    ];
    let mut events = Vec::new();
    for (item, days) in days {
        let bought = |day| at(&format!("2024-01-{day}T12:00:00Z"), usage("ann", "buy", item));
        events.extend(days.iter().map(bought));
    }
    urec.import_events(&events);
}

fn popular_trending_and_hot_count_the_parts_of_their_window(urec: Urec) {
    import_january(&urec);
    for (kind, name, values) in [
        ("popular", "popRank", [("fading", 5), ("peaked", 4), ("new", 3)]),
        ("trending", "trendRank", [("new", 3), ("peaked", 0), ("fading", -5)]),
        ("hot", "hotRank", [("new", 3), ("fading", 2), ("peaked", -8)]),
    ] {
        let ranking =
            json!({"type": kind, "duration": "6 days", "offsetDate": "2024-01-17T00:00:00Z"});
        urec.train(params(json!({"rankings": [ranking]})));
        assert_ranks(&urec, name, &values, &["after", "before"]);
    }
}

fn a_window_ends_now_and_reaches_back_over_all_time(urec: Urec) {
    let ancient = at("1999-01-01T00:00:00Z", usage("ann", "buy", "ancient"));
    urec.import_events(&[ancient.clone(), ancient, usage("bob", "buy", "fresh")]);
    urec.train(params(json!({})));
    assert_ranks(&urec, "popRank", &[("ancient", 2), ("fresh", 1)], &[]);
    urec.train(params(json!({"rankings": [{"name": "today", "duration": 86_400}]})));
    assert_ranks(&urec, "today", &[("fresh", 1)], &["ancient"]);
}

fn user_defined_follows_a_property_and_puts_items_without_it_last(urec: Urec) {
    let set = |item, rank: Value| item_change("$set", item, json!({"userRank": rank}));
    let sale = usage("ann", "buy", "a");
    urec.import_events(&[sale, set("b", json!("n/a")), set("c", json!(-2)), set("d", json!("7"))]);
    urec.train(params(json!({"rankings": [{"type": "userDefined"}]})));
    assert_ranks(&urec, "userRank", &[("d", 7), ("c", -2)], &["a", "b"]);
    urec.import_events(&[set("b", json!(0)), set("e", json!(9))]);
    assert_ranks(&urec, "userRank", &[("e", 9), ("d", 7), ("b", 0), ("c", -2)], &["a"]);
}

fn random_depends_on_the_seed_alone(urec: Urec) {
    urec.import_shop();
    let shuffled = |seed: Value| {
        urec.train(params(merged(json!({"rankings": [{"type": "random"}]}), seed)));
        ranks(&urec, "uniqueRank")
    };
    let first = shuffled(json!({}));
    let (ids, values): (Vec<_>, Vec<_>) = first.iter().cloned().unzip();
    assert_eq!(sorted(ids), sorted(BY_POPULARITY.map(String::from).into()));
    assert!(values.iter().all(|value| (0.0..1.0).contains(&value.unwrap())));
    assert!(values.is_sorted_by(|a, b| a > b));
    assert_eq!(shuffled(json!({})), first);
    assert_ne!(shuffled(json!({"seed": 5})), first);
}

fn rankings_order_items_of_equal_score_only(urec: Urec) {
    urec.train_shop(json!({"rankings": [{"type": "userDefined", "name": "price"}]}));
    let list = ["teapot", "mug", "tent", "stove", "vase", "lamp"];
    assert_eq!(urec.recommend(json!({"user": "gus"})), list);
    assert_eq!(
        urec.predict(json!({"num": 1})),
        json!({"itemScores": [{"item": "tent", "score": 0.0}]})
    );
}
