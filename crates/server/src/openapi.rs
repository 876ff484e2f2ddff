//! The OpenAPI document: the routes' own entries, and what holds for all of them.

use lockgate_apps::OperationsBody;
use utoipa::openapi::{
    Content, Info, OneOfBuilder, OpenApi, Ref, ResponseBuilder, Schema, Server,
    schema::AnyOfBuilder,
    security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme},
};

use crate::{BodySchema, Config, envelope::ErrorEnvelope, schemas::allow_flattening};

pub fn document(mut document: OpenApi, config: &Config, public_url: &str) -> OpenApi {
    document.info = Info::new("Lockgate", env!("CARGO_PKG_VERSION"));
    document.servers = Some(vec![Server::new(public_url)]);
    document.security = Some(vec![SecurityRequirement::new("token", [""; 0])]);

    let components = document.components.get_or_insert_default();
    components
        .add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    allow_flattening(&mut components.schemas);
    let mut stage_request = OneOfBuilder::new();
    for body in config.stage_bodies.values().map(BodySchema::with_stage_options) {
        components.schemas.extend(body.definitions);
        stage_request = stage_request.item(body.root);
    }
    components.schemas.insert("StageRequest".into(), stage_request.into());
    let operations = BodySchema::of::<OperationsBody>().with_stage_options();
    components.schemas.extend(operations.definitions);
    let build_request =
        AnyOfBuilder::new().item(Ref::from_schema_name("StageRequest")).item(operations.root);
    components
        .schemas
        .insert("OperationsOrStageRequest".into(), Schema::AnyOf(build_request.build()).into());
    let envelope = BodySchema::of::<ErrorEnvelope>();
    components.schemas.extend(envelope.definitions);
    components.schemas.insert("ErrorEnvelope".into(), envelope.root);

    let refusal = ResponseBuilder::new()
        .description("A refusal or a failure")
        .content("application/json", Content::new(Some(Ref::from_schema_name("ErrorEnvelope"))))
        .build();
    for item in document.paths.paths.values_mut() {
        for operation in
            [&mut item.get, &mut item.post, &mut item.put, &mut item.patch, &mut item.delete]
                .into_iter()
                .flatten()
        {
            operation.responses.responses.insert("default".into(), refusal.clone().into());
        }
    }
    document
}
