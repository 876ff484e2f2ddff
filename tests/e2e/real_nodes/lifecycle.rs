//! From a Build to its outcome on geth, under each fork and on each engine.

use super::scene::*;
use crate::harness::*;

on_both_forks_and_engines!(
    an_agents_swap_completes_as_simulated_under_a_grant,
    a_wallets_steps_use_the_gas_that_was_foreseen,
);

/// With the chain's own `finalized` tag.
fn an_agents_swap_completes_as_simulated_under_a_grant(fork: Fork, engine: Engine) {
    let granted = Granted::start(Geth::on(fork).run(), &on(engine));
    let [_, swap] = granted.pay_and_swap(engine);
    if engine == Engine::Revm {
        assert_eq!(swap["report"]["chains"][0]["hardfork"], format!("{fork:?}").to_lowercase());
    }
}

fn a_wallets_steps_use_the_gas_that_was_foreseen(fork: Fork, engine: Engine) {
    let evm = engine.start_on(Geth::on(fork).run(), "");
    let (dex, payee) = (evm.uniswap(), fresh_address());
    let factory = evm.node.read_address(&call!(dex.router, "factory()"));
    let payer = evm.node.deploy(compiled("Payer"), &[]);
    // Sets a slot and clears it again, as some guards against reentry do.
    let guard = evm.node.deploy("0x6860015f555f5f5500005f5260096017f3".parse().unwrap(), &[]);
    let calls = [
        Call::payment(payee, ether(1)),
        Call::payment(payee, ether(1)),
        Call::payment(payee, U256::ZERO),
        Call::payment(evm.me(), ether(1)),
        Call { data: vec![0xff; 2_000].into(), ..Call::payment(guard, U256::ZERO) },
        Call::payment(guard, U256::ZERO),
        call!(payer, "pay(address)", fresh_address()).paying(ether(1)),
        call!(dex.weth, "deposit()").paying(ether(2)),
        call!(dex.weth, "withdraw(uint256)", ether(2)),
        dex.approve(ether(100)),
        dex.swap(ether(100), evm.me()),
    ];
    for call in calls {
        let build = evm.build(&[call]);
        assert_eq!(build["report"]["findings"], json!([]));
        evm.send_and_compare(&build);
    }
    // Under Amsterdam its code costs more than Osaka's cap.
    let creation = evm.build(&[call!(factory, "createPair(address,address)", dex.sold, dex.weth)]);
    assert!(findings(&creation).iter().all(|code| code.starts_with("unmeasured_")), "{creation:#}");
    evm.send_and_compare(&creation);

    let too_much = evm.build(&[dex.swap(ether(100), evm.me())]);
    assert!(failure_reason(&too_much).contains("TRANSFER_FROM_FAILED"), "{too_much:#}");
    let starved = batch(&[Call::payment(payee, ether(1))]).with("/actions/0/gas_limit", "20999");
    assert!(failure_reason(&evm.build_body(&starved)).contains("takes 21000"));
    let action = evm.complete(&evm.commit(&dex.approve_and_swap(ether(100), evm.me())));
    assert_eq!(action["outcome"]["verdict"], "as_simulated", "{action:#}");
}
