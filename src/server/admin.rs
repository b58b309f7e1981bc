//! The routes that stop or change a query server. Each needs the admin key.

use actix_web::http::StatusCode;
use actix_web::web::{self, Data};
use actix_web::{HttpRequest, HttpResponse};
use subtle::ConstantTimeEq;

use super::QueryService;
use super::http::{Outcome, Refusal, blocking, presented_key};

pub fn routes(config: &mut web::ServiceConfig) {
    config
        .service(web::resource("/reload").post(reload))
        .service(web::resource("/stop").post(stop))
        .service(web::resource("/train").post(train));
}

pub fn is_key(service: &QueryService, key: &str) -> bool {
    key.as_bytes().ct_eq(service.admin_key.as_bytes()).into()
}

fn authorize(service: &QueryService, request: &HttpRequest) -> Outcome<()> {
    if is_key(service, &presented_key(request)?) {
        return Ok(());
    }
    Err(Refusal::unauthorized(
        "this needs the admin key, which `urec accesskey admin` prints, as ?accessKey= or a bearer token",
    ))
}

fn text(status: StatusCode, text: &'static str) -> Outcome {
    Ok(HttpResponse::build(status).content_type("text/plain; charset=utf-8").body(text))
}

async fn reload(service: Data<QueryService>, request: HttpRequest) -> Outcome {
    authorize(&service, &request)?;
    blocking(move || service.deployment.reload()).await?;
    text(StatusCode::OK, "Reloading...")
}

async fn stop(service: Data<QueryService>, request: HttpRequest) -> Outcome {
    authorize(&service, &request)?;
    service.stop.request();
    text(StatusCode::OK, "Shutting down...")
}

async fn train(service: Data<QueryService>, request: HttpRequest) -> Outcome {
    authorize(&service, &request)?;
    request_training(&service)?;
    text(StatusCode::ACCEPTED, "Training...")
}

pub fn request_training(service: &QueryService) -> Outcome<()> {
    let absent = || {
        Refusal::new(StatusCode::NOT_FOUND, "only `urec serve` trains on request; run `urec train`")
    };
    service.trainer.as_ref().ok_or_else(absent)?.request();
    Ok(())
}
