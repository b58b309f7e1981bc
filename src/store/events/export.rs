//! Writing a stream as JSON lines.

use std::sync::mpsc::sync_channel;

use rayon::prelude::*;

use super::{Record, Shard};
use crate::base::progress::Progress;
use crate::store::{Error, Store, StreamId};

/// The shard's lines, and their number. An entity's events keep their order, so that importing
/// them again orders those of equal time as before.
fn lines(shard: &Shard) -> Result<(Vec<u8>, usize), Error> {
    let (mut lines, mut count) = (Vec::new(), 0);
    shard.for_each_entity(|entity, mut records| -> Result<(), Error> {
        records.sort_unstable_by_key(Record::order);
        for record in &records {
            serde_json::to_writer(&mut lines, &record.to_event(entity)?)?;
            lines.push(b'\n');
        }
        count += records.len();
        Ok(())
    })?;
    Ok((lines, count))
}

impl Store {
    /// Hands one snapshot of the stream to `write`, in the event API's form. Returns the number of
    /// events.
    pub fn export<E: From<Error> + Send>(
        &self,
        stream: StreamId,
        mut write: impl FnMut(&[u8]) -> Result<(), E> + Send,
        progress: &Progress,
    ) -> Result<usize, E> {
        progress.counted_stage("Exporting events");
        let threads = rayon::current_num_threads();
        let (sender, formatted) = sync_channel::<(Vec<u8>, usize)>(threads);
        std::thread::scope(|scope| {
            let writer = scope.spawn(move || {
                formatted.into_iter().try_fold(0, |total, (lines, count)| {
                    progress.advance(count);
                    write(&lines).map(|()| total + count)
                })
            });
            let format = |shards: Vec<Shard>| {
                let lines = shards.par_iter().map(lines).collect::<Result<Vec<_>, _>>()?;
                // The writer hangs up only after an error of its own, which is the one reported.
                lines.into_iter().try_for_each(|lines| sender.send(lines).or(Err(Error::Damaged)))
            };
            let mut waiting = Vec::new();
            let read = self.scan(stream, |shard| {
                waiting.push(shard);
                if waiting.len() < threads { Ok(()) } else { format(std::mem::take(&mut waiting)) }
            });
            let read = read.and_then(|()| format(waiting));
            drop(sender);
            let count = writer.join().expect("writing does not panic")?;
            Ok(read.map(|()| count)?)
        })
    }
}
