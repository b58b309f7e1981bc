//! What a route can answer with. The type gives the status, the content type and the schema.

use std::marker::PhantomData;

use actix_web::body::BoxBody;
use actix_web::http::{StatusCode, header};
use actix_web::{HttpRequest, HttpResponse, Responder};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;

use super::http::Outcome;
use crate::store;

pub const CREATED: u16 = 201;
pub const ACCEPTED: u16 = 202;

pub type Json<T, const STATUS: u16 = 200> = Answer<JsonOf<T>, STATUS>;
pub type Text<const STATUS: u16 = 200> = Answer<PlainText, STATUS>;
pub type Page = Answer<Html, 200>;

/// The reply to a request that was carried out.
pub struct Answer<C, const STATUS: u16>(String, PhantomData<fn() -> C>);

/// A kind of body.
pub trait Content: 'static {
    const TYPE: &str;

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<String>()
    }
}

pub struct JsonOf<T>(PhantomData<T>);
pub struct PlainText;
pub struct Html;

impl<T: JsonSchema + 'static> Content for JsonOf<T> {
    const TYPE: &str = "application/json";

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

impl Content for PlainText {
    const TYPE: &str = "text/plain; charset=utf-8";
}

impl Content for Html {
    const TYPE: &str = "text/html; charset=utf-8";
}

impl<T: Serialize, const STATUS: u16> Json<T, STATUS> {
    /// Fails only for what was damaged in the store.
    pub fn of(value: &T) -> Outcome<Self> {
        Ok(Self(serde_json::to_string(value).map_err(store::Error::from)?, PhantomData))
    }
}

impl<const STATUS: u16> Text<STATUS> {
    pub fn of(text: impl Into<String>) -> Outcome<Self> {
        Ok(Self(text.into(), PhantomData))
    }
}

impl Page {
    pub fn of(html: String) -> Outcome<Self> {
        Ok(Self(html, PhantomData))
    }
}

impl<C: Content, const STATUS: u16> Responder for Answer<C, STATUS> {
    type Body = BoxBody;

    fn respond_to(self, _: &HttpRequest) -> HttpResponse {
        let status = StatusCode::from_u16(STATUS).expect("a route's status is valid");
        let content_type = const { header::HeaderValue::from_static(C::TYPE) };
        HttpResponse::build(status).insert_header((header::CONTENT_TYPE, content_type)).body(self.0)
    }
}
