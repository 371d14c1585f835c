//! Generates a JSON Schema from the grammar, in draft 7, which has the best editor support.

use serde_json::{Map, Value, json};

use super::{FLOW, KeySpec, MappingSpec, NameRule, Presence, ValueType};

pub fn build_json_schema() -> Value {
    let mut definitions = Definitions::default();
    let mut schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A browserflow flow or Tool",
    });
    let flow = definitions.build_mapping_schema(&FLOW);
    schema.as_object_mut().expect("the root schema is an object").extend(flow);
    schema["definitions"] = definitions.0.into();
    schema
}

#[derive(Default)]
struct Definitions(Map<String, Value>);

impl Definitions {
    fn build_type_schema(&mut self, value_type: &ValueType) -> Value {
        match value_type {
            ValueType::Expression | ValueType::Template | ValueType::Literal => json!({}),
            ValueType::ScalarTemplate | ValueType::ScalarLiteral => {
                json!({ "type": ["string", "number", "boolean"] })
            }
            ValueType::Name(name_rule) => build_name_schema(name_rule),
            ValueType::Boolean => json!({ "type": "boolean" }),
            ValueType::Integer(low, high) => {
                json!({ "type": "integer", "minimum": low, "maximum": high })
            }
            ValueType::Choice(choices) => json!({ "enum": choices }),
            ValueType::Null => json!({ "type": "null" }),
            ValueType::Mapping(mapping) => {
                // Insert a placeholder first, because the definition of a step is recursive.
                if !self.0.contains_key(mapping.id) {
                    self.0.insert(mapping.id.into(), Value::Null);
                    self.0[mapping.id] = self.build_mapping_schema(mapping).into();
                }
                json!({ "$ref": format!("#/definitions/{}", mapping.id) })
            }
            ValueType::ListOf(item) => {
                json!({ "type": "array", "items": self.build_type_schema(item) })
            }
            ValueType::MapOf(name_rule, member) => {
                let mut map = json!({ "type": "object", "additionalProperties": self.build_type_schema(member) });
                name_rule
                    .iter()
                    .for_each(|name_rule| map["propertyNames"] = build_name_schema(name_rule));
                map
            }
            ValueType::AnyOf(value_types) => {
                json!({ "anyOf": value_types.iter().map(|value_type| self.build_type_schema(value_type)).collect::<Value>() })
            }
        }
    }

    fn build_mapping_schema(&mut self, mapping: &MappingSpec) -> Map<String, Value> {
        let properties = mapping.iter_keys().map(|key| (key.name, self.build_property_schema(key)));
        let dependent = mapping.iter_keys().filter(|key| !key.required_siblings.is_empty());
        let dependencies: Value = dependent
            .map(|key| (key.name, json!({ "anyOf": build_required_schemas(key.required_siblings.iter().copied()) })))
            .collect();
        let mut schema = Map::new();
        schema.insert("type".into(), "object".into());
        schema.insert("properties".into(), properties.collect());
        schema.insert("additionalProperties".into(), false.into());
        schema.insert("required".into(), mapping.iter_key_names(Presence::Required).collect());
        schema.insert("dependencies".into(), dependencies);
        let mut alternatives =
            build_required_schemas(mapping.iter_key_names(Presence::Alternative));
        if !alternatives.is_empty() {
            if mapping.required_alternative.is_none() {
                alternatives.push(json!({ "not": { "anyOf": alternatives } }));
            }
            schema.insert("oneOf".into(), alternatives.into());
        }
        schema.retain(|_, value| *value != json!([]) && *value != json!({}));
        schema
    }

    fn build_property_schema(&mut self, key: &KeySpec) -> Value {
        let mut property = self.build_type_schema(&key.value_type);
        // Draft 7 ignores the sibling keywords of a `$ref`.
        if property.get("$ref").is_some() {
            property = json!({ "allOf": [property] });
        }
        property["description"] = key.description.into();
        property
    }
}

fn build_required_schemas(names: impl Iterator<Item = &'static str>) -> Vec<Value> {
    names.map(|name| json!({ "required": [name] })).collect()
}

fn build_name_schema(name_rule: &NameRule) -> Value {
    let letters = if name_rule.allows_uppercase { "A-Za-z_" } else { "a-z_" };
    json!({ "type": "string", "pattern": format!("^[{letters}][{letters}0-9]*$") })
}
