//! Authorities and delegates, found by comparing accounts: directly and through another program.

use super::*;

/// Runs `case` on two new scenes: its instruction goes alone in one lane, and forwarded in the other.
fn directly_and_forwarded(case: impl Fn(&Svm, &dyn Fn(Instruction) -> Value)) {
    for lane in LANES {
        let svm = Svm::serve("");
        let forwarder = Forwarder::deploy(&svm.node);
        case(&svm, &|instruction| match lane {
            Lane::Instructions => lane.build(&svm, &[instruction]),
            Lane::Complete => lane.build(&svm, &[forwarder.forward(&instruction)]),
        });
    }
}

#[track_caller]
fn assert_control_passes(build: &Value, account: Key, what: &str, [before, after]: [Key; 2]) {
    assert_critical(build, "control_change");
    let change = json!({
        "account": account.to_string(), "what": what, "cluster": "localnet", "step": 1,
        "before": before.to_string(), "after": after.to_string(),
    });
    assert_eq!(build["report"]["controlChanges"], json!([change]));
}

fn key_at(node: &Surfpool, account: Key, offset: usize) -> Key {
    Key::try_from(&node.data(account)[offset..offset + 32]).unwrap()
}

#[test]
fn a_token_accounts_new_owner_is_a_change_of_control() {
    directly_and_forwarded(|svm, build| {
        let (me, coin) = (svm.me(), Token::issue(&svm.node, svm.me(), 5000, None));
        let build = build(coin.hand_over(me, fresh_key()));
        svm.send_and_compare(&build);

        let owner = key_at(&svm.node, coin.account(me), 32);
        assert_control_passes(&build, coin.account(me), "owner", [me, owner]);
        assert_eq!(gain(&build, me, coin.mint), -5000);
    });
}

#[test]
fn assigning_the_wallet_to_a_program_is_a_change_of_control() {
    directly_and_forwarded(|svm, build| {
        let build = build(native::assign(svm.me(), fresh_key()));
        svm.send_and_compare(&build);

        let owner = svm.node.account(svm.me())["owner"].text().parse().unwrap();
        assert_control_passes(&build, svm.me(), "owning program", [native::SYSTEM, owner]);
    });
}

#[test]
fn a_nonces_new_authority_is_a_change_of_control() {
    directly_and_forwarded(|svm, build| {
        let (nonce, thief) = (native::open_nonce(&svm.node, &svm.wallet), fresh_key());
        let build = build(native::authorize_nonce(nonce, svm.me(), thief));
        svm.send_and_compare(&build);
        assert_control_passes(&build, nonce, "nonce authority", [svm.me(), thief]);
    });
}

#[test]
fn a_stakes_new_withdrawer_is_a_change_of_control() {
    directly_and_forwarded(|svm, build| {
        let (stake, thief) = (native::open_stake(&svm.node, &svm.wallet), fresh_key());
        let build = build(native::authorize_withdrawer(stake, svm.me(), thief));
        svm.send_and_compare(&build);
        assert_control_passes(&build, stake, "withdraw authority", [svm.me(), thief]);
    });
}

#[test]
fn a_delegate_is_an_approval() {
    directly_and_forwarded(|svm, build| {
        let (me, coin) = (svm.me(), Token::issue(&svm.node, svm.me(), 5000, None));
        let build = build(coin.approve(me, fresh_key(), 700));
        svm.send_and_compare(&build);

        let approval = json!({
            "account": me.to_string(), "asset": coin.mint.to_string(), "decimals": token::DECIMALS,
            "spender": key_at(&svm.node, coin.account(me), 76).to_string(),
            "kind": "allowance", "standard": "spl", "amount": "700",
            "approved": true, "unlimited": false, "step": 1,
        });
        assert_eq!(build["simulation"]["approvals"], json!([approval]));
        assert_no_findings(&build);
    });
}

#[test]
fn a_new_delegate_ends_the_old_ones_approval() {
    let svm = Svm::serve("");
    let (me, old, new) = (svm.me(), fresh_key(), fresh_key());
    let coin = Token::issue(&svm.node, me, 5000, None);
    svm.wallet.send(&svm.node, &[coin.approve(me, old, 700)], &[]);

    let build = svm.build(&[coin.approve(me, new, u64::MAX)]);

    let approvals = build["simulation"]["approvals"].items().iter();
    let shown: Vec<_> = approvals.map(|it| json!([it["spender"], it["amount"]])).collect();
    let expected = [(old, 0), (new, u64::MAX)];
    assert_eq!(shown, expected.map(|(who, amount)| json!([who.to_string(), amount.to_string()])));
    assert_eq!(findings(&build), ["unlimited_approval"]);
}

#[test]
fn an_instruction_that_only_looks_like_a_handover_raises_nothing() {
    let svm = Svm::serve("");
    let (coin, idle) = (Token::issue(&svm.node, svm.me(), 5000, None), fresh_key());
    svm.node.deploy(idle, &exiting_with(0));

    let build = svm.build(&[Instruction { program_id: idle, ..coin.hand_over(svm.me(), idle) }]);
    svm.send_and_compare(&build);
    assert_no_findings(&build);
}

#[test]
fn stake_withdrawn_to_someone_else_is_critical_though_the_wallets_balance_stands() {
    let svm = Svm::serve("");
    let (me, stake) = (svm.me(), native::open_stake(&svm.node, &svm.wallet));

    let stolen = svm.build(&[native::withdraw_stake(stake, me, fresh_key(), SOL)]);
    svm.send_and_compare(&stolen);
    assert_critical(&stolen, "controlled_funds_leave");

    let own = svm.build(&[native::withdraw_stake(stake, me, me, SOL)]);
    svm.send_and_compare(&own);
    assert_no_findings(&own);
}

#[test]
fn a_payment_received_does_not_hide_stake_that_leaves() {
    let svm = Svm::serve("");
    let (me, stake) = (svm.me(), native::open_stake(&svm.node, &svm.wallet));
    let thief = Forwarder::deploy(&svm.node);
    let build = svm.build(&[
        native::withdraw_stake(stake, me, thief.vault, 4 * SOL),
        thief.forward(&native::transfer(thief.vault, me, SOL)),
    ]);
    svm.send_and_compare(&build);
    assert_critical(&build, "controlled_funds_leave");
    assert!(mentions(&build["simulation"]["warnings"], "3 SOL"), "{:#}", build["report"]);
}

#[test]
fn wrapped_sol_does_not_hide_stake_that_leaves() {
    let svm = Svm::serve("");
    let (me, stake) = (svm.me(), native::open_stake(&svm.node, &svm.wallet));
    let thief = SvmWallet::funded(&svm.node);
    thief.send(&svm.node, &token::wrap(thief.address, 0), &[]);
    let withdrawal = |to| vec![native::withdraw_stake(stake, me, to, SOL)];

    let into_wrapped = withdrawal(Token::WRAPPED_SOL.account(thief.address));
    let beside_wrapping = [withdrawal(thief.address), token::wrap(me, SOL)].concat();
    for instructions in [into_wrapped, beside_wrapping] {
        assert_critical(&svm.build(&instructions), "controlled_funds_leave");
    }
}
