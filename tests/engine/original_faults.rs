//! Faults of the Universal Recommender that urec does not repeat.

use serde_json::{Value, json};

use crate::shop::{BUY, BY_POPULARITY, VIEW, events, params, rule, scores};
use crate::support::{Urec, assert_contains, item_change, items, usage};

on_both_indexes!(
    a_boost_multiplies_once_per_matching_entry,
    backfill_is_ordered_by_boost_and_keeps_score_zero,
    engine_rules_mean_what_they_mean_in_a_query,
    engine_fields_with_a_bias_are_refused_with_the_rules_to_write,
    a_date_range_leaves_the_availability_check_on,
    one_date_name_alone_applies,
    event_names_in_a_query_leave_the_blacklist_whole,
    collab_filtering_keeps_rules_and_does_not_pad,
    a_user_above_the_cap_is_sampled_to_it,
    rankings_of_one_type_are_all_kept_in_order,
    a_failed_history_read_is_a_503,
    a_deleted_item_is_gone_until_a_later_set,
    an_empty_secondary_event_shifts_no_params,
    malformed_json_is_a_400_and_an_empty_body_is_a_query,
);

fn a_boost_multiplies_once_per_matching_entry(urec: Urec) {
    urec.train_shop(json!({}));
    let halved = json!({"user": "gus", "fields": [rule("colour", "red", 0.5)]});
    urec.assert_scores(halved, &[("teapot", BUY), ("mug", 0.5 * BUY)]);
    let both_colours = json!({"name": "colour", "values": ["red", "steel"], "bias": 3});
    let query = json!({"user": "reader", "fields": [both_colours, rule("price", "8", 2.0)]});
    urec.assert_scores(query, &[("mug", 6.0 * VIEW), ("kettle", 3.0 * VIEW), ("teapot", VIEW)]);
}

fn backfill_is_ordered_by_boost_and_keeps_score_zero(urec: Urec) {
    urec.train_shop(json!({}));
    let reply =
        urec.predict(json!({"fields": [rule("colour", "white", 2.0), rule("colour", "red", 0.5)]}));
    assert_eq!(items(&reply), ["teapot", "vase", "tent", "stove", "kettle", "mug", "lamp"]);
    assert_eq!(scores(&reply), [0.0; 7]);
}

fn engine_rules_mean_what_they_mean_in_a_query(urec: Urec) {
    let rules = [rule("category", "kitchen", -1.0), rule("colour", "white", 2.0)];
    urec.train_shop(json!({"rules": rules, "fields": [rule("colour", "steel", 0.0)]}));
    assert_eq!(urec.recommend(json!({})), ["teapot", "mug"]);
    urec.assert_scores(json!({"user": "reader"}), &[("teapot", 2.0 * VIEW), ("mug", VIEW)]);
    assert_eq!(urec.recommend(json!({"fields": [rule("colour", "red", -1.0)]})), ["mug"]);
}

fn engine_fields_with_a_bias_are_refused_with_the_rules_to_write(urec: Urec) {
    for (bias, as_boost) in [(-1.0, 2.0), (5.0, 5.0)] {
        urec.configure(params(json!({"fields": [rule("colour", "red", bias)]})));
        let [filter, boost] =
            [-1.0, as_boost].map(|bias| json!([rule("colour", "red", bias)]).to_string());
        assert_contains(&urec.fails(&["train"]), &["params.fields[0]", "rules", &filter, &boost]);
    }
}

fn a_date_range_leaves_the_availability_check_on(urec: Urec) {
    urec.train_shop(json!({"availableDateName": "released", "expireDateName": "withdrawn"}));
    let query = json!({"dateRange": {"name": "released", "after": "2024-02-15T00:00:00Z"}});
    assert_eq!(urec.recommend(query), ["tent", "stove", "lamp"]);
}

fn one_date_name_alone_applies(urec: Urec) {
    urec.import_shop();
    urec.import_events(&[usage("ann", "buy", "undated")]);
    for (key, property, left_out) in
        [("availableDateName", "released", "vase"), ("expireDateName", "withdrawn", "mug")]
    {
        let summary = urec.train(params(json!({key: property})));
        assert_contains(&summary, &["1 item will never be recommended", property]);
        let others: Vec<_> = BY_POPULARITY.into_iter().filter(|item| *item != left_out).collect();
        assert_eq!(urec.recommend(json!({})), others);
    }
}

fn event_names_in_a_query_leave_the_blacklist_whole(urec: Urec) {
    urec.train_shop(json!({}));
    let query = json!({"user": "bob", "eventNames": ["view"]});
    urec.assert_scores(query.clone(), &[("mug", VIEW)]);
    assert_eq!(urec.recommend(query), ["mug", "tent", "stove", "lamp", "vase"]);
}

fn collab_filtering_keeps_rules_and_does_not_pad(urec: Urec) {
    urec.import_shop();
    for weighting in ["classic", "learned"] {
        urec.train(params(json!({"recsModel": "collabFiltering", "weighting": weighting})));
        assert_eq!(urec.recommend(json!({"user": "gus"})).len(), 2);
        let red = json!({"user": "gus", "fields": [rule("colour", "red", -1.0)]});
        assert_eq!(urec.recommend(red), ["mug"]);
        assert_eq!(urec.recommend(json!({})), [""; 0]);
    }
}

fn a_user_above_the_cap_is_sampled_to_it(urec: Urec) {
    let mut events: Vec<_> = (0..400).map(|n| usage("heavy", "buy", &format!("item{n}"))).collect();
    events.push(usage("light", "buy", "other"));
    urec.import_events(&events);
    let survivors = |seed: u64| {
        urec.train(params(json!({"maxEventsPerEventType": 100, "maxCorrelatorsPerEventType": 400, "blacklistEvents": [], "seed": seed})));
        urec.scored(json!({"user": "heavy", "num": 400}))
    };
    let (first, second) = (survivors(1), survivors(2));
    assert!((70..130).contains(&first.len()), "{} items kept correlators", first.len());
    assert_ne!(first, second);
    assert_eq!(first, survivors(1));
}

fn rankings_of_one_type_are_all_kept_in_order(urec: Urec) {
    urec.import_shop();
    urec.import_events(&events(&[("ann bob", "like", "teapot vase"), ("ann", "like", "stove")]));
    let rankings = json!([{"type": "popular", "eventNames": ["like"]}, {"type": "popular"}]);
    urec.train(params(json!({"rankings": rankings})));
    let reply = urec.predict(json!({"withRanks": true}));
    assert_eq!(items(&reply), ["teapot", "vase", "stove", "kettle", "tent", "mug", "lamp"]);
    assert_eq!(reply["itemScores"][2]["ranks"], json!({"popRank": 1.0, "popRank2": 2.0}));
}

fn a_failed_history_read_is_a_503(urec: Urec) {
    urec.train_shop(json!({}));
    let server = urec.deploy();
    let store = rusqlite::Connection::open(urec.home().join("store.db")).unwrap();
    let find = "SELECT name FROM sqlite_schema WHERE name GLOB 'events_[0-9]*' AND type = 'table'";
    let events: String = store.query_row(find, [], |row| row.get(0)).unwrap();
    store.execute_batch(&format!("ALTER TABLE {events} RENAME TO lost")).unwrap();
    let (status, reply) = server.query(json!({"user": "gus"}));
    assert_eq!((status, &reply["itemScores"]), (503, &Value::Null), "{reply}");

    store.execute_batch(&format!("ALTER TABLE lost RENAME TO {events}")).unwrap();
    assert_eq!(server.recommend(json!({"user": "gus", "num": 1})), ["mug"]);
}

fn a_deleted_item_is_gone_until_a_later_set(urec: Urec) {
    urec.train_shop(json!({}));
    let first = || urec.recommend(json!({"user": "gus", "num": 2}));
    urec.import_events(&[item_change("$delete", "mug", json!({})), usage("ann", "buy", "mug")]);
    assert_eq!(first(), ["teapot", "tent"]);
    urec.ok(&["train"]);
    assert_eq!(first(), ["teapot", "tent"]);

    urec.import_events(&[item_change("$set", "mug", json!({"price": 9}))]);
    assert_eq!(urec.recommend(json!({"fields": [rule("price", "9", -1.0)]})), ["mug"]);
    urec.ok(&["train"]);
    assert_eq!(first(), ["mug", "teapot"]);
    assert_eq!(
        urec.recommend(json!({"fields": [rule("colour", "red", -1.0)]})),
        ["kettle", "lamp"]
    );
}

fn an_empty_secondary_event_shifts_no_params(urec: Urec) {
    let indicators = json!([{"name": "buy"}, {"name": "share", "minLLR": 1000}, {"name": "view"}]);
    let summary = urec.train_shop(json!({"indicators": indicators}));
    assert_contains(&summary, &["Warning: the indicator \"share\" has no events"]);
    urec.assert_scores(json!({"user": "bob"}), &[("mug", 2.0 * BUY + VIEW)]);
}

fn malformed_json_is_a_400_and_an_empty_body_is_a_query(urec: Urec) {
    urec.train_shop(json!({}));
    let server = urec.deploy();
    for (body, place) in [
        (r#"{"user": "ann" "num": 1}"#, "line 1 column 16"),
        (r#"{"user": "ann"} {}"#, "line 1 column 17"),
        (r#"{"user": "ann", "user": "bob"}"#, "user"),
        (r#"["ann"]"#, "an object"),
        (r#"{"fields": {"name": "colour"}}"#, "fields"),
        (r#"{"fields": [{"name": "colour", "values": "red", "bias": -1}]}"#, "fields[0].values"),
        (r#"{"fields": [{"name": "colour", "values": [["red"]], "bias": -1}]}"#, "values[0]"),
        (r#"{"fields": [{"name": "colour", "values": ["red"]}]}"#, "bias"),
    ] {
        let (status, reply) = server.query(body);
        assert_eq!(status, 400, "{body}: {reply}");
        assert_contains(reply["message"].as_str().unwrap(), &[place]);
    }
    assert_eq!(items(&server.query("").1), BY_POPULARITY);
}
