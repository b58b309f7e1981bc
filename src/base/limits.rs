//! Every limit on what users send. `docs/limits.md` states them.

use super::json::Invalid;

/// An id, an event name or an entity type.
pub const ID_BYTES: usize = 1024;
/// A request body, a line of `batchpredict`'s input, or an event's properties as compact JSON.
pub const BODY_BYTES: usize = 4 << 20;
/// One line of an imported file. It leaves room for all that `export` adds to the largest event.
pub const LINE_BYTES: usize = 5 << 20;
/// Objects and lists inside one another, in an event's properties.
pub const NESTING: usize = 64;
/// Events in one batch request.
pub const BATCH_EVENTS: usize = 50;
/// Events in one reply of `GET /events.json`.
pub const LISTED_EVENTS: usize = 1_000_000;
/// `from + num`: Elasticsearch's default result window.
pub const PAGE_END: usize = 10_000;
/// Entries in `blacklistItems`, `itemSet`, `candidates`, `history` or one rule's `values`.
pub const LIST_LENGTH: usize = 50_000;
/// Rules on one query, the engine's included.
pub const RULES: usize = 100;
/// Entries in `exclude`, `maxPer`, `spread`, `mix` or a list of chosen events.
pub const SHORT_LIST: usize = 20;
/// Entries in `pin`.
pub const PINS: usize = 1000;
/// The `quota` of a source in `mix`.
pub const QUOTA: f64 = 1e6;
/// `num` in a profile or in trending terms.
pub const LISTED_TERMS: usize = 1000;
/// Terms in a plan. With the rules, they stay under Elasticsearch's 1,024 clauses.
pub const PLAN_TERMS: usize = 800;
/// A positive bias, and the product of a query's boosts, lie between this and its inverse, so
/// that no score overflows or vanishes.
pub const BIAS: f64 = 1e12;
/// Indicators in one engine.
pub const INDICATORS: usize = 100;
/// Signals that the further `algorithms` of one engine add.
pub const METHODS: usize = 50;
/// What a method keeps for each item, value or user.
pub const NEIGHBOURS: usize = 1000;
/// Keywords of one item.
pub const KEYWORDS: usize = 1000;
/// Entries in any other list of events. All of an engine's then have 16-bit numbers in training.
pub const EVENT_NAMES: usize = 1000;
/// Rankings in one engine.
pub const RANKINGS: usize = 20;
/// Users, baskets or distinct targets in one training. They are numbered in 32 bits, and the terms
/// of the items' properties are numbered with the targets.
pub const TRAINED_IDS: usize = 4_000_000_000;

/// Refuses a list that is longer than its limit.
pub fn check_count(key: &str, count: usize, limit: usize) -> Result<(), Invalid> {
    if count > limit {
        return Err(Invalid::at(key, format!("has {count} entries, and the limit is {limit}")));
    }
    Ok(())
}

/// Refuses a number that is above its limit.
pub fn check_at_most(key: &str, number: usize, limit: usize) -> Result<(), Invalid> {
    if number > limit {
        return Err(Invalid::at(key, format!("is above the limit of {limit}")));
    }
    Ok(())
}
