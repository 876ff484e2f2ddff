//! `/metrics`, on an address of its own. Each crate counts through the `metrics` facade.
//!
//! A request's duration includes a long poll's wait, and simulations include those of commits and of sending. No label
//! holds anything that a caller chooses.

use std::{sync::Arc, time::Duration};

use axum::{Router, http::header, routing::get};
use lockgate_core::{Code, Result, action::ActionState};
use metrics::{counter, gauge};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tokio::{net::TcpListener, time::timeout};

use crate::{Api, ConnectionLimits, connections, readiness};

const SECONDS: [f64; 14] =
    [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0];
const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
const CONNECTIONS: u32 = 32;
/// The recorder keeps every sample until its upkeep, whether or not anyone scrapes.
const UPKEEP: Duration = Duration::from_secs(5);

/// Installs the process's one recorder. The future serves until the pipeline stops.
pub fn serve(api: Arc<Api>, listener: TcpListener) -> Result<impl Future<Output = ()>> {
    let recorder = PrometheusBuilder::new()
        .set_buckets(&SECONDS)
        .and_then(PrometheusBuilder::install_recorder)
        .map_err(|error| Code::Internal.because(format!("cannot record metrics: {error}")))?;
    start_at_zero(&api);
    let (pipeline, kept) = (Arc::clone(&api.pipeline), recorder.clone());
    let scrape =
        async move || ([(header::CONTENT_TYPE, CONTENT_TYPE)], text(&api, &recorder).await);
    let router = Router::new().route("/metrics", get(scrape));
    let limits = ConnectionLimits::default().at_most(CONNECTIONS);
    Ok(connections::serve("metrics", listener, router, limits, async move {
        while timeout(UPKEEP, pipeline.stopped()).await.is_err() {
            kept.run_upkeep();
        }
    }))
}

/// Prometheus sees no increase in a series that first appears at 1, and these are alerted on.
fn start_at_zero(api: &Api) {
    counter!("lockgate_store_errors_total").increment(0);
    for chain in api.pipeline.chains() {
        counter!("lockgate_actions_total", "chain" => chain.name(), "state" => ActionState::Failed.to_string())
            .increment(0);
    }
}

async fn text(api: &Api, recorder: &PrometheusHandle) -> String {
    let lag = async {
        let lag = timeout(readiness::DEADLINE, api.pipeline.follower_lag()).await;
        lag.ok().and_then(Result::ok).map_or(f64::NAN, |lag| lag.as_secs_f64())
    };
    let (lag, parts) = tokio::join!(lag, api.readiness.parts(None));
    gauge!("lockgate_follower_lag_seconds").set(lag);
    for (part, answers) in parts {
        gauge!("lockgate_ready", "part" => part.name.clone()).set(u8::from(answers));
    }
    recorder.render()
}
