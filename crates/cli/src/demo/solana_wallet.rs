//! The demo's own dealings with the Solana node: setting the scene, and checking Lockgate's word.

use anyhow::{Context, Result, anyhow};
use lockgate_core::svm::Base64;
use serde::Deserialize;
use serde_json::json;
use solana_address::Address as Key;
use solana_instruction::Instruction;
use solana_keypair::Keypair;
use solana_signer::Signer;
use solana_transaction::{Transaction, versioned::VersionedTransaction};

use crate::dev::SvmSandbox;

pub struct SolanaWallet<'a>(pub &'a SvmSandbox);

impl SolanaWallet<'_> {
    pub fn key(&self) -> Key {
        self.0.key.pubkey()
    }

    pub async fn transact(&self, instructions: &[Instruction], cosigner: &Keypair) -> Result<()> {
        #[derive(Deserialize)]
        struct Latest {
            blockhash: String,
        }
        let latest: lockgate_svm::InContext<Latest> =
            self.0.rpc.call("getLatestBlockhash", json!([])).await?;
        let blockhash =
            latest.value.blockhash.parse().map_err(|cause| anyhow!("the blockhash: {cause}"))?;
        let mut transaction = Transaction::new_with_payer(instructions, Some(&self.key()));
        transaction.try_sign(&[&self.0.key, cosigner], blockhash)?;
        let signed = wincode::serialize(&VersionedTransaction::from(transaction))?;
        let params = json!([Base64(signed), { "encoding": "base64" }]);
        // The embedded chain has finalized a transaction by the time it answers.
        Ok(self.0.rpc.call::<String>("sendTransaction", params).await.map(drop)?)
    }

    pub async fn rent(&self, bytes: usize) -> Result<u64> {
        Ok(self.0.rpc.call("getMinimumBalanceForRentExemption", json!([bytes])).await?)
    }

    pub async fn data_of(&self, account: Key) -> Result<Vec<u8>> {
        #[derive(Deserialize)]
        struct Account {
            data: (Base64, String),
        }
        let params = json!([account.to_string(), { "encoding": "base64" }]);
        let found: lockgate_svm::InContext<Option<Account>> =
            self.0.rpc.call("getAccountInfo", params).await?;
        Ok(found.value.with_context(|| format!("{account} does not exist"))?.data.0.0)
    }
}
