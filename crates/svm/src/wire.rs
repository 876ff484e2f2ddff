//! Transactions as bytes, and the instructions that they stand for.

use lockgate_core::svm::{Base64, SvmAccount, SvmInstruction, SvmVersion};
use solana_address::Address as Key;
use solana_address_lookup_table_interface::{program, state::AddressLookupTable};
use solana_message::{AddressLookupTableAccount, VersionedMessage};
use solana_transaction::versioned::VersionedTransaction;

use crate::{accounts::Accounts, address, evidence::SYSTEM, limits};

pub const LOOKUP_TABLE_PROGRAM: Key = program::ID;
pub const SYSTEM_TRANSFER: [u8; 4] = 2_u32.to_le_bytes();

/// Only bytes that are exactly the encoding of a well-formed transaction, so that we and the cluster read them alike.
pub fn decode(bytes: &[u8]) -> Result<VersionedTransaction, String> {
    let is_v1 = bytes.first() == Some(&129);
    check_size(bytes.len(), if is_v1 { SvmVersion::V1 } else { SvmVersion::Legacy })?;
    let undecodable = |cause: &dyn std::fmt::Display| {
        format!("the bytes do not decode as a legacy, version-0 or version-1 transaction: {cause}")
    };
    let transaction: VersionedTransaction =
        wincode::deserialize(bytes).map_err(|error| undecodable(&error))?;
    transaction.sanitize().map_err(|error| undecodable(&error))?;
    if encode(&transaction) != bytes || is_v1 != (version(&transaction.message) == SvmVersion::V1) {
        return Err(undecodable(&"there are bytes left over"));
    }
    Ok(transaction)
}

/// Empty for a message with more than the format can count, which [`decode`] then refuses.
pub fn encode(transaction: &VersionedTransaction) -> Vec<u8> {
    wincode::serialize(transaction).unwrap_or_default()
}

fn check_size(bytes: usize, version: SvmVersion) -> Result<(), String> {
    let limit = if version == SvmVersion::V1 {
        limits::V1_TRANSACTION_BYTES
    } else {
        limits::TRANSACTION_BYTES
    };
    if bytes > limit {
        return Err(format!(
            "the transaction is too large: {bytes} bytes, over the limit of {limit}; split it or use lookup tables"
        ));
    }
    Ok(())
}

pub fn version(message: &VersionedMessage) -> SvmVersion {
    match message {
        VersionedMessage::Legacy(_) => SvmVersion::Legacy,
        VersionedMessage::V0(_) => SvmVersion::V0,
        VersionedMessage::V1(_) => SvmVersion::V1,
    }
}

pub fn signers(message: &VersionedMessage) -> &[Key] {
    message
        .static_account_keys()
        .get(..usize::from(message.header().num_required_signatures))
        .unwrap_or_default()
}

pub fn table_keys(message: &VersionedMessage) -> Vec<Key> {
    message
        .address_table_lookups()
        .unwrap_or_default()
        .iter()
        .map(|lookup| lookup.account_key)
        .collect()
}

pub fn table(key: Key, accounts: &Accounts) -> Result<AddressLookupTableAccount, String> {
    let account = accounts
        .get(&key)
        .and_then(Option::as_ref)
        .ok_or_else(|| format!("the lookup table {key} does not exist"))?;
    match AddressLookupTable::deserialize(&account.data) {
        Ok(table) if account.owner == LOOKUP_TABLE_PROGRAM => {
            Ok(AddressLookupTableAccount { key, addresses: table.addresses.into_owned() })
        }
        _ => Err(format!("{key} is not a lookup table")),
    }
}

/// The addresses that a message loads from its tables.
#[derive(Debug, Default)]
pub struct Loaded {
    pub writable: Vec<Key>,
    pub readonly: Vec<Key>,
}

impl Loaded {
    pub fn from_tables(message: &VersionedMessage, tables: &Accounts) -> Result<Self, String> {
        let mut loaded = Self::default();
        for lookup in message.address_table_lookups().unwrap_or_default() {
            let AddressLookupTableAccount { key, addresses } = table(lookup.account_key, tables)?;
            for (indices, into) in [
                (&lookup.writable_indexes, &mut loaded.writable),
                (&lookup.readonly_indexes, &mut loaded.readonly),
            ] {
                for index in indices {
                    let past_end = || {
                        format!(
                            "index {index} is past the end of the lookup table {key}, which has {} addresses",
                            addresses.len()
                        )
                    };
                    into.push(*addresses.get(usize::from(*index)).ok_or_else(past_end)?);
                }
            }
        }
        Ok(loaded)
    }
}

/// Every account of the message, in its order, with the privileges that it asks for.
pub fn accounts(message: &VersionedMessage, loaded: &Loaded) -> Vec<SvmAccount> {
    let (header, keys) = (message.header(), message.static_account_keys());
    let signed = usize::from(header.num_required_signatures);
    let is_writable = |index: usize| match index < signed {
        true => index + usize::from(header.num_readonly_signed_accounts) < signed,
        false => index + usize::from(header.num_readonly_unsigned_accounts) < keys.len(),
    };
    let account = |key: &Key, is_signer, is_writable| SvmAccount {
        pubkey: address(*key),
        is_signer,
        is_writable,
    };
    let fixed = keys
        .iter()
        .enumerate()
        .map(|(index, key)| account(key, index < signed, is_writable(index)));
    let writable = loaded.writable.iter().map(|key| account(key, false, true));
    fixed
        .chain(writable)
        .chain(loaded.readonly.iter().map(|key| account(key, false, false)))
        .collect()
}

/// `None` if an instruction names an account that the message lacks.
pub fn instructions(
    message: &VersionedMessage,
    accounts: &[SvmAccount],
) -> Option<Vec<SvmInstruction>> {
    let at = |index: &u8| accounts.get(usize::from(*index)).copied();
    let instructions = message.instructions().iter().map(|compiled| {
        Some(SvmInstruction {
            program_id: at(&compiled.program_id_index)?.pubkey,
            accounts: compiled.accounts.iter().map(at).collect::<Option<_>>()?,
            data_base64: Base64(compiled.data.clone()),
        })
    });
    instructions.collect()
}

/// A payment of SOL.
pub fn transfer(from: Key, to: Key, lamports: u64) -> SvmInstruction {
    let written =
        |key, is_signer| SvmAccount { pubkey: address(key), is_signer, is_writable: true };
    SvmInstruction {
        program_id: address(SYSTEM),
        accounts: vec![written(from, true), written(to, false)],
        data_base64: Base64([&SYSTEM_TRANSFER[..], &lamports.to_le_bytes()].concat()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use solana_instruction::{AccountMeta, Instruction};

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn damaged_bytes_are_refused_or_read_exactly(data: Vec<u8>, at: prop::sample::Index, byte: u8, change in 0..3) {
            let (payer, other) = (Key::new_from_array([1; 32]), Key::new_from_array([2; 32]));
            let instruction = Instruction { program_id: Key::default(), accounts: vec![AccountMeta::new(other, false)], data };
            let message = solana_message::v0::Message::try_compile(&payer, &[instruction], &[], Default::default()).unwrap();
            let mut bytes = encode(&VersionedTransaction { signatures: vec![Default::default()], message: VersionedMessage::V0(message) });
            prop_assert!(decode(&bytes).is_ok());
            let at = at.index(bytes.len());
            match change {
                0 => bytes[at] = byte,
                1 => bytes.truncate(at),
                _ => bytes.push(byte),
            }
            if let Ok(transaction) = decode(&bytes) {
                prop_assert_eq!(change, 0);
                let all = accounts(&transaction.message, &Loaded::default());
                prop_assert!(instructions(&transaction.message, &all).is_some() || !table_keys(&transaction.message).is_empty());
            }
        }
    }
}
