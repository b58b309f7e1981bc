//! Numbering the words of many items, so that each word is stemmed once and a text is small.

use foldhash::HashMap;

use super::Text;
use super::words::stem;
use crate::base::dictionary::{Code, Dictionary};
use crate::event::PackedProperties;

/// The words that have been read. A *form* is a word as it is written, in lower case.
#[derive(Default)]
pub struct Lexicon {
    forms: Dictionary,
    stems: Dictionary,
    /// By form.
    stem_of: Vec<Code>,
    form_tallies: Vec<Tally>,
    stem_tallies: Vec<Tally>,
    items: u32,
}

/// The forms in each of an item's texts that has any, in order.
pub struct Reading(Vec<Vec<Code>>);

/// The items that have a word.
#[derive(Clone, Copy, Default)]
struct Tally {
    items: u32,
    /// Items are numbered from one.
    last_item: u32,
}

impl Lexicon {
    /// Reads and counts the words in these properties of one more item.
    pub fn read(&mut self, properties: &PackedProperties, names: &[String]) -> Reading {
        self.items += 1;
        let texts = Text::all(properties, names).map(|text| text.words());
        let texts = texts.filter(|words| !words.is_empty());
        Reading(texts.map(|words| words.iter().map(|word| self.add(word)).collect()).collect())
    }

    fn add(&mut self, word: &str) -> Code {
        let form = self.forms.add(word);
        if self.stem_of.len() < self.forms.len() {
            self.stem_of.push(self.stems.add(&stem(word)));
            self.form_tallies.push(Tally::default());
            self.stem_tallies.resize(self.stems.len(), Tally::default());
        }
        self.form_tallies[form as usize].count(self.items);
        self.stem_tallies[self.stem_of[form as usize] as usize].count(self.items);
        form
    }

    pub fn stems(&self) -> impl Iterator<Item = &str> {
        self.stems.ids()
    }

    /// Each stem, with the number of items that have it.
    pub fn stem_counts(&self) -> impl Iterator<Item = (&str, u32)> {
        self.stems().zip(self.stem_tallies.iter().map(|tally| tally.items))
    }

    /// Each form, with its stem and the number of items that have it.
    pub fn form_counts(&self) -> impl Iterator<Item = (&str, &str, u32)> {
        let stems = self.stem_of.iter().map(|&stem| self.stems.id(stem));
        let counted = self.forms.ids().zip(stems).zip(&self.form_tallies);
        counted.map(|((form, stem), tally)| (form, stem, tally.items))
    }

    /// An item's distinct stems in the order they appear, each with its first form. Also returns
    /// the texts, as places in that list.
    pub fn stems_in(&self, reading: &Reading) -> (Vec<(&str, &str)>, Vec<Vec<Code>>) {
        let mut stems = Vec::new();
        let mut places = HashMap::default();
        places.reserve(reading.0.iter().map(Vec::len).sum());
        let mut place_of = |&form: &Code| {
            let stem = self.stem_of[form as usize];
            *places.entry(stem).or_insert_with(|| {
                stems.push((self.stems.id(stem), self.forms.id(form)));
                stems.len() as Code - 1
            })
        };
        let texts = reading.0.iter().map(|text| text.iter().map(&mut place_of).collect()).collect();
        (stems, texts)
    }
}

impl Reading {
    /// Whether the item has no word.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Tally {
    fn count(&mut self, item: u32) {
        self.items += u32::from(self.last_item != item);
        self.last_item = item;
    }
}
