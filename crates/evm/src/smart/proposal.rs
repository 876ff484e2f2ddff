//! A batch as one Safe transaction, proposed to the Safe's owners. Our signature only tells their service who proposes.

use alloy_primitives::{Address, Bytes, U256};
use async_trait::async_trait;
use lockgate_core::{
    Amount, Code, Hindrance, Result, Timestamp,
    action::Leg,
    evidence::{Carriage, Carrier},
    family::{Order, Pace, Sender},
    submission::{Decoded, DecodedBatch, Document, Place, Reception, Signed, Submission},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Ordered,
    document::{self, Typed, unreadable},
    safe::{self, DELEGATE_CALL, MULTI_SEND, SafeState},
    safe_service::SafeService,
};
use crate::{evm_address, head::Freshness, network::Network, send};

pub struct Proposals<'a> {
    pub network: &'a Network,
    pub carriage: Carriage,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SafeTx {
    to: Address,
    value: Amount,
    data: Bytes,
    operation: u8,
    safe_tx_gas: Amount,
    base_gas: Amount,
    gas_price: Amount,
    gas_token: Address,
    refund_receiver: Address,
    nonce: Amount,
}

impl Typed for SafeTx {
    const NAME: &str = "SafeTx";
    const MEMBERS: &str = "address to,uint256 value,bytes data,uint8 operation,uint256 safeTxGas,uint256 baseGas,\
                           uint256 gasPrice,address gasToken,address refundReceiver,uint256 nonce";
    const DOMAIN_MEMBERS: &str = "uint256 chainId,address verifyingContract";
}

impl SafeTx {
    /// With `safeTxGas`, a batch that fails uses up its nonce. Without, it would stay in the queue and could be run
    /// later, so nobody could be told that nothing was paid.
    fn batch(data: Bytes, gas: Amount, nonce: u64) -> Self {
        Self {
            to: MULTI_SEND,
            data,
            operation: DELEGATE_CALL,
            safe_tx_gas: gas,
            nonce: nonce.into(),
            ..Self::default()
        }
    }

    /// As Safe's own apps reject a transaction.
    fn rejection(safe: Address, nonce: u64) -> Self {
        Self { to: safe, nonce: nonce.into(), ..Self::default() }
    }
}

fn domain(chain_id: u64, safe: Address) -> Value {
    json!({ "chainId": chain_id, "verifyingContract": safe })
}

fn safe_of(document: &Document) -> Result<Address> {
    Address::deserialize(&document.typed_data["domain"]["verifyingContract"])
        .map_err(|_| unreadable())
}

/// The typed data of the transaction that only uses up a Safe's nonce.
pub fn rejection(chain_id: u64, safe: Address, place: Place) -> Value {
    SafeTx::rejection(safe, place.0).typed_data(domain(chain_id, safe))
}

impl Proposals<'_> {
    fn service(&self) -> Result<&SafeService> {
        let lacking = || {
            Code::UnsupportedChain
                .because(format!("chain {} has no `safe_service`", self.network.id))
        };
        self.network.smart.safe_service.as_ref().ok_or_else(lacking)
    }

    /// Refuses if our key has become an owner.
    async fn next_nonce(&self, safe: Address) -> Result<u64> {
        let (head, key) =
            (self.network.head(Freshness::Now).await?, evm_address(self.carriage.key)?);
        let state = SafeState::read(self.network, &head, safe, key).await?;
        state.require_no_owner(safe, key).map(|()| state.nonce)
    }
}

#[async_trait]
impl Sender for Proposals<'_> {
    async fn pace(&self) -> Result<Pace> {
        Ok(Pace { first_leg: send::NOTICING, further_leg: send::NOTICING })
    }

    async fn prepare(&self, order: Order<'_>) -> Result<Submission, Hindrance> {
        let Ordered { wallet, calls, gas, .. } = Ordered::new(order)?;
        let next = self.next_nonce(wallet).await?;
        // The service may not have our latest yet.
        let is_proposal = |signed: &&Signed| SafeTx::read(&signed.bytes.0).is_ok();
        let ours = order
            .ahead
            .iter()
            .filter_map(|leg| Some(leg.signed.last().filter(is_proposal)?.place?.0));
        let nonce = self
            .service()?
            .free_nonce(wallet, next, ours.collect())
            .await
            .map_err(super::waiting_for_service)?;
        let proposed = SafeTx::batch(safe::multi_send(&calls), gas.into(), nonce);
        Ok(proposed.submission(domain(self.network.id, wallet), None))
    }

    async fn prepare_cancellation(&self, leg: &Leg) -> Result<Submission, Hindrance> {
        let (signed, place) = leg.signed.last().zip(leg.place()).ok_or_else(unreadable)?;
        let safe = safe_of(&SafeTx::read(&signed.bytes.0)?.1)?;
        self.next_nonce(safe).await?;
        Ok(SafeTx::rejection(safe, place.0).submission(domain(self.network.id, safe), None))
    }

    async fn decode(&self, bytes: &[u8]) -> Result<Decoded> {
        let (read, document) = SafeTx::read(bytes)?;
        let (safe, nonce) = (safe_of(&document)?, read.nonce.0.saturating_to());
        let calls = match () {
            () if document.typed_data["domain"] != domain(self.network.id, safe)
                || document.authorization.is_some() =>
            {
                None
            }
            () if read == SafeTx::rejection(safe, nonce) => Some(vec![]),
            () if read == SafeTx::batch(read.data.clone(), read.safe_tx_gas, nonce) => {
                safe::calls_in(&read.data)
            }
            () => None,
        };
        Ok(Decoded::EvmBatch(DecodedBatch {
            carrier: Carrier::Safe,
            chain_id: self.network.id,
            account: safe.into(),
            place: Place(nonce),
            calls: calls.ok_or_else(unreadable)?,
            delegate: None,
            gas: read.safe_tx_gas,
            most_fee: Amount(U256::ZERO),
        }))
    }

    async fn is_underpriced(
        &self,
        _: lockgate_core::Address,
        _: &Leg,
        _: Timestamp,
    ) -> Result<bool> {
        Ok(false)
    }

    async fn broadcast(&self, signed: &Signed) -> Result<Reception> {
        let (read, document) = SafeTx::read(&signed.bytes.0)?;
        let mut proposal = json!(read);
        // The service refuses an address without its checksum.
        proposal["to"] = json!(read.to.to_checksum(None));
        proposal["sender"] = json!(evm_address(self.carriage.key)?.to_checksum(None));
        proposal["data"] = json!(Some(&read.data).filter(|data| !data.is_empty()));
        proposal["contractTransactionHash"] = json!(signed.id);
        proposal["signature"] = json!(document::signature(&document, 0)?);
        proposal["origin"] = json!("Lockgate");
        self.service()?.propose(safe_of(&document)?, &signed.id, &proposal).await
    }
}
