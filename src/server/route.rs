//! A route is declared once, for the router and for the OpenAPI description.

use actix_web::http::{Method, StatusCode, header};
use actix_web::{FromRequest, Handler, Resource, Responder, ResponseError, guard, web};
use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator};

use super::answers::{Answer, Content};
use super::http::{Outcome, Refusal};
use super::monitoring::{self, Monitored};
use super::openapi;
use crate::base::limits::BODY_BYTES;

/// One of the servers.
pub trait Api: Monitored + Sized {
    const TITLE: &str;
    const DESCRIPTION: &str;

    /// Its own routes, the busiest first.
    fn routes() -> Vec<Route>;

    /// Adds routes that are no part of the API, and so are not described.
    fn mount_undescribed(_: &mut web::ServiceConfig) {}
}

/// Gives the schema of one type.
pub type SchemaOf = fn(&mut SchemaGenerator) -> Schema;

/// The key that a route asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Key {
    Access,
    /// Only some requests need an access key.
    OptionalAccess,
    Admin,
}

/// What a route takes and gives.
pub struct Operation {
    /// What a generated client calls it.
    pub id: &'static str,
    pub method: Method,
    /// A parameter in braces matches any text, slashes too.
    pub path: &'static str,
    pub summary: &'static str,
    pub key: Option<Key>,
    /// Objects whose keys are the parameters in the path and after it.
    pub parameters: Vec<SchemaOf>,
    pub body: Option<SchemaOf>,
    pub success: Success,
    pub refusals: Vec<(StatusCode, String)>,
}

/// The reply to a request that is carried out.
pub struct Success {
    pub status: u16,
    pub content_type: &'static str,
    pub schema: SchemaOf,
}

/// An operation, with the code that carries it out.
pub struct Route {
    pub operation: Operation,
    handler: actix_web::Route,
}

impl Route {
    /// The handler's type says what it answers with.
    pub fn new<H, A, C: Content, const STATUS: u16>(
        method: Method,
        path: &'static str,
        handler: H,
    ) -> Self
    where
        H: Handler<A, Output = Outcome<Answer<C, STATUS>>>,
        A: FromRequest + 'static,
    {
        let operation = Operation {
            id: "",
            method: method.clone(),
            path,
            summary: "",
            key: None,
            parameters: Vec::new(),
            body: None,
            success: Success { status: STATUS, content_type: C::TYPE, schema: C::schema },
            refusals: Vec::new(),
        };
        // Some health checkers ask with HEAD.
        let route = match method {
            Method::GET => web::route().guard(guard::Any(guard::Get()).or(guard::Head())),
            _ => web::method(method),
        };
        Self { operation, handler: route.to(handler) }
    }

    /// Gives the operation its id, and a line that says what it does.
    pub fn named(mut self, id: &'static str, summary: &'static str) -> Self {
        (self.operation.id, self.operation.summary) = (id, summary);
        self
    }

    /// The handler checks this key.
    pub fn needs(mut self, key: Key) -> Self {
        self.operation.key = Some(key);
        self.refuses(StatusCode::UNAUTHORIZED, "The key is missing, or does not allow this.")
            .checks_input()
    }

    /// The handler reads its parameters as a `T`.
    pub fn parameters<T: JsonSchema>(mut self) -> Self {
        self.operation.parameters.push(T::json_schema);
        self.checks_input()
    }

    /// The handler reads its body as a `T`.
    pub fn body<T: JsonSchema>(mut self) -> Self {
        self.operation.body = Some(SchemaGenerator::subschema_for::<T>);
        self.refuses(StatusCode::PAYLOAD_TOO_LARGE, format!("The body is over {BODY_BYTES} bytes."))
            .checks_input()
    }

    /// The handler may answer with this status. A later cause replaces an earlier one.
    pub fn refuses(mut self, status: StatusCode, cause: impl Into<String>) -> Self {
        self.operation.refusals.push((status, cause.into()));
        self
    }

    fn checks_input(self) -> Self {
        self.refuses(StatusCode::BAD_REQUEST, "The request is not valid. The message says where.")
    }
}

/// A server's own routes, and those that both servers have.
pub fn all_routes<S: Api>() -> impl Iterator<Item = Route> {
    S::routes().into_iter().chain(monitoring::routes::<S>()).chain([openapi::route::<S>()])
}

/// Adds all of a server's routes to the router.
pub fn mount<S: Api>(config: &mut web::ServiceConfig) {
    let mut by_path = IndexMap::<_, Vec<_>>::new();
    for route in all_routes::<S>() {
        by_path.entry(route.operation.path).or_default().push(route);
    }
    for (path, routes) in by_path {
        config.service(resource(path, routes));
    }
    S::mount_undescribed(config);
}

/// The routes that share a path. The resource's name is what metrics and logs call them.
fn resource(path: &'static str, routes: Vec<Route>) -> Resource {
    let methods = routes.iter().map(|route| route.operation.method.as_str());
    let allowed = Vec::from_iter(methods).join(", ");
    let refuse = move || {
        let problem = format!("{path} takes only {allowed}");
        let refusal = Refusal::new(StatusCode::METHOD_NOT_ALLOWED, problem).error_response();
        std::future::ready(refusal.customize().insert_header((header::ALLOW, &*allowed)))
    };
    let pattern = path.replace('}', ":.+}");
    let resource = web::resource(pattern).name(path).default_service(web::to(refuse));
    routes.into_iter().fold(resource, |resource, route| resource.route(route.handler))
}
