//! Contradictory and malformed keys.

use serde_json::{Value, json};

use crate::shop::merged;
use crate::support::{ACCESS_KEY, Server, Urec, assert_contains};

/// A query on each line, and after `=>` what its refusal says.
const CASES: &str = r#"
{"history": {"event": "buy"}} => history: | expected a list
{"history": [{"event": "buy"}]} => history[0]: | `item`
{"history": [{"event": "$set", "item": "mug"}]} => history[0].event
{"history": [{"event": "buy", "item": "mug", "time": "noon"}]} => history[0].time
{"history": [{"event": "buy", "itme": "mug"}]} => history[0] | "item"
{"candidates": "mug"} => candidates:
{"candidates": [["mug"]]} => candidates[0]:
{"maxQueryEvents": 0} => maxQueryEvents: | above 0
{"fields": [{"name": "price", "bias": -1}]} => fields[0]: | `values`, `sameAs`
{"fields": [{"name": "price", "values": [1], "gt": 1, "bias": -1}]} => fields[0]: | only one
{"fields": [{"name": "price", "gt": 1, "gte": 1, "bias": -1}]} => fields[0]: | `gt` or `gte`
{"fields": [{"name": "price", "gt": 5, "lte": 5, "bias": -1}]} => fields[0]: | `gt` and `lte`
{"fields": [{"name": "price", "gt": 5, "lt": "now", "bias": -1}]} => fields[0]: | both be numbers
{"fields": [{"name": "released", "gt": "3 days", "bias": -1}]} => fields[0]: | `gt` | "-3 days"
{"fields": [{"name": "released", "gt": "+1 day", "lt": "now", "bias": 0}]} => nothing lies between
{"fields": [{"name": "brand", "sameAs": "item", "bias": -1}]} => fields[0].sameAs: | `item`
{"fields": [{"name": "brand", "sameAs": "user", "bias": -1}]} => fields[0].sameAs: | `user`
{"fields": [{"name": "brand", "sameAs": "items", "bias": -1}]} => fields[0].sameAs: | "item"
{"fields": [{"name": "a", "values": [1], "property": "b", "bias": 0}]} => `property` | `sameAs`
{"fields": [{"name": "a", "values": [1], "bias": 0, "from": "soon"}]} => fields[0]: | from
{"fields": [{"name": "a", "gt": 1, "bias": 0, "from": "2027-01-02", "until": "2027-01-01"}]} => `from` | `until`
{"exclude": ["shown"]} => exclude[0]: | an object
{"exclude": [{"event": ""}]} => exclude[0].event
{"exclude": [{"event": "shown", "within": "-1 day"}]} => exclude[0].within:
{"fatigue": true} => fatigue: | an object
{"fatigue": {"factor": 1}} => fatigue.factor:
{"fatigue": {"after": -1}} => fatigue.after:
{"fatigue": {"chosen": []}} => fatigue.chosen:
{"fatigue": {"chosen": ["shown"]}} => fatigue.chosen: | `shown`
{"fatigue": {"propertyWeight": 0.5}} => fatigue.propertyWeight: | `property`
{"maxPer": {"brand": 0}} => maxPer.brand: | above 0
{"maxPer": 2} => maxPer: | an object
{"spread": 2} => spread: | a name
{"pin": [{"item": "mug", "position": 0}]} => pin[0].position: | from 1
{"pin": [{"item": "mug", "position": 1}, {"item": "tent", "position": 1}]} => pin[1].position:
{"pin": [{"item": "mug", "position": 1}, {"item": "mug", "position": 2}]} => pin[1].item:
{"explore": {"share": 1.5}} => explore.share:
{"explore": {"untilChosen": 0}} => explore.untilChosen:
{"explore": {"fields": [{"name": "a", "sameAs": "item", "bias": 0}]}} => explore.fields[0].sameAs:
{"mix": []} => mix: | `quota`
{"mix": [{"name": "a"}]} => mix[0]: | `quota` | fallback
{"mix": [{"name": "a", "quota": 1, "fallback": true}]} => mix[0]: | `quota` | fallback
{"mix": [{"name": "a", "quota": 0}]} => mix[0].quota:
{"mix": [{"name": "a", "quota": 1}, {"name": "a", "quota": 1}]} => mix[1].name:
{"mix": [{"name": "pin", "quota": 1}], "pin": []} => mix[0].name: | `pin`
{"mix": [{"name": "explore", "quota": 1}], "explore": {}} => mix[0].name: | `explore`
{"mix": [{"name": "a", "quota": 1, "query": {"user": "ann"}}]} => mix[0].query.user: | beside `mix`
{"mix": [{"name": "a", "quota": 1, "query": {"mix": []}}]} => mix[0].query.mix:
{"mix": [{"name": "a", "quota": 1, "query": {"rankBy": "x"}}]} => mix[0].query.rankBy:
{"mix": [{"name": "a", "quota": 1, "query": {"explore": {"share": 1}}}]} => explore.share: | `quota`
{"rankBy": "popRnak"} => rankBy: | "popRank"
{"relation": "similar"} => relation: | `item` or `itemSet`
{"relation": "together", "item": "mug"} => relation: | `baskets`
{"scenario": "home"} => scenario: | engine.json has none
"#;

#[track_caller]
fn assert_refused(server: &Server, query: &str, parts: &[&str]) {
    let (status, reply) = server.query(query);
    assert_eq!(status, 400, "{query:.200}: {reply}");
    assert_contains(reply["message"].as_str().unwrap(), parts);
}

#[test]
fn a_bad_key_gets_a_400_that_names_it() {
    let urec = Urec::new();
    urec.train_shop(json!({}));
    let server = urec.deploy();
    for case in CASES.trim().lines() {
        let (query, parts) = case.split_once(" => ").unwrap();
        assert_refused(&server, query, &Vec::from_iter(parts.split(" | ")));
    }
    for (key, entry, limit) in [
        ("history", json!({"event": "buy", "item": "mug"}), 50_000),
        ("candidates", json!("mug"), 50_000),
        ("exclude", json!({"event": "shown"}), 20),
        ("spread", json!("brand"), 20),
        ("mix", json!({"name": "a", "quota": 1}), 20),
        ("pin", json!({"item": "mug", "position": 1}), 1000),
    ] {
        let query = json!({key: vec![entry; limit + 1]}).to_string();
        assert_refused(&server, &query, &[key, &format!("the limit is {limit}")]);
    }
}

#[test]
fn a_users_candidates_and_pins_need_the_access_key() {
    let urec = Urec::new();
    urec.train_shop(json!({}));
    let server = urec.deploy();
    let candidates = json!({"candidates": ["mug"]});
    let in_source = json!({"mix": [{"name": "a", "quota": 1, "query": candidates}]});
    let pins = json!({"pin": [{"item": "mug", "position": 1}]});
    for (keys, name) in [(candidates, "candidates"), (in_source, "candidates"), (pins, "pin")] {
        assert_eq!(server.query(&keys).0, 200);
        let query: Value = merged(keys, json!({"user": "ann"}));
        let (status, reply) = server.query(&query);
        assert_eq!(status, 401);
        assert_contains(&reply.to_string(), &[&format!("user and {name}")]);
        let request = server.client.post(format!("{}/queries.json", server.queries_url));
        assert_eq!(Server::send(request.bearer_auth(ACCESS_KEY).json(&query)).0, 200);
    }
}
