//! The connections of one process.

use std::time::Duration;

use deadpool::Runtime;
use deadpool::managed::{self, Metrics, Object, PoolError, QueueMode, RecycleError, RecycleResult};

use super::Address;
use super::link::Link;
use crate::base::runtime::block_on;
use crate::store::{Error, Result};

const CONNECTIONS: usize = 12;
const WAIT: Duration = Duration::from_secs(3);

pub struct Pool(managed::Pool<Connector>);

/// A connection, which goes back to its pool when it is dropped.
pub type Pooled = Object<Connector>;

pub struct Connector(Address);

impl Pool {
    pub fn new(address: Address) -> Self {
        let builder = managed::Pool::builder(Connector(address))
            .max_size(CONNECTIONS)
            .queue_mode(QueueMode::Lifo)
            .wait_timeout(Some(WAIT))
            .runtime(Runtime::Tokio1);
        Self(builder.build().expect("the timeout has its runtime"))
    }

    pub fn address(&self) -> &Address {
        &self.0.manager().0
    }

    /// The connection that was used last, or a new one.
    pub fn get(&self) -> Result<Pooled> {
        block_on(self.0.get()).map_err(|error| match error {
            PoolError::Backend(error) => error,
            _ => Error::Overloaded,
        })
    }

    pub fn close_idle(&self) {
        self.0.retain(|_, _| false);
    }
}

impl managed::Manager for Connector {
    type Type = Link;
    type Error = Error;

    async fn create(&self) -> Result<Link> {
        Link::open(&self.0).await
    }

    async fn recycle(&self, link: &mut Link, _: &Metrics) -> RecycleResult<Error> {
        if link.client.is_closed() { Err(RecycleError::message("it is closed")) } else { Ok(()) }
    }
}
