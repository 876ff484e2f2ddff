//! The messages that a grant lets the signer sign.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{Grant, Rule, denial::Breaches};
use crate::{
    Address, Error, Family, Result, Whole,
    build::{BuildAction, Payload, Plan},
    evidence::{Evidence, Finding, FindingCode, step_number},
    json::or_default,
    limits, text,
};

/// Typed data, by `verifyingContract` and `primaryType`; or plain messages, by `startsWith`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MessageRule {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verifying_contract: Option<Address>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub primary_type: Option<String>,
    /// The domain's chain, for a venue whose domain is not the chain that it serves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chain_id: Option<Whole>,
    /// The text that an EIP-191 or a Solana message begins with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub starts_with: Option<String>,
    /// Sign it even if what it allows cannot be decoded, and so is outside the budgets.
    #[serde(default, deserialize_with = "or_default")]
    pub unmetered: bool,
}

impl MessageRule {
    pub(super) fn validate(&self, index: usize, family: Family) -> Result<()> {
        let at = |field| format!("messages[{index}].{field}");
        for (field, text) in
            [("primaryType", &self.primary_type), ("startsWith", &self.starts_with)]
        {
            limits::check_text(at(field), text.as_deref().unwrap_or_default())?;
        }
        let (field, cause) =
            match (self.verifying_contract, &self.primary_type, self.starts_with.as_deref()) {
                (.., Some(_)) if self.chain_id.is_some() => {
                    ("chainId", "is for typed data, and not for startsWith")
                }
                (None, None, Some("")) => ("startsWith", "is empty, and would allow any message"),
                (None, None, Some(_)) if !self.unmetered => (
                    "unmetered",
                    "must be true with startsWith: no budget can count a plain message",
                ),
                (None, None, Some(_)) => return Ok(()),
                (_, _, Some(_)) => ("startsWith", "is for plain messages; give it its own entry"),
                _ if family != Family::Evm => {
                    ("startsWith", "is required, as a Solana wallet signs no typed data")
                }
                (Some(Address::Evm(_)), Some(_), _) => return Ok(()),
                (Some(Address::Evm(_)), None, _) => {
                    ("primaryType", "is required with verifyingContract")
                }
                _ => ("verifyingContract", "must be an EVM address, unless startsWith is given"),
            };
        Err(Error::invalid(at(field), cause))
    }

    fn names(&self, payload: &Payload) -> bool {
        match (payload, &self.starts_with) {
            (Payload::EvmTypedData { typed_data }, None) => {
                let own = self.verifying_contract.zip(self.primary_type.as_deref());
                own.is_some()
                    && own == contract_and_type(typed_data)
                    && self.chain_id.is_none_or(|id| typed_data["domain"]["chainId"] == id.0)
            }
            (_, Some(start)) => {
                payload.plain_bytes().is_some_and(|bytes| bytes.starts_with(start.as_bytes()))
            }
            _ => false,
        }
    }
}

/// Staging has normalised the typed data, so these fields are the ones that are hashed.
fn contract_and_type(typed_data: &Value) -> Option<(Address, &str)> {
    let contract = Address::deserialize(&typed_data["domain"]["verifyingContract"]).ok()?;
    Some((contract, typed_data["primaryType"].as_str()?))
}

fn unmetered(evidence: &Evidence, index: usize) -> Option<&Finding> {
    let is_it = |one: &&Finding| {
        (one.code, one.step) == (FindingCode::UnmeteredMessage, Some(step_number(index)))
    };
    evidence.report.findings.iter().find(is_it)
}

/// Typed data that is not understood, or a permit whose witness says what the wallet gets for it.
pub(super) fn may_be_order(payload: &Payload, evidence: &Evidence, index: usize) -> bool {
    let Payload::EvmTypedData { typed_data } = payload else { return false };
    let has_witness =
        typed_data["primaryType"].as_str().is_some_and(|name| name.contains("Witness"));
    has_witness || unmetered(evidence, index).is_some()
}

fn described(payload: &Payload) -> String {
    let Payload::EvmTypedData { typed_data } = payload else {
        let bytes = payload.plain_bytes().unwrap_or_default();
        return format!("the message {}", text::quoted(&String::from_utf8_lossy(&bytes)));
    };
    match contract_and_type(typed_data) {
        Some((contract, name)) => format!("the {name} message for {contract}"),
        None => "typed data without a verifyingContract".to_owned(),
    }
}

impl Grant {
    /// Whether an entry names this message with its domain's chain.
    pub(super) fn names_domain(&self, actions: &[BuildAction]) -> bool {
        let [BuildAction::Message(message)] = actions else { return false };
        self.terms
            .messages
            .iter()
            .any(|rule| rule.chain_id.is_some() && rule.names(&message.payload))
    }

    pub(super) fn check_messages(&self, plan: &Plan, evidence: &Evidence, broken: &mut Breaches) {
        for (index, actions) in plan.actions_by_step().enumerate() {
            let [BuildAction::Message(message)] = actions else { continue };
            let (payload, rules) = (&message.payload, self.terms.messages.iter().enumerate());
            let naming = rules.filter(|(_, rule)| rule.names(payload));
            let Some((entry, rule)) = naming.max_by_key(|(_, rule)| rule.unmetered) else {
                let cause = format!("{} is not among its messages", described(payload));
                broken.add(Rule::Messages, cause);
                continue;
            };
            let finding = unmetered(evidence, index);
            let is_for_any_chain = matches!(
                payload,
                Payload::EvmTypedData { typed_data } if typed_data["domain"]["chainId"].is_null()
            );
            let cause = match finding {
                _ if rule.unmetered => continue,
                Some(finding) => &finding.message,
                None if is_for_any_chain => "It has no chainId, so it may be good on other chains.",
                None => continue,
            };
            broken.add(
                Rule::Unmetered(entry),
                format!(
                    "no budget can count {}. {}",
                    described(payload),
                    cause.trim_end_matches('.')
                ),
            );
        }
    }
}
