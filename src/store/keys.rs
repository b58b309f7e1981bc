//! Access keys, and the admin key.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};

use super::shared_reads::SharedReads;
use super::sql::{Connection, Row};
use super::{App, Error, Result, Store, StreamId};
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

/// 64 characters of base64url that do not start with `-`, as PredictionIO's keys are.
pub fn random_key() -> String {
    let mut bytes = [0; 48];
    getrandom::fill(&mut bytes).expect("the system provides random numbers");
    // The first half of the alphabet has only letters.
    bytes[0] >>= 1;
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

fn read_events(row: &dyn Row, column: usize) -> Result<Vec<String>> {
    Ok(serde_json::from_str(&row.get::<String>(column)?)?)
}

pub(super) fn create(
    db: &dyn Connection,
    app_id: i64,
    key: Option<String>,
    mut events: Vec<String>,
) -> Result<AccessKey> {
    let key = key.unwrap_or_else(random_key);
    check_text("the access key", &key)?;
    events.sort();
    events.dedup();
    let sql = "INSERT INTO access_keys (key, app, events) VALUES (?, ?, ?) ON CONFLICT DO NOTHING";
    match db.execute(sql, &[&key, &app_id, &serde_json::to_string(&events)?])? {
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
        let read = |row: &dyn Row| {
            Ok(AccessKey { key: row.get(0)?, app_id: row.get(1)?, events: read_events(row, 2)? })
        };
        self.database.read(|db| db.select(sql, &[&app.map(|app| app.id)], read))
    }

    /// Removes a key.
    pub fn delete_key(&self, key: &str) -> Result<()> {
        let sql = "DELETE FROM access_keys WHERE key = ?";
        match self.database.write(|db| db.execute(sql, &[&key]))? {
            0 => Err(Error::NoSuchKey),
            _ => Ok(()),
        }
    }

    /// What a key allows on a channel, or `None` if there is no such key.
    pub async fn grant(&self, key: &str, channel: Option<&str>) -> Result<Option<Grant>> {
        let channel = channel.unwrap_or("");
        if self.is_remote() {
            return self.grants.get((key.into(), channel.into()), ()).await;
        }
        self.database.read(|db| read_grant(db, key, channel))
    }

    /// The key that stopping or changing a server needs. It is made on first use.
    pub fn admin_key(&self) -> Result<String> {
        self.database.admin_key()
    }
}

fn read_grant(db: &dyn Connection, key: &str, channel: &str) -> Result<Option<Grant>> {
    let sql = "SELECT k.app, s.id, events FROM access_keys k
               LEFT JOIN streams s ON s.app = k.app AND s.channel = ? WHERE key = ?";
    let read = |row: &dyn Row| {
        Ok(Grant { app_id: row.get(0)?, stream: row.get(1)?, events: read_events(row, 2)? })
    };
    Ok(db.select(sql, &[&channel, &key], read)?.pop())
}

/// Requests with the same key and channel share one read.
pub(super) type GrantReads = SharedReads<(String, String), (), Option<Grant>>;

pub(super) fn read_grants(
    db: &dyn Connection,
    (key, channel): &(String, String),
    requests: &[()],
) -> Result<Vec<Option<Grant>>> {
    Ok(vec![read_grant(db, key, channel)?; requests.len()])
}
