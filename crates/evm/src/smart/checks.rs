//! Whether what the operator has set up for smart accounts is there, for `lockgate doctor`.

use alloy_primitives::{Address, Bytes};
use lockgate_core::{Result, enforcement::ASSERTIONS};
use lockgate_rpc::Check;

use super::{
    assertions::{self, code_of},
    delegate,
    safe::SafeState,
};
use crate::{head::Head, network::Network};

/// A made-up wallet, on which a delegate is tried.
const NOBODY: Address = Address::repeat_byte(0x77);

pub async fn all(network: &Network, head: &Head) -> Result<Vec<Check>> {
    let (smart, mut checks) = (&network.smart, vec![]);
    let [code] = network.rpc.each([code_of(ASSERTIONS, head)]).await?;
    let code: Bytes = code.read()?;
    if !smart.is_in_use() && code.is_empty() {
        return Ok(checks);
    }
    let mut check = |outcome: Result<String>, fix| checks.push(Check { outcome, fix });
    let present = assertions::require_code(network.id, &code);
    check(
        present.clone().map(|()| format!("it has the assertion contract, at {ASSERTIONS}")),
        "run `lockgate contracts deploy`",
    );
    if present.is_err() {
        return Ok(checks);
    }
    for delegate in &smart.delegates {
        let tried = delegate::interface_with(network, head, NOBODY, *delegate).await;
        check(
            tried.map(|_| format!("the delegate {delegate} runs batches")),
            "list only accounts with ERC-7821 or executeBatch in `delegates`",
        );
    }
    if let Some(bundler) = &smart.bundler {
        check(
            bundler.check().await.map(|()| "its bundler serves EntryPoint 0.8".into()),
            "check `bundler`, and that it is running",
        );
    }
    for (&safe, &key) in &smart.safes {
        let examined = async {
            let state = SafeState::read(network, head, safe, key).await?;
            let Some(service) = &smart.safe_service else {
                return state
                    .require_module(safe, key)
                    .map(|()| format!("{key} is a module of the Safe {safe}"));
            };
            state.require_no_owner(safe, key)?;
            service
                .free_nonce(safe, state.nonce, Default::default())
                .await
                .map(|_| format!("the Safe service knows the Safe {safe}"))
        };
        check(examined.await, "check its entry in `safe`, and `safe_service`");
    }
    Ok(checks)
}
