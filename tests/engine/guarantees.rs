//! What holds for any query, on a generated shop and under both weightings.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::shop::{merged, rule, scores};
use crate::support::{Urec, at, item_change, items, usage};

on_both_indexes!(
    rules_hold_and_pages_are_full_whatever_the_query,
    pages_neither_overlap_nor_skip,
    a_query_at_every_limit_is_answered,
);

const USERS: usize = 300;
const ITEMS: usize = 200;
/// Items from this one on have no events.
const UNSOLD: usize = 170;
const WEIGHTINGS: [&str; 2] = ["classic", "learned"];

fn item(number: usize) -> String {
    format!("item{number}")
}

/// An item's properties follow from its number.
fn colour(number: usize) -> String {
    format!("colour{}", number % 5)
}

fn year(number: usize) -> usize {
    2000 + number % 11
}

fn is_deleted(number: usize) -> bool {
    number % 13 == 3
}

/// Imports users who each stay near one part of the catalogue. Returns what each bought.
fn import_market(urec: &Urec, users: usize) -> Vec<BTreeSet<usize>> {
    let (mut rng, mut events) = (Rng::with_seed(7), Vec::new());
    let mut purchases = vec![BTreeSet::new(); users];
    for (user, bought) in purchases.iter_mut().enumerate() {
        let taste = rng.usize(..UNSOLD);
        for _ in 0..rng.usize(1..20) {
            let (event, number) =
                (rng.choice(["buy", "view"]).unwrap(), (taste + rng.usize(..12)) % UNSOLD);
            let time = format!("2024-01-{:02}T00:00:00Z", rng.u8(1..29));
            events.push(at(&time, usage(&format!("user{user}"), event, &item(number))));
            bought.extend((event == "buy").then_some(number));
        }
    }
    for number in 0..ITEMS {
        let properties =
            json!({"colour": colour(number), "released": format!("{}-06-01", year(number))});
        events.push(item_change("$set", &item(number), properties));
    }
    urec.import_events(&events);
    purchases
}

fn market_params(weighting: &str) -> Value {
    json!({"eventNames": ["buy", "view"], "weighting": weighting, "availableDateName": "released"})
}

/// A query with random sources and rules, and the items that it allows.
fn random_query(rng: &mut Rng, purchases: &[BTreeSet<usize>]) -> (Value, BTreeSet<String>) {
    let mut eligible: BTreeSet<_> = (0..ITEMS).filter(|&number| !is_deleted(number)).collect();
    let (mut query, mut fields) = (json!({"num": rng.choice([1, 10, 40, 300])}), Vec::new());
    if rng.bool() {
        let user = rng.usize(..USERS);
        query["user"] = format!("user{user}").into();
        eligible = &eligible - &purchases[user];
    }
    for key in ["item", "itemSet", "blacklistItems"] {
        if rng.u8(..3) == 0 {
            let number = rng.usize(..ITEMS);
            query[key] = if key == "item" { json!(item(number)) } else { json!([item(number)]) };
            eligible.remove(&number);
        }
    }
    for _ in 0..rng.usize(..3) {
        let (value, bias) = (colour(rng.usize(..5)), rng.choice([-1.0, 0.0, 0.1, 20.0]).unwrap());
        fields.push(rule("colour", &value, bias));
        eligible.retain(|&number| bias > 0.0 || (colour(number) == value) == (bias < 0.0));
    }
    if rng.bool() {
        let (after, today) = (rng.usize(1999..2005), rng.usize(2004..2012));
        query["dateRange"] = json!({"name": "released", "after": format!("{after}-12-31")});
        query["currentDate"] = format!("{today}-12-31").into();
        eligible.retain(|&number| (after + 1..=today).contains(&year(number)));
    }
    query["fields"] = fields.into();
    (query, eligible.into_iter().map(item).collect())
}

fn rules_hold_and_pages_are_full_whatever_the_query(urec: Urec) {
    let (purchases, mut rng) = (import_market(&urec, USERS), Rng::with_seed(1));
    let (queries, eligible): (Vec<_>, Vec<_>) =
        (0..150).map(|_| random_query(&mut rng, &purchases)).unzip();
    let deletes = (0..ITEMS).filter(|&number| is_deleted(number));
    let deletes: Vec<_> =
        deletes.map(|number| item_change("$delete", &item(number), json!({}))).collect();
    // The first model learns of the deletions from the item log, and the second in training.
    for weighting in ["learned", "classic"] {
        urec.train(market_params(weighting));
        urec.import_events(&deletes);
        for ((query, eligible), reply) in
            queries.iter().zip(&eligible).zip(urec.predict_all(&queries))
        {
            let found = BTreeSet::from_iter(items(&reply));
            let expected = eligible.len().min(query["num"].as_u64().unwrap() as usize);
            assert!(found.is_subset(eligible), "{query}: {reply}");
            assert_eq!((found.len(), items(&reply).len()), (expected, expected), "{query}");
            assert!(scores(&reply).is_sorted_by(|a, b| a >= b), "{query}: {reply}");
        }
    }
}

fn pages_neither_overlap_nor_skip(urec: Urec) {
    import_market(&urec, USERS);
    let boosts = json!([rule("colour", &colour(1), 3.0), rule("colour", &colour(2), 0.5)]);
    for weighting in WEIGHTINGS {
        urec.train(market_params(weighting));
        for query in
            [json!({}), json!({"user": "user1", "fields": boosts}), json!({"item": item(5)})]
        {
            let page =
                |from: usize, num: usize| merged(query.clone(), json!({"from": from, "num": num}));
            let pages: Vec<_> = (0..ITEMS).step_by(7).map(|from| page(from, 7)).collect();
            let paged: Vec<_> = urec.predict_all(&pages).iter().flat_map(items).collect();
            assert_eq!(paged, urec.recommend(page(0, ITEMS)), "{query}");
            assert!(paged.len() > UNSOLD);
        }
    }
}

fn a_query_at_every_limit_is_answered(urec: Urec) {
    import_market(&urec, USERS);
    let elsewhere =
        |kind: &'static str, count: usize| (0..count).map(move |n| format!("{kind}{n}"));
    let history = elsewhere("page", 900).chain((0..20).map(item));
    urec.import_events(&history.map(|target| usage("heavy", "view", &target)).collect::<Vec<_>>());
    urec.train(merged(market_params("classic"), json!({"maxQueryEvents": 1000})));

    let mut fields = vec![
        json!({"name": "colour", "values": [colour(0), colour(1), "other"], "bias": 1.01});
        99
    ];
    let values: Vec<_> = elsewhere("shade", 49_999).chain([colour(4)]).collect();
    fields.push(json!({"name": "colour", "values": values, "bias": 0}));
    let query = json!({
        "user": "heavy",
        "itemSet": elsewhere("cart", 49_999).chain([item(0)]).collect::<Vec<_>>(),
        "blacklistItems": elsewhere("seen", 49_999).chain([item(1)]).collect::<Vec<_>>(),
        "fields": fields,
        "dateRange": {"name": "released", "before": "2100-01-01"},
        "num": 10_000,
    });
    let expected: BTreeSet<_> = (2..ITEMS).filter(|number| number % 5 != 4).map(item).collect();
    for biases in [json!({}), json!({"itemSetBias": 0.5, "userBias": 2})] {
        let reply = urec.predict(merged(query.clone(), biases));
        assert_eq!(BTreeSet::from_iter(items(&reply)), expected);
        assert!(scores(&reply)[0] > 0.0);
    }
}

#[test]
fn the_model_file_is_the_same_at_any_thread_count() {
    let mut urec = Urec::new();
    import_market(&urec, 3000);
    let extra = json!({"maxEventsPerEventType": 8, "maxCorrelatorsPerEventType": 5, "rankings": [{}, {"type": "random"}]});
    for weighting in WEIGHTINGS {
        let files = ["1", "2", "7"].map(|threads| {
            urec.set_env("RAYON_NUM_THREADS", threads);
            urec.train(merged(market_params(weighting), extra.clone()));
            std::fs::read(urec.model_file()).unwrap()
        });
        assert!(files[0] == files[1] && files[0] == files[2], "{weighting}");
    }
}

#[test]
#[ignore = "needs the cluster at UREC_TEST_ELASTICSEARCH_URL"]
fn both_indexes_give_the_same_replies() {
    let mut urec = Urec::on_elasticsearch();
    let (purchases, mut rng) = (import_market(&urec, USERS), Rng::with_seed(2));
    let queries: Vec<_> = (0..150).map(|_| random_query(&mut rng, &purchases).0).collect();
    urec.train(market_params("learned"));
    let remote = urec.predict_all(&queries);
    urec.set_env("UREC_ELASTICSEARCH_URL", "");
    for ((query, remote), embedded) in queries.iter().zip(remote).zip(urec.predict_all(&queries)) {
        assert_eq!(items(&remote).len(), items(&embedded).len(), "{query}");
        let places = items(&remote).into_iter().zip(items(&embedded));
        for ((a, b), (x, y)) in places.zip(scores(&remote).into_iter().zip(scores(&embedded))) {
            let is_same = if x == 0.0 { a == b && y == 0.0 } else { (x / y - 1.0).abs() < 1e-6 };
            assert!(is_same, "{query}: {a} at {x}, and {b} at {y}");
        }
    }
}
