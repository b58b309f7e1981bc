//! Reads that requests wait for, from a database across the network. Those that wait at the same
//! time share a round trip. Each starts after it was asked for, so it sees all earlier commits.

use std::collections::BTreeMap;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::database::Database;
use super::sql::Connection;
use super::{Error, Result};

/// While one waits for a slow read, the other goes on.
const THREADS: usize = 2;
const WAITING_READS: usize = 20_000;
const READS_PER_ROUND: usize = 256;

/// Gives a value for each of the keys of one group, in their order.
type Read<G, K, V> = fn(&dyn Connection, &G, &[K]) -> Result<Vec<V>>;
type Reply<V> = oneshot::Sender<Result<V>>;
type Request<G, K, V> = (G, K, Reply<V>);
/// The keys and the replies of each group.
type Round<G, K, V> = BTreeMap<G, (Vec<K>, Vec<Reply<V>>)>;

/// Threads that do one kind of read, from its first use until this is dropped. A read gives the
/// value `V` for a key `K`, and the keys of one group `G` are read together.
pub struct SharedReads<G, K, V> {
    database: Arc<dyn Database>,
    read: Read<G, K, V>,
    queue: OnceLock<SyncSender<Request<G, K, V>>>,
}

impl<G: Ord + Send + 'static, K: Send + 'static, V: Send + 'static> SharedReads<G, K, V> {
    pub fn new(database: &Arc<dyn Database>, read: Read<G, K, V>) -> Self {
        Self { database: database.clone(), read, queue: OnceLock::new() }
    }

    pub async fn get(&self, group: G, key: K) -> Result<V> {
        let (reply, outcome) = oneshot::channel();
        // A full queue drops the request, and with it the sender of its reply.
        let _ = self.queue.get_or_init(|| self.start()).try_send((group, key, reply));
        outcome.await.unwrap_or(Err(Error::Overloaded))
    }

    fn start(&self) -> SyncSender<Request<G, K, V>> {
        let (sender, requests) = sync_channel(WAITING_READS);
        let requests = Arc::new(Mutex::new(requests));
        for _ in 0..THREADS {
            let (database, read, requests) = (self.database.clone(), self.read, requests.clone());
            std::thread::spawn(move || serve(&database, read, &requests));
        }
        sender
    }
}

/// Answers requests until no more can come.
fn serve<G: Ord, K, V>(
    database: &Arc<dyn Database>,
    read: Read<G, K, V>,
    requests: &Mutex<Receiver<Request<G, K, V>>>,
) {
    while let Some(round) = next_round(requests) {
        // Those that came meanwhile would otherwise wait for as long again.
        if let Err(outage) = answer(database, read, round)
            && let Some(requests) = requests.try_lock()
        {
            outage.tell(requests.try_iter().take(WAITING_READS).map(|(_, _, reply)| reply));
        }
    }
}

fn next_round<G: Ord, K, V>(
    requests: &Mutex<Receiver<Request<G, K, V>>>,
) -> Option<Round<G, K, V>> {
    let requests = requests.lock();
    let waiting = std::iter::once(requests.recv().ok()?).chain(requests.try_iter());
    let mut round = Round::new();
    for (group, key, reply) in waiting.take(READS_PER_ROUND) {
        let (keys, replies) = round.entry(group).or_default();
        keys.push(key);
        replies.push(reply);
    }
    Some(round)
}

/// Answers every request of the round. An outage fails all that are left, and is returned.
fn answer<G, K, V>(
    database: &Arc<dyn Database>,
    read: Read<G, K, V>,
    round: Round<G, K, V>,
) -> std::result::Result<(), Arc<Error>> {
    let mut groups = round.into_iter();
    while let Some((group, (keys, replies))) = groups.next() {
        match database.read(|db| read(db, &group, &keys)).map_err(Arc::new) {
            Ok(values) => {
                for (reply, value) in replies.into_iter().zip(values) {
                    let _ = reply.send(Ok(value));
                }
            }
            Err(error) if error.is_outage() => {
                error.tell(replies.into_iter().chain(groups.flat_map(|(_, (_, rest))| rest)));
                return Err(error);
            }
            Err(error) => error.tell(replies),
        }
    }
    Ok(())
}
