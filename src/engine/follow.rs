//! Keeping a deployment up to date in the background.

use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use super::{Deployment, Error, block_on};

const POLL: Duration = Duration::from_millis(100);
const SLOW_POLL: Duration = Duration::from_millis(500);

/// Threads that follow the manifest, the item log, engine.json and the blocked words, until this
/// is dropped.
///
/// Each has its own, so that item changes keep acting while a new model loads.
pub struct Followers {
    _stop: [Sender<()>; 4],
}

impl Followers {
    /// Starts following.
    pub fn start(deployment: &Arc<Deployment>) -> Self {
        let models =
            poll(deployment.clone(), POLL, "The newest model is not being served", follow_models);
        let items = poll(
            deployment.clone(),
            POLL,
            "Item changes are not being applied",
            Deployment::follow_items,
        );
        let file = poll(
            deployment.clone(),
            SLOW_POLL,
            "The last good scenarios stay in use",
            Deployment::follow_file,
        );
        let words = poll(
            deployment.clone(),
            POLL,
            "The last good blocked words stay in use",
            Deployment::follow_blocked_words,
        );
        Self { _stop: [models, items, file, words] }
    }
}

fn follow_models(deployment: &Deployment) -> Result<(), Error> {
    match deployment.follow_manifest() {
        Ok(true) => tracing::info!("Serving model {}", block_on(deployment.served())?.training.id),
        // `serve` starts so, and then trains. A query that is refused meanwhile logs the cause.
        Ok(false) | Err(Error::NotTrained(_)) => {}
        Err(error) => return Err(error),
    }
    Ok(())
}

/// Logs a failure once, however long it lasts.
fn poll(
    deployment: Arc<Deployment>,
    period: Duration,
    consequence: &'static str,
    step: fn(&Deployment) -> Result<(), Error>,
) -> Sender<()> {
    let (stop, stopped) = channel();
    std::thread::spawn(move || {
        let mut last_failure = None;
        let pause = |failure: &Option<String>| if failure.is_some() { SLOW_POLL } else { period };
        while stopped.recv_timeout(pause(&last_failure)) == Err(RecvTimeoutError::Timeout) {
            let failure = step(&deployment).err().map(|error| error.to_string());
            if let Some(failure) = failure.as_ref().filter(|_| failure != last_failure) {
                tracing::warn!("{consequence}: {failure}");
            }
            last_failure = failure;
        }
    });
    stop
}
