//! What one person may change alone. An edit that passes for narrower must cover nothing that the grant refused before.

use proptest::{collection::vec, option, prelude::*, sample::subsequence};
use serde_json::{Value, from_value, json};

use crate::{
    Asset, Chain,
    build::{Broadcaster, BuildAction},
    evidence::Effects,
    fixtures::*,
    policy::{Charged, Grant, GrantTerms, Mode, Policy, PolicyChange, Spend},
    price::{Price, Prices},
};

const TOKENS: [u8; 3] = [1, 2, 3];

fn terms(fields: &Value) -> GrantTerms {
    let mut terms = json!({ "expiresAt": NOW.0 + 50, "chains": [1], "budgets": [] });
    fields.as_object().unwrap().iter().for_each(|(name, value)| terms[name] = value.clone());
    from_value(terms).unwrap()
}

/// The policy before, and the terms as the store would settle them.
fn edit(
    before: &Value,
    after: &Value,
    charged: Charged,
) -> (Policy, GrantTerms, Vec<&'static str>) {
    let (before, mut after) = (terms(before), terms(after));
    after.remember_assets_of(&before.budgets);
    let policy = Policy {
        grants: vec![Grant { id: "g".into(), terms: before, charged }],
        ..Mode::Auto.into()
    };
    let widens = policy
        .widenings(&PolicyChange::EditGrant { grant: "g".into(), terms: after.clone().into() });
    (policy, after, widens)
}

fn dollars(tokens: &[u8], most: u64, seconds: u64) -> Value {
    let assets =
        Vec::from_iter(tokens.iter().map(|token| json!({ "chain": 1, "asset": address(*token) })));
    json!({ "asset": "usd", "assets": assets, "perWindow": most, "windowSeconds": seconds })
}

fn prices() -> Prices {
    let price = |token| Price {
        decimals: Some(0),
        ..Price::fixed(Chain::Evm(1), Asset::Token(address(token)), "1".parse().unwrap())
    };
    Prices(TOKENS.map(price).into())
}

#[test]
fn each_field_is_wider_one_way_and_narrower_the_other() {
    let (a, b) = (address(1), address(2));
    let named = |functions: &[&str]| json!([{ "address": a, "functions": functions }]);
    for (field, narrow, wide) in [
        ("expiresAt", json!(NOW.0 + 1), json!(NOW.0 + 2)),
        ("chains", json!([1]), json!([1, 10])),
        ("apps", json!(["a"]), json!(null)),
        ("tokens", json!(["tok_a"]), json!(["tok_a", "tok_b"])),
        ("tokens", json!([]), json!(null)),
        ("targets", json!([a]), json!([a, b])),
        ("targets", json!([a]), json!([a, "plain"])),
        ("targets", json!(null), json!([a, "plain"])),
        ("targets", named(&["a()"]), named(&["a()", "b()"])),
        ("recipients", json!([a]), json!(null)),
        ("spenders", json!([]), json!([a])),
        ("messages", json!([]), json!([{ "startsWith": "a", "unmetered": true }])),
        ("maxToleranceBps", json!(null), json!(101)),
        ("maxLossBps", json!(100), json!(101)),
        ("maxLossBps", json!(500), json!(null)),
        ("enforced", json!(true), json!(false)),
        ("otherwise", json!("refuse"), json!("ask")),
        ("budgets", json!([dollars(&[1], 5, 9)]), json!([dollars(&[1], 6, 9)])),
        ("budgets", json!([dollars(&[1], 5, 9)]), json!([dollars(&[1], 5, 8)])),
        ("budgets", json!([dollars(&[1], 5, 9)]), json!([dollars(&[1, 2], 5, 9)])),
        (
            "budgets",
            json!([dollars(&[1, 2], 5, 9)]),
            json!([dollars(&[1], 5, 9), dollars(&[2], 5, 9)]),
        ),
        ("budgets", json!([]), json!([{ "chain": 1, "asset": a, "kind": "debt", "perCommit": 1 }])),
    ] {
        let [narrow, wide] = [narrow, wide].map(|value| json!({ field: value }));
        assert_eq!(edit(&narrow, &wide, Charged::default()).2, [field], "{wide}");
        assert!(edit(&wide, &narrow, Charged::default()).2.is_empty(), "{narrow}");
    }
    // Each of these allows something that the other does not.
    for (field, one, other) in [
        ("targets", json!([a]), named(&["a()"])),
        ("targets", json!([a]), json!(null)),
        ("maxLossBps", json!(501), json!(null)),
    ] {
        let [one, other] = [one, other].map(|value| json!({ field: value }));
        assert_eq!(
            [edit(&one, &other, Charged::default()).2, edit(&other, &one, Charged::default()).2],
            [[field]; 2]
        );
    }
}

#[test]
fn only_a_lock_or_a_step_back_to_manual_is_a_narrower_mode() {
    use Mode::*;
    let narrower = [
        (Auto, Manual),
        (ClientAuto, Manual),
        (Auto, Denied),
        (ClientAuto, Denied),
        (Manual, Denied),
    ];
    for (from, mode) in [Manual, ClientAuto, Auto, Denied]
        .into_iter()
        .flat_map(|from| [Manual, ClientAuto, Auto, Denied].map(|mode| (from, mode)))
    {
        let holds_at_once = Policy::from(from).widenings(&PolicyChange::Mode { mode }).is_empty();
        assert_eq!(
            holds_at_once,
            from == mode || narrower.contains(&(from, mode)),
            "{from} to {mode}"
        );
    }
}

fn budgets() -> impl Strategy<Value = Value> {
    let budget =
        (subsequence(TOKENS.to_vec(), 1..=3), any::<bool>(), option::of(1..4_u64), 1..4_u64);
    let budget = budget.prop_map(|(tokens, is_in_dollars, per_commit, most)| {
        let mut budget = match is_in_dollars {
            true => dollars(&tokens, most * 4, 9),
            false => json!({ "chain": 1, "asset": address(tokens[0]), "perWindow": most * 4, "windowSeconds": 9 }),
        };
        budget["perCommit"] = json!(per_commit.map(|most| most * 2));
        budget
    });
    vec(budget, 1..4).prop_map(|budgets| json!({ "budgets": budgets }))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4096, ..seeded() })]
    #[test]
    fn budgets_that_pass_for_narrower_cover_no_payment_that_was_refused(
        before in budgets(), after in budgets(), spent in prop::array::uniform3(0..5_u64),
    ) {
        let (mut charged, mut spend) = (Charged::default(), Spend::default());
        TOKENS.into_iter().zip(spent).for_each(|(token, of)| spend.add(Chain::Evm(1), Asset::Token(address(token)), of.into()));
        charged.ledger.settle(&spend.with_dollars(&prices()), NOW);
        let (policy, after, widens) = edit(&before, &after, charged);
        let mut edited = policy.clone();
        edited.grants[0].terms = after;

        let mut plan = plan(1);
        let [BuildAction::Evm(transaction)] = &mut plan.actions[..] else { unreachable!() };
        transaction.broadcaster = Broadcaster::Hosted;
        for payment in (1..64_i64).filter(|_| widens.is_empty()) {
            let amounts = TOKENS.into_iter().zip([payment % 4, payment / 4 % 4, payment / 16]).filter(|(_, of)| *of > 0);
            let changes = amounts.flat_map(|(token, of)| [change(WALLET, token, -2 * of), change(address(9), token, 2 * of)]);
            let mut seen = evidence(&plan, Effects { changes: changes.collect(), ..Effects::default() });
            seen.report.prices = prices();
            let covers = |policy: &Policy| policy.decide(&plan, &seen, &caller(), NOW).is_ok();
            prop_assert!(covers(&policy) || !covers(&edited), "payment {}", payment);
        }
    }
}
