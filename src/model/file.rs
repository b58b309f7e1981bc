//! The model file.
//!
//! It is a magic string, a format version, and sections that each have a length and a checksum:
//! first the dictionary and the items, then each signal's row starts, terms and weights, and last the
//! companion. A signal's three are plain little-endian arrays, so that loading them is one read.

use std::io::{self, Read, Write};

use bytemuck::Pod;
use xxhash_rust::xxh3::xxh3_64;

use super::matrix::Matrix;
use super::{Companion, Dictionary, Item, Model};

const MAGIC: &[u8; 8] = b"urecmodl";
const VERSION: u32 = 1;

const _: () = assert!(cfg!(target_endian = "little"), "model files are little-endian");

/// Why a model file could not be read.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("{0}; run `urec train` for a new one")]
    Io(#[source] io::Error),
    #[error("it has format version {0}, and this urec reads up to {VERSION}: upgrade urec")]
    Newer(u32),
    #[error("it is damaged; run `urec train` for a new one")]
    Damaged,
}

impl From<io::Error> for FileError {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::UnexpectedEof { Self::Damaged } else { Self::Io(error) }
    }
}

impl Model {
    /// Writes the model file.
    pub fn write(&self, mut out: impl Write) -> io::Result<()> {
        out.write_all(MAGIC)?;
        out.write_all(&VERSION.to_le_bytes())?;
        let head = (&self.dictionary, &self.items, self.signals.len());
        write_section(&mut out, &postcard::to_stdvec(&head).map_err(io::Error::other)?)?;
        for signal in &self.signals {
            let starts: Vec<u64> = signal.proper_indptr().iter().map(|&s| s as u64).collect();
            write_section(&mut out, &starts)?;
            write_section(&mut out, signal.indices())?;
            write_section(&mut out, signal.data())?;
        }
        let companion =
            Some(&self.companion).filter(|&companion| *companion != Companion::default());
        write_section(&mut out, &postcard::to_stdvec(&companion).map_err(io::Error::other)?)?;
        out.flush()
    }

    /// Reads a model file of `length` bytes.
    pub fn read(input: impl Read, length: u64) -> Result<Self, FileError> {
        let input = &mut input.take(length);
        if &read_value::<[u8; 8]>(input)? != MAGIC {
            return Err(FileError::Damaged);
        }
        match read_value(input)? {
            VERSION => {}
            version => return Err(FileError::Newer(version)),
        }
        let (dictionary, items, signal_count): (Dictionary, Vec<Option<Item>>, usize) =
            postcard::from_bytes(&read_section(input)?).map_err(|_| FileError::Damaged)?;
        let shape = (dictionary.len(), dictionary.len());
        let signal = |_| {
            let starts = read_section::<u64>(input)?.into_iter().map(|s| s as usize).collect();
            Matrix::try_new(shape, starts, read_section(input)?, read_section(input)?)
                .map_err(|_| FileError::Damaged)
        };
        let signals = (0..signal_count).map(signal).collect::<Result<_, _>>()?;
        let companion: Option<Companion> =
            postcard::from_bytes(&read_section(input)?).map_err(|_| FileError::Damaged)?;
        Ok(Self { dictionary, items, signals, companion: companion.unwrap_or_default() })
    }
}

fn write_section<T: Pod>(out: &mut impl Write, values: &[T]) -> io::Result<()> {
    let bytes: &[u8] = bytemuck::cast_slice(values);
    out.write_all(bytemuck::bytes_of(&[bytes.len() as u64, xxh3_64(bytes)]))?;
    out.write_all(bytes)
}

fn read_value<T: Pod>(input: &mut impl Read) -> io::Result<T> {
    let mut value = T::zeroed();
    input.read_exact(bytemuck::bytes_of_mut(&mut value))?;
    Ok(value)
}

fn read_section<T: Pod>(input: &mut io::Take<impl Read>) -> Result<Vec<T>, FileError> {
    let [length, checksum]: [u64; 2] = read_value(input)?;
    if length > input.limit() {
        return Err(FileError::Damaged);
    }
    let mut values = vec![T::zeroed(); length as usize / size_of::<T>()];
    input.read_exact(bytemuck::cast_slice_mut(&mut values))?;
    if xxh3_64(bytemuck::cast_slice(&values)) != checksum {
        return Err(FileError::Damaged);
    }
    Ok(values)
}
