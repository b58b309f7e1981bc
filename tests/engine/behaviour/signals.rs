//! The methods in engine.json, training, queries and `urec eval`.

use serde_json::{Value, json};

use crate::learned::town::{HOBBIES, TOWN, Town, hobby_of};
use crate::support::{Urec, assert_contains, item_change, usage};

/// The three methods, small enough to train at once, each with these further params.
fn methods(more: &Value) -> [Value; 3] {
    let own = [
        ("item2vec", json!({"dimensions": 16, "epochs": 15, "sample": 0})),
        ("mf", json!({"factors": 16, "iterations": 4, "regularization": 3})),
        ("randomWalk", json!({})),
    ];
    own.map(|(name, mut params)| {
        params.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        json!({"name": name, "params": params})
    })
}

fn buy() -> Value {
    json!({"eventNames": ["buy"]})
}

fn of_ratings(property: &str) -> Value {
    let params =
        json!({"signal": property, "ratingProperty": property, "factors": 4, "regularization": 3});
    json!({"name": "mf", "params": params})
}

/// For each term of this signal that added to a result's score: the term and the result.
fn leads(urec: &Urec, user: &str, signal: &str) -> Vec<(String, String)> {
    let reply = urec.predict(json!({"user": user, "num": 5, "explain": true}));
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut leads = Vec::new();
    for result in reply["itemScores"].as_array().unwrap() {
        let terms = result["explanation"]["events"].as_array().into_iter().flatten();
        let own = terms.filter(|term| term["event"] == signal);
        leads.extend(own.map(|term| (text(&term["item"]), text(&result["item"]))));
    }
    assert!(!leads.is_empty(), "{signal} adds nothing to {reply}");
    leads
}

#[test]
fn each_method_leads_from_a_history_to_items_of_the_same_hobby() {
    let urec = Urec::new();
    Town { users: 96, ..TOWN }.import(&urec);
    for method in methods(&json!({"neighbours": 8})) {
        urec.configure_with(buy(), std::slice::from_ref(&method));
        urec.ok(&["train"]);
        for (term, item) in leads(&urec, "u3", method["name"].as_str().unwrap()) {
            assert_eq!([hobby_of(&term), hobby_of(&item)], ["h3"; 2], "{method}");
        }
    }
}

#[test]
fn at_property_level_a_history_leads_to_the_unplayed_songs_of_related_artists() {
    let urec = Urec::new();
    // A listener keeps to the three artists of one scene, and each song is played once.
    let mut events = Vec::new();
    let mut add_song = |song: &str, artist: String, listener: Option<String>| {
        events.push(item_change(
            "$set",
            song,
            json!({"artist": artist, "new": listener.is_none()}),
        ));
        events.extend(listener.map(|user| usage(&user, "buy", song)));
    };
    for user in 0..4 * HOBBIES {
        for step in 0..9 {
            let artist = format!("h{}-{}", user % HOBBIES, step % 3);
            add_song(&format!("{artist}-{user}-{step}"), artist, Some(format!("u{user}")));
        }
    }
    add_song("h3-0-first", "h3-0".into(), Some("newcomer".into()));
    let unplayed = Vec::from_iter((0..HOBBIES).map(|scene| format!("h{scene}-1-unplayed")));
    unplayed.iter().for_each(|song| add_song(song, song.replace("-unplayed", ""), None));
    urec.import_events(&events);
    for method in methods(&json!({"property": "artist", "neighbours": 2})) {
        urec.configure_with(buy(), std::slice::from_ref(&method));
        urec.ok(&["train"]);
        let only_new = json!([{"name": "new", "values": ["true"], "bias": -1}]);
        let query = json!({"user": "newcomer", "num": 1, "fields": only_new});
        assert_eq!(urec.recommend(query), ["h3-1-unplayed"], "{method}");
    }
}

#[test]
fn eval_reports_how_much_of_the_ratings_the_biases_and_the_factors_explain() {
    let urec = Urec::new();
    // A user's bias, an item's bias and a shared taste each have a variance of 1.
    let sign = |number: usize| [1, -1][number % 2];
    let pairs = (0..60).flat_map(|user| (0..40).map(move |item| (user, item)));
    let events = pairs.map(|(user, item)| {
        let mut event = usage(&format!("u{user}"), "buy", &format!("i{item}"));
        event["properties"] =
            json!({"stars": 50 + sign(user / 2) + sign(item / 2) + sign(user + item)});
        event
    });
    urec.import_events(&Vec::from_iter(events.chain([usage("u0", "buy", "unrated")])));
    urec.configure_with(buy(), &[of_ratings("stars")]);

    let report: Value = serde_json::from_str(&urec.ok(&["eval", "--json"])).unwrap();
    let figure = |name: &str| report["ratings"][0][name].as_f64().unwrap();
    assert!((180.0..300.0).contains(&figure("cases")), "{report}");
    assert!((figure("rmseOfMean") - 3f64.sqrt()).abs() < 0.2, "{report}");
    assert!((figure("rmseOfBiases") - 1.0).abs() < 0.1, "{report}");
    assert!(figure("rmse") < 0.35, "{report}");
    assert_contains(&urec.ok(&["eval"]), &["RMSE of \"stars\"", "biases alone", "global mean"]);
}

#[test]
fn methods_train_on_one_event_and_a_rating_that_no_event_has_is_named() {
    let urec = Urec::new();
    urec.import_events(&[usage("ann", "buy", "mug")]);
    let all = [&methods(&json!({}))[..], &[of_ratings("stars")]].concat();
    urec.configure_with(buy(), &all);
    assert_contains(&urec.ok(&["train"]), &["no \"buy\" event has a number in \"stars\""]);
    assert_eq!(urec.recommend(json!({"user": "bob"})), ["mug"]);
}

#[test]
fn a_param_that_is_out_of_range_or_unknown_is_refused_by_name() {
    let urec = Urec::new();
    for (name, params, message) in [
        ("item2vec", json!({"dimensions": 0}), "params.dimensions: must be from 1 to 512"),
        ("item2vec", json!({"window": 101}), "params.window: must be from 1 to 100"),
        ("item2vec", json!({"epochs": 0}), "params.epochs: must be from 1 to 1000"),
        ("item2vec", json!({"learningRate": 1e40}), "params.learningRate"),
        ("item2vec", json!({"mincount": 2}), "minCount"),
        ("mf", json!({"regularization": 0}), "params.regularization: must be from 0.01"),
        ("mf", json!({"ratingProperty": ""}), "params.ratingProperty"),
        ("mf", json!({"neighbors": 5}), "the nearest valid one is \"neighbours\""),
        ("randomWalk", json!({"beta": -1}), "params.beta: must be from 0 to 1"),
    ] {
        urec.configure_with(buy(), &[json!({"name": name, "params": params})]);
        assert_contains(&urec.fails(&["train"]), &["algorithms[1]", message]);
    }
    urec.configure_with(buy(), &[of_ratings("stars"), of_ratings("price")]);
    assert_contains(
        &urec.fails(&["train"]),
        &["algorithms[2]", "another number of \"buy\" events"],
    );
    urec.configure(json!({"eventNames": ["buy"], "blacklistEvents": vec!["buy"; 1001]}));
    assert_contains(&urec.fails(&["train"]), &["blacklistEvents", "the limit is 1000"]);
}
