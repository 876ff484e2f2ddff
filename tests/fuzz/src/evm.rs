//! Solidity's ABI, and EIP-712 and EIP-191 messages.

use lockgate_core::{build::Payload, json};
use lockgate_evm::{
    message_hash,
    parsers::{Calldata, Decoder, Permit, TypedData, function, normalised, outputs, signatures},
};
use serde_json::Value;

use crate::{assert_inert, headed, read};

/// The `data` and `abi` of an action, as an array of the two.
pub fn calldata(input: &[u8]) -> Option<()> {
    let (data, abi): (Value, Vec<Value>) = read(input)?;
    let calldata = Calldata::read("data", Some(&data)).ok()?;
    let call = Decoder::new(&signatures("abi", &abi, &calldata).ok()?).call(&calldata.bytes);
    call.iter().flat_map(|call| &call.args).for_each(|argument| assert_inert(&argument.value));
    Some(())
}

/// A line with a signature, and then bytes, which are read as its arguments, its revert and its result.
pub fn abi_decoding(input: &[u8]) -> Option<()> {
    let (line, body) = headed(input)?;
    let (function, _) = function("signature", line).ok()?;
    drop(outputs(&function, body));
    let (signature, data) = (function.signature(), [&function.selector()[..], body].concat());
    let decoder = Decoder::new(&["function", "error"].map(|kind| format!("{kind} {signature}")));
    assert_inert(&decoder.revert(&data));
    decoder.call(&data)?.args.iter().for_each(|argument| assert_inert(&argument.value));
    Some(())
}

/// What the wallet is given must hash as what the caller sent, and read the same at every later stage.
pub fn message(input: &[u8]) -> Option<()> {
    let sent: Payload = read(input)?;
    let given = normalised("payload", sent.clone()).ok()?;
    assert_eq!(message_hash(&given), message_hash(&sent));
    let again = json::read(&serde_json::json!(given)).and_then(|read| normalised("payload", read));
    assert_eq!(again.as_ref(), Ok(&given));
    if let Payload::EvmTypedData { typed_data } = &given {
        let typed = TypedData::read("typed_data", typed_data).ok()?;
        drop((Permit::recognise(&typed), typed.call()));
    }
    Some(())
}
