//! What acts without a training, and what a new model must not undo.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::shop::{self, await_items, on_both_indexes, serving_model};
use crate::support::{APP, Server, Urec, at, item_change, usage};

on_both_indexes!(
    an_event_counts_in_its_users_next_query,
    item_changes_act_without_training,
    a_changed_rank_reorders_the_backfill,
    properties_fold_by_event_time,
    changes_outlast_a_rollback_and_a_restart,
    changes_during_trainings_act_and_no_query_fails,
);

fn red() -> Value {
    json!({"fields": [{"name": "colour", "values": ["red"], "bias": -1}]})
}

fn paint(item: &str, colour: &str) -> Value {
    item_change("$set", item, json!({"colour": colour}))
}

fn serving(urec: &Urec) -> Server {
    shop::train(urec);
    urec.serve()
}

fn an_event_counts_in_its_users_next_query(urec: &Urec) {
    let server = serving(urec);
    let id = server.post_event(&usage("new", "buy", "a"));
    assert_eq!(server.recommend(json!({"user": "new"})), ["b", "c"]);
    server.delete(&format!("/events/{id}.json"));
    assert_eq!(server.recommend(json!({"user": "new"})), ["a", "b", "c"]);
}

fn item_changes_act_without_training(urec: &Urec) {
    let server = serving(urec);
    server.post_event(&paint("b", "red"));
    let new_item = server.post_event(&paint("new", "red"));
    await_items(&server, red(), &["b", "new"]);
    server.post_event(&item_change("$unset", "b", json!({"colour": null, "never set": null})));
    await_items(&server, red(), &["new"]);
    server.post_event(&at("2000-01-01T00:00:00Z", item_change("$delete", "a", json!({}))));
    server.delete(&format!("/events/{new_item}.json"));
    await_items(&server, json!({}), &["b", "c"]);
    urec.run_with_input(&["import", "--app", APP, "--items", "-"], "item,colour\na,red\n")
        .success();
    await_items(&server, red(), &["a"]);
    assert_eq!(server.recommend(json!({"item": "b", "num": 1})), ["a"]);
}

fn a_changed_rank_reorders_the_backfill(urec: &Urec) {
    urec.import(shop::LOG);
    urec.train(
        json!({"eventNames": ["buy"], "rankings": [{"type": "userDefined", "name": "push"}]}),
    );
    let server = urec.serve();
    for (item, push) in [("c", 2), ("new", 1)] {
        server.post_event(&item_change("$set", item, json!({"push": push})));
    }
    await_items(&server, json!({}), &["c", "new", "a", "b"]);
    server.post_event(&item_change("$unset", "c", json!({"push": 0})));
    await_items(&server, json!({}), &["new", "a", "b", "c"]);
}

fn properties_fold_by_event_time(urec: &Urec) {
    let server = serving(urec);
    let unset = |item| item_change("$unset", item, json!({"colour": 0}));
    let delete = |item| item_change("$delete", item, json!({}));
    for (day, event) in [
        (2, paint("late arrival loses", "red")),
        (1, paint("late arrival loses", "blue")),
        (1, paint("arrival breaks ties", "blue")),
        (1, paint("arrival breaks ties", "red")),
        (2, paint("set after delete", "red")),
        (1, delete("set after delete")),
        (1, unset("unset wins ties")),
        (1, paint("unset wins ties", "red")),
        (1, delete("delete wins ties")),
        (1, paint("delete wins ties", "red")),
        (1, paint("delete forgets", "red")),
        (3, item_change("$set", "delete forgets", json!({}))),
        (2, delete("delete forgets")),
    ] {
        server.post_event(&at(&format!("2024-03-0{day}T00:00:00Z"), event));
    }
    let expected = ["arrival breaks ties", "late arrival loses", "set after delete"];
    await_items(&server, red(), &expected);
    urec.ok(&["train"]);
    assert_eq!(urec.recommend(red()), expected);
}

fn changes_outlast_a_rollback_and_a_restart(urec: &Urec) {
    let server = serving(urec);
    urec.ok(&["train"]);
    server.await_model(&serving_model(urec));
    server.post_event(&paint("c", "red"));
    urec.ok(&["rollback"]);
    server.await_model(&serving_model(urec));
    assert_eq!(server.recommend(red()), ["c"]);
    drop(server);
    urec.import_events(&[paint("a", "red")]);
    assert_eq!(urec.deploy().recommend(red()), ["a", "c"]);
}

fn changes_during_trainings_act_and_no_query_fails(urec: &Urec) {
    let (server, is_training) = (serving(urec), AtomicBool::new(true));
    let mut painted = Vec::new();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let runs = [(); 4].map(|()| urec.run(&["train"]));
            is_training.store(false, SeqCst);
            runs.map(|run| run.success())
        });
        while is_training.load(SeqCst) {
            assert_eq!(server.recommend(json!({"user": "u3", "num": 1})), ["b"]);
            if painted.len() < 5000 {
                painted.push(format!("new-{:04}", painted.len()));
                server.post_event(&paint(painted.last().unwrap(), "red"));
            }
        }
    });
    server.await_model(&serving_model(urec));
    let mut query = red();
    query["num"] = 5000.into();
    await_items(&server, query, &painted.iter().map(String::as_str).collect::<Vec<_>>());
}
