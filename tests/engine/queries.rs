//! Every key of a query.

use serde_json::{Value, json};

use crate::shop::{BUY, BY_POPULARITY, VIEW, events, merged, rule, scores, sorted};
use crate::support::{Urec, assert_contains, items};

on_both_indexes!(
    a_query_without_evidence_gets_backfill_with_score_zero,
    a_user_gets_the_correlates_of_their_history_then_backfill,
    history_is_read_at_query_time,
    an_item_gets_the_items_that_share_its_correlators,
    an_item_set_gets_what_is_bought_with_it,
    sources_add_up_each_with_its_own_bias,
    a_negative_bias_makes_a_source_a_filter,
    fields_filter_and_exclude,
    a_date_range_has_exclusive_bounds,
    current_date_stands_in_for_now,
    num_from_and_blacklist_items_cut_the_list,
    numbers_are_ids_and_null_is_absent,
    a_wrong_query_is_refused_with_its_place,
    learned_weighting_links_two_items_only_bought_together,
);

fn a_query_without_evidence_gets_backfill_with_score_zero(urec: Urec) {
    urec.train_shop(json!({}));
    let queries =
        [json!({}), json!({"user": "?"}), json!({"item": "?"}), json!({"itemSet": ["?", ""]})];
    for reply in urec.predict_all(&queries) {
        assert_eq!(items(&reply), BY_POPULARITY);
        assert_eq!(scores(&reply), [0.0; 7]);
    }
}

fn a_user_gets_the_correlates_of_their_history_then_backfill(urec: Urec) {
    urec.train_shop(json!({}));
    let list = ["mug", "teapot", "tent", "stove", "lamp", "vase"];
    assert_eq!(urec.recommend(json!({"user": "gus"})), list);
    urec.assert_scores(json!({"user": "gus"}), &[("mug", BUY), ("teapot", BUY)]);
    urec.assert_scores(json!({"user": "bob"}), &[("mug", 2.0 * BUY + VIEW)]);
    urec.assert_scores(json!({"user": "bob", "eventNames": ["buy"]}), &[("mug", 2.0 * BUY)]);
    assert_eq!(urec.scored(json!({"user": "reader"})), ["kettle", "mug", "teapot"]);
}

fn history_is_read_at_query_time(urec: Urec) {
    urec.train_shop(json!({}));
    let server = urec.deploy();
    assert_eq!(server.recommend(json!({"user": "new", "num": 2})), ["kettle", "tent"]);
    urec.import_events(&events(&[("new", "buy", "lamp lamp")]));
    assert_eq!(server.recommend(json!({"user": "new", "num": 2})), ["tent", "stove"]);
    urec.assert_scores(json!({"user": "new"}), &[("tent", BUY), ("stove", BUY)]);
}

fn an_item_gets_the_items_that_share_its_correlators(urec: Urec) {
    urec.train_shop(json!({}));
    let others = [("tent", BUY + VIEW), ("stove", BUY + VIEW)];
    urec.assert_scores(json!({"item": "lamp"}), &others);
    assert!(!urec.recommend(json!({"item": "lamp"})).contains(&"lamp".into()));
    let with_self = [("lamp", 2.0 * BUY + VIEW), others[0], others[1]];
    urec.assert_scores(json!({"item": "lamp", "returnSelf": true}), &with_self);
}

fn an_item_set_gets_what_is_bought_with_it(urec: Urec) {
    urec.train_shop(json!({}));
    let query = json!({"itemSet": ["tent", "stove", "tent"], "returnSelf": true});
    urec.assert_scores(query.clone(), &[("lamp", 2.0 * BUY)]);
    assert_eq!(urec.recommend(query), ["lamp", "kettle", "mug", "teapot", "vase"]);
}

fn sources_add_up_each_with_its_own_bias(urec: Urec) {
    urec.train_shop(json!({}));
    let query = json!({"user": "fay", "item": "lamp", "itemSet": ["tent"]});
    urec.assert_scores(query.clone(), &[("stove", 3.0 * BUY + VIEW)]);
    let biased = merged(query.clone(), json!({"userBias": 2, "itemBias": 0.5, "itemSetBias": 10}));
    urec.assert_scores(biased, &[("stove", 12.5 * BUY + 0.5 * VIEW)]);
    urec.assert_scores(merged(query, json!({"itemBias": 0})), &[("stove", 2.0 * BUY)]);
}

fn a_negative_bias_makes_a_source_a_filter(urec: Urec) {
    urec.train_shop(json!({}));
    let by_user = json!({"user": "reader", "userBias": -1, "itemSet": ["tent", "mug"]});
    assert_eq!(urec.recommend(by_user.clone()), ["kettle", "teapot"]);
    urec.assert_scores(by_user, &[("kettle", BUY), ("teapot", BUY)]);
    let by_item = json!({"user": "browser", "item": "lamp", "itemBias": -1});
    assert_eq!(urec.recommend(by_item), ["tent", "stove"]);
    assert_eq!(
        urec.recommend(json!({"itemSet": ["mug"], "itemSetBias": -1})),
        ["kettle", "teapot"]
    );
}

fn fields_filter_and_exclude(urec: Urec) {
    urec.train_shop(json!({}));
    let with = |fields: Value| urec.recommend(json!({"user": "gus", "fields": fields}));
    assert_eq!(with(json!([rule("colour", "red", -1.0)])), ["mug", "lamp"]);
    assert_eq!(with(json!([rule("colour", "red", 0.0)])), ["teapot", "tent", "stove", "vase"]);
    assert_eq!(
        with(json!([rule("colour", "red", -1.0), rule("category", "outdoor", -1.0)])),
        ["lamp"]
    );
    assert_eq!(with(json!([{"name": "price", "values": [8, "40"], "bias": -1}])), ["mug", "vase"]);
    assert_eq!(with(json!([rule("colour", "Red", -1.0)])), [""; 0]);
    assert_eq!(with(json!([{"name": "colour", "values": [], "bias": -1}])), [""; 0]);
    assert_eq!(with(json!([rule("no such property", "red", 0.0)])), with(json!([])));
}

fn a_date_range_has_exclusive_bounds(urec: Urec) {
    urec.train_shop(json!({"dateName": "released"}));
    let within = |range: Value| urec.recommend(json!({"dateRange": range}));
    let (february, may) = ("2024-02-01T00:00:00Z", "2024-05-01T02:00:00+02:00");
    assert_eq!(
        within(json!({"name": "released", "after": february, "before": may})),
        ["tent", "mug"]
    );
    assert_eq!(within(json!({"after": "", "before": february})), ["kettle"]);
    assert_eq!(within(json!({"after": may})), ["lamp", "vase"]);
    assert_eq!(within(json!({"after": may, "before": february})), [""; 0]);
    assert_eq!(within(json!({"name": "withdrawn", "before": "2030-01-01"})), ["mug"]);
}

fn current_date_stands_in_for_now(urec: Urec) {
    urec.train_shop(json!({"availableDateName": "released", "expireDateName": "withdrawn"}));
    assert_eq!(urec.recommend(json!({})), ["kettle", "tent", "stove", "teapot", "lamp"]);
    let on = |date: &str| urec.recommend(json!({"currentDate": date}));
    assert_eq!(on("2024-05-31T23:59:59.999Z"), ["kettle", "tent", "mug", "stove", "teapot"]);
    assert_eq!(on("2024-06-01T00:00:00Z"), ["kettle", "tent", "stove", "teapot", "lamp"]);
}

fn num_from_and_blacklist_items_cut_the_list(urec: Urec) {
    urec.train_shop(json!({}));
    let page = |keys: Value| urec.recommend(merged(json!({"user": "gus"}), keys));
    assert_eq!(page(json!({"from": 1, "num": 2})), ["teapot", "tent"]);
    assert_eq!(page(json!({"num": 2, "blacklistItems": ["mug", "tent"]})), ["teapot", "stove"]);
    assert_eq!(page(json!({"num": 0})), [""; 0]);
    assert_eq!(page(json!({"from": 9_999, "num": 1})), [""; 0]);
    assert_eq!(page(json!({"num": 10_000})).len(), 6);
}

fn numbers_are_ids_and_null_is_absent(urec: Urec) {
    urec.import_events(&events(&[("1", "buy", "7 007"), ("2", "buy", "7"), ("3", "buy", "8 9")]));
    urec.train(json!({"eventNames": ["buy"], "weighting": "classic"}));
    assert_eq!(urec.scored(json!({"user": 2, "item": null, "fields": null})), ["007"]);
    assert_eq!(urec.recommend(json!({"itemSet": [8], "blacklistItems": [7]})), ["9", "007"]);
}

fn a_wrong_query_is_refused_with_its_place(urec: Urec) {
    urec.train_shop(json!({}));
    let server = urec.deploy();
    let boosts =
        |count: usize, bias: f64| json!({"fields": vec![rule("colour", "red", bias); count]});
    let cases: [(Value, &[&str]); _] = [
        (json!({"usr": "ann"}), &["\"usr\"", "nearest", "\"user\""]),
        (json!({"blackListItems": []}), &["nearest", "\"blacklistItems\""]),
        (json!({"dateRange": {"befor": ""}}), &["dateRange", "nearest", "\"before\""]),
        (json!({"fields": [{"name": "a", "value": [], "bias": 1}]}), &["fields[0]", "\"values\""]),
        (json!({"eventNames": ["buy", "veiw"]}), &["eventNames[1]", "nearest", "\"view\""]),
        (json!({"user": ["ann"]}), &["user", "a string or a number"]),
        (json!({"itemSet": ["mug", {}]}), &["itemSet[1]"]),
        (json!({"num": -1}), &["num", "whole number"]),
        (json!({"num": "4"}), &["num", "whole number"]),
        (json!({"userBias": "high"}), &["userBias", "a number"]),
        (json!({"returnSelf": "true"}), &["returnSelf", "boolean"]),
        (json!({"currentDate": "yesterday"}), &["currentDate", "\"yesterday\""]),
        (json!({"dateRange": {"after": "2024-01-01"}}), &["dateRange.name", "dateName"]),
        (json!({"from": 9_999, "num": 2}), &["from + num", "10000"]),
        (json!({"from": u64::MAX}), &["from + num"]),
        (json!({"item": "x".repeat(1025)}), &["item", "1024"]),
        (json!({"itemSet": vec![1; 50_001]}), &["itemSet", "50000"]),
        (json!({"itemBias": 1e13}), &["itemBias", "1e12"]),
        (boosts(101, 1.0), &["fields", "100"]),
        (boosts(3, 1e5), &["fields", "too strong"]),
    ];
    for (query, parts) in cases {
        let (status, reply) = server.query(query);
        assert_eq!(status, 400, "{parts:?}: {reply}");
        assert_contains(reply["message"].as_str().unwrap(), parts);
    }
    let batch =
        urec.run_with_input(&["batchpredict", "--input", "-", "--output", "-"], "{}\n{\"usr\": 1}");
    assert_contains(&batch.failure(), &["line 2", "\"user\""]);
}

fn learned_weighting_links_two_items_only_bought_together(urec: Urec) {
    urec.import_events(&events(&[("a b c", "buy", "lock key"), ("d e f g", "buy", "bread")]));
    urec.train(json!({"eventNames": ["buy"]}));
    assert_eq!(urec.scored(json!({"item": "lock"})), ["key"]);
    assert_eq!(sorted(urec.recommend(json!({"item": "key"}))), ["bread", "lock"]);
}
