//! The JSON Schema of engine.json.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::{Value, json};

use super::raw::{Algorithm, AlgorithmName, COMMENT, Engine};
use crate::base::schema::{properties, tidy};

/// The schema of engine.json, given that of a scenario. It is in draft 7, which most editors read.
pub fn schema(scenario: fn(&mut SchemaGenerator) -> Schema) -> Schema {
    let mut settings = SchemaSettings::draft07().with_transform(tidy());
    settings.transforms.push(Box::new(RecursiveTransform(allow_comment)));
    let mut generator = settings.into_generator();
    let (scenario, algorithms) = (scenario(&mut generator), params_by_name(&mut generator));
    generator.subschema_for::<Algorithm>();
    generator.definitions_mut()["Algorithm"]["allOf"] = algorithms.into();
    generator.definitions_mut().insert("Scenario".into(), scenario.into());
    let mut schema = generator.into_root_schema_for::<Engine>();
    properties(&mut schema)["scenarios"]["additionalProperties"] =
        json!({"$ref": "#/definitions/Scenario"});
    schema
}

/// For each name of an algorithm, what an entry of that name must have as its params.
fn params_by_name(generator: &mut SchemaGenerator) -> Vec<Value> {
    let names = AlgorithmName::json_schema(generator).to_value();
    let names = names["oneOf"].as_array().into_iter().flatten().map(|variant| &variant["const"]);
    let condition = |name: &Value| {
        let algorithm = AlgorithmName::deserialize(name).expect("the schema lists the names");
        let mut params = algorithm.params_schema(generator);
        let is_required = ["required", "anyOf"].into_iter().any(|key| params.get(key).is_some());
        if !is_required {
            params.insert("type".into(), json!(["object", "null"]));
        }
        json!({
            "if": {"properties": {"name": {"const": name}}},
            "then": {"properties": {"params": params}, "required": Vec::from_iter(is_required.then_some("params"))},
        })
    };
    names.map(condition).collect()
}

fn allow_comment(schema: &mut Schema) {
    if schema.get("additionalProperties").is_some() {
        properties(schema).insert(COMMENT.into(), json!({"description": "Has no effect."}));
    }
}
