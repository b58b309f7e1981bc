//! Credentials, TLS, retries and bad answers, against a mock.

use base64::Engine as _;
use serde_json::{Value, json};

use super::mock::{AUTHORITY, Mock, URL, agreeable, refusal};
use crate::shop::{BY_POPULARITY, params};
use crate::support::{Urec, assert_contains};

const USERNAME: &str = "UREC_ELASTICSEARCH_USERNAME";
const PASSWORD: &str = "UREC_ELASTICSEARCH_PASSWORD";
const API_KEY: &str = "UREC_ELASTICSEARCH_API_KEY";
const CA_FILE: &str = "UREC_ELASTICSEARCH_CA_FILE";

type Variables<'a> = &'a [(&'a str, &'a str)];

/// The shop, ready to train into the mock.
fn shop_on(mock: &Mock) -> Urec {
    let mut urec = Urec::new();
    urec.import_shop();
    urec.configure(params(json!({})));
    urec.set_env(URL, &mock.url);
    urec
}

fn trained_shop() -> (Urec, Mock) {
    let mock = Mock::new();
    let urec = shop_on(&mock);
    urec.ok(&["train"]);
    (urec, mock)
}

fn with_env(urec: &mut Urec, variables: Variables<'_>) {
    urec.env = variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
}

fn with_login(mock: &Mock, login: &str) -> String {
    mock.url.replace("://", &format!("://{login}@"))
}

fn base64(text: &str) -> String {
    base64::engine::general_purpose::STANDARD.encode(text)
}

#[test]
fn every_request_carries_the_credentials_however_they_are_given() {
    let mock = Mock::new();
    let mut urec = shop_on(&mock);
    let (basic, key) =
        (format!("Basic {}", base64("ann:p@ss/é")), format!("ApiKey {}", base64("id:key")));
    let cases: [(Variables<'_>, Option<&str>); _] = [
        (&[(URL, &mock.url)], None),
        (&[(URL, &mock.url), (USERNAME, "ann"), (PASSWORD, "p@ss/é")], Some(&basic)),
        (&[(URL, &with_login(&mock, "ann:p%40ss%2Fé"))], Some(&basic)),
        (&[(URL, &with_login(&mock, "ann")), (PASSWORD, "p@ss/é")], Some(&basic)),
        (&[(URL, &mock.url), (API_KEY, "id:key")], Some(&key)),
        (&[(URL, &mock.url), (API_KEY, &format!("{}\n", base64("id:key")))], Some(&key)),
    ];
    for (variables, expected) in cases {
        with_env(&mut urec, variables);
        mock.answer(agreeable);
        urec.ok(&["train"]);
        assert!(!mock.received("/_bulk").is_empty());
        for request in mock.received("/") {
            assert_eq!(request.authorization.as_deref(), expected, "{variables:?}");
        }
    }
}

#[test]
fn unusable_settings_are_refused_before_anything_is_sent() {
    let (mock, mut urec) = (Mock::new(), Urec::empty());
    urec.write("empty.pem", "");
    let address = mock.url.trim_start_matches("http://");
    // Read as a URL, this user and the start of the password are the mock's host and port.
    let unescaped = format!("{}/secret@{address}", mock.url);
    let cases: [(Variables<'_>, &str); _] = [
        (&[(URL, address)], "like http://localhost:9200"),
        (&[(URL, &unescaped)], "Percent-encode"),
        (&[(URL, &mock.url), (PASSWORD, "secret")], USERNAME),
        (&[(URL, &mock.url), (USERNAME, "ann"), (API_KEY, "secret")], "not both"),
        (&[(URL, &mock.url), (API_KEY, "secret\u{7}key")], "API key"),
        (&[(URL, &mock.url), (CA_FILE, "missing.pem")], "missing.pem"),
        (&[(URL, &mock.url), (CA_FILE, "empty.pem")], "empty.pem"),
        (&[(URL, &mock.url), ("UREC_ELASTICSEARCH_SHARDS", "0")], "from 1 to 1024"),
        (&[(URL, &mock.url), ("UREC_ELASTICSEARCH_REPLICAS", "two")], "REPLICAS is \"two\""),
    ];
    for (variables, part) in cases {
        with_env(&mut urec, variables);
        let message = urec.fails(&["status"]);
        assert!(message.contains(part) && !message.contains("secret"), "{message}");
    }
    assert!(mock.received("/").is_empty());
}

#[test]
fn no_output_holds_a_password_or_a_key() {
    let (mut urec, mock) = trained_shop();
    let logins: [Variables<'_>; _] = [
        &[(URL, &with_login(&mock, "ann:secret"))],
        &[(URL, &mock.url), (USERNAME, "ann"), (PASSWORD, "secret")],
        &[(URL, &mock.url), (API_KEY, "ann:secret")],
    ];
    for variables in logins {
        with_env(&mut urec, variables);
        mock.answer(agreeable);
        let server = urec.deploy();
        let mut output =
            format!("{:?}", [urec.run(&["train", "--help"]), urec.run(&["status", "--verbose"])]);
        for (answer, advice) in [(None, URL), (refusal(401, "who are you"), PASSWORD)] {
            mock.answer(move |_| answer.clone());
            let failures = [server.query("{}").1.to_string(), urec.fails(&["train", "--verbose"])];
            failures.iter().for_each(|failure| assert_contains(failure, &[advice]));
            output += &failures.concat();
        }
        mock.answer_at("/_bulk", |_, _| refusal(403, "read only"));
        output += &(urec.fails(&["train", "--verbose"]) + &urec.ok(&["models", "--json"]));
        assert!(!output.contains("secret") && !output.contains(&base64("ann:secret")), "{output}");
    }
}

#[test]
fn a_private_authority_is_trusted_only_when_its_file_is_named() {
    let mock = Mock::with_tls();
    let mut urec = shop_on(&mock);
    assert_contains(&urec.fails(&["train"]), &["not trusted", CA_FILE]);
    assert!(mock.received("/").is_empty());
    assert_contains(&urec.ok(&["models"]), &["failed", "not trusted"]);

    urec.write("authority.pem", AUTHORITY.replace('\n', "\r\n"));
    urec.set_env(CA_FILE, "authority.pem");
    urec.ok(&["train"]);
    assert_eq!(mock.received("/_bulk")[0].bulk_ids().len(), BY_POPULARITY.len());
}

#[test]
fn old_servers_are_refused_by_name() {
    let mock = Mock::new();
    let urec = shop_on(&mock);
    for (distribution, number, name, is_supported) in [
        (None, "5.6.9", "Elasticsearch 5.6.9", false),
        (None, "7.9.3", "Elasticsearch 7.9.3", false),
        (None, "7.17.0", "Elasticsearch 7.17.0", true),
        (None, "9.1.0-SNAPSHOT", "Elasticsearch 9.1.0-SNAPSHOT", true),
        (Some("opensearch"), "1.3.20", "OpenSearch 1.3.20", false),
        (Some("opensearch"), "2.0.0", "OpenSearch 2.0.0", true),
    ] {
        let about = json!({"version": {"number": number, "distribution": distribution}});
        mock.answer(move |_| Some((200, about.clone())));
        if is_supported {
            assert_contains(&urec.ok(&["status"]), &[name]);
        } else {
            assert_contains(&urec.fails(&["train"]), &[name, "7.17 or later"]);
            assert_eq!(mock.received("/").len(), 1);
        }
    }
    mock.answer(|_| Some((200, json!({"hello": "world"}))));
    assert_contains(&urec.fails(&["train"]), &["not Elasticsearch"]);
}

#[test]
fn a_path_in_the_url_prefixes_every_request() {
    let (mut urec, mock) = trained_shop();
    urec.set_env(URL, &format!("{}/behind/proxy", mock.url));
    mock.answer(agreeable);
    urec.predict(json!({}));
    assert_eq!(mock.received("/behind/proxy/urec-").len(), mock.received("/").len());
}

#[test]
fn a_node_that_is_down_is_passed_over() {
    let (up, down) = (Mock::new(), Mock::new());
    down.answer(|_| None);
    let mut urec = Urec::empty();
    urec.set_env(URL, &format!("{}, {}", down.url, up.url));
    assert_contains(&urec.ok(&["status"]), &["Elasticsearch 8.15.0"]);
    assert_eq!(down.received("/").len(), 1);
}

#[test]
fn a_node_that_hangs_fails_no_query_and_gets_few() {
    let (mut urec, up) = trained_shop();
    let hanging = Mock::new();
    urec.set_env(URL, &format!("{}, {}", hanging.url, up.url));
    let server = urec.deploy();
    hanging.answer(|_| {
        loop {
            std::thread::park()
        }
    });
    for _ in 0..20 {
        assert_eq!(server.query("{}").0, 200);
    }
    assert!((1..10).contains(&hanging.received("/").len()));
}

#[test]
fn passing_failures_are_retried_and_others_are_not() {
    let mock = Mock::new();
    let urec = shop_on(&mock);
    let troubles = [refusal(429, "busy"), refusal(503, "starting"), None];
    mock.answer_at("/_bulk", move |request, attempt| {
        troubles.get(attempt).cloned().unwrap_or_else(|| agreeable(request))
    });
    urec.ok(&["train"]);
    assert_eq!(mock.received("/_bulk").len(), 4);

    mock.answer_at("/_bulk", |_, _| refusal(400, "malformed"));
    assert_contains(&urec.fails(&["train"]), &["400", "mock_exception: malformed"]);
    assert_eq!(mock.received("/_bulk").len(), 1);
}

#[test]
fn a_slow_refusal_is_retried_too() {
    let (urec, mock) = trained_shop();
    mock.answer_at("/_search", |request, attempt| {
        if attempt > 0 {
            return agreeable(request);
        }
        // Longer than all of a query's pauses together.
        std::thread::sleep(std::time::Duration::from_millis(400));
        refusal(429, "busy")
    });
    assert_eq!(urec.predict(json!({})), json!({"itemScores": []}));
}

#[test]
fn only_the_rejected_documents_of_a_bulk_are_sent_again() {
    let mock = Mock::new();
    let urec = shop_on(&mock);
    mock.answer_at("/_bulk", |request, attempt| {
        request.bulk_answer(|id| match (id, attempt) {
            ("lamp", 0) | ("mug", 0 | 1) => 429,
            ("tent", 0) => 409,
            _ => 201,
        })
    });
    urec.ok(&["train"]);
    let resent: Vec<_> = mock.received("/_bulk")[1..].iter().map(|bulk| bulk.bulk_ids()).collect();
    assert_eq!(resent, [&["lamp", "mug"][..], &["mug"]]);
}

#[test]
fn a_failed_document_fails_the_training_and_its_index_is_removed() {
    let (urec, mock) = trained_shop();
    let failures = [(Some(400), "mock_exception: not mug"), (None, "leaves out some documents")];
    for (status, message) in failures {
        mock.answer_at("/_bulk", move |request, _| match status {
            Some(status) => request.bulk_answer(|id| if id == "mug" { status } else { 201 }),
            None => Some((200, json!({"items": []}))),
        });
        assert_contains(&urec.fails(&["train"]), &[message]);
        let trainings = urec.trainings();
        assert_eq!(
            [&trainings[0]["state"], &trainings[trainings.len() - 1]["state"]],
            ["failed", "serving"]
        );
        let deletes: Vec<_> =
            mock.received("/").into_iter().filter(|r| r.method == "DELETE").collect();
        assert!(
            matches!(&deletes[..], [only] if only.path.ends_with(trainings[0]["id"].as_str().unwrap()))
        );
    }
}

#[test]
fn a_search_without_a_whole_answer_is_a_503_until_the_cluster_is_back() {
    let (urec, mock) = trained_shop();
    let server = urec.deploy();
    let found = |timed_out: bool, failed: usize, sort: Value| {
        let hits = json!({"hits": [{"sort": sort}]});
        Some((200, json!({"timed_out": timed_out, "_shards": {"failed": failed}, "hits": hits})))
    };
    let mug = || json!([1.0, "-Infinity", "mug"]);
    for (answer, cause) in [
        (None, "cannot reach Elasticsearch"),
        (refusal(429, "busy"), "busy"),
        (refusal(404, "no such index"), "no such index"),
        (found(true, 0, mug()), "timed out"),
        (found(false, 1, mug()), "shards"),
        (found(false, 0, json!([])), "lacks some of its values"),
        (Some((200, json!("<html>"))), "incomplete"),
    ] {
        mock.answer_at("/_search", move |_, _| answer.clone());
        let (status, reply) = server.query("{}");
        assert_eq!(status, 503, "{reply}");
        assert_contains(reply["message"].as_str().unwrap(), &[cause]);
        let ready = server.client.get(format!("{}/health/ready", server.queries_url));
        assert_eq!(ready.send().unwrap().status(), 503, "{cause}");
    }
    mock.answer_at("/_search", move |_, _| found(false, 0, mug()));
    assert_eq!(server.recommend(json!({})), ["mug"]);
}

#[test]
fn an_item_that_cannot_be_read_is_not_taken_for_an_unknown_one() {
    let (urec, mock) = trained_shop();
    let server = urec.deploy();
    for docs in [json!([{"error": {"type": "no_shard", "reason": "it is moving"}}]), json!([])] {
        mock.answer_at("/_mget", move |_, _| Some((200, json!({"docs": docs}))));
        assert_eq!(server.query(json!({"item": "mug"})).0, 503);
    }
}
