//! Users' files to stored events: JSON lines, CSV logs and CSV catalogues.

mod cells;
mod chunks;
mod header;
mod input;
mod lines;
pub mod predictionio;
mod table;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub use cells::TimeFormat;
pub use header::Role;
pub use input::Input;
use parking_lot::Mutex;

use self::chunks::{Chunk, Chunks};
use crate::base::progress::Progress;
use crate::base::time::now;
use crate::store::{self, Batch, Import, Imported, Staging, Store, StreamId};

/// Skipped lines that a report lists.
const LISTED_BAD_LINES: usize = 1000;
const NOT_UTF8: &str = "it is not UTF-8 text; save the file as UTF-8";

/// How to read the input.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub content: Content,
    /// The name of every event, for a CSV log with no event column.
    pub event: Option<String>,
    /// Columns named outright, where the header does not make them plain.
    pub columns: Vec<(Role, String)>,
    pub time_format: TimeFormat,
    pub skip_bad_lines: bool,
    /// Import content that the app has imported before.
    pub again: bool,
}

/// What a CSV file lists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Content {
    #[default]
    Events,
    /// Items and their properties.
    Catalogue,
}

/// A line, or a table's row, that cannot be imported.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct BadLine {
    /// Its chunk's position in the input, and its own in the chunk.
    order: (u64, u64),
    pub place: String,
    pub problem: String,
}

/// Why an import stored nothing.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}. Nothing was imported; fix the line, or pass --skip-bad-lines")]
    BadLine(#[from] BadLine),
    #[error("{file}: {problem}. Nothing was imported")]
    BadFile { file: String, problem: String },
    #[error("{0}. Nothing was imported")]
    Store(store::Error),
}

impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        Self::Store(error)
    }
}

impl Error {
    fn unreadable(file: &str, cause: &std::io::Error) -> Self {
        Self::in_file(file, format!("cannot read it: {cause}"))
    }

    fn in_file(file: &str, problem: impl std::fmt::Display) -> Self {
        Self::BadFile { file: file.into(), problem: problem.to_string() }
    }
}

/// What an import did.
#[derive(Debug, Default)]
pub struct Report {
    /// `None` if the app had imported this content already.
    pub imported: Option<Imported>,
    /// Files of a folder that were left out, because the app had imported them.
    pub known_files: usize,
    /// How the columns of a CSV file were understood.
    pub columns: Option<String>,
    pub skipped: Skipped,
}

/// The bad lines of an import that went on without them.
#[derive(Debug, Default)]
pub struct Skipped {
    pub count: usize,
    /// The first ones, in order.
    pub listed: Vec<BadLine>,
}

impl Skipped {
    fn add(&mut self, line: BadLine) {
        self.count += 1;
        if self.listed.len() < LISTED_BAD_LINES {
            self.listed.push(line);
        }
    }

    fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.listed.extend(other.listed);
        self.listed.sort_by_key(|bad| bad.order);
        self.listed.truncate(LISTED_BAD_LINES);
    }
}

/// Stores all of the input's events, or none.
pub fn import(
    store: &Store,
    stream: StreamId,
    input: Input,
    options: &Options,
    progress: &Progress,
) -> Result<Report, Error> {
    let mut files = input.files()?;
    let mut import = store.begin_import(stream)?;
    let mut known_files = 0;
    if files.len() > 1 && !options.again {
        progress.stage("Looking for new files");
        known_files = drop_known(&mut files, &import, options)?;
    }
    let mut chunks = Chunks::new(files, options, now());
    progress.counted_stage("Reading events");
    let staging = Staging::new(store.home());
    let parse = |chunk: Chunk, bad_lines: &mut Skipped| {
        let mut batch = Batch::new(chunk.first_position, chunk.lines);
        lines::parse(&chunk, &mut batch, bad_lines)?;
        progress.advance(batch.events());
        Ok(staging.add(batch)?)
    };
    let skipped = parse_in_parallel(|| chunks.next(), parse, options.skip_bad_lines)?;
    let is_repeat = match chunks.fingerprints()[..] {
        [] => known_files > 0,
        [only] => !options.again && import.is_repeat(only)?,
        _ => false,
    };
    if is_repeat {
        return Ok(Report::default());
    }
    import.write(staging, progress)?;
    let imported = Some(import.commit(&chunks.fingerprints())?);
    Ok(Report { imported, known_files, columns: chunks.columns(), skipped })
}

/// Leaves out a folder's files that were imported before, and counts them. This reads each file,
/// which a lone input, being possibly a pipe, is spared.
fn drop_known(
    files: &mut Vec<Input>,
    import: &Import<'_>,
    options: &Options,
) -> Result<usize, Error> {
    let before = files.len();
    for file in std::mem::take(files) {
        if let Input::Path(path) = &file {
            let mut chunks = Chunks::new(vec![Input::Path(path.clone())], options, 0);
            while chunks.next()?.is_some() {}
            if let [fingerprint] = chunks.fingerprints()[..]
                && import.is_repeat(fingerprint)?
            {
                continue;
            }
        }
        files.push(file);
    }
    Ok(before - files.len())
}

/// Parses every chunk of an input, on all cores.
fn parse_in_parallel<C, E: From<BadLine> + Send>(
    next_chunk: impl FnMut() -> Result<Option<C>, E> + Send,
    parse: impl Fn(C, &mut Skipped) -> Result<(), E> + Sync,
    skip_bad_lines: bool,
) -> Result<Skipped, E> {
    let (next_chunk, failed) = (Mutex::new(next_chunk), AtomicBool::new(false));
    let work = |bad_lines: &mut Skipped| {
        while !failed.load(Relaxed) {
            let Some(chunk) = next_chunk.lock()()? else { break };
            parse(chunk, bad_lines)?;
            failed.fetch_or(bad_lines.count > 0 && !skip_bad_lines, Relaxed);
        }
        Ok(())
    };
    let outcomes = rayon::broadcast(|_| {
        let mut bad_lines = Skipped::default();
        let outcome = work(&mut bad_lines).inspect_err(|_: &E| failed.store(true, Relaxed));
        (bad_lines, outcome)
    });
    let (mut skipped, mut read) = (Skipped::default(), Ok(()));
    for (bad_lines, outcome) in outcomes {
        skipped.merge(bad_lines);
        read = read.and(outcome);
    }
    match skipped.listed.first() {
        Some(first) if !skip_bad_lines => Err(first.clone().into()),
        _ => read.map(|()| skipped),
    }
}
