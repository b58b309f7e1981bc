//! Events on their way into the store, split by key.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use parking_lot::Mutex;

use super::pack::is_same;
use super::packed::{Packed, Stamp};
use super::record::{Details, EntityRef, Key, Record};
use crate::base::time::Millis;
use crate::event::Event;
use crate::store::{Error, Home, Result};

const PARTITION_BITS: u32 = 8;
/// Splitting by key as events come in leaves pieces that sort and pack within the CPU's cache,
/// and that reach the table in its own order, each entity once.
pub const PARTITIONS: usize = 1 << PARTITION_BITS;
/// Batches past this much memory wait in a file.
const STAGED_BYTES: usize = 1 << 30;
/// A log has few shapes. One that is not among the last so many is listed again.
const SHAPES_SEARCHED: usize = 32;

/// The valid events of one stretch of an input, up to some tens of megabytes.
pub struct Batch {
    first_position: u64,
    /// Each is an entity type, an event name and a target type.
    shapes: Vec<[Box<str>; 3]>,
    partitions: Vec<Partition>,
    /// Where each partition's three parts are, if they are in the file.
    spilled: Vec<[Range<u64>; 3]>,
    events: usize,
}

#[derive(Clone, Default)]
struct Partition {
    events: Vec<Staged>,
    /// Each event's entity id and target id.
    text: String,
    details: Vec<u8>,
}

/// An event's text and details start where those of the one before end.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Staged {
    time: Millis,
    /// The key without the bits that chose the partition.
    key: u32,
    shape: u32,
    /// Within the batch.
    position: u32,
    entity_end: u32,
    target_end: u32,
    details_end: u32,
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
        let (shapes, spilled, events) = Default::default();
        Self {
            first_position,
            shapes,
            partitions: (0..PARTITIONS).map(partition).collect(),
            spilled,
            events,
        }
    }

    /// Adds a valid event.
    #[inline]
    pub fn push(&mut self, event: &Event<'_>) {
        let entity = EntityRef::of(event);
        let (target_kind, target_id) = event.target.as_ref().map_or(("", ""), |t| (&t.kind, &t.id));
        let shape = self.shape([entity.kind, &event.name, target_kind]);
        let key = entity.key().0;
        let Partition { events, text, details } =
            &mut self.partitions[(key >> (Key::BITS - PARTITION_BITS)) as usize];
        text.push_str(entity.id);
        let entity_end = text.len() as u32;
        text.push_str(target_id);
        Details::encode(event, details);
        events.push(Staged {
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
        let is_own = |shape: &[Box<str>; 3]| {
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

    fn bytes(&self) -> usize {
        let bytes = |p: &Partition| {
            p.events.capacity() * size_of::<Staged>() + p.text.capacity() + p.details.capacity()
        };
        self.partitions.iter().map(bytes).sum()
    }

    fn spill(&mut self, file: &mut File) -> io::Result<()> {
        let (start, mut bytes) = (file.seek(SeekFrom::End(0))?, Vec::with_capacity(self.bytes()));
        for Partition { events, text, details } in std::mem::take(&mut self.partitions) {
            self.spilled.push([bytemuck::cast_slice(&events), text.as_bytes(), &details].map(
                |part| {
                    bytes.extend_from_slice(part);
                    start + (bytes.len() - part.len()) as u64..start + bytes.len() as u64
                },
            ));
        }
        file.write_all(&bytes)
    }

    #[inline]
    fn record<'a>(
        &'a self,
        partition: &'a Partition,
        place: usize,
        stamp: Stamp,
    ) -> (EntityRef<'a>, Record<'a>) {
        let (event, before) =
            (&partition.events[place], partition.events.get(place.wrapping_sub(1)));
        let (text_start, details_start) =
            before.map_or((0, 0), |before| (before.target_end, before.details_end));
        let [kind, name, target_kind] = &self.shapes[event.shape as usize];
        let record = Record {
            name,
            target_kind,
            target_id: &partition.text[event.entity_end as usize..event.target_end as usize],
            time: event.time,
            arrival: stamp.first_arrival + self.first_position + u64::from(event.position),
            created: stamp.created,
            details: &partition.details[details_start as usize..event.details_end as usize],
        };
        (
            EntityRef { kind, id: &partition.text[text_start as usize..event.entity_end as usize] },
            record,
        )
    }
}

/// The batches of an [`Import`](super::Import). Any thread may add one.
pub struct Staging<'a> {
    home: &'a Home,
    /// In the order of the input, with the memory that they take.
    batches: Mutex<(Vec<Batch>, usize)>,
    /// It has no name, so it goes away with the process.
    file: Mutex<Option<File>>,
    memory: usize,
}

impl<'a> Staging<'a> {
    /// Keeps up to 1 GiB in memory, and the rest in a temporary file in the home.
    pub fn new(home: &'a Home) -> Self {
        Self { home, batches: Mutex::default(), file: Mutex::default(), memory: STAGED_BYTES }
    }

    /// Keeps up to this many bytes in memory.
    pub fn with_memory(self, memory: usize) -> Self {
        Self { memory, ..self }
    }

    /// Adds a batch.
    pub fn add(&self, mut batch: Batch) -> Result<()> {
        if self.batches.lock().1 + batch.bytes() > self.memory {
            self.with_file(|file| batch.spill(file))?;
        }
        let (batches, bytes) = &mut *self.batches.lock();
        *bytes += batch.bytes();
        batches.insert(
            batches.partition_point(|other| other.first_position < batch.first_position),
            batch,
        );
        Ok(())
    }

    fn with_file<T>(&self, work: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T> {
        let outcome = match &mut *self.file.lock() {
            Some(file) => work(file),
            absent => {
                tempfile::tempfile_in(self.home.path()).and_then(|file| work(absent.insert(file)))
            }
        };
        outcome.map_err(Error::at(self.home.path()))
    }

    pub(super) fn take_batches(&mut self) -> Vec<Batch> {
        std::mem::take(self.batches.get_mut()).0
    }

    fn partition<'b>(&self, batch: &'b Batch, partition: usize) -> Result<Cow<'b, Partition>> {
        let Some([events, text, details]) = batch.spilled.get(partition) else {
            return Ok(Cow::Borrowed(&batch.partitions[partition]));
        };
        let mut bytes = vec![0; (details.end - events.start) as usize];
        self.with_file(|file| {
            file.seek(SeekFrom::Start(events.start)).and_then(|_| file.read_exact(&mut bytes))
        })?;
        let part = |span: &Range<u64>| {
            &bytes[(span.start - events.start) as usize..(span.end - events.start) as usize]
        };
        Ok(Cow::Owned(Partition {
            events: bytemuck::pod_collect_to_vec(part(events)),
            text: str::from_utf8(part(text)).or(Err(Error::Damaged))?.into(),
            details: part(details).into(),
        }))
    }

    /// Packs one partition of the batches that were taken from here, in the order of the keys.
    pub(super) fn pack(&self, batches: &[Batch], partition: usize, stamp: Stamp) -> Result<Packed> {
        let parts = batches
            .iter()
            .map(|batch| self.partition(batch, partition))
            .collect::<Result<Vec<_>>>()?;
        let mut order: Vec<(u32, u32, u32)> =
            Vec::with_capacity(parts.iter().map(|part| part.events.len()).sum());
        for (number, part) in (0..).zip(&parts) {
            order.extend((0..).zip(&part.events).map(|(place, event)| (event.key, number, place)));
            // Reading the text in order brings it into the cache far faster than the jumps below.
            std::hint::black_box(part.text.is_ascii());
        }
        radsort::sort_by_key(&mut order, |&(key, _, _)| key);

        let (mut packed, mut records, mut others) = (Packed::default(), Vec::new(), Vec::new());
        for mut members in order.chunk_by(|a, b| a.0 == b.0).map(Cow::Borrowed) {
            // A second round is only needed for a second entity with this key.
            while !members.is_empty() {
                let mut first = None;
                for member @ &(_, number, place) in members.iter() {
                    let (entity, record) = batches[number as usize].record(
                        &parts[number as usize],
                        place as usize,
                        stamp,
                    );
                    let first: EntityRef<'_> = *first.get_or_insert(entity);
                    if is_same(first.id, entity.id) && is_same(first.kind, entity.kind) {
                        records.push(record);
                    } else {
                        others.push(*member);
                    }
                }
                first.map_or(Ok(()), |entity| packed.add(entity, &mut records))?;
                records.clear();
                members = Cow::Owned(std::mem::take(&mut others));
            }
        }
        Ok(packed)
    }
}
