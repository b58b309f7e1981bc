//! The lists that a page is put together from: the query's own, a mix's sources, and exploration.

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::check::{Subjects, distinct};
use super::request::Whole;
use super::{Explore, MixSource, Query, Request};
use crate::base::json::{Invalid, Object};
use crate::base::limits::QUOTA;
use crate::base::time::Millis;
use crate::config::SHOWN;
use crate::event::check_text;

const EXPLORED_SHARE: f64 = 0.1;
/// Users who chose an item, or items of one value that a user chose, by when a model knows them.
const UNTIL_ITEM_CHOSEN: usize = 50;
const UNTIL_VALUE_CHOSEN: usize = 5;

/// One of the lists.
#[derive(Clone, Debug)]
pub struct Part<'a> {
    /// What its results give as their source.
    pub name: Option<String>,
    /// Its part of the slots. With none, it only fills in for a part that has run out.
    pub share: f64,
    pub exploration: Option<Exploration>,
    /// `None` if it is the whole request's own list.
    own: Option<Request<'a>>,
}

/// What a part explores.
#[derive(Clone, Debug)]
pub struct Exploration {
    /// The property whose values are tried, or `None` for items.
    pub by: Option<String>,
    pub trials: TrialRules,
    pub seed: u64,
}

/// What counts as a trial and as a success.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TrialRules {
    pub shown: String,
    pub chosen: Vec<String>,
    pub until_chosen: usize,
}

impl<'a> Request<'a> {
    /// The request that makes the plan of one of this request's parts.
    pub fn of_part<'b>(&'b self, part: &'b Part<'a>) -> &'b Self {
        part.own.as_ref().unwrap_or(self)
    }

    /// This request, and those of its parts.
    pub(super) fn with_parts(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.parts.iter().filter_map(|part| part.own.as_ref()))
    }

    /// The explorations of its parts.
    pub fn explorations(&self) -> impl Iterator<Item = &Exploration> {
        self.parts.iter().filter_map(|part| part.exploration.as_ref())
    }

    pub(super) fn find_parts(
        &self,
        subjects: Subjects,
        clock: Millis,
    ) -> Result<Vec<Part<'a>>, Invalid> {
        let Query { mix, explore, pin, max_per, spread, .. } = &*self.query;
        let own = |name: Option<&str>, share| Part {
            name: name.map(String::from),
            share,
            exploration: None,
            own: None,
        };
        let is_arranged = explore.is_some()
            || pin.is_some()
            || max_per.is_some()
            || spread.is_some()
            || self.settings.duplicates.is_some();
        let mut parts = match mix {
            Some(sources) => self.mixed(sources, subjects, clock)?,
            None if is_arranged => vec![own(None, 1.0)],
            None => return Ok(Vec::new()),
        };
        if mix.is_some() && parts.iter().all(|part| part.share > 0.0) {
            parts.push(own(Some("fallback"), 0.0));
        }
        let share = explore.as_ref().map_or(0.0, |explore| explore.share.unwrap_or(EXPLORED_SHARE));
        if share > 0.0 {
            parts.iter_mut().for_each(|part| part.share *= 1.0 - share);
            let query = Query { explore: explore.clone(), ..Query::default() };
            parts.push(self.part("explore", share, query, clock)?);
        }
        Ok(parts)
    }

    fn mixed(
        &self,
        sources: &[Object<MixSource>],
        subjects: Subjects,
        clock: Millis,
    ) -> Result<Vec<Part<'a>>, Invalid> {
        distinct("mix", "name", sources.iter().map(|source| &source.name))?;
        let total: f64 = sources.iter().filter_map(|source| source.quota).sum();
        let Query { pin, explore, .. } = &*self.query;
        let taken_names = [pin.as_ref().map(|_| "pin"), explore.as_ref().map(|_| "explore")];
        let part = |source: &MixSource| {
            check_text("name", &source.name)?;
            if taken_names.contains(&Some(&source.name)) {
                let problem = format!("is the source that `{}` gives its results", source.name);
                return Err(Invalid::at("name", problem));
            }
            let share = match (source.quota, source.fallback == Some(true)) {
                (Some(quota), false) if quota > 0.0 && quota <= QUOTA => quota / total,
                (Some(_), false) => {
                    return Err(Invalid::at(
                        "quota",
                        format!("must lie above 0, up to the limit of {QUOTA}"),
                    ));
                }
                (None, true) => 0.0,
                _ => return Err(Invalid::at("", "needs either a `quota` or \"fallback\": true")),
            };
            let query = source.query.as_deref().cloned().unwrap_or_default();
            self.check_source(&query, subjects)
                .and_then(|()| self.part(&source.name, share, query, clock))
                .map_err(|error| error.inside("query"))
        };
        let placed = |(position, source): (usize, &Object<MixSource>)| {
            part(source).map_err(|error| error.inside(&format!("mix[{position}]")))
        };
        let parts: Vec<_> = sources.iter().enumerate().map(placed).collect::<Result<_, _>>()?;
        if total == 0.0 {
            return Err(Invalid::at("mix", "needs a source with a `quota`"));
        }
        Ok(parts)
    }

    fn check_source(&self, query: &Query, subjects: Subjects) -> Result<(), Invalid> {
        if let Some(key) = query.key_of_the_whole() {
            return Err(Invalid::at(key, "holds for the whole list: put it beside `mix`"));
        }
        if query.explore.as_ref().is_some_and(|explore| explore.share.is_some()) {
            return Err(Invalid::at("explore.share", "is the source's `quota` here"));
        }
        let item = subjects.item || query.item.is_some();
        // `relation` asks only that there is an item set, and the whole query's is checked already.
        let item_set = query.item_set.clone().or(self.query.item_set.as_ref().map(|_| Vec::new()));
        Query { item_set, ..query.clone() }.check(self.settings, Subjects { item, ..subjects })
    }

    /// The part for a source's query, which inherits the whole query's user and rules.
    fn part(
        &self,
        name: &str,
        share: f64,
        mut query: Query,
        clock: Millis,
    ) -> Result<Part<'a>, Invalid> {
        let (whole, explore) = (&*self.query, query.explore.take().map(|Object(explore)| explore));
        let fields = query.fields.get_or_insert_default();
        fields.extend(explore.iter().flat_map(|explore| explore.fields.clone()).flatten());
        let first_field = fields.len();
        // What the whole query excludes stays out, even of a source that asks about other items.
        let excluded = query.blacklist_items.get_or_insert_default();
        excluded.extend(self.excluded_item().cloned());
        if query.item_set.is_some() {
            excluded.extend(whole.item_set.iter().flatten().cloned());
        }
        let query = Query { user: whole.user.clone(), ..query }.over_search_keys(whole);
        Ok(Part {
            name: Some(name.into()),
            share,
            exploration: explore.map(|explore| self.exploration(explore, name, clock)),
            own: Some(Self {
                whole: whole.item.clone().map(|item| Whole { item, first_field }),
                ..Self::of_checked(Cow::Owned(query), self.settings, clock)?
            }),
        })
    }

    /// Users get different draws from one seed, and without a seed each query does.
    fn exploration(&self, explore: Explore, name: &str, clock: Millis) -> Exploration {
        let shown = explore.shown.unwrap_or(SHOWN.into());
        let chosen =
            self.chosen_events(&explore.chosen, &shown).into_iter().map(String::from).collect();
        let usual = if explore.by.is_some() { UNTIL_VALUE_CHOSEN } else { UNTIL_ITEM_CHOSEN };
        let until_chosen = explore.until_chosen.map_or(usual, usize::from);
        let seed = [self.query.user.as_deref().unwrap_or_default(), name]
            .iter()
            .fold(explore.seed.unwrap_or(clock).cast_unsigned(), |seed, text| {
                xxh3_64_with_seed(text.as_bytes(), seed)
            });
        Exploration { by: explore.by, trials: TrialRules { shown, chosen, until_chosen }, seed }
    }
}
