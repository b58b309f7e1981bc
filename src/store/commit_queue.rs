//! Sharing one durable commit among the requests that are waiting.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};

use tokio::sync::oneshot;

use super::database::{Access, Database};
use super::events::insert_all;
use super::{Error, Result, Store, StreamId};
use crate::event::Event;

const WAITING_REQUESTS: usize = 20_000;
const REQUESTS_PER_COMMIT: usize = 1000;

/// Takes the ids of a request's events.
type Reply = oneshot::Sender<Result<Vec<String>>>;

struct Request {
    events: Vec<(StreamId, Event<'static>)>,
    reply: Reply,
}

/// A request whose events are committed, but may not be durable yet.
struct Committed {
    ids: Vec<String>,
    reply: Reply,
}

/// Two threads that store live events, until the queue is dropped. One commits, while the other
/// makes the commits before durable and only then answers their requests.
pub struct CommitQueue(SyncSender<Request>);

impl CommitQueue {
    /// Starts the threads.
    pub fn start(store: &Store) -> Result<Self> {
        store.database.sync()?;
        let (writer, syncer) = (store.database.clone(), store.database.clone());
        let (sender, requests) = sync_channel(WAITING_REQUESTS);
        let (committed, unsynced) = channel();
        std::thread::spawn(move || commit(&writer, &requests, &committed));
        std::thread::spawn(move || acknowledge(&*syncer, &unsynced));
        Ok(Self(sender))
    }

    /// Queues valid events at once. The future gives their ids when they are durable; they are
    /// stored whether or not it is awaited. An event whose supplied id its entity has already
    /// counts once.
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

fn insert(database: &Arc<dyn Database>, requests: &[Request]) -> Result<Vec<String>> {
    let events = requests.iter().flat_map(|request| &request.events);
    let events: Vec<_> = events.map(|(stream, event)| (*stream, event)).collect();
    if events.is_empty() {
        return Ok(Vec::new());
    }
    database.with(Access::Live, |db| insert_all(db, &events))
}

fn commit(
    database: &Arc<dyn Database>,
    queue: &Receiver<Request>,
    committed: &Sender<Vec<Committed>>,
) {
    while let Ok(first) = queue.recv() {
        let requests: Vec<_> =
            std::iter::once(first).chain(queue.try_iter()).take(REQUESTS_PER_COMMIT).collect();
        let stored = match insert(database, &requests) {
            Ok(ids) => share_out(ids, requests),
            // The commit may have happened, so it is not tried again. Those that came meanwhile
            // would wait for as long again.
            Err(error) if error.is_outage() => {
                let failed = requests.into_iter().chain(queue.try_iter().take(WAITING_REQUESTS));
                Arc::new(error).tell(failed.map(|request| request.reply));
                continue;
            }
            // One request may be the cause, say for an app that has just been deleted.
            Err(_) => commit_singly(database, requests),
        };
        let _ = committed.send(stored);
    }
}

fn share_out(ids: Vec<String>, requests: Vec<Request>) -> Vec<Committed> {
    let mut ids = ids.into_iter();
    let with_ids = |Request { events, reply }| Committed {
        ids: ids.by_ref().take(events.len()).collect(),
        reply,
    };
    requests.into_iter().map(with_ids).collect()
}

/// Answers the requests that fail, and returns the others.
fn commit_singly(database: &Arc<dyn Database>, requests: Vec<Request>) -> Vec<Committed> {
    let mut stored = Vec::new();
    for request in requests {
        match insert(database, std::slice::from_ref(&request)) {
            Ok(ids) => stored.push(Committed { ids, reply: request.reply }),
            Err(error) => drop(request.reply.send(Err(error))),
        }
    }
    stored
}

fn acknowledge(database: &dyn Database, unsynced: &Receiver<Vec<Committed>>) {
    while let Ok(mut requests) = unsynced.recv() {
        requests.extend(unsynced.try_iter().flatten());
        let synced = database.sync().map_err(Arc::new);
        for Committed { ids, reply } in requests {
            let _ = reply.send(synced.clone().map(|()| ids).map_err(Error::Shared));
        }
    }
}
