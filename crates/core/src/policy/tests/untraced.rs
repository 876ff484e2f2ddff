//! What a grant covers without targets, and on a node that gives no traces.

use alloy_primitives::hex;
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::json;

use crate::{
    Code,
    build::{Broadcaster, BuildAction, EvmTransaction, Plan},
    evidence::{Effects, FindingCode},
    fixtures::*,
    policy::{Authority, Grant, Mode, Policy},
};

const TRANSFER: [u8; 4] = hex!("a9059cbb");
const APPROVE: [u8; 4] = hex!("095ea7b3");
const TRANSFER_FROM: [u8; 4] = hex!("23b872dd");
const BUDGETED: u8 = 1;

fn policy(targets: serde_json::Value) -> Policy {
    let budgets = [json!("native"), json!(address(BUDGETED))]
        .map(|asset| json!({ "chain": 1, "asset": asset, "perCommit": "1000000000000000000" }));
    let terms =
        json!({ "expiresAt": NOW + 1, "chains": [1], "budgets": budgets, "targets": targets });
    let terms = serde_json::from_value(terms).unwrap();
    Policy {
        chains: None,
        approvals: Default::default(),
        mode: Some(Mode::Auto),
        grants: vec![Grant { id: "grt".into(), terms, charged: Default::default() }],
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn only_a_plain_step_on_a_budgeted_asset_needs_no_target_and_no_trace(
        selector in select(vec![&TRANSFER[..], &APPROVE, &TRANSFER_FROM, &TRANSFER[..3], &[]]),
        arguments in prop_oneof![Just(vec![]), vec(any::<u8>(), 64), vec(any::<u8>(), 1..100)],
        (to, value) in (1..3_u8, 0..2_u64),
        blindness in select(vec![FindingCode::Untraced, FindingCode::UnknownFee]),
    ) {
        let data = [selector, &arguments].concat();
        let is_token_step = [&TRANSFER[..], &APPROVE].contains(&selector) && arguments.len() == 64;
        let is_plain = data.is_empty() || is_token_step && to == BUDGETED && value == 0;
        let step = EvmTransaction {
            to: address(to),
            data: data.into(),
            broadcaster: Broadcaster::Hosted,
            ..transaction(value)
        };
        let plan = Plan { actions: vec![BuildAction::Evm(step)], ..plan(0) };
        let policy = || policy(json!([address(to)]));
        let mut seen = evidence(&plan, Effects::default());
        let authority = policy().decide(&plan, &seen, &caller(), NOW)?;
        prop_assert_eq!(&authority, &Authority::Grant { id: "grt".into() });

        let unlisted = self::policy(json!(null)).decide(&plan, &seen, &caller(), NOW);
        prop_assert_eq!(unlisted.is_ok(), is_plain);

        seen.report.findings.push(blindness.at(1, ""));
        let at_commit = policy().decide(&plan, &seen, &caller(), NOW).err();
        let at_signing = policy().confirm_effects(&authority, &plan, &seen).err();
        let expected = match is_plain && blindness == FindingCode::Untraced {
            true => [None, None],
            // A node that has gone blind since the commit may see again.
            false => [Some(Code::PolicyDenied), Some(Code::ChainUnavailable)],
        };
        prop_assert_eq!([at_commit, at_signing].map(|error| Some(error?.code)), expected);
    }
}
