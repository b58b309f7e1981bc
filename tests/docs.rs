//! The `json`, `jsonl` and `csv` examples in the docs work as they are written, and so do the links.

#[allow(unused_imports, reason = "these tests use a part of it")]
mod support;

use std::path::{Path, PathBuf};

use serde_json::Value;
use support::{APP, Urec, assert_contains};

fn project_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn pages_in(folder: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let files = project_file(folder).read_dir().unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == "md"))
}

/// The text of each block in this language. There is at least one.
fn blocks(language: &str) -> Vec<String> {
    // Its recipes need engines of their own, and have tests of their own.
    let pages = pages_in("docs").filter(|path| !path.ends_with("cookbook.md"));
    let mut blocks = Vec::new();
    for page in pages.chain([project_file("README.md")]) {
        let text = std::fs::read_to_string(page).unwrap();
        let fenced = text.split("```").skip(1).step_by(2).filter_map(|b| b.split_once('\n'));
        blocks.extend(fenced.filter(|(tag, _)| *tag == language).map(|(_, body)| body.to_owned()));
    }
    assert!(!blocks.is_empty(), "the docs have no {language} block");
    blocks
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Engine,
    Event,
    Reply,
    /// Any JSON that is none of the others.
    Query,
}

/// The JSON examples of this kind. There is at least one.
fn examples(wanted: Kind) -> Vec<Value> {
    let kind = |example: &Value| {
        [("algorithms", Kind::Engine), ("entityType", Kind::Event), ("itemScores", Kind::Reply)]
            .into_iter()
            .find(|(key, _)| example.get(key).is_some())
            .map_or(Kind::Query, |(_, kind)| kind)
    };
    let parse = |text: &str| serde_json::from_str(text).unwrap_or_else(|e| panic!("{e}: {text}"));
    let (whole, lines) = (blocks("json"), blocks("jsonl").concat());
    let texts = whole.iter().map(String::as_str).chain(lines.lines());
    let examples: Vec<Value> = texts.map(parse).filter(|example| kind(example) == wanted).collect();
    assert!(!examples.is_empty(), "the docs have no example of {wanted:?}");
    examples
}

/// A home with the sample shop, trained by the project's engine.json.
fn sample_shop() -> Urec {
    let urec = Urec::new();
    for (flag, file) in [("--items", "data/items.csv"), ("--input", "data/events.csv")] {
        urec.ok(&["import", "--app", APP, flag, project_file(file).to_str().unwrap()]);
    }
    urec.write("engine.json", include_str!("../engine.json"));
    urec.ok(&["train"]);
    urec
}

#[test]
fn every_engine_trains_on_the_sample_and_recommends() {
    let urec = sample_shop();
    for engine in examples(Kind::Engine) {
        urec.write("engine.json", engine.to_string());
        urec.ok(&["train"]);
        let list = urec.recommend(serde_json::json!({"user": "visitor-1"}));
        assert!(!list.is_empty(), "{engine}");
    }
}

#[test]
fn every_query_is_answered() {
    let (urec, queries) = (sample_shop(), examples(Kind::Query));
    assert_eq!(urec.predict_all(&queries).len(), queries.len());
}

#[test]
fn a_shown_reply_has_the_keys_of_a_real_one() {
    let real = sample_shop().predict(serde_json::json!({"user": "visitor-1"}));
    let keys = |reply: &Value| -> Vec<String> {
        reply["itemScores"][0].as_object().unwrap().keys().cloned().collect()
    };
    assert!(examples(Kind::Reply).iter().any(|shown| keys(shown) == keys(&real)), "{real}");
}

#[test]
fn every_event_is_stored_as_it_is_shown() {
    let urec = Urec::new();
    let server = urec.event_server();
    for event in examples(Kind::Event) {
        let id = server.post_event(&event);
        let stored = urec.export().into_iter().find(|stored| stored["eventId"] == id).unwrap();
        for (field, value) in event.as_object().unwrap() {
            assert_eq!(&stored[field], value, "{field} of {event}");
        }
    }
}

#[test]
fn every_csv_file_imports() {
    for text in blocks("csv") {
        let flag = if text.starts_with("item,") { "--items" } else { "--input" };
        let urec = Urec::new();
        let report = urec.run_with_input(&["import", "--app", APP, flag, "-"], &text).success();
        let stored = urec.export().len();
        assert!(stored > 0, "{text}");
        assert_contains(&report, &[&format!("Imported {stored} ")]);
    }
}

/// The anchors that a page's headings get on the web.
fn anchors(page: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap();
    let headings = text.lines().filter_map(|line| line.strip_prefix('#')?.split_once(' '));
    let is_kept = |character: &char| character.is_alphanumeric() || "-_".contains(*character);
    let anchor =
        |title: &str| title.to_lowercase().replace(' ', "-").chars().filter(is_kept).collect();
    headings.map(|(_, title)| anchor(title)).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let pages: Vec<_> = ["", "data", "docs", "examples"].into_iter().flat_map(pages_in).collect();
    assert!(pages.len() > 20, "{pages:?}");
    for page in pages {
        let text = std::fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.starts_with("http")) {
            let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if path.is_empty() { page.clone() } else { page.with_file_name(path) };
            let is_there = target.exists()
                && (anchor.is_empty() || anchors(&target).iter().any(|known| known == anchor));
            assert!(is_there, "{} links to {link}", page.display());
        }
    }
}
