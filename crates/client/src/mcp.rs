//! `lockgate mcp`: a running server's MCP endpoint, for a client that speaks only stdio.

use anyhow::{Context, Result};
use lockgate_core::random_id;
use rmcp::{
    ErrorData, RoleClient, RoleServer, ServerHandler, ServiceError, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig,
    },
    service::{RequestContext, RunningService},
    transport::{
        StreamableHttpClientTransport, stdio,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use url::Url;

/// The token comes from LOCKGATE_TOKEN, since other users can read a process's arguments.
#[derive(clap::Args)]
pub struct Args {
    /// Where the server is
    #[arg(long, env = "LOCKGATE_URL")]
    url: Url,
    /// The App whose tools to serve
    #[arg(long)]
    app: Option<String>,
    /// The ids of the active skills, separated by commas
    #[arg(long)]
    skills: Option<String>,
    /// The wallet to use, where the token sees several
    #[arg(long)]
    wallet: Option<String>,
    /// The chain id or cluster of arguments that name none
    #[arg(long)]
    chain: Option<String>,
}

struct Bridge(RunningService<RoleClient, ()>);

pub async fn run(Args { mut url, app, skills, wallet, chain }: Args) -> Result<()> {
    let token = std::env::var("LOCKGATE_TOKEN").ok();
    let token = token.context("set LOCKGATE_TOKEN to a token with the scope mcp:pipeline")?;
    url.set_path(&format!("{}/v1/pipeline/mcp", url.path().trim_end_matches('/')));
    let session = Some(random_id("mcp"));
    let query = [
        ("app", app),
        ("skills", skills),
        ("wallet", wallet),
        ("chain", chain),
        ("session", session),
    ];
    url.query_pairs_mut()
        .extend_pairs(query.into_iter().filter_map(|(name, value)| Some((name, value?))));

    let config =
        StreamableHttpClientTransportConfig::with_uri(url.as_str()).auth_header(token.trim());
    let server = ().serve(StreamableHttpClientTransport::from_config(config)).await;
    let server = server.context("cannot use the server; check --url, --app and LOCKGATE_TOKEN")?;
    Bridge(server).serve(stdio()).await?.waiting().await?;
    Ok(())
}

fn passed_on(error: ServiceError) -> ErrorData {
    match error {
        ServiceError::McpError(error) => error,
        other => ErrorData::internal_error(format!("Lockgate gave no result: {other}"), None),
    }
}

impl ServerHandler for Bridge {
    fn get_info(&self) -> ServerConfig {
        let instructions = self.0.peer_info().and_then(|server| server.instructions.clone());
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("lockgate", env!("CARGO_PKG_VERSION")))
            .with_instructions(instructions.unwrap_or_default())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        self.0.list_all_tools().await.map(ListToolsResult::with_all_items).map_err(passed_on)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        // Its metadata belongs to the protocol version of this side.
        let call = CallToolRequestParams::new(request.name)
            .with_arguments(request.arguments.unwrap_or_default());
        let mut result = self.0.call_tool(call).await.map_err(passed_on)?;
        result.result_type = Some(rmcp::model::ResultType::COMPLETE);
        Ok(result.into())
    }
}
