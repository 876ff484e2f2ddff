//! JSON Schemas of request and response bodies, taken from the types that read and write them.

use lockgate_core::schema::merge;
use lockgate_pipeline::StageOptions;
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use crate::flatten::{REFERENCES, flatten, used_by};

/// A schema with all those that it refers to.
#[derive(Clone)]
pub struct BodySchema {
    pub(crate) root: Value,
    pub(crate) definitions: Map<String, Value>,
}

impl BodySchema {
    pub fn of<T: ToSchema>() -> Self {
        let mut definitions = vec![];
        T::schemas(&mut definitions);
        let definitions = definitions.into_iter().map(|(name, schema)| (name, json!(schema)));
        Self { root: json!(T::schema()), definitions: definitions.collect() }
    }

    /// A family's part of a stage body, together with the pipeline's.
    pub(crate) fn with_stage_options(&self) -> Self {
        self.with_fields_of::<StageOptions>()
    }

    pub(crate) fn with_fields_of<T: ToSchema>(&self) -> Self {
        let (mut whole, added) = (self.clone(), Self::of::<T>());
        whole.definitions.extend(added.definitions);
        if let Some(root) = whole.root.as_object_mut() {
            merge(root, &added.root);
        }
        whole
    }

    /// A document whose references point into its own `$defs`.
    pub(crate) fn standalone(mut self) -> Value {
        self.definitions.insert(String::new(), self.root);
        flatten(&mut self.definitions);
        let mut schema = self.definitions.remove("").unwrap_or_default();
        schema["$defs"] = used_by(&schema, &self.definitions).into();
        schema["$schema"] = json!("https://json-schema.org/draft/2020-12/schema");
        localise(&mut schema);
        schema
    }
}

fn localise(schema: &mut Value) {
    match schema {
        Value::String(text) if text.starts_with(REFERENCES) => {
            *text = text.replace(REFERENCES, "#/$defs/");
        }
        Value::Object(members) => members.values_mut().for_each(localise),
        Value::Array(items) => items.iter_mut().for_each(localise),
        _ => {}
    }
}
