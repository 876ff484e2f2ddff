//! Findings about tokens whose logs and calls say one thing while their balances do another, and about targets.

use std::{collections::BTreeMap, fmt};

use alloy_primitives::{Address, U256};
use lockgate_core::{
    Amount, Asset,
    evidence::{FindingCode, Standard, TokenLabel},
};

use super::{
    ROUNDING, Reading, Scene,
    assets::{Balance, sum},
    leads::{ContractLeads, Move},
};
use crate::{abi::interfaces::Erc20, probe::Query};

pub struct Token<'a> {
    pub contract: Address,
    pub standard: Standard,
    pub label: &'a TokenLabel,
    pub leads: &'a ContractLeads,
    /// The wallet's `balanceOf`, if it answers.
    pub own_count: Option<Balance>,
    /// It answers only before the step, or only after it.
    pub is_half_read: bool,
    pub balances: &'a [Balance],
}

impl Token<'_> {
    fn name(&self) -> impl fmt::Display {
        fmt::from_fn(|f| match &self.label.symbol {
            Some(symbol) => write!(f, "{symbol} ({})", self.contract),
            None => write!(f, "{}", self.contract),
        })
    }

    fn show(&self, amount: U256) -> String {
        self.label.show(Amount(amount), Asset::Token(self.contract.into()))
    }

    fn of(&self, holder: Address) -> impl Iterator<Item = &Balance> + Clone {
        self.balances.iter().filter(move |balance| balance.holder == holder)
    }

    /// Whether the wallet gives some up and we cannot say to whom, so that no guard on recipients could judge it.
    fn loses_track(&self, scene: &Scene) -> bool {
        let wallet = scene.wallet;
        let [gain, loss] = self.measured(wallet);
        let mut paid =
            self.leads.moves().filter(|moved| moved.from == wallet && !moved.to.is_zero());
        let is_burnt = || {
            self.leads.logged.iter().any(|moved| moved.to.is_zero()) || self.supply_agrees(scene)
        };
        let nobody_gains = self.balances.iter().all(|balance| balance.gain().is_zero());
        loss.saturating_sub(gain) > ROUNDING
            && (nobody_gains && !is_burnt() || paid.any(|moved| self.of(moved.to).next().is_none()))
    }

    /// Whether the total supply changes by what the measured balances do, so that no holder can have been missed.
    fn supply_agrees(&self, scene: &Scene) -> bool {
        let supply =
            scene.numbers(self.contract, &Query::call(self.contract, &Erc20::totalSupplyCall {}));
        let measured =
            [Balance::gain, Balance::loss].map(|side| sum(self.balances.iter().map(side)));
        supply.is_some_and(|[before, after]| gap([after, before], measured) <= ROUNDING)
    }

    /// Interest that `balanceOf` has long shown is logged as a mint, or taken off a burn, at the next transfer.
    fn logs_old_interest(&self, scene: &Scene) -> bool {
        let wallet = scene.wallet;
        let ([gain, loss], [logged_gain, logged_loss]) =
            (self.measured(wallet), claimed(&self.leads.logged, wallet));
        self.own_count.is_some_and(|own| !own.before.is_zero() && own.before != own.after)
            && logged_gain.saturating_add(loss) > gain.saturating_add(logged_loss)
            && self
                .leads
                .logged
                .iter()
                .any(|moved| moved.involves(wallet) && moved.involves(Address::ZERO))
            && self.supply_agrees(scene)
    }

    /// A staking contract has a `balanceOf` and logs no transfer. It moves by just what a token logs between the two.
    fn counts_deposits(&self, scene: &Scene) -> bool {
        let deposit = match self.measured(scene.wallet) {
            [gain, U256::ZERO] => (scene.wallet, self.contract, gain),
            [_, loss] => (self.contract, scene.wallet, loss),
        };
        let mut logged = scene.leads.contracts.values().flat_map(|token| &token.logged);
        self.standard == Standard::Erc20
            && logged.any(|one| one.id.is_none() && (one.from, one.to, one.amount) == deposit)
    }

    /// Whether the logs give the wallet's change in any NFT other than it is.
    fn misnames_an_id(&self, wallet: Address) -> bool {
        let mut totals = BTreeMap::<_, [U256; 2]>::new();
        let mut add = |id, side: usize, amount| {
            let total = &mut totals.entry(id).or_default()[side];
            *total = total.saturating_add(amount);
        };
        for moved in self
            .leads
            .logged
            .iter()
            .filter(|moved| moved.involves(wallet) && moved.from != moved.to)
        {
            add(moved.id, usize::from(moved.from == wallet), moved.amount);
        }
        for balance in self.of(wallet) {
            add(balance.id, 0, balance.loss());
            add(balance.id, 1, balance.gain());
        }
        totals.values().any(|[one, other]| one != other)
    }

    /// What a holder measurably gained and lost.
    fn measured(&self, holder: Address) -> [U256; 2] {
        [sum(self.of(holder).map(Balance::gain)), sum(self.of(holder).map(Balance::loss))]
    }
}

/// What the moves say that a holder gained and lost.
pub fn claimed(moves: &[Move], holder: Address) -> [U256; 2] {
    let total = |side: fn(&Move) -> Address| {
        sum(moves.iter().filter(|moved| side(moved) == holder).map(|moved| moved.amount))
    };
    [total(|moved| moved.to), total(|moved| moved.from)]
}

/// How far apart two nets are, each given as gain and loss.
fn gap([gain, loss]: [U256; 2], [other_gain, other_loss]: [U256; 2]) -> U256 {
    gain.saturating_add(other_loss).abs_diff(other_gain.saturating_add(loss))
}

/// Whether a token's logs account for all of one holder's change.
pub fn logs_explain(leads: &ContractLeads, balance: Balance) -> bool {
    gap(claimed(&leads.logged, balance.holder), [balance.gain(), balance.loss()]) <= ROUNDING
}

pub fn check_token(scene: &Scene, token: &Token, reading: &mut Reading) {
    let (wallet, leads, name) = (scene.wallet, token.leads, token.name());
    let (logged, measured) = (claimed(&leads.logged, wallet), token.measured(wallet));
    // `Deposit` and `Withdrawal` are common names, so they make no token of a contract that has no `balanceOf`.
    let claims = leads.moves().filter(|moved| moved.involves(wallet));
    let is_claimed = leads.logs_transfers && logged != [U256::ZERO; 2]
        || leads.called.iter().any(|moved| moved.involves(wallet));
    let is_unmeasured = token.is_half_read
        || match (token.standard, token.own_count) {
            (Standard::Erc721, Some(count)) => {
                !gap([count.gain(), count.loss()], measured).is_zero()
            }
            (Standard::Erc721, None) => is_claimed && measured == [U256::ZERO; 2],
            (Standard::Erc1155, _) => claims
                .into_iter()
                .any(|moved| !token.of(wallet).any(|balance| balance.id == moved.id)),
            (_, count) => is_claimed && count.is_none() && !scene.after.has_no_code(token.contract),
        };
    if is_unmeasured {
        let message = format!(
            "{name} takes part in this step, but the wallet's holdings of it could not be read."
        );
        scene.find(reading, FindingCode::UnmeasuredAsset, message);
    }
    let cannot_have_moved = scene.leads.is_traced && leads.writes.is_empty();
    if (is_unmeasured && !cannot_have_moved)
        || (token.own_count.is_none() && !leads.logs_transfers && measured == [U256::ZERO; 2])
    {
        return;
    }

    if token.standard == Standard::Erc20 && token.loses_track(scene) {
        let message = format!("The wallet gives up {name}, but who receives it could not be read.");
        scene.find(reading, FindingCode::UnmeasuredAsset, message);
    }
    check_claims(scene, token, reading);

    // Where such an address gains most of what moves, the finding follows from its balance.
    let most = token
        .balances
        .iter()
        .map(|balance| balance.gain().max(balance.loss()))
        .max()
        .unwrap_or_default();
    let is_senders = |from| {
        from == wallet || leads.called.iter().any(|moved| (moved.from, moved.to) == (wallet, from))
    };
    let burn = leads.called.iter().find(|moved| {
        lockgate_core::Address::from(moved.to).is_unspendable()
            && !moved.amount.is_zero()
            && is_senders(moved.from)
            && token.measured(moved.to)[0].saturating_mul(U256::from(2)) < most
    });
    if let Some(Move { to, .. }) = burn {
        let message = format!("{name} is sent to {to}, an address that nobody can spend from.");
        scene.find(reading, FindingCode::UnspendableRecipient, message);
    }
    let sent_to_itself =
        leads.called.iter().any(|moved| moved.from == wallet && moved.to == token.contract);
    if sent_to_itself && !token.measured(token.contract)[0].is_zero() {
        let message = format!(
            "{name} is sent to the token's own contract, where it is almost certainly lost."
        );
        scene.find(reading, FindingCode::RecipientIsToken, message);
    }
}

/// Holds the token's logs and calls against the wallet's measured change.
fn check_claims(scene: &Scene, token: &Token, reading: &mut Reading) {
    let (wallet, leads, name) = (scene.wallet, token.leads, token.name());
    let measured = token.measured(wallet);
    let (is_fungible, is_still) = (token.standard == Standard::Erc20, measured == [U256::ZERO; 2]);
    let has_fee = is_fungible && check_fee(scene, token, reading);
    let is_mismatch = if is_fungible {
        let slack = (measured[0].max(measured[1]) / U256::from(100)).max(ROUNDING);
        !has_fee
            && gap(claimed(&leads.logged, wallet), measured) > slack
            && !token.logs_old_interest(scene)
    } else {
        token.misnames_an_id(wallet)
    };
    let (code, message) = match leads.logged.iter().any(|moved| moved.involves(wallet)) {
        true if is_mismatch => (
            FindingCode::EventMismatch,
            format!(
                "{name} logs transfers that do not match how the wallet's balance really changes."
            ),
        ),
        false if token.counts_deposits(scene) => return,
        false if !is_still => (
            FindingCode::SilentBalanceChange,
            format!(
                "The wallet's balance of {name} changes, though the token logs no transfer for it."
            ),
        ),
        false if is_fungible && gap(claimed(&leads.called, wallet), measured) > ROUNDING => (
            FindingCode::EventMismatch,
            format!("{name} accepts a transfer, but the wallet's balance of it does not change."),
        ),
        _ => return,
    };
    scene.find(reading, code, message);
}

/// Whether a transfer to or from the wallet delivers less, or costs more, than the amount that it names.
fn check_fee(scene: &Scene, token: &Token, reading: &mut Reading) -> bool {
    let (wallet, leads) = (scene.wallet, token.leads);
    // The maximum is some tokens' way of saying "all".
    let transfers = leads.called.iter().filter(|moved| {
        moved.involves(wallet) && moved.from != moved.to && moved.amount != U256::MAX
    });
    let is_direct = scene.leads.target.as_ref().is_some_and(|target| target.to == token.contract);
    for moved in transfers {
        let [named, passed_on] = claimed(&leads.called, moved.to);
        // Within the token's own `transfer`, whatever leaves the payee again was taken from it.
        let keeps_it =
            passed_on.is_zero() && (is_direct || claimed(&leads.logged, moved.to)[1].is_zero());
        let [arrived, _] = token.measured(moved.to);
        let is_paid = !moved.to.is_zero()
            && token.of(moved.to).next().is_some()
            && !(arrived.is_zero() && token.measured(moved.from)[1].is_zero());
        let message = if keeps_it && is_paid && named.saturating_sub(arrived) > ROUNDING {
            format!(
                "{} takes a fee: of {} sent, {} receives {}.",
                token.name(),
                token.show(named),
                moved.to,
                token.show(arrived)
            )
        } else if let ([only], [_, left]) = (leads.called.as_slice(), token.measured(wallet))
            && is_direct
            && only.from == wallet
            && left.saturating_sub(only.amount) > ROUNDING
        {
            format!(
                "{} takes a fee: sending {} costs the wallet {}.",
                token.name(),
                token.show(only.amount),
                token.show(left)
            )
        } else {
            continue;
        };
        scene.find(reading, FindingCode::TransferFee, message);
        return true;
    }
    false
}

pub fn check_target(scene: &Scene, reading: &mut Reading) {
    let Some(target) = scene.leads.target.as_ref().filter(|target| !target.input.is_empty()) else {
        return;
    };
    let is_precompile = target.to[..18] == [0; 18]
        && (1..=0x100).contains(&u16::from_be_bytes([target.to[18], target.to[19]]));
    if !is_precompile && scene.before.has_no_code(target.to) {
        let message = format!(
            "{} has no code on this chain, so the calldata sent to it does nothing.",
            target.to
        );
        scene.find(reading, FindingCode::NoCodeAtTarget, message);
    }
}
