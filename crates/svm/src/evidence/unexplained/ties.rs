//! Addresses that come to stand in an account beside the wallet's, or in its place: a member, a delegate, a buyer.

use std::collections::HashSet;

use lockgate_core::evidence::UnmeasuredRight;
use solana_address::Address as Key;

use super::{Inquiry, Record, holds};
use crate::{
    address,
    evidence::{SYSTEM, tokens},
    key,
};

const KEY_BYTES: usize = 32;
/// Amounts and flags have more zeros than this, and no key that anyone could search for does.
const MOST_ZEROS: usize = 10;
/// Enough to refuse, and to show a reviewer.
const MOST_TIES: usize = 16;

pub fn of(inquiry: &Inquiry, record: &Record) -> Vec<UnmeasuredRight> {
    let (scene, wallet) = (inquiry.scene, inquiry.scene.wallet);
    if !holds(record.before, wallet) && !holds(record.after, wallet) {
        return vec![];
    }
    let instructions = || inquiry.touching(record).map(|one| one.instruction);
    let accounts = instructions().flat_map(|one| &one.accounts).map(|named| key(named.pubkey));
    let accounts: HashSet<_> = accounts.chain([wallet]).filter(|named| *named != SYSTEM).collect();
    let arguments: HashSet<_> =
        instructions().flat_map(|one| one.data_base64.0.windows(KEY_BYTES)).collect();

    let written = record.after.windows(KEY_BYTES).enumerate();
    let written =
        written.filter(|(at, bytes)| record.before.get(*at..at + KEY_BYTES) != Some(bytes));
    let written = written.filter_map(|(at, bytes)| Some((at, Key::try_from(bytes).ok()?)));
    let takes_its_place =
        |at: usize| record.before.get(at..at + KEY_BYTES) == Some(wallet.as_ref());
    // Whole addresses first, since a run of bytes that overlaps one is no address.
    let (whole, others): (Vec<_>, Vec<_>) = written
        .filter(|(at, party)| {
            takes_its_place(*at) || accounts.contains(party) || arguments.contains(party.as_ref())
        })
        .partition(|(at, party)| takes_its_place(*at) || accounts.contains(party));

    let (mut taken, mut parties) = (Vec::<usize>::new(), vec![]);
    for (at, party) in whole.into_iter().chain(others) {
        let is_named = accounts.contains(&party);
        let is_address =
            is_named || looks_random(party) && (takes_its_place(at) || party.is_on_curve());
        if !is_address || taken.iter().any(|start| start.abs_diff(at) < KEY_BYTES) {
            continue;
        }
        taken.push(at);
        // Removing an entry from a list shifts the others.
        let is_new = party != wallet && !holds(record.before, party) && !parties.contains(&party);
        if is_new && (takes_its_place(at) || !is_named || can_act(inquiry, record, party)) {
            parties.push(party);
        }
        if parties.len() == MOST_TIES || taken.len() > accounts.len() + MOST_TIES {
            break;
        }
    }
    let right = |party| UnmeasuredRight {
        contract: address(record.key),
        spender: address(party),
        chain: scene.chain,
        step: scene.step,
    };
    parties.into_iter().map(right).collect()
}

fn looks_random(key: Key) -> bool {
    let bytes: &[u8] = key.as_ref();
    !bytes.is_ascii() && bytes.iter().filter(|byte| **byte == 0).count() <= MOST_ZEROS
}

/// A record also names its market, its mints and its vaults. But whoever made one of those may hold its key, and can
/// sign with it whichever program owns it, so they pass only where the wallet opens the record or pays into it.
fn can_act(inquiry: &Inquiry, record: &Record, party: Key) -> bool {
    let is_blank = record.before.iter().all(|byte| *byte == 0);
    let is_paid_into = is_blank || inquiry.touching(record).all(|one| one.pays);
    match inquiry.scene.other(&party) {
        Some(account) if account.executable => false,
        _ if party.is_on_curve() && !is_paid_into => true,
        Some(account) if let Some(held) = tokens::holding(account) => {
            held.base.owner != inquiry.scene.wallet && held.base.owner.is_on_curve()
        }
        Some(account) if account.owner != SYSTEM && account.data.iter().any(|byte| *byte != 0) => {
            false
        }
        _ => party.is_on_curve() || !record.before.is_empty(),
    }
}
