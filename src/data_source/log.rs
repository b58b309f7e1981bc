//! Usage events in coded form.

use std::ops::Range;

use half::bf16;
use rayon::prelude::*;

use crate::base::time::Millis;
use crate::model::Code;

/// One usage event of some user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interaction {
    pub time: Millis,
    pub target: Code,
    /// The indicators have the first numbers, so the primary event is 0.
    pub event: u16,
    /// The bits of a `bf16`, which keep an event within 16 bytes. NaN stands for no value.
    pub(crate) value: u16,
}

impl Interaction {
    /// An event without a value.
    #[inline]
    pub fn new(time: Millis, target: Code, event: u16) -> Self {
        Self { time, target, event, value: bf16::NAN.to_bits() }
    }

    /// The same event with this value, rounded to within 0.4%. Integers up to 256 stay exact.
    pub fn with_value(self, value: f64) -> Self {
        Self { value: bf16::from_f64(value).to_bits(), ..self }
    }

    /// The number in the property that [`Selection::values`](super::Selection::values) names.
    #[inline]
    pub fn value(&self) -> Option<f32> {
        Some(bf16::from_bits(self.value).to_f32()).filter(|value| value.is_finite())
    }

    /// Whether this is the event to predict.
    #[inline]
    pub fn is_primary(&self) -> bool {
        self.event == 0
    }
}

/// The events of each user who has any, oldest first.
///
/// They lie in the blocks that they were read in, so that joining logs copies no event.
#[derive(Clone, Debug, Default)]
pub struct Log {
    blocks: Vec<Vec<Interaction>>,
    /// Each user's block, and their place in it.
    users: Vec<(usize, Range<usize>)>,
}

impl Log {
    /// An empty log with room for this many events.
    pub fn with_capacity(events: usize) -> Self {
        Self { blocks: vec![Vec::with_capacity(events)], users: Vec::new() }
    }

    /// Adds a user, unless they have no events.
    pub fn push_user(&mut self, events: impl IntoIterator<Item = Interaction>) {
        if self.blocks.is_empty() {
            self.blocks.push(Vec::new());
        }
        let number = self.blocks.len() - 1;
        let (before, block) = (self.blocks[number].len(), &mut self.blocks[number]);
        block.extend(events);
        if block.len() > before {
            self.users.push((number, before..block.len()));
        }
    }

    /// The number of users.
    pub fn user_count(&self) -> usize {
        self.users.len()
    }

    /// The number of events.
    pub fn event_count(&self) -> usize {
        self.blocks.iter().map(Vec::len).sum()
    }

    /// One user's events.
    #[inline]
    pub fn user(&self, user: usize) -> &[Interaction] {
        let (block, place) = &self.users[user];
        &self.blocks[*block][place.clone()]
    }

    /// Each user's events.
    pub fn users(&self) -> impl ExactSizeIterator<Item = &[Interaction]> + Clone {
        (0..self.user_count()).map(|user| self.user(user))
    }

    /// Each user's events, on all cores.
    pub fn par_users(&self) -> impl IndexedParallelIterator<Item = &[Interaction]> {
        (0..self.user_count()).into_par_iter().map(|user| self.user(user))
    }

    /// All events, user after user.
    pub fn events(&self) -> impl Iterator<Item = &Interaction> + Clone {
        self.blocks.iter().flatten()
    }

    /// The primary events, user after user.
    pub fn primary_events(&self) -> impl Iterator<Item = &Interaction> + Clone {
        self.events().filter(|event| event.is_primary())
    }

    /// A sample of the users. The store orders them by a hash, so it is a fair one.
    pub fn every_nth_user(&self, n: usize) -> Self {
        let mut sample = Self::default();
        self.users().step_by(n).for_each(|events| sample.push_user(events.iter().copied()));
        sample
    }

    /// Replaces each target `t` with `codes[t]`.
    pub(super) fn recode(&mut self, codes: &[Code]) {
        for block in &mut self.blocks {
            block.iter_mut().for_each(|event| event.target = codes[event.target as usize]);
        }
    }

    pub(super) fn append(&mut self, other: Self) {
        let offset = self.blocks.len();
        self.users.extend(other.users.into_iter().map(|(block, place)| (block + offset, place)));
        self.blocks.extend(other.blocks);
    }
}
