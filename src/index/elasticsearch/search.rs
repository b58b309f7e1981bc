//! A plan as a `bool` query, and the reply as hits.
//!
//! No scoring is left to the server's similarity, which differs between versions: a linear
//! `rank_feature` clause scores exactly its boost times the stored weight.

use serde::Deserialize;
use serde_json::{Value, json};

use super::document::{date_token, feature, value_token};
use super::{Error, Layout};
use crate::index::Hit;
use crate::query::{Condition, Plan, Prior, Scoring, Term};

pub const PARAMETERS: &str =
    "allow_partial_search_results=false&filter_path=timed_out,_shards.failed,hits.hits.sort";
/// Elasticsearch's default `index.max_terms_count`.
const VALUES_PER_CLAUSE: usize = 65_536;

/// The search's body, or `None` if nothing can match.
pub fn body(plan: &Plan, layout: &Layout) -> Option<Value> {
    let clauses =
        |conditions: &[Condition]| conditions.iter().map(|c| clause(c, layout)).collect::<Vec<_>>();
    let mut query = scoring(&plan.scoring).filter(|_| plan.size > 0)?;
    let mut must_not = clauses(&plan.must_not);
    must_not.push(json!({"term": {"deleted": true}}));
    query["bool"]["filter"] = clauses(&plan.must).into();
    query["bool"]["must_not"] = must_not.into();
    if !plan.multipliers.is_empty() {
        let function = |(condition, factor): &(Condition, f32)| json!({"filter": clause(condition, layout), "weight": factor});
        let functions: Vec<_> = plan.multipliers.iter().map(function).collect();
        query = wrap("function_score", wrap("query", query));
        query["function_score"]["functions"] = functions.into();
    }

    // The sort values carry all that a hit needs, so no stored field is read.
    let ranks = (0..layout.ranks)
        .map(|n| json!({format!("ranks.r{n}"): {"order": "desc", "missing": "_last"}}));
    let sort: Vec<_> = [json!("_score")].into_iter().chain(ranks).chain([json!("id")]).collect();
    let mut body = json!({"size": plan.size, "sort": sort, "stored_fields": "_none_", "track_total_hits": false});
    body["query"] = query;
    Some(body)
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
    let Scoring::Terms { should, prior } = scoring else {
        return Some(json!({"bool": {"must": {"match_all": {}}}}));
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
        Condition::Values { property, values } => terms_clause(
            "values",
            &values.iter().map(|value| value_token(property, value)).collect::<Vec<_>>(),
        ),
        Condition::Dates { bounds, .. } if bounds.is_empty() => any_of(Vec::new()),
        Condition::Dates { property, bounds } => {
            let (first, last) = (*bounds.start(), *bounds.end());
            match layout.date_properties.iter().position(|name| name == property) {
                Some(n) => json!({"range": {format!("dates.d{n}"): {"gte": first, "lte": last}}}),
                None => {
                    json!({"range": {"anyDates": {"gte": date_token(property, first), "lte": date_token(property, last)}}})
                }
            }
        }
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
}

impl Reply {
    pub fn hits(self) -> Result<Vec<Hit>, Error> {
        if self.timed_out || self.shards.failed > 0 {
            return Err(Error::Incomplete("the search timed out, or failed on some shards".into()));
        }
        let hit = |hit: &Sorted| {
            let [score, ranks @ .., id] = &hit.sort[..] else { return None };
            // A missing rank comes back as the text "-Infinity".
            let ranks = ranks.iter().map(Value::as_f64).collect();
            Some(Hit { id: id.as_str()?.into(), score: score.as_f64()? as f32, ranks })
        };
        let hits: Option<Vec<_>> = self.hits.hits.iter().map(hit).collect();
        hits.ok_or_else(|| Error::Incomplete("a hit lacks its sort values".into()))
    }
}
