//! The folders of `src/` depend on each other as ARCHITECTURE.md says.

use std::collections::BTreeSet;
use std::path::Path;

/// The folders in the order of their headings.
fn layers() -> Vec<&'static str> {
    let headings = include_str!("../ARCHITECTURE.md").lines().filter(|l| l.starts_with("### "));
    let quoted = headings.flat_map(|heading| heading.split('`').skip(1).step_by(2));
    quoted.filter_map(|name| name.strip_suffix('/')).collect()
}

/// All the Rust below a path, without its comment lines.
fn code_in(path: &Path) -> String {
    if path.is_dir() {
        return path.read_dir().unwrap().map(|entry| code_in(&entry.unwrap().path())).collect();
    }
    if path.extension().is_none_or(|extension| extension != "rs") {
        return String::new();
    }
    let text = std::fs::read_to_string(path).unwrap();
    text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect()
}

fn code_of(layer: &str) -> String {
    code_in(&Path::new("src").join(layer))
}

/// The first name of each `crate::name`, and the names in each `crate::{…}`.
fn used_by(layer: &str) -> BTreeSet<String> {
    let is_separator = |character: char| !character.is_alphanumeric() && character != '_';
    let mut names = BTreeSet::new();
    for path in code_of(layer).split("crate::").skip(1) {
        let start = match path.strip_prefix('{') {
            Some(list) => list.split(';').next(),
            None => path.split(is_separator).next(),
        };
        names.extend(start.unwrap().split(is_separator).map(String::from));
    }
    names
}

#[test]
fn every_folder_has_its_heading() {
    let entries = Path::new("src").read_dir().unwrap().map(|entry| entry.unwrap());
    let folders = entries.filter(|entry| entry.path().is_dir());
    let names: BTreeSet<_> =
        folders.map(|entry| entry.file_name().into_string().unwrap()).collect();
    assert_eq!(names, layers().into_iter().map(String::from).collect());
}

#[test]
fn a_folder_uses_only_those_before_it() {
    let layers = layers();
    assert!(used_by("engine").contains("store"), "uses are found");
    for (place, layer) in layers.iter().enumerate() {
        let used = used_by(layer);
        for later in &layers[place + 1..] {
            assert!(!used.contains(*later), "{layer}/ uses {later}/, which comes after it");
        }
    }
}

#[test]
fn the_pure_folders_reach_no_store_file_or_clock() {
    for layer in ["content", "query", "preparator", "algorithm", "serving"] {
        assert!(!used_by(layer).contains("store"), "{layer}/ uses the store");
        for sign in ["std::fs", "std::net", "now()"] {
            assert!(!code_of(layer).contains(sign), "{layer}/ has {sign}");
        }
    }
}

#[test]
fn an_index_knows_nothing_of_the_store_or_of_engine_json() {
    let used = used_by("index");
    assert!(!used.contains("store") && !used.contains("config"), "index/ uses {used:?}");
}
