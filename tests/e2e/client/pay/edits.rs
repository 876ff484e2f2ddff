//! A list as people save, edit and run it again.

use super::*;
use crate::{
    client::files::in_utf16,
    harness::solana::{Token, token::Extension},
};

#[test]
fn no_edit_of_a_list_pays_a_paid_row_again_unless_its_caller_insists() {
    let scene = Payroll::evm(Anvil::start(), Signing::Local, "");
    let [ann, bob, eve] = [(); 3].map(|()| scene.payee());
    scene.shell.json(&scene.as_owner(&format!("contacts add 'Bob Müller' {bob}")));
    let list = format!("to,amount,asset\n{ann},1.5,native\n{ann},2,USDX\n{bob},0.25,ETH\n");
    assert!(mentions(&scene.refused(&list, "--yes", 2), "has no references"));
    assert_eq!(scene.refused(&list, "--name march", 4)["code"], "not_approved");

    let mut terminal = scene.shell.terminal("NO_COLOR=1 lockgate pay list.csv --name march");
    terminal.answer("Commit and sign them all? [y/N]", "y");
    assert_in_order(
        &terminal.ends_with(0),
        &[
            "Pay 3 rows: 1.75 ETH and 2 USDX",
            &format!("Line 4 0.25 ETH to {bob} (Bob Müller)"),
            "Total 1.75 ETH",
            "for 3 transactions Balance 100 ETH, which covers it",
            &format!("token {} (listed as USDX)", scene.peer.token()),
            "Paid 3 rows",
        ],
    );

    // As Excel saves it in Germany, sorted anew, with a name for an address and an address for a name.
    let (lower, token) = (ann.to_lowercase(), scene.peer.token());
    let saved = format!(
        "Löhne März;;;\r\n;;;\r\nTeam;Recipient;AMOUNT;Token\r\nx;bob müller;0,25;native\r\n;;;\r\nx;{lower};2,00;{token}\r\nx;{ann};1,50;eth\r\n"
    );
    let in_1252 = Vec::from_iter(saved.chars().map(|letter| u8::try_from(letter).unwrap()));
    for bytes in [in_1252, in_utf16(&saved.replace("\r\n", "\n").replace(';', "\t"))] {
        assert_eq!(scene.pay(bytes, "--name ' March'"), json!({ "paid_before": 3 }));
    }
    assert_in_order(
        &scene.shell.run("lockgate pay list.csv --name march").ok(),
        &["NOTHING WAS SENT"],
    );

    // A paid row's amount, asset or payee is corrected, or it is given a reference.
    for (edited, line, cause) in [
        (list.replace(",1.5,", ",1.6,"), 2, "no row matches now: 1.5 of native"),
        (list.replace("0.25,ETH", "0.25,USDX"), 4, "no row matches now"),
        (list.replace(&bob, &eve), 4, "of the same amount"),
        (list.replacen(&ann, &eve, 1), 2, "of the same amount"),
        (
            list.replace("asset", "asset,reference").replace("ETH", "ETH,inv-1"),
            4,
            "no row matches now",
        ),
    ] {
        assert_faults(&scene.refused(&edited, "--name march --yes", 3), &[(line, cause)]);
    }
    assert_eq!(scene.transactions(), 3);

    // Rows are added, one of them equal to a paid one, and one is taken out.
    let longer = format!(
        "to,amount,asset\n{ann},1,native\n{eve},3,native\n{ann},1.5,native\n{ann},2,USDX\n{ann},1.5,native"
    );
    assert_eq!(scene.pay(&longer, "--name march"), json!({ "paid": 3, "paid_before": 2 }));
    for (to, asset, amount) in [
        (&ann, "native", "4"),
        (&ann, "USDX", "2"),
        (&bob, "native", "0.25"),
        (&eve, "native", "3"),
    ] {
        scene.assert_holds(to, asset, amount);
    }

    // The name is mistyped, the rows get references, or a sort takes the header along.
    let only_bob = format!("to,amount,reference\n{bob},0.25,");
    for (list, name) in [(only_bob.clone(), "--name marhc"), (only_bob + "inv-1", "")] {
        assert_faults(
            &scene.refused(&list, &format!("{name} --yes"), 3),
            &[(2, "the same was paid")],
        );
    }
    let sorted = format!("bob müller,1\nto,amount\n{eve},1");
    assert_faults(&scene.refused(&sorted, "--name may --yes", 2), &[(1, "above the header")]);

    scene.shell.save("list.csv", &list);
    let april = scene.shell.run("lockgate pay list.csv --name april --again --yes");
    assert_in_order(&april.stderr, &["Line 4: the same was paid", "march/"]);
    april.ok();
    scene.assert_holds(&bob, "native", "0.5");
}

#[test]
fn a_reference_is_paid_whoever_paid_it_and_is_a_conflict_if_that_was_another_payment() {
    let scene = Payroll::evm(Anvil::start(), Signing::Local, "");
    let [ann, bob] = [(); 2].map(|()| scene.payee());
    let explicit =
        json!({ "actions": [{ "to": ann, "value": ether(1).to_string() }], "reference": "inv-1" });
    scene.shell.json(&format!("lockgate run '{explicit}' --yes"));

    for row in [format!("{bob},1,native"), format!("{ann},1.1,native"), format!("{ann},1,USDX")] {
        let list = format!("to,amount,asset,ref\n{bob},5,native,inv-2\n{row},inv-1");
        assert_faults(
            &scene.refused(&list, "--yes", 3),
            &[(3, "belongs to another payment: 1 of native")],
        );
    }
    let list = format!("to,amount,ref\n{ann},1,inv-1\n{bob},5,inv-2");
    assert_faults(&scene.refused(&format!("{list}\nTotal,6,"), "--yes", 2), &[(4, "no payment")]);
    // A key that will not sign gives its Action back, so the reference is free again.
    scene.shell.save("list.csv", &list);
    assert_eq!(
        scene.shell.refused("lockgate pay list.csv --yes --max-fee 0.000000001", 10)["code"],
        "fee_too_high"
    );
    assert_eq!(scene.results()[1]["status"], "unpaid");
    assert_eq!(scene.pay(&list, ""), json!({ "paid": 1, "paid_before": 1 }));
    let accented = format!("to,amount,ref\n{bob},5,Müller-1");
    scene.shell.save("list.csv", &accented);
    let ran = scene.shell.run("lockgate pay list.csv --yes");
    assert_in_order(&ran.stderr, &["Line 2 repeats a payment of", "inv-2"]);
    ran.ok();
    for (respelt, options) in [
        (accented.replace('ü', "Ÿ"), "--yes"),
        (accented.replace('ü', "Ã¼"), "--yes"),
        (accented.replace(",5,Mü", ",5.5,MŸ"), "--yes"),
        (list.replace("inv-2", "INV2"), "--again --yes"),
    ] {
        let error = scene.refused(&respelt, options, 3);
        assert!(mentions(&error, "Spell its reference as it was"), "{error}");
    }
    for month in ["июнь", "июль"] {
        assert_eq!(
            scene.pay(format!("to,amount,ref\n{bob},1,зарплата-{month}"), ""),
            json!({ "paid": 1 })
        );
    }
    let from_1251 = format!("to,amount,ref\n{bob},1,çàðïëàòà-èþíü");
    assert!(mentions(&scene.refused(&from_1251, "--yes", 3), "another encoding"));
    scene.assert_holds(&ann, "native", "1");
    scene.assert_holds(&bob, "native", "12");
}

#[test]
fn on_solana_memos_land_and_a_row_that_would_fail_its_transaction_is_named() {
    let scene = Payroll::svm(Signing::Local);
    let Peer::Svm(node, token) = &scene.peer else { unreachable!() };
    let [ann, bob, eve] = [(); 3].map(|()| scene.payee());
    let list = format!("to,amount,asset,memo\n{ann},1,SOL,=1+1 März\n{bob},2,USDX,007\n");
    let account = token.account(scene.me.parse().unwrap());
    let bad = format!("{list}{eve},0.000001,SOL,\n{account},1,USDX,\n{},1,SOL,", fresh_address());
    let error = scene.refused(&bad, "--name march --yes", 2);
    assert_faults(&error, &[(4, "rent"), (5, "is a token account"), (6, "another chain family")]);

    assert_eq!((scene.pay(&list, "--name march"), scene.transactions()), (json!({ "paid": 2 }), 1));
    let results = scene.results();
    assert_eq!([&results[0]["memo"], &results[1]["memo"]], ["'=1+1 März", "'007"]);
    let logs = node.receipt(&results[0]["transaction"])["logMessages"].take();
    assert!(mentions(&logs, "=1+1 März") && mentions(&logs, "007"), "{logs:#}");
    assert_eq!(scene.pay(list.replace("007", "008"), "--name march"), json!({ "paid_before": 2 }));
    assert_eq!(scene.results()[1]["memo"], "'007");
    scene.assert_holds(&ann, "native", "1");
    scene.assert_holds(&bob, "USDX", "2");
}

#[test]
fn a_token_that_takes_a_fee_shows_what_arrives_and_its_rows_count_as_paid() {
    let scene = Payroll::svm(Signing::Local);
    let Peer::Svm(node, _) = &scene.peer else { unreachable!() };
    let coin =
        Token::issue(node, scene.me.parse().unwrap(), 9_000_000, Some(Extension::FeeInBps(100)));
    let [ann, bob] = [(); 2].map(|()| scene.payee());
    let (list, options) =
        (format!("to,amount\n{ann},1\n{bob},2"), format!("--name march --asset {}", coin.mint));
    scene.shell.save("list.csv", &list);

    let ran = scene.shell.run(&format!("lockgate pay list.csv --yes {options}"));
    assert_in_order(
        &ran.stderr,
        &[&ann, "0.99", "arrives", &bob, "1.98", "arrives", "transfer_fee"],
    );
    ran.ok();
    assert_eq!(scene.pay(&list, &options), json!({ "paid_before": 2 }));
    assert_eq!([ann, bob].map(|to| coin.balance(node, to.parse().unwrap())), [990_000, 1_980_000]);
}

#[test]
fn a_retyped_name_or_a_reference_that_lost_its_letters_is_noticed_days_later() {
    let scene = Payroll::evm(Anvil::start(), Signing::Local, "");
    let bob = scene.payee();
    let list = format!("to,amount,ref\n{bob},5,\n{bob},1,INV2027年3月");
    assert_eq!(scene.pay(&list, "--name pay-2027-03"), json!({ "paid": 2 }));

    let later = "faketime -f +2d lockgate pay list.csv --yes --name";
    let error = scene.shell.refused(&format!("{later} pay_2027_03"), 3);
    assert_faults(&error, &[(2, "another name")]);
    scene.shell.save("list.csv", list.replace(['年', '月'], "?"));
    let error = scene.shell.refused(&format!("{later} pay-2027-03"), 3);
    assert_faults(&error, &[(3, "another encoding")]);
    scene.shell.save("list.csv", format!("to,amount,ref\n{bob},2,A-7?03\n{bob},3,Аванс №12"));
    scene.shell.run("lockgate pay list.csv --yes").ok();
    scene.shell.save("list.csv", format!("to,amount,ref\n{bob},2,A-7-03\n{bob},4,Зарплата №12"));
    let error = scene.shell.refused("faketime -f +2d lockgate pay list.csv --yes", 3);
    assert_faults(&error, &[(2, "Spell its reference as it was")]);
    scene.assert_holds(&bob, "native", "11");
}
