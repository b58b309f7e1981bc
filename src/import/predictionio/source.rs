//! The statements that read PredictionIO's database.

use std::ops::Range;

use tokio::runtime::Runtime;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Row};

use super::Error;
use super::bookmark::Snapshot;
use super::rows::{self, Rows};
use crate::store::postgres::Address;

/// A long copy must not time out, and it starts at the table's first row, so that events of equal
/// time keep their order.
const SESSION: &str = "SET default_transaction_read_only = on;
    SET statement_timeout = 0;
    SET idle_in_transaction_session_timeout = 0;
    SET synchronize_seqscans = off;
    SET max_parallel_workers_per_gather = 0";

pub struct Source {
    runtime: Runtime,
    client: Client,
}

pub struct App {
    pub id: i64,
    pub name: String,
    pub description: String,
    /// Each with the events that it may send.
    pub keys: Vec<(String, Vec<String>)>,
    /// Ids and names.
    pub channels: Vec<(i32, String)>,
}

/// PredictionIO does not quote its tables' names, so PostgreSQL has them in lower case.
fn identifier(table: &str) -> String {
    format!("\"{}\"", table.to_ascii_lowercase().replace('"', "\"\""))
}

impl Source {
    pub fn connect(url: &str) -> Result<Self, Error> {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_all().build().expect("a runtime can be made");
        let (client, driver) = runtime.block_on(Address::parse(url)?.connect())?;
        runtime.spawn(driver);
        let source = Self { runtime, client };
        source.execute(SESSION)?;
        Ok(source)
    }

    fn execute(&self, sql: &str) -> Result<(), Error> {
        Ok(self.runtime.block_on(self.client.batch_execute(sql))?)
    }

    fn select(&self, sql: &str, values: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>, Error> {
        Ok(self.runtime.block_on(self.client.query(sql, values))?)
    }

    pub fn has_table(&self, name: &str) -> Result<bool, Error> {
        let sql = "SELECT 1 WHERE to_regclass($1) IS NOT NULL";
        Ok(!self.select(sql, &[&identifier(name)])?.is_empty())
    }

    pub fn has_time_zone(&self, name: &str) -> Result<bool, Error> {
        Ok(!self.select("SELECT 1 FROM pg_timezone_names WHERE name = $1", &[&name])?.is_empty())
    }

    pub fn time_zone(&self) -> Result<String, Error> {
        Ok(self.select("SHOW TimeZone", &[])?[0].get(0))
    }

    /// All apps, by id.
    pub fn apps(&self, prefix: &str) -> Result<Vec<App>, Error> {
        let table = |suffix: &str| format!("{prefix}_{suffix}");
        if !self.has_table(&table("apps"))? {
            return Err(Error::NoMetadata(table("apps")));
        }
        // PredictionIO creates each table when it first needs it.
        let read = |columns: &str, suffix: &str| match self.has_table(&table(suffix))? {
            true => {
                let from = identifier(&table(suffix));
                self.select(&format!("SELECT {columns} FROM {from} ORDER BY 1, 2"), &[])
            }
            false => Ok(Vec::new()),
        };
        let mut apps = Vec::new();
        for row in read("id::int8, name, coalesce(description, '')", "apps")? {
            let (id, name, description) = (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
            apps.push(App { id, name, description, keys: Vec::new(), channels: Vec::new() });
        }
        let owner = |apps: &[App], id: i64| apps.binary_search_by_key(&id, |app| app.id).ok();
        let columns = "appid::int8, accesskey, coalesce(string_to_array(events, ','), '{}')";
        for row in read(columns, "accesskeys")? {
            if let Some(place) = owner(&apps, row.try_get(0)?) {
                apps[place].keys.push((row.try_get(1)?, row.try_get(2)?));
            }
        }
        for row in read("appid::int8, id, name", "channels")? {
            if let Some(place) = owner(&apps, row.try_get(0)?) {
                apps[place].channels.push((row.try_get(1)?, row.try_get(2)?));
            }
        }
        Ok(apps)
    }

    /// Begins a transaction that sees one snapshot, and takes times to be in this zone.
    pub fn begin(&self, time_zone: &str) -> Result<Snapshot, Error> {
        self.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")?;
        let sql = "SELECT
                concat_ws(' ', system_identifier, checkpoint.timeline_id, current_database()),
                txid_snapshot_xmin(taken), txid_snapshot_xmax(taken),
                ARRAY(SELECT txid_snapshot_xip(taken)), set_config('TimeZone', $1, true)
            FROM pg_control_system(), pg_control_checkpoint() checkpoint, txid_current_snapshot() taken";
        let row = &self.select(sql, &[&time_zone])?[0];
        let id = |column| row.get::<_, i64>(column).cast_unsigned();
        let running = row.get::<_, Vec<i64>>(3).into_iter().map(i64::cast_unsigned).collect();
        Ok(Snapshot { history: row.get(0), recent: id(1)..id(2), running })
    }

    /// Streams the table's rows, or those whose writers are in `window`.
    pub fn events(&self, table: &str, window: Option<Range<u64>>) -> Result<Rows<'_>, Error> {
        // Writers wrap around, so it goes by their distance from the start of the window.
        let condition = window.map_or("true".into(), |Range { start, end }| {
            format!("(xmin::text::int8 - {start}) & {} < {}", u32::MAX, end - start)
        });
        let (columns, table) = (rows::COLUMNS, identifier(table));
        let sql = format!(
            "COPY (SELECT {columns} FROM {table} WHERE {condition}) TO STDOUT (FORMAT binary)"
        );
        Ok(Rows::new(&self.runtime, self.runtime.block_on(self.client.copy_out(&sql))?))
    }

    pub fn end(&self) -> Result<(), Error> {
        self.execute("ROLLBACK")
    }
}
