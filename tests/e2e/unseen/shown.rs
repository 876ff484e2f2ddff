//! Effects that were measured, and must also be told rightly.

use super::*;

on_both_engines!(
    amounts_are_those_that_holders_see,
    funds_that_nobody_can_spend_are_critical,
    an_early_nft_leaves_quietly,
    the_payee_leads_the_summary,
    each_step_that_hangs_on_the_block_or_the_blob_fee_says_so,
);

fn amounts_are_those_that_holders_see(engine: Engine) {
    let scene = Scene::start(engine);
    let (token, payee) = (
        scene.node.deploy(compiled("ScaledToken"), &abi_encode!("(address)", scene.me)),
        fresh_address(),
    );
    assert_eq!(title(&scene.build(&[transfer(token, payee, ether(10))])), "Send 40 SCL");

    scene.grant(&scene.terms(&[scene.budget(token, ether(3))]));
    let arguments = json!({ "to": payee, "amount": "10", "token": token });
    let build = scene.build_body(&json!({ "operation": "evm_transfer", "arguments": arguments }));
    assert_eq!(title(&build), "Send 10 SCL");
    assert_eq!(build["simulation"]["balanceChanges"][0].get("multiplier"), None);
    scene.lands(&build);
    assert_eq!(scene.node.read(&call!(token, "balanceOfUI(address)", payee)), ether(10));
    let refusal = scene
        .agent
        .commit(&scene.build(&[transfer(token, payee, ether(1))]))
        .refused("policy_denied");
    assert!(
        mentions(&refusal["message"], "needs 4 SCL")
            && mentions(&refusal["message"], "2 SCL is left"),
        "{refusal}"
    );
}

fn funds_that_nobody_can_spend_are_critical(engine: Engine) {
    let scene = Scene::start(engine);
    let dex = UniswapV2::deploy(&scene.node, scene.me);
    let dead: Address = "0x000000000000000000000000000000000000dEaD".parse().unwrap();
    for to in [Address::ZERO, dead] {
        for calls in [
            &[Call::payment(to, ether(1))][..],
            &[transfer(dex.sold, to, ether(1))],
            &dex.approve_and_swap(ether(1), to),
        ] {
            assert_warns(&scene.build(calls), &["unspendable_recipient"]);
        }
    }
}

fn an_early_nft_leaves_quietly(engine: Engine) {
    let scene = Scene::start(engine);
    let (kitties, buyer) = (
        scene.node.deploy(compiled("EarlyCollectible"), &abi_encode!("(address)", scene.me)),
        fresh_address(),
    );
    scene.grant(&scene.terms(&[scene.budget(kitties, U256::ONE)]));
    let build = scene.lands_quietly(&[transfer(kitties, buyer, U256::from(4242))]);
    let [change] = build["simulation"]["balanceChanges"].items() else { panic!("{build:#}") };
    assert_eq!(
        [&change["standard"], &change["tokenId"], &change["direction"]],
        ["erc721", "4242", "out"]
    );
    assert_eq!(
        change["counterparty"].address(),
        scene.node.read_address(&call!(kitties, "ownerOf(uint256)", 4242))
    );
    assert_eq!(findings(&build), [""; 0]);
}

fn the_payee_leads_the_summary(engine: Engine) {
    let scene = Scene::start(engine);
    let (dex, me, payee) = (UniswapV2::deploy(&scene.node, scene.me), scene.me, fresh_address());
    scene.by_hand(&[call!(dex.weth, "deposit()").paying(ether(2))]);
    let swap = dex.approve_and_swap(ether(100), me);
    assert!(title(&scene.build(&swap)).starts_with("Exchange 100 "));
    for (calls, start) in [
        ([&swap[..], &[transfer(dex.bought, payee, ether(50))]].concat(), "Pay 50 UNI-V2"),
        ([&swap[..], &[transfer(dex.sold, payee, ether(500))]].concat(), "Pay 500 UNI-V2"),
        (
            vec![
                call!(dex.weth, "withdraw(uint256)", ether(2)),
                Call::payment(payee, ether(2) + U256::ONE),
            ],
            "Pay 2.0",
        ),
        (
            vec![call!(dex.weth, "withdraw(uint256)", ether(2)), Call::payment(payee, ether(2))],
            "Pay 2 ETH",
        ),
        (dex.approve_and_swap(ether(100), payee).to_vec(), "Pay 199."),
    ] {
        let build = scene.build(&calls);
        assert!(
            title(&build).starts_with(start) && title(&build).contains(&format!(" to {payee}")),
            "{}",
            title(&build)
        );
    }
}

fn each_step_that_hangs_on_the_block_or_the_blob_fee_says_so(engine: Engine) {
    let scene = Scene::start(engine);
    let fickle = scene.node.deploy(compiled("Fickle"), &[]);
    let calls = ["byBlock()", "byBlock()", "byBlobFee()"]
        .map(|function| call!(fickle, function).paying(ether(1)));
    let build = scene.build(&calls);
    let found = build["report"]["findings"]
        .items()
        .iter()
        .filter(|one| one["code"] == "environment_dependent");
    assert_eq!(
        Vec::from_iter(found.map(|one| one["step"].integer())),
        [1, 2, 3],
        "{:#}",
        build["report"]["findings"]
    );
}

#[test]
fn a_payment_in_flight_does_not_hide_the_next_ones_finding() {
    let scene = Scene::start(Engine::Revm);
    let (node, fickle) = (&scene.node, scene.node.deploy(compiled("Fickle"), &[]));
    scene.grant(&scene.terms(&[]).with("/targets", [fickle]).with("/otherwise", "ask"));
    node.mine(node.head() % 2);
    node.pause_mining();
    let [first, second] = ["arm()", "onceArmed()"]
        .map(|function| scene.build(&[call!(fickle, function).paying(ether(1))]));
    assert_eq!((warnings(&first), warnings(&second)), (vec!["environment_dependent"], vec![]));
    let held = scene.agent.commit_one(&first);
    scene
        .owner
        .post(&format!("{}/approve", action_path(&held)), &json!({ "revision": held["revision"] }))
        .ok();
    scene.agent.wait_for(&held, "submitted");

    let action = scene.ended(&scene.agent.commit_one(&second));
    assert!(mentions(&action["outcome"]["reason"], "hangs on the block"), "{action:#}");
}

#[test]
fn creation_code_is_refused_as_a_deployment() {
    let scene = Scene::start(Engine::Revm);
    for action in [json!({ "data": compiled("Denier") }), json!({ "to": null, "data": "0x6000" })] {
        let refusal = scene.agent.build(&json!({ "actions": [action] })).refused("invalid_request");
        assert!(
            mentions(&refusal, "actions[0].to") && mentions(&refusal, "deployment"),
            "{refusal}"
        );
    }
}
