//! Answering a query from one model.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::Error;
use super::blocking::Screen;
use crate::base::limits::PAGE_END;
use crate::content::Groups;
use crate::index::embedded::Embedded;
use crate::index::{Hit, Index};
use crate::model::{Companion, Document, ItemId, Model, PackedProperties};
use crate::query::{Condition, Evidence, History, Learned, Plan, Planned, Request, TrialRules};
use crate::serving::{self, ItemBandit, Placed, Placer, Reply, Search};
use crate::store::Manifest;

/// A bandit for each way in which a request explores items.
pub type Bandits = HashMap<TrialRules, Arc<ItemBandit>>;

/// An index with the manifest that belongs to it.
pub struct Predictor {
    pub manifest: Manifest,
    pub index: Box<dyn Index>,
    pub companion: Companion,
    /// The companion's near-duplicates, and those of the items that have been set since.
    pub(super) duplicates: Mutex<Groups>,
    /// `None` unless words are blocked.
    pub(super) screen: Option<Screen>,
}

/// A request, with all that is known for it.
pub(super) struct Case<'a> {
    pub request: &'a Request<'a>,
    pub evidence: Evidence,
    pub bandits: &'a Bandits,
}

impl Predictor {
    /// Serves a model whose documents are in this index.
    pub fn new(manifest: Manifest, index: Box<dyn Index>, mut companion: Companion) -> Self {
        let duplicates = Mutex::new(std::mem::take(&mut companion.duplicates));
        Self { manifest, index, companion, duplicates, screen: None }
    }

    /// Serves a model from memory.
    pub fn embedded(manifest: Manifest, mut model: Model) -> Self {
        let companion = std::mem::take(&mut model.companion);
        Self::new(manifest, Box::new(Embedded::new(model)), companion)
    }

    /// Answers a request, given the history of its user.
    pub async fn predict(
        &self,
        request: &Request<'_>,
        history: History,
        bandits: &Bandits,
    ) -> Result<Reply, Error> {
        let case = Case { request, evidence: self.evidence(request, history).await?, bandits };
        if request.query.asks_for_reasons() {
            return Box::pin(self.explain(&case)).await;
        }
        Ok(serving::serve(request, self.arrange(&case, request.page.clone()).await?))
    }

    /// Succeeds if the index answers a search. This one asks every shard, and costs next to nothing.
    pub async fn check_index(&self) -> Result<(), Error> {
        let plan =
            Plan { must: vec![Condition::Ids(vec!["-".into()])], size: 1, ..Plan::default() };
        Ok(self.index.search(&plan).await.map(drop)?)
    }

    async fn evidence(&self, request: &Request<'_>, history: History) -> Result<Evidence, Error> {
        let mut items = Vec::new();
        for id in request.items() {
            items.extend(self.live_document(&id).await?);
        }
        let described = self.describe(request.items_to_describe(&history)).await?;
        let blocked = self.screen.as_ref().map(Screen::blocked);
        Ok(Evidence { history, items, described, blocked })
    }

    /// The properties of those ids that are items.
    pub(super) async fn describe(
        &self,
        ids: Vec<ItemId>,
    ) -> Result<HashMap<ItemId, PackedProperties>, Error> {
        let mut described = HashMap::default();
        for ids in ids.chunks(PAGE_END) {
            let must = vec![Condition::Ids(ids.to_vec())];
            let plan = Plan { must, size: ids.len(), with_properties: true, ..Plan::default() };
            let hits = self.index.search(&plan).await?.into_iter();
            described.extend(hits.filter_map(|hit| Some((hit.id, hit.properties?))));
        }
        Ok(described)
    }

    pub(super) fn plan(&self, request: &Request<'_>, case: &Case<'_>) -> Planned {
        let learned =
            self.manifest.blend.as_ref().map(|blend| Learned { blend, companion: &self.companion });
        request.plan(&case.evidence, learned)
    }

    /// The whole list, up to the end of a page.
    pub(super) async fn arrange(
        &self,
        case: &Case<'_>,
        page: Range<usize>,
    ) -> Result<Vec<Placed>, Error> {
        if !case.request.parts.is_empty() {
            return Box::pin(self.compose(case, page)).await;
        }
        let mut search = Search::from(self.plan(case.request, case));
        search.plan.size = page.end;
        let hits = self.list(search).await?;
        Ok(hits.into_iter().map(|hit| Placed { hit, placer: Placer::Plan }).collect())
    }

    /// The plan's hits, and then as much backfill as is due, with score 0.
    pub(super) async fn list(&self, Search { plan, backfills }: Search) -> Result<Vec<Hit>, Error> {
        let mut list = self.index.search(&plan).await?;
        if backfills && list.len() < plan.size {
            let backfill = plan.backfill(list.iter().map(|hit| hit.id.clone()).collect());
            let unscored = self.index.search(&backfill).await?.into_iter();
            list.extend(unscored.map(|hit| Hit { score: 0.0, ..hit }));
        }
        Ok(list)
    }

    /// The item's document, unless it is unknown or deleted.
    pub async fn live_document(&self, id: &ItemId) -> Result<Option<Document>, Error> {
        Ok(self.document(id).await?.filter(|document| !document.item.deleted))
    }

    pub(super) async fn document(&self, id: &ItemId) -> Result<Option<Document>, Error> {
        Ok(self.index.documents(std::slice::from_ref(id)).await?.pop().flatten())
    }
}
