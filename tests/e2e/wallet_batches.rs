//! A smart account sends the legs as one transaction, in which Lockgate must find them.

use alloy_primitives::Bytes;

use crate::harness::*;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Delegate,
    Bundle,
    Safe,
}

type Send<'a> = &'a dyn Fn(&[Call]) -> B256;

/// Runs `scenario` with a wallet of this kind, which is at the given address and sends batches.
fn with_wallet(kind: Kind, scenario: impl Fn(&Evm, &Proxy, Address, Send)) {
    let (mut evm, proxy) = Evm::proxied();
    if kind != Kind::Safe {
        let account = SmartAccount::upgrade(&evm.node, &evm.wallet);
        return scenario(&evm, &proxy, evm.me(), &|calls| match kind {
            Kind::Bundle => account.send_user_operation(calls),
            _ => account.send_batch(calls),
        });
    }
    let safe = Safe::deploy(&evm.node, evm.me());
    evm.node.set_balance(safe.address, ether(100));
    let artifact = "@safe-global/safe-contracts/build/artifacts/contracts/libraries/MultiSend.sol/MultiSend.json";
    let multi_send = evm.node.deploy(published(artifact), &[]);
    let chain = evm_chain(evm.node.chain_id, &[&proxy.url]);
    let home = Home::configured(&format!("{chain}confirmations = 1"));
    let token = home.open_account("app", &safe.address.to_string());
    evm.server = home.serve();
    evm.api = evm.server.api("evm", &token);
    scenario(&evm, &proxy, safe.address, &|calls| {
        let packed = |Call { to, value, data }: &Call| {
            let (value, length) = (B256::from(*value), B256::from(U256::from(data.len())));
            [&[0], &to[..], &value[..], &length[..], data].concat()
        };
        let packed: Bytes = calls.iter().flat_map(packed).collect();
        evm.wallet
            .send(&evm.node, &safe.delegate_call(&call!(multi_send, "multiSend(bytes)", packed)))
    });
}

fn report(evm: &Evm, action: &Value, hash: B256) -> Reply {
    evm.api.report(action, &submitted(&[hash, hash]))
}

fn the_calls_in_order_complete_the_action_and_an_extra_one_shows(kind: Kind) {
    with_wallet(kind, |evm, _, wallet, send| {
        let shop = Shop::deploy(&evm.node);
        let calls = [payment(5), shop.buy()];
        let action = evm.commit(&calls);
        report(evm, &action, send(&calls)).ok();
        let outcome = &evm.api.wait_for(&action, "completed")["outcome"];
        assert_eq!(outcome["verdict"], "as_simulated", "{outcome:#}");
        let actual = outcome["actual"]["balanceChanges"].items();
        let moved = |way| actual.iter().find(|change| change["direction"] == way).unwrap();
        assert_eq!(moved("in")["amount"].amount(), evm.node.token_balance(shop.goods, wallet));
        assert_eq!(moved("out")["amount"].amount(), ether(1) + U256::from(5));

        let action = evm.commit(&calls);
        let extra = Call::payment(OPERATOR, ether(1));
        report(evm, &action, send(&[calls[0].clone(), extra, calls[1].clone()])).ok();
        assert_eq!(evm.api.wait_for(&action, "completed")["outcome"]["verdict"], "differs");
    });
}

fn reordered_missing_altered_or_older_calls_are_a_mismatch(kind: Kind) {
    with_wallet(kind, |evm, _, _, send| {
        let [one, two] = [payment(5), payment(6)];
        let older = send(&[one.clone(), two.clone()]);
        let action = evm.commit(&[one.clone(), two.clone()]);
        let reordered = send(&[two.clone(), one.clone()]);
        let missing = send(std::slice::from_ref(&one));
        let altered = send(&[one, two.paying(U256::from(7))]);
        for hash in [older, reordered, missing, altered] {
            report(evm, &action, hash).refused("result_mismatch");
        }
        assert_eq!(evm.api.refresh(&action), action);
    });
}

fn a_failing_inner_call_fails_the_action(kind: Kind) {
    with_wallet(kind, |evm, _, _, send| {
        let shop = Shop::deploy(&evm.node);
        let calls = [payment(5), shop.buy()];
        let action = evm.commit(&calls);
        shop.close(&evm.node);
        report(evm, &action, send(&calls)).ok();

        let legs = &evm.api.wait_for(&action, "failed")["outcome"]["legs"];
        assert_eq!(evm.node.balance(calls[0].to), U256::ZERO);
        assert_eq!([&legs[0]["status"], &legs[1]["status"]], ["failed"; 2]);
        assert!(mentions(&legs[1]["reason"], "Shop: closed"), "{legs:#}");
    });
}

fn without_tracing_a_batch_stays_unverified(kind: Kind) {
    with_wallet(kind, |evm, proxy, _, send| {
        proxy.hide("debug_");
        let calls = [payment(5), payment(6)];
        let action = evm.commit(&calls);
        report(evm, &action, send(&[payment(5), payment(6)])).refused("result_mismatch");
        report(evm, &action, send(&calls)).ok();

        evm.api.assert_stays(&action, "submitted");
        assert_eq!(evm.api.refresh(&action)["outcome"]["verdict"], "unverified");
    });
}

macro_rules! for_each_kind {
    ($($module:ident: $kind:ident),*; $scenarios:tt) => { $(for_each_kind!($module, $kind, $scenarios);)* };
    ($module:ident, $kind:ident, [$($scenario:ident),* $(,)?]) => {
        mod $module {
            $(#[test]
            fn $scenario() {
                super::$scenario(super::Kind::$kind);
            })*
        }
    };
}

for_each_kind!(eip_7702: Delegate, erc_4337: Bundle, safe: Safe; [
    the_calls_in_order_complete_the_action_and_an_extra_one_shows,
    reordered_missing_altered_or_older_calls_are_a_mismatch,
    a_failing_inner_call_fails_the_action,
    without_tracing_a_batch_stays_unverified,
]);

/// An account may get its code with its first batch, and may drop its delegation afterwards.
#[test]
fn a_batch_counts_though_the_wallet_has_no_code_when_it_is_reported() {
    with_wallet(Kind::Delegate, |evm, _, wallet, send| {
        let code = evm.node.rpc("eth_getCode", json!([wallet, "latest"]));
        let set_code = |code: &Value| evm.node.rpc("anvil_setCode", json!([wallet, code]));
        let calls = [payment(5), payment(6)];

        let action = evm.commit(&calls);
        let mined = send(&calls);
        evm.node.mine(1);
        set_code(&json!("0x"));
        report(evm, &action, mined).ok();
        evm.api.wait_for(&action, "completed");

        let action = evm.commit(&calls);
        evm.node.pause_mining();
        report(evm, &action, send(&calls)).ok();
        set_code(&code);
        evm.node.mine(1);
        evm.api.wait_for(&action, "completed");
    });
}
