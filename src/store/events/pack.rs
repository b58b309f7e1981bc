//! The bytes of a pack.
//!
//! A pack is a [`Head`] and then runs, all in postcard's encoding. A run holds the events of one
//! name and target type, newest first, so a history reads only the start of the runs it wants.
//! Each event gives its numbers as differences from the one before, or from the head.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::record::{EntityRef, Record};
use crate::base::time::Millis;
use crate::store::Result;

/// A pack is closed at either size, which bounds the work of rewriting one.
const MAX_EVENTS: usize = 4096;
const MAX_DETAIL_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Head<'a> {
    #[serde(borrow)]
    entity: EntityRef<'a>,
    base: Numbers,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Numbers {
    time: Millis,
    arrival: u64,
    created: Millis,
}

impl Numbers {
    fn of(record: &Record<'_>) -> Self {
        Self { time: record.time, arrival: record.arrival, created: record.created }
    }
}

#[derive(Serialize, Deserialize)]
struct Step<'a> {
    target_id: &'a str,
    time: i64,
    arrival: i64,
    #[serde(borrow)]
    rest: Option<Rest<'a>>,
}

#[derive(Default, Serialize, Deserialize)]
struct Rest<'a> {
    created: i64,
    #[serde(with = "serde_bytes")]
    details: &'a [u8],
}

/// The events of one name and target type in a pack.
#[derive(Serialize, Deserialize)]
pub struct Run<'a> {
    pub name: &'a str,
    pub target_kind: &'a str,
    #[serde(with = "serde_bytes")]
    steps: &'a [u8],
}

/// A pack whose head has been read.
#[derive(Clone, Copy)]
pub struct Pack<'a> {
    head: Head<'a>,
    runs: &'a [u8],
}

/// An entity with its records, in no particular order.
pub type Group<'a> = (EntityRef<'a>, Vec<Record<'a>>);

/// Appends a value's encoding.
#[inline]
pub fn put(value: &impl Serialize, out: &mut Vec<u8>) {
    postcard::to_io(value, out).expect("writing to memory does not fail");
}

/// Decodes one value after another.
#[inline]
fn values<'a, T: Deserialize<'a>>(mut bytes: &'a [u8]) -> impl Iterator<Item = Result<T>> {
    std::iter::from_fn(move || {
        let unread = std::mem::take(&mut bytes);
        (!unread.is_empty()).then(|| {
            let value;
            (value, bytes) = postcard::take_from_bytes(unread)?;
            Ok(value)
        })
    })
}

impl<'a> Pack<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        let (head, runs) = postcard::take_from_bytes(bytes)?;
        Ok(Self { head, runs })
    }

    pub fn entity(self) -> EntityRef<'a> {
        self.head.entity
    }

    pub fn runs(self) -> impl Iterator<Item = Result<Run<'a>>> {
        values(self.runs)
    }

    /// The records of one of this pack's runs, newest first.
    #[inline]
    pub fn records(self, run: &Run<'a>) -> impl Iterator<Item = Result<Record<'a>>> + use<'a> {
        let Run { name, target_kind, steps } = *run;
        let Numbers { mut time, mut arrival, mut created } = self.head.base;
        values::<Step<'a>>(steps).map(move |step| {
            let Step { target_id, time: time_step, arrival: arrival_step, rest } = step?;
            let Rest { created: created_step, details } = rest.unwrap_or_default();
            time = time.wrapping_add(time_step);
            arrival = arrival.wrapping_add_signed(arrival_step);
            created = created.wrapping_add(created_step);
            Ok(Record { name, target_kind, target_id, time, arrival, created, details })
        })
    }

    /// Appends all of the pack's records.
    pub fn decode_into(self, records: &mut Vec<Record<'a>>) -> Result<()> {
        for run in self.runs() {
            for record in self.records(&run?) {
                records.push(record?);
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
            groups.push((pack.entity(), Vec::with_capacity((bytes.len() / 12).min(MAX_EVENTS))));
            groups.len() - 1
        });
        pack.decode_into(&mut groups[position].1)?;
    }
    groups.sort_unstable_by_key(|(entity, _)| *entity);
    Ok(groups)
}

/// A record's position in a pack.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Member {
    run: u16,
    order: Reverse<(Millis, u64)>,
    /// In the input.
    place: u16,
}

/// Encodes packs, reusing its buffers.
#[derive(Default)]
pub struct Encoder {
    order: Vec<Member>,
    steps: Vec<u8>,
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
        let mut runs: Vec<(&str, &str)> = Vec::new();
        self.order.clear();
        // Records mostly come oldest first, so going backwards leaves little to sort.
        for (place, record) in records.iter().enumerate().rev() {
            let run = (record.name, record.target_kind);
            let number = runs.iter().position(|&known| known == run).unwrap_or_else(|| {
                runs.push(run);
                runs.len() - 1
            });
            self.order.push(Member {
                run: number as u16,
                order: Reverse(record.order()),
                place: place as u16,
            });
        }
        self.order.sort_unstable();

        let base = Numbers::of(&records[usize::from(self.order[0].place)]);
        self.pack.clear();
        put(&Head { entity, base }, &mut self.pack);
        for (members, (name, target_kind)) in self.order.chunk_by(|a, b| a.run == b.run).zip(runs) {
            let mut previous = base;
            self.steps.clear();
            for record in members.iter().map(|member| &records[usize::from(member.place)]) {
                let rest =
                    Rest { created: record.created - previous.created, details: record.details };
                let step = Step {
                    target_id: record.target_id,
                    time: record.time - previous.time,
                    arrival: record.arrival.wrapping_sub(previous.arrival).cast_signed(),
                    rest: (rest.created != 0 || !rest.details.is_empty()).then_some(rest),
                };
                put(&step, &mut self.steps);
                previous = Numbers::of(record);
            }
            put(&Run { name, target_kind, steps: &self.steps }, &mut self.pack);
        }
        self.pack.clone()
    }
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
