//! From a chunk's lines to events.

use memchr::{memchr, memchr_iter, memchr2};
use wide::u8x16;

use super::chunks::Chunk;
use super::table::Table;
use super::{BadLine, Error, NOT_UTF8, Skipped};
use crate::base::limits::LINE_BYTES;
use crate::event::Event;
use crate::store::Batch;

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
        let line = line_at(offset);
        let place = format!("{}, line {line}", source.name);
        bad_lines.add(BadLine { order: (chunk.first_position, line), place, problem });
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
    for end in ends {
        let line = chunk.bytes[start..end].trim_ascii();
        let mut add = || {
            check_length(line)?;
            let text = str::from_utf8(line).or(Err(NOT_UTF8))?;
            let event = Event::from_json(text, chunk.source.now).map_err(|invalid| {
                invalid.to_string().replace(" at line 1 column", " at column")
            })?;
            batch.push(&event);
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
    if !has_quotes && let Ok(text) = str::from_utf8(&chunk.bytes) {
        parse_unquoted(text, chunk, table, batch, reject);
        return Ok(());
    }
    let (mut reader, mut record) = (table.reader(&chunk.bytes), csv::StringRecord::new());
    loop {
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
            let cells: Vec<&str> = record.iter().map(str::trim).collect();
            table.read_row(&cells, chunk.source.now, |event| batch.push(event))
        };
        add().unwrap_or_else(|problem| reject(start(), problem));
    }
    Ok(())
}

/// Without quotes a row is its line, split at the delimiter, which is several times as fast.
fn parse_unquoted(
    text: &str,
    chunk: &Chunk,
    table: &Table,
    batch: &mut Batch,
    mut reject: impl FnMut(usize, String),
) {
    let (bytes, delimiter) = (text.as_bytes(), table.delimiter);
    let (mut cells, mut line_start, mut cell_start) = (Vec::new(), 0, 0);
    for end in cell_ends(bytes, delimiter).chain([bytes.len()]) {
        cells.push(trimmed(&text[cell_start..end]));
        cell_start = end + 1;
        if bytes.get(end) == Some(&delimiter) {
            continue;
        }
        if end > line_start {
            check_length(&bytes[line_start..end])
                .and_then(|()| table.read_row(&cells, chunk.source.now, |event| batch.push(event)))
                .unwrap_or_else(|problem| reject(line_start, problem));
        }
        cells.clear();
        line_start = cell_start;
    }
}

/// The offsets of the delimiters and line breaks. They lie too close together for `memchr`.
#[inline]
fn cell_ends(bytes: &[u8], delimiter: u8) -> impl Iterator<Item = usize> {
    let is_end = move |block: &[u8; 16]| {
        let is = |byte: u8| u8x16::from_array(*block).simd_eq(u8x16::splat(byte));
        u64::from((is(delimiter) | is(b'\n') | is(b'\r')).to_bitmask())
    };
    let (blocks, tail) = bytes.as_chunks::<64>();
    let last: [u8; 64] = std::array::from_fn(|place| tail.get(place).copied().unwrap_or(0));
    // A bit for each end in the last block read that has not been handed out.
    let (mut next_block, mut mask) = (0, 0u64);
    std::iter::from_fn(move || {
        while mask == 0 {
            let block = blocks.get(next_block).or((next_block == blocks.len()).then_some(&last))?;
            mask = block.as_chunks().0.iter().rev().fold(0, |mask, part| mask << 16 | is_end(part));
            next_block += 1;
        }
        let end = (next_block - 1) * 64 + mask.trailing_zeros() as usize;
        mask &= mask - 1;
        Some(end)
    })
}

/// `str::trim`, with a quick way for the usual cell.
#[inline]
fn trimmed(cell: &str) -> &str {
    match cell.as_bytes() {
        [b'!'..=b'~', .., b'!'..=b'~'] => cell,
        _ => cell.trim(),
    }
}

/// The reader lets an unclosed quote swallow the lines after it.
fn has_open_quote(record: &[u8]) -> bool {
    memchr2(b'\n', b'\r', record.trim_ascii()).is_some()
        && memchr_iter(b'"', record).count() % 2 == 1
}
