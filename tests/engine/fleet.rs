//! Two event servers and two query servers that share PostgreSQL, and no folder.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

use crate::shop::{BY_POPULARITY, params, rule};
use crate::support::database::on_postgresql;
use crate::support::relay::{Outage, Relay};
use crate::support::{Server, Urec, eventually, item_change, items, usage};

/// Makes a test of each function for each index.
macro_rules! on_each_index {
    ($($test:ident),+ $(,)?) => {
        mod postgresql {
            $(#[test]
            #[ignore = "needs the server at UREC_TEST_DATABASE_URL"]
            fn $test() {
                super::$test(super::Trainer::new(super::Urec::new));
            })+
        }

        mod elasticsearch {
            $(#[test]
            #[ignore = "needs UREC_TEST_DATABASE_URL and UREC_TEST_ELASTICSEARCH_URL"]
            fn $test() {
                super::$test(super::Trainer::new(super::Urec::on_elasticsearch));
            })+
        }
    };
}

on_each_index!(
    killing_any_server_loses_no_acknowledged_event_and_fails_no_request_to_the_others,
    all_servers_follow_events_item_changes_models_and_rollbacks,
    one_admin_key_opens_every_query_server,
    a_training_waits_for_that_of_another_host_until_it_is_killed,
    requests_that_need_postgresql_get_503_until_it_is_back,
);

const DATABASE_URL: &str = "UREC_DATABASE_URL";
const CLUSTER_URL: &str = "UREC_ELASTICSEARCH_URL";
/// Clients of each server, more than it has threads on a small machine.
const CLIENTS: usize = 4;

/// The host that has imported and trained the shop. It runs no server.
struct Trainer(Urec);

impl Trainer {
    fn new(with_index: fn() -> Urec) -> Self {
        let urec = on_postgresql(with_index);
        urec.train_shop(json!({}));
        Self(urec)
    }

    fn start_fleet(&self) -> Fleet {
        let hosts = std::array::from_fn(|_| self.0.on_another_host());
        let [a, b, c, d] = &hosts;
        Fleet { events: [a, b].map(Urec::event_server), queries: [c, d].map(Urec::deploy), hosts }
    }

    /// Sends later connections to the server in this variable through a relay.
    fn relay(&mut self, variable: &str) -> Relay {
        let relay = Relay::to(&self.0.env.iter().rfind(|(name, _)| name == variable).unwrap().1);
        self.0.set_env(variable, &relay.url);
        relay
    }
}

struct Fleet {
    events: [Server; 2],
    queries: [Server; 2],
    hosts: [Urec; 4],
}

impl Fleet {
    #[track_caller]
    fn await_list(&self, query: Value, expected: &[&str]) {
        for server in &self.queries {
            eventually(
                "every server gives the list",
                || matches!(server.query(&query), (200, reply) if items(&reply) == expected),
            );
        }
    }

    /// After an outage, everything works as before, and the servers follow changes again.
    fn assert_recovers(&self, trainer: &Trainer) {
        for server in &self.events {
            let sold_out = item_change("$delete", "kettle", json!({}));
            eventually("events are taken", || server.post("/events.json", &sold_out).0 == 201);
        }
        self.await_list(json!({"user": "stranger"}), &BY_POPULARITY[1..]);
        trainer.0.train(params(json!({"num": 1})));
        self.await_list(json!({"user": "stranger"}), &["tent"]);
    }
}

fn query(server: &Server, query: Value) -> RequestBuilder {
    server.client.post(format!("{}/queries.json", server.queries_url)).json(&query)
}

fn view(server: &Server, user: &str) -> RequestBuilder {
    server.request(Method::POST, "/events.json").json(&usage(user, "view", "trail-map"))
}

/// Sends each request many times at once. The client gives up on one that hangs.
#[track_caller]
fn assert_statuses(expected: Vec<(RequestBuilder, u16)>) {
    std::thread::scope(|scope| {
        for (request, expected) in &expected {
            for request in std::iter::repeat_with(|| request.try_clone().unwrap()).take(3 * CLIENTS)
            {
                scope.spawn(move || {
                    let (status, reply) = Server::send(request);
                    assert_eq!(status, *expected, "{reply}");
                });
            }
        }
    });
}

/// The clients of one server.
#[derive(Default)]
struct Load {
    answers: AtomicUsize,
    may_fail: AtomicBool,
}

impl Load {
    /// Sends requests until the server is killed or `stop` is set, and returns the replies.
    fn run(&self, stop: &AtomicBool, request: impl Fn(usize) -> RequestBuilder) -> Vec<Value> {
        let mut replies = Vec::new();
        while !stop.load(SeqCst) {
            let response = request(replies.len()).send().and_then(|r| r.error_for_status());
            match response.and_then(|response| response.json()) {
                Ok(reply) => replies.push(reply),
                Err(error) if error.status().is_none() && self.may_fail.load(SeqCst) => break,
                Err(error) => panic!("{error:?}"),
            }
            self.answers.fetch_add(1, SeqCst);
        }
        replies
    }

    fn await_more_answers(&self) {
        let wanted = self.answers.load(SeqCst) + 40;
        eventually("the server answers", || self.answers.load(SeqCst) > wanted);
    }
}

/// Sets the flag even if the test panics, so that its clients end.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

fn killing_any_server_loses_no_acknowledged_event_and_fails_no_request_to_the_others(
    trainer: Trainer,
) {
    let (asked, mut acknowledged) = (json!({"user": "browser"}), Vec::new());
    let answer = trainer.0.predict(asked.clone());
    for victim in 0..4 {
        let (fleet, stop) = (trainer.start_fleet(), AtomicBool::new(false));
        let servers: Vec<_> = fleet.events.iter().chain(&fleet.queries).collect();
        let loads: [Load; 4] = Default::default();
        std::thread::scope(|scope| {
            let (stopper, mut clients) = (SetOnDrop(&stop), Vec::new());
            for (&server, load) in servers.iter().zip(&loads).cycle().take(4 * CLIENTS) {
                // Few users, so that the event servers write to the same rows.
                let request = |n| match server.queries_url.as_str() {
                    "" => view(server, &format!("user{}", n % 5)),
                    _ => query(server, asked.clone()),
                };
                let stop = &stop;
                clients.push(scope.spawn(move || load.run(stop, request)));
            }
            loads.iter().for_each(Load::await_more_answers);
            loads[victim].may_fail.store(true, SeqCst);
            let pid = servers[victim].child.id();
            assert!(
                Command::new("sh")
                    .args(["-c", &format!("kill -KILL {pid}")])
                    .status()
                    .unwrap()
                    .success()
            );
            (0..4)
                .filter(|&other| other != victim)
                .for_each(|other| loads[other].await_more_answers());
            drop(stopper);
            for reply in clients.into_iter().flat_map(|client| client.join().unwrap()) {
                match reply["eventId"].as_str() {
                    Some(id) => acknowledged.push(id.to_owned()),
                    None => assert_eq!(reply, answer),
                }
            }
        });
    }
    let events = trainer.0.export();
    let mut stored: BTreeSet<_> = events.iter().map(|e| e["eventId"].as_str().unwrap()).collect();
    assert_eq!(stored.len(), events.len(), "two events have one id");
    let lost: Vec<_> = acknowledged.iter().filter(|id| !stored.remove(id.as_str())).collect();
    assert!(lost.is_empty(), "{lost:?} of {} are lost", acknowledged.len());
}

fn all_servers_follow_events_item_changes_models_and_rollbacks(trainer: Trainer) {
    let fleet = trainer.start_fleet();
    for (events, user) in fleet.events.iter().zip(["one", "two"]) {
        events.post_event(&usage(user, "buy", "kettle"));
        for server in &fleet.queries {
            assert_eq!(server.recommend(json!({"user": user, "num": 2})), ["mug", "teapot"]);
        }
    }
    fleet.events[0].post_event(&item_change("$delete", "tent", json!({})));
    fleet.events[1].post_event(&item_change("$delete", "mug", json!({})));
    let remaining = ["kettle", "stove", "teapot", "lamp", "vase"];
    fleet.await_list(json!({}), &remaining);

    trainer.0.train(params(json!({"num": 1})));
    fleet.await_list(json!({}), &remaining[..1]);
    trainer.0.on_another_host().ok(&["rollback"]);
    fleet.await_list(json!({}), &remaining);
}

fn one_admin_key_opens_every_query_server(trainer: Trainer) {
    let mut fleet = trainer.start_fleet();
    let key = fleet.hosts[2].admin_key();
    for server in &mut fleet.queries {
        assert_eq!(server.administer("/stop", "another-key").0, 401);
        assert_eq!(server.administer("/stop", &key).0, 200);
        assert_eq!(server.exit_code(), Some(0));
    }
}

fn a_training_waits_for_that_of_another_host_until_it_is_killed(trainer: Trainer) {
    let states = || trainer.0.trainings().iter().map(|t| t["state"].clone()).collect::<Vec<_>>();
    let other = trainer.0.on_another_host();
    let (mut second, _log) = trainer.0.kill_a_training_after(|| {
        let mut command = other.command(&["train"]);
        let mut second = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(second.stderr.take().unwrap()).lines();
        assert!(log.any(|line| line.unwrap().contains("Waiting")));
        assert_eq!(states(), ["running", "serving"]);
        (second, log)
    });
    assert!(second.wait().unwrap().success());
    assert_eq!(states(), ["serving", "failed", "kept"]);
}

fn requests_that_need_postgresql_get_503_until_it_is_back(mut trainer: Trainer) {
    let relay = trainer.relay(DATABASE_URL);
    let fleet = trainer.start_fleet();
    during_each_outage(&relay, &fleet, |events, queries| {
        vec![
            (view(events, "ann"), 503),
            (events.request(Method::GET, "/events.json"), 503),
            (query(queries, json!({"user": "ann"})), 503),
            (query(queries, json!({"item": "mug"})), 200),
            (events.request(Method::GET, "/health/ready"), 503),
        ]
    });
    fleet.assert_recovers(&trainer);
}

#[test]
#[ignore = "needs UREC_TEST_DATABASE_URL and UREC_TEST_ELASTICSEARCH_URL"]
fn requests_that_need_the_cluster_get_503_until_it_is_back() {
    let mut trainer = Trainer::new(Urec::on_elasticsearch);
    let relay = trainer.relay(CLUSTER_URL);
    let fleet = trainer.start_fleet();
    during_each_outage(&relay, &fleet, |events, queries| {
        let change = item_change("$set", "vase", json!({"colour": "blue"}));
        vec![
            (query(queries, json!({"user": "ann"})), 503),
            (query(queries, json!({})), 503),
            (events.request(Method::POST, "/events.json").json(&change), 201),
        ]
    });
    fleet.await_list(json!({"fields": [rule("colour", "blue", -1.0)]}), &["vase"]);
    fleet.assert_recovers(&trainer);
}

/// Checks the statuses that an event server and a query server give. Both also stay alive and
/// can be scraped, and the query server is not ready.
fn during_each_outage(
    relay: &Relay,
    fleet: &Fleet,
    expected: impl Fn(&Server, &Server) -> Vec<(RequestBuilder, u16)>,
) {
    for outage in [Outage::Refusing, Outage::Hanging] {
        fleet.await_list(json!({"user": "stranger"}), &BY_POPULARITY);
        relay.begin(outage);
        let mut requests = Vec::new();
        for (events, queries) in fleet.events.iter().zip(&fleet.queries) {
            requests.extend(expected(events, queries));
            let get = |url: &str, path: &str| events.client.get(format!("{url}{path}"));
            for url in [&events.events_url, &queries.queries_url] {
                requests
                    .extend(["/", "/health/live", "/metrics"].map(|path| (get(url, path), 200)));
            }
            requests.push((get(&queries.queries_url, "/health/ready"), 503));
        }
        assert_statuses(requests);
        relay.end_outage();
    }
}
