//! A generated log whose patterns are known.
//!
//! Each user keeps to one of [`HOBBIES`] groups of items. They `view` what they are about to `buy`,
//! and their `noise` events are on any item at all.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::support::Urec;

pub const HOBBIES: usize = 12;
const ITEMS_PER_HOBBY: usize = 15;
const START: usize = 1_750_000_000;
const DAY: usize = 86_400;

/// When the users are active.
#[derive(Clone, Copy)]
pub enum Calendar {
    /// All of them, all year.
    Regulars,
    /// Each on one day.
    Visitors,
    NoTimes,
}

#[derive(Clone, Copy)]
pub struct Town {
    pub users: usize,
    pub calendar: Calendar,
    /// Without hobbies, and without views, purchases follow no pattern.
    pub has_patterns: bool,
}

pub const TOWN: Town = Town { users: 260, calendar: Calendar::Visitors, has_patterns: true };

pub fn params() -> Value {
    json!({"eventNames": ["buy", "view", "noise"], "maxCorrelatorsPerEventType": 20})
}

pub fn hobby_of(item: &str) -> &str {
    item.split('-').next().unwrap()
}

impl Town {
    pub fn import(self, urec: &Urec) {
        let mut random = fastrand::Rng::with_seed(1);
        let has_times = !matches!(self.calendar, Calendar::NoTimes);
        let mut csv =
            String::from(if has_times { "user,event,item,time\n" } else { "user,event,item\n" });
        for user in 0..self.users {
            let own_day = random.usize(..360);
            for step in 0..6 {
                let day = if matches!(self.calendar, Calendar::Regulars) {
                    random.usize(..360)
                } else {
                    own_day
                };
                let mut item = |hobby: Option<usize>| {
                    let hobby = hobby
                        .filter(|_| self.has_patterns)
                        .unwrap_or_else(|| random.usize(..HOBBIES));
                    format!("h{hobby}-{}", random.usize(..ITEMS_PER_HOBBY))
                };
                let bought = item(Some(user % HOBBIES));
                let viewed = if self.has_patterns { bought.clone() } else { item(None) };
                for (second, (event, item)) in
                    [("noise", item(None)), ("view", viewed), ("buy", bought)].iter().enumerate()
                {
                    let time = if has_times {
                        format!(",{}", START + day * DAY + step * 60 + second)
                    } else {
                        String::new()
                    };
                    writeln!(csv, "u{user},{event},{item}{time}").unwrap();
                }
            }
        }
        urec.import(csv);
    }
}
