//! Nothing is paid twice, through crashes, lost answers and races.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use super::*;

fn meddle_with_sends(proxy: &Proxy, fate: Fate) {
    proxy.meddle(
        move |calls| {
            if calls[0]["method"] == "eth_sendRawTransaction" { fate } else { Fate::Served }
        },
    );
}

#[test]
fn a_command_that_died_or_lost_an_answer_goes_on_with_the_same_build_and_bytes() {
    let (evm, payee) = (Evm::dev(), fresh_address());
    let (shell, proxy) = (Shell::of_owner(&evm), Proxy::to(&evm.node.url));
    let once = format!("run {} --yes --rpc '{}'", pay(payee), proxy.url);
    let named = |reference: &str| format!("{once} --reference {reference}");
    let run = once.clone();
    let assert_paid = |times: u64| {
        assert_eq!((evm.node.balance(payee), sent(&evm)), (ether(times), times));
        assert_eq!(evm.api.actions().len() as u64, times);
    };

    // Killed once the node has the transaction, before the node has said so.
    meddle_with_sends(&proxy, Fate::ReplyLate(Duration::from_secs(60)));
    let mut process = shell.start(&run);
    eventually("the transaction", || (sent(&evm) == 1).then_some(()));
    assert_eq!(shell.refused(&format!("lockgate {run}"), 3)["code"], "already_running");
    process.kill();
    proxy.recover();
    assert_in_order(&shell.run(&format!("lockgate {run}")).ok(), &["is completed"]);
    assert_paid(1);
    let error = shell.refused(&format!("lockgate {run}"), 3);
    assert!(error["code"] == "repeated_payment" && mentions(&error, "--again"), "{error}");

    // Reported, but the node never got it. Fees then change, so signing anew would give another id.
    let run = named("second");
    meddle_with_sends(&proxy, Fate::RequestLost);
    let error = shell.refused(&format!("lockgate {run}"), 10);
    assert!(!mentions(&error, API_KEY), "{error}");
    let reported = evm.api.actions()[0]["result"]["legs"][0]["transactionId"].take();
    proxy.recover();
    evm.node.mine(2);
    // That a confined token is refused says nothing of the earlier commit.
    let scopes = ["pipeline:catalog", "pipeline:execute"];
    let owner = evm.api.with_token(evm.server.ready["ownerToken"].text());
    let confined = owner.narrowed(&json!({ "scopes": scopes, "apps": ["shop"] }));
    let error = shell.refused(&format!("LOCKGATE_TOKEN={} lockgate {run}", confined.token), 3);
    assert!(mentions(&error, "confined to other wallets or Apps"), "{error}");
    assert_eq!(shell.json(&format!("lockgate {run}"))["resumed"], true);
    assert_eq!(evm.node.receipt(reported.text().parse().unwrap())["status"], "0x1");
    assert_paid(2);
    assert_eq!(shell.refused(&format!("lockgate {run} --again"), 3)["code"], "duplicate_reference");

    // The first answer to the commit, and the first to the report, are lost.
    let lost = [AtomicBool::new(false), AtomicBool::new(false)];
    let relay = Relay::to(&evm.api, move |path, answer| {
        let mut routes = ["/commit", "/result"].into_iter().zip(&lost);
        if routes.any(|(route, lost)| path.ends_with(route) && !lost.swap(true, Ordering::SeqCst)) {
            *answer = Value::Null;
        }
    });
    shell.json(&format!("lockgate {once} --again --url {}", relay.url));
    assert_paid(3);

    // The server seems to have lost the report: it offers the leg again, and takes any id for it.
    let offered = evm.api.actions()[0].with("/state", "pending").with("/outcome", Value::Null);
    let again = format!("lockgate actions sign {} --yes --timeout 0s", offered["id"].text());
    let relay = Relay::to(&evm.api, move |path, answer| match path.rsplit('/').next().unwrap() {
        "result" => *answer = json!({ "action": offered }),
        "leg_1" => *answer = json!({}),
        "review" => answer["action"] = offered.clone(),
        id if id == offered["id"] => *answer = offered.clone(),
        _ => {}
    });
    shell.refused(&format!("{again} --url {}", relay.url), 11);
    assert_paid(3);
}

#[test]
fn a_terminal_that_was_asked_for_a_leg_does_not_send_it_once_it_is_withdrawn() {
    let evm = Evm::needing_three_confirmations();
    let shell = Shell::new(&evm.api).with("LOCKGATE_RPC", &evm.node.url);
    shell.save("dev-evm-key.json", json!(evm.wallet.key.to_bytes()).to_string());
    let agent = evm.api.narrowed(&json!({ "scopes": ["pipeline:execute"] }));
    let action = agent.commit_one(&evm.build(&[payment(1), payment(2)]));
    let first = evm.wallet.send_leg(&evm.node, &action["request"]["transactions"][0]);
    let before = evm.api.report(&action, &submitted(&[first])).ok()["action"].take();
    let prompt = json!({ "revision": before["revision"], "attempt": 1, "pin": "command line" });
    let path = format!("{}/prompt/leg_2", action_path(&action));
    Reply::of(evm.api.request(Method::PUT, &path).json(&prompt)).ok();

    evm.api.delete(&format!("/v1/tokens/{}", agent.get("/v1/me").ok()["id"].text())).ok();

    let after = evm.api.refresh(&action);
    assert_eq!(after["state"], "submitted");
    assert_ne!(after["revision"], before["revision"]);
    let sign = format!("lockgate actions sign {} --yes --dev-keys .", action["id"].text());
    assert!(mentions(&shell.refused(&sign, 3), "was revoked"));
    assert_eq!(sent(&evm), 1);

    let mut declined = submitted(&[first]);
    declined["legs"].as_array_mut().unwrap().push(json!({ "id": "leg_2", "status": "rejected" }));
    assert_eq!(evm.api.report(&after, &declined).ok()["action"]["outcome"], after["outcome"]);
    // Another wallet may have sent it, and the node may hear of that late.
    let late = evm.api.report_on_latest(&action, &submitted(&[first, B256::repeat_byte(7)])).ok();
    assert_eq!(late["action"]["outcome"]["legs"][1]["status"], "submitted");
}

#[test]
fn a_terminal_and_a_browser_wallet_are_never_both_asked_for_a_leg() {
    let evm = Evm::dev();
    let (shell, legs) = (Shell::of_owner(&evm), [payment(1), payment(2)]);
    let owner = evm.api.with_token(evm.server.ready["ownerToken"].text());
    let prompt = |action: &Value| format!("{}/prompt/leg_1", action_path(action));
    let ask_browser = |action: &Value| {
        let body = json!({ "revision": action["revision"], "attempt": 1, "pin": "0" });
        Reply::of(owner.request(Method::PUT, &prompt(action)).json(&body))
    };

    // The browser is first, and later declines.
    let action = evm.commit(&legs[..1]);
    let id = action["id"].text();
    let sign = format!("lockgate actions sign {id} --yes");
    ask_browser(&action).ok();
    assert_eq!(shell.refused(&sign, 3)["code"], "wallet_asked");
    assert_eq!(shell.refused(&format!("lockgate actions reject {id}"), 3)["code"], "wallet_asked");
    // Also when the terminal has looked just before the browser's prompt was recorded.
    let has_looked = AtomicBool::new(false);
    let relay = Relay::to(&evm.api, move |path, answer| {
        if path.ends_with("/prompt") && !has_looked.swap(true, Ordering::SeqCst) {
            answer["prompt"] = Value::Null;
        }
    });
    assert_eq!(shell.refused(&format!("{sign} --url {}", relay.url), 3)["code"], "wallet_asked");
    assert_eq!((sent(&evm), evm.api.refresh(&action)), (0, action.clone()));
    owner.delete(&prompt(&action)).ok();
    shell.json(&sign);

    // The terminal is first, and stops between its prompt and its report.
    let action = evm.commit(&legs[1..]);
    let sign = format!("lockgate actions sign {} --yes", action["id"].text());
    let relay = Relay::to(&evm.api, |path, answer| {
        if path.ends_with("/leg_1") {
            *answer = Value::Null;
        }
    });
    shell.refused(&format!("{sign} --url {}", relay.url), 10);
    ask_browser(&action).refused("revision_conflict");
    assert_eq!(sent(&evm), 1);
    shell.json(&sign);
    assert_eq!(sent(&evm), 2);
    legs.iter().for_each(|leg| assert_eq!(evm.node.balance(leg.to), leg.value));
}

#[test]
fn signers_that_race_send_each_leg_once_and_only_after_the_one_before() {
    let evm = Evm::dev();
    let (shell, legs) = (Shell::of_owner(&evm), [payment(1), payment(2)]);
    let action = evm.commit(&legs);
    evm.node.pause_mining();
    // Two share a journal, as on one machine. A fee cap of its own gives the third other bytes.
    let signers = ["--state-dir one", "--state-dir one", "--state-dir two --max-fee 0.00003"];
    let mut signers = signers
        .map(|own| shell.start(&format!("actions sign {} --yes {own}", action["id"].text())));
    for signer in &mut signers {
        signer.wait_for_line(|line| line.contains("a block with leg_1").then_some(()));
    }
    eventually("the first leg", || (sent(&evm) > 0).then_some(()));
    evm.api.assert_stays(&action, "submitted");
    assert_eq!(sent(&evm), 1);

    evm.node.mine(1);
    eventually("the second leg", || (sent(&evm) > 1).then_some(()));
    evm.node.mine(1);
    signers.into_iter().for_each(|signer| drop(signer.finish().ok()));
    assert_eq!(sent(&evm), 2);
    legs.iter().for_each(|leg| assert_eq!(evm.node.balance(leg.to), leg.value));
}

#[test]
fn a_leg_that_fails_on_chain_stops_the_rest() {
    let evm = Evm::dev();
    let (shell, legs) = (Shell::of_owner(&evm), [payment(1), payment(2)]);
    let action = evm.commit(&legs);
    evm.node.pause_mining();
    let mut signer = shell.start(&format!("actions sign {} --yes", action["id"].text()));
    signer.wait_for_line(|line| line.starts_with("Sent").then_some(()));
    // The payee now has code that fails, and a block is mined.
    evm.node.set_code(legs[0].to, &vec![0xfe].into());
    assert_eq!((signer.finish().code, sent(&evm)), (Some(8), 1));
}
