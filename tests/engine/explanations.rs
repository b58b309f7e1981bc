//! `explain` and `whyNot`.

use serde_json::{Value, json};

use crate::shop::{BUY, merged, params, rule};
use crate::support::{ACCESS_KEY, Server, Urec, assert_contains, item_change, items, usage};

on_both_indexes!(
    the_parts_add_up_to_the_score,
    an_explanation_names_its_events_and_backfill_its_ranking,
    why_not_names_the_rule_or_gives_the_rank,
    a_short_list_says_why,
);

fn the_parts_add_up_to_the_score(urec: Urec) {
    urec.import_shop();
    let pages: Vec<_> = (0..15)
        .flat_map(|page| {
            ["ann", "bob", "reader"].map(|user| usage(user, "view", &format!("page-{page}")))
        })
        .collect();
    urec.import_events(&pages);
    for weighting in ["classic", "learned"] {
        urec.train(params(
            json!({"weighting": weighting, "rules": [rule("category", "kitchen", 1.5)]}),
        ));
        let query = json!({"user": "reader", "item": "mug", "itemSet": ["tent"], "fields": [rule("colour", "red", 0.25)]});
        let reply = urec.predict(merged(query.clone(), json!({"explain": true})));
        assert_eq!(items(&reply), urec.recommend(query));

        let scored: Vec<_> = reply["itemScores"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|entry| entry["score"] != 0.0)
            .collect();
        assert!(scored.iter().any(|entry| entry["explanation"]["otherEvents"] != 0.0), "{reply}");
        for entry in scored {
            let (explanation, number) =
                (&entry["explanation"], |value: &Value| value.as_f64().unwrap());
            let each = |list: &str, key: &'static str| {
                explanation[list].as_array().unwrap().iter().map(move |part| number(&part[key]))
            };
            let sum = each("events", "contribution").sum::<f64>()
                + number(&explanation["otherEvents"])
                + number(&explanation["prior"]);
            let score = sum * each("multipliers", "factor").product::<f64>();
            assert!((score / number(&entry["score"]) - 1.0).abs() < 1e-5, "{entry}");
            assert_eq!(number(&explanation["prior"]) > 0.0, weighting == "learned", "{entry}");
        }
    }
}

fn an_explanation_names_its_events_and_backfill_its_ranking(urec: Urec) {
    urec.import_shop();
    urec.train(params(json!({})));
    let reply = urec
        .predict(json!({"user": "gus", "fields": [rule("colour", "white", 2.0)], "explain": true}));
    assert_eq!(items(&reply), ["teapot", "mug", "vase", "tent", "stove", "lamp"]);
    let explanation = |place: usize| &reply["itemScores"][place]["explanation"];

    let event = &explanation(0)["events"][0];
    assert_eq!([&event["source"], &event["event"], &event["item"]], ["user", "buy", "kettle"]);
    assert!((event["contribution"].as_f64().unwrap() - BUY).abs() < 0.01);
    let boost = json!([{"rule": "fields[0]", "factor": 2.0}]);
    assert_eq!(explanation(0)["multipliers"], boost);
    assert_eq!(*explanation(2), json!({"backfill": {"ranking": "id"}, "multipliers": boost}));
    assert_eq!(
        *explanation(3),
        json!({"backfill": {"ranking": "popRank", "value": 3.0}, "multipliers": []})
    );
}

fn why_not_names_the_rule_or_gives_the_rank(urec: Urec) {
    urec.import_shop();
    urec.train(params(
        json!({"expireDateName": "withdrawn", "rules": [rule("colour", "green", 0.0)]}),
    ));
    urec.import_events(&[item_change("$delete", "lamp", json!({}))]);
    let why_not = |item: &str, query: Value| {
        urec.predict(merged(query, json!({"whyNot": item})))["whyNot"].take()
    };
    for (item, query, rule) in [
        ("kettle", json!({"user": "gus"}), "blacklistEvents"),
        ("kettle", json!({"item": "kettle"}), "returnSelf"),
        ("kettle", json!({"itemSet": ["kettle"]}), "itemSet"),
        ("kettle", json!({"blacklistItems": ["kettle"]}), "blacklistItems"),
        (
            "kettle",
            json!({"fields": [rule("colour", "red", -1.0), rule("category", "decor", -1.0)]}),
            "fields[1]",
        ),
        ("kettle", json!({"dateRange": {"name": "released", "after": "2024-02-01"}}), "dateRange"),
        ("stove", json!({"user": "gus", "userBias": -1}), "userBias"),
        ("tent", json!({}), "rules[0]"),
        ("mug", json!({}), "expireDateName"),
    ] {
        assert_eq!(why_not(item, query.clone())["rule"], rule, "{item} in {query}");
    }
    let ranked = why_not("stove", json!({"user": "gus", "num": 1}));
    assert_eq!(
        (&ranked["rank"], &ranked["score"], &ranked["rule"]),
        (&json!(2), &json!(0.0), &Value::Null)
    );
    assert_contains(&why_not("lamp", json!({})).to_string(), &["deleted"]);
    assert_contains(&why_not("tea-guide", json!({})).to_string(), &["not an item"]);

    urec.train(params(json!({"recsModel": "collabFiltering"})));
    assert_eq!(why_not("stove", json!({"user": "gus"}))["rule"], "recsModel");
}

fn a_short_list_says_why(urec: Urec) {
    urec.import_shop();
    urec.train(params(json!({})));
    let query = json!({"user": "nobody", "num": 4, "fields": [rule("category", "decor", -1.0), rule("colour", "pink", 0.0)]});
    assert_eq!(
        urec.predict(merged(query.clone(), json!({"explain": true})))["notes"],
        json!([
            "the user \"nobody\" has no events of any indicator",
            "the whole list has 1 item: no others pass the rules",
            "without fields[0] it would have at least 4 items",
        ])
    );
    assert_eq!(urec.predict(query), json!({"itemScores": [{"item": "vase", "score": 0.0}]}));
}

#[test]
fn reasons_need_an_unlimited_key_of_the_same_app() {
    let urec = Urec::new();
    urec.import_shop();
    urec.train(params(json!({})));
    urec.ok(&["app", "new", "other", "--access-key", "other-key"]);
    urec.ok(&["accesskey", "new", "--key", "limited-key", "shop", "view"]);
    let server = urec.deploy();
    for query in
        [json!({"user": "gus", "explain": true}), json!({"user": "gus", "whyNot": "kettle"})]
    {
        let status = |key: &str| {
            Server::send(
                server
                    .client
                    .post(format!("{}/queries.json?accessKey={key}", server.queries_url))
                    .json(&query),
            )
            .0
        };
        assert_eq!(["", "other-key", "limited-key", ACCESS_KEY].map(status), [401, 401, 401, 200]);
    }
    assert_eq!(server.query(json!({"user": "gus", "explain": false})).0, 200);
}
