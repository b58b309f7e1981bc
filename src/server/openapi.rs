//! The OpenAPI 3.1 description of a server, made from its routes and their types.

use std::collections::BTreeMap;

use actix_web::http::{Method, StatusCode};
use schemars::generate::SchemaSettings;
use schemars::transform::Transform;
use schemars::{Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::answers::{Content, Json, JsonOf};
use super::http::{Message, Outcome};
use super::route::{Api, Key, Operation, Route, SchemaOf, Success, all_routes};
use crate::base::schema::{properties, tidy};

type Object = Map<String, Value>;

pub fn route<S: Api>() -> Route {
    Route::new(Method::GET, "/openapi.json", describe::<S>).named("getOpenApi", "This description")
}

async fn describe<S: Api>() -> Outcome<Json<Object>> {
    let (mut writer, mut paths) = (Writer::new(), json!({}));
    for Route { operation, .. } in all_routes::<S>() {
        let method = operation.method.as_str().to_lowercase();
        paths[operation.path][method] = writer.operation(&operation);
    }
    let Writer { mut requests, mut replies, security_schemes } = writer;
    let schemas = [requests.take_definitions(true), replies.take_definitions(true)];
    let schemas = BTreeMap::from_iter(schemas.into_iter().flatten());
    let info = json!({"title": S::TITLE, "description": S::DESCRIPTION, "version": env!("CARGO_PKG_VERSION")});
    Json::of(&Object::from_iter([
        ("openapi".into(), "3.1.0".into()),
        ("info".into(), info),
        ("paths".into(), paths),
        ("components".into(), json!({"schemas": schemas, "securitySchemes": security_schemes})),
    ]))
}

/// Describes operations, and collects the components that they refer to.
struct Writer {
    requests: SchemaGenerator,
    replies: SchemaGenerator,
    security_schemes: Object,
}

impl Writer {
    fn new() -> Self {
        let mut settings = SchemaSettings::draft2020_12().with_transform(tidy());
        settings.definitions_path = "/components/schemas".into();
        Self {
            requests: settings.clone().for_deserialize().into(),
            replies: settings.for_serialize().into(),
            security_schemes: Object::new(),
        }
    }

    fn operation(&mut self, operation: &Operation) -> Value {
        let Operation { id, path, summary, key, parameters, body, success, refusals, .. } =
            operation;
        let parameters = parameters.iter().flat_map(|&object| parameters_of(object, path));
        let mut described = json!({
            "operationId": id,
            "summary": summary,
            "security": key.map(|key| self.security(key)).unwrap_or_default(),
            "parameters": Vec::from_iter(parameters),
            "responses": self.responses(success, refusals),
        });
        if let Some(body) = body {
            let content = content("application/json", body(&mut self.requests));
            described["requestBody"] = json!({"required": true, "content": content});
        }
        described
    }

    fn responses(&mut self, success: &Success, refusals: &[(StatusCode, String)]) -> Value {
        let answer = content(success.content_type, (success.schema)(&mut self.replies));
        let message = content(JsonOf::<Message>::TYPE, self.replies.subschema_for::<Message>());
        let refusals = refusals.iter().map(|(status, cause)| (status.as_u16(), &**cause, &message));
        let all = refusals.chain([(success.status, "Success.", &answer)]).map(
            |(status, cause, content)| (status, json!({"description": cause, "content": content})),
        );
        json!(BTreeMap::from_iter(all))
    }

    /// The ways to present the key, of which a request needs one.
    fn security(&mut self, key: Key) -> Vec<Value> {
        let (name, source) = match key {
            Key::Access | Key::OptionalAccess => ("accessKey", "`urec app show NAME` prints it."),
            Key::Admin => ("adminKey", "`urec accesskey admin` prints it."),
        };
        let as_user = format!("The key is the user name. {source}");
        let ways = [
            (
                "InUrl",
                json!({"type": "apiKey", "in": "query", "name": "accessKey", "description": source}),
            ),
            ("AsBearer", json!({"type": "http", "scheme": "bearer", "description": source})),
            ("AsUser", json!({"type": "http", "scheme": "basic", "description": as_user})),
        ];
        let requirements = ways.map(|(way, scheme)| {
            let name = format!("{name}{way}");
            self.security_schemes.insert(name.clone(), scheme);
            json!({name: []})
        });
        requirements.into_iter().chain((key == Key::OptionalAccess).then(|| json!({}))).collect()
    }
}

fn content(content_type: &str, mut schema: Schema) -> Value {
    tidy().transform(&mut schema);
    let media_type = content_type.split(';').next().unwrap_or_default();
    json!({media_type: {"schema": schema}})
}

/// A parameter for each of an object's keys.
fn parameters_of(object: SchemaOf, path: &str) -> Vec<Value> {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let mut object = object(&mut settings.into());
    tidy().transform(&mut object);
    let required = object.remove("required").unwrap_or_default();
    let parameter = |(name, schema): (&String, &mut Value)| {
        // An `Option` allows null, which a URL cannot hold.
        if let Some(kind) = schema.pointer_mut("/type/0").map(Value::take) {
            schema["type"] = kind;
        }
        json!({
            "name": name,
            "in": if path.contains(&format!("{{{name}}}")) { "path" } else { "query" },
            "required": required.as_array().is_some_and(|names| names.contains(&json!(name))),
            "description": schema.as_object_mut().and_then(|schema| schema.shift_remove("description")),
            "schema": schema,
        })
    };
    properties(&mut object).iter_mut().map(parameter).collect()
}
