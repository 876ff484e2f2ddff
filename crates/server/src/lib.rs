//! The HTTP API. It reads requests and writes answers; every decision is the pipeline's or the store's.

mod access;
mod actions;
mod agent;
mod audit;
mod catalog;
mod changes;
mod connections;
mod descriptors;
mod envelope;
mod extract;
#[doc(hidden)]
pub mod flatten;
mod grants;
mod labels;
mod lifecycle;
mod mcp;
mod names;
mod open;
mod openapi;
mod operations;
mod page;
mod prometheus;
mod prompts;
mod rate_limit;
mod readiness;
mod schemas;
mod sessions;
mod sign_in;
mod spending;
mod tokens;
mod wallets;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::{
    Router,
    body::Bytes,
    http::{HeaderValue, Method, header},
    middleware,
    response::Response,
};
use lockgate_agent::Agent;
use lockgate_apps::Apps;
use lockgate_core::{Error, Family, Result, action::Action};
use lockgate_pipeline::Pipeline;
use lockgate_store::Credentials;
use tokio::net::TcpListener;
use tower_http::{
    catch_panic::CatchPanicLayer,
    cors::{AllowHeaders, CorsLayer},
};
use utoipa_axum::router::OpenApiRouter;

pub use connections::ConnectionLimits;
pub use rate_limit::RateLimits;
pub use schemas::BodySchema;
pub use sign_in::sign_in_url;

pub struct Config {
    pub cors_origins: Vec<String>,
    pub rates: RateLimits,
    /// Each configured family's own part of a stage body.
    pub stage_bodies: BTreeMap<Family, BodySchema>,
}

struct Api {
    agent: Arc<Agent>,
    apps: Arc<Apps>,
    pipeline: Arc<Pipeline>,
    credentials: Credentials,
    config: Config,
    openapi: Bytes,
    limiter: Option<rate_limit::Limiter>,
    readiness: readiness::Readiness,
}

type Routes = OpenApiRouter<Arc<Api>>;
type State = axum::extract::State<Arc<Api>>;

impl Api {
    fn with_link(&self, action: Action) -> Action {
        Action { review_url: Some(action.review_link(&self.apps.public_url)), ..action }
    }
}

/// The API as a service: limited, measured and able to leave a load balancer.
#[derive(Clone)]
pub struct Server {
    api: Arc<Api>,
    router: Router,
}

impl Server {
    pub fn new(
        apps: Arc<Apps>,
        agent: Arc<Agent>,
        credentials: Credentials,
        config: Config,
    ) -> Result<Self> {
        let (router, paths) = routes(&apps.public_url, &config).split_for_parts();
        let openapi = openapi::document(&paths, &config, &apps.public_url).to_string().into();
        let (pipeline, cors) = (Arc::clone(&apps.pipeline), cors(&config.cors_origins)?);
        let api = Arc::new(Api {
            limiter: config.rates.limiter(),
            readiness: readiness::Readiness::new(Arc::clone(&pipeline)),
            agent,
            apps,
            pipeline,
            credentials,
            config,
            openapi,
        });
        let router = router
            .layer(CatchPanicLayer::new())
            .layer(cors)
            .layer(middleware::from_fn(envelope::wrap))
            .layer(middleware::map_response_with_state(Arc::clone(&api), close_if_draining))
            .with_state(Arc::clone(&api));
        Ok(Self { api, router })
    }

    /// Runs until the pipeline stops and every request that has begun is answered.
    pub async fn serve(self, listener: TcpListener, limits: ConnectionLimits) {
        connections::serve("api", listener, self.router, limits, self.api.pipeline.stopped()).await;
    }

    /// Starts recording, which a process can do once. The future serves `/metrics` until the pipeline stops.
    pub fn serve_metrics(&self, listener: TcpListener) -> Result<impl Future<Output = ()> + use<>> {
        prometheus::serve(Arc::clone(&self.api), listener)
    }

    /// From now on `/ready` fails. Everything else is served as before.
    pub fn drain(&self) {
        self.api.readiness.drain();
    }
}

/// A client that keeps its connection then makes a new one, which a balancer sends elsewhere.
async fn close_if_draining(api: State, mut response: Response) -> Response {
    if api.readiness.is_draining() {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

fn routes(public_url: &str, config: &Config) -> Routes {
    Routes::new()
        .merge(open::routes())
        .merge(lifecycle::routes())
        .merge(descriptors::routes())
        .merge(catalog::routes())
        .merge(operations::routes())
        .merge(mcp::routes(public_url, &config.cors_origins))
        .merge(actions::routes())
        .merge(agent::routes())
        .merge(sessions::routes())
        .merge(tokens::routes())
        .merge(wallets::routes())
        .merge(grants::routes())
        .merge(changes::routes())
        .merge(audit::routes())
        .merge(page::routes())
        .merge(sign_in::routes())
        .merge(prompts::routes())
        .merge(labels::routes())
        .merge(names::routes())
        .merge(spending::routes())
}

fn cors(origins: &[String]) -> Result<CorsLayer> {
    let origins: Result<Vec<HeaderValue>, _> = origins.iter().map(|text| text.parse()).collect();
    Ok(CorsLayer::new()
        .allow_origin(origins.map_err(|error| Error::invalid("cors_origins", error))?)
        .allow_methods([Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE])
        // Clients add their own, such as Aomi's `X-Session-Id`. The origin is what is checked.
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([envelope::REQUEST_ID, header::RETRY_AFTER, mcp::SESSION_ID])
        .max_age(Duration::from_secs(600)))
}
