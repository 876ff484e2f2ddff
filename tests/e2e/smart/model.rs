//! The assertion contract on geth, fuzzed against two models: its rules as arithmetic, and drift itself.

use alloy_primitives::I256;
use lockgate_core::{
    Amount, Asset,
    drift::{self, BoundedStep, DifferenceKind},
    enforcement,
    evidence::{Bound, BoundRule, Bounded, Effects},
};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::scene::*;
use crate::harness::*;

const CASES: usize = 600;

struct Bench {
    smart: Smart,
    tokens: [Address; 2],
}

/// A token and a holder, with the balance before and after.
type Register = (Address, Address, [U256; 2]);

impl Bench {
    fn new() -> Self {
        let smart = Smart::start(Kind::OwnWallet);
        Self { tokens: [0, 1].map(|_| smart.node.deploy(compiled("Registers"), &[])), smart }
    }

    fn around(bounds: &[Bound]) -> [Call; 2] {
        enforcement::around(7, 0, bounds).unwrap().map(|call| Call {
            to: ASSERTIONS,
            value: U256::ZERO,
            data: call.data,
        })
    }

    fn passes(&self, calls: &[Call]) -> bool {
        let (me, node) = (self.smart.me(), &self.smart.node);
        let call = json!({ "from": me, "to": me, "data": SmartAccount::batch_of(me, calls).data });
        let error = node.ask("eth_call", json!([call, "latest"]))["error"].take();
        assert!(error.is_null() || error["code"] == 3, "{error}");
        error.is_null()
    }

    fn holds(&self, bounds: &[Bound], registers: &[Register]) -> bool {
        let set = |side: usize| {
            registers.iter().map(move |(token, holder, amounts)| {
                call!(*token, "set(address,uint256)", holder, amounts[side])
            })
        };
        let [begin, end] = Self::around(bounds);
        self.passes(&Vec::from_iter(set(0).chain([begin]).chain(set(1)).chain([end])))
    }
}

/// A change for each token and holder. A loss is negative.
fn effects(holdings: &[(Address, Address)], amounts: &[i64]) -> Effects {
    let moved = holdings.iter().zip(amounts).filter(|(_, amount)| **amount != 0);
    let changes = moved.map(|((token, holder), amount)| {
            let direction = if *amount > 0 { "in" } else { "out" };
            json!({ "account": holder, "asset": token, "amount": amount.abs().to_string(), "direction": direction, "standard": "erc20", "chainId": 1 })
        });
    Effects { changes: serde_json::from_value(changes.collect()).unwrap(), ..Effects::default() }
}

fn assert_both_are_common(verdicts: &[bool]) {
    let passed = verdicts.iter().filter(|passed| **passed).count();
    assert!((CASES / 6..CASES * 5 / 6).contains(&passed), "{passed}");
}

#[test]
fn each_rule_holds_exactly_up_to_its_limit() {
    use BoundRule::*;
    let (bench, mut random) = (Bench::new(), StdRng::seed_from_u64(1));
    let mut case = || {
        let (mut bounds, mut registers, mut saved, mut is_kept) = (vec![], vec![], 0, true);
        for _ in 0..random.random_range(1..4) {
            let rule = *[Floor, Share, Ceiling, Cap, Exact].choose(&mut random).unwrap();
            let scale = *[10_i128, 1 << 64, 1 << 120].choose(&mut random).unwrap();
            let [before, after, slack] = [0; 3].map(|_| random.random_range(0..scale));
            let value = if matches!(rule, Cap | Exact) { after } else { after - before };
            let limit = match rule {
                Floor => -slack,
                Share => -slack - saved,
                Ceiling | Cap => slack,
                Exact => 0,
            };
            let over = *[limit - 1, limit, limit, limit + 1, 0, slack].choose(&mut random).unwrap();
            is_kept &= match rule {
                Floor | Share => over >= limit,
                Ceiling | Cap => over <= limit,
                Exact => over == limit,
            };
            saved = match rule {
                Floor => over.max(0),
                Share => saved + (over + slack).min(0),
                _ => saved,
            };
            let (token, holder) = (bench.tokens[0], fresh_address());
            let (account, asset) = (holder.into(), Asset::Token(token.into()));
            let (expected, slack) = (I256::unchecked_from(value - over), Amount(U256::from(slack)));
            bounds.push(Bound { rule, account, asset, value: Bounded::Balance, expected, slack });
            registers.push((token, holder, [before, after].map(U256::from)));
        }
        assert_eq!(bench.holds(&bounds, &registers), is_kept, "{bounds:#?} {registers:#?}");
        is_kept
    };
    assert_both_are_common(&Vec::from_iter((0..CASES).map(|_| case())));
}

#[test]
fn a_steps_bounds_hold_exactly_when_drift_finds_its_amounts_no_worse() {
    const HELD: i64 = 1_000_000;
    let (bench, mut random) = (Bench::new(), StdRng::seed_from_u64(2));
    let me = bench.smart.me();
    let holdings =
        Vec::from_iter(bench.tokens.iter().flat_map(|token| {
            [me, fresh_address(), fresh_address()].map(|holder| (*token, holder))
        }));
    let effects = |amounts: &[i64]| effects(&holdings, amounts);
    let mut case = || {
        let tolerance = *[0, 50, 500].choose(&mut random).unwrap();
        let reviewed = Vec::from_iter(holdings.iter().map(|_| {
            *[-1, 0, 1].choose(&mut random).unwrap() * random.random_range(1_000..100_000_i64)
        }));
        let mut actual = reviewed.clone();
        for _ in 0..3 {
            let amount = &mut actual[random.random_range(0..holdings.len())];
            let slack = amount.abs() * i64::from(tolerance) / 10_000;
            *amount += [-slack - 1, -slack - 1, -slack, slack, 300].choose(&mut random).unwrap();
        }
        let (reviewed, pinned) =
            (effects(&reviewed), bench.tokens.map(|token| Asset::Token(token.into())));
        let differences = drift::compare(me.into(), &reviewed, &effects(&actual), tolerance);
        // Who else gains is not bounded: the wallet's own loss is.
        let is_kept = !differences
            .iter()
            .any(|one| one.kind.is_worse() && one.kind != DifferenceKind::NewRecipient);

        let bounds = drift::bounds(
            me.into(),
            &[BoundedStep { effects: &reviewed, is_plain: false }],
            &pinned,
            tolerance,
        );
        let registers = holdings.iter().zip(&actual).map(|((token, holder), change)| {
            (*token, *holder, [HELD, HELD + change].map(U256::from))
        });
        assert_eq!(
            bench.holds(&bounds, &Vec::from_iter(registers)),
            is_kept,
            "{bounds:#?} {actual:?} {differences:#?}"
        );
        is_kept
    };
    assert_both_are_common(&Vec::from_iter((0..CASES).map(|_| case())));
}

#[test]
fn nothing_in_a_batch_can_take_the_values_anew_or_skip_taking_them() {
    let bench = Bench::new();
    let (me, token) = (bench.smart.me(), bench.tokens[0]);
    let pin = |token: Address| drift::bounds(me.into(), &[], &[Asset::Token(token.into())], 0);
    let ([begin, end], set) = (Bench::around(&pin(token)), |amount: U256| {
        call!(token, "set(address,uint256)", me, amount)
    });
    let [full, empty] = [U256::from(9), U256::ZERO].map(set);
    assert!(bench.passes(&[empty.clone(), begin.clone(), full.clone(), end.clone()]));
    assert!(!bench.passes(&[
        full.clone(),
        begin.clone(),
        end.clone(),
        empty.clone(),
        begin.clone(),
        end.clone()
    ]));
    assert!(!bench.passes(std::slice::from_ref(&end)));
    // A balance that would wrap round, and a contract that tells none.
    assert!(!bench.passes(&[set(U256::MAX), begin, empty, end]));
    assert!(!bench.passes(&Bench::around(&pin(bench.smart.node.deploy(compiled("Till"), &[])))));
    assert!(bench.passes(&Bench::around(&pin(fresh_address()))));
}

#[test]
fn what_the_wallet_saves_excuses_its_payees_once() {
    let bench = Bench::new();
    let (token, holders) = (bench.tokens[0], [bench.smart.me(), fresh_address(), fresh_address()]);
    let effects = |amounts: [i64; 3]| effects(&holders.map(|holder| (token, holder)), &amounts);
    let reviewed = effects([-200, 100, 100]);
    let steps = [BoundedStep { effects: &reviewed, is_plain: false }];
    let bounds = drift::bounds(holders[0].into(), &steps, &[], 0);
    for (actual, is_kept) in
        [([-100, 40, 60], true), ([-100, 40, 59], false), ([-100, 0, 0], false)]
    {
        let registers =
            [0, 1, 2].map(|at| (token, holders[at], [200, 200 + actual[at]].map(U256::from)));
        let differences = drift::compare(holders[0].into(), &reviewed, &effects(actual), 0);
        let is_no_worse = !differences.iter().any(|one| one.kind.is_worse());
        assert_eq!([bench.holds(&bounds, &registers), is_no_worse], [is_kept; 2], "{actual:?}");
    }
}
