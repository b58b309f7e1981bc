//! Sharing one durable commit among the requests that are waiting.

use std::fs::File;
use std::path::Path;
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};

use tokio::sync::oneshot;

use super::database::Writer;
use super::events::insert_all;
use super::{Error, Result, Store, StreamId};
use crate::event::Event;

const WAITING_REQUESTS: usize = 20_000;
const REQUESTS_PER_COMMIT: usize = 1000;

struct Request {
    events: Vec<(StreamId, Event<'static>)>,
    reply: oneshot::Sender<Result<Vec<String>>>,
}

/// A request whose events are committed, with their ids.
type Committed = (oneshot::Sender<Result<Vec<String>>>, Vec<String>);

/// Two threads that store live events, until the queue is dropped. One commits, while the other
/// makes the commits before durable and only then answers their requests.
pub struct CommitQueue(SyncSender<Request>);

impl CommitQueue {
    /// Starts the threads.
    pub fn start(store: &Store) -> Result<Self> {
        let writer = Writer::deferred(store.home())?.with_long_log()?;
        let (log, home) = (writer.log_file()?, store.home().path().to_owned());
        let ((sender, requests), (committed, unsynced)) =
            (sync_channel(WAITING_REQUESTS), channel());
        std::thread::spawn(move || commit(writer, &requests, &committed));
        std::thread::spawn(move || acknowledge(&log, &home, &unsynced));
        Ok(Self(sender))
    }

    /// Queues valid events at once. The future gives their ids when they are durable; they are
    /// stored whether or not it is awaited.
    pub fn submit(
        &self,
        stream: StreamId,
        events: Vec<Event<'static>>,
    ) -> impl Future<Output = Result<Vec<String>>> + use<> {
        let (reply, outcome) = oneshot::channel();
        let events = events.into_iter().map(|event| (stream, event)).collect();
        // A full queue drops the request, and with it the sender of its reply.
        let _ = self.0.try_send(Request { events, reply });
        async { outcome.await.unwrap_or(Err(Error::Overloaded)) }
    }

    /// Blocks until all that was queued is stored.
    pub fn finish(&self) {
        let (reply, outcome) = oneshot::channel();
        if self.0.send(Request { events: Vec::new(), reply }).is_ok() {
            let _ = outcome.blocking_recv();
        }
    }
}

fn insert(writer: &mut Writer, requests: &[Request]) -> Result<Vec<String>> {
    let events = requests.iter().flat_map(|request| &request.events);
    let events: Vec<_> = events.map(|(stream, event)| (*stream, event)).collect();
    if events.is_empty() { Ok(Vec::new()) } else { writer.write(|db| insert_all(db, &events)) }
}

fn commit(mut writer: Writer, queue: &Receiver<Request>, committed: &Sender<Vec<Committed>>) {
    while let Ok(first) = queue.recv() {
        let requests: Vec<_> =
            std::iter::once(first).chain(queue.try_iter()).take(REQUESTS_PER_COMMIT).collect();
        let mut shared_ids = insert(&mut writer, &requests).map(Vec::into_iter);
        let settle = |request: Request| {
            let ids = match &mut shared_ids {
                Ok(ids) => Ok(ids.take(request.events.len()).collect()),
                // One request may be the cause, say for an app that has just been deleted.
                Err(_) => insert(&mut writer, std::slice::from_ref(&request)),
            };
            match ids {
                Ok(ids) => Some((request.reply, ids)),
                Err(error) => request.reply.send(Err(error)).ok().and(None),
            }
        };
        let _ = committed.send(requests.into_iter().filter_map(settle).collect());
    }
}

fn acknowledge(log: &File, home: &Path, unsynced: &Receiver<Vec<Committed>>) {
    while let Ok(mut requests) = unsynced.recv() {
        requests.extend(unsynced.try_iter().flatten());
        let synced = log.sync_data().map_err(|cause| cause.kind());
        for (reply, ids) in requests {
            let _ = reply.send(synced.map(|()| ids).map_err(|kind| Error::at(home)(kind.into())));
        }
    }
}
