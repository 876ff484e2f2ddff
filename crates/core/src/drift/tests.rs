use super::{DifferenceKind::*, *};
use crate::evidence::{Debt, DebtKind, Position, PositionKind, Size};
use crate::fixtures::{self, WALLET, address, allowance, change, swap};
use proptest::prelude::*;

fn worse_kinds(expected: &Effects, actual: &Effects) -> Vec<DifferenceKind> {
    compare(WALLET, expected, actual, 50)
        .iter()
        .map(|difference| difference.kind)
        .filter(|kind| kind.is_worse())
        .collect()
}

fn payment(shares: &[(u8, i64)]) -> Effects {
    let mut changes = vec![change(WALLET, 1, -shares.iter().map(|(_, share)| share).sum::<i64>())];
    changes.extend(shares.iter().map(|(payee, share)| change(address(*payee), 1, *share)));
    Effects { changes, ..Default::default() }
}

#[test]
fn a_payment_may_not_change_hands() {
    assert_eq!(worse_kinds(&payment(&[(7, 1000)]), &payment(&[(7, 999), (8, 1)])), [NewRecipient]);
    assert_eq!(
        worse_kinds(&payment(&[(7, 990), (8, 10)]), &payment(&[(7, 10), (8, 990)])),
        [RecipientGetsLess]
    );
    assert_eq!(worse_kinds(&payment(&[(7, 1000)]), &payment(&[(7, 900)])), []);
}

#[test]
fn only_a_raised_or_unrevoked_allowance_is_drift() {
    let rights =
        |before, after| Effects { rights: vec![allowance(before, after)], ..Default::default() };
    assert_eq!(worse_kinds(&Effects::default(), &rights(0, 1)), [NewSpender]);
    assert_eq!(worse_kinds(&rights(0, 100), &rights(0, 200)), [HigherApproval]);
    assert_eq!(worse_kinds(&rights(100, 0), &rights(100, 100)), [NewSpender]);
    assert_eq!(worse_kinds(&rights(100, 0), &rights(100, 20)), []);
    assert_eq!(worse_kinds(&rights(100, 100), &rights(0, 100)), []);
}

#[test]
fn a_mint_may_get_another_id_but_a_purchase_may_not() {
    let nft = |id: u64, source| {
        let (standard, token_id) = (Some(Standard::Erc721), Some(id.into()));
        let gain = BalanceChange {
            standard,
            token_id,
            counterparty: Some(address(source)),
            ..change(WALLET, 1, 1)
        };
        Effects { changes: vec![gain], ..Default::default() }
    };
    assert_eq!(worse_kinds(&nft(5, 0), &nft(6, 0)), []);
    assert_eq!(worse_kinds(&nft(5, 9), &nft(6, 9)), [LessArrives]);
}

proptest! {
    #![proptest_config(fixtures::seeded())]
    #[test]
    fn a_swap_drifts_exactly_when_a_side_is_worse_by_over_the_tolerance(
        paid in 990..1010_i64, got in 990..1010_i64, now_paid in 990..1010_i64, now_got in 990..1010_i64,
    ) {
        let is_worse = now_paid * 10_000 > paid * 10_050 || now_got * 10_000 < got * 9_950;
        prop_assert_eq!(!worse_kinds(&swap(paid, got), &swap(now_paid, now_got)).is_empty(), is_worse);
    }
}

#[test]
fn a_payee_of_a_swap_may_not_get_less_though_the_wallet_gets_its_dust() {
    let paying = |payee, amount: i64| {
        let mut effects = swap(100, 1);
        effects.changes.extend([change(address(9), 2, -amount), change(address(payee), 2, amount)]);
        effects
    };
    assert_eq!(worse_kinds(&paying(7, 1000), &paying(7, 1)), [RecipientGetsLess]);
    assert_eq!(worse_kinds(&paying(7, 1000), &paying(8, 1000)), [NewRecipient, RecipientGetsLess]);
}

#[test]
fn a_larger_loan_a_smaller_repayment_and_a_smaller_position_are_drift() {
    let place = (crate::Chain::Evm(1), 1);
    let owing = |kind, amount: u64| {
        let (asset, amount, label) = (
            Asset::Token(address(1)),
            crate::Amount::from(amount),
            crate::evidence::TokenLabel::default(),
        );
        let debt = Debt {
            kind,
            asset,
            amount,
            owed: amount,
            market: address(9),
            label,
            chain: place.0,
            step: 1,
        };
        Effects { debts: vec![debt], ..Effects::default() }
    };
    let [borrows, repays] = [DebtKind::Borrow, DebtKind::Repay];
    assert_eq!(worse_kinds(&owing(borrows, 1000), &owing(borrows, 1006)), [MoreDebt]);
    assert_eq!(worse_kinds(&owing(borrows, 1000), &owing(borrows, 1005)), []);
    assert_eq!(worse_kinds(&owing(repays, 1000), &owing(repays, 900)), [MoreDebt]);
    assert_eq!(worse_kinds(&Effects::default(), &owing(borrows, 1)), [MoreDebt]);

    let holding = |kind, after: Option<u64>| {
        let size = after.map(|after| Size { before: Amount::ZERO, after: after.into() });
        let position = Position { size, ..Position::new(kind, address(9), String::new(), place) };
        Effects { positions: vec![position], ..Effects::default() }
    };
    let liquidity = |after| holding(PositionKind::Liquidity, Some(after));
    assert_eq!(worse_kinds(&liquidity(1000), &liquidity(900)), [PositionChange]);
    assert_eq!(worse_kinds(&liquidity(1000), &liquidity(1100)), []);
    let [paid_for, unmeasured] =
        [PositionKind::PaidFor, PositionKind::Unmeasured].map(|kind| holding(kind, None));
    assert_eq!(worse_kinds(&paid_for, &unmeasured), [PositionChange]);
    assert_eq!(worse_kinds(&unmeasured, &paid_for), []);
}
