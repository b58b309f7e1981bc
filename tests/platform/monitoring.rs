//! Health checks, metrics and JSON logs.

use std::collections::BTreeMap;

use reqwest::Method;
use serde_json::{Value, json};

use crate::shop::{self, assert_refused, column, trainings};
use crate::support::database::also_on_postgresql;
use crate::support::{ACCESS_KEY, APP, Server, Urec, eventually, item_change, parse_lines, usage};

also_on_postgresql!(a_query_server_is_ready_once_it_has_a_model_and_counts_failed_trainings);

fn get(server: &Server, url: &str, path: &str) -> (u16, Value) {
    Server::send(server.client.get(format!("{url}{path}")))
}

/// The value of each series, by its name and labels.
fn scrape(server: &Server, url: &str) -> BTreeMap<String, f64> {
    let (status, text) = get(server, url, "/metrics");
    assert_eq!(status, 200, "{text}");
    let samples = text.as_str().unwrap().lines().filter(|line| !line.starts_with('#'));
    let samples = samples.map(|line| line.rsplit_once(' ').unwrap());
    samples.map(|(series, value)| (series.into(), value.parse().unwrap())).collect()
}

fn requests(method: &str, route: &str, status: u16) -> String {
    format!(r#"urec_http_requests_total{{method="{method}",route="{route}",status="{status}"}}"#)
}

#[test]
fn a_query_server_is_ready_once_it_has_a_model_and_counts_failed_trainings() {
    let urec = Urec::new();
    urec.configure(shop::params());
    let server = urec.serve();
    let (events, queries) = (&server.events_url, &server.queries_url);
    let is_ready = |url| get(&server, url, "/health/ready") == (200, json!({"status": "ready"}));
    let failures = || scrape(&server, queries).get("urec_failed_trainings").copied();
    eventually("the first training has failed", || failures() == Some(1.0));
    urec.fails(&["train"]);
    eventually("the second has too", || failures() == Some(2.0));
    eventually("the event server is ready", || is_ready(events));
    for url in [events, queries] {
        assert_eq!(get(&server, url, "/health/live"), (200, json!({"status": "alive"})));
        assert_eq!(Server::send(server.client.head(format!("{url}/health/live"))).0, 200);
    }
    assert_refused(get(&server, queries, "/health/ready"), 503, &["no model yet"]);
    let metrics = scrape(&server, queries);
    assert_eq!((metrics["urec_ready"], metrics.get("urec_model_age_seconds")), (0.0, None));

    shop::train(&urec);
    eventually("the query server is ready", || is_ready(queries));
    eventually("no failure is counted", || failures() == Some(0.0));
    assert!(scrape(&server, queries)["urec_model_age_seconds"] >= 0.0);
}

#[test]
fn backfill_is_counted_but_pinned_and_explored_items_are_not_backfill() {
    let urec = shop::trained();
    let server = urec.deploy();
    let counts = || {
        let metrics = scrape(&server, &server.queries_url);
        [metrics["urec_results_total"], metrics["urec_backfilled_results_total"]]
    };
    urec.import_events(&[item_change("$set", "new", json!({"colour": "red"}))]);
    shop::await_items(&server, json!({}), &["a", "b", "c", "new"]);
    for (query, expected) in [
        (json!({}), [4.0, 4.0]),
        (json!({"from": 3}), [1.0, 1.0]),
        (json!({"user": "u3", "num": 1}), [1.0, 0.0]),
        (json!({"user": "u3"}), [3.0, 2.0]),
        (json!({"pin": [{"item": "c", "position": 1}]}), [4.0, 3.0]),
        (json!({"explore": {"share": 1}, "num": 1}), [1.0, 0.0]),
        (json!({"mix": [{"name": "explore", "quota": 1}]}), [4.0, 4.0]),
    ] {
        let before = counts();
        server.recommend(query.clone());
        let after = counts();
        assert_eq!([after[0] - before[0], after[1] - before[1]], expected, "{query}");
    }
}

#[test]
fn the_console_gets_the_traffic_of_queries_alone() {
    let urec = shop::trained();
    let server = urec.deploy();
    server.recommend(json!({"user": "u3"}));
    server.query("{");
    get(&server, &server.queries_url, "/queries.json");
    get(&server, &server.queries_url, "/profile.json");
    let status = server.client.get(format!("{}/console/api/status", server.queries_url));
    let traffic = &Server::send(status.bearer_auth(urec.admin_key())).1["traffic"];
    assert_eq!(
        ["queries", "failed", "results", "backfilled"].map(|key| &traffic[key]),
        [2, 1, 2, 1]
    );
    let buckets = traffic["latency"].as_array().unwrap();
    assert_eq!(buckets.iter().map(|bucket| bucket[1].as_u64().unwrap()).sum::<u64>(), 2);
}

#[test]
fn events_are_counted_one_by_one_as_stored_or_refused() {
    let urec = Urec::new();
    urec.ok(&["accesskey", "new", APP, "buy", "--key", "buying-key"]);
    let server = urec.event_server();
    server.post_event(&usage("u", "view", "a"));
    server.post("/events.json", "{");
    let batch =
        json!([usage("u", "buy", "a"), usage("u", "buy", "b"), usage("u", "view", "a"), {}]);
    server.post("/batch/events.json?accessKey=buying-key", batch);
    let metrics = scrape(&server, &server.events_url);
    let refused = |reason| metrics[&format!(r#"urec_events_refused_total{{reason="{reason}"}}"#)];
    assert_eq!(metrics["urec_events_stored_total"], 3.0);
    assert_eq!(["invalid", "forbidden", "unavailable"].map(refused), [2.0, 1.0, 0.0]);
}

/// Sends requests that have the text `secret` wherever a client can put it.
fn send_secrets(server: &Server) {
    let id = server.post_event(&usage("secret-user", "secret-event", "secret-item"));
    server.get(&format!("/events/{id}.json"));
    server.get("/events/secret-id.json");
    server.get("/events.json?accessKey=secret-key&entityId=secret-user");
    server.get("/secret-path");
    Server::send(server.request(Method::from_bytes(b"secret-method").unwrap(), "/events.json"));
    server.query(json!({"secret-key": 1}));
    server.query(json!({"user": "secret-user"}));
    get(server, &server.queries_url, "/profile.json?user=secret-user");
}

#[test]
fn requests_are_counted_by_route_and_no_label_holds_what_a_client_sent() {
    let urec = shop::trained();
    let server = urec.serve();
    send_secrets(&server);
    let [events, queries] =
        [&server.events_url, &server.queries_url].map(|url| scrape(&server, url));
    for (metrics, series) in [
        (&events, requests("GET", "/events/{id}.json", 200)),
        (&events, requests("GET", "/events/{id}.json", 404)),
        (&events, requests("GET", "other", 404)),
        (&events, requests("other", "/events.json", 405)),
        (&queries, requests("POST", "/queries.json", 200)),
        (&queries, requests("POST", "/queries.json", 400)),
    ] {
        assert_eq!(metrics.get(&series), Some(&1.0), "{series} in {metrics:?}");
    }
    let timed = r#"urec_http_request_duration_seconds_count{method="POST",route="/queries.json"}"#;
    assert_eq!(queries[timed], 2.0);
    assert_eq!(events.keys().chain(queries.keys()).find(|series| series.contains("secret")), None);
}

/// Runs `serve` with JSON logs. The function reads the lines that are whole so far.
fn serve_with_json_logs(urec: &Urec) -> (Server, impl Fn() -> Vec<Value>) {
    let mut command = urec.command(&["serve", "--port", "0", "--event-port", "0", "--verbose"]);
    let path = urec.write("log", "");
    let file = std::fs::File::options().append(true).open(&path).unwrap();
    command.args(["--log-format", "json"]).stderr(file);
    let read = move || {
        let text = std::fs::read_to_string(&path).unwrap();
        parse_lines(text.rsplit_once('\n').unwrap_or_default().0)
    };
    (Server::start(command, "serve"), read)
}

/// The id in the reply to a query that came with this one.
fn request_id(server: &Server, sent: &str) -> Option<String> {
    let query = server.client.post(format!("{}/queries.json", server.queries_url));
    let reply = query.header("X-Request-Id", sent).send().unwrap();
    reply.headers().get("X-Request-Id").map(|id| id.to_str().unwrap().into())
}

#[test]
fn each_request_is_logged_as_json_without_keys_or_ids() {
    let urec = shop::trained();
    let (server, log) = serve_with_json_logs(&urec);
    send_secrets(&server);
    let lines = Vec::from_iter(log().into_iter().filter(|line| line["route"].is_string()));
    assert_eq!(lines.len(), 9, "{lines:?}");
    let first =
        json!([lines[0]["level"], lines[0]["method"], lines[0]["route"], lines[0]["status"]]);
    assert_eq!(first, json!(["INFO", "POST", "/events.json", 201]));
    assert!(lines[0]["seconds"].is_f64() && lines[0]["timestamp"].is_string(), "{}", lines[0]);
    let text = json!(log()).to_string();
    assert!(!text.contains("secret") && !text.contains(ACCESS_KEY), "{text}");
}

#[test]
fn a_request_keeps_a_sane_id_and_otherwise_gets_a_new_one() {
    let urec = shop::trained();
    assert_eq!(request_id(&urec.deploy(), "trace-1"), None);
    let (server, log) = serve_with_json_logs(&urec);
    let sent = ["trace-1", "", "two words", "\"quoted\"", &"x".repeat(129)];
    let ids = sent.map(|sent| request_id(&server, sent).unwrap());
    assert_eq!(ids[0], "trace-1");
    assert!(ids[1..].iter().all(|id| id.len() == 32) && ids[1] != ids[2], "{ids:?}");
    let spans = Vec::from_iter(log().iter().filter_map(|line| line.get("span").cloned()));
    assert_eq!(column(&spans, "id"), ids);
}

#[test]
fn warnings_carry_their_requests_id_and_trainings_log_json_too() {
    let urec = Urec::new();
    urec.configure(shop::params());
    let (server, log) = serve_with_json_logs(&urec);
    request_id(&server, "trace-1");
    let of_request =
        Vec::from_iter(log().into_iter().filter(|line| line["span"]["id"] == "trace-1"));
    assert_eq!(column(&of_request, "level"), ["WARN", "INFO"]);
    assert!(of_request[1]["error"].as_str().unwrap().contains("no model yet"));
    eventually("the training logs its failure", || {
        column(&log(), "level").contains(&"ERROR".into())
    });
    assert_eq!(column(&trainings(&urec), "state"), ["failed"]);
}

#[test]
fn the_log_format_comes_from_the_environment_too() {
    let mut urec = Urec::empty();
    for (format, start) in [("json", "{\"timestamp\""), ("", "[ERROR]")] {
        urec.set_env("UREC_LOG_FORMAT", format);
        let log = urec.fails(&["train"]);
        assert!(log.starts_with(start), "{log}");
    }
}
