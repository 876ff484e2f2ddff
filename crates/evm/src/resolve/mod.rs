//! Checks what a wallet reported against the chain.

mod baseline;
mod batch;
mod bundle;
mod documents;
mod finality;
mod matching;
mod neighbours;
mod observe;
mod outcome;
mod replacement;

use alloy_primitives::{Address, B256, Bytes, Log, U64, U256};
use lockgate_core::{
    Code, Result,
    action::{Baseline, MeasuredBlock, Sighting},
    family::{Observer, Watch},
    submission::Place,
};
use serde::{Deserialize, de::IgnoredAny};

pub use batch::{for_every_leg, why_batch_reverted};
pub use documents::Scans;
pub use finality::{Standings, block_at, final_block, question as finality_question};
pub use replacement::Searches;

use crate::{PlainKey, evm_address};

/// The wallet's nonce may go back after a release. Our own transaction must not be taken for an older one, and given
/// up while it can land.
const ANY_NONCE: Baseline =
    Baseline { block: 0, place: Some(Place(0)), earlier_ids: vec![], balance: None };

#[async_trait::async_trait]
impl Observer for PlainKey<'_> {
    async fn baseline(
        &self,
        wallet: lockgate_core::Address,
        is_sent_by_us: bool,
    ) -> Result<Baseline> {
        match is_sent_by_us {
            true => Ok(ANY_NONCE),
            false => baseline::baseline(self.0, evm_address(wallet)?).await,
        }
    }

    async fn observe(&self, watch: Watch<'_>) -> Result<Vec<Sighting>> {
        let any = ANY_NONCE;
        let baseline = if watch.is_sent_by_us { &any } else { watch.baseline };
        observe::observe(self.0, Watch { baseline, ..watch }).await
    }

    async fn measure(
        &self,
        watch: Watch<'_>,
        known: &[MeasuredBlock],
        is_ending: bool,
    ) -> Result<Vec<MeasuredBlock>> {
        outcome::measure(self.0, watch, known, is_ending).await
    }
}

/// A type of transaction that is a chain's own may lack a sender and an input.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Transaction {
    hash: B256,
    from: Option<Address>,
    to: Option<Address>,
    #[serde(default)]
    nonce: U64,
    #[serde(default)]
    value: U256,
    input: Option<Bytes>,
    authorization_list: Option<Vec<IgnoredAny>>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Receipt {
    transaction_hash: B256,
    from: Option<Address>,
    to: Option<Address>,
    block_hash: B256,
    block_number: U64,
    transaction_index: U64,
    status: U64,
    gas_used: U64,
    #[serde(default)]
    effective_gas_price: U256,
    /// On the OP stack.
    l1_fee: Option<U256>,
    operator_fee_scalar: Option<U64>,
    operator_fee_constant: Option<U64>,
    /// Only there since Jovian, which changed what the operator's scalar means.
    da_footprint_gas_scalar: Option<IgnoredAny>,
    logs: Vec<Log>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Block<T = IgnoredAny> {
    hash: B256,
    parent_hash: B256,
    number: U64,
    timestamp: U64,
    miner: Option<Address>,
    base_fee_per_gas: Option<U256>,
    mix_hash: Option<B256>,
    transactions: Vec<T>,
}

impl Transaction {
    fn input(&self) -> &[u8] {
        self.input.as_ref().map_or(&[], |input| input)
    }

    fn has_nonce(&self, wallet: Address, nonce: u64) -> bool {
        self.from == Some(wallet) && self.nonce == U64::from(nonce)
    }

    /// Of EIP-7702.
    fn has_authorisations(&self) -> bool {
        self.authorization_list.as_ref().is_some_and(|list| !list.is_empty())
    }
}

impl Receipt {
    fn fee(&self) -> U256 {
        U256::from(self.gas_used)
            .saturating_mul(self.effective_gas_price)
            .saturating_add(self.l1_fee.unwrap_or_default())
            .saturating_add(self.operator_fee())
    }

    fn operator_fee(&self) -> U256 {
        let scaled =
            U256::from(self.gas_used) * U256::from(self.operator_fee_scalar.unwrap_or_default());
        let for_gas = match self.da_footprint_gas_scalar {
            Some(_) => scaled * U256::from(100),
            None => scaled / U256::from(1_000_000),
        };
        for_gas + U256::from(self.operator_fee_constant.unwrap_or_default())
    }
}

fn hash(id: &str) -> Result<B256> {
    id.parse().map_err(|_| Code::Internal.because("a stored transaction id is no hash"))
}
