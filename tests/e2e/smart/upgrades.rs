//! Who may upgrade a wallet, to what, and what is refused where a batch could not be enforced.

use super::scene::*;
use crate::harness::*;

fn plain_wallet() -> Smart {
    let smart = Smart::before_upgrade(Kind::Delegated, Fork::Osaka, "");
    smart.node.set_balance(smart.me(), ether(100));
    smart
}

fn lockgate(smart: &Smart, arguments: &str) -> String {
    let mut command = std::process::Command::new(lockgate_binary());
    command.env("LOCKGATE_URL", &smart.owner.url).env("LOCKGATE_TOKEN", &smart.owner.token);
    Process::spawn(command.args(arguments.split(' '))).finish().ok()
}

fn faults(smart: &Smart) -> String {
    let doctor = smart.server.home.run("doctor");
    assert!(!doctor.success, "{}", doctor.stdout);
    doctor.stdout
}

fn nonce(smart: &Smart) -> U256 {
    smart.node.rpc("eth_getTransactionCount", json!([smart.me(), "pending"])).amount()
}

#[test]
fn an_owner_upgrades_and_undoes_it_and_no_agent_can() {
    let smart = plain_wallet();
    smart.grant(&[], json!({ "targets": [smart.me()], "otherwise": "ask" }));
    smart.grant(&[], json!({}));
    let path = format!("/v1/wallets/{}/upgrade", smart.me());
    smart.agent.post(&path, &json!({})).refused("insufficient_scope");
    smart.agent.commit(&smart.upgrade(json!({})).ok()).refused("insufficient_scope");
    smart.agent.build(&batch(&[payment(1)]).with("/delegate", smart.delegate)).invalid("delegate");
    smart.upgrade(json!({ "delegate": fresh_address() })).invalid("delegate");
    smart
        .agent
        .build(&batch(&[payment(1)]).with("/execution", "eip7702"))
        .refused("simulation_failed");
    assert_eq!((smart.code().len(), nonce(&smart)), (0, U256::ZERO));

    let upgrade = format!("wallets upgrade {} --yes --accept-critical control_change", smart.me());
    lockgate(&smart, &upgrade);
    assert_eq!(smart.code()[..], [&[0xef, 1, 0], &smart.delegate[..]].concat());
    assert!(mentions(&smart.upgrade(json!({})).refused("simulation_failed"), "already"));
    let review = lockgate(&smart, &format!("run to={} value=1 --yes --json", fresh_address()));
    assert!(review.contains("as_simulated"), "{review}");

    let reviewed_as_a_batch = smart.build(&[payment(1)]);
    lockgate(&smart, &format!("{upgrade} --undo"));
    assert!(smart.code().is_empty());
    assert!(mentions(
        &smart.agent.commit(&reviewed_as_a_batch).refused("simulation_failed"),
        "is not upgraded"
    ));
    assert_eq!(
        smart.agent.build(&batch(&[payment(1)])).ok()["report"]["execution"]["kind"],
        "plain_key"
    );
}

#[test]
fn a_grant_can_require_enforcement_and_every_review_says_whether_there_is_any() {
    let smart = Smart::start(Kind::Delegated);
    smart.grant(&[], json!({ "enforced": true }));
    let plain = smart.agent.build(&batch(&[payment(1)]).with("/execution", "plain_key")).ok();
    assert_eq!(smart.agent.commit(&plain).refused("policy_denied")["details"]["rule"], "enforced");

    let line = |action: &Value| {
        smart.agent.get(&format!("{}/review", action_path(action))).ok()["review"]["execution"]["line"].take()
    };
    assert!(
        line(&smart.complete(&smart.commit(&[payment(1)])))
            .text()
            .starts_with("Enforced by the chain:")
    );
    smart.set_mode("manual");
    let offered = smart.agent.commit_one(&smart.agent.build(&batch(&[payment(2)])).ok());
    assert!(mentions(&line(&offered), "only if the wallet sends it as one batch"));
    assert_eq!(offered["request"]["transactions"].items().len(), 1);
    smart
        .agent
        .build(&batch(&[payment(3)]).with("/execution", "eip7702"))
        .refused("broadcaster_conflict");
    let apart = smart
        .agent
        .commit_one(&smart.agent.build(&batch(&[payment(3)]).with("/execution", "plain_key")).ok());
    assert!(line(&apart).text().starts_with("Not enforced by the chain"));
    assert_eq!(
        smart.agent.get(&format!("{}/batch", action_path(&apart))).ok()["calls"],
        Value::Null
    );
}

#[test]
fn a_delegate_that_is_not_listed_or_runs_no_batch_is_refused() {
    let smart = plain_wallet();
    smart.grant(&[], json!({}));
    let idle = smart.node.deploy(compiled("IdleAccount"), &[]);
    SmartAccount::delegate(&smart.node, &smart.key, idle);
    let refusal = smart.agent.build(&batch(&[payment(1)])).refused("simulation_failed");
    assert!(mentions(&refusal, idle) && mentions(&refusal, "`delegates`"), "{refusal}");
    assert!(faults(&smart).contains("which is not listed"));

    let mut smart = smart;
    let file = smart.server.home.path().join("lockgate.toml");
    let listed = std::fs::read_to_string(&file)
        .unwrap()
        .replace(&smart.delegate.to_string(), &idle.to_string());
    std::fs::write(file, listed).unwrap();
    smart.restart();
    assert!(mentions(
        &smart.agent.build(&batch(&[payment(1)])).refused("simulation_failed"),
        "runs no batch"
    ));
    assert!(faults(&smart).contains("runs no batch"));
}

/// Only the proxy can alter the contract, so it is a stand-in here.
#[test]
fn nothing_is_signed_or_offered_once_the_assertion_contract_is_missing_or_altered() {
    let smart = Smart::start(Kind::Delegated);
    smart.grant(&[], json!({ "otherwise": "ask" }));
    let (builds, held) = (
        [1, 2].map(|wei| smart.build(&[payment(wei)])),
        smart.commit(&[Call::payment(fresh_address(), ether(95))]),
    );
    let before = nonce(&smart);
    assert!(smart.server.home.run("doctor").ok().contains("it has the assertion contract"));
    for ((code, said), reviewed) in
        [("0x", "lockgate contracts deploy"), ("0x00", "altered")].into_iter().zip(&builds)
    {
        smart.proxy.rewrite(move |call, reply| {
            if call["method"] == "eth_getCode" && call["params"][0].address() == ASSERTIONS {
                reply["result"] = code.into();
            }
        });
        for refused in [
            smart.agent.build(&batch(&[payment(1)])),
            smart.agent.commit(reviewed),
            smart.owner.intervene(&held, "approve"),
        ] {
            assert!(mentions(&refused.refused("unsupported_chain"), "assertion contract"));
        }
        assert!(faults(&smart).contains(said));
    }
    assert_eq!(nonce(&smart), before);
}

#[test]
fn a_key_holder_is_offered_no_batch_that_would_go_unchecked() {
    let smart = Smart::start(Kind::OwnWallet);
    let action = smart.commit(&[payment(1), payment(2)]);
    assert_eq!(smart.offered_batch(&action).len(), 4);
    smart.proxy.rewrite(|call, reply| {
        if call["method"] == "eth_getCode" {
            reply["result"] = "0x".into();
        }
    });
    smart.agent.get(&format!("{}/batch", action_path(&action))).refused("unsupported_chain");
}

on_kinds!(a_stuck_batch_is_sped_up_or_cancelled_as_one: delegated = Delegated, module = Module);

fn a_stuck_batch_is_sped_up_or_cancelled_as_one(kind: Kind) {
    let smart = Smart::start(kind);
    smart.grant(&[], json!({}));
    for (how, paid, funds) in [("speed-up", ether(2), "moved"), ("cancel", U256::ZERO, "not_moved")]
    {
        let (payee, before) = (fresh_address(), smart.node.balance(smart.me()));
        let build = smart.build(&[Call::payment(payee, ether(1)), Call::payment(payee, ether(1))]);
        let ended = smart.run_with(&build, || {
            let signatures = || {
                smart
                    .owner
                    .get("/v1/audit?limit=100")
                    .ok()
                    .to_string()
                    .matches("transactionId")
                    .count()
            };
            let (action, before) = (smart.agent.actions().remove(0), signatures());
            smart.owner.intervene(&action, how).ok();
            eventually("another signature", || (signatures() > before).then_some(()));
        });
        assert_eq!(
            (ended["outcome"]["funds"].text(), smart.node.balance(payee)),
            (funds, paid),
            "{ended:#}"
        );
        assert_eq!(before - smart.node.balance(smart.me()), paid + fee_of(&ended));
    }
}

#[test]
fn dev_sets_a_smart_wallet_up_on_its_own_chain_and_on_anvil() {
    let anvil = Anvil::start();
    for options in ["--smart".to_owned(), format!("--smart --evm-rpc {}", anvil.url)] {
        let mut server = Home::empty().dev(&options);
        server.restart();
        let (owner, evm) =
            (server.api("evm", server.ready["ownerToken"].text()), &server.ready["evm"]);
        let wallet = format!("/v1/wallets/{}", evm["address"].text());
        let budgets =
            [json!({ "chain": evm["chainId"], "asset": "native", "perCommit": ether(1) })];
        let terms = json!({ "expiresAt": now() + 600, "chains": [evm["chainId"]], "budgets": budgets, "enforced": true });
        owner.post(&format!("{wallet}/grants"), &terms).ok();
        Reply::of(
            owner
                .request(Method::PUT, &format!("{wallet}/policy"))
                .json(&json!({ "mode": "auto" })),
        )
        .ok();
        let build = owner.build(&batch(&[payment(1), payment(2)])).ok();
        assert_eq!(
            build["report"]["execution"],
            json!({ "kind": "eip7702", "atomic": true, "enforced": true })
        );
        assert_as_simulated(owner.wait_for(&owner.commit_one(&build), "completed"));
    }
}

#[test]
fn a_signed_upgrade_is_cancelled_only_once_it_cannot_be_sped_up() {
    let smart = plain_wallet();
    smart.proxy.meddle(|calls| {
        if calls[0]["method"] == "eth_sendRawTransaction" {
            Fate::RequestLost
        } else {
            Fate::Served
        }
    });
    let action = smart.owner.commit_one(&smart.upgrade(json!({})).ok());
    let action = smart.owner.wait_for(&action, "submitted");
    let refusal = smart.owner.intervene(&action, "cancel").refused("result_mismatch");
    assert!(mentions(&refusal, "anyone could still apply"), "{refusal}");
    smart.set_mode("denied");
    smart.owner.intervene(&action, "cancel").ok();
    smart.owner.waiting_for(&action, "cancellation");
    smart.proxy.recover();
    let cancelled = smart.ended(&action);
    assert!(mentions(&cancelled, "anyone can still apply its authorization"), "{cancelled:#}");
}
