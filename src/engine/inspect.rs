//! What an operator can look up: the app's events, and what is known of an item or a user.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::recount::{Recounts, WhenDue};
use super::{Deployment, Error, Served};
use crate::base::time::{Time, now};
use crate::content::GROUPS;
use crate::data_source::{ItemDirectory, Match, Volume, find_users, title_in};
use crate::event::{ITEM, Properties, StoredEvent, USER, texts_of};
use crate::model::{ItemId, Needs, TermId, UserId, Weight};
use crate::serving::Profile;
use crate::store::{EventFilter, Order, StreamId};

/// Of each signal.
const LISTED_CORRELATORS: usize = 20;
const LISTED_EVENTS: usize = 100;
/// Of each property.
const LISTED_INTERESTS: usize = 5;

/// The scans that are kept between look-ups.
#[derive(Default)]
pub struct Surveys {
    volumes: Recounts<StreamId, Volume>,
    directories: Recounts<(StreamId, String), ItemDirectory>,
}

/// Each property's name and its values, as the texts that rules match.
pub type Listed = Vec<(String, Vec<String>)>;

/// An item in a list.
#[derive(Clone, Debug, Serialize)]
pub struct Card {
    pub id: ItemId,
    pub title: Option<String>,
    pub properties: Listed,
}

/// An item's document in the serving model.
#[derive(Clone, Debug, Serialize)]
pub struct ItemSheet {
    #[serde(flatten)]
    pub card: Card,
    pub deleted: bool,
    pub prior: f32,
    /// Its value under each ranking that gives it one.
    pub ranks: Vec<(String, f64)>,
    pub signals: Vec<Correlators>,
    /// Of the terms that are items.
    pub titles: Titles,
}

/// The terms of one signal that lead to an item.
#[derive(Clone, Debug, Serialize)]
pub struct Correlators {
    pub name: String,
    pub total: usize,
    /// With their weights, from the heaviest down.
    pub strongest: Vec<(TermId, f32)>,
}

/// What the store holds of a user.
#[derive(Clone, Debug, Serialize)]
pub struct UserSheet {
    pub properties: Listed,
    /// Their last events, the newest first.
    pub history: Vec<PastEvent>,
    pub profile: Profile,
    /// Of the targets that are items.
    pub titles: Titles,
}

/// One of a user's events.
#[derive(Clone, Debug, Serialize)]
pub struct PastEvent {
    pub event: String,
    /// Its target, if that is of the type that indicators read.
    pub item: Option<TermId>,
    pub time: Time,
}

/// Items, each with its title if it has one.
pub type Titles = BTreeMap<ItemId, Option<String>>;

fn listed(properties: &Properties) -> Listed {
    let values = |value: &Value| match Vec::from_iter(texts_of(value).map(String::from)) {
        texts if texts.is_empty() => vec![value.to_string()],
        texts => texts,
    };
    let own = properties.iter().filter(|(name, _)| *name != GROUPS);
    own.map(|(name, value)| (name.clone(), values(value))).collect()
}

impl Card {
    fn new(id: ItemId, properties: &Properties) -> Self {
        Self { id, title: title_in(properties), properties: listed(properties) }
    }
}

impl Correlators {
    fn new(name: &str, mut terms: Vec<(TermId, Weight)>) -> Self {
        let total = terms.len();
        terms.sort_by_key(|(_, weight)| std::cmp::Reverse(*weight));
        let strongest = terms.into_iter().take(LISTED_CORRELATORS);
        let strongest = strongest.map(|(term, weight)| (term, weight.get())).collect();
        Self { name: name.into(), total, strongest }
    }
}

impl From<StoredEvent<'_>> for PastEvent {
    fn from(StoredEvent { event, .. }: StoredEvent<'_>) -> Self {
        let item = event.target.filter(|target| target.kind == ITEM);
        let item = item.map(|target| TermId::from(&*target.id));
        Self { event: event.name.into(), item, time: event.time }
    }
}

impl Served {
    /// The cards of those ids that are items, in no order.
    pub async fn cards(&self, ids: Vec<ItemId>) -> Result<Vec<Card>, Error> {
        let described = self.predictor.describe(ids).await?.into_iter();
        Ok(described.map(|(id, properties)| Card::new(id, &properties.unpack())).collect())
    }

    /// The titles of those terms that are items.
    pub async fn titles(&self, terms: impl Iterator<Item = &TermId>) -> Result<Titles, Error> {
        let ids = BTreeSet::from_iter(terms.map(|term| ItemId::from(term.as_str())));
        let described = self.predictor.describe(Vec::from_iter(ids)).await?.into_iter();
        Ok(described.map(|(id, properties)| (id, title_in(&properties.unpack()))).collect())
    }

    /// `None` if the model has no such item.
    pub async fn item_sheet(&self, id: &ItemId) -> Result<Option<ItemSheet>, Error> {
        let Some(document) = self.predictor.document(id).await? else { return Ok(None) };
        let (settings, item) = (&self.predictor.manifest.settings, document.item);
        let lists = settings.signal_names().zip(document.signals);
        let signals = Vec::from_iter(lists.map(|(name, terms)| Correlators::new(name, terms)));
        let terms = signals.iter().flat_map(|signal| &signal.strongest).map(|(term, _)| term);
        let ranks = settings.named_ranks(&item.ranks).map(|(name, value)| (name.into(), value));
        Ok(Some(ItemSheet {
            card: Card::new(document.id, &item.properties.unpack()),
            deleted: item.deleted,
            prior: item.prior.get(),
            ranks: ranks.collect(),
            titles: self.titles(terms).await?,
            signals,
        }))
    }
}

impl Deployment {
    /// The app's events by name and day. This needs no model.
    pub async fn volume(&self) -> Result<Arc<Volume>, Error> {
        let (store, app) = (self.backend().store.clone(), self.engine().app.clone());
        let stream = store.unblocked(move |store| store.app(&app)).await?.stream;
        let count = move |stream: &StreamId| Volume::count(&store, *stream, now());
        Ok(self.surveys.volumes.get(stream, WhenDue::Wait, count).await?)
    }

    /// The items, to be searched.
    pub async fn item_directory(&self, served: &Served) -> Result<Arc<ItemDirectory>, Error> {
        let store = self.backend().store.clone();
        let primary = served.predictor.manifest.settings.primary().name.clone();
        let read = move |(stream, primary): &(StreamId, String)| {
            ItemDirectory::read(&store, *stream, primary)
        };
        let key = (served.training.stream, primary);
        Ok(self.surveys.directories.get(key, WhenDue::Wait, read).await?)
    }

    /// The users whose id matches a text best.
    pub async fn find_users(&self, served: &Served, text: String) -> Result<Vec<Match>, Error> {
        let (store, stream) = (&self.backend().store, served.training.stream);
        Ok(store.in_background(move |store| find_users(store, stream, &text)).await?)
    }

    /// `None` if the user has no events.
    pub async fn user_sheet(
        &self,
        served: &Served,
        user: UserId,
    ) -> Result<Option<UserSheet>, Error> {
        let (store, stream) = (&self.backend().store, served.training.stream);
        let filter = EventFilter {
            entity_kind: Some(USER.into()),
            entity_id: Some(user.as_str().into()),
            order: Order::NewestFirst,
            limit: Some(LISTED_EVENTS),
            ..EventFilter::default()
        };
        let events = store.in_background(move |store| store.events(stream, &filter)).await?;
        if events.is_empty() {
            return Ok(None);
        }
        let history = Vec::from_iter(events.into_iter().map(PastEvent::from));
        let needs = Needs { properties: true, ..Needs::default() };
        Ok(Some(UserSheet {
            properties: listed(&store.history(stream, &user, &needs).await?.properties),
            titles: served.titles(history.iter().flat_map(|event| &event.item)).await?,
            profile: self.profile(served, user, None, LISTED_INTERESTS).await?,
            history,
        }))
    }
}
