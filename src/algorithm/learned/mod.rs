//! The learned weighting: hold out the end of the log, learn a blend there, and apply it to all.
//! `docs/algorithm.md` gives the formulas.

mod crowd;
mod fit;
mod fold;
mod loss;
mod method_pairs;
mod moments;
mod pairs;
mod ridge;
mod traits;
mod weigh;

use serde::Serialize;

use self::fold::{Example, Fold, SCORED_LENGTH};
use self::loss::{Parameters, Scores};
use self::method_pairs::MethodFinder;
pub use self::pairs::PairJob;
use self::traits::ItemTraits;
use self::weigh::Weigher;
pub use self::weigh::{ListJob, fixed_blend, weight_in_new_item};
use super::Corpus;
use super::accuracy::{Accuracy, Estimate};
use super::job::{Job, Runner};
use crate::base::progress::Progress;
use crate::model::matrix::Matrix;
use crate::model::{Blend, Code, Companion, Item, Weight};
use crate::preparator::Prepared;
use crate::preparator::holdout::{Method, Splitter};

/// With fewer users to hold out, the fixed blend is the safer one.
const MIN_CASES: usize = 200;
const MAX_CASES: usize = 6000;
/// Further hold-outs are added until there are this many cases.
const ENOUGH_CASES: usize = 4000;
const MAX_FOLDS: usize = 4;
/// The events of all hold-outs together. A larger log is learned from a sample of its users.
const MAX_EVENTS: usize = 20_000_000;
/// Bounds the memory of the examples.
const MAX_MATCHES: usize = 10_000_000;
/// For each round: one case in how many it uses, and its steps. The first round only finds a blend
/// that picks better candidates for the second.
const ROUNDS: [(usize, usize); 2] = [(4, 100), (1, 300)];
const FIRST_SHARPNESS: f32 = 1.5;
/// A method with less of the scores than this is left out of queries.
const LEAST_SHARE: f64 = 0.005;

/// How learning went. Unless it is done, the blend is the fixed one.
#[derive(Clone, Debug)]
pub enum Learning {
    Done(Validation),
    TooFewUsers {
        found: usize,
        needed: usize,
    },
    /// No held-out target was among its user's candidates.
    NothingPredictable,
}

/// How the learned blend does on the newest hold-out. It was fitted there too, so this is a little
/// optimistic on a small log.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Validation {
    /// What was held out, in words.
    pub held_out: String,
    pub users: usize,
    pub k: usize,
    pub ndcg: Estimate,
    pub popularity_ndcg: Estimate,
    pub ndcg_over_popularity: Estimate,
    /// The part of the scores of each indicator, and then of each method.
    #[serde(skip)]
    pub shares: Vec<f64>,
    pub prior_share: f64,
}

impl Validation {
    /// Whether the lead over popularity is more than chance and the fitting could explain.
    pub fn beats_popularity(&self) -> bool {
        self.ndcg_over_popularity.mean > 1.5 * self.ndcg_over_popularity.margin()
    }

    fn of(learned: &Parameters, method: Method, newest: &Fold<'_>, shares: Vec<f64>) -> Self {
        let (personal, popular) = newest.score(&learned.blend);
        let ndcg =
            |accuracies: &[Accuracy]| Estimate::of(accuracies.iter().map(|accuracy| accuracy.ndcg));
        Self {
            held_out: method.to_string(),
            users: personal.len(),
            k: SCORED_LENGTH,
            ndcg: ndcg(&personal),
            popularity_ndcg: ndcg(&popular),
            ndcg_over_popularity: Estimate::of_difference(&personal, &popular),
            prior_share: (1.0 - shares.iter().sum::<f64>()).max(0.0),
            shares,
        }
    }
}

/// Learns a blend on the end of the log.
pub fn learn<R: Runner>(
    corpus: Corpus<'_>,
    runner: &mut R,
    progress: &Progress,
) -> Result<(Blend, Learning), R::Error> {
    progress.stage("Holding out the end of the log");
    let fixed = Parameters { blend: fixed_blend(corpus.settings), sharpness: FIRST_SHARPNESS };
    let splitter = Splitter::new(corpus.event_names, corpus.settings, MAX_CASES);
    let events = corpus.log.event_count().max(1);
    let sample =
        (events > MAX_EVENTS).then(|| corpus.log.every_nth_user(events.div_ceil(MAX_EVENTS)));
    let log = sample.as_ref().unwrap_or(corpus.log);
    let (method, splits) =
        splitter.folds(log, (MAX_EVENTS / 2 / events).clamp(1, MAX_FOLDS), ENOUGH_CASES);
    drop(sample);
    let found = splits.first().map_or(0, |split| split.cases.len());
    if found < MIN_CASES {
        return Ok((fixed.blend, Learning::TooFewUsers { found, needed: MIN_CASES }));
    }

    let fold = |split| Fold::new(corpus, &splitter, split, runner, progress);
    let folds: Vec<Fold<'_>> = splits.iter().map(fold).collect::<Result<_, _>>()?;
    progress.stage("Learning the weights");
    let (mut learned, mut shares) = (fixed.clone(), None);
    for (one_in, steps) in ROUNDS {
        let (cases, matches) = (MAX_CASES / one_in, MAX_MATCHES / one_in / folds.len());
        let examples: Vec<_> =
            folds.iter().flat_map(|fold| fold.examples(&learned.blend, cases, matches)).collect();
        if !examples.is_empty() {
            learned = fit::fit(learned, &fixed, &examples, steps);
            shares = Some(mean_shares(&learned, &examples));
        }
    }
    let Some(shares) = shares else { return Ok((learned.blend, Learning::NothingPredictable)) };
    for (signal, method) in corpus.settings.numbered_methods() {
        // One on a property stays, as it may be all that is known of a new item.
        learned.blend.signals[signal].is_silent =
            method.property.is_none() && shares[signal] < LEAST_SHARE;
    }
    let validation = Validation::of(&learned, method, &folds[0], shares);
    Ok((learned.blend, Learning::Done(validation)))
}

fn mean_shares(learned: &Parameters, examples: &[Example<'_>]) -> Vec<f64> {
    let mut shares = vec![0.0; learned.blend.signals.len()];
    examples.iter().for_each(|example| {
        Scores::new(example, &learned.blend).add_shares(learned.sharpness, &mut shares)
    });
    shares.into_iter().map(|share| share / examples.len() as f64).collect()
}

/// Moves the blend's present to the end of the log, and gives the items their priors.
pub fn set_priors(corpus: Corpus<'_>, blend: &mut Blend, items: &mut [Option<Item>]) -> ItemTraits {
    let traits =
        ItemTraits::count(corpus.log, items.len(), corpus.settings.indicators.len(), corpus.now);
    blend.present = traits.present;
    weigh::set_priors(blend, &traits, items);
    traits
}

/// Does [`set_priors`], and returns the lists of each indicator and method, with their companion.
pub fn apply<R: Runner>(
    corpus: Corpus<'_>,
    prepared: &Prepared,
    blend: &mut Blend,
    items: &mut [Option<Item>],
    runner: &mut R,
    progress: &Progress,
) -> Result<(Vec<Matrix<Weight>>, Companion), R::Error> {
    let traits = set_priors(corpus, blend, items);
    let wanted: Vec<bool> = items.iter().map(Option::is_some).collect();
    let pairs = PairJob::new(corpus, prepared, traits.present);
    let job = ListJob { pairs, blend: blend.clone(), traits };
    progress.measured_stage("Finding correlators", job.steps());
    let mut signals =
        runner.run(&job, &wanted, progress, |lists| weigh::without_faint_pairs(&lists))?;

    progress.measured_stage("Running the other algorithms", corpus.settings.methods.len());
    let finder = MethodFinder { corpus, prepared, wanted: &wanted, present: blend.present };
    let mut companion = Companion { crowds: finder.crowds(), ..corpus.companion.clone() };
    for (signal, method) in corpus.settings.numbered_methods() {
        let (pairs, limit) = (finder.pairs(method), corpus.settings.list_length(signal));
        signals.push(Weigher { blend, signal, traits: &job.traits, limit }.weigh(&pairs));
        if let Some(property) = &method.property {
            let popularity = |&term: &Code| {
                (corpus.dictionary.id(term).into(), pairs.term_popularity[term as usize])
            };
            companion.popularities.insert(
                signal,
                corpus.item_terms[property].indices().iter().map(popularity).collect(),
            );
        }
        progress.advance(1);
    }
    Ok((signals, companion))
}
