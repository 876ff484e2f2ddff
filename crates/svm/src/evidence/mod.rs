//! Reads one transaction's effects by comparing accounts before and after it, never from logs. Instructions
//! tell only whether a delegation may have been set again, and the few [`Deed`]s that balances cannot show.

pub mod control;
pub mod core_nft;
mod deeds;
pub mod label;
mod sol;
mod stake;
pub mod tokens;
mod unexplained;

use lockgate_core::{
    Amount, Asset, Chain, Result,
    evidence::{BalanceChange, Direction, Effects, Finding, Standard, TokenLabel},
    svm::SvmInstruction,
};
use solana_account::Account;
use solana_address::Address as Key;

pub use control::{SYSTEM, UPGRADEABLE_LOADER};
pub use deeds::{Deed, Deeds};
pub use label::native_label;

use crate::{accounts::Accounts, address};

pub struct Scene<'a> {
    pub chain: Chain,
    pub step: u32,
    pub wallet: Key,
    /// Who paid it, and how much.
    pub fee: (Key, u64),
    pub instructions: &'a [SvmInstruction],
    /// Of those instructions, and of the inner ones where the engine shows them.
    pub deeds: &'a Deeds,
    /// The writable accounts.
    pub before: &'a Accounts,
    pub after: &'a Accounts,
    /// Every account that was read, as it stands afterwards: mints, owners and metadata too.
    pub others: &'a Accounts,
}

#[derive(Default)]
struct Reading {
    effects: Effects,
    findings: Vec<Finding>,
}

/// The accounts that evidence needs in order to read this one.
pub fn companions(key: &Key, account: &Account) -> Vec<Key> {
    match tokens::holding(account) {
        Some(held) => {
            vec![held.base.mint, held.base.owner, label::metadata_address(&held.base.mint)]
        }
        None => tokens::mint(account).map(|_| label::metadata_address(key)).into_iter().collect(),
    }
}

/// `None` when nothing changed.
pub fn change(
    place: (Chain, u32),
    account: Key,
    asset: Asset,
    label: TokenLabel,
    gain: i128,
) -> Option<BalanceChange> {
    (gain != 0).then(|| BalanceChange {
        account: address(account),
        asset,
        amount: Amount(gain.unsigned_abs().try_into().unwrap_or_default()),
        direction: if gain > 0 { Direction::In } else { Direction::Out },
        standard: (asset == Asset::Native).then_some(Standard::Native),
        label,
        token_id: None,
        counterparty: None,
        chain: place.0,
        step: Some(place.1),
    })
}

impl Scene<'_> {
    /// The error is a transaction that we refuse to take further.
    pub fn read(&self) -> Result<(Effects, Vec<Finding>)> {
        let mut reading = Reading::default();
        sol::changes(self, &mut reading);
        sol::of_seed_accounts(self, &mut reading);
        tokens::changes(self, &mut reading)?;
        tokens::delegates(self, &mut reading);
        core_nft::changes(self, &mut reading);
        control::changes(self, &mut reading);
        stake::positions(self, &mut reading);
        unexplained::check(self, &mut reading);
        BalanceChange::name_counterparties(&mut reading.effects.changes);
        Ok((reading.effects, reading.findings))
    }

    /// Each writable account, before and after.
    fn accounts(&self) -> impl Iterator<Item = (Key, Option<&Account>, Option<&Account>)> {
        self.before.iter().map(|(key, before)| {
            (*key, before.as_ref(), self.after.get(key).and_then(Option::as_ref))
        })
    }

    fn other(&self, key: &Key) -> Option<&Account> {
        self.others.get(key)?.as_ref()
    }

    fn change(
        &self,
        account: Key,
        asset: Asset,
        label: TokenLabel,
        gain: i128,
    ) -> Option<BalanceChange> {
        change((self.chain, self.step), account, asset, label, gain)
    }
}
