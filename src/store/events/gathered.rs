//! Bringing one partition's events together from all batches, and packing them by entity.

use std::borrow::Cow;

use super::batch::{Partition, Shape};
use super::pack::is_same;
use super::packed::{Packed, Stamp};
use super::record::{EntityRef, Record};
use crate::base::time::Millis;
use crate::store::Result;

/// A partition's events, in the order of the input.
pub struct Gathered<'a> {
    events: Vec<Member>,
    /// Each event's key and its place in `events`.
    order: Vec<(u32, u32)>,
    /// Each event's entity id and target id.
    text: String,
    /// By place. It ends with the last event that has any.
    details: Vec<&'a [u8]>,
}

#[derive(Clone, Copy)]
struct Member {
    time: Millis,
    position: u64,
    text_start: usize,
    shape: u32,
    entity_length: u16,
    target_length: u16,
}

impl<'a> Gathered<'a> {
    pub fn with_room_for(parts: &[Cow<'_, Partition>]) -> Self {
        let count = parts.iter().map(|part| part.events.len()).sum();
        Self {
            events: Vec::with_capacity(count),
            order: Vec::with_capacity(count),
            text: String::with_capacity(parts.iter().map(|part| part.text.len()).sum()),
            details: Vec::new(),
        }
    }

    /// Adds one batch's part. `shapes` turns the batch's numbers of shapes into the import's.
    pub fn add(&mut self, part: &'a Partition, first_position: u64, shapes: &[u32]) {
        let Self { events, order, text, details } = self;
        let (mut text_start, mut details_start) = (0, 0);
        for entry in &part.events {
            if entry.details_end > details_start {
                details.resize(events.len(), &[]);
                details.push(&part.details[details_start as usize..entry.details_end as usize]);
            }
            order.push((entry.key, events.len() as u32));
            events.push(Member {
                time: entry.time,
                position: first_position + u64::from(entry.position),
                text_start: text.len() + text_start as usize,
                shape: shapes[entry.shape as usize],
                entity_length: (entry.entity_end - text_start) as u16,
                target_length: (entry.target_end - entry.entity_end) as u16,
            });
            (text_start, details_start) = (entry.target_end, entry.details_end);
        }
        text.push_str(&part.text);
    }

    /// Packs the events, in the order of their keys.
    pub fn pack(self, shapes: &[Shape], stamp: Stamp) -> Result<Packed> {
        let Self { events, mut order, text, details } = self;
        radsort::sort_by_key(&mut order, |&(key, _)| key);
        let entity_of = |member: &Member| EntityRef {
            kind: &shapes[member.shape as usize][0],
            id: &text[member.text_start..][..member.entity_length.into()],
        };
        let record_of = |place: usize, member: &Member| {
            let [_, name, target_kind] = &shapes[member.shape as usize];
            let target_start = member.text_start + usize::from(member.entity_length);
            Record {
                name,
                target_kind,
                target_id: &text[target_start..][..member.target_length.into()],
                time: member.time,
                arrival: stamp.first_arrival + member.position,
                created: stamp.created,
                details: details.get(place).copied().unwrap_or_default(),
            }
        };

        let mut packed = Packed::default();
        let (mut members, mut others, mut records) = (Vec::new(), Vec::new(), Vec::new());
        for same_key in order.chunk_by(|a, b| a.0 == b.0) {
            // Fetched in a loop of their own, in which the cache misses overlap.
            let places = same_key.iter().map(|&(_, place)| place as usize);
            members.extend(places.map(|place| (place, events[place])));
            // A second round is only needed for a second entity with this key.
            while let Some((_, first)) = members.first() {
                let entity = entity_of(first);
                for (place, member) in members.drain(..) {
                    let own = entity_of(&member);
                    if is_same(own.id, entity.id) && is_same(own.kind, entity.kind) {
                        records.push(record_of(place, &member));
                    } else {
                        others.push((place, member));
                    }
                }
                packed.add(entity, &mut records)?;
                records.clear();
                std::mem::swap(&mut members, &mut others);
            }
        }
        Ok(packed)
    }
}
