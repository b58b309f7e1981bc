//! Training on a schedule and on request, beside a running server.

use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::base::time::{Millis, now};

const TICK: Duration = Duration::from_millis(100);

/// Asks for trainings. Requests that come during one lead to one more.
#[derive(Clone, Default)]
pub struct TrainingRequests(Arc<AtomicBool>);

impl TrainingRequests {
    /// Asks for a training that starts no earlier than now.
    pub fn request(&self) {
        self.0.store(true, SeqCst);
    }
}

/// Runs each training as a process of its own, so that its memory goes back to the system and its
/// failure cannot take the server down. Dropping the trainer kills a training under way.
pub struct Trainer {
    running: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Trainer {
    /// Runs `command` on request, and `every` so often. The first period counts from `last_start`,
    /// so that restarting a server postpones nothing.
    pub fn start(
        command: Command,
        requests: TrainingRequests,
        every: Option<Duration>,
        last_start: Option<Millis>,
    ) -> Self {
        let schedule = Schedule { every, last_start: last_start.unwrap_or_else(now), requests };
        let (stop, stopped) = channel();
        Self { running: Some((stop, std::thread::spawn(move || schedule.run(command, &stopped)))) }
    }
}

impl Drop for Trainer {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

struct Schedule {
    every: Option<Duration>,
    last_start: Millis,
    requests: TrainingRequests,
}

impl Schedule {
    fn run(mut self, mut command: Command, stopped: &Receiver<()>) {
        let mut training: Option<Child> = None;
        while stopped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
            if let Some(child) = &mut training {
                match child.try_wait() {
                    Ok(None) => continue,
                    Ok(Some(status)) if status.success() => {}
                    Ok(Some(status)) => tracing::warn!(
                        "The training failed ({status}); the serving model is unchanged"
                    ),
                    Err(error) => tracing::warn!("Lost track of the training: {error}"),
                }
                training = None;
            }
            let is_due = self
                .every
                .is_some_and(|every| now() - self.last_start >= every.as_millis() as Millis);
            if self.requests.0.swap(false, SeqCst) || is_due {
                self.last_start = now();
                tracing::info!("Training");
                training = command
                    .spawn()
                    .inspect_err(|error| tracing::warn!("Cannot start a training: {error}"))
                    .ok();
            }
        }
        if let Some(mut child) = training {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}
