//! Apps and their channels.

use super::events::Rows;
use super::sql::{Column, Connection, Param, Row, Value};
use super::{AccessKey, Error, Result, Store, keys, trainings};
use crate::base::json::Invalid;
use crate::event::check_text;

/// The events of one channel of one app.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamId(pub(super) i64);

impl std::fmt::Display for StreamId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl Param for StreamId {
    fn value(&self) -> Value<'_> {
        self.0.value()
    }
}

impl Column for StreamId {
    fn from_value(value: Value<'_>) -> Option<Self> {
        i64::from_value(value).map(Self)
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

fn read_app(row: &dyn Row) -> Result<App> {
    Ok(App { id: row.get(0)?, name: row.get(1)?, description: row.get(2)?, stream: row.get(3)? })
}

impl Store {
    /// Creates an app with its first key.
    pub fn create_app(&self, new: NewApp) -> Result<(App, AccessKey)> {
        let NewApp { name, id, description, access_key } = new;
        check_text("the app's name", &name)?;
        self.database.write(|db| {
            if db.exists("SELECT 1 FROM apps WHERE name = ?", &[&name])? {
                return Err(Error::AppNameTaken(name));
            }
            let id = insert_app(db, id, &name, &description)?;
            let app = App { id, name, description, stream: create_stream(db, id, "")? };
            Ok((app, keys::create(db, id, access_key, Vec::new())?))
        })
    }

    /// All apps, by name.
    pub fn apps(&self) -> Result<Vec<App>> {
        self.database.read(|db| db.select(&format!("{SELECT_APPS} ORDER BY name"), &[], read_app))
    }

    /// The app of this name.
    pub fn app(&self, name: &str) -> Result<App> {
        self.find_app("name = ?", &name)?.ok_or_else(|| Error::NoSuchApp(name.into()))
    }

    /// The app with this id.
    pub fn app_by_id(&self, id: i64) -> Result<App> {
        self.find_app("apps.id = ?", &id)?.ok_or(Error::NoSuchAppId(id))
    }

    fn find_app(&self, condition: &str, value: &dyn Param) -> Result<Option<App>> {
        let sql = format!("{SELECT_APPS} WHERE {condition}");
        Ok(self.database.read(|db| db.select(&sql, &[value], read_app))?.pop())
    }

    /// Removes an app with its keys, channels and events, and retires its models.
    pub fn delete_app(&self, app: &App) -> Result<()> {
        self.database.write(|db| {
            let sql = "SELECT id FROM streams WHERE app = ?";
            for stream in db.column(sql, &[&app.id])? {
                Rows::new(db, stream).drop_table()?;
            }
            trainings::retire_all(db, Some(&app.name))?;
            db.execute("DELETE FROM apps WHERE id = ?", &[&app.id])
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
        let read = |row: &dyn Row| Ok(Channel { name: row.get(0)?, stream: row.get(1)? });
        self.database.read(|db| db.select(sql, &[&app.id], read))
    }

    /// The streams of all of an app's channels, the default one first.
    pub fn streams(&self, app: &App) -> Result<Vec<StreamId>> {
        let named = self.channels(app)?.into_iter().map(|channel| channel.stream);
        Ok(std::iter::once(app.stream).chain(named).collect())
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
            db.execute("DELETE FROM streams WHERE id = ?", &[&stream]).map(drop)
        })
    }
}

fn insert_app(db: &dyn Connection, id: Option<i64>, name: &str, description: &str) -> Result<i64> {
    let Some(id) = id else {
        let sql = "INSERT INTO apps (name, description) VALUES (?, ?) RETURNING id";
        return db.scalar(sql, &[&name, &description])?.ok_or(Error::Damaged);
    };
    if db.exists("SELECT 1 FROM apps WHERE id = ?", &[&id])? {
        return Err(Error::AppIdTaken(id));
    }
    db.execute("INSERT INTO apps VALUES (?, ?, ?)", &[&id, &name, &description])?;
    db.number_past_given("apps", "id")?;
    Ok(id)
}

pub(super) fn all_streams(db: &dyn Connection) -> Result<Vec<StreamId>> {
    db.column("SELECT id FROM streams ORDER BY id", &[])
}

fn find_stream(db: &dyn Connection, app: i64, channel: &str) -> Result<Option<StreamId>> {
    let sql = "SELECT id FROM streams WHERE app = ? AND channel = ?";
    db.scalar(sql, &[&app, &channel])
}

fn create_stream(db: &dyn Connection, app: i64, channel: &str) -> Result<StreamId> {
    let sql = "INSERT INTO streams (app, channel) VALUES (?, ?) RETURNING id";
    let stream = db.scalar(sql, &[&app, &channel])?.ok_or(Error::Damaged)?;
    Rows::new(db, stream).create_table()?;
    Ok(stream)
}
