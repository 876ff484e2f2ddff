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
use solana_loader_v3_interface::state::UpgradeableLoaderState as Loader;

use super::{Engine, Execution, Taken, failure, load::State, sysvars};
use crate::{
    accounts::Accounts,
    assemble::Assembled,
    evidence::{Deed, UPGRADEABLE_LOADER},
    limits,
};

const NATIVE_LOADER: Key = Key::from_str_const("NativeLoader1111111111111111111111111111111");
/// The loaders' headers, which hold the slot of the last deployment, fit in this.
pub const WATCHED_BYTES: usize = 48;
const LOADED_PROGRAMS: usize = 128;
const LOADED_BYTES: usize = 128 << 20;

#[derive(Clone)]
pub struct Machine {
    pub features: FeatureSet,
    vm: LiteSVM,
    programs: HashMap<Key, Loaded>,
    latest: Arc<Mutex<Option<Arc<AtSlot>>>>,
}

#[derive(Clone)]
struct Loaded {
    /// The account that holds the program's code.
    holder: Key,
    /// That account's start when it was loaded.
    start: Account,
    bytes: usize,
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
    match (program.owner == UPGRADEABLE_LOADER).then(|| wincode::deserialize(&program.data))? {
        Ok(Loader::Program { programdata_address }) => Some(programdata_address),
        _ => None,
    }
}

pub fn start_of(account: &Account) -> Account {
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
        Self { features, vm, programs: HashMap::new(), latest: Arc::default() }
    }

    pub fn has_program(&self, program: &Key) -> bool {
        self.programs.contains_key(program)
    }

    pub fn is_full(&self) -> bool {
        let bytes: usize = self.programs.values().map(|loaded| loaded.bytes).sum();
        self.programs.len() > LOADED_PROGRAMS || bytes > LOADED_BYTES
    }

    /// The account whose first bytes change when the program is upgraded.
    pub fn watched_account(&self, program: &Key) -> Option<Key> {
        self.programs.get(program).map(|loaded| loaded.holder)
    }

    /// This machine without those of `programs` that were upgraded or closed, or `None` if it has none such.
    pub fn without_outdated(&self, programs: &[Key], watched: &Accounts) -> Option<Self> {
        let mut rest: Option<Self> = None;
        for (program, loaded) in programs.iter().filter_map(|key| self.programs.get_key_value(key))
        {
            let now = watched.get(&loaded.holder).and_then(Option::as_ref);
            if now.is_none_or(|now| start_of(now) != loaded.start) {
                let rest =
                    rest.get_or_insert_with(|| Self { latest: Arc::default(), ..self.clone() });
                rest.programs.remove(program);
                // An account without lamports is removed, and that cannot fail.
                for key in [*program, loaded.holder] {
                    drop(rest.vm.set_account(key, Account::default()));
                }
            }
        }
        rest
    }

    /// This machine with the state's new programs as well, or `None` if it has them all.
    pub fn with_programs(&self, state: &State) -> Result<Option<Self>, String> {
        let mut grown: Option<Self> = None;
        for (key, program) in state.named_accounts().filter(|(_, account)| account.executable) {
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
            let loaded = Loaded { holder, start: start_of(code), bytes: code.data.len() };
            machine.programs.insert(*key, loaded);
        }
        Ok(grown)
    }

    pub fn local(&self, state: &State) -> Result<Local, String> {
        let (mut vm, nothing) = (self.at_slot_of(state)?.vm.clone(), Account::default());
        let plain = state
            .named_accounts()
            .filter(|(key, account)| !account.executable && !sysvars::ALL.contains(key));
        // The code of a program that was closed after we loaded it.
        let holders = self.programs.values().map(|loaded| &loaded.holder);
        let closed = holders.filter(|holder| state.accounts.get(holder) == Some(&None));
        // A floor names a token's mint, though the transaction itself may not.
        let mints = state.accounts.iter().filter(|(key, _)| !state.named.contains(key));
        let mints = mints.filter_map(|(key, account)| Some((key, account.as_ref()?)));
        let mints = mints.filter(|(_, account)| crate::evidence::tokens::mint(account).is_some());
        for (key, account) in plain.chain(mints).chain(closed.map(|holder| (holder, &nothing))) {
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

impl Local {
    /// Makes `key` a plain wallet with this balance.
    pub fn fund(&mut self, key: Key, lamports: u64) -> Result<(), String> {
        set(&mut self.0, &key, &Account { lamports, ..Account::default() })
    }
}

impl Engine for Local {
    fn run(&mut self, transaction: &Assembled, taken: Taken) -> Result<Execution> {
        let writable = |vm: &LiteSVM| -> Accounts {
            let wanted = transaction.writable().filter(|_| taken != Taken::Nothing);
            wanted.map(|key| (key, vm.get_account(&key))).collect()
        };
        let (before, sent) = (writable(&self.0), transaction.transaction.clone());
        let outcome = match taken {
            Taken::State => self.0.send_transaction(sent).map(|meta| (meta, writable(&self.0))),
            _ => self.0.simulate_transaction(sent).map(|simulated| {
                let mut after = before.clone();
                for (key, account) in simulated.post_accounts {
                    let left =
                        || Some(Account::from(account)).filter(|account| account.lamports > 0);
                    after.entry(key).and_modify(|held| *held = left());
                }
                (simulated.meta, after)
            }),
        };
        let (error, meta, before, after) = match outcome {
            Ok((meta, after)) => (None, meta, before, after),
            Err(failed) => {
                let Assembled { accounts, instructions, .. } = transaction;
                let reason =
                    failure::describe(&failed.err, accounts, instructions, &failed.meta.logs);
                (Some(reason), failed.meta, Accounts::new(), Accounts::new())
            }
        };
        let keys = transaction.keys();
        let inner = meta.inner_instructions.iter().enumerate().flat_map(|(index, inner)| {
            let keys = &keys;
            inner.iter().filter_map(move |inner| {
                let (call, at) =
                    (&inner.instruction, |at: &u8| keys.get(usize::from(*at)).copied());
                let accounts = call.accounts.iter().map(at).collect::<Option<Vec<_>>>()?;
                Some((index, Deed::of(at(&call.program_id_index)?, &accounts, &call.data)?))
            })
        });
        Ok(Execution {
            error,
            inner: inner.collect(),
            logs: meta.logs,
            compute_units: meta.compute_units_consumed,
            fee: meta.fee,
            before,
            after,
        })
    }
}
