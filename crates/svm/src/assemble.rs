//! A Build's steps as transactions. Simulation and the wallet's request both come from here, so they cannot differ.

use std::ops::Range;

use lockgate_core::{
    Address, Code, Result,
    build::{Broadcaster, BuildAction, Plan},
    svm::{
        Assembly, Base64, Floor, SvmAccount, SvmAction, SvmInstruction, SvmTransaction, SvmVersion,
    },
};
use solana_address::Address as Key;
use solana_compute_budget_interface::ComputeBudgetInstruction as Setting;
use solana_hash::Hash;
use solana_instruction::{AccountMeta, Instruction};
use solana_message::{VersionedMessage, legacy, v0};
use solana_transaction::versioned::VersionedTransaction;

use crate::{accounts::Accounts, budget, key, limits, wire};

/// One transaction of a Build, before it has a compute limit and a blockhash.
#[derive(Debug, Clone)]
pub enum Draft {
    Instructions {
        payer: Address,
        cluster: lockgate_core::Cluster,
        instructions: Vec<SvmInstruction>,
        assembly: Assembly,
        /// They go last of all.
        floors: Vec<SvmInstruction>,
    },
    Complete(SvmTransaction),
}

#[derive(Debug, Clone)]
pub struct Assembled {
    pub transaction: VersionedTransaction,
    pub accounts: Vec<SvmAccount>,
    pub instructions: Vec<SvmInstruction>,
}

/// What the instruction lane adds to the caller's instructions.
#[derive(Debug, Clone, Copy)]
pub enum Compute {
    /// All the units that there are, for free, to find how many it takes.
    Sizing,
    Limit(u32),
}

impl Draft {
    pub fn of(plan: &Plan, steps: Range<usize>) -> Result<Vec<Self>> {
        let draft = |actions: &[BuildAction]| {
            let instructions = actions.iter().filter_map(|action| match action {
                BuildAction::Svm(SvmAction::Instruction { instruction, .. }) => {
                    Some(instruction.instruction.clone())
                }
                _ => None,
            });
            match actions.first() {
                Some(BuildAction::Svm(SvmAction::Transaction { transaction, .. })) => {
                    Ok(Self::Complete(transaction.clone()))
                }
                Some(BuildAction::Svm(SvmAction::Instruction { instruction: first, .. })) => {
                    Ok(Self::Instructions {
                        payer: first.payer,
                        cluster: first.cluster,
                        instructions: instructions.collect(),
                        assembly: first.assembly.clone(),
                        floors: vec![],
                    })
                }
                _ => Err(Code::Internal.because("a step is no Solana transaction")),
            }
        };
        plan.actions_by_step().skip(steps.start).take(steps.len()).map(draft).collect()
    }

    pub fn ending_with(mut self, wallet: Address, given: &[Floor]) -> Self {
        if let Self::Instructions { floors, .. } = &mut self {
            *floors = given.iter().flat_map(|floor| floor.instructions(wallet)).collect();
        }
        self
    }

    pub fn instructions(&self) -> Vec<&SvmInstruction> {
        match self {
            Self::Instructions { instructions, .. } => instructions.iter().collect(),
            Self::Complete(transaction) => transaction.calls().collect(),
        }
    }

    pub fn tables(&self) -> impl Iterator<Item = Key> {
        let tables = match self {
            Self::Instructions { assembly, .. } => &assembly.address_lookup_tables,
            Self::Complete(transaction) => &transaction.address_lookup_tables,
        };
        tables.iter().copied().map(key)
    }

    /// Every account that it is known to use before its tables are read.
    pub fn keys(&self) -> Vec<Key> {
        let own = match self {
            Self::Instructions { payer, .. } => vec![key(*payer), budget::PROGRAM],
            Self::Complete(transaction) => wire::decode(&transaction.unsigned_transaction_base64.0)
                .map(|decoded| decoded.message.static_account_keys().to_vec())
                .unwrap_or_default(),
        };
        let named = self.instructions().into_iter().flat_map(|instruction| {
            instruction
                .accounts
                .iter()
                .map(|account| account.pubkey)
                .chain([instruction.program_id])
        });
        named.map(key).chain(own).chain(self.tables()).collect()
    }

    pub fn broadcaster(&self) -> Broadcaster {
        match self {
            Self::Instructions { assembly, .. } => assembly.broadcaster,
            Self::Complete(transaction) => transaction.broadcaster,
        }
    }

    /// Whether simulation chooses its compute limit.
    pub fn needs_sizing(&self) -> bool {
        let sets_limit = || {
            self.instructions()
                .iter()
                .any(|instruction| budget::is_setting(instruction, budget::SET_LIMIT))
        };
        matches!(self, Self::Instructions { assembly, .. } if assembly.compute_units.is_none() && !sets_limit())
    }

    /// `tables` must hold its lookup tables. The error is a cause.
    pub fn assemble(&self, compute: Compute, tables: &Accounts) -> Result<Assembled, String> {
        let transaction = match self {
            Self::Complete(complete) => wire::decode(&complete.unsigned_transaction_base64.0)?,
            Self::Instructions { payer, instructions, assembly, floors, .. } => {
                let (limit, price) = match compute {
                    Compute::Sizing => {
                        (limits::COMPUTE_UNITS, assembly.priority_microlamports.map(|_| 0))
                    }
                    Compute::Limit(limit) => (
                        limit,
                        assembly.priority_microlamports.map(|price| price.0.saturating_to::<u64>()),
                    ),
                };
                let limit = assembly.compute_units.or(self.needs_sizing().then_some(limit));
                // Ours go after them, since programs may find the caller's instructions by their positions.
                let ours = limit.map(Setting::set_compute_unit_limit).into_iter();
                let ours = ours.chain(price.map(Setting::set_compute_unit_price));
                let theirs = instructions.iter().map(|given| match compute {
                    Compute::Sizing if budget::is_setting(given, budget::SET_PRICE) => {
                        Setting::set_compute_unit_price(0)
                    }
                    _ => instruction(given.clone()),
                });
                let all: Vec<_> =
                    theirs.chain(ours).chain(floors.iter().cloned().map(instruction)).collect();
                let tables = self
                    .tables()
                    .map(|table| wire::table(table, tables))
                    .collect::<Result<Vec<_>, _>>()?;
                compile(key(*payer), &all, &tables, assembly.version)?
            }
        };
        let assembled = Assembled::new(transaction, tables)?;
        if matches!(self, Self::Complete(complete) if complete.calls().ne(&assembled.instructions))
        {
            return Err(
                "a lookup table now gives other addresses than when the transaction was staged"
                    .to_owned(),
            );
        }
        Ok(assembled)
    }

    /// The transaction as a request shows it, still without a fresh blockhash.
    pub fn described(&self, assembled: Assembled) -> SvmTransaction {
        match self {
            Self::Complete(complete) => complete.clone(),
            Self::Instructions { payer, cluster, assembly, .. } => SvmTransaction {
                payer: *payer,
                cluster: *cluster,
                version: assembly.version,
                instructions: vec![],
                description: assembly.description.clone(),
                kind: assembly.kind.clone(),
                address_lookup_tables: assembly.address_lookup_tables.clone(),
                recent_blockhash: None,
                last_valid_block_height: None,
                preserve_blockhash: false,
                unsigned_transaction_base64: Base64(wire::encode(&assembled.transaction)),
                broadcaster: assembly.broadcaster,
            }
            .listing(assembled.instructions),
        }
    }
}

impl Assembled {
    pub fn new(transaction: VersionedTransaction, tables: &Accounts) -> Result<Self, String> {
        let accounts = wire::accounts(
            &transaction.message,
            &wire::Loaded::from_tables(&transaction.message, tables)?,
        );
        let instructions = wire::instructions(&transaction.message, &accounts)
            .ok_or("an instruction names an account that the transaction lacks")?;
        Ok(Self { transaction, accounts, instructions })
    }

    /// In the order that compiled instructions count them.
    pub fn keys(&self) -> Vec<Key> {
        self.accounts.iter().map(|account| key(account.pubkey)).collect()
    }

    pub fn writable(&self) -> impl Iterator<Item = Key> {
        self.accounts
            .iter()
            .filter(|account| account.is_writable)
            .map(|account| key(account.pubkey))
    }

    pub fn payer(&self) -> Key {
        self.transaction.message.static_account_keys().first().copied().unwrap_or_default()
    }
}

fn instruction(instruction: SvmInstruction) -> Instruction {
    let meta = |account: &SvmAccount| AccountMeta {
        pubkey: key(account.pubkey),
        is_signer: account.is_signer,
        is_writable: account.is_writable,
    };
    Instruction {
        program_id: key(instruction.program_id),
        accounts: instruction.accounts.iter().map(meta).collect(),
        data: instruction.data_base64.0,
    }
}

fn compile(
    payer: Key,
    instructions: &[Instruction],
    tables: &[solana_message::AddressLookupTableAccount],
    version: SvmVersion,
) -> Result<VersionedTransaction, String> {
    // The legacy compiler panics on too many accounts, so both versions go through this one.
    let compiled = v0::Message::try_compile(&payer, instructions, tables, Hash::default());
    let compiled = compiled.map_err(|error| format!("the transaction is too large: {error}"))?;
    let signatures = vec![Default::default(); compiled.header.num_required_signatures.into()];
    let message = match (version, compiled) {
        (
            SvmVersion::Legacy,
            v0::Message { header, account_keys, recent_blockhash, instructions, .. },
        ) => VersionedMessage::Legacy(legacy::Message {
            header,
            account_keys,
            recent_blockhash,
            instructions,
        }),
        (_, compiled) => VersionedMessage::V0(compiled),
    };
    wire::decode(&wire::encode(&VersionedTransaction { signatures, message }))
}
