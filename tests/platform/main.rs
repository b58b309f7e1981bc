//! What replaces PredictionIO: the event server, the commands and the care of data.

#[path = "../support/mod.rs"]
mod support;

mod bad_input;
mod commands;
mod console;
mod data_care;
mod event_ids;
mod event_server;
mod formats;
mod import_files;
mod import_forms;
mod import_from_postgresql;
#[cfg(target_os = "linux")]
mod limits;
mod live_changes;
mod monitoring;
mod postgresql;
mod servers;
mod shop;
mod store_properties;
mod times;
