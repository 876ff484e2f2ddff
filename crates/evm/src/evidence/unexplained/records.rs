//! What the way a record changes says about it: whether the step's payment can be all that it cost.

use alloy_primitives::U256;
use lockgate_core::{
    Asset,
    evidence::{BalanceChange, Direction},
};

use super::{
    Inquiry, Written, packing,
    standing::{Kind, Standing},
};
use crate::{abi::interfaces::Erc20, insight::holds, probe::Query};

/// Fees and interest keep a recorded debt within this factor of what was borrowed.
const DEBT_FACTOR: U256 = U256::from_limbs([4, 0, 0, 0]);
const LOW_HALF: U256 = U256::from_limbs([u64::MAX, u64::MAX, 0, 0]);

pub fn why_beyond_payment(inquiry: &Inquiry, one: &Written) -> Option<&'static str> {
    Some(match () {
        () if is_spent(inquiry, one) => {
            "lowers a record of the wallet's by something other than the payment, as it would to spend a deposit"
        }
        () if !one.path.is_derived() || is_stamp(inquiry, one) => return None,
        () if rises_beside_mint(inquiry, one) => {
            "raises a record of the wallet's as it mints for it, as it would for a loan"
        }
        () if rises_beside_redemption(inquiry, one) => {
            "raises a record of the wallet's as the wallet redeems, as it would for a loan"
        }
        () if rises_on_request(inquiry, one) => {
            "raises a record of the wallet's by a chosen amount that is not the payment, as it would for leverage"
        }
        () => return None,
    })
}

/// A count of visits, or the time or block of the last one, is no loan.
pub fn is_stamp(inquiry: &Inquiry, one: &Written) -> bool {
    let is_now = inquiry.sight.now.map(U256::from).contains(&one.write.after);
    (is_now || one.rise() == Some(U256::ONE)) && !rises_like_proceeds(inquiry, one)
}

/// Whether the slot, or either half of it, rises by about as much as the wallet receives of something.
fn rises_like_proceeds(inquiry: &Inquiry, one: &Written) -> bool {
    let rise = one.rise().unwrap_or_default();
    let gains = inquiry.effects.inflows(inquiry.wallet).filter(|gain| gain.token_id.is_none());
    gains.map(|gain| gain.amount.0).any(|amount| {
        let near = amount / DEBT_FACTOR..=amount.saturating_mul(DEBT_FACTOR);
        [rise, rise >> 128, rise & LOW_HALF]
            .iter()
            .any(|rise| !rise.is_zero() && near.contains(rise))
    })
}

/// A debt may be kept in shares of any size. A vault may record what it was paid.
fn rises_beside_mint(inquiry: &Inquiry, one: &Written) -> bool {
    inquiry.own_change(one.write.contract).is_some_and(|own| {
        let is_alike = rises_like_proceeds(inquiry, one);
        let is_payment = |paid: &BalanceChange| {
            one.rise() == Some(paid.amount.0)
                && (!is_alike || paid.label.decimals == own.label.decimals)
        };
        (own.direction, own.token_id) == (Direction::In, None)
            && inquiry.is_minted(own)
            && (is_alike || one.concerns_wallet() && one.rise().is_some())
            && !inquiry.effects.outflows(inquiry.wallet).any(is_payment)
    })
}

/// A lender can be its own share token, or tell a vault to pay, so redeeming one unit says nothing of the rest that is paid out.
/// A contract that keeps rewards is told by the vault, and tells it nothing.
fn rises_beside_redemption(inquiry: &Inquiry, one: &Written) -> bool {
    let contract = one.write.contract;
    let tells = |vault| {
        let mut calls = inquiry.sight.inner_calls.iter();
        calls.any(|call| call.from == contract && vault == call.to.into())
    };
    let mut payouts = inquiry.effects.losses_of_others(inquiry.wallet);
    one.rise().is_some()
        && payouts.any(|loss| {
            inquiry.gives_up_token(loss.account)
                && (loss.account == contract.into()
                    || one.concerns_wallet()
                        && (rises_like_proceeds(inquiry, one) || tells(loss.account)))
        })
}

/// What the wallet already has in the contract may back the new record.
fn rises_on_request(inquiry: &Inquiry, one: &Written) -> bool {
    let contract = one.write.contract;
    // A fee in the coin is a large number of wei.
    let covers = |paid: &BalanceChange, rise| {
        paid.amount.0 == rise || paid.asset != Asset::Native && paid.amount.0 > rise
    };
    one.rise().is_some_and(|rise| {
        inquiry.own_change(contract).is_none()
            && is_chosen(inquiry, rise)
            && !inquiry.effects.outflows(inquiry.wallet).any(|paid| covers(paid, rise))
            && inquiry.effects.debts.is_empty()
            && inquiry.has_standing(|known| known.contract == contract)
    })
}

/// A repayment lowers a record by the tokens paid. The coin proves nothing, since any call can carry some as a fee.
fn is_spent(inquiry: &Inquiry, one: &Written) -> bool {
    let (before, after) = (one.write.before, one.write.after);
    let fall = packing::fall(before, after, inquiry.sight.now[0]);
    let is_repaid = inquiry.effects.outflows(inquiry.wallet).any(|paid| {
        paid.asset != Asset::Native && [paid.amount.0, paid.amount.0 << 128].contains(&fall)
    });
    let is_handled_by_token =
        inquiry.sight.is_plain || inquiry.own_change(one.write.contract).is_some();
    // A market's own figures, such as its rates, fall too.
    let is_owners =
        |known: &Standing| (known.contract, known.kind) == (one.write.contract, Kind::Owner);
    let is_own = one.concerns_wallet()
        || is_chosen(inquiry, fall)
        || one.path.is_derived() && after.is_zero()
        || inquiry.is_under_own_id(one)
        || inquiry.has_standing(is_owners);
    let falls = packing::turns_negative(before, after)
        || !(fall.is_zero() || is_repaid || marks_an_end(inquiry, one));
    is_own && falls && !is_handled_by_token
}

fn is_chosen(inquiry: &Inquiry, amount: U256) -> bool {
    holds(&inquiry.sight.call.input, amount.to_be_bytes::<32>())
}

/// Aave clears a bit for a debt that is paid off, and one for a deposit that is emptied.
fn marks_an_end(inquiry: &Inquiry, one: &Written) -> bool {
    let (scene, write) = (inquiry.scene, one.write);
    let is_emptied = |paid: &BalanceChange| {
        let Asset::Token(token) = paid.asset else { return false };
        let is_redeemed =
            inquiry.effects.outflows(token).next().is_some() || !inquiry.effects.debts.is_empty();
        let balance = Erc20::balanceOfCall { holder: scene.wallet };
        is_redeemed
            && token.evm().and_then(|token| scene.after.word(&Query::call(token, &balance)))
                == Some(U256::ZERO)
    };
    (write.before ^ write.after).count_ones() <= 2
        && (inquiry.effects.debts.iter().any(|debt| debt.owed.is_zero())
            || inquiry.effects.outflows(inquiry.wallet).any(is_emptied))
}
