//! From a chunk's lines to events.

use memchr::{memchr, memchr_iter, memchr2};

use super::chunks::Chunk;
use super::columns::Table;
use super::{BadLine, Error, Skipped};
use crate::base::limits::LINE_BYTES;
use crate::event::Event;
use crate::store::Batch;

const NOT_UTF8: &str = "it is not UTF-8 text; save the file as UTF-8";

/// Adds the chunk's valid events to `batch`, and its other lines to `bad_lines`.
pub fn parse(chunk: &Chunk, batch: &mut Batch, bad_lines: &mut Skipped) -> Result<(), Error> {
    let source = &chunk.source;
    let (mut line, mut counted) = (chunk.first_line, 0);
    let mut line_at = |offset: usize| {
        line += source.line_count(&chunk.bytes[counted..offset]);
        counted = offset;
        line
    };
    let reject = |offset: usize, problem: String| {
        let (position, file) = (chunk.first_position, source.name.clone());
        bad_lines.add(BadLine { position, file, line: line_at(offset), problem });
    };
    let Some(table) = &source.table else {
        parse_json(chunk, batch, reject);
        return Ok(());
    };
    // Skipping such a line would also drop, unlisted, all the lines that its quote swallows.
    parse_csv(chunk, table, batch, reject).map_err(|OpenQuote(offset)| {
        let line = line_at(offset);
        Error::in_file(&source.name, format!("line {line} opens a quote that is never closed"))
    })
}

/// The offset of a record with a quote that is never closed.
struct OpenQuote(usize);

fn check_length(line: &[u8]) -> Result<(), String> {
    if line.len() > LINE_BYTES && line.trim_ascii().len() > LINE_BYTES {
        return Err(format!("it is longer than the limit of {LINE_BYTES} bytes"));
    }
    Ok(())
}

fn parse_json(chunk: &Chunk, batch: &mut Batch, mut reject: impl FnMut(usize, String)) {
    let ends = memchr_iter(chunk.source.line_end, &chunk.bytes).chain([chunk.bytes.len()]);
    let mut start = 0;
    for (end, position) in ends.zip(chunk.first_position..) {
        let line = chunk.bytes[start..end].trim_ascii();
        let mut add = || {
            check_length(line)?;
            let text = str::from_utf8(line).or(Err(NOT_UTF8))?;
            let event = Event::from_json(text, chunk.source.now).map_err(|invalid| {
                invalid.to_string().replace(" at line 1 column", " at column")
            })?;
            batch.push(&event, position);
            Ok(())
        };
        if !line.is_empty() {
            add().unwrap_or_else(|problem| reject(start, problem));
        }
        start = end + 1;
    }
}

fn parse_csv(
    chunk: &Chunk,
    table: &Table,
    batch: &mut Batch,
    mut reject: impl FnMut(usize, String),
) -> Result<(), OpenQuote> {
    let has_quotes = memchr(b'"', &chunk.bytes).is_some();
    let (mut reader, mut record) = (table.reader(&chunk.bytes), csv::StringRecord::new());
    for position in chunk.first_position.. {
        let start = reader.position().byte() as usize;
        let read = reader.read_record(&mut record);
        if matches!(read, Ok(false)) {
            break;
        }
        let raw = &chunk.bytes[start..reader.position().byte() as usize];
        let start = || start + raw.iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
        if has_quotes && has_open_quote(raw) {
            return Err(OpenQuote(start()));
        }
        let mut add = || {
            check_length(raw)?;
            read.as_ref().or(Err(NOT_UTF8))?;
            if let Some(event) = table.event(&record, chunk.source.now)? {
                batch.push(&event, position);
            }
            Ok(())
        };
        add().unwrap_or_else(|problem| reject(start(), problem));
    }
    Ok(())
}

/// The reader lets an unclosed quote swallow the lines after it.
fn has_open_quote(record: &[u8]) -> bool {
    memchr2(b'\n', b'\r', record.trim_ascii()).is_some()
        && memchr_iter(b'"', record).count() % 2 == 1
}
