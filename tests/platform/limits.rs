//! Each limit, just inside and just past, with memory and processor time capped.

use std::process::Command;

use serde_json::{Value, json};
use urec::base::limits::*;

use crate::shop::{self, assert_refused, events_without};
use crate::support::{APP, Finished, Server, Urec, assert_contains, item_change, usage};

/// Address space counts, so the cap leaves room for what the allocator reserves.
fn capped(urec: &Urec, args: &[&str]) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args([
        "-c",
        r#"ulimit -v 4000000 && ulimit -t 120 && exec "$@""#,
        "sh",
        env!("CARGO_BIN_EXE_urec"),
    ]);
    shell.args(args).current_dir(urec.folder()).env_clear().env("UREC_HOME", urec.home());
    shell
}

fn run(urec: &Urec, args: &[&str]) -> Finished {
    let output = capped(urec, args).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Finished {
        code: output.status.code(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

fn serve(urec: &Urec) -> Server {
    Server::start(capped(urec, &["serve", "--port", "0", "--event-port", "0"]), "serve")
}

#[track_caller]
fn assert_limit(limit: usize, send: impl Fn(usize) -> (u16, Value)) {
    let (status, reply) = send(limit);
    assert!(matches!(status, 200 | 201), "{status}: {reply}");
    assert_refused(send(limit + 1), 400, &[&limit.to_string()]);
}

#[track_caller]
fn assert_command_limit(limit: usize, run: impl Fn(usize) -> Finished) {
    run(limit).success();
    assert_contains(&run(limit + 1).failure(), &[&limit.to_string()]);
}

fn names(count: usize) -> Vec<String> {
    (0..count).map(|n| format!("n{n}")).collect()
}

/// The JSON object, with white space inside that brings it to `length` bytes.
fn padded(object: &Value, length: usize) -> String {
    let text = object.to_string();
    format!("{{{}{}", " ".repeat(length - text.len()), &text[1..])
}

#[test]
fn events_are_taken_up_to_each_limit() {
    let urec = shop::trained();
    let server = serve(&urec);
    for field in
        ["event", "entityType", "entityId", "targetEntityType", "targetEntityId", "eventId", "prId"]
    {
        assert_limit(ID_BYTES, |length| {
            let mut event = usage("u", "buy", "a");
            event[field] = format!("é{}", "x".repeat(length - 2)).into();
            server.post("/events.json", event)
        });
    }
    assert_limit(NESTING, |depth| {
        let nested = (1..depth).fold(json!(0), |inner, _| json!([inner]));
        server.post("/events.json", item_change("$set", "a", json!({"nested": nested})))
    });
    assert_limit(BATCH_EVENTS, |count| {
        server.post("/batch/events.json", json!(vec![usage("u", "buy", "a"); count]))
    });
    assert_limit(LISTED_EVENTS, |limit| server.get(&format!("/events.json?limit={limit}")));
    run(&urec, &["train"]).success();
}

#[test]
fn queries_are_answered_up_to_each_limit() {
    let urec = shop::trained();
    let server = serve(&urec);
    let rule =
        |values: usize, bias: f64| json!({"name": "colour", "values": names(values), "bias": bias});
    for key in ["user", "item"] {
        assert_limit(ID_BYTES, |length| server.query(json!({key: "x".repeat(length)})));
    }
    assert_limit(PAGE_END, |num| server.query(json!({"num": num})));
    assert_limit(PAGE_END, |end| server.query(json!({"from": end - 1, "num": 1})));
    for key in ["itemSet", "blacklistItems"] {
        assert_limit(LIST_LENGTH, |length| server.query(json!({key: names(length)})));
    }
    assert_limit(LIST_LENGTH, |length| server.query(json!({"fields": [rule(length, -1.0)]})));
    assert_limit(RULES, |count| server.query(json!({"fields": vec![rule(1, 1.1); count]})));
    for (inside, past) in [(BIAS, BIAS * 1.01), (BIAS.recip(), BIAS.recip() * 0.99)] {
        let reply =
            server.query(json!({"user": "u3", "userBias": inside, "fields": [rule(1, inside)]})).1;
        assert!(reply["itemScores"][0]["score"].as_f64().unwrap() > 0.0, "{reply}");
        assert_refused(server.query(json!({"userBias": past})), 400, &["userBias", "limit"]);
        assert_refused(
            server.query(json!({"fields": vec![rule(1, past.sqrt()); 2]})),
            400,
            &["multiplied"],
        );
    }
}

#[test]
fn terms_past_the_limit_are_left_out_but_their_items_stay_excluded() {
    let urec = shop::trained();
    let server = serve(&urec);
    for length in [PLAN_TERMS, PLAN_TERMS + 1] {
        let set = [vec!["a".to_owned()], names(length - 2), vec!["c".to_owned()]].concat();
        assert_eq!(server.recommend(json!({"itemSet": set})), ["b"]);
    }
}

#[test]
fn a_body_past_the_limit_is_refused_before_it_is_sent() {
    use std::io::{BufRead, BufReader, Write};
    let urec = shop::trained();
    let server = serve(&urec);
    assert_eq!(server.post("/events.json", padded(&usage("u", "buy", "a"), BODY_BYTES)).0, 201);
    assert_eq!(server.query(padded(&json!({}), BODY_BYTES)).0, 200);
    let past = BODY_BYTES + 1;
    let declared = format!("Content-Length: {past}\r\n\r\n");
    let chunked = format!("Transfer-Encoding: chunked\r\n\r\n{past:x}\r\n{}", " ".repeat(past));
    for (url, path) in [
        (&server.events_url, "events"),
        (&server.events_url, "batch/events"),
        (&server.queries_url, "queries"),
    ] {
        for rest in [&declared, &chunked] {
            let mut stream =
                std::net::TcpStream::connect(url.trim_start_matches("http://")).unwrap();
            let key = crate::support::ACCESS_KEY;
            write!(stream, "POST /{path}.json?accessKey={key} HTTP/1.1\r\nHost: urec\r\nContent-Type: application/json\r\n{rest}").unwrap();
            assert_contains(&BufReader::new(stream).lines().next().unwrap().unwrap(), &[" 413 "]);
        }
    }
}

#[test]
fn the_largest_event_survives_export_and_import() {
    let (urec, copy) = (Urec::new(), Urec::new());
    let with_text = |length| item_change("$set", "a", json!({"text": "x".repeat(length)}));
    let server = Server::start(capped(&urec, &["eventserver", "--port", "0"]), "eventserver");
    server.post_event(&with_text(BODY_BYTES - with_text(0).to_string().len()));
    copy.import_events(&urec.export());
    assert!(events_without(&copy, &["creationTime"]) == events_without(&urec, &["creationTime"]));
    assert_command_limit(BODY_BYTES, |length| {
        urec.write("log", with_text(length - r#"{"text":""}"#.len()).to_string());
        run(&urec, &["import", "--app", APP, "--input", "log"])
    });
}

#[test]
fn files_are_read_up_to_each_limit() {
    let urec = shop::trained();
    let import = |text: String| {
        urec.write("log", text);
        run(&urec, &["import", "--app", APP, "--input", "log"])
    };
    assert_command_limit(ID_BYTES, |length| {
        import(format!("user,event,item\nu,buy,{}\n", "x".repeat(length)))
    });
    assert_command_limit(LINE_BYTES, |length| {
        import(padded(&usage("u", "buy", "a"), length) + "\r\n")
    });
    assert_command_limit(LINE_BYTES, |length| {
        import(format!("user,event,item\r\nu,buy,{}a\r\n", " ".repeat(length - 7)))
    });
    assert_contains(
        &run(&urec, &["import", "--app", APP, "--input", "/dev/zero"]).failure(),
        &["Nothing was imported"],
    );
    assert_command_limit(BODY_BYTES, |length| {
        urec.write("queries", padded(&json!({}), length) + "\r\n");
        run(&urec, &["batchpredict", "--input", "queries", "--output", "-"])
    });
}

#[test]
fn engines_train_up_to_each_limit() {
    let urec = shop::trained();
    let train = |params| {
        urec.configure(params);
        run(&urec, &["train"])
    };
    assert_command_limit(INDICATORS, |count| {
        train(json!({"eventNames": ([vec!["buy".into()], names(count - 1)].concat())}))
    });
    assert_command_limit(RANKINGS, |count| {
        train(json!({"eventNames": ["buy"], "rankings": vec![json!({"type": "hot"}); count]}))
    });
    assert_command_limit(PAGE_END, |num| train(json!({"eventNames": ["buy"], "num": num})));
}

#[test]
#[ignore = "lists a million events, which is slow in a debug build"]
fn all_events_are_listed_up_to_the_limit() {
    let urec = Urec::new();
    urec.import(format!("user,event,item\nu,view,a\n{}", "u,buy,a\n".repeat(LISTED_EVENTS)));
    let server = Server::start(capped(&urec, &["eventserver", "--port", "0"]), "eventserver");
    let request = server.request(reqwest::Method::GET, "/events.json?limit=-1&event=buy");
    let listed: Vec<serde::de::IgnoredAny> =
        request.timeout(std::time::Duration::from_secs(300)).send().unwrap().json().unwrap();
    assert_eq!(listed.len(), LISTED_EVENTS);
    assert_refused(server.get("/events.json?limit=-1"), 400, &["urec export"]);
}
