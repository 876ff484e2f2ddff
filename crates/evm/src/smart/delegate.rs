//! The code that a wallet delegates to by EIP-7702, and how that code takes a batch.

use std::collections::HashMap;

use alloy_eips::eip7702::constants::EIP7702_DELEGATION_DESIGNATOR;
use alloy_primitives::{Address, B256, Bytes};
use alloy_sol_types::{SolCall, SolValue, sol};
use lockgate_core::{
    Amount, Code, Error, Result,
    enforcement::{self, ASSERTIONS},
    submission::EvmCall,
};
use lockgate_rpc::{Call, Reply};
use parking_lot::Mutex;
use serde_json::json;

use super::{
    assertions::{self, code_of},
    unfit,
};
use crate::{head::Head, network::Network};

sol! {
    struct Execution { address to; uint256 value; bytes data; }
    function executeBatch(Execution[] calls);
    function execute(bytes32 mode, bytes calls);
}

/// Of ERC-7821: a batch that reverts when a call does, with no further data.
const BATCH_MODE: B256 = {
    let mut mode = [0; 32];
    mode[0] = 1;
    B256::new(mode)
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Interface {
    Erc7821,
    /// Of ERC-4337's reference account.
    ExecuteBatch,
}

/// Of the listed delegates that have been tried.
#[derive(Default)]
pub struct Interfaces(Mutex<HashMap<Address, Interface>>);

impl Interface {
    const ALL: [Self; 2] = [Self::Erc7821, Self::ExecuteBatch];

    pub fn wrap(self, calls: &[EvmCall]) -> Bytes {
        let calls = Vec::from_iter(calls.iter().map(|call| Execution {
            to: call.to.evm().unwrap_or_default(),
            value: call.value.0,
            data: call.data.clone(),
        }));
        match self {
            Self::Erc7821 => {
                executeCall { mode: BATCH_MODE, calls: calls.abi_encode().into() }.abi_encode()
            }
            Self::ExecuteBatch => executeBatchCall { calls }.abi_encode(),
        }
        .into()
    }

    /// Only what [`Self::wrap`] can make.
    pub fn unwrap(data: &[u8]) -> Option<Vec<EvmCall>> {
        let (interface, calls) = match executeCall::abi_decode(data) {
            Ok(call) => (Self::Erc7821, <Vec<Execution>>::abi_decode(&call.calls).ok()?),
            Err(_) => (Self::ExecuteBatch, executeBatchCall::abi_decode(data).ok()?.calls),
        };
        let call =
            |Execution { to, value, data }| EvmCall { to: to.into(), value: Amount(value), data };
        let calls = Vec::from_iter(calls.into_iter().map(call));
        (interface.wrap(&calls) == *data).then_some(calls)
    }
}

/// The delegate in a wallet's code, which is zero for none. Any other code is refused.
pub fn named_in(wallet: Address, code: &[u8]) -> Result<Address> {
    let named = code.strip_prefix(&EIP7702_DELEGATION_DESIGNATOR).map(Address::try_from);
    match named {
        _ if code.is_empty() => Ok(Address::ZERO),
        Some(Ok(delegate)) => Ok(delegate),
        _ => Err(unfit(wallet, "is a contract, and the chain's `safe` setting does not name it")),
    }
}

/// The code that is `asked` for, which must be listed or be zero, or else the first that is listed.
pub fn chosen(network: &Network, asked: Option<Address>) -> Result<Address> {
    let listed = &network.smart.delegates;
    let chosen = asked.or(listed.first().copied());
    chosen.filter(|delegate| delegate.is_zero() || listed.contains(delegate)).ok_or_else(|| {
        let cause = match listed.is_empty() {
            true => format!("the operator has listed no `delegates` for chain {}", network.id),
            false => format!(
                "must be in the operator's `delegates` of chain {}, which are {listed:?}",
                network.id
            ),
        };
        Error::invalid("delegate", cause)
    })
}

/// The wallet's delegate, on a chain that has the assertion contract.
pub async fn of(network: &Network, head: &Head, wallet: Address) -> Result<Address> {
    let [own, ours] = network.rpc.each([wallet, ASSERTIONS].map(|one| code_of(one, head))).await?;
    let delegate = named_in(wallet, &own.read::<Bytes>()?)?;
    if delegate.is_zero() {
        return Err(unfit(wallet, "is not upgraded; its owner can run `lockgate wallets upgrade`"));
    }
    if !network.smart.delegates.contains(&delegate) {
        return Err(unfit(
            wallet,
            format!(
                "delegates to {delegate}, which is not among the operator's `delegates` of chain {}. \
             List it there, undo the upgrade, or ask for the execution \"plain_key\"",
                network.id
            ),
        ));
    }
    assertions::require_code(network.id, &ours.read::<Bytes>()?).map(|()| delegate)
}

/// How the wallet takes a batch now.
pub async fn interface(network: &Network, head: &Head, wallet: Address) -> Result<Interface> {
    interface_with(network, head, wallet, of(network, head, wallet).await?).await
}

/// Found by trial, since an account's fallback may accept any call and do nothing. Of two batches the one that must
/// fail has to revert, and the other not.
pub async fn interface_with(
    network: &Network,
    head: &Head,
    wallet: Address,
    delegate: Address,
) -> Result<Interface> {
    if let Some(known) = network.smart.interfaces.0.lock().get(&delegate) {
        return Ok(*known);
    }
    let [code] = network.rpc.each([code_of(delegate, head)]).await?;
    let code: Bytes = code.read()?;
    if code.is_empty() {
        let cause = format!("chain {} has no contract at {delegate}", network.id);
        return Err(Code::SimulationFailed.at("delegate", cause));
    }
    let overrides = json!({ wallet.to_string(): { "code": code } });
    let sound = enforcement::around(0, 0, &[]).map(Vec::from).unwrap_or_default();
    let unsound = Vec::from_iter(sound.iter().rev().cloned());
    for interface in Interface::ALL {
        let trial = |calls: &Vec<_>| {
            let call = json!({ "from": wallet, "to": wallet, "data": interface.wrap(calls) });
            Call::new("eth_call", json!([call, { "blockHash": head.hash }, overrides]))
        };
        let [sound, unsound] = network.rpc.each([&sound, &unsound].map(trial)).await?;
        if [reverts(&sound)?, reverts(&unsound)?] == [false, true] {
            network.smart.interfaces.0.lock().insert(delegate, interface);
            return Ok(interface);
        }
    }
    let cause =
        format!("{delegate} runs no batch: it has neither ERC-7821's execute nor executeBatch");
    Err(Code::SimulationFailed.at("delegate", cause))
}

fn reverts(reply: &Reply) -> Result<bool> {
    match reply.error() {
        Some(error) if error.is_revert() => Ok(true),
        _ => reply.read::<Bytes>().map(|_| false),
    }
}
