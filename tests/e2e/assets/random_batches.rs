//! Seeded random batches over the test tokens: each engine's evidence against real execution.

use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::{
    approve, deploy, held_token,
    judge::{Judge, foreseen},
};
use crate::harness::*;

const TOKENS: [&str; 7] = [
    "StandardToken",
    "SilentToken",
    "FeeToken",
    "RebasingToken",
    "FalseToken",
    "VoidToken",
    "ResetFirstToken",
];

/// None of these contracts reads the clock, so no result hangs on the second in which it is mined.
struct World {
    me: Address,
    payees: [Address; 2],
    tokens: Vec<Address>,
    weth: Address,
    nft: Address,
    multi: Address,
    payer: Address,
    puller: Address,
}

impl World {
    fn deploy(evm: &Evm) -> Self {
        let (node, me) = (&evm.node, evm.me());
        let mut tokens = TOKENS.map(|name| held_token(evm, name)).to_vec();
        let weth = deploy_weth(node);
        tokens.push(weth);
        let terms = abi_encode!("(address,uint256)", tokens[0], ether(1));
        let nft = node.deploy(compiled("PaidCollectible"), &terms);
        let [multi, payer, puller] =
            ["MultiToken", "Payer", "Puller"].map(|name| deploy(node, name));
        node.transact(&call!(
            multi,
            "mintBatch(address,uint256[],uint256[])",
            me,
            "[1,2]",
            "[99,99]"
        ));
        evm.wallet.send(node, &call!(weth, "deposit()").paying(ether(40)));
        evm.wallet.send(node, &approve(tokens[0], nft, ether(100)));
        let payees = [0xa1, 0xb2].map(Address::repeat_byte);
        Self { me, payees, tokens, weth, nft, multi, payer, puller }
    }

    /// One or two calls. Some ask for more than the wallet has.
    fn draw(&self, random: &mut StdRng) -> Vec<Call> {
        let Self { me, weth, nft, multi, payer, puller, .. } = *self;
        let token = *self.tokens.choose(random).unwrap();
        let payee = *self.payees.choose(random).unwrap();
        let some = U256::from(random.random_range(0..2_000_000_000_000_000_000_u64));
        let amount =
            *[some, some, some, some, U256::ZERO, U256::ONE, ether(5_000)].choose(random).unwrap();
        let id = random.random_range(1..=2_u64);
        let pull = call!(puller, "pull(address,address,uint256)", token, payee, amount);
        let send_ids = "safeBatchTransferFrom(address,address,uint256[],uint256[],bytes)";
        vec![match random.random_range(0..17) {
            0..=3 => transfer(token, payee, amount),
            4 => transfer(token, me, amount),
            5 => approve(token, puller, if random.random() { amount } else { U256::MAX }),
            6 | 7 => return vec![approve(token, puller, amount + some), pull],
            8 => pull,
            9 => call!(weth, "deposit()").paying(some),
            10 => call!(weth, "withdraw(uint256)", amount),
            11 => Call::payment(payee, some),
            12 => {
                let function = if random.random() { "pay(address)" } else { "payAndUndo(address)" };
                call!(payer, function, payee).paying(some)
            }
            13 => call!(self.tokens[1], "claimReward(address,uint256)", payee, amount),
            14 => call!(multi, send_ids, me, payee, format!("[{id},1]"), "[2,1]", "0x"),
            15 => call!(
                [nft, multi][id as usize - 1],
                "setApprovalForAll(address,bool)",
                puller,
                random.random::<bool>()
            ),
            _ => {
                let send = call!(nft, "transferFrom(address,address,uint256)", me, payee, id);
                return vec![
                    call!(nft, "mint(uint256)", id),
                    approve(nft, puller, U256::from(id)),
                    send,
                ];
            }
        }]
    }
}

#[test]
fn both_engines_foresee_every_balance_allowance_and_unit_of_gas() {
    compare_with(Anvil::start(), 20, 25);
}

#[test]
fn both_engines_agree_with_geth_under_osaka() {
    compare_with(Geth::on(Fork::Osaka).run(), 150, 1);
}

#[test]
fn both_engines_agree_with_geth_under_amsterdam() {
    compare_with(Geth::on(Fork::Amsterdam).run(), 150, 1);
}

/// Several batches a round need a node that can go back, as anvil can.
fn compare_with(node: EvmPeer, rounds: usize, batches_a_round: usize) {
    let evm = Engine::Revm.start_on(node, "");
    let chain = evm_chain(evm.node.chain_id, &[&evm.node.url]);
    let home = Home::configured(&format!("{chain}engine = {:?}", Engine::Node.name()));
    let token = home.open_account("app", &evm.me().to_string());
    let second_server = home.serve();
    let engines =
        [(Engine::Revm, evm.api.clone()), (Engine::Node, second_server.api("evm", &token))];

    let world = World::deploy(&evm);
    let others = [&world.payees[..], &[world.puller, world.weth, world.nft]].concat();
    let judge = Judge::new(&evm, &others)
        .erc20(&world.tokens)
        .erc721(world.nft, &[1, 2])
        .erc1155(world.multi, &[1, 2]);
    let (mut random, mut passed) = (StdRng::seed_from_u64(0x10c6a7e), 0);

    // A round's batches all start from one block. The last of them stays, so that the state moves on.
    for _ in 0..rounds {
        let head = evm.node.head();
        let mut build_one = |_| {
            let draws = 0..random.random_range(1..=3);
            let calls: Vec<_> = draws.flat_map(|_| world.draw(&mut random)).collect();
            let builds = at_once(engines.len(), |index| {
                eventually("a Build on the latest block", || {
                    let build = engines[index].1.build(&batch(&calls)).ok();
                    (simulated_block(&build, evm.node.chain_id) == head).then_some(build)
                })
            });
            (calls, builds)
        };
        let round: Vec<_> = (0..batches_a_round).map(&mut build_one).collect();
        for (index, (calls, builds)) in round.iter().enumerate() {
            let snapshot =
                (index + 1 < batches_a_round).then(|| evm.node.rpc("evm_snapshot", json!([])));
            // Each engine's gas limits are sent in turn.
            let real = judge.execute(calls, &builds[(head as usize + index) % 2]);
            for ((engine, _), build) in engines.iter().zip(builds) {
                assert_eq!(build["report"]["chains"][0]["engine"], engine.name());
                assert_eq!(foreseen(build), real, "{engine:?} on {calls:#?}");
                assert_eq!(build["simulation"]["status"] == "passed", real.len() == calls.len());
            }
            assert_eq!(findings(&builds[0]), findings(&builds[1]), "{calls:#?}");
            passed += usize::from(real.len() == calls.len());
            if let Some(snapshot) = snapshot {
                evm.node.rpc("evm_revert", json!([snapshot]));
            }
        }
    }
    let percent = 100 * passed / (rounds * batches_a_round);
    assert!((50..=95).contains(&percent), "{percent}% passed: too few of one outcome to compare");
}
