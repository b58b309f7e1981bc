//! The routes that stop or change a query server. Each needs the admin key.

use actix_web::HttpRequest;
use actix_web::http::{Method, StatusCode};
use actix_web::web::Data;
use subtle::ConstantTimeEq;

use super::QueryService;
use super::answers::{ACCEPTED, Text};
use super::http::{Outcome, Refusal, blocking, presented_key};
use super::route::{Key, Route};

pub fn routes() -> [Route; 3] {
    [
        Route::new(Method::POST, "/reload", reload)
            .named(
                "reload",
                "Load the serving model now, even if the server was started with another",
            )
            .refuses(StatusCode::SERVICE_UNAVAILABLE, "The model cannot be loaded."),
        Route::new(Method::POST, "/stop", stop)
            .named("stop", "Finish the requests under way, and exit"),
        Route::new(Method::POST, "/train", train)
            .named("train", "Start a training, and return without waiting for it")
            .refuses(StatusCode::NOT_FOUND, "The server was not started by `urec serve`."),
    ]
    .map(|route| route.needs(Key::Admin))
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

async fn reload(service: Data<QueryService>, request: HttpRequest) -> Outcome<Text> {
    authorize(&service, &request)?;
    blocking(move || service.deployment.reload()).await?;
    Text::of("Reloading...")
}

async fn stop(service: Data<QueryService>, request: HttpRequest) -> Outcome<Text> {
    authorize(&service, &request)?;
    service.stop.request();
    Text::of("Shutting down...")
}

async fn train(service: Data<QueryService>, request: HttpRequest) -> Outcome<Text<ACCEPTED>> {
    authorize(&service, &request)?;
    request_training(&service)?;
    Text::of("Training...")
}

pub fn request_training(service: &QueryService) -> Outcome<()> {
    let absent = || {
        Refusal::new(StatusCode::NOT_FOUND, "only `urec serve` trains on request; run `urec train`")
    };
    service.trainer.as_ref().ok_or_else(absent)?.request();
    Ok(())
}
