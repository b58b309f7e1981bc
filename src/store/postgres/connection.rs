//! Statements on PostgreSQL.

use std::error::Error as StdError;
use std::ops::ControlFlow;
use std::pin::pin;

use bytes::BytesMut;
use futures_util::{FutureExt, TryStreamExt};
use tokio_postgres::binary_copy::BinaryCopyInWriter;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use super::session::Session;
use crate::store::sql::{Connection, PackChange, Param, Row, Value, Visit};
use crate::store::{Error, Result};

type Coded<T> = std::result::Result<T, Box<dyn StdError + Send + Sync>>;

impl Session<'_> {
    fn run(&self, sql: &str, params: &[&(dyn ToSql + Sync)]) -> Result<usize> {
        let changed =
            self.ask(async |link| link.client.execute(&link.prepare(sql).await?, params).await);
        Ok(changed? as usize)
    }

    /// Takes rows as they arrive, so a result of any size needs little memory.
    fn stream(
        &self,
        sql: &str,
        params: &[&(dyn ToSql + Sync)],
        mut take: impl FnMut(&tokio_postgres::Row) -> Result<()>,
    ) -> Result<()> {
        let mut rows = pin!(self.ask(async |link| {
            link.client.query_raw(&link.prepare(sql).await?, params.iter().copied()).await
        })?);
        loop {
            // Most rows have arrived already, and need no watch on the server.
            let next = match rows.try_next().now_or_never() {
                Some(Ok(arrived)) => arrived,
                Some(failed) => self.wait(async { failed })?,
                None => self.wait(rows.try_next())?,
            };
            let Some(row) = next else { return Ok(()) };
            take(&row)?;
        }
    }
}

fn with_params<T>(params: &[&dyn Param], work: impl FnOnce(&[&(dyn ToSql + Sync)]) -> T) -> T {
    let values: Vec<_> = params.iter().map(|param| param.value()).collect();
    work(&values.iter().map(|value| value as _).collect::<Vec<_>>())
}

impl Connection for Session<'_> {
    fn execute(&self, sql: &str, params: &[&dyn Param]) -> Result<usize> {
        with_params(params, |params| self.run(sql, params))
    }

    fn query(&self, sql: &str, params: &[&dyn Param], visit: Visit<'_>) -> Result<()> {
        let mut flow = ControlFlow::Continue(());
        with_params(params, |params| {
            self.stream(sql, params, |row| {
                if flow.is_continue() {
                    flow = visit(row)?;
                }
                Ok(())
            })
        })
    }

    /// A lateral join runs the query once for each range, and keeps the order of its rows.
    fn query_ranges(
        &self,
        sql: &str,
        ranges: &[(i64, i64)],
        take: &mut dyn FnMut(usize, &dyn Row) -> Result<()>,
    ) -> Result<()> {
        if ranges.is_empty() {
            return Ok(());
        }
        let each = sql.replacen('?', "low", 1).replacen('?', "high", 1);
        let sql = format!(
            "SELECT found.*, place FROM unnest(?::BIGINT[], ?::BIGINT[]) WITH ORDINALITY
             AS ranges (low, high, place), LATERAL ({each}) AS found"
        );
        let (lows, highs): (Vec<_>, Vec<_>) = ranges.iter().copied().unzip();
        self.stream(&sql, &[&lows, &highs], |row| {
            take(<dyn Row>::get::<i64>(row, row.len() - 1)? as usize - 1, row)
        })
    }

    fn insert(&self, table: &str, columns: &[&str], values: &[Value<'_>]) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        let sql = format!("COPY {table} ({}) FROM STDIN BINARY", columns.join(", "));
        // A value encodes itself, whatever type it is told.
        let types = vec![Type::ANY; columns.len()];
        self.ask(async |link| {
            let sink = link.client.copy_in(&link.prepare(&sql).await?).await?;
            let mut writer = pin!(BinaryCopyInWriter::new(sink, &types));
            for row in values.chunks(columns.len()) {
                writer.as_mut().write_raw(row).await?;
            }
            writer.finish().await.map(drop)
        })
    }

    /// Packs are not worth compressing, and must not be sampled into statistics, which an erasure
    /// does not reach. The room left in a page lets a pack grow without a new index entry.
    fn create_pack_table(&self, table: &str) -> Result<()> {
        self.run_script(&format!(
            "CREATE TABLE {table} (id BIGINT PRIMARY KEY, import BIGINT NOT NULL, pack BYTEA NOT NULL)
                 WITH (fillfactor = 90, toast_tuple_target = 8160);
             ALTER TABLE {table} ALTER pack SET STORAGE EXTERNAL, ALTER pack SET STATISTICS 0"
        ))
    }

    fn change_packs(&self, table: &str, import: i64, changes: &[PackChange]) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let sql = format!(
            "WITH changes AS (SELECT * FROM unnest(?::BIGINT[], ?::BYTEA[]) AS given (id, pack)),
             removed AS (DELETE FROM {table} WHERE id = ANY (ARRAY(SELECT id FROM changes WHERE pack IS NULL)))
             INSERT INTO {table} SELECT id, ?, pack FROM changes WHERE pack IS NOT NULL
             ON CONFLICT (id) DO UPDATE SET pack = excluded.pack"
        );
        let (ids, packs): (Vec<&i64>, Vec<&Option<_>>) =
            changes.iter().map(|(id, pack)| (id, pack)).unzip();
        self.run(&sql, &[&ids, &packs, &import]).map(drop)
    }

    fn number_past_given(&self, table: &str, column: &str) -> Result<()> {
        let sequence = format!("{table}_{column}_seq");
        self.run_script(&format!(
            "SELECT setval('{sequence}', max({column})) FROM {table}
             HAVING max({column}) >= (SELECT last_value FROM {sequence})"
        ))
    }
}

/// All integers in the schema are `BIGINT`, and `TEXT` and `BYTEA` travel alike.
impl ToSql for Value<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Coded<IsNull> {
        match self {
            Self::Null => return Ok(IsNull::Yes),
            Self::Integer(number) => out.extend_from_slice(&number.to_be_bytes()),
            Self::Text(text) => out.extend_from_slice(text.as_bytes()),
            Self::Bytes(bytes) => out.extend_from_slice(bytes),
        }
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl<'a> FromSql<'a> for Value<'a> {
    fn from_sql(kind: &Type, raw: &'a [u8]) -> Coded<Self> {
        Ok(match *kind {
            Type::INT8 => Self::Integer(i64::from_sql(kind, raw)?),
            Type::BOOL => Self::Integer(bool::from_sql(kind, raw)?.into()),
            _ => Self::Bytes(raw.into()),
        })
    }

    fn from_sql_null(_: &Type) -> Coded<Self> {
        Ok(Self::Null)
    }

    fn accepts(kind: &Type) -> bool {
        matches!(*kind, Type::INT8 | Type::BOOL | Type::TEXT | Type::BYTEA)
    }
}

impl Row for tokio_postgres::Row {
    fn value(&self, column: usize) -> Result<Value<'_>> {
        self.try_get(column).or(Err(Error::Damaged))
    }
}
