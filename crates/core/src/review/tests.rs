use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::{
    Amount,
    action::Held,
    build::BuildAction,
    evidence::{Effects, FindingCode, Right},
    fixtures::{self, WALLET, address, allowance, change},
};

/// Two swaps on two chains, and so two Actions. The second has a critical finding.
fn two_part_build() -> Build {
    let mut plan = fixtures::plan(2);
    if let BuildAction::Evm(second) = &mut plan.actions[1] {
        (second.chain_id, second.label) = (2, "safe\n\u{1b}[2J\u{202e}".into());
    }
    let mut evidence = fixtures::evidence(&plan, fixtures::swap(100, 200));
    evidence.report.findings.push(FindingCode::SpenderIsEoa.at(2, "a person may take it"));
    fixtures::keyring().attest(plan, Some(evidence)).unwrap()
}

fn action_of(build: &Build) -> Action {
    let simulation = &build.evidence.as_ref().unwrap().simulation;
    let action = json!({
        "id": "act", "revision": 1, "state": "pending", "created_at": 1, "expires_at": 2,
        "request": { "type": "execute_evm", "transactions": [], "simulation": simulation },
        "digest": build.digest, "wallet": WALLET,
    });
    serde_json::from_value(action).unwrap()
}

#[test]
fn an_action_shows_its_own_steps_unless_its_approval_covers_the_build() {
    let build = two_part_build();
    let mut action = action_of(&build);
    let first = Review::of_action(&build, &action, 0).unwrap();
    assert_eq!((first.steps.len(), &*first.assets_out[0].amount.units), (1, "100"));
    assert_eq!(first.assets_out[0].counterparties, [address(9)]);
    assert_eq!((first.critical.len(), first.part.unwrap().critical_elsewhere), (0, 1));

    let second = Review::of_action(&build, &action, 1).unwrap();
    assert_eq!((second.steps[0].step, second.critical.len()), (2, 1));
    assert_eq!(second.claims[0].text, "safe\u{fffd}\u{fffd}[2J\u{fffd}");
    assert!(Review::of_action(&build, &action, 2).is_err());

    action.held =
        Some(Held { rule: "budgets".into(), reason: String::new(), approvals: Default::default() });
    let held = Review::of_action(&build, &action, 0).unwrap();
    assert_eq!((held.steps.len(), held.critical.len()), (2, 1));
    assert_eq!(held.assets_out[0].amount.units, "200");
}

#[test]
fn an_allowance_that_a_later_step_uses_up_is_still_a_right_gained() {
    let (gained, reduced) =
        rights::gained_and_reduced(&[allowance(0, 70), Right { step: 2, ..allowance(70, 0) }]);
    assert_eq!((&*gained[0].allowed.units, &*gained[0].left.units), ("70", "0"));
    assert_eq!((gained.len(), reduced.len()), (1, 0));
    let (gained, reduced) = rights::gained_and_reduced(&[allowance(70, 0)]);
    assert_eq!((gained.len(), reduced.len()), (0, 1));
}

proptest! {
    #![proptest_config(fixtures::seeded())]
    #[test]
    fn flows_add_up_to_each_measured_change(amounts in prop::collection::vec(-50_i64..50, 1..5)) {
        let changes = (1..).zip(&amounts).filter(|(_, amount)| **amount != 0);
        let changes = changes.map(|(byte, amount)| change(address(byte), 1, *amount)).collect();
        let flows = flows::of(1, &Effects { changes, ..Effects::default() });
        for (byte, amount) in (1..).zip(amounts) {
            let total = |end: fn(&Flow) -> Option<Address>| -> Amount {
                let own = flows.iter().filter(|flow| end(flow) == Some(address(byte)));
                own.map(|flow| flow.amount.amount).sum()
            };
            prop_assert_eq!(total(|flow| flow.to), amount.max(0).unsigned_abs().into());
            prop_assert_eq!(total(|flow| flow.from), amount.min(0).unsigned_abs().into());
        }
    }
}
