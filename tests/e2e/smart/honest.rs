//! Honest batches never trip an assertion, though prices move and interest accrues between the review and the block.

use rand::{Rng, SeedableRng, rngs::StdRng};

use super::scene::*;
use crate::harness::*;

const SEED: u64 = 0x5afe;
/// In each of the two tests.
const BATCHES: usize = 250;

struct Venues {
    v2: UniswapV2,
    v3: UniswapV3,
    aave: Aave,
    me: Address,
}

impl Venues {
    /// The wallet has something to sell, to withdraw and to repay.
    fn open(smart: &Smart) -> Self {
        let (node, me) = (&smart.node, smart.me());
        let (v2, v3, aave) =
            (UniswapV2::deploy(node, me), UniswapV3::deploy(node, me), Aave::deploy(node));
        aave.usdc.mint(node, me, dollars(100_000));
        aave.supply(aave.usdc, dollars(50_000), me)
            .iter()
            .for_each(|call| smart.behind_its_back(call));
        smart.behind_its_back(&aave.borrow(dollars(10_000), me));
        smart.behind_its_back(&call!(v2.weth, "deposit()").paying(ether(10)));
        Self { v2, v3, aave, me }
    }

    fn deed(&self, random: &mut StdRng) -> Vec<Call> {
        let Self { v2, v3, aave, me } = self;
        let tokens = U256::from(random.random_range(10_u64.pow(15)..10_u64.pow(18)));
        let (cents, coin) =
            (U256::from(random.random_range(10_000..50_000_000)), tokens / U256::from(100));
        let receiver = if random.random_bool(0.2) { fresh_address() } else { *me };
        match random.random_range(0..11) {
            0 => v2.approve_and_swap(tokens, receiver).into(),
            1 => v3.approve_and_swap(tokens, receiver).into(),
            2 => {
                let (signature, path) = (
                    "swapTokensForExactTokens(uint256,uint256,address[],address,uint256)",
                    format!("[{},{}]", v2.sold, v2.bought),
                );
                vec![
                    v2.approve(tokens * U256::from(2)),
                    call!(v2.router, signature, tokens, U256::MAX, path, receiver, DEADLINE),
                ]
            }
            3 => aave.supply(aave.usdc, cents, *me).into(),
            4 => vec![aave.withdraw(aave.usdc, cents, receiver)],
            5 => vec![aave.borrow(cents, *me)],
            6 => aave.repay(cents, *me).into(),
            7 => vec![transfer(aave.usdc.a_token, fresh_address(), cents)],
            8 => vec![
                call!(v2.weth, "deposit()").paying(coin),
                call!(v2.weth, "withdraw(uint256)", coin / U256::from(2)),
            ],
            9 => vec![transfer(v2.sold, fresh_address(), tokens)],
            _ => vec![Call::payment(fresh_address(), coin)],
        }
    }

    /// Each time within the tolerance.
    fn stir(&self, node: &EvmPeer, random: &mut StdRng) {
        match random.random_range(0..4) {
            0 => self.v2.move_price(node, random.random_range(-30..=30)),
            1 => node.mine(random.random_range(1..5)),
            _ => {}
        }
    }
}

fn none_trips(seed: u64) {
    let (smart, mut random) = (Smart::start(Kind::OwnWallet), StdRng::seed_from_u64(seed));
    let venues = Venues::open(&smart);
    let mut rules = std::collections::BTreeSet::new();
    for round in 0..BATCHES {
        let calls =
            Vec::from_iter((0..random.random_range(1..=2)).flat_map(|_| venues.deed(&mut random)));
        let build = smart.build(&calls);
        let reviewed: lockgate_core::build::Build = serde_json::from_value(build.clone()).unwrap();
        let batch = &reviewed.evidence.as_ref().unwrap().report.batches[0];
        rules.extend(batch.bounds.iter().map(|bound| bound.rule as u8));
        let call = |call: lockgate_core::submission::EvmCall| Call {
            to: call.to.evm().unwrap(),
            value: call.value.0,
            data: call.data,
        };
        let enforced = Vec::from_iter(batch.calls(&reviewed.plan).unwrap().into_iter().map(call));
        venues.stir(&smart.node, &mut random);

        let receipt = smart.node.receipt(smart.send_batch(&enforced));
        assert_eq!(receipt["status"], "0x1", "round {round}: {build:#}");
    }
    assert_eq!(Vec::from_iter(rules), [0, 1, 2, 3]);
}

#[test]
fn none_of_250_seeded_batches_trips() {
    none_trips(SEED);
}

#[test]
fn nor_does_any_of_250_others() {
    none_trips(SEED + 1);
}

#[test]
fn a_pool_may_get_less_when_the_wallet_pays_less_for_the_same() {
    let smart = Smart::start(Kind::Delegated);
    let dex = UniswapV2::deploy(&smart.node, smart.me());
    smart
        .grant(&[dex.sold], json!({ "targets": [dex.sold, dex.router], "spenders": [dex.router] }));
    let (signature, path) = (
        "swapTokensForExactTokens(uint256,uint256,address[],address,uint256)",
        format!("[{},{}]", dex.sold, dex.bought),
    );
    let build = smart.build(&[
        dex.approve(ether(20)),
        call!(dex.router, signature, ether(10), ether(20), path, smart.me(), DEADLINE),
    ]);
    let ended = smart.run_with(&build, || dex.move_price(&smart.node, -1_000));
    assert_eq!(ended["state"], "completed", "{ended:#}");
    assert_eq!(smart.node.token_balance(dex.bought, smart.me()), ether(10));
}

on_kinds!(a_loan_is_bounded_and_lands_as_simulated: delegated = Delegated, sponsored = Sponsored, module = Module);

fn a_loan_is_bounded_and_lands_as_simulated(kind: Kind) {
    let smart = Smart::start(kind);
    let (aave, me) = (Aave::deploy(&smart.node), smart.me());
    aave.usdc.mint(&smart.node, me, dollars(1_000));
    smart.grant(&[], json!({ "otherwise": "ask" }));
    let [approve, supply] = aave.supply(aave.usdc, dollars(1_000), me);
    let build = smart.build(&[approve, supply, aave.borrow(dollars(100), me)]);
    let bounds = build["report"]["batches"][0]["bounds"].items();
    let debt = bounds.iter().find(|bound| bound["rule"] == "ceiling").unwrap();
    assert_eq!(
        (debt["asset"].address(), debt["expected"].amount()),
        (aave.usdc.debt_token, dollars(100))
    );

    let held = smart.agent.commit_one(&build);
    smart.owner.intervene(&held, "approve").ok();
    smart.complete(&held);
    assert_eq!(smart.node.token_balance(aave.usdc.asset, me), dollars(100));
}
