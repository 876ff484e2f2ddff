//! Blockhashes for the transactions that we hand out.

use std::{collections::VecDeque, time::Duration};

use async_trait::async_trait;
use lockgate_core::{
    Code, Result,
    svm::{Base64, SvmTransaction},
};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256, digest::Output};
use tokio::time::{Instant, sleep};

use crate::{
    cluster::{InContext, Network},
    wire,
};

/// How far ahead of our nodes the one may be that gave a caller its blockhash.
pub const SLOTS_AHEAD: u64 = 64;
/// A blockhash is the latest for one slot, in which one process hands out far fewer.
const REMEMBERED: usize = 4096;
const PAUSE: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Blockhash {
    blockhash: String,
    last_valid_block_height: u64,
}

type Hash = Output<Sha256>;

/// Where several processes note the transactions that they hand out.
#[async_trait]
pub trait Register: Send + Sync {
    /// Gives the transaction to `owner` unless it has one, and returns the one that it has now.
    async fn first_owner(&self, hash: &str, owner: &str) -> Result<String>;
}

/// The transactions that were handed out last, each with the step of the Build that owns it.
///
/// Two payments with the same bytes would be one transaction, so the second gets another compute limit or waits for
/// the next blockhash.
#[derive(Default)]
pub struct Issued {
    last: Mutex<VecDeque<(Hash, String)>>,
    register: Option<Box<dyn Register>>,
}

impl Issued {
    pub fn shared(register: Box<dyn Register>) -> Self {
        Self { register: Some(register), ..Self::default() }
    }

    /// Gives each transaction, which comes with its step, the latest blockhash, unless its own is preserved.
    pub async fn stamp(
        &self,
        network: &Network,
        build: &str,
        mut transactions: Vec<(usize, &mut SvmTransaction)>,
    ) -> Result<()> {
        transactions.retain(|(_, transaction)| !transaction.preserve_blockhash);
        let deadline = Instant::now() + PATIENCE;
        while !transactions.is_empty() {
            let latest = Blockhash::latest(network).await?;
            for (step, transaction) in std::mem::take(&mut transactions) {
                latest.stamp(network, transaction)?;
                if !self.claim(transaction, build, step).await? {
                    transactions.push((step, transaction));
                }
            }
            if Instant::now() > deadline && !transactions.is_empty() {
                let cause = "equal transactions each need a blockhash of their own, and too few came; retry";
                return Err(Code::RateLimited.because(cause));
            } else if !transactions.is_empty() {
                sleep(PAUSE).await;
            }
        }
        Ok(())
    }

    /// False if these bytes went to another step or Build.
    pub async fn claim(
        &self,
        transaction: &SvmTransaction,
        build: &str,
        step: usize,
    ) -> Result<bool> {
        let owner = format!("{build}/{step}");
        let hash = Sha256::digest(&transaction.unsigned_transaction_base64.0);
        let first = match &self.register {
            Some(register) if !self.last.lock().iter().any(|(known, _)| *known == hash) => {
                register.first_owner(&format!("{hash:x}"), &owner).await?
            }
            _ => owner.clone(),
        };
        let mut last = self.last.lock();
        if let Some((_, first)) = last.iter().find(|(known, _)| *known == hash) {
            return Ok(*first == owner);
        }
        let is_ours = first == owner;
        last.truncate(REMEMBERED - 1);
        last.push_front((hash, first));
        Ok(is_ours)
    }
}

impl Blockhash {
    /// A lagging node's would have little of its life left, or none.
    pub async fn latest(network: &Network) -> Result<Self> {
        let floor = network.floor.get();
        let asked = json!([{ "commitment": "confirmed", "minContextSlot": floor }]);
        let latest: InContext<Self> = network.rpc.call("getLatestBlockhash", asked).await?;
        network.require_reached(latest.context.slot, floor).map(|()| latest.value)
    }

    pub fn stamp(&self, network: &Network, transaction: &mut SvmTransaction) -> Result<()> {
        let mut decoded = wire::decode(&transaction.unsigned_transaction_base64.0)
            .map_err(|cause| Code::Internal.because(cause))?;
        let malformed = |_| network.rpc.unavailable("its blockhash is malformed");
        decoded.message.set_recent_blockhash(self.blockhash.parse().map_err(malformed)?);
        transaction.unsigned_transaction_base64 = Base64(wire::encode(&decoded));
        transaction.recent_blockhash = Some(self.blockhash.clone());
        transaction.last_valid_block_height = Some(self.last_valid_block_height);
        Ok(())
    }
}
