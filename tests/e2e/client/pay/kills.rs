//! A list that is killed and run again pays each row once, and its export adds up to the chain.

use std::{collections::BTreeMap, time::Duration};

use rand::{Rng, SeedableRng, rngs::StdRng, seq::SliceRandom};

use super::*;

/// Payee, asset and amount.
type Row = (String, &'static str, String);

/// Some payees have several rows, and some rows are equal.
fn random_rows(scene: &Payroll, count: usize, random: &mut StdRng) -> Vec<Row> {
    let mut rows: Vec<Row> = vec![];
    for place in 0..count {
        let new = (
            scene.payee(),
            ASSETS[random.random_range(0..2)],
            format!("0.{:06}", random.random_range(1000..200_000)),
        );
        rows.push(match place % 10 {
            4 => rows[random.random_range(0..place)].clone(),
            9 => (rows[random.random_range(0..place)].0.clone(), new.1, new.2),
            _ => new,
        });
    }
    rows
}

/// Kills it so many times, each once up to `stride` more transactions are under way. Returns how many there are in the end.
fn pay_through_kills(scene: &Payroll, count: usize, kills: usize, stride: usize) -> usize {
    let mut random = StdRng::seed_from_u64(count as u64);
    let mut rows = random_rows(scene, count, &mut random);
    let before = ASSETS.map(|asset| scene.balance(&scene.me, asset));
    let under_way = || match scene.peer {
        Peer::Evm(..) => scene.transactions(),
        Peer::Svm(..) => scene.owner.actions().len(),
    };
    let mut save = |random: &mut StdRng| {
        rows.shuffle(random);
        let lines: String =
            rows.iter().map(|(to, asset, amount)| format!("{to},{amount},{asset}\n")).collect();
        scene.shell.save("list.csv", format!("to,amount,asset\n{lines}"));
    };
    let (command, mut killed_at) = ("pay list.csv --name march --yes", vec![]);
    for kill in 0..kills {
        save(&mut random);
        // Every fourth dies before it has sent anything new.
        let target = under_way() + if kill % 4 == 3 { 0 } else { random.random_range(1..=stride) };
        let mut process = scene.shell.start(command);
        eventually("the list to go on", || {
            let output = process.output();
            assert!(
                !output.contains("error:") || output.contains("duplicate_reference"),
                "{output}"
            );
            (under_way() >= target || output.contains("list.result.csv")).then_some(())
        });
        std::thread::sleep(Duration::from_millis(random.random_range(0..60)));
        process.kill();
        killed_at.push(under_way());
    }
    save(&mut random);
    scene.shell.run(&format!("lockgate {command}")).ok();
    let transactions = scene.transactions();
    killed_at.dedup();
    assert!(
        killed_at.iter().filter(|at| (1..transactions).contains(at)).count() >= 2,
        "{killed_at:?}"
    );

    let mut owed = BTreeMap::<_, U256>::new();
    for (to, asset, amount) in &rows {
        owed.extend(
            ASSETS.map(|asset| ((to, asset), owed.get(&(to, asset)).copied().unwrap_or_default())),
        );
        *owed.entry((to, *asset)).or_default() += scene.units(asset, amount);
    }
    for ((to, asset), amount) in owed {
        assert_eq!(scene.balance(to, asset), amount, "{asset} of {to}");
    }
    let again = scene.shell.json(&format!("lockgate {command}"));
    assert_eq!(
        (&again["counts"], &again["allPaidBefore"]),
        (&json!({ "paid_before": count }), &json!(true))
    );
    assert_eq!(scene.transactions(), transactions);
    assert_export_adds_up(scene, before);
    transactions
}

fn assert_export_adds_up(scene: &Payroll, before: [U256; 2]) {
    let lines = records(&scene.shell.run("lockgate spending --csv").ok());
    let sum = |column: &str, asset: &str, of_token: Option<bool>| -> U256 {
        let wanted =
            lines.iter().filter(|line| of_token.is_none_or(|is| is == (line["asset"] != "native")));
        wanted
            .filter(|line| !line[column].is_empty())
            .map(|line| scene.units(asset, &line[column]))
            .sum()
    };
    let exported = [
        sum("amount", "native", Some(false)) + sum("fee", "native", None),
        sum("amount", "USDX", Some(true)),
    ];
    let lost = [0, 1].map(|place| before[place] - scene.balance(&scene.me, ASSETS[place]));
    assert_eq!(exported, lost);

    // Each row of the result has one line, and no other line pays anyone.
    let named = |line: &Record, to: &str, hash: &str| {
        ["reference", to, "asset", "amount", hash].map(|column| line[column].clone())
    };
    let sent = lines.iter().filter(|line| line["kind"] == "sent");
    let mut sent = Vec::from_iter(sent.map(|line| named(line, "payee", "hash")));
    let mut results =
        Vec::from_iter(scene.results().iter().map(|line| named(line, "to", "transaction")));
    sent.sort();
    results.sort();
    assert_eq!(sent, results);

    let totals = scene.shell.json("lockgate spending --token USDX")["totals"].take();
    assert_eq!((totals.items().len(), totals[0]["sent"]["amount"].amount()), (1, lost[1]));
    let table = scene.shell.run("lockgate spending").ok();
    assert_in_order(
        &table,
        &["Time (UTC)", &results[0][0], "Total", "USDX on", totals[0]["sent"]["units"].text()],
    );
    assert_eq!(scene.shell.run("lockgate spending --to 2020-01-01").ok(), "Nothing was spent.\n");
}

#[test]
fn two_hundred_rows_under_a_grant_on_geth() {
    let scene = Payroll::evm(Geth::start(), Signing::Hosted, "");
    scene.grant(json!({}));
    assert_eq!(pay_through_kills(&scene, 200, 6, 60), 200);
}

#[test]
fn two_hundred_rows_under_a_grant_on_solana() {
    let scene = Payroll::svm(Signing::Hosted);
    scene.grant(json!({}));
    assert!(pay_through_kills(&scene, 200, 6, 3) <= 25);
}

#[test]
fn a_local_key_on_evm() {
    let scene = Payroll::evm(Anvil::start(), Signing::Local, "");
    assert_eq!(pay_through_kills(&scene, 15, 6, 2), 15);
}

#[test]
fn a_local_key_on_solana() {
    pay_through_kills(&Payroll::svm(Signing::Local), 50, 3, 1);
}

#[test]
fn an_action_that_a_killed_run_left_unsigned_or_unsent_is_taken_up_and_not_made_anew() {
    let scene = Payroll::evm(Anvil::start(), Signing::Local, "");
    let Peer::Evm(node, _) = &scene.peer else { unreachable!() };
    let (proxy, payees) = (Proxy::to(&node.url), [(); 3].map(|()| scene.payee()));
    scene
        .shell
        .save("list.csv", format!("to,amount\n{},1\n{},2\n{},3", payees[0], payees[1], payees[2]));
    let command = format!("pay list.csv --name march --yes --rpc '{}'", proxy.url);
    let stall_at = |method: &'static str, fate: Fate| {
        proxy.meddle(move |calls| if calls[0]["method"] == method { fate } else { Fate::Served });
    };
    let states =
        || Vec::from_iter(scene.owner.actions().iter().map(|one| one["state"].text().to_owned()));

    stall_at("eth_getTransactionCount", Fate::ReplyLate(PATIENCE));
    let mut process = scene.shell.start(&command);
    eventually("a commit", || (states() == ["pending"]).then_some(()));
    assert_eq!(scene.shell.refused(&format!("lockgate {command}"), 3)["code"], "already_running");
    process.kill();
    assert!(scene.results().iter().all(|row| row["status"] == "unknown"));

    stall_at("eth_sendRawTransaction", Fate::RequestLost);
    let ran = scene.shell.run(&format!("lockgate {command}"));
    assert_in_order(
        &ran.stderr,
        &["Pay 3 rows: 6 ETH", "Begun by an earlier run", "line 2", "no row twice"],
    );
    assert_eq!(
        (ran.code, states(), scene.transactions()),
        (Some(10), vec!["submitted".to_owned()], 0)
    );
    let reported = scene.results()[0]["transaction"].clone();

    proxy.recover();
    node.mine(2);
    assert_eq!(scene.shell.json(&format!("lockgate {command}"))["counts"], json!({ "paid": 3 }));
    assert_eq!(node.receipt(reported.parse().unwrap())["status"], "0x1");
    assert_eq!((states().len(), scene.transactions()), (3, 3));
    payees
        .iter()
        .zip(["1", "2", "3"])
        .for_each(|(to, amount)| scene.assert_holds(to, "native", amount));
}

#[test]
fn two_runs_at_once_pay_each_row_once_between_them() {
    let scene = Payroll::evm(Anvil::start(), Signing::Hosted, "");
    scene.grant(json!({}));
    let payees = [(); 4].map(|()| scene.payee());
    let mut rows = Vec::from_iter(
        payees.iter().flat_map(|to| [1, 2].map(|amount| format!("{to},{amount}\n"))),
    );
    for name in ["0.csv", "1.csv"] {
        scene.shell.save(name, format!("to,amount\n{}", rows.concat()));
        rows.reverse();
    }
    at_once(2, |file| {
        scene.shell.run(&format!("lockgate pay {file}.csv --name march --yes --state-dir {file}"))
    });
    scene.shell.json("lockgate pay 0.csv --name march --yes");
    payees.iter().for_each(|to| scene.assert_holds(to, "native", "3"));
    assert_eq!(scene.transactions(), 8);
}
