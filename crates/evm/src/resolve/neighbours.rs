//! What a block's other transactions did to balances, as far as receipts tell. Without a trace only whole blocks can
//! be measured, and this is taken out again.

use std::collections::HashMap;

use alloy_primitives::{Address, B256, Bytes, U256};
use alloy_sol_types::{SolCall, SolEvent};
use lockgate_core::Result;
use lockgate_rpc::Call;
use serde_json::json;

use super::{Block, Receipt, Transaction};
use crate::{
    abi::interfaces::{Erc20, Weth},
    bookkeeping::NATIVE_LOGGER,
    network::Network,
    probe::{Answer, Moment, Query},
};

/// An amount for each holder of each token, or of the coin.
type Ledger = HashMap<(Option<Address>, Address), U256>;

#[derive(Default)]
pub struct Neighbours {
    gains: Ledger,
    losses: Ledger,
    senders: Vec<Address>,
}

/// A state with some balances raised.
pub struct Raised<'a> {
    state: &'a dyn Moment,
    by: &'a Ledger,
}

impl Neighbours {
    /// `None` from a node that gives no block's receipts.
    pub async fn read(network: &Network, block: B256, ours: &[B256]) -> Result<Option<Self>> {
        let calls = [
            Call::new("eth_getBlockReceipts", json!([block])),
            Call::new("eth_getBlockByHash", json!([block, true])),
        ];
        let [receipts, block] = network.rpc.each(calls).await?;
        let Ok(receipts) = receipts.read::<Vec<Receipt>>() else { return Ok(None) };
        let block: Block<Transaction> = block.read()?;
        let receipts: HashMap<_, _> =
            receipts.iter().map(|receipt| (receipt.transaction_hash, receipt)).collect();
        let mut neighbours = Self::default();
        for tx in block.transactions.iter().filter(|tx| !ours.contains(&tx.hash)) {
            let Some(receipt) = receipts.get(&tx.hash) else { return Ok(None) };
            neighbours.add(tx, receipt);
        }
        Ok(Some(neighbours))
    }

    fn add(&mut self, tx: &Transaction, receipt: &Receipt) {
        let (sender, nobody) = (tx.from.unwrap_or_default(), Address::ZERO);
        self.senders.push(sender);
        self.moved(None, sender, nobody, receipt.fee());
        let logs_the_coin = receipt.logs.iter().any(|log| log.address == NATIVE_LOGGER);
        if !logs_the_coin && !receipt.status.is_zero() {
            self.moved(None, sender, tx.to.unwrap_or_default(), tx.value);
        }
        for log in &receipt.logs {
            let token = Some(log.address).filter(|address| *address != NATIVE_LOGGER);
            if let Ok(moved) = Erc20::Transfer::decode_log_data(log) {
                self.moved(token, moved.from, moved.to, moved.amount);
            } else if let Ok(wrapped) = Weth::Deposit::decode_log_data(log) {
                self.moved(token, nobody, wrapped.to, wrapped.amount);
            } else if let Ok(unwrapped) = Weth::Withdrawal::decode_log_data(log) {
                self.moved(token, unwrapped.from, nobody, unwrapped.amount);
            }
        }
    }

    fn moved(&mut self, token: Option<Address>, from: Address, to: Address, amount: U256) {
        for (ledger, holder) in [(&mut self.losses, from), (&mut self.gains, to)] {
            if !holder.is_zero() {
                let total = ledger.entry((token, holder)).or_default();
                *total = total.saturating_add(amount);
            }
        }
    }

    pub fn include_one_from(&self, wallet: Address) -> bool {
        self.senders.contains(&wallet)
    }

    /// The states around the block, between which only our transactions differ.
    pub fn taken_out<'a>(&'a self, [before, after]: [&'a dyn Moment; 2]) -> [Raised<'a>; 2] {
        [Raised { state: before, by: &self.gains }, Raised { state: after, by: &self.losses }]
    }
}

impl Moment for Raised<'_> {
    fn bytes(&self, query: &Query) -> Answer {
        let holding = match query {
            Query::Balance(holder) => Some((None, *holder)),
            Query::Call { to, data, .. } => {
                Erc20::balanceOfCall::abi_decode(data).ok().map(|call| (Some(*to), call.holder))
            }
            Query::CodeSize(_) => None,
        };
        match holding.and_then(|holding| self.by.get(&holding)) {
            Some(amount) => {
                Some(Bytes::from(self.state.word(query)?.saturating_add(*amount).to_be_bytes_vec()))
            }
            None => self.state.bytes(query),
        }
    }
}
