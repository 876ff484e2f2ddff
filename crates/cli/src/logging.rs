//! The log, on standard error.

use lockgate_client::show::may_colour;
use serde::Deserialize;
use tracing_subscriber::{EnvFilter, filter::LevelFilter};

/// AWS's library logs what it signs requests with. MCP's service logs callers' messages, in lines that name no
/// request. The last keeps the span that names one.
const ALWAYS: &str = "aws_=off,rmcp::service=off,rmcp::transport::streamable_http_server=off,lockgate_server::access=error";

#[derive(Clone, Copy, Default, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// `LOCKGATE_LOG` replaces the `usual` directives.
pub fn start(usual: &str, format: LogFormat) {
    let asked = std::env::var("LOCKGATE_LOG").ok().filter(|asked| !asked.is_empty());
    let filter = EnvFilter::builder()
        .with_default_directive(LevelFilter::INFO.into())
        .parse_lossy(asked.as_deref().unwrap_or(usual));
    let filter = ALWAYS.split(',').flat_map(str::parse).fold(filter, EnvFilter::add_directive);
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    match format {
        LogFormat::Text => log.with_ansi(may_colour(&std::io::stderr())).init(),
        LogFormat::Json => log.json().flatten_event(true).with_span_list(false).init(),
    }
}
