//! The query server's routes that describe users rather than recommend to them.

use actix_web::HttpRequest;
use actix_web::http::{Method, StatusCode};
use actix_web::web::Data;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::QueryService;
use super::answers::Json;
use super::http::{Outcome, parameters};
use super::queries::UNAVAILABLE;
use super::route::{Key, Route};
use crate::base::json::Invalid;
use crate::base::limits::{ID_BYTES, LISTED_TERMS};
use crate::base::time::{DAY, Period};
use crate::data_source::TermRules;
use crate::engine::{TermOrder, Trending};
use crate::event::{check_text, check_usage_event};
use crate::serving::Profile;

const NUM: usize = 10;

pub fn routes() -> [Route; 2] {
    [
        Route::new(Method::GET, "/profile.json", profile)
            .named(
                "getProfile",
                "A user's interests, by the properties of the items that they acted on",
            )
            .parameters::<ProfileSearch>(),
        Route::new(Method::GET, "/trending.json", trending)
            .named(
                "listTrendingTerms",
                "The rising or the popular terms of an event, such as searches",
            )
            .parameters::<TermSearch>(),
    ]
    .map(|route| route.needs(Key::Access).refuses(StatusCode::SERVICE_UNAVAILABLE, UNAVAILABLE))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ProfileSearch {
    /// The user's id.
    #[schemars(length(min = 1, max = ID_BYTES))]
    user: String,
    /// Only this property of the items.
    property: Option<String>,
    /// The most values of each property.
    #[schemars(with = "Option<usize>", range(max = LISTED_TERMS), extend("default" = NUM))]
    num: Option<String>,
    #[serde(rename = "accessKey")]
    #[schemars(skip)]
    _key: Option<IgnoredAny>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TermSearch {
    /// The event's name.
    #[schemars(length(min = 1, max = ID_BYTES))]
    event: String,
    /// The event's property that holds the terms. By default, a term is the event's target.
    property: Option<String>,
    /// The period, such as `6h`. By default, a day.
    #[schemars(example = &"6h")]
    within: Option<String>,
    /// What puts a term first.
    #[serde(rename = "type", default)]
    order: TermOrder,
    /// The most terms.
    #[schemars(with = "Option<usize>", range(max = LISTED_TERMS), extend("default" = NUM))]
    num: Option<String>,
    #[serde(rename = "accessKey")]
    #[schemars(skip)]
    _key: Option<IgnoredAny>,
}

fn num(text: Option<String>) -> Result<usize, Invalid> {
    let num = text.map_or(Some(NUM), |text| text.parse().ok()).filter(|&num| num <= LISTED_TERMS);
    num.ok_or_else(|| {
        Invalid::at("num", format!("must be a whole number up to the limit of {LISTED_TERMS}"))
    })
}

async fn profile(service: Data<QueryService>, request: HttpRequest) -> Outcome<Json<Profile>> {
    let served = service.deployment.served().await?;
    service.authorize_reader(&served, &request, "profiles").await?;
    let search: ProfileSearch = parameters(&request)?;
    check_text("user", &search.user)?;
    let (user, property) = (search.user.as_str().into(), search.property.as_deref());
    Json::of(&service.deployment.profile(&served, user, property, num(search.num)?).await?)
}

async fn trending(service: Data<QueryService>, request: HttpRequest) -> Outcome<Json<Trending>> {
    let served = service.deployment.served().await?;
    service.authorize_reader(&served, &request, "trending terms").await?;
    let TermSearch { event, property, within, order, num: wanted, .. } = parameters(&request)?;
    check_usage_event("event", &event)?;
    let within = within.map_or(Ok(Period(DAY)), |text| text.parse());
    let Period(period) = within.map_err(|problem| Invalid::at("within", problem))?;
    let rules = TermRules { event, property, period };
    Json::of(&service.deployment.trending(&served, rules, order, num(wanted)?).await?)
}
