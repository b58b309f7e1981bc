//! The data folder: where each file lives, and the locks that processes share.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::{Error, Result, TrainingId, random_key};
use crate::model::Model;

pub(super) const STORE_FILE: &str = "store.db";
pub(super) const MODELS: &str = "models";
const LOCKS: &str = "locks";
const ADMIN_KEY: &str = "admin.key";

/// The folder that `UREC_HOME` names. Files that hold data or keys are for their owner alone.
#[derive(Clone, Debug)]
pub struct Home(PathBuf);

/// Held until it is dropped, or the process ends however it ends.
#[derive(Debug)]
#[must_use]
pub struct Lock(#[expect(dead_code, reason = "closing the file releases the lock")] File);

impl Home {
    pub(super) fn create(path: &Path) -> Result<Self> {
        for folder in [MODELS, LOCKS] {
            fs::create_dir_all(path.join(folder)).map_err(Error::at(path))?;
        }
        Ok(Self(path.into()))
    }

    /// The folder's path.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The key that stopping or changing a server needs. It is made on first use.
    pub fn admin_key(&self) -> Result<String> {
        let path = self.0.join(ADMIN_KEY);
        create_once(&path, |mut file| {
            writeln!(file, "{}", random_key()).map_err(Error::at(&path))
        })?;
        let key = fs::read_to_string(&path).map_err(Error::at(&path))?.trim().to_owned();
        if key.is_empty() {
            return Err(Error::at(&path)(io::Error::other("it is empty; delete it for a new key")));
        }
        Ok(key)
    }

    /// Takes the named lock, if no one holds it.
    pub fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        let file = self.lock_file(name)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(Error::at(&self.0)(cause)),
        }
    }

    /// Takes the named lock. If that means waiting, logs that it waits for `holder`.
    pub fn lock(&self, name: &str, holder: &str) -> Result<Lock> {
        if let Some(lock) = self.try_lock(name)? {
            return Ok(lock);
        }
        tracing::info!("Waiting for {holder} to finish");
        let file = self.lock_file(name)?;
        file.lock().map_err(Error::at(&self.0))?;
        Ok(Lock(file))
    }

    /// Marks a model as in use. Any number of processes may do so at once.
    pub fn hold_model(&self, training: &TrainingId) -> Result<Lock> {
        let file = self.lock_file(training.as_str())?;
        file.lock_shared().map_err(Error::at(&self.0))?;
        Ok(Lock(file))
    }

    /// Whether anyone [holds](Self::hold_model) this retired model.
    pub fn is_model_held(&self, training: &TrainingId) -> Result<bool> {
        let is_held = self.try_lock(training.as_str())?.is_none();
        if !is_held {
            let _ = fs::remove_file(self.0.join(LOCKS).join(training.as_str()));
        }
        Ok(is_held)
    }

    pub(super) fn lock_file(&self, name: &str) -> Result<File> {
        let path = self.0.join(LOCKS).join(name);
        owner_only().create(true).append(true).open(&path).map_err(Error::at(&path))
    }

    pub(super) fn model_path(&self, training: &TrainingId) -> PathBuf {
        self.0.join(MODELS).join(training.file_name())
    }

    /// Writes a training's model durably. Nothing reads it before a manifest names it.
    pub fn write_model(&self, training: &TrainingId, model: &Model) -> Result<()> {
        let path = self.model_path(training);
        write_durably(&path, |file| model.write(BufWriter::new(file)))
    }

    /// Loads a training's model.
    pub fn read_model(&self, training: &TrainingId) -> Result<Model> {
        read_model(&self.model_path(training))
    }

    pub(super) fn remove_model(&self, training: &TrainingId) -> Result<()> {
        let path = self.model_path(training);
        match fs::remove_file(&path) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(Error::at(&path)(cause)),
            _ => Ok(()),
        }
    }
}

pub(super) fn read_model(path: &Path) -> Result<Model> {
    let read = || Model::read(File::open(path)?, fs::metadata(path)?.len());
    read().map_err(|cause| Error::Model { path: path.into(), cause })
}

fn owner_only() -> fs::OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// Creates a file, fills it, and returns once both it and its name are on disk.
pub(super) fn write_durably(path: &Path, fill: impl FnOnce(&File) -> io::Result<()>) -> Result<()> {
    let write = || {
        let file = owner_only().write(true).create_new(true).open(path)?;
        fill(&file)?;
        file.sync_all()?;
        sync_name(path)
    };
    write().map_err(Error::at(path))
}

/// Makes a file's entry in its folder durable.
pub(super) fn sync_name(path: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder_of(path))?.sync_all() } else { Ok(()) }
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Creates the file unless it exists. Of processes that race, one wins, and none sees it half made.
pub(super) fn create_once(
    path: &Path,
    fill: impl FnOnce(&NamedTempFile) -> Result<()>,
) -> Result<()> {
    if path.exists() {
        return Ok(());
    }
    let draft = NamedTempFile::new_in(folder_of(path)).map_err(Error::at(path))?;
    fill(&draft)?;
    draft.as_file().sync_all().map_err(Error::at(path))?;
    // Closed first: closing a file later would drop the locks that SQLite takes on it.
    match draft.into_temp_path().persist_noclobber(path) {
        Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Ok(()),
        outcome => {
            outcome.map_err(|e| e.error).and_then(|()| sync_name(path)).map_err(Error::at(path))
        }
    }
}
