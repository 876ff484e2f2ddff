//! The calls of an enforced EVM batch: its steps, between two calls of the assertion contract.
//!
//! They are never sent apart. The funds would then move, and only the check would revert.

use alloy_primitives::{U256, address, keccak256};
use alloy_sol_types::{SolCall, sol};

use crate::{
    Address, Amount, Asset,
    build::{BuildAction, Plan},
    call::PERMIT2,
    evidence::{Batch, Bound, Bounded},
    submission::EvmCall,
};

/// Where `crates/evm/contracts/Assertions.sol` is, on every chain.
pub const ASSERTIONS: alloy_primitives::Address =
    address!("0xE7757c9E1F4C1cf27944bcFCd159d8c4f46e5C02");

sol! {
    interface Assertions {
        error OutOfBounds(address asset);
        error Unreadable(address asset);
        error PastDeadline();
        function begin(bytes terms);
        function end(bytes terms);
    }
    interface Held {
        function balanceOf(address account);
        function balanceOf(address account, uint256 id);
        function ownerOf(uint256 id);
        function allowance(address account, address spender);
        function allowance(address account, address token, address spender);
        function borrowBalanceOf(address account);
    }
}

impl Batch {
    /// Tells it from every other batch, of this Build or another.
    pub fn name(&self, plan: &Plan) -> u64 {
        let hash = keccak256(format!("{} {}", plan.id, self.first_step));
        // Small enough for any reader of JSON.
        U256::from_be_bytes(hash.0).wrapping_to::<u64>() >> 16
    }

    /// `None` unless its steps and bounds are all of EVM. A change of the wallet's delegate makes no call.
    pub fn calls(&self, plan: &Plan) -> Option<Vec<EvmCall>> {
        if plan.delegate.is_some() {
            return Some(vec![]);
        }
        let deadline = plan.deadline(self.steps()).map_or(0, |deadline| deadline.0);
        let [begin, end] = around(self.name(plan), deadline, &self.bounds)?;
        let steps = plan.actions.get(self.steps())?.iter().map(|action| match action {
            BuildAction::Evm(step) => {
                Some(EvmCall { to: step.to, value: step.value, data: step.data.clone() })
            }
            _ => None,
        });
        [Some(begin)].into_iter().chain(steps).chain([Some(end)]).collect()
    }
}

/// The first and the last call of a batch. The contract's source has the layout of its terms.
pub fn around(name: u64, deadline: u64, bounds: &[Bound]) -> Option<[EvmCall; 2]> {
    let mut terms = [name.to_be_bytes(), deadline.to_be_bytes()].concat();
    for bound in bounds {
        let (asked, question) = bound.question()?;
        terms.extend([bound.rule as u8, question.len().try_into().ok()?]);
        terms.extend(asked);
        terms.extend(bound.expected.to_be_bytes::<32>());
        terms.extend(bound.slack.0.to_be_bytes::<32>());
        terms.extend(question);
    }
    let begin = Assertions::beginCall { terms: terms.clone().into() }.abi_encode();
    let end = Assertions::endCall { terms: terms.into() }.abi_encode();
    let call =
        |data: Vec<u8>| EvmCall { to: ASSERTIONS.into(), value: Amount::ZERO, data: data.into() };
    Some([begin, end].map(call))
}

impl Bound {
    /// Which contract tells its value, and the calldata that asks.
    pub fn question(&self) -> Option<(alloy_primitives::Address, Vec<u8>)> {
        let account = self.account.evm()?;
        let token = match self.asset {
            Asset::Native => return Some((Default::default(), account.to_vec())),
            Asset::Token(Address::Evm(token)) if !token.is_zero() => token,
            Asset::Token(_) => return None,
        };
        let question = match self.value {
            Bounded::Balance => Held::balanceOf_0Call { account }.abi_encode(),
            Bounded::Units { id } => Held::balanceOf_1Call { account, id: id.0 }.abi_encode(),
            Bounded::Owner { id } => Held::ownerOfCall { id: id.0 }.abi_encode(),
            Bounded::Debt => Held::borrowBalanceOfCall { account }.abi_encode(),
            Bounded::Allowance { spender } => {
                Held::allowance_0Call { account, spender: spender.evm()? }.abi_encode()
            }
            Bounded::Permit2Allowance { spender } => {
                let question = Held::allowance_1Call { account, token, spender: spender.evm()? };
                return Some((PERMIT2, question.abi_encode()));
            }
        };
        Some((token, question))
    }
}
