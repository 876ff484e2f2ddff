//! Prices that are in doubt, and what trades come to.

use serde_json::{Value, from_value, json};

use super::*;
use crate::{
    Code,
    build::{Broadcaster, BuildAction},
    evidence::{Effects, MeasuredStep, Measurement, Severity, StepReport, step_number},
    fixtures::*,
    policy::{Grant, Mode, Policy},
};

const CHAIN: Chain = Chain::Evm(1);

/// Tokens 1 to 3 are worth a dollar for each base unit, and token 4 has no price.
fn prices() -> Prices {
    let price = |token| Price::fixed(CHAIN, Asset::Token(address(token)), "1".parse().unwrap());
    Prices([1, 2, 3].map(|token| price(token).of_token(&TokenLabel::of_coin("T", 0))).into())
}

/// The wallet's changes, with the other side at this address.
fn with(party: u8, changes: &[(u8, i64)]) -> Effects {
    let both = |&(token, signed): &(u8, i64)| {
        [change(WALLET, token, signed), change(address(party), token, -signed)]
    };
    Effects { changes: changes.iter().flat_map(both).collect(), ..Effects::default() }
}

/// Each step is a call of address 9, or with `true` a plain payment.
fn build(
    tolerance_bps: u16,
    steps: &[(bool, Effects)],
    reviewed: Option<&Evidence>,
) -> (Plan, Evidence) {
    let mut plan = Plan { tolerance_bps, ..plan(steps.len() as u64) };
    let mut measured = vec![];
    for (index, (action, (is_plain, effects))) in plan.actions.iter_mut().zip(steps).enumerate() {
        let BuildAction::Evm(transaction) = action else { unreachable!() };
        transaction.broadcaster = Broadcaster::Hosted;
        transaction.data = if *is_plain { vec![] } else { vec![1; 4] }.into();
        let (mut effects, step) = (effects.clone(), step_number(index));
        effects.changes.iter_mut().for_each(|change| change.step = Some(step));
        measured.push(MeasuredStep { effects, ..MeasuredStep::new(StepReport::new(step, CHAIN)) });
    }
    let mut evidence =
        Evidence::assemble(&plan, Measurement { steps: measured, ..Measurement::default() });
    evidence.take_prices(&plan, prices(), reviewed);
    (plan, evidence)
}

/// The rule that refuses it, or null.
fn refusal(max_loss_bps: Option<u16>, (plan, evidence): &(Plan, Evidence)) -> Value {
    let budgets = [1, 2, 3, 4]
        .map(|token| json!({ "chain": 1, "asset": address(token), "perCommit": 1_000_000 }));
    let terms = json!({ "expiresAt": NOW.0 + 9, "chains": [1], "targets": [address(9)], "budgets": budgets, "maxLossBps": max_loss_bps });
    let grant =
        Grant { id: "g".into(), terms: from_value(terms).unwrap(), charged: Default::default() };
    let policy = Policy { grants: vec![grant], ..Mode::Auto.into() };
    let refusal = policy.decide(plan, evidence, &caller(), NOW).err();
    refusal
        .inspect(|refusal| assert_eq!(refusal.code, Code::PolicyDenied))
        .map_or(Value::Null, |refusal| refusal.details.unwrap()["rule"].clone())
}

fn high_losses((_, evidence): &(Plan, Evidence)) -> Vec<(Option<u32>, Severity)> {
    let high =
        evidence.report.findings.iter().filter(|finding| finding.code == FindingCode::HighLoss);
    high.map(|finding| (finding.step, finding.severity)).collect()
}

#[test]
fn a_quote_that_is_old_or_from_the_future_is_unknown_and_so_is_a_scaled_token() {
    let feed = Feed { address: address(8), id: None, max_age_seconds: 100 };
    let at = |updated_at| {
        Price::quoted(
            (CHAIN, Asset::Native),
            feed,
            Ok(Quote { usd: "2".parse().unwrap(), updated_at }),
            NOW,
        )
    };
    for (time, is_known) in
        [(NOW - 100, true), (NOW - 101, false), (NOW + 60, true), (NOW + 61, false)]
    {
        let price = at(time);
        assert_eq!((price.usd.is_some(), price.unknown.is_none()), (is_known, is_known), "{time}");
    }
    let scaled = TokenLabel::of_coin("T", 0).scaled_by(Some(alloy_primitives::U256::from(4)));
    for label in [scaled, TokenLabel::default()] {
        assert!(
            Prices(vec![at(NOW).of_token(&label)]).value(CHAIN, Asset::Native, 1.into()).is_err()
        );
    }
}

#[test]
fn a_loss_over_five_percent_is_critical_and_only_a_grant_that_allows_it_covers_it() {
    let swap = |got| build(0, &[(false, with(9, &[(1, -10_000), (2, got)]))], None);
    assert_eq!((high_losses(&swap(9500)), refusal(None, &swap(9500))), (vec![], Value::Null));
    assert_eq!(high_losses(&swap(9499)), [(Some(1), Severity::Critical)]);
    assert_eq!(refusal(None, &swap(9499)), "findings");
    assert_eq!(refusal(Some(500), &swap(9499)), "maxLossBps");
    assert_eq!(refusal(Some(501), &swap(9499)), Value::Null);
}

#[test]
fn the_worst_case_has_both_reviewed_sides_off_by_the_tolerance() {
    let swap = |tolerance, got, reviewed| {
        build(tolerance, &[(false, with(9, &[(1, -10_000), (2, got)]))], reviewed)
    };
    // 9,970 less 0.35% for 10,000 plus 0.35% is a loss of 0.9955%.
    assert_eq!(refusal(Some(100), &swap(35, 9970, None)), Value::Null);
    assert_eq!(refusal(Some(100), &swap(36, 9970, None)), "maxLossBps");
    let (_, reviewed) = swap(0, 9700, None);
    assert_eq!(refusal(Some(100), &swap(0, 10_000, Some(&reviewed))), "maxLossBps");
}

#[test]
fn no_way_of_cutting_a_trade_into_steps_hides_its_loss() {
    let call = |changes: &[_]| (false, with(9, changes));
    for steps in [
        // Each hop is within the limit.
        vec![call(&[(1, -10_000), (2, 9940)]), call(&[(2, -9940), (3, 9880)])],
        // The step that makes up for it may never land.
        vec![call(&[(1, -10_000), (2, 9800)]), call(&[(2, -9800), (3, 10_000)])],
        vec![(true, with(9, &[(1, -10_000)])), call(&[(2, 9800)])],
        vec![call(&[(1, -10_000)])],
        vec![(true, with(9, &[(1, -10_000), (2, 9800)]))],
        vec![call(&[(1, -10_000), (4, 10_000)])],
        vec![call(&[(4, -1), (1, 10_000)])],
    ] {
        assert_eq!(refusal(Some(100), &build(0, &steps, None)), "maxLossBps", "{steps:?}");
    }
    let paid_first = build(0, &[(true, with(9, &[(1, -10_000)])), call(&[(2, 5000)])], None);
    assert_eq!(high_losses(&paid_first), [(Some(2), Severity::Critical)]);
}

#[test]
fn a_payment_beside_a_fair_trade_is_no_loss() {
    let steps = [(false, with(9, &[(1, -10_000), (2, 9990)])), (true, with(7, &[(2, -6000)]))];
    let built = build(0, &steps, None);
    assert_eq!((high_losses(&built), refusal(Some(100), &built)), (vec![], Value::Null));
}

#[test]
fn without_any_price_a_limit_on_losses_covers_no_trade() {
    let (plan, mut evidence) = build(0, &[(false, with(9, &[(1, -10), (2, 10)]))], None);
    (evidence.report.prices, evidence.report.trades) = Default::default();
    assert_eq!(refusal(Some(10_000), &(plan, evidence)), "maxLossBps");
}
