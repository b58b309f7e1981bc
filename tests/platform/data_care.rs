//! `erase`, `prune`, `backup` and `restore`, with servers running.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::shop::{self, column, events_without, on_both_indexes, serving_model};
use crate::support::database::also_on_postgresql;
use crate::support::{APP, Urec, assert_contains, at, eventually, item_change, usage};

also_on_postgresql!(
    pruning_removes_old_usage_and_keeps_properties,
    a_backup_restores_into_a_new_home_and_a_damaged_one_changes_nothing,
);

on_both_indexes!(a_running_server_follows_each_restore);

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

fn files_with(urec: &Urec, text: &str) -> Vec<PathBuf> {
    let has_text =
        |path: &PathBuf| memchr::memmem::find(&fs::read(path).unwrap(), text.as_bytes()).is_some();
    files(&urec.home()).into_iter().filter(has_text).collect()
}

#[test]
fn erasing_a_user_leaves_no_trace_in_the_home() {
    const USER: &str = "forget-me@example.com";
    let urec = shop::trained();
    let others = events_without(&urec, &[]);
    urec.ok(&["app", "channel-new", APP, "web"]);
    urec.import_events(&vec![usage(USER, "buy", "a"); 500]);
    urec.ok(&["train"]);
    let server = urec.start(&["serve", "--port", "0", "--event-port", "0", "--feedback"]);
    let mut follow = usage("u1", "follow", USER);
    follow["targetEntityType"] = "user".into();
    server.post_event(&follow);
    server.post_event(&json!({"event": "$set", "entityType": "user", "entityId": USER, "eventId": USER, "properties": {"mail": USER}}));
    server.post("/events.json?channel=web", usage(USER, "buy", "b"));
    assert_eq!(server.recommend(json!({"user": USER})), ["b", "c"]);
    eventually("the query is logged", || server.get("/events.json?event=predict").0 == 200);
    assert!(!files_with(&urec, USER).is_empty());

    assert_contains(&urec.ok(&["erase", "--app", APP, "--user", USER, "unknown"]), &["504 events"]);
    assert_eq!(files_with(&urec, USER), [] as [PathBuf; 0]);
    assert_eq!(events_without(&urec, &[]), others);
    server.post_event(&usage("new", "buy", "a"));
    assert_eq!(server.recommend(json!({"user": "new"})), ["b", "c"]);
}

#[test]
fn pruning_removes_old_usage_and_keeps_properties() {
    let urec = Urec::new();
    let server = urec.event_server();
    let old = |event| at("2001-01-01T00:00:00Z", event);
    for (id, mut event) in [
        ("old", old(usage("u", "buy", "a"))),
        ("new", usage("u", "buy", "b")),
        ("set", old(item_change("$set", "a", json!({"colour": "red"})))),
        ("delete", old(item_change("$delete", "b", json!({})))),
    ] {
        event["eventId"] = id.into();
        server.post_event(&event);
    }
    let prune = |age| urec.ok(&["prune", "--app", APP, "--older-than", age]);
    assert_contains(&prune("1e99 days"), &["Removed 0 events"]);
    assert_contains(&prune("365 days"), &["Removed 1 event "]);
    let statuses =
        ["old", "new", "set", "delete"].map(|id| server.get(&format!("/events/{id}.json")).0);
    assert_eq!(statuses, [404, 200, 200, 200]);
}

fn a_running_server_follows_each_restore(urec: &Urec) {
    shop::train(urec);
    let server = urec.serve();
    server.post_event(&item_change("$delete", "c", json!({})));
    let backed_up = events_without(urec, &[]);
    urec.ok(&["backup", "--output", "backup"]);
    let mut ids = column(&backed_up, "eventId");
    for item in ["a", "b"] {
        let id = server.post_event(&item_change("$delete", item, json!({})));
        assert!(!ids.contains(&id), "an id is never given out twice");
        ids.push(id);
        shop::await_items(&server, json!({}), &[if item == "a" { "b" } else { "a" }]);
        assert_contains(&urec.fails(&["restore", "--input", "backup"]), &["--force"]);
        urec.ok(&["restore", "--input", "backup", "--force"]);
        assert_eq!(events_without(urec, &[]), backed_up);
        shop::await_items(&server, json!({}), &["a", "b"]);
    }
    urec.ok(&["train"]);
    server.await_model(&serving_model(urec));
}

#[test]
fn a_backup_restores_into_a_new_home_and_a_damaged_one_changes_nothing() {
    let (urec, new) = (shop::trained(), Urec::empty());
    let backup = new.folder().join("backup");
    urec.ok(&["backup", "--output", backup.to_str().unwrap()]);
    assert_contains(&new.fails(&["restore", "--input", "."]), &["is not a backup"]);
    new.ok(&["restore", "--input", "backup"]);
    fs::copy(urec.folder().join("engine.json"), new.folder().join("engine.json")).unwrap();
    new.import_events(&[usage("new", "buy", "a")]);
    for file in files(&backup) {
        let whole = fs::read(&file).unwrap();
        fs::write(&file, &whole[..whole.len() / 2]).unwrap();
        assert_contains(
            &new.fails(&["restore", "--input", "backup", "-f"]),
            &[file.file_name().unwrap().to_str().unwrap()],
        );
        fs::write(&file, whole).unwrap();
    }
    assert_eq!(new.recommend(json!({"user": "new"})), ["b", "c"]);
}

#[test]
#[cfg(unix)]
fn data_and_keys_are_for_their_owner_alone() {
    use std::os::unix::fs::PermissionsExt;
    let urec = shop::trained();
    urec.serve().post_event(&usage("u", "buy", "a"));
    let written = files(&urec.home());
    assert!(written.iter().any(|file| file.ends_with("store.db-wal")));
    let assert_private = |file: PathBuf| {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0, "{file:?}")
    };
    written.into_iter().for_each(assert_private);
    urec.ok(&["backup", "--output", "backup"]);
    files(&urec.folder().join("backup")).into_iter().for_each(assert_private);
}
