//! The state at every moment of a batch, so that a question about any of them needs no new run.

use std::{convert::Infallible, rc::Rc, sync::LazyLock};

use alloy_primitives::{
    Address, B256, Bytes, U256, keccak256,
    map::{AddressMap, HashMap},
};
use revm::{
    Database,
    state::{AccountInfo, Bytecode, EvmState},
};

use crate::{
    engine::{Block, TOP_UP, unguessable_address},
    head::Head,
    probe::PROBER_CODE,
    state::View,
};

/// A contract that calls back whoever asks it finds the same code here as on a node.
static PROBER_ACCOUNT: LazyLock<AccountInfo> = LazyLock::new(|| {
    AccountInfo::from_bytecode(Bytecode::new_legacy(Bytes::from_static(PROBER_CODE)))
});

/// Each value with the moment from which it holds, in order. Moment `n` is after `n` transactions.
type Versions<T> = Vec<(usize, T)>;

/// What a batch wrote.
#[derive(Clone, Default)]
pub struct History {
    accounts: AddressMap<Versions<Option<AccountInfo>>>,
    slots: HashMap<(Address, U256), Versions<U256>>,
    /// When a contract's storage began afresh, as it was created or destroyed.
    wipes: AddressMap<Versions<()>>,
}

/// Which state of which run.
#[derive(Clone)]
pub struct Point {
    pub history: Rc<History>,
    pub moment: usize,
    pub block: Rc<Block>,
    pub topped_up: bool,
}

/// A value that a question was answered from.
#[derive(PartialEq, Eq)]
pub enum Read {
    /// Its balance, nonce and code hash.
    Account(Address, Option<(U256, u64, B256)>),
    Slot(Address, U256, U256),
}

/// revm's database: the chain's state under one point of a history.
pub struct World<'a> {
    view: &'a View<'a>,
    head: &'a Head,
    pub wallet: Address,
    pub prober: Address,
    pub point: Point,
    /// Kept only while it is `Some`.
    pub reads: Option<Vec<Read>>,
}

fn latest<T>(versions: Option<&Versions<T>>, moment: usize) -> Option<&(usize, T)> {
    versions?.iter().rev().find(|(since, _)| *since <= moment)
}

impl Point {
    pub fn start(block: Block, topped_up: bool) -> Self {
        Self { history: Rc::default(), moment: 0, block: Rc::new(block), topped_up }
    }
}

impl Read {
    pub fn slot(&self) -> Option<(Address, U256)> {
        let Self::Slot(contract, slot, _) = self else { return None };
        Some((*contract, *slot))
    }

    fn of_account(address: Address, account: Option<&AccountInfo>) -> Self {
        Self::Account(address, account.map(|info| (info.balance, info.nonce, info.code_hash)))
    }
}

impl<'a> World<'a> {
    pub fn new(view: &'a View<'a>, head: &'a Head, wallet: Address) -> Self {
        let point = Point::start(head.next.clone(), false);
        Self { view, head, wallet, prober: unguessable_address(head, "prober"), point, reads: None }
    }

    pub fn account(&self, address: Address) -> Option<AccountInfo> {
        let Point { history, moment, topped_up, .. } = &self.point;
        match latest(history.accounts.get(&address), *moment) {
            Some((_, written)) => written.clone(),
            None if *topped_up && address == self.wallet => {
                let wallet = self.view.account(address).unwrap_or_default();
                Some(AccountInfo { balance: wallet.balance.saturating_add(TOP_UP), ..wallet })
            }
            None if address == self.prober => Some(PROBER_ACCOUNT.clone()),
            None => self.view.account(address),
        }
    }

    fn slot(&self, address: Address, slot: U256) -> U256 {
        let Point { history, moment, .. } = &self.point;
        let wiped = latest(history.wipes.get(&address), *moment).map(|(since, ())| *since);
        match latest(history.slots.get(&(address, slot)), *moment) {
            Some((since, value)) if Some(*since) >= wiped => *value,
            _ if wiped.is_some() => U256::ZERO,
            _ => self.view.slot(address, slot),
        }
    }

    pub fn still_holds(&self, read: &Read) -> bool {
        match read {
            Read::Account(address, _) => {
                *read == Read::of_account(*address, self.account(*address).as_ref())
            }
            Read::Slot(address, slot, value) => *value == self.slot(*address, *slot),
        }
    }

    /// Adds what a transaction changed, and moves to the moment after it.
    pub fn advance(&mut self, changes: EvmState) {
        self.point.moment += 1;
        let (history, moment) = (Rc::make_mut(&mut self.point.history), self.point.moment);
        for (address, account) in changes.into_iter().filter(|(_, account)| account.is_touched()) {
            let is_gone = account.is_selfdestructed();
            if is_gone || account.is_created() {
                history.wipes.entry(address).or_default().push((moment, ()));
            }
            for (slot, value) in account.changed_storage_slots().filter(|_| !is_gone) {
                let versions = history.slots.entry((address, *slot)).or_default();
                versions.push((moment, value.present_value));
            }
            let versions = history.accounts.entry(address).or_default();
            versions.push((moment, (!is_gone).then_some(account.info)));
        }
    }
}

impl Database for World<'_> {
    type Error = Infallible;

    fn basic(&mut self, address: Address) -> Result<Option<AccountInfo>, Infallible> {
        let account = self.account(address);
        if let Some(reads) = &mut self.reads {
            reads.push(Read::of_account(address, account.as_ref()));
        }
        Ok(account)
    }

    /// Every account comes with its code, so revm has no other hash to ask about.
    fn code_by_hash(&mut self, _: B256) -> Result<Bytecode, Infallible> {
        Ok(Bytecode::default())
    }

    fn storage(&mut self, address: Address, slot: U256) -> Result<U256, Infallible> {
        let value = self.slot(address, slot);
        if let Some(reads) = &mut self.reads {
            reads.push(Read::Slot(address, slot, value));
        }
        Ok(value)
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, Infallible> {
        Ok(match number.cmp(&self.head.number) {
            std::cmp::Ordering::Less => self.view.block_hash(number),
            std::cmp::Ordering::Equal => self.head.hash,
            std::cmp::Ordering::Greater => keccak256(self.point.block.prevrandao),
        })
    }
}
