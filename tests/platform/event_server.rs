//! The event server's routes, statuses and bodies.

use reqwest::Method;
use serde_json::{Value, json};

use crate::shop::{assert_refused, column};
use crate::support::database::also_on_postgresql;
use crate::support::{ACCESS_KEY, APP, Server, Urec, at, item_change, usage};

also_on_postgresql!(
    an_event_comes_back_in_the_apis_form_until_it_is_deleted,
    listing_filters_orders_and_limits,
    a_batch_answers_for_each_event_in_order,
    a_limited_key_reaches_only_its_events_until_it_is_deleted,
    channels_and_apps_keep_their_events_apart,
    basic_authentication_takes_the_key_as_user_name_and_ignores_the_channel,
    events_acknowledged_by_two_servers_at_once_survive_a_kill,
);

fn message(status: u16, text: &str) -> (u16, Value) {
    (status, json!({"message": text}))
}

#[track_caller]
fn listed_items(server: &Server, parameters: &str) -> Vec<String> {
    let (status, events) = server.get(&format!("/events.json?{parameters}"));
    assert_eq!(status, 200, "{parameters}: {events}");
    column(events.as_array().unwrap(), "targetEntityId")
}

#[test]
fn only_the_status_and_plugin_routes_need_no_key() {
    let urec = Urec::new();
    let server = urec.event_server();
    let get = |path: &str| Server::send(server.client.get(format!("{}{path}", server.events_url)));
    assert!(server.events_url.starts_with("http://127.0.0.1:"));
    assert_eq!(get("/?"), (200, json!({"status": "alive"})));
    let plugins = json!({"plugins": {"inputblockers": {}, "inputsniffers": {}}});
    assert_eq!(get("/plugins.json"), (200, plugins));
    assert_eq!(get("/webhooks/other.json"), message(404, "Not Found"));
    for (method, path) in [
        (Method::POST, "/events.json"),
        (Method::GET, "/events.json"),
        (Method::POST, "/batch/events.json"),
        (Method::GET, "/events/x.json"),
        (Method::DELETE, "/events/x.json"),
        (Method::GET, "/stats.json"),
    ] {
        let request =
            || server.client.request(method.clone(), format!("{}{path}", server.events_url));
        assert_eq!(Server::send(request()), message(401, "Missing accessKey."));
        let wrong = request().query(&[("accessKey", "wrong")]);
        assert_eq!(Server::send(wrong), message(401, "Invalid accessKey."));
    }
}

#[test]
fn an_event_comes_back_in_the_apis_form_until_it_is_deleted() {
    let urec = Urec::new();
    let server = urec.event_server();
    let id = server.post_event(&json!({
        "prId": "p", "eventTime": "2024-03-05T10:20:30.1009-0700", "targetEntityId": 7,
        "targetEntityType": "item", "entityId": "007", "entityType": "user", "event": "buy",
        "properties": null, "creationTime": "2000-01-01T00:00:00Z", "unknown": true,
    }));
    assert!(id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit()), "{id}");
    let path = format!("/events/{id}.json");
    let (status, event) = server.get(&path);
    let expected = json!({
        "eventId": id, "event": "buy", "entityType": "user", "entityId": "007",
        "targetEntityType": "item", "targetEntityId": "7", "properties": {},
        "eventTime": "2024-03-05T10:20:30.100-07:00", "prId": "p", "creationTime": event["creationTime"],
    });
    assert_eq!((status, event.to_string()), (200, expected.to_string()));
    assert!(event["creationTime"].as_str() > Some("2025"));
    assert_eq!(server.delete(&path), message(200, "Found"));
    for reply in [server.get(&path), server.delete(&path), server.get("/events.json")] {
        assert_eq!(reply, message(404, "Not Found"));
    }
}

#[test]
fn times_keep_their_senders_offset() {
    let urec = Urec::new();
    let server = urec.event_server();
    for (sent, kept) in [
        ("Z", ".000Z"),
        (".123+0000", ".123Z"),
        ("+02", ".000+02:00"),
        (".123456789+05:30", ".123+05:30"),
        (".5-0030", ".500-00:30"),
    ] {
        let id =
            server.post_event(&at(&format!("1969-03-05T10:20:30{sent}"), usage("u", "buy", "a")));
        let event = server.get(&format!("/events/{id}.json")).1;
        assert_eq!(event["eventTime"], format!("1969-03-05T10:20:30{kept}"));
    }
}

#[test]
fn an_invalid_event_is_refused_naming_its_field() {
    let urec = Urec::new();
    let server = urec.event_server();
    for (field, value) in [
        ("event", json!(null)),
        ("event", json!("$other")),
        ("event", json!("pio_x")),
        ("entityType", json!("$user")),
        ("entityId", json!("")),
        ("entityId", json!(true)),
        ("entityId", json!(["u"])),
        ("targetEntityType", json!("pio_item")),
        ("targetEntityId", json!(null)),
        ("properties", json!([1])),
        ("properties", json!({"pio_x": 1})),
        ("eventTime", json!("2024-03-05T10:20:30")),
        ("eventTime", json!("2024-03-05")),
        ("eventTime", json!("2024-02-30T10:20:30Z")),
        ("eventId", json!("")),
    ] {
        let mut event = usage("u", "buy", "a");
        event[field] = value;
        assert_refused(server.post("/events.json", event), 400, &[field]);
    }
    assert_refused(server.post("/events.json", usage("u", "$set", "a")), 400, &["no target"]);
    let unset = item_change("$unset", "a", json!({}));
    assert_refused(server.post("/events.json", unset), 400, &["at least one property"]);
    assert_refused(server.post("/events.json", r#"{"a":1 "b":2}"#), 400, &["not valid JSON"]);
    let untyped =
        server.request(Method::POST, "/events.json").body(usage("u", "buy", "a").to_string());
    assert_refused(Server::send(untyped), 415, &["application/json"]);
    assert_eq!(urec.export(), [] as [Value; 0]);
}

#[test]
fn listing_filters_orders_and_limits() {
    let urec = Urec::new();
    let day = |day: u32, event| at(&format!("2024-03-{day:02}T00:00:00Z"), event);
    urec.import_events(&[day(3, usage("ann", "buy", "c")), day(1, usage("ann", "view", "a"))]);
    let server = urec.event_server();
    server.post_event(&day(2, usage("bob", "buy", "b")));
    server.post_event(&day(3, usage("ann", "buy", "d")));
    for (parameters, expected) in [
        ("reversed=False", "abcd"),
        ("limit=2", "ab"),
        ("startTime=2024-03-02T00:00:00Z&untilTime=2024-03-03T00:00:00Z", "b"),
        ("startTime=2024-03-02T02:00:00.001+02:00", "cd"),
        ("entityId=ann", "acd"),
        ("event=buy", "bcd"),
        ("targetEntityType=item&targetEntityId=c", "c"),
        ("entityType=user&entityId=ann&reversed=True&limit=2", "dc"),
    ] {
        assert_eq!(listed_items(&server, parameters).concat(), expected, "{parameters}");
    }
    assert_eq!(server.get("/events.json?entityType=item"), message(404, "Not Found"));
    for (name, value) in [("startTime", "today"), ("reversed", "true"), ("limit", "-2")] {
        assert_refused(server.get(&format!("/events.json?{name}={value}")), 400, &[name]);
    }
    urec.import_events(&vec![usage("cat", "buy", "e"); 20]);
    assert_eq!(listed_items(&server, "").len(), 20);
    assert_eq!(listed_items(&server, "limit=-1").len(), 24);
}

#[test]
fn a_batch_answers_for_each_event_in_order() {
    let urec = Urec::new();
    urec.ok(&["accesskey", "new", "--key", "buyer", APP, "buy"]);
    let server = urec.event_server();
    let batch = json!([usage("u", "buy", "a"), 7, usage("u", "view", "b"), usage("u", "buy", "c")]);
    let (status, entries) = server.post("/batch/events.json?accessKey=buyer", batch);
    assert_eq!((status, &entries[1]["status"]), (200, &json!(400)));
    assert_eq!(entries[2], json!({"status": 403, "message": "view events are not allowed"}));
    for (entry, item) in [(&entries[0], "a"), (&entries[3], "c")] {
        let path = format!("/events/{}.json", entry["eventId"].as_str().unwrap());
        assert_eq!(entry["status"], 201);
        assert_eq!(server.get(&path).1["targetEntityId"], item);
    }
    assert_eq!(server.post("/batch/events.json", "[]"), (200, json!([])));
    assert_refused(server.post("/batch/events.json", "{}"), 400, &["list"]);
}

#[test]
fn a_limited_key_reaches_only_its_events_until_it_is_deleted() {
    let urec = Urec::new();
    let server = urec.event_server();
    urec.ok(&["accesskey", "new", "--key", "viewer", APP, "view"]);
    let bought =
        format!("/events/{}.json?accessKey=viewer", server.post_event(&usage("u", "buy", "a")));
    let post = |event| server.post("/events.json?accessKey=viewer", usage("u", event, "b"));
    assert_eq!(post("buy"), message(403, "buy events are not allowed"));
    assert_eq!(post("view").0, 201);
    assert_eq!(listed_items(&server, "accessKey=viewer"), ["b"]);
    assert_eq!(server.get("/events.json?accessKey=viewer&event=buy").0, 404);
    assert_eq!((server.get(&bought).0, server.delete(&bought).0), (404, 404));
    urec.ok(&["accesskey", "delete", "viewer"]);
    assert_eq!(post("view"), message(401, "Invalid accessKey."));
    assert_eq!(listed_items(&server, ""), ["a", "b"]);
}

#[test]
fn channels_and_apps_keep_their_events_apart() {
    let urec = Urec::new();
    urec.ok(&["app", "channel-new", APP, "web"]);
    urec.ok(&["app", "new", "other", "--access-key", "other-key"]);
    let server = urec.event_server();
    let id = server.post_event(&usage("u", "buy", "a"));
    for (place, item) in [("channel=web", "b"), ("accessKey=other-key", "c")] {
        assert_eq!(server.post(&format!("/events.json?{place}"), usage("u", "buy", item)).0, 201);
        assert_eq!(listed_items(&server, place), [item]);
        assert_eq!(server.delete(&format!("/events/{id}.json?{place}")).0, 404);
    }
    assert_eq!(listed_items(&server, ""), ["a"]);
    let foreign = server.get("/events.json?accessKey=other-key&channel=web");
    assert_eq!(foreign, message(401, "Invalid channel 'web'."));
}

#[test]
fn basic_authentication_takes_the_key_as_user_name_and_ignores_the_channel() {
    let urec = Urec::new();
    let server = urec.event_server();
    let post = |key| {
        let request = server.client.post(format!("{}/events.json?channel=none", server.events_url));
        Server::send(request.basic_auth(key, Some("")).json(&usage("u", "buy", "a"))).0
    };
    assert_eq!((post(ACCESS_KEY), post("wrong")), (201, 401));
    assert_eq!(listed_items(&server, ""), ["a"]);
}

#[test]
fn a_bearer_token_goes_with_a_channel() {
    let urec = Urec::new();
    urec.ok(&["app", "channel-new", APP, "staging"]);
    let server = urec.event_server();
    let request = server.client.post(format!("{}/events.json?channel=staging", server.events_url));
    assert_eq!(Server::send(request.bearer_auth(ACCESS_KEY).json(&usage("u", "buy", "a"))).0, 201);
    assert_eq!(listed_items(&server, "channel=staging"), ["a"]);
    assert_eq!(server.get("/events.json").0, 404);
}

#[test]
fn stats_count_an_apps_own_events_when_asked_for() {
    let urec = Urec::new();
    urec.ok(&["app", "new", "other", "--access-key", "other-key"]);
    assert_refused(urec.event_server().get("/stats.json"), 404, &["--stats"]);
    let server = urec.start(&["eventserver", "--port", "0", "--stats"]);
    server.post("/batch/events.json", json!([usage("u", "buy", "a"), usage("v", "buy", "b")]));
    server.post("/events.json?accessKey=other-key", usage("u", "view", "a"));
    let stats = server.get("/stats.json").1;
    let key = json!({"entityType": "user", "targetEntityType": "item", "event": "buy"});
    assert_eq!(stats["longLive"]["basic"], json!([{"key": key, "value": 2}]));
    assert_eq!(stats["longLive"]["statusCode"][0]["value"], 2);
    assert_eq!(stats["prevHour"]["endTime"].as_str().unwrap(), stats["currentHour"]["startTime"]);
}

#[test]
fn events_acknowledged_by_two_servers_at_once_survive_a_kill() {
    let urec = Urec::new();
    let servers = [urec.event_server(), urec.event_server()];
    let send = |server: &Server| [(); 25].map(|()| server.post_event(&usage("u", "buy", "a")));
    let mut acknowledged = std::thread::scope(|scope| {
        let senders =
            [0, 1, 0, 1].map(|n| &servers[n]).map(|server| scope.spawn(move || send(server)));
        senders.map(|sender| sender.join().unwrap()).concat()
    });
    drop(servers);
    let mut stored = column(&urec.export(), "eventId");
    acknowledged.sort();
    stored.sort();
    assert_eq!(stored, acknowledged);
}
