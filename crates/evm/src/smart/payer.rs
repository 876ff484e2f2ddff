//! What paying for a user operation can take from the wallet. That happens around its batch, where no bound holds.

use alloy_primitives::{Address, U256};
use lockgate_core::{
    Amount, Asset, Code, Result,
    evidence::{Bound, Effects},
};

use super::{old_rights, operation::ENTRY_POINT, unfit};
use crate::{
    abi::interfaces::Erc20,
    head::Head,
    message::read_state,
    network::Network,
    probe::{Moment, Query, Readings},
};

pub struct Payer<'a> {
    pub network: &'a Network,
    pub head: &'a Head,
    pub wallet: Address,
    /// Of the operation's calls.
    pub effects: &'a Effects,
}

impl Payer<'_> {
    /// The logs may not tell, so each token that the batch has a bound on is also asked.
    pub async fn require_no_allowance(&self, paymaster: Address, bounds: &[Bound]) -> Result<()> {
        let old =
            old_rights::find(self.network, self.head, self.wallet, &[paymaster].into()).await?;
        let mut new =
            self.effects.rights.iter().filter(|right| right.spender.evm() == Some(paymaster));
        let allowed = |state: &Readings| {
            let tokens = bounds.iter().filter_map(|bound| match bound.asset {
                Asset::Token(token) => token.evm(),
                Asset::Native => None,
            });
            tokens
                .filter(|token| old_rights::is_allowed(state, *token, self.wallet, paymaster))
                .count()
        };
        let allowed = old.given.len() + read_state(self.network, self.head.hash, allowed).await?;
        if allowed == 0 && new.all(|right| right.after.is_zero()) {
            return Ok(());
        }
        Err(Code::PolicyDenied.because(format!(
            "the paymaster {paymaster} may take tokens of the wallet, and no review would show its charge; \
             revoke that allowance first"
        )))
    }

    /// The EntryPoint takes the most that it can cost before the calls run, less what is deposited there.
    pub async fn require_prefund(&self, most_fee: U256) -> Result<()> {
        let deposit = Query::call(ENTRY_POINT, &Erc20::balanceOfCall { holder: self.wallet });
        let read = |state: &Readings| {
            [&Query::Balance(self.wallet), &deposit]
                .map(|query| state.word(query).unwrap_or_default())
        };
        let [balance, deposit] = read_state(self.network, self.head.hash, read).await?;
        let paid =
            self.effects.outflows(self.wallet.into()).find(|change| change.asset == Asset::Native);
        let prefund = most_fee.saturating_sub(deposit);
        if paid.map_or(U256::ZERO, |paid| paid.amount.0).saturating_add(prefund) <= balance {
            return Ok(());
        }
        let prefund = self.network.profile().native_label().show(Amount(prefund), Asset::Native);
        Err(unfit(
            self.wallet,
            format!(
                "needs {prefund} beyond what it pays, to put down for this user operation's gas"
            ),
        ))
    }
}
