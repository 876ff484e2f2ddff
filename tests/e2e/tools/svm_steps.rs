//! Transfers, and steps that pass through.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::*;
use crate::harness::solana::{token::Extension, *};

#[test]
fn a_transfer_lands_and_opens_the_token_account_only_once() {
    let svm = Svm::serve("");
    let (node, me, payee) = (&svm.node, svm.me(), fresh_key());
    let payment = json!({ "to": payee.to_string(), "amount": "1.5" });
    let land = |arguments: Value| {
        let answer = invoke(&svm.api, "svm_transfer", arguments).ok();
        let action = svm.api.commit_one(&answer["build"]);
        svm.api.report(&action, &submitted(&svm.send(&action))).ok();
        svm.api.wait_for(&action, "completed");
        (answer["creates_token_account"] == true, answer["build"]["actions"].items().len())
    };

    assert_eq!(land(payment.clone()), (false, 1));
    assert_eq!(node.balance(payee), 3 * SOL / 2);
    for (extension, arrives) in [(None, 1_500_000), (Some(Extension::FeeInBps(100)), 1_485_000)] {
        let coin = Token::issue(node, me, 9_000_000, extension);
        // Anyone can put lamports where the account will be.
        node.set_balance(coin.account(payee), node.rent(0));
        let payment = payment.with("/mint", coin.mint.to_string());
        assert_eq!([land(payment.clone()), land(payment)], [(true, 2), (false, 1)]);
        assert_eq!([coin.balance(node, me), coin.balance(node, payee)], [6_000_000, 2 * arrives]);
    }
}

#[test]
fn as_many_transfers_as_the_refusal_says_fit_land_in_one_transaction() {
    let svm = Svm::serve("");
    let (node, me) = (&svm.node, svm.me());
    let coin = Token::issue(node, me, 90_000_000, Some(Extension::Symbol("PAY")));
    let invoke =
        |transfers: &[Value]| invoke(&svm.api, "svm_transfers", json!({ "transfers": transfers }));

    // SOL, SOL with memos, and a token whose accounts are new, or hold lamports and so take longer to open.
    for (case, least) in [(0, 20), (1, 12), (2, 8), (3, 7)] {
        let payees = [(); 30].map(|()| fresh_key());
        let transfers = payees.map(|to| {
            let transfer =
                json!({ "to": to.to_string(), "amount": "1.5", "reference": format!("for {to}") });
            match case {
                0 => transfer,
                1 => transfer.with("/memo", format!("Grüße {}", &to.to_string()[..8])),
                _ => transfer.with("/mint", coin.mint.to_string()),
            }
        });
        for to in payees.iter().filter(|_| case == 3) {
            node.set_balance(coin.account(*to), node.rent(0));
        }
        let fit = invoke(&transfers).refused("too_large")["details"]["fit"].integer() as usize;
        assert!(fit >= least, "{fit} of case {case}");
        assert_eq!(invoke(&transfers[..=fit]).refused("too_large")["details"]["fit"], fit);

        let action = svm.api.commit_one(&invoke(&transfers[..fit]).ok()["build"]);
        let sent = svm.send(&action);
        svm.api.report(&action, &submitted(&sent)).ok();
        let done = svm.api.wait_for(&action, "completed");
        assert_eq!((sent.len(), done["references"].items().len()), (1, fit));
        let logs = node.receipt(&sent[0])["logMessages"].take();
        for (to, transfer) in payees.iter().zip(&transfers).take(fit) {
            let expected = if case < 2 { [3 * SOL / 2, 0] } else { [0, 1_500_000] };
            assert_eq!([node.balance(*to), coin.balance(node, *to)], expected);
            assert!(transfer["memo"].as_str().is_none_or(|memo| mentions(&logs, memo)), "{logs:#}");
        }
        invoke(&transfers[fit - 1..=fit]).refused("duplicate_reference");
    }

    let transfer = json!({ "to": fresh_key().to_string(), "amount": "1" });
    let to_a_mint = transfer.with("/to", coin.mint.to_string());
    assert_refused(invoke(&[transfer.clone(), to_a_mint]), "transfers[1].to", "is a token's mint");
    assert_refused(invoke(&[transfer.clone(), transfer]), "transfers[1].to", "is paid twice");
    assert_refused(invoke(&[]), "transfers", "is empty");
}

#[test]
fn a_transfer_that_would_go_astray_is_refused_with_the_cause() {
    let svm = Svm::serve("");
    let (node, me) = (&svm.node, svm.me());
    let coin = Token::issue(node, me, 9_000_000, None);
    let (robbed, thief) = (SvmWallet::funded(node), fresh_key());
    let victim = robbed.address;
    robbed.send(node, &[coin.open(victim, victim), coin.hand_over(victim, thief)], &[]);
    let mint_with = |extension| Token::issue(node, me, 9_000_000, Some(extension)).mint.to_string();
    let payment =
        json!({ "to": fresh_key().to_string(), "amount": "1.5", "mint": coin.mint.to_string() });

    for (field, value, cause) in [
        ("to", coin.account(me).to_string(), format!("to pay its owner, give {me}").as_str()),
        ("to", coin.mint.to_string(), "is a token's mint"),
        ("to", coin.program.to_string(), "is a program"),
        ("to", victim.to_string(), format!("handed to {thief}").as_str()),
        ("mint", coin.account(me).to_string(), "not a token's mint"),
        ("mint", String::new(), "not an address"),
        ("mint", mint_with(Extension::Hook(fresh_key())), "transfer hook"),
        ("memo", "é".repeat(129), "258 bytes"),
        ("amount", "0.0000001".into(), "which has 6"),
        ("amount", "18446744073709.551616".into(), "64 bits"),
    ] {
        assert_refused(
            invoke(&svm.api, "svm_transfer", payment.with(&format!("/{field}"), value)),
            field,
            cause,
        );
    }
}

#[test]
fn a_step_is_what_staging_the_same_arguments_gives() {
    let svm = Svm::serve("");
    let (api, payment) = (&svm.api, [native::transfer(svm.me(), fresh_key(), SOL)]);
    let transaction = compile(svm.me(), &payment, &[], svm.node.blockhash());
    let (listed, complete) = (instruction_lane(&[&payment]), complete_lane(&transaction));
    let message = json!({ "message_base64": "U2lnbiBpbg==", "description": "Sign in", "kind": "login", "domain": {} });
    let payload = json!({ "kind": "svm_message", "message_base64": "U2lnbiBpbg==" });
    let signed = json!({ "message": { "payload": payload, "description": "Sign in" } });
    let disguised = BASE64_STANDARD.encode(transaction.message.serialize());

    for (tool, arguments, body, (pointer, field, value, cause)) in [
        (
            "svm_stage_ix",
            &listed["instructions"][0],
            &listed,
            (
                "/instructions/0/program_id",
                "instructions[0].program_id",
                "System",
                "not an address",
            ),
        ),
        ("svm_stage_tx", &complete["transaction"], &complete, ("/tx", "tx", "AAAA", "transaction")),
        (
            "svm_commit_message",
            &message,
            &signed,
            ("/message_base64", "message_base64", &disguised, "read as a transaction"),
        ),
    ] {
        let built = build(api, tool, &arguments.with("/cluster", "localnet"));
        assert_eq!(built["actions"], api.stage(body).ok()["actions"]);
        assert_passed(&built);
        assert_refused(invoke(api, tool, arguments.with(pointer, value)), field, cause);
    }
}
