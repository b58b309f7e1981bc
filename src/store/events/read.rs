//! Finding events: by id, by entity, or by any field.

use std::ops::ControlFlow;

use super::ids::{self, Identity};
use super::pack;
use super::record::{EntityRef, Record};
use super::rows::{Direction, Row, Rows};
use crate::base::limits::LISTED_EVENTS;
use crate::base::time::Millis;
use crate::event::{ITEM, PropertyState, StoredEvent};
use crate::model::ItemId;
use crate::store::sql::Connection;
use crate::store::{Error, Result, Store, StreamId};

/// Which events to list. A field that is `None` allows any.
#[derive(Clone, Debug, Default)]
pub struct EventFilter {
    /// Inclusive.
    pub start: Option<Millis>,
    /// Exclusive.
    pub until: Option<Millis>,
    pub entity_kind: Option<String>,
    pub entity_id: Option<String>,
    /// Any of these names.
    pub names: Option<Vec<String>>,
    pub target_kind: Option<String>,
    pub target_id: Option<String>,
    pub order: Order,
    pub limit: Option<usize>,
}

/// The order of listed events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    OldestFirst,
    NewestFirst,
}

fn allows(wanted: &Option<String>, actual: &str) -> bool {
    wanted.as_ref().is_none_or(|wanted| wanted == actual)
}

impl EventFilter {
    fn matches(&self, entity: EntityRef<'_>, record: &Record<'_>) -> bool {
        self.start.is_none_or(|start| record.time >= start)
            && self.until.is_none_or(|until| record.time < until)
            && allows(&self.entity_kind, entity.kind)
            && allows(&self.entity_id, entity.id)
            && self.names.as_ref().is_none_or(|names| names.iter().any(|name| name == record.name))
            && allows(&self.target_kind, record.target_kind)
            && allows(&self.target_id, record.target_id)
    }

    /// Lowest for the event to list first. `!` reverses the order of integers.
    fn sort_key(&self, record: &Record<'_>) -> (i64, u64) {
        match self.order {
            Order::OldestFirst => (record.time, record.arrival),
            Order::NewestFirst => (!record.time, !record.arrival),
        }
    }
}

fn owned(record: &Record<'_>, entity: EntityRef<'_>) -> Result<StoredEvent<'static>> {
    let StoredEvent { event, created } = record.to_event(entity)?;
    Ok(StoredEvent { event: event.into_owned(), created })
}

/// One entity's records among its key's rows.
fn records_of<'a>(entity: EntityRef<'_>, rows: &'a [Row]) -> Result<Vec<Record<'a>>> {
    let groups = pack::decode(rows.iter().map(|row| row.pack.as_slice()))?;
    Ok(groups.into_iter().find(|group| group.0 == entity).map(|group| group.1).unwrap_or_default())
}

pub(in crate::store) fn property_states(
    db: &dyn Connection,
    stream: StreamId,
    items: &[ItemId],
) -> Result<Vec<PropertyState>> {
    let entities = items.iter().map(|id| EntityRef { kind: ITEM, id });
    let keys: Vec<_> = entities.clone().map(EntityRef::key).collect();
    let fold = |(entity, rows): (_, Vec<Row>)| Record::fold_properties(&records_of(entity, &rows)?);
    entities.zip(Rows::new(db, stream).visible(&keys)?).map(fold).collect()
}

/// Whether this is the event with that id.
pub fn has_id(entity: EntityRef<'_>, record: &Record<'_>, id: &str) -> Result<bool> {
    let key = entity.key();
    Ok(Identity::of_record(record, key)? == Identity::of_id(id, key))
}

impl Store {
    /// The event with this id.
    pub fn event(&self, stream: StreamId, id: &str) -> Result<Option<StoredEvent<'static>>> {
        self.database.snapshot(|db| {
            let (rows, mut found) = (Rows::new(db, stream), None);
            for keys in ids::places(rows, id)? {
                rows.visit(keys, Direction::Forward, |_, bytes| -> Result<_> {
                    for (entity, records) in pack::decode([bytes])? {
                        for record in &records {
                            if has_id(entity, record, id)? {
                                found.get_or_insert(owned(record, entity)?);
                                return Ok(ControlFlow::Break(()));
                            }
                        }
                    }
                    Ok(ControlFlow::Continue(()))
                })?;
            }
            Ok(found)
        })
    }

    /// The events that match. Unless the filter names an entity, this scans the stream.
    pub fn events(
        &self,
        stream: StreamId,
        filter: &EventFilter,
    ) -> Result<Vec<StoredEvent<'static>>> {
        let limit = filter.limit.unwrap_or(usize::MAX);
        let mut first = std::collections::BTreeMap::new();
        let mut consider = |entity: EntityRef<'_>, records: Vec<Record<'_>>| {
            for record in records.iter().filter(|record| filter.matches(entity, record)) {
                let key = filter.sort_key(record);
                if first.len() < limit
                    || first.last_key_value().is_some_and(|(last, _)| key < *last)
                {
                    first.insert(key, owned(record, entity)?);
                }
                if first.len() > limit {
                    first.pop_last();
                } else if first.len() > LISTED_EVENTS {
                    return Err(Error::TooMany(LISTED_EVENTS));
                }
            }
            Ok(())
        };
        if let (Some(kind), Some(id)) = (&filter.entity_kind, &filter.entity_id) {
            let entity = EntityRef { kind, id };
            for rows in self.database.read(|db| Rows::new(db, stream).visible(&[entity.key()]))? {
                consider(entity, records_of(entity, &rows)?)?;
            }
        } else {
            self.scan(stream, |shard| shard.for_each_entity(&mut consider))?;
        }
        Ok(first.into_values().collect())
    }
}
