//! The wallet's records inside contracts: deposits, loans and orders that are no token.
//!
//! A payment bounds what a record can have cost only if the step does nothing else. So it does not where the wallet
//! also draws funds, or where several calls were batched: a token payment would then hide a loan.

use alloy_primitives::{Address, U256};
use lockgate_core::evidence::{BalanceChange, PositionKind, Severity};

use super::{Found, Inquiry, Written, standing::Kind};

pub fn check(inquiry: &Inquiry, written: &[Written], found: &mut Found) {
    let drawn = drawn(inquiry, written);
    for one in written {
        let contract = one.write.contract;
        let is_owned =
            || inquiry.has_standing(|one| one.contract == contract && one.kind == Kind::Owner);
        if (one.concerns_wallet() || is_owned()) && !is_bookkeeping(inquiry, one) {
            let (kind, words) = judge(inquiry, one, drawn);
            found.add(inquiry.position(kind, contract, words));
        }
    }
    if found.is_grave() {
        return;
    }
    let unbounded = drawn.and_then(|gain| drawn_on_standing(inquiry, gain));
    let unbounded = unbounded.or_else(|| minted_beside_funds(inquiry));
    if let Some((contract, words)) = unbounded.or_else(|| without_effect(inquiry)) {
        found.add(inquiry.position(PositionKind::Unmeasured, contract, words));
    }
}

/// What the wallet receives that is neither a measured loan, nor the proceeds of redeeming, nor a receipt.
fn drawn<'a>(inquiry: &'a Inquiry, written: &[Written]) -> Option<&'a BalanceChange> {
    let (effects, wallet) = (inquiry.effects, inquiry.wallet);
    let redeems = (effects.losses_of_others(wallet))
        .any(|loss| inquiry.gives_up_token(loss.account) && inquiry.accounts_for(loss, written));
    effects.inflows(wallet).find(|gain| {
        let is_issued =
            inquiry.is_minted(gain) && (gain.token_id.is_some() || inquiry.is_receipt(gain));
        !(redeems || is_issued || inquiry.borrows(gain.amount))
    })
}

/// A token keeps lists and checkpoints beside the balance that was measured.
fn is_bookkeeping(inquiry: &Inquiry, one: &Written) -> bool {
    let contract = one.write.contract;
    let is_market = inquiry.effects.debts.iter().any(|debt| debt.market == contract.into());
    is_market && !is_batch(inquiry)
        || inquiry.own_change(contract).is_some_and(|own| {
            own.token_id.is_some() && one.concerns_wallet()
                || inquiry.gives_up && !is_batch(inquiry) && !is_owed_in_turn(inquiry, one, own)
        })
}

/// A token that is minted as a loan records the same amount a second time.
fn is_owed_in_turn(inquiry: &Inquiry, one: &Written, own: &BalanceChange) -> bool {
    one.is_under_wallet && one.rise() == Some(own.amount.0) && !inquiry.is_paid(own.amount.0)
}

fn is_batch(inquiry: &Inquiry) -> bool {
    inquiry.sight.insight.batched_calls > 1
}

fn judge(
    inquiry: &Inquiry,
    one: &Written,
    drawn: Option<&BalanceChange>,
) -> (PositionKind, String) {
    let contract = one.write.contract;
    // A tally of what was paid, a count of visits or the time of the last one is no loan.
    let is_tally = one.rise().is_some_and(|rise| rise == U256::ONE || inquiry.is_paid(rise))
        || one.write.after == U256::from(inquiry.sight.timestamp);
    let is_loan =
        inquiry.own_change(contract).is_some_and(|own| is_owed_in_turn(inquiry, one, own));
    let cause = match drawn {
        _ if one.names_wallet == [true, false] => {
            "no longer names the wallet in a record".to_owned()
        }
        Some(gain) if !inquiry.gives_up || !is_tally => {
            format!(
                "changes a record of the wallet's as it receives {}, as a loan or a withdrawal would",
                gain.shown()
            )
        }
        _ if is_loan => {
            "records what it mints for the wallet a second time, as it would a loan".to_owned()
        }
        _ if !inquiry.gives_up => {
            "changes a record of the wallet's, and the wallet pays nothing in".to_owned()
        }
        _ if is_batch(inquiry) => {
            "changes a record of the wallet's, in one of several batched calls".to_owned()
        }
        _ => {
            let words = format!(
                "{contract} keeps a record for the wallet that is no token. Only what the wallet gives up was measured."
            );
            return (PositionKind::PaidFor, words);
        }
    };
    (
        PositionKind::Unmeasured,
        format!("{contract} {cause}. What that is worth could not be measured."),
    )
}

/// A loan against an NFT, or a payment out of an account that the wallet commands, writes nothing under its address.
fn drawn_on_standing(inquiry: &Inquiry, gain: &BalanceChange) -> Option<(Address, String)> {
    let counts = |kind| kind == Kind::Owner || kind == Kind::Listed && !inquiry.gives_up;
    let contract = inquiry.standing().iter().find(|one| counts(one.kind))?.contract;
    let words = format!(
        "The wallet draws {} on its standing at {contract}. What it gives up or owes for that could not be measured.",
        gain.shown()
    );
    Some((contract, words))
}

/// A debt token of an unknown kind looks like a gift.
fn minted_beside_funds(inquiry: &Inquiry) -> Option<(Address, String)> {
    let (effects, wallet) = (inquiry.effects, inquiry.wallet);
    let minted = (effects.inflows(wallet)).find(|gain| {
        gain.token_id.is_none()
            && inquiry.is_minted(gain)
            && !inquiry.is_receipt(gain)
            && !inquiry.borrows(gain.amount)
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
        || effects.rights.len()
            + effects.controls.len()
            + effects.debts.len()
            + effects.positions.len()
            > 0
        || inquiry.reading.findings.iter().any(|finding| finding.severity == Severity::Critical);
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
