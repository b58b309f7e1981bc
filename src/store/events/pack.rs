//! The bytes of a pack.
//!
//! A pack is a [`Head`] and then runs. A run holds the events of one name and target type, newest
//! first, so a history reads only the start of the runs it wants. It is a [`RunHead`], with all
//! the events' text, and then each event's numbers. Heads are in postcard's encoding. A number is
//! its distance from the pack's lowest, little-endian, in as many bytes as the highest one needs:
//! that is as small as a varint, and takes no branch to read.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::record::{EntityRef, Record};
use crate::store::{Error, Result};

/// A pack is closed at either size, which bounds the work of rewriting one.
const MAX_EVENTS: usize = 4096;
const MAX_DETAIL_BYTES: usize = 1 << 20;
const SECOND: i64 = 1000;

/// An event's time, arrival, creation time, and the lengths of its target id and its details.
type Numbers = [i64; NUMBERS];
const NUMBERS: usize = 5;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Head<'a> {
    #[serde(borrow)]
    entity: EntityRef<'a>,
    /// Whether times are stored in seconds, since none has a fraction.
    has_whole_seconds: bool,
    events: u16,
    lowest: Numbers,
    /// In bytes.
    widths: [u8; NUMBERS],
}

impl Head<'_> {
    /// The bytes of one event's numbers.
    fn stride(&self) -> usize {
        self.widths.iter().map(|&width| usize::from(width)).sum()
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct RunHead<'a> {
    name: &'a str,
    target_kind: &'a str,
    events: u16,
    target_ids: &'a str,
    #[serde(with = "serde_bytes")]
    details: &'a [u8],
}

/// The events of one name and target type in a pack.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    head: RunHead<'a>,
    /// Where in the pack its numbers start.
    start: usize,
}

/// A pack whose head has been read.
#[derive(Clone, Copy)]
pub struct Pack<'a> {
    head: Head<'a>,
    bytes: &'a [u8],
    first_run: usize,
}

/// An entity with its records, in no particular order.
pub type Group<'a> = (EntityRef<'a>, Vec<Record<'a>>);

/// Appends a value's encoding.
#[inline]
pub fn put(value: &impl Serialize, out: &mut Vec<u8>) {
    postcard::to_io(value, out).expect("writing to memory does not fail");
}

impl<'a> Run<'a> {
    pub fn name(&self) -> &'a str {
        self.head.name
    }

    pub fn target_kind(&self) -> &'a str {
        self.head.target_kind
    }
}

impl<'a> Pack<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        let (head, runs): (Head<'a>, _) = postcard::take_from_bytes(bytes)?;
        if head.widths.iter().any(|&width| width > 8) {
            return Err(Error::Damaged);
        }
        Ok(Self { head, bytes, first_run: bytes.len() - runs.len() })
    }

    pub fn entity(&self) -> EntityRef<'a> {
        self.head.entity
    }

    pub fn event_count(&self) -> usize {
        self.head.events.into()
    }

    pub fn runs(&self) -> impl Iterator<Item = Result<Run<'a>>> {
        let (stride, length) = (self.head.stride(), self.bytes.len());
        let read = move |bytes: &'a [u8]| {
            let (head, numbers) = postcard::take_from_bytes::<RunHead<'a>>(bytes)?;
            let rest = numbers.get(usize::from(head.events) * stride..).ok_or(Error::Damaged)?;
            Ok((Run { head, start: length - numbers.len() }, rest))
        };
        let mut unread = &self.bytes[self.first_run..];
        std::iter::from_fn(move || {
            if unread.is_empty() {
                return None;
            }
            let outcome = read(unread);
            // Damage ends the pack.
            unread = outcome.as_ref().map_or(&[], |(_, rest)| rest);
            Some(outcome.map(|(run, _)| run))
        })
    }

    /// The records of one of this pack's runs, newest first. Damage shows as `None`.
    #[inline]
    pub fn records(&self, run: Run<'a>) -> impl ExactSizeIterator<Item = Option<Record<'a>>> {
        let Head { has_whole_seconds, lowest, widths, .. } = self.head;
        let bytes = self.bytes;
        let RunHead { name, target_kind, events, mut target_ids, mut details } = run.head;
        let mut end = run.start;
        let time_unit = if has_whole_seconds { SECOND } else { 1 };
        (0..events).map(move |_| {
            let mut numbers = lowest;
            for (number, width) in numbers.iter_mut().zip(widths) {
                // The eight bytes that end with the number always exist, as the head is longer.
                end += usize::from(width);
                let word = u64::from_le_bytes(*bytes.get(..end)?.last_chunk()?);
                *number =
                    number.wrapping_add_unsigned(word.unbounded_shr(64 - 8 * u32::from(width)));
            }
            let [time, arrival, created, id_length, details_length] = numbers;
            let (target_id, own_details);
            (target_id, target_ids) = target_ids.split_at_checked(id_length as usize)?;
            (own_details, details) = details.split_at_checked(details_length as usize)?;
            let (time, arrival) = (time.wrapping_mul(time_unit), arrival.cast_unsigned());
            Some(Record {
                name,
                target_kind,
                target_id,
                time,
                arrival,
                created,
                details: own_details,
            })
        })
    }

    /// Appends all of the pack's records.
    pub fn decode_into(&self, records: &mut Vec<Record<'a>>) -> Result<()> {
        for run in self.runs() {
            let (run, before) = (self.records(run?), records.len());
            let expected = run.len();
            records.reserve(expected);
            records.extend(run.map_while(|record| record));
            if records.len() - before < expected {
                return Err(Error::Damaged);
            }
        }
        Ok(())
    }
}

/// Decodes packs of one key, which nearly always belong to one entity.
pub fn decode<'a>(packs: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<Group<'a>>> {
    let mut groups: Vec<Group<'a>> = Vec::new();
    for bytes in packs {
        let pack = Pack::new(bytes)?;
        let known = groups.iter().position(|(entity, _)| *entity == pack.entity());
        let position = known.unwrap_or_else(|| {
            groups.push((pack.entity(), Vec::with_capacity(pack.event_count())));
            groups.len() - 1
        });
        pack.decode_into(&mut groups[position].1)?;
    }
    groups.sort_unstable_by_key(|(entity, _)| *entity);
    Ok(groups)
}

/// Equality for names, which are too short to be worth a call to `memcmp`.
#[inline]
pub fn is_same(a: &str, b: &str) -> bool {
    a.len() == b.len() && (std::ptr::eq(a, b) || a.bytes().zip(b.bytes()).all(|(a, b)| a == b))
}

#[inline]
fn numbers_of(record: &Record<'_>, has_whole_seconds: bool) -> Numbers {
    let time = if has_whole_seconds { record.time / SECOND } else { record.time };
    [
        time,
        record.arrival.cast_signed(),
        record.created,
        record.target_id.len() as i64,
        record.details.len() as i64,
    ]
}

/// A record to encode: its run in the upper half, and in the lower its place from the end of the
/// input. Sorted, these put each run together, and mostly newest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Member(u32);

impl Member {
    fn new(run: usize, from_end: usize) -> Self {
        Self((run << 16 | from_end) as u32)
    }

    fn run(self) -> usize {
        (self.0 >> 16) as usize
    }

    fn place_from_end(self) -> usize {
        usize::from(self.0 as u16)
    }
}

/// Encodes packs, reusing its buffers.
#[derive(Default)]
pub struct Encoder {
    members: Vec<Member>,
    /// By place from the end of the input.
    numbers: Vec<Numbers>,
    target_ids: String,
    details: Vec<u8>,
    pack: Vec<u8>,
}

impl Encoder {
    /// Appends the packs that hold these records: none if there are none.
    pub fn encode(
        &mut self,
        entity: EntityRef<'_>,
        mut records: &[Record<'_>],
        packs: &mut Vec<Vec<u8>>,
    ) {
        while !records.is_empty() {
            let mut bytes = 0;
            let fits = |record: &&Record<'_>| {
                let had_room = bytes < MAX_DETAIL_BYTES;
                bytes += record.details.len();
                had_room
            };
            let count = records.iter().take(MAX_EVENTS).take_while(fits).count();
            packs.push(self.encode_one(entity, &records[..count]));
            records = &records[count..];
        }
    }

    fn encode_one(&mut self, entity: EntityRef<'_>, records: &[Record<'_>]) -> Vec<u8> {
        let head = self.survey(entity, records);
        let Self { members, numbers, target_ids, details, pack } = self;
        let record = |member: &Member| &records[records.len() - 1 - member.place_from_end()];
        pack.clear();
        put(&head, pack);
        members.sort_unstable();
        for run in members.chunk_by_mut(|a, b| a.run() == b.run()) {
            // Records mostly come oldest first, and then there is nothing to sort.
            run.sort_unstable_by_key(|member| Reverse(record(member).order()));
            target_ids.clear();
            details.clear();
            for record in run.iter().map(record) {
                target_ids.push_str(record.target_id);
                if !record.details.is_empty() {
                    details.extend_from_slice(record.details);
                }
            }
            let Record { name, target_kind, .. } = record(&run[0]);
            put(
                &RunHead { name, target_kind, events: run.len() as u16, target_ids, details },
                pack,
            );
            put_numbers(&head, run.iter().map(|member| &numbers[member.place_from_end()]), pack);
        }
        pack.clone()
    }

    /// Fills `members` and `numbers`, and returns the head that fits those.
    fn survey<'a>(&mut self, entity: EntityRef<'a>, records: &[Record<'_>]) -> Head<'a> {
        let has_whole_seconds = records.iter().all(|record| record.time % SECOND == 0);
        let (mut lowest, mut highest) = ([i64::MAX; NUMBERS], [i64::MIN; NUMBERS]);
        let mut runs: Vec<(&str, &str)> = Vec::new();
        self.members.clear();
        self.numbers.clear();
        for (from_end, record) in records.iter().rev().enumerate() {
            let is_own = |(name, target_kind): &(&str, &str)| {
                is_same(name, record.name) && is_same(target_kind, record.target_kind)
            };
            let run = runs.iter().position(is_own).unwrap_or_else(|| {
                runs.push((record.name, record.target_kind));
                runs.len() - 1
            });
            self.members.push(Member::new(run, from_end));
            let own = numbers_of(record, has_whole_seconds);
            lowest = std::array::from_fn(|field| lowest[field].min(own[field]));
            highest = std::array::from_fn(|field| highest[field].max(own[field]));
            self.numbers.push(own);
        }
        let bits =
            |field: usize| u64::BITS - highest[field].abs_diff(lowest[field]).leading_zeros();
        let widths = std::array::from_fn(|field| bits(field).div_ceil(8) as u8);
        Head { entity, has_whole_seconds, events: records.len() as u16, lowest, widths }
    }
}

/// Each number is written whole, and the next one overwrites its unused bytes.
#[inline]
fn put_numbers<'a>(
    head: &Head<'_>,
    events: impl ExactSizeIterator<Item = &'a Numbers>,
    pack: &mut Vec<u8>,
) {
    let Head { lowest, widths, .. } = *head;
    let mut end = pack.len();
    pack.resize(end + events.len() * head.stride() + size_of::<u64>(), 0);
    for numbers in events {
        for field in 0..NUMBERS {
            let bytes = numbers[field].abs_diff(lowest[field]).to_le_bytes();
            pack[end..end + bytes.len()].copy_from_slice(&bytes);
            end += usize::from(widths[field]);
        }
    }
    pack.truncate(end);
}

/// Encodes decoded groups again.
pub fn encode(groups: &[Group<'_>]) -> Vec<Vec<u8>> {
    let (mut encoder, mut packs) = (Encoder::default(), Vec::new());
    for (entity, records) in groups {
        encoder.encode(*entity, records, &mut packs);
    }
    packs
}

/// Encodes some of the records of one pack as one pack, or as none if there are no records.
pub fn encode_whole(entity: EntityRef<'_>, records: &[Record<'_>]) -> Option<Vec<u8>> {
    (!records.is_empty()).then(|| Encoder::default().encode_one(entity, records))
}
