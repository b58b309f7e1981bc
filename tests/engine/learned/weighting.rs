use serde_json::{Value, json};

use super::town::{Calendar, TOWN, Town, hobby_of, params};
use crate::shop::merged;
use crate::support::{Urec, assert_contains, usage};

on_both_indexes!(a_learned_model_answers_every_kind_of_query);

fn a_learned_model_answers_every_kind_of_query(urec: Urec) {
    TOWN.import(&urec);
    urec.train(params());
    urec.import_events(&[usage("new", "view", "h3-4"), usage("new", "noise", "h7-1")]);

    assert_eq!(urec.recommend(json!({"user": "new", "num": 1})), ["h3-4"]);
    for query in
        [json!({"user": "u3"}), json!({"item": "h3-0"}), json!({"itemSet": ["h3-1", "h3-2"]})]
    {
        let items = urec.recommend(merged(query.clone(), json!({"num": 4})));
        assert_eq!(
            items.iter().map(|item| hobby_of(item)).collect::<Vec<_>>(),
            ["h3"; 4],
            "{query}"
        );
    }
    let mixed = |user_bias: f64| {
        urec.recommend(json!({"user": "u3", "item": "h5-0", "userBias": user_bias, "itemBias": 1.0 / user_bias, "num": 1}))
    };
    assert_eq!([hobby_of(&mixed(1000.0)[0]), hobby_of(&mixed(0.001)[0])], ["h3", "h5"]);
}

#[test]
fn the_summary_sets_the_hold_out_beside_popularity_and_gives_noise_no_share() {
    let urec = Urec::new();
    TOWN.import(&urec);
    let printed = urec.train(params());
    assert_contains(
        &printed,
        &["share", "(prior)", "Hold-out: NDCG@10", "for popularity", "each user's last events"],
    );
    assert!(!printed.contains("Warning"), "{printed}");

    let summary = &urec.trainings()[0]["summary"];
    let number = |pointer: &str| summary.pointer(pointer).and_then(Value::as_f64).unwrap();
    assert!(
        number("/holdOut/ndcg/mean") > 5.0 * number("/holdOut/popularityNdcg/mean"),
        "{summary}"
    );
    assert!(
        number("/indicators/1/share") > 0.5 && number("/indicators/2/share") < 0.05,
        "{summary}"
    );
}

#[test]
fn the_hold_out_suits_the_log() {
    for (calendar, users, held_out) in
        [(Calendar::Regulars, 900, "by date"), (Calendar::NoTimes, 260, "random events")]
    {
        let urec = Urec::new();
        Town { users, calendar, ..TOWN }.import(&urec);
        assert_contains(
            &urec.train(json!({"eventNames": ["buy"], "maxCorrelatorsPerEventType": 10})),
            &[held_out],
        );
    }
}

#[test]
fn a_log_without_patterns_gets_a_warning() {
    let urec = Urec::new();
    Town { has_patterns: false, ..TOWN }.import(&urec);
    let summary = urec.train(json!({"eventNames": ["buy"], "maxCorrelatorsPerEventType": 10}));
    assert_contains(
        &summary,
        &["Warning: personal lists do not clearly beat the most popular items"],
    );
}

#[test]
fn little_data_gets_fixed_weights_that_still_find_the_pattern() {
    let urec = Urec::new();
    Town { users: 100, ..TOWN }.import(&urec);
    assert_contains(&urec.train(params()), &["the weights are fixed ones", "there are"]);
    assert!(urec.trainings()[0]["summary"]["holdOut"].is_null());
    assert!(
        urec.recommend(json!({"user": "u3", "num": 3})).iter().all(|item| hobby_of(item) == "h3")
    );
}

#[test]
fn learning_gives_the_same_scores_at_any_thread_count() {
    let mut urec = Urec::new();
    TOWN.import(&urec);
    let replies = ["1", "5"].map(|threads| {
        urec.env = vec![("RAYON_NUM_THREADS".into(), threads.into())];
        urec.train(params());
        urec.predict_all(&[json!({"user": "u1", "num": 200}), json!({"item": "h2-2", "num": 200})])
    });
    assert_eq!(replies[0], replies[1]);
}

#[test]
fn the_prior_favours_what_is_popular_lately() {
    let urec = Urec::new();
    let rows = (0..9).map(|user| match user {
        0..5 => format!("u{user},buy,old,2026-01-01\n"),
        _ => format!("u{user},buy,fresh,2026-06-01\n"),
    });
    urec.import(format!("user,event,item,time\n{}", rows.collect::<String>()));
    urec.train(json!({"eventNames": ["buy"]}));
    assert_eq!(urec.recommend(json!({})), ["fresh", "old"]);
    urec.train(json!({"eventNames": ["buy"], "rankings": [{"type": "popular"}]}));
    assert_eq!(urec.recommend(json!({})), ["old", "fresh"]);
}
