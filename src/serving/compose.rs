//! Putting a list together from its parts, slot by slot.
//!
//! No slot depends on how many follow it, so pages neither overlap nor skip.

use std::collections::VecDeque;
use std::ops::Range;

use super::feed::{Feed, Search, Spot, Unread};
use super::variety::{Candidate, Tag, Variety};
use crate::index::Hit;
use crate::query::{Part, Request};

/// A search asks for this many times the hits that it should need, and for some more.
const RESERVE: f64 = 1.5;
const SPARE_HITS: usize = 4;

/// An item in a list.
pub struct Placed {
    pub hit: Hit,
    pub placer: Placer,
}

/// What gave an item its slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placer {
    /// The query's plan, in a list that has no parts.
    Plan,
    /// The request's part with this number.
    Part(usize),
    Pin,
}

/// One part's supply. Its feeds take turns.
struct Lane {
    feeds: Vec<Feed>,
    turn: usize,
    share: f64,
    /// The slots that were filled on its account.
    charged: usize,
}

/// A feed that must be read further.
struct Shortage {
    lane: usize,
    feed: usize,
    unread: Unread,
}

/// A candidate for the next slot.
struct Found {
    lane: usize,
    feed: usize,
    spot: Spot,
}

/// Builds a list without doing I/O: it asks for searches, and is given their hits.
pub struct Composer<'a> {
    page: Range<usize>,
    variety: Variety<'a>,
    lanes: Vec<Lane>,
    /// Those still to be placed, with their slots, in order.
    pins: VecDeque<(usize, Candidate)>,
    list: Vec<(Candidate, Placer)>,
    /// What the last search was for, and its size.
    awaited: Option<(Shortage, usize)>,
}

impl<'a> Composer<'a> {
    /// Starts a list that reaches to the end of `page`. There are feeds for each of the request's
    /// parts. `pinned` are the hits of those pinned items that pass the rules.
    pub fn new(
        request: &'a Request<'_>,
        page: Range<usize>,
        feeds: Vec<Vec<Feed>>,
        pinned: Vec<Hit>,
    ) -> Self {
        let mut variety = Variety::of(request);
        let slot_of = |hit: Hit| {
            let pin = request.query.pin.iter().flatten().find(|pin| pin.item == hit.id)?;
            Some((pin.position - 1, Candidate::from(hit)))
        };
        let mut pins: Vec<_> = pinned.into_iter().filter_map(slot_of).collect();
        pins.sort_unstable_by_key(|(slot, _)| *slot);
        // Pins count towards the caps from the start, so that no earlier item takes their room.
        pins.retain(|(_, pin)| {
            let has_room = variety.admits(pin);
            if has_room {
                variety.take(pin);
            }
            has_room
        });
        let lane =
            |(feeds, part): (_, &Part<'_>)| Lane { feeds, turn: 0, share: part.share, charged: 0 };
        let lanes = feeds.into_iter().zip(&request.parts).map(lane).collect();
        Self { page, variety, lanes, pins: pins.into(), list: Vec::new(), awaited: None }
    }

    /// Fills slots until the list is done, or needs the hits of a search.
    pub fn advance(&mut self) -> Option<Search> {
        while self.list.len() < self.page.end {
            let is_pinned = self.pins.front().is_some_and(|(slot, _)| *slot <= self.list.len());
            let of_lanes = if is_pinned { Ok(None) } else { self.next_of_lanes() };
            let next = match of_lanes {
                Ok(Some(next)) => next,
                // The slot is a pin's, or all else has run out and the remaining pins move up.
                Ok(None) => (self.pins.pop_front()?.1, Placer::Pin),
                Err(shortage) => return Some(self.search(shortage)),
            };
            self.list.push(next);
        }
        None
    }

    /// Takes the hits of the search that [`Self::advance`] returned.
    pub fn supply(&mut self, hits: Vec<Hit>) {
        if let Some((Shortage { lane, feed, unread }, size)) = self.awaited.take() {
            self.lanes[lane].feeds[feed].supply(&self.variety, unread, size, hits);
        }
    }

    /// The list, from its start.
    pub fn finish(mut self) -> Vec<Placed> {
        self.part_neighbours();
        self.list
            .into_iter()
            .map(|(candidate, placer)| Placed { hit: candidate.hit, placer })
            .collect()
    }

    fn search(&mut self, shortage: Shortage) -> Search {
        let lane = &mut self.lanes[shortage.lane];
        // A fallback, or a lane that is ahead of its share, may have to fill all remaining slots.
        let fills_in =
            lane.share == 0.0 || lane.charged as f64 > lane.share * self.list.len() as f64 + 1.0;
        let share = if fills_in { 1.0 } else { lane.share } / lane.feeds.len() as f64;
        let wanted = (self.page.end - self.list.len()) as f64 * share * RESERVE;
        let size = wanted as usize + SPARE_HITS;
        let search = lane.feeds[shortage.feed].search(&self.variety, &shortage.unread, size);
        self.awaited = Some((shortage, search.plan.size));
        search
    }

    /// Only when nothing else is left does an item go beside one like it.
    fn next_of_lanes(&mut self) -> Result<Option<(Candidate, Placer)>, Shortage> {
        let next_pin = self.pins.front().filter(|(slot, _)| *slot == self.list.len() + 1);
        let neighbours =
            self.list.last().map(|(last, _)| last).into_iter().chain(next_pin.map(|(_, pin)| pin));
        let avoid: Vec<Tag> =
            neighbours.flat_map(|other| self.variety.spread_tags(other)).cloned().collect();
        let choice = match self.choose(&avoid)? {
            None if !avoid.is_empty() => self.choose(&[])?,
            choice => choice,
        };
        Ok(choice.map(|(Found { lane, feed, spot }, account)| {
            let candidate = self.lanes[lane].feeds[feed].take(spot);
            self.variety.take(&candidate);
            self.lanes[lane].turn = feed + 1;
            self.lanes[account].charged += 1;
            (candidate, Placer::Part(lane))
        }))
    }

    /// The next item, and the lane on whose account it goes. The slot is offered first to the lane
    /// that is furthest behind its share. One that has run out passes its slot to the fallbacks,
    /// while one whose items only do not fit here keeps its claim.
    fn choose(&mut self, avoid: &[Tag]) -> Result<Option<(Found, usize)>, Shortage> {
        let slots = self.lanes.iter().map(|lane| lane.charged).sum::<usize>() as f64 + 1.0;
        let due =
            |&number: &usize| self.lanes[number].share * slots - self.lanes[number].charged as f64;
        let (mut claimants, fallbacks): (Vec<_>, Vec<_>) =
            (0..self.lanes.len()).partition(|&number| self.lanes[number].share > 0.0);
        claimants.sort_by(|a, b| due(b).total_cmp(&due(a)));
        for lane in claimants {
            let mut found = self.find(&[lane], avoid)?;
            if found.is_none() && !fallbacks.is_empty() && self.find(&[lane], &[])?.is_none() {
                found = self.find(&fallbacks, avoid)?;
            }
            if let Some(found) = found {
                return Ok(Some((found, lane)));
            }
        }
        Ok(self.find(&fallbacks, avoid)?.map(|found @ Found { lane, .. }| (found, lane)))
    }

    /// A candidate from the first of these lanes that has one.
    fn find(&mut self, lanes: &[usize], avoid: &[Tag]) -> Result<Option<Found>, Shortage> {
        for &lane in lanes {
            let Lane { feeds, turn, .. } = &mut self.lanes[lane];
            for feed in (*turn..feeds.len()).chain(0..*turn) {
                let spot = feeds[feed].find(&self.variety, avoid).map_err(|unread| Shortage {
                    lane,
                    feed,
                    unread,
                })?;
                if let Some(spot) = spot {
                    return Ok(Some(Found { lane, feed, spot }));
                }
            }
        }
        Ok(None)
    }

    /// Where alike items ran together at the end, moves them up into gaps where they fit. Only
    /// the page changes its order, after its last pin, so that no item changes its page.
    fn part_neighbours(&mut self) {
        let after_pins = self
            .list
            .iter()
            .rposition(|(_, placer)| *placer == Placer::Pin)
            .map_or(0, |last| last + 1);
        let start = after_pins.max(self.page.start).min(self.list.len());
        let fits = |one: &(Candidate, Placer), other: Option<&(Candidate, Placer)>| {
            other.is_none_or(|other| !self.variety.are_alike(&one.0, &other.0))
        };
        let mut crowded = VecDeque::new();
        for entry in self.list.split_off(start) {
            if fits(&entry, self.list.last()) {
                self.list.push(entry)
            } else {
                crowded.push_back(entry)
            }
        }
        for gap in (start..=self.list.len()).rev() {
            let before = gap.checked_sub(1).map(|before| &self.list[before]);
            if let Some(entry) =
                crowded.pop_front_if(|entry| fits(entry, before) && fits(entry, self.list.get(gap)))
            {
                self.list.insert(gap, entry);
            }
        }
        self.list.extend(crowded);
    }
}
