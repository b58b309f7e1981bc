//! Events on their way into the store, split by key.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::pack::is_same;
use super::record::{Details, EntityRef, Key, target_of};
use crate::base::time::Millis;
use crate::event::Event;

const PARTITION_BITS: u32 = 8;
/// Splitting by key as events come in leaves pieces that sort and pack within the CPU's cache,
/// and that reach the table in its own order, each entity once.
pub const PARTITIONS: usize = 1 << PARTITION_BITS;
/// A log has few shapes. One that is not among the last so many is listed again.
const SHAPES_SEARCHED: usize = 32;

/// An entity type, an event name and a target type.
pub type Shape = [Box<str>; 3];

/// The valid events of one stretch of an input, up to some tens of megabytes.
pub struct Batch {
    pub(super) first_position: u64,
    pub(super) shapes: Vec<Shape>,
    pub(super) partitions: Vec<Partition>,
    /// Where each partition's three parts are, if they are in the file.
    pub(super) spilled: Vec<[Range<u64>; 3]>,
    pub(super) events: usize,
}

#[derive(Clone, Default)]
pub struct Partition {
    pub(super) events: Vec<Entry>,
    /// Each event's entity id and target id.
    pub(super) text: String,
    pub(super) details: Vec<u8>,
}

/// An event's text and details start where those of the one before end.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Entry {
    pub(super) time: Millis,
    /// The key without the bits that chose the partition.
    pub(super) key: u32,
    pub(super) shape: u32,
    /// Within the batch.
    pub(super) position: u32,
    pub(super) entity_end: u32,
    pub(super) target_end: u32,
    pub(super) details_end: u32,
}

impl Batch {
    /// A batch of about `expected` events. Their places in the input count from `first_position`,
    /// and stay under that of the next batch.
    pub fn new(first_position: u64, expected: usize) -> Self {
        let room = expected / PARTITIONS * 5 / 4;
        let partition = |_| Partition {
            events: Vec::with_capacity(room),
            text: String::with_capacity(16 * room),
            details: Vec::new(),
        };
        let partitions = (0..PARTITIONS).map(partition).collect();
        Self { first_position, shapes: Vec::new(), partitions, spilled: Vec::new(), events: 0 }
    }

    /// Adds a valid event.
    #[inline(always)]
    pub fn push(&mut self, event: &Event<'_>) {
        let entity = EntityRef::of(event);
        let (target_kind, target_id) = target_of(event);
        let shape = self.shape([entity.kind, &event.name, target_kind]);
        let key = entity.key().0;
        let Partition { events, text, details } =
            &mut self.partitions[(key >> (Key::BITS - PARTITION_BITS)) as usize];
        text.push_str(entity.id);
        let entity_end = text.len() as u32;
        text.push_str(target_id);
        Details::encode(event, details);
        events.push(Entry {
            time: event.time.millis,
            key: key as u32,
            shape,
            position: self.events as u32,
            entity_end,
            target_end: text.len() as u32,
            details_end: details.len() as u32,
        });
        self.events += 1;
    }

    #[inline]
    fn shape(&mut self, [kind, name, target_kind]: [&str; 3]) -> u32 {
        let first = self.shapes.len().saturating_sub(SHAPES_SEARCHED);
        let is_own = |shape: &Shape| {
            is_same(&shape[1], name) && is_same(&shape[0], kind) && is_same(&shape[2], target_kind)
        };
        let place = self.shapes[first..].iter().position(is_own).unwrap_or_else(|| {
            self.shapes.push([kind, name, target_kind].map(Box::from));
            self.shapes.len() - 1 - first
        });
        (first + place) as u32
    }

    /// The number of events.
    pub fn events(&self) -> usize {
        self.events
    }

    pub(super) fn bytes(&self) -> usize {
        let bytes = |p: &Partition| {
            p.events.capacity() * size_of::<Entry>() + p.text.capacity() + p.details.capacity()
        };
        self.partitions.iter().map(bytes).sum()
    }

    /// Moves the partitions to the end of the file.
    pub(super) fn spill(&mut self, file: &mut File) -> io::Result<()> {
        let start = file.seek(SeekFrom::End(0))?;
        let mut bytes = Vec::with_capacity(self.bytes());
        let mut append = |part: &[u8]| {
            let offset = start + bytes.len() as u64;
            bytes.extend_from_slice(part);
            offset..offset + part.len() as u64
        };
        for Partition { events, text, details } in std::mem::take(&mut self.partitions) {
            let parts = [bytemuck::cast_slice(&events), text.as_bytes(), &details];
            self.spilled.push(parts.map(&mut append));
        }
        file.write_all(&bytes)
    }
}
