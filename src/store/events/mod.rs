//! Events, packed by entity.
//!
//! A *pack* holds events of one entity, and a *row* holds one pack. Rows are keyed by a hash of
//! the entity, so a history is one short range read and a scan meets each entity once.

mod append;
mod batch;
mod changes;
mod export;
mod gathered;
mod history;
mod ids;
mod import;
mod pack;
mod packed;
mod read;
mod record;
mod remove;
mod rows;
mod scan;
mod staging;

pub(super) use append::insert_all;
pub use batch::Batch;
pub(super) use history::{PackReads, read_packs};
pub use import::{Fingerprint, Import, Imported};
pub(super) use read::property_states;
pub use read::{EventFilter, Order};
pub use record::{EntityRef, Record};
pub(super) use rows::{PACK_COLUMNS, Rows};
pub use scan::{EventRun, Shard};
pub use staging::Staging;
