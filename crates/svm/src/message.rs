//! Messages. A Solana key signs a transaction and a message in the same way, so a message must not be one.

use std::ops::Range;

use lockgate_core::{
    Code, Error, Result,
    build::{BuildAction, MessageAction, MessageKind, Payload, Plan},
    evidence::{ChainReport, MeasuredStep, Measurement, PlainMessage, StepReport, step_number},
    family::StageContext,
    limits::check_text,
};
use serde::Deserialize;
use serde_json::Value;
use solana_message::VersionedMessage;
use utoipa::ToSchema;

use crate::{cluster::Network, limits};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = SvmStageMessage)]
pub struct StageMessage {
    /// Of kind `svm_message`.
    payload: Payload,
    description: Option<String>,
    pub cluster: Option<String>,
    /// For a guard's limits. A decimal number, as a JSON number or a string.
    pub usd_amount: Option<Value>,
}

impl StageMessage {
    pub fn stage(self, network: &Network, context: StageContext) -> Result<BuildAction> {
        let Payload::SvmMessage { message_base64 } = &self.payload else {
            return Err(Error::invalid(
                "message.payload.kind",
                "must be svm_message; stage a transaction with kind \"transaction\"",
            ));
        };
        let field = "message.payload.message_base64";
        match message_base64.0.as_slice() {
            [] => return Err(Error::invalid(field, "is empty")),
            bytes if bytes.len() > limits::MESSAGE_BYTES => {
                return Err(Code::TooLarge.at(
                    field,
                    format!("is {} bytes; the limit is {}", bytes.len(), limits::MESSAGE_BYTES),
                ));
            }
            bytes if may_be_a_transaction(bytes) => {
                return Err(Error::invalid(
                    field,
                    "these bytes read as a transaction message, and signing them would authorise it unseen; stage it as a transaction",
                ));
            }
            _ => {}
        }
        let description = self.description.unwrap_or_else(|| "Message".to_owned());
        check_text("message.description", &description)?;
        let (kind, signer, chain) = (MessageKind::Message, context.wallet, network.chain());
        Ok(BuildAction::Message(MessageAction {
            kind,
            signer,
            payload: self.payload,
            description,
            chain,
        }))
    }
}

/// A first byte from 128 up announces a version, perhaps one that we do not know. No text begins with one below 194.
fn may_be_a_transaction(bytes: &[u8]) -> bool {
    let parsed = wincode::deserialize::<VersionedMessage>(bytes);
    matches!(bytes.first(), Some(128..=193))
        || parsed.is_ok_and(|message| message.sanitize().is_ok() || message.serialize() == bytes)
}

pub async fn measure(network: &Network, plan: &Plan, steps: Range<usize>) -> Result<Measurement> {
    let chain = network.chain();
    let measured = |index: usize| {
        let Some(BuildAction::Message(MessageAction {
            payload: Payload::SvmMessage { message_base64 },
            ..
        })) = plan.actions.get(index)
        else {
            return Err(Code::Internal.because("a step is no Solana message"));
        };
        let step = step_number(index);
        let message = PlainMessage(&message_base64.0);
        let call = Some(message.call("message"));
        Ok(MeasuredStep {
            findings: message.findings(step, plan.wallet, false),
            ..MeasuredStep::new(StepReport { call, ..StepReport::new(step, chain) })
        })
    };
    let steps = steps.map(measured).collect::<Result<_>>()?;
    Ok(Measurement {
        batches: vec![],
        chains: vec![ChainReport::of_slot(chain, "none", network.slot().await?)],
        steps,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use solana_address::Address as Key;
    use solana_instruction::Instruction;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn every_transaction_message_is_caught_and_no_sentence_is(data: Vec<u8>, padding: Vec<u8>, sentence in "[A-Za-zé][ -~\n]{0,400}") {
            let (payer, instructions) = (Key::new_from_array([1; 32]), [Instruction { program_id: Key::default(), accounts: vec![], data }]);
            let legacy = solana_message::legacy::Message::new(&instructions, Some(&payer)).serialize();
            let v0 = solana_message::v0::Message::try_compile(&payer, &instructions, &[], Default::default()).unwrap().serialize();
            for bytes in [[legacy.clone(), padding].concat(), legacy, v0] {
                prop_assert!(may_be_a_transaction(&bytes));
            }
            prop_assert!(!may_be_a_transaction(sentence.as_bytes()));
        }
    }
}
