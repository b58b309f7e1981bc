//! Reading a user's history at query time.

use std::cmp::Reverse;
use std::ops::ControlFlow;

use super::pack::Pack;
use super::record::{EntityRef, Key, Record};
use super::rows::{Direction, Row, Rows};
use crate::base::time::Millis;
use crate::event::{ITEM, Properties, PropertyFold, PropertyState, USER, is_property_event};
use crate::model::{Activity, EventNeed, Needs, Touch, UserId};
use crate::store::shared_reads::SharedReads;
use crate::store::sql::Connection;
use crate::store::{Error, Result, Store, StreamId};

/// Collects the needed events of one name, cutting back whenever it holds twice too many.
struct Needed<'a> {
    need: &'a EventNeed,
    touches: Vec<Touch>,
    /// How many it held after the last cut.
    settled: usize,
    /// Anything older than this has too many newer events to be needed for their count.
    cut: Option<(Millis, u64)>,
}

impl<'a> Needed<'a> {
    fn new(need: &'a EventNeed) -> Self {
        Self { need, touches: Vec::new(), settled: 0, cut: None }
    }

    /// Adds a run's events, which come newest first.
    fn add<'r>(&mut self, records: impl Iterator<Item = Option<Record<'r>>>) -> Result<()> {
        for (newer, record) in records.enumerate() {
            let record = record.ok_or(Error::Damaged)?;
            let (time, arrival) = record.order();
            let newer = if Some(record.order()) < self.cut { usize::MAX } else { newer };
            if !self.need.covers(newer, time) {
                break;
            }
            self.touches.push(Touch { target: record.target_id.into(), time, arrival });
        }
        if self.touches.len() / 2 >= self.need.newest.max(self.settled) {
            self.settle();
        }
        Ok(())
    }

    fn settle(&mut self) {
        self.touches.sort_by_key(|touch| Reverse(touch.order()));
        let lately = self.touches.partition_point(|touch| touch.time >= self.need.since);
        self.touches.truncate(lately.max(self.need.newest));
        self.settled = self.touches.len();
        let last_counted = self.need.newest.checked_sub(1).and_then(|last| self.touches.get(last));
        self.cut = last_counted.map(Touch::order);
    }

    fn finish(mut self) -> Vec<Touch> {
        self.settle();
        self.touches
    }
}

/// A property event, copied from a pack that is only lent.
struct PropertyChange {
    name: String,
    time: Millis,
    arrival: u64,
    properties: Option<String>,
}

impl PropertyChange {
    fn of(record: &Record<'_>) -> Result<Self> {
        let Record { name, time, arrival, .. } = *record;
        let properties = record.properties()?.map(String::from);
        Ok(Self { name: name.into(), time, arrival, properties })
    }

    fn fold(changes: &[Self]) -> Result<Properties> {
        let mut fold = PropertyFold::default();
        for Self { name, time, arrival, properties } in changes {
            fold.add(name, *time, *arrival, properties.as_deref());
        }
        Ok(match fold.finish()? {
            PropertyState::Set(properties) => properties,
            PropertyState::NeverSet | PropertyState::Deleted => Properties::new(),
        })
    }
}

/// Reads of the same stream share one statement.
pub(in crate::store) type PackReads = SharedReads<StreamId, Key, Vec<Row>>;

pub(in crate::store) fn read_packs(
    db: &dyn Connection,
    stream: &StreamId,
    keys: &[Key],
) -> Result<Vec<Vec<Row>>> {
    Rows::new(db, *stream).visible(keys)
}

impl Store {
    /// Visits a key's visible packs, the later ones first, for a request that is waiting.
    pub(super) async fn visit_packs(
        &self,
        stream: StreamId,
        key: Key,
        mut visit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        if self.is_remote() {
            return self.packs.get(stream, key).await?.iter().try_for_each(|row| visit(&row.pack));
        }
        let visit = |_, pack: &[u8]| visit(pack).map(ControlFlow::Continue);
        self.database.read(|db| Rows::new(db, stream).visit(key..=key, Direction::Backward, visit))
    }

    /// What a query needs of a user.
    pub async fn history(
        &self,
        stream: StreamId,
        user: &UserId,
        needs: &Needs,
    ) -> Result<Activity> {
        let entity = EntityRef { kind: USER, id: user };
        let mut found: Vec<_> = needs.events.iter().map(Needed::new).collect();
        let mut changes = Vec::new();
        let read_pack = |bytes: &[u8]| -> Result<_> {
            let pack = Pack::new(bytes)?;
            if pack.entity() != entity {
                return Ok(());
            }
            for run in pack.runs() {
                let run = run?;
                if run.target_kind() == ITEM
                    && let Some(needed) = found.iter_mut().find(|n| n.need.name == run.name())
                {
                    needed.add(pack.records(run))?;
                } else if needs.properties && is_property_event(run.name()) {
                    for record in pack.records(run) {
                        changes.push(PropertyChange::of(&record.ok_or(Error::Damaged)?)?);
                    }
                }
            }
            Ok(())
        };
        self.visit_packs(stream, entity.key(), read_pack).await?;
        let events = found.into_iter().map(Needed::finish).collect();
        Ok(Activity { events, properties: PropertyChange::fold(&changes)? })
    }
}
