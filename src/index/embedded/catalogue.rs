//! The items with what rules and rankings need of them, kept current as they change.

use std::cmp::Ordering;

use foldhash::HashMap;
use rayon::prelude::*;
use roaring::RoaringBitmap;
use xxhash_rust::xxh3::xxh3_64;

use crate::base::time::Millis;
use crate::event::{dates_of, texts_of};
use crate::index::value_key;
use crate::model::{Code, Document, Item, Model};
use crate::query::DateBounds;

/// Stands for a property's name.
pub type PropertyKey = u64;

pub fn property_key(name: &str) -> PropertyKey {
    xxh3_64(name.as_bytes())
}

#[derive(Default)]
pub struct Catalogue {
    pub model: Model,
    /// The items that are not deleted.
    pub live: RoaringBitmap,
    /// All items, ordered by their ranks and then by id.
    pub ranked: Vec<Code>,
    /// By code: the place in `ranked`.
    pub places: Vec<u32>,
    /// By code.
    pub priors: Vec<f32>,
    /// The items that have each value of each property.
    holders: HashMap<u128, RoaringBitmap>,
    /// By code.
    dates: Vec<Box<[(PropertyKey, Millis)]>>,
    /// Of the items that have been replaced.
    versions: HashMap<Code, i64>,
}

/// What rules can ask of an item's properties.
#[derive(Default)]
struct Facts {
    values: Vec<u128>,
    dates: Vec<(PropertyKey, Millis)>,
}

impl Facts {
    fn of(item: Option<&Item>) -> Self {
        let mut facts = Self::default();
        for (name, value) in &item.map(|item| item.properties.unpack()).unwrap_or_default() {
            facts.values.extend(texts_of(value).map(|text| value_key(name, &text)));
            facts.dates.extend(dates_of(value).map(|date| (property_key(name), date)));
        }
        facts
    }
}

impl Catalogue {
    pub fn new(model: Model) -> Self {
        let facts: Vec<Facts> =
            model.items.par_iter().map(|item| Facts::of(item.as_ref())).collect();
        let mut catalogue = Self { model, ..Self::default() };
        catalogue.grow();
        for (code, facts) in (0..).zip(facts) {
            if let Some(item) = &catalogue.model.items[code as usize] {
                catalogue.priors[code as usize] = item.prior.get();
                catalogue.ranked.push(code);
                catalogue.add(code, facts);
            }
        }
        // A first order by the leading rank alone leaves the full comparison little to do.
        let items = &catalogue.model.items;
        let leading =
            |code: &Code| items[*code as usize].as_ref().and_then(|item| *item.ranks.first()?);
        radsort::sort_by_cached_key(&mut catalogue.ranked, |code| {
            -leading(code).unwrap_or(f64::NEG_INFINITY)
        });
        catalogue.rank();
        catalogue
    }

    /// The items whose property has this value, deleted ones included.
    pub fn holders(&self, property: &str, value: &str) -> Option<&RoaringBitmap> {
        self.holders.get(&value_key(property, value))
    }

    #[inline]
    pub fn has_date(&self, code: Code, property: PropertyKey, bounds: &DateBounds) -> bool {
        self.dates[code as usize]
            .iter()
            .any(|(key, date)| *key == property && bounds.contains(date))
    }

    pub fn replace(&mut self, documents: Vec<Document>, version: i64) {
        let mut is_order_stale = false;
        for Document { id, item, .. } in documents {
            let code = self.model.dictionary.add(&id);
            let last_version = self.versions.entry(code).or_insert(version);
            if version < *last_version {
                continue;
            }
            *last_version = version;
            self.grow();
            let facts = Facts::of(Some(&item));
            let old = self.model.items[code as usize].take();
            is_order_stale |= old.as_ref().is_none_or(|old| old.ranks != item.ranks);
            match old {
                Some(old) => self.remove(code, &old),
                None => self.ranked.push(code),
            }
            self.model.items[code as usize] = Some(item);
            self.add(code, facts);
        }
        if is_order_stale {
            self.rank();
        }
    }

    /// Makes room for every code of the dictionary.
    fn grow(&mut self) {
        let codes = self.model.dictionary.len();
        self.model.items.resize(codes, None);
        self.places.resize(codes, 0);
        self.priors.resize(codes, 0.0);
        self.dates.resize(codes, Box::default());
    }

    fn add(&mut self, code: Code, facts: Facts) {
        if self.model.items[code as usize].as_ref().is_some_and(|item| !item.deleted) {
            self.live.insert(code);
        }
        for value in facts.values {
            self.holders.entry(value).or_default().insert(code);
        }
        self.dates[code as usize] = facts.dates.into();
    }

    fn remove(&mut self, code: Code, item: &Item) {
        self.live.remove(code);
        for value in Facts::of(Some(item)).values {
            if self
                .holders
                .get_mut(&value)
                .is_some_and(|holders| holders.remove(code) && holders.is_empty())
            {
                self.holders.remove(&value);
            }
        }
    }

    /// The sort is stable, and so takes linear time when few items have moved.
    fn rank(&mut self) {
        let Model { items, dictionary, .. } = &self.model;
        let ranks = |code: Code| items[code as usize].as_ref().map(|item| &item.ranks);
        self.ranked.sort_by(|&a, &b| {
            let by_ranks = ranks(b).partial_cmp(&ranks(a)).unwrap_or(Ordering::Equal);
            by_ranks.then_with(|| dictionary.id(a).cmp(dictionary.id(b)))
        });
        for (place, &code) in (0..).zip(&self.ranked) {
            self.places[code as usize] = place;
        }
    }
}
