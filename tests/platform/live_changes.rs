use serde_json::json;

use crate::support::{Urec, eventually, item_change, usage};

#[test]
fn events_and_item_changes_act_without_training() {
    let urec = Urec::new();
    urec.import("user,event,item\nu1,buy,a\nu1,buy,b\nu2,buy,a\nu3,buy,c\n");
    urec.train(json!({"eventNames": ["buy"], "weighting": "classic"}));
    let server = urec.serve();

    server.post_event(&usage("new", "buy", "a"));
    assert_eq!(server.recommend(json!({"user": "new"})), ["b", "c"]);
    server.post_event(&item_change("$delete", "b", json!({})));
    eventually("b is gone", || server.recommend(json!({"user": "new"})) == ["c"]);
}
