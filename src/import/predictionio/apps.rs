//! Copying apps with their keys and channels.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Error, Migration, Only, source};
use crate::base::text::{counted, quoted};
use crate::store::{self, AccessKey, App, NewApp, StreamId};

/// What became of one of PredictionIO's apps.
pub struct CopiedApp {
    pub name: String,
    /// What was added and what was left out, as sentences.
    pub remarks: Vec<String>,
    pub tables: Vec<Table>,
}

/// The events of one channel.
pub struct Table {
    /// `None` for the default one.
    pub channel: Option<String>,
    pub(super) name: String,
    pub(super) stream: StreamId,
    pub(super) time_zone: String,
    /// The name of its bookmark in the store.
    pub(super) note: String,
}

/// What earlier runs copied of an app.
#[derive(Default, Serialize, Deserialize)]
struct Memory {
    time_zone: String,
    /// Hashes, so that a deleted key is gone.
    keys: BTreeSet<u64>,
    channels: BTreeSet<String>,
}

/// An app of PredictionIO's, with what the store has of it.
struct Pair {
    theirs: source::App,
    ours: Option<App>,
    memory: Option<Memory>,
    time_zone: String,
}

const LEFT_OUT: &str = "deleted here; --again brings back all that was deleted";

fn note_of(app: &str) -> String {
    format!("predictionio/app/{app}")
}

fn hash(key: &str) -> u64 {
    xxh3_64(key.as_bytes())
}

impl Migration<'_> {
    /// Creates the apps, keys and channels that are new. If any clashes, it creates none.
    pub fn copy_apps(&self) -> Result<Vec<CopiedApp>, Error> {
        let mut theirs = self.source.apps(&self.options.metadata_prefix)?;
        if let Some(only) = &self.options.only {
            theirs.retain(|app| match only {
                Only::Named(name) => app.name == *name,
                Only::WithId(id) => app.id == *id,
            });
            if theirs.is_empty() {
                return Err(Error::NoSuchApp);
            }
        }
        let mut names = BTreeSet::new();
        if let Some(twin) = theirs.iter().find(|app| !names.insert(&app.name)) {
            let name = quoted(&twin.name);
            return Err(Error::Clash(format!(
                "PredictionIO has two apps named {name}: choose one with --appid"
            )));
        }
        let (ours, keys) = (self.store.apps()?, self.store.keys(None)?);
        let pairs = theirs.into_iter().map(|app| self.pair(app, &ours, &keys));
        let mut pairs = pairs.collect::<Result<Vec<_>, _>>()?;
        // Those that need another id come last, so that they do not take one that is wanted.
        pairs.sort_by_key(|pair| {
            pair.ours.is_none() && ours.iter().any(|app| app.id == pair.theirs.id)
        });
        pairs.into_iter().map(|pair| self.copy_app(pair)).collect()
    }

    /// Two apps of one name are the same app if they have, or once had, a key in common.
    fn pair(&self, theirs: source::App, apps: &[App], keys: &[AccessKey]) -> Result<Pair, Error> {
        let name = quoted(&theirs.name);
        let ours = apps.iter().find(|app| app.name == theirs.name).cloned();
        let note = self.store.note(&note_of(&theirs.name))?;
        let memory: Option<Memory> =
            note.map(|note| postcard::from_bytes(&note)).transpose().map_err(store::Error::from)?;

        let is_theirs = |key: &&AccessKey| theirs.keys.iter().any(|(other, _)| *other == key.key);
        let holders: Vec<i64> = keys.iter().filter(is_theirs).map(|key| key.app_id).collect();
        if let Some(other) = apps.iter().find(|a| a.name != theirs.name && holders.contains(&a.id))
        {
            return Err(Error::Clash(format!(
                "a key of PredictionIO's app {name} belongs to the app {} here: remove it with \
                 `urec accesskey delete`",
                quoted(&other.name)
            )));
        }
        let was_copied = memory.as_ref().is_some_and(|memory| {
            theirs.keys.is_empty()
                || theirs.keys.iter().any(|(key, _)| memory.keys.contains(&hash(key)))
        });
        if ours.is_some() && holders.is_empty() && !was_copied {
            return Err(Error::Clash(format!(
                "there is an app {name} here already, and it has no key of PredictionIO's app of \
                 that name: delete it or, to merge the two, give it such a key with `urec \
                 accesskey new --key`"
            )));
        }
        let time_zone = self.time_zone(memory.as_ref())?;
        Ok(Pair { theirs, ours, memory, time_zone })
    }

    /// A database in another zone than UTC suggests that PredictionIO was, too.
    fn time_zone(&self, memory: Option<&Memory>) -> Result<String, Error> {
        match (&self.options.time_zone, memory) {
            (Some(zone), _) if self.source.has_time_zone(zone)? => Ok(zone.clone()),
            (Some(zone), _) => Err(Error::NoSuchZone(zone.clone())),
            (None, Some(memory)) => Ok(memory.time_zone.clone()),
            (None, None) => match self.source.time_zone()? {
                zone if matches!(zone.trim_start_matches("Etc/"), "UTC" | "GMT") => {
                    Ok("UTC".into())
                }
                zone => Err(Error::ZoneNeeded(zone)),
            },
        }
    }

    fn copy_app(&self, Pair { theirs, ours, memory, time_zone }: Pair) -> Result<CopiedApp, Error> {
        let earlier_zone = memory.as_ref().map(|memory| memory.time_zone.clone());
        let memory = memory.filter(|_| !self.options.again);
        let (mut remarks, mut tables) = (Vec::new(), Vec::new());
        let app = match ours {
            Some(app) => app,
            None if memory.is_none() => self.create_app(&theirs, &mut remarks)?,
            None => {
                remarks.push(format!("Left out, since it was {LEFT_OUT}."));
                return Ok(CopiedApp { name: theirs.name, remarks, tables });
            }
        };
        if earlier_zone.as_ref() != Some(&time_zone) {
            remarks.push(format!(
                "Its times are read in the zone {time_zone}; --time-zone sets another."
            ));
        }
        let mut memory = Memory { time_zone, ..memory.unwrap_or_default() };
        self.copy_keys(&theirs, &app, &mut memory, &mut remarks)?;

        let default = format!("{}_{}", self.options.event_prefix, theirs.id);
        let mut streams = vec![(None, default.clone(), app.stream)];
        for (id, channel) in theirs.channels {
            if let Some(stream) = self.copy_channel(&channel, &app, &mut memory, &mut remarks)? {
                streams.push((Some(channel), format!("{default}_{id}"), stream));
            }
        }
        let note = postcard::to_stdvec(&memory).map_err(store::Error::from)?;
        self.store.set_note(&note_of(&app.name), &note)?;

        for (channel, name, stream) in streams {
            if self.source.has_table(&name)? {
                let note = format!("predictionio/events/{name}/{}", app.name);
                tables.push(Table {
                    channel,
                    name,
                    stream,
                    time_zone: memory.time_zone.clone(),
                    note,
                });
            } else {
                remarks.push(format!(
                    "There is no table {name} to copy events from. Check --event-prefix; if \
                     PredictionIO keeps its events elsewhere, use `pio export`."
                ));
            }
        }
        Ok(CopiedApp { name: app.name, remarks, tables })
    }

    /// Creates the app with no key, since a first key could not be limited to some events.
    fn create_app(&self, theirs: &source::App, remarks: &mut Vec<String>) -> Result<App, Error> {
        let create = |id| {
            let (name, description) = (theirs.name.clone(), theirs.description.clone());
            self.store.create_app(NewApp { name, id, description, access_key: None })
        };
        let (app, generated) = match create(Some(theirs.id)) {
            Err(store::Error::AppIdTaken(_)) => create(None)?,
            created => created?,
        };
        self.store.delete_key(&generated.key)?;
        remarks.push(match app.id {
            id if id == theirs.id => format!("Created with the id {id}."),
            id => format!("Created with the id {id}, since {} is taken.", theirs.id),
        });
        Ok(app)
    }

    fn copy_keys(
        &self,
        theirs: &source::App,
        app: &App,
        memory: &mut Memory,
        remarks: &mut Vec<String>,
    ) -> Result<(), Error> {
        let ours = self.store.keys(Some(app))?;
        let (mut added, mut deleted) = (0, 0);
        for (key, events) in &theirs.keys {
            let is_new = memory.keys.insert(hash(key));
            if ours.iter().any(|own| own.key == *key) {
                continue;
            }
            if is_new {
                self.store.create_key(app, Some(key.clone()), events.clone())?;
                added += 1;
            } else {
                deleted += 1;
            }
        }
        if added > 0 {
            remarks.push(format!("Added {}.", counted(added, "key")));
        }
        if deleted > 0 {
            remarks.push(format!("Left out {}, {LEFT_OUT}.", counted(deleted, "key")));
        }
        Ok(())
    }

    /// `None` if the channel is left out.
    fn copy_channel(
        &self,
        name: &str,
        app: &App,
        memory: &mut Memory,
        remarks: &mut Vec<String>,
    ) -> Result<Option<StreamId>, Error> {
        let is_new = memory.channels.insert(name.into());
        match self.store.stream(app, Some(name)) {
            Err(store::Error::NoSuchChannel(_)) if is_new => {
                remarks.push(format!("Added the channel {}.", quoted(name)));
                Ok(Some(self.store.create_channel(app, name)?.stream))
            }
            Err(store::Error::NoSuchChannel(_)) => {
                remarks.push(format!("Left out the channel {}, {LEFT_OUT}.", quoted(name)));
                Ok(None)
            }
            found => Ok(Some(found?)),
        }
    }
}
