//! Stored formats. `formats/N` holds what format version N wrote, and is never written again.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::database::also_on_postgresql;
use crate::support::{APP, Server, Urec, assert_contains, items, parse_lines};

also_on_postgresql!(a_backup_in_format_1_restores_whole,);

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/platform/formats/1").join(name)
}

fn lines_of(name: &str) -> Vec<Value> {
    parse_lines(&std::fs::read_to_string(fixture(name)).unwrap())
}

fn assert_is_whole(urec: &Urec) {
    assert_eq!(urec.export(), lines_of("events.jsonl"));
    assert_contains(
        &urec.ok(&["app", "show", APP]),
        &["format 1", "fixture-view-key | view", "mobile"],
    );
    let server = urec.event_server();
    let url = format!(
        "{}/events/order%2F17.json?accessKey=fixture-access-key&channel=mobile",
        server.events_url
    );
    assert_eq!(
        Server::send(server.client.get(url)).1["eventTime"],
        "2026-03-05T10:20:30.123-07:00"
    );

    for engine in ["classic", "learned", "signals"] {
        std::fs::copy(fixture(&format!("{engine}.json")), urec.folder().join("engine.json"))
            .unwrap();
        for line in lines_of(&format!("{engine}.replies.jsonl")) {
            let (reply, stored) = (urec.predict(line["query"].clone()), &line["prediction"]);
            assert_eq!(items(&reply), items(stored));
            for (now, then) in reply["itemScores"]
                .as_array()
                .unwrap()
                .iter()
                .zip(stored["itemScores"].as_array().unwrap())
            {
                assert!(
                    (now["score"].as_f64().unwrap() - then["score"].as_f64().unwrap()).abs() < 1e-5
                );
                assert_eq!(now["ranks"], then["ranks"]);
            }
        }
    }
}

#[test]
fn a_store_and_its_models_in_format_1_open_whole() {
    let urec = Urec::empty();
    std::fs::create_dir_all(urec.home().join("models")).unwrap();
    std::fs::copy(fixture("backup/store.db"), urec.home().join("store.db")).unwrap();
    for model in std::fs::read_dir(fixture("backup/models")).unwrap().map(Result::unwrap) {
        std::fs::copy(model.path(), urec.home().join("models").join(model.file_name())).unwrap();
    }
    assert_is_whole(&urec);
}

#[test]
fn a_backup_in_format_1_restores_whole() {
    let urec = Urec::empty();
    urec.ok(&["restore", "--input", fixture("backup").to_str().unwrap()]);
    assert_is_whole(&urec);
}
