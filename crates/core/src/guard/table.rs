//! One guard table: the chains that it lists, and what it allows there.

use std::collections::BTreeSet;

use super::{Caps, EvmRules, PlannedStep, SvmRules, Verdict};
use crate::{
    Address, Chain,
    build::{BuildAction, Payload},
    evidence::{Evidence, FindingCode, Severity},
    svm::SvmAction,
};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Table {
    pub name: String,
    pub evm: Option<EvmRules>,
    pub svm: Option<SvmRules>,
    pub caps: Caps,
}

/// One axis of a table.
#[derive(Debug, Clone, PartialEq)]
pub enum Allowed<T> {
    Any,
    Only(BTreeSet<T>),
}

impl<T: Ord> Allowed<T> {
    pub(super) fn is_any(&self) -> bool {
        matches!(self, Self::Any)
    }

    pub(super) fn has(&self, item: &T) -> bool {
        match self {
            Self::Any => true,
            Self::Only(items) => items.contains(item),
        }
    }
}

impl Allowed<Address> {
    /// `axis` is a plural, such as `contracts`.
    pub(super) fn check(&self, address: Address, axis: &str) -> Verdict {
        if self.has(&address) { Ok(()) } else { Err(format!("{address} is not among its {axis}")) }
    }
}

impl<const N: usize> Allowed<[u8; N]> {
    /// Of the bytes that `data` starts with. `tag` is a singular, such as `selector`.
    pub(super) fn check_start(&self, data: &[u8], tag: &str) -> Verdict {
        match data.first_chunk() {
            _ if self.is_any() => Ok(()),
            Some(start) if self.has(start) => Ok(()),
            Some(start) => Err(format!(
                "{} is not among its {tag}s",
                alloy_primitives::hex::encode_prefixed(start)
            )),
            None => Err(format!("the data is too short to hold one of its {tag}s")),
        }
    }
}

impl Table {
    pub(super) fn lists(&self, chain: Chain) -> bool {
        match chain {
            Chain::Evm(id) => self.evm.as_ref().is_some_and(|evm| evm.chain_ids.contains(&id)),
            Chain::Svm(cluster) => self.svm.as_ref().is_some_and(|svm| svm.clusters.has(&cluster)),
        }
    }

    /// A table of caps alone applies everywhere, but opens no chain for its guard's other tables.
    pub(super) fn applies_on(&self, chain: Chain) -> bool {
        self.lists(chain) || (self.evm.is_none() && self.svm.is_none())
    }

    pub(super) fn check_planned(&self, step: &PlannedStep) -> Verdict {
        for action in step.actions {
            match (action, &self.evm, &self.svm) {
                (BuildAction::Evm(transaction), Some(evm), _) => evm.check_call(transaction)?,
                (BuildAction::Message(message), Some(evm), _) => {
                    if let Payload::EvmTypedData { typed_data } = &message.payload {
                        evm.check_domain(&typed_data["domain"], step.chain)?;
                    }
                }
                (BuildAction::Svm(SvmAction::Instruction { instruction, .. }), _, Some(svm)) => {
                    svm.check_instruction(&instruction.instruction)?;
                }
                (BuildAction::Svm(SvmAction::Transaction { transaction, .. }), _, Some(svm)) => {
                    transaction.calls().try_for_each(|one| svm.check_instruction(one))?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// A step that was not simulated has no effects and no findings.
    pub(super) fn check_measured(&self, step: &PlannedStep, evidence: &Evidence) -> Verdict {
        let restricts_calls = match (step.chain, &self.evm, &self.svm) {
            (Chain::Evm(_), Some(evm), _) => {
                evm.check_effects(step, evidence)?;
                evm.restricts_calls()
            }
            (Chain::Svm(_), _, Some(svm)) => {
                svm.check_effects(&evidence.effects(step.index))?;
                svm.restricts_calls()
            }
            _ => false,
        };
        if restricts_calls && is_unreadable_bytes(step, evidence) {
            return Err("the message is not readable text, so it could stand for any call".into());
        }
        Ok(())
    }
}

fn is_unreadable_bytes(step: &PlannedStep, evidence: &Evidence) -> bool {
    let is_plain = matches!(step.actions, [BuildAction::Message(message)]
        if !matches!(message.payload, Payload::EvmTypedData { .. }));
    is_plain
        && step.findings(evidence).any(|finding| {
            matches!(finding.code, FindingCode::OpaqueHash | FindingCode::UnmeteredMessage)
                && finding.severity > Severity::Info
        })
}
