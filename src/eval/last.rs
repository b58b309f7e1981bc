//! Each engine's last evaluation, which is kept for the console.

use std::path::Path;

use serde::Serialize;

use super::Report;
use crate::base::time::{Time, now};
use crate::store::{EngineId, Result, Store};

#[derive(Serialize)]
struct Kept<'a> {
    finished: Time,
    /// The name of the engine's file. Several can have one `indexName`.
    file: &'a str,
    #[serde(flatten)]
    report: &'a Report,
}

/// By stream, so that a new app of the same name inherits nothing.
fn note_name(store: &Store, engine: &EngineId) -> Result<String> {
    Ok(format!("evaluation/{}/{}", store.app(&engine.app)?.stream, engine.index_name))
}

impl Report {
    /// Makes this the engine's last evaluation.
    pub fn keep(&self, store: &Store, engine: &EngineId, file: &Path) -> Result<()> {
        let file = &file.file_name().unwrap_or_default().to_string_lossy();
        let kept = Kept { finished: Time::utc(now()), file, report: self };
        store.set_note(&note_name(store, engine)?, &serde_json::to_vec(&kept)?)
    }

    /// The engine's last evaluation, as JSON with its `finished` time and its `file`.
    pub fn last(store: &Store, engine: &EngineId) -> Result<Option<serde_json::Value>> {
        let note = store.note(&note_name(store, engine)?)?;
        Ok(note.as_deref().map(serde_json::from_slice).transpose()?)
    }
}
