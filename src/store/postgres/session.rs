//! One use of a pooled connection.

use std::cell::{Cell, Ref, RefCell};

use super::link::{Answer, Link};
use super::pool::{Pool, Pooled};
use crate::base::runtime::block_on;
use crate::store::{Error, Result};

/// Closes its connection unless it is [finished](Self::finish), since a failure can leave a
/// transaction open or an answer unread.
///
/// Its first request must be safe to send twice. An idle connection can have died unseen, so that
/// request is tried again on a new one.
pub struct Session<'a> {
    pool: &'a Pool,
    /// `None` only while the session ends.
    link: RefCell<Option<Pooled>>,
    is_untried: Cell<bool>,
}

impl<'a> Session<'a> {
    pub fn start(pool: &'a Pool) -> Result<Self> {
        Ok(Self { pool, link: Some(pool.get()?).into(), is_untried: true.into() })
    }

    /// Gives the connection back to the pool.
    pub fn finish(self) {
        drop(self.link.take());
    }

    /// Takes the connection out of the pool for good.
    pub fn into_link(self) -> Link {
        Pooled::take(self.link.take().expect("the session has not ended"))
    }

    fn link(&self) -> Ref<'_, Pooled> {
        Ref::map(self.link.borrow(), |link| link.as_ref().expect("the session has not ended"))
    }

    /// Sends a request, and waits for its answer.
    pub fn ask<T>(&self, request: impl AsyncFn(&Link) -> Answer<T>) -> Result<T> {
        let is_first = self.is_untried.replace(false);
        let attempt = || self.wait(request(&self.link()));
        match attempt() {
            Err(Error::Disconnected { .. }) if is_first => {
                self.reconnect().and_then(|()| attempt())
            }
            outcome => outcome,
        }
    }

    fn reconnect(&self) -> Result<()> {
        if let Some(link) = self.link.borrow_mut().as_deref_mut() {
            *link = block_on(Link::open(self.pool.address()))?;
        }
        Ok(())
    }

    /// Waits for more of an answer.
    pub fn wait<T>(&self, answer: impl Future<Output = Answer<T>>) -> Result<T> {
        let outcome = self.link().wait(self.pool.address(), answer);
        // When one connection is lost, the idle ones most likely are too.
        if let Err(Error::Disconnected { .. } | Error::Unreachable { .. }) = outcome {
            self.pool.close_idle();
        }
        outcome
    }

    /// Runs statements that have no parameters, in one round trip.
    pub fn run_script(&self, sql: &str) -> Result<()> {
        self.ask(async |link| link.client.batch_execute(sql).await)
    }

    pub fn transaction<T>(&self, begin: &str, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        self.run_script(begin)?;
        let value = work(self)?;
        self.run_script("COMMIT").map(|()| value)
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        drop(self.link.take().map(Pooled::take));
    }
}
