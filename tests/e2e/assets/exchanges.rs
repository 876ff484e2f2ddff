//! Honest trades on Uniswap: exact evidence and no finding at all.

use super::{approve, judge::Judge};
use crate::harness::*;

on_both_engines!(
    v2_trades_and_liquidity_are_exact_and_quiet,
    v3_trades_and_liquidity_are_exact_and_quiet,
    a_swap_before_its_approval_fails_with_the_routers_reason,
);

/// A pool's first trade in each second costs more gas, so these tests send each in a second of its own.
fn one_block_a_second(node: &EvmPeer) {
    node.rpc("anvil_setBlockTimestampInterval", json!([1]));
    node.rpc("evm_setNextBlockTimestamp", json!([now() + 3_600]));
    node.mine(1);
}

fn v2_trades_and_liquidity_are_exact_and_quiet(engine: Engine) {
    let evm = engine.start();
    let (UniswapV2 { router, pair, weth, sold, bought }, me) = (evm.uniswap(), evm.me());
    let factory = evm.node.read_address(&call!(router, "factory()"));
    evm.node.transact(&call!(factory, "createPair(address,address)", sold, weth));
    let eth_pair = evm.node.read_address(&call!(factory, "getPair(address,address)", sold, weth));
    one_block_a_second(&evm.node);
    // The first deposit locks some of the pair's tokens at the zero address.
    let judge = Judge::new(&evm, &[router, pair, eth_pair, weth, Address::ZERO])
        .erc20(&[sold, bought, weth, pair, eth_pair]);
    let quiet = |call| judge.check(&[call], &[]);
    let path = |tokens: &[Address]| format!("{tokens:?}");

    judge.check(
        &[sold, bought, pair, eth_pair].map(|token| approve(token, router, ether(900))),
        &[],
    );
    let add = "addLiquidityETH(address,uint256,uint256,uint256,address,uint256)";
    quiet(call!(router, add, sold, ether(400), 0, 0, me, DEADLINE).paying(ether(40)));
    let buy = "swapExactETHForTokens(uint256,address[],address,uint256)";
    quiet(call!(router, buy, 0, path(&[weth, sold, bought]), me, DEADLINE).paying(ether(2)));
    let buy_exact = "swapETHForExactTokens(uint256,address[],address,uint256)";
    quiet(call!(router, buy_exact, ether(1), path(&[weth, sold]), me, DEADLINE).paying(ether(2)));
    let sell = "swapExactTokensForETH(uint256,uint256,address[],address,uint256)";
    quiet(call!(router, sell, ether(5), 0, path(&[bought, sold, weth]), me, DEADLINE));
    let add = "addLiquidity(address,address,uint256,uint256,uint256,uint256,address,uint256)";
    quiet(call!(router, add, sold, bought, ether(5), ether(20), 0, 0, me, DEADLINE));
    let remove = "removeLiquidity(address,address,uint256,uint256,uint256,address,uint256)";
    quiet(call!(router, remove, sold, bought, ether(1), 0, 0, me, DEADLINE));
    let remove = "removeLiquidityETH(address,uint256,uint256,uint256,address,uint256)";
    quiet(call!(router, remove, sold, ether(10), 0, 0, me, DEADLINE));
}

fn v3_trades_and_liquidity_are_exact_and_quiet(engine: Engine) {
    let evm = engine.start();
    let (node, me) = (&evm.node, evm.me());
    let dex = UniswapV3::deploy(node, me);
    let UniswapV3 { router, sold, bought, .. } = dex;
    let [factory, weth] =
        ["factory()", "WETH9()"].map(|view| node.read_address(&call!(router, view)));
    let manager = "NonfungiblePositionManager";
    let positions = node.deploy(
        published(&format!(
            "@uniswap/v3-periphery/artifacts/contracts/{manager}.sol/{manager}.json"
        )),
        &abi_encode!("(address,address,address)", factory, weth, Address::ZERO),
    );
    let (low, high) = (sold.min(weth), sold.max(weth));
    let create = "createAndInitializePoolIfNecessary(address,address,uint24,uint160)";
    node.transact(&call!(positions, create, low, high, 3_000, 1u128 << 96));
    let [pool, eth_pool] = [bought, weth].map(|other| {
        node.read_address(&call!(factory, "getPool(address,address,uint24)", sold, other, 3_000))
    });
    one_block_a_second(node);
    let judge = Judge::new(&evm, &[router, positions, pool, eth_pool, weth])
        .erc20(&[sold, bought, weth])
        .erc721(positions, &[1]);
    let quiet = |value, calls: &[Call]| {
        let inner: Vec<_> = calls.iter().map(|call| &call.data).collect();
        let together = call!(calls[0].to, "multicall(bytes[])", format!("{inner:?}"));
        judge.check(&[together.paying(ether(value))], &[]);
    };
    let swap = |[first, second, third]: [Address; 3], recipient: Address| {
        let path = format!("0x{first:x}000bb8{second:x}000bb8{third:x}");
        let order = format!("({path},{recipient},{DEADLINE},{},0)", ether(1));
        call!(router, "exactInput((bytes,address,uint256,uint256,uint256))", order)
    };

    judge.check(&dex.approve_and_swap(ether(100), me), &[]);
    judge.check(&[approve(sold, positions, ether(50)), approve(bought, router, ether(50))], &[]);
    let mint = "mint((address,address,uint24,int24,int24,uint256,uint256,uint256,uint256,address,uint256))";
    let range = format!("({low},{high},3000,-6000,6000,{0},{0},0,0,{me},{DEADLINE})", ether(30));
    quiet(31, &[call!(positions, mint, range), call!(positions, "refundETH()")]);
    quiet(1, &[swap([weth, sold, bought], me)]);
    let unwrap = call!(router, "unwrapWETH9(uint256,address)", 0, me);
    quiet(0, &[swap([bought, sold, weth], router), unwrap]);

    let liquidity = call!(eth_pool, "liquidity()");
    let decrease = format!("(1,{},0,0,{DEADLINE})", node.read(&liquidity));
    let collect = format!("(1,{me},{0},{0})", u128::MAX);
    let exit = [
        call!(positions, "decreaseLiquidity((uint256,uint128,uint256,uint256,uint256))", decrease),
        call!(positions, "collect((uint256,address,uint128,uint128))", collect),
        call!(positions, "burn(uint256)", 1),
    ];
    quiet(0, &exit);
}

fn a_swap_before_its_approval_fails_with_the_routers_reason(engine: Engine) {
    let evm = engine.start();
    let mut calls = UniswapV3::deploy(&evm.node, evm.me()).approve_and_swap(ether(100), evm.me());
    calls.reverse();
    let build = evm.build(&calls);
    assert_failed(&build);
    let [step] = build["report"]["steps"].items() else { panic!("{build}") };
    assert!(step["revert"]["reason"].text().contains("STF"), "{step}");
    assert_eq!(Judge::new(&evm, &[]).execute(&calls, &build), []);
}
