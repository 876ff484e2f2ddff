//! One run's window on a snapshot, which guesses what it lacks and remembers that it did.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
};

use alloy_primitives::{
    Address, B256, U256,
    map::{AddressMap, HashMap},
};
use parking_lot::RwLock;
use revm::state::AccountInfo;

use super::{Key, Known, Snapshot, Value};

/// It gives each key one value, even if another request fetches that key meanwhile.
pub struct View<'a> {
    snapshot: &'a Snapshot,
    guesses: &'a RwLock<Known>,
    wallet: Address,
    accounts: RefCell<AddressMap<Option<AccountInfo>>>,
    words: RefCell<HashMap<Key, U256>>,
    misses: RefCell<BTreeSet<Key>>,
    was_blind: Cell<bool>,
}

impl<'a> View<'a> {
    pub(super) fn new(snapshot: &'a Snapshot, guesses: &'a RwLock<Known>, wallet: Address) -> Self {
        Self {
            snapshot,
            guesses,
            wallet,
            accounts: RefCell::new(AddressMap::with_capacity_and_hasher(12, Default::default())),
            words: RefCell::new(HashMap::with_capacity_and_hasher(28, Default::default())),
            misses: RefCell::default(),
            was_blind: Cell::new(false),
        }
    }

    /// What was guessed, and whether any guess had nothing to go on.
    pub(super) fn into_misses(self) -> (BTreeSet<Key>, bool) {
        (self.misses.into_inner(), self.was_blind.get())
    }

    fn get(&self, key: Key) -> Option<Value> {
        if let Some(value) = self.snapshot.known.read().values.get(&key) {
            return Some(value.clone());
        }
        self.misses.borrow_mut().insert(key);
        let guess = self.guesses.read().values.get(&key).cloned();
        self.was_blind.set(self.was_blind.get() || guess.is_none());
        guess
    }

    fn word(&self, key: Key) -> U256 {
        *self.words.borrow_mut().entry(key).or_insert_with(|| match self.get(key) {
            Some(Value::Word(word)) => word,
            _ => U256::ZERO,
        })
    }

    pub fn account(&self, address: Address) -> Option<AccountInfo> {
        let read = || match self.get(Key::Account(address)) {
            Some(Value::Account(account)) => Some(*account).filter(|account| !account.is_empty()),
            // A wallet guessed to be empty would end the run before it showed what else is needed.
            _ => (address == self.wallet).then(|| AccountInfo::from_balance(U256::from(u128::MAX))),
        };
        self.accounts.borrow_mut().entry(address).or_insert_with(read).clone()
    }

    /// Gives a contract's slot another value, for this run alone.
    pub fn pretend(&self, (address, slot, value): (Address, U256, U256)) {
        self.words.borrow_mut().insert(Key::Slot(address, slot), value);
    }

    pub fn slot(&self, address: Address, slot: U256) -> U256 {
        self.word(Key::Slot(address, slot))
    }

    pub fn block_hash(&self, number: u64) -> B256 {
        self.word(Key::BlockHash(number)).into()
    }
}
