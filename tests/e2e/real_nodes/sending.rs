//! What the server sends must suit geth's pool.

use alloy_eips::eip7702::Authorization;
use alloy_signer::SignerSync;

use super::scene::*;
use crate::harness::*;

on_both_forks_and_engines!(geth_takes_a_raised_fee_and_the_payment_lands_once);

fn geth_takes_a_raised_fee_and_the_payment_lands_once(fork: Fork, engine: Engine) {
    let (granted, payee) = (Granted::start(by_hand(fork), &at_once_on(engine)), fresh_address());
    let action = granted.commit(&[Call::payment(payee, ether(1))]);
    let first = granted.pooled(1).remove(0);

    granted.mine_full_blocks(4);
    let base_fee = || {
        granted.node.rpc("eth_feeHistory", json!([1, "latest", []]))["baseFeePerGas"][1].amount()
    };
    assert!(base_fee() > first["maxFeePerGas"].amount());
    let raised = eventually("a fee that is enough", || {
        granted.pooled(1).pop().filter(|tx| tx["maxFeePerGas"].amount() >= base_fee())
    });

    let action = granted.complete_as_simulated(&action);
    assert_eq!(raised["nonce"], first["nonce"]);
    assert_eq!(legs(&action)[0]["attempts"][0], first["hash"]);
    assert_ne!(legs(&action)[0]["transactionId"], first["hash"]);
    assert_eq!(granted.node.balance(payee), ether(1));
}

#[test]
fn a_node_that_suggests_no_tip_still_gets_one() {
    let no_tip = |proxy: &Proxy| {
        proxy.rewrite(|call, reply| {
            if call["method"] == "eth_maxPriorityFeePerGas" {
                reply["result"] = json!("0x0");
            }
        });
    };
    let granted = Granted::behind(Geth::start(), no_tip, &at_once_on(Engine::Revm));
    granted.complete_as_simulated(&granted.commit(&[payment(1)]));
}

#[test]
fn an_account_that_has_delegated_sends_one_transaction_at_a_time() {
    let granted = Granted::start(by_hand(Fork::Osaka), &at_once_on(Engine::Revm));
    let (node, payee) = (&granted.node, fresh_address());
    let code = node.deploy(compiled("Payer"), &[]);
    let delegation = Authorization { chain_id: U256::from(node.chain_id), address: code, nonce: 0 };
    let signature = granted.wallet.key.sign_hash_sync(&delegation.signature_hash()).unwrap();
    node.operate(
        json!({ "to": OPERATOR, "authorizationList": [delegation.into_signed(signature)] }),
    );

    let body = batch(&[Call::payment(payee, ether(1))]).with("/execution", "plain_key");
    let builds = [(); 3].map(|()| granted.agent.build(&body).ok());
    let actions = builds.map(|build| granted.agent.commit_one(&build));
    granted.pooled(1);
    granted.wait_for_calls("eth_getTransactionReceipt", 4);
    let states = actions.each_ref().map(|action| granted.agent.refresh(action)["state"].take());
    assert_eq!(states, ["submitted", "pending", "pending"]);

    for action in &actions {
        assert_eq!(legs(&granted.complete_as_simulated(action))[0].get("attempts"), None);
    }
    assert_eq!(node.balance(payee), ether(3));
}
