//! Cutting the input into chunks of whole records, which threads then parse apart.

use std::io::{self, Read};
use std::sync::Arc;

use memchr::{memchr, memchr_iter, memchr2, memrchr, memrchr2};
use xxhash_rust::xxh3::Xxh3;

use super::table::Table;
use super::{Content, Error, Input, Options, TimeFormat};
use crate::base::limits::LINE_BYTES;
use crate::base::time::Millis;
use crate::store::Fingerprint;

const CHUNK_BYTES: usize = 1 << 20;

/// What the chunks of one file share.
pub struct Source {
    pub name: String,
    /// `None` for JSON lines.
    pub table: Option<Table>,
    /// The time of events that give none.
    pub now: Millis,
    /// The byte that ends lines: a line feed, unless the file has only carriage returns.
    pub line_end: u8,
}

impl Source {
    pub fn line_count(&self, text: &[u8]) -> u64 {
        memchr_iter(self.line_end, text).count() as u64
    }
}

pub struct Chunk {
    pub source: Arc<Source>,
    pub bytes: Vec<u8>,
    pub first_line: u64,
    pub lines: usize,
    /// Above the position of every record in earlier chunks.
    pub first_position: u64,
}

struct OpenFile {
    text: Box<dyn Read + Send>,
    source: Arc<Source>,
    /// Read, but not yet handed out.
    pending: Vec<u8>,
    /// The number of the first pending line.
    line: u64,
    is_at_end: bool,
    /// Of all that has been read.
    digest: Xxh3,
}

impl OpenFile {
    fn open(input: Input, options: &Options, now: Millis) -> Result<Self, Error> {
        let name = input.name();
        let mut text = input.open().map_err(|cause| Error::unreadable(&name, &cause))?;
        let (mut pending, mut digest) = (Vec::new(), start_digest(options));
        let is_at_end = read_block(&mut text, &mut pending, &mut digest)
            .map_err(|cause| Error::unreadable(&name, &cause))?;
        let header = recognise(&pending, options).map_err(|problem| Error::in_file(&name, problem));
        let (table, body_start) = header?.map_or((None, 0), |(table, start)| (Some(table), start));
        let has_only_returns = memchr(b'\n', &pending).is_none() && pending.contains(&b'\r');
        let line_end = if has_only_returns { b'\r' } else { b'\n' };
        let source = Arc::new(Source { name, table, now, line_end });
        let line = 1 + source.line_count(&pending[..body_start]);
        pending.drain(..body_start);
        Ok(Self { text, source, pending, line, is_at_end, digest })
    }

    /// The whole records that are pending, reading on until there is one or the file ends.
    fn take_records(&mut self) -> Result<Vec<u8>, Error> {
        while !self.is_at_end {
            if let Some(end) = whole_records(&self.pending, &self.source) {
                let rest = self.pending.split_off(end);
                return Ok(std::mem::replace(&mut self.pending, rest));
            }
            if self.pending.len() > LINE_BYTES + 1 {
                let problem = format!(
                    "line {} is longer than the limit of {LINE_BYTES} bytes, or opens a quote that \
                     is never closed",
                    self.line
                );
                return Err(Error::in_file(&self.source.name, problem));
            }
            self.read_more()?;
        }
        Ok(std::mem::take(&mut self.pending))
    }

    fn read_more(&mut self) -> Result<(), Error> {
        self.is_at_end = read_block(&mut self.text, &mut self.pending, &mut self.digest)
            .map_err(|cause| Error::unreadable(&self.source.name, &cause))?;
        Ok(())
    }
}

/// Returns whether the text has ended.
fn read_block(text: &mut impl Read, pending: &mut Vec<u8>, digest: &mut Xxh3) -> io::Result<bool> {
    let before = pending.len();
    pending.reserve(CHUNK_BYTES);
    let count = text.take(CHUNK_BYTES as u64).read_to_end(pending)?;
    digest.update(&pending[before..]);
    Ok(count < CHUNK_BYTES)
}

pub struct Chunks<'a> {
    options: &'a Options,
    now: Millis,
    files: std::vec::IntoIter<Input>,
    open: Option<OpenFile>,
    position: u64,
    digests: Vec<u128>,
    last_source: Option<Arc<Source>>,
}

impl<'a> Chunks<'a> {
    pub fn new(files: Vec<Input>, options: &'a Options, now: Millis) -> Self {
        let files = files.into_iter();
        Self {
            options,
            now,
            files,
            open: None,
            position: 0,
            digests: Vec::new(),
            last_source: None,
        }
    }

    /// The fingerprint of each file that is not empty, once all the input has been handed out.
    pub fn fingerprints(&self) -> Vec<Fingerprint> {
        let fingerprint = match self.options.content {
            Content::Events => Fingerprint::Events,
            Content::Catalogue => Fingerprint::Catalogue,
        };
        self.digests.iter().copied().map(fingerprint).collect()
    }

    /// How the last CSV header was understood.
    pub fn columns(&self) -> Option<String> {
        self.last_source.as_ref()?.table.as_ref().map(Table::describe)
    }

    pub fn next(&mut self) -> Result<Option<Chunk>, Error> {
        let mut file = match self.open.take() {
            Some(file) => file,
            None => {
                let Some(input) = self.files.next() else { return Ok(None) };
                OpenFile::open(input, self.options, self.now)?
            }
        };
        let bytes = file.take_records()?;
        let (source, first_line, first_position) = (file.source.clone(), file.line, self.position);
        let [feeds, returns] = [b'\n', b'\r'].map(|end| memchr_iter(end, &bytes).count());
        let lines = if source.line_end == b'\n' { feeds } else { returns };
        file.line += lines as u64;
        // Either byte can end a record.
        self.position += (feeds + returns + 1) as u64;
        self.last_source = Some(source.clone());
        if !file.is_at_end {
            file.read_more()?;
            self.open = Some(file);
        } else if first_line > 1 || !bytes.is_empty() {
            self.digests.push(file.digest.digest128());
        }
        Ok(Some(Chunk { source, bytes, first_line, lines, first_position }))
    }
}

/// One file read in two ways gives different events, so the way is part of its digest.
fn start_digest(options: &Options) -> Xxh3 {
    let mut digest = Xxh3::new();
    digest.update(options.event.as_deref().unwrap_or("").as_bytes());
    for (role, column) in &options.columns {
        digest.update(format!("\0{}={column}", role.name()).as_bytes());
    }
    if options.content == Content::Catalogue {
        digest.update(b"\0catalogue");
        if let TimeFormat::Layout(layout) = &options.time_format {
            digest.update(layout.as_bytes());
        }
    }
    digest
}

/// The table that starts this text and the offset of its first row, or `None` for JSON lines.
fn recognise(start: &[u8], options: &Options) -> Result<Option<(Table, usize)>, String> {
    match start.trim_ascii_start() {
        [] => Ok(None),
        [b'{', ..] if options.event.is_some() || !options.columns.is_empty() => {
            Err("it holds JSON lines, and --event and --column are for CSV".into())
        }
        [b'{', ..] => Ok(None),
        [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => {
            Err("it holds a JSON list; write one event per line, as `jq -c '.[]'` does".into())
        }
        [b'P', b'K', 3, 4, ..] => {
            Err("it is a workbook or a zip archive; save the sheet as CSV".into())
        }
        [b'P', b'A', b'R', b'1', ..] => Err("it is Parquet; export it again as JSON".into()),
        _ => Table::find(start, options).map(Some),
    }
}

/// The length of a start of `text` that holds only whole records, if there is any.
fn whole_records(text: &[u8], source: &Source) -> Option<usize> {
    let Some(table) = &source.table else { return memrchr(source.line_end, text).map(|at| at + 1) };
    let end = if memchr(b'"', text).is_none() {
        memrchr2(b'\n', b'\r', text)?
    } else {
        // A quoted cell may hold line breaks, so only parsing tells where the last record starts.
        let (mut reader, mut record, mut last) = (table.reader(text), csv::ByteRecord::new(), 0);
        while reader.read_byte_record(&mut record).unwrap_or(false) {
            last = record.position().map_or(0, |position| position.byte() as usize);
        }
        last.checked_sub(1).filter(|&end| memchr2(b'\n', b'\r', &text[..=end]).is_some())?
    };
    Some(end + 1)
}
