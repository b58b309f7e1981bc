//! Which terms a query's user, item and item set contribute.

use std::borrow::Cow;

use super::{
    Evidence, Learned, Recalled, Relation, Request, Source, Vocabulary, WeightedTerm, recall, terms,
};
use crate::config::{Bias, Effect, Indicator, IndicatorSource, ItemProperty, Method};
use crate::model::{Code, Crowd, ItemId, Recollection, TermId, Touch};

/// Beside its correlators, an item counts for the methods as this part of a user's only event.
const ITEM_AS_EVENT: f32 = 0.5;

/// The terms of one source, and how much they count.
pub(super) struct Contribution {
    pub source: Source,
    pub terms: Vec<WeightedTerm>,
    pub bias: Bias,
}

impl Vocabulary for Evidence {
    type Term = TermId;

    fn terms_of(&self, item: &TermId, property: &ItemProperty) -> Vec<(TermId, f32)> {
        self.described.get(item.as_str()).map(|own| own.terms(property)).unwrap_or_default()
    }

    fn code(&self, term: &TermId, crowd: &Crowd) -> Option<Code> {
        crowd.dictionary.code(term)
    }

    fn term(&self, code: Code, crowd: &Crowd) -> TermId {
        crowd.dictionary.id(code).into()
    }
}

impl Request<'_> {
    /// The user's, the item's and the item set's, in that order.
    pub(super) fn contributions(
        &self,
        evidence: &Evidence,
        learned: Option<Learned<'_>>,
    ) -> [Contribution; 3] {
        let (query, settings) = (&*self.query, self.settings);
        [
            (Source::User, query.user_bias.unwrap_or(settings.user_bias)),
            (Source::Item, query.item_bias.unwrap_or(settings.item_bias)),
            (Source::ItemSet, query.item_set_bias.unwrap_or(Bias::NEUTRAL)),
        ]
        .map(|(source, bias)| {
            let mut terms = match source {
                _ if bias.effect() == Effect::Exclude => Vec::new(),
                Source::User => self.user_terms(evidence, learned),
                Source::Item => self.item_terms(evidence, learned),
                Source::ItemSet => self.item_set_terms(evidence, learned),
            };
            if let Some(named) = &query.signals {
                let is_named = Vec::from_iter(
                    settings.signal_names().map(|name| named.iter().any(|own| own == name)),
                );
                terms.retain(|weighted| is_named[weighted.term.signal]);
            }
            Contribution { source, terms, bias }
        })
    }

    /// How many of the user's newest events of an indicator count.
    pub(super) fn event_limit(&self, indicator: &Indicator) -> usize {
        self.query.max_query_events.map_or(indicator.max_query_events, usize::from)
    }

    /// The user's targets of an indicator, newest first.
    pub fn recent<'e>(&self, indicator: &Indicator, evidence: &'e Evidence) -> Cow<'e, [Touch]> {
        match &indicator.source {
            IndicatorSource::Events => {
                evidence.history.newest(&indicator.name, self.event_limit(indicator)).into()
            }
            IndicatorSource::UserProperty(name) => {
                Touch::of_property(name, evidence.history.properties()).into()
            }
        }
    }

    /// The items of the set that the methods take as a history, newest first.
    pub(super) fn last_of_item_set(&self) -> impl Iterator<Item = &ItemId> {
        self.query.item_set.iter().flatten().rev().take(self.settings.primary().max_query_events)
    }

    fn user_terms(&self, evidence: &Evidence, learned: Option<Learned<'_>>) -> Vec<WeightedTerm> {
        let used = |indicator: &Indicator| {
            let is_used =
                self.query.event_names.as_ref().is_none_or(|names| names.contains(&indicator.name));
            if is_used { self.recent(indicator, evidence) } else { Cow::default() }
        };
        let recent: Vec<_> = self.settings.indicators.iter().map(used).collect();
        let Some(learned @ Learned { blend, companion }) = learned else {
            return terms::of_user_classic(recent.iter().map(|touches| &**touches));
        };
        let recalled = |touches: &Cow<'_, [Touch]>| {
            Recollection::of_history(
                touches.iter().map(|touch| (touch.target.clone(), touch.time)),
                blend.present,
            )
        };
        let recalled: Vec<_> = recent.iter().map(recalled).collect();
        let of_methods =
            self.method_terms(&recalled, evidence, learned, |signal| companion.crowds.get(&signal));
        let mut terms = Vec::with_capacity(recalled.iter().map(Vec::len).sum());
        for (signal, own) in recalled.into_iter().enumerate() {
            terms.extend(terms::of_recalled(signal, own, blend));
        }
        terms.extend(of_methods);
        terms
    }

    fn baskets(&self, usual: Relation) -> Option<usize> {
        self.settings
            .basket_signal()
            .filter(|_| self.query.relation.unwrap_or(usual) == Relation::Together)
    }

    fn item_terms(&self, evidence: &Evidence, learned: Option<Learned<'_>>) -> Vec<WeightedTerm> {
        let Some(item) = evidence.item(self.query.item.as_ref()) else { return Vec::new() };
        let blend = learned.map(|learned| learned.blend);
        if let Some(baskets) = self.baskets(Relation::Similar) {
            return terms::of_item_set(std::slice::from_ref(&item.id), Some(baskets), blend);
        }
        let mut of_methods = self.method_terms_of_items([&item.id].into_iter(), evidence, learned);
        of_methods.iter_mut().for_each(|term| term.weight *= ITEM_AS_EVENT);
        [terms::of_item(item, self.settings.indicators.len(), blend), of_methods].concat()
    }

    fn item_set_terms(
        &self,
        evidence: &Evidence,
        learned: Option<Learned<'_>>,
    ) -> Vec<WeightedTerm> {
        let Some(items) = &self.query.item_set else { return Vec::new() };
        let baskets = self.baskets(Relation::Together);
        let mut terms = terms::of_item_set(items, baskets, learned.map(|learned| learned.blend));
        if baskets.is_none() {
            terms.extend(self.method_terms_of_items(self.last_of_item_set(), evidence, learned));
        }
        terms
    }

    /// The methods' terms for someone who has just done every event to these items, and no more.
    fn method_terms_of_items<'i>(
        &self,
        items: impl Iterator<Item = &'i ItemId>,
        evidence: &Evidence,
        learned: Option<Learned<'_>>,
    ) -> Vec<WeightedTerm> {
        let Some(learned) = learned.filter(|_| !self.settings.methods.is_empty()) else {
            return Vec::new();
        };
        let recalled = Recollection::of_history(items.map(|item| (item.as_str().into(), 0)), 0);
        self.method_terms(
            &vec![recalled; self.settings.indicators.len()],
            evidence,
            learned,
            |_| None,
        )
    }

    fn method_terms<'c>(
        &self,
        indicators: &[Recalled<TermId>],
        evidence: &Evidence,
        Learned { blend, .. }: Learned<'_>,
        crowd: impl Fn(usize) -> Option<&'c Crowd>,
    ) -> Vec<WeightedTerm> {
        let is_used = |&(signal, method): &(usize, &Method)| match &self.query.signals {
            Some(names) => names.contains(&method.name),
            None => !blend.signals[signal].is_silent,
        };
        let terms = |(signal, method)| {
            terms::of_recalled(signal, recall(method, indicators, crowd(signal), evidence), blend)
        };
        self.settings.numbered_methods().filter(is_used).flat_map(terms).collect()
    }
}
