//! Properties of the store under generated events.

use std::io::Cursor;

use proptest::collection::{btree_map, vec};
use proptest::option;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use urec::base::progress::Progress;
use urec::base::time::Time;
use urec::engine::block_on;
use urec::event::Event;
use urec::import::{self, Input, Options};
use urec::model::{EventNeed, Needs};
use urec::store::{self, CommitQueue, EventFilter, NewApp, Store, StreamId};

use crate::event_ids::TWINS;
use crate::support::database::also_on_postgresql;
use crate::support::{Urec, lines, parse_lines, usage};

also_on_postgresql!(
    export_then_import_gives_the_same_events,
    any_mix_of_writes_leaves_what_a_plain_list_holds,
);

struct Scratch {
    store: Store,
    stream: StreamId,
    commits: CommitQueue,
    _urec: Urec,
}

impl Scratch {
    fn new() -> Self {
        let _urec = Urec::empty();
        let store = _urec.store();
        let (app, _) =
            store.create_app(NewApp { name: "app".into(), ..NewApp::default() }).unwrap();
        Self { commits: CommitQueue::start(&store).unwrap(), store, stream: app.stream, _urec }
    }

    fn import(&self, events: &[Value]) {
        let input =
            Input::Stream { name: "events".into(), bytes: Box::new(Cursor::new(lines(events))) };
        let options = Options { again: true, ..Options::default() };
        import::import(&self.store, self.stream, input, &options, &Progress::hidden()).unwrap();
    }

    fn send(&self, events: &[Value]) {
        let parse = |event: &Value| Event::from_json(&event.to_string(), 0).unwrap().into_owned();
        block_on(self.commits.submit(self.stream, events.iter().map(parse).collect())).unwrap();
    }

    fn export(&self) -> Vec<Value> {
        let mut bytes = Vec::new();
        let write = |lines: &[u8]| {
            bytes.extend(lines);
            Ok::<_, store::Error>(())
        };
        self.store.export(self.stream, write, &Progress::hidden()).unwrap();
        parse_lines(str::from_utf8(&bytes).unwrap())
            .into_iter()
            .map(|event| without(event, "creationTime"))
            .collect()
    }

    fn list(&self) -> Vec<Value> {
        let events = self.store.events(self.stream, &EventFilter::default()).unwrap();
        events.iter().map(|event| without(json!(event), "creationTime")).collect()
    }
}

fn without(mut event: Value, field: &str) -> Value {
    event.as_object_mut().unwrap().shift_remove(field);
    event
}

/// Any text that is neither empty nor reserved.
fn text() -> impl Strategy<Value = String> + Clone {
    vec(any::<char>(), 1..6)
        .prop_map(String::from_iter)
        .prop_filter("reserved", |text| !text.starts_with('$'))
}

fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            btree_map(text(), inner, 0..3).prop_map(Value::from_iter)
        ]
    })
}

prop_compose! {
    /// In the form in which the store writes events.
    fn any_event()(
        (name, kind, id) in (text(), text(), text()),
        target in option::of((text(), text())),
        is_set in any::<bool>(),
        properties in btree_map(text(), any_value(), 0..3),
        millis in -62_000_000_000_000..253_000_000_000_000_i64,
        offset_minutes in -1439..=1439_i16,
        prediction in option::of(text()),
        event_id in option::of(text()),
    ) -> Value {
        let (target_kind, target_id) = target.filter(|_| !is_set).unzip();
        let mut event = json!({
            "eventId": event_id, "event": if is_set { "$set" } else { &name }, "entityType": kind, "entityId": id,
            "targetEntityType": target_kind, "targetEntityId": target_id, "properties": properties,
            "eventTime": Time { millis, offset_minutes }, "prId": prediction,
        });
        event.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        event
    }
}

const USERS: [&str; 3] = [TWINS[0], TWINS[1], "ann"];
const NAMES: [&str; 2] = ["buy", "view"];
const MOMENTS: i64 = 6;

prop_compose! {
    /// Few users, times and ids, so that they meet. Padding makes packs outgrow merging.
    fn crowded_event()(
        user in select(&USERS[..]), name in select(&NAMES[..]), item in 0..1000_u32, time in 0..MOMENTS,
        id in option::weighted(0.3, 0..6), padding in select(&[0, 0, 0, 1500][..]),
    ) -> Value {
        let mut event = usage(user, name, &item.to_string());
        event["properties"] = if padding == 0 { json!({}) } else { json!({"padding": "x".repeat(padding)}) };
        event["eventTime"] = json!(Time::utc(time));
        event["eventId"] = json!(id.map(|id| format!("{user}-{id}")));
        event
    }
}

#[derive(Clone, Debug)]
enum Step {
    Import(Vec<Value>),
    Send(Vec<Value>),
    Delete(Index),
    Prune(i64),
    Erase(&'static str),
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        6 => vec(crowded_event(), 0..8).prop_map(Step::Import),
        4 => vec(crowded_event(), 1..4).prop_map(Step::Send),
        3 => any::<Index>().prop_map(Step::Delete),
        1 => (0..MOMENTS / 2).prop_map(Step::Prune),
        1 => select(&USERS[..]).prop_map(Step::Erase),
    ]
}

/// Takes the step in the store, and in a plain list that is ordered by time and then by arrival.
fn take(step: Step, scratch: &Scratch, plain: &mut Vec<Value>) {
    let Scratch { store, stream, .. } = scratch;
    let time = |event: &Value| event["eventTime"].as_str().unwrap().to_owned();
    match &step {
        Step::Import(events) | Step::Send(events) => {
            if matches!(step, Step::Import(_)) {
                scratch.import(events)
            } else {
                scratch.send(events)
            }
            for event in events {
                if event["eventId"].is_null()
                    || plain.iter().all(|known| known["eventId"] != event["eventId"])
                {
                    plain.push(event.clone());
                }
            }
            plain.sort_by_key(time);
        }
        Step::Delete(_) if plain.is_empty() => {}
        Step::Delete(index) => {
            let place = index.index(plain.len());
            let id = scratch.list()[place]["eventId"].as_str().unwrap().to_owned();
            assert!(store.delete_event(*stream, &id, |_| true).unwrap());
            plain.remove(place);
        }
        Step::Prune(cutoff) => {
            store.prune(*stream, *cutoff).unwrap();
            plain.retain(|event| time(event) >= Time::utc(*cutoff).to_string());
        }
        Step::Erase(user) => {
            store.erase_users(*stream, &[(*user).into()]).unwrap();
            plain.retain(|event| event["entityId"] != *user);
        }
    }
}

fn without_ids(events: &[Value]) -> Vec<Value> {
    events.iter().map(|event| without(event.clone(), "eventId")).collect()
}

/// A history has the `newest` events of each name, and all `since` a time.
fn assert_history(scratch: &Scratch, plain: &[Value], user: &str, newest: usize, since: i64) {
    let events = NAMES.map(|name| EventNeed { name: name.into(), newest, since }).into();
    let needs = Needs { events, properties: false };
    let history = block_on(scratch.store.history(scratch.stream, &user.into(), &needs)).unwrap();
    let since = Time::utc(since).to_string();
    for (name, touches) in NAMES.into_iter().zip(history.events) {
        let own = plain.iter().filter(|event| event["entityId"] == user && event["event"] == name);
        let needed = own.rev().enumerate().filter(|(newer, event)| {
            *newer < newest || event["eventTime"].as_str().unwrap() >= since.as_str()
        });
        let expected: Vec<_> = needed.map(|(_, event)| &event["targetEntityId"]).collect();
        assert_eq!(expected, touches.iter().map(|touch| touch.target.as_str()).collect::<Vec<_>>());
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn export_then_import_gives_the_same_events(
        live in vec(any_event(), 0..15), imported in vec(any_event(), 0..15),
    ) {
        let (first, second) = (Scratch::new(), Scratch::new());
        first.send(&live);
        first.import(&imported);
        let exported = first.export();
        prop_assert_eq!(exported.len(), live.len() + imported.len());
        let anonymous = without_ids(&exported);
        for event in live.iter().chain(&imported) {
            prop_assert!(exported.contains(event) || anonymous.contains(event), "{}", event);
        }
        second.import(&exported);
        prop_assert_eq!(second.export(), exported);
    }

    #[test]
    fn any_mix_of_writes_leaves_what_a_plain_list_holds(
        steps in vec(step(), 1..30), limit in 0..6_usize, since in 0..2 * MOMENTS,
    ) {
        let (scratch, mut plain) = (Scratch::new(), Vec::new());
        let Scratch { store, stream, .. } = &scratch;
        for step in steps {
            take(step, &scratch, &mut plain);
            prop_assert_eq!(without_ids(&scratch.list()), without_ids(&plain));
        }
        for event in scratch.list() {
            let found = store.event(*stream, event["eventId"].as_str().unwrap()).unwrap().unwrap();
            prop_assert_eq!(without(json!(found), "creationTime"), event);
        }
        for user in USERS {
            assert_history(&scratch, &plain, user, limit, since);
        }
    }
}
