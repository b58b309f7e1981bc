//! One connection, and noticing when the server no longer answers on it.

use std::pin::pin;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};
use tokio_postgres::error::{Severity, SqlState};
use tokio_postgres::types::Type;
use tokio_postgres::{Client, SimpleQueryMessage, Statement};

use super::{Address, describe};
use crate::base::runtime::block_on;
use crate::store::{Error, Result};

pub type Answer<T> = std::result::Result<T, tokio_postgres::Error>;

/// After this long without an answer, the server is asked whether it is still at work.
const SILENCE: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(3);
const CACHED_STATEMENTS: usize = 256;

/// Settings that a server does not have are skipped.
///
/// Every statement is written for one index, which the planner must take even before it has
/// statistics. The keepalives make the server free the locks of a host that has vanished.
const SET_UP: &str = "
    SELECT set_config(name, wanted, false) FROM (VALUES
        ('search_path', 'urec'), ('plan_cache_mode', 'force_generic_plan'), ('jit', 'off'),
        ('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'), ('max_parallel_workers_per_gather', '0'),
        ('lock_timeout', '3s'), ('statement_timeout', '0'), ('transaction_timeout', '0'),
        ('idle_session_timeout', '0'), ('idle_in_transaction_session_timeout', '0'),
        ('tcp_keepalives_idle', '10'), ('tcp_keepalives_interval', '5'), ('tcp_keepalives_count', '3')
    ) AS settings (name, wanted) WHERE current_setting(name, true) IS NOT NULL;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SELECT pg_backend_pid()";

/// A connection, which closes when it is dropped.
pub struct Link {
    pub client: Client,
    driver: AbortHandle,
    /// The server's process for this connection.
    backend: String,
    statements: Mutex<HashMap<String, Statement>>,
}

impl Link {
    pub async fn open(address: &Address) -> Result<Self> {
        let mut link = Self::connect(address).await?;
        let replies = within_patience(address, link.client.simple_query(SET_UP)).await?;
        let last_value = replies.iter().rev().find_map(|reply| match reply {
            SimpleQueryMessage::Row(row) => row.get(0),
            _ => None,
        });
        link.backend = last_value.unwrap_or_default().into();
        Ok(link)
    }

    async fn connect(address: &Address) -> Result<Self> {
        let (client, driver) = address.connect().await?;
        let driver = tokio::spawn(driver).abort_handle();
        Ok(Self { client, driver, backend: String::new(), statements: Mutex::default() })
    }

    /// The statement, prepared once.
    pub async fn prepare(&self, sql: &str) -> Answer<Statement> {
        if let Some(statement) = self.statements.lock().get(sql) {
            return Ok(statement.clone());
        }
        let statement = self.client.prepare(&with_numbered_parameters(sql)).await?;
        let mut statements = self.statements.lock();
        if statements.len() >= CACHED_STATEMENTS {
            statements.clear();
        }
        statements.insert(sql.into(), statement.clone());
        Ok(statement)
    }

    /// Waits for an answer on this connection for as long as the server is working on it. So a slow
    /// statement needs no deadline, and a server that hangs is still noticed within seconds.
    pub fn wait<T>(&self, address: &Address, answer: impl Future<Output = Answer<T>>) -> Result<T> {
        let answer = pin!(answer);
        block_on(async {
            tokio::select! {
                biased;
                answer = answer => answer.map_err(|error| classify(address, &error)),
                Err(error) = Box::pin(self.watch(address)) => Err(error),
            }
        })
    }

    /// Ends only with an error.
    async fn watch(&self, address: &Address) -> Result<()> {
        let sql = "SELECT 1 FROM pg_stat_activity WHERE pid::TEXT = $1
                   AND (state NOT LIKE 'idle%' OR state_change > now() - INTERVAL '2s')";
        sleep(SILENCE).await;
        let witness = Self::connect(address).await?;
        let params = [(&self.backend as _, Type::TEXT)];
        while !within_patience(address, witness.client.query_typed(sql, &params)).await?.is_empty()
        {
            sleep(SILENCE).await;
        }
        Err(Error::Disconnected { database: address.to_string(), cause: "no answer came".into() })
    }
}

impl Drop for Link {
    /// The driver would otherwise wait for the answers that are still due.
    fn drop(&mut self) {
        self.driver.abort();
    }
}

async fn within_patience<T>(
    address: &Address,
    answer: impl Future<Output = Answer<T>>,
) -> Result<T> {
    let answer = timeout(PATIENCE, answer).await.map_err(|_| address.silent_for(PATIENCE))?;
    answer.map_err(|error| classify(address, &error))
}

fn classify(address: &Address, error: &tokio_postgres::Error) -> Error {
    let is_lost = match error.as_db_error() {
        Some(refusal) if *refusal.code() == SqlState::LOCK_NOT_AVAILABLE => return Error::Busy,
        // After a failover, the old primary may come back as a replica.
        Some(refusal) => {
            refusal.parsed_severity() != Some(Severity::Error)
                || *refusal.code() == SqlState::READ_ONLY_SQL_TRANSACTION
        }
        None => {
            let cause = std::error::Error::source(error);
            error.is_closed() || cause.is_some_and(|cause| cause.is::<std::io::Error>())
        }
    };
    let cause = describe(error);
    if is_lost {
        Error::Disconnected { database: address.to_string(), cause }
    } else {
        Error::Database(cause)
    }
}

/// Turns `?1` into `$1`, and numbers each bare `?`.
fn with_numbered_parameters(sql: &str) -> String {
    let mut pieces = sql.split('?');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.zip(1..).fold(start, |sql, (piece, place)| {
        if piece.starts_with(|next: char| next.is_ascii_digit()) {
            format!("{sql}${piece}")
        } else {
            format!("{sql}${place}{piece}")
        }
    })
}
