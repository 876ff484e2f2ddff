//! An outside Solana wallet: it holds a key, signs what it is asked to and sends it to the node.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;
use solana_hash::Hash;
use solana_message::{AddressLookupTableAccount, VersionedMessage, legacy, v0};

use super::{Instruction, Key, Keypair, SOL, Signer, Surfpool, VersionedTransaction};
use crate::harness::Json;

pub struct SvmWallet {
    pub address: Key,
    pub key: Keypair,
}

impl SvmWallet {
    /// A new key with 100 SOL.
    pub fn funded(node: &Surfpool) -> Self {
        let key = Keypair::new();
        node.set_balance(key.pubkey(), 100 * SOL);
        Self { address: key.pubkey(), key }
    }

    /// Sends every transaction of an `execute_svm` request, in order. Returns their signatures.
    #[track_caller]
    pub fn execute(&self, node: &Surfpool, request: &Value) -> Vec<String> {
        assert_eq!(request["type"], "execute_svm", "{request}");
        let legs = request["transactions"].items().iter();
        legs.map(|leg| node.broadcast(&self.sign_leg(leg))).collect()
    }

    pub fn sign_leg(&self, leg: &Value) -> VersionedTransaction {
        sign(from_base64(leg["unsigned_transaction_base64"].text()), &self.key)
    }

    /// Sends a transaction of the wallet's own, which must succeed. Returns its signature.
    #[track_caller]
    pub fn send(&self, node: &Surfpool, instructions: &[Instruction], with: &[&Keypair]) -> String {
        let unsigned = compile(self.address, instructions, &[], node.blockhash());
        let signed = with.iter().copied().chain([&self.key]).fold(unsigned, sign);
        let signature = node.broadcast(&signed);
        let receipt = node.receipt(&signature);
        assert!(receipt["err"].is_null(), "{receipt:#}");
        signature
    }
}

/// An unsigned transaction: version 0 with lookup tables, and legacy without.
pub fn compile(
    payer: Key,
    instructions: &[Instruction],
    tables: &[AddressLookupTableAccount],
    blockhash: Hash,
) -> VersionedTransaction {
    let message = if tables.is_empty() {
        let message = legacy::Message::new_with_blockhash(instructions, Some(&payer), &blockhash);
        VersionedMessage::Legacy(message)
    } else {
        let message = v0::Message::try_compile(&payer, instructions, tables, blockhash);
        VersionedMessage::V0(message.unwrap())
    };
    let signatures = vec![Default::default(); message.header().num_required_signatures.into()];
    VersionedTransaction { signatures, message }
}

/// Adds one signature and keeps the others.
pub fn sign(mut transaction: VersionedTransaction, signer: &Keypair) -> VersionedTransaction {
    let keys = transaction.message.static_account_keys();
    let place = keys.iter().position(|key| *key == signer.pubkey()).unwrap();
    transaction.signatures[place] = signer.sign_message(&transaction.message.serialize());
    transaction
}

pub fn to_base64(transaction: &VersionedTransaction) -> String {
    BASE64_STANDARD.encode(wincode::serialize(transaction).unwrap())
}

pub fn from_base64(text: &str) -> VersionedTransaction {
    wincode::deserialize(&BASE64_STANDARD.decode(text).unwrap()).unwrap()
}
