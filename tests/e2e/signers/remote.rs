//! A second anvil as the remote signer, behind a proxy that lies or fails.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use alloy_consensus::{SignableTransaction, TxEip1559, TxEnvelope};
use alloy_eips::{Decodable2718, Encodable2718, eip2930::AccessListItem};
use alloy_primitives::{Bytes, Signature, b256, uint};
use alloy_signer::SignerSync;
use axum::{Json, http::HeaderMap};

use super::{Signing, with_evm_signer};
use crate::{
    harness::{Json as _, *},
    operations::doctor::Report,
};

/// Anvil prints it at start.
const OPERATOR_KEY: B256 =
    b256!("ac0974bec39a17e36ba4a6b4d238ff944bacb478cbed5efcae784d7bf4f2ff80");
const CURVE_ORDER: U256 =
    uint!(0xfffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141_U256);

struct Scene {
    signing: Signing,
    node: EvmPeer,
    to_node: Proxy,
    to_signer: Proxy,
    _signer: EvmPeer,
}

impl Scene {
    fn start(options: &[&str]) -> Self {
        let (node, signer) = (Anvil::with(options), Anvil::with(options));
        let (to_node, to_signer) = (Proxy::to(&node.url), Proxy::to(&signer.url));
        let url = to_signer.url.replace(API_KEY, "${SIGNER_KEY}");
        let table = format!("kind = 'remote'\nurl = '{url}'\naddress = '{OPERATOR:#x}'");
        let mut home = with_evm_signer(&to_node.url, &table);
        home.environment.push(("SIGNER_KEY", API_KEY.into()));
        let signing = Signing::start(home, &OPERATOR.to_string(), json!(node.chain_id));
        Self { signing, node, to_node, to_signer, _signer: signer }
    }

    /// Commits a payment, and returns its Action once that and the log have named the `cause`.
    #[track_caller]
    fn assert_unsigned(&self, cause: &str) -> Value {
        let logged = self.signing.server.output().len();
        let action = self.signing.commit(&batch(&[payment(1)]));
        let line = format!("the signer for {OPERATOR} is unavailable: {cause}");
        eventually(&line, || self.signing.server.output()[logged..].contains(&line).then_some(()));
        let failure =
            || self.signing.api.refresh(&action)["signerFailure"].as_str().map(str::to_owned);
        let failure = eventually("the Action to show the failure", failure);
        assert!(failure.starts_with(&line) && !failure.contains("cannot serve"), "{failure}");
        assert!(!self.to_node.take_traffic().calls.contains_key("eth_sendRawTransaction"));
        assert_eq!(self.signing.api.refresh(&action)["state"], "pending");
        action
    }

    fn withdraw(&self, action: &Value) {
        self.signing.api.report_on_latest(action, &rejected()).ok();
    }

    /// Replaces each of the signer's answers.
    fn answer(&self, lie: impl Fn(TxEip1559, Signature) -> TxEnvelope + Send + Sync + 'static) {
        self.to_signer.rewrite(move |_, reply| {
            let honest: Bytes = reply["result"].text().parse().unwrap();
            let honest = TxEnvelope::decode_2718_exact(&honest).unwrap();
            let lie = lie(honest.as_eip1559().unwrap().tx().clone(), *honest.signature());
            reply["result"] = json!(Bytes::from(lie.encoded_2718()));
        });
    }

    fn nonce(&self) -> U256 {
        self.node.rpc("eth_getTransactionCount", json!([OPERATOR, "pending"])).amount()
    }
}

fn signed_by(key: B256, transaction: TxEip1559) -> TxEnvelope {
    let signature = Wallet::from_key(key).key.sign_hash_sync(&transaction.signature_hash());
    transaction.into_signed(signature.unwrap()).into()
}

#[test]
fn a_remote_signer_signs_both_types_and_may_answer_as_geth_does() {
    for (options, kind) in [(&[][..], "0x2"), (&["--hardfork", "berlin"], "0x0")] {
        let scene = Scene::start(options);
        assert_eq!(scene.signing.pay(&scene.node)["type"], kind);
        scene.to_signer.rewrite(|_, reply| {
            reply["result"] = json!({ "raw": reply["result"], "tx": {} });
        });
        assert_eq!(scene.signing.pay(&scene.node)["from"].address(), OPERATOR);
        let asked = scene.to_signer.take_traffic().calls;
        assert_eq!(Vec::from_iter(asked.keys()), ["eth_signTransaction"]);
    }
}

#[test]
fn a_signer_with_clefs_method_names_signs_a_transaction() {
    let scene = Scene::start(&[]);
    scene.to_signer.intercept(|call| match call["method"].text() {
        "account_version" => Some(json!({ "id": call["id"], "result": "6.1.0" })),
        "account_signTransaction" => {
            let to = &call["params"][0]["to"];
            assert_eq!(to.text(), to.address().to_checksum(None));
            call["method"] = json!("eth_signTransaction");
            None
        }
        _ => Some(rpc_error(call, -32601, "the method does not exist/is not available")),
    });
    assert_eq!(scene.signing.pay(&scene.node)["from"].address(), OPERATOR);
}

#[test]
fn nothing_is_sent_that_differs_from_what_the_signer_was_asked() {
    type Change = fn(&mut TxEip1559);
    let scene = Scene::start(&[]);
    let changes: [(&str, Change); 9] = [
        ("recipient", |sent| sent.to = fresh_address().into()),
        ("value", |sent| sent.value += U256::ONE),
        ("calldata", |sent| sent.input = [1].into()),
        ("nonce", |sent| sent.nonce += 1),
        ("gas limit", |sent| sent.gas_limit += 1),
        ("fee", |sent| sent.max_fee_per_gas += 1),
        ("tip", |sent| sent.max_priority_fee_per_gas += 1),
        ("chain", |sent| sent.chain_id = 1),
        ("access list", |sent| sent.access_list.0.push(AccessListItem::default())),
    ];
    for (field, change) in changes {
        scene.answer(move |mut transaction, _| {
            change(&mut transaction);
            signed_by(OPERATOR_KEY, transaction)
        });
        scene.withdraw(
            &scene.assert_unsigned(&format!("it signed a transaction with another {field}")),
        );
    }

    scene.answer(|transaction, _| signed_by(B256::repeat_byte(7), transaction));
    scene.withdraw(&scene.assert_unsigned("it signed with another key"));
    scene.to_signer.rewrite(|_, reply| reply["result"] = json!("0x02c0"));
    scene.withdraw(&scene.assert_unsigned("its answer is not a signed transaction"));
    assert_eq!(scene.nonce(), U256::ZERO);

    scene.to_signer.recover();
    assert_eq!(scene.signing.pay(&scene.node)["nonce"], "0x0");
}

#[test]
fn a_signature_with_a_high_s_is_sent_as_its_low_twin() {
    let scene = Scene::start(&[]);
    scene.answer(|transaction, honest| {
        let twin = Signature::new(honest.r(), CURVE_ORDER - honest.s(), !honest.v());
        transaction.into_signed(twin).into()
    });
    assert!(scene.signing.pay(&scene.node)["s"].amount() <= CURVE_ORDER / U256::from(2));
}

#[test]
fn a_signer_behind_a_gateway_gets_its_headers_which_stay_secret() {
    let (node, signer) = (Anvil::start(), Anvil::start());
    let (upstream, is_first) = (signer.url.clone(), Arc::new(AtomicBool::new(true)));
    let gateway = async move |headers: HeaderMap, Json(call): Json<Value>| {
        let given =
            headers.get("authorization").map(|value| value.to_str().unwrap()).unwrap_or_default();
        let is_admitted = given == format!("Bearer {API_KEY}") && headers["x-tenant"] == "shop";
        if !is_admitted || (call["method"] == "eth_signTransaction" && is_first.swap(false, SeqCst))
        {
            return Json(rpc_error(&call, -32000, &format!("refusing {given}")));
        }
        let answer = reqwest::Client::new().post(&upstream).json(&call).send().await.unwrap();
        Json(answer.json().await.unwrap())
    };
    let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let table = format!(
        "kind = 'remote'\nurl = 'http://{}'\naddress = '{OPERATOR}'\n\
         headers = {{ Authorization = 'Bearer ${{KEY}}', X-Tenant = 'shop' }}",
        listener.local_addr().unwrap()
    );
    let gateway =
        RUNTIME.spawn(axum::serve(listener, axum::Router::new().fallback(gateway)).into_future());
    let mut home = with_evm_signer(&node.url, &table);
    home.environment.push(("KEY", API_KEY.into()));

    Report::of(&home).assert_has("ok", "signer[0]", "it answers, and lists");
    let signing = Signing::start(home, &OPERATOR.to_string(), json!(node.chain_id));
    signing.pay(&node);
    assert!(signing.server.output().contains("refusing [redacted]"));
    signing.assert_hides(API_KEY);
    gateway.abort();
}

#[test]
fn a_payment_outlasts_an_outage_of_the_signer_whose_url_stays_secret() {
    let scene = Scene::start(&[]);
    for (fault, cause) in [
        (Fault::Status(503), "it gave no answer"),
        (Fault::NotJson, "it gave no answer"),
        (Fault::RpcError, "it answered with error -32603"),
    ] {
        let before = scene.nonce();
        scene.to_node.take_traffic();
        scene.to_signer.fail_after(0, fault);
        let action = scene.assert_unsigned(cause);
        scene.to_signer.recover();
        assert!(scene.signing.api.wait_for(&action, "completed")["signerFailure"].is_null());
        assert_eq!(scene.nonce(), before + U256::ONE);
    }
    scene.signing.assert_hides(API_KEY);
}
