//! Which kind of account carries a wallet's steps on one chain. What cannot go the way that it should is refused, and
//! never sent in a weaker way.

use alloy_primitives::Address;
use lockgate_core::{
    Code, Result,
    evidence::{Carriage, Carrier, Preference},
};

use super::{assertions, unfit};
use crate::network::Network;

/// What simulating the steps one by one has seen.
#[derive(Debug, Clone, Copy, Default)]
pub struct Signs {
    pub wallet_code_size: usize,
    /// Asked only for a wallet that sends for itself.
    pub assertions_size: usize,
}

/// `None` is one transaction for each step.
pub fn carriage(
    network: &Network,
    wallet: Address,
    is_hosted: bool,
    preference: Option<Preference>,
    signs: Signs,
) -> Result<Option<Carriage>> {
    let (smart, own) = (&network.smart, wallet.into());
    let of_wallet = |kind| Some(Carriage { kind, key: own, payer: Some(own) });
    let conflict = |cause: &str| Err(Code::BroadcasterConflict.at("execution", cause));
    let safe_key = smart.safes.get(&wallet).map(|key| lockgate_core::Address::from(*key));
    Ok(match (safe_key, is_hosted, preference) {
        (_, false, Some(Preference::PlainKey)) => None,
        (Some(key), true, None) => {
            Some(Carriage { kind: Carrier::SafeModule, key, payer: Some(key) })
        }
        (Some(key), false, None) if smart.safe_service.is_some() => {
            Some(Carriage { kind: Carrier::Safe, key, payer: None })
        }
        (Some(_), _, Some(_)) => {
            return conflict("a Safe has its own way of sending; leave it out");
        }
        (_, false, None) => {
            of_wallet(Carrier::Eip5792).filter(|_| signs.assertions_size == assertions::CODE.len())
        }
        (None, false, Some(_)) => {
            return conflict(
                "only an auto wallet can be made to send a batch; leave it out, and a browser wallet is offered one",
            );
        }
        (None, true, Some(Preference::PlainKey)) => None,
        (None, true, None) => of_wallet(Carrier::Eip7702).filter(|_| signs.wallet_code_size > 0),
        (None, true, Some(Preference::Eip7702)) => of_wallet(Carrier::Eip7702),
        (None, true, Some(preference)) => match (&smart.bundler, sponsored(network, wallet)) {
            (_, Some(sponsored)) => Some(sponsored),
            (Some(_), None) if preference == Preference::Erc4337 => of_wallet(Carrier::Erc4337),
            (bundler, None) => {
                let lacking = if bundler.is_some() { "paymaster" } else { "bundler" };
                let cause = format!(
                    "cannot send this user operation: chain {} has no `{lacking}`",
                    network.id
                );
                return Err(unfit(wallet, cause));
            }
        },
    })
}

/// If the chain has a paymaster.
pub fn sponsored(network: &Network, wallet: Address) -> Option<Carriage> {
    let carriage = Carriage { kind: Carrier::Erc4337, key: wallet.into(), payer: None };
    network.smart.bundler.as_ref()?.has_paymaster().then_some(carriage)
}
