//! What needs a clock that the test moves, or a second process. The end-to-end tests compare the rest with Surfpool.

use proptest::{prelude::*, sample::Index};
use serde_json::{Value, json};
use solana_address::Address;
use tempfile::NamedTempFile;

use super::{
    blocks::BLOCK_MILLIS,
    chain::Chain,
    encoding::{self, Encoding},
    methods::dispatch,
};
use crate::jsonrpc::Answer;

const START: u64 = 1_700_000_000_000;
const PAYEE: Address = Address::new_from_array([7; 32]);
const SOL: u64 = 1_000_000_000;

struct Node {
    chain: Chain,
    now: u64,
}

impl Node {
    fn on(journal: &NamedTempFile) -> Self {
        Self { chain: Chain::restore(journal.path(), START).unwrap(), now: START }
    }

    fn call(&mut self, method: &str, params: Value) -> Answer {
        let call = serde_json::from_value(json!({ "method": method, "params": params })).unwrap();
        dispatch(&mut self.chain, &call, self.now)
    }

    fn payment(&self, lamports: u64) -> String {
        encoding::transaction_base64(&self.chain.airdrop(PAYEE, lamports))
    }

    fn send(&mut self, transaction: &str, skip_preflight: bool) -> Answer {
        self.call(
            "sendTransaction",
            json!([transaction, { "encoding": "base64", "skipPreflight": skip_preflight }]),
        )
    }

    fn paid(&mut self) -> Value {
        self.call("getBalance", json!([PAYEE.to_string()])).unwrap()["value"].take()
    }
}

#[test]
fn a_transaction_lands_up_to_its_last_valid_height_and_no_later() {
    let mut node = Node::on(&NamedTempFile::new().unwrap());
    let latest = node.call("getLatestBlockhash", json!([])).unwrap()["value"].take();
    assert_eq!(latest["lastValidBlockHeight"], 150);
    let (timely, late) = (node.payment(SOL), node.payment(2 * SOL));

    node.now += 149 * BLOCK_MILLIS;
    assert_eq!(node.call("isBlockhashValid", json!([latest["blockhash"]])).unwrap()["value"], true);
    node.send(&timely, false).unwrap();
    assert_eq!(node.call("getBlockHeight", json!([])).unwrap(), 150);
    assert_eq!(
        node.call("isBlockhashValid", json!([latest["blockhash"]])).unwrap()["value"],
        false
    );
    assert!(node.send(&late, false).unwrap_err().to_string().contains("Blockhash not found"));
    node.send(&late, true).unwrap();
    assert_eq!(node.paid(), SOL);
}

#[test]
fn the_head_and_each_block_since_the_first_can_be_read() {
    let mut node = Node::on(&NamedTempFile::new().unwrap());
    let signature = node.send(&node.payment(SOL), false).unwrap();
    node.now += 3 * BLOCK_MILLIS;
    let first = node.call("getFirstAvailableBlock", json!([])).unwrap().as_u64().unwrap();
    let head = node.call("getEpochInfo", json!([])).unwrap();
    assert_eq!([&head["absoluteSlot"], &head["blockHeight"]], [first + 4, 4]);

    let mut block =
        |slot| node.call("getBlock", json!([slot, { "transactionDetails": "signatures" }]));
    assert_eq!(block(first + 1).unwrap()["signatures"], json!([signature]));
    assert_eq!(block(first + 4).unwrap()["signatures"], json!([]));
    assert!(block(first + 5).is_err());
}

#[test]
fn another_chains_blockhash_is_not_recent() {
    let [mut ours, theirs] = [(); 2].map(|()| Node::on(&NamedTempFile::new().unwrap()));
    let refusal = ours.send(&theirs.payment(SOL), false).unwrap_err();
    assert!(refusal.to_string().contains("Blockhash not found"));
}

#[test]
fn nodes_on_one_journal_are_one_chain_and_run_a_transaction_once() {
    let journal = NamedTempFile::new().unwrap();
    let (mut first, mut second) = (Node::on(&journal), Node::on(&journal));
    let payment = first.payment(SOL);
    let signature = first.send(&payment, false).unwrap();
    assert!(
        second.send(&payment, false).unwrap_err().to_string().contains("already been processed")
    );
    assert_eq!(second.send(&payment, true).unwrap(), signature);
    second.call("requestAirdrop", json!([PAYEE.to_string(), 5])).unwrap();

    let landed = first.call("getTransaction", json!([signature])).unwrap();
    assert_eq!(landed["meta"]["postBalances"][1], SOL);
    for mut node in [first, second, Node::on(&journal)] {
        assert_eq!(node.paid(), SOL + 5);
        assert_eq!(node.call("getTransaction", json!([signature])).unwrap(), landed);
    }
}

#[test]
fn a_signed_payment_that_was_changed_anywhere_is_refused() {
    let node = std::cell::RefCell::new(Node::on(&NamedTempFile::new().unwrap()));
    let signed = wincode::serialize(&node.borrow().chain.airdrop(PAYEE, SOL)).unwrap();
    proptest!(crate::seeded(), |(at: Index, flip in 1..=u8::MAX, cut: bool)| {
        let (mut bytes, at) = (signed.clone(), at.index(signed.len()));
        bytes[at] ^= flip;
        bytes.truncate(if cut { at } else { signed.len() });
        prop_assert!(node.borrow_mut().send(&encoding::base64(&bytes), true).is_err());
    });
    let mut node = node.into_inner();
    assert_eq!(node.paid(), 0);
    node.call("sendTransaction", json!([bs58::encode(signed).into_string()])).unwrap();
    assert_eq!(node.paid(), SOL);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn stray_text_is_no_transaction(text in ".{0,80}|[1-9A-H]{0,80}") {
        prop_assert!(encoding::transaction(&text, Encoding::Base58).is_err());
        prop_assert!(encoding::transaction(&text, Encoding::Base64).is_err());
    }
}
