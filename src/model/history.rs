//! What a user did, as a query sees it.

use super::TermId;
use crate::base::time::Millis;

/// One event of a user's history.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Touch {
    pub target: TermId,
    pub time: Millis,
    /// Orders events of equal time.
    pub arrival: u64,
}

impl Touch {
    /// The order of events: by time, and then by arrival.
    pub fn order(&self) -> (Millis, u64) {
        (self.time, self.arrival)
    }
}
