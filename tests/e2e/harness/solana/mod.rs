//! What a Solana scenario needs beside the rest of the harness: `use crate::harness::solana::*`.
//! Instructions are encoded here from their programs' layouts, and the real programs check them.

pub mod backends;
mod elf;
pub mod native;
mod plan;
mod programs;
mod scene;
mod surfpool;
pub mod token;
mod wallet;

pub use solana_address::Address as Key;
pub use solana_instruction::{AccountMeta, Instruction};
pub use solana_keypair::Keypair;
pub use solana_signer::Signer;
pub use solana_transaction::versioned::VersionedTransaction;

pub use self::plan::Plan;
pub use self::programs::{Forwarder, Scribe, exiting_with, telling_the_last_slot};
pub use self::scene::{Svm, complete_lane, instruction_lane, svm_cluster};
pub use self::surfpool::Surfpool;
pub use self::token::Token;
pub use self::wallet::{SvmWallet, compile, from_base64, sign, to_base64};

/// In lamports.
pub const SOL: u64 = 1_000_000_000;

pub fn fresh_key() -> Key {
    Keypair::new().pubkey()
}

pub fn writable(key: Key) -> AccountMeta {
    AccountMeta::new(key, false)
}

pub fn readonly(key: Key) -> AccountMeta {
    AccountMeta::new_readonly(key, false)
}

/// A signer whose account is not written.
pub fn authority(key: Key) -> AccountMeta {
    AccountMeta::new_readonly(key, true)
}

/// A signer whose account is written.
pub fn funder(key: Key) -> AccountMeta {
    AccountMeta::new(key, true)
}

pub fn instruction(program_id: Key, accounts: &[AccountMeta], data: &[&[u8]]) -> Instruction {
    Instruction { program_id, accounts: accounts.to_vec(), data: data.concat() }
}
