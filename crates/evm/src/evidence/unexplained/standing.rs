//! Signs that the step ran on the wallet's authority: a contract found the wallet in its own storage or code, and
//! no measured balance or allowance accounts for that.

use alloy_primitives::{Address, U256};
use lockgate_core::evidence::{BalanceChange, Direction};
use memchr::memmem::Finder;

use super::{Inquiry, Written};
use crate::{
    abi::interfaces::Erc20,
    insight::{holds, word_holds},
    probe::Query,
};

pub struct Standing {
    pub contract: Address,
    pub kind: Kind,
    /// What may number the wallet's account: the value of its record, or the keys under which it is the owner.
    pub ids: Vec<U256>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// It holds a record under the wallet's address: a deposit, a role, a module's place in a list.
    Listed,
    /// It holds the address itself, as that of an owner.
    Owner,
    /// The same, of a liquidity position that is measured.
    Liquidity,
}

impl Inquiry<'_> {
    pub(super) fn standing(&self) -> &[Standing] {
        self.standing.get_or_init(|| {
            let (wallet, insight) = (self.scene.wallet, self.sight.insight);
            let in_storage = insight.loaded.iter().filter_map(|&(contract, slot, value)| {
                let is_issuer =
                    |own: &BalanceChange| own.direction == Direction::In && self.is_minted(own);
                let is_routine =
                    self.explained.contains_key(&(contract, slot)) || contract == wallet;
                if is_routine {
                    return None;
                }
                let path = insight.path(slot);
                let kind = match () {
                    // A token that is passed on looks up much about its holder: allowances, votes, exemptions.
                    () if path.holds(wallet) => (self.own_change(contract).is_none_or(is_issuer)
                        && !self.is_balance(contract, slot))
                    .then_some(Kind::Listed)?,
                    () if !word_holds(value, wallet) => return None,
                    () if self.reading.liquidity_managers.contains(&contract) => Kind::Liquidity,
                    () => Kind::Owner,
                };
                let ids = match kind {
                    Kind::Listed => vec![value],
                    Kind::Owner => path.ids().to_vec(),
                    Kind::Liquidity => vec![],
                };
                Some(Standing { contract, kind, ids })
            });
            let address = Finder::new(&wallet);
            let in_code = insight
                .code
                .iter()
                .filter(|(contract, code)| *contract != wallet && address.find(code).is_some());
            let in_code =
                in_code.map(|&(contract, _)| Standing { contract, kind: Kind::Owner, ids: vec![] });
            // So may the token that is paid, about its own owner.
            let counts = |one: &Standing| {
                let is_fungible =
                    self.own_change(one.contract).is_some_and(|own| own.token_id.is_none());
                !(is_fungible && self.sight.is_plain)
            };
            in_storage.chain(in_code).filter(counts).collect()
        })
    }

    /// The contracts that know the wallet and do as its calldata says: they make a call that it spells out, or run
    /// code that it names.
    pub(super) fn commanded(&self) -> &[Address] {
        self.commanded.get_or_init(|| {
            let (calldata, sight) = (&self.sight.call.input, self.sight);
            let calls = sight.inner_calls.iter().filter(|call| {
                call.from != self.scene.wallet
                    && call.from != call.to
                    && call.input.len() >= 4
                    && holds(calldata, &call.input)
            });
            let scripts = sight
                .insight
                .delegations
                .iter()
                .filter(|(account, code)| account != code && holds(calldata, code));
            let mut accounts = Vec::from_iter(
                calls.map(|call| call.from).chain(scripts.map(|(account, _)| *account)),
            );
            accounts.sort_unstable();
            accounts.dedup();
            accounts.retain(|account| {
                self.has_standing(|one| one.contract == *account && one.kind != Kind::Liquidity)
            });
            accounts
        })
    }

    /// A balance that the step only looks at, as a fee discount or a health check does.
    fn is_balance(&self, contract: Address, slot: U256) -> bool {
        let balance = Query::call(contract, &Erc20::balanceOfCall { holder: self.scene.wallet });
        self.sight.sources[0].slots_read(&balance).contains(&(contract, slot))
    }

    /// In any contract, since an account may be an NFT of another. There, a 1 is more likely an allow-list's `true`.
    pub(super) fn is_under_own_id(&self, one: &Written) -> bool {
        self.has_standing(|known| {
            let is_flag = known.kind == Kind::Listed
                && known.contract != one.write.contract
                && known.ids == [U256::ONE];
            !is_flag && known.ids.iter().any(|id| one.path.ids().contains(id))
        })
    }

    pub(super) fn has_standing(&self, counts: impl Fn(&Standing) -> bool) -> bool {
        self.standing().iter().any(counts)
    }
}
