//! From a chunk's lines to events.

use memchr::{memchr, memchr_iter};

use super::chunks::{Chunk, line_end};
use super::columns::Table;
use super::{BadLine, Skipped};
use crate::base::limits::BODY_BYTES;
use crate::event::Event;
use crate::store::Batch;

const NOT_UTF8: &str = "it is not UTF-8 text; save the file as UTF-8";

/// Adds the chunk's valid events to `batch`, and its other lines to `bad_lines`.
pub fn parse(chunk: &Chunk, batch: &mut Batch, bad_lines: &mut Skipped) {
    let (line_end, mut line, mut counted) = (line_end(&chunk.bytes), chunk.first_line, 0);
    let reject = |offset: usize, problem: String| {
        line += memchr_iter(line_end, &chunk.bytes[counted..offset]).count() as u64;
        counted = offset;
        let (position, file) = (chunk.first_position, chunk.source.name.clone());
        bad_lines.add(BadLine { position, file, line, problem });
    };
    match &chunk.source.table {
        Some(table) => parse_csv(chunk, table, batch, reject),
        None => parse_json(chunk, batch, reject),
    }
}

fn check_length(line: &[u8]) -> Result<(), String> {
    if line.len() > BODY_BYTES && line.trim_ascii().len() > BODY_BYTES {
        return Err(format!("it is longer than the limit of {BODY_BYTES} bytes"));
    }
    Ok(())
}

fn parse_json(chunk: &Chunk, batch: &mut Batch, mut reject: impl FnMut(usize, String)) {
    let ends = memchr_iter(b'\n', &chunk.bytes).chain([chunk.bytes.len()]);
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
) {
    let has_quotes = memchr(b'"', &chunk.bytes).is_some();
    let (mut reader, mut record) = (table.reader(&chunk.bytes), csv::StringRecord::new());
    for position in chunk.first_position.. {
        let start = reader.position().byte() as usize;
        let read = reader.read_record(&mut record);
        if matches!(read, Ok(false)) {
            break;
        }
        let raw = &chunk.bytes[start..reader.position().byte() as usize];
        let add = || {
            check_length(raw)?;
            read.or(Err(NOT_UTF8))?;
            if has_quotes && has_open_quote(raw, &record) {
                return Err("it opens a quote that is never closed".into());
            }
            if let Some(event) = table.event(&record, chunk.source.now)? {
                batch.push(&event, position);
            }
            Ok(())
        };
        if let Err(problem) = add() {
            let blank_lines = raw.iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
            reject(start + blank_lines, problem);
        }
    }
}

/// The reader lets an unclosed quote swallow the lines after it.
fn has_open_quote(raw: &[u8], record: &csv::StringRecord) -> bool {
    record.as_slice().contains(['\n', '\r']) && memchr_iter(b'"', raw).count() % 2 == 1
}
