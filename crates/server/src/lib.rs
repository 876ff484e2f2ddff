//! The HTTP API. It reads requests and writes answers; every decision is the pipeline's or the store's.

mod actions;
mod agent;
mod audit;
mod catalog;
mod descriptors;
mod envelope;
mod extract;
mod grants;
mod labels;
mod lifecycle;
mod mcp;
mod open;
mod openapi;
mod operations;
mod page;
mod prompts;
mod schemas;
mod sessions;
mod sign_in;
mod tokens;
mod wallets;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::{
    Router,
    body::Bytes,
    http::{HeaderValue, Method, header},
    middleware,
};
use lockgate_agent::Agent;
use lockgate_apps::Apps;
use lockgate_core::{Code, Error, Family, Result, action::Action};
use lockgate_pipeline::Pipeline;
use tower_http::{catch_panic::CatchPanicLayer, cors::CorsLayer};
use utoipa_axum::router::OpenApiRouter;

pub use schemas::BodySchema;
pub use sign_in::sign_in_url;

pub struct Config {
    pub cors_origins: Vec<String>,
    /// Each configured family's own part of a stage body.
    pub stage_bodies: BTreeMap<Family, BodySchema>,
}

struct Api {
    agent: Arc<Agent>,
    apps: Arc<Apps>,
    pipeline: Arc<Pipeline>,
    config: Config,
    openapi: Bytes,
}

type Routes = OpenApiRouter<Arc<Api>>;
type State = axum::extract::State<Arc<Api>>;

impl Api {
    fn with_link(&self, action: Action) -> Action {
        Action { review_url: Some(action.review_link(&self.apps.public_url)), ..action }
    }
}

pub fn router(apps: Arc<Apps>, agent: Arc<Agent>, config: Config) -> Result<Router> {
    let (router, paths) = Routes::new()
        .merge(open::routes())
        .merge(lifecycle::routes())
        .merge(descriptors::routes())
        .merge(catalog::routes())
        .merge(operations::routes())
        .merge(mcp::routes())
        .merge(actions::routes())
        .merge(agent::routes())
        .merge(sessions::routes())
        .merge(tokens::routes())
        .merge(wallets::routes())
        .merge(grants::routes())
        .merge(audit::routes())
        .merge(page::routes())
        .merge(sign_in::routes())
        .merge(prompts::routes())
        .merge(labels::routes())
        .split_for_parts();
    let openapi = openapi::document(paths, &config, &apps.public_url).to_json();
    let openapi = openapi.map_err(|error| Code::Internal.because(error.to_string()))?.into();
    let pipeline = Arc::clone(&apps.pipeline);
    Ok(router
        .layer(CatchPanicLayer::new())
        .layer(cors(&config.cors_origins)?)
        .layer(middleware::from_fn(envelope::wrap))
        .with_state(Arc::new(Api { agent, apps, pipeline, config, openapi })))
}

fn cors(origins: &[String]) -> Result<CorsLayer> {
    let origins: Result<Vec<HeaderValue>, _> = origins.iter().map(|text| text.parse()).collect();
    let headers = [
        header::AUTHORIZATION,
        header::CONTENT_TYPE,
        extract::IDEMPOTENCY_KEY,
        agent::LAST_EVENT_ID,
    ];
    Ok(CorsLayer::new()
        .allow_origin(origins.map_err(|error| Error::invalid("cors_origins", error))?)
        .allow_methods([Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE])
        .allow_headers([headers, mcp::HEADERS].concat())
        .expose_headers([envelope::REQUEST_ID, header::RETRY_AFTER, mcp::SESSION_ID])
        .max_age(Duration::from_secs(600)))
}
