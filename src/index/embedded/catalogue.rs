//! The items with what searches need of them, kept current as they change.

use std::cmp::Ordering;
use std::sync::OnceLock;

use foldhash::HashMap;
use rayon::prelude::*;
use roaring::RoaringBitmap;

use super::lists::Lists;
use super::points::{Point, Points};
use crate::base::limits::RANKINGS;
use crate::event::texts_of;
use crate::index::{points, value_key};
use crate::model::{Code, Dictionary, Document, Item, ItemId, Model};
use crate::query::lot;

#[derive(Default)]
pub struct Catalogue {
    pub dictionary: Dictionary,
    /// By code; `None` for a term that is not an item.
    pub items: Vec<Option<Item>>,
    /// By signal.
    pub lists: Vec<Lists>,
    /// The items that are not deleted.
    pub live: RoaringBitmap,
    /// The items that had no primary event in training.
    pub untrained: RoaringBitmap,
    /// By code.
    pub priors: Vec<f32>,
    /// The items with a prior, highest first. Priors never change.
    pub by_prior: Vec<Code>,
    pub points: Points,
    /// By the items' ranks, and then by id.
    ranked: Lineup,
    /// Made on first use, and again after a change.
    other_orders: OtherOrders,
    /// The items that have each value of each property.
    holders: HashMap<u128, RoaringBitmap>,
    /// Of the items that have been replaced.
    versions: HashMap<Code, i64>,
}

/// All items, in one order.
#[derive(Default)]
pub struct Lineup {
    pub codes: Vec<Code>,
    /// By code: the place in `codes`.
    pub places: Vec<u32>,
}

#[derive(Default)]
struct OtherOrders {
    /// By the leading rank. The prior may be one beside the rankings.
    led: [OnceLock<Lineup>; RANKINGS + 1],
    by_lot: OnceLock<Vec<(u64, Code)>>,
}

impl Lineup {
    fn new(codes: Vec<Code>, code_count: usize) -> Self {
        let mut places = vec![0; code_count];
        (0..).zip(&codes).for_each(|(place, &code)| places[code as usize] = place);
        Self { codes, places }
    }
}

/// What rules can ask of an item's properties.
#[derive(Default)]
struct Facts {
    values: Vec<u128>,
    points: Vec<Point>,
}

impl Facts {
    fn of(item: Option<&Item>) -> Self {
        let properties = item.map(|item| item.properties.unpack()).unwrap_or_default();
        let values = properties
            .iter()
            .flat_map(|(name, value)| texts_of(value).map(|text| value_key(name, &text)));
        Self { values: values.collect(), points: points(&properties).collect() }
    }
}

/// Orders items by one rank, highest first, and otherwise leaves their order as it is.
fn sort_by_rank(codes: &mut [Code], items: &[Option<Item>], rank: usize) {
    let value =
        |code: &Code| items[*code as usize].as_ref().and_then(|item| *item.ranks.get(rank)?);
    radsort::sort_by_cached_key(codes, |code| -value(code).unwrap_or(f64::NEG_INFINITY));
}

impl Catalogue {
    pub fn new(Model { dictionary, items, signals, .. }: Model) -> Self {
        let (lists, catalogue) =
            rayon::join(|| Lists::all(signals), || Self::of_items(dictionary, items));
        Self { lists, ..catalogue }
    }

    fn of_items(dictionary: Dictionary, items: Vec<Option<Item>>) -> Self {
        let facts: Vec<Facts> = items.par_iter().map(|item| Facts::of(item.as_ref())).collect();
        let mut catalogue = Self { dictionary, items, ..Self::default() };
        catalogue.grow();
        for (code, facts) in (0..).zip(facts) {
            if let Some(item) = &catalogue.items[code as usize] {
                catalogue.priors[code as usize] = item.prior.get();
                catalogue.ranked.codes.push(code);
                catalogue.add(code, facts);
            }
        }
        catalogue.points.settle();
        // A first order by the leading rank alone leaves the full comparison little to do.
        sort_by_rank(&mut catalogue.ranked.codes, &catalogue.items, 0);
        catalogue.rank();
        let prior = |code: &Code| catalogue.priors[*code as usize];
        catalogue.by_prior =
            catalogue.ranked.codes.iter().copied().filter(|code| prior(code) > 0.0).collect();
        catalogue.by_prior.sort_by(|a, b| prior(b).total_cmp(&prior(a)));
        catalogue
    }

    pub fn document(&self, id: &ItemId) -> Option<Document> {
        let code = self.dictionary.code(id)?;
        let rows = self.lists.iter().map(|lists| lists.of_item(code));
        Some(Document::of_rows(code, self.items[code as usize].clone()?, rows, &self.dictionary))
    }

    /// The number of items, deleted ones included.
    pub fn item_count(&self) -> usize {
        self.ranked.codes.len()
    }

    /// The items by their ranks, of which one may lead, and then by id.
    pub fn lineup(&self, leading_rank: Option<usize>) -> &Lineup {
        let Some(rank @ 1..) = leading_rank else { return &self.ranked };
        self.other_orders.led[rank].get_or_init(|| {
            let mut codes = self.ranked.codes.clone();
            sort_by_rank(&mut codes, &self.items, rank);
            Lineup::new(codes, self.priors.len())
        })
    }

    /// The items with their lots, ascending.
    pub fn by_lot(&self) -> &[(u64, Code)] {
        self.other_orders.by_lot.get_or_init(|| {
            let mut lots: Vec<_> =
                self.ranked.codes.iter().map(|&code| (self.lot(code), code)).collect();
            lots.sort_unstable();
            lots
        })
    }

    pub fn lot(&self, code: Code) -> u64 {
        lot(self.dictionary.id(code).as_bytes())
    }

    /// The items whose property has this value, deleted ones included.
    pub fn holders(&self, property: &str, value: &str) -> Option<&RoaringBitmap> {
        self.holders.get(&value_key(property, value))
    }

    pub fn replace(&mut self, documents: Vec<Document>, version: i64) {
        let mut is_order_stale = false;
        for Document { id, item, signals } in documents {
            let code = self.dictionary.add(&id);
            let last_version = self.versions.entry(code).or_insert(version);
            if version < *last_version {
                continue;
            }
            *last_version = version;
            for (lists, list) in self.lists.iter_mut().zip(signals) {
                let coded = list.iter().map(|(term, weight)| (self.dictionary.add(term), *weight));
                lists.set(code, coded.collect());
            }
            self.grow();
            let facts = Facts::of(Some(&item));
            let old = self.items[code as usize].take();
            is_order_stale |= old.as_ref().is_none_or(|old| old.ranks != item.ranks);
            match old {
                Some(old) => self.remove(code, &old),
                None => self.ranked.codes.push(code),
            }
            self.items[code as usize] = Some(item);
            self.add(code, facts);
        }
        self.points.settle();
        if is_order_stale {
            self.rank();
        }
    }

    /// Makes room for every code of the dictionary.
    fn grow(&mut self) {
        let codes = self.dictionary.len();
        self.items.resize(codes, None);
        self.priors.resize(codes, 0.0);
    }

    fn add(&mut self, code: Code, facts: Facts) {
        if let Some(item) = self.items[code as usize].as_ref().filter(|item| !item.deleted) {
            self.live.insert(code);
            if !item.has_events {
                self.untrained.insert(code);
            }
        }
        for value in facts.values {
            self.holders.entry(value).or_default().insert(code);
        }
        self.points.set(code, facts.points);
    }

    fn remove(&mut self, code: Code, item: &Item) {
        self.live.remove(code);
        self.untrained.remove(code);
        for value in Facts::of(Some(item)).values {
            let Some(holders) = self.holders.get_mut(&value) else { continue };
            holders.remove(code);
            if holders.is_empty() {
                self.holders.remove(&value);
            }
        }
    }

    /// The sort is stable, and so takes linear time when few items have moved.
    fn rank(&mut self) {
        let (items, dictionary) = (&self.items, &self.dictionary);
        let ranks = |code: Code| items[code as usize].as_ref().map(|item| &item.ranks);
        let mut codes = std::mem::take(&mut self.ranked.codes);
        codes.sort_by(|&a, &b| {
            let by_ranks = ranks(b).partial_cmp(&ranks(a)).unwrap_or(Ordering::Equal);
            by_ranks.then_with(|| dictionary.id(a).cmp(dictionary.id(b)))
        });
        self.ranked = Lineup::new(codes, items.len());
        self.other_orders = OtherOrders::default();
    }
}
