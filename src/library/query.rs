//! Queries, as a program writes them.

use super::Error;
use crate::query;

/// What to recommend, and for whom.
///
/// The usual keys have methods. [`Self::from_json`] takes every key that the query server does,
/// and the methods can then fill in the ids:
///
/// ```
/// # fn main() -> Result<(), urec::Error> {
/// let books = r#"{"fields": [{"name": "categories", "values": ["books"], "bias": -1}]}"#;
/// let query = urec::Query::from_json(books)?.user("ann").num(4);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Query(pub(super) query::Query);

impl Query {
    /// The query without keys, which gives the most popular items.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the body of a `POST /queries.json`.
    pub fn from_json(text: &str) -> Result<Self, Error> {
        Ok(Self(query::Query::from_json(text)?))
    }

    /// Recommends from this user's history.
    pub fn user(mut self, id: &str) -> Self {
        self.0.user = Some(id.into());
        self
    }

    /// Recommends what is like this item.
    pub fn item(mut self, id: &str) -> Self {
        self.0.item = Some(id.into());
        self
    }

    /// Recommends what goes with these items, such as those in a cart.
    pub fn item_set(mut self, ids: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.0.item_set = Some(ids.into_iter().map(|id| id.as_ref().into()).collect());
        self
    }

    /// Takes the keys that it lacks from one of engine.json's scenarios.
    pub fn scenario(mut self, name: &str) -> Self {
        self.0.scenario = Some(name.into());
        self
    }

    /// Asks for this many items, instead of engine.json's `num`.
    pub fn num(mut self, count: usize) -> Self {
        self.0.num = Some(count);
        self
    }
}
