//! Rent falls, and accounts keep the deposit that they were opened with. The token program is the real p-token.

use super::*;

const WSOL: Token = Token::WRAPPED_SOL;

struct Scene {
    svm: Svm,
    /// Has a wrapped-SOL account, as a swap's pool does.
    pool: Key,
    /// What the wallet's token accounts hold beyond the present rent.
    surplus: u64,
    coin: Token,
}

/// The wallet has an empty account of wrapped SOL and one of a coin, from before rent fell to 5,080 a byte.
fn scene() -> Scene {
    let (svm, pool) = (Svm::serve(""), fresh_key());
    let (me, node) = (svm.me(), &svm.node);
    let coin = Token::issue(node, me, 0, None);
    svm.wallet.send(node, &[WSOL.open(me, me), WSOL.open(me, pool)], &[]);
    native::set_rent(node, 5080);
    assert_eq!((node.balance(WSOL.account(me)), node.rent(165)), (2_039_280, 1_488_440));
    let surplus = node.balance(WSOL.account(me)) - node.rent(165);
    Scene { svm, pool, surplus, coin }
}

impl Scene {
    /// Wraps some SOL and pays the pool in wrapped SOL.
    fn swap(&self, wrapped: u64, spent: u64) -> Vec<Instruction> {
        let me = self.svm.me();
        [token::wrap(me, wrapped), vec![WSOL.transfer(me, self.pool, spent)]].concat()
    }
}

#[test]
fn wrapping_spending_and_closing_an_older_account_is_quiet_at_any_amount() {
    let scene @ Scene { svm, .. } = &scene();
    let (me, deposit) = (svm.me(), svm.node.balance(WSOL.account(svm.me())));
    let swap = |amount| svm.build(&[scene.swap(amount, amount), vec![WSOL.close(me, me)]].concat());

    for amount in [1, deposit / 2, deposit, deposit + 1, 3 * deposit / 2] {
        let build = swap(amount);
        assert_passed(&build);
        assert_no_findings(&build);
    }
    let build = swap(SOL);
    svm.send_and_compare(&build);
    assert_no_findings(&build);
    assert_eq!(gain(&build, me, "native"), i128::from(deposit) - i128::from(SOL));
    assert_eq!(gain(&build, me, WSOL.mint), 0);
}

#[test]
fn rent_that_a_sync_turns_into_wrapped_sol_is_quiet_and_lands_as_simulated() {
    let scene @ Scene { svm, surplus, .. } = &scene();
    let build = svm.build(&scene.swap(SOL, SOL));
    assert_no_findings(&build);

    let action = svm.api.commit_one(&build);
    svm.api.report(&action, &submitted(&svm.send(&action))).ok();

    let outcome = svm.api.wait_for(&action, "completed")["outcome"].take();
    assert_eq!(outcome["verdict"], "as_simulated", "{outcome:#}");
    assert_eq!(WSOL.balance(&svm.node, svm.me()), *surplus);
    assert_eq!(gain(&build, svm.me(), WSOL.mint), i128::from(*surplus));
}

#[test]
fn paying_while_closing_an_older_account_is_quiet_also_through_a_program() {
    let Scene { svm, coin, .. } = &scene();
    let (me, deposit) = (svm.me(), svm.node.balance(coin.account(svm.me())));
    let pay = |amount| native::transfer(me, fresh_key(), amount);
    let (close, forwarder) = (coin.close(me, me), Forwarder::deploy(&svm.node));

    let builds = [
        svm.build(&[pay(deposit), close.clone()]),
        svm.build(&[pay(SOL), forwarder.forward(&close)]),
        svm.build(&[pay(SOL), close]),
    ];
    builds.iter().for_each(assert_passed);
    builds.iter().for_each(assert_no_findings);
    svm.send_and_compare(&builds[2]);
}

#[test]
fn rent_and_its_surplus_that_go_to_someone_else_stay_critical() {
    let scene @ Scene { svm, coin, surplus, .. } = &scene();
    let (me, thief) = (svm.me(), SvmWallet::funded(&svm.node).address);
    let (stake, forwarder) =
        (native::open_stake(&svm.node, &svm.wallet), Forwarder::deploy(&svm.node));
    let deposit = svm.node.balance(coin.account(me));
    let assert_leaves = |instructions: &[Instruction], lamports: u64| {
        let build = svm.build(instructions);
        assert_critical(&build, "controlled_funds_leave");
        let shown = format!("{} SOL leaves", lamports as f64 / SOL as f64);
        assert!(mentions(&build["simulation"]["warnings"], shown), "{:#}", build["report"]);
    };

    assert_leaves(&[coin.close(me, thief)], deposit);
    assert_leaves(&[forwarder.forward(&coin.close(me, thief))], deposit);
    assert_leaves(&[pay_someone(svm), coin.close(me, thief)], deposit);
    assert_leaves(&[scene.swap(SOL, SOL), vec![WSOL.close(me, thief)]].concat(), deposit);
    assert_leaves(&scene.swap(0, *surplus), *surplus);
    assert_leaves(
        &[coin.close(me, me), native::withdraw_stake(stake, me, thief, deposit)],
        deposit,
    );

    // SOL that was sent to a token account by mistake goes with it.
    svm.node.set_balance(coin.account(me), deposit + SOL);
    let payment = native::transfer(me, fresh_key(), 5 * SOL);
    assert_leaves(&[payment, forwarder.forward(&coin.close(me, thief))], deposit + SOL);
}

#[test]
fn an_account_that_is_opened_with_the_older_deposit_has_only_been_paid_rent() {
    let Scene { svm, coin, .. } = &scene();
    let (me, payee, deposit) = (svm.me(), fresh_key(), svm.node.balance(coin.account(svm.me())));

    let build =
        svm.build(&[native::transfer(me, coin.account(payee), deposit), coin.open(me, payee)]);
    svm.send_and_compare(&build);

    assert_no_findings(&build);
    let rent = build["report"]["rent"][0]["amount"].amount();
    assert_eq!(rent, svm.node.balance(coin.account(payee)));
}

#[test]
fn a_payment_to_an_account_that_grows_is_rent_only_for_the_new_bytes() {
    let Scene { svm, .. } = &scene();
    let (me, table, paid) = (svm.me(), fresh_key(), SOL / 100);
    native::set_table(&svm.node, table, &[(); 250].map(|()| fresh_key()));
    let mut data = svm.node.data(table);
    data.splice(21..54, [1].into_iter().chain(me.to_bytes()));
    svm.node.set_account(table, native::TABLES, &data);
    svm.node.set_balance(table, svm.node.rent(data.len()));
    let extend = native::extend_table(table, me, fresh_key());

    let build = svm.build(&[native::transfer(me, table, paid), extend]);
    svm.send_and_compare(&build);

    assert_eq!(svm.node.data(table).len(), data.len() + 32);
    assert_eq!(build["report"]["rent"][0]["amount"].amount(), U256::from(32 * 6960));
}
