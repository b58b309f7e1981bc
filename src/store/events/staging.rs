//! An import's batches, waiting in memory or on disk until they are packed.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use indexmap::IndexSet;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::batch::{Batch, PARTITIONS, Partition, Shape};
use super::gathered::Gathered;
use super::packed::{Packed, Stamp};
use crate::store::{Error, Home, Result};

/// Batches past this much memory wait in a file.
const STAGED_BYTES: usize = 1 << 30;

/// The batches of an [`Import`](super::Import). Any thread may add one.
pub struct Staging<'a> {
    batches: Mutex<Vec<Batch>>,
    bytes_in_memory: AtomicUsize,
    memory_limit: usize,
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
            bytes_in_memory: AtomicUsize::new(0),
            memory_limit: STAGED_BYTES,
            overflow: Overflow { home, file: Mutex::default() },
        }
    }

    /// Keeps up to this many bytes in memory.
    pub fn with_memory(self, memory_limit: usize) -> Self {
        Self { memory_limit, ..self }
    }

    /// Adds a batch.
    pub fn add(&self, mut batch: Batch) -> Result<()> {
        if self.bytes_in_memory.load(Relaxed) + batch.bytes() > self.memory_limit {
            self.overflow.with(|file| batch.spill(file))?;
        }
        self.bytes_in_memory.fetch_add(batch.bytes(), Relaxed);
        self.batches.lock().push(batch);
        Ok(())
    }

    pub(super) fn finish(self) -> Staged<'a> {
        let mut batches = self.batches.into_inner();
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

    /// The partitions in the order of their keys. As many are packed at once as there are cores.
    pub fn pack_all(&self, stamp: Stamp) -> impl Iterator<Item = Result<Packed>> {
        let width = rayon::current_num_threads();
        (0..PARTITIONS).step_by(width).flat_map(move |first| {
            let partitions = (first..PARTITIONS.min(first + width)).into_par_iter();
            partitions.map(|partition| self.pack(partition, stamp)).collect::<Vec<_>>()
        })
    }

    fn pack(&self, partition: usize, stamp: Stamp) -> Result<Packed> {
        let parts = self.batches.iter().map(|(_, batch)| self.partition(batch, partition));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let mut gathered = Gathered::with_room_for(&parts);
        for ((shapes, batch), part) in self.batches.iter().zip(&parts) {
            gathered.add(part, batch.first_position, shapes);
        }
        gathered.pack(&self.shapes, stamp)
    }
}
