//! What Lockgate asks of a Solana node, and what it does when the node is wrong or away.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::SeqCst},
};

use super::*;

const MAINNET_GENESIS: &str = "5eykt4UsFv8P8NJdTREpY1vzqKqZKvdpKuc147dw2N9d";

fn token_payment(svm: &Svm) -> [Instruction; 2] {
    let (me, payee) = (svm.me(), fresh_key());
    let coin = Token::issue(&svm.node, me, 5000, None);
    [coin.open(me, payee), coin.transfer(me, payee, 1000)]
}

#[test]
fn a_build_takes_at_most_three_round_trips_cold_and_one_warm() {
    let (svm, proxy) = Svm::proxied();
    let forwarder = Forwarder::deploy(&svm.node);
    let payment = token_payment(&svm).map(|instruction| forwarder.forward(&instruction));
    let table = native::set_table(&svm.node, fresh_key(), &[payment[0].accounts[2].pubkey]);
    let plain = instruction_lane(&[&payment]);
    let tabled = plain.with("/instructions/0/address_lookup_tables", [table.key.to_string()]);
    let round_trips = |body: &Value| {
        proxy.take_traffic();
        assert_passed(&svm.api.build(body).ok());
        // Recent prices are read before that, once in ten seconds for the same accounts.
        let traffic = proxy.take_traffic();
        traffic.round_trips - traffic.calls.get("getRecentPrioritizationFees").unwrap_or(&0)
    };

    let cold = round_trips(&tabled);
    assert!(cold <= 3, "{cold}");
    assert_eq!(round_trips(&plain), 1);
    // Staging reads the lookup tables.
    assert_eq!(round_trips(&tabled), 2);
}

#[test]
fn histories_are_read_only_for_a_table_or_a_program_that_could_look_at_them() {
    let (svm, proxy) = Svm::proxied();
    let slot_hashes = "SysvarS1otHashes111111111111111111111111111";
    let reads = Arc::new(std::sync::Mutex::new(String::new()));
    let noted = reads.clone();
    proxy.meddle(move |calls| {
        *noted.lock().unwrap() += &json!(calls).to_string();
        Fate::Served
    });
    assert_passed(&svm.build(&token_payment(&svm)));
    assert!(!reads.lock().unwrap().contains(slot_hashes));
    let payment = pay_someone(&svm);
    let table = native::set_table(&svm.node, fresh_key(), &[payment.accounts[1].pubkey]).key;
    let body = instruction_lane(&[&[payment]]);
    svm.api.build(&body.with("/instructions/0/address_lookup_tables", [table.to_string()])).ok();
    assert!(reads.lock().unwrap().contains(slot_hashes));

    let program_id = fresh_key();
    svm.node.deploy(program_id, &telling_the_last_slot());
    let newest = || {
        let bytes = svm.node.data(slot_hashes.parse().unwrap());
        u64::from_le_bytes(bytes[8..16].try_into().unwrap())
    };
    for _ in 0..2 {
        svm.node.advance();
        let before = newest();
        let build = svm.build(&[Instruction { program_id, accounts: vec![], data: vec![] }]);
        let told = |slot| build.to_string().contains(&format!("custom program error: {slot:#x}\""));
        assert!((before..=newest()).any(told), "{before}: {build:#}");
    }
}

#[test]
fn accounts_are_read_afresh_for_each_build() {
    let svm = Svm::serve("");
    let payment = [native::transfer(svm.me(), fresh_key(), 60 * SOL)];
    svm.send(&svm.api.commit_one(&svm.build(&payment)));
    assert_failed(&svm.build(&payment));
}

#[test]
fn more_accounts_than_one_call_takes_are_read_even_when_batches_come_back_reversed() {
    let (svm, proxy) = Svm::proxied();
    proxy.reverse_batches();
    let touching_many = |_| {
        let mut payment = pay_someone(&svm);
        payment.accounts.extend((0..27).map(|_| readonly(fresh_key())));
        [payment]
    };
    let payments: Vec<_> = (0..4).map(touching_many).collect();
    let payments: Vec<_> = payments.iter().map(|payment| &payment[..]).collect();
    svm.send_and_compare(&svm.api.build(&instruction_lane(&payments)).ok());
}

#[test]
fn with_the_node_down_nothing_new_passes() {
    let mut svm = Svm::serve("");
    let body = instruction_lane(&[&[pay_someone(&svm)]]);
    let build = svm.api.build(&body).ok();

    svm.node.kill();

    svm.api.build(&body).refused("chain_unavailable");
    svm.api.commit(&build).refused("chain_unavailable");
    assert!(svm.api.actions().is_empty());
    svm.api.get("/health").ok();
}

#[test]
fn a_node_that_fails_mid_run_gives_no_evidence_and_spoils_no_cache() {
    let (svm, proxy) = Svm::proxied();
    let body = instruction_lane(&[&token_payment(&svm)]);
    for (served, fault) in [(0, Fault::Status(429)), (1, Fault::RpcError), (1, Fault::NotJson)] {
        proxy.fail_after(served, fault);
        let error = svm.api.build(&body).refused("chain_unavailable");
        assert!(!mentions(&error, API_KEY) && !svm.server.output().contains(API_KEY));
    }
    proxy.recover();
    proxy.rewrite(|_, reply| drop(reply["result"]["value"].as_array_mut().and_then(Vec::pop)));
    svm.api.build(&body).refused("chain_unavailable");

    proxy.recover();
    svm.send_and_compare(&svm.api.build(&body).ok());
}

#[test]
fn a_node_with_another_clusters_genesis_hash_stops_the_start() {
    let node = Surfpool::start();
    let proxy = Proxy::to(&node.url);
    let assert_stops = |cluster: &str| {
        let settings = svm_cluster(&proxy.url).replace("localnet", cluster);
        let complaint = Home::configured(&settings).run("serve").failed();
        let words = ["genesis", "localnet", "mainnet-beta"];
        assert!(words.iter().all(|word| complaint.contains(word)), "{complaint}");
        assert!(!complaint.contains(API_KEY), "{complaint}");
    };

    assert_stops("mainnet-beta");
    proxy.rewrite(|call, reply| {
        if call["method"] == "getGenesisHash" {
            reply["result"] = json!(MAINNET_GENESIS);
        }
    });
    assert_stops("localnet");
}

#[test]
fn both_engines_find_one_slot_on_a_node_that_keeps_moving() {
    for name in ["litesvm", "rpc"] {
        let node = Surfpool::with(&["400"]);
        let home = Home::configured(&format!("{}engine = {name:?}", svm_cluster(&node.url)));
        let svm = Svm::serve_from(node, home);
        let first = svm.node.slot();
        eventually("Builds on three more slots", || {
            let build = svm.build(&[pay_someone(&svm)]);
            assert_eq!(
                (engine(&build), gain(&build, svm.me(), "native")),
                (name, -i128::from(SOL))
            );
            (build["report"]["chains"][0]["slot"].integer() > first + 3).then_some(())
        });
    }
}

#[test]
fn accounts_of_several_calls_are_never_mixed_across_a_change() {
    let node = Surfpool::start();
    let proxy = Proxy::to(&node.url);
    let plan = Plan::quicknode(&proxy.url);
    let svm = Svm::serve_from(node, Home::configured(&svm_cluster(&plan.url)));
    // Keys are read in order, so these two are in the first call and the last.
    let [low, high] = [1, 255].map(|byte| Key::from([byte; 32]));
    let mut payment = pay_someone(&svm);
    payment.accounts.extend([low, high].map(readonly));
    payment.accounts.extend((0..12).map(|_| readonly(fresh_key())));
    let body = instruction_lane(&[&[payment]]);
    assert_passed(&svm.api.build(&body).ok());

    // Every call is answered a slot later than the one before, and the wallet is emptied after its first read.
    let (slot, emptied_at) = (AtomicU64::new(svm.node.slot()), Arc::new(AtomicU64::new(u64::MAX)));
    proxy.intercept(|call| {
        // Surfpool has not reached the slots that are made up here.
        if let Some(floor) = call.pointer_mut("/params/1/minContextSlot") {
            *floor = json!(floor.integer().min(1));
        }
        None
    });
    let (me, noted) = (svm.me().to_string(), emptied_at.clone());
    proxy.rewrite(move |call, reply| {
        if call["method"] != "getMultipleAccounts" {
            return;
        }
        let is_last = call["params"][0].items().contains(&json!(high.to_string()));
        let is_first_read = call["params"][1]["minContextSlot"] == 0;
        let now = slot.fetch_add(1, SeqCst) + 1;
        reply["result"]["context"]["slot"] =
            json!(now + if is_last || !is_first_read { 100 } else { 0 });
        let place = call["params"][0].items().iter().position(|key| *key == me);
        if let Some(place) = place.filter(|_| is_last || !is_first_read) {
            reply["result"]["value"][place]["lamports"] = json!(SOL / 2);
            noted.fetch_min(now + 100, SeqCst);
        }
    });

    let build = svm.api.build(&body).ok();
    assert!(failure_reason(&build).contains("insufficient lamports"), "{build:#}");
    assert!(build["report"]["chains"][0]["slot"].integer() >= emptied_at.load(SeqCst));
}

#[test]
fn serve_starts_while_a_cluster_is_down_and_checks_its_genesis_hash_when_it_returns() {
    let (node, anvil) = (Surfpool::start(), Anvil::start());
    let proxy = Proxy::to(&node.url);
    proxy.fail_after(0, Fault::Status(503));
    let home = Home::configured(&(evm_chain(31337, &[&anvil.url]) + &svm_cluster(&proxy.url)));
    let other = home.open_account("other", &OPERATOR.to_string());
    let svm = Svm::serve_from(node, home);
    let body = instruction_lane(&[&[pay_someone(&svm)]]);

    svm.api.build(&body).refused("chain_unavailable");
    assert_passed(&svm.server.api("evm", &other).build(&batch(&[payment(1)])).ok());

    proxy.recover();
    proxy.rewrite(|call, reply| {
        if call["method"] == "getGenesisHash" {
            reply["result"] = json!(MAINNET_GENESIS);
        }
    });
    let refusal = svm.api.build(&body).refused("chain_unavailable");
    assert!(mentions(&refusal, "mainnet-beta"), "{refusal}");

    proxy.recover();
    let build = eventually("the cluster", || {
        let reply = svm.api.build(&body);
        (!reply.is_refusal("chain_unavailable")).then(|| reply.ok())
    });
    svm.send_and_compare(&build);
}
