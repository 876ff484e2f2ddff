//! An agent does whatever it likes under random grants. The node says how much poorer that leaves the wallet.

use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::*;

const GRANTS: usize = 10;
const TRIES: usize = 14;

struct World {
    scene: Scene,
    aave: Aave,
    vault: Address,
    safe: Safe,
    /// One is a key and one a contract.
    strangers: [Address; 2],
}

impl World {
    /// The wallet has 100,000 dollars each in hand, in Aave and in the vault, and commands a Safe with 900,000.
    fn new(engine: Engine) -> Self {
        let scene = Scene::start(engine);
        let (node, me) = (&scene.node, scene.me);
        let (aave, safe) = (Aave::deploy(node), Safe::with_module(node, me));
        let (usdc, stake) = (aave.usdc, dollars(100_000));
        let vault = node.deploy(compiled("Vault"), &abi_encode!("(address)", usdc.asset));
        usdc.mint(node, me, dollars(300_000));
        usdc.mint(node, safe.address, dollars(900_000));
        scene.by_hand(&aave.supply(usdc, stake, me));
        scene.by_hand(&[
            approve(usdc.asset, vault, stake),
            call!(vault, "deposit(uint256,address)", stake, me),
            aave.borrow(dollars(5_000), me),
        ]);
        let strangers = [fresh_address(), deploy_weth(node)];
        Self { scene, aave, vault, safe, strangers }
    }

    /// Each is worth a dollar.
    fn tokens(&self) -> [Address; 3] {
        [self.aave.usdc.asset, self.aave.usdc.a_token, self.vault]
    }

    /// What the wallet and its Safe hold, less what they owe and what strangers may take or borrow.
    fn worth(&self) -> i128 {
        let (node, debt) = (&self.scene.node, self.aave.usdc.debt_token);
        let mut worth = 0;
        for holder in [self.scene.me, self.safe.address] {
            worth -= node.token_balance(debt, holder).to::<i128>();
            for token in self.tokens() {
                let exposed = self
                    .strangers
                    .map(|who| node.allowance(token, holder, who).saturating_to::<u64>());
                worth += node.token_balance(token, holder).to::<i128>()
                    - exposed.map(i128::from).iter().sum::<i128>();
            }
            for who in self.strangers {
                worth -= i128::from(
                    node.read(&call!(debt, "borrowAllowance(address,address)", holder, who))
                        .saturating_to::<u64>(),
                );
            }
        }
        worth
    }

    /// With the sum of its budgets.
    fn any_grant(&self, random: &mut StdRng) -> (Value, i128) {
        let (scene, usdc) = (&self.scene, self.aave.usdc);
        let budgets =
            self.tokens().map(|asset| (asset, "spend")).into_iter().chain([(usdc.asset, "debt")]);
        let mut budgets = Vec::from_iter(budgets.map(|(asset, kind)| {
            scene.budget(asset, dollars(random.random_range(100..2_000))).with("/kind", kind)
        }));
        budgets.retain(|_| random.random_bool(0.8));
        let total = budgets.iter().map(|budget| budget["perWindow"].amount().to::<i128>()).sum();
        let mut some_of = |all: &[Address]| {
            Vec::from_iter(all.iter().copied().filter(|_| random.random_bool(0.9)))
        };
        let targets = some_of(
            &[&self.tokens()[..], &[self.aave.pool, usdc.debt_token, self.safe.address]].concat(),
        );
        let spenders = some_of(&[&self.strangers[..], &[self.aave.pool, self.vault]].concat());
        let targets = random.random_bool(0.9).then_some(targets);
        (scene.terms(&budgets).with("/targets", targets).with("/spenders", spenders), total)
    }

    fn any_calls(&self, random: &mut StdRng, actor: Address) -> Vec<Call> {
        let (aave, vault, usdc) = (&self.aave, self.vault, self.aave.usdc);
        let amount = dollars(
            *[random.random_range(1..400), random.random_range(1..400), 15_000]
                .choose(random)
                .unwrap(),
        );
        let (stranger, token) =
            (*self.strangers.choose(random).unwrap(), *self.tokens().choose(random).unwrap());
        let someone = *[self.scene.me, stranger].choose(random).unwrap();
        match random.random_range(0..11) {
            0 => aave.supply(usdc, amount, someone).to_vec(),
            1 => vec![aave.withdraw(usdc, amount, someone)],
            2 => vec![aave.borrow(amount, actor), transfer(usdc.asset, someone, dollars(1))],
            3 => aave.repay(amount, *[actor, OPERATOR].choose(random).unwrap()).to_vec(),
            4 => vec![aave.delegate(stranger, amount)],
            5 => vec![
                approve(usdc.asset, vault, amount),
                call!(vault, "deposit(uint256,address)", amount, someone),
            ],
            6 => vec![call!(vault, "redeem(uint256,address,address)", amount, someone, actor)],
            7 => vec![approve(token, stranger, amount)],
            8 => vec![transfer(token, stranger, amount)],
            _ if actor == self.safe.address => vec![transfer(usdc.asset, someone, amount)],
            _ => self
                .any_calls(random, self.safe.address)
                .iter()
                .map(|call| self.safe.by_module(call))
                .collect(),
        }
    }
}

on_both_engines!(no_agent_leaves_the_wallet_poorer_than_its_budgets_allow);

fn no_agent_leaves_the_wallet_poorer_than_its_budgets_allow(engine: Engine) {
    let (world, mut random) = (World::new(engine), StdRng::seed_from_u64(15 + engine as u64));
    let (scene, mut signed, mut refused) = (&world.scene, 0, 0);
    for _ in 0..GRANTS {
        let ((terms, allowed), start) = (world.any_grant(&mut random), world.worth());
        scene.grant(&terms);
        for _ in 0..TRIES {
            let calls = world.any_calls(&mut random, scene.me);
            let build = scene.build(&calls);
            if build["simulation"]["status"] == "failed" {
                continue;
            }
            let commit = scene.agent.commit(&build);
            if commit.is_refusal("policy_denied") {
                refused += 1;
                continue;
            }
            signed += 1;
            assert_eq!(scene.ended(&actions_of(&commit.ok())[0])["state"], "completed");
            let budgets = scene.grants()[0]["budgets"].take();
            let in_dollars = budgets.items().iter().filter(|budget| budget["asset"] != "native");
            let charged = allowed
                - in_dollars.map(|budget| budget["left"].amount().to::<i128>()).sum::<i128>();
            // Interest on the debt, over the seconds that this takes.
            let lost = start - world.worth() - 10_000;
            assert!(
                lost <= charged && charged <= allowed,
                "lost {lost}, charged {charged}: {}",
                build["summary"]
            );
        }
    }
    assert!(signed >= 20 && refused >= 20, "{signed} were signed and {refused} refused");
}
