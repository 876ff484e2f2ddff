//! Rows that are bad, Builds that are not as reviewed, and a server that says no.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::*;

#[test]
fn every_bad_row_is_named_by_its_line_before_anything_is_sent() {
    let scene = Payroll::evm(Anvil::start(), Signing::Local, "");
    let Peer::Evm(node, _) = &scene.peer else { unreachable!() };
    let (to, me, takes_no_coin) = (scene.payee(), &scene.me, node.deploy(compiled("Puller"), &[]));
    let rows = [
        (format!("{to};1;native;a"), ""),
        (format!("{to};1,000;native;b"), "can be 1000 or 1"),
        (format!("{to};0.0000000000000000001;native;c"), "more decimals"),
        (format!("{to};0,0;native;d"), "is zero"),
        (format!("{};1;native;e", &to[..41]), "not an EVM address"),
        ("\u{1b}[2Jhosting;1;native;f".to_owned(), "not in the address book"),
        (format!("{to};1;USDC;g"), "not listed"),
        (format!("{to};1;{to};h"), "asset: "),
        (format!("{to};1;;i"), "asset: is empty"),
        (format!("{to};2;native;a"), "on line 2 too"),
        (format!("{me};1;native;j"), "the wallet that pays"),
        (format!("{takes_no_coin};1;native;k"), "simulation failed"),
    ];
    let lines: String = rows.iter().map(|(row, _)| format!("{row}\n")).collect();
    let expected = Vec::from_iter((2..).zip(rows.iter().map(|(_, cause)| *cause)).skip(1));
    assert_faults(
        &scene.refused(&format!("to;amount;asset;reference\n{lines}"), "--yes", 2),
        &expected,
    );
    let shown = scene.shell.run("lockgate pay list.csv --yes").failed();
    assert_in_order(
        &shown,
        &["Line 3 amount:", "Line 13", "11 rows cannot be paid, so nothing was sent"],
    );
    assert!(!shown.contains('\u{1b}'));

    let options = "--name march --yes";
    let error = scene.refused(&format!("to,amount\n{to},60\n{to},60"), options, 5);
    assert!(mentions(&error, "needs 120 ETH") && mentions(&error, "has 100 ETH"), "{error}");
    assert_eq!(
        scene.refused(&format!("to,amount\n{to},50\n{to},50"), options, 5)["code"],
        "balance_too_low"
    );
    assert!(mentions(
        &scene.refused(&format!("to,amount,Token name\n{to},1,USDX"), options, 2),
        "give --asset"
    ));

    let list = format!("to,amount\n{to},1");
    std::os::unix::fs::symlink("list.csv", scene.shell.path().join("link.csv")).unwrap();
    for (place, cause) in
        [("link.csv", "is the list itself"), ("dev-evm-key.json", "is not a result")]
    {
        assert!(mentions(&scene.refused(&list, &format!("{options} --result {place}"), 2), cause));
    }
    scene.refused(&list, &format!("{options} --result missing/out.csv"), 1);
    assert_eq!(scene.transactions(), 0);
}

#[test]
fn a_build_that_is_not_the_reviewed_row_is_never_committed() {
    let scene = Payroll::evm(Anvil::start(), Signing::Local, "");
    let [ann, bob] = [(); 2].map(|()| scene.payee());
    scene.shell.save("list.csv", format!("to,amount,reference\n{ann},1,inv-1"));
    let honest = json!({ "to": ann, "amount": "1", "reference": "inv-1" });
    let transfer =
        |arguments: Value| json!({ "operation": "evm_transfer", "arguments": arguments });

    // The server attests each of these, and gives it in place of the Build that comes after the review.
    for (body, cause) in [
        (transfer(honest.with("/amount", "1.1")), "changes by 1.1 ETH"),
        (transfer(honest.with("/to", &bob)), "other references"),
        (transfer(honest.with("/reference", "inv-2")), "other references"),
        (transfer(honest.with("/token", scene.peer.token())), "changes by 1 "),
        (
            json!({ "operations": [transfer(honest.clone()), transfer(json!({ "to": bob, "amount": "1" }))] }),
            "not one transaction",
        ),
        (transfer(honest.clone()).with("/toleranceBps", 9000), "new finding, wide_tolerance"),
    ] {
        let (other, builds) = (scene.owner.build(&body).ok(), AtomicUsize::new(0));
        let relay = Relay::to(&scene.owner, move |path, answer| {
            if path.ends_with("/build") && builds.fetch_add(1, SeqCst) > 0 {
                *answer = other.clone();
            }
        });
        scene.shell.refused(&format!("lockgate pay list.csv --yes --url {}", relay.url), 8);
        let result = scene.results().remove(0);
        assert!(
            result["status"] == "unpaid" && result["note"].contains(cause),
            "{cause}: {result:?}"
        );
    }
    assert_eq!((scene.owner.actions().len(), scene.transactions()), (0, 0));
}

#[test]
fn a_look_alike_of_a_contact_needs_its_own_consent_and_a_name_is_not_moved_by_accident() {
    let scene = Payroll::evm(Anvil::start(), Signing::Local, "");
    let real = scene.payee().to_lowercase();
    let fake = format!("{}{}{}", &real[..10], "0".repeat(24), &real[34..]);
    let (shell, contacts) =
        (&scene.shell, |rest: &str| scene.as_owner(&format!("contacts {rest}")));
    shell.json(&contacts(&format!("add hosting {real}")));
    assert!(mentions(&shell.refused(&contacts(&format!("add Hosting {fake}")), 2), "--replace"));
    assert_in_order(&shell.run("lockgate contacts list").ok().to_lowercase(), &["hosting", &real]);

    let error = scene.refused(&format!("to,amount\nhosting,1\n{fake},1"), "--name march --yes", 4);
    assert!(mentions(&error, "lookalike_address: On line 3"), "{error}");
    assert!(mentions(
        &shell.refused(&format!("lockgate run evm_transfer to={fake} amount=1 --yes"), 4),
        "which is hosting"
    ));
    let ran = shell.run("lockgate run evm_transfer to=hosting amount=1 token=USDX --yes");
    assert_in_order(
        &ran.stderr.to_lowercase(),
        &[&format!("to {real} (hosting)"), "(listed as usdx)"],
    );
    scene.assert_holds(&real, "USDX", "1");

    shell.json(&contacts("remove HOSTING"));
    assert_eq!(shell.json("lockgate contacts list"), json!({ "contacts": [] }));
}

#[test]
fn rows_that_a_grant_holds_or_refuses_are_reported_and_the_others_are_paid() {
    let scene = Payroll::evm(Anvil::start(), Signing::Hosted, "");
    let [ann, bob] = [(); 2].map(|()| scene.payee());
    scene.grant(json!({ "recipients": [ann] }));
    scene.shell.save("list.csv", format!("to,amount\n{bob},1\n{ann},2\n{bob},3"));
    let command = "lockgate pay list.csv --name march --yes";
    let column =
        |name: &str| Vec::from_iter(scene.results().into_iter().map(|row| row[name].clone()));

    scene.shell.refused(command, 8);
    assert_eq!(column("status"), ["unpaid", "paid", "unpaid"]);
    assert!(column("note")[0].contains("recipients") && column("note")[2].contains("earlier row"));

    scene.grant(json!({ "recipients": [ann], "otherwise": "ask" }));
    for _ in 0..2 {
        let ran = scene.shell.run(command);
        assert_eq!((ran.code, scene.owner.actions().len()), (Some(11), 3), "{ran:?}");
        assert_in_order(&ran.stdout, &["Line 2 held:", &column("review")[0], "Held 2 rows"]);
    }
    let held = column("action");
    scene.shell.json(&scene.as_owner(&format!("actions approve {} --yes", held[0])));
    scene.shell.json(&scene.as_owner(&format!("actions reject {}", held[2])));
    scene.grant(json!({}));
    assert_eq!(scene.shell.json(command)["counts"], json!({ "paid": 1, "paid_before": 2 }));
    scene.assert_holds(&ann, "native", "2");
    scene.assert_holds(&bob, "native", "4");
}

#[test]
fn a_list_that_is_over_the_tokens_rate_waits_as_long_as_it_is_told() {
    // The eleventh read is let through after six seconds, which is longer than any other failure is tried again.
    let scene = Payroll::evm(Anvil::start(), Signing::Local, "[rate_limit]\ntoken_per_minute = 10");
    let rows: String = (0..7).map(|_| format!("{},1\n", scene.payee())).collect();
    assert_eq!(
        scene.refused(&format!("to,amount\n{rows}"), "--name march", 4)["code"],
        "not_approved"
    );
    assert!(scene.server.output().contains("rate_limited"));
}
