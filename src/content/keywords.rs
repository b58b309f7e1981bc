//! An item's keywords: TF-IDF, weighted with TextRank (Mihalcea and Tarau, 2004).

use std::cmp::Reverse;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::lexicon::{Lexicon, Reading};
use super::words::Word;
use crate::base::dictionary::{Code, Dictionary};
use crate::config::Keywords;
use crate::event::PackedProperties;

/// Words at most this far apart vote for each other.
const REACH: usize = 2;
const DAMPING: f64 = 0.85;
const ROUNDS: usize = 10;
/// The weight of a word of one character, which is mostly an initial or a Chinese particle.
const ONE_CHARACTER: f64 = 0.25;
/// Each shelf stems its words anew, so there are only as many as even out the work.
const SHELVES_PER_THREAD: usize = 4;

/// How common each stem is in a catalogue, and how it is usually written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Vocabulary {
    /// The number of items with any word.
    items: u32,
    stems: Dictionary,
    /// By code: the number of items with the stem, and its commonest form.
    usage: Vec<(u32, Word)>,
}

/// The texts of a part of the catalogue, which one thread has read.
struct Shelf {
    lexicon: Lexicon,
    readings: Vec<Reading>,
}

impl Vocabulary {
    /// Counts the words of a catalogue, and [annotates](Self::annotate) its items. Each text is
    /// read once, and waits for the counts at four bytes a word.
    pub fn learn(catalogue: &mut [&mut PackedProperties], entry: &Keywords) -> Self {
        let shelf_count = SHELVES_PER_THREAD * rayon::current_num_threads();
        let shelf_length = catalogue.len().div_ceil(shelf_count).max(1);
        let shelves: Vec<_> =
            catalogue.par_chunks(shelf_length).map(|items| Shelf::read(items, entry)).collect();
        let vocabulary = Self::count(&shelves);
        catalogue.par_chunks_mut(shelf_length).zip(shelves).for_each(|(items, shelf)| {
            for (properties, reading) in items.iter_mut().zip(shelf.readings) {
                vocabulary.add_keywords(properties, &shelf.lexicon, &reading, entry);
            }
        });
        vocabulary
    }

    /// Gives an item its keywords, strongest first, unless it has a property of that name.
    pub fn annotate(&self, properties: &mut PackedProperties, entry: &Keywords) {
        let mut lexicon = Lexicon::default();
        let reading = lexicon.read(properties, &entry.texts);
        self.add_keywords(properties, &lexicon, &reading, entry);
    }

    fn count(shelves: &[Shelf]) -> Self {
        let stems = Dictionary::sorted(shelves.iter().flat_map(|shelf| shelf.lexicon.stems()));
        let code_of = |stem| stems.code(stem).expect("every stem is in the dictionary") as usize;
        let mut usage = vec![(0, Word::default()); stems.len()];
        let mut forms = HashMap::<(&str, usize), u32>::default();
        for shelf in shelves {
            for (stem, items) in shelf.lexicon.stem_counts() {
                usage[code_of(stem)].0 += items;
            }
            for (form, stem, items) in shelf.lexicon.form_counts() {
                *forms.entry((form, code_of(stem))).or_default() += items;
            }
        }
        // A stem keeps the last of its forms: the commonest, and of those the shortest.
        let mut forms = Vec::from_iter(forms);
        forms.par_sort_unstable_by_key(|&((form, _), items)| (items, Reverse((form.len(), form))));
        for ((form, stem), _) in forms {
            usage[stem].1 = form.into();
        }
        let readings = shelves.iter().flat_map(|shelf| &shelf.readings);
        let items = readings.filter(|reading| !reading.is_empty()).count() as u32;
        Self { items, stems, usage }
    }

    fn add_keywords(
        &self,
        properties: &mut PackedProperties,
        lexicon: &Lexicon,
        reading: &Reading,
        entry: &Keywords,
    ) {
        if !properties.has(&entry.property) {
            let keywords = self.strongest(lexicon, reading, entry.count);
            *properties = properties.with_list(&entry.property, &keywords);
        }
    }

    fn strongest<'a>(
        &'a self,
        lexicon: &'a Lexicon,
        reading: &Reading,
        count: usize,
    ) -> Vec<&'a str> {
        let (stems, texts) = lexicon.stems_in(reading);
        let mut occurrences = vec![0.0_f64; stems.len()];
        texts.iter().flatten().for_each(|&stem| occurrences[stem as usize] += 1.0);
        let ranks = text_rank(&texts, stems.len());
        let mut weighed = Vec::with_capacity(stems.len());
        for (place, (stem, first_form)) in stems.into_iter().enumerate() {
            let usage = self.stems.code(stem).map(|code| &self.usage[code as usize]);
            let (items, form) = usage.map_or((0, first_form), |(items, form)| (*items, form));
            let rarity = (f64::from(self.items + 1) / (f64::from(items) + 0.5)).ln();
            let telling = if stem.chars().nth(1).is_some() { 1.0 } else { ONE_CHARACTER };
            weighed.push(((1.0 + occurrences[place].ln()) * rarity * ranks[place] * telling, form));
        }
        weighed.sort_by(|a, b| b.0.total_cmp(&a.0));
        weighed.into_iter().take(count).map(|(_, form)| form).collect()
    }
}

impl Shelf {
    fn read(items: &[&mut PackedProperties], entry: &Keywords) -> Self {
        let mut lexicon = Lexicon::default();
        let readings = items.iter().map(|item| lexicon.read(item, &entry.texts)).collect();
        Self { lexicon, readings }
    }
}

/// Each stem's PageRank in the graph of neighbouring words. The walk restarts in each text
/// equally often, so a word of a title counts for more than one of a long body.
fn text_rank(texts: &[Vec<Code>], stems: usize) -> Vec<f64> {
    let mut restarts = vec![0.0; stems];
    let mut edges = Vec::new();
    for text in texts {
        for (place, &stem) in text.iter().enumerate() {
            restarts[stem as usize] += (1.0 - DAMPING) / text.len() as f64;
            let neighbours = text[place + 1..].iter().take(REACH);
            edges.extend(neighbours.filter(|&&next| next != stem).map(|&next| [stem, next]));
        }
    }
    let mut degrees = vec![0.0; stems];
    edges.iter().flatten().for_each(|&stem| degrees[stem as usize] += 1.0);
    let mut ranks: Vec<f64> = restarts.iter().map(|share| share / (1.0 - DAMPING)).collect();
    for _ in 0..ROUNDS {
        let votes: Vec<f64> =
            ranks.iter().zip(&degrees).map(|(rank, degree)| DAMPING * rank / degree).collect();
        ranks.copy_from_slice(&restarts);
        for &[one, other] in &edges {
            ranks[one as usize] += votes[other as usize];
            ranks[other as usize] += votes[one as usize];
        }
    }
    ranks
}
