//! What the log says of each item by itself: how popular it is, and how that is changing.

use serde::{Deserialize, Serialize};

use crate::base::time::{DAY, Millis};
use crate::data_source::Log;

/// In days.
const HALF_LIVES: [f32; 4] = [0.25, 1.0, 7.0, 30.0];
/// The half-life of secondary events.
const SECONDARY_HALF_LIFE: usize = 2;
/// Popularity, a trend for each half-life, age, and staleness.
const PRIMARY_TRAITS: usize = 3 + HALF_LIVES.len();
/// A few events with a wrong clock must not make all others look old.
const STRAY_EVENTS: usize = 20;

/// The measures and traits of every code. All are relative to the log as a whole, so that
/// coefficients learned on its start hold for all of it.
#[derive(Serialize, Deserialize)]
pub struct ItemTraits {
    /// The end of the log.
    pub present: Millis,
    indicators: usize,
    /// Popularity over all time and at each half-life, then that of each secondary event.
    measures: Vec<f32>,
    /// [`PRIMARY_TRAITS`], then each secondary event's ratio to the primary, and its trend.
    traits: Vec<f32>,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    total: f32,
    faded: [f32; HALF_LIVES.len()],
}

pub fn days_before(present: Millis, time: Millis) -> f32 {
    (present - time).max(0) as f32 / DAY as f32
}

/// The time of the last primary event, but for strays.
fn present(log: &Log, now: Millis) -> Millis {
    let mut times: Vec<Millis> = log.primary_events().map(|e| e.time.min(now)).collect();
    let strays = STRAY_EVENTS.min(times.len() / 1000);
    if times.is_empty() { now } else { *times.select_nth_unstable_by(strays, |a, b| b.cmp(a)).1 }
}

/// The mean of the values over events rather than over items, which the long tail cannot sway.
fn typical(values: &[f32], counts: &[f32]) -> f32 {
    let weighted: f64 =
        values.iter().zip(counts).map(|(&value, &count)| f64::from(value) * f64::from(count)).sum();
    (weighted / sum(counts).max(1e-9)) as f32
}

fn sum(values: &[f32]) -> f64 {
    values.iter().copied().map(f64::from).sum()
}

/// The values minus the typical one.
pub fn centred(values: Vec<f32>, counts: &[f32]) -> Vec<f32> {
    let middle = typical(&values, counts);
    values.into_iter().map(|value| value - middle).collect()
}

/// The counts over the typical one.
fn relative(counts: Vec<f32>) -> Vec<f32> {
    let scale = typical(&counts, &counts).max(1e-6);
    counts.into_iter().map(|count| count / scale).collect()
}

/// For each item, the logarithm of its count over what its `base` count would lead one to expect.
fn lift(counts: &[f32], base: &[f32]) -> Vec<f32> {
    let rate = (sum(counts) / sum(base).max(1e-9)) as f32;
    counts
        .iter()
        .zip(base)
        .map(|(count, base)| ((count + 0.5) / (base * rate + 0.5)).ln())
        .collect()
}

/// From a list of columns to their rows, one after another.
fn interleave(columns: &[Vec<f32>]) -> Vec<f32> {
    (0..columns[0].len()).flat_map(|code| columns.iter().map(move |column| column[code])).collect()
}

impl ItemTraits {
    pub fn measure_count(indicators: usize) -> usize {
        HALF_LIVES.len() + indicators
    }

    pub fn trait_count(indicators: usize) -> usize {
        PRIMARY_TRAITS + 2 * (indicators - 1)
    }

    pub fn count(log: &Log, codes: usize, indicators: usize, now: Millis) -> Self {
        let present = present(log, now);
        let mut primary = vec![Counts::default(); codes];
        let mut secondary = vec![[vec![0.0f32; codes], vec![0.0; codes]]; indicators - 1];
        // The ages of each item's first and last primary event.
        let mut ages = vec![(0.0f32, f32::INFINITY); codes];
        let fade = |age: f32, half_life: f32| (-age / half_life).max(-40.0).exp2();
        for event in log.events() {
            let (code, age) = (event.target as usize, days_before(present, event.time));
            if event.is_primary() {
                let Counts { total, faded } = &mut primary[code];
                *total += 1.0;
                faded
                    .iter_mut()
                    .zip(HALF_LIVES)
                    .for_each(|(count, half_life)| *count += fade(age, half_life));
                ages[code] = (ages[code].0.max(age), ages[code].1.min(age));
            } else if let Some([total, faded]) = secondary.get_mut(event.event as usize - 1) {
                total[code] += 1.0;
                faded[code] += fade(age, HALF_LIVES[SECONDARY_HALF_LIFE]);
            }
        }

        let totals: Vec<f32> = primary.iter().map(|counts| counts.total).collect();
        let mut measures = vec![relative(totals.clone())];
        let mut traits = vec![centred(totals.iter().map(|total| total.ln_1p()).collect(), &totals)];
        for view in 0..HALF_LIVES.len() {
            let faded: Vec<f32> = primary.iter().map(|counts| counts.faded[view]).collect();
            traits.push(lift(&faded, &totals));
            measures.push(relative(faded));
        }
        traits.push(centred(ages.iter().map(|(first, _)| first.ln_1p()).collect(), &totals));
        traits.push(centred(
            ages.iter().map(|(first, last)| last.min(*first).ln_1p()).collect(),
            &totals,
        ));
        for [total, faded] in secondary {
            traits.extend([lift(&total, &totals), lift(&faded, &total)]);
            measures.push(relative(faded));
        }
        Self { present, indicators, measures: interleave(&measures), traits: interleave(&traits) }
    }

    #[inline]
    pub fn measures(&self, code: usize) -> &[f32] {
        let width = Self::measure_count(self.indicators);
        &self.measures[code * width..][..width]
    }

    #[inline]
    pub fn traits(&self, code: usize) -> &[f32] {
        let width = Self::trait_count(self.indicators);
        &self.traits[code * width..][..width]
    }

    /// The item's popularity, and for an indicator's signal how common its event is on the item.
    #[inline]
    pub fn traits_for(&self, signal: usize, code: usize) -> [f32; 2] {
        let traits = self.traits(code);
        let is_secondary = (1..self.indicators).contains(&signal);
        [traits[0], if is_secondary { traits[PRIMARY_TRAITS + 2 * (signal - 1)] } else { 0.0 }]
    }
}
