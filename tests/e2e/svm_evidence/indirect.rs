//! Losses that no balance of the wallet shows, and ways to hide them.

use super::*;

const LOADER: Key = Key::from_str_const("BPFLoaderUpgradeab1e11111111111111111111111");

#[test]
fn a_new_stake_under_a_strangers_authority_or_a_lockup_is_a_change_of_control() {
    let svm = Svm::serve("");
    let me = svm.me();
    let build = |withdrawer, locked_until| {
        let build = svm.build(&[native::initialize_stake(
            &svm.node,
            fresh_key(),
            me,
            withdrawer,
            locked_until,
        )]);
        svm.send_and_compare(&build);
        build
    };
    assert_no_findings(&build(me, 0));
    assert_critical(&build(fresh_key(), 0), "control_change");
    assert_critical(&build(me, i64::MAX), "control_change");
}

#[test]
fn a_payment_does_not_hide_a_buffer_that_is_closed_to_someone_else() {
    let (svm, buffer) = (Svm::serve(""), fresh_key());
    let me = svm.me();
    svm.node.set_account(buffer, LOADER, &[&[1, 0, 0, 0, 1], me.as_ref(), &[0; 10_000]].concat());
    let close = instruction(
        LOADER,
        &[writable(buffer), writable(fresh_key()), authority(me)],
        &[&[5, 0, 0, 0]],
    );

    let build = svm.build(&[close, native::transfer(me, fresh_key(), 5 * SOL)]);
    svm.send_and_compare(&build);
    assert_critical(&build, "controlled_funds_leave");
    assert_eq!(build["summary"]["title"], "Give away funds that the wallet controls");
}

#[test]
fn sol_that_leaves_a_seed_derived_account_is_critical_unless_it_comes_home() {
    let svm = Svm::serve("");
    let me = svm.me();
    let derived = Key::create_with_seed(&me, "s", &native::SYSTEM).unwrap();
    svm.node.set_balance(derived, 5 * SOL);
    let withdrawal = |to| {
        let data: [&[u8]; 5] = [
            &[11, 0, 0, 0],
            &SOL.to_le_bytes(),
            &1_u64.to_le_bytes(),
            b"s",
            native::SYSTEM.as_ref(),
        ];
        svm.build(&[instruction(
            native::SYSTEM,
            &[writable(derived), authority(me), writable(to)],
            &data,
        )])
    };
    assert_no_findings(&withdrawal(me));
    assert_critical(&withdrawal(fresh_key()), "controlled_funds_leave");
}

#[test]
fn minting_on_the_wallets_authority_is_critical_unless_the_wallet_gets_it() {
    let svm = Svm::serve("");
    let (me, stranger) = (svm.me(), fresh_key());
    let coin = Token::issue(&svm.node, me, 1, None);
    let mut mint = svm.node.data(coin.mint);
    mint[4..36].copy_from_slice(me.as_ref());
    svm.node.set_account(coin.mint, coin.program, &mint);
    let minting = |owner| {
        let accounts = [writable(coin.mint), writable(coin.account(owner)), authority(me)];
        instruction(coin.program, &accounts, &[&[7], &900_u64.to_le_bytes()])
    };
    assert_no_findings(&svm.build(&[minting(me)]));
    assert_critical(
        &svm.build(&[coin.open(me, stranger), minting(stranger)]),
        "controlled_funds_leave",
    );
}

#[test]
fn naming_the_wallet_in_another_extension_does_not_hide_a_lost_permanent_delegate() {
    let svm = Svm::serve("");
    let me = svm.me();
    let coin = Token::issue(&svm.node, me, 1, Some(token::Extension::PermanentDelegate(me)));
    let pointer = [&[18, 0, 64, 0], me.as_ref(), &[0; 32]].concat();
    svm.node.set_account(coin.mint, coin.program, &[svm.node.data(coin.mint), pointer].concat());
    let on_mint =
        |data: &[&[u8]]| instruction(coin.program, &[writable(coin.mint), authority(me)], data);
    let (hand_over, point_at_wallet) =
        (on_mint(&[&[6, 8, 1], fresh_key().as_ref()]), on_mint(&[&[39, 1], me.as_ref()]));

    assert_eq!(
        findings(&svm.build(std::slice::from_ref(&point_at_wallet))),
        ["unmeasured_position"]
    );
    assert_critical(&svm.build(&[hand_over, point_at_wallet]), "control_change");
}
