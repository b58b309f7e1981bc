//! Adding packs to a key that may have some already, and storing live events.

use foldhash::HashSet;
use rusqlite::Connection;

use super::ids::{self, Identity};
use super::pack;
use super::packed::{NewPacks, Packed, Stamp};
use super::record::{Details, EntityRef, Key, Record};
use super::remove::remove_from_row;
use super::rows::{LIVE, NewRow, Row, RowId, Rows};
use crate::base::time::now;
use crate::event::Event;
use crate::store::database::scalar;
use crate::store::{Error, Result, Store, StreamId, item_log};

/// A pack under this size is worth merging. It stays within one page of the table.
const SMALL_PACK: usize = 2048;
/// An import merges a key's small packs once it has this many.
const SMALL_PACKS_TO_MERGE: usize = 4;

/// Reserves `count` arrival numbers.
pub fn stamp(db: &Connection, count: u64) -> Result<Stamp> {
    let sql = "UPDATE counters SET next_arrival = next_arrival + ?1 RETURNING next_arrival - ?1";
    Ok(Stamp { first_arrival: scalar(db, sql, [count])?.ok_or(Error::Damaged)?, created: now() })
}

impl Store {
    /// Stores valid events in one transaction, and returns their ids once it is durable.
    ///
    /// An event whose supplied id its entity has already counts once.
    pub fn insert(&self, events: &[(StreamId, &Event<'_>)]) -> Result<Vec<String>> {
        self.database.write(|db| insert_all(db, events))
    }
}

/// [`Store::insert`], within a transaction.
pub fn insert_all(db: &Connection, events: &[(StreamId, &Event<'_>)]) -> Result<Vec<String>> {
    let Stamp { first_arrival, created } = stamp(db, events.len() as u64)?;
    let insert = |(&(stream, event), arrival): (&(StreamId, &Event<'_>), u64)| {
        let mut details = Vec::new();
        Details::encode(event, &mut details);
        let target = event.target.as_ref();
        let record = Record {
            name: &event.name,
            target_kind: target.map_or("", |target| &target.kind),
            target_id: target.map_or("", |target| &target.id),
            time: event.time.millis,
            arrival,
            created,
            details: &details,
        };
        let entity = EntityRef::of(event);
        insert_live(Rows::new(db, stream), entity, record)?;
        let generated = || ids::generated(entity.key(), arrival);
        Ok(event.id.as_deref().map_or_else(generated, str::to_owned))
    };
    events.iter().zip(first_arrival..).map(insert).collect()
}

/// Merges the event into its entity's last pack while that is small, so that a store filled one
/// event at a time is as compact as an imported one.
fn insert_live(rows: Rows<'_>, entity: EntityRef<'_>, record: Record<'_>) -> Result<()> {
    let mut packed = Packed::default();
    packed.add(entity, &mut vec![record])?;
    for NewPacks { key, mut packs, has_supplied_ids } in packed.keys {
        if has_supplied_ids {
            let (hidden, visible): (Vec<_>, _) =
                rows.all(key)?.into_iter().partition(|row| row.hidden);
            if drop_stored(key, &mut packs, &visible)? > 0 {
                return Ok(());
            }
            // An import that also has this event may yet fail, so the live copy is the one to keep.
            let identity = Identity::of_record(&record, key)?;
            for row in &hidden {
                remove_from_row(rows, row.id, &row.pack, &mut |owner, other| {
                    Ok(owner == entity && Identity::of_record(other, key)? == identity)
                })?;
            }
        }
        let last = rows.last(key)?;
        let free = free_slot(key, &last)?;
        match last.first().filter(|row| is_mergeable(row)) {
            Some(row) => merge(rows, &[row], &packs, free).map(drop)?,
            None => rows.insert(LIVE, &in_slots(free, packs)?)?,
        }
    }
    ids::store_hints(rows, &packed.hints)?;
    item_log::append(rows.db, rows.stream, &packed.changed_items)
}

/// Finds slots for an import's packs under a key that has rows, after merging those if they are
/// many and small. Also returns the number of events dropped because they are stored already.
pub fn fit_beside_stored(rows: Rows<'_>, mut new: NewPacks) -> Result<(Vec<NewRow>, usize)> {
    let stored = rows.all(new.key)?;
    let repeats =
        if new.has_supplied_ids { drop_stored(new.key, &mut new.packs, &stored)? } else { 0 };
    let mut free = free_slot(new.key, &stored)?;
    let small: Vec<&Row> = stored.iter().rev().filter(|row| is_mergeable(row)).collect();
    if small.len() >= SMALL_PACKS_TO_MERGE {
        free = merge(rows, &small, &[], free)?;
    }
    Ok((in_slots(free, new.packs)?, repeats))
}

/// Gives the packs consecutive slots from `first` on.
pub fn in_slots(first: RowId, packs: Vec<Vec<u8>>) -> Result<Vec<NewRow>> {
    let mut free = first;
    let place = |pack| {
        let slot = free;
        free = slot.next()?;
        Ok((slot, pack))
    };
    packs.into_iter().map(place).collect()
}

fn is_mergeable(row: &Row) -> bool {
    !row.hidden && row.pack.len() < SMALL_PACK
}

fn free_slot(key: Key, last_first: &[Row]) -> Result<RowId> {
    last_first.first().map_or(Ok(RowId::first_of(key)), |row| row.id.next())
}

/// Packs visible rows together with new packs. Returns the next free slot.
fn merge(rows: Rows<'_>, stored: &[&Row], new: &[Vec<u8>], free: RowId) -> Result<RowId> {
    let all = stored.iter().map(|row| &row.pack).chain(new).map(Vec::as_slice);
    let mut packs = pack::encode(&pack::decode(all)?).into_iter();
    for row in stored {
        rows.replace(row.id, packs.next().as_deref())?;
    }
    let extra = in_slots(free, packs.collect())?;
    match extra.last() {
        Some((last, _)) => rows.insert(LIVE, &extra).and(last.next()),
        None => Ok(free),
    }
}

/// Removes from `packs` the events whose identity is in `stored`, and counts them.
fn drop_stored(key: Key, packs: &mut Vec<Vec<u8>>, stored: &[Row]) -> Result<usize> {
    let mut known = HashSet::default();
    for (entity, records) in pack::decode(stored.iter().map(|row| row.pack.as_slice()))? {
        for record in &records {
            known.insert((entity, Identity::of_record(record, key)?));
        }
    }
    let mut groups = pack::decode(packs.iter().map(Vec::as_slice))?;
    let mut dropped = 0;
    for (entity, records) in &mut groups {
        for record in std::mem::take(records) {
            if known.contains(&(*entity, Identity::of_record(&record, key)?)) {
                dropped += 1;
            } else {
                records.push(record);
            }
        }
    }
    if dropped > 0 {
        *packs = pack::encode(&groups);
    }
    Ok(dropped)
}
