//! Training and queries, on both indexes.

#[path = "../support/mod.rs"]
mod support;

mod demo;
