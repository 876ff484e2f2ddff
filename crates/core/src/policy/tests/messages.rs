//! Which messages a grant covers, and for which Builds the signer signs at all.

use proptest::{collection::vec, prelude::*};
use serde_json::{Value, json};

use crate::{
    Chain,
    build::{BuildAction, MessageAction, MessageKind, Payload, Plan, SealedRoute},
    evidence::{Effects, FindingCode},
    fixtures::*,
    policy::{Grant, Mode, Policy},
};

fn typed(contract: u8, name: &str, chain: Option<u64>) -> Payload {
    let domain = json!({ "verifyingContract": address(contract), "chainId": chain });
    Payload::EvmTypedData { typed_data: json!({ "domain": domain, "primaryType": name }) }
}

fn personal(message: &str) -> Payload {
    Payload::EvmPersonal { message: message.to_owned() }
}

fn routed(payloads: Vec<Payload>, awaited_steps: Vec<u32>) -> Plan {
    let action = |payload| {
        let (kind, description, chain) = (MessageKind::Message, String::new(), Chain::Evm(1));
        BuildAction::Message(MessageAction { kind, signer: WALLET, payload, description, chain })
    };
    let route = Some(SealedRoute { token: "tok".into(), awaited_steps, state: String::new() });
    Plan { actions: payloads.into_iter().map(action).collect(), route, ..plan(0) }
}

/// The rule that refuses the plan, whose last step has the finding.
fn broken_rule(messages: &Value, plan: &Plan, finding: Option<FindingCode>) -> Option<String> {
    let terms = json!({ "expiresAt": NOW + 1, "chains": [1], "budgets": [], "messages": messages });
    let terms = serde_json::from_value(terms).unwrap();
    let grants = vec![Grant { id: "grt".into(), terms, charged: Default::default() }];
    let mut evidence = evidence(plan, Effects::default());
    evidence.report.findings.extend(finding.map(|code| code.at(plan.actions.len() as u32, "")));
    let refusal = Policy { grants, ..Mode::Auto.into() }.decide(plan, &evidence, &caller(), NOW);
    Some(refusal.err()?.details.unwrap()["rule"].as_str().unwrap().to_owned())
}

#[test]
fn each_message_needs_an_entry_that_names_it_and_says_if_it_is_unmetered() {
    use FindingCode::{ForeignDomain, UnmeteredMessage};
    let messages = json!([
        { "verifyingContract": address(1), "primaryType": "Permit" },
        { "verifyingContract": address(2), "primaryType": "Order", "unmetered": true },
        { "verifyingContract": address(2), "primaryType": "Order" },
        { "startsWith": "Hi", "unmetered": true },
    ]);
    for (payload, finding, rule) in [
        (typed(1, "Permit", Some(1)), None, None),
        (typed(1, "Permit", Some(1)), Some(UnmeteredMessage), Some("messages[0].unmetered")),
        (typed(1, "Permit", None), None, Some("messages[0].unmetered")),
        (typed(1, "Order", Some(1)), None, Some("messages")),
        (typed(2, "Permit", Some(1)), None, Some("messages")),
        (typed(2, "Order", None), Some(UnmeteredMessage), None),
        (typed(2, "Order", Some(2)), Some(ForeignDomain), Some("findings")),
        (personal("Hi there"), Some(UnmeteredMessage), None),
        (personal("0x486921"), Some(UnmeteredMessage), None),
        (personal("486921"), Some(UnmeteredMessage), Some("messages")),
        (personal("Oh, Hi"), Some(UnmeteredMessage), Some("messages")),
    ] {
        let plan = routed(vec![typed(1, "Permit", Some(1)), payload.clone()], vec![1, 2]);
        assert_eq!(broken_rule(&messages, &plan, finding).as_deref(), rule, "{payload:?}");
    }
}

#[test]
fn a_refusal_names_the_message() {
    let plan = routed(vec![personal("Hello")], vec![1]);
    let refusal =
        granted(json!({})).decide(&plan, &evidence(&plan, Effects::default()), &caller(), NOW);
    assert!(refusal.unwrap_err().message.contains("the message \"Hello\""));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn one_step_that_nothing_awaits_refuses_the_build(is_awaited in vec(any::<bool>(), 1..5)) {
        let awaited = (1..).zip(&is_awaited).filter(|(_, is)| **is).map(|(step, _)| step);
        let plan = routed(vec![personal("Hi"); is_awaited.len()], awaited.collect());
        let rule = broken_rule(&json!([{ "startsWith": "Hi", "unmetered": true }]), &plan, None);
        prop_assert_eq!(rule.as_deref(), is_awaited.contains(&false).then_some("venue"));
    }
}

#[test]
fn a_foreign_domain_is_covered_only_by_an_entry_that_names_its_chain() {
    let entry =
        json!({ "verifyingContract": address(1), "primaryType": "Order", "unmetered": true });
    let rule = |named: Option<u64>, domain| {
        let mut entry = entry.clone();
        entry["chainId"] = json!(named);
        let plan = routed(vec![typed(1, "Order", Some(domain))], vec![1]);
        broken_rule(&json!([entry]), &plan, (domain != 1).then_some(FindingCode::ForeignDomain))
    };
    assert_eq!(rule(Some(1337), 1337), None);
    assert_eq!(rule(None, 1337).as_deref(), Some("findings"));
    assert_eq!(rule(Some(1337), 5).as_deref(), Some("findings"));
    assert_eq!(rule(Some(1337), 1).as_deref(), Some("messages"));

    let plan = routed(vec![typed(1, "Order", Some(5))], vec![1]);
    let mut seen = evidence(&plan, Effects::default());
    seen.report.findings.push(FindingCode::ForeignDomain.at(1, ""));
    let refusal = granted(json!({ "messages": [entry] })).decide(&plan, &seen, &caller(), NOW);
    assert!(refusal.unwrap_err().message.contains("an entry of messages has that chainId"));
}

#[test]
fn plain_covers_a_budgeted_tokens_permit_and_a_limit_on_losses_covers_no_order() {
    let rule = |contract, name, max_loss_bps: Option<u16>, finding: Option<FindingCode>| {
        let terms = json!({
            "expiresAt": NOW + 1, "chains": [1], "targets": ["plain", address(3)], "maxLossBps": max_loss_bps,
            "budgets": [{ "chain": 1, "asset": address(1), "perCommit": 1 }],
            "messages": [{ "verifyingContract": address(contract), "primaryType": name, "unmetered": true }],
        });
        let terms = serde_json::from_value(terms).unwrap();
        let grants = vec![Grant { id: "grt".into(), terms, charged: Default::default() }];
        let plan = routed(vec![typed(contract, name, Some(1))], vec![1]);
        let mut seen = evidence(&plan, Effects::default());
        seen.report.steps[0].targets = vec![address(contract)];
        seen.report.findings.extend(finding.map(|code| code.at(1, "")));
        let decided = Policy { grants, ..Mode::Auto.into() }.decide(&plan, &seen, &caller(), NOW);
        decided.err().map(|refusal| refusal.details.unwrap()["rule"].take())
    };
    assert_eq!(rule(1, "Permit", Some(100), None), None);
    assert_eq!(rule(2, "Permit", None, None), Some(json!("targets")));
    for (name, finding) in
        [("PermitWitnessTransferFrom", None), ("Order", Some(FindingCode::UnmeteredMessage))]
    {
        assert_eq!(rule(1, name, None, finding), Some(json!("targets")));
        assert_eq!(rule(3, name, None, finding), None);
        assert_eq!(rule(3, name, Some(100), finding), Some(json!("maxLossBps")));
    }
}
