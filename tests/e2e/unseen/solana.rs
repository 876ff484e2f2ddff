//! The same on Solana, where the unit is the account. A program that writes what it is told stands in for the others.

use super::{assert_warns, broken, title, warnings};
use crate::authority::scene::{Scene, Side};
use crate::harness::{solana::*, *};

const CORE: Key = Key::from_str_const("CoREENxT6tW1HoK8ypY1SxRMZTcVPm7R94rH4PZNhX7d");

fn peers(scene: &Scene) -> (&Surfpool, &SvmWallet, Key) {
    let Side::Svm(node, wallet) = &scene.side else { unreachable!() };
    (node, wallet, wallet.address)
}

fn build(scene: &Scene, instructions: &[Instruction]) -> Value {
    scene.build(&instruction_lane(&[instructions]))
}

#[track_caller]
fn lands(scene: &Scene, build: &Value) {
    let action = scene.lands(scene.agent.commit(build));
    assert_eq!(action["outcome"]["verdict"], "as_simulated", "{:#}", action["outcome"]);
}

#[test]
fn a_core_nft_leaves_and_is_charged() {
    let scene = Scene::svm();
    let ((node, _, me), asset, buyer) = (peers(&scene), fresh_key(), fresh_key());
    let core = Scribe::deploy(node, CORE);
    let name = [&[1][..], fresh_key().as_ref(), &5_u32.to_le_bytes(), b"Mad 7", &[0; 5]].concat();
    node.set_account(asset, CORE, &[&[1], me.as_ref(), &name].concat());
    scene.grant(&scene.terms(1).with("/targets", [CORE.to_string()]));
    let sale = build(&scene, &[core.write(asset, me, 1, buyer.as_ref())]);
    assert_warns(&sale, &[]);
    assert_eq!(title(&sale), "Send 1 Mad 7");
    assert_eq!(broken(scene.agent.commit(&sale)), ["budgets"]);

    scene.grant(&scene.token_terms(asset, 1).with("/targets", [CORE.to_string()]));
    lands(&scene, &scene.agent.simulate(&sale).ok());
    assert_eq!((&node.data(asset)[1..33], scene.left(1)), (buyer.as_ref(), U256::ZERO));
}

#[test]
fn any_other_program_is_a_finding_even_beside_a_payment() {
    let scene = Scene::svm();
    let ((node, _, me), stranger, program) = (peers(&scene), fresh_key(), fresh_key());
    let (scribe, [record, tree]) = (Scribe::deploy(node, program), [fresh_key(), fresh_key()]);
    node.set_account(record, program, &[&[7; 8], me.as_ref(), &[0; 64]].concat());
    node.set_account(tree, program, &[3; 64]);
    let terms =
        scene.terms(5).with("/targets", [program, native::SYSTEM].map(|key| key.to_string()));
    scene.grant(&terms);
    let member = scribe.write(record, me, 40, stranger.as_ref());
    // Its key signs, whichever program owns its account.
    node.set_account(stranger, program, &[1]);
    let mut as_an_account = member.clone();
    as_an_account.accounts.push(readonly(stranger));
    for (instruction, finding) in [
        (scribe.write(record, me, 8, stranger.as_ref()), "unmeasured_right"),
        (member.clone(), "unmeasured_right"),
        (as_an_account, "unmeasured_right"),
        (scribe.write(record, me, 8, &[0; 32]), "unmeasured_position"),
        (scribe.write(record, me, 72, &15_000_u64.to_le_bytes()), "unmeasured_position"),
        (scribe.write(tree, me, 0, &[9; 8]), "unmeasured_position"),
    ] {
        for disguise in [vec![], vec![native::transfer(me, record, 1)]] {
            let build = build(&scene, &[disguise, vec![instruction.clone()]].concat());
            assert_warns(&build, &[finding]);
            assert_eq!(broken(scene.agent.commit(&build))[0], "findings");
        }
    }

    let named = json!([{ "address": program.to_string(), "functions": ["0x28"] }]);
    scene.grant(&terms.with("/targets", named).with("/spenders", [stranger.to_string()]));
    lands(&scene, &build(&scene, &[member]));
    assert_eq!(&node.data(record)[40..72], stranger.as_ref());
}

#[test]
fn funds_that_the_wallet_commands_leave_on_both_engines() {
    for engine in ["litesvm", "rpc"] {
        let node = Surfpool::start();
        let home = Home::configured(&format!("{}engine = {engine:?}", svm_cluster(&node.url)));
        let svm = Svm::serve_from(node, home);
        let (node, me, stranger) = (&svm.node, svm.me(), fresh_key());
        let (multisig, members) = (Forwarder::deploy(node), fresh_key());
        node.set_account(members, multisig.program, me.as_ref());
        node.set_balance(multisig.vault, 900 * SOL);
        let mut payout = multisig.forward(&native::transfer(multisig.vault, stranger, 800 * SOL));
        payout.accounts.extend([authority(me), readonly(members)]);
        assert_warns(
            &svm.build(&[native::transfer(me, stranger, SOL), payout]),
            &["controlled_funds_leave"],
        );
        assert_warns(&svm.build(&[multisig.forward(&native::transfer(me, stranger, SOL))]), &[]);

        let treasury = SvmWallet::funded(node);
        let coin = Token::issue(node, treasury.address, 900, None);
        treasury.send(
            node,
            &[
                coin.approve(treasury.address, me, 900),
                coin.open(treasury.address, stranger),
                coin.open(treasury.address, me),
            ],
            &[],
        );
        let mut as_delegate = coin.transfer(treasury.address, stranger, 900);
        *as_delegate.accounts.last_mut().unwrap() = authority(me);
        assert_warns(&svm.build(&[as_delegate]), &["controlled_funds_leave"]);

        let closing = |heir| {
            svm.build(&[
                native::transfer(me, stranger, SOL),
                multisig.forward(&coin.close(me, heir)),
            ])
        };
        assert_warns(&closing(stranger), &["controlled_funds_leave"]);
        assert_warns(&closing(me), &[]);
    }
}

#[test]
fn staking_is_named_and_covered_by_a_grant_for_the_stake_program() {
    let scene = Scene::svm();
    let (node, _, me) = peers(&scene);
    let targets = [native::SYSTEM, native::STAKE].map(|key| key.to_string());
    scene.grant(&scene.terms(5).with("/targets", &targets).with("/recipients", [""; 0]));
    let (stake, opening) = native::stake_from_seed(me, 2 * SOL);
    let validator = native::open_vote_account(node);
    let staking =
        build(&scene, &[opening, vec![native::delegate_stake(stake, me, validator)]].concat());
    assert_eq!((title(&staking), findings(&staking)), ("Stake 2 SOL", vec![]));
    assert!(mentions(&staking["report"]["positions"], format!("delegated to {validator}")));
    lands(&scene, &staking);
    assert_eq!(node.balance(stake), 2 * SOL);

    let ending = build(&scene, &[native::deactivate_stake(stake, me)]);
    assert_eq!((title(&ending), findings(&ending)), ("Change a stake", vec![]));
    lands(&scene, &ending);
    let withdrawal = native::withdraw_stake(stake, me, me, 2 * SOL);
    let alone = build(&scene, std::slice::from_ref(&withdrawal));
    assert_eq!((title(&alone), findings(&alone)), ("Receive 2 SOL", vec![]));

    // What one transaction brings in does not pay for what the next sends out.
    let payee = fresh_key();
    scene.grant(&scene.terms(5).with("/targets", &targets));
    lands(
        &scene,
        &scene.build(&instruction_lane(&[&[withdrawal], &[native::transfer(me, payee, 2 * SOL)]])),
    );
    assert!(scene.left(0) <= U256::from(5 * SOL - node.balance(payee)), "{}", scene.left(0));

    scene.grant(&scene.terms(5));
    assert_eq!(
        broken(scene.agent.commit(&build(&scene, &native::stake_from_seed(me, SOL).1))),
        ["targets"]
    );
}

#[test]
fn a_stake_or_a_deposit_that_a_stranger_can_reach_is_a_payment() {
    let scene = Scene::svm();
    let ((node, _, me), stranger) = (peers(&scene), SvmWallet::funded(peers(&scene).0));
    let targets = [native::SYSTEM, native::STAKE].map(|key| key.to_string());
    scene.grant(&scene.terms(50).with("/targets", targets).with("/recipients", [""; 0]));
    let refused = |transactions: &[&[Instruction]]| {
        broken(scene.agent.commit(&scene.build(&instruction_lane(transactions))))
    };

    let [blank, locked] = [fresh_key(), fresh_key()];
    let too_late = native::initialize_stake(node, blank, me, me, 0);
    assert_eq!(refused(&[&[native::transfer(me, blank, SOL)], &[too_late]]), ["recipients"]);
    stranger.send(
        node,
        &[native::initialize_stake(node, locked, stranger.address, me, i64::MAX)],
        &[],
    );
    assert_eq!(refused(&[&[native::transfer(me, locked, SOL)]]), ["recipients"]);

    let program = Forwarder::deploy(node).program;
    let (large, opening) = native::create_from_seed(me, node.rent(100_000), 100_000, program);
    let as_a_spare = instruction(native::STAKE, &[readonly(large)], &[&13_u32.to_le_bytes()]);
    assert_eq!(refused(&[&[opening, as_a_spare]]), ["recipients"]);
    // Anyone can make a nonce account of a blank one, and is then its authority.
    for (bytes, program) in [(0, program), (81, native::SYSTEM)] {
        node.set_balance(native::create_from_seed(me, 7, 0, program).0, 30 * SOL);
        let allocation = native::allocate_from_seed(me, 7, bytes, program);
        let build = build(&scene, &[allocation, native::transfer(me, stranger.address, 1)]);
        assert!(warnings(&build).contains(&"controlled_funds_leave"), "{:#}", build["report"]);
    }

    let delegation = native::delegate_stake(locked, me, native::open_vote_account(node));
    let mut shared = node.data(locked);
    shared.splice(12..44, me.to_bytes());
    node.set_account(locked, native::STAKE, &shared);
    node.set_balance(locked, 5 * SOL);
    assert_warns(
        &build(&scene, &[delegation, native::transfer(me, stranger.address, 1)]),
        &["unmeasured_position"],
    );
}

#[test]
fn a_freeze_is_a_finding_even_beside_a_payment() {
    let svm = Svm::serve("");
    let (node, me, holder) = (&svm.node, svm.me(), fresh_key());
    let coin = Token::issue(node, holder, 5, None);
    let mut mint = node.data(coin.mint);
    mint.splice(46..82, [1, 0, 0, 0].into_iter().chain(me.to_bytes()));
    node.set_account(coin.mint, coin.program, &mint);
    let freeze = instruction(
        coin.program,
        &[writable(coin.account(holder)), readonly(coin.mint), authority(me)],
        &[&[10]],
    );
    assert_warns(
        &svm.build(&[native::transfer(me, holder, SOL), freeze]),
        &["unmeasured_position"],
    );
}

#[test]
fn a_scaled_token_is_shown_and_sent_as_holders_see_it_with_rent_as_a_cost() {
    let scene = Scene::svm();
    let ((node, _, me), payee) = (peers(&scene), fresh_key());
    let coin = Token::issue(node, me, 100_000_000, Some(token::Extension::Scaled(4.0)));
    scene.grant(&scene.token_terms(coin.mint, 100_000_000));
    let arguments =
        json!({ "to": payee.to_string(), "amount": "10", "mint": coin.mint.to_string() });
    let payment = scene.build(&json!({ "operation": "svm_transfer", "arguments": arguments }));
    assert_eq!(title(&payment), format!("Send 10 {}", coin.mint));
    assert_eq!(payment["summary"]["assetsOut"].items().len(), 1);
    lands(&scene, &payment);
    let account = node
        .rpc("getAccountInfo", json!([coin.account(payee).to_string(), { "encoding": "base64" }]));
    assert_eq!(coin.balance(node, payee), 2_500_000);
    assert!(mentions(
        &payment["summary"],
        lockgate_core::Amount::from(account["value"]["lamports"].integer()).in_units(9)
    ));
}

#[test]
fn a_payee_beside_a_wrapping_leads_the_summary() {
    let scene = Scene::svm();
    let ((_, _, me), payee) = (peers(&scene), fresh_key());
    let wrapping = token::wrap(me, SOL);
    assert!(title(&build(&scene, &wrapping)).starts_with("Exchange "));
    let both = build(&scene, &[wrapping, vec![native::transfer(me, payee, SOL / 2)]].concat());
    assert!(title(&both).starts_with(&format!("Pay 0.5 SOL to {payee}")), "{}", title(&both));
}

#[test]
fn a_token_with_interest_is_shown_with_it() {
    let svm = Svm::serve("");
    let (node, me, payee) = (&svm.node, svm.me(), fresh_key());
    let coin = Token::issue(node, me, 100_000_000, Some(token::Extension::InterestInBps(5_000)));
    let now = node.rpc("getBlockTime", json!([node.slot()])).integer();
    node.rpc("surfnet_timeTravel", json!([{ "absoluteTimestamp": (now + 365 * 86_400) * 1_000 }]));
    let build = svm.build(&[coin.open(me, payee), coin.transfer(me, payee, 10_000_000)]);
    // A year at 50%, compounded continuously, is a factor of 1.648.
    assert!(title(&build).starts_with("Send 16.48"), "{}", title(&build));
}

#[test]
fn sol_for_a_mint_a_program_or_the_incinerator_is_critical_in_any_lane() {
    let svm = Svm::serve("");
    let (node, me) = (&svm.node, svm.me());
    let incinerator = Key::from_str_const("1nc1nerator11111111111111111111111111111111");
    for to in [Token::issue(node, me, 1, None).mint, Forwarder::deploy(node).program, incinerator] {
        let payment = [native::transfer(me, to, SOL), native::transfer(me, fresh_key(), 3 * SOL)];
        for body in [
            instruction_lane(&[&payment]),
            complete_lane(&compile(me, &payment, &[], node.blockhash())),
        ] {
            let build = svm.api.build(&body).ok();
            assert_eq!(warnings(&build), ["unspendable_recipient"], "{to}: {:#}", build["report"]);
        }
    }
}
