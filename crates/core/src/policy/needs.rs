//! What a Build asks of a grant.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{BudgetKind, Cost, Spend, fee_cap};
use crate::{
    Address, Amount, Asset, ChainName,
    build::{BuildAction, Plan},
    evidence::Evidence,
    price::Usd,
};

/// For an owner who wants to allow what was refused.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Needs {
    pub chains: Vec<ChainName>,
    /// Null where every step is plain.
    pub targets: Option<BTreeSet<Address>>,
    pub recipients: BTreeSet<Address>,
    pub spenders: BTreeSet<Address>,
    pub costs: Vec<NeededCost>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct NeededCost {
    pub chain: ChainName,
    pub asset: Asset,
    pub kind: BudgetKind,
    /// In base units, with the fee cap.
    pub amount: Amount,
    pub usd: Option<Usd>,
}

impl Spend {
    /// Each Action reserves for itself, so their peaks add up, and so do their dollars.
    pub(super) fn of_build(plan: &Plan, evidence: &Evidence) -> Self {
        let mut whole = Self::default();
        for (steps, step) in plan.step_groups() {
            let effects = Vec::from_iter(steps.clone().map(|index| evidence.effects(index)));
            let mut spend = Self::peak(plan.wallet, &effects);
            for index in steps {
                spend.add(step.chain, Asset::Native, fee_cap(plan.wallet, evidence, index));
            }
            for ((chain, cost), amount) in spend.with_dollars(&evidence.report.prices).0 {
                whole.add(chain, cost, amount);
            }
        }
        whole
    }
}

impl Needs {
    pub fn of(plan: &Plan, evidence: &Evidence) -> Self {
        let report = &evidence.report;
        let chains = BTreeSet::from_iter(plan.steps().iter().map(|step| step.chain));
        let mut calls = plan.actions.iter().flat_map(BuildAction::calls);
        let called = report.steps.iter().flat_map(|step| step.targets.iter().copied());
        let spenders = report.rights.iter().filter(|right| right.is_given());
        let cost = |((chain, cost), amount)| {
            let (asset, kind) = match cost {
                Cost::Asset(asset) => (asset, BudgetKind::Spend),
                Cost::Debt { asset, .. } => (asset, BudgetKind::Debt),
                Cost::Dollars(_) => return None,
            };
            let usd = report.prices.value(chain, asset, amount).ok();
            Some(NeededCost { chain: chain.into(), asset, kind, amount, usd })
        };
        Self {
            chains: chains.into_iter().map(ChainName::from).collect(),
            targets: calls.any(|call| call.plain_asset.is_none()).then(|| called.collect()),
            recipients: super::judge::recipients(plan, evidence)
                .into_iter()
                .map(|(account, _)| account)
                .collect(),
            spenders: spenders.map(|right| right.spender).collect(),
            costs: Spend::of_build(plan, evidence).0.into_iter().filter_map(cost).collect(),
        }
    }
}
