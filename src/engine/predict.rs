//! Answering a query from one model.

use super::{Error, explain};
use crate::algorithm::rankings;
use crate::event::PropertyState;
use crate::index::{Hit, Index};
use crate::model::{Document, Item, ItemId, PackedProperties};
use crate::query::{Evidence, History, Plan, Request};
use crate::serving::{self, Reply};
use crate::store::{ItemChanges, Manifest};

/// An index with the manifest that belongs to it.
pub struct Predictor {
    pub manifest: Manifest,
    pub index: Box<dyn Index>,
}

impl Predictor {
    /// Answers a request, given the history of its user.
    pub async fn predict(&self, request: &Request<'_>, history: History) -> Result<Reply, Error> {
        let item = match &request.query.item {
            Some(id) => self.document(id).await?.filter(|document| !document.item.deleted),
            None => None,
        };
        let (evidence, blend) = (Evidence { history, item }, self.manifest.blend.as_ref());
        if !request.query.asks_for_reasons() {
            return Ok(serving::serve(
                request,
                self.list(request, request.plan(evidence, blend).plan).await?,
            ));
        }
        let notes = explain::unknowns(request, &evidence);
        let planned = request.plan(evidence, blend);
        let mut reply = Reply {
            notes,
            ..serving::serve(request, self.list(request, planned.plan.clone()).await?)
        };
        Box::pin(self.explain(request, &planned, &mut reply)).await?;
        Ok(reply)
    }

    /// The plan's hits, and then as much backfill as is due, with score 0.
    pub(super) async fn list(&self, request: &Request<'_>, plan: Plan) -> Result<Vec<Hit>, Error> {
        let mut list = self.index.search(&plan).await?;
        if let Some(backfill) = request.backfill(plan, list.iter().map(|hit| hit.id.clone())) {
            list.extend(
                self.index
                    .search(&backfill)
                    .await?
                    .into_iter()
                    .map(|hit| Hit { score: 0.0, ..hit }),
            );
        }
        Ok(list)
    }

    pub(super) async fn document(&self, id: &ItemId) -> Result<Option<Document>, Error> {
        Ok(self.index.documents(std::slice::from_ref(id)).await?.pop().flatten())
    }

    /// Brings the changed items' documents up to date.
    pub(super) async fn apply(&self, changes: ItemChanges) -> Result<(), Error> {
        let settings = &self.manifest.settings;
        let (ids, states): (Vec<_>, Vec<_>) = changes.items.into_iter().unzip();
        let stored = self.index.documents(&ids).await?;
        let update = |((id, state), stored): ((ItemId, PropertyState), Option<Document>)| {
            let untrained = || Document {
                id,
                item: Item::default(),
                signals: vec![Vec::new(); settings.indicators.len()],
            };
            let mut document = stored.unwrap_or_else(untrained);
            let item = &mut document.item;
            (item.properties, item.deleted) = match state {
                PropertyState::Set(properties) => (PackedProperties::new(&properties), false),
                PropertyState::NeverSet => (PackedProperties::default(), !item.has_events),
                PropertyState::Deleted => (PackedProperties::default(), true),
            };
            rankings::refresh(&document.id, item, settings);
            document
        };
        let documents = ids.into_iter().zip(states).zip(stored).map(update).collect();
        Ok(self.index.replace(documents, changes.position.0).await?)
    }
}
