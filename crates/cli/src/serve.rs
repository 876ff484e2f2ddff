//! `lockgate serve`: the server, from a configuration file.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Result, ensure};
use lockgate_server::ConnectionLimits;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;

use crate::{
    logging::{self, LogFormat},
    options::Options,
    plugins,
    signals::Signals,
    signers, wiring,
};

/// For the store, nodes, plugins and everything else that is no caller's connection.
const OTHER_FILES: u64 = 2048;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,
    /// Listen here, whatever the file says
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// Log like this, whatever the file says
    #[arg(long, value_name = "FORMAT", env = "LOCKGATE_LOG_FORMAT")]
    log_format: Option<LogFormat>,
}

pub async fn run(Args { options, listen, log_format }: Args) -> Result<()> {
    let mut settings = options.settings()?;
    logging::start("info", log_format.unwrap_or(settings.log_format));
    ensure!(
        settings.evm.len() + settings.svm.len() > 0,
        "no chain is configured; add an [[evm]] or an [[svm]] table"
    );
    settings.expand_rpc_urls()?;
    settings.listen = listen.unwrap_or(settings.listen);
    plugins::keep_from_plugins(&settings, &options.config)?;
    // A core dump would hold keys.
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    let signers = signers::open(&settings.signer).await?;
    settings.connections = within_open_files(settings.connections);
    let (signals, drain) = (Signals::listen()?, Duration::from_secs(settings.drain_seconds.into()));
    let server = wiring::start(settings, signers).await?;
    let mut ready = json!({ "url": server.url });
    let mut text = format!("Lockgate is listening on {}", server.url);
    if let Some(url) = &server.metrics_url {
        ready["metricsUrl"] = json!(url);
        text += &format!("\nIts metrics are at {url}");
    }
    options.print(&ready, text)?;
    signals.stop(server, drain).await
}

/// Raises the limit on open files, which is often 1,024. Connections must not take the store's and the nodes'.
fn within_open_files(limits: ConnectionLimits) -> ConnectionLimits {
    let wanted = u64::from(limits.max()) + OTHER_FILES;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let current = current.unwrap_or(u64::MAX);
    let raised = wanted.min(maximum.unwrap_or(u64::MAX)).max(current);
    let is_raised = setrlimit(Resource::Nofile, Rlimit { current: Some(raised), maximum }).is_ok();
    let files = if is_raised { raised } else { current };
    if files >= wanted {
        return limits;
    }
    let connections = files.saturating_sub(OTHER_FILES).max(files / 2) as u32;
    tracing::warn!(files, connections, "too few open files are allowed for connections.max");
    limits.at_most(connections)
}
