//! LiteSVM with the cluster's programs loaded. Loading one takes milliseconds and cloning the machine microseconds,
//! so programs stay loaded until they are upgraded. LiteSVM's own copies of programs are never used.

use std::{collections::HashMap, sync::Arc};

use agave_feature_set::FeatureSet;
use litesvm::LiteSVM;
use lockgate_core::Result;
use parking_lot::Mutex;
use solana_account::Account;
use solana_address::Address as Key;
use solana_clock::Clock;

use super::{Engine, Execution, failure, load::State, sysvars};
use crate::{accounts::Accounts, assemble::Assembled, evidence::UPGRADEABLE_LOADER, limits};

const NATIVE_LOADER: Key = Key::from_str_const("NativeLoader1111111111111111111111111111111");
/// The loaders' headers, which hold the slot of the last deployment, fit in this.
pub const WATCHED_BYTES: usize = 48;
const LOADED_PROGRAMS: usize = 128;
const LOADED_BYTES: usize = 128 << 20;

#[derive(Clone)]
pub struct Machine {
    pub features: FeatureSet,
    vm: LiteSVM,
    /// For each program, the account that holds its code, and that account's start when it was loaded.
    programs: HashMap<Key, (Key, Account)>,
    loaded_bytes: usize,
    latest: Arc<Mutex<Option<Arc<AtSlot>>>>,
}

/// LiteSVM parses every sysvar anew whenever one is set, so those of a slot are set once.
struct AtSlot {
    sysvars: Vec<(Key, Account)>,
    vm: LiteSVM,
}

#[derive(Clone)]
pub struct Local(LiteSVM);

/// Where an upgradeable program keeps its code.
pub fn program_data_of(program: &Account) -> Option<Key> {
    let address =
        program.data.strip_prefix(&[2, 0, 0, 0]).filter(|_| program.owner == UPGRADEABLE_LOADER)?;
    address.first_chunk().copied().map(Key::new_from_array)
}

fn start_of(account: &Account) -> Account {
    Account { data: account.data.iter().take(WATCHED_BYTES).copied().collect(), ..*account }
}

impl Machine {
    pub fn new(features: FeatureSet) -> Self {
        let vm =
            LiteSVM::default().with_feature_set(features.clone()).with_builtins().with_sysvars();
        // Nothing is signed yet, and the blockhash is set when it is.
        let mut vm = vm
            .with_sigverify(false)
            .with_blockhash_check(false)
            .with_transaction_history(0)
            .with_log_bytes_limit(Some(limits::LOG_BYTES));
        // A program is usable from the slot that it is loaded in, which must not be later than the cluster's.
        vm.set_sysvar(&Clock::default());
        Self { features, vm, programs: HashMap::new(), loaded_bytes: 0, latest: Arc::default() }
    }

    pub fn has_program(&self, program: &Key) -> bool {
        self.programs.contains_key(program)
    }

    pub fn is_full(&self) -> bool {
        self.programs.len() > LOADED_PROGRAMS || self.loaded_bytes > LOADED_BYTES
    }

    /// The account whose first bytes change when the program is upgraded.
    pub fn watched_account(&self, program: &Key) -> Option<Key> {
        self.programs.get(program).map(|(holder, _)| *holder)
    }

    pub fn is_current(&self, programs: &[Key], watched: &Accounts) -> bool {
        let is_same = |(holder, then): &(Key, Account)| {
            watched.get(holder).and_then(Option::as_ref).is_some_and(|now| start_of(now) == *then)
        };
        programs.iter().all(|program| self.programs.get(program).is_some_and(is_same))
    }

    /// This machine with the state's new programs as well, or `None` if it has them all.
    pub fn with_programs(&self, state: &State) -> Result<Option<Self>, String> {
        let mut grown: Option<Self> = None;
        for (key, program) in named(state).filter(|(_, account)| account.executable) {
            if program.owner == NATIVE_LOADER {
                self.vm
                    .accounts_db()
                    .programs_cache
                    .find(key)
                    .ok_or_else(|| format!("LiteSVM lacks the built-in program {key}"))?;
                continue;
            }
            let holder = program_data_of(program).unwrap_or(*key);
            let code = state
                .accounts
                .get(&holder)
                .and_then(Option::as_ref)
                .ok_or_else(|| format!("the program {key} is closed"))?;
            let machine =
                grown.get_or_insert_with(|| Self { latest: Arc::default(), ..self.clone() });
            for (address, account) in
                [(holder, code), (*key, program)].into_iter().skip(usize::from(holder == *key))
            {
                machine
                    .vm
                    .set_account(address, account.clone())
                    .map_err(|_| format!("LiteSVM cannot load the program {key}"))?;
            }
            machine.programs.insert(*key, (holder, start_of(code)));
            machine.loaded_bytes += code.data.len();
        }
        Ok(grown)
    }

    pub fn local(&self, state: &State) -> Result<Local, String> {
        let (mut vm, nothing) = (self.at_slot_of(state)?.vm.clone(), Account::default());
        let plain = named(state)
            .filter(|(key, account)| !account.executable && !sysvars::ALL.contains(key));
        // The code of a program that was closed after we loaded it.
        let holders = self.programs.values().map(|(holder, _)| holder);
        let closed = holders.filter(|holder| state.accounts.get(holder) == Some(&None));
        for (key, account) in plain.chain(closed.map(|holder| (holder, &nothing))) {
            set(&mut vm, key, account)?;
        }
        Ok(Local(vm))
    }

    fn at_slot_of(&self, state: &State) -> Result<Arc<AtSlot>, String> {
        let read = |key: &Key| Some((*key, state.accounts.get(key)?.clone()?));
        let sysvars: Vec<_> = sysvars::ALL.iter().filter_map(read).collect();
        if let Some(latest) = self.latest.lock().clone().filter(|latest| latest.sysvars == sysvars)
        {
            return Ok(latest);
        }
        let mut vm = self.vm.clone();
        sysvars.iter().try_for_each(|(key, account)| set(&mut vm, key, account))?;
        Ok(self.latest.lock().insert(Arc::new(AtSlot { sysvars, vm })).clone())
    }
}

fn set(vm: &mut LiteSVM, key: &Key, account: &Account) -> Result<(), String> {
    vm.set_account(*key, account.clone())
        .map_err(|error| format!("LiteSVM cannot load the account {key}: {error}"))
}

fn named(state: &State) -> impl Iterator<Item = (&Key, &Account)> {
    state.named.iter().filter_map(|key| Some((key, state.accounts.get(key)?.as_ref()?)))
}

impl Engine for Local {
    fn run(&mut self, transaction: &Assembled, keep: bool) -> Result<Execution> {
        let writable = |vm: &LiteSVM| -> Accounts {
            transaction.writable().filter(|_| keep).map(|key| (key, vm.get_account(&key))).collect()
        };
        let before = writable(&self.0);
        let outcome = match keep {
            true => self.0.send_transaction(transaction.transaction.clone()),
            false => self
                .0
                .simulate_transaction(transaction.transaction.clone())
                .map(|simulated| simulated.meta),
        };
        let (error, meta, before, after) = match outcome {
            Ok(meta) => (None, meta, before, writable(&self.0)),
            Err(failed) => {
                let Assembled { accounts, instructions, .. } = transaction;
                let reason =
                    failure::describe(&failed.err, accounts, instructions, &failed.meta.logs);
                (Some(reason), failed.meta, Accounts::new(), Accounts::new())
            }
        };
        Ok(Execution {
            error,
            logs: meta.logs,
            compute_units: meta.compute_units_consumed,
            fee: meta.fee,
            before,
            after,
        })
    }
}
