//! What a grant covers when its owner says little, and how it refuses.

use super::*;
use crate::client::shell::Shell;

#[test]
fn without_targets_only_plain_steps_are_covered_and_a_refusal_lists_every_rule() {
    let scene = Scene::start(Engine::Revm);
    let (dex, friend, stranger) =
        (UniswapV2::deploy(&scene.node, scene.me), fresh_address(), fresh_address());
    let terms = scene.terms(&[scene.budget(dex.sold, ether(50))]).with("/recipients", [friend]);
    scene.grant(&terms.with("/spenders", [dex.router]));
    let plain = [
        Call::payment(friend, ether(1)),
        transfer(dex.sold, friend, ether(20)),
        dex.approve(ether(5)),
        dex.approve(U256::ZERO),
    ];
    scene.lands_quietly(&plain);

    scene.grant(&terms);
    let swap = scene
        .build_body(&batch(&dex.approve_and_swap(ether(80), stranger)).with("/toleranceBps", 200));
    let refusal = scene.agent.commit(&swap).refused("policy_denied");
    let rules = refusal["details"]["broken"].items().iter().map(|one| one["rule"].text());
    let expected = [
        "maxToleranceBps",
        "targets",
        "spenders",
        "recipients",
        "recipients",
        "budgets[0].perWindow",
    ];
    assert_eq!(Vec::from_iter(rules), expected, "{refusal:#}");
    for part in [
        &dex.router.to_string(),
        &stranger.to_string(),
        "needs 80 UNI-V2",
        "50 UNI-V2 is left; add 30 UNI-V2",
    ] {
        assert!(mentions(&refusal["message"], part), "{part}: {refusal:#}");
    }
}

#[test]
fn a_function_that_cannot_be_read_is_refused_by_its_field() {
    let scene = Scene::start(Engine::Revm);
    let create = |targets: Value| {
        scene.owner.post(
            &format!("/v1/wallets/{}/grants", scene.me),
            &scene.terms(&[]).with("/targets", targets),
        )
    };
    create(json!([{ "address": scene.me, "functions": ["0xa9059cbb", "transfer"] }]))
        .invalid("targets[0].functions[1]");
    create(json!([{ "address": scene.me, "functions": [] }])).invalid("targets[0].functions");
    create(json!([{ "address": scene.me }])).invalid("targets[0]");

    let (token, shell) = (scene.token(), Shell::new(&scene.owner));
    let options = format!(
        "--target '{token}:transfer(address,uint256)' --budget debt:{token}=1.5/1d --max-tolerance-bps 300"
    );
    let grant = shell.json(&format!(
        "lockgate grants create {} --chain 31337 --expires-in 1d {options}",
        scene.me
    ));
    assert_eq!(
        grant["targets"],
        json!([{ "address": token.to_string(), "functions": ["transfer(address,uint256)"] }])
    );
    assert_eq!(
        (&grant["budgets"][0]["kind"], &grant["maxToleranceBps"]),
        (&json!("debt"), &json!(300))
    );
}

#[test]
fn a_wide_tolerance_is_the_owners_to_allow_and_never_makes_a_bad_trade_as_simulated() {
    let scene = Scene::start(Engine::Revm);
    let dex = UniswapV2::deploy(&scene.node, scene.me);
    let swap = |bps: u64| {
        scene.build_body(
            &batch(&dex.approve_and_swap(ether(100), scene.me)).with("/toleranceBps", bps),
        )
    };
    let terms = scene.naming(&[dex.sold, dex.router], ether(1_000));
    scene.grant(&terms);
    scene.lands(&swap(100));
    assert_eq!(broken(scene.agent.commit(&swap(101))), ["maxToleranceBps"]);
    assert_warns(&swap(500), &[]);
    assert_warns(&swap(501), &["wide_tolerance"]);
    scene.grant(&terms.with("/maxToleranceBps", 600));
    scene.lands(&swap(600));

    scene.grant(&terms.with("/otherwise", "ask"));
    let (build, held) = (swap(10_000), scene.node.token_balance(dex.bought, scene.me));
    let action = scene.agent.commit_one(&build);
    assert_eq!(action["held"]["rule"], "maxToleranceBps");
    let shown = Shell::new(&scene.owner)
        .run(&format!("lockgate actions show {}", action["id"].text()))
        .ok();
    for part in ["wide_tolerance", "at worst 0 UNI-V2", "at worst 200 UNI-V2", "tolerance 100%"] {
        assert!(shown.contains(part), "{part}: {shown}");
    }
    dex.move_price(&scene.node, 30_000);
    scene
        .owner
        .post(
            &format!("{}/approve", action_path(&action)),
            &json!({ "revision": action["revision"] }),
        )
        .ok();
    let outcome = scene.ended(&action)["outcome"].take();
    let bought = |changes: &Value| {
        let mut changes = changes["balanceChanges"].items().iter();
        changes.find(|change| change["direction"] == "in").unwrap()["amount"].amount()
    };
    assert_eq!(bought(&outcome["actual"]), scene.node.token_balance(dex.bought, scene.me) - held);
    assert_eq!(
        (bought(&outcome["simulated"]), outcome["verdict"].text()),
        (bought(&build["simulation"]), "differs")
    );
}

#[test]
fn an_engine_that_cannot_tell_needs_the_function_named() {
    let scene = Scene::start(Engine::Node);
    let dex = UniswapV2::deploy(&scene.node, scene.me);
    scene.proxy.hide("debug_");
    let terms = scene.naming(&[dex.sold, dex.router], ether(1_000));
    scene.grant(&terms);
    let calls = dex.approve_and_swap(ether(100), scene.me);
    let build = scene.build(&calls);
    assert_warns(&build, &["unmeasured_position"]);
    let refusal = scene.agent.commit(&build).refused("policy_denied");
    let selector = &calls[1].data.to_string()[..10];
    assert!(mentions(&refusal["message"], selector), "{refusal}");
    scene.grant(
        &terms.with("/targets/1", json!({ "address": dex.router, "functions": [selector] })),
    );
    scene.lands(&scene.agent.simulate(&build).ok());
}
