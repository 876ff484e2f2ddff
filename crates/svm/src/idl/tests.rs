//! Refusals and bounds. The end-to-end tests compare bytes and accounts with Anchor's own client.

use std::io::Read;

use flate2::{
    Compression,
    read::{GzEncoder, ZlibEncoder},
};
use proptest::prelude::*;
use serde_json::json;

use super::*;

fn idl(kind: Value, accounts: Value) -> Value {
    json!({
        "instructions": [{ "name": "do_it", "discriminator": [], "accounts": accounts, "args": [{ "name": "the_value", "type": kind }] }],
        "types": [
            { "name": "Loop", "type": { "kind": "type", "alias": { "defined": { "name": "Loop" } } } },
            { "name": "Raw", "serialization": "bytemuck", "type": { "kind": "struct" } },
            { "name": "Side", "type": { "kind": "enum", "variants": [{ "name": "Bid" }, { "name": "Ask", "fields": ["u8"] }] } },
        ],
    })
}

fn encode(idl: &Value, args: Value, keys: Value) -> Result<SvmInstruction> {
    let idl =
        Idl::parse(idl.to_string().as_bytes()).map_err(|cause| Error::invalid("idl", cause))?;
    let encode =
        Encode { instruction: "doIt".into(), args: Some(args), account_pubkeys: Some(keys) };
    encode.encode("e", &idl, Key::new_from_array([1; 32]), Key::new_from_array([2; 32]), vec![])
}

fn data(kind: impl Into<Value>, value: impl Into<Value>) -> Result<Vec<u8>> {
    let args = json!({ "theValue": value.into() });
    Ok(encode(&idl(kind.into(), json!([])), args, Value::Null)?.data_base64.0)
}

#[track_caller]
fn assert_names(error: Error, field: &str, cause: &str) {
    assert!(error.message.starts_with(field) && error.message.contains(cause), "{error}");
}

#[test]
fn a_value_that_does_not_fit_is_refused_with_its_field_and_cause() {
    let defined = |name: &str| json!({ "defined": { "name": name } });
    for (kind, value, cause) in [
        (json!("u8"), json!(256), "out of range for u8"),
        (json!("u64"), json!(-1), "out of range for u64"),
        (json!("u64"), json!("1.5"), "fraction"),
        (json!("u64"), json!(1u64 << 60), "2^53"),
        (json!("i64"), json!(-(1i64 << 60)), "2^53"),
        (json!("u64"), Value::Null, "is required"),
        (json!("f32"), json!(1e39), "finite"),
        (json!("f64"), json!("NaN"), "finite"),
        (json!("bool"), json!(1), "true or false"),
        (json!("pubkey"), json!("abc"), "not an address"),
        (json!("bytes"), json!("0xabc"), "0x hex"),
        (json!("string"), json!("x".repeat(2000)), "1232 bytes"),
        (json!({ "array": ["u8", 2] }), json!([1]), "has 1 items; give 2"),
        (json!({ "vec": "u8" }), json!([1, 300]), "[1]: is out of range"),
        (json!({ "coption": "u8" }), json!(1), "coption"),
        (json!({ "defined": { "name": "Side", "generics": [{}] } }), json!(1), "generics"),
        (defined("Side"), json!("Mid"), "the IDL has Bid, Ask"),
        (defined("Side"), json!("ask"), ".ask.0: is required"),
        (defined("Raw"), json!({}), "not Borsh"),
        (defined("Gone"), json!({}), "the IDL lacks"),
        (defined("Loop"), json!(1), "levels"),
    ] {
        assert_names(data(kind, value).unwrap_err(), "e.args.the_value", cause);
    }
}

#[test]
fn an_unknown_or_repeated_argument_is_refused() {
    let idl = idl(json!({ "option": "u8" }), json!([]));
    for (args, cause) in [
        (json!({ "the_valeu": 1 }), "the IDL has the_value"),
        (json!({ "the_value": 1, "theValue": 2 }), "two spellings"),
        (json!(r#"{"the_value":1,"the_value":2}"#), "duplicate"),
        (json!("{"), "not valid JSON"),
        (json!([1, 2]), "a list of its 1 fields"),
    ] {
        assert_names(encode(&idl, args, Value::Null).unwrap_err(), "e.args", cause);
    }
}

#[test]
fn an_account_that_cannot_be_derived_is_asked_for_by_name() {
    let key = Key::new_from_array([3; 32]).to_string();
    let from = |name: &str, kind: &str, path: &str| json!({ "name": name, "pda": { "seeds": [{ "kind": kind, "path": path }] } });
    for (accounts, keys, cause) in [
        (
            json!([from("vault", "account", "mint"), { "name": "mint" }]),
            json!({}),
            ".mint: is required",
        ),
        (
            json!([from("a", "account", "b"), from("b", "account", "a")]),
            json!({}),
            ".a: is required",
        ),
        (json!([from("vault", "account", "pool.mint")]), json!({}), "account's data"),
        (json!([from("vault", "arg", "the_value")]), json!({}), "32 bytes each"),
        (
            json!([{ "name": "a", "address": Key::default().to_string() }]),
            json!({ "a": key }),
            "fixes it",
        ),
        (json!([{ "name": "a" }]), json!({ "b": key }), "\"b\" is unknown"),
    ] {
        let refusal = encode(&idl(json!("string"), accounts), json!(["x".repeat(33)]), keys);
        assert_names(refusal.unwrap_err(), "e.account_pubkeys", cause);
    }
}

fn packed(text: &[u8], compression: u8) -> Vec<u8> {
    let mut packed = vec![];
    match compression {
        0 => packed.extend(text),
        1 => drop(GzEncoder::new(text, Compression::fast()).read_to_end(&mut packed)),
        _ => drop(ZlibEncoder::new(text, Compression::fast()).read_to_end(&mut packed)),
    }
    packed
}

fn legacy_account(text: &[u8]) -> Vec<u8> {
    let packed = packed(text, 2);
    [&[0; 40], &(packed.len() as u32).to_le_bytes()[..], &packed].concat()
}

/// Uncompressed, in gzip or in zlib.
fn metadata_account(text: &[u8], compression: u8) -> Vec<u8> {
    let packed = packed(text, compression);
    let length = (packed.len() as u32).to_le_bytes();
    [&[2][..], &[0; 82], &[1, compression, 1, 0], &length, &[0; 5], &packed].concat()
}

#[test]
fn a_published_idl_is_unpacked_only_up_to_the_limit() {
    let mut text = idl(json!("u8"), json!([])).to_string().into_bytes();
    let every_way = |text: &[u8]| {
        let newer = (0..3).map(|way| published::in_metadata(&metadata_account(text, way)));
        newer.chain([published::in_legacy(&legacy_account(text))]).collect::<Vec<_>>()
    };
    text.resize(limits::IDL_BYTES - 1, b' ');
    assert!(every_way(&text).iter().all(Result::is_ok));
    text.resize(limits::IDL_BYTES + 1, b' ');
    assert!(every_way(&text).into_iter().all(|read| read.unwrap_err().contains("unpacks to over")));
}

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn an_integer_is_encoded_exactly_when_its_type_holds_it(seed: i128, shift in 0..128u32, step in -1..=1i128, edge: bool) {
        let near: i128 = if edge { i128::signum(seed) << shift } else { seed >> shift };
        let number = near.wrapping_add(step);
        macro_rules! check {
            ($($kind:ty),*) => {$(
                let expected = <$kind>::try_from(number).ok().map(|fits| fits.to_le_bytes().to_vec());
                prop_assert_eq!(data(stringify!($kind), number.to_string()).ok(), expected);
            )*};
        }
        check!(u8, i8, u16, i16, u32, i32, u64, i64, u128);
        prop_assert_eq!(data("i128", number.to_string()), Ok(number.to_le_bytes().to_vec()));
    }

    #[test]
    fn bytes_read_the_same_as_a_list_and_as_hex(bytes: Vec<u8>) {
        let hex: String = bytes.iter().map(|byte| format!("{byte:02X}")).collect();
        let expected: Result<_> = Ok([&(bytes.len() as u32).to_le_bytes()[..], &bytes].concat());
        prop_assert_eq!(&data("bytes", format!("0x{hex}")), &expected);
        prop_assert_eq!(&data("bytes", bytes), &expected);
    }

    #[test]
    fn a_damaged_idl_account_is_refused_or_still_gives_the_same_idl(at: prop::sample::Index, byte: u8, cut: bool) {
        let mut data = legacy_account(idl(json!("u8"), json!([])).to_string().as_bytes());
        let whole = format!("{:?}", published::in_legacy(&data).unwrap());
        let at = at.index(data.len());
        if cut { data.truncate(at) } else { data[at] = byte }
        if let Ok(idl) = published::in_legacy(&data) {
            prop_assert!(!cut);
            prop_assert_eq!(format!("{idl:?}"), whole);
        }
    }

    #[test]
    fn a_metadata_account_is_read_however_it_is_packed_and_refused_when_cut(
        compression in 0..3_u8, at: prop::sample::Index, byte: u8,
    ) {
        let text = idl(json!("u8"), json!([])).to_string();
        let mut data = metadata_account(text.as_bytes(), compression);
        prop_assert_eq!(format!("{:?}", published::in_metadata(&data)), format!("{:?}", Idl::parse(text.as_bytes())));
        let at = at.index(data.len());
        prop_assert!(published::in_metadata(&data[..at]).is_err());
        data[at] = byte;
        let is_pointer = data[86] != 0;
        prop_assert!(published::in_metadata(&data).is_err() || !is_pointer);
    }
}
