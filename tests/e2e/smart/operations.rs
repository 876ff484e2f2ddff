//! User operations: who pays, and what happens when the bundler or the paymaster will not.

use aomi_sdk::{ToolReturn, host};

use super::scene::*;
use crate::harness::*;

fn signatures(smart: &Smart) -> usize {
    smart.owner.get("/v1/audit?limit=100").ok().to_string().matches("transactionId").count()
}

#[test]
fn a_wallet_that_never_has_a_coin_is_upgraded_and_pays() {
    let smart = Smart::before_upgrade(Kind::Sponsored, Fork::Osaka, "");
    let (node, token, payee) = (&smart.node, deploy_token(&smart.node), fresh_address());
    node.transact(&transfer(token, smart.me(), ether(10)));
    smart.complete(&smart.owner.commit_one(&smart.upgrade(json!({})).ok()));
    assert!(smart.code().ends_with(&smart.delegate[..]));

    let budgets = [json!({ "chain": node.chain_id, "asset": token, "perCommit": ether(5) })];
    smart.grant(&[], json!({ "budgets": budgets }));
    let build = smart.agent.build(&batch(&[transfer(token, payee, ether(5))])).ok();
    assert_eq!(
        (build["report"]["execution"]["kind"].text(), &build["simulation"]["fees"]),
        ("erc4337", &json!([]))
    );
    let paid = smart.complete(&smart.agent.commit_one(&build));
    assert_eq!(
        (node.token_balance(token, payee), node.balance(smart.me())),
        (ether(5), U256::ZERO)
    );
    let bundle =
        node.rpc("eth_getTransactionByHash", json!([paid["outcome"]["legs"][0]["transactionId"]]));
    assert_eq!(bundle["to"].address(), SmartAccount::ENTRY_POINT);

    assert!(
        failure_reason(&smart.agent.build(&batch(&[payment(1)])).ok())
            .contains("insufficient funds")
    );
}

#[test]
fn a_refused_sponsorship_ends_the_action_unsigned_though_the_wallet_could_pay() {
    let smart = Smart::start(Kind::Sponsored);
    smart.grant(&[], json!({}));
    let (before, signed) = (smart.node.balance(smart.me()), signatures(&smart));
    let nobody = json!({ "paymaster": Address::ZERO, "paymasterData": "0x" });
    for (method, answer) in [
        ("pm_getPaymasterStubData", None),
        ("pm_getPaymasterData", None),
        ("pm_getPaymasterData", Some(nobody)),
    ] {
        smart.service_proxies[1].intercept(move |call| {
            let reply =
                |result: &Value| json!({ "jsonrpc": "2.0", "id": call["id"], "result": result });
            (call["method"] == method).then(|| {
                answer
                    .as_ref()
                    .map_or_else(|| rpc_error(call, -32602, "over the policy's allowance"), reply)
            })
        });
        let ended = smart.ended(&smart.commit(&[payment(1)]));
        assert_eq!([&ended["state"], &ended["outcome"]["funds"]], ["failed", "not_moved"]);
        assert!(
            mentions(&ended["outcome"]["reason"], "the paymaster does not sponsor it"),
            "{ended:#}"
        );
    }
    assert_eq!(
        (smart.node.balance(smart.me()), signatures(&smart), smart.spent_coin()),
        (before, signed, U256::ZERO)
    );
}

#[test]
fn an_action_waits_for_a_bundler_that_is_down_and_is_never_sent_plainly() {
    let smart = Smart::start(Kind::Sponsored);
    smart.grant(&[], json!({}));
    let nonce = || smart.node.rpc("eth_getTransactionCount", json!([smart.me(), "pending"]));
    let (payee, before) = (fresh_address(), nonce());
    smart.service_proxies[0].meddle(|_| Fate::RequestLost);
    let action = smart.commit(&[Call::payment(payee, ether(1))]);
    assert!(mentions(&smart.agent.waiting_for(&action, "node")["waitsFor"], "the bundler"));
    smart.service_proxies[0].recover();
    smart.complete(&action);
    assert_eq!((smart.node.balance(payee), nonce()), (ether(1), before));
}

on_kinds!(a_pooled_operation_is_sped_up_or_cancelled: sponsored = Sponsored, unsponsored = Unsponsored);

fn a_pooled_operation_is_sped_up_or_cancelled(kind: Kind) {
    let smart = Smart::start(kind);
    smart.grant(&[], json!({}));
    for (how, paid, funds) in [("speed-up", ether(1), "moved"), ("cancel", U256::ZERO, "not_moved")]
    {
        let payee = fresh_address();
        let ended = smart.run_with(&smart.build(&[Call::payment(payee, ether(1))]), || {
            let first = smart.pooled_operations();
            smart.owner.intervene(&smart.agent.actions()[0], how).ok();
            eventually("a replacement", || {
                Some(smart.pooled_operations()).filter(|now| !now.is_empty() && *now != first)
            });
        });
        assert_eq!(
            (ended["outcome"]["funds"].text(), smart.node.balance(payee)),
            (funds, paid),
            "{ended:#}"
        );
    }
}

#[test]
fn a_plugin_that_requires_sponsorship_gets_it_and_a_routes_preference_is_honoured() {
    let mut smart = Smart::start(Kind::Sponsored);
    let file = smart.server.home.path().join("lockgate.toml");
    let plugins = plugin_table("needs_sponsor") + &plugin_table("relay");
    std::fs::write(&file, std::fs::read_to_string(&file).unwrap() + &plugins).unwrap();
    smart.restart();
    smart.grant(&[], json!({}));
    let kind = |build: &Value| build["report"]["execution"]["kind"].clone();

    let body = batch(&[payment(1)]).with("/app", "needs-sponsor");
    let (build, before) = (smart.agent.build(&body).ok(), smart.node.balance(smart.me()));
    assert_eq!(kind(&build), "erc4337");
    smart.complete(&smart.agent.commit_one(&build));
    assert_eq!(before - smart.node.balance(smart.me()), U256::ONE);
    smart.agent.build(&body.with("/execution", "eip7702")).refused("broadcaster_conflict");

    for (preference, expected) in
        [("auto", "eip7702"), ("eip4337", "erc4337"), ("none", "plain_key")]
    {
        let route = ToolReturn::route(0).next(|next| {
            next.add::<host::StageTx>(payment(1).action());
            next.add::<host::CommitTxs>(json!({ "aa_preference": preference }));
        });
        let answer = smart.agent.post(
            "/v1/pipeline/apps/evm-core/operations/relay",
            &json!({ "routes": route.build().routes }),
        );
        assert_eq!(kind(&answer.ok()["build"]), expected);
    }
}

#[test]
fn a_paymaster_that_may_take_tokens_is_refused() {
    let smart = Smart::start(Kind::Sponsored);
    smart.grant(&[], json!({}));
    let paid = smart.complete(&smart.commit(&[payment(1)]));
    let receipt = smart
        .node
        .rpc("eth_getTransactionReceipt", json!([paid["outcome"]["legs"][0]["transactionId"]]));
    let event = receipt["logs"].items().last().unwrap();
    let paymaster = Address::from_word(event["topics"][3].text().parse().unwrap());
    let token = deploy_token(&smart.node);
    smart.node.transact(&transfer(token, smart.me(), ether(1)));
    smart.behind_its_back(&call!(token, "approve(address,uint256)", paymaster, 1));
    let refuses = |call: Call| {
        let ended = smart.ended(&smart.commit(&[call]));
        assert!(mentions(&ended["outcome"]["reason"], "revoke that allowance"), "{ended:#}");
        assert_eq!(ended["outcome"]["funds"], "not_moved");
    };

    smart.grant(&[token], json!({}));
    smart.proxy.intercept(|call| {
        (call["method"] == "eth_getLogs").then(|| rpc_error(call, -32600, "no logs"))
    });
    refuses(transfer(token, fresh_address(), U256::ONE));
    smart.proxy.intercept(|_| None);
    refuses(payment(2));
}

#[test]
fn an_operation_that_would_leave_nothing_for_its_prefund_is_not_signed() {
    let smart = Smart::start(Kind::Unsponsored);
    smart.grant(&[], json!({}));
    smart.behind_its_back(&Call::payment(fresh_address(), ether(50)));
    // alto would refuse it too. ERC-4337 lets a bundler estimate without the prefund.
    smart.service_proxies[0].intercept(|call| {
        let estimate =
            json!({ "preVerificationGas": "0x10000", "verificationGasLimit": "0x10000" });
        (call["method"] == "eth_estimateUserOperationGas")
            .then(|| json!({ "jsonrpc": "2.0", "id": call["id"], "result": estimate }))
    });
    let (all, signed) = (smart.node.balance(smart.me()), signatures(&smart));
    let sweep = smart.build(&[Call::payment(fresh_address(), all)]);
    let ended = smart.ended(&smart.owner.commit_one(&sweep));
    assert_eq!([&ended["state"], &ended["outcome"]["funds"]], ["failed", "not_moved"], "{ended:#}");
    assert!(
        mentions(&ended["outcome"]["reason"], "to put down for this user operation"),
        "{ended:#}"
    );
    assert_eq!((smart.node.balance(smart.me()), signatures(&smart)), (all, signed));
}

#[test]
fn a_bundler_cannot_name_its_own_pay_for_a_speed_up() {
    let smart = Smart::start(Kind::Unsponsored);
    smart.grant(&[], json!({}));
    let ended = smart.run_with(&smart.build(&[payment(1)]), || {
        smart.service_proxies[0].rewrite(|call, reply| {
            if call["method"] == "eth_estimateUserOperationGas" {
                reply["result"]["preVerificationGas"] = "0x989680".into();
            }
        });
        let action = smart.agent.actions().remove(0);
        smart.owner.intervene(&action, "speed-up").ok();
        eventually("a refusal", || {
            mentions(&smart.agent.refresh(&action), "over its cap").then_some(())
        });
    });
    assert_as_simulated(ended);
}

#[test]
fn the_owner_gives_up_on_an_operation_and_learns_if_it_lands_after_all() {
    let smart = Smart::start(Kind::Sponsored);
    smart.grant(&[], json!({}));
    smart.run_with(&smart.build(&[payment(1)]), || {
        let ended = smart.owner.intervene(&smart.agent.actions()[0], "give-up").ok();
        assert!(mentions(&ended, "is signed and may still land"), "{ended:#}");
        assert_eq!(smart.agent.actions()[0]["outcome"]["funds"], "unknown");
    });
    eventually("the late landing", || {
        (smart.agent.actions()[0]["outcome"]["funds"] == "moved").then_some(())
    });
    assert_eq!(smart.spent_coin(), U256::ONE);
}

#[test]
fn every_step_of_a_batch_shows_its_coin_in_whole_units() {
    let smart = Smart::start(Kind::Sponsored);
    smart.grant(&[], json!({}));
    let action = smart.commit(&[1, 2].map(|coins| Call::payment(fresh_address(), ether(coins))));
    let review = smart.agent.get(&format!("{}/review", action_path(&action))).ok();
    let shown = review["review"]["steps"].items().iter().map(|step| step["value"]["text"].text());
    assert_eq!(Vec::from_iter(shown), ["1 NATIVE", "2 NATIVE"]);
}
