//! Which of a cluster's nodes gets the next request.

use std::time::{Duration, Instant};

use elasticsearch::http::transport::Transport;
use parking_lot::Mutex;

/// A node that could not be reached is passed over for this long. Then one request tries it again.
const REST: Duration = Duration::from_secs(30);

/// Nodes that take turns. There is at least one.
pub struct Nodes {
    pub transports: Vec<Transport>,
    turns: Mutex<Turns>,
}

struct Turns {
    next: usize,
    /// By node.
    rests_until: Vec<Option<Instant>>,
}

impl Nodes {
    pub fn new(transports: Vec<Transport>) -> Self {
        let turns = Turns { next: 0, rests_until: vec![None; transports.len()] };
        Self { transports, turns: Mutex::new(turns) }
    }

    /// The number of the next node that is not resting or, if all are, of the next one.
    pub fn pick(&self) -> usize {
        let (now, count) = (Instant::now(), self.transports.len());
        let Turns { next, rests_until } = &mut *self.turns.lock();
        let is_due = |&node: &usize| rests_until[node].is_none_or(|end| end <= now);
        let node = (*next..count).chain(0..*next).find(is_due).unwrap_or(*next);
        // It may still hang, so no other request goes there before this one has an answer.
        if let Some(end) = &mut rests_until[node] {
            *end = now + REST;
        }
        *next = (node + 1) % count;
        node
    }

    /// Takes note of whether a node gave an answer of any kind.
    pub fn record<T, E>(&self, node: usize, answer: &Result<T, E>) {
        self.turns.lock().rests_until[node] = answer.is_err().then(|| Instant::now() + REST);
    }
}
