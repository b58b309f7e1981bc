//! The routes behind the console. They change with it, and are no part of the public API.

use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::{StatusCode, header};
use actix_web::middleware::{Next, from_fn};
use actix_web::web::{self, Data, Payload};
use actix_web::{HttpRequest, HttpResponse};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::base::json;
use crate::base::text::quoted;
use crate::base::time::{Time, now};
use crate::engine;
use crate::eval::Report;
use crate::query::Query;
use crate::server::http::{Body, Outcome, Refusal, blocking, parameters};
use crate::server::{QueryService, admin};

type Service = Data<QueryService>;

pub fn routes(config: &mut web::ServiceConfig) {
    config.service(
        web::scope("/api")
            .wrap(from_fn(authorize))
            .service(web::resource("/status").get(status))
            .service(web::resource("/volume").get(volume))
            .service(web::resource("/properties").get(properties))
            .service(web::resource("/items").get(find_items))
            .service(web::resource("/item").get(item))
            .service(web::resource("/users").get(find_users))
            .service(web::resource("/user").get(user))
            .service(web::resource("/evaluation").get(evaluation))
            .service(web::resource("/query").post(query))
            .service(web::resource("/train").post(train))
            .service(web::resource("/rollback").post(rollback)),
    );
}

/// A browser adds Basic credentials by itself, also for another origin, so those are not taken.
async fn authorize(
    service: Service,
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse> {
    let header = request.headers().get(header::AUTHORIZATION);
    let key = header.and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    if !key.is_some_and(|key| admin::is_key(&service, key)) {
        let problem = "this needs the admin key, which `urec accesskey admin` prints";
        return Ok(request.error_response(Refusal::unauthorized(problem)));
    }
    Ok(next.call(request).await?.map_into_boxed_body())
}

fn reply(value: impl Serialize) -> Outcome {
    Ok(HttpResponse::Ok().json(value))
}

#[derive(Deserialize)]
struct Search {
    text: String,
}

#[derive(Deserialize)]
struct Named {
    id: String,
}

async fn status(service: Service) -> Outcome {
    reply(json!({
        "now": Time::utc(now()),
        "engine": service.deployment.status().await?,
        "trainer": service.trainer.as_ref().map(|trainer| json!({"isBusy": trainer.is_busy()})),
        "traffic": service.traffic(),
    }))
}

async fn volume(service: Service) -> Outcome {
    reply(service.deployment.volume().await?)
}

async fn properties(service: Service) -> Outcome {
    let served = service.deployment.served().await?;
    reply(Vec::from_iter(&service.deployment.item_directory(&served).await?.properties))
}

async fn find_items(service: Service, request: HttpRequest) -> Outcome {
    let (Search { text }, served) = (parameters(&request)?, service.deployment.served().await?);
    let directory = service.deployment.item_directory(&served).await?;
    reply(blocking(move || Outcome::Ok(directory.find(&text))).await?)
}

async fn item(service: Service, request: HttpRequest) -> Outcome {
    let (Named { id }, served) = (parameters(&request)?, service.deployment.served().await?);
    let sheet = served.item_sheet(&id.as_str().into()).await?;
    let problem = || format!("the model has no item {}", quoted(&id));
    reply(sheet.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, problem()))?)
}

async fn find_users(service: Service, request: HttpRequest) -> Outcome {
    let (Search { text }, served) = (parameters(&request)?, service.deployment.served().await?);
    reply(service.deployment.find_users(&served, text).await?)
}

async fn user(service: Service, request: HttpRequest) -> Outcome {
    let (Named { id }, served) = (parameters(&request)?, service.deployment.served().await?);
    let sheet = service.deployment.user_sheet(&served, id.as_str().into()).await?;
    let problem = || format!("the user {} has no events", quoted(&id));
    reply(sheet.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, problem()))?)
}

async fn evaluation(service: Service) -> Outcome {
    let deployment = service.deployment.clone();
    reply(blocking(move || Report::last(&deployment.backend().store, deployment.engine())).await?)
}

async fn query(service: Service, request: HttpRequest, payload: Payload) -> Outcome {
    let query = Query::from_json(Body::read(&request, payload).await?.text()?)?;
    reply(service.deployment.rehearse(&query).await?)
}

async fn train(service: Service) -> Outcome {
    admin::request_training(&service)?;
    reply(())
}

async fn rollback(service: Service, request: HttpRequest, payload: Payload) -> Outcome {
    let Named { id } = json::parse(Body::read(&request, payload).await?.text()?)?;
    let deployment = service.deployment.clone();
    let roll_back = move || {
        engine::rollback(deployment.backend(), deployment.engine(), Some(&id))?;
        deployment.reload()
    };
    reply(blocking(roll_back).await?)
}
