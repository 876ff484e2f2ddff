//! A Safe's side of a batch: one delegate call of MultiSendCallOnly, which can itself make only plain calls.

use alloy_primitives::{Address, B256, Bytes, U256, address, b256, keccak256};
use alloy_sol_types::{Eip712Domain, SolCall, sol};
use lockgate_core::{Amount, Code, Result, enforcement::ASSERTIONS, submission::EvmCall};
use lockgate_rpc::{Call, Reply};
use serde_json::json;

use super::{
    assertions::{self, code_of},
    unfit,
};
use crate::{abi::interfaces::Safe, head::Head, network::Network};

/// Of Safe 1.4.1. It runs with all of the Safe's powers, so its code is checked each time.
pub const MULTI_SEND: Address = address!("0x9641d764fc13c8B624c04430C7356C1C7C8102e2");
const MULTI_SEND_HASH: B256 =
    b256!("0xecd5bd14a08c5d2122379900b2f272bdf107a7e92423c10dd5fe3254386c9939");
pub const DELEGATE_CALL: u8 = 1;
pub const THRESHOLD_SLOT: U256 = U256::from_limbs([4, 0, 0, 0]);

sol! {
    function multiSend(bytes calls);
    function nonce() returns (uint256);
    function domainSeparator() returns (bytes32);
    function execTransactionFromModule(address to, uint256 value, bytes data, uint8 operation);
    function execTransaction(
        address to, uint256 value, bytes data, uint8 operation, uint256 safeTxGas, uint256 baseGas, uint256 gasPrice,
        address gasToken, address refundReceiver, bytes signatures
    );
}

pub struct SafeState {
    pub owners: Vec<Address>,
    pub nonce: u64,
    has_key_as_module: bool,
}

pub fn multi_send(calls: &[EvmCall]) -> Bytes {
    let packed = |EvmCall { to, value, data }: &EvmCall| {
        let [value, size] = [value.0, U256::from(data.len())].map(|word| word.to_be_bytes::<32>());
        [&[0][..], &to.evm().unwrap_or_default()[..], &value, &size, data].concat()
    };
    multiSendCall { calls: calls.iter().flat_map(packed).collect() }.abi_encode().into()
}

/// Only what [`multi_send`] can make.
pub fn calls_in(data: &[u8]) -> Option<Vec<EvmCall>> {
    let packed = multiSendCall::abi_decode(data).ok()?.calls;
    let (mut rest, mut calls) = (&packed[..], vec![]);
    while let Some(head) = rest.split_off(..85) {
        let [value, size] = [&head[21..53], &head[53..]].map(U256::from_be_slice);
        let data = Bytes::copy_from_slice(rest.split_off(..usize::try_from(size).ok()?)?);
        calls.push(EvmCall {
            to: Address::from_slice(&head[1..21]).into(),
            value: Amount(value),
            data,
        });
    }
    (multi_send(&calls) == *data).then_some(calls)
}

pub fn by_module(calls: &[EvmCall]) -> Bytes {
    let (value, data) = (U256::ZERO, multi_send(calls));
    execTransactionFromModuleCall { to: MULTI_SEND, value, data, operation: DELEGATE_CALL }
        .abi_encode()
        .into()
}

/// Only what [`by_module`] can make.
pub fn module_calls_in(data: &[u8]) -> Option<Vec<EvmCall>> {
    let calls = calls_in(&execTransactionFromModuleCall::abi_decode(data).ok()?.data)?;
    (by_module(&calls) == *data).then_some(calls)
}

/// What `owner` would send if it alone were enough. For simulation, in which the Safe's guard then runs.
pub fn by_sole_owner(calls: &[EvmCall], owner: Address) -> Bytes {
    // A signature whose `v` is 1 stands for "the sender is this owner".
    let signatures = [&owner.into_word()[..], &[0; 32], &[1]].concat().into();
    let (none, nobody) = (U256::ZERO, Address::ZERO);
    let arguments = (
        MULTI_SEND,
        none,
        multi_send(calls),
        DELEGATE_CALL,
        none,
        none,
        none,
        nobody,
        nobody,
        signatures,
    );
    execTransactionCall::new(arguments).abi_encode().into()
}

pub fn view(to: Address, call: &impl SolCall, block: B256) -> Call {
    Call::new(
        "eth_call",
        json!([{ "to": to, "data": Bytes::from(call.abi_encode()) }, { "blockHash": block }]),
    )
}

/// `None` from a contract that lacks the function.
pub fn returned<C: SolCall>(reply: &Reply) -> Result<Option<C::Return>> {
    match reply.error() {
        Some(error) if error.is_revert() => Ok(None),
        _ => Ok(C::abi_decode_returns(&reply.read::<Bytes>()?).ok()),
    }
}

pub fn require_multi_send(chain_id: u64, code: &[u8]) -> Result<()> {
    (keccak256(code) == MULTI_SEND_HASH).then_some(()).ok_or_else(|| {
        Code::UnsupportedChain.because(format!(
            "chain {chain_id} lacks Safe's MultiSendCallOnly 1.4.1 at {MULTI_SEND}"
        ))
    })
}

impl SafeState {
    /// Of a Safe on a chain that has all that its batches need.
    pub async fn read(network: &Network, head: &Head, safe: Address, key: Address) -> Result<Self> {
        let calls = [
            code_of(ASSERTIONS, head),
            code_of(MULTI_SEND, head),
            view(safe, &domainSeparatorCall {}, head.hash),
            view(safe, &Safe::getOwnersCall {}, head.hash),
            view(safe, &nonceCall {}, head.hash),
            view(safe, &Safe::isModuleEnabledCall { module: key }, head.hash),
        ];
        let [ours, multi_send, domain, owners, nonce, module] = network.rpc.each(calls).await?;
        assertions::require_code(network.id, &ours.read::<Bytes>()?)?;
        require_multi_send(network.id, &multi_send.read::<Bytes>()?)?;
        let own_domain =
            Eip712Domain::new(None, None, Some(U256::from(network.id)), Some(safe), None);
        let owners = returned::<Safe::getOwnersCall>(&owners)?.filter(|owners| !owners.is_empty());
        match (returned::<domainSeparatorCall>(&domain)?, owners, returned::<nonceCall>(&nonce)?) {
            (Some(domain), Some(owners), Some(nonce)) if domain == own_domain.separator() => {
                let has_key_as_module =
                    returned::<Safe::isModuleEnabledCall>(&module)? == Some(true);
                Ok(Self { owners, nonce: nonce.saturating_to(), has_key_as_module })
            }
            _ => Err(unfit(
                safe,
                format!("is no Safe of version 1.3 or later on chain {}", network.id),
            )),
        }
    }

    pub fn require_module(&self, safe: Address, key: Address) -> Result<()> {
        let cause =
            format!("has not enabled our key as a module; its owners can call enableModule({key})");
        self.has_key_as_module.then_some(()).ok_or_else(|| unfit(safe, cause))
    }

    /// An owner's proposal is also its vote, and no policy has allowed that.
    pub fn require_no_owner(&self, safe: Address, key: Address) -> Result<()> {
        let cause = format!(
            "has our key {key} as an owner, so a proposal would count as its signature; use a key that is only a proposer"
        );
        (!self.owners.contains(&key)).then_some(()).ok_or_else(|| unfit(safe, cause))
    }
}
