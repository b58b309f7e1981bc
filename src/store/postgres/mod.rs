//! The store in the schema `urec` of a PostgreSQL database, which processes on any host share.

mod address;
mod connection;
mod link;
mod migrate;
mod models;
mod pool;
mod session;
mod tls;

use std::fmt;
use std::time::Duration;

pub use address::{Address, Driver, describe};
use xxhash_rust::xxh3::xxh3_64;

use self::link::Link;
use self::pool::Pool;
use self::session::Session;
use super::database::{Access, Claim, Database, Held, Lock};
use super::sql::Connection;
use super::{Result, TrainingId, random_key};
use crate::model::Model;

const LOCK_POLL: Duration = Duration::from_millis(100);

pub(super) struct Postgres {
    pool: Pool,
}

impl Postgres {
    /// Connects, and creates or updates the schema if need be.
    pub fn open(address: Address) -> Result<Self> {
        let postgres = Self { pool: Pool::new(address) };
        postgres.migrate()?;
        Ok(postgres)
    }

    /// A failure closes the connection, which also rolls back.
    fn with_session<T>(
        &self,
        access: Access,
        work: impl FnOnce(&Session<'_>) -> Result<T>,
    ) -> Result<T> {
        let session = Session::start(&self.pool)?;
        let value = match access {
            Access::Read => work(&session),
            Access::Snapshot => {
                session.transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", work)
            }
            // A writer that freezes during its turn is cut off, so that the others can go on.
            Access::Write | Access::Bulk | Access::Live => session.transaction(
                &format!(
                    "BEGIN ISOLATION LEVEL READ COMMITTED;
                     SET LOCAL idle_in_transaction_session_timeout = '10s';
                     SET LOCAL lock_timeout = '60s';
                     SELECT pg_advisory_xact_lock({});
                     SET LOCAL lock_timeout = '3s'",
                    lock_key("write")
                ),
                work,
            ),
        }?;
        session.finish();
        Ok(value)
    }
}

/// Advisory locks have numbers, which all users of the database share.
fn lock_key(name: &str) -> i64 {
    (xxh3_64(format!("urec/{name}").as_bytes()) >> 1).cast_signed()
}

impl Held for Link {
    fn is_lost(&self) -> bool {
        self.client.is_closed()
    }
}

impl fmt::Display for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PostgreSQL at {}", self.pool.address())
    }
}

impl Database for Postgres {
    fn is_remote(&self) -> bool {
        true
    }

    fn lend(
        &self,
        access: Access,
        work: &mut dyn FnMut(&dyn Connection) -> Result<()>,
    ) -> Result<()> {
        self.with_session(access, |session| work(session))
    }

    /// Every commit is durable. One that was not could be lost in a restart of the server that no
    /// later commit would notice.
    fn sync(&self) -> Result<()> {
        Ok(())
    }

    /// The lock takes its connection out of the pool, and ends by closing it.
    fn claim(&self, name: &str, claim: Claim) -> Result<Option<Lock>> {
        let sql = match claim {
            Claim::IfFree | Claim::Wait => "SELECT 1 WHERE pg_try_advisory_lock(?)",
            Claim::Share => "SELECT 1 WHERE pg_try_advisory_lock_shared(?)",
        };
        loop {
            let session = Session::start(&self.pool)?;
            if <dyn Connection>::exists(&session, sql, &[&lock_key(name)])? {
                return Ok(Some(Lock::new(session.into_link())));
            }
            session.finish();
            if claim == Claim::IfFree {
                return Ok(None);
            }
            std::thread::sleep(LOCK_POLL);
        }
    }

    /// In a transaction that does not take the writers' turn, so that events do not wait for it.
    fn write_model(&self, training: &TrainingId, model: &Model) -> Result<()> {
        self.with_session(Access::Read, |session| {
            session.transaction("BEGIN", |db| models::write(db, training, model))
        })
    }

    fn read_model(&self, training: &TrainingId) -> Result<Model> {
        self.with_session(Access::Snapshot, |db| models::read(db, training))
    }

    fn remove_model(&self, training: &TrainingId) -> Result<()> {
        self.with_session(Access::Read, |db| models::remove(db, training))
    }

    fn admin_key(&self) -> Result<String> {
        self.with_session(Access::Write, |session| {
            let db: &dyn Connection = session;
            if let Some(key) = db.scalar("SELECT key FROM admin_key", &[])? {
                return Ok(key);
            }
            let key = random_key();
            db.execute("INSERT INTO admin_key VALUES (?)", &[&key])?;
            Ok(key)
        })
    }

    /// Frees the removed rows' space for reuse. `VACUUM FULL` would also rewrite the files, but
    /// stops all readers meanwhile, and the server's log and replicas are out of reach either way.
    fn scrub(&self) -> Result<()> {
        self.with_session(Access::Read, |session| {
            let sql = "SELECT 'events_' || id FROM streams";
            let mut tables = <dyn Connection>::column::<String>(session, sql, &[])?;
            tables.push("supplied_ids".into());
            session.run_script(&format!("VACUUM (SKIP_LOCKED) {}", tables.join(", ")))
        })
    }
}
