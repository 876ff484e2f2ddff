//! Wallets, grants, held Actions and the watch mode.

use super::*;

#[test]
fn an_owner_links_wallets_grants_in_token_units_and_approves_what_is_held() {
    let (evm, payee) = (Evm::dev(), fresh_address());
    let (shell, me, token) = (Shell::of_owner(&evm), evm.me(), deploy_token(&evm.node));
    for family in ["evm", "svm"] {
        let address = evm.server.ready[family]["address"].text();
        shell.json(&format!("lockgate wallets unlink {address}"));
        assert!(!shell.run("lockgate wallets list").ok().contains(address));
        let linked = shell.json(&format!("lockgate wallets link --family {family}"));
        assert_eq!(json!([linked["address"], linked["mode"]]), json!([address, "manual"]));
    }
    let agent = Shell::new(&evm.api);
    assert_eq!(
        agent.refused(&format!("lockgate wallets mode {me} auto"), 3)["code"],
        "insufficient_scope"
    );
    shell.json(&format!("lockgate wallets mode {me} auto"));

    evm.node.transact(&transfer(token, me, ether(500)));
    evm.build(&[payment(1)]);
    let create =
        format!("lockgate grants create {me} --chain 31337 --expires-in 7d --budget native=0.01");
    assert!(mentions(&shell.refused(&format!("{create} --budget {token}=1,5"), 2), "comma"));
    let grant =
        shell.json(&format!("{create} --budget {token}=100.5/1d --recipient {payee} --ask"));
    assert_eq!(grant["budgets"][1]["perWindow"].amount(), ether(201) / U256::from(2));
    let send = format!("lockgate run evm_transfer token={token} to={payee} amount=60 --yes");
    agent.json(&send);
    let listed = shell.run(&format!("lockgate grants list {me}")).ok();
    assert_in_order(
        &listed,
        &["0.01 ETH for each commit", "40.5 UNI-V2 left of 100.5 UNI-V2 in any 1d"],
    );

    let send = format!("{send} --reference second");
    assert_eq!(agent.refused(&format!("{send} --timeout 0s"), 11)["code"], "still_open");
    let held = agent.json(&format!("{send} --no-wait"))["actions"][0].take();
    assert_eq!((evm.api.actions().len(), evm.node.token_balance(token, payee)), (2, ether(60)));
    let approve = format!("lockgate actions approve {}", held["id"].text());
    shell.refused(&approve, 4);
    agent.refused(&format!("{approve} --yes"), 3);
    shell.json(&format!("{approve} --yes"));
    assert_eq!(evm.node.token_balance(token, payee), ether(120));

    shell.json(&format!("lockgate grants revoke {}", grant["id"].text()));
    assert_eq!(agent.refused(&send.replace("second", "third"), 3)["code"], "policy_denied");
}

#[test]
fn watch_signs_only_while_the_wallet_is_client_auto_and_leaves_critical_findings_to_a_person() {
    let evm = Evm::dev();
    let (shell, token) = (Shell::of_owner(&evm), deploy_token(&evm.node));
    let set_mode = |mode| shell.json(&format!("lockgate wallets mode {} {mode}", evm.me()));
    let refused = shell.run("lockgate watch");
    assert!(refused.code == Some(3) && refused.stderr.contains("is manual"), "{refused:?}");
    set_mode("client_auto");

    let mut watch = shell.start("watch --json");
    let risky = evm.commit(&[call!(token, "approve(address,uint256)", fresh_address(), 5)]);
    watch.wait_for_line(|line| line.contains("critical_finding").then_some(()));
    let legs = [payment(1), payment(2)];
    let action = evm.commit(&legs);
    watch.wait_for_line(|line| line.contains(action["id"].text()).then_some(()));
    legs.iter().for_each(|leg| assert_eq!(evm.node.balance(leg.to), leg.value));

    // The mode changes between two legs.
    evm.node.pause_mining();
    evm.commit(&[payment(3), payment(4)]);
    eventually("the first leg", || (sent(&evm) == 3).then_some(()));
    set_mode("manual");
    evm.node.mine(1);
    assert_eq!((watch.finish().code, sent(&evm)), (Some(3), 3));
    assert_eq!(evm.api.refresh(&risky)["state"], "pending");
}
