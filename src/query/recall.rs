//! The terms that a history brings up for a method. Training and queries share this.

use std::hash::Hash;

use crate::config::{ItemProperty, Method, MethodKind};
use crate::model::{Code, Crowd, Recollection};

/// What a history says of each term of one signal.
pub type Recalled<T> = Vec<(T, Recollection)>;

/// Terms in some form: codes in training, and text in a query.
pub trait Vocabulary {
    type Term: Clone + Hash + Eq;

    /// The terms for an item's values of a property, with their weights in it.
    fn terms_of(&self, item: &Self::Term, property: &ItemProperty) -> Vec<(Self::Term, f32)>;

    /// The crowd's code for a term, if it has one.
    fn code(&self, term: &Self::Term, crowd: &Crowd) -> Option<Code>;

    /// The term for one of the crowd's codes.
    fn term(&self, code: Code, crowd: &Crowd) -> Self::Term;
}

/// A method's terms, given each indicator's. Without a crowd there are no votes.
pub fn recall<V: Vocabulary>(
    method: &Method,
    indicators: &[Recalled<V::Term>],
    crowd: Option<&Crowd>,
    vocabulary: &V,
) -> Recalled<V::Term> {
    if method.kind == MethodKind::UserKnn {
        let Some(crowd) = crowd else { return Vec::new() };
        let codes = |recalled: &Recalled<V::Term>| {
            recalled.iter().filter_map(|(term, _)| vocabulary.code(term, crowd)).collect()
        };
        let votes = crowd.votes(&Vec::from_iter(indicators.iter().map(codes)), method.neighbours);
        return votes
            .into_iter()
            .map(|(code, votes)| (vocabulary.term(code, crowd), votes))
            .collect();
    }
    let mut targets = indicators[method.indicator].clone();
    if let Some(decay) = method.kind.decay() {
        Recollection::decay(&mut targets, decay);
    }
    match &method.property {
        Some(property) => {
            Recollection::pooled(&targets, |item| vocabulary.terms_of(item, property))
        }
        None => targets,
    }
}
