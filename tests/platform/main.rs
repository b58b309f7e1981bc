//! What replaces PredictionIO: the event server, the commands and the care of data.

#[path = "../support/mod.rs"]
mod support;

mod live_changes;
