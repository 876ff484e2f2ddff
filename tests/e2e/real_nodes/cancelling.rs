//! The owner cancels or speeds up a hosted payment, and geth decides which version lands.

use rand::{Rng, SeedableRng, rngs::StdRng};

use super::scene::*;
use crate::harness::*;

fn scene() -> Granted {
    Granted::start(by_hand(Fork::Osaka), &at_once_on(Engine::Revm))
}

fn nonce(scene: &Granted) -> u64 {
    scene.node.rpc("eth_getTransactionCount", json!([scene.me(), "latest"])).amount().to()
}

/// The server may have raised the fee on its own meanwhile, so not every replacement is the one that is meant.
fn replacement_of(scene: &Granted, sent: &Value, is_meant: impl Fn(&Value) -> bool) -> Value {
    let replaces = |tx: &Value| tx["nonce"] == sent["nonce"] && is_meant(tx);
    eventually("a replacement", || scene.pool().into_iter().find(replaces))
}

fn cancellation_of(scene: &Granted, sent: &Value) -> Value {
    replacement_of(scene, sent, |tx| tx["to"].address() == scene.me())
}

fn lockgate(scene: &Granted, arguments: &str) -> std::process::Output {
    let mut command = std::process::Command::new(lockgate_binary());
    command.env("LOCKGATE_URL", &scene.owner.url).env("LOCKGATE_TOKEN", &scene.owner.token);
    command.args(arguments.split(' ')).output().unwrap()
}

#[test]
fn a_cancel_racing_its_payment_ends_with_exactly_one_of_them() {
    let (scene, mut random) = (scene(), StdRng::seed_from_u64(20));
    let mut endings = std::collections::BTreeSet::new();
    for round in 0..12 {
        let (payee, before) = (fresh_address(), scene.node.balance(scene.me()));
        let action = scene.commit(&[Call::payment(payee, ether(1))]);
        let sent = scene.pooled(1).remove(0);
        let bytes = scene.node.rpc("eth_getRawTransactionByHash", json!([sent["hash"]]));
        scene.owner.intervene(&action, "cancel").ok();
        match round {
            // A miner that never heard of the cancellation.
            0 => {
                cancellation_of(&scene, &sent);
                scene.node.mine_with(Some(&[bytes.text().parse().unwrap()]));
            }
            1 => drop(cancellation_of(&scene, &sent)),
            _ => std::thread::sleep(std::time::Duration::from_millis(random.random_range(0..600))),
        }
        let ended = scene.mined_to_its_end(&action);

        let (paid, outcome) = (scene.node.balance(payee), &ended["outcome"]);
        let told = (ended["state"].text(), outcome["funds"].text(), paid);
        let expected = [("completed", "moved", ether(1)), ("failed", "not_moved", U256::ZERO)];
        assert!(expected.contains(&told), "{ended:#}");
        assert_eq!(nonce(&scene), round + 1);
        let leg = &legs(&ended)[0];
        assert_eq!(
            before - scene.node.balance(scene.me()),
            paid + leg["fee"].amount(),
            "{ended:#}"
        );
        let receipt = scene.node.rpc("eth_getTransactionReceipt", json!([leg["transactionId"]]));
        assert_eq!(receipt["to"].address(), if paid.is_zero() { scene.me() } else { payee });
        endings.insert(paid);
    }
    assert_eq!(endings.len(), 2);
    scene.pooled(0);
}

#[test]
fn a_stuck_payment_is_cancelled_past_its_cap_after_a_lock_and_a_crash_and_its_name_is_free() {
    let mut scene = scene();
    let (payee, left) = (fresh_address(), scene.left_of_coin());
    let body = batch(&[Call::payment(payee, ether(1))]).with("/reference", "rent");
    let stuck = scene.agent.commit_one(&scene.agent.build(&body).ok());
    let sent = scene.pooled(1).remove(0);
    scene.mine_full_blocks(10);
    scene.set_mode("denied");
    scene.agent.intervene(&stuck, "cancel").refused("insufficient_scope");
    assert!(mentions(
        &scene.owner.intervene(&stuck, "speed-up").refused("result_mismatch"),
        "lock"
    ));
    scene
        .owner
        .post(&format!("{}/cancel", action_path(&stuck)), &json!({ "revision": 1 }))
        .refused("revision_conflict");

    let is_sending = |calls: &[Value]| calls[0]["method"] == "eth_sendRawTransaction";
    scene.proxy.meddle(move |calls| if is_sending(calls) { Fate::Swallowed } else { Fate::Served });
    scene.owner.intervene(&stuck, "cancel").ok();
    let is_signed = || mentions(&scene.owner.get("/v1/audit?limit=100").ok(), r#""by":"owner""#);
    eventually("the cancellation to be signed", || is_signed().then_some(()));
    scene.restart();
    scene.proxy.recover();

    let empty = cancellation_of(&scene, &sent);
    assert_eq!((empty["value"].text(), empty["input"].text()), ("0x0", "0x"));
    scene.agent.waiting_for(&stuck, "cancellation");
    let ended = scene.mined_to_its_end(&stuck);
    assert!(mentions(&ended["outcome"]["reason"], "the owner cancelled it"), "{ended:#}");
    let receipt = scene.node.rpc("eth_getTransactionReceipt", json!([empty["hash"]]));
    let fee = receipt["gasUsed"].amount() * receipt["effectiveGasPrice"].amount();
    assert_eq!((scene.node.balance(payee), scene.left_of_coin()), (U256::ZERO, left - fee));

    scene.set_mode("auto");
    let again = scene.agent.commit_one(&scene.agent.build(&body).ok());
    scene.complete_as_simulated(&again);
    assert_eq!(scene.node.balance(payee), ether(1));
}

#[test]
fn a_speed_up_passes_the_cap_once_and_frees_the_payment_behind_it() {
    let scene = scene();
    let (payee, left) = (fresh_address(), scene.left_of_coin());
    let stuck = scene.commit(&[Call::payment(payee, ether(1))]);
    let (sent, cap) = (scene.pooled(1).remove(0), left - scene.left_of_coin() - ether(1));
    scene.proxy.meddle(|_| Fate::RequestLost);
    scene.agent.waiting_for(&stuck, "node");
    scene.mine_full_blocks(12);
    scene.proxy.recover();
    let later = scene.commit(&[payment(1000)]);
    scene.agent.waiting_for(&later, "stuck_nonce");
    let says_so = || mentions(&scene.agent.refresh(&stuck)["waitsFor"], "speed it up");
    eventually("the way out to be told", || says_so().then_some(()));

    let asked = lockgate(&scene, &format!("actions speed-up {} --no-wait", stuck["id"].text()));
    assert!(asked.status.success(), "{asked:?}");
    let raised =
        replacement_of(&scene, &sent, |tx| tx["maxFeePerGas"].amount() * tx["gas"].amount() > cap);
    assert_eq!([&raised["nonce"], &raised["to"]], [&sent["nonce"], &sent["to"]]);
    let ended = scene.complete_as_simulated(&stuck);
    let attempts = legs(&ended)[0]["attempts"].items();
    assert_eq!([attempts.first(), attempts.last()], [&sent["hash"], &raised["hash"]].map(Some));
    scene.complete_as_simulated(&later);
    assert_eq!((scene.node.balance(payee), nonce(&scene)), (ether(1), 2));
    scene.owner.intervene(&stuck, "speed-up").refused("result_mismatch");
}

#[test]
fn a_cancel_stops_what_is_not_signed() {
    let (scene, payee) = (scene(), fresh_address());
    let three = scene.commit(&[1, 2, 3].map(|coins| Call::payment(payee, ether(coins))));
    let behind = scene.commit(&[Call::payment(payee, ether(4))]);
    scene.pooled(1);
    assert_eq!(scene.agent.refresh(&behind)["waitsFor"]["kind"], "turn");
    let asked = lockgate(&scene, &format!("actions cancel {}", behind["id"].text()));
    assert!(asked.status.success(), "{asked:?}");
    assert_eq!(scene.agent.refresh(&behind)["outcome"]["funds"], "not_moved");

    scene.node.mine(1);
    let second = scene.pooled(1).remove(0);
    scene.owner.intervene(&three, "cancel").ok();
    cancellation_of(&scene, &second);
    assert_eq!(scene.mined_to_its_end(&three)["outcome"]["funds"], "partly_moved");
    assert_eq!((scene.node.balance(payee), nonce(&scene)), (ether(1), 2));
}

#[test]
fn a_cancel_leaves_the_key_holders_own_transaction_alone() {
    let (scene, payee) = (scene(), fresh_address());
    let replaced = scene.commit(&[Call::payment(payee, ether(5))]);
    let sent = scene.pooled(1).remove(0);
    let own = scene.wallet.replace_first(&scene.node, &Call::payment(payee, ether(6)));
    replacement_of(&scene, &sent, |tx| tx["hash"] == json!(own));
    scene.owner.intervene(&replaced, "cancel").ok();
    let is_told = || mentions(&scene.agent.refresh(&replaced)["waitsFor"], "shows none of ours");
    eventually("a reason", || is_told().then_some(()));
    assert_eq!(scene.pooled(1)[0]["hash"], json!(own));
    assert_eq!(scene.mined_to_its_end(&replaced)["outcome"]["funds"], "unknown");
}
