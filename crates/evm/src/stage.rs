//! Validates a stage body and fixes each action's sender, chain and broadcaster.

use lockgate_core::{
    Address, Amount, Chain, Code, Error, Result, Timestamp, Whole,
    build::{
        ActionNote, Broadcaster, BuildAction, EvmTransaction, MessageAction, MessageKind, Payload,
        Staged,
    },
    family::StageContext,
    json, limits,
};
use serde::Deserialize;
use serde_json::Value;
use utoipa::{
    ToSchema,
    openapi::{ArrayBuilder, ObjectBuilder, Type, schema::SchemaType},
};

use crate::{
    Evm,
    abi::{self, Calldata},
    message, tools,
};

/// The EVM part of a `stage` or `build` request: either `actions` or `message`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = EvmStageBody)]
pub struct StageBody {
    /// Run in this order. The sender is always the account's wallet.
    #[schema(min_items = 1, max_items = 64)]
    actions: Option<Vec<StageAction>>,
    message: Option<StageMessage>,
}

/// Something for the wallet to sign, in place of `actions`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = EvmStageMessage)]
struct StageMessage {
    payload: Payload,
    description: Option<String>,
    /// May be left out when the server has one chain. It is never taken from the typed data.
    chain_id: Option<Whole>,
    /// For a guard's limits. A decimal number, as a JSON number or a string.
    usd_amount: Option<Value>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = EvmStageAction)]
pub struct StageAction {
    /// The contract or the recipient.
    to: Address,
    /// The calldata: `"0x…"`, `{raw}`, `{encode:{signature,args}}` or `{signature,args,raw}`.
    data: Option<Value>,
    /// Wei to send, as a decimal string.
    value: Option<Amount>,
    /// Left out or 0, simulation chooses one.
    gas_limit: Option<Whole>,
    /// Another name for `gas_limit`.
    gas: Option<Whole>,
    /// May be left out when the server has one chain.
    chain_id: Option<Whole>,
    /// What it does, shown to the reviewer.
    description: Option<String>,
    /// A tag such as `swap`.
    kind: Option<String>,
    /// The name of the protocol that it calls.
    protocol: Option<String>,
    /// The Build expires no later than this, in Unix seconds.
    expires_at: Option<Whole>,
    /// Who submits it: `wallet` or `hosted`. Left out, the wallet's policy decides.
    broadcaster: Option<Broadcaster>,
    /// The caller's own id of the plan that it is part of.
    routed_plan_id: Option<String>,
    /// Its worth in dollars, for a guard's limits: a decimal number, as a JSON number or a string.
    usd_amount: Option<Value>,
    #[schema(schema_with = abi_schema)]
    abi: Option<Vec<Value>>,
}

fn abi_schema() -> ArrayBuilder {
    let item =
        ObjectBuilder::new().schema_type(SchemaType::from_iter([Type::String, Type::Object]));
    let list = ArrayBuilder::new().schema_type(SchemaType::from_iter([Type::Array, Type::Null]));
    list.items(item)
        .description(Some("JSON ABI items or signature lines, to decode the call and its errors."))
}

/// Above this, a time is in milliseconds.
const YEAR_5000: u64 = 95_617_584_000;

pub fn stage(evm: &Evm, body: &Value, context: StageContext) -> Result<Staged> {
    if let Some(count) =
        body["actions"].as_array().map(Vec::len).filter(|count| *count > limits::ACTIONS)
    {
        return Err(Code::TooLarge
            .at("actions", format!("has {count} actions; the limit is {}", limits::ACTIONS)));
    }
    for (index, action) in body["actions"].as_array().into_iter().flatten().enumerate() {
        abi::check_count(&format!("actions[{index}].data"), &action["data"])?;
        let lacks_target =
            action["to"].is_null() || matches!(action["to"].as_str(), Some("" | "0x"));
        if lacks_target && !action["data"].is_null() {
            let cause = "is missing, which makes this a contract deployment; Lockgate does not deploy contracts, so name the contract to call";
            return Err(Error::invalid(format!("actions[{index}].to"), cause));
        }
    }
    let actions = match json::read(body)? {
        StageBody { actions: Some(actions), message: None } => actions,
        StageBody { actions: None, message: Some(message) } => {
            let notes = vec![ActionNote::claiming("message", message.usd_amount.as_ref())?];
            return Ok(Staged { actions: vec![message.staged(evm, context)?], notes });
        }
        _ => return Err(Error::invalid("actions", "give either actions or message")),
    };
    if actions.is_empty() {
        return Err(Error::invalid("actions", "is empty; give at least one action"));
    }
    let staged =
        actions.into_iter().enumerate().map(|(index, action)| action.staged(evm, index, context));
    let (actions, notes) = staged.collect::<Result<_>>()?;
    Ok(Staged { actions, notes })
}

/// The chain that a request names, or the only one that there is.
pub fn chain_id(evm: &Evm, field: &str, named: Option<Whole>) -> Result<u64> {
    match (named, evm.networks.keys().collect::<Vec<_>>().as_slice()) {
        (Some(Whole(id)), _) => evm
            .network(Chain::Evm(id))
            .map(|_| id)
            .map_err(|error| error.code.at(field, error.message)),
        (None, [only]) => Ok(**only),
        (None, _) => Err(Error::invalid(field, format!("is required, as {}", evm.on_offer()))),
    }
}

impl StageMessage {
    fn staged(self, evm: &Evm, context: StageContext) -> Result<BuildAction> {
        let description = self.description.unwrap_or_else(|| "Sign a message".to_owned());
        limits::check_text("message.description", &description)?;
        Ok(BuildAction::Message(MessageAction {
            kind: MessageKind::Message,
            signer: context.wallet,
            payload: message::normalised("message.payload", self.payload)?,
            description,
            chain: Chain::Evm(chain_id(evm, "message.chain_id", self.chain_id)?),
        }))
    }
}

impl StageAction {
    fn staged(
        self,
        evm: &Evm,
        index: usize,
        context: StageContext,
    ) -> Result<(BuildAction, ActionNote)> {
        let field = |name: &str| format!("actions[{index}].{name}");
        let texts = [
            ("description", &self.description),
            ("kind", &self.kind),
            ("protocol", &self.protocol),
            ("routed_plan_id", &self.routed_plan_id),
        ];
        for (name, text) in texts {
            limits::check_text(field(name), text.as_deref().unwrap_or_default())?;
        }
        tools::address(&field("to"), self.to)?;
        let broadcaster = self.broadcaster.unwrap_or(context.default_broadcaster);
        if broadcaster == Broadcaster::Venue {
            return Err(Code::BroadcasterConflict.at(
                field("broadcaster"),
                "an EVM transaction cannot go to a venue; use \"wallet\"",
            ));
        }
        let expires_at = self.expires_at.map(|time| Timestamp(time.0));
        match expires_at {
            Some(time) if time <= context.now => {
                return Err(Error::invalid(
                    field("expires_at"),
                    format!("{time} has passed; it is now {} in Unix seconds", context.now),
                ));
            }
            Some(time) if time.0 > YEAR_5000 => {
                return Err(Error::invalid(
                    field("expires_at"),
                    "looks like milliseconds; give Unix seconds",
                ));
            }
            _ => {}
        }
        let gas = match [self.gas_limit, self.gas].map(|gas| gas.filter(|gas| gas.0 > 0)) {
            [Some(limit), Some(gas)] if limit != gas => {
                return Err(Error::invalid(field("gas"), "differs from gas_limit; give one"));
            }
            [limit, gas] => limit.or(gas),
        };
        let calldata = Calldata::read(&field("data"), self.data.as_ref())?;
        let note = ActionNote {
            abi: abi::signatures(&field("abi"), &self.abi.unwrap_or_default(), &calldata)?,
            routed_plan_id: self.routed_plan_id,
            ..ActionNote::claiming(&format!("actions[{index}]"), self.usd_amount.as_ref())?
        };
        let default_kind = if calldata.bytes.is_empty() { "transfer" } else { "contract_call" };
        let transaction = EvmTransaction {
            chain_id: chain_id(evm, &field("chain_id"), self.chain_id)?,
            from: context.wallet,
            to: self.to,
            data: calldata.bytes,
            value: self.value.unwrap_or_default(),
            gas: gas.map(|gas| gas.0.into()),
            label: self.description.unwrap_or_else(|| format!("Transaction {}", index + 1)),
            kind: self.kind.unwrap_or_else(|| default_kind.to_owned()),
            protocol: self.protocol,
            expires_at,
            broadcaster,
        };
        Ok((BuildAction::Evm(transaction), note))
    }
}
