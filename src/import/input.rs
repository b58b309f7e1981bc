//! Where an import reads from.

use std::fs::{self, File};
use std::io::{self, Cursor, Read};
use std::path::PathBuf;

use flate2::read::MultiGzDecoder;

use super::Error;
use crate::base::text::decoded;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Something to import. It may be compressed with gzip.
pub enum Input {
    /// A file, or a folder of files as `export` writes it.
    Path(PathBuf),
    /// Any other source, with the name that messages call it.
    Stream { name: String, bytes: Box<dyn Read + Send> },
}

impl Input {
    /// A folder's files in order of name, without markers such as `_SUCCESS` and `.part-0.crc`.
    pub(super) fn files(self) -> Result<Vec<Self>, Error> {
        let folder = match &self {
            Self::Path(path) if path.is_dir() => path,
            _ => return Ok(vec![self]),
        };
        let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let mut entries = entries.map_err(|cause| Error::in_file(&self.name(), cause))?;
        entries.retain(|entry| !entry.file_name().to_string_lossy().starts_with(['_', '.']));
        entries.sort_by_key(fs::DirEntry::file_name);
        if entries.is_empty() {
            return Err(Error::in_file(&self.name(), "the folder holds no files"));
        }
        Ok(entries.iter().map(|entry| Self::Path(entry.path())).collect())
    }

    pub(super) fn name(&self) -> String {
        match self {
            Self::Path(path) => path.display().to_string(),
            Self::Stream { name, .. } => name.clone(),
        }
    }

    /// The input's text.
    pub(super) fn open(self) -> io::Result<Box<dyn Read + Send>> {
        let mut bytes: Box<dyn Read + Send> = match self {
            Self::Path(path) => Box::new(File::open(path)?),
            Self::Stream { bytes, .. } => bytes,
        };
        let mut start = Vec::new();
        bytes.by_ref().take(GZIP_MAGIC.len() as u64).read_to_end(&mut start)?;
        let is_gzip = start == GZIP_MAGIC;
        let bytes = Cursor::new(start).chain(bytes);
        Ok(if is_gzip {
            Box::new(decoded(MultiGzDecoder::new(bytes)))
        } else {
            Box::new(decoded(bytes))
        })
    }
}
