//! Changes to a stream's rows, gathered so that they reach the database together.

use super::pack::{self, Pack};
use super::record::{EntityRef, Record};
use super::rows::{NewRow, RowId, Rows};
use crate::model::ItemId;
use crate::store::{Result, item_log};

/// Each row may change once.
#[derive(Default)]
pub struct Changes {
    packs: Vec<(RowId, Option<Vec<u8>>)>,
    /// The items whose properties change with them.
    pub items: Vec<ItemId>,
}

impl Changes {
    /// Adds rows that are visible at once.
    pub fn add(&mut self, rows: Vec<NewRow>) {
        self.packs.extend(rows.into_iter().map(|(id, pack)| (id, Some(pack))));
    }

    /// Gives a row another pack, or removes it.
    pub fn replace(&mut self, id: RowId, pack: Option<Vec<u8>>) {
        self.packs.push((id, pack));
    }

    /// Rewrites a row without the doomed records, and counts those.
    pub fn remove_from_row(
        &mut self,
        id: RowId,
        bytes: &[u8],
        mut doomed: impl FnMut(EntityRef<'_>, &Record<'_>) -> Result<bool>,
    ) -> Result<usize> {
        let pack = Pack::new(bytes)?;
        let entity = pack.entity();
        let mut records = Vec::new();
        pack.decode_into(&mut records)?;
        let (mut kept, mut changes_item) = (Vec::new(), false);
        for record in &records {
            if doomed(entity, record)? {
                changes_item |= entity.is_item_changed_by(record.name);
            } else {
                kept.push(*record);
            }
        }
        if kept.len() < records.len() {
            self.replace(id, pack::encode_whole(entity, &kept));
        }
        if changes_item {
            self.items.push(entity.id.into());
        }
        Ok(records.len() - kept.len())
    }

    pub fn apply(self, rows: Rows<'_>) -> Result<()> {
        rows.change(self.packs)?;
        item_log::append(rows.db, rows.stream, &self.items)
    }
}
