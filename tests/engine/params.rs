//! Every param of engine.json. The rankings have their own module.

use serde_json::{Value, json};

use crate::shop::{BUY, BY_POPULARITY, VIEW, events, params, rule};
use crate::support::{Urec, assert_contains, at, item_change, usage};

on_both_indexes!(
    a_file_written_for_the_original_loads_unchanged,
    indicators_win_over_event_names,
    the_correlator_caps_keep_the_highest_ratios,
    min_llr_drops_weak_correlators,
    a_query_uses_only_the_newest_events_but_blacklists_all,
    events_are_ordered_by_time_and_then_by_arrival,
    blacklist_events_choose_what_is_excluded,
    query_defaults_apply_until_a_query_overrides_them,
    light_users_count_in_rankings_but_not_in_cross_occurrence,
    the_backfill_model_keeps_correlators_and_renews_the_rest,
    the_backfill_model_needs_no_earlier_one,
    the_event_window_limits_usage_events_and_deletes_nothing,
    remove_duplicates_counts_a_repeated_event_once,
);

fn a_file_written_for_the_original_loads_unchanged(urec: Urec) {
    urec.import_shop();
    let file = r#"{
      "comment": "Production", "comment": "Ask before changing",
      "id": "default", "description": "Default settings",
      "engineFactory": "com.actionml.RecommendationEngine",
      "datasource": {"params": {
        "name": "events.txt", "appName": "shop", "eventNames": ["buy", "view"], "minEventsPerUser": 1,
        "eventWindow": {"duration": "3650 days", "removeDuplicates": false, "compressProperties": false}
      }},
      "sparkConf": {"spark.kryo.referenceTracking": "false", "es.index.auto.create": "true"},
      "algorithms": [{"comment": "The only one", "name": "ur", "params": {
        "appName": "shop", "indexName": "INDEX", "typeName": "items", "numESWriteConnections": 4,
        "comment": "Primary first", "comment": "Then the rest",
        "indicators": [{"name": "buy", "comment": "Sales"}, {"name": "view", "maxCorrelatorsPerItem": 50}],
        "recsModel": "all", "seed": -3, "num": 3, "blacklistEvents": ["buy"],
        "rankings": [{"name": "popRank", "type": "popular", "eventNames": ["buy"], "duration": 259200,
                      "endDate": "ISO8601-date"}]
      }}]
    }"#;
    let as_saved_on_windows = format!("\u{feff}{}", file.replace('\n', "\r\n"));
    urec.write("engine.json", as_saved_on_windows.replace("INDEX", &urec.index_name()));
    assert_contains(&urec.ok(&["train"]), &["sparkConf has no effect"]);
    assert_eq!(urec.recommend(json!({})), BY_POPULARITY[..3]);
    assert_eq!(urec.recommend(json!({"user": "bob"}))[0], "mug");
}

fn indicators_win_over_event_names(urec: Urec) {
    urec.train_shop(json!({"eventNames": ["view"], "indicators": [{"name": "buy"}]}));
    urec.assert_scores(json!({"user": "bob"}), &[("mug", 2.0 * BUY)]);
}

fn the_correlator_caps_keep_the_highest_ratios(urec: Urec) {
    urec.import_shop();
    for caps in [
        json!({"maxCorrelatorsPerEventType": 1}),
        json!({"maxCorrelatorsPerEventType": 9, "indicators": [{"name": "buy", "maxCorrelatorsPerItem": 1}]}),
    ] {
        urec.train(params(caps));
        assert_eq!(urec.scored(json!({"itemSet": ["kettle"]})), ["mug", "teapot"]);
        // The kettle's two correlators tie, so it keeps the one with the lower id.
        assert_eq!(urec.scored(json!({"itemSet": ["mug"]})), ["kettle"]);
        assert_eq!(urec.scored(json!({"itemSet": ["teapot"]})), [""; 0]);
    }
}

fn min_llr_drops_weak_correlators(urec: Urec) {
    // With the tea guide, the teapot has a ratio of 8.38, the kettle 2.83 and the mug 0.60.
    urec.import_shop();
    for (least, kept) in [(2.8, &["kettle", "teapot"][..]), (2.9, &["teapot"]), (8.4, &[])] {
        urec.train(params(
            json!({"indicators": [{"name": "buy"}, {"name": "view", "minLLR": least}]}),
        ));
        assert_eq!(urec.scored(json!({"user": "reader"})), kept);
    }
}

fn a_query_uses_only_the_newest_events_but_blacklists_all(urec: Urec) {
    urec.import_shop();
    for (user, caps) in [
        ("first", json!({"maxQueryEvents": 5})),
        ("second", json!({"indicators": [{"name": "buy", "maxItemsPerUser": 5}]})),
    ] {
        urec.train(params(caps));
        let mut history = events(&[(user, "buy", "a b c d lamp")]);
        history.push(at("2020-01-01T00:00:00Z", usage(user, "buy", "kettle")));
        urec.import_events(&history);
        assert_eq!(urec.scored(json!({"user": user})).len(), 2);
        assert_eq!(
            urec.recommend(json!({"user": user})),
            ["tent", "stove", "mug", "teapot", "vase"]
        );
        urec.ok(&["erase", "--app", "shop", "--user", user]);
    }
}

fn events_are_ordered_by_time_and_then_by_arrival(urec: Urec) {
    urec.train_shop(json!({"maxQueryEvents": 1}));
    let after_viewing = |day: u32, pages: &[&str]| {
        let view =
            |page: &&str| at(&format!("2024-01-{day}T00:00:00Z"), usage("new", "view", page));
        urec.import_events(&pages.iter().map(view).collect::<Vec<_>>());
        urec.scored(json!({"user": "new", "num": 1}))
    };
    assert_eq!(after_viewing(20, &["trail-map", "tea-guide"]), ["kettle"]);
    assert_eq!(after_viewing(20, &["trail-map"]), ["tent"]);
    assert_eq!(after_viewing(10, &["tea-guide"]), ["tent"]);
}

fn blacklist_events_choose_what_is_excluded(urec: Urec) {
    urec.train_shop(json!({"blacklistEvents": []}));
    assert_eq!(urec.recommend(json!({"user": "gus", "num": 3})), ["mug", "teapot", "kettle"]);
    urec.import_events(&[usage("gus", "dislike", "mug"), usage("gus", "view", "teapot")]);
    urec.train(params(json!({"blacklistEvents": ["dislike", "view"]})));
    assert_eq!(urec.recommend(json!({"user": "gus", "num": 2})), ["kettle", "tent"]);
}

fn query_defaults_apply_until_a_query_overrides_them(urec: Urec) {
    urec.train_shop(json!({"num": 1, "userBias": 2, "itemBias": 3, "returnSelf": true}));
    urec.assert_scores(json!({"user": "gus"}), &[("mug", 2.0 * BUY)]);
    urec.assert_scores(
        json!({"user": "gus", "userBias": 1, "num": 2}),
        &[("mug", BUY), ("teapot", BUY)],
    );
    urec.assert_scores(json!({"item": "lamp"}), &[("lamp", 6.0 * BUY + 3.0 * VIEW)]);
    urec.assert_scores(
        json!({"item": "lamp", "itemBias": 1, "returnSelf": false}),
        &[("tent", BUY + VIEW)],
    );
}

fn light_users_count_in_rankings_but_not_in_cross_occurrence(urec: Urec) {
    urec.import_events(&events(&[
        ("repeater", "buy", "pen pen ink"),
        ("regular", "buy", "pan pot lid"),
        ("x y z", "buy", "pen cap"),
    ]));
    urec.configure_with_source(json!({"minEventsPerUser": 3}), params(json!({})));
    assert_contains(&urec.ok(&["train"]), &["3 users with fewer than 3 \"buy\" events"]);
    assert_eq!(urec.scored(json!({"itemSet": ["pen"]})), ["ink"]);
    assert_eq!(urec.recommend(json!({"num": 2})), ["pen", "cap"]);
    assert_eq!(urec.scored(json!({"user": "x"})), ["ink"]);
}

fn the_backfill_model_keeps_correlators_and_renews_the_rest(urec: Urec) {
    urec.train_shop(json!({}));
    let mut news = events(&[("a b c d e", "buy", "kettle vase")]);
    news.push(item_change("$set", "teapot", json!({"colour": "blue"})));
    urec.import_events(&news);
    urec.train(params(json!({"recsModel": "backfill"})));
    urec.assert_scores(json!({"user": "gus"}), &[("mug", BUY), ("teapot", BUY)]);
    assert_eq!(urec.recommend(json!({"num": 2})), ["kettle", "vase"]);
    assert_eq!(urec.recommend(json!({"fields": [rule("colour", "blue", -1.0)]})), ["teapot"]);

    urec.configure(params(json!({"recsModel": "backfill", "eventNames": ["buy"]})));
    assert_contains(&urec.fails(&["train"]), &["indicators", "recsModel \"all\""]);
}

fn the_backfill_model_needs_no_earlier_one(urec: Urec) {
    urec.import_shop();
    for weighting in ["classic", "learned"] {
        let index_name = format!("{}-{weighting}", urec.index_name());
        let extra =
            json!({"recsModel": "backfill", "weighting": weighting, "indexName": index_name});
        assert_contains(&urec.train(params(extra)), &["no earlier model"]);
        assert_eq!(urec.recommend(json!({"user": "gus"})), BY_POPULARITY[1..]);
    }
}

fn the_event_window_limits_usage_events_and_deletes_nothing(urec: Urec) {
    let mut old = events(&[("a b c", "buy", "quill ink")]);
    old.push(item_change("$set", "pen", json!({"colour": "red"})));
    old.push(item_change("$delete", "cap", json!({})));
    let mut all: Vec<_> = old.into_iter().map(|event| at("2020-01-01T00:00:00Z", event)).collect();
    all.extend(events(&[("d", "buy", "pen ink cap"), ("e", "buy", "pen")]));
    urec.import_events(&all);
    urec.configure_with_source(json!({"eventWindow": {"duration": "30 days"}}), params(json!({})));
    assert_contains(&urec.ok(&["train"]), &["6 events older than the eventWindow"]);
    assert_eq!(urec.recommend(json!({})), ["pen", "ink"]);
    assert_eq!(urec.recommend(json!({"fields": [rule("colour", "red", -1.0)]})), ["pen"]);
    assert_eq!(urec.export().len(), all.len());
}

fn remove_duplicates_counts_a_repeated_event_once(urec: Urec) {
    urec.import_events(&events(&[("a", "buy", "pen pen pen"), ("b c", "buy", "ink")]));
    for (removes, order) in [(false, ["pen", "ink"]), (true, ["ink", "pen"])] {
        let source = json!({"eventWindow": {"removeDuplicates": removes}});
        urec.configure_with_source(source, params(json!({})));
        assert_eq!(urec.ok(&["train"]).contains("2 events that repeat"), removes);
        assert_eq!(urec.recommend(json!({})), order);
    }
    assert_eq!(urec.export().len(), 5);
}

#[test]
fn a_wrong_param_is_refused_with_its_place() {
    let urec = Urec::empty();
    let cases: [(Value, &[&str]); _] = [
        (json!({"maxQueryEvent": 5}), &["algorithms[0].params", "nearest", "\"maxQueryEvents\""]),
        (json!({"indicators": [{"name": "buy", "minLlr": 5}]}), &["indicators[0]", "\"minLLR\""]),
        (json!({"rankings": [{"type": "trendy"}]}), &["rankings[0].type", "\"trending\""]),
        (json!({"rankings": [{"duration": "3 weeks"}]}), &["rankings[0].duration", "\"3 days\""]),
        (json!({"rankings": [{}, {"offsetDate": "May"}]}), &["rankings[1].offsetDate", "\"May\""]),
        (json!({"rankings": vec![json!({}); 21]}), &["rankings", "limit is 20"]),
        (json!({"recsModel": "colabFiltering"}), &["recsModel", "\"collabFiltering\""]),
        (json!({"weighting": "clasic"}), &["weighting", "\"classic\""]),
        (json!({"num": "4"}), &["params.num", "whole number"]),
        (json!({"num": 10_001}), &["params.num", "10000"]),
        (json!({"maxCorrelatorsPerEventType": 0}), &["maxCorrelatorsPerEventType", "above 0"]),
        (json!({"seed": 1.5}), &["params.seed", "whole number"]),
        (json!({"eventNames": []}), &["params.eventNames", "required"]),
        (json!({"eventNames": ["buy", "buy"]}), &["eventNames[1]", "twice"]),
        (json!({"eventNames": ["buy", "$set"]}), &["eventNames[1]", "property event"]),
        (json!({"blacklistEvents": ["buy", ""]}), &["blacklistEvents[1]", "empty"]),
        (
            json!({"rankings": [{"eventNames": ["$set"]}]}),
            &["rankings[0].eventNames[0]", "property event"],
        ),
        (json!({"appName": "other"}), &["appName", "\"other\"", "\"shop\""]),
        (json!({"rules": [rule("a", "b", 1e13)]}), &["rules[0].bias", "1e12"]),
    ];
    for (extra, parts) in cases {
        urec.configure(params(extra));
        assert_contains(&urec.fails(&["build"]), &[&["engine.json"], parts].concat());
    }
    let cases: [(Value, &[&str]); _] = [
        (json!({"eventNames": ["view", "buy"]}), &["datasource.params.eventNames", "\"view\""]),
        (json!({"minEventPerUser": 2}), &["datasource.params", "\"minEventsPerUser\""]),
        (json!({"eventWindow": {"duration": "-1d"}}), &["eventWindow.duration", "positive"]),
    ];
    for (source, parts) in cases {
        urec.configure_with_source(source, params(json!({})));
        assert_contains(&urec.fails(&["build"]), parts);
    }
    urec.write("engine.json", "{\n  \"algorithms\": [,]\n}");
    assert_contains(&urec.fails(&["build"]), &["not valid JSON", "line 2"]);
    assert_contains(
        &urec.fails(&["build", "--variant", "other.json"]),
        &["other.json", "--variant"],
    );
}

#[test]
fn a_key_that_nothing_reads_at_the_top_level_is_named() {
    let urec = Urec::empty();
    let algorithm = json!({"name": "ur", "params": {"appName": "shop", "eventNames": ["buy"]}});
    let file = json!({"id": "default", "dataSource": {}, "algorithms": [algorithm]});
    urec.write("engine.json", file.to_string());
    let built = urec.run(&["build"]);
    assert_contains(&built.stderr, &["\"dataSource\" has no effect", "\"datasource\""]);
    assert!(!built.stderr.contains("\"id\""), "{built:?}");
    built.success();
}
