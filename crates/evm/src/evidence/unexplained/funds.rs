//! Funds that pass between others on the wallet's authority. No balance of the wallet shows them.

use std::collections::BTreeSet;

use lockgate_core::{
    Amount, Asset,
    evidence::{BalanceChange, FindingCode, PositionKind},
};

use super::{Found, Inquiry, Written};
use crate::evidence::ROUNDING;

pub fn check(inquiry: &Inquiry, written: &[Written], found: &mut Found) {
    let (effects, wallet) = (inquiry.effects, inquiry.wallet);
    let step = inquiry.scene.step;
    let surplus = effects.surplus(wallet);
    let bare = BTreeSet::from_iter(effects.bare_gains(wallet).map(BalanceChange::holding));
    for loss in effects.losses_of_others(wallet) {
        let is_accounted = inquiry.accounts_for(loss, written);
        if is_accounted && inquiry.within_shares(loss) == loss.amount {
            continue;
        }
        let slack = match (loss.asset, inquiry.reading.wrapped) {
            _ if loss.token_id.is_some() => Amount::ZERO,
            (Asset::Native, Some((_, wrapped))) => wrapped.saturating_add(Amount(ROUNDING)),
            _ => Amount(ROUNDING),
        };
        let Some(gain) = surplus.of(loss, slack) else { continue };
        // Beyond the shares' worth, a vault pays its own fees. The caller chooses whom a loan goes to.
        if is_accounted && !inquiry.is_chosen(gain.account) {
            continue;
        }
        let (source, what) = (
            loss.account,
            BalanceChange { amount: loss.amount.min(gain.amount), ..loss.clone() }.shown(),
        );
        // Pools along a route each gain one asset and lose another.
        let is_one_way = bare.contains(&gain.holding()) || !inquiry.gains_anything(source);
        if inquiry.has_standing(|one| is_one_way || source == one.contract.into()) {
            let message = format!(
                "{what} goes from {source} to {}, on the wallet's authority.",
                gain.account
            );
            found.findings.push(FindingCode::ControlledFundsLeave.at(step, message));
        } else if !inquiry.gives_up || inquiry.has_standing(|_| true) {
            let words = format!(
                "{what} goes from {source} to {}, and nothing that was measured accounts for that.",
                gain.account
            );
            let target = inquiry.sight.call.to;
            found.add(inquiry.scene.position(PositionKind::Unmeasured, target, words));
        }
    }
    for gain in effects
        .bare_gains(wallet)
        .filter(|gain| inquiry.is_minted(gain) && !inquiry.is_receipt(gain))
    {
        if (inquiry.is_chosen(gain.account) || !inquiry.gives_up)
            && found.findings.is_empty()
            && inquiry.has_standing(|_| true)
        {
            let message = format!(
                "{} is minted for {}, on the wallet's authority.",
                gain.shown(),
                gain.account
            );
            found.findings.push(FindingCode::ControlledFundsLeave.at(step, message));
        }
    }
}
