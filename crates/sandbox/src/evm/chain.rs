//! The blocks, the states after the recent ones, and mining.

use std::{
    collections::{HashMap, VecDeque},
    io,
    path::Path,
    sync::Arc,
    time::UNIX_EPOCH,
};

use alloy_consensus::{Header, TxEnvelope, transaction::SignerRecoverable};
use alloy_eips::{BlockId, BlockNumberOrTag, Decodable2718};
use alloy_primitives::{Address, B256, Bytes, U256, address, hex};
use alloy_rpc_types_eth::TransactionRequest;
use revm::{
    DatabaseCommit,
    database::InMemoryDB,
    state::{AccountInfo, Bytecode},
};
use serde::{Deserialize, Serialize};

use super::{
    FUNDS,
    block::{Block, Mined},
    execute::{Rules, execute, tx_env},
};
use crate::{journal::Journal, jsonrpc::RpcError};

/// As many as a geth full node keeps. Each is a whole copy.
const STATES_KEPT: usize = 128;
const BLOCKHASH_WINDOW: u64 = 256;
/// Stands in for the deterministic deployer of other chains: it creates by CREATE2 what follows the salt in its
/// calldata, and reverts if that fails.
const DEPLOYER: (Address, &[u8]) = (
    address!("0x4e59b44847b379578588920cA78FbF26c0B4956C"),
    &hex!("3660209003" "8060205f37" "5f35905f34f5" "806017575f5ffd" "5b5f526014600cf3"),
);

#[derive(Serialize, Deserialize)]
struct Genesis {
    timestamp: u64,
    funded: Vec<Address>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    timestamp: u64,
    transaction: Bytes,
}

pub struct Chain {
    /// Indexed by number; never empty.
    blocks: Vec<Block>,
    /// The head's state first; never empty.
    states: VecDeque<Arc<InMemoryDB>>,
    block_by_hash: HashMap<B256, u64>,
    block_by_transaction: HashMap<B256, u64>,
    journal: Option<Journal>,
    /// It is mined just before the next transaction that is sent.
    pub cutting_in: Option<Bytes>,
}

fn now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

impl Chain {
    pub fn in_memory(funded: &[Address]) -> Self {
        Self::from_genesis(Genesis { timestamp: now(), funded: funded.to_vec() })
    }

    pub fn restore(funded: &[Address], path: &Path) -> io::Result<Self> {
        let fresh = Genesis { timestamp: now(), funded: funded.to_vec() };
        let mut journal = Journal::open(path)?;
        journal.claim()?;
        let mut chain = Self::from_genesis(journal.genesis(fresh)?);
        while let Some(entry) = journal.read()? {
            chain.mine(entry).map_err(io::Error::other)?;
        }
        Ok(Self { journal: Some(journal), ..chain })
    }

    fn from_genesis(genesis: Genesis) -> Self {
        let mut state = InMemoryDB::default();
        let deployer = AccountInfo::from_bytecode(Bytecode::new_raw(DEPLOYER.1.into()));
        state.insert_account_info(DEPLOYER.0, deployer);
        for address in genesis.funded {
            state.insert_account_info(address, AccountInfo::from_balance(FUNDS));
        }
        let mut chain = Self {
            blocks: Vec::new(),
            states: VecDeque::new(),
            block_by_hash: HashMap::new(),
            block_by_transaction: HashMap::new(),
            journal: None,
            cutting_in: None,
        };
        chain.push(Block::genesis(genesis.timestamp), state);
        chain
    }

    pub fn send(&mut self, transaction: Bytes) -> Result<B256, RpcError> {
        if let Some(transaction) = self.cutting_in.take() {
            self.mine(Entry { timestamp: now(), transaction })?;
        }
        self.mine(Entry { timestamp: now(), transaction })
    }

    fn mine(&mut self, entry: Entry) -> Result<B256, RpcError> {
        let tx = TxEnvelope::decode_2718_exact(&entry.transaction)
            .map_err(|cause| RpcError::invalid_params(format!("invalid transaction: {cause}")))?;
        if tx.is_eip4844() {
            return Err(RpcError::refused("transaction type not supported"));
        }
        let tx = tx.try_into_recovered().map_err(|_| RpcError::refused("invalid sender"))?;
        let hash = *tx.tx_hash();

        let header = self.head().next_header(entry.timestamp);
        let env = tx_env(TransactionRequest::from_recovered_transaction(tx.clone()), 0);
        let outcome = execute(&self.states[0], &header, env, Rules::Consensus)?;
        if let Some(journal) = &mut self.journal {
            journal.append(&entry).map_err(|cause| {
                RpcError::refused(format!("cannot save the transaction: {cause}"))
            })?;
        }

        let mut state = InMemoryDB::clone(&self.states[0]);
        state.commit(outcome.state);
        self.block_by_transaction.insert(hash, header.number);
        self.push(Block::seal(header, tx, outcome.result), state);
        Ok(hash)
    }

    fn push(&mut self, block: Block, mut state: InMemoryDB) {
        let (number, hash) = (block.header.number, block.header.hash());
        let oldest = U256::from(number.saturating_sub(BLOCKHASH_WINDOW));
        state.cache.block_hashes.retain(|&number, _| number >= oldest);
        state.cache.block_hashes.insert(U256::from(number), hash);
        self.states.push_front(Arc::new(state));
        self.states.truncate(STATES_KEPT);
        self.block_by_hash.insert(hash, number);
        self.blocks.push(block);
    }

    pub fn head(&self) -> &Block {
        &self.blocks[self.blocks.len() - 1]
    }

    pub fn pending_header(&self) -> Header {
        self.head().next_header(now())
    }

    /// Nothing is ever reorganised, so the head is also safe and finalized.
    pub fn number(&self, tag: BlockNumberOrTag) -> u64 {
        match tag {
            BlockNumberOrTag::Number(number) => number,
            BlockNumberOrTag::Earliest => 0,
            _ => self.head().header.number,
        }
    }

    pub fn block(&self, id: BlockId) -> Option<&Block> {
        let number = match id {
            BlockId::Hash(hash) => *self.block_by_hash.get(&hash.block_hash)?,
            BlockId::Number(tag) => self.number(tag),
        };
        self.blocks.get(usize::try_from(number).ok()?)
    }

    /// Those of `first..=last` that exist.
    pub fn blocks(&self, first: u64, last: u64) -> impl Iterator<Item = &Block> {
        (first..=last).map_while(|number| self.block(number.into()))
    }

    pub fn mined(&self, transaction: B256) -> Option<&Mined> {
        self.block((*self.block_by_transaction.get(&transaction)?).into())?.mined.as_ref()
    }

    /// The header under which a call at `id` runs, and the state that it sees.
    pub fn at(&self, id: BlockId) -> Result<(Header, Arc<InMemoryDB>), RpcError> {
        if id.is_pending() {
            return Ok((self.pending_header(), self.states[0].clone()));
        }
        let header = &self.block(id).ok_or_else(|| RpcError::refused("header not found"))?.header;
        let age = self.head().header.number - header.number;
        let state = self.states.get(age as usize).ok_or_else(|| {
            RpcError::refused(format!(
                "historical state is not available: only the last {STATES_KEPT} blocks have one"
            ))
        })?;
        Ok((header.inner().clone(), state.clone()))
    }
}

#[cfg(test)]
mod tests;
