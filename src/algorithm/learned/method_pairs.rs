//! The pairs of the methods, in the form that the indicators' have.

use std::collections::BTreeMap;

use super::crowd::gather_crowd;
use super::pairs::{Measures, PairFinder, PairJob, Pairs, measure};
use super::traits::centred;
use crate::algorithm::Corpus;
use crate::base::progress::Progress;
use crate::base::time::Millis;
use crate::config::{Indicator, Method, MethodKind, Settings};
use crate::data_source::{Interaction, Log};
use crate::model::matrix::{Matrix, build_rows, row, transposed};
use crate::model::{Code, Crowd, Weight};
use crate::preparator::{Prepared, prepare};

/// Finds the methods' pairs in one corpus.
pub struct MethodFinder<'a> {
    pub corpus: Corpus<'a>,
    pub prepared: &'a Prepared,
    pub wanted: &'a [bool],
    pub present: Millis,
}

/// The measures of an item's own term, which has this weight in it.
pub fn own_measures(weight: f32) -> Measures {
    std::array::from_fn(|place| Weight::new(if place == measure::OWN { weight } else { 0.0 }))
}

impl MethodFinder<'_> {
    /// By signal.
    pub fn crowds(&self) -> BTreeMap<usize, Crowd> {
        let voting = self
            .corpus
            .settings
            .numbered_methods()
            .filter(|(_, method)| method.kind == MethodKind::UserKnn);
        voting
            .map(|(signal, _)| (signal, gather_crowd(self.corpus, self.prepared, self.present)))
            .collect()
    }

    pub fn pairs(&self, method: &Method) -> Pairs {
        let item_terms = method.property.as_ref().map(|property| &self.corpus.item_terms[property]);
        let codes = self.wanted.len();
        if method.kind == MethodKind::UserKnn {
            let own = |item: usize| vec![(item as Code, own_measures(1.0))];
            return Pairs { measures: self.rows(own), term_popularity: vec![0.0; codes] };
        }
        if item_terms.is_some_and(|terms| terms.nnz() == 0) {
            return Pairs {
                measures: self.rows(|_| Vec::new()),
                term_popularity: vec![0.0; codes],
            };
        }
        let related = match self.corpus.neighbours(method) {
            Some(neighbours) => self.of_neighbours(&neighbours, item_terms, method.neighbours),
            None => self.cross_occurrences(method),
        };
        let measures = match item_terms {
            Some(terms) => self.with_own_terms(&related, terms),
            None => related,
        };
        Pairs { measures, term_popularity: self.term_popularity(method) }
    }

    /// A matrix with this row, which need not be sorted, for each wanted item.
    fn rows(&self, pairs_of: impl Fn(usize) -> Vec<(Code, Measures)> + Sync) -> Matrix<Measures> {
        build_rows(
            (self.wanted.len(), self.wanted.len()),
            || (),
            |(), item, rows| {
                let mut pairs = if self.wanted[item] { pairs_of(item) } else { Vec::new() };
                // Of two pairs with one term, the first stays.
                pairs.sort_by_key(|(term, _)| *term);
                pairs.dedup_by_key(|(term, _)| *term);
                rows.push(pairs);
            },
        )
    }

    fn term_popularity(&self, method: &Method) -> Vec<f32> {
        let mut counts = vec![0.0f32; self.wanted.len()];
        for events in self.corpus.log.users() {
            self.corpus
                .method_events(method, events)
                .for_each(|event| counts[event.target as usize] += 1.0);
        }
        centred(counts.iter().map(|count| count.ln_1p()).collect(), &counts)
    }

    /// Treats the terms of a user's items as the targets of a secondary event.
    fn cross_occurrences(&self, method: &Method) -> Matrix<Measures> {
        let Corpus { settings, log, .. } = self.corpus;
        let mut derived = Log::default();
        for events in log.users() {
            derived.push_user(events.iter().flat_map(|event| {
                let terms = self.corpus.method_events(method, std::slice::from_ref(event));
                let primary = event.is_primary().then_some(*event);
                primary.into_iter().chain(terms.map(|term| Interaction { event: 1, ..term }))
            }));
        }
        let of_terms = Indicator {
            max_correlators: method.neighbours,
            ..settings.indicators[method.indicator].clone()
        };
        let settings = &Settings {
            indicators: vec![settings.primary().clone(), of_terms],
            ..settings.clone()
        };
        let prepared = prepare(&derived, self.wanted.len(), settings);
        let job = PairJob::new(
            Corpus { log: &derived, settings, ..self.corpus },
            &prepared,
            self.present,
        );
        PairFinder::new(&job, self.wanted).find(1, &Progress::hidden(), |item, pairs, _, rows| {
            rows.push(pairs.iter().copied().filter(|(term, _)| *term as usize != item));
        })
    }

    /// A term leads to its neighbours or, if those are values, to the items that have them.
    fn of_neighbours(
        &self,
        neighbours: &Matrix<f32>,
        item_terms: Option<&Matrix<f32>>,
        limit: usize,
    ) -> Matrix<Measures> {
        let leading_to = transposed(&similarity_measures(neighbours));
        let pairs_of = |code: Code| {
            let (terms, measures) = row(&leading_to, code as usize);
            terms.iter().copied().zip(measures.iter().copied())
        };
        self.rows(|item| {
            let mut pairs: Vec<_> = match item_terms {
                Some(terms) => row(terms, item).0.iter().copied().flat_map(pairs_of).collect(),
                None => pairs_of(item as Code).collect(),
            };
            pairs.sort_by_key(|(_, measures)| std::cmp::Reverse(*measures));
            pairs.truncate(item_terms.map_or(usize::MAX, |_| limit));
            pairs
        })
    }

    fn with_own_terms(
        &self,
        related: &Matrix<Measures>,
        item_terms: &Matrix<f32>,
    ) -> Matrix<Measures> {
        self.rows(|item| {
            let ((terms, measures), (own, weights)) = (row(related, item), row(item_terms, item));
            let own = own.iter().zip(weights).map(|(&term, &weight)| {
                let mut known =
                    terms.binary_search(&term).map_or(own_measures(0.0), |place| measures[place]);
                known[measure::OWN] = Weight::new(weight);
                (term, known)
            });
            own.chain(terms.iter().copied().zip(measures.iter().copied())).collect()
        })
    }
}

/// Rival readings of each similarity, all about one for a term's nearest neighbour: as it is, in
/// relation to that nearest one, and by its rank.
fn similarity_measures(neighbours: &Matrix<f32>) -> Matrix<Measures> {
    let highest = |term: usize| row(neighbours, term).1.iter().copied().fold(0.0, f32::max);
    let (sum, count) = (0..neighbours.rows())
        .map(highest)
        .filter(|&top| top > 0.0)
        .fold((0.0, 0.0), |(sum, count), top| (sum + f64::from(top), count + 1.0));
    let typical = (sum / count) as f32;
    build_rows(neighbours.shape(), Vec::new, |ranked: &mut Vec<f32>, term, rows| {
        let (others, similarities) = row(neighbours, term);
        ranked.clear();
        ranked.extend(similarities);
        ranked.sort_unstable_by(|a, b| b.total_cmp(a));
        rows.push(others.iter().zip(similarities).map(|(&other, &similarity)| {
            let rank = ranked.partition_point(|&higher| higher > similarity) as f32;
            let (plain, relative) = (similarity / typical, similarity / ranked[0]);
            let above_last = (similarity - ranked[ranked.len() - 1]) / typical;
            let readings = [
                plain,
                plain.min(2.0).powi(4),
                above_last,
                relative.powi(2),
                2.0 / (2.0 + rank),
                15.0 / (15.0 + rank),
            ];
            let reading = |place: usize| Weight::new(readings.get(place).copied().unwrap_or(0.0));
            (other, std::array::from_fn(reading))
        }));
    })
}
