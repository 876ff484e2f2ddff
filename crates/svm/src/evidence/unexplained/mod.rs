//! What a transaction does for the wallet in accounts that we cannot decode. It needs no knowledge of any program.
//!
//! Anyone can add a payment of one lamport to a transaction, so a payment bounds only what its own instruction does.

mod funds;
mod ties;
mod token_accounts;

use lockgate_core::{
    Address,
    evidence::{BalanceChange, Effects, Position, PositionKind, Severity},
    svm::{self, SvmInstruction},
};
use memchr::memmem;
use solana_account::Account;
use solana_address::Address as Key;

use super::{Deed, Reading, SYSTEM, Scene, UPGRADEABLE_LOADER, control, core_nft, tokens};
use crate::{address, key, wire::LOOKUP_TABLE_PROGRAM};

/// Their accounts are trees of hashes, whose leaves are compressed NFTs.
const COMPRESSION: [Key; 2] = [
    Key::from_str_const("cmtDvXumGCrqC1Age74AVPhSRVXJMd8PJS91L8KbNCK"),
    Key::from_str_const("mcmt6YrQEMKw8Mw43FmpRLmf7BqRnFMKmAcbxE3xkAW"),
];

/// An account of a program that we cannot decode, whose data the transaction changes.
struct Record<'a> {
    key: Key,
    program: Key,
    before: &'a [u8],
    after: &'a [u8],
}

/// A top-level instruction of such a program that is given the wallet.
struct Foreign<'a> {
    instruction: &'a SvmInstruction,
    pays: bool,
}

struct Inquiry<'a> {
    scene: &'a Scene<'a>,
    effects: &'a Effects,
    foreign: Vec<Foreign<'a>>,
}

fn holds(data: &[u8], key: Key) -> bool {
    memmem::find(data, key.as_ref()).is_some()
}

fn is_opaque(account: &Account) -> bool {
    let decoded = [SYSTEM, control::STAKE, UPGRADEABLE_LOADER, LOOKUP_TABLE_PROGRAM];
    !account.executable
        && !decoded.contains(&account.owner)
        && !tokens::PROGRAMS.contains(&account.owner)
}

fn data(account: Option<&Account>) -> &[u8] {
    account.map_or(&[], |account| &account.data)
}

pub(super) fn names(instruction: &SvmInstruction, account: Key) -> bool {
    instruction.accounts.iter().any(|named| named.pubkey == address(account))
}

pub(super) fn check(scene: &Scene, reading: &mut Reading) {
    let inquiry = Inquiry::new(scene, &reading.effects);
    let (mut rights, mut positions) = (vec![], vec![]);
    for record in inquiry.records() {
        match ties::of(&inquiry, &record) {
            tied if tied.is_empty() => positions.extend(inquiry.judge(&record)),
            tied => rights.extend(tied),
        }
    }
    positions.extend(inquiry.confidential().chain(inquiry.administered()));
    let finding = inquiry.funds(&mut positions);
    let is_told = finding.is_some()
        || rights.len() + positions.len() > 0
        || reading.findings.iter().any(|finding| finding.severity == Severity::Critical);
    positions.extend(inquiry.without_effect().filter(|_| !is_told));

    reading.effects.unmeasured_rights.extend(rights);
    reading.effects.positions.extend(positions);
    reading.findings.extend(finding);
}

impl<'a> Inquiry<'a> {
    fn new(scene: &'a Scene<'a>, effects: &'a Effects) -> Self {
        let mut inquiry = Self { scene, effects, foreign: vec![] };
        for (index, instruction) in scene.instructions.iter().enumerate() {
            let is_known = svm::is_plain_program(instruction.program_id)
                || key(instruction.program_id) == control::STAKE;
            if !is_known && names(instruction, scene.wallet) {
                let pays =
                    scene.deeds.iter().any(|(of, deed)| *of == index && inquiry.is_payment(deed));
                inquiry.foreign.push(Foreign { instruction, pays });
            }
        }
        inquiry
    }

    /// Out of the wallet's own funds, and not as rent.
    fn is_payment(&self, deed: &Deed) -> bool {
        let (Deed::Pays { source, destination, authorities }, wallet) = (deed, self.scene.wallet)
        else {
            return false;
        };
        let is_rent = destination.is_some_and(|to| {
            self.effects.rent.iter().any(|rent| rent.account == address(to))
                && *source == wallet
                && self.effects.inflows(address(to)).next().is_none()
        });
        let is_own =
            self.owner_of(*source).map_or(authorities.contains(&wallet), |owner| owner == wallet);
        is_own && !is_rent && self.effects.outflows(address(wallet)).next().is_some()
    }

    /// `None` for an account that is no token account before the transaction.
    fn owner_of(&self, account: Key) -> Option<Key> {
        Some(tokens::holding(self.scene.before.get(&account)?.as_ref()?)?.base.owner)
    }

    fn records(&self) -> impl Iterator<Item = Record<'a>> {
        self.scene.accounts().filter_map(|(key, before, after)| {
            let program = before.into_iter().chain(after).find(|account| is_opaque(account))?.owner;
            let is_measured = core_nft::changes_hands(before, after) || self.changes_control(key);
            let is_assigned =
                before.zip(after).is_some_and(|(before, after)| before.owner != after.owner);
            let (before, after) = (data(before), data(after));
            ((before != after || is_assigned) && !is_measured).then_some(Record {
                key,
                program,
                before,
                after,
            })
        })
    }

    fn touching(&self, record: &Record) -> impl Iterator<Item = &Foreign<'a>> + Clone {
        let account = record.key;
        self.foreign.iter().filter(move |one| names(one.instruction, account))
    }

    /// What the wallet receives out of someone else's account.
    fn drawn(&self) -> Option<&BalanceChange> {
        let wallet = address(self.scene.wallet);
        self.effects
            .inflows(wallet)
            .find(|gain| self.losses().any(|loss| loss.asset.unwrapped() == gain.asset.unwrapped()))
    }

    /// Of accounts whose funds are not the wallet's anyway.
    fn losses(&self) -> impl Iterator<Item = &BalanceChange> {
        let losses = self.effects.losses_of_others(address(self.scene.wallet));
        losses.filter(|loss| !self.held_own_funds(loss.account))
    }

    /// Whether its lamports were the wallet's to take before the transaction.
    fn held_own_funds(&self, account: Address) -> bool {
        let account = self.scene.before.get(&key(account)).and_then(Option::as_ref);
        account.is_some_and(|account| control::holds_funds_of(self.scene.wallet, account))
    }

    fn position(&self, kind: PositionKind, account: Key, words: String) -> Position {
        Position::new(kind, address(account), words, (self.scene.chain, self.scene.step))
    }

    fn judge(&self, record: &Record) -> Option<Position> {
        let Record { key, program, before, after } = *record;
        let [held, is_held] = [before, after].map(|data| holds(data, self.scene.wallet));
        let mut touching = self.touching(record);
        // An account is often opened by one instruction, and paid into by the next.
        let is_paid_for = match before.is_empty() {
            true => self.foreign.iter().any(|one| one.pays),
            false => touching.clone().all(|one| one.pays),
        };
        let cause = match self.drawn() {
            _ if held && !is_held => "no longer names the wallet".to_owned(),
            _ if touching.next().is_none() => return None,
            _ if COMPRESSION.contains(&program) => {
                "holds compressed NFTs, and one of them changes".to_owned()
            }
            _ if !is_paid_for => {
                "changes on the wallet's signature, in an instruction that pays nothing in"
                    .to_owned()
            }
            _ if !is_held => return None,
            Some(gain) => format!(
                "changes as the wallet receives {}, as for a loan or a withdrawal",
                gain.shown()
            ),
            None => {
                let words = format!(
                    "The account {key} of the program {program} keeps a record for the wallet that is no token. Only what the wallet gives up was measured."
                );
                return Some(self.position(PositionKind::PaidFor, key, words));
            }
        };
        let words = format!(
            "The account {key} of the program {program} {cause}. What that is worth could not be measured."
        );
        Some(self.position(PositionKind::Unmeasured, key, words))
    }

    fn changes_control(&self, account: Key) -> bool {
        self.effects.controls.iter().any(|control| control.account == address(account))
    }

    fn without_effect(&self) -> Option<Position> {
        let (effects, wallet) = (self.effects, self.scene.wallet);
        let is_own = |account| account == address(wallet) || self.held_own_funds(account);
        let has_effect = effects.changes.iter().any(|change| is_own(change.account))
            || effects.rights.len() + effects.controls.len() + effects.positions.len() > 0;
        let (changed, ..) = self.scene.accounts().find(|(key, before, after)| {
            let changes =
                data(*before) != data(*after) || effects.outflows(address(*key)).next().is_some();
            changes && !has_effect && !is_own(address(*key))
        })?;
        let words = format!(
            "The transaction changes the account {changed}, and nothing that could be measured for the wallet."
        );
        Some(self.position(PositionKind::Unmeasured, changed, words))
    }
}
