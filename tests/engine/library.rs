//! The library, as a Rust program uses it.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};
use urec::{Error, Event, Query, Recommender};

use crate::shop::params;
use crate::support::{Urec, assert_contains, eventually, usage};

impl Urec {
    fn library(&self) -> Recommender {
        Recommender::open(self.home(), self.folder().join("engine.json")).unwrap()
    }
}

/// A home with the shop's events and engine, but no model.
fn untrained_shop() -> Urec {
    let urec = Urec::new();
    urec.import_shop();
    urec.configure(params(json!({})));
    urec
}

fn list(shop: &Recommender, query: Query) -> Vec<String> {
    let results = shop.query(&query).unwrap().item_scores;
    results.iter().map(|result| result.item.to_string()).collect()
}

#[track_caller]
fn assert_invalid<T: std::fmt::Debug>(outcome: Result<T, Error>, parts: &[&str]) {
    let error = outcome.unwrap_err();
    assert!(matches!(error, Error::Invalid { .. }), "{error:?}");
    assert_contains(&error.to_string(), parts);
}

#[test]
fn replies_are_those_of_the_commands() {
    let urec = untrained_shop();
    let shop = urec.library();
    assert!(matches!(shop.query(&Query::new()), Err(Error::NotTrained)));
    assert_eq!(shop.train().unwrap().model.unwrap(), urec.trainings()[0]["id"]);
    let explained = json!({"user": "gus", "explain": true});
    for (query, written) in [
        (Query::new(), json!({})),
        (Query::new().user("gus").num(3), json!({"user": "gus", "num": 3})),
        (Query::new().item("tent"), json!({"item": "tent"})),
        (Query::new().item_set(["mug", "lamp"]), json!({"itemSet": ["mug", "lamp"]})),
        (Query::from_json(&explained.to_string()).unwrap(), explained),
    ] {
        let reply = serde_json::to_string(&shop.query(&query).unwrap()).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&reply).unwrap(), urec.predict(written));
    }
}

#[test]
fn its_own_changes_act_when_the_call_returns() {
    let urec = untrained_shop();
    let shop = urec.library();
    shop.train().unwrap();
    let best_for_zoe = || list(&shop, Query::new().user("zoe").num(1));
    assert_eq!(best_for_zoe(), ["kettle"]);
    shop.add([Event::new("zoe", "buy", "tent"), Event::delete_item("stove")]).unwrap();
    assert_eq!(best_for_zoe(), ["lamp"]);
    assert_eq!(shop.properties("stove").unwrap(), None);

    let catalogue = urec.write("items.csv", "item,colour\nrope,blue\n");
    assert_eq!([(); 2].map(|()| shop.import_items(&catalogue).unwrap()), [1, 0]);
    shop.add([Event::set_item("rope", json!({"metres": 30})).unwrap()]).unwrap();
    let properties = shop.properties("rope").unwrap().unwrap();
    assert_eq!(Value::from(properties), json!({"colour": "blue", "metres": 30}));

    urec.configure(params(json!({"num": 2})));
    shop.train().unwrap();
    assert_eq!(list(&shop, Query::new()).len(), 2);
}

#[test]
fn it_follows_other_processes_and_the_scenarios() {
    let urec = untrained_shop();
    let shop = urec.library();
    urec.ok(&["train"]);
    assert_eq!(list(&shop, Query::new().num(1)), ["kettle"]);
    urec.train(params(json!({"num": 2})));
    eventually("the new model serves", || list(&shop, Query::new()).len() == 2);

    let mut engine: Value =
        serde_json::from_slice(&std::fs::read(urec.folder().join("engine.json")).unwrap()).unwrap();
    engine["scenarios"] = json!({"short": {"num": 1}});
    urec.write("engine.json", engine.to_string());
    let short = Query::new().scenario("short");
    eventually("the scenario is known", || shop.query(&short).is_ok());
    assert_eq!(list(&shop, short), ["kettle"]);
}

#[test]
fn events_are_stored_as_they_are_made_in_an_app_that_it_creates() {
    let urec = Urec::empty();
    urec.configure(params(json!({})));
    let day = Duration::from_millis(86_400_007);
    let rated = Event::new("ann", "buy", "mug").with_properties(json!({"stars": 4})).unwrap();
    let written = Event::from_json(&usage("ann", "view", "tent").to_string()).unwrap();
    urec.library().add([rated.at(UNIX_EPOCH + day), written.at(UNIX_EPOCH - day)]).unwrap();
    let gist = |event: &Value| json!([event["eventTime"], event["event"], event["properties"]]);
    let mut stored: Vec<_> = urec.export().iter().map(gist).collect();
    stored.sort_by_key(Value::to_string);
    let expected = [
        json!(["1969-12-30T23:59:59.993Z", "view", {}]),
        json!(["1970-01-02T00:00:00.007Z", "buy", {"stars": 4}]),
    ];
    assert_eq!(stored, expected);
}

#[test]
fn bad_input_is_refused_with_its_place_and_stores_nothing() {
    let urec = untrained_shop();
    let (shop, stored) = (urec.library(), urec.export().len());
    let good = || Event::new("zoe", "buy", "mug");
    assert_invalid(shop.add([good(), Event::new("", "buy", "mug")]), &["events[1].entityId"]);
    let far_future = UNIX_EPOCH + Duration::from_secs(1 << 40);
    assert_invalid(shop.add([good().at(far_future)]), &["events[0].eventTime"]);
    assert_invalid(Event::set_item("mug", ["red"]), &["properties", "an object"]);
    let log = urec.write("log.csv", "user,event,item\nzoe,buy,mug\nzoe,$buy,mug\n");
    assert_invalid(shop.import_events(log), &["line 3", "reserved"]);
    assert_invalid(shop.import_events(urec.folder().join("lost.csv")), &["lost.csv"]);
    assert_eq!(urec.export().len(), stored);

    shop.train().unwrap();
    assert_invalid(Query::from_json(r#"{"usr": "ann"}"#), &["\"user\""]);
    assert_invalid(shop.query(&Query::new().num(10_001)), &["num", "limit"]);
    assert_invalid(Recommender::open(urec.home(), urec.folder().join("lost.json")), &["lost.json"]);
    urec.configure(params(json!({"indexName": "other"})));
    assert_invalid(shop.train(), &["engine.json", "indexName has changed"]);
}

#[tokio::test]
async fn async_code_and_other_threads_can_call_it() {
    let urec = untrained_shop();
    let shop = urec.library();
    std::thread::scope(|scope| scope.spawn(|| shop.train()).join()).unwrap().unwrap();
    let exploring = Query::from_json(r#"{"explore": {"share": 1}, "num": 1}"#).unwrap();
    assert_eq!(list(&shop, exploring).len(), 1);
    // More waits than tokio lets a task have without yielding.
    for number in 0..150 {
        shop.add([Event::new("zoe", "view", &format!("page-{number}"))]).unwrap();
    }
    shop.add([Event::delete_item("kettle")]).unwrap();
    assert_eq!(list(&shop, Query::new().num(1)), ["tent"]);
}
