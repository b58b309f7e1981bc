//! `app` and `accesskey`, with the output that scripts written for PredictionIO parse.

use anyhow::Result;
use clap::Subcommand;

use super::Context;
use super::output::{Confirmation, pio, say};
use crate::base::text::quoted;
use crate::engine;
use crate::store::{AccessKey, App, NewApp, Store};

#[derive(Subcommand)]
pub enum AppCommand {
    /// Create an app with an access key
    New {
        name: String,
        /// The app's id [default: the next free one]
        #[arg(long, value_parser = clap::value_parser!(i32).range(1..))]
        id: Option<i32>,
        /// Any text
        #[arg(long)]
        description: Option<String>,
        /// The key [default: a random one]
        #[arg(long, allow_hyphen_values = true, value_name = "KEY")]
        access_key: Option<String>,
    },
    /// List all apps with their keys
    List,
    /// Show an app's id, keys and channels
    Show { name: String },
    /// Delete an app with its keys, events and models
    Delete {
        name: String,
        #[command(flatten)]
        confirmation: Confirmation,
    },
    /// Delete an app's events
    DataDelete {
        name: String,
        /// Those of this channel [default: of the default channel]
        #[arg(long, conflicts_with = "all", value_name = "NAME")]
        channel: Option<String>,
        /// Those of all channels
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        confirmation: Confirmation,
    },
    /// Add a channel
    ChannelNew { name: String, channel: String },
    /// Delete a channel with its events
    ChannelDelete {
        name: String,
        channel: String,
        #[command(flatten)]
        confirmation: Confirmation,
    },
}

#[derive(Subcommand)]
pub enum KeyCommand {
    /// Add a key to an app
    New {
        /// The key [default: a random one]
        #[arg(long, allow_hyphen_values = true)]
        key: Option<String>,
        app: String,
        /// The only events that the key may send, read and delete [default: all]
        events: Vec<String>,
    },
    /// List the keys of one app, or of all
    List { app: Option<String> },
    /// Delete a key
    Delete {
        #[arg(allow_hyphen_values = true)]
        key: String,
    },
    /// Print the admin key, which the console, /train, /reload and /stop need
    Admin,
}

fn events_of(key: &AccessKey) -> String {
    if key.events.is_empty() { "(all)".into() } else { key.events.join(",") }
}

impl AppCommand {
    pub fn run(self, context: &Context) -> Result<()> {
        let store = &context.store()?;
        match self {
            Self::New { name, id, description, access_key } => {
                let (id, description) = (id.map(i64::from), description.unwrap_or_default());
                let (app, key) = store.create_app(NewApp { name, id, description, access_key })?;
                pio!("Created a new app:")?;
                pio!("      Name: {}", app.name)?;
                pio!("        ID: {}", app.id)?;
                pio!("Access Key: {}", key.key)
            }
            Self::List => list(store),
            Self::Show { name } => show(store, &store.app(&name)?),
            Self::Delete { name, confirmation } => {
                let (app, backend) = (store.app(&name)?, context.backend()?);
                if confirmation.is_given(format!(
                    "The app {} will be deleted, with all its events and models.",
                    quoted(&name)
                ))? {
                    store.delete_app(&app)?;
                    if let Err(error) = engine::clean_up(&backend) {
                        tracing::warn!("The app's indexes stay until the next training: {error}");
                    }
                    pio!("Deleted the app {}.", quoted(&name))?;
                }
                Ok(())
            }
            Self::DataDelete { name, channel, all, confirmation } => {
                let app = store.app(&name)?;
                let (streams, which) = match (all, channel.as_deref()) {
                    (true, _) => (store.streams(&app)?, "all channels".into()),
                    (_, Some(name)) => (
                        vec![store.stream(&app, Some(name))?],
                        format!("the channel {}", quoted(name)),
                    ),
                    (_, None) => (vec![app.stream], "the default channel".into()),
                };
                let events = format!("events in {which} of the app {}", quoted(&name));
                if confirmation.is_given(format!("The {events} will be deleted."))? {
                    streams.into_iter().try_for_each(|stream| store.clear(stream))?;
                    pio!("Deleted the {events}.")?;
                }
                Ok(())
            }
            Self::ChannelNew { name, channel } => {
                let app = store.app(&name)?;
                let channel = store.create_channel(&app, &channel)?;
                pio!("Created a new channel:")?;
                pio!("    Channel Name: {}", channel.name)?;
                pio!("      Channel ID: {}", channel.id())?;
                pio!("          App ID: {}", app.id)
            }
            Self::ChannelDelete { name, channel, confirmation } => {
                let app = store.app(&name)?;
                store.stream(&app, Some(&channel))?;
                if confirmation.is_given(format!(
                    "The channel {} will be deleted, with its events.",
                    quoted(&channel)
                ))? {
                    store.delete_channel(&app, &channel)?;
                    pio!("Deleted the channel {}.", quoted(&channel))?;
                }
                Ok(())
            }
        }
    }
}

fn list(store: &Store) -> Result<()> {
    let apps = store.apps()?;
    pio!("{:>20} | {:>4} | {:>64} | Allowed Event(s)", "Name", "ID", "Access Key")?;
    for app in &apps {
        let mut keys: Vec<_> =
            store.keys(Some(app))?.into_iter().map(|key| (events_of(&key), key.key)).collect();
        if keys.is_empty() {
            keys.push(Default::default());
        }
        keys.iter().try_for_each(|(events, key)| {
            pio!("{:>20} | {:>4} | {key:>64} | {events}", app.name, app.id)
        })?;
    }
    pio!("Finished listing {} app(s).", apps.len())
}

fn show(store: &Store, app: &App) -> Result<()> {
    pio!("    App Name: {}", app.name)?;
    pio!("      App ID: {}", app.id)?;
    pio!(" Description: {}", app.description)?;
    for (position, key) in store.keys(Some(app))?.iter().enumerate() {
        let label = if position == 0 { "Access Key:" } else { "" };
        pio!("{label:>13} {} | {}", key.key, events_of(key))?;
    }
    let channels = store.channels(app)?;
    if !channels.is_empty() {
        pio!("    Channels: {:>16} | {:>10}", "Channel Name", "Channel ID")?;
    }
    channels
        .iter()
        .try_for_each(|channel| pio!("{:13} {:>16} | {:>10}", "", channel.name, channel.id()))
}

impl KeyCommand {
    pub fn run(self, context: &Context) -> Result<()> {
        let store = context.store()?;
        match self {
            Self::New { key, app, events } => pio!(
                "Created new access key: {}",
                store.create_key(&store.app(&app)?, key, events)?.key
            ),
            Self::List { app } => {
                let keys = store.keys(app.map(|name| store.app(&name)).transpose()?.as_ref())?;
                pio!("{:>64} | {:>6} | Allowed Event(s)", "Access Key(s)", "App ID")?;
                keys.iter().try_for_each(|key| {
                    pio!("{:>64} | {:>6} | {}", key.key, key.app_id, events_of(key))
                })?;
                pio!("Finished listing {} access key(s).", keys.len())
            }
            Self::Delete { key } => {
                store.delete_key(&key)?;
                pio!("Deleted the access key.")
            }
            Self::Admin => say!("{}", store.admin_key()?),
        }
    }
}
