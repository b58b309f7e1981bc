//! Skip-gram with negative sampling over users' sequences (Barkan and Koenigstein, 2016).
//!
//! All of a window shares one draw of negatives (Ji et al., 2016), so a step reads a few rows many
//! times where word2vec reads many rows once. Threads work on copies of the rows, and add their
//! changes under each row's lock.

use parking_lot::Mutex;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::Distribution;
use rand_distr::weighted::WeightedAliasIndex;
use rayon::prelude::*;
use wide::f32x8;

use super::gram::whitened;
use super::vectors::{Block, Vectors, add_scaled};
use super::vocabulary::Vocabulary;
use crate::base::parallel::map_blocks;
use crate::config::Item2Vec;
use crate::data_source::{Interaction, Log};
use crate::model::Code;
use crate::model::matrix::Matrix;

/// A longer sequence is cut into sentences, which threads can share.
const LONGEST_SENTENCE: usize = 1000;
const SENTENCES_PER_TASK: usize = 64;
/// The events for whose windows a thread copies the input rows at once.
const STRETCH: usize = 32;
/// Steps that start from the same output rows add up, and many more than this would overshoot.
const CONTEXTS_PER_STEP: usize = 16;
/// Negatives are drawn by their counts to this power.
const NOISE_POWER: f64 = 0.75;

/// For each target, the `count` others whose vectors are most like its own.
pub fn neighbours(
    log: &Log,
    width: usize,
    params: &Item2Vec,
    count: usize,
    seed: u64,
) -> Matrix<f32> {
    let vocabulary = Vocabulary::of(log.events(), width, params.min_count);
    vocabulary.neighbours(&Embedding::train(log, &vocabulary, params, seed).into_similar(), count)
}

/// Each target of the vocabulary has an input vector, and an output vector to be predicted by.
pub struct Embedding {
    pub inputs: Vectors,
    pub outputs: Vectors,
}

impl Embedding {
    /// The same seed gives the same vectors only on one thread.
    pub fn train(log: &Log, vocabulary: &Vocabulary, params: &Item2Vec, seed: u64) -> Self {
        let (rows, dimensions) = (vocabulary.len(), params.dimensions);
        let mut inputs = Vectors::random(rows, dimensions, 1.0 / dimensions as f32, seed);
        let mut outputs = Vectors::zeros(rows, dimensions);
        let weights = vocabulary.counts.iter().map(|&count| f64::from(count).powf(NOISE_POWER));
        // It takes a target to draw one.
        if let Ok(noise) = WeightedAliasIndex::new(weights.collect()) {
            let shared = Shared {
                params,
                vocabulary,
                noise,
                chances: chances_to_stay(&vocabulary.counts, params.sample),
                inputs: inputs.rows_mut().map(Mutex::new).collect(),
                outputs: outputs.rows_mut().map(Mutex::new).collect(),
            };
            shared.train(log, seed);
        }
        Self { inputs, outputs }
    }

    /// Vectors whose dot products are similarities. Inputs alone are alike for targets that stand
    /// in for each other; with the outputs added, also for targets that come together.
    fn into_similar(mut self) -> Vectors {
        let rows = self.inputs.par_rows_mut().zip(self.outputs.par_rows_mut());
        rows.for_each(|(input, output)| add_scaled(input, 1.0, output));
        // Training pushes all vectors one way, which would make any two rare targets look alike.
        let usual_spread = self.inputs.len().max(1) as f32 / self.inputs.dimensions() as f32;
        whitened(&self.inputs.normalised(), usual_spread).normalised()
    }
}

/// word2vec's subsampling: an epoch skips some events of targets whose share is well over `sample`.
fn chances_to_stay(counts: &[u32], sample: f32) -> Vec<f32> {
    let usual = sample * counts.iter().map(|&count| u64::from(count)).sum::<u64>() as f32;
    let chance = |ratio: f32| if sample > 0.0 { ratio.sqrt() + ratio } else { 1.0 };
    counts.iter().map(|&count| chance(usual / count as f32)).collect()
}

/// What all threads use. Lists are by row of the vocabulary.
struct Shared<'a> {
    params: &'a Item2Vec,
    vocabulary: &'a Vocabulary,
    noise: WeightedAliasIndex<f64>,
    chances: Vec<f32>,
    inputs: Vec<Mutex<&'a mut [Block]>>,
    outputs: Vec<Mutex<&'a mut [Block]>>,
}

impl Shared<'_> {
    fn train(&self, log: &Log, seed: u64) {
        let sentences: Vec<&[Interaction]> =
            log.users().flat_map(|events| events.chunks(LONGEST_SENTENCE)).collect();
        let turns = self.params.epochs_for(log.event_count()) * sentences.len();
        let scratch = || (Learner::new(self), Vec::new());
        map_blocks(turns, SENTENCES_PER_TASK, scratch, |(learner, words), own| {
            learner.random = Xoshiro256PlusPlus::seed_from_u64(seed ^ own.start as u64);
            for turn in own {
                learner.rate = self.params.learning_rate * (1.0 - turn as f32 / turns as f32);
                let events = sentences[turn % sentences.len()].iter();
                let known = events.filter_map(|event| self.vocabulary.row(event.target));
                let stays =
                    |&word: &Code| learner.random.random::<f32>() < self.chances[word as usize];
                words.clear();
                words.extend(known.filter(stays));
                if self.params.shuffle {
                    words.shuffle(&mut learner.random);
                }
                if words.len() > 1 {
                    learner.learn(words);
                }
            }
        });
    }
}

/// One thread's state.
struct Learner<'a, 'b> {
    shared: &'a Shared<'b>,
    random: Xoshiro256PlusPlus,
    rate: f32,
    /// The distinct words of a stretch, with their input rows as they were copied and as they are.
    held: Vec<Code>,
    copied: Vectors,
    inputs: Vectors,
    /// A window's centre and then its negatives, with their output rows and the numbers of those.
    predicted: Vec<Code>,
    outputs: Vectors,
    output_rows: Vec<Code>,
    /// The step for each output and context, output after output.
    steps: Vec<f32x8>,
    column: Vec<f32>,
}

impl<'a, 'b> Learner<'a, 'b> {
    fn new(shared: &'a Shared<'b>) -> Self {
        let none = Vectors::zeros(0, shared.params.dimensions);
        let outputs = 1 + shared.params.negatives;
        Self {
            shared,
            random: Xoshiro256PlusPlus::seed_from_u64(0),
            rate: 0.0,
            held: Vec::new(),
            copied: none.clone(),
            inputs: none.clone(),
            predicted: Vec::new(),
            outputs: none,
            output_rows: (0..outputs as Code).collect(),
            steps: vec![f32x8::ZERO; outputs * CONTEXTS_PER_STEP / 8],
            column: Vec::new(),
        }
    }

    fn learn(&mut self, words: &[Code]) {
        let window = self.shared.params.window;
        let (mut slots, mut contexts) = (Vec::new(), Vec::new());
        for start in (0..words.len()).step_by(STRETCH) {
            let first = start.saturating_sub(window);
            let seen = &words[first..words.len().min(start + STRETCH + window)];
            slots.clear();
            slots.extend(seen.iter().map(|&word| self.hold(word)));
            for centre in (start - first..seen.len()).take(STRETCH) {
                // As in word2vec, a random reach makes near events count more than far ones.
                let reach = self.random.random_range(1..=window);
                contexts.clear();
                contexts.extend(&slots[centre.saturating_sub(reach)..centre]);
                contexts.extend(slots[centre + 1..].iter().take(reach));
                contexts.chunks(CONTEXTS_PER_STEP).for_each(|some| self.step(seen[centre], some));
            }
            self.release();
        }
    }

    /// The word's row in `inputs`.
    fn hold(&mut self, word: Code) -> Code {
        let slot = self.held.iter().position(|&held| held == word).unwrap_or_else(|| {
            let row = self.shared.inputs[word as usize].lock();
            self.copied.push(&row);
            self.inputs.push(&row);
            self.held.push(word);
            self.held.len() - 1
        });
        slot as Code
    }

    /// Adds what has changed in the held rows to the shared ones.
    fn release(&mut self) {
        for (slot, word) in (0..).zip(self.held.drain(..)) {
            let change = self.inputs.row_mut(slot);
            add_scaled(change, -1.0, self.copied.row(slot));
            add_scaled(&mut self.shared.inputs[word as usize].lock(), 1.0, change);
        }
        self.copied.clear();
        self.inputs.clear();
    }

    /// One step of gradient descent, towards predicting `centre` from each of these input rows.
    fn step(&mut self, centre: Code, contexts: &[Code]) {
        let Shared { params, noise, outputs: shared, .. } = self.shared;
        let drawn = noise.sample_iter(&mut self.random).take(params.negatives);
        self.predicted.clear();
        self.predicted.push(centre);
        self.predicted.extend(drawn.map(|word| word as Code).filter(|&word| word != centre));
        self.outputs.clear();
        self.predicted.iter().for_each(|&word| self.outputs.push(&shared[word as usize].lock()));

        let rows = self.steps.chunks_exact_mut(CONTEXTS_PER_STEP / 8);
        for ((output, &word), steps) in (0..).zip(&self.predicted).zip(rows) {
            self.inputs.dots(contexts, self.outputs.row(output), bytemuck::cast_slice_mut(steps));
            let label = f32x8::splat(if output == 0 { 1.0 } else { 0.0 });
            for step in &mut steps[..contexts.len().div_ceil(8)] {
                *step = (label - sigmoid(*step)) * self.rate;
            }
            self.inputs.add_to(
                &mut shared[word as usize].lock(),
                contexts,
                bytemuck::cast_slice(steps),
            );
        }
        let steps: &[[f32; CONTEXTS_PER_STEP]] = bytemuck::cast_slice(&self.steps);
        for (place, &context) in contexts.iter().enumerate() {
            self.column.clear();
            self.column.extend(steps[..self.predicted.len()].iter().map(|steps| steps[place]));
            self.outputs.add_to(self.inputs.row_mut(context), &self.output_rows, &self.column);
        }
    }
}

#[inline]
fn sigmoid(x: f32x8) -> f32x8 {
    // Past this the result is 0 or 1 for every purpose, and the exponential would overflow.
    let limit = f32x8::splat(20.0);
    f32x8::ONE / (f32x8::ONE + (-x).fast_max(-limit).fast_min(limit).exp())
}
