//! Offline evaluation: train without the end of the log, and see how well that end is predicted.
//!
//! Lists come from the code that serves queries, over the whole catalogue. No model is stored.

mod cold;
mod last;
mod ratings;
mod report;
mod system;
mod tally;

use indexmap::IndexSet;
pub use ratings::RatingErrors;
pub use report::{Contribution, Measured, QueryReport, Report};

use self::system::{System, Trial};
use self::tally::Tally;
use crate::algorithm::Corpus;
use crate::algorithm::accuracy::Estimate;
use crate::base::progress::Progress;
use crate::base::text::quoted;
use crate::base::time::{Millis, now};
use crate::config::{Keywords, RecsModel, Settings, Weighting};
use crate::data_source::{self, Selection, TrainingData};
use crate::engine;
use crate::model::Code;
use crate::preparator::describe;
use crate::preparator::holdout::{Split, Splitter};
use crate::store::Store;

/// How to evaluate.
#[derive(Clone, Debug)]
pub struct Options {
    /// The length of each list.
    pub k: usize,
    /// The most users to test in each fold.
    pub users: usize,
    /// How many hold-outs to test on, each just before the last.
    pub folds: usize,
    /// Test on items whose events are hidden, and not on the end of the log.
    pub cold_items: bool,
    /// A second engine, with the name to report it under.
    pub rival: Option<(String, Settings)>,
}

impl Default for Options {
    fn default() -> Self {
        Self { k: 10, users: 10_000, folds: 1, cold_items: false, rival: None }
    }
}

/// Why there is no evaluation.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Engine(#[from] engine::Error),
    #[error("the two engines must agree on {0}, or they would not be tested on the same data")]
    NotComparable(&'static str),
    #[error(
        "nothing can be held out: no user has a {} event on a new item after some other event. \
         Import more events",
        quoted(.0)
    )]
    NothingToTest(String),
    #[error(
        "no item can be hidden: that takes items that have properties and {} events. Import a \
         catalogue with `urec import --items`",
        quoted(.0)
    )]
    NothingToHide(String),
}

/// What is asked about each held-out user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub enum QueryKind {
    /// Their history.
    User,
    /// Their last primary item.
    Item,
    /// Their last few primary items.
    ItemSet,
}

const KINDS: [QueryKind; 3] = [QueryKind::User, QueryKind::Item, QueryKind::ItemSet];

/// Evaluates the engine beside the rival, and beside popularity and classic weighting or, on
/// cold items, beside chance.
pub fn evaluate(
    store: &Store,
    settings: &Settings,
    options: &Options,
    progress: &Progress,
) -> Result<Report, Error> {
    let systems = systems(settings, options)?;
    let app = store.app(&settings.app).map_err(engine::Error::from)?;
    let mut data = data_source::read(store, app.stream, selection(&systems), progress)
        .map_err(engine::Error::from)?;
    describe(&mut data, &Vec::from_iter(systems.iter().map(|system| &system.settings)));
    let (held_out, folds) = hold_out(&data, settings, options)?;
    let names = Vec::from_iter(
        systems.iter().map(|system| &*system.name).chain(options.cold_items.then_some("random")),
    );

    let mut tallies = vec![KINDS.map(|_| Tally::default()); names.len()];
    let mut without = vec![Tally::default(); settings.indicators.len() + settings.methods.len()];
    for (split, pool) in &folds {
        let trial = Trial::new(&data, split, pool.as_deref(), options.k);
        for (number, system) in systems.iter().enumerate() {
            let trained = trial.train(system, progress);
            progress.stage("Querying");
            for (place, kind) in KINDS.into_iter().enumerate() {
                trial.test(&trained, kind, None, &mut tallies[number][place])?;
                if options.cold_items && number == 0 {
                    trial.guess(&trained, kind, &mut tallies[systems.len()][place]);
                }
            }
            for (signal, tally) in without.iter_mut().enumerate().filter(|_| number == 0) {
                trial.test(&trained, QueryKind::User, Some(signal), tally)?;
            }
        }
    }

    let query_report = |(place, query): (usize, QueryKind)| {
        let engine = &tallies[0][place];
        let results =
            names.iter().zip(&tallies).map(|(name, own)| own[place].measured(name, engine));
        QueryReport { query, cases: engine.accuracies.len(), results: results.collect() }
    };
    let contribution = |(name, without): (&str, &Tally)| Contribution {
        name: name.into(),
        ndcg_added: Estimate::of_difference(&tallies[0][0].accuracies, &without.accuracies),
    };
    let corpus = Corpus::new(&data, settings, now());
    Ok(Report {
        k: options.k,
        held_out,
        folds: folds.len(),
        queries: KINDS
            .into_iter()
            .enumerate()
            .map(query_report)
            .filter(|report| report.cases > 0)
            .collect(),
        indicators: settings.signal_names().zip(&without).map(contribution).collect(),
        ratings: settings
            .methods
            .iter()
            .filter_map(|method| RatingErrors::of(&corpus, method))
            .collect(),
    })
}

/// A split, with the only items to rank if there are such.
type Fold = (Split, Option<Vec<Code>>);

/// What is held out, in words, and at least one fold.
fn hold_out(
    data: &TrainingData,
    settings: &Settings,
    options: &Options,
) -> Result<(String, Vec<Fold>), Error> {
    let primary = settings.primary().name.clone();
    let (held_out, folds, lack): (_, Vec<Fold>, _) = if options.cold_items {
        let folds = (0..options.folds)
            .map(|fold| cold::hide_items(data, settings.seed, fold, options.users));
        let folds = folds
            .filter(|cold| !cold.split.cases.is_empty())
            .map(|cold| (cold.split, Some(cold.hidden)));
        let held_out = "all events on a tenth of the items, which are ranked among themselves";
        (held_out.into(), folds.collect(), Error::NothingToHide(primary))
    } else {
        let splitter = Splitter::new(&data.event_names, settings, options.users);
        let (method, splits) = splitter.folds(&data.log, options.folds, usize::MAX);
        (
            method.to_string(),
            splits.into_iter().map(|split| (split, None)).collect(),
            Error::NothingToTest(primary),
        )
    };
    if folds.is_empty() { Err(lack) } else { Ok((held_out, folds)) }
}

/// The engine first.
fn systems(settings: &Settings, options: &Options) -> Result<Vec<System>, Error> {
    let trainable = |settings: &Settings| match settings.recs_model {
        RecsModel::Backfill => Settings { recs_model: RecsModel::All, ..settings.clone() },
        RecsModel::All | RecsModel::CollabFiltering => settings.clone(),
    };
    let mut systems = vec![System::personal("engine", trainable(settings))];
    if let Some((name, rival)) = &options.rival {
        // Both are given the same items, so one name cannot stand for two derived properties.
        let differ = |own: &Keywords| {
            rival.keywords.iter().any(|other| other.property == own.property && other != own)
        };
        let duplicates = rival.duplicates.as_ref().zip(settings.duplicates.as_ref());
        let agreements = [
            ("keywords that have the same `property`", !settings.keywords.iter().any(differ)),
            ("the properties of duplicates", duplicates.is_none_or(|(one, other)| one == other)),
            ("the app", rival.app == settings.app),
            ("the primary event", rival.primary().name == settings.primary().name),
            ("which number to read of an event", rival.event_valued_otherwise(settings).is_none()),
            (
                "removeDuplicates",
                rival.event_window.remove_duplicates == settings.event_window.remove_duplicates,
            ),
        ];
        if let Some((subject, _)) = agreements.into_iter().find(|(_, agree)| !agree) {
            return Err(Error::NotComparable(subject));
        }
        systems.push(System::personal(name, trainable(rival)));
    }
    if options.cold_items {
        return Ok(systems);
    }
    if settings.weighting != Weighting::Classic {
        systems.push(System::personal("classic", trainable(&settings.as_classic())));
    }
    systems.push(System::popularity(settings));
    Ok(systems)
}

/// All that any of the systems reads, of any age: a history is never limited by the event window.
fn selection(systems: &[System]) -> Selection {
    let selections: Vec<Selection> =
        systems.iter().map(|system| Selection::of(&system.settings, now())).collect();
    let names: IndexSet<&String> =
        selections.iter().flat_map(|selection| &selection.event_names).collect();
    Selection {
        event_names: names.into_iter().cloned().collect(),
        values: selections.iter().flat_map(|selection| selection.values.clone()).collect(),
        cutoff: Millis::MIN,
        baskets: None,
        ..selections[0].clone()
    }
}
