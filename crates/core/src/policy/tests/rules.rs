//! Each rule of a grant, and each wallet mode, on one small Build.

use serde_json::{Value, json};

use crate::{
    Asset, Caller, Chain, Code, Result,
    build::{Broadcaster, Plan},
    call::Call,
    evidence::*,
    fixtures::*,
    policy::{Authority, Charge, Mode, Policy, Spend, Target, fee_cap, targets::function_of},
};

fn decide(policy: &Policy, plan: &Plan, evidence: &Evidence) -> Result<Authority> {
    policy.decide(plan, evidence, &caller(), NOW)
}

/// Every rule that is broken, joined by spaces.
fn broken(terms: Value, plan: &Plan, evidence: &Evidence) -> String {
    let details = decide(&granted(terms), plan, evidence).err().and_then(|error| error.details);
    let broken = details.iter().flat_map(|details| details["broken"].as_array().unwrap());
    Vec::from_iter(broken.map(|breach| breach["rule"].as_str().unwrap())).join(" ")
}

fn broken_by(terms: Value, effects: Effects) -> String {
    broken(terms, &hosted_plan(1), &with_fees(&hosted_plan(1), effects))
}

fn calling(data: [u8; 4]) -> Plan {
    edited(hosted_plan(1), |_, call| call.data = data.into())
}

#[test]
fn the_mode_and_the_broadcaster_must_agree() {
    use {Broadcaster::*, Code::*};
    let (holder, grant) = (Ok(Authority::KeyHolder), Ok(Authority::Grant { id: "grt".into() }));
    for (mode, by_wallet, hosted) in [
        (None, Err(PolicyDenied), Err(PolicyDenied)),
        (Some(Mode::Denied), Err(PolicyDenied), Err(PolicyDenied)),
        (Some(Mode::Manual), holder.clone(), Err(BroadcasterConflict)),
        (Some(Mode::ClientAuto), holder, Err(BroadcasterConflict)),
        (Some(Mode::Auto), Err(BroadcasterConflict), grant),
    ] {
        let policy = Policy { mode, ..granted(json!({})) };
        let decided = |plan| {
            decide(&policy, &plan, &with_fees(&plan, swap(1, 2))).map_err(|error| error.code)
        };
        assert_eq!([plan(1), hosted_plan(1)].map(decided), [by_wallet, hosted], "{mode:?}");
        assert!(mode.is_none_or(|mode| mode.to_string().parse() == Ok(mode)));
    }
    assert_eq!([Mode::Auto, Mode::Manual].map(Mode::default_broadcaster), [Hosted, Wallet]);

    let (plan, seen) = (hosted_plan(1), with_fees(&hosted_plan(1), swap(1, 2)));
    let undelegated = Caller { scopes: [].into(), ..caller() };
    assert_eq!(
        granted(json!({})).decide(&plan, &seen, &undelegated, NOW).unwrap_err().code,
        InsufficientScope
    );
    let linked_on = |id| {
        decide(
            &Policy { chains: Some(vec![Chain::Evm(id).into()]), ..granted(json!({})) },
            &plan,
            &seen,
        )
    };
    assert_eq!(
        (linked_on(1).is_ok(), &linked_on(2).unwrap_err().details.unwrap()["rule"]),
        (true, &json!("link"))
    );
}

#[test]
fn the_terms_of_a_plan_are_judged() {
    let seen = with_fees(&hosted_plan(1), swap(1, 2));
    let wide = |tolerance_bps| Plan { tolerance_bps, ..hosted_plan(1) };
    let made = Plan { made_by: Some("shop".into()), ..hosted_plan(1) };
    for (terms, plan, rules) in [
        (json!({ "expiresAt": NOW + 1, "apps": ["default"] }), wide(100), ""),
        (json!({ "expiresAt": NOW }), wide(100), "expiresAt"),
        (json!({ "chains": [2] }), wide(100), "chains"),
        (json!({ "apps": ["shop"] }), wide(100), "apps"),
        (json!({ "apps": ["default"] }), made, "apps"),
        (json!({}), wide(101), "maxToleranceBps"),
        (json!({ "maxToleranceBps": 600 }), wide(600), ""),
    ] {
        let mut seen = seen.clone();
        seen.report.findings = with_fees(&plan, swap(1, 2)).report.findings;
        assert_eq!(broken(terms, &plan, &seen), rules);
    }
}

#[test]
fn targets_are_judged_by_address_and_by_function() {
    let named = |function: &str| json!([{ "address": address(9), "functions": [function] }]);
    for (targets, rules) in [
        (json!(null), "targets"),
        (json!([address(8)]), "targets"),
        (json!([address(9)]), ""),
        (named("0x01020304"), ""),
        (named("0x01020305"), "targets"),
        (named("receive()"), "targets"),
        (json!([{ "address": address(8), "functions": ["0x01020304"] }]), "targets"),
    ] {
        let plan = calling([1, 2, 3, 4]);
        assert_eq!(
            broken(json!({ "targets": targets }), &plan, &with_fees(&plan, swap(1, 2))),
            rules,
            "{targets}"
        );
    }
    assert_eq!(broken_by(json!({ "targets": named("receive()") }), swap(1, 2)), "");

    // Solana reports the programs of a step itself.
    let mut seen = with_fees(&hosted_plan(1), swap(1, 2));
    seen.report.steps[0].targets = vec![address(8)];
    assert_eq!(broken(json!({ "targets": [address(9)] }), &hosted_plan(1), &seen), "targets");

    let transfer = edited(hosted_plan(1), |_, call| {
        (call.to, call.data) = (address(2), [&crate::call::TRANSFER[..], &[0; 64]].concat().into());
    });
    let leaving = Effects { changes: vec![change(WALLET, 2, -5)], ..Effects::default() };
    assert_eq!(broken(json!({}), &transfer, &with_fees(&transfer, leaving)), "budgets");
}

#[test]
fn a_refusal_names_a_function_as_an_owner_would() {
    let data = [1, 2, 3, 4, 5, 6, 7, 8, 9];
    let named = |target, data| function_of(&Call { target, data, plain_asset: None });
    assert_eq!(
        [
            named(address(9), &[]),
            named(crate::svm::SYSTEM, &data),
            named(crate::svm::TOKEN_PROGRAMS[0], &data),
            named(svm::PAYEE, &data)
        ],
        ["receive()", "0x01020304", "0x01", "0x0102030405060708"]
    );
    let plan = calling([1, 2, 3, 4]);
    let mut seen = with_fees(&plan, swap(1, 2));
    seen.report.steps[0].call =
        serde_json::from_value(json!({ "name": "f", "signature": "f()", "args": [] })).unwrap();
    seen.report.findings.push(FindingCode::UnmeasuredPosition.at(1, "Odd."));
    let said =
        decide(&granted(json!({ "targets": [address(9)] })), &plan, &seen).unwrap_err().message;
    assert!(
        said.ends_with(&format!(
            "only if targets names the function 0x01020304 (f()) of {}. Odd",
            address(9)
        )),
        "{said}"
    );
    let target: Target = format!("{}:f()", address(9)).parse().unwrap();
    assert_eq!(target.to_string(), format!("{}, only f()", address(9)));
}

#[test]
fn a_finding_is_covered_by_its_kind_and_by_what_the_owner_named() {
    use FindingCode::*;
    let plan = calling([1, 2, 3, 4]);
    let (whole, named) =
        (json!([address(9)]), json!([{ "address": address(9), "functions": ["0x01020304"] }]));
    let of_no_step = |code: FindingCode| Finding { step: None, ..code.at(1, "") };
    for (finding, is_covered) in [
        (HighFee.at(1, ""), [true, true]),
        (ControlChange.at(1, ""), [false, false]),
        (UnknownFee.at(1, ""), [false, false]),
        (Untraced.at(1, ""), [false, true]),
        (UnmeasuredRight.at(1, ""), [false, true]),
        (UnmeasuredPosition.at(1, ""), [false, true]),
        (Finding { severity: Severity::Info, ..UnmeasuredPosition.at(1, "") }, [true, true]),
        (of_no_step(ControlChange), [false, false]),
        (of_no_step(HighFee), [true, true]),
    ] {
        let mut seen = with_fees(&plan, swap(1, 2));
        seen.report.findings.push(finding.clone());
        let rules =
            [&whole, &named].map(|targets| broken(json!({ "targets": targets }), &plan, &seen));
        assert_eq!(rules, is_covered.map(|is| if is { "" } else { "findings" }), "{finding:?}");
    }
}

#[test]
fn on_solana_only_the_programs_that_are_not_plain_need_naming() {
    let foreign = crate::svm::SvmInstruction { program_id: svm::PAYEE, ..svm::transfer(1) };
    let budget =
        crate::svm::SvmInstruction { program_id: crate::svm::COMPUTE_BUDGET, ..svm::transfer(1) };
    let calls =
        [svm::transfer(1), foreign, budget].into_iter().map(|call| svm::instruction(1, call));
    let plan = svm::scene(calls.collect(), None).build.plan;
    let mut seen = evidence(&plan, Effects::default());
    seen.report.findings.push(FindingCode::UnmeasuredPosition.at(1, ""));
    let rules = |target| {
        broken(
            json!({ "chains": ["devnet"], "targets": [crate::svm::SYSTEM, target] }),
            &plan,
            &seen,
        )
    };
    assert_eq!(
        [json!(svm::PAYEE), json!({ "address": svm::PAYEE, "functions": ["0x02"] })].map(rules),
        ["findings", ""]
    );
}

#[test]
fn spenders_and_recipients_must_be_listed() {
    let approval = || Effects { rights: vec![allowance(0, 5)], ..Effects::default() };
    assert_eq!(
        [json!([]), json!([address(9)])]
            .map(|spenders| broken_by(json!({ "spenders": spenders }), approval())),
        ["spenders", ""]
    );
    assert_eq!(
        [json!([]), json!([address(9)])]
            .map(|recipients| broken_by(json!({ "recipients": recipients }), swap(1, 2))),
        ["recipients", ""]
    );
    let position =
        Position::new(PositionKind::Stake, address(9), String::new(), (Chain::Evm(1), 1));
    let credited = Effects {
        positions: vec![Position { beneficiary: Some(address(3)), ..position }],
        ..Effects::default()
    };
    assert_eq!(broken_by(json!({ "recipients": [] }), credited), "recipients");
}

#[test]
fn the_closest_grant_answers_and_only_a_live_one_asks() {
    let (plan, seen) = (hosted_plan(1), with_fees(&hosted_plan(1), swap(5000, 2)));
    let answer = |all: &[Value]| {
        let mut grants = Vec::from_iter(all.iter().flat_map(|terms| granted(terms.clone()).grants));
        grants.iter_mut().zip('a'..).for_each(|(grant, id)| grant.id = id.into());
        match decide(&Policy { grants, ..Mode::Auto.into() }, &plan, &seen) {
            Ok(Authority::Held { rule, .. }) => format!("held by {rule}"),
            other => other
                .unwrap_err()
                .details
                .map(|details| format!("{} {}", details["grant"], details["rule"]))
                .unwrap()
                .replace('"', ""),
        }
    };
    let (small, apps) = (json!({}), json!({ "apps": [] }));
    let ample = json!([{ "chain": 1, "asset": "native", "perCommit": "99" }, { "chain": 1, "asset": address(1), "perCommit": "5000" }]);
    let two_rules = json!({ "apps": [], "recipients": [] });
    assert_eq!(answer(&[]), "null grants");
    assert_eq!(answer(&[small.clone(), json!({ "otherwise": "ask", "apps": [] })]), "held by apps");
    assert_eq!(answer(&[json!({ "otherwise": "ask", "expiresAt": NOW })]), "a expiresAt");
    assert_eq!(answer(&[json!({ "apps": [], "budgets": ample }), small]), "b budgets[1].perWindow");
    assert_eq!(answer(&[apps, json!({ "apps": [], "budgets": ample })]), "b apps");
    assert_eq!(
        answer(&[json!({ "expiresAt": NOW }), json!({ "chains": [2] }), two_rules]),
        "c apps"
    );
}

#[test]
fn a_refusal_lists_each_breach_once_and_a_few_of_each_rule() {
    let gains = (1..=11).map(|payee| change(address(payee), 1, 1));
    let effects = Effects {
        changes: gains.chain([change(WALLET, 1, -1100)]).collect(),
        ..Effects::default()
    };
    let policy = granted(json!({ "recipients": [] }));
    let refusal =
        decide(&policy, &hosted_plan(1), &with_fees(&hosted_plan(1), effects)).unwrap_err();
    let said = &refusal.message;
    assert!(
        said.starts_with(&format!(
            "the rule recipients of the grant grt refuses it: {} receives",
            address(1)
        )),
        "{said}"
    );
    assert_eq!(said.matches("Also the rule recipients").count(), 7);
    assert!(
        said.contains("it needs 1100 ")
            && said.contains("; add 100 ")
            && said.ends_with("And 3 more like these"),
        "{said}"
    );
    let last = &refusal.details.unwrap()["broken"][8];
    assert_eq!(
        (&last["needed"], &last["left"], &last["kind"]),
        (&json!("1100"), &json!("1000"), &Value::Null)
    );
}

#[test]
fn at_a_signature_the_builds_other_actions_count_towards_its_commit_and_its_own_charge_does_not() {
    let scene = Scene::hosted(1);
    let record = scene.record();
    let budgets = json!([{ "chain": 1, "asset": "native", "perCommit": "99" }, { "chain": 1, "asset": address(1), "perCommit": "150" }]);
    let is_confirmed = |action: &str, token| {
        let mut policy = granted(json!({ "budgets": budgets }));
        let (action, cost) = (action.into(), Asset::Token(address(token)).into());
        let charge =
            Charge { action, chain: Chain::Evm(1), cost, amount: 51.into(), is_reserved: true };
        policy.grants[0].charged.of_build.push(charge);
        policy.confirm(&record, NOW).is_ok()
    };
    assert_eq!(
        [is_confirmed("other", 1), is_confirmed(record.id(), 1), is_confirmed("other", 2)],
        [false, true, true]
    );
}

#[test]
fn an_auto_wallet_signs_nothing_that_is_held() {
    let refusal =
        granted(json!({})).confirm(&Scene::held(hosted_plan(1)).record(), NOW).unwrap_err();
    assert!(refusal.message.contains("no grant or approval"), "{refusal}");
}

#[test]
fn a_fee_cap_is_twice_the_wallets_own_fees_at_the_gas_limit() {
    let mut seen = with_fees(&hosted_plan(1), Effects::default());
    seen.report.chains = [(2, "9"), (1, "3")]
        .map(|(id, price)| {
            serde_json::from_value(json!({ "chainId": id, "engine": "revm", "gasPrice": price }))
                .unwrap()
        })
        .into();
    let network = seen.report.steps[0].fees[0].clone();
    seen.report.steps[0].fees.extend([
        Fee { kind: FeeKind::Priority, ..network.clone() },
        Fee { account: address(3), ..network },
    ]);
    assert_eq!(fee_cap(WALLET, &seen, 0), (2 * (3 * 21_000 + FEE_CAP / 2)).into());
}

#[test]
fn an_operator_can_take_everything_until_it_is_revoked() {
    let operator = |after| Effects {
        rights: vec![Right { kind: ApprovalKind::Operator, ..allowance(1 - after, after) }],
        ..Effects::default()
    };
    let peak = |after| {
        Spend::peak(WALLET, [&operator(after)])
            .of(Chain::Evm(1), Asset::Token(address(1)))
            .0
            .bit_len()
    };
    assert_eq!([1, 0].map(peak), [256, 0]);
    let said =
        decide(&granted(json!({})), &hosted_plan(1), &with_fees(&hosted_plan(1), operator(1)))
            .unwrap_err()
            .message;
    assert!(said.contains("needs an unlimited amount"), "{said}");
}
