//! One hold-out: what is known before it, and the examples that it gives to learn from.

use std::collections::BTreeMap;

use foldhash::HashSet;
use rayon::prelude::*;

use super::method_pairs::MethodFinder;
use super::pairs::{Measures, PairJob, Pairs};
use super::traits::ItemTraits;
use super::weigh::{self, Weigher};
use crate::algorithm::Corpus;
use crate::algorithm::accuracy::Accuracy;
use crate::algorithm::job::{Job, Runner};
use crate::base::parallel::map_blocks;
use crate::base::progress::Progress;
use crate::base::random;
use crate::config::{Indicator, ItemProperty};
use crate::data_source::Interaction;
use crate::index::embedded::Embedded;
use crate::model::matrix::row;
use crate::model::{Blend, Code, Crowd, Item, Model, Recollection};
use crate::preparator::holdout::{Case, Split, Splitter};
use crate::preparator::prepare;
use crate::query::{
    Condition, Plan, Prior, Recalled, Scoring, Term, Vocabulary, WeightedTerm, recall,
};

/// A case teaches only if one of its targets is among this many best items.
const CANDIDATES: usize = 300;
/// Past the first so many candidates, one in [`TAIL_ONE_IN`] stands for the others.
const HEAD: usize = 50;
const TAIL_ONE_IN: f32 = 4.0;
/// Each of a user's n targets counts n to the minus this, so that heavy users do not dominate.
const GAIN_DECAY: f32 = 0.75;
/// The length of the lists that are scored.
pub const SCORED_LENGTH: usize = 10;
const SCORED_CASES: usize = 3000;
/// Examples are made in parallel, and their size is checked after this many.
const CASES_PER_BATCH: usize = 256;

/// The items that one user might have chosen, and the evidence for each.
pub struct Example<'a> {
    pub traits: &'a ItemTraits,
    pub history: Vec<HistoryTerm>,
    pub candidates: Vec<Candidate>,
    pub matches: Vec<Match>,
}

pub struct HistoryTerm {
    pub signal: usize,
    pub term: Code,
    pub recollection: Recollection,
    pub popularity: f32,
}

pub struct Candidate {
    pub item: Code,
    /// Its matches end here, and start where those of the one before end. They go by signal.
    pub matches_end: u32,
    /// The number of items that it stands for.
    pub multiplicity: f32,
    /// Its share of the user's targets: zero if it was not chosen.
    pub gain: f32,
}

/// A term of the history in a candidate's list.
pub struct Match {
    pub history_term: u32,
    pub measures: Measures,
}

pub struct Fold<'a> {
    corpus: Corpus<'a>,
    splitter: &'a Splitter,
    cases: &'a [Case],
    items: Vec<Option<Item>>,
    traits: ItemTraits,
    pairs: Vec<Pairs>,
    crowds: BTreeMap<usize, Crowd>,
}

/// A fold's crowd has the corpus's codes.
impl Vocabulary for Corpus<'_> {
    type Term = Code;

    fn terms_of(&self, item: &Code, property: &ItemProperty) -> Vec<(Code, f32)> {
        let (terms, weights) = row(&self.item_terms[property], *item as usize);
        terms.iter().copied().zip(weights.iter().copied()).collect()
    }

    fn code(&self, term: &Code, _: &Crowd) -> Option<Code> {
        Some(*term)
    }

    fn term(&self, code: Code, _: &Crowd) -> Code {
        code
    }
}

impl<'a> Fold<'a> {
    pub fn new<R: Runner>(
        whole: Corpus<'a>,
        splitter: &'a Splitter,
        split: &'a Split,
        runner: &mut R,
        progress: &Progress,
    ) -> Result<Self, R::Error> {
        let corpus = Corpus { log: &split.log, ..whole };
        let items: Vec<_> =
            corpus.items().into_iter().map(|item| item.map(|_| Item::default())).collect();
        let indicators = corpus.settings.indicators.len();
        let traits = ItemTraits::count(corpus.log, items.len(), indicators, corpus.now);
        let prepared = prepare(corpus.log, items.len(), corpus.settings);
        let wanted: Vec<bool> = items.iter().map(Option::is_some).collect();
        let job = PairJob::new(corpus, &prepared, traits.present);
        progress.measured_stage("Finding correlators before the hold-out", job.steps());
        let found = runner.run(&job, &wanted, progress, |measures| measures)?;
        let with_popularity = |(indicator, measures)| Pairs {
            measures,
            term_popularity: job.term_popularity(indicator),
        };
        let mut pairs: Vec<_> = found.into_iter().enumerate().map(with_popularity).collect();
        let finder =
            MethodFinder { corpus, prepared: &prepared, wanted: &wanted, present: traits.present };
        pairs.extend(corpus.settings.methods.iter().map(|method| finder.pairs(method)));
        Ok(Self {
            corpus,
            splitter,
            cases: &split.cases,
            items,
            traits,
            pairs,
            crowds: finder.crowds(),
        })
    }

    /// The index that this blend makes of what is known.
    fn index(&self, blend: &Blend) -> Embedded {
        let signal = |(signal, pairs): (usize, &Pairs)| {
            let limit = self.corpus.settings.list_length(signal);
            Weigher { blend, signal, traits: &self.traits, limit }.weigh(pairs)
        };
        let mut items = self.items.clone();
        weigh::set_priors(blend, &self.traits, &mut items);
        let signals = self.pairs.iter().enumerate().map(signal).collect();
        Embedded::new(Model {
            dictionary: self.corpus.dictionary.clone(),
            items,
            signals,
            ..Model::default()
        })
    }

    fn events(&self, case: &Case) -> &[Interaction] {
        self.corpus.log.user(case.user)
    }

    fn history(&self, case: &Case) -> Vec<HistoryTerm> {
        let settings = self.corpus.settings;
        let of_indicator = |(indicator, params): (usize, &Indicator)| {
            let newest_first =
                self.events(case).iter().rev().filter(|event| event.event as usize == indicator);
            let events =
                newest_first.take(params.max_query_events).map(|event| (event.target, event.time));
            Recollection::of_history(events, self.traits.present)
        };
        let of_indicators: Vec<Recalled<Code>> =
            settings.indicators.iter().enumerate().map(of_indicator).collect();
        let of_methods: Vec<_> = settings
            .numbered_methods()
            .map(|(signal, method)| {
                recall(method, &of_indicators, self.crowds.get(&signal), &self.corpus)
            })
            .collect();
        let terms = |(signal, recalled): (usize, Recalled<Code>)| {
            let popularity = &self.pairs[signal].term_popularity;
            recalled.into_iter().map(move |(term, recollection)| HistoryTerm {
                signal,
                term,
                recollection,
                popularity: popularity[term as usize],
            })
        };
        of_indicators.into_iter().chain(of_methods).enumerate().flat_map(terms).collect()
    }

    /// The case's `size` best items.
    fn recommend(
        &self,
        index: &Embedded,
        blend: &Blend,
        case: &Case,
        history: &[HistoryTerm],
        size: usize,
    ) -> Vec<Code> {
        let dictionary = self.corpus.dictionary;
        let weighted = |past: &HistoryTerm| WeightedTerm {
            term: Term { signal: past.signal, id: dictionary.id(past.term).into() },
            weight: blend.signals[past.signal].query_weight(&past.recollection),
        };
        let blacklisted =
            self.splitter.blacklisted(self.events(case)).map(|code| dictionary.id(code).into());
        let plan = Plan {
            scoring: Scoring::Terms {
                should: history.iter().map(weighted).collect(),
                prior: Prior::OfAll,
            },
            must_not: vec![Condition::Ids(blacklisted.collect())],
            size,
            ..Plan::default()
        };
        index.hits(&plan).iter().filter_map(|hit| dictionary.code(&hit.id)).collect()
    }

    /// Case by case: the accuracy of this blend, and that of a list by popularity.
    pub fn score(&self, blend: &Blend) -> (Vec<Accuracy>, Vec<Accuracy>) {
        let popularity = |&code: &Code| self.traits.measures(code as usize)[0];
        let mut popular: Vec<Code> = (0..)
            .zip(&self.items)
            .filter(|(_, item)| item.is_some())
            .map(|(code, _)| code)
            .collect();
        popular.sort_by(|a, b| popularity(b).total_cmp(&popularity(a)));
        let index = self.index(blend);
        let score = |case: &Case| {
            let blacklisted: HashSet<Code> = self.splitter.blacklisted(self.events(case)).collect();
            let popular: Vec<Code> = popular
                .iter()
                .copied()
                .filter(|code| !blacklisted.contains(code))
                .take(SCORED_LENGTH)
                .collect();
            let personal = self.recommend(&index, blend, case, &self.history(case), SCORED_LENGTH);
            let accuracy = |list: &[Code]| Accuracy::of(list, &case.targets, SCORED_LENGTH);
            (accuracy(&personal), accuracy(&popular))
        };
        self.cases.par_iter().take(SCORED_CASES).map(score).unzip()
    }

    /// Examples whose candidates this blend picks, until they hold about `max_matches`.
    pub fn examples(
        &self,
        blend: &Blend,
        max_cases: usize,
        max_matches: usize,
    ) -> Vec<Example<'_>> {
        let (index, mut examples, mut matches) = (self.index(blend), Vec::new(), 0);
        for cases in self.cases[..max_cases.min(self.cases.len())].chunks(CASES_PER_BATCH) {
            let scratch = || vec![u32::MAX; self.items.len()];
            let example = |places: &mut Vec<u32>, case: &Case| {
                let history = self.history(case);
                let best = self.recommend(&index, blend, case, &history, CANDIDATES);
                self.example(case, history, &best, places)
            };
            let found = map_blocks(cases.len(), 1, scratch, |places, range| {
                example(places, &cases[range.start])
            });
            matches += found.iter().flatten().map(|example| example.matches.len()).sum::<usize>();
            examples.extend(found.into_iter().flatten());
            if matches >= max_matches {
                break;
            }
        }
        examples
    }

    /// `places` is scratch by code, all `u32::MAX` before and after.
    fn example(
        &self,
        case: &Case,
        history: Vec<HistoryTerm>,
        best: &[Code],
        places: &mut [u32],
    ) -> Option<Example<'_>> {
        let is_target = |item: &Code| case.targets.binary_search(item).is_ok();
        best.iter().find(|item| is_target(item))?;
        let gain = (case.targets.len() as f32).powf(-GAIN_DECAY);
        let candidate = |(rank, &item): (usize, &Code)| {
            let is_drawn = || {
                random::unit_of(0, &[case.user as u64, item.into()]) * f64::from(TAIL_ONE_IN) < 1.0
            };
            let (multiplicity, gain) = match is_target(&item) {
                true => (1.0, gain),
                false if rank < HEAD => (1.0, 0.0),
                false => (is_drawn().then_some(TAIL_ONE_IN)?, 0.0),
            };
            Some(Candidate { item, matches_end: 0, multiplicity, gain })
        };
        let mut candidates: Vec<Candidate> =
            best.iter().enumerate().filter_map(candidate).collect();
        let matches = self.matches(&history, &mut candidates, places);
        Some(Example { traits: &self.traits, history, candidates, matches })
    }

    /// The history's terms in each candidate's lists. It sets the candidates' `matches_end`.
    fn matches(
        &self,
        history: &[HistoryTerm],
        candidates: &mut [Candidate],
        places: &mut [u32],
    ) -> Vec<Match> {
        let mut found: Vec<Vec<Match>> = candidates.iter().map(|_| Vec::new()).collect();
        let mut first = 0;
        for terms in history.chunk_by(|a, b| a.signal == b.signal) {
            (first..).zip(terms).for_each(|(place, past)| places[past.term as usize] = place);
            for (candidate, found) in candidates.iter().zip(&mut found) {
                let (listed, measures) =
                    row(&self.pairs[terms[0].signal].measures, candidate.item as usize);
                let matching = listed
                    .iter()
                    .map(|&term| places[term as usize])
                    .zip(measures)
                    .filter(|(place, _)| *place != u32::MAX);
                found.extend(
                    matching.map(|(history_term, &measures)| Match { history_term, measures }),
                );
            }
            terms.iter().for_each(|past| places[past.term as usize] = u32::MAX);
            first += terms.len() as u32;
        }
        let mut matches = Vec::with_capacity(found.iter().map(Vec::len).sum());
        for (candidate, found) in candidates.iter_mut().zip(found) {
            matches.extend(found);
            candidate.matches_end = matches.len() as u32;
        }
        matches
    }
}
