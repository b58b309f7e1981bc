//! Applying a blend: from measures to document weights and priors.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::method_pairs::own_measures;
use super::pairs::{Measures, PairFinder, PairJob, Pairs, is_own, measure};
use super::traits::ItemTraits;
use crate::algorithm::cross_occurrence::Counted;
use crate::algorithm::job::{Job, Kind};
use crate::base::progress::Progress;
use crate::base::top_k::TopK;
use crate::config::{Indicator, Method, MethodKind, Settings};
use crate::model::matrix::{Matrix, RowBuilder, build_rows, row, transposed};
use crate::model::{Blend, Code, Formula, Item, Recollection, SignalBlend, Weight};

/// The traits of a pair: the item's two, and the term's popularity.
pub const PAIR_TRAITS: usize = 3;
/// A pair stays if it is among this many strongest of its term, or of its item.
const KEPT_PER_TERM: usize = 200;
const KEPT_PER_ITEM: usize = 10;

/// Coefficients that are sound on most data. Learning starts from them and is drawn back to them.
pub fn fixed_blend(settings: &Settings) -> Blend {
    let formula = |mix: Vec<f32>, traits: usize| Formula { mix, exponents: vec![0.0; traits] };
    let indicator = |importance: f32| {
        let mut mix = vec![0.02; measure::COUNT];
        mix[measure::COSINE] = 0.2;
        mix[measure::RECENT] = 0.05;
        mix[measure::SHARP] = 0.1;
        mix[measure::RIDGE] = 1.0;
        mix[measure::OWN] = 1.0;
        let pair =
            formula(mix.into_iter().map(|weight| weight * importance).collect(), PAIR_TRAITS);
        SignalBlend {
            history: Formula {
                mix: vec![0.5, 0.05, 0.15, 0.2, 0.03, 0.03, 0.04],
                exponents: vec![0.1, 0.2, 0.0],
            },
            correlator: pair.clone(),
            own: pair,
            is_silent: false,
        }
    };
    let method = |method: &Method| {
        let mut blend = indicator(0.05);
        match method.kind {
            MethodKind::CrossOccurrence => {}
            MethodKind::UserKnn => {
                blend.history = formula(vec![1.0; Recollection::MEASURES], Recollection::TRAITS)
            }
            _ => {
                blend.correlator =
                    Formula { mix: vec![0.005; measure::COUNT], exponents: vec![0.25, 0.0, 0.0] }
            }
        }
        if method.kind.decay().is_some() {
            blend.history.mix = [vec![1.0], vec![0.01; Recollection::MEASURES - 1]].concat();
        }
        blend
    };
    let indicators = settings.indicators.len();
    let of_indicators =
        (0..indicators).map(|number| indicator(if number == 0 { 1.0 } else { 0.4 }));
    let traits = ItemTraits::trait_count(indicators);
    let mut prior = formula(vec![0.001; ItemTraits::measure_count(indicators)], traits);
    // Popularity over all time, and then at each half-life. The most popular count a little less.
    prior.mix[..5].copy_from_slice(&[0.01, 0.002, 0.003, 0.01, 0.005]);
    prior.exponents[0] = -0.2;
    Blend {
        signals: of_indicators.chain(settings.methods.iter().map(method)).collect(),
        appeal: formula(Vec::new(), traits),
        prior,
        present: 0,
    }
}

#[inline]
pub fn values(measures: &Measures) -> [f32; measure::COUNT] {
    measures.map(Weight::get)
}

/// Weighs pairs as they are found, so that their measures are never all held. Its lists have yet
/// to go through [`without_faint_pairs`].
#[derive(Serialize, Deserialize)]
pub struct ListJob<'a> {
    pub pairs: PairJob<'a>,
    pub blend: Blend,
    pub traits: ItemTraits,
}

impl Job for ListJob<'_> {
    type Cell = Weight;
    const KIND: Kind = Kind::Lists;

    fn matrices(&self) -> &[Counted<'_>] {
        self.pairs.matrices()
    }

    fn steps(&self) -> usize {
        self.pairs.steps()
    }

    fn run<T: Send>(
        &self,
        wanted: &[bool],
        progress: &Progress,
        finish: impl Fn(Matrix<Weight>) -> T + Sync,
    ) -> Vec<T> {
        let (finder, Self { blend, traits, .. }) = (PairFinder::new(&self.pairs, wanted), self);
        let lists = |(indicator, params): (usize, &Indicator)| {
            let weigher =
                Weigher { blend, signal: indicator, traits, limit: params.max_correlators };
            let term_popularity = self.pairs.term_popularity(indicator);
            finder.find(indicator, progress, |item, pairs, top, rows| {
                let pairs = pairs.iter().map(|(term, measures)| (*term, measures));
                weigher.push_row(item, pairs, &term_popularity, top, rows);
            })
        };
        self.pairs.indicators.iter().enumerate().map(lists).map(finish).collect()
    }
}

/// Makes one signal's lists, of each item's `limit` heaviest pairs.
pub struct Weigher<'a> {
    pub blend: &'a Blend,
    pub signal: usize,
    pub traits: &'a ItemTraits,
    pub limit: usize,
}

impl Weigher<'_> {
    pub fn weigh(&self, pairs: &Pairs) -> Matrix<Weight> {
        let lists = build_rows(pairs.measures.shape(), TopK::default, |top, item, rows| {
            let (terms, measures) = row(&pairs.measures, item);
            let own = terms.iter().copied().zip(measures);
            self.push_row(item, own, &pairs.term_popularity, top, rows);
        });
        without_faint_pairs(&lists)
    }

    fn push_row<'m>(
        &self,
        item: usize,
        pairs: impl Iterator<Item = (Code, &'m Measures)>,
        term_popularity: &[f32],
        top: &mut TopK,
        rows: &mut RowBuilder<Weight>,
    ) {
        let SignalBlend { correlator, own, .. } = &self.blend.signals[self.signal];
        let appeal = self.blend.appeal.factor(self.traits.traits(item));
        let [popularity, ratio] = self.traits.traits_for(self.signal, item);
        top.reset(self.limit);
        for (term, measures) in pairs {
            let formula = if is_own(measures) { own } else { correlator };
            let weight = appeal
                * formula
                    .weigh(&values(measures), &[popularity, ratio, term_popularity[term as usize]]);
            if weight > 0.0 {
                top.offer(weight, term);
            }
        }
        rows.push(top.by_number().map(|(term, weight)| (term, Weight::new(weight))));
    }
}

/// A popular term is in the lists of a great many items, and too weakly in most of them to ever
/// lift one onto a page. Yet each costs time in every query that has the term.
pub fn without_faint_pairs(lists: &Matrix<Weight>) -> Matrix<Weight> {
    let floors = |matrix: &Matrix<Weight>, kept: usize| -> Vec<Weight> {
        let floor = |number: usize| match row(matrix, number).1 {
            weights if weights.len() <= kept => Weight::ZERO,
            weights => *weights.to_vec().select_nth_unstable_by(kept - 1, |a, b| b.cmp(a)).1,
        };
        (0..matrix.rows()).into_par_iter().map(floor).collect()
    };
    let (by_item, by_term) =
        (floors(lists, KEPT_PER_ITEM), floors(&transposed(lists), KEPT_PER_TERM));
    build_rows(
        lists.shape(),
        || (),
        |(), item, rows| {
            let (terms, weights) = row(lists, item);
            let pairs = terms.iter().copied().zip(weights.iter().copied());
            rows.push(pairs.filter(|&(term, weight)| {
                weight >= by_item[item].min(by_term[term as usize]) || term as usize == item
            }));
        },
    )
}

/// The weight of a value in an item that came after the training. Nothing is known of such an
/// item, so it gets the traits of a typical one, which are zero.
pub fn weight_in_new_item(blend: &Blend, signal: usize, weight: f32, popularity: f32) -> Weight {
    Weight::new(
        blend.signals[signal].own.weigh(&values(&own_measures(weight)), &[0.0, 0.0, popularity]),
    )
}

/// Gives the items the priors that the blend makes of their traits.
pub fn set_priors(blend: &Blend, traits: &ItemTraits, items: &mut [Option<Item>]) {
    for (code, item) in items.iter_mut().enumerate() {
        if let Some(item) = item {
            item.prior = Weight::new(blend.prior.weigh(traits.measures(code), traits.traits(code)));
        }
    }
}
