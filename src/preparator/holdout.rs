//! Holding out the end of a log, to learn from or to measure on.

use std::fmt;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::base::random;
use crate::base::time::Millis;
use crate::config::Settings;
use crate::data_source::{Interaction, Log};
use crate::model::Code;

/// Shares of the primary events to hold out by date. The least that gives enough cases is taken,
/// since a model is used soon after it is trained.
const DATE_SHARES: [f64; 3] = [0.03, 0.06, 0.12];
const CASES_FOR_A_DATE: usize = 300;
/// A user gives up one primary event in this many, rounded up.
const ONE_IN: usize = 5;
const MOST_PER_USER: usize = 5;

/// What is held out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// All events past a date, behind which this share of the primary events lies.
    ByDate { share: f64 },
    /// Some users' last few primary events, and all that those users did from then on. For logs in
    /// which few users are active on both sides of any date.
    LastEvents,
    /// A few of some users' primary targets. For logs without times.
    Random,
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ByDate { share } => write!(f, "the last {:.0}% by date", share * 100.0),
            Self::LastEvents => f.write_str("each user's last events"),
            Self::Random => f.write_str("random events, as the log has no times"),
        }
    }
}

/// A log without its held-out events, and what should be predicted from it.
#[derive(Debug)]
pub struct Split {
    pub log: Log,
    /// In random order, so that any start of them is a fair sample.
    pub cases: Vec<Case>,
}

impl Split {
    /// What a case's targets are to be predicted from.
    pub fn history(&self, case: &Case) -> &[Interaction] {
        &self.log.user(case.user)[..case.known]
    }
}

/// One user whose next primary targets are known.
#[derive(Clone, Debug)]
pub struct Case {
    /// The user's number in the split's log.
    pub user: usize,
    /// How many of their events there came before the targets.
    pub known: usize,
    /// Sorted and distinct. The blacklist allows them all.
    pub targets: Vec<Code>,
}

/// Splits logs for one engine.
pub struct Splitter {
    /// By event number: whether it blacklists its target.
    blacklists: Vec<bool>,
    /// Events with a lower number than this are indicators.
    indicators: usize,
    seed: u64,
    max_cases: usize,
}

/// One user's part of a split.
struct Parted {
    kept: Vec<Interaction>,
    targets: Vec<Code>,
}

impl Splitter {
    /// For a log whose event numbers `event_names` explains. No split has more than `max_cases`.
    pub fn new(event_names: &[String], settings: &Settings, max_cases: usize) -> Self {
        let blacklists =
            event_names.iter().map(|name| settings.blacklist_events.contains(name)).collect();
        Self { blacklists, indicators: settings.indicators.len(), seed: settings.seed, max_cases }
    }

    /// The method that suits the log.
    fn choose(&self, log: &Log, times: &PrimaryTimes) -> Method {
        if times.are_mostly_one() {
            return Method::Random;
        }
        let has_enough = |&share: &f64| {
            let cut = times.cut(share);
            let cases = log.users().filter(|events| {
                self.part_at(events, events.partition_point(|e| e.time <= cut)).is_some()
            });
            cases.take(CASES_FOR_A_DATE).count() == CASES_FOR_A_DATE
        };
        DATE_SHARES
            .into_iter()
            .find(has_enough)
            .map_or(Method::LastEvents, |share| Method::ByDate { share })
    }

    /// Splits the log `count` times, or fewer once `enough` cases are found. Each split holds out
    /// what came just before the one before, or other random events.
    pub fn folds(&self, log: &Log, count: usize, enough: usize) -> (Method, Vec<Split>) {
        let mut times = PrimaryTimes::of(log);
        let method = self.choose(log, &times);
        let mut folds: Vec<Split> = Vec::new();
        while folds.len() < count
            && folds.iter().map(|fold| fold.cases.len()).sum::<usize>() < enough
        {
            let source =
                folds.last().filter(|_| method != Method::Random).map_or(log, |fold| &fold.log);
            let cut = match method {
                Method::ByDate { share } => times.cut_off(share),
                Method::LastEvents | Method::Random => Millis::MAX,
            };
            let fold = self.split(source, method, cut, folds.len() as u64);
            if fold.cases.is_empty() {
                break;
            }
            folds.push(fold);
        }
        (method, folds)
    }

    /// No event after `cut` stays in the log.
    fn split(&self, log: &Log, method: Method, cut: Millis, fold: u64) -> Split {
        let before_cut = |events: &[Interaction]| events.partition_point(|event| event.time <= cut);
        // The size tells apart a split of a log from a split of what an earlier one left of it.
        let draw = |user: usize, subject: u64| {
            random::unit_of(self.seed, &[fold, log.event_count() as u64, user as u64, subject])
        };
        let part = |user: usize| {
            let events = log.user(user);
            match method {
                Method::ByDate { .. } => self.part_at(events, before_cut(events)),
                Method::LastEvents => self.part_at(events, start_of_last(events)?),
                Method::Random => self.part_randomly(events, |target| draw(user, target.into())),
            }
        };
        let mut order: Vec<(u64, usize)> =
            (0..log.user_count()).map(|user| (draw(user, u64::MAX).to_bits(), user)).collect();
        order.par_sort_unstable();
        let parted = order.iter().filter_map(|&(_, user)| Some((user, part(user)?)));
        let chosen: Vec<(usize, Parted)> = parted.take(self.max_cases).collect();

        // The cases stay in their random order, while the log keeps that of its users.
        let places: HashMap<usize, usize> =
            chosen.iter().enumerate().map(|(place, (user, _))| (*user, place)).collect();
        let (mut rest, mut numbers) =
            (Log::with_capacity(log.event_count()), vec![0; chosen.len()]);
        for (user, events) in log.users().enumerate() {
            let kept = match places.get(&user) {
                Some(&place) => {
                    numbers[place] = rest.user_count();
                    &chosen[place].1.kept
                }
                None => &events[..before_cut(events)],
            };
            rest.push_user(kept.iter().copied());
        }
        let case =
            |((_, Parted { kept, targets }), user)| Case { user, known: kept.len(), targets };
        Split { log: rest, cases: chosen.into_iter().zip(numbers).map(case).collect() }
    }

    /// Holds out the events from `start` on.
    fn part_at(&self, events: &[Interaction], start: usize) -> Option<Parted> {
        let targets: Vec<Code> = primary_targets(&events[start..]).collect();
        if targets.is_empty() { None } else { self.case(events[..start].to_vec(), targets) }
    }

    fn part_randomly(&self, events: &[Interaction], draw: impl Fn(Code) -> f64) -> Option<Parted> {
        let mut targets: Vec<Code> = primary_targets(events).collect();
        targets.sort_by_cached_key(|&target| (draw(target).to_bits(), target));
        targets.dedup();
        targets.truncate(given_up(targets.len()));
        let kept =
            events.iter().filter(|event| !(event.is_primary() && targets.contains(&event.target)));
        self.case(kept.copied().collect(), targets)
    }

    /// `None` unless there is something to predict, and something to predict it from.
    fn case(&self, kept: Vec<Interaction>, mut targets: Vec<Code>) -> Option<Parted> {
        let blacklisted: HashSet<Code> = self.blacklisted(&kept).collect();
        targets.retain(|target| !blacklisted.contains(target));
        targets.sort_unstable();
        targets.dedup();
        let has_history = kept.iter().any(|event| (event.event as usize) < self.indicators);
        (has_history && !targets.is_empty()).then_some(Parted { kept, targets })
    }

    /// The targets that these events blacklist.
    pub fn blacklisted(&self, events: &[Interaction]) -> impl Iterator<Item = Code> {
        events
            .iter()
            .filter(|event| self.blacklists[event.event as usize])
            .map(|event| event.target)
    }
}

fn given_up(primary_events: usize) -> usize {
    primary_events.div_ceil(ONE_IN).min(MOST_PER_USER)
}

fn primary_targets(events: &[Interaction]) -> impl Iterator<Item = Code> {
    events.iter().filter(|event| event.is_primary()).map(|event| event.target)
}

/// Where the primary events that a user gives up start.
fn start_of_last(events: &[Interaction]) -> Option<usize> {
    let count = given_up(primary_targets(events).count());
    (0..events.len()).rev().filter(|&place| events[place].is_primary()).nth(count.checked_sub(1)?)
}

/// The times of a log's primary events, in order.
struct PrimaryTimes(Vec<Millis>);

impl PrimaryTimes {
    fn of(log: &Log) -> Self {
        let mut times: Vec<Millis> = log.primary_events().map(|event| event.time).collect();
        times.par_sort_unstable();
        Self(times)
    }

    /// Events without times get the time of their import.
    fn are_mostly_one(&self) -> bool {
        self.0.chunk_by(Millis::eq).any(|equal| equal.len() * 2 > self.0.len())
    }

    /// The time after which this share of them lies, or less where times tie.
    fn cut(&self, share: f64) -> Millis {
        let place = (self.0.len() as f64 * (1.0 - share)) as usize;
        self.0.get(place).copied().unwrap_or(Millis::MAX)
    }

    /// Returns the [`Self::cut`], and forgets the times after it.
    fn cut_off(&mut self, share: f64) -> Millis {
        let cut = self.cut(share);
        self.0.truncate(self.0.partition_point(|&time| time <= cut));
        cut
    }
}
