//! What a table allows on EVM chains: contracts, selectors and spenders, in transactions and in typed data.

use std::collections::BTreeSet;

use alloy_primitives::{B256, hex};
use serde::Deserialize;
use serde_json::Value;

use super::{Allowed, PlannedStep, Verdict};
use crate::{
    Address, Chain, Whole,
    build::EvmTransaction,
    call::{APPROVE, TRANSFER},
    evidence::{Direction, Evidence, FindingCode},
};

/// Calls that give a right, each with the position of its spender. The argument after that is zero in a revocation.
const APPROVALS: [([u8; 4], usize); 5] = [
    (APPROVE, 0),
    (hex!("39509351"), 0), // increaseAllowance(address,uint256)
    (hex!("d73dd623"), 0), // increaseApproval(address,uint256)
    (hex!("a22cb465"), 0), // setApprovalForAll(address,bool)
    (hex!("87517c45"), 1), // Permit2's approve(address,address,uint160,uint48)
];

#[derive(Debug, Clone, PartialEq)]
pub struct EvmRules {
    pub chain_ids: BTreeSet<u64>,
    pub contracts: Allowed<Address>,
    pub selectors: Allowed<[u8; 4]>,
    pub spenders: Allowed<Address>,
}

impl EvmRules {
    pub(super) fn restricts_calls(&self) -> bool {
        !(self.contracts.is_any() && self.selectors.is_any() && self.spenders.is_any())
    }

    pub(super) fn check_call(&self, transaction: &EvmTransaction) -> Verdict {
        self.contracts.check(transaction.to, "contracts")?;
        self.selectors.check_start(&transaction.data, "selector")?;
        spender_in(&transaction.data).map_or(Ok(()), |spender| self.check_spender(spender))
    }

    /// `domain` is that of typed data in a Build, where each of its members is hashed.
    pub(super) fn check_domain(&self, domain: &Value, chain: Chain) -> Verdict {
        if let Some(id) = domain.get("chainId")
            && !Whole::deserialize(id).is_ok_and(|id| Chain::Evm(id.0) == chain)
        {
            return Err(format!("the message is for chain {id}, not for {chain}"));
        }
        match Address::deserialize(&domain["verifyingContract"]) {
            Ok(contract) => self.contracts.check(contract, "contracts"),
            Err(_) if !self.restricts_calls() => Ok(()),
            Err(_) => Err("the message names no verifyingContract".into()),
        }
    }

    pub(super) fn check_effects(&self, step: &PlannedStep, evidence: &Evidence) -> Verdict {
        let effects = evidence.effects(step.index);
        for right in effects.rights.iter().filter(|right| right.is_given()) {
            self.check_spender(right.spender)?;
            if step.is_message && !self.selectors.has(&APPROVE) {
                return Err("a permit counts as approve, which is not among its selectors".into());
            }
        }
        let sends = effects.changes.iter().any(|change| change.direction == Direction::Out);
        if step.is_message && sends && !self.selectors.has(&TRANSFER) {
            return Err("the message counts as transfer, which is not among its selectors".into());
        }
        if self.spenders.is_any() {
            return Ok(());
        }
        // What an allowed spender is told in a message of its own gives it nothing that it could not take.
        let targets = evidence.step(step.index).map_or(&[][..], |report| &report.targets);
        let hides_spenders = |code| match code {
            FindingCode::UnmeasuredAsset | FindingCode::UnmeasuredRight | FindingCode::Untraced => {
                true
            }
            FindingCode::UnmeteredMessage => !targets.iter().all(|one| self.spenders.has(one)),
            _ => false,
        };
        match step.findings(evidence).find(|finding| hides_spenders(finding.code)) {
            Some(finding) => {
                Err(format!("its spenders cannot be checked, given the finding {}", finding.code))
            }
            None => Ok(()),
        }
    }

    fn check_spender(&self, spender: Address) -> Verdict {
        self.spenders.check(spender, "spenders")
    }
}

/// Read as old contracts do: bytes that are missing are zero, and an address is the end of its word.
fn spender_in(data: &[u8]) -> Option<Address> {
    let (selector, arguments) = data.split_first_chunk()?;
    let (_, position) = APPROVALS.iter().find(|(approval, _)| approval == selector)?;
    let word = |at| B256::right_padding_from(arguments.chunks(32).nth(at).unwrap_or_default());
    let spender = alloy_primitives::Address::from_word(word(*position));
    // Approving nobody is how an NFT's approval is revoked.
    (!spender.is_zero() && !word(position + 1).is_zero()).then(|| spender.into())
}
