//! Budgets for loans, against plain sums.

use proptest::{collection::vec, prelude::*};
use serde_json::json;

use crate::{
    Asset, Chain,
    build::{Broadcaster, BuildAction, EvmTransaction, Plan},
    evidence::{Debt, DebtKind, Effects, Right, TokenLabel},
    fixtures::*,
    policy::{Cost, Grant, Mode, Policy},
};

const OWED: Asset = Asset::Token(address(1));

#[test]
fn a_credit_delegation_costs_the_debt_that_it_allows() {
    let right = Right { borrows: Some(OWED), asset: Asset::Token(address(2)), ..allowance(0, 5) };
    assert_eq!(Cost::from(&right), Cost::Debt { asset: OWED, market: address(2) });
}

proptest! {
    #![proptest_config(seeded())]

    /// The budget is for the asset (1), or for one of its two markets.
    #[test]
    fn loans_add_up_over_markets_and_nothing_else_pays_for_them(
        changes in vec((any::<bool>(), 2..4_u8, 1..60_u64), 1..4), named in 1..4_u8, is_for_debt: bool,
    ) {
        let debt = |&(borrows, market, amount): &(bool, u8, u64)| Debt {
            kind: if borrows { DebtKind::Borrow } else { DebtKind::Repay },
            asset: OWED,
            amount: amount.into(),
            owed: amount.into(),
            market: address(market),
            label: TokenLabel::default(),
            chain: Chain::Evm(1),
            step: 1,
        };
        let step = EvmTransaction { broadcaster: Broadcaster::Hosted, ..transaction(0) };
        let plan = Plan { actions: vec![BuildAction::Evm(step)], ..plan(0) };
        let effects = Effects { debts: changes.iter().map(debt).collect(), ..Effects::default() };
        let kind = if is_for_debt { "debt" } else { "spend" };
        let budget = json!({ "chain": 1, "asset": address(named), "kind": kind, "perCommit": "100" });
        let terms = json!({ "expiresAt": NOW + 1, "chains": [1], "budgets": [budget] });
        let grant = Grant { id: "grt".into(), terms: serde_json::from_value(terms).unwrap(), charged: Default::default() };
        let policy = Policy { grants: vec![grant], ..Mode::Auto.into() };

        let loans = changes.iter().filter(|(borrows, ..)| *borrows);
        let is_covered = loans.clone().all(|(_, market, _)| is_for_debt && [1, *market].contains(&named))
            && loans.map(|(.., amount)| amount).sum::<u64>() <= 100;
        prop_assert_eq!(policy.decide(&plan, &evidence(&plan, effects), &caller(), NOW).is_ok(), is_covered);
        let cost = Cost::from(&debt(&changes[0]));
        prop_assert_eq!(cost.to_string().parse(), Ok(cost));
    }
}
