//! What training needs to know of the items' properties.

use std::collections::BTreeSet;

use rayon::prelude::*;

use crate::config::{ItemProperty, Settings};
use crate::content::{Fingerprint, GROUPS, Groups, Vocabulary};
use crate::data_source::{Listing, TrainingData};
use crate::model::matrix::RowBuilder;
use crate::model::{PackedProperties, TermId};

/// Completes what was read, for these engines. It comes before all else, since it changes codes.
pub fn describe(data: &mut TrainingData, engines: &[&Settings]) {
    engines.iter().for_each(|settings| derive_properties(data, settings));
    let methods = engines.iter().flat_map(|settings| &settings.methods);
    let properties: BTreeSet<&ItemProperty> =
        methods.filter_map(|method| method.property.as_ref()).collect();
    if !properties.is_empty() {
        add_item_terms(data, &properties);
    }
}

/// Adds keywords and groups of near-duplicates to the items, unless another engine has done so.
fn derive_properties(
    TrainingData { listings, companion, .. }: &mut TrainingData,
    settings: &Settings,
) {
    let listed = listings.iter_mut().filter_map(|listing| match listing {
        Listing::Listed(properties) => Some(properties),
        Listing::Unlisted | Listing::Deleted => None,
    });
    let mut catalogue: Vec<&mut PackedProperties> = listed.collect();
    for entry in &settings.keywords {
        let vocabulary = companion.vocabularies.entry(entry.property.clone());
        vocabulary.or_insert_with(|| Vocabulary::learn(&mut catalogue, entry));
    }
    if let Some(entry) = &settings.duplicates
        && companion.duplicates == Groups::default()
    {
        let found: Vec<_> = catalogue
            .into_par_iter()
            .filter_map(|own| Some((Fingerprint::of(own, entry)?, own)))
            .collect();
        let groups = Groups::new(found.iter().map(|(fingerprint, _)| *fingerprint));
        found.into_par_iter().for_each(|(fingerprint, properties)| {
            *properties = properties.with_list(GROUPS, &[groups.label(fingerprint)]);
        });
        companion.duplicates = groups;
    }
}

fn add_item_terms(data: &mut TrainingData, properties: &BTreeSet<&ItemProperty>) {
    let terms_of = |property: &&ItemProperty| -> Vec<(TermId, Vec<(TermId, f32)>)> {
        let of_item = |(code, listing): (usize, &Listing)| {
            let Listing::Listed(own) = listing else { return None };
            Some((data.dictionary.id(code as u32).into(), own.terms(property)))
        };
        data.listings.par_iter().enumerate().filter_map(of_item).collect()
    };
    let found: Vec<_> = properties.iter().map(terms_of).collect();
    data.add_ids(
        found.iter().flatten().flat_map(|(_, terms)| terms).map(|(term, _)| term.as_str()),
    );
    for (&property, items) in properties.iter().zip(found) {
        let (mut items, mut rows) = (items.into_iter().peekable(), RowBuilder::default());
        for id in data.dictionary.ids() {
            let terms = items
                .next_if(|(item, _)| item.as_str() == id)
                .into_iter()
                .flat_map(|(_, terms)| terms);
            let mut row: Vec<_> = terms
                .filter_map(|(term, weight)| Some((data.dictionary.code(&term)?, weight)))
                .collect();
            row.sort_unstable_by_key(|(code, _)| *code);
            rows.push(row);
        }
        data.item_terms.insert(property.clone(), rows.finish(data.dictionary.len()));
    }
}
