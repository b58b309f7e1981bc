//! The routes behind the console. tests/console drives its pages in a browser.

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

use crate::shop::{self, assert_refused, column, on_both_indexes, serving_model, trainings};
use crate::support::{
    ACCESS_KEY, APP, Server, Urec, assert_contains, at, eventually, item_change, items, usage,
};

on_both_indexes!(
    items_are_found_by_title_or_id_and_described,
    users_are_found_by_id_and_described,
    a_query_is_explained_and_is_no_traffic,
    a_rollback_has_acted_when_it_is_answered,
);

const READS: [&str; 8] = [
    "status",
    "volume",
    "properties",
    "items?text=",
    "item?id=a",
    "users?text=",
    "user?id=u1",
    "evaluation",
];
const POSTS: [&str; 3] = ["query", "train", "rollback"];

struct Console {
    server: Server,
    key: String,
}

impl Console {
    fn of(urec: &Urec) -> Self {
        Self { server: urec.serve(), key: urec.admin_key() }
    }

    fn keyless(&self, method: Method, route: &str) -> RequestBuilder {
        let url = format!("{}/console/api/{route}", self.server.queries_url);
        self.server.client.request(method, url)
    }

    fn try_get(&self, route: &str) -> (u16, Value) {
        Server::send(self.keyless(Method::GET, route).bearer_auth(&self.key))
    }

    #[track_caller]
    fn get(&self, route: &str) -> Value {
        let (status, reply) = self.try_get(route);
        assert_eq!(status, 200, "{reply}");
        reply
    }

    fn post(&self, route: &str, body: Value) -> (u16, Value) {
        Server::send(self.keyless(Method::POST, route).bearer_auth(&self.key).json(&body))
    }

    #[track_caller]
    fn find(&self, kind: &str, text: &str) -> Vec<String> {
        let found = self.get(&format!("{kind}?text={text}"));
        column(found.as_array().unwrap(), "id")
    }
}

/// The tiny shop, with titles.
fn titled(urec: &Urec) -> Console {
    urec.import_events(&[
        item_change("$set", "a", json!({"Title": "Red Kettle", "brand": "x", "size": {"cm": 3}})),
        item_change("$set", "b", json!({"name": "Blue kettle", "brand": ["x", "y"]})),
        item_change("$set", "kettle", json!({"brand": "z"})),
        item_change("$set", "gone", json!({"title": "Old kettle"})),
        item_change("$delete", "gone", json!({})),
    ]);
    shop::train(urec);
    Console::of(urec)
}

#[test]
fn only_the_admin_key_as_a_bearer_token_opens_a_route() {
    let urec = shop::trained();
    let (console, model) = (Console::of(&urec), serving_model(&urec));
    let (reads, posts) = (READS.map(|r| (Method::GET, r)), POSTS.map(|r| (Method::POST, r)));
    for (method, route) in reads.into_iter().chain(posts).chain([(Method::GET, "unknown")]) {
        let request = || console.keyless(method.clone(), route).json(&json!({"id": model}));
        for attempt in [
            request(),
            request().bearer_auth(""),
            request().bearer_auth(ACCESS_KEY),
            // A browser can be made to send these three for another origin.
            request().query(&[("accessKey", &console.key)]),
            request().basic_auth(&console.key, Some("")),
            request().header("Cookie", format!("accessKey={}", console.key)),
        ] {
            let (status, reply) = Server::send(attempt);
            assert_eq!(reply.as_object().unwrap().len(), 1, "{route}: {reply}");
            assert_refused((status, reply), 401, &["urec accesskey admin"]);
        }
        let preflight = console.keyless(Method::OPTIONS, route).header("Origin", "http://other");
        assert!(!preflight.send().unwrap().headers().contains_key("access-control-allow-origin"));
    }
    assert_eq!(trainings(&urec).len(), 1);
    READS.iter().for_each(|route| drop(console.get(route)));
}

#[test]
fn the_page_holds_no_data_and_runs_only_its_own_files() {
    let urec = shop::trained();
    let server = urec.deploy();
    for path in ["console", "console/"] {
        let response = server.client.get(format!("{}/{path}", server.queries_url)).send().unwrap();
        assert_eq!(response.url().path(), "/console");
        let policy = response.headers()["content-security-policy"].to_str().unwrap();
        assert_contains(policy, &["default-src 'none'", "frame-ancestors 'none'"]);
        assert_eq!(
            response.text().unwrap(),
            include_str!("../../src/server/console/web/index.html")
        );
    }
}

fn items_are_found_by_title_or_id_and_described(urec: &Urec) {
    let console = titled(urec);
    assert_eq!(console.find("items", ""), ["a", "b", "c", "kettle"]);
    assert_eq!(console.find("items", "kettle"), ["kettle", "a", "b"]);
    assert_eq!(console.find("items", "KETTLE+blu"), ["b"]);
    assert_eq!(console.get("properties")[1], json!(["brand", ["x", "y", "z"]]));

    let sheet = console.get("item?id=a");
    assert_eq!(sheet["title"], "Red Kettle");
    assert!(sheet["properties"].as_array().unwrap().contains(&json!(["size", ["{\"cm\":3}"]])));
    assert_eq!(sheet["ranks"], json!([["popRank", 3.0]]));
    assert_eq!(sheet["signals"][0]["strongest"][0][0], "b");
    assert_eq!(sheet["titles"]["b"], "Blue kettle");
    assert_refused(console.try_get("item?id=nothing"), 404, &["no item \"nothing\""]);
}

fn users_are_found_by_id_and_described(urec: &Urec) {
    let mut set = item_change("$set", "u3", json!({"city": "Oslo"}));
    set["entityType"] = "user".into();
    urec.import_events(&[at("2020-01-01T00:00:00Z", set), usage("U30", "view", "a word")]);
    let console = titled(urec);
    assert_eq!(console.find("users", ""), ["u1", "u2", "u3", "U30", "u4"]);
    assert_eq!(console.find("users", "u3"), ["u3", "U30"]);
    assert_eq!(console.get("users?text=u3")[0]["events"], 2);

    console.server.post_event(&usage("u3", "view", "a word"));
    let sheet = console.get("user?id=u3");
    let history = sheet["history"].as_array().unwrap();
    assert_eq!(column(history, "event"), ["view", "buy", "$set"]);
    assert_eq!(column(history, "item"), ["a word", "a", ""]);
    assert_eq!(sheet["titles"], json!({"a": "Red Kettle"}));
    assert_eq!(sheet["properties"], json!([["city", ["Oslo"]]]));
    assert_eq!(sheet["profile"]["longTerm"]["brand"], json!([{"value": "x", "score": 1.0}]));
    assert_refused(console.try_get("user?id=nobody"), 404, &["has no events"]);
}

fn a_query_is_explained_and_is_no_traffic(urec: &Urec) {
    let console = titled(urec);
    let query = json!({"user": "u3", "num": 2});
    let (_, tried) = console.post("query", query.clone());
    assert_eq!(items(&tried["reply"]), console.server.recommend(query));
    assert_eq!(tried["reply"]["itemScores"][0]["explanation"]["events"][0]["item"], "a");
    assert_eq!(tried["titles"], json!({"a": "Red Kettle"}));
    assert_eq!(tried["cards"].as_array().unwrap().len(), 2);
    assert_eq!(tried["needsKey"], false);
    assert_eq!(console.post("query", json!({"whyNot": "a"})).1["needsKey"], true);
    assert_refused(console.post("query", json!({"usr": "u3"})), 400, &["\"user\""]);
    assert_eq!(console.get("status")["traffic"]["queries"], 1);
}

fn a_rollback_has_acted_when_it_is_answered(urec: &Urec) {
    shop::train(urec);
    let (console, first) = (Console::of(urec), serving_model(urec));
    let loaded = || console.get("status")["engine"]["model"]["id"].take();
    assert_eq!(console.post("train", Value::Null).0, 200);
    eventually("the new model serves", || loaded() != first);
    assert_eq!(console.post("rollback", json!({"id": first})).0, 200);
    assert_eq!((loaded(), serving_model(urec)), (json!(first), first));
    assert_refused(console.post("rollback", json!({"id": "x"})), 404, &["no model \"x\""]);
}

#[test]
fn events_are_counted_by_the_days_of_utc_up_to_the_last_usage_event() {
    let urec = Urec::new();
    urec.configure(shop::params());
    urec.import_events(&[
        at("2020-03-01T23:59:59Z", usage("u1", "view", "a")),
        at("2020-03-03T00:30:00+01:00", usage("u1", "view", "a")),
        at("2020-03-02T00:00:00Z", usage("u2", "view", "b")),
        at("2010-01-01T00:00:00Z", usage("u2", "view", "c")),
        at("2999-01-01T00:00:00Z", usage("u2", "like", "c")),
        item_change("$set", "a", json!({"brand": "x"})),
    ]);
    // No event is a `buy`, so there is no model.
    let volume = Console::of(&urec).get("volume");
    assert_eq!(volume["lastDay"], "2020-03-02T00:00:00.000Z");
    let names = volume["names"].as_array().unwrap();
    assert_eq!(column(names, "name"), ["view", "$set", "like"]);
    assert_eq!(names[0]["total"], 4);
    assert_eq!(names[0]["daily"].as_array().unwrap()[362..], [0, 1, 2]);
}

#[test]
fn any_number_of_event_names_is_counted_in_a_bounded_list() {
    let urec = shop::trained();
    urec.import_events(&Vec::from_iter((0..150).map(|n| usage("u9", &format!("name{n}"), "a"))));
    let volume = Console::of(&urec).get("volume");
    let names = volume["names"].as_array().unwrap();
    assert_eq!(names.len(), 101);
    assert_eq!(names.iter().map(|name| name["total"].as_u64().unwrap()).sum::<u64>(), 156);
}

#[test]
fn a_training_that_cannot_read_its_engine_is_listed_as_failed() {
    let urec = shop::trained();
    let console = Console::of(&urec);
    urec.write("engine.json", "{");
    console.post("train", Value::Null);
    eventually("the training ends", || console.get("status")["trainer"]["isBusy"] == false);
    let engine = console.get("status")["engine"].take();
    let listed = engine["trainings"].as_array().unwrap();
    assert_eq!(column(listed, "state"), ["failed", "serving"]);
    assert_contains(&column(listed, "error")[0], &["engine.json", "not valid JSON"]);
}

#[test]
fn the_last_evaluation_is_kept_until_its_app_is_deleted() {
    let urec = Urec::new();
    urec.import(include_str!("../../data/events.csv"));
    urec.train(json!({"eventNames": ["buy", "view"]}));
    let console = Console::of(&urec);
    assert_eq!(console.get("evaluation"), Value::Null);
    urec.ok(&["eval", "-k", "3"]);
    let printed: Value = serde_json::from_str(&urec.ok(&["eval", "--json"])).unwrap();
    let kept = console.get("evaluation");
    assert_eq!((&kept["queries"], &kept["file"]), (&printed["queries"], &json!("engine.json")));

    urec.ok(&["app", "delete", APP, "--force"]);
    urec.ok(&["app", "new", APP]);
    assert_eq!(console.get("evaluation"), Value::Null);
}
