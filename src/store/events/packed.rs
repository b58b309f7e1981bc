//! New events, packed and ready to write.

use foldhash::HashSet;

use super::ids::{Hint, Identity};
use super::pack::Encoder;
use super::record::{EntityRef, Key, Record};
use crate::base::time::Millis;
use crate::model::ItemId;
use crate::store::Result;

/// What the store adds to the events that arrive together.
#[derive(Clone, Copy)]
pub struct Stamp {
    pub first_arrival: u64,
    pub created: Millis,
}

/// The new packs of one key.
pub struct NewPacks {
    pub key: Key,
    pub packs: Vec<Vec<u8>>,
    /// Whether any event has a supplied id, and so may be stored already.
    pub has_supplied_ids: bool,
}

/// Events packed and ready to write.
#[derive(Default)]
pub struct Packed {
    /// In the order they were added.
    pub keys: Vec<NewPacks>,
    pub hints: Vec<Hint>,
    pub changed_items: Vec<ItemId>,
    /// Events left out because an earlier one has their id.
    pub repeats: usize,
    encoder: Encoder,
}

impl Packed {
    /// Packs new records of one entity.
    pub fn add(&mut self, entity: EntityRef<'_>, records: &mut Vec<Record<'_>>) -> Result<()> {
        let key = entity.key();
        let mut has_supplied_ids = false;
        for record in records.iter().filter(|record| !record.details.is_empty()) {
            has_supplied_ids = has_supplied_ids || record.details()?.supplied_id.is_some();
        }
        if has_supplied_ids {
            self.drop_repeats(key, records)?;
        }
        if records.iter().any(|record| entity.is_item_changed_by(record.name)) {
            self.changed_items.push(entity.id.into());
        }
        let mut new = self.keys.pop_if(|last| last.key == key).unwrap_or(NewPacks {
            key,
            packs: Vec::new(),
            has_supplied_ids,
        });
        new.has_supplied_ids |= has_supplied_ids;
        self.encoder.encode(entity, records, &mut new.packs);
        self.keys.push(new);
        Ok(())
    }

    /// Keeps the first event of each id, and notes the hints that those need.
    fn drop_repeats(&mut self, key: Key, records: &mut Vec<Record<'_>>) -> Result<()> {
        records.sort_unstable_by_key(|record| record.arrival);
        let mut seen = HashSet::default();
        seen.reserve(records.len());
        for record in std::mem::replace(records, Vec::with_capacity(records.len())) {
            let identity = Identity::of_record(&record, key)?;
            if seen.insert(identity) {
                self.hints.extend(Hint::of(identity, &record, key));
                records.push(record);
            } else {
                self.repeats += 1;
            }
        }
        Ok(())
    }
}
