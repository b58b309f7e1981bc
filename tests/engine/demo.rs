use crate::support::{Urec, assert_contains};

#[test]
fn the_demo_recommends_across_events_and_leaves_the_home_alone() {
    let urec = Urec::empty();
    let output = urec.ok(&["demo"]);
    assert_contains(&output, &["Book: A Year of Sourdough", "sleeping bag", "urec demo --serve"]);
    assert!(!urec.home().exists());
}
