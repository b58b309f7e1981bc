//! Adding packs to a key that may have some already, and storing live events.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::changes::Changes;
use super::ids::{self, Identity};
use super::pack;
use super::packed::{NewPacks, Packed, Stamp};
use super::record::{EntityRef, Key, Record};
use super::rows::{NewRow, Row, RowId, Rows};
use crate::base::time::now;
use crate::event::Event;
use crate::store::sql::Connection;
use crate::store::{Error, Result, StreamId};

/// A pack under this size is worth merging. It stays within one page of the table.
const SMALL_PACK: usize = 2048;
/// An import merges a key's small packs once it has this many.
const SMALL_PACKS_TO_MERGE: usize = 4;

/// New records, by key and then by entity.
type Arrivals<'a> = BTreeMap<Key, BTreeMap<EntityRef<'a>, Vec<Record<'a>>>>;

/// Reserves `count` arrival numbers.
pub fn stamp(db: &dyn Connection, count: i64) -> Result<Stamp> {
    let sql = "UPDATE counters SET next_arrival = next_arrival + ?1 RETURNING next_arrival - ?1";
    let first: i64 = db.scalar(sql, &[&count])?.ok_or(Error::Damaged)?;
    Ok(Stamp { first_arrival: first.cast_unsigned(), created: now() })
}

/// Stores valid events within a transaction, and returns their ids. The number of round trips does
/// not grow with that of the events.
pub fn insert_all(db: &dyn Connection, events: &[(StreamId, &Event<'_>)]) -> Result<Vec<String>> {
    let stamp = stamp(db, events.len() as i64)?;
    let mut details = vec![Vec::new(); events.len()];
    let mut streams = BTreeMap::<StreamId, Arrivals<'_>>::new();
    let mut ids = Vec::with_capacity(events.len());
    for (arrival, (&(stream, event), details)) in
        (stamp.first_arrival..).zip(events.iter().zip(&mut details))
    {
        let entity = EntityRef::of(event);
        let key = entity.key();
        let entities = streams.entry(stream).or_default().entry(key).or_default();
        entities.entry(entity).or_default().push(Record::of(
            event,
            arrival,
            stamp.created,
            details,
        ));
        ids.push(event.id.as_deref().map_or_else(|| ids::generated(key, arrival), str::to_owned));
    }
    for (stream, arrivals) in streams {
        insert_live(Rows::new(db, stream), arrivals)?;
    }
    Ok(ids)
}

/// Merges events into their entity's last pack while that is small, so that a store filled one
/// event at a time is as compact as an imported one.
fn insert_live(rows: Rows<'_>, mut arrivals: Arrivals<'_>) -> Result<()> {
    let (mut packed, mut changes) = (Packed::default(), Changes::default());
    settle_repeats(rows, &mut arrivals, &mut changes)?;
    for (entity, mut records) in arrivals.into_values().flatten() {
        if !records.is_empty() {
            packed.add(entity, &mut records)?;
        }
    }
    let keys: Vec<_> = packed.keys.iter().map(|new| new.key).collect();
    for (NewPacks { key, packs, .. }, last) in packed.keys.into_iter().zip(rows.last(&keys)?) {
        let free = free_slot(key, &last)?;
        match last.first().filter(|row| is_mergeable(row)) {
            Some(row) => _ = merge(&[row], &packs, free, &mut changes)?,
            None => changes.add(in_slots(free, packs)?),
        }
    }
    ids::store_hints(rows, &packed.hints)?;
    changes.items.extend(packed.changed_items);
    changes.apply(rows)
}

/// Drops the events whose supplied id is stored already. An import that has such an event may yet
/// fail, so there the live copy is the one to keep.
fn settle_repeats(
    rows: Rows<'_>,
    arrivals: &mut Arrivals<'_>,
    changes: &mut Changes,
) -> Result<()> {
    let has_id = |record: &Record<'_>| record.details().is_ok_and(|d| d.supplied_id.is_some());
    let (keys, groups): (Vec<Key>, Vec<_>) =
        arrivals.iter_mut().filter(|(_, entities)| entities.values().flatten().any(has_id)).unzip();
    for ((&key, entities), stored) in keys.iter().zip(groups).zip(rows.all(&keys)?) {
        let (hidden, visible): (Vec<_>, Vec<_>) = stored.into_iter().partition(|row| row.hidden);
        let known = identities(key, &visible)?;
        let mut new = Identities::default();
        for (&entity, records) in entities {
            drop_known(entity, records, &known)?;
            for record in records {
                new.insert((entity, Identity::of_record(record, key)?));
            }
        }
        for row in hidden {
            changes.remove_from_row(row.id, &row.pack, |entity, record| {
                Ok(new.contains(&(entity, Identity::of_record(record, key)?)))
            })?;
        }
    }
    Ok(())
}

/// Finds slots for an import's packs beside their key's rows, after merging those if they are many
/// and small. Also returns the number of events dropped because they are stored already.
pub fn fit_beside(
    stored: &[Row],
    mut new: NewPacks,
    changes: &mut Changes,
) -> Result<(Vec<NewRow>, usize)> {
    let repeats =
        if new.has_supplied_ids { drop_stored(new.key, &mut new.packs, stored)? } else { 0 };
    let mut free = free_slot(new.key, stored)?;
    let small: Vec<&Row> = stored.iter().rev().filter(|row| is_mergeable(row)).collect();
    if small.len() >= SMALL_PACKS_TO_MERGE {
        free = merge(&small, &[], free, changes)?;
    }
    Ok((in_slots(free, new.packs)?, repeats))
}

/// Gives the packs consecutive slots from `first` on.
fn in_slots(first: RowId, packs: Vec<Vec<u8>>) -> Result<Vec<NewRow>> {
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
fn merge(stored: &[&Row], new: &[Vec<u8>], free: RowId, changes: &mut Changes) -> Result<RowId> {
    let all = stored.iter().map(|row| &row.pack).chain(new).map(Vec::as_slice);
    let mut packs = pack::encode(&pack::decode(all)?).into_iter();
    for row in stored {
        changes.replace(row.id, packs.next());
    }
    let extra = in_slots(free, packs.collect())?;
    let next = extra.last().map_or(Ok(free), |(last, _)| last.next());
    changes.add(extra);
    next
}

type Identities<'a> = HashSet<(EntityRef<'a>, Identity<'a>)>;

fn identities(key: Key, rows: &[Row]) -> Result<Identities<'_>> {
    let mut known = HashSet::default();
    for (entity, records) in pack::decode(rows.iter().map(|row| row.pack.as_slice()))? {
        for record in &records {
            known.insert((entity, Identity::of_record(record, key)?));
        }
    }
    Ok(known)
}

/// Removes the records that are known, and counts them.
fn drop_known(
    entity: EntityRef<'_>,
    records: &mut Vec<Record<'_>>,
    known: &Identities<'_>,
) -> Result<usize> {
    let (key, count) = (entity.key(), records.len());
    for record in std::mem::take(records) {
        if !known.contains(&(entity, Identity::of_record(&record, key)?)) {
            records.push(record);
        }
    }
    Ok(count - records.len())
}

/// Removes from `packs` the events whose identity is in `stored`, and counts them.
fn drop_stored(key: Key, packs: &mut Vec<Vec<u8>>, stored: &[Row]) -> Result<usize> {
    if stored.is_empty() {
        return Ok(0);
    }
    let known = identities(key, stored)?;
    let mut dropped = 0;
    let mut groups = pack::decode(packs.iter().map(Vec::as_slice))?;
    for (entity, records) in &mut groups {
        dropped += drop_known(*entity, records, &known)?;
    }
    if dropped > 0 {
        *packs = pack::encode(&groups);
    }
    Ok(dropped)
}
