//! Solana actions as they appear in a Build and in a request.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Address, Cluster, build::Broadcaster, text};

const fn key(base58: &str) -> Address {
    Address::Svm(bs58::decode(base58.as_bytes()).into_array_const_unwrap())
}

pub const WRAPPED_SOL: Address = key("So11111111111111111111111111111111111111112");
pub(crate) const SYSTEM: Address = Address::Svm([0; 32]);
pub(crate) const STAKE: Address = key("Stake11111111111111111111111111111111111111");
pub const COMPUTE_BUDGET: Address = key("ComputeBudget111111111111111111111111111111");
/// The runtime burns what it is sent.
pub(crate) const INCINERATOR: Address = key("1nc1nerator11111111111111111111111111111111");

/// SPL Token and Token-2022.
pub const TOKEN_PROGRAMS: [Address; 2] = [
    key("TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA"),
    key("TokenzQdBNbLqP5VEhdkAS6EPFLC1PHnBqCXEpPxuEb"),
];

/// System, both token programs, associated tokens, both memo programs and the compute budget.
const PLAIN_PROGRAMS: [Address; 7] = [
    SYSTEM,
    TOKEN_PROGRAMS[0],
    TOKEN_PROGRAMS[1],
    key("ATokenGPvbdGVxr1b2hvZbsiqW5xWH25efTNsLJA8knL"),
    key("MemoSq4gqABAXKb96qnH8TysNcWxMyWCqXgDLGmfcHr"),
    key("Memo1UhkJRfHyvLMcVucJwxXeuD728EqVDDwQDxFMNo"),
    COMPUTE_BUDGET,
];

/// What a payment or an approval takes of either token program, by the first bytes.
const PLAIN_TOKEN_INSTRUCTIONS: [&[u8]; 12] = [
    &[1],     // InitializeAccount
    &[3],     // Transfer
    &[4],     // Approve
    &[5],     // Revoke
    &[9],     // CloseAccount
    &[12],    // TransferChecked
    &[13],    // ApproveChecked
    &[16],    // InitializeAccount2
    &[17],    // SyncNative
    &[18],    // InitializeAccount3
    &[22],    // InitializeImmutableOwner
    &[26, 1], // TransferCheckedWithFee
];

pub fn is_plain_program(program: Address) -> bool {
    PLAIN_PROGRAMS.contains(&program)
}

/// The token programs also burn, mint and freeze, which no list of payees would bound.
pub(crate) fn is_plain_instruction(program: Address, data: &[u8]) -> bool {
    match TOKEN_PROGRAMS.contains(&program) {
        true => PLAIN_TOKEN_INSTRUCTIONS.iter().any(|start| data.starts_with(start)),
        false => is_plain_program(program),
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "lane", rename_all = "lowercase")]
pub enum SvmAction {
    Instruction { id: u32, instruction: StagedInstruction },
    Transaction { id: u32, transaction: SvmTransaction },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StagedInstruction {
    pub payer: Address,
    pub cluster: Cluster,
    #[serde(flatten)]
    pub instruction: SvmInstruction,
    pub description: String,
    pub kind: String,
    pub assembly: Assembly,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct SvmInstruction {
    pub program_id: Address,
    pub accounts: Vec<SvmAccount>,
    pub data_base64: Base64,
}

impl SvmInstruction {
    /// Privileges aside: an account has the most that any instruction of its transaction asks for.
    pub fn is_same_call(&self, other: &Self) -> bool {
        let key = |account: &SvmAccount| account.pubkey;
        (self.program_id, &self.data_base64) == (other.program_id, &other.data_base64)
            && self.accounts.iter().map(key).eq(other.accounts.iter().map(key))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SvmAccount {
    /// The account's address, in base58.
    pub pubkey: Address,
    /// Whether it must sign.
    pub is_signer: bool,
    /// Whether the instruction may change it.
    pub is_writable: bool,
}

/// How the instructions of one transaction are put together. Each of them carries the same.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Assembly {
    /// Which transaction of the Build, from 1.
    pub transaction: u32,
    pub description: String,
    pub kind: String,
    pub version: SvmVersion,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub address_lookup_tables: Vec<Address>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compute_units: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub priority_microlamports: Option<crate::Amount>,
    pub broadcaster: Broadcaster,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commitment: Option<Commitment>,
}

/// The least that one of the wallet's accounts must hold as a transaction ends.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Floor {
    /// The wallet itself, or a token account.
    pub account: Address,
    pub amount: crate::Amount,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<FloorToken>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FloorToken {
    pub program: Address,
    pub mint: Address,
    pub decimals: u8,
    /// The simulation left the account one, so none is revoked.
    pub has_delegate: bool,
}

impl Floor {
    /// A transfer to oneself, which moves nothing and fails if the balance is below its amount.
    /// A program could take a token account and make the wallet its delegate. So any delegate is revoked first.
    pub fn instructions(&self, wallet: Address) -> Vec<SvmInstruction> {
        const TRANSFER: [u8; 4] = 2_u32.to_le_bytes();
        const TRANSFER_CHECKED: [u8; 1] = [12];
        const REVOKE: [u8; 1] = [5];
        let meta = |pubkey, is_signer, is_writable| SvmAccount { pubkey, is_signer, is_writable };
        let amount = self.amount.0.saturating_to::<u64>().to_le_bytes();
        let call = |program_id, accounts, data| SvmInstruction {
            program_id,
            accounts,
            data_base64: Base64(data),
        };
        let Some(FloorToken { program, mint, decimals, has_delegate }) = self.token else {
            return vec![call(
                SYSTEM,
                vec![meta(wallet, true, true); 2],
                [&TRANSFER[..], &amount].concat(),
            )];
        };
        let (held, owner) = (meta(self.account, false, true), meta(wallet, true, false));
        let revoke = (!has_delegate).then(|| call(program, vec![held, owner], REVOKE.into()));
        let accounts = vec![held, meta(mint, false, false), held, owner];
        let transfer =
            call(program, accounts, [&TRANSFER_CHECKED[..], &amount, &[decimals]].concat());
        revoke.into_iter().chain([transfer]).collect()
    }
}

impl Assembly {
    /// Of a legacy transaction that is only tried out.
    pub fn plain() -> Self {
        Self {
            transaction: 1,
            description: String::new(),
            kind: String::new(),
            version: SvmVersion::Legacy,
            address_lookup_tables: vec![],
            compute_units: None,
            priority_microlamports: None,
            broadcaster: Broadcaster::Wallet,
            commitment: None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum SvmVersion {
    Legacy,
    V0,
    V1,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Commitment {
    Processed,
    Confirmed,
    Finalized,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SvmTransaction {
    /// Who pays the fee: the wallet, or a venue.
    pub payer: Address,
    pub cluster: Cluster,
    pub version: SvmVersion,
    /// With the addresses that its lookup tables gave.
    pub instructions: Vec<ListedInstruction>,
    pub description: String,
    pub kind: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub address_lookup_tables: Vec<Address>,
    /// In a Build, only a preserved one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recent_blockhash: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_valid_block_height: Option<u64>,
    pub preserve_blockhash: bool,
    /// The whole transaction, with any co-signatures. In a Build, a blockhash that is not preserved is zero.
    pub unsigned_transaction_base64: Base64,
    pub broadcaster: Broadcaster,
}

impl SvmTransaction {
    pub fn calls(&self) -> impl Iterator<Item = &SvmInstruction> {
        self.instructions.iter().map(|listed| &listed.call)
    }

    /// The same transaction, listing these instructions.
    pub fn listing(self, calls: Vec<SvmInstruction>) -> Self {
        let caption = Caption {
            payer: self.payer,
            cluster: self.cluster,
            description: self.description.clone(),
            kind: self.kind.clone(),
        };
        let listed = |call| ListedInstruction { call, caption: Some(caption.clone()) };
        Self { instructions: calls.into_iter().map(listed).collect(), ..self }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ListedInstruction {
    #[serde(flatten)]
    pub call: SvmInstruction,
    // A Build of format 1 or 2 has none, and must keep its digest.
    #[serde(flatten)]
    caption: Option<Caption>,
}

/// What an instruction repeats of its transaction, for clients that show it alone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
struct Caption {
    payer: Address,
    cluster: Cluster,
    description: String,
    kind: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Base64(pub Vec<u8>);

text::string_on_the_wire!(Base64, "Bytes in standard base64.");

impl std::fmt::Display for Base64 {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl std::str::FromStr for Base64 {
    type Err = String;

    /// The `base64` command wraps its lines, and some encoders leave the padding out.
    fn from_str(typed: &str) -> Result<Self, String> {
        let digits: String = typed.split_ascii_whitespace().collect();
        let bytes = base64::prelude::BASE64_STANDARD_NO_PAD.decode(digits.trim_end_matches('='));
        bytes.map(Self).map_err(|error| format!("is not standard base64: {error}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn wrapped_sol_is_the_native_mint() {
        assert_eq!(WRAPPED_SOL.to_string(), "So11111111111111111111111111111111111111112");
    }

    #[test]
    fn an_instruction_that_was_stored_without_a_caption_is_written_as_it_was() {
        let stored =
            serde_json::json!({ "program_id": SYSTEM, "accounts": [], "data_base64": "AQ==" });
        assert_eq!(serde_json::json!(ListedInstruction::deserialize(&stored).unwrap()), stored);
    }

    proptest! {
        #![proptest_config(crate::fixtures::seeded())]
        #[test]
        fn wrapped_or_unpadded_base64_gives_the_same_bytes(bytes: Vec<u8>, at: prop::sample::Index) {
            let mut typed = Base64(bytes.clone()).to_string();
            typed.insert_str(at.index(typed.len() + 1), "\r\n");
            prop_assert_eq!(typed.parse(), Ok(Base64(bytes.clone())));
            prop_assert_eq!(typed.replace('=', "").parse(), Ok(Base64(bytes)));
        }
    }
}
