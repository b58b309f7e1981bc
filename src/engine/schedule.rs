//! Training on a schedule and on request, beside a running server.

use std::fmt::Display;
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;

use super::Deployment;
use crate::base::time::{Millis, now};
use crate::store::{self, Lock};

const TICK: Duration = Duration::from_millis(100);

/// Asks for trainings. Requests that come during one lead to one more.
#[derive(Clone, Default)]
pub struct TrainingRequests(Arc<Mutex<Demand>>);

#[derive(Default)]
struct Demand {
    is_requested: bool,
    is_running: bool,
}

impl TrainingRequests {
    /// Asks for a training that starts no earlier than now.
    pub fn request(&self) {
        self.0.lock().is_requested = true;
    }

    /// Whether a training runs or is about to.
    pub fn is_busy(&self) -> bool {
        let demand = self.0.lock();
        demand.is_requested || demand.is_running
    }

    /// Called while none runs. Returns whether one should start, which it then counts as running.
    fn take(&self, is_due: bool) -> bool {
        let mut demand = self.0.lock();
        demand.is_running = std::mem::take(&mut demand.is_requested) || is_due;
        demand.is_running
    }
}

/// Runs each training as a process of its own, so that its memory goes back to the system and its
/// failure cannot take the server down. Dropping the trainer kills a training under way.
pub struct Trainer {
    running: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Trainer {
    /// Runs `command` on request, and when the schedule says so.
    pub fn start(command: Command, requests: TrainingRequests, schedule: Schedule) -> Self {
        let (stop, stopped) = channel();
        let thread = std::thread::spawn(move || run(command, &requests, schedule, &stopped));
        Self { running: Some((stop, thread)) }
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

/// When to train unasked. It goes by the trainings in the store, so any number of servers with the
/// same schedule train once between them.
pub struct Schedule {
    deployment: Arc<Deployment>,
    every: Option<Millis>,
    last_start: Millis,
    /// A training is due now, unless one has started since then.
    required_since: Option<Millis>,
}

impl Schedule {
    /// The first period counts from the serving model's training, so that restarting a server
    /// postpones nothing.
    pub fn new(deployment: Arc<Deployment>, every: Option<Duration>) -> store::Result<Self> {
        let serving = deployment.backend().store.serving(deployment.engine())?;
        let last_start = serving.map_or_else(now, |training| training.started);
        let every = every.map(|every| every.as_millis() as Millis);
        Ok(Self { deployment, every, last_start, required_since: None })
    }

    /// Makes a training due at once, unless one has started since this time.
    pub fn require_training_since(&mut self, time: Millis) {
        self.required_since = Some(time);
    }

    /// If a training is due and falls to this server, the lock to hold while it runs.
    fn claim(&mut self) -> store::Result<Option<Lock>> {
        let period_start = self.every.map(|every| now() - every).filter(|&t| t >= self.last_start);
        let Some(since) = self.required_since.or(period_start) else { return Ok(None) };
        let (store, engine) = (&self.deployment.backend().store, self.deployment.engine());
        let lock = store.lock_schedule(engine)?;
        let trainings = store.trainings(engine)?;
        let recent = trainings.first().map(|latest| latest.started).filter(|&t| t > since);
        (self.last_start, self.required_since) = (recent.unwrap_or_else(now), None);
        Ok(lock.filter(|_| recent.is_none()))
    }

    /// A training that fails early, as on a broken engine.json, leaves no record. This makes one,
    /// so that the console and the metrics show every failure.
    fn report_failure(&self, started: Millis, outcome: impl Display) {
        tracing::warn!("The training failed ({outcome}); the serving model is unchanged");
        let (store, engine) = (&self.deployment.backend().store, self.deployment.engine());
        let cause = match self.deployment.follow_file() {
            Err(error) => error.to_string(),
            Ok(()) => format!("it failed at once ({outcome}); the server's log says why"),
        };
        let recorded = store.trainings(engine).and_then(|trainings| match trainings.first() {
            Some(latest) if latest.started >= started => Ok(()),
            _ => store.add_failed_training(engine, started, &cause),
        });
        if let Err(error) = recorded {
            tracing::warn!("The failure could not be recorded: {error}");
        }
    }
}

/// A training under way.
struct Running {
    process: Child,
    started: Millis,
    _turn: Option<Lock>,
}

fn run(
    mut command: Command,
    requests: &TrainingRequests,
    mut schedule: Schedule,
    stopped: &Receiver<()>,
) {
    let mut training: Option<Running> = None;
    while stopped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
        if let Some(Running { process, started, .. }) = &mut training {
            match process.try_wait() {
                Ok(None) => continue,
                Ok(Some(status)) if status.success() => {}
                Ok(Some(status)) => schedule.report_failure(*started, status),
                Err(error) => tracing::warn!("Lost track of the training: {error}"),
            }
            training = None;
        }
        // While the store is down the training stays due, and the followers log the cause.
        let turn = schedule.claim().unwrap_or(None);
        if requests.take(turn.is_some()) {
            tracing::info!("Training");
            let started = now();
            match command.spawn() {
                Ok(process) => training = Some(Running { process, started, _turn: turn }),
                Err(error) => schedule.report_failure(started, format!("cannot start it: {error}")),
            }
        }
    }
    if let Some(Running { mut process, .. }) = training {
        let _ = process.kill().and_then(|()| process.wait());
    }
}
