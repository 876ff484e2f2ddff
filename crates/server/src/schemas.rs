//! JSON Schemas of request and response bodies, taken from the types that read and write them.

use std::collections::BTreeMap;

use lockgate_pipeline::StageOptions;
use serde_json::{Value, json};
use utoipa::{
    ToSchema,
    openapi::{AllOfBuilder, ObjectBuilder, RefOr, Schema, Type, schema::SchemaType},
};

/// A schema with all those that it refers to.
#[derive(Clone)]
pub struct BodySchema {
    pub(crate) root: RefOr<Schema>,
    pub(crate) definitions: BTreeMap<String, RefOr<Schema>>,
}

impl BodySchema {
    pub fn of<T: ToSchema>() -> Self {
        let mut definitions = vec![];
        T::schemas(&mut definitions);
        let mut definitions = definitions.into_iter().collect();
        allow_flattening(&mut definitions);
        Self { root: T::schema(), definitions }
    }

    /// A family's part of a stage body, together with the pipeline's.
    pub(crate) fn with_stage_options(&self) -> Self {
        self.with_fields_of::<StageOptions>()
    }

    pub(crate) fn with_fields_of<T: ToSchema>(&self) -> Self {
        let Self { root: options, mut definitions } = Self::of::<T>();
        definitions.extend(self.definitions.clone());
        let root = match (self.root.clone(), options) {
            // Under `allOf`, a closed object would refuse the options.
            (RefOr::T(Schema::Object(mut own)), RefOr::T(Schema::Object(options))) => {
                own.properties.extend(options.properties);
                own.into()
            }
            (own, options) => AllOfBuilder::new().item(own).item(options).into(),
        };
        Self { root, definitions }
    }

    /// A document whose references point into its own `$defs`.
    pub(crate) fn standalone(&self) -> Value {
        let mut schema = json!(self.root);
        schema["$schema"] = json!("https://json-schema.org/draft/2020-12/schema");
        schema["$defs"] = json!(self.definitions);
        localise(&mut schema);
        schema
    }
}

/// The derived schemas of two flattened fields refuse what we write.
pub(crate) fn allow_flattening(definitions: &mut BTreeMap<String, RefOr<Schema>>) {
    // A Build without evidence is an object, not `null`.
    if let Some(RefOr::T(Schema::AllOf(build))) = definitions.get_mut("Build") {
        for part in &mut build.items {
            if let RefOr::T(Schema::OneOf(evidence)) = part {
                let staged =
                    ObjectBuilder::new().schema_type(Type::String).enum_values(Some(["staged"]));
                evidence.items.push(ObjectBuilder::new().property("status", staged).into());
            }
        }
    }
    // A budget is a closed object, and answers add to it.
    if let Some(RefOr::T(Schema::Object(budget))) = definitions.get_mut("Budget") {
        let mut left = ObjectBuilder::new().schema_type(SchemaType::AnyValue).build();
        left.read_only = Some(true);
        budget.properties.insert("left".into(), Schema::Object(left).into());
    }
}

fn localise(schema: &mut Value) {
    match schema {
        Value::Object(members) => {
            if let Some(Value::String(target)) = members.get_mut("$ref") {
                *target = target.replace("#/components/schemas/", "#/$defs/");
            }
            members.values_mut().for_each(localise);
        }
        Value::Array(items) => items.iter_mut().for_each(localise),
        _ => {}
    }
}
