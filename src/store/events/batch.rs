//! Events on their way into the store, and their packing.

use std::ops::Range;

use foldhash::HashSet;
use indexmap::{Equivalent, IndexSet};

use super::ids::{Hint, Identity};
use super::pack::Encoder;
use super::record::{Details, EntityRef, Key, Record};
use crate::base::time::Millis;
use crate::event::Event;
use crate::model::ItemId;
use crate::store::Result;

const PARTITION_BITS: u32 = 8;
/// Splitting by key as events come in leaves pieces that sort and pack within the CPU's cache,
/// and that reach the table in its own order.
pub const PARTITIONS: usize = 1 << PARTITION_BITS;

/// Valid events that one thread collects for an [`Import`](super::Import).
pub struct Batch {
    shapes: IndexSet<Shape, foldhash::fast::RandomState>,
    partitions: Vec<Partition>,
    events: usize,
    bytes: usize,
}

/// An entity type, an event name and a target type. A log has few of these.
#[derive(PartialEq, Eq, Hash)]
struct Shape([Box<str>; 3]);

#[derive(Hash)]
struct ShapeRef<'a>([&'a str; 3]);

impl Equivalent<Shape> for ShapeRef<'_> {
    fn equivalent(&self, shape: &Shape) -> bool {
        self.0.iter().zip(&shape.0).all(|(a, b)| **a == **b)
    }
}

#[derive(Default)]
struct Partition {
    events: Vec<Staged>,
    /// Each event's entity id and target id.
    text: String,
    details: Vec<u8>,
}

/// An event's text ends where `text_end` says, and starts where the one before ended.
struct Staged {
    /// The key without the bits that chose the partition.
    key: u32,
    shape: u32,
    time: Millis,
    position: u64,
    text_end: u32,
    details_end: u32,
    entity_length: u16,
}

impl Default for Batch {
    fn default() -> Self {
        let partitions = std::iter::repeat_with(Partition::default).take(PARTITIONS).collect();
        Self { shapes: IndexSet::default(), partitions, events: 0, bytes: 0 }
    }
}

impl Batch {
    /// A batch must be written before it holds this many bytes.
    pub const MAX_BYTES: usize = 2 << 30;

    /// Adds a valid event. `position` is its place in the input, unique within the import.
    #[inline]
    pub fn push(&mut self, event: &Event<'_>, position: u64) {
        let entity = EntityRef::of(event);
        let (target_kind, target_id) = event.target.as_ref().map_or(("", ""), |t| (&t.kind, &t.id));
        let shape = ShapeRef([entity.kind, &event.name, target_kind]);
        let shape = match self.shapes.get_index_of(&shape) {
            Some(known) => known,
            None => self.shapes.insert_full(Shape(shape.0.map(Box::from))).0,
        };
        let key = entity.key().0;
        let partition = &mut self.partitions[(key >> (Key::BITS - PARTITION_BITS)) as usize];
        let before = partition.text.len() + partition.details.len();
        partition.text.push_str(entity.id);
        partition.text.push_str(target_id);
        Details::encode(event, &mut partition.details);
        partition.events.push(Staged {
            key: key as u32,
            shape: shape as u32,
            time: event.time.millis,
            position,
            text_end: partition.text.len() as u32,
            details_end: partition.details.len() as u32,
            entity_length: entity.id.len() as u16,
        });
        self.events += 1;
        self.bytes += size_of::<Staged>() + partition.text.len() + partition.details.len() - before;
    }

    /// The number of events.
    pub fn events(&self) -> usize {
        self.events
    }

    /// About the memory that the events take.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    fn record(&self, partition: usize, place: usize, stamp: Stamp) -> (EntityRef<'_>, Record<'_>) {
        let Partition { events, text, details } = &self.partitions[partition];
        let span = |end: fn(&Staged) -> u32| -> Range<usize> {
            place.checked_sub(1).map_or(0, |before| end(&events[before])) as usize
                ..end(&events[place]) as usize
        };
        let event = &events[place];
        let (id, target_id) = text[span(|e| e.text_end)].split_at(event.entity_length.into());
        let [kind, name, target_kind] = &self.shapes[event.shape as usize].0;
        let record = Record {
            name,
            target_kind,
            target_id,
            time: event.time,
            arrival: stamp.first_arrival + event.position,
            created: stamp.created,
            details: &details[span(|e| e.details_end)],
        };
        (EntityRef { kind, id }, record)
    }
}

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
    /// Packs one partition of all the batches, in the order of the keys.
    pub fn from_partition(batches: &[Batch], partition: usize, stamp: Stamp) -> Result<Self> {
        let mut order: Vec<(u32, u32, u32)> = Vec::new();
        for (number, batch) in (0..).zip(batches) {
            let events = (0..).zip(&batch.partitions[partition].events);
            order.extend(events.map(|(place, event)| (event.key, number, place)));
        }
        order.sort_unstable_by_key(|&(key, _, place)| u64::from(key) << 32 | u64::from(place));

        let mut packed = Self::default();
        let (mut records, mut others) = (Vec::new(), Vec::new());
        for members in order.chunk_by(|a, b| a.0 == b.0) {
            others.extend(members.iter().map(|&(_, number, place)| {
                batches[number as usize].record(partition, place as usize, stamp)
            }));
            while let Some(&(entity, _)) = others.first() {
                records.clear();
                records.extend(
                    others.extract_if(.., |other| other.0 == entity).map(|(_, record)| record),
                );
                packed.add(entity, &mut records)?;
            }
        }
        Ok(packed)
    }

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
