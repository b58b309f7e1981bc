//! Signals from properties and from similar users, on the examples' data.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::shop::sorted;
use crate::support::{APP, Urec, assert_contains, eventually, item_change, items, usage};

on_both_indexes!(
    an_unplayed_song_leads_to_the_hits_of_related_artists,
    a_song_set_after_training_has_neighbours_and_enters_lists,
    a_changed_value_moves_an_item_to_its_new_neighbours,
    a_backfill_training_keeps_what_new_values_gave,
    similar_users_are_found_from_the_live_history,
    the_news_feed_mixes_its_eight_sources,
);

impl Urec {
    /// Imports an example's files, and takes its engine. The first file is the catalogue.
    fn load_example(&self, name: &str, files: &[&str]) -> Value {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(name);
        for (place, file) in files.iter().enumerate() {
            let flag = if place == 0 { "--items" } else { "--input" };
            self.ok(&["import", "--app", APP, flag, folder.join(file).to_str().unwrap()]);
        }
        let mut engine: Value =
            serde_json::from_slice(&std::fs::read(folder.join("engine.json")).unwrap()).unwrap();
        engine["datasource"]["params"]["appName"] = APP.into();
        engine["algorithms"][0]["params"]["indexName"] = self.index_name().into();
        self.write("engine.json", engine.to_string());
        engine
    }

    fn load_music(&self) -> Value {
        self.load_example("music", &["songs.csv", "plays.csv"])
    }

    /// Trains on the music example's data, with only these further algorithms.
    fn train_music(&self, entries: &[Value]) -> String {
        self.load_music();
        self.configure_with(json!({"eventNames": ["play"]}), entries);
        self.ok(&["train"])
    }
}

fn properties(names: &[&str]) -> Value {
    json!({"name": "properties", "params": {"properties": names}})
}

fn an_unplayed_song_leads_to_the_hits_of_related_artists(urec: Urec) {
    urec.load_music();
    urec.ok(&["train"]);
    let related = urec.scored(json!({"scenario": "related-artists", "item": "jazz-band-1-song-6"}));
    let is_other_hit = |song: &String| {
        song.starts_with("jazz") && !song.contains("band-1") && song.ends_with(['1', '2', '3'])
    };
    assert!(related.len() == 3 && related.iter().all(is_other_hit), "{related:?}");

    let discovered = urec.scored(json!({"scenario": "discover", "user": "listener-2"}));
    assert!(
        discovered.len() == 6 && discovered.iter().all(|song| song.starts_with("folk")),
        "{discovered:?}"
    );
}

fn a_song_set_after_training_has_neighbours_and_enters_lists(urec: Urec) {
    urec.train_music(&[properties(&["artist", "genre"])]);
    let server = urec.serve();
    server.post_event(&item_change(
        "$set",
        "single",
        json!({"artist": "metal-band-2", "genre": "metal"}),
    ));
    let scored = |mut query: Value| {
        (query["backfill"], query["num"]) = (false.into(), 10.into());
        server.recommend(query)
    };
    eventually("the single has neighbours", || !scored(json!({"item": "single"})).is_empty());
    assert!(scored(json!({"item": "single"})).iter().all(|song| song.starts_with("metal")));

    let fan_of =
        |song: &str| json!({"history": [{"event": "play", "item": song}], "signals": ["artist"]});
    assert!(scored(fan_of("metal-band-2-song-1")).contains(&"single".into()));
    assert!(!scored(fan_of("folk-band-2-song-1")).contains(&"single".into()));
    assert!(scored(fan_of("single"))[0].starts_with("metal"));
}

fn a_changed_value_moves_an_item_to_its_new_neighbours(urec: Urec) {
    urec.train_music(&[properties(&["artist"])]);
    let song = "jazz-band-1-song-6";
    let is_beside =
        |other: &str| urec.scored(json!({"item": other, "num": 100})).contains(&song.into());
    assert!(is_beside("jazz-band-1-song-1") && !is_beside("folk-band-1-song-1"));
    urec.import_events(&[item_change("$set", song, json!({"artist": "folk-band-1"}))]);
    assert!(!is_beside("jazz-band-1-song-1") && is_beside("folk-band-1-song-1"));
}

fn a_backfill_training_keeps_what_new_values_gave(urec: Urec) {
    let entries = [properties(&["artist"])];
    urec.train_music(&entries);
    urec.import_events(&[
        item_change("$set", "single", json!({"artist": "metal-band-2"})),
        item_change("$set", "jazz-band-1-song-6", json!({"artist": "debutant"})),
        item_change("$set", "debut", json!({"artist": "debutant"})),
    ]);
    let neighbours = || {
        ["metal-band-2-song-1", "jazz-band-1-song-1", "debut"]
            .map(|song| sorted(urec.scored(json!({"item": song, "num": 100}))))
    };
    let before = neighbours();
    assert!(before[0].contains(&"single".into()) && before[2] == ["jazz-band-1-song-6"]);
    urec.configure_with(json!({"eventNames": ["play"], "recsModel": "backfill"}), &entries);
    urec.ok(&["train"]);
    assert_eq!(neighbours(), before);
}

fn similar_users_are_found_from_the_live_history(urec: Urec) {
    urec.train_music(&[json!({"name": "userKnn"})]);
    let votes = || {
        urec.scored(
            json!({"user": "newcomer", "signals": ["userKnn"], "backfill": false, "num": 8}),
        )
    };
    assert_eq!(votes(), [""; 0]);
    urec.import_events(&[usage("newcomer", "play", "techno-band-3-song-1")]);
    let voted = votes();
    assert!(voted.len() == 8 && voted.iter().all(|song| song.starts_with("techno")), "{voted:?}");
    assert!(voted[0].starts_with("techno-band-3"), "{voted:?}");
}

fn the_news_feed_mixes_its_eight_sources(urec: Urec) {
    let engine = urec.load_example("news", &["articles.csv", "events.csv", "readers.jsonl"]);
    urec.write("blocked.txt", include_str!("../../examples/news/blocked.txt"));
    urec.ok(&["train"]);
    let reply = urec.predict(json!({"scenario": "feed", "user": "reader-1"}));

    let names = |list: &Value, key: &str| -> BTreeSet<String> {
        list.as_array().unwrap().iter().map(|entry| entry[key].as_str().unwrap().into()).collect()
    };
    let mut sources = names(&engine["scenarios"]["feed"]["mix"], "name");
    sources.remove("fallback");
    assert_eq!((sources.len(), &names(&reply["itemScores"], "source")), (8, &sources), "{reply}");

    let (feed, events) = (items(&reply), urec.export());
    let is_seen = |article: &String| {
        events.iter().any(|e| e["entityId"] == "reader-1" && e["targetEntityId"] == **article)
    };
    assert!(feed.len() == 12 && !feed.iter().any(is_seen), "{feed:?}");
    let channel = |article: &String| {
        &events.iter().find(|e| e["entityId"] == **article).unwrap()["properties"]["channel"]
    };
    assert!(feed.windows(2).all(|pair| channel(&pair[0]) != channel(&pair[1])), "{feed:?}");
}

#[test]
fn all_signals_train_on_any_data_and_name_what_is_missing() {
    let entries: Vec<Value> =
        serde_json::from_str(include_str!("../../examples/all-signals.json")).unwrap();
    let urec = Urec::new();
    assert_contains(
        &urec.train_music(&entries),
        &["no item has the property \"brand\"", "\"title\"", "userKnn"],
    );
    let list = urec.scored(json!({"user": "listener-1", "num": 5}));
    assert!(list.len() == 5 && list.iter().all(|song| song.starts_with("jazz")), "{list:?}");
}

#[test]
fn properties_rank_cold_items_far_better_than_chance() {
    let urec = Urec::new();
    urec.train_music(&[properties(&["artist", "genre"])]);
    let report: Value = serde_json::from_str(&urec.ok(&[
        "eval",
        "--cold-items",
        "--folds",
        "5",
        "-k",
        "1",
        "--json",
    ]))
    .unwrap();
    let results = &report["queries"][0]["results"];
    let hit_rate = |place: usize| results[place]["hitRate"]["mean"].as_f64().unwrap();
    assert_eq!(results[1]["name"], "random");
    assert!(hit_rate(0) > 2.5 * hit_rate(1) && hit_rate(1) > 0.0, "{results}");
}

#[test]
fn cold_items_need_a_catalogue() {
    let urec = Urec::new();
    urec.import_events(&[usage("ann", "play", "a"), usage("ann", "play", "b")]);
    urec.configure(json!({"eventNames": ["play"]}));
    assert_contains(&urec.fails(&["eval", "--cold-items"]), &["no item can be hidden", "--items"]);
}

#[test]
fn a_wrong_entry_or_signal_is_refused_by_name() {
    let urec = Urec::new();
    let learned = json!({"eventNames": ["play"]});
    for (params, entry, parts) in [
        (&learned, json!({"name": "userKNN"}), &["algorithms[1].name", "\"userKnn\""][..]),
        (&learned, json!({"name": "ur"}), &["algorithms[1].name", "only the first"]),
        (
            &learned,
            properties(&["play"]),
            &["algorithms[1].params", "a signal named \"play\" already"],
        ),
        (
            &learned,
            json!({"name": "randomWalk", "params": {"event": "plays"}}),
            &["params.event", "\"play\""],
        ),
        (
            &json!({"eventNames": ["play"], "weighting": "classic"}),
            properties(&["artist"]),
            &["learned weighting"],
        ),
    ] {
        urec.configure_with(params.clone(), &[entry]);
        assert_contains(&urec.fails(&["train"]), parts);
    }
    urec.train_music(&[properties(&["artist"])]);
    let (status, refusal) = urec.deploy().query(json!({"signals": ["artists"]}));
    assert_eq!(status, 400);
    assert_contains(&refusal.to_string(), &["signals[0]", "artist"]);
}
