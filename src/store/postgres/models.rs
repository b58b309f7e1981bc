//! Model files, kept in chunks so that no statement has to carry a whole one.

use std::io::{self, BufWriter, Cursor, Read, Write};

use crate::model::Model;
use crate::store::database::Failure;
use crate::store::sql::Connection;
use crate::store::{Error, Result, TrainingId};

const CHUNK_BYTES: usize = 1 << 20;

pub fn write(db: &dyn Connection, training: &TrainingId, model: &Model) -> Result<()> {
    let mut chunks = Chunks::of(db, training);
    let written = model.write(BufWriter::with_capacity(CHUNK_BYTES, &mut chunks));
    chunks.failure.or(written.or(Err(Error::Damaged)))
}

pub fn read(db: &dyn Connection, training: &TrainingId) -> Result<Model> {
    let sql = "SELECT coalesce(sum(length(bytes)), 0) FROM model_chunks WHERE training = ?";
    let length: i64 = db.scalar(sql, &[training])?.unwrap_or(0);
    let mut chunks = Chunks::of(db, training);
    let read = Model::read(&mut chunks, length.cast_unsigned());
    chunks.failure.or(read.map_err(|cause| Error::Model { name: training.to_string(), cause }))
}

pub fn remove(db: &dyn Connection, training: &TrainingId) -> Result<()> {
    db.execute("DELETE FROM model_chunks WHERE training = ?", &[training]).map(drop)
}

/// One model's chunks, to read or write from the start.
struct Chunks<'a> {
    db: &'a dyn Connection,
    training: &'a TrainingId,
    next: i64,
    unread: Cursor<Vec<u8>>,
    failure: Failure<Error>,
}

impl<'a> Chunks<'a> {
    fn of(db: &'a dyn Connection, training: &'a TrainingId) -> Self {
        Self { db, training, next: 0, unread: Cursor::default(), failure: Failure::default() }
    }

    fn advance<T>(&mut self, outcome: Result<T>) -> io::Result<T> {
        self.next += 1;
        self.failure.keep(outcome).map_err(io::Error::other)
    }
}

impl Write for Chunks<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = &bytes[..bytes.len().min(CHUNK_BYTES)];
        let sql = "INSERT INTO model_chunks VALUES (?, ?, ?)";
        self.advance(self.db.execute(sql, &[self.training, &self.next, &chunk]))?;
        Ok(chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Chunks<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.position() == self.unread.get_ref().len() as u64 {
            let sql = "SELECT bytes FROM model_chunks WHERE training = ? AND number = ?";
            let chunk = self.advance(self.db.scalar(sql, &[self.training, &self.next]))?;
            self.unread = Cursor::new(chunk.unwrap_or_default());
        }
        self.unread.read(buffer)
    }
}
