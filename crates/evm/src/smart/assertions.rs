//! The assertion contract on a chain: putting it there, knowing that it is there, and reading its refusals.

use alloy_primitives::{Address, Bytes, address, hex};
use alloy_sol_types::SolError;
use lockgate_core::{
    Code, Result,
    enforcement::{ASSERTIONS, Assertions},
};
use lockgate_rpc::Call;
use serde_json::json;

use crate::{head::Head, network::Network};

pub const CODE: &[u8] = &runtime_code!("Assertions");
/// It creates by CREATE2 what follows the salt in its calldata, and has this address on nearly every chain.
pub const DEPLOYER: Address = address!("0x4e59b44847b379578588920cA78FbF26c0B4956C");

/// With a salt of zero, [`DEPLOYER`] makes of this the contract at its address.
pub fn creation_code() -> Bytes {
    // PUSH2 size, and then code that returns so many bytes from just after itself.
    let size = (CODE.len() as u16).to_be_bytes();
    [&[0x61][..], &size, &hex!("80600a3d393df3"), CODE].concat().into()
}

pub(crate) fn code_of(account: Address, head: &Head) -> Call {
    Call::new("eth_getCode", json!([account, { "blockHash": head.hash }]))
}

/// A call to an address without code succeeds, so a batch would run unchecked.
pub fn require_code(chain_id: u64, code: &[u8]) -> Result<()> {
    let cause = match code {
        CODE => return Ok(()),
        [] => "is missing; the operator can run `lockgate contracts deploy`",
        _ => "has been altered, so nothing can be enforced there",
    };
    Err(Code::UnsupportedChain
        .because(format!("the assertion contract {ASSERTIONS} of chain {chain_id} {cause}")))
}

pub(crate) async fn require(network: &Network, head: &Head) -> Result<()> {
    let [code] = network.rpc.each([code_of(ASSERTIONS, head)]).await?;
    require_code(network.id, &code.read::<Bytes>()?)
}

/// The contract's refusal, if a revert's data holds one. An account may have wrapped it in an error of its own.
pub(crate) fn refusal_in(output: &[u8]) -> Option<String> {
    let named = |asset: Address| match asset.is_zero() {
        true => "the chain's coin".to_owned(),
        false => asset.to_string(),
    };
    let read = |data: &[u8]| {
        if data.starts_with(&Assertions::PastDeadline::SELECTOR) {
            return Some("its expires_at had passed".to_owned());
        }
        let data = data.get(..36)?;
        if let Ok(Assertions::Unreadable { asset }) = SolError::abi_decode(data) {
            return Some(format!("{asset} would not tell a balance"));
        }
        let Assertions::OutOfBounds { asset } = SolError::abi_decode(data).ok()?;
        Some(format!("an amount of {} came out worse than was reviewed", named(asset)))
    };
    // Bytes inside an error begin four after a word does.
    let mut starts = [0].into_iter().chain((4..output.len().min(512)).step_by(32));
    let cause = starts.find_map(|at| read(&output[at..]))?;
    Some(format!("the assertion contract stopped it: {cause}"))
}
