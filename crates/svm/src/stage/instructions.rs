//! The instruction lane: the caller gives instructions, and we put the transactions together.

use std::collections::{BTreeMap, BTreeSet};

use lockgate_core::{
    Address, Amount, Code, Error, Family, Result, Whole,
    build::{ActionNote, Broadcaster, BuildAction, Staged},
    family::StageContext,
    limits::{ACTIONS, check_text},
    svm::{
        Assembly, Base64, Commitment, StagedInstruction, SvmAccount, SvmAction, SvmInstruction,
        SvmVersion,
    },
};
use serde::Deserialize;
use serde_json::Value;
use solana_address::Address as Key;
use utoipa::ToSchema;

use crate::{
    accounts::{self, Accounts},
    assemble::{Compute, Draft},
    budget,
    cluster::Network,
    idl::{Encode, Library},
    key, limits,
};

/// One transaction.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = SvmStageBatch)]
pub struct Batch {
    /// Run in this order, all or none.
    instructions: Vec<Entry>,
    /// What it does, shown to the reviewer.
    description: Option<String>,
    /// A tag such as `swap`.
    kind: Option<String>,
    /// `v0` by default when there are lookup tables, and otherwise `legacy`.
    version: Option<SvmVersion>,
    /// The addresses of lookup tables to compile it with.
    address_lookup_tables: Option<Vec<Address>>,
    /// Left out, simulation chooses the limit.
    compute_units: Option<Whole>,
    /// The price of one compute unit. Left out, the server bids from recent prices; 0 bids nothing.
    priority_microlamports: Option<Amount>,
    /// Who submits it: `wallet`, `venue` or `hosted`. Left out, the App and the wallet's policy decide.
    broadcaster: Option<Broadcaster>,
    /// Can ask for more than the server's own, never for less.
    commitment: Option<Commitment>,
    /// For a guard's limits. A decimal number, as a JSON number or a string.
    usd_amount: Option<Value>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = SvmStageInstruction)]
struct Entry {
    /// The program to call.
    program_id: Address,
    /// In the order that the program takes them.
    accounts: Option<Vec<SvmAccount>>,
    /// The instruction's data, in standard base64.
    data_base64: Option<Base64>,
    /// In place of `data_base64`: encodes from the program's Anchor IDL.
    encode: Option<Encode>,
    /// By default the transaction's.
    description: Option<String>,
    /// By default the transaction's.
    kind: Option<String>,
}

pub async fn stage(
    network: &Network,
    idls: Library,
    batches: Vec<Batch>,
    context: StageContext,
) -> Result<Staged> {
    match batches.iter().map(|batch| batch.instructions.len().max(1)).sum::<usize>() {
        0 => return Err(Error::invalid("instructions", "is empty; give at least one transaction")),
        count if count > ACTIONS => {
            return Err(Code::TooLarge
                .at("instructions", format!("has {count} actions; the limit is {ACTIONS}")));
        }
        _ => {}
    }
    let idls = idls.completed(network, programs_to_encode(&batches)).await?;
    let (payer, cluster) = (context.wallet, network.cluster);
    let (mut staged, mut notes, mut drafts) = (vec![], vec![], vec![]);
    let mut unpriced = BTreeSet::new();
    for (number, batch) in (1..).zip(batches) {
        let field = format!("instructions[{}]", number - 1);
        let assembly = batch.assembly(&field, number, context)?;
        let note = ActionNote::claiming(&field, batch.usd_amount.as_ref())?;
        notes.extend(vec![note; batch.instructions.len()]);
        let mut instructions = vec![];
        for (index, entry) in batch.instructions.into_iter().enumerate() {
            let field = format!("{field}.instructions[{index}]");
            let instruction = entry.instruction(&field, &assembly, &idls, payer)?;
            let description =
                text(&field, "description", &entry.description, &assembly.description)?;
            let kind = text(&field, "kind", &entry.kind, &assembly.kind)?;
            instructions.push(instruction.clone());
            staged.push(StagedInstruction {
                payer,
                cluster,
                instruction,
                description,
                kind,
                assembly: assembly.clone(),
            });
        }
        let sets_price = |one: &SvmInstruction| budget::is_setting(one, budget::SET_PRICE);
        if batch.priority_microlamports.is_none() && !instructions.iter().any(sets_price) {
            unpriced.insert(number);
        }
        drafts.push((
            field,
            Draft::Instructions { floors: vec![], payer, cluster, instructions, assembly },
        ));
    }

    let keys: BTreeSet<_> = drafts.iter().flat_map(|(_, draft)| draft.keys()).collect();
    if keys.len() > limits::ACCOUNTS {
        return Err(Code::TooLarge.at(
            "instructions",
            format!("uses {} accounts; the limit is {}", keys.len(), limits::ACCOUNTS),
        ));
    }
    let table_keys: BTreeSet<_> = drafts.iter().flat_map(|(_, draft)| draft.tables()).collect();
    let table_keys = Vec::from_iter(table_keys);
    let bidding = staged.iter().filter(|one| unpriced.contains(&one.assembly.transaction));
    let written = bidding.flat_map(|one| {
        let written = one.instruction.accounts.iter().filter(|account| account.is_writable);
        written.map(|account| account.pubkey).chain([payer])
    });
    let written: BTreeSet<_> = written.collect();
    let (tables, bid) = tokio::join!(
        accounts::fetch(network, &table_keys),
        network.bids.for_writing(network, written)
    );
    let tables = tables?;
    for (field, draft) in &drafts {
        let assembled = draft.assemble(Compute::Sizing, &tables);
        assembled
            .and_then(|assembled| super::check_signers(&assembled, context, draft.broadcaster()))
            .map_err(|cause| Error::invalid(field, cause))?;
    }
    // The price is part of the plan, so it is attested, simulated, reviewed and budgeted like the caller's own.
    for (number, (_, draft)) in (1..).zip(drafts) {
        if bid > 0 && unpriced.contains(&number) && has_room_for_a_price(draft, &tables) {
            for one in staged.iter_mut().filter(|one| one.assembly.transaction == number) {
                one.assembly.priority_microlamports = Some(bid.into());
            }
        }
    }
    let actions = (1..)
        .zip(staged)
        .map(|(id, instruction)| BuildAction::Svm(SvmAction::Instruction { id, instruction }));
    Ok(Staged { actions: actions.collect(), notes })
}

fn has_room_for_a_price(mut draft: Draft, tables: &Accounts) -> bool {
    if let Draft::Instructions { assembly, .. } = &mut draft {
        assembly.priority_microlamports = Some(Amount::ZERO);
    }
    draft.assemble(Compute::Sizing, tables).is_ok()
}

/// Each program whose IDL is needed, with the first field that needs it.
fn programs_to_encode(batches: &[Batch]) -> BTreeMap<Key, String> {
    let mut programs = BTreeMap::new();
    for (outer, batch) in batches.iter().enumerate() {
        for (inner, entry) in batch.instructions.iter().enumerate() {
            let is_solana = entry.program_id.family() == Family::Svm;
            if entry.encode.is_some() && entry.data().is_none() && is_solana {
                let field = format!("instructions[{outer}].instructions[{inner}].encode");
                programs.entry(key(entry.program_id)).or_insert(field);
            }
        }
    }
    programs
}

fn text(field: &str, name: &str, given: &Option<String>, default: &str) -> Result<String> {
    let text = given.as_deref().unwrap_or(default);
    check_text(format!("{field}.{name}"), text).map(|()| text.to_owned())
}

pub fn check_address(field: String, address: Address) -> Result<()> {
    match address.family() {
        Family::Svm => Ok(()),
        Family::Evm => Err(Error::invalid(field, "is an EVM address; expected 32 bytes in base58")),
    }
}

impl Batch {
    fn assembly(&self, field: &str, number: u32, context: StageContext) -> Result<Assembly> {
        let invalid =
            |name: &str, cause: String| Err(Error::invalid(format!("{field}.{name}"), cause));
        let tables = self.address_lookup_tables.clone().unwrap_or_default();
        for (index, table) in tables.iter().enumerate() {
            check_address(format!("{field}.address_lookup_tables[{index}]"), *table)?;
        }
        let version = self.version.unwrap_or(if tables.is_empty() {
            SvmVersion::Legacy
        } else {
            SvmVersion::V0
        });
        let compute_units =
            self.compute_units.map(|units| u32::try_from(units.0).unwrap_or(u32::MAX));
        match version {
            _ if self.instructions.is_empty() => {
                invalid("instructions", "is empty; give at least one instruction".into())
            }
            SvmVersion::V1 => invalid(
                "version",
                "must be legacy or v0; stage a version-1 transaction complete".into(),
            ),
            SvmVersion::Legacy if !tables.is_empty() => {
                invalid("version", "a legacy transaction has no lookup tables; use v0".into())
            }
            _ if tables.len() > limits::LOOKUP_TABLES => {
                invalid("address_lookup_tables", format!("takes at most {}", limits::LOOKUP_TABLES))
            }
            _ if compute_units
                .is_some_and(|units| !(1..=limits::COMPUTE_UNITS).contains(&units)) =>
            {
                invalid("compute_units", format!("must be from 1 to {}", limits::COMPUTE_UNITS))
            }
            _ if self.priority_microlamports.is_some_and(|price| price.0.bit_len() > 64) => {
                invalid("priority_microlamports", "does not fit in 64 bits".into())
            }
            _ => Ok(Assembly {
                transaction: number,
                description: text(
                    field,
                    "description",
                    &self.description,
                    &format!("Transaction {number}"),
                )?,
                kind: text(field, "kind", &self.kind, "instructions")?,
                version,
                address_lookup_tables: tables,
                compute_units,
                priority_microlamports: self
                    .priority_microlamports
                    .filter(|price| !price.is_zero()),
                broadcaster: self.broadcaster.unwrap_or(context.default_broadcaster),
                commitment: self.commitment,
            }),
        }
    }
}

impl Entry {
    /// Beside `encode`, an empty string stands for none.
    fn data(&self) -> Option<&Base64> {
        self.data_base64.as_ref().filter(|data| self.encode.is_none() || !data.0.is_empty())
    }

    fn instruction(
        &self,
        field: &str,
        assembly: &Assembly,
        idls: &Library,
        wallet: Address,
    ) -> Result<SvmInstruction> {
        let accounts = self.accounts.clone().unwrap_or_default();
        check_address(format!("{field}.program_id"), self.program_id)?;
        for (index, account) in accounts.iter().enumerate() {
            check_address(format!("{field}.accounts[{index}].pubkey"), account.pubkey)?;
        }
        let program_id = self.program_id;
        let instruction = match (self.data(), &self.encode) {
            (Some(data), None) => {
                SvmInstruction { program_id, accounts, data_base64: data.clone() }
            }
            (None, Some(encode)) => encode.encode(
                &format!("{field}.encode"),
                idls.get(&key(program_id))?,
                key(program_id),
                key(wallet),
                accounts,
            )?,
            (Some(_), Some(_)) => {
                return Err(Error::invalid(
                    field,
                    "has both data_base64 and encode; give only one",
                ));
            }
            (None, None) => {
                let cause = "is required, unless encode is given; give \"\" for no data";
                return Err(Error::invalid(format!("{field}.data_base64"), cause));
            }
        };
        let settings = [
            (budget::SET_LIMIT, assembly.compute_units.is_some(), "compute_units"),
            (
                budget::SET_PRICE,
                assembly.priority_microlamports.is_some(),
                "priority_microlamports",
            ),
        ];
        match settings
            .into_iter()
            .find(|(tag, is_set, _)| *is_set && budget::is_setting(&instruction, *tag))
        {
            Some((.., name)) => {
                Err(Error::invalid(field, format!("sets what {name} also sets; give only one")))
            }
            None => Ok(instruction),
        }
    }
}
