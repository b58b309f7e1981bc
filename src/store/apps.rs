//! Apps and their channels.

use rusqlite::{Connection, Row, ToSql};

use super::database::{execute, exists, scalar, select};
use super::events::Rows;
use super::{AccessKey, Error, Result, Store, keys, trainings};
use crate::base::json::Invalid;
use crate::event::check_text;

/// The events of one channel of one app.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamId(pub(super) i64);

impl ToSql for StreamId {
    fn to_sql(&self, slot: rusqlite::types::Assign) -> rusqlite::Result<()> {
        self.0.to_sql(slot)
    }
}

/// A set of events with its own keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct App {
    pub id: i64,
    pub name: String,
    pub description: String,
    /// The default channel, which engines read.
    pub stream: StreamId,
}

/// An app to create. The id and the key are generated if they are not given.
#[derive(Clone, Debug, Default)]
pub struct NewApp {
    pub name: String,
    pub id: Option<i64>,
    pub description: String,
    pub access_key: Option<String>,
}

/// A named stream beside an app's default one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Channel {
    pub name: String,
    pub stream: StreamId,
}

impl Channel {
    /// The number that the command line shows.
    pub fn id(&self) -> i64 {
        self.stream.0
    }
}

const SELECT_APPS: &str = "SELECT apps.id, name, description, streams.id
     FROM apps JOIN streams ON app = apps.id AND channel = ''";

fn read_app(row: &Row<'_>) -> Result<App> {
    let stream = StreamId(row.get(3)?);
    Ok(App { id: row.get(0)?, name: row.get(1)?, description: row.get(2)?, stream })
}

impl Store {
    /// Creates an app with its first key.
    pub fn create_app(&self, new: NewApp) -> Result<(App, AccessKey)> {
        let NewApp { name, id, description, access_key } = new;
        check_text("the app's name", &name)?;
        self.database.write(|db| {
            if exists(db, "SELECT 1 FROM apps WHERE name = ?", [&name])? {
                return Err(Error::AppNameTaken(name));
            }
            if let Some(id) = id
                && exists(db, "SELECT 1 FROM apps WHERE id = ?", [id])?
            {
                return Err(Error::AppIdTaken(id));
            }
            execute(db, "INSERT INTO apps VALUES (?, ?, ?)", (id, &name, &description))?;
            let id = db.last_insert_rowid();
            let app = App { id, name, description, stream: create_stream(db, id, "")? };
            Ok((app, keys::create(db, id, access_key, Vec::new())?))
        })
    }

    /// All apps, by name.
    pub fn apps(&self) -> Result<Vec<App>> {
        self.database.read(|db| select(db, &format!("{SELECT_APPS} ORDER BY name"), [], read_app))
    }

    /// The app of this name.
    pub fn app(&self, name: &str) -> Result<App> {
        self.find_app("name = ?", &name)?.ok_or_else(|| Error::NoSuchApp(name.into()))
    }

    /// The app with this id.
    pub fn app_by_id(&self, id: i64) -> Result<App> {
        self.find_app("apps.id = ?", &id)?.ok_or(Error::NoSuchAppId(id))
    }

    fn find_app(&self, condition: &str, value: &dyn ToSql) -> Result<Option<App>> {
        let sql = format!("{SELECT_APPS} WHERE {condition}");
        Ok(self.database.read(|db| select(db, &sql, [value], read_app))?.pop())
    }

    /// Removes an app with its keys, channels and events, and retires its models.
    pub fn delete_app(&self, app: &App) -> Result<()> {
        self.database.write(|db| {
            let sql = "SELECT id FROM streams WHERE app = ?";
            for stream in select(db, sql, [app.id], |row| Ok(StreamId(row.get(0)?)))? {
                Rows::new(db, stream).drop_table()?;
            }
            trainings::retire_all(db, Some(&app.name))?;
            execute(db, "DELETE FROM apps WHERE id = ?", [app.id])
        })?;
        self.remove_retired_models()
    }

    /// Adds a channel.
    pub fn create_channel(&self, app: &App, name: &str) -> Result<Channel> {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
        if !(1..=16).contains(&name.len()) || !name.bytes().all(allowed) {
            let problem = "must be 1 to 16 letters, digits or dashes";
            return Err(Invalid::at("the channel's name", problem).into());
        }
        self.database.write(|db| match find_stream(db, app.id, name)? {
            Some(_) => Err(Error::ChannelTaken(name.into())),
            None => Ok(Channel { name: name.into(), stream: create_stream(db, app.id, name)? }),
        })
    }

    /// An app's named channels.
    pub fn channels(&self, app: &App) -> Result<Vec<Channel>> {
        let sql =
            "SELECT channel, id FROM streams WHERE app = ? AND channel <> '' ORDER BY channel";
        let read = |row: &Row<'_>| Ok(Channel { name: row.get(0)?, stream: StreamId(row.get(1)?) });
        self.database.read(|db| select(db, sql, [app.id], read))
    }

    /// The streams of all of an app's channels, the default one first.
    pub fn streams(&self, app: &App) -> Result<Vec<StreamId>> {
        Ok([app.stream]
            .into_iter()
            .chain(self.channels(app)?.iter().map(|channel| channel.stream))
            .collect())
    }

    /// The stream of the named channel, or of the default one.
    pub fn stream(&self, app: &App, channel: Option<&str>) -> Result<StreamId> {
        let Some(name) = channel else { return Ok(app.stream) };
        let found = self.database.read(|db| find_stream(db, app.id, name))?;
        found
            .filter(|&stream| stream != app.stream)
            .ok_or_else(|| Error::NoSuchChannel(name.into()))
    }

    /// Removes a channel and its events.
    pub fn delete_channel(&self, app: &App, name: &str) -> Result<()> {
        let stream = self.stream(app, Some(name))?;
        self.database.write(|db| {
            Rows::new(db, stream).drop_table()?;
            execute(db, "DELETE FROM streams WHERE id = ?", [stream]).map(drop)
        })
    }
}

fn find_stream(db: &Connection, app: i64, channel: &str) -> Result<Option<StreamId>> {
    let sql = "SELECT id FROM streams WHERE app = ? AND channel = ?";
    Ok(scalar(db, sql, (app, channel))?.map(StreamId))
}

fn create_stream(db: &Connection, app: i64, channel: &str) -> Result<StreamId> {
    execute(db, "INSERT INTO streams (app, channel) VALUES (?, ?)", (app, channel))?;
    let stream = StreamId(db.last_insert_rowid());
    Rows::new(db, stream).create_table()?;
    Ok(stream)
}
