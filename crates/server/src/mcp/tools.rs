//! An App's tools as one token sees them over MCP.

use std::sync::Arc;

use lockgate_apps::{Apps, Effect, Selection, ToolInfo};
use lockgate_core::{Caller, Error, Result, Whole, json, limits};
use lockgate_pipeline::{READ_SCOPES, Wait};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
    },
    service::RequestContext,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tracing::{Instrument, Span};

use super::instructions::{Instructions, READ_SKILLS};

const GET_ACTION: &str = "lockgate_get_action";

#[derive(Clone)]
pub struct Tools {
    apps: Arc<Apps>,
    caller: Caller,
    selection: Selection,
    instructions: String,
    /// The request's: the protocol's library calls us from a task of its own.
    span: Span,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ActionQuery {
    id: String,
    wait_ms: Option<Whole>,
}

impl Tools {
    pub fn new(apps: Arc<Apps>, caller: Caller, selection: Selection) -> Result<Self> {
        let app = apps.catalog.app(&caller, &selection.app)?;
        let instructions = Instructions::of(app, &selection.skills)?.text();
        Ok(Self { apps, caller, selection, instructions, span: Span::current() })
    }

    /// Only what the token's scopes let it call.
    fn list(&self) -> Result<Vec<Tool>> {
        let Self { apps, caller, selection, .. } = self;
        let app = apps.catalog.app(caller, &selection.app)?;
        let mut tools = apps.catalog.tools_for(caller, app, &selection.skills);
        tools.retain(|tool| ![GET_ACTION, READ_SKILLS].contains(&tool.name.as_str()));
        tools.extend(Instructions::of(app, &selection.skills)?.tool());
        tools.extend(caller.require_any(&READ_SCOPES).is_ok().then(get_action));
        Ok(tools.into_iter().map(described).collect())
    }

    async fn call(&self, name: &str, arguments: Value) -> Result<Value> {
        let Self { apps, caller, selection, .. } = self;
        if name == READ_SKILLS {
            let app = apps.catalog.app(caller, &selection.app)?;
            return Instructions::of(app, &selection.skills)?.read(&arguments);
        }
        let answer = if name == GET_ACTION {
            let ActionQuery { id, wait_ms } = json::read(&arguments)?;
            let wait = Wait { millis: wait_ms.map_or(0, |wait| wait.0), past_revision: None };
            apps.report(caller, selection, &id, wait).await?
        } else {
            apps.call(caller, selection, name, arguments).await?
        };
        // MCP's structured content is an object.
        Ok(if answer.value.is_object() { answer.value } else { json!({ "value": answer.value }) })
    }
}

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("lockgate", env!("CARGO_PKG_VERSION")))
            .with_instructions(&self.instructions)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.list().map_err(|error| ErrorData::invalid_request(error.message, None))?;
        Ok(ListToolsResult::with_all_items(tools))
    }

    /// A refusal is a result, so that the model can read it and do better.
    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let result = match self
            .call(&request.name, request.arguments.unwrap_or_default().into())
            .instrument(self.span.clone())
            .await
        {
            Ok(value) => CallToolResult::structured(value),
            Err(Error { code, message, .. }) => CallToolResult::structured_error(
                json!({ "error": { "code": code, "message": message } }),
            ),
        };
        Ok(result.into())
    }
}

fn get_action() -> ToolInfo {
    let wait = "Milliseconds to wait for it to change.";
    ToolInfo {
        name: GET_ACTION.to_owned(),
        description: "Tells how an Action stands or ended, with what the chain showed.".to_owned(),
        input_schema: json!({
            "type": "object",
            "properties": {
                "id": { "type": "string", "description": "The Action's id, from a commit." },
                "wait_ms": { "type": "integer", "minimum": 0, "maximum": limits::WAIT_MILLIS, "description": wait },
            },
            "required": ["id"],
        }),
        family: None,
        effect: Effect::Reads,
    }
}

fn described(tool: ToolInfo) -> Tool {
    let schema = tool.input_schema.as_object().cloned().unwrap_or_default();
    let hints = ToolAnnotations::new()
        .read_only(tool.effect == Effect::Reads)
        .destructive(matches!(tool.effect, Effect::Commits | Effect::Unknown));
    Tool::new(tool.name, tool.description, schema).with_annotations(hints)
}
