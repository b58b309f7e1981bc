//! Which events a training reads, and turning one shard of the store into them.

use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;

use super::{Interaction, Listing, Log, Unread};
use crate::base::time::Millis;
use crate::config::{Baskets, Indicator, IndicatorSource, Settings};
use crate::event::{
    ITEM, PropertyState, USER, is_property_event, labels_of, number_of, property_in,
};
use crate::model::{Code, Dictionary, Label, PackedProperties, Touch};
use crate::store::{EntityRef, Record, Result, Shard};

/// Starts the name of the event that a user's property stands in for. No real event starts so.
const USER_PROPERTY: &str = "$user.";

/// Each thread numbers ids by itself.
#[derive(Default)]
pub struct ThreadState {
    pub dictionary: Dictionary,
    /// The codes of ids of up to seven bytes, by those bytes. This finds them with
    /// one cache miss where the dictionary takes three.
    short_ids: HashMap<u64, Code>,
    pub listings: Vec<(Code, Listing)>,
    pub unread: Unread,
}

/// What one shard gave, in its thread's codes.
pub struct ShardLogs {
    pub users: Log,
    pub baskets: Log,
}

/// Which usage events to read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    /// Distinct. An event's place here becomes its number.
    pub event_names: Vec<String>,
    /// Event names, each with the property whose number becomes [`Interaction::value`]. An event
    /// has one value, so only the first pair that names it counts.
    pub values: Vec<(String, String)>,
    /// Events at or before this are outside the window.
    pub cutoff: Millis,
    pub remove_duplicates: bool,
    pub baskets: Option<Baskets>,
}

impl Selection {
    /// What an engine trains on: its indicators, and then what only its rankings, its blacklist and
    /// its baskets name. `now` places the event window.
    pub fn of(settings: &Settings, now: Millis) -> Self {
        let event_of = |indicator: &Indicator| match &indicator.source {
            IndicatorSource::Events => indicator.name.clone(),
            IndicatorSource::UserProperty(name) => format!("{USER_PROPERTY}{name}"),
        };
        let mut event_names: IndexSet<String> = settings.indicators.iter().map(event_of).collect();
        let ranked = settings.rankings.iter().flat_map(|ranking| ranking.kind.events());
        let in_baskets = settings.baskets.iter().flat_map(|baskets| &baskets.events);
        event_names.extend(ranked.chain(&settings.blacklist_events).chain(in_baskets).cloned());
        let window = settings.event_window;
        Self {
            event_names: event_names.into_iter().collect(),
            values: settings
                .valued_events()
                .map(|(event, property)| (event.into(), property.into()))
                .collect(),
            baskets: settings.baskets.clone(),
            cutoff: window.duration.map_or(Millis::MIN, |duration| now - duration),
            remove_duplicates: window.remove_duplicates,
        }
    }

    pub(super) fn read_shard(&self, state: &mut ThreadState, shard: &Shard) -> Result<ShardLogs> {
        let mut logs =
            ShardLogs { users: Log::with_capacity(shard.event_count()?), baskets: Log::default() };
        let mut usage = Vec::new();
        shard.for_each_entity(|entity, mut records| -> Result<()> {
            if entity.kind == ITEM {
                state.list(entity.id, Record::fold_properties(&records)?);
            }
            if self.remove_duplicates {
                state.unread.duplicates += remove_duplicates(&mut records)?;
            }
            self.read_usage(entity, &records, state, &mut usage)?;
            if !usage.is_empty() {
                usage.extend(self.profile(&records, state)?.into_iter().map(|event| (0, event)));
                self.find_baskets(&records, state, &mut logs.baskets)?;
            }
            usage.sort_by_key(|(arrival, interaction)| (interaction.time, *arrival));
            logs.users.push_user(usage.drain(..).map(|(_, interaction)| interaction));
            Ok(())
        })?;
        Ok(logs)
    }

    /// Adds the selected events of one entity to `usage`, each after its arrival number.
    fn read_usage(
        &self,
        entity: EntityRef<'_>,
        records: &[Record<'_>],
        state: &mut ThreadState,
        usage: &mut Vec<(u64, Interaction)>,
    ) -> Result<()> {
        // The records of a pack's run have one target type, and borrow the very same name.
        for run in records.chunk_by(|a, b| std::ptr::eq(a.name, b.name)) {
            let Some(event) = self.event_number(entity, run, &mut state.unread) else { continue };
            let valued = self.values.iter().find(|(name, _)| name == run[0].name);
            // Oldest first, so that there is little left to sort.
            for record in run.iter().rev() {
                if record.time <= self.cutoff {
                    state.unread.outside_window += 1;
                    continue;
                }
                let target = state.code(record.target_id);
                let mut interaction = Interaction::new(record.time, target, event);
                if let Some((_, property)) = valued
                    && let Some(value) = number_in(record, property)?
                {
                    interaction = interaction.with_value(value);
                }
                usage.push((record.arrival, interaction));
            }
        }
        Ok(())
    }

    /// The events that a user's properties stand in for.
    fn profile(&self, records: &[Record<'_>], state: &mut ThreadState) -> Result<Vec<Interaction>> {
        let mut events = Vec::new();
        let mut wanted = (0..)
            .zip(&self.event_names)
            .filter_map(|(event, name)| Some((event, name.strip_prefix(USER_PROPERTY)?)))
            .peekable();
        if wanted.peek().is_some()
            && let PropertyState::Set(properties) = Record::fold_properties(records)?
        {
            for (event, name) in wanted {
                for touch in Touch::of_property(name, &properties) {
                    events.push(Interaction::new(touch.time, state.code(&touch.target), event));
                }
            }
        }
        Ok(events)
    }

    fn find_baskets(
        &self,
        records: &[Record<'_>],
        state: &mut ThreadState,
        found: &mut Log,
    ) -> Result<()> {
        let Some(Baskets { events, property }) = &self.baskets else { return Ok(()) };
        let counts = |record: &&Record<'_>| {
            record.target_kind == ITEM
                && record.time > self.cutoff
                && events.iter().any(|name| name == record.name)
        };
        let mut members = Vec::new();
        for record in records.iter().filter(counts) {
            let ids = record.properties()?.and_then(|text| property_in(text, property));
            let member = Interaction::new(record.time, state.code(record.target_id), 0);
            for basket in ids.iter().flat_map(labels_of).filter(|id| !id.is_empty()) {
                members.push((Label::from(basket), record.order(), member));
            }
        }
        members.sort_unstable_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
        for basket in members.chunk_by(|a, b| a.0 == b.0).filter(|basket| basket.len() > 1) {
            found.push_user(basket.iter().map(|(.., member)| *member));
        }
        Ok(())
    }

    /// The number of the event that these records of one run share, if training reads them.
    fn event_number(
        &self,
        entity: EntityRef<'_>,
        run: &[Record<'_>],
        unread: &mut Unread,
    ) -> Option<u16> {
        let Record { name, target_kind, .. } = run[0];
        match self.event_names.iter().position(|known| known == name) {
            _ if is_property_event(name) => {}
            Some(number) if entity.kind == USER && target_kind == ITEM => {
                return Some(number as u16);
            }
            Some(_) => unread.not_user_to_item += run.len(),
            None => *unread.unnamed.entry(name.into()).or_default() += run.len(),
        }
        None
    }
}

impl ThreadState {
    #[inline]
    fn code(&mut self, id: &str) -> Code {
        if id.len() > 7 {
            return self.dictionary.add(id);
        }
        // The leading 1 tells ids apart that differ only in leading zero bytes.
        let packed = id.bytes().fold(1, |packed, byte| packed << 8 | u64::from(byte));
        *self.short_ids.entry(packed).or_insert_with(|| self.dictionary.add(id))
    }

    fn list(&mut self, item: &str, state: PropertyState) {
        let listing = match state {
            PropertyState::NeverSet => return,
            PropertyState::Set(properties) => Listing::Listed(PackedProperties::new(&properties)),
            PropertyState::Deleted => Listing::Deleted,
        };
        self.listings.push((self.dictionary.add(item), listing));
    }
}

fn number_in(record: &Record<'_>, property: &str) -> Result<Option<f64>> {
    Ok(record.properties()?.and_then(|text| number_of(&property_in(text, property)?)))
}

/// Keeps the newest of usage events that are equal in all but id and times, and counts the others.
fn remove_duplicates(records: &mut Vec<Record<'_>>) -> Result<usize> {
    records.sort_unstable_by_key(|record| std::cmp::Reverse(record.order()));
    let (mut seen, mut removed) = (HashSet::default(), 0);
    for record in std::mem::take(records) {
        let content = (record.name, record.target_kind, record.target_id, record.properties()?);
        if is_property_event(record.name) || seen.insert(content) {
            records.push(record);
        } else {
            removed += 1;
        }
    }
    Ok(removed)
}
