//! The scripts in `examples/` work as they are written.

use std::process::Command;

use crate::harness::*;

#[test]
fn the_viem_script_drives_a_swap_from_build_to_outcome() {
    let evm = Evm::dev();
    let dex = evm.uniswap();
    assert_passed(&evm.build(&dex.approve_and_swap(ether(100), evm.me())));
    let script = repository().join("examples/swap.js");
    assert!(std::fs::read_to_string(&script).unwrap().lines().count() < 60);

    let mut node = Command::new("node");
    node.arg(script).envs([
        ("LOCKGATE_URL", evm.api.url.clone()),
        ("LOCKGATE_TOKEN", evm.api.token.clone()),
        ("PRIVATE_KEY", evm.wallet.key.to_bytes().to_string()),
        ("RPC_URL", evm.node.url.clone()),
        ("ROUTER", dex.router.to_string()),
        ("TOKEN_IN", dex.sold.to_string()),
        ("TOKEN_OUT", dex.bought.to_string()),
        ("AMOUNT_IN", ether(100).to_string()),
        ("MIN_OUT", ether(190).to_string()),
    ]);
    let printed = Process::spawn(&mut node).finish().ok();

    let gained = evm.node.token_balance(dex.bought, evm.me());
    assert!(gained >= ether(190) && printed.contains(&gained.to_string()), "{printed}");
    assert_eq!(evm.api.actions()[0]["state"], "completed");
}
