//! The data folder, the locks that its processes share, and writing files durably.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::database::{Claim, Held, Lock, wait_for};
use super::{Error, Result};

const LOCKS: &str = "locks";

/// The folder that `UREC_HOME` names. Files that hold data or keys are for their owner alone.
#[derive(Clone, Debug)]
pub struct Home(PathBuf);

/// Closing the file releases the lock, and nothing else does.
impl Held for File {
    fn is_lost(&self) -> bool {
        false
    }
}

impl Home {
    pub(super) fn create(path: &Path) -> Result<Self> {
        fs::create_dir_all(path.join(LOCKS)).map_err(Error::at(path))?;
        Ok(Self(path.into()))
    }

    /// The folder's path.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Takes the named lock, if no one in this home holds it.
    pub fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        self.claim(name, Claim::IfFree)
    }

    /// Takes the named lock. If that means waiting, logs that it waits for `holder`.
    pub fn lock(&self, name: &str, holder: &str) -> Result<Lock> {
        wait_for(holder, |claim| self.claim(name, claim))
    }

    pub(super) fn claim(&self, name: &str, claim: Claim) -> Result<Option<Lock>> {
        let file = self.lock_file(name)?;
        let locked = match claim {
            Claim::Wait => file.lock(),
            Claim::Share => file.lock_shared(),
            Claim::IfFree => match file.try_lock() {
                Err(TryLockError::WouldBlock) => return Ok(None),
                tried => tried.map_err(io::Error::from),
            },
        };
        locked.map(|()| Some(Lock::new(file))).map_err(Error::at(&self.0))
    }

    pub(super) fn lock_path(&self, name: &str) -> PathBuf {
        self.0.join(LOCKS).join(name)
    }

    pub(super) fn lock_file(&self, name: &str) -> Result<File> {
        let path = self.lock_path(name);
        owner_only().create(true).append(true).open(&path).map_err(Error::at(&path))
    }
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
        Err(failure) => Err(Error::at(path)(failure.error)),
        Ok(()) => sync_name(path).map_err(Error::at(path)),
    }
}
