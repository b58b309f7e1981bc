//! Access keys.

use rusqlite::{Connection, Row};

use super::database::{execute, select};
use super::{App, Error, Result, Store, StreamId, random_key};
use crate::event::check_text;

/// Lets its holder send and read an app's events.
#[derive(Clone, PartialEq, Eq)]
pub struct AccessKey {
    pub key: String,
    pub app_id: i64,
    /// The events that it may send, sorted. Empty allows all.
    pub events: Vec<String>,
}

/// What a key allows on one channel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    pub app_id: i64,
    /// `None` if the app has no such channel.
    pub stream: Option<StreamId>,
    events: Vec<String>,
}

impl Grant {
    /// Whether the key may send, read and delete events of this name.
    pub fn allows(&self, event: &str) -> bool {
        self.only_events().is_none_or(|events| events.iter().any(|allowed| allowed == event))
    }

    /// The events that the key is limited to, if it is.
    pub fn only_events(&self) -> Option<&[String]> {
        (!self.events.is_empty()).then_some(&self.events)
    }
}

fn read_events(row: &Row<'_>, column: usize) -> Result<Vec<String>> {
    Ok(serde_json::from_str(&row.get::<_, String>(column)?)?)
}

pub(super) fn create(
    db: &Connection,
    app_id: i64,
    key: Option<String>,
    mut events: Vec<String>,
) -> Result<AccessKey> {
    let key = key.unwrap_or_else(random_key);
    check_text("the access key", &key)?;
    events.sort();
    events.dedup();
    let sql = "INSERT OR IGNORE INTO access_keys VALUES (?, ?, ?)";
    match execute(db, sql, (&key, app_id, serde_json::to_string(&events)?))? {
        0 => Err(Error::KeyTaken),
        _ => Ok(AccessKey { key, app_id, events }),
    }
}

impl Store {
    /// Adds a key, generated if it is not given, that may send these events (none: all).
    pub fn create_key(
        &self,
        app: &App,
        key: Option<String>,
        events: Vec<String>,
    ) -> Result<AccessKey> {
        self.database.write(|db| create(db, app.id, key, events))
    }

    /// The keys of one app or of all, by app and then by age.
    pub fn keys(&self, app: Option<&App>) -> Result<Vec<AccessKey>> {
        let sql = "SELECT key, app, events FROM access_keys WHERE app = coalesce(?, app)
                   ORDER BY app, rowid";
        let read = |row: &Row<'_>| {
            Ok(AccessKey { key: row.get(0)?, app_id: row.get(1)?, events: read_events(row, 2)? })
        };
        self.database.read(|db| select(db, sql, [app.map(|app| app.id)], read))
    }

    /// Removes a key.
    pub fn delete_key(&self, key: &str) -> Result<()> {
        match self
            .database
            .write(|db| execute(db, "DELETE FROM access_keys WHERE key = ?", [key]))?
        {
            0 => Err(Error::NoSuchKey),
            _ => Ok(()),
        }
    }

    /// What a key allows on a channel, or `None` if there is no such key.
    pub fn grant(&self, key: &str, channel: Option<&str>) -> Result<Option<Grant>> {
        let sql = "SELECT k.app, s.id, events FROM access_keys k
                   LEFT JOIN streams s ON s.app = k.app AND s.channel = ? WHERE key = ?";
        let read = |row: &Row<'_>| {
            let stream = row.get::<_, Option<i64>>(1)?.map(StreamId);
            Ok(Grant { app_id: row.get(0)?, stream, events: read_events(row, 2)? })
        };
        Ok(self.database.read(|db| select(db, sql, (channel.unwrap_or(""), key), read))?.pop())
    }
}
