//! What balances cannot tell: which instruction pays, on whose authority, and who gets a closed account's rent.

use lockgate_core::{Address, svm::SvmInstruction};
use serde::Deserialize;
use serde_json::Value;
use solana_address::Address as Key;

use super::{SYSTEM, tokens};
use crate::{key, wire::SYSTEM_TRANSFER};

/// Instructions of both token programs.
const TRANSFER: u8 = 3;
const BURN: u8 = 8;
const CLOSE_ACCOUNT: u8 = 9;
const TRANSFER_CHECKED: u8 = 12;
const BURN_CHECKED: u8 = 15;
const TRANSFER_WITH_FEE: [u8; 2] = [26, 1];
const WITHDRAW_EXCESS_LAMPORTS: u8 = 38;

#[derive(Debug, Clone, PartialEq)]
pub enum Deed {
    /// A burn has no destination. Behind a multisig, its signers are authorities too.
    Pays { source: Key, destination: Option<Key>, authorities: Vec<Key> },
    /// A token account's own lamports are paid out.
    Frees { account: Key, heir: Key },
}

/// Each deed, with the index of the top-level instruction that it is part of.
pub type Deeds = Vec<(usize, Deed)>;

impl Deed {
    pub fn of(program: Key, accounts: &[Key], data: &[u8]) -> Option<Self> {
        let pays = |destination: Option<usize>, authority: usize, amount: &[u8]| {
            let (source, authorities) = (*accounts.first()?, accounts.get(authority..)?.to_vec());
            let destination = destination.and_then(|at| accounts.get(at).copied());
            (amount.get(..8)? != [0; 8]).then_some(Self::Pays { source, destination, authorities })
        };
        if program == SYSTEM {
            let accounts = accounts.get(..2)?;
            let amount = data.strip_prefix(&SYSTEM_TRANSFER).filter(|amount| *amount != [0; 8]);
            let (source, destination) = (accounts[0], Some(accounts[1]));
            return amount.map(|_| Self::Pays { source, destination, authorities: vec![source] });
        }
        match (data, accounts) {
            _ if !tokens::PROGRAMS.contains(&program) => None,
            ([TRANSFER, amount @ ..], _) => pays(Some(1), 2, amount),
            ([TRANSFER_CHECKED, amount @ ..], _) => pays(Some(2), 3, amount),
            ([BURN | BURN_CHECKED, amount @ ..], _) => pays(None, 2, amount),
            ([CLOSE_ACCOUNT | WITHDRAW_EXCESS_LAMPORTS, ..], &[account, heir, ..]) => {
                Some(Self::Frees { account, heir })
            }
            _ => pays(Some(2), 3, data.strip_prefix(&TRANSFER_WITH_FEE)?),
        }
    }

    pub fn of_instruction(instruction: &SvmInstruction) -> Option<Self> {
        let accounts = Vec::from_iter(instruction.accounts.iter().map(|one| key(one.pubkey)));
        Self::of(key(instruction.program_id), &accounts, &instruction.data_base64.0)
    }

    /// An inner instruction of `simulateTransaction`. Agave parses those that it knows, and others name accounts by
    /// address or by their index in `keys`.
    pub fn of_reply(inner: &Value, keys: &[Key]) -> Option<Self> {
        let named = |name: &Value| match name.as_u64() {
            Some(index) => keys.get(usize::try_from(index).ok()?).copied(),
            None => Address::deserialize(name).ok().map(key),
        };
        let all = |names: &Value| names.as_array()?.iter().map(named).collect::<Option<Vec<_>>>();
        let program = named(&inner["programId"]).or_else(|| named(&inner["programIdIndex"]))?;
        if let Some(data) = inner["data"].as_str() {
            return Self::of(
                program,
                &all(&inner["accounts"])?,
                &bs58::decode(data).into_vec().ok()?,
            );
        }
        let info = Some(&inner["parsed"]["info"])
            .filter(|_| program == SYSTEM || tokens::PROGRAMS.contains(&program))?;
        let (source, destination) =
            (named(&info["source"]).or(named(&info["account"]))?, named(&info["destination"]));
        match inner["parsed"]["type"].as_str()? {
            "closeAccount" | "withdrawExcessLamports" => {
                Some(Self::Frees { account: source, heir: destination? })
            }
            "transfer" | "transferChecked" | "transferCheckedWithFee" | "burn" | "burnChecked" => {
                let amounts = [&info["lamports"], &info["amount"], &info["tokenAmount"]["amount"]];
                let signer = named(&info["authority"]).or((program == SYSTEM).then_some(source));
                let authorities =
                    signer.into_iter().chain(all(&info["signers"]).unwrap_or_default()).collect();
                let is_nothing = amounts.iter().any(|amount| **amount == 0 || **amount == "0");
                (!is_nothing).then_some(Self::Pays { source, destination, authorities })
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use serde_json::json;
    use spl_token_2022_interface::{ID, instruction};

    proptest! {
        #![proptest_config(crate::seeded())]
        /// The bytes come from the token program's own crate, and the parsed form is Agave's.
        #[test]
        fn every_form_of_a_reply_gives_the_same_deed(amount in prop_oneof![Just(0), any::<u64>()], junk: Vec<u8>) {
            let [source, mint, destination, owner] = [1, 2, 3, 4].map(|byte| Key::from([byte; 32]));
            let sent = instruction::transfer_checked(&ID, &source, &mint, &destination, &owner, &[], amount, 6).unwrap();
            let (keys, data) = ([source, mint, destination, owner, ID], bs58::encode(&sent.data).into_string());
            let names = keys.map(|key| key.to_string());
            let info = json!({
                "source": names[0], "mint": names[1], "destination": names[2], "authority": names[3],
                "tokenAmount": { "amount": amount.to_string(), "decimals": 6 },
            });
            let expected = (amount > 0).then(|| Deed::Pays { source, destination: Some(destination), authorities: vec![owner] });
            for reply in [
                json!({ "programIdIndex": 4, "accounts": [0, 1, 2, 3], "data": data }),
                json!({ "programId": names[4], "accounts": names[..4], "data": data }),
                json!({ "programId": names[4], "parsed": { "type": "transferChecked", "info": info } }),
            ] {
                prop_assert_eq!(&Deed::of_reply(&reply, &keys), &expected);
            }
            drop([ID, SYSTEM].map(|program| Deed::of(program, &keys[..junk.len() % 5], &junk)));
        }
    }
}
