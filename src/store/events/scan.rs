//! Reading a whole stream, in pieces that threads can decode apart.

use std::ops::{ControlFlow, Range};
use std::sync::mpsc;

use rayon::iter::{ParallelBridge, ParallelIterator};

use super::pack::{self, Pack, Run};
use super::record::{EntityRef, Key, Record};
use super::rows::{Direction, Rows};
use crate::store::{Error, Store, StreamId};

const SHARD_BYTES: usize = 512 << 10;

/// All events of some entities.
#[derive(Default)]
pub struct Shard {
    packs: Vec<(Key, Range<usize>)>,
    bytes: Vec<u8>,
}

/// Some events that have the same entity, name and target type.
pub struct EventRun<'a, 'p> {
    pub entity: EntityRef<'a>,
    pub name: &'a str,
    pub target_kind: &'a str,
    pack: &'p Pack<'a>,
    run: Run<'a>,
}

impl<'a> EventRun<'a, '_> {
    /// Decodes the events.
    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(Record<'a>)) -> Result<(), Error> {
        let mut records = self.pack.records(self.run);
        records.try_for_each(|record| record.map(&mut visit)).ok_or(Error::Damaged)
    }
}

impl Shard {
    /// The number of events.
    pub fn event_count(&self) -> Result<usize, Error> {
        self.packs
            .iter()
            .map(|(_, span)| Pack::new(&self.bytes[span.clone()]).map(|pack| pack.event_count()))
            .sum()
    }

    /// Visits each entity with the number of its events, which are not decoded.
    pub fn for_each_size(&self, mut visit: impl FnMut(EntityRef<'_>, usize)) -> Result<(), Error> {
        let mut sizes = Vec::new();
        for packs in self.packs.chunk_by(|a, b| a.0 == b.0) {
            sizes.clear();
            for (_, span) in packs {
                let pack = Pack::new(&self.bytes[span.clone()])?;
                sizes.push((pack.entity(), pack.event_count()));
            }
            sizes.sort_unstable();
            for own in sizes.chunk_by(|a, b| a.0 == b.0) {
                visit(own[0].0, own.iter().map(|(_, events)| events).sum());
            }
        }
        Ok(())
    }

    /// Visits the events in runs. For a reader that skips some or needs few of their fields, this
    /// is faster than [`Self::for_each_entity`].
    pub fn for_each_run<'a>(
        &'a self,
        mut visit: impl FnMut(EventRun<'a, '_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        for (_, span) in &self.packs {
            let pack = Pack::new(&self.bytes[span.clone()])?;
            for run in pack.runs() {
                let run = run?;
                let (name, target_kind) = (run.name(), run.target_kind());
                visit(EventRun { entity: pack.entity(), name, target_kind, pack: &pack, run })?;
            }
        }
        Ok(())
    }

    /// Visits each entity with all of its records, which are in no particular order.
    pub fn for_each_entity<'a, E: From<Error>>(
        &'a self,
        mut visit: impl FnMut(EntityRef<'a>, Vec<Record<'a>>) -> Result<(), E>,
    ) -> Result<(), E> {
        for packs in self.packs.chunk_by(|a, b| a.0 == b.0) {
            for (entity, records) in
                pack::decode(packs.iter().map(|(_, span)| &self.bytes[span.clone()]))?
            {
                visit(entity, records)?;
            }
        }
        Ok(())
    }
}

/// One thread's state, and its result for each shard that it took, numbered in scan order.
pub type Scanned<S, T> = (S, Vec<(usize, T)>);

impl Store {
    /// Hands over one snapshot of the stream. Entities come in an order that depends on their ids
    /// alone.
    pub fn scan<E: From<Error>>(
        &self,
        stream: StreamId,
        mut take: impl FnMut(Shard) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut shard = Shard::default();
        self.database.read(|db| {
            Rows::new(db, stream).visit(Key::FIRST..=Key::LAST, Direction::Forward, |id, pack| {
                let starts_key = shard.packs.last().is_none_or(|last| last.0 != id.key());
                if starts_key && shard.bytes.len() >= SHARD_BYTES {
                    take(std::mem::take(&mut shard))?;
                    shard.bytes.reserve(SHARD_BYTES + (SHARD_BYTES >> 3));
                }
                shard.packs.push((id.key(), shard.bytes.len()..shard.bytes.len() + pack.len()));
                shard.bytes.extend_from_slice(pack);
                Ok::<_, E>(ControlFlow::Continue(()))
            })
        })?;
        take(shard)
    }

    /// Runs `work` on every shard of the stream, on all cores. Each thread has a state of its own.
    pub fn scan_in_parallel<S: Default + Send, T: Send>(
        &self,
        stream: StreamId,
        work: impl Fn(&mut S, &Shard) -> Result<T, Error> + Sync,
    ) -> Result<Vec<Scanned<S, T>>, Error> {
        self.scan_ahead(stream, |shards| {
            let add = |(mut state, mut results): Scanned<S, T>, (number, shard)| {
                results.push((number, work(&mut state, &shard)?));
                Ok((state, results))
            };
            shards.enumerate().par_bridge().try_fold(Scanned::default, add).collect()
        })
    }

    /// Gives the stream's shards to `consume`, while another thread reads the next ones. It must
    /// take them all, or fail.
    pub fn scan_ahead<T>(
        &self,
        stream: StreamId,
        consume: impl FnOnce(mpsc::IntoIter<Shard>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (sender, shards) = mpsc::sync_channel(2 * rayon::current_num_threads());
        std::thread::scope(|scope| {
            // The consumer hangs up only after an error of its own, which is the one reported.
            let reader = scope.spawn(move || {
                self.scan(stream, |shard| sender.send(shard).or(Err(Error::Damaged)))
            });
            let consumed = consume(shards.into_iter());
            let read = reader.join().expect("the scan does not panic");
            consumed.and_then(|consumed| read.map(|()| consumed))
        })
    }
}
