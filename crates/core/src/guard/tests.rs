use alloy_primitives::{U256, keccak256};
use proptest::{collection, option, prelude::*, sample::select};

use super::*;
use crate::{
    Amount,
    build::{ActionNote, BuildAction, EvmTransaction},
    evidence::{Effects, Right},
    fixtures::{self, address},
    stages,
};

const APPROVE: &str = "approve(address,uint256)";
const DEPOSIT: &str = "deposit()";

fn selector(signature: &str) -> [u8; 4] {
    *keccak256(signature).first_chunk().unwrap()
}

/// An argument is a small number, or the address that [`address`] makes of it.
fn calldata(signature: &str, arguments: &[u8]) -> Vec<u8> {
    let words = arguments.iter().flat_map(|byte| [[0; 12].to_vec(), [*byte; 20].to_vec()].concat());
    selector(signature).into_iter().chain(words).collect()
}

fn call(chain_id: u64, to: u8, data: Vec<u8>) -> BuildAction {
    let (to, data) = (address(to), data.into());
    BuildAction::Evm(EvmTransaction { chain_id, to, data, ..fixtures::transaction(0) })
}

fn plan(actions: Vec<BuildAction>) -> Plan {
    Plan { actions, ..fixtures::plan(0) }
}

fn on_chain(id: u64) -> EvmRules {
    let (contracts, selectors, spenders) = (Allowed::Any, Allowed::Any, Allowed::Any);
    EvmRules { chain_ids: [id].into(), contracts, selectors, spenders }
}

fn table(evm: EvmRules) -> Table {
    Table { name: "table".into(), evm: Some(evm), ..Table::default() }
}

fn one_guard(tables: Vec<Table>) -> Guards {
    Guards(vec![Guard { tables, skill: None }])
}

fn only(byte: u8) -> Allowed<crate::Address> {
    Allowed::Only([address(byte)].into())
}

fn giving_to(spender: u8) -> Effects {
    let right = Right { spender: address(spender), ..fixtures::allowance(0, 5) };
    Effects { rights: vec![right], ..Effects::default() }
}

#[test]
fn every_approving_call_is_read_even_when_cut_short_or_padded_with_dirt() {
    let guards = one_guard(vec![table(EvmRules { spenders: only(1), ..on_chain(1) })]);
    let admits =
        |data| guards.check_plan(&plan(vec![call(1, 9, data)]), &Default::default()).is_ok();
    for (signature, before) in [
        (APPROVE, &[][..]),
        ("increaseAllowance(address,uint256)", &[]),
        ("increaseApproval(address,uint256)", &[]),
        ("setApprovalForAll(address,bool)", &[]),
        ("approve(address,address,uint160,uint48)", &[7]),
    ] {
        let giving = |spender, amount| calldata(signature, &[before, &[spender, amount]].concat());
        assert!(admits(giving(1, 5)) && admits(giving(2, 0)) && admits(giving(0, 5)));
        let mut data = giving(2, 5);
        assert!(!admits(data.clone()), "{signature}");
        data[4 + 32 * before.len()] = 0xff;
        data.pop();
        assert!(!admits(data), "{signature}");
    }
}

#[test]
fn tables_of_one_guard_share_out_the_chains_and_caps_alone_open_none() {
    let caps = Table { caps: Caps { confirm_cap: Some(5), hard_cap: None }, ..Table::default() };
    let first = table(EvmRules { contracts: only(1), ..on_chain(1) });
    let guards = one_guard(vec![first, table(on_chain(2)), caps.clone()]);
    let admits = |chain, to| {
        guards.check_plan(&plan(vec![call(chain, to, vec![])]), &Default::default()).is_ok()
    };
    assert_eq!(
        [admits(1, 1), admits(1, 2), admits(2, 2), admits(3, 1)],
        [true, false, true, false]
    );
    assert!(
        one_guard(vec![caps])
            .check_plan(&plan(vec![call(3, 1, vec![])]), &Default::default())
            .is_ok()
    );
}

#[test]
fn evidence_of_some_steps_is_judged_with_those_still_to_come_and_not_those_sent() {
    let guards = one_guard(vec![table(EvmRules { contracts: only(1), ..on_chain(1) })]);
    let recheck_second = |targets: [u8; 3]| {
        let plan = plan(targets.map(|to| call(1, to, vec![])).into());
        let reviewed = fixtures::evidence(&plan, Effects::default());
        let mut fresh = reviewed.clone();
        fresh.report.steps.retain(|report| report.step == 2);
        guards.judge(&plan, &mut fresh, &Default::default());
        stages::require_no_worse(&plan, 1..2, &reviewed, &fresh).map_err(|error| error.code)
    };
    assert_eq!(recheck_second([2, 1, 1]), Ok(()));
    assert_eq!(recheck_second([1, 2, 1]), Err(Code::GuardFailed));
    assert_eq!(recheck_second([1, 1, 2]), Err(Code::GuardFailed));
}

fn any_allowed<T: Ord + Clone + std::fmt::Debug + 'static>(
    items: Vec<T>,
) -> impl Strategy<Value = Allowed<T>> {
    option::weighted(0.3, collection::btree_set(select(items), 1..3))
        .prop_map(|items| items.map_or(Allowed::Any, Allowed::Only))
}

fn any_guard() -> impl Strategy<Value = Guard> {
    let addresses = || any_allowed(vec![address(1), address(2)]);
    let selectors = any_allowed([APPROVE, DEPOSIT].map(selector).into());
    let evm = (collection::btree_set(1..3u64, 1..3), addresses(), selectors, addresses()).prop_map(
        |(chain_ids, contracts, selectors, spenders)| EvmRules {
            chain_ids,
            contracts,
            selectors,
            spenders,
        },
    );
    let cap = || option::weighted(0.2, 0..10u64);
    let table =
        (option::weighted(0.9, evm), cap(), cap()).prop_map(|(evm, hard_cap, confirm_cap)| Table {
            evm,
            caps: Caps { hard_cap, confirm_cap },
            ..Table::default()
        });
    (collection::vec(table, 0..3), option::weighted(0.2, select(vec!["on", "off"])))
        .prop_map(|(tables, skill)| Guard { tables, skill: skill.map(str::to_owned) })
}

fn any_plan() -> impl Strategy<Value = Plan> {
    let step = (1..3u64, 1..3u8, select(vec![APPROVE, DEPOSIT]), 1..3u8, option::of(0..10u8));
    collection::vec(step, 1..3).prop_map(|steps| {
        let (actions, notes) = (steps.into_iter())
            .map(|(chain, to, signature, spender, usd)| {
                let usd_amount = usd.map(|usd| usd.to_string());
                let note = ActionNote { usd_amount, ..ActionNote::default() };
                (call(chain, to, calldata(signature, &[spender, 1])), note)
            })
            .unzip();
        let mut plan = Plan { notes, ..plan(actions) };
        plan.origin.skills.push("on".into());
        plan
    })
}

/// Whether it can be staged, whether it can be committed, and whether a grant can cover it.
fn admitted(guards: &[Guard], plan: &Plan, spender: u8) -> [bool; 3] {
    let guards = Guards(guards.to_vec());
    let mut evidence = fixtures::evidence(plan, giving_to(spender));
    guards.judge(plan, &mut evidence, &Default::default());
    let commits = stages::require_no_worse(plan, plan.all_steps(), &evidence, &evidence).is_ok();
    [
        guards.check_plan(plan, &Default::default()).is_ok(),
        commits,
        commits && evidence.report.findings.is_empty(),
    ]
}

proptest! {
    #![proptest_config(fixtures::seeded())]
    #[test]
    fn adding_a_guard_never_admits_more(
        guards in collection::vec(any_guard(), 0..3),
        added in any_guard(),
        at: prop::sample::Index,
        plan in any_plan(),
        spender in 1..3u8,
    ) {
        let mut more = guards.clone();
        more.insert(at.index(guards.len() + 1), added);
        let (before, after) = (admitted(&guards, &plan, spender), admitted(&more, &plan, spender));
        prop_assert!(before.iter().zip(after).all(|(before, after)| *before || !after));
    }

    #[test]
    fn what_staging_refuses_fails_in_the_evidence_too(guard in any_guard(), plan in any_plan()) {
        let [stages, commits, _] = admitted(&[guard], &plan, 1);
        prop_assert!(stages || !commits);
    }

    #[test]
    fn a_cap_admits_exactly_the_amounts_up_to_it(cap in 0..1_000_000_000u64, off in -150..150i64) {
        let cents = (cap * 100).saturating_add_signed(off);
        let typed = Amount(U256::from(cents)).in_units(2);
        let claimed = ActionNote::claiming("action", Some(&typed.into())).unwrap().usd_amount.unwrap();
        let caps = Caps { hard_cap: Some(cap), confirm_cap: None };
        prop_assert_eq!(caps.check_hard(|| super::Worth::Claimed(Default::default(), claimed.parse().ok())).is_ok(), cents <= cap * 100);
    }
}
