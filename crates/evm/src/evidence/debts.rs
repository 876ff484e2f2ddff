//! Debts, as the common kinds of lending market report them. Any other shows as an unmeasured position.

use alloy_primitives::{Address, U256, U512, ruint::UintTryFrom};
use lockgate_core::{
    Amount, Asset,
    evidence::{Debt, DebtKind, Position, PositionKind, TokenLabel},
};

use super::{ROUNDING, Reading, Scene, assets::Balance, label, leads::ContractLeads};
use crate::{
    abi::interfaces::{CToken, Comet, DebtToken, Erc20},
    probe::Query,
};

/// What a balance of this token is a debt of, as in Aave. Only a debt token has both functions.
pub fn owed_by_holders(scene: &Scene, token: Address) -> Option<Asset> {
    let (owner, delegate) = (scene.wallet, scene.wallet);
    let delegated = Query::glance(token, &DebtToken::borrowAllowanceCall { owner, delegate });
    scene.after.word(&delegated)?;
    let underlying = Query::glance(token, &DebtToken::UNDERLYING_ASSET_ADDRESSCall {});
    Some(Asset::Token(scene.after.address(&underlying).filter(|asset| !asset.is_zero())?.into()))
}

pub fn label_of(scene: &Scene, asset: Asset) -> TokenLabel {
    match asset {
        Asset::Token(lockgate_core::Address::Evm(token)) => label::read(scene.after, token),
        _ => scene.native.clone(),
    }
}

pub fn record(
    scene: &Scene,
    market: Address,
    asset: Asset,
    [before, after]: [U256; 2],
    reading: &mut Reading,
) {
    if before != after {
        reading.effects.debts.push(Debt {
            kind: if after > before { DebtKind::Borrow } else { DebtKind::Repay },
            asset,
            amount: Amount(before.abs_diff(after)),
            owed: Amount(after),
            market: market.into(),
            label: label_of(scene, asset),
            chain: scene.chain,
            step: scene.step,
        });
    }
}

/// Whoever has a debt paid off receives the funds, though no balance of theirs rises.
pub fn repaid_for_others(
    scene: &Scene,
    market: Address,
    asset: Asset,
    debts: &[Balance],
    reading: &mut Reading,
) {
    for debt in debts.iter().filter(|debt| debt.holder != scene.wallet && !debt.loss().is_zero()) {
        let (debtor, amount) =
            (debt.holder, label_of(scene, asset).show(Amount(debt.loss()), asset));
        let words = format!("{amount} of what {debtor} owes at {market} is repaid.");
        let position = scene.position(PositionKind::PaidFor, market, words);
        reading.effects.positions.push(Position { beneficiary: Some(debtor.into()), ..position });
    }
}

/// Compound's markets, which keep a debt beside the balance of their own token.
pub fn in_market(scene: &Scene, market: Address, leads: &ContractLeads, reading: &mut Reading) {
    if !may_keep_a_debt(scene, market, leads, reading) {
        return;
    }
    let account = scene.wallet;
    let views = [
        (
            Query::call(market, &CToken::borrowBalanceStoredCall { account }),
            Query::glance(market, &CToken::underlyingCall {}),
        ),
        (
            Query::call(market, &Comet::borrowBalanceOfCall { account }),
            Query::glance(market, &Comet::baseTokenCall {}),
        ),
    ];
    for (owed, asset) in views {
        let Some([before, after]) =
            scene.numbers(market, &owed).filter(|sides| sides[0] != sides[1])
        else {
            continue;
        };
        // The market in the chain's coin names no token.
        let asset =
            scene.after.address(&asset).map_or(Asset::Native, |token| Asset::Token(token.into()));
        let before = with_interest(scene, market, before);
        if before.abs_diff(after) > ROUNDING || before.is_zero() {
            record(scene, market, asset, [before, after], reading);
        }
        reading.measured.push(owed);
    }
}

/// A stored debt lacks the interest since the market was last used, which this step has now added.
fn with_interest(scene: &Scene, market: Address, stored: U256) -> U256 {
    let index = scene.numbers(market, &Query::glance(market, &CToken::borrowIndexCall {}));
    let grown = index.and_then(|[then, now]| {
        (U512::from(stored) * U512::from(now)).checked_div(U512::from(then))
    });
    grown.and_then(|grown| U256::uint_try_from(grown).ok()).unwrap_or(stored)
}

/// Most contracts only pass their token from one holder to another, and are spared the questions.
fn may_keep_a_debt(
    scene: &Scene,
    market: Address,
    leads: &ContractLeads,
    reading: &Reading,
) -> bool {
    let (asset, wallet) = (Asset::Token(market.into()), scene.wallet);
    let own = reading
        .effects
        .changes
        .iter()
        .find(|one| (one.asset, one.account) == (asset, wallet.into()));
    let is_transfer = own.is_some_and(|own| {
        let left =
            || scene.after.word(&Query::call(market, &Erc20::balanceOfCall { holder: wallet }));
        own.counterparty.is_some() && left() != Some(U256::ZERO)
    });
    if scene.sight.is_none() {
        return !is_transfer && (leads.has_logged || !leads.writes.is_empty());
    }
    let key = U256::from_be_bytes(wallet.into_word().0);
    let under_wallet = leads.writes.iter().filter(|write| write.keys.contains(&key)).count();
    let rights =
        reading.effects.rights.iter().filter(|one| one.asset == asset && one.before != one.after);
    under_wallet > rights.count() + usize::from(is_transfer)
}
