//! What is particular to Elasticsearch: talking to it, and looking after urec's indexes in it.

mod client;
mod indexes;
pub mod mock;
