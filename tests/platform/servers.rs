//! `deploy`, `undeploy` and `serve`.

use serde_json::{Value, json};

use crate::shop::{
    self, assert_refused, await_items, column, on_both_indexes, serving_model, trainings,
};
use crate::support::database::also_on_postgresql;
use crate::support::{ACCESS_KEY, APP, Server, Urec, assert_contains, eventually, usage};

also_on_postgresql!(
    deploying_again_replaces_the_server_and_undeploy_stops_it,
    another_homes_server_is_left_alone,
    stopping_or_changing_a_server_needs_the_admin_key,
    feedback_logs_each_prediction_before_the_server_exits,
    a_deleted_apps_model_stops_serving,
    serve_takes_events_before_any_model_and_trains_on_request,
    serve_trains_on_its_schedule,
);

fn port(url: &str) -> &str {
    url.rsplit(':').next().unwrap()
}

#[test]
fn queries_need_no_key_no_content_type_and_no_body() {
    let urec = shop::trained();
    let server = urec.deploy();
    assert!(server.queries_url.starts_with("http://127.0.0.1:"));
    let url = |path| format!("{}{path}", server.queries_url);
    let reply = server.client.post(url("/queries.json")).send().unwrap();
    assert_eq!(reply.headers()["content-type"], "application/json");
    assert_eq!(reply.text().unwrap(), server.query("{}").1.to_string());
    let plugins = json!({"plugins": {"outputblockers": {}, "outputsniffers": {}}});
    assert_eq!(Server::send(server.client.get(url("/plugins.json"))), (200, plugins));
    assert_refused(server.query(r#"{"num":"3"}"#), 400, &["num"]);
    assert_refused(Server::send(server.client.get(url("/queries.json"))), 405, &["only POST"]);
}

#[test]
fn a_request_to_the_wrong_server_is_pointed_to_the_right_one() {
    let urec = shop::trained();
    let server = urec.serve();
    assert_refused(server.post("/queries.json", "{}"), 404, &["of the query server"]);
    let event = server.client.post(format!("{}/events.json", server.queries_url));
    assert_refused(Server::send(event), 404, &["of the event server"]);
}

#[test]
fn deeply_nested_mixes_are_refused_and_the_server_goes_on() {
    let urec = shop::trained();
    let server = urec.deploy();
    let mixed = |query| json!({"mix": [{"name": "all", "quota": 1, "query": query}]});
    for depth in [2, 41, 60] {
        let query = (0..depth).fold(json!({}), |query, _| mixed(query));
        assert_refused(server.query(query), 400, &["mix[0].query.mix", "of its own"]);
        assert_eq!(server.recommend(mixed(json!({}))), ["a", "b", "c"]);
    }
}

#[test]
fn deploying_again_replaces_the_server_and_undeploy_stops_it() {
    let urec = shop::trained();
    let mut old = urec.deploy();
    assert_eq!(old.query("{}").0, 200);
    let mut new = urec.start(&["deploy", "--port", port(&old.queries_url)]);
    assert_eq!(old.exit_code(), Some(0));
    assert_eq!(new.recommend(json!({})), ["a", "b", "c"]);
    urec.ok(&["undeploy", "--port", port(&new.queries_url)]);
    assert_eq!(new.exit_code(), Some(0));
}

#[test]
fn another_homes_server_is_left_alone() {
    let (urec, other) = (shop::trained(), shop::trained());
    let server = other.deploy();
    let port = port(&server.queries_url);
    assert_contains(&urec.fails(&["deploy", "--port", port]), &["cannot listen", "--port"]);
    assert_contains(&urec.fails(&["undeploy", "--port", port]), &["no query server"]);
    assert_eq!(server.query("{}").0, 200);
}

#[test]
fn stopping_or_changing_a_server_needs_the_admin_key() {
    let urec = shop::trained();
    let mut server = urec.deploy();
    for path in ["/reload", "/stop", "/train"] {
        for key in ["", ACCESS_KEY, &urec.admin_key()[1..]] {
            assert_refused(server.administer(path, key), 401, &["urec accesskey admin"]);
        }
    }
    assert_refused(server.administer("/train", &urec.admin_key()), 404, &["urec serve"]);
    assert_eq!(server.administer("/stop", &urec.admin_key()), (200, json!("Shutting down...")));
    assert_eq!(server.exit_code(), Some(0));
}

on_both_indexes!(a_chosen_model_serves_until_a_reload);

fn a_chosen_model_serves_until_a_reload(urec: &Urec) {
    shop::train(urec);
    let first = serving_model(urec);
    urec.import("user,event,item\nu5,buy,d\n");
    urec.ok(&["train"]);
    assert_contains(
        &urec.fails(&["deploy", "--port", "0", "--engine-instance-id", "x"]),
        &["no model \"x\""],
    );
    let server = urec.start(&["deploy", "--port", "0", "--engine-instance-id", &first]);
    while trainings(urec).last().unwrap()["state"] != "retired" {
        urec.ok(&["train"]);
    }
    assert_eq!(server.recommend(json!({})), ["a", "b", "c"]);
    assert_eq!(server.administer("/reload", &urec.admin_key()), (200, json!("Reloading...")));
    assert_eq!(server.recommend(json!({})), ["a", "b", "c", "d"]);
    urec.ok(&["train"]);
    assert_eq!(trainings(urec).last().unwrap()["elasticsearchIndex"], Value::Null);
}

#[test]
fn feedback_logs_each_prediction_before_the_server_exits() {
    let urec = shop::trained();
    assert_contains(
        &urec.fails(&["deploy", "--port", "0", "--feedback", "--accesskey", "x"]),
        &["--accesskey"],
    );
    let mut server = urec.start(&[
        "deploy",
        "--port",
        "0",
        "--feedback",
        "--accesskey",
        ACCESS_KEY,
        "--event-server-ip",
        "127.0.0.1",
        "--event-server-port",
        "0",
    ]);
    let query = json!({"user": "u3", "num": 1});
    let reply = server.query(&query).1;
    server.administer("/stop", &urec.admin_key());
    assert_eq!(server.exit_code(), Some(0));
    let logged: Vec<Value> =
        urec.export().into_iter().filter(|event| event["event"] == "predict").collect();
    assert_eq!(column(&logged, "entityType"), ["pio_pr"]);
    let expected =
        json!({"engineInstanceId": serving_model(&urec), "query": query, "prediction": reply});
    assert_eq!(logged[0]["properties"], expected);
}

#[test]
fn a_deleted_apps_model_stops_serving() {
    let urec = shop::trained();
    let pinned =
        urec.start(&["deploy", "--port", "0", "--engine-instance-id", &serving_model(&urec)]);
    let servers = [urec.deploy(), pinned];
    urec.ok(&["app", "delete", APP, "-f"]);
    eventually("queries are refused", || servers.iter().all(|server| server.query("{}").0 == 503));
}

#[test]
fn serve_takes_events_while_its_model_cannot_be_loaded_and_trains_a_new_one() {
    let urec = shop::trained();
    urec.write(&format!("home/models/{}.model", serving_model(&urec)), "damaged");
    let store = urec.store();
    let no_training = store.lock_engine(&shop::engine(&urec)).unwrap();
    let server = urec.serve();
    server.post_event(&usage("u", "buy", "a"));
    assert_refused(server.query("{}"), 503, &["not loaded", "log"]);
    drop(no_training);
    eventually("a model serves", || server.query("{}").0 == 200);
}

#[test]
fn serve_takes_events_before_any_model_and_trains_on_request() {
    let urec = Urec::new();
    urec.configure(shop::params());
    let server = urec.serve();
    eventually("the first training fails", || column(&trainings(&urec), "state") == ["failed"]);
    assert_refused(server.query("{}"), 503, &["no model yet"]);
    server.post_event(&usage("u", "buy", "a"));
    assert_eq!(server.administer("/train", &urec.admin_key()).0, 202);
    eventually("a model serves", || server.query("{}").0 == 200);
    assert_eq!(server.recommend(json!({})), ["a"]);
}

#[test]
fn serve_trains_on_its_schedule() {
    let urec = shop::trained();
    let server =
        urec.start(&["serve", "--port", "0", "--event-port", "0", "--train-every", "300ms"]);
    for (item, expected) in [("d", &["a", "b", "c", "d"][..]), ("e", &["a", "b", "c", "d", "e"])] {
        server.post_event(&usage(item, "buy", item));
        await_items(&server, json!({}), expected);
    }
    server.administer("/stop", &urec.admin_key());
    assert_eq!({ server }.exit_code(), Some(0));
}

#[test]
#[cfg(unix)]
fn sigterm_stops_serve_cleanly_with_idle_connections_and_no_key_was_logged() {
    let urec = shop::trained();
    let mut command = urec.command(&["serve", "--port", "0", "--event-port", "0", "--verbose"]);
    command.stderr(std::fs::File::create(urec.folder().join("log")).unwrap());
    let mut server = Server::start(command, "serve");
    server.post_event(&usage("u", "buy", "a"));
    server.post("/events.json", "{");
    server.get("/events.json?accessKey=mistyped-key");
    server.administer("/train", &urec.admin_key());
    eventually("it has trained", || column(&trainings(&urec), "state") == ["serving", "kept"]);
    let kill = format!("kill -TERM {}", server.child.id());
    assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    assert_eq!(server.exit_code(), Some(0));
    let log = std::fs::read_to_string(urec.folder().join("log")).unwrap();
    assert_contains(&log, &["Training"]);
    for key in [ACCESS_KEY, "mistyped-key", &urec.admin_key()] {
        assert!(!log.contains(key), "{log}");
    }
}
