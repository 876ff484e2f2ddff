//! The wallet's records inside contracts: deposits, loans and orders that are no token.
//!
//! A payment bounds what a record can have cost only if the step does nothing else. The caller chooses the amounts, so
//! a payment of one wei must change no verdict, and neither must two amounts that happen to be equal.

use std::collections::BTreeMap;

use alloy_primitives::Address;
use lockgate_core::{
    Amount, Asset,
    evidence::{BalanceChange, PositionKind, Severity},
};

use super::{
    Found, Inquiry, Written,
    records::{is_stamp, why_beyond_payment},
    standing::Kind,
};
use crate::evidence::ROUNDING;

pub fn check(inquiry: &Inquiry, written: &[Written], found: &mut Found) {
    let drawn = drawn(inquiry, written);
    for one in written.iter().filter(|one| inquiry.is_record(one) && !is_bookkeeping(inquiry, one))
    {
        let contract = one.write.contract;
        found.add(match why_unbounded(inquiry, one, drawn) {
            Some(cause) => {
                let words = format!("{contract} {cause}. What that is worth could not be measured.");
                inquiry.scene.position(PositionKind::Unmeasured, contract, words)
            }
            None => {
                let words = format!("{contract} keeps a record for the wallet that is no token. Only what the wallet gives up was measured.");
                inquiry.scene.position(PositionKind::PaidFor, contract, words)
            }
        });
    }
    let is_critical = inquiry.reading.findings.iter().any(|one| one.severity == Severity::Critical);
    if found.is_grave() || is_critical || !inquiry.effects.controls.is_empty() {
        return;
    }
    let unbounded = (drawn.and_then(|gain| drawn_on_standing(inquiry, gain)))
        .or_else(|| relayed(inquiry))
        .or_else(|| minted_beside_funds(inquiry))
        .or_else(|| without_effect(inquiry));
    if let Some((contract, words)) = unbounded {
        found.add(inquiry.scene.position(PositionKind::Unmeasured, contract, words));
    }
}

/// What the wallet receives that is neither a measured loan, nor the proceeds of redeeming, nor a receipt.
fn drawn<'a>(inquiry: &'a Inquiry, written: &[Written]) -> Option<&'a BalanceChange> {
    let (effects, wallet) = (inquiry.effects, inquiry.wallet);
    let mut redeemed = BTreeMap::<Asset, Amount>::new();
    for loss in effects.losses_of_others(wallet) {
        if inquiry.gives_up_token(loss.account) && inquiry.accounts_for(loss, written) {
            let total = redeemed.entry(loss.asset).or_default();
            *total = total.saturating_add(inquiry.within_shares(loss));
        }
    }
    effects.inflows(wallet).find(|gain| {
        let sources = redeemed.iter().filter(|(asset, _)| inquiry.may_become(**asset, gain.asset));
        let proceeds: Amount = sources.map(|(_, amount)| *amount).sum();
        let is_redeemed = !proceeds.is_zero() && gain.amount.saturating_sub(proceeds).0 <= ROUNDING;
        let is_issued =
            inquiry.is_minted(gain) && (gain.token_id.is_some() || inquiry.is_receipt(gain));
        !(is_redeemed || is_issued || inquiry.borrows(gain))
    })
}

/// A token keeps lists and checkpoints beside the balance that was measured, and a market beside the debt.
fn is_bookkeeping(inquiry: &Inquiry, one: &Written) -> bool {
    let (contract, is_alone) = (one.write.contract, !is_batch(inquiry));
    let is_market = inquiry.effects.debts.iter().any(|debt| debt.market == contract.into());
    is_market && is_alone
        || inquiry.own_change(contract).is_some_and(|own| match own.token_id {
            Some(_) => one.concerns_wallet() || !one.path.is_derived(),
            None => inquiry.gives_up && is_alone && why_beyond_payment(inquiry, one).is_none(),
        })
}

fn is_batch(inquiry: &Inquiry) -> bool {
    inquiry.sight.insight.delegations.iter().filter(|(account, code)| account == code).count() > 1
}

fn why_unbounded(
    inquiry: &Inquiry,
    one: &Written,
    drawn: Option<&BalanceChange>,
) -> Option<String> {
    let contract = one.write.contract;
    let cause = match (one.names_wallet, drawn) {
        ([true, false], _) => "no longer names the wallet in a record",
        (_, Some(gain)) if !inquiry.gives_up || !is_stamp(inquiry, one) => {
            let gain = gain.shown();
            return Some(format!(
                "changes a record of the wallet's as it receives {gain}, as a loan or a withdrawal would"
            ));
        }
        _ if !inquiry.gives_up => {
            "changes a record of the wallet's, and the wallet pays nothing in"
        }
        _ if is_batch(inquiry) => {
            "changes a record of the wallet's, in one of several batched calls"
        }
        _ if inquiry.has_standing(|known| known.contract == contract)
            && inquiry.turns_over(contract) =>
        {
            "changes a record of the wallet's as it pays out and takes back more than the wallet pays, as it would to lend and reinvest"
        }
        ([false, true], _) if inquiry.has_standing(|one| one.kind == Kind::Owner) => {
            "opens a record on something that the wallet owns and keeps, as a listing or a pledge would"
        }
        _ => why_beyond_payment(inquiry, one)?,
    };
    Some(cause.to_owned())
}

/// A payment out of an account that the wallet commands may write nothing there.
fn drawn_on_standing(inquiry: &Inquiry, gain: &BalanceChange) -> Option<(Address, String)> {
    let pays_it = |contract: Address| inquiry.effects.outflows(contract.into()).next().is_some();
    let counts = |kind, contract| match kind {
        Kind::Owner => true,
        Kind::Listed => !inquiry.gives_up || pays_it(contract),
        Kind::Liquidity => false,
    };
    let contract = inquiry.standing().iter().find(|one| counts(one.kind, one.contract))?.contract;
    let words = format!(
        "The wallet draws {} on its standing at {contract}. What it gives up or owes for that could not be measured.",
        gain.shown()
    );
    Some((contract, words))
}

/// What a Safe or a proxy does in its own name is in none of the wallet's balances.
fn relayed(inquiry: &Inquiry) -> Option<(Address, String)> {
    let account = *inquiry.commanded().first()?;
    Some((
        account,
        format!(
            "The wallet has {account} act in its own name. What that account gives up or owes could not be measured."
        ),
    ))
}

/// A debt token of an unknown kind looks like a gift.
fn minted_beside_funds(inquiry: &Inquiry) -> Option<(Address, String)> {
    let (effects, wallet) = (inquiry.effects, inquiry.wallet);
    let minted = (effects.inflows(wallet)).find(|gain| {
        gain.token_id.is_none()
            && inquiry.is_minted(gain)
            && !inquiry.is_receipt(gain)
            && !inquiry.borrows(gain)
    })?;
    let moves_funds = effects.inflows(wallet).count() > 1
        || effects.losses_of_others(wallet).any(|loss| !inquiry.gives_up_token(loss.account));
    moves_funds.then(|| {
        let words = format!(
            "{} is minted for the wallet as other funds are paid out. It may stand for a debt.",
            minted.shown()
        );
        (inquiry.sight.call.to, words)
    })
}

fn without_effect(inquiry: &Inquiry) -> Option<(Address, String)> {
    let (effects, call, leads) = (inquiry.effects, inquiry.sight.call, inquiry.scene.leads);
    let has_effect = effects.changes.iter().any(|change| change.account == inquiry.wallet)
        || effects.rights.len() + effects.debts.len() + effects.positions.len() > 0;
    // A log can be an order to someone who watches the chain.
    let does_something = !effects.changes.is_empty()
        || leads
            .contracts
            .values()
            .any(|one| !one.writes.is_empty() || one.has_logged && !inquiry.sight.is_plain);
    (does_something && !has_effect).then(|| {
        let words = format!(
            "The call to {} does something, but nothing that could be measured for the wallet.",
            call.to
        );
        (call.to, words)
    })
}
