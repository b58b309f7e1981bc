//! Near-duplicates, by SimHash looked up in bands (Manku, Jain and Das Sarma, 2007).

use std::collections::BTreeSet;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Text;
use crate::config::Duplicates;
use crate::event::PackedProperties;

/// The property that holds an item's groups. Users cannot set a name that starts so.
pub const GROUPS: &str = "$duplicates";

/// With fewer distinct words, equal texts say too little about their items.
const LEAST_WORDS: usize = 8;
/// Fingerprints that differ in fewer bits than there are bands agree in a whole band.
const BANDS: u32 = 4;

/// The SimHash of an item's words: the more alike two texts are, the fewer bits differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Fingerprint(pub u64);

impl Fingerprint {
    /// `None` if there is hardly any text.
    pub fn of(properties: &PackedProperties, entry: &Duplicates) -> Option<Self> {
        let words = Text::all(properties, &entry.texts).flat_map(|text| text.words());
        let mut hashes: Vec<u64> = words.map(|word| xxh3_64(word.as_bytes())).collect();
        hashes.sort_unstable();
        let distinct = hashes.chunk_by(u64::eq).count();
        if distinct < LEAST_WORDS {
            return None;
        }
        // Without a cap, any two texts that dwell on the same word would be near.
        let cap = (distinct as f32).sqrt();
        let mut votes = [0.0_f32; 64];
        for run in hashes.chunk_by(u64::eq) {
            let weight = cap.min(run.len() as f32);
            for (bit, vote) in votes.iter_mut().enumerate() {
                *vote += if run[0] >> bit & 1 == 1 { weight } else { -weight };
            }
        }
        let bits = votes.iter().rev().fold(0, |bits, &vote| bits << 1 | u64::from(vote > 0.0));
        Some(Self(bits))
    }

    fn is_near(self, other: Self) -> bool {
        (self.0 ^ other.0).count_ones() < BANDS
    }

    fn bands(self) -> impl Iterator<Item = (u8, u16)> {
        (0..BANDS as u8).map(move |band| (band, (self.0 >> (16 * band)) as u16))
    }
}

/// The fingerprints of a catalogue, in groups that are each named after one member.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<[Fingerprint; 2]>", into = "Vec<[Fingerprint; 2]>")]
pub struct Groups {
    group_of: HashMap<Fingerprint, Fingerprint>,
    /// Each distinct fingerprint is here once for each band, however many items have it.
    bands: HashMap<(u8, u16), Vec<Fingerprint>>,
}

impl Groups {
    /// Puts fingerprints in one group if a chain of near ones joins them.
    pub fn new(fingerprints: impl IntoIterator<Item = Fingerprint>) -> Self {
        let mut fingerprints = Vec::from_iter(fingerprints);
        fingerprints.sort_unstable();
        let mut groups = Self::default();
        fingerprints.iter().for_each(|&fingerprint| groups.add(fingerprint));
        // A fingerprint leaves these bands when it joins a group, so a crowd is not searched twice.
        let mut unplaced = groups.bands.clone();
        for first in fingerprints {
            if groups.group_of[&first] != first {
                continue;
            }
            let mut reached = vec![first];
            while let Some(member) = reached.pop() {
                for band in member.bands() {
                    let others = unplaced.entry(band).or_default();
                    for other in others.extract_if(.., |other| other.is_near(member)) {
                        if groups.group_of.insert(other, first) != Some(first) {
                            reached.push(other);
                        }
                    }
                }
            }
        }
        groups
    }

    /// Adds a fingerprint, if it is new, as a group of its own. No other group changes.
    fn add(&mut self, fingerprint: Fingerprint) {
        if !self.group_of.contains_key(&fingerprint) {
            self.insert(fingerprint, fingerprint);
        }
    }

    fn insert(&mut self, fingerprint: Fingerprint, group: Fingerprint) {
        self.group_of.insert(fingerprint, group);
        fingerprint.bands().for_each(|band| self.bands.entry(band).or_default().push(fingerprint));
    }

    /// The fingerprints within three bits of this one, some more than once.
    pub fn near(&self, fingerprint: Fingerprint) -> impl Iterator<Item = Fingerprint> {
        let sharing = fingerprint.bands().filter_map(|band| self.bands.get(&band)).flatten();
        sharing.copied().filter(move |other| other.is_near(fingerprint))
    }

    /// The name of the group of a fingerprint that has been added.
    pub fn label(&self, fingerprint: Fingerprint) -> String {
        // The letter keeps an index from reading the name as a number.
        format!("g{:016x}", self.group_of[&fingerprint].0)
    }

    /// Adds the fingerprints of items that were set after training, and gives each the names of
    /// the groups of all near ones. The later of two near items thus shares a name with the
    /// earlier, which need not change. That holds even where servers that share an index cut the
    /// same changes into different batches.
    pub fn join(&mut self, batch: &[Fingerprint]) -> Vec<Vec<String>> {
        batch.iter().for_each(|&fingerprint| self.add(fingerprint));
        let labels = |&fingerprint: &Fingerprint| {
            let groups: BTreeSet<_> =
                self.near(fingerprint).map(|near| self.group_of[&near]).collect();
            groups.into_iter().map(|group| self.label(group)).collect()
        };
        batch.iter().map(labels).collect()
    }
}

impl From<Vec<[Fingerprint; 2]>> for Groups {
    fn from(members: Vec<[Fingerprint; 2]>) -> Self {
        let mut groups = Self::default();
        members.into_iter().for_each(|[fingerprint, group]| groups.insert(fingerprint, group));
        groups
    }
}

impl From<Groups> for Vec<[Fingerprint; 2]> {
    fn from(groups: Groups) -> Self {
        let mut members = Self::from_iter(groups.group_of.into_iter().map(Into::into));
        members.sort_unstable();
        members
    }
}
