use alloy_primitives::{Address, U256};
use lockgate_core::{Chain, evidence::*};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{permit::Permit, *};

const WALLET: Address = Address::repeat_byte(1);

fn members(list: &str) -> Value {
    let member = |(kind, name)| json!({ "name": name, "type": kind });
    list.split(',').filter_map(|member| member.split_once(' ')).map(member).collect()
}

fn permit(value: impl serde::Serialize) -> Value {
    json!({
        "types": { "Permit": members("address owner,address spender,uint256 value,uint256 nonce,uint256 deadline") },
        "primaryType": "Permit",
        "domain": { "name": "T", "chainId": 1, "verifyingContract": Address::repeat_byte(2) },
        "message": { "owner": WALLET, "spender": Address::repeat_byte(3), "value": value, "nonce": 0, "deadline": 9 },
    })
}

fn single(kind: &str, value: Value) -> Value {
    let types = json!({ "T": [{ "name": "v", "type": kind }] });
    json!({ "types": types, "primaryType": "T", "domain": {}, "message": { "v": value } })
}

fn read(value: &Value) -> Result<TypedData> {
    TypedData::read("t", value)
}

fn measured(typed: &Value, step: u32) -> MeasuredStep {
    let message = Message::Typed(read(typed).unwrap().into());
    effects::read(&message, WALLET, Chain::Evm(1), step, &Readings::default())
}

#[test]
fn types_with_more_than_one_reading_are_refused() {
    for kind in
        ["uint", "uint08", "uint7", "bytes33", "bytes0", "uint8[0]", "uint8[01]", "uint8 ", "U"]
    {
        let error = read(&single(kind, json!(1))).unwrap_err();
        assert!(error.message.starts_with("t.types.T[0].type: "), "{error}");
    }
    let mut shadowed = single("address", json!({}));
    shadowed["types"]["address"] = json!([]);
    assert!(read(&shadowed).unwrap_err().message.contains("Solidity type"));
    let mut hidden_chain = permit(1);
    hidden_chain["types"]["EIP712Domain"] =
        members("string name,string chainId,address verifyingContract");
    assert!(read(&hidden_chain).unwrap_err().message.contains("string chainId"));
}

#[test]
fn size_count_and_depth_are_bounded() {
    let mut deep = single("T[]", json!([]));
    for _ in 0..limits::DEPTH {
        deep["message"] = json!({ "v": [deep["message"]] });
    }
    let long = single("string", json!("x".repeat(limits::TYPED_DATA_BYTES)));
    let many = single("bool[]", json!(vec![true; limits::VALUES]));
    for typed in [deep, long, many] {
        assert_eq!(read(&typed).unwrap_err().code, Code::TooLarge);
    }
}

#[test]
fn a_later_permit_adds_to_an_earlier_one_and_a_revocation_hides_neither() {
    let mut steps =
        [(0, 1), (5, 2), (7, 3), (0, 4)].map(|(value, step)| measured(&permit(value), step));
    steps[0].effects.rights[0].before = 100.into();
    effects::accumulate(&mut steps);
    let total = Effects::net(steps.iter().map(|step| &step.effects)).rights;
    assert_eq!((total.len(), total[0].before, total[0].after), (1, 0.into(), 12.into()));
}

#[test]
fn personal_messages_are_told_apart() {
    assert!(Personal::read("m", &format!("0X{}", "ab".repeat(32))).is_err());
    let judged = |message: &str| {
        let finding =
            Personal::read("m", message).unwrap().findings(1, Default::default()).remove(0);
        (finding.code, finding.severity)
    };
    let text = (FindingCode::UnmeteredMessage, Severity::Info);
    for message in ["Sign in\nNonce: 1", "0x68656c6c6f", "0xygen", &"z".repeat(32)] {
        assert_eq!(judged(message), text, "{message}");
    }
    for message in [format!("0x{}", "61".repeat(32)), "ab".repeat(32), "é".repeat(16)] {
        assert_eq!(judged(&message), (FindingCode::OpaqueHash, Severity::Critical), "{message}");
    }
    assert_eq!(judged("0xff00"), (FindingCode::UnmeteredMessage, Severity::Warning));
    assert!(Personal::read("m", "0xabc").is_err() && Personal::read("m", "0x").is_err());
}

/// A type and a value of it.
fn typed_value() -> impl Strategy<Value = (String, Value)> {
    let scalar = prop_oneof![
        any::<u128>().prop_map(|number| ("uint128", json!(format!("{number:#x}")))),
        any::<i32>().prop_map(|number| ("int40", json!(number))),
        any::<bool>().prop_map(|flag| ("bool", json!(flag))),
        any::<String>().prop_map(|text| ("string", json!(text))),
        "0x([0-9a-f]{2}){0,40}".prop_map(|hex| ("bytes", json!(hex))),
        "0x[0-9a-f]{6}".prop_map(|hex| ("bytes3", json!(hex))),
        "0x[0-9a-f]{40}".prop_map(|hex| ("address", json!(hex))),
    ];
    scalar.prop_map(|(kind, value)| (kind.to_owned(), value)).prop_recursive(3, 9, 3, |item| {
        (item, 1..4_usize, any::<bool>()).prop_map(|((kind, value), count, is_fixed)| {
            let length = if is_fixed { count.to_string() } else { String::new() };
            (format!("{kind}[{length}]"), json!(vec![value; count]))
        })
    })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_hash_is_alloys_and_survives_normalising((kind, value) in typed_value()) {
        let mut written = single(&kind, value);
        written["domain"] = json!({ "name": "N", "chainId": "0x5" });
        let typed = read(&written).unwrap();
        let again = read(&typed.json().to_string().into()).unwrap();
        prop_assert_eq!((again.hash(), again.json()), (typed.hash(), typed.json()));
        let theirs: alloy_dyn_abi::TypedData = serde_json::from_value(written).unwrap();
        prop_assert_eq!(theirs.eip712_signing_hash().unwrap(), typed.hash());
    }

    #[test]
    fn every_spelling_of_a_number_is_one_payload_and_one_right(number in 1..1_u64 << 53) {
        let plain = read(&permit(number)).unwrap().json();
        for spelled in [number.to_string(), format!("{number:#x}")] {
            prop_assert_eq!(&read(&permit(&spelled)).unwrap().json(), &plain);
            let padded = permit(format!(" {spelled}"));
            prop_assert!(read(&padded).is_err());
        }
        let right = &measured(&plain, 1).effects.rights[0];
        prop_assert!(right.is_raised() && right.after.0 == U256::from(number));
    }

    #[test]
    fn an_undeclared_or_missing_field_is_refused_by_name(extra in "x[a-z]{1,8}", at in 0..5_usize) {
        for part in ["message", "domain"] {
            let mut typed = permit(1);
            typed[part][&extra] = json!(false);
            let named = format!("t.{part}.{extra}: ");
            prop_assert!(read(&typed).unwrap_err().message.starts_with(&named));
        }
        let (mut typed, name) = (permit(1), ["owner", "spender", "value", "nonce", "deadline"][at]);
        typed["message"].as_object_mut().unwrap().remove(name);
        let named = format!("t.message.{name}: ");
        prop_assert!(read(&typed).unwrap_err().message.starts_with(&named));
    }

    #[test]
    fn no_name_can_carry_punctuation(name in "[a-z]{0,3}[ ,()\\[\\]\u{430}][a-z]{0,3}") {
        let member = json!({ "T": [{ "name": name, "type": "bool" }] });
        for (types, primary, message) in
            [(member, "T", json!({ &name: true })), (json!({ &name: [] }), &name, json!({}))]
        {
            let typed = json!({ "types": types, "primaryType": primary, "domain": {}, "message": message });
            prop_assert!(read(&typed).unwrap_err().message.contains("not an identifier"));
        }
    }

    #[test]
    fn a_permit_with_its_members_in_another_order_is_unmetered(one in 0..5_usize, other in 0..5_usize) {
        let mut typed = permit(1);
        typed["types"]["Permit"].as_array_mut().unwrap().swap(one, other);
        prop_assert_eq!(Permit::recognise(&read(&typed).unwrap()).is_some(), one == other);
        prop_assert_eq!(measured(&typed, 1).findings.is_empty(), one == other);
    }
}
