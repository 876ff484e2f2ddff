//! Ways in which funds leave a Solana wallet without a payment.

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
    node.put(usdc.mint, usdc.program, &mint);
    let payee = scene.market.payee().parse().unwrap();
    let (burn, held) = (|| commit(&scene, usdc.burn(me, 50)), usdc.balance(node, me));

    let grant = scene.grant("--budget usd=500/1d");
    for targets in [Value::Null, json!(["plain", scene.market.venue()])] {
        in_force(scene.edit(&grant, &json!({ "targets": targets })));
        denied(burn(), "targets");
        denied(commit(&scene, usdc.mint_to(me, payee, 50)), "targets");
    }
    let targets = [usdc.program.to_string()];
    in_force(scene.edit(&grant, &json!({ "targets": targets, "maxLossBps": 100 })));
    denied(burn(), "maxLossBps");
    assert_eq!(usdc.balance(node, me), held);

    in_force(scene.edit(&grant, &json!({ "maxLossBps": null })));
    scene.lands(burn());
    assert_eq!(usdc.balance(node, me), held - 50);
}
