//! Messages, against anvil and stand-ins for other signers. The end-to-end tests cover transactions.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
};

use alloy_primitives::{B256, Bytes, b256, eip191_hash_message};
use alloy_signer::SignerSync;
use alloy_signer_local::PrivateKeySigner;
use axum::{Json, Router, http::StatusCode, routing::post};
use lockgate_core::{Code, build::Payload};
use serde_json::{Value, json};

use crate::{
    Key, Remote,
    sign::{EvmSigner, Holder},
};

/// That of anvil's first account.
const KEY: B256 = b256!("ac0974bec39a17e36ba4a6b4d238ff944bacb478cbed5efcae784d7bf4f2ff80");
/// Of the example in EIP-712.
const MAIL_HASH: B256 = b256!("be609aee343fb3c4b28e1df9e632fca64fcfaede20f02e86244efddf30957bd2");

fn mail(contents: &str) -> Payload {
    let member = |name, kind| json!({ "name": name, "type": kind });
    let typed_data = json!({
        "types": {
            "EIP712Domain": [
                member("name", "string"),
                member("version", "string"),
                member("chainId", "uint256"),
                member("verifyingContract", "address"),
            ],
            "Person": [member("name", "string"), member("wallet", "address")],
            "Mail": [member("from", "Person"), member("to", "Person"), member("contents", "string")],
        },
        "primaryType": "Mail",
        "domain": {
            "name": "Ether Mail",
            "version": "1",
            "chainId": 1,
            "verifyingContract": "0xCcCCccccCCCCcCCCCCCcCcCccCcCCCcCcccccccC",
        },
        "message": {
            "from": { "name": "Cow", "wallet": "0xCD2a3d9F938E13CD947Ec05AbC7FE734Df8DD826" },
            "to": { "name": "Bob", "wallet": "0xbBbBBBBbbBBBbbbBbbBbbbbBBbBbbbbBbBbbBBbB" },
            "contents": contents,
        },
    });
    Payload::EvmTypedData { typed_data }
}

struct Anvil(Child);

impl Anvil {
    fn start() -> (Self, String) {
        let system = if cfg!(target_os = "macos") { "darwin" } else { "linux" };
        let cpu = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
        let binary = format!("../../node_modules/@foundry-rs/anvil-{system}-{cpu}/bin/anvil");
        let mut command = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join(binary));
        command.args(["--port=0", "--accounts=1", "--chain-id=1"]).stdout(Stdio::piped());
        let mut anvil = Self(command.spawn().expect("anvil is missing: run `npm ci`"));
        let url = BufReader::new(anvil.0.stdout.as_mut().unwrap()).lines().find_map(|line| {
            Some(format!("http://{}", line.unwrap().strip_prefix("Listening on ")?))
        });
        (anvil, url.unwrap())
    }
}

impl Drop for Anvil {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[tokio::test]
async fn a_message_is_signed_as_anvil_signs_it_and_only_for_the_reviewed_hash() {
    let (_anvil, url) = Anvil::start();
    let key = PrivateKeySigner::from_bytes(&KEY).unwrap();
    let local = EvmSigner { wallet: key.address(), holder: Holder::Store(Key::new(key)) };
    let holder = Holder::Remote(Remote::new(&url, &[].into()).unwrap());
    let remote = EvmSigner { wallet: local.wallet, holder };

    let reviewed = mail("Hello, Bob!");
    let signature = remote.sign_message(&reviewed, MAIL_HASH).await.unwrap();
    assert_eq!(local.sign_message(&reviewed, MAIL_HASH).await.unwrap(), signature);

    for (message, bytes) in
        [("Hé 0x", "Hé 0x".as_bytes()), ("0x00ff", &[0, 255]), ("00ff", b"00ff")]
    {
        let payload = Payload::EvmPersonal { message: message.to_owned() };
        let hash = eip191_hash_message(bytes);
        let signature = remote.sign_message(&payload, hash).await.unwrap();
        assert_eq!(local.sign_message(&payload, hash).await.unwrap(), signature);
    }

    let refusal = remote.sign_message(&mail("Goodbye"), MAIL_HASH).await.unwrap_err();
    assert_eq!(refusal.code, Code::SignerUnavailable);
    assert!(refusal.message.contains("signed something else"), "{refusal}");
}

/// A signing service with a node behind it, to which it passes every method that is not its own.
struct Service {
    own: &'static [&'static str],
    /// The signing methods that its node knows too.
    at_node: &'static [&'static str],
    /// How it words a call without arguments.
    invalid: &'static str,
}

impl Service {
    /// A signer on it, and the arguments of each call that was passed on.
    async fn start(self) -> (EvmSigner, Arc<Mutex<Vec<Value>>>) {
        let (key, passed_on) = (PrivateKeySigner::from_bytes(&KEY).unwrap(), Arc::default());
        let (wallet, noted): (_, Arc<Mutex<Vec<Value>>>) = (key.address(), Arc::clone(&passed_on));
        let Self { own, at_node, invalid } = self;
        let answer = move |Json(call): Json<Value>| async move {
            let (method, params) = (call["method"].as_str().unwrap(), &call["params"]);
            let result =
                |result| (StatusCode::OK, Json(json!({ "id": call["id"], "result": result })));
            let error = |status, code: i64, message: &str| {
                let error = json!({ "code": code, "message": message });
                (status, Json(json!({ "id": call["id"], "error": error })))
            };
            if !own.contains(&method) {
                noted.lock().unwrap().push(params.clone());
                return match at_node.contains(&method) {
                    true => error(StatusCode::OK, -32602, "Invalid params: no more params"),
                    false => error(StatusCode::OK, -32601, "Method not found"),
                };
            }
            let address = json!(wallet.to_checksum(None));
            let hash = match (method, params.as_array().unwrap().as_slice()) {
                ("health_status", []) => return result(json!("OK")),
                (_, [from, Value::Object(_)]) if *from == address => MAIL_HASH,
                ("eth_sign", [from, data]) | ("account_signData", [_, from, data])
                    if *from == address =>
                {
                    eip191_hash_message(data.as_str().unwrap().parse::<Bytes>().unwrap())
                }
                _ => return error(StatusCode::BAD_REQUEST, -32602, invalid),
            };
            result(json!(Bytes::from(key.sign_hash_sync(&hash).unwrap().as_bytes())))
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().route("/", post(answer))).into_future());
        (
            EvmSigner { wallet, holder: Holder::Remote(Remote::new(&url, &[].into()).unwrap()) },
            passed_on,
        )
    }
}

#[tokio::test]
async fn each_kind_of_service_signs_messages_and_passes_none_on_to_its_node() {
    let both = &["eth_signTypedData", "eth_signTypedData_v4", "eth_sign"];
    let missing = "missing value for required argument 0";
    for (name, own, at_node, invalid) in [
        (
            "Web3Signer",
            &["health_status", "eth_signTypedData", "eth_sign"][..],
            &both[..],
            "Invalid params",
        ),
        ("an older Web3Signer", &["eth_signTypedData", "eth_sign"], both, "Invalid params"),
        ("Clef", &["account_signTypedData", "account_signData"], &[], missing),
        ("one with only the fourth version", &["eth_signTypedData_v4", "eth_sign"], both, missing),
        ("one with no version", &["eth_signTypedData", "eth_sign"], &[], missing),
    ] {
        let (signer, passed_on) = Service { own, at_node, invalid }.start().await;
        let plain = Payload::EvmPersonal { message: "hello".to_owned() };
        for (payload, hash) in
            [(mail("Hello, Bob!"), MAIL_HASH), (plain, eip191_hash_message("hello"))]
        {
            let signature = signer.sign_message(&payload, hash).await.expect(name);
            assert_eq!(signature.recover_address_from_prehash(&hash).unwrap(), signer.wallet);
        }
        assert!(passed_on.lock().unwrap().iter().all(|params| *params == json!([])), "{name}");
    }
}

#[tokio::test]
async fn a_service_without_typed_data_never_gets_the_message() {
    let (signer, passed_on) =
        Service { own: &["eth_sign"], at_node: &[], invalid: "" }.start().await;
    let refusal = signer.sign_message(&mail("Hello, Bob!"), MAIL_HASH).await.unwrap_err();
    assert!(refusal.message.contains("offers none of eth_signTypedData_v4"), "{refusal}");
    assert!(passed_on.lock().unwrap().iter().all(|params| *params == json!([])));
}
