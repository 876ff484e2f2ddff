//! What is counted on EVM chains, and what is kept apart.

use super::*;

fn serve_on(node: EvmPeer, settings: &str) -> Evm {
    let chain = evm_chain(node.chain_id, &[&node.url]);
    Evm::serve_from(node, Home::configured(&format!("{settings}\n{chain}confirmations = 1")))
}

#[test]
fn on_geth_a_swap_a_taxed_token_a_payment_and_a_revert_add_up_to_the_chain() {
    let (evm, payee) = (serve_on(Geth::start(), ""), fresh_address());
    let (dex, taxed) = (evm.uniswap(), evm.node.deploy(compiled("FeeToken"), &[]));
    evm.node.transact(&call!(taxed, "mint(address,uint256)", evm.me(), ether(500)));
    let tokens = [dex.sold, dex.bought, taxed];
    let held = || tokens.map(|token| evm.node.token_balance(token, evm.me()));
    let (coin_before, held_before) = (evm.node.balance(evm.me()), held());

    // The price moves after the review, so only a measurement gives the proceeds.
    let swap = evm.commit(&dex.approve_and_swap(ether(100), evm.me()));
    dex.move_price(&evm.node, 20);
    evm.complete(&swap);
    // Its tokens are gone by the time that it is sent.
    let doomed = evm.commit(&[transfer(taxed, payee, ether(450))]);
    let calls = [transfer(taxed, payee, ether(100)), Call::payment(payee, ether(2))];
    let paid = evm.complete(&evm.commit(&calls));
    evm.api.report(&doomed, &submitted(&evm.send(&doomed))).ok();
    evm.api.wait_for(&doomed, "failed");

    let all = spending(&evm.api, "");
    assert_eq!(balance_after(&all, "native", coin_before), evm.node.balance(evm.me()));
    for ((token, before), after) in tokens.into_iter().zip(held_before).zip(held()) {
        assert_eq!(balance_after(&all, token, before), after, "{all:#}");
        assert_eq!(
            balance_after(&spending(&evm.api, &format!("token={token}")), token, before),
            after
        );
    }
    let coin = spending(&evm.api, "token=native");
    assert_eq!(balance_after(&coin, "native", coin_before), evm.node.balance(evm.me()));
    assert!(coin["lines"].items().iter().all(|line| line["asset"] == "native"));
    assert_eq!((&all["uncountedLines"], &all["warnings"]), (&json!(0), &json!([])));

    let kinds =
        |action| Vec::from_iter(lines_of(&all, action).iter().map(|line| line["kind"].text()));
    assert_eq!((kinds(&swap), kinds(&doomed)), (vec!["fee", "sent", "received"], vec!["fee"]));
    let [arrived, tax, coin] = lines_of(&all, &paid)[..] else { panic!("{all:#}") };
    assert_eq!(arrived["amount"].amount(), evm.node.token_balance(taxed, payee));
    assert_eq!((&arrived["payee"], &tax["payee"]), (&json!(payee.to_string()), &Value::Null));
    assert_eq!((coin["units"].text(), &coin["approvedBy"]), ("2", &json!({ "by": "key_holder" })));
    for line in all["lines"].items().iter().filter(|line| !line["fee"].is_null()) {
        assert_eq!(line["fee"]["amount"].amount(), fee_on_receipt(&evm.node, &line["hash"]));
    }
}

#[test]
fn payments_of_one_block_keep_their_hashes_and_a_cancellation_costs_its_fee() {
    let (evm, payee) = (Evm::serve(""), fresh_address());
    let before = evm.node.balance(evm.me());
    let together = evm.commit(&[1, 2].map(|amount| Call::payment(payee, ether(amount))));
    let cancelled = evm.commit(&[payment(5)]);
    evm.node.pause_mining();
    let hashes = evm.send(&together);
    evm.api.report(&together, &submitted(&hashes)).ok();
    assert!(mentions(&spending(&evm.api, "")["warnings"], "under way"));
    evm.node.mine(1);
    evm.api.wait_for(&together, "completed");

    evm.api.report(&cancelled, &submitted(&evm.send(&cancelled))).ok();
    let empty = json!({
        "from": evm.me(), "to": evm.me(), "nonce": "0x2", "gas": "0x5208", "gasPrice": "0x174876e800",
    });
    evm.node.rpc("anvil_impersonateAccount", json!([evm.me()]));
    let cancellation = evm.node.rpc("eth_sendTransaction", json!([empty]));
    evm.node.mine(1);
    evm.api.wait_for(&cancelled, "failed");

    let all = spending(&evm.api, "");
    assert_eq!(balance_after(&all, "native", before), evm.node.balance(evm.me()), "{all:#}");
    let told =
        lines_of(&all, &together).into_iter().map(|line| json!([line["hash"], line["units"]]));
    assert_eq!(Value::from_iter(told), json!([[hashes[0], "1"], [hashes[1], "2"]]));
    assert_eq!(lines_of(&all, &cancelled)[0]["hash"], cancellation);
}

#[test]
fn an_unanswered_payment_stays_out_of_the_totals_until_the_chain_shows_it() {
    let (evm, pay) = (Evm::serve("action_ttl_seconds = 1"), payment(7));
    let before = evm.node.balance(evm.me());
    let action = evm.commit(std::slice::from_ref(&pay));
    let hashes = evm.send(&action);
    evm.api.wait_for(&action, "expired");

    let doubted = spending(&evm.api, "");
    let [line] = doubted["lines"].items() else { panic!("{doubted:#}") };
    assert_eq!((line["status"].text(), &line["amount"]), ("unknown", &Value::Null));
    assert_eq!(line["simulated"]["amount"].amount(), pay.value);
    assert_eq!((&doubted["totals"], &doubted["uncountedLines"]), (&json!([]), &json!(1)));

    evm.api.report_on_latest(&action, &submitted(&hashes)).ok();
    evm.api.wait_for(&action, "completed");
    let corrected = spending(&evm.api, "");
    assert_eq!((corrected["lines"].items().len(), &corrected["uncountedLines"]), (1, &json!(0)));
    assert_eq!(balance_after(&corrected, "native", before), evm.node.balance(evm.me()));
}

#[test]
fn hosted_payments_name_who_proposed_and_approved_them_and_add_up_with_a_cancellation() {
    let evm = Evm::dev();
    let (owner, chain) =
        (evm.api.with_token(evm.server.ready["ownerToken"].text()), evm.node.chain_id);
    let wallet = format!("/v1/wallets/{}", evm.me());
    Reply::of(
        owner.request(Method::PUT, &format!("{wallet}/policy")).json(&json!({ "mode": "auto" })),
    )
    .ok();
    let budget =
        json!({ "chain": chain, "asset": "native", "perWindow": ether(1), "windowSeconds": 600 });
    let terms = json!({ "expiresAt": now() + 600, "chains": [chain], "budgets": [budget], "otherwise": "ask" });
    let grant = owner.post(&format!("{wallet}/grants"), &terms).ok();
    let agent = owner.narrowed(&json!({ "scopes": ["pipeline:execute", "custody:delegate"] }));
    let pay = |wei: U256| {
        let body = batch(&[Call::payment(fresh_address(), wei)]);
        agent.commit_one(&agent.build(&body).ok())
    };
    let small = agent.wait_for(&pay(U256::from(9)), "completed");
    let large = pay(ether(3));
    owner
        .post(
            &format!("{}/approve", action_path(&large)),
            &json!({ "revision": large["revision"] }),
        )
        .ok();
    agent.wait_for(&large, "completed");
    // Its cancellation's fee must be in the totals too.
    evm.node.pause_mining();
    let stuck = agent.wait_for(&pay(U256::from(8)), "submitted");
    let pooled = || evm.node.rpc("txpool_content", json!([]))["pending"].take();
    let payment =
        eventually("the payment in the pool", || Some(pooled()).filter(|pool| *pool != json!({})));
    eventually("a steady revision", || {
        let revision = json!({ "revision": agent.refresh(&stuck)["revision"] });
        (owner.post(&format!("{}/cancel", action_path(&stuck)), &revision).status == 200)
            .then_some(())
    });
    eventually("the cancellation in the pool", || (pooled() != payment).then_some(()));
    evm.node.mine(1);
    agent.wait_for(&stuck, "failed");

    let (all, id) = (spending(&agent, ""), |api: &Api| api.get("/v1/me").ok()["id"].take());
    let [small, large] = [&small, &large].map(|action| lines_of(&all, action)[0]);
    assert_eq!(small["approvedBy"], json!({ "by": "grant", "id": grant["id"] }));
    assert_eq!(large["approvedBy"], json!({ "by": "owner", "id": id(&owner) }));
    assert_eq!([small["proposedBy"].text(), large["proposedBy"].text()], [id(&agent).text(); 2]);
    assert_eq!(balance_after(&all, "native", ether(100)), evm.node.balance(evm.me()));
}
