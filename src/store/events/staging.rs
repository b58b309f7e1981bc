//! An import's batches, waiting in memory or on disk until they are packed.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use indexmap::IndexSet;
use parking_lot::Mutex;

use super::batch::{Batch, Partition, Shape};
use super::pack::is_same;
use super::packed::{Packed, Stamp};
use super::record::{EntityRef, Record};
use crate::base::time::Millis;
use crate::store::{Error, Home, Result};

/// Batches past this much memory wait in a file.
const STAGED_BYTES: usize = 1 << 30;

/// The batches of an [`Import`](super::Import). Any thread may add one.
pub struct Staging<'a> {
    /// With the memory that they take.
    batches: Mutex<(Vec<Batch>, usize)>,
    memory: usize,
    overflow: Overflow<'a>,
}

/// A temporary file, made on first use. It has no name, so it goes away with the process.
struct Overflow<'a> {
    home: &'a Home,
    file: Mutex<Option<File>>,
}

impl Overflow<'_> {
    fn with<T>(&self, work: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T> {
        let outcome = match &mut *self.file.lock() {
            Some(file) => work(file),
            absent => {
                tempfile::tempfile_in(self.home.path()).and_then(|file| work(absent.insert(file)))
            }
        };
        outcome.map_err(Error::at(self.home.path()))
    }
}

impl<'a> Staging<'a> {
    /// Keeps up to 1 GiB in memory, and the rest in a temporary file in the home.
    pub fn new(home: &'a Home) -> Self {
        Self {
            batches: Mutex::default(),
            memory: STAGED_BYTES,
            overflow: Overflow { home, file: Mutex::default() },
        }
    }

    /// Keeps up to this many bytes in memory.
    pub fn with_memory(self, memory: usize) -> Self {
        Self { memory, ..self }
    }

    /// Adds a batch.
    pub fn add(&self, mut batch: Batch) -> Result<()> {
        if self.batches.lock().1 + batch.bytes() > self.memory {
            self.overflow.with(|file| batch.spill(file))?;
        }
        let (batches, bytes) = &mut *self.batches.lock();
        *bytes += batch.bytes();
        batches.push(batch);
        Ok(())
    }

    pub(super) fn finish(self) -> Staged<'a> {
        let (mut batches, _) = self.batches.into_inner();
        batches.sort_unstable_by_key(|batch| batch.first_position);
        let mut shapes = IndexSet::new();
        let mut number = |shape| shapes.insert_full(shape).0 as u32;
        let numbered =
            |mut batch: Batch| (batch.shapes.drain(..).map(&mut number).collect(), batch);
        let batches = batches.into_iter().map(numbered).collect();
        Staged { batches, shapes: shapes.into_iter().collect(), overflow: self.overflow }
    }
}

/// All of an import's events.
pub struct Staged<'a> {
    /// In the order of the input, each with its shapes' places in `shapes`.
    batches: Vec<(Vec<u32>, Batch)>,
    shapes: Vec<Shape>,
    overflow: Overflow<'a>,
}

/// An event of the partition being packed, whose text has been copied to one place.
#[derive(Clone, Copy)]
struct Gathered {
    time: Millis,
    position: u64,
    text_start: usize,
    shape: u32,
    entity_length: u16,
    target_length: u16,
}

impl Staged<'_> {
    pub fn events(&self) -> usize {
        self.batches.iter().map(|(_, batch)| batch.events).sum()
    }

    fn partition<'b>(&self, batch: &'b Batch, partition: usize) -> Result<Cow<'b, Partition>> {
        let Some([events, text, details]) = batch.spilled.get(partition) else {
            return Ok(Cow::Borrowed(&batch.partitions[partition]));
        };
        let mut bytes = vec![0; (details.end - events.start) as usize];
        self.overflow.with(|file| {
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

    /// Packs one partition, in the order of the keys.
    pub fn pack(
        &self,
        partition: usize,
        Stamp { first_arrival, created }: Stamp,
    ) -> Result<Packed> {
        let parts = self
            .batches
            .iter()
            .map(|(_, batch)| self.partition(batch, partition))
            .collect::<Result<Vec<_>>>()?;
        let count = parts.iter().map(|part| part.events.len()).sum();
        let mut text = String::with_capacity(parts.iter().map(|part| part.text.len()).sum());
        let (mut events, mut order) = (Vec::with_capacity(count), Vec::with_capacity(count));
        // Empty if no event has any.
        let mut details: Vec<&[u8]> = Vec::new();
        for ((shapes, batch), part) in self.batches.iter().zip(&parts) {
            let (mut text_start, mut details_start) = (0, 0);
            for entry in &part.events {
                if entry.details_end > details_start {
                    details.resize(events.len(), &[]);
                    details.push(&part.details[details_start as usize..entry.details_end as usize]);
                }
                order.push((entry.key, events.len() as u32));
                events.push(Gathered {
                    time: entry.time,
                    position: batch.first_position + u64::from(entry.position),
                    text_start: text.len() + text_start as usize,
                    shape: shapes[entry.shape as usize],
                    entity_length: (entry.entity_end - text_start) as u16,
                    target_length: (entry.target_end - entry.entity_end) as u16,
                });
                (text_start, details_start) = (entry.target_end, entry.details_end);
            }
            text.push_str(&part.text);
        }
        radsort::sort_by_key(&mut order, |&(key, _)| key);

        let (mut packed, mut records) = (Packed::default(), Vec::new());
        let (mut members, mut others) = (Vec::new(), Vec::new());
        for same_key in order.chunk_by(|a, b| a.0 == b.0) {
            // Fetched in a loop of their own, in which the cache misses overlap.
            members.extend(
                same_key.iter().map(|&(_, place)| (place as usize, events[place as usize])),
            );
            // A second round is only needed for a second entity with this key.
            while !members.is_empty() {
                let mut first = None;
                for member @ (place, event) in members.drain(..) {
                    let [kind, name, target_kind] = &self.shapes[event.shape as usize];
                    let (id, rest) = text[event.text_start..].split_at(event.entity_length.into());
                    let first: EntityRef<'_> = *first.get_or_insert(EntityRef { kind, id });
                    if !(is_same(first.id, id) && is_same(first.kind, kind)) {
                        others.push(member);
                        continue;
                    }
                    let (target_id, details) = (
                        &rest[..event.target_length.into()],
                        details.get(place).copied().unwrap_or_default(),
                    );
                    records.push(Record {
                        name,
                        target_kind,
                        target_id,
                        time: event.time,
                        arrival: first_arrival + event.position,
                        created,
                        details,
                    });
                }
                first.map_or(Ok(()), |entity| packed.add(entity, &mut records))?;
                records.clear();
                std::mem::swap(&mut members, &mut others);
            }
        }
        Ok(packed)
    }
}
