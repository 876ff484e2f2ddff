//! The accounts, the transactions that have landed, and the journal that rebuilds both.

use std::{collections::HashMap, io, path::Path};

use litesvm::{
    LiteSVM,
    types::{FailedTransactionMetadata, SimulatedTransactionInfo},
};
use serde::{Deserialize, Serialize};
use solana_account::Account;
use solana_address::Address;
use solana_hash::Hash;
use solana_instruction::{AccountMeta, Instruction};
use solana_keypair::Keypair;
use solana_signature::Signature;
use solana_signer::Signer;
use solana_transaction::{Transaction, versioned::VersionedTransaction};
use solana_transaction_error::TransactionError;

use super::{
    blocks::{Block, Genesis},
    encoding::{self, Encoding},
    landed::Landed,
};
use crate::journal::{Journal, Turn};

/// A million SOL.
const FAUCET_LAMPORTS: u64 = 10u64.pow(15);
const SYSTEM_PROGRAM: Address = Address::new_from_array([0; 32]);
const SYSTEM_TRANSFER: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Entry {
    block: Block,
    /// In base64.
    transaction: String,
}

pub type Simulation = Result<SimulatedTransactionInfo, Box<FailedTransactionMetadata>>;

pub struct Chain {
    pub genesis: Genesis,
    pub head: Block,
    pub vm: LiteSVM,
    /// Oldest first.
    pub history: Vec<Landed>,
    position: HashMap<Signature, usize>,
    faucet: Keypair,
    journal: Journal,
}

impl Chain {
    pub fn restore(path: &Path, now: u64) -> io::Result<Self> {
        let mut journal = Journal::open(path)?;
        let turn = journal.wait_for_turn()?;
        let genesis = journal.genesis(Genesis { seed: rand::random(), millis: now })?;
        drop(turn);

        // LiteSVM would accept only one blockhash, and simulate only what is signed.
        let vm = LiteSVM::new().with_sigverify(false).with_blockhash_check(false);
        let mut vm = vm.with_transaction_history(0);
        let faucet = Keypair::new_from_array(genesis.seed);
        vm.set_account(faucet.pubkey(), Account::new(FAUCET_LAMPORTS, 0, &SYSTEM_PROGRAM))
            .map_err(io::Error::other)?;
        genesis.set_sysvars(&mut vm, genesis.block()).map_err(io::Error::other)?;
        let (head, history, position) = (genesis.block(), Vec::new(), HashMap::new());
        let mut chain = Self { genesis, head, vm, history, position, faucet, journal };
        chain.catch_up(now)?;
        Ok(chain)
    }

    /// Runs what other processes have added, then the empty blocks up to `now`.
    /// Nothing else is added to the journal while the turn is held.
    pub fn catch_up(&mut self, now: u64) -> io::Result<Turn> {
        let turn = self.journal.wait_for_turn()?;
        while let Some(Entry { block, transaction }) = self.journal.read()? {
            let transaction =
                encoding::transaction(&transaction, Encoding::Base64).map_err(io::Error::other)?;
            let ran = self.run(transaction, block)?;
            self.keep(ran.ok_or_else(|| io::Error::other("a saved transaction no longer lands"))?);
        }
        let head = self.head.head_at(now);
        if head.height > self.head.height {
            self.genesis.set_sysvars(&mut self.vm, head).map_err(io::Error::other)?;
            self.head = head;
        }
        Ok(turn)
    }

    pub fn blockhash(&self) -> Hash {
        self.genesis.blockhash(self.head.height)
    }

    pub fn leader(&self) -> Address {
        self.faucet.pubkey()
    }

    pub fn is_recent(&self, blockhash: &Hash) -> bool {
        self.genesis.is_recent(blockhash, self.head)
    }

    pub fn landed(&self, signature: &Signature) -> Option<&Landed> {
        self.history.get(*self.position.get(signature)?)
    }

    /// Why no block can hold the transaction, whatever it does.
    fn obstacle(&self, transaction: &VersionedTransaction) -> Option<TransactionError> {
        if !self.is_recent(transaction.message.recent_blockhash()) {
            return Some(TransactionError::BlockhashNotFound);
        }
        let twin = self.landed(transaction.signatures.first()?)?;
        (twin.transaction.message == transaction.message)
            .then_some(TransactionError::AlreadyProcessed)
    }

    pub fn simulate(&self, transaction: &VersionedTransaction) -> Simulation {
        if let Some(err) = self.obstacle(transaction) {
            return Err(Box::new(FailedTransactionMetadata { err, meta: Default::default() }));
        }
        self.vm.simulate_transaction(transaction.clone()).map_err(Box::new)
    }

    /// Takes a transaction whose signatures are verified. One that cannot land is dropped, as a validator would.
    pub fn send(&mut self, transaction: VersionedTransaction, now: u64) -> io::Result<()> {
        if self.obstacle(&transaction).is_some() {
            return Ok(());
        }
        let block = self.head.next(now);
        let entry = Entry { block, transaction: encoding::transaction_base64(&transaction) };
        if let Some(ran) = self.run(transaction, block)? {
            self.journal.append(&entry)?;
            self.keep(ran);
        }
        Ok(())
    }

    pub fn airdrop(&self, to: Address, lamports: u64) -> VersionedTransaction {
        let from = self.faucet.pubkey();
        let transfer = Instruction {
            program_id: SYSTEM_PROGRAM,
            accounts: vec![AccountMeta::new(from, true), AccountMeta::new(to, false)],
            data: [&SYSTEM_TRANSFER.to_le_bytes()[..], &lamports.to_le_bytes()].concat(),
        };
        Transaction::new_signed_with_payer(
            &[transfer],
            Some(&from),
            &[&self.faucet],
            self.blockhash(),
        )
        .into()
    }

    /// Runs on a copy, so that a panic or a full disk leaves the chain as it was.
    fn run(
        &self,
        transaction: VersionedTransaction,
        block: Block,
    ) -> io::Result<Option<(LiteSVM, Landed)>> {
        let mut vm = self.vm.clone();
        self.genesis.set_sysvars(&mut vm, block).map_err(io::Error::other)?;
        Ok(Landed::run(&mut vm, transaction, block).map(|landed| (vm, landed)))
    }

    fn keep(&mut self, (vm, landed): (LiteSVM, Landed)) {
        (self.vm, self.head) = (vm, landed.block);
        self.position.insert(landed.signature, self.history.len());
        self.history.push(landed);
    }
}
