//! Budgets against a naive model. It has small integers and a ledger with a cell for each second, and uses nothing
//! of the code under test.

use proptest::{collection::vec, option, prelude::*};
use serde_json::{from_value, json};

use crate::{
    Amount, Asset, Chain, Code,
    build::{Broadcaster, BuildAction, Plan},
    evidence::{BalanceChange, Effects, Evidence, MeasuredStep, Measurement, Right},
    fixtures::*,
    policy::{Authority, Grant, Mark, Mode, Policy, Spend},
};

const CHAIN: Chain = Chain::Evm(1);
/// The coin, then two tokens.
const ASSETS: [Asset; 3] = [Asset::Native, Asset::Token(address(1)), Asset::Token(address(2))];
/// The spender that could take plenty before the Build began. Spenders 0 and 1 could take nothing.
const OLD_SPENDER: usize = 2;

#[derive(Debug, Clone, Copy)]
enum Move {
    Pay {
        asset: usize,
        amount: u64,
    },
    Receive {
        asset: usize,
        amount: u64,
    },
    Approve {
        asset: usize,
        spender: usize,
        amount: u64,
    },
    /// The spender takes this much, or all that it may.
    Pull {
        asset: usize,
        spender: usize,
        amount: u64,
    },
}

#[derive(Debug, Clone)]
enum Event {
    Commit {
        moves: Vec<Move>,
        fee: u64,
    },
    /// An open commit ends, having really cost this many hundredths of its reservation.
    Settle {
        which: usize,
        percent: u64,
    },
    Wait(usize),
}

/// For one asset: the most in a commit, and the most in a window of some seconds.
type Limit = (Option<u64>, Option<(u64, usize)>);

#[derive(Clone, Copy)]
struct Ledger {
    lost: [u64; 3],
    allowed: [[u64; 3]; 3],
}

fn replay(moves: &[Move]) -> Ledger {
    let mut ledger = Ledger { lost: [0; 3], allowed: [[0, 0, 1_000_000]; 3] };
    for step in moves {
        match *step {
            Move::Pay { asset, amount } => ledger.lost[asset] += amount,
            Move::Receive { .. } => {}
            Move::Approve { asset, spender, amount } => ledger.allowed[asset][spender] = amount,
            Move::Pull { asset, spender, amount } => {
                let taken = amount.min(ledger.allowed[asset][spender]);
                ledger.allowed[asset][spender] -= taken;
                ledger.lost[asset] += taken;
            }
        }
    }
    ledger
}

/// The batch stops at the worst moment. A spender that it has approved takes all that it may then, and also just
/// before it is approved again.
fn worst_loss(moves: &[Move], asset: usize) -> u64 {
    let loss = |landed| {
        let (mut raced, mut drains) = (vec![], [None; 3]);
        for &step in &moves[..landed] {
            if let Move::Approve { asset: approved, spender, .. } = step
                && approved == asset
            {
                raced.extend(drains[spender].replace(Move::Pull {
                    asset,
                    spender,
                    amount: u64::MAX,
                }));
            }
            raced.push(step);
        }
        raced.extend(drains.into_iter().flatten());
        replay(&raced).lost[asset]
    };
    (0..=moves.len()).map(loss).max().unwrap()
}

struct ModelGrant {
    limits: [Option<Limit>; 3],
    reserved: [u64; 3],
    spent_at_second: Vec<[u64; 3]>,
}

impl ModelGrant {
    fn left(&self, asset: usize) -> Option<u64> {
        let (most, seconds) = self.limits[asset]?.1?;
        let recent = self.spent_at_second.iter().rev().take(seconds + 1);
        let spent: u64 = recent.map(|spent| spent[asset]).sum();
        Some(most.saturating_sub(spent + self.reserved[asset]))
    }

    fn has_room(&self, needs: [u64; 3]) -> bool {
        (0..3).all(|asset| match self.limits[asset] {
            None => needs[asset] == 0,
            Some((per_commit, _)) => [per_commit, self.left(asset)]
                .into_iter()
                .flatten()
                .all(|most| needs[asset] <= most),
        })
    }
}

/// What a simulation would report for each move.
fn effects(moves: &[Move]) -> Vec<Effects> {
    let of_step = |(index, step): (usize, &Move)| {
        let (before, after) = (replay(&moves[..index]), replay(&moves[..=index]));
        let (asset, gained, spender) = match *step {
            Move::Pay { asset, .. } => (asset, 0, None),
            Move::Receive { asset, amount } => (asset, amount, None),
            Move::Approve { asset, spender, .. } | Move::Pull { asset, spender, .. } => {
                (asset, 0, Some(spender))
            }
        };
        let net = (gained + before.lost[asset]).cast_signed() - after.lost[asset].cast_signed();
        let number = crate::evidence::step_number(index);
        let side = |account, net| BalanceChange {
            asset: ASSETS[asset],
            step: Some(number),
            ..change(account, 0, net)
        };
        let right = |spender: usize| Right {
            asset: ASSETS[asset],
            spender: address(10 + spender as u8),
            step: number,
            is_set: matches!(step, Move::Approve { .. }),
            ..allowance(before.allowed[asset][spender], after.allowed[asset][spender])
        };
        Effects {
            changes: if net == 0 {
                vec![]
            } else {
                vec![side(WALLET, net), side(address(9), -net)]
            },
            rights: spender.map(right).into_iter().collect(),
            ..Effects::default()
        }
    };
    moves.iter().enumerate().map(of_step).collect()
}

fn hosted_build(moves: &[Move], fee: u64) -> (Plan, Evidence) {
    let mut plan = plan(moves.len() as u64);
    for action in &mut plan.actions {
        let BuildAction::Evm(transaction) = action else { unreachable!() };
        transaction.broadcaster = Broadcaster::Hosted;
    }
    let fees = json!([{
        "asset": "native", "amount": fee, "account": WALLET, "kind": "network", "symbol": "ETH",
        "decimals": 18, "chainId": 1,
    }]);
    let mut steps = vec![];
    for (mut report, effects) in
        evidence(&plan, Effects::default()).report.steps.into_iter().zip(effects(moves))
    {
        report.fees = from_value(fees.clone()).unwrap();
        steps.push(MeasuredStep { effects, ..MeasuredStep::new(report) });
    }
    let evidence =
        Evidence::assemble(&plan, Measurement { chains: vec![], batches: vec![], steps });
    (plan, evidence)
}

fn grant(id: usize, limits: &[Option<Limit>; 3]) -> Grant {
    let budget = |(asset, limit): (Asset, &Option<Limit>)| {
        let (per_commit, window) = (*limit)?;
        let (most, seconds) = window.unzip();
        Some(
            json!({ "chain": 1, "asset": asset, "perCommit": per_commit, "perWindow": most, "windowSeconds": seconds }),
        )
    };
    let budgets: Vec<_> = ASSETS.into_iter().zip(limits).filter_map(budget).collect();
    let spenders = [10, 11, 12].map(address);
    let terms =
        json!({ "expiresAt": NOW.0 * 2, "chains": [1], "spenders": spenders, "budgets": budgets });
    Grant {
        id: id.to_string().into(),
        terms: from_value(terms).unwrap(),
        charged: Default::default(),
    }
}

fn moves(most: usize) -> impl Strategy<Value = Vec<Move>> {
    let step =
        prop_oneof![
            (0..3_usize, 0..20_u64).prop_map(|(asset, amount)| Move::Pay { asset, amount }),
            (0..3_usize, 0..20_u64).prop_map(|(asset, amount)| Move::Receive { asset, amount }),
            (1..3_usize, 0..=OLD_SPENDER, 0..20_u64)
                .prop_map(|(asset, spender, amount)| Move::Approve { asset, spender, amount }),
            (1..3_usize, 0..=OLD_SPENDER, 1..20_u64)
                .prop_map(|(asset, spender, amount)| Move::Pull { asset, spender, amount }),
        ];
    vec(step, 1..=most)
}

fn events() -> impl Strategy<Value = Vec<Event>> {
    let event = prop_oneof![
        (moves(4), 0..3_u64).prop_map(|(moves, fee)| Event::Commit { moves, fee }),
        (0..8_usize, prop_oneof![Just(0), 0..150_u64])
            .prop_map(|(which, percent)| Event::Settle { which, percent }),
        (1..4_usize).prop_map(Event::Wait),
    ];
    vec(event, 1..60)
}

fn limits() -> impl Strategy<Value = [Option<Limit>; 3]> {
    let limit = (option::of(0..40_u64), option::weighted(0.8, (0..80_u64, 1..12_usize)));
    let limit = limit.prop_filter("a budget has a bound", |limit| *limit != (None, None));
    prop::array::uniform3(option::weighted(0.9, limit))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_peak_is_the_most_that_a_batch_cut_short_can_lose(moves in moves(16)) {
        let peak = Spend::peak(WALLET, &effects(&moves));
        for (index, asset) in ASSETS.into_iter().enumerate() {
            prop_assert_eq!(peak.of(CHAIN, asset), Amount::from(worst_loss(&moves, index)));
        }
    }

    #[test]
    fn commits_settlements_and_time_go_as_in_the_model(limits in vec(limits(), 1..3), events in events()) {
        run(&limits, events);
    }
}

#[test]
fn totals_past_256_bits_and_a_clock_that_goes_back_give_no_budget_back() {
    let mut grant = grant(0, &[Some((None, Some((50, 9)))), None, None]);
    let of = |amount| Spend([((CHAIN, Asset::Native.into()), amount)].into());
    let (ledger, all) = (&mut grant.charged.ledger, of(Amount(alloy_primitives::U256::MAX)));
    [&all, &of(20.into()), &all].into_iter().for_each(|spend| ledger.reserve(spend));
    [&all, &all].into_iter().for_each(|spend| ledger.release(spend));
    ledger.settle(&of(1.into()), NOW);
    assert_eq!(ledger.settle(&of(1.into()), NOW - 5).at, NOW);
    assert_eq!(grant.charged.left(&grant.terms.budgets[0]), Some(28.into()));
}

fn run(limits: &[[Option<Limit>; 3]], events: Vec<Event>) {
    let grants = limits.iter().enumerate().map(|(id, limits)| grant(id, limits)).collect();
    let mut policy = Policy { mode: Some(Mode::Auto), chains: None, grants };
    let fresh = |&limits| ModelGrant { limits, reserved: [0; 3], spent_at_second: vec![[0; 3]] };
    let mut model: Vec<_> = limits.iter().map(fresh).collect();
    let (mut now, mut open, mut marks) = (NOW, vec![], vec![Vec::<Mark>::new(); limits.len()]);
    let spend = |amounts: [u64; 3]| {
        let mut spend = Spend::default();
        ASSETS.into_iter().zip(amounts).for_each(|(asset, of)| spend.add(CHAIN, asset, of.into()));
        spend
    };

    for (number, event) in events.into_iter().enumerate() {
        match event {
            Event::Commit { moves, fee } => {
                let mut needs = [0, 1, 2].map(|asset| worst_loss(&moves, asset));
                needs[0] += 2 * fee * moves.len() as u64;
                let (plan, evidence) = hosted_build(&moves, fee);
                let decision =
                    policy.decide(&plan, &evidence, &caller(), now).map_err(|error| error.code);
                let chosen = model.iter().position(|grant| grant.has_room(needs));
                let expected = chosen.map(|id| Authority::Grant { id: id.to_string().into() });
                assert_eq!(decision, expected.ok_or(Code::PolicyDenied), "event {number}");
                let Some(id) = chosen else { continue };
                (0..3).for_each(|index| model[id].reserved[index] += needs[index]);
                policy.grants[id].charged.ledger.reserve(&spend(needs));
                open.push((id, needs));
            }
            Event::Settle { .. } if open.is_empty() => {}
            Event::Settle { which, percent } => {
                let (id, needs) = open.remove(which % open.len());
                let costs = needs.map(|needed| needed * percent / 100);
                let ledger = &mut policy.grants[id].charged.ledger;
                ledger.release(&spend(needs));
                marks[id].push(ledger.settle(&spend(costs), now));
                for index in 0..3 {
                    model[id].reserved[index] -= needs[index];
                    model[id].spent_at_second.last_mut().unwrap()[index] += costs[index];
                }
            }
            Event::Wait(seconds) => {
                now.0 += seconds as u64;
                model
                    .iter_mut()
                    .for_each(|grant| grant.spent_at_second.extend(vec![[0; 3]; seconds]));
            }
        }
        for ((grant, model), marks) in policy.grants.iter_mut().zip(&model).zip(&marks) {
            let charged = &mut grant.charged;
            charged.ledger = from_value(json!(charged.ledger)).unwrap();
            for window in grant.terms.windows() {
                let first =
                    || Some(&marks.iter().find(|mark| mark.at >= now - window)?.spent_before);
                let before = charged.ledger.spent_before(now - window).or_else(first);
                charged.before_window.insert(window, before.unwrap().clone());
            }
            for budget in &grant.terms.budgets {
                let asset = ASSETS.iter().position(|asset| *asset == budget.asset).unwrap();
                assert_eq!(
                    grant.charged.left(budget),
                    model.left(asset).map(Amount::from),
                    "event {number}"
                );
            }
        }
    }
}
