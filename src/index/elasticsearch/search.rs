//! A plan as a `bool` query, and the reply as hits.
//!
//! No scoring is left to the server's similarity, which differs between versions: a linear
//! `rank_feature` clause scores exactly its boost times the stored weight.

use serde::Deserialize;
use serde_json::{Value, json};

use super::document::{decode_labels, feature, point_token, value_token};
use super::{Error, Layout};
use crate::event::Scale;
use crate::index::{Hit, column_key};
use crate::query::{Condition, Plan, Prior, Scoring, Term};

pub const PARAMETERS: &str = "allow_partial_search_results=false\
    &filter_path=timed_out,_shards.failed,hits.hits.sort,hits.hits.fields";
/// Elasticsearch's default `index.max_terms_count`.
const VALUES_PER_CLAUSE: usize = 65_536;

/// The search's body, or `None` if nothing can match.
pub fn body(plan: &Plan, layout: &Layout) -> Option<Value> {
    let mut query = scoring(&plan.scoring).filter(|_| plan.size > 0)?;
    query["bool"]["filter"] = plan.must.iter().map(|condition| clause(condition, layout)).collect();
    query["bool"]["must_not"] = exclusions(&plan.must_not, layout).into();
    let is_sample = matches!(plan.scoring, Scoring::Sample { .. });
    if !plan.multipliers.is_empty() && !is_sample {
        let function = |(condition, factor): &(Condition, f32)| {
            let filter = clause(condition, layout);
            json!({"filter": filter, "weight": factor})
        };
        let functions: Vec<_> = plan.multipliers.iter().map(function).collect();
        query = wrap("function_score", wrap("query", query));
        query["function_score"]["functions"] = functions.into();
    }

    // The sort values carry all that a hit needs, so no stored field is read.
    let ranks = sorted_ranks(plan, layout)
        .map(|n| json!({format!("ranks.r{n}"): {"order": "desc", "missing": "_last"}}));
    let sort: Vec<_> = [json!("_score")]
        .into_iter()
        .chain(is_sample.then(|| json!("lot")))
        .chain(ranks)
        .chain([json!("id")])
        .collect();
    let mut body = json!({
        "size": plan.size, "sort": sort, "stored_fields": "_none_", "track_total_hits": false,
    });
    body["query"] = query;
    if plan.with_properties {
        body["docvalue_fields"] = json!(["labels"]);
    }
    Some(body)
}

/// All ids share one clause and all values another, which keeps a query under the cap on clauses.
fn exclusions(conditions: &[Condition], layout: &Layout) -> Vec<Value> {
    let mut clauses = vec![json!({"term": {"deleted": true}})];
    let (mut ids, mut tokens) = (Vec::new(), Vec::new());
    for condition in conditions {
        match condition {
            Condition::Ids(own) => ids.extend(own),
            Condition::Values { property, values } => tokens.extend(value_tokens(property, values)),
            other => clauses.push(clause(other, layout)),
        }
    }
    clauses.extend((!ids.is_empty()).then(|| terms_clause("id", &ids)));
    clauses.extend((!tokens.is_empty()).then(|| terms_clause("values", &tokens)));
    clauses
}

fn value_tokens(property: &str, values: &[String]) -> Vec<String> {
    values.iter().map(|value| value_token(property, value)).collect()
}

/// The places of an item's ranks, in the order in which they count.
fn sorted_ranks(plan: &Plan, layout: &Layout) -> impl Iterator<Item = usize> {
    let others = (0..layout.ranks).filter(|&rank| Some(rank) != plan.leading_rank);
    plan.leading_rank.into_iter().chain(others)
}

/// `{key: value}`, without the copy that `json!` would make of the value.
fn wrap(key: &str, value: impl Into<Value>) -> Value {
    Value::Object([(key.to_owned(), value.into())].into_iter().collect())
}

fn any_of(clauses: Vec<Value>) -> Value {
    if clauses.is_empty() {
        return json!({"match_none": {}});
    }
    let mut query = wrap("bool", wrap("should", clauses));
    query["bool"]["minimum_should_match"] = 1.into();
    query
}

/// A `bool` query that scores as the plan says.
fn scoring(scoring: &Scoring) -> Option<Value> {
    let (should, prior) = match scoring {
        Scoring::Terms { should, prior } => (should, prior),
        Scoring::Backfill => return Some(json!({"bool": {"must": {"match_all": {}}}})),
        Scoring::Sample { start } => {
            let first_round =
                json!({"constant_score": {"filter": {"range": {"lot": {"gte": start}}}}});
            return Some(json!({"bool": {"must": {"match_all": {}}, "should": first_round}}));
        }
    };
    let mut terms: Vec<_> =
        should.iter().map(|weighted| term_clause(&weighted.term, weighted.weight)).collect();
    let prior_clause = || json!({"rank_feature": {"field": "prior", "linear": {}}});
    if *prior == Prior::OfAll {
        terms.push(prior_clause());
    }
    let mut query = Some(terms).filter(|terms| !terms.is_empty()).map(any_of)?;
    if *prior == Prior::OfMatches {
        query = wrap("bool", wrap("must", query));
        query["bool"]["should"] = prior_clause();
    }
    Some(query)
}

fn term_clause(term: &Term, boost: f32) -> Value {
    let field = format!("signals.s{}.{}", term.signal, feature(&term.id));
    json!({"rank_feature": {"field": field, "linear": {}, "boost": boost}})
}

fn terms_clause(field: &str, values: &[impl serde::Serialize]) -> Value {
    any_of(
        values.chunks(VALUES_PER_CLAUSE).map(|values| json!({"terms": {field: values}})).collect(),
    )
}

fn clause(condition: &Condition, layout: &Layout) -> Value {
    match condition {
        Condition::Ids(ids) => terms_clause("id", ids),
        Condition::Terms(terms) => {
            any_of(terms.iter().map(|term| term_clause(term, 1.0)).collect())
        }
        Condition::Values { property, values } => {
            terms_clause("values", &value_tokens(property, values))
        }
        Condition::Range { bounds, .. } if bounds.is_empty() => any_of(Vec::new()),
        Condition::Range { property, scale, bounds } => {
            let (first, last) = (*bounds.start(), *bounds.end());
            match layout.date_properties.iter().position(|name| name == property) {
                Some(n) if *scale == Scale::Date => {
                    json!({"range": {format!("dates.d{n}"): {"gte": first, "lte": last}}})
                }
                _ => {
                    let token = |point| point_token(column_key(property, *scale), point);
                    json!({"range": {"points": {"gte": token(first), "lte": token(last)}}})
                }
            }
        }
        Condition::Untrained => json!({"term": {"hasEvents": false}}),
    }
}

#[derive(Deserialize)]
pub struct Reply {
    timed_out: bool,
    #[serde(rename = "_shards")]
    shards: Shards,
    #[serde(default)]
    hits: Hits,
}

#[derive(Deserialize)]
struct Shards {
    failed: usize,
}

#[derive(Default, Deserialize)]
struct Hits {
    hits: Vec<Sorted>,
}

#[derive(Deserialize)]
struct Sorted {
    sort: Vec<Value>,
    #[serde(default)]
    fields: Value,
}

impl Reply {
    pub fn hits(self, plan: &Plan, layout: &Layout) -> Result<Vec<Hit>, Error> {
        if self.timed_out || self.shards.failed > 0 {
            return Err(Error::Incomplete("the search timed out, or failed on some shards".into()));
        }
        let hit = |hit: &Sorted| {
            let (score, sorted, id) = match (&plan.scoring, &hit.sort[..]) {
                (Scoring::Sample { .. }, [_, _, ranks @ .., id]) => (1.0, ranks, id),
                (_, [score, ranks @ .., id]) => (score.as_f64()? as f32, ranks, id),
                _ => return None,
            };
            let mut ranks = vec![None; layout.ranks];
            // A missing rank comes back as the text "-Infinity".
            sorted_ranks(plan, layout).zip(sorted).for_each(|(n, rank)| ranks[n] = rank.as_f64());
            let properties = match plan.with_properties {
                true => Some(decode_labels(hit.fields["labels"][0].as_str()?)?),
                false => None,
            };
            Some(Hit { id: id.as_str()?.into(), score, ranks, properties })
        };
        let hits: Option<Vec<_>> = self.hits.hits.iter().map(hit).collect();
        hits.ok_or_else(|| Error::Incomplete("a hit lacks some of its values".into()))
    }
}
