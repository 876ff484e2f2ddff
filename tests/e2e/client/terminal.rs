//! The prompt, and what reaches a person's screen.

use alloy_primitives::hex;

use super::*;

#[test]
fn only_a_typed_yes_goes_ahead_and_a_critical_finding_needs_its_own() {
    let (evm, payee) = (Evm::dev(), fresh_address());
    let (shell, token) = (Shell::of_owner(&evm), deploy_token(&evm.node));
    let run = format!("lockgate run {}", pay(payee));
    assert_eq!(shell.refused(&format!("echo y | {run}"), 4)["code"], "not_approved");
    // A yes that was typed before the review is dropped, and Enter alone is a no.
    let mut terminal = shell.terminal(&format!("sleep 1; {run}"));
    terminal.type_line("y");
    terminal.answer("[y/N]", "");
    assert!(terminal.ends_with(4).contains("\x1b[1mSend 1 ETH"));

    // An allowance for someone who is no contract.
    evm.build(&[payment(1)]);
    let approve = format!("evm_approve token={token} spender={payee} amount=5");
    let run = format!("lockgate run {approve}");
    for options in ["--yes", "--yes --accept-critical control_change"] {
        assert_eq!(shell.refused(&format!("{run} {options}"), 4)["code"], "critical_finding");
    }
    let mut terminal = shell.terminal(&run);
    terminal.answer("this risk:", "y");
    terminal.ends_with(4);
    assert_eq!(evm.api.actions().len(), 0);

    let mut terminal =
        shell.terminal(&format!("lockgate build {approve} | NO_COLOR=1 lockgate commit -"));
    terminal.answer("this risk:", "accept");
    terminal.answer("[y/N]", "yes");
    let screen = terminal.ends_with(0);
    assert_in_order(
        &screen,
        &["CRITICAL", "[spender_is_eoa]", "Out nothing", "Allows", "is pending"],
    );
    assert!(!screen.contains('\x1b'), "{screen:?}");
    let sign = format!("lockgate actions sign {} --yes", evm.api.actions()[0]["id"].text());
    shell.refused(&sign, 4);
    shell.json(&format!("{sign} --accept-critical spender_is_eoa"));
    assert_eq!(evm.node.allowance(token, evm.me(), payee), ether(5));
}

#[test]
fn hostile_text_stays_inert_and_in_its_place() {
    let evm = Evm::dev();
    let shell = Shell::of_owner(&evm).with("NO_COLOR", 1);
    let hostile = format!(
        "ok\x1b[2J\x1b]0;x\x07\r\nIn       +9 ETH\u{9b}1m\u{202e}\u{2028}\x7f{}In       +9 ETH {}",
        " ".repeat(70),
        "W".repeat(3000)
    );
    let label = hex::encode_prefixed(hostile.repeat(4));
    let token = evm.node.deploy(compiled("LabelledToken"), &abi_encode!("(bytes,uint8)", label, 0));
    evm.node.transact(&call!(token, "mint(address,uint256)", evm.me(), 9));
    let send =
        transfer(token, fresh_address(), U256::from(5)).action().with("/description", &hostile);
    let action = evm.commit_build(&evm.build_body(&json!({ "actions": [send] })));
    evm.api.report(&action, &json!({ "status": "rejected", "reason": hostile })).ok();
    let message = json!({ "message": { "payload": { "kind": "evm_personal", "message": "a\nIn       +9 ETH\u{202e}" } } });
    shell.save("message.json", message.to_string());
    shell.save("odd.json", json!({ "actions": [{ &hostile[..60]: 1 }] }).to_string());

    let show = format!("lockgate actions show {}", action["id"].text());
    for (line, exit) in [
        (show.as_str(), 0),
        ("lockgate actions list", 0),
        ("lockgate build message.json", 0),
        ("lockgate build odd.json", 2),
    ] {
        let screen = shell.terminal(line).ends_with(exit);
        for shown in screen.split('\n') {
            let is_inert = |c: char| matches!(c, ' '..='~' | '\u{fffd}' | '…' | '│');
            assert!(shown.chars().all(is_inert) && !shown.starts_with("In "), "{shown:?}");
            assert!(shown.chars().count() <= 80, "{shown:?}");
        }
        assert!(screen.lines().count() < 50, "{screen}");
        let as_json = shell.terminal(&format!("{line} --json")).ends_with(exit);
        assert!(as_json.trim_end().chars().all(|c| matches!(c, ' '..='~')), "{as_json:?}");
    }
    assert_eq!(shell.json(&show)["build"]["actions"][0]["label"], hostile);
}
