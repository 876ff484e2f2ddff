//! What targets and recipients mean on Solana.

use super::*;
use crate::harness::solana::*;

/// With the wallet, and its USDC.
fn start() -> (Scene<SvmMarket>, Key, Token) {
    let scene = Scene::<SvmMarket>::start();
    let (me, usdc) = (scene.market.wallet().parse().unwrap(), scene.market.token(Usdc).unwrap());
    (scene, me, usdc)
}

fn commit(scene: &Scene<SvmMarket>, instruction: Instruction) -> Reply {
    scene.commit(&instruction_lane(&[&[instruction]]))
}

#[test]
fn a_burn_or_a_mint_needs_the_token_program_among_the_targets() {
    let (scene, me, usdc) = start();
    let node = &scene.market.node;
    let mut mint = node.data(usdc.mint);
    mint[4..36].copy_from_slice(me.as_ref());
    node.set_account(usdc.mint, usdc.program, &mint);
    let (burn, held) = (|| commit(&scene, usdc.burn(me, 50)), usdc.balance(node, me));

    let grant = scene.grant("--budget usd=500/1d");
    for targets in [Value::Null, json!(["plain", scene.market.venue()])] {
        in_force(scene.edit(&grant, &json!({ "targets": targets })));
        denied(burn(), "targets");
        denied(commit(&scene, usdc.mint_to(me, me, 50)), "targets");
    }
    let targets = [usdc.program.to_string()];
    in_force(scene.edit(&grant, &json!({ "targets": targets, "maxLossBps": 100 })));
    denied(burn(), "maxLossBps");
    assert_eq!(usdc.balance(node, me), held);

    in_force(scene.edit(&grant, &json!({ "maxLossBps": null })));
    scene.lands(burn());
    assert_eq!(usdc.balance(node, me), held - 50);
}

#[test]
fn whoever_can_close_a_new_account_must_be_a_recipient() {
    let (scene, me, usdc) = start();
    let [friend, stranger] = [(); 2].map(|()| fresh_key());
    let terms = scene.terms("500").with("/recipients", [friend.to_string()]);
    let grant = scene.treasurer.post(&scene.path("/grants"), &terms).ok();

    let refusal = denied(commit(&scene, usdc.open(me, stranger)), "recipients");
    assert_says(&refusal, format!("{stranger} can take the rent of {}", usdc.account(stranger)));
    scene.lands(commit(&scene, usdc.open(me, friend)));
    scene.lands(commit(&scene, Token::WRAPPED_SOL.open(me, me)));

    let program = token::TOKEN_2022;
    in_force(scene.edit(&grant, &json!({ "targets": ["plain", program.to_string()] })));
    let (mint, opening) = native::create_from_seed(me, scene.market.node.rent(202), 202, program);
    let on_mint = |data: &[&[u8]]| instruction(program, &[writable(mint)], data);
    let closable = on_mint(&[&[25, 1], stranger.as_ref()]);
    let setup = [opening, closable, on_mint(&[&[20, 0], me.as_ref(), &[0]])];
    let refusal = scene.commit(&instruction_lane(&[&setup])).refused("policy_denied");
    assert_says(&refusal, format!("{stranger} can take the rent of {mint}"));
}

#[test]
fn a_refund_of_rent_hides_no_recipient_whether_or_not_they_give_something() {
    let (scene, me, usdc) = start();
    let (SvmMarket { node, seller, .. }, wrapped) = (&scene.market, Token::WRAPPED_SOL);
    let (empty, opener) = (Token::issue(node, me, 0, None), SvmWallet::funded(node));
    opener.send(node, &[wrapped.open(opener.address, seller.vault)], &[]);
    let terms = scene.terms("500").with("/recipients", json!([]));
    let terms = terms.with("/targets", ["plain", &scene.market.venue()]);
    scene.treasurer.post(&scene.path("/grants"), &terms).ok();

    let pool = wrapped.account(seller.vault);
    let sync = instruction(wrapped.program, &[writable(pool)], &[&[17]]);
    let paying = vec![empty.close(me, me), native::transfer(me, pool, 1_000_000), sync];
    let dust = seller.forward(&usdc.transfer(seller.vault, me, 1));
    for step in [paying.clone(), [paying, vec![dust]].concat()] {
        let build = scene.build(&instruction_lane(&[&step]));
        let refunded = build["report"]["refunds"][0]["amount"].amount();
        assert_eq!(refunded, node.balance(empty.account(me)));
        let refusal = scene.agent.commit(&build).refused("policy_denied");
        assert_says(&refusal, format!("{} receives", seller.vault));
    }
    scene.lands(commit(&scene, empty.close(me, me)));
}

#[test]
fn a_grant_to_trade_covers_a_swap_once_it_lists_the_pools_owner_in_place_of_the_program() {
    let (scene, ..) = start();
    let venue = scene.market.venue();
    let terms = scene.terms("500").with("/targets", ["plain", &venue]).with("/maxLossBps", 100);
    let made = scene.treasurer.post(&scene.path("/grants"), &terms.with("/recipients", [&venue]));
    let (grant, swap) = (made.ok(), scene.market.swap("100", 10).0);
    assert_says(&grant["advice"], "a program holds no funds");
    denied(scene.commit(&swap), "recipients");

    let pool = scene.market.seller.vault.to_string();
    let edited = in_force(scene.edit(&grant, &json!({ "recipients": [pool] })));
    assert!(!mentions(&edited["advice"], "holds no funds"), "{edited:#}");
    scene.lands(scene.commit(&swap));
    denied(scene.pay(Usdc, "1"), "recipients");
}
