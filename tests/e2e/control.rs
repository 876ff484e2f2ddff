//! Changes of control, which move no balance, and a Safe whose inner call fails.

use crate::harness::*;

on_both_engines!(
    a_delegate_call_that_replaces_a_safes_code_is_critical,
    a_safes_new_owner_module_and_handler_are_shown,
    a_proxy_upgrade_is_shown_with_or_without_its_event,
    a_new_owner_is_shown,
    a_new_role_is_shown_with_or_without_its_event,
    a_safe_payment_changes_no_control_and_one_that_fails_inside_is_failed,
);

const IMPLEMENTATION_SLOT: &str =
    "0x360894a13ba1a3210667c828492db98dca3e2076cc3735a920a3ca505d382bbc";

/// Sends `call`, and returns its one change of control as `[what, before, after]`.
#[track_caller]
fn change_by(evm: &Evm, call: Call) -> [String; 3] {
    let build = evm.build(std::slice::from_ref(&call));
    assert_eq!(findings(&build), ["control_change"], "{:#}", build["report"]);
    assert_eq!(build["report"]["findings"][0]["severity"], "critical");
    assert_eq!(changes(&build), []);
    evm.send_and_compare(&build);
    let [change] = build["report"]["controlChanges"].items() else { panic!("{build:#}") };
    assert_eq!(change["account"].address(), call.to);
    ["what", "before", "after"].map(|key| change[key].text().to_owned())
}

fn stored(evm: &Evm, contract: Address, slot: &str) -> String {
    let word = evm.node.rpc("eth_getStorageAt", json!([contract, slot, "latest"])).amount();
    Address::from_word(word.into()).to_string()
}

fn a_delegate_call_that_replaces_a_safes_code_is_critical(engine: Engine) {
    let evm = engine.start();
    let safe = Safe::deploy(&evm.node, evm.me());
    let writer = evm.node.deploy(compiled("SlotZeroWriter"), &[]);

    let before = stored(&evm, safe.address, "0x0");
    let change = change_by(&evm, safe.delegate_call(&transfer(writer, writer, U256::ZERO)));
    assert_eq!(change, ["implementation", &before, &stored(&evm, safe.address, "0x0")]);
}

fn a_safes_new_owner_module_and_handler_are_shown(engine: Engine) {
    let evm = engine.start();
    let safe = Safe::deploy(&evm.node, evm.me());
    let planter = evm.node.deploy(compiled("ModulePlanter"), &[]);
    let [owner, module, hidden, handler] = [(); 4].map(|()| fresh_address());

    let add = call!(safe.address, "addOwnerWithThreshold(address,uint256)", owner, 1);
    let (me, both) = (evm.me().to_string(), format!("{owner}, {}", evm.me()));
    assert_eq!(change_by(&evm, safe.call(&add)), ["owner list", &me, &both]);
    assert_eq!(evm.node.read(&call!(safe.address, "isOwner(address)", owner)), U256::ONE);

    let is_enabled =
        |module: Address| evm.node.read(&call!(safe.address, "isModuleEnabled(address)", module));
    let enable = safe.call(&call!(safe.address, "enableModule(address)", module));
    assert_eq!(change_by(&evm, enable), [&format!("module status of {module}"), "no", "yes"]);
    assert_eq!(is_enabled(module), U256::ONE);

    let change = change_by(&evm, safe.delegate_call(&call!(planter, "plant(address)", hidden)));
    assert_eq!(change, [&format!("module status of {hidden}"), "no", "yes"]);
    assert_eq!(is_enabled(hidden), U256::ONE);

    let slot = alloy_primitives::keccak256("fallback_manager.handler.address").to_string();
    let before = stored(&evm, safe.address, &slot);
    let set = safe.call(&call!(safe.address, "setFallbackHandler(address)", handler));
    let change = change_by(&evm, set);
    assert_eq!(change, ["fallback handler", &before, &stored(&evm, safe.address, &slot)]);
}

fn a_proxy_upgrade_is_shown_with_or_without_its_event(engine: Engine) {
    let evm = engine.start();
    let code = || evm.node.deploy(compiled("Reverts"), &[]);
    let proxy = evm.node.deploy(compiled("OpenProxy"), &abi_encode!("(address)", code()));

    for upgrade in ["upgradeTo(address)", "upgradeQuietly(address)"] {
        let before = stored(&evm, proxy, IMPLEMENTATION_SLOT);
        let change = change_by(&evm, call!(proxy, upgrade, code()));
        assert_eq!(change, ["implementation", &before, &stored(&evm, proxy, IMPLEMENTATION_SLOT)]);
    }
}

fn a_new_owner_is_shown(engine: Engine) {
    let evm = engine.start();
    let owned = evm.node.deploy(compiled("Owned"), &abi_encode!("(address)", evm.me()));
    let owner = || evm.node.read_address(&call!(owned, "owner()")).to_string();

    let unchanged = evm.build(&[call!(owned, "transferOwnership(address)", evm.me())]);
    assert_eq!(unchanged["report"]["controlChanges"], json!([]));

    let before = owner();
    let change = change_by(&evm, call!(owned, "transferOwnership(address)", fresh_address()));
    assert_eq!(change, ["owner", &before, &owner()]);
}

fn a_new_role_is_shown_with_or_without_its_event(engine: Engine) {
    let evm = engine.start();
    let loud = evm.node.deploy(compiled("WithRoles"), &abi_encode!("(address)", evm.me()));
    let quiet = evm.node.deploy(compiled("QuietRoles"), &[]);
    let minter = alloy_primitives::keccak256("MINTER_ROLE");

    for (contract, grant, role) in [
        (loud, "grantRole(bytes32,address)", minter),
        (quiet, "enrol(bytes32,address)", minter),
        (quiet, "enrol(bytes32,address)", B256::ZERO),
    ] {
        let account = fresh_address();
        let change = change_by(&evm, call!(contract, grant, role, account));
        assert_eq!(change, [&format!("role {role} for {account}"), "no", "yes"]);
        let has_role = call!(contract, "hasRole(bytes32,address)", role, account);
        assert_eq!(evm.node.read(&has_role), U256::ONE);
    }
}

fn a_safe_payment_changes_no_control_and_one_that_fails_inside_is_failed(engine: Engine) {
    let evm = engine.start();
    let (safe, payee) = (Safe::deploy(&evm.node, evm.me()), fresh_address());
    evm.node.set_balance(safe.address, ether(1));
    let pay = safe.call(&Call::payment(payee, ether(1)));

    let build = evm.build(std::slice::from_ref(&pay));
    assert_eq!(findings(&build), ["controlled_funds_leave"]);
    evm.send_and_compare(&build);
    assert_eq!(evm.node.balance(payee), ether(1));

    let approval = evm.build(&[call!(safe.address, "approveHash(bytes32)", B256::repeat_byte(7))]);
    assert_passed(&approval);
    assert_eq!(findings(&approval), ["unmeasured_position"]);

    // The Safe is empty now.
    let build = evm.build(std::slice::from_ref(&pay));
    assert!(failure_reason(&build).contains("inner call"), "{build:#}");
    evm.api.commit(&build).refused("simulation_failed");
    assert_eq!(evm.node.receipt(evm.wallet.send(&evm.node, &pay))["status"], "0x1");
    assert_eq!(evm.node.balance(payee), ether(1));
}

#[test]
fn a_node_that_does_not_trace_still_shows_a_safes_new_code_and_a_logged_upgrade() {
    let node = Anvil::start();
    let proxy = Proxy::to(&node.url);
    proxy.hide("debug_");
    let evm = Engine::Node.start_at(node, &proxy.url, "");
    let safe = Safe::deploy(&evm.node, evm.me());
    let writer = evm.node.deploy(compiled("SlotZeroWriter"), &[]);
    let upgradable = evm.node.deploy(compiled("OpenProxy"), &abi_encode!("(address)", writer));

    for (call, slot) in [
        (call!(upgradable, "upgradeTo(address)", safe.address), IMPLEMENTATION_SLOT),
        (safe.delegate_call(&transfer(writer, writer, U256::ZERO)), "0x0"),
    ] {
        let build = evm.build(std::slice::from_ref(&call));
        assert!(findings(&build).contains(&"untraced"));
        evm.send_and_compare(&build);
        let change = &build["report"]["controlChanges"][0];
        assert_eq!(change["what"], "implementation");
        assert_eq!(change["after"], stored(&evm, call.to, slot));
    }
}
