//! Tools whose arguments become a stage body as they are.

use lockgate_core::{
    Clock, Error, Result, Whole, arguments,
    build::{Broadcaster, Payload},
    family::StageContext,
    json,
    tools::{ToolOutput, ToolSpec},
};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::Scope;
use crate::stage;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Message {
    /// EIP-712: `{types, primaryType, domain, message}`, or its JSON text. Give this or `message`.
    typed_data: Option<Value>,
    /// EIP-191: text, or `0x` hex for those bytes.
    #[serde(alias = "non_typed_data")]
    message: Option<String>,
    /// What the signature is for, shown to the reviewer.
    description: Option<String>,
    /// By default the selected chain, or the server's only one. It is never taken from the typed data.
    chain_id: Option<Whole>,
    /// Its worth in dollars, for a guard's limits.
    usd_amount: Option<Value>,
}

pub fn transaction_spec() -> ToolSpec {
    let mut spec = ToolSpec::of::<stage::StageAction>(
        "evm_stage_tx",
        "Stages one transaction from the wallet. Nothing is signed until it is simulated and committed.",
    );
    let text = json!({ "type": "string" });
    let parts = json!({ "signature": text, "args": { "type": "array" }, "raw": text });
    spec.input_schema["properties"]["data"]["anyOf"] =
        json!([text, { "type": "object", "properties": parts }]);
    spec
}

pub fn transaction(scope: &Scope<'_>, given: &Value) -> Result<ToolOutput> {
    let mut action = Value::from(arguments::given(given)?);
    action["chain_id"] = scope.network(json::read_at("chain_id", &action["chain_id"])?)?.id.into();
    let names = [("actions[0].", ""), ("actions[0]", "body")];
    checked(scope, json!({ "actions": [action] }), &names)
}

pub fn message(scope: &Scope<'_>, given: &Value) -> Result<ToolOutput> {
    let mut members = arguments::given(given)?;
    // Published plugins describe a plain message with these two. Neither is signed.
    members.remove("request_kind");
    let domain = members.remove("domain").unwrap_or_default();
    let own_name =
        if members.contains_key("non_typed_data") { "non_typed_data" } else { "message" };
    let asked: Message = arguments::read_filled(&members.into())?;
    let payload = match (asked.typed_data, asked.message) {
        (Some(mut typed_data), None) => {
            arguments::quote_big_integers(&mut typed_data);
            Payload::EvmTypedData { typed_data }
        }
        (None, Some(message)) => Payload::EvmPersonal { message },
        _ => return Err(Error::invalid("typed_data", "give either typed_data or message")),
    };
    let named = asked.chain_id.or(json::read_at("domain.chain_id", &domain["chain_id"])?);
    let message = json!({
        "payload": payload,
        "description": asked.description,
        "usd_amount": asked.usd_amount,
        "chain_id": scope.network(named)?.id,
    });
    let names = [("message.payload.message", own_name), ("message.payload.", ""), ("message.", "")];
    checked(scope, json!({ "message": message }), &names)
}

/// Stages the body once here, where a refusal can still be put in the tool's own field names.
fn checked(scope: &Scope<'_>, step: Value, names: &[(&str, &str)]) -> Result<ToolOutput> {
    let context = StageContext {
        wallet: scope.context.wallet.clone()?,
        default_broadcaster: Broadcaster::Wallet,
        now: Clock::system().now(),
    };
    stage::stage(scope.evm, &step, context).map_err(|error| arguments::renamed(error, names))?;
    Ok(ToolOutput { value: json!({}), step: Some(step) })
}
