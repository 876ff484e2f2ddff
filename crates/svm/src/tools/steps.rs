//! Tools whose arguments become a stage body as they are.

use lockgate_core::{
    Clock, Result, arguments,
    build::{Broadcaster, Payload},
    family::StageContext,
    svm::Base64,
    tools::ToolOutput,
};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::Scope;
use crate::stage;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Message {
    /// The bytes to sign, in standard base64.
    message_base64: Base64,
    /// What the signature is for, shown to the reviewer.
    description: Option<String>,
    /// Its worth in dollars, for a guard's limits.
    usd_amount: Option<Value>,
}

pub async fn instructions(scope: &Scope<'_>, batch: &Value) -> Result<ToolOutput> {
    let names = [("instructions[0].", ""), ("instructions[0]", "instructions")];
    checked(scope, json!({ "kind": "instructions", "instructions": [batch] }), &names).await
}

pub async fn transaction(scope: &Scope<'_>, complete: &Value) -> Result<ToolOutput> {
    let names = [("transaction.", ""), ("transaction", "body")];
    checked(scope, json!({ "kind": "transaction", "transaction": complete }), &names).await
}

pub async fn message(scope: &Scope<'_>, given: &Value) -> Result<ToolOutput> {
    let mut members = arguments::given(given)?;
    // The SDK lets a plugin describe its message with these two. Neither is signed.
    members.retain(|name, _| name != "domain" && name != "kind");
    let Message { message_base64, description, usd_amount } = arguments::read(&members.into())?;
    let message = json!({ "payload": Payload::SvmMessage { message_base64 }, "description": description, "usd_amount": usd_amount });
    checked(scope, json!({ "message": message }), &[("message.payload.", ""), ("message.", "")])
        .await
}

/// Stages the body once here, where a refusal can still be put in the tool's own field names.
async fn checked(scope: &Scope<'_>, mut step: Value, names: &[(&str, &str)]) -> Result<ToolOutput> {
    step["cluster"] = json!(scope.network()?.cluster);
    let context = StageContext {
        wallet: scope.context.wallet.clone()?,
        // The real default is the App's. This one refuses least, and the step is staged again under that.
        default_broadcaster: Broadcaster::Venue,
        now: Clock::system().now(),
    };
    stage::stage(scope.svm, &step, context)
        .await
        .map_err(|error| arguments::renamed(error, names))?;
    Ok(ToolOutput { value: json!({}), step: Some(step) })
}
