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
    price::{Price, Prices, Usd},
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
    /// In cents for a base unit. `None` is a feed that has gone stale.
    Price {
        asset: usize,
        cents: Option<u64>,
    },
}

/// For one asset: the most in a commit, and the most in a window of some seconds.
type Limit = (Option<u64>, Option<(u64, usize)>);

/// One for each asset, and one in cents for the assets that are marked.
type Limits = ([Option<Limit>; 3], Option<(Limit, [bool; 3])>);
type Cents = [Option<u64>; 3];
/// Of each asset, and then what those that a grant's dollars count are worth.
type Amounts = [u64; 4];
const DOLLARS: usize = 3;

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
    limits: [Option<Limit>; 4],
    in_dollars: [bool; 3],
    reserved: Amounts,
    spent_at_second: Vec<Amounts>,
}

impl ModelGrant {
    fn new(&([a, b, c], dollars): &Limits) -> Self {
        let (limit, in_dollars) = dollars.unzip();
        let (limits, in_dollars) = ([a, b, c, limit], in_dollars.unwrap_or_default());
        Self { limits, in_dollars, reserved: [0; 4], spent_at_second: vec![[0; 4]] }
    }

    /// `None` if it would count an amount that has no price.
    fn charge(&self, [a, b, c]: [u64; 3], cents: Cents) -> Option<Amounts> {
        let counted = (0..3).filter(|asset| self.in_dollars[*asset] && [a, b, c][*asset] > 0);
        let worth = counted.map(|asset| Some([a, b, c][asset] * cents[asset]?));
        Some([a, b, c, worth.sum::<Option<u64>>()?])
    }

    fn left(&self, asset: usize) -> Option<u64> {
        let (most, seconds) = self.limits[asset]?.1?;
        let recent = self.spent_at_second.iter().rev().take(seconds + 1);
        let spent: u64 = recent.map(|spent| spent[asset]).sum();
        Some(most.saturating_sub(spent + self.reserved[asset]))
    }

    fn has_room(&self, needs: Amounts) -> bool {
        (0..4).all(|asset| match self.limits[asset] {
            None => needs[asset] == 0 || self.in_dollars[asset],
            Some((per_commit, _)) => [per_commit, self.left(asset)]
                .into_iter()
                .flatten()
                .all(|most| needs[asset] <= most),
        })
    }
}

fn dollars(cents: u64) -> Usd {
    format!("{}.{:02}", cents / 100, cents % 100).parse().unwrap()
}

fn prices(cents: Cents) -> Prices {
    let price = |(asset, cents): (Asset, Option<u64>)| Price {
        usd: cents.map(dollars),
        unknown: cents.is_none().then(|| "stale".to_owned()),
        decimals: Some(0),
        ..Price::fixed(CHAIN, asset, Usd::default())
    };
    Prices(ASSETS.into_iter().zip(cents).map(price).collect())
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

fn grant(id: usize, (limits, in_dollars): &Limits) -> Grant {
    let budget = |(asset, limit): (Asset, &Option<Limit>)| {
        let (per_commit, window) = (*limit)?;
        let (most, seconds) = window.unzip();
        Some(
            json!({ "chain": 1, "asset": asset, "perCommit": per_commit, "perWindow": most, "windowSeconds": seconds }),
        )
    };
    let mut budgets: Vec<_> = ASSETS.into_iter().zip(limits).filter_map(budget).collect();
    budgets.extend(in_dollars.map(|((per_commit, window), marked)| {
        let (most, seconds) = window.unzip();
        let assets = (0..3)
            .filter(|asset| marked[*asset])
            .map(|asset| json!({ "chain": 1, "asset": ASSETS[asset] }));
        json!({
            "asset": "usd", "assets": Vec::from_iter(assets), "perCommit": per_commit.map(dollars),
            "perWindow": most.map(dollars), "windowSeconds": seconds,
        })
    }));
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
        (0..3_usize, option::weighted(0.8, 1..300_u64))
            .prop_map(|(asset, cents)| Event::Price { asset, cents }),
    ];
    vec(event, 1..60)
}

fn limits() -> impl Strategy<Value = Limits> {
    let limit = |scale: u64| {
        let limit =
            (option::of(0..40 * scale), option::weighted(0.8, (0..80 * scale, 1..12_usize)));
        limit.prop_filter("a budget has a bound", |limit| *limit != (None, None))
    };
    let marked = prop::array::uniform3(prop::bool::weighted(0.8));
    prop_oneof![
        (prop::array::uniform3(option::weighted(0.9, limit(1))), Just(None)),
        (
            prop::array::uniform3(option::weighted(0.3, limit(1))),
            (limit(200), marked).prop_map(Some)
        ),
    ]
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
    let mut grant = grant(0, &([Some((None, Some((50, 9)))), None, None], None));
    let of = |amount| Spend([((CHAIN, Asset::Native.into()), amount)].into());
    let (ledger, all) = (&mut grant.charged.ledger, of(Amount(alloy_primitives::U256::MAX)));
    [&all, &of(20.into()), &all].into_iter().for_each(|spend| ledger.reserve(spend));
    [&all, &all].into_iter().for_each(|spend| ledger.release(spend));
    ledger.settle(&of(1.into()), NOW);
    assert_eq!(ledger.settle(&of(1.into()), NOW - 5).at, NOW);
    assert_eq!(grant.charged.left(&grant.terms.budgets[0]), Some(28.into()));
}

fn run(limits: &[Limits], events: Vec<Event>) {
    let grants = limits.iter().enumerate().map(|(id, limits)| grant(id, limits)).collect();
    let mut policy = Policy { grants, ..Mode::Auto.into() };
    let mut model: Vec<_> = limits.iter().map(ModelGrant::new).collect();
    let mut cents = [Some(250), Some(100), Some(7)];
    let (mut now, mut open, mut marks) = (NOW, vec![], vec![Vec::<Mark>::new(); limits.len()]);
    let spend = |amounts: [u64; 3], cents| {
        let mut spend = Spend::default();
        ASSETS.into_iter().zip(amounts).for_each(|(asset, of)| spend.add(CHAIN, asset, of.into()));
        spend.with_dollars(&prices(cents))
    };

    for (number, event) in events.into_iter().enumerate() {
        match event {
            Event::Commit { moves, fee } => {
                let mut needs = [0, 1, 2].map(|asset| worst_loss(&moves, asset));
                needs[0] += 2 * fee * moves.len() as u64;
                let (plan, mut evidence) = hosted_build(&moves, fee);
                evidence.report.prices = prices(cents);
                let decision =
                    policy.decide(&plan, &evidence, &caller(), now).map_err(|error| error.code);
                let chosen = model.iter().position(|grant| {
                    grant.charge(needs, cents).is_some_and(|charge| grant.has_room(charge))
                });
                let expected = chosen.map(|id| Authority::Grant { id: id.to_string().into() });
                assert_eq!(decision, expected.ok_or(Code::PolicyDenied), "event {number}");
                let Some(id) = chosen else { continue };
                let charge = model[id].charge(needs, cents).unwrap();
                (0..4).for_each(|index| model[id].reserved[index] += charge[index]);
                policy.grants[id].charged.ledger.reserve(&spend(needs, cents));
                open.push((id, needs, cents));
            }
            Event::Settle { .. } if open.is_empty() => {}
            Event::Settle { which, percent } => {
                let (id, needs, cents) = open.remove(which % open.len());
                let costs = needs.map(|needed| needed * percent / 100);
                let ledger = &mut policy.grants[id].charged.ledger;
                ledger.release(&spend(needs, cents));
                marks[id].push(ledger.settle(&spend(costs, cents), now));
                let [needs, costs] =
                    [needs, costs].map(|amounts| model[id].charge(amounts, cents).unwrap());
                for index in 0..4 {
                    model[id].reserved[index] -= needs[index];
                    model[id].spent_at_second.last_mut().unwrap()[index] += costs[index];
                }
            }
            Event::Price { asset, cents: now } => cents[asset] = now,
            Event::Wait(seconds) => {
                now.0 += seconds as u64;
                model
                    .iter_mut()
                    .for_each(|grant| grant.spent_at_second.extend(vec![[0; 4]; seconds]));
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
                let asset = budget
                    .unit()
                    .and_then(|unit| ASSETS.iter().position(|asset| *asset == unit.asset));
                let left = match asset {
                    Some(asset) => model.left(asset).map(Amount::from),
                    None => model.left(DOLLARS).map(|cents| dollars(cents).0),
                };
                assert_eq!(grant.charged.left(budget), left, "event {number}");
            }
        }
    }
}
