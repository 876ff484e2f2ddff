//! How a Build's steps reach the chain, and what the chain will hold them to.

use std::ops::Range;

use alloy_primitives::I256;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Report, step_number};
use crate::{Address, Amount, Asset, Chain, Family, build::Plan, svm::Floor};

/// What takes a wallet's calls to the chain.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Carrier {
    /// One transaction for each step.
    PlainKey,
    /// One transaction from the wallet to itself.
    Eip7702,
    /// One `wallet_sendCalls`, if the key holder's wallet can do that.
    Eip5792,
    /// One user operation, through a bundler.
    Erc4337,
    /// One Safe transaction, proposed to the Safe's owners.
    Safe,
    /// One Safe transaction, run by our key as the Safe's module.
    SafeModule,
}

/// What a Build asks for in place of the wallet's usual [`Carrier`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Preference {
    PlainKey,
    Eip7702,
    /// Sponsored if the chain has a paymaster, and otherwise paid by the wallet.
    Erc4337,
    /// ERC-4337, and only with a paymaster.
    Sponsored,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ExecutionReport {
    pub kind: Carrier,
    /// Every step lands, or none does.
    pub atomic: bool,
    /// The chain itself undoes a step whose amounts are worse than were reviewed.
    pub enforced: bool,
}

/// Who has a part in getting a batch onto the chain.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Carriage {
    pub kind: Carrier,
    /// Whose signature it takes: the wallet's, or for a Safe that of our key.
    pub key: Address,
    /// Who pays its fee. Absent where a paymaster does, or whoever executes a Safe's transaction.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub payer: Option<Address>,
}

/// Steps that land as one, within bounds. The first of them has the gas and the fees of the whole.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Batch {
    #[serde(flatten)]
    pub carriage: Carriage,
    #[serde(flatten)]
    pub chain: Chain,
    /// Both count from 1.
    pub first_step: u32,
    pub last_step: u32,
    pub bounds: Vec<Bound>,
    /// The wallet may have given a right earlier that no bound covers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_miss_old_rights: bool,
    /// On Solana, the bounds as amounts for the accounts of this simulation. They are set anew before signing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub floors: Vec<Floor>,
}

/// What the chain requires of one value, between the start and the end of a batch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Bound {
    pub rule: BoundRule,
    pub account: Address,
    pub asset: Asset,
    #[serde(flatten)]
    pub value: Bounded,
    /// In base units. A loss is negative.
    #[schema(value_type = String)]
    pub expected: I256,
    pub slack: Amount,
}

/// In the order of the assertion contract's numbers for them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum BoundRule {
    /// It changes by at least `expected - slack`.
    Floor,
    /// The same, less what the last `floor` before it came out better.
    Share,
    /// It changes by at most `expected + slack`.
    Ceiling,
    /// It ends at `expected + slack` or below.
    Cap,
    /// It ends at `expected`.
    Exact,
}

/// Which of an asset's values for the account.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "of", rename_all = "snake_case")]
pub enum Bounded {
    /// Of an ERC-721 collection, how many it has.
    Balance,
    /// Of one ERC-1155 token.
    Units {
        id: Amount,
    },
    /// Of one ERC-721 token, as a number.
    Owner {
        id: Amount,
    },
    Allowance {
        spender: Address,
    },
    Permit2Allowance {
        spender: Address,
    },
    /// What it owes to the market that is the asset.
    Debt,
}

impl Carrier {
    /// We send all of an Action's steps as one.
    pub fn is_our_batch(self) -> bool {
        !matches!(self, Self::PlainKey | Self::Eip5792)
    }
}

impl std::fmt::Display for Carrier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Batch {
    pub fn new(carriage: Carriage, chain: Chain, steps: &Range<usize>, bounds: Vec<Bound>) -> Self {
        let (first_step, last_step) = (step_number(steps.start), step_number(steps.end) - 1);
        Self {
            carriage,
            chain,
            first_step,
            last_step,
            bounds,
            may_miss_old_rights: false,
            floors: vec![],
        }
    }

    pub fn steps(&self) -> Range<usize> {
        (self.first_step as usize).saturating_sub(1)..self.last_step as usize
    }

    /// Whether a later simulation has kept all that was reviewed of it.
    pub fn is_kept_in(&self, later: &Self) -> bool {
        (self.carriage, self.steps(), &self.bounds)
            == (later.carriage, later.steps(), &later.bounds)
    }
}

impl Report {
    /// The batch that holds the step at `index`.
    pub fn batch_of(&self, index: usize) -> Option<&Batch> {
        self.batches.iter().find(|batch| batch.steps().contains(&index))
    }

    /// Of the batch in which we would send the step at `index`.
    pub fn carriage_of(&self, index: usize) -> Option<Carriage> {
        self.batch_of(index).map(|batch| batch.carriage).filter(|batch| batch.kind.is_our_batch())
    }

    /// Of the steps that ran. A key holder's wallet may lack EIP-5792, so that batch promises nothing.
    pub(super) fn execution_of(&self, plan: &Plan) -> ExecutionReport {
        let ran = Vec::from_iter(self.steps.iter().map(|step| step.step as usize - 1));
        let batch = |index: &usize| {
            self.batch_of(*index).filter(|batch| batch.carriage.kind != Carrier::Eip5792)
        };
        // Those programs do the same whenever they run.
        let is_plain_solana = |index: usize| {
            let actions = plan.actions_by_step().nth(index).unwrap_or_default();
            let calls = Vec::from_iter(actions.iter().flat_map(|action| action.calls()));
            plan.chain_family == Family::Svm
                && !calls.is_empty()
                && calls.iter().all(|call| crate::svm::is_plain_program(call.target))
        };
        let is_enforced = |index: &usize| {
            batch(index).is_some_and(|batch| !batch.bounds.is_empty()) || is_plain_solana(*index)
        };
        let (first, has_passed) =
            (ran.iter().find_map(batch), self.steps.iter().all(|step| step.success));
        ExecutionReport {
            kind: first.map_or(Carrier::PlainKey, |batch| batch.carriage.kind),
            atomic: has_passed
                && (ran.len() == 1 || first.is_some_and(|batch| batch.steps().len() == ran.len())),
            enforced: has_passed && ran.iter().all(is_enforced),
        }
    }
}
