//! What differs between SQLite and PostgreSQL, apart from running a statement.

use std::fmt::Display;

use super::sql::Connection;
use super::{Error, Result, TrainingId};
use crate::model::Model;

/// What a connection is lent for.
///
/// Writing transactions take turns, among all processes. Each sees all that those before it wrote,
/// so it can read, decide and write, and the numbers that they give out become visible in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Each statement sees its own snapshot.
    Read,
    /// All statements see one snapshot.
    Snapshot,
    /// A transaction that is durable once it has committed, as are all before it.
    Write,
    /// One of a long run of transactions, which need not be durable before the next [`Self::Write`].
    Bulk,
    /// A transaction of scattered rows, which need not be durable before [`Database::sync`].
    Live,
}

/// How to take a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    /// Alone, and only if no one holds it.
    IfFree,
    /// Alone, once it is free.
    Wait,
    /// Beside others who share it.
    Share,
}

/// Held until it is dropped, or the process ends however it ends.
///
/// A lock in PostgreSQL also ends with its connection, at any moment. So work under a lock checks,
/// in each transaction that matters, that no later holder has taken over.
#[must_use]
pub struct Lock(Box<dyn Held>);

/// What keeps a [`Lock`] for as long as it lives.
pub trait Held: Send + Sync {
    fn is_lost(&self) -> bool;
}

impl Lock {
    pub(super) fn new(held: impl Held + 'static) -> Self {
        Self(Box::new(held))
    }

    /// Whether the lock is known to have ended.
    pub fn is_lost(&self) -> bool {
        self.0.is_lost()
    }
}

/// Where a store's data is. It displays as that place.
pub trait Database: Display + Send + Sync {
    /// Whether a read waits for the network.
    fn is_remote(&self) -> bool;

    /// Calls `work` at most once. A transaction commits if it succeeds.
    fn lend(
        &self,
        access: Access,
        work: &mut dyn FnMut(&dyn Connection) -> Result<()>,
    ) -> Result<()>;

    /// Makes the commits so far durable.
    fn sync(&self) -> Result<()>;

    /// Takes the named lock. Only [`Claim::IfFree`] can give `None`.
    fn claim(&self, name: &str, claim: Claim) -> Result<Option<Lock>>;

    /// Whether anyone holds a lock that no one will take anew.
    fn is_still_locked(&self, name: &str) -> Result<bool> {
        Ok(self.claim(name, Claim::IfFree)?.is_none())
    }

    /// Stores a model durably.
    fn write_model(&self, training: &TrainingId, model: &Model) -> Result<()>;

    fn read_model(&self, training: &TrainingId) -> Result<Model>;

    /// Removes what there is of a model.
    fn remove_model(&self, training: &TrainingId) -> Result<()>;

    /// The admin key, which is made on first use.
    fn admin_key(&self) -> Result<String>;

    /// Clears away what removed rows have left, as far as the database allows.
    fn scrub(&self) -> Result<()>;
}

impl dyn Database {
    /// [Lends](Database::lend) a connection to work that has a result, and errors of its own.
    pub fn with<T, E: From<Error>>(
        &self,
        access: Access,
        work: impl FnOnce(&dyn Connection) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        // `lend` cannot be generic, so the work goes in and its outcome comes out by these.
        let (mut work, mut value) = (Some(work), None);
        let mut failure = Failure::default();
        let lent = self.lend(access, &mut |db| {
            let work = work.take().expect("a connection is lent once");
            value = Some(failure.keep(work(db))?);
            Ok(())
        });
        failure.or(lent)?;
        Ok(value.expect("a lent connection has been used"))
    }

    pub fn read<T, E: From<Error>>(
        &self,
        work: impl FnOnce(&dyn Connection) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        self.with(Access::Read, work)
    }

    pub fn snapshot<T>(&self, work: impl FnOnce(&dyn Connection) -> Result<T>) -> Result<T> {
        self.with(Access::Snapshot, work)
    }

    pub fn write<T>(&self, work: impl FnOnce(&dyn Connection) -> Result<T>) -> Result<T> {
        self.with(Access::Write, work)
    }

    /// Takes the named lock. If that means waiting, logs that it waits for `holder`.
    pub fn lock(&self, name: &str, holder: &str) -> Result<Lock> {
        wait_for(holder, |claim| self.claim(name, claim))
    }
}

/// Takes a lock, and logs that it waits for `holder` if it has to.
pub fn wait_for(holder: &str, take: impl Fn(Claim) -> Result<Option<Lock>>) -> Result<Lock> {
    if let Some(lock) = take(Claim::IfFree)? {
        return Ok(lock);
    }
    tracing::info!("Waiting for {holder} to finish");
    take(Claim::Wait)?.ok_or(Error::Busy)
}

/// Carries a caller's own error past code that knows only the store's.
pub struct Failure<E>(Option<E>);

impl<E> Default for Failure<E> {
    fn default() -> Self {
        Self(None)
    }
}

impl<E: From<Error>> Failure<E> {
    /// Keeps the error, and returns a stand-in.
    pub fn keep<T>(&mut self, outcome: std::result::Result<T, E>) -> Result<T> {
        outcome.map_err(|error| {
            self.0 = Some(error);
            Error::Damaged
        })
    }

    /// The error that was kept, or else `outcome`.
    pub fn or<T>(self, outcome: Result<T>) -> std::result::Result<T, E> {
        self.0.map_or_else(|| Ok(outcome?), Err)
    }
}
