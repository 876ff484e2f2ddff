//! Reading a grant's terms.

use proptest::{prelude::*, sample::select};
use serde_json::{Value, json};

use crate::{Code, Result, fixtures::*, json, limits, policy::GrantTerms};

const SOLANA: &str = "So11111111111111111111111111111111111111112";

fn read(typed: &Value) -> Result<GrantTerms> {
    let terms: GrantTerms = json::read(typed)?;
    terms.validate(WALLET, NOW).map(|()| terms)
}

fn full() -> Value {
    json!({
        "expiresAt": NOW + 60, "chains": [1], "apps": ["default"], "targets": [address(1)],
        "recipients": [address(2)], "spenders": [address(3)], "otherwise": "ask",
        "budgets": [{ "chain": 1, "asset": "native", "perCommit": "5", "perWindow": "9", "windowSeconds": 60 }],
        "messages": [{ "verifyingContract": address(4), "primaryType": "Order", "unmetered": true }],
    })
}

#[test]
fn terms_that_cannot_mean_what_was_meant_are_refused_by_field() {
    let solana = json!(SOLANA);
    for (pointer, value, field) in [
        ("/expiresAt", json!(NOW), "expiresAt"),
        ("/expiresAt", json!(NOW.0 * 1000), "expiresAt"),
        ("/chains", json!([]), "chains"),
        ("/chains", json!([1, "devnet"]), "chains[1]"),
        ("/recipients/0", solana.clone(), "recipients[0]"),
        ("/budgets/0/asset", solana, "budgets[0].asset"),
        ("/budgets/0/chain", json!(2), "budgets[0].chain"),
        ("/budgets/0/perCommit", json!("0.5"), "budgets[0].perCommit"),
        ("/budgets/0/perWindow", Value::Null, "budgets[0].perWindow"),
        ("/budgets/0/windowSeconds", json!(0), "budgets[0].windowSeconds"),
        ("/budgets/0", json!({ "chain": 1, "asset": "native" }), "budgets[0].perCommit"),
        ("/messages/0/primaryType", Value::Null, "messages[0].primaryType"),
        ("/messages/0", json!({ "unmetered": true }), "messages[0].verifyingContract"),
        ("/messages/0", json!({ "startsWith": "Hi" }), "messages[0].unmetered"),
        ("/messages/0", json!({ "startsWith": "", "unmetered": true }), "messages[0].startsWith"),
        (
            "/messages/0",
            json!({ "startsWith": "Hi", "primaryType": "Order" }),
            "messages[0].startsWith",
        ),
        ("/messages/0", json!({ "startsWith": "Hi", "chainId": 1 }), "messages[0].chainId"),
        ("/targets/0", json!({ "address": address(1), "functions": [] }), "targets[0].functions"),
        (
            "/targets/0",
            json!({ "address": address(1), "functions": ["f(unit)"] }),
            "targets[0].functions[0]",
        ),
        ("/otherwise", json!("allow"), "otherwise"),
    ] {
        let mut typed = full();
        *typed.pointer_mut(pointer).unwrap() = value;
        let refusal = read(&typed).unwrap_err();
        assert_eq!(refusal.code, Code::InvalidRequest, "{pointer}");
        assert!(refusal.message.starts_with(&format!("{field}:")), "{refusal}");
    }
}

#[test]
fn terms_that_make_sense_are_taken_and_kept() {
    let mut typed = full();
    typed["messages"][0] = json!({ "startsWith": "Hi", "unmetered": true });
    typed["budgets"][0]["asset"] = json!(address(1));
    typed["budgets"][0]["kind"] = json!("debt");
    let terms = read(&typed).unwrap();
    assert_eq!((terms.windows().pop_last().unwrap_or(0), read(&json!(terms))), (60, Ok(terms)));
}

#[test]
fn a_refusal_says_what_would_do() {
    let mut typed = full();
    typed["targets"][0] = json!(1);
    assert!(read(&typed).unwrap_err().message.contains("an address, {address, functions} or"));

    let on_solana = |field: &str, value: Value| {
        let mut typed = json!({ "expiresAt": NOW + 60, "chains": ["devnet"], "budgets": [] });
        typed[field] = value;
        let terms: GrantTerms = json::read(&typed).unwrap();
        terms.validate(SOLANA.parse().unwrap(), NOW).unwrap_err().message
    };
    assert!(on_solana("messages", full()["messages"].take()).contains("signs no typed data"));
    let named = json!([{ "address": SOLANA, "functions": ["closeAccount"] }]);
    assert!(on_solana("targets", named).contains("snake_case"));
}

#[test]
fn each_limit_is_itself_allowed() {
    for over in [0, 1] {
        let entries = limits::GRANT_ENTRIES + over;
        let named = json!([{ "address": address(1), "functions": vec!["0x01020304"; entries] }]);
        for (field, value) in [
            ("expiresAt", json!(NOW + limits::GRANT_SECONDS + over as u64)),
            ("maxToleranceBps", json!(usize::from(limits::MAX_TOLERANCE_BPS) + over)),
            ("spenders", json!(vec![address(1); entries])),
            ("targets", named),
        ] {
            let mut typed = full();
            typed[field] = value;
            assert_eq!(read(&typed).is_ok(), over == 0, "{field}");
        }
    }
}

fn spelt(number: u64) -> impl Strategy<Value = Value> {
    select(vec![json!(number), json!(number.to_string()), json!(format!("{number:#x}"))])
}

fn number() -> impl Strategy<Value = (u64, Value)> {
    (1..1_u64 << 53).prop_flat_map(|number| (Just(number), spelt(number)))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_spelling_gives_the_same_terms(
        (chain, typed_chain) in number(),
        (most, typed_most) in number(),
        (seconds, typed_seconds) in number(),
        payee: [u8; 20],
    ) {
        let payee = crate::Address::Evm(payee.into()).to_string();
        let terms = read(&json!({
            "expiresAt": (NOW + 1).to_string(), "chains": [typed_chain], "recipients": [payee.to_lowercase()],
            "apps": null, "targets": null, "spenders": null, "messages": null, "otherwise": null,
            "budgets": [{
                "chain": chain, "asset": "native", "perCommit": null, "perWindow": typed_most,
                "windowSeconds": typed_seconds,
            }],
        }))?;
        let stored = json!({
            "expiresAt": NOW + 1, "chains": [chain], "recipients": [payee], "spenders": [], "messages": [],
            "budgets": [{ "chain": chain, "asset": "native", "perWindow": most.to_string(), "windowSeconds": seconds }],
            "otherwise": "refuse",
        });
        prop_assert_eq!(&json!(terms), &stored);
        prop_assert_eq!(read(&stored)?, terms);
    }

    /// A restriction that was skipped for its spelling would widen the grant.
    #[test]
    fn a_misspelt_field_is_refused(
        pointer in select(vec!["", "/budgets/0", "/messages/0"]),
        which: prop::sample::Index,
        typo in "[a-zA-Z_ ]{1,3}",
    ) {
        let mut typed = full();
        prop_assert!(read(&typed).is_ok());
        let object = typed.pointer_mut(pointer).unwrap().as_object_mut().unwrap();
        let name = object.keys().nth(which.index(object.len())).unwrap().clone();
        let value = object.remove(&name).unwrap();
        object.insert(format!("{name}{typo}"), value);
        prop_assert!(read(&typed).unwrap_err().message.contains(&name));
    }
}
