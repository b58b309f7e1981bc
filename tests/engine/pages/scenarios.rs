//! Named queries in engine.json.

use serde_json::{Value, json};

use crate::shop::rule;
use crate::support::{Urec, assert_contains, eventually, items};

impl Urec {
    fn set_scenarios(&self, scenarios: Value) {
        let text = std::fs::read(self.folder().join("engine.json")).unwrap();
        let mut engine: Value = serde_json::from_slice(&text).unwrap();
        engine["scenarios"] = scenarios;
        self.write("engine.json", engine.to_string());
    }
}

fn shop_with(scenarios: Value) -> Urec {
    let urec = Urec::new();
    urec.train_shop(json!({}));
    urec.set_scenarios(scenarios);
    urec
}

#[test]
fn a_query_replaces_its_scenarios_keys_and_adds_to_its_rules() {
    let urec = shop_with(json!({
        "kitchen": {"comment": "ok", "fields": [rule("category", "kitchen", -1.0)], "num": 2},
        "near": {"fields": [{"name": "colour", "sameAs": "item", "bias": -1}], "blacklistItems": ["mug"]},
    }));
    urec.assert_lists(&[
        (json!({"scenario": "kitchen"}), "kettle mug"),
        (json!({"scenario": "kitchen", "user": "bob", "num": 5}), "mug"),
        (json!({"scenario": "kitchen", "fields": [rule("colour", "red", 0.0)]}), "teapot"),
        (json!({"scenario": "near", "item": "kettle", "blacklistItems": ["lamp"]}), "stove"),
    ]);
}

#[test]
fn a_scenarios_pins_need_no_key_but_those_of_its_caller_do() {
    let pins = json!([{"item": "vase", "position": 1}]);
    let urec = shop_with(json!({"home": {"pin": pins}, "of-ann": {"user": "ann"}}));
    let server = urec.deploy();
    assert_eq!(server.recommend(json!({"scenario": "home", "user": "ann"}))[0], "vase");
    assert_eq!(server.query(json!({"scenario": "home", "user": "ann", "pin": pins})).0, 401);
    assert_eq!(server.query(json!({"scenario": "of-ann", "pin": pins})).0, 401);
}

#[test]
fn an_edit_acts_without_a_training_and_a_bad_one_changes_nothing() {
    let pinning = |item: &str| json!({"home": {"pin": [{"item": item, "position": 1}]}});
    let urec = shop_with(pinning("vase"));
    let log = urec.folder().join("log");
    let mut command = urec.command(&["deploy", "--port", "0"]);
    command.stderr(std::fs::File::create(&log).unwrap());
    let server = crate::support::Server::start(command, "deploy");
    let first = || server.recommend(json!({"scenario": "home"})).remove(0);
    assert_eq!(first(), "vase");

    urec.set_scenarios(json!({"home": {"maxPer": {"category": 0}}}));
    let is_logged = || std::fs::read_to_string(&log).unwrap().contains("scenarios.home.maxPer");
    eventually("the server warns", is_logged);
    assert_eq!(first(), "vase");

    urec.set_scenarios(pinning("lamp"));
    eventually("the edit acts", || first() == "lamp");
    assert_contains(&server.query(json!({"scenario": "hom"})).1.to_string(), &["nearest", "home"]);
}

#[test]
fn variants_split_the_users_by_weight_and_for_good() {
    let experiment = json!({"num": 1, "variants": [
        {"name": "off", "weight": 0},
        {"name": "old", "weight": 3},
        {"name": "new", "query": {"blacklistItems": ["kettle"]}},
    ]});
    let urec = shop_with(json!({"home": experiment, "cart": experiment}));
    let in_new = |scenario: &str| -> Vec<bool> {
        let query = |n| json!({"scenario": scenario, "user": format!("user-{n}")});
        let is_new = |reply: &Value| {
            let is_new = reply["variant"] == "new";
            assert!(is_new || reply["variant"] == "old", "{reply}");
            assert_eq!(items(reply), [if is_new { "tent" } else { "kettle" }]);
            is_new
        };
        urec.predict_all(&Vec::from_iter((0..1000).map(query))).iter().map(is_new).collect()
    };
    let (home, cart) = (in_new("home"), in_new("cart"));
    assert!((210..290).contains(&home.iter().filter(|is_new| **is_new).count()));
    let in_both = home.iter().zip(&cart).filter(|(home, cart)| **home && **cart).count();
    assert!((35..90).contains(&in_both), "{in_both}");
    urec.ok(&["train"]);
    assert_eq!(in_new("home"), home);
    assert_eq!(urec.predict(json!({"scenario": "home"}))["variant"], "old");
}

#[test]
fn build_names_the_place_of_a_bad_scenario() {
    let urec = shop_with(json!({}));
    for (scenario, place) in [
        (json!([]), "scenarios.home:"),
        (json!({"nmu": 1}), "scenarios.home.nmu:"),
        (json!({"scenario": "home"}), "scenarios.home.scenario:"),
        (json!({"variants": []}), "scenarios.home.variants:"),
        (json!({"variants": [{"name": "a"}, {"name": "a"}]}), "scenarios.home.variants[1].name:"),
        (
            json!({"variants": [{"name": "a", "query": {"rankBy": "x"}}]}),
            "variants[0].query.rankBy:",
        ),
    ] {
        urec.set_scenarios(json!({"home": scenario}));
        assert_contains(&urec.fails(&["build"]), &[place]);
    }
}
