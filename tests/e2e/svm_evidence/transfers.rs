//! SOL and SPL tokens: principal, rent and fee apart.

use super::*;

#[test]
fn a_sol_transfer_is_exact() {
    let svm = Svm::serve("");
    for lane in LANES {
        let payee = fresh_key();
        let build = lane.build(&svm, &[native::transfer(svm.me(), payee, SOL)]);
        svm.send_and_compare(&build);

        let change = json!({
            "account": svm.me().to_string(), "asset": "native", "amount": SOL.to_string(),
            "direction": "out", "standard": "native", "symbol": "SOL", "decimals": 9,
            "counterparty": payee.to_string(), "cluster": "localnet", "step": 1,
        });
        assert_eq!(build["simulation"]["balanceChanges"], json!([change]));
        assert_eq!((fees(&build), engine(&build)), (vec![("network", 5000)], "litesvm"));
        assert!(build["report"].get("rent").is_none());
        assert_no_findings(&build);
    }
}

#[test]
fn a_token_transfer_that_opens_the_recipients_account_shows_the_rent_apart() {
    let svm = Svm::serve("");
    let (me, coin) = (svm.me(), Token::issue(&svm.node, svm.me(), 5000, None));
    for lane in LANES {
        let payee = fresh_key();
        let build = lane.build(&svm, &[coin.open(me, payee), coin.transfer(me, payee, 1000)]);
        svm.send_and_compare(&build);

        let (opened, rent) = (coin.account(payee), svm.node.balance(coin.account(payee)));
        let deposit = json!({ "account": opened.to_string(), "amount": rent.to_string(), "closer": payee.to_string(), "step": 1 });
        assert_eq!(build["report"]["rent"], json!([deposit]));
        assert_eq!(gain(&build, me, "native"), -i128::from(rent));
        assert_eq!(gain(&build, opened, "native"), 0);
        assert_eq!([me, payee].map(|owner| gain(&build, owner, coin.mint)), [-1000, 1000]);
        let sent = &build["simulation"]["balanceChanges"][1];
        assert_eq!(sent["counterparty"], payee.to_string());
        assert_eq!(sent["decimals"], token::DECIMALS);
        assert_no_findings(&build);
    }
}

#[test]
fn transfers_through_a_lookup_table_are_exact() {
    let svm = Svm::serve("");
    let (me, coin) = (svm.me(), Token::issue(&svm.node, svm.me(), 5000, None));
    for lane in LANES {
        let payee = fresh_key();
        let listed = [payee, coin.mint, coin.account(me), coin.account(payee)];
        let table = native::set_table(&svm.node, fresh_key(), &listed);
        let sol = native::transfer(me, payee, SOL);
        let instructions = [sol, coin.open(me, payee), coin.transfer(me, payee, 1000)];
        let body = match lane {
            Lane::Instructions => instruction_lane(&[&instructions])
                .with("/instructions/0/address_lookup_tables", [table.key.to_string()]),
            Lane::Complete => {
                complete_lane(&compile(me, &instructions, &[table], svm.node.blockhash()))
            }
        };

        let build = svm.api.build(&body).ok();
        svm.send_and_compare(&build);

        let leg = &svm.api.commit_one(&build)["request"]["transactions"][0];
        let message = from_base64(leg["unsigned_transaction_base64"].text()).message;
        assert!(listed.iter().all(|key| !message.static_account_keys().contains(key)));
        assert_eq!(gain(&build, payee, "native"), SOL.into());
        assert_eq!(coin.balance(&svm.node, payee), 1000);
    }
}

#[test]
fn a_transfer_through_another_program_is_seen_like_any_other() {
    let svm = Svm::serve("");
    let (shop, me) = (Forwarder::deploy(&svm.node), svm.me());
    let goods = Token::issue(&svm.node, shop.vault, 5000, None);
    let delivery = goods.transfer(shop.vault, me, 70);

    let build = svm.build(&[
        goods.open(me, me),
        shop.forward(&native::transfer(me, shop.vault, SOL)),
        shop.forward_stored(&svm.node, fresh_key(), &delivery),
    ]);
    svm.send_and_compare(&build);

    assert_eq!(gain(&build, me, goods.mint), 70);
    assert_eq!(gain(&build, shop.vault, "native"), SOL.into());
    assert_no_findings(&build);
}

#[test]
fn transactions_run_in_order_on_shared_state() {
    let svm = Svm::serve("");
    let (me, payee) = (svm.me(), fresh_key());
    let coin = Token::issue(&svm.node, me, 5000, None);
    let (open, pay) = ([coin.open(me, payee)], [coin.transfer(me, payee, 1000)]);

    let reversed = svm.api.build(&instruction_lane(&[&pay, &open])).ok();
    assert!(failure_reason(&reversed).contains(&coin.program.to_string()));
    assert_eq!(reversed["report"]["steps"].items().len(), 1);
    svm.api.commit(&reversed).refused("simulation_failed");

    let build = svm.api.build(&instruction_lane(&[&open, &pay, &pay])).ok();
    svm.send_and_compare(&build);
    assert_eq!(coin.balance(&svm.node, payee), 2000);
}

#[test]
fn a_failure_is_told_in_the_programs_own_words() {
    let svm = Svm::serve("");
    let (me, coin) = (svm.me(), Token::issue(&svm.node, svm.me(), 5, None));
    let too_much = [
        (native::transfer(me, fresh_key(), 101 * SOL), "insufficient lamports"),
        (coin.transfer(me, me, 6), "insufficient funds"),
    ];
    for (instruction, words) in too_much {
        let build = svm.build(&[pay_someone(&svm), instruction]);
        let reason = failure_reason(&build);
        assert!(reason.starts_with("instruction 2 ") && reason.contains(words), "{reason}");
        assert_eq!(build["simulation"]["balanceChanges"], json!([]));
    }
}

#[test]
fn a_transfer_that_leaves_an_account_below_rent_fails_and_names_it() {
    let svm = Svm::serve("");
    let (me, payee) = (svm.me(), fresh_key());
    for (lamports, short) in [(svm.node.rent(0) - 1, payee), (100 * SOL - 5001, me)] {
        let transfer = [native::transfer(me, payee, lamports)];
        let build = svm.build(&transfer);
        let reason = failure_reason(&build);
        assert!(reason.contains("rent") && reason.contains(&short.to_string()), "{reason}");

        let bytes = to_base64(&sign(unsigned(&svm, &transfer), &svm.wallet.key));
        let verdict = svm.node.rpc("simulateTransaction", json!([bytes, { "encoding": "base64" }]));
        assert!(mentions(&verdict["value"]["err"], "InsufficientFundsForRent"), "{verdict}");
    }
    svm.send_and_compare(&svm.build(&[native::transfer(me, payee, 100 * SOL - 5000)]));
}

#[test]
fn sol_sent_to_a_token_account_is_critical() {
    let svm = Svm::serve("");
    let holder = fresh_key();
    let coin = Token::issue(&svm.node, holder, 5, None);
    let build = svm.build(&[native::transfer(svm.me(), coin.account(holder), SOL)]);
    assert_critical(&build, "recipient_is_token");
}
