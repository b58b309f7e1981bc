//! Usage events in coded form.

use rayon::prelude::*;

use crate::base::time::Millis;
use crate::model::Code;

/// One usage event of some user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interaction {
    pub time: Millis,
    pub target: Code,
    /// The indicators have the first numbers, so the primary event is 0.
    pub event: u32,
}

impl Interaction {
    /// Whether this is the event to predict.
    #[inline]
    pub fn is_primary(&self) -> bool {
        self.event == 0
    }
}

/// The events of each user who has any, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Log {
    /// Where each user's events end.
    ends: Vec<usize>,
    events: Vec<Interaction>,
}

impl Log {
    /// An empty log with room for this many events.
    pub fn with_capacity(events: usize) -> Self {
        Self { ends: Vec::new(), events: Vec::with_capacity(events) }
    }

    /// Adds a user, unless they have no events.
    pub fn push_user(&mut self, events: impl IntoIterator<Item = Interaction>) {
        let before = self.events.len();
        self.events.extend(events);
        if self.events.len() > before {
            self.ends.push(self.events.len());
        }
    }

    /// The number of users.
    pub fn user_count(&self) -> usize {
        self.ends.len()
    }

    /// One user's events.
    #[inline]
    pub fn user(&self, user: usize) -> &[Interaction] {
        &self.events[user.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[user]]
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
    pub fn events(&self) -> &[Interaction] {
        &self.events
    }

    /// A sample of the users. The store orders them by a hash, so it is a fair one.
    pub fn every_nth_user(&self, n: usize) -> Self {
        let mut sample = Self::default();
        self.users().step_by(n).for_each(|events| sample.push_user(events.iter().copied()));
        sample
    }

    /// Replaces each target `t` with `codes[t]`.
    pub(super) fn recode(&mut self, codes: &[Code]) {
        self.events.iter_mut().for_each(|event| event.target = codes[event.target as usize]);
    }

    pub(super) fn concat(parts: Vec<Self>) -> Self {
        let mut all = Self::with_capacity(parts.iter().map(|part| part.events.len()).sum());
        for part in parts {
            let offset = all.events.len();
            all.ends.extend(part.ends.iter().map(|end| end + offset));
            all.events.extend(part.events);
        }
        all
    }
}
