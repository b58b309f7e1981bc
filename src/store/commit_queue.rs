//! Sharing one durable commit among the requests that are waiting.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use tokio::sync::oneshot;

use super::{Error, Result, Store, StreamId};
use crate::event::Event;

const WAITING_REQUESTS: usize = 20_000;
const REQUESTS_PER_COMMIT: usize = 1000;

struct Request {
    events: Vec<(StreamId, Event<'static>)>,
    reply: oneshot::Sender<Result<Vec<String>>>,
}

/// A thread that stores live events. It ends when the queue is dropped.
pub struct CommitQueue(SyncSender<Request>);

impl CommitQueue {
    /// Starts the thread.
    pub fn start(store: Arc<Store>) -> Self {
        let (sender, requests) = sync_channel(WAITING_REQUESTS);
        std::thread::spawn(move || run(&store, &requests));
        Self(sender)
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

fn insert(store: &Store, requests: &[Request]) -> Result<Vec<String>> {
    let events = requests.iter().flat_map(|request| &request.events);
    let events: Vec<_> = events.map(|(stream, event)| (*stream, event)).collect();
    if events.is_empty() { Ok(Vec::new()) } else { store.insert(&events) }
}

fn run(store: &Store, queue: &Receiver<Request>) {
    while let Ok(first) = queue.recv() {
        let mut requests: Vec<_> =
            std::iter::once(first).chain(queue.try_iter()).take(REQUESTS_PER_COMMIT).collect();
        match insert(store, &requests) {
            Ok(ids) => {
                let mut ids = ids.into_iter();
                for request in requests {
                    let _ =
                        request.reply.send(Ok(ids.by_ref().take(request.events.len()).collect()));
                }
            }
            // One request may be the cause, say for an app that has just been deleted.
            Err(_) => requests.drain(..).for_each(|request| {
                let outcome = insert(store, std::slice::from_ref(&request));
                let _ = request.reply.send(outcome);
            }),
        }
    }
}
