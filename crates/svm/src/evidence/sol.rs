//! SOL: what is paid to someone, apart from the fee and from rent.

use lockgate_core::{
    Amount, Asset,
    evidence::{FindingCode, Rent},
    svm,
};
use solana_account::Account;
use solana_address::Address as Key;

use super::{Deed, Reading, SYSTEM, Scene, UPGRADEABLE_LOADER, control, native_label, tokens};
use crate::{address, key};

const RENT_SYSVAR: Key = Key::from_str_const("SysvarRent111111111111111111111111111111111");
/// Rent falls in steps from this (SIMD-0437), and an account keeps the deposit that it was opened with.
const FIRST_LAMPORTS_PER_BYTE: u64 = 6960;
/// What an account is charged for beyond its data.
const OVERHEAD_BYTES: u64 = 128;
/// A mint with its metadata fits in this.
const TOKEN_ACCOUNT_BYTES: usize = 1024;
/// Instructions of the System program.
const ALLOCATE_WITH_SEED: u8 = 9;
const ASSIGN_WITH_SEED: u8 = 10;
const TRANSFER_WITH_SEED: u8 = 11;

fn lamports(account: Option<&Account>) -> i128 {
    account.map_or(0, |account| account.lamports.into())
}

pub fn changes(scene: &Scene, reading: &mut Reading) {
    let deposits = Deposits::of(scene);
    let mut own = OwnFunds::default();
    for (key, before, after) in scene.accounts() {
        let fee = if key == scene.fee.0 { scene.fee.1.into() } else { 0 };
        let mut gain = lamports(after) - lamports(before) + fee;
        if key == scene.wallet {
            own.balance_gain = gain;
        } else {
            // Wrapped SOL is counted as a token.
            gain -= wrapped(after) - wrapped(before);
            let rent_of = |lamports: i128| {
                let amount = u64::try_from(lamports).ok().filter(|amount| *amount > 0)?.into();
                let closer = after.and_then(tokens::closer).map(address);
                Some(Rent { account: address(key), amount, closer, step: scene.step })
            };
            let is_ours = |account: &&Account| control::holds_funds_of(scene.wallet, account);
            let (ours_before, ours_after) = (before.filter(is_ours), after.filter(is_ours));
            own.wrapped_gain += wrapped(ours_after) - wrapped(ours_before);
            own.withdrawn +=
                ours_before.map_or(0, |_| (-gain).max(0)) - ours_after.map_or(0, |_| gain.max(0));
            if let Some(held) = ours_before.filter(|held| tokens::holding(held).is_some()) {
                let freed = (-gain).clamp(0, deposits.at_any_rate(Some(held)));
                let (refunded, now_wrapped) = match heir_of(scene, key) {
                    Heir::Wallet => (freed, 0),
                    Heir::Another => (0, 0),
                    Heir::Unnamed if after.is_none() => (0, 0),
                    Heir::Unnamed => (0, reserve_drop(before, after).clamp(0, freed)),
                };
                own.refunded += refunded;
                own.now_wrapped += now_wrapped;
                reading.effects.refunds.extend(rent_of(refunded + now_wrapped));
            }

            let rent = deposits.paid_in(before, after).clamp(0, gain.max(0));
            let rent = if takes_rent(scene.wallet, after) { rent } else { 0 };
            reading.effects.rent.extend(rent_of(rent));
            gain -= rent;
            let is_sent = gain + reserve_drop(before, after).min(0) > 0;
            if is_sent && after.and_then(tokens::holding).is_some() {
                let message =
                    format!("SOL is sent to {key}, which is a token account and not a wallet.");
                reading.findings.push(FindingCode::RecipientIsToken.at(scene.step, message));
            }
            if let Some(what) = dead_end(before, after).filter(|_| is_sent) {
                let message = format!(
                    "SOL is sent to {key}, which is {what} and not a wallet. It is almost certainly lost."
                );
                reading.findings.push(FindingCode::UnspendableRecipient.at(scene.step, message));
            }
        }
        reading.effects.changes.extend(scene.change(key, Asset::Native, native_label(), gain));
    }

    if let Ok(lamports @ 1..) = u64::try_from(own.unshown_loss()) {
        let message = format!(
            "{} SOL leaves accounts that the wallet controls, and goes to someone else.",
            Amount::from(lamports).in_units(9)
        );
        reading.findings.push(FindingCode::ControlledFundsLeave.at(scene.step, message));
    }
}

/// Nothing in a seed-derived account tells whose it is, so here the instruction has to.
pub fn of_seed_accounts(scene: &Scene, reading: &mut Reading) {
    let stays_own = |account| {
        let after = scene.after.get(&key(account)).and_then(Option::as_ref);
        after.is_some_and(|after| {
            after.owner == SYSTEM && after.data.is_empty()
                || control::holds_funds_of(scene.wallet, after)
        })
    };
    for instruction in
        scene.instructions.iter().filter(|call| call.program_id == address(Default::default()))
    {
        let (from, base, to) =
            match (instruction.data_base64.0.first(), instruction.accounts.as_slice()) {
                (Some(&TRANSFER_WITH_SEED), [from, base, to, ..]) => (from, base, Some(to.pubkey)),
                (Some(&(ALLOCATE_WITH_SEED | ASSIGN_WITH_SEED)), [from, base, ..])
                    if !stays_own(from.pubkey) =>
                {
                    (from, base, None)
                }
                _ => continue,
            };
        if base.pubkey == address(scene.wallet) && to != Some(base.pubkey) {
            let message = format!(
                "The SOL of {}, an account derived from the wallet, passes to someone else.",
                from.pubkey
            );
            reading.findings.push(FindingCode::ControlledFundsLeave.at(scene.step, message));
        }
    }
}

/// Whoever can close an account gets its rent, so a large one, or a blank one of any program, is a way to pay them.
fn takes_rent(wallet: Key, after: Option<&Account>) -> bool {
    after.is_some_and(|after| {
        let is_for_tokens = tokens::holding(after).is_some() || tokens::mint(after).is_some();
        // Only its own program can have written there.
        let is_set_up = !svm::is_plain_program(address(after.owner))
            && after.data.iter().any(|byte| *byte != 0);
        is_for_tokens && after.data.len() <= TOKEN_ACCOUNT_BYTES
            || control::holds_funds_of(wallet, after)
            || is_set_up
    })
}

/// What the account is, if nobody can spend what it is sent. One that grows needs the lamports as rent.
fn dead_end(before: Option<&Account>, after: Option<&Account>) -> Option<&'static str> {
    let account =
        before.filter(|before| after.is_some_and(|after| after.data.len() == before.data.len()))?;
    let is_program = account.executable || account.owner == UPGRADEABLE_LOADER;
    tokens::mint(account).map(|_| "a token's mint").or(is_program.then_some("a program"))
}

fn wrapped(account: Option<&Account>) -> i128 {
    let held = account.and_then(tokens::holding).filter(|held| held.base.is_native());
    held.map_or(0, |held| held.amount.into())
}

/// `SyncNative` sets a wrapped-SOL account's reserve to the present rent, and the difference becomes wrapped SOL.
fn reserve_drop(before: Option<&Account>, after: Option<&Account>) -> i128 {
    let reserve = |account: Option<&Account>| -> Option<i128> {
        Option::<u64>::from(tokens::holding(account?)?.base.is_native).map(i128::from)
    };
    reserve(before).zip(reserve(after)).map_or(0, |(before, after)| before - after)
}

/// How much of an account's SOL is rent. A plain wallet's minimum balance is its owner's to spend, so it is none.
struct Deposits(solana_rent::Rent);

impl Deposits {
    fn of(scene: &Scene) -> Self {
        let sysvar = scene.other(&RENT_SYSVAR);
        Self(sysvar.and_then(|sysvar| wincode::deserialize(&sysvar.data).ok()).unwrap_or_default())
    }

    fn at_present_rate(&self, account: Option<&Account>) -> i128 {
        up_to(account, |bytes| self.0.minimum_balance(bytes))
    }

    fn at_any_rate(&self, account: Option<&Account>) -> i128 {
        let first = |bytes: usize| (bytes as u64 + OVERHEAD_BYTES) * FIRST_LAMPORTS_PER_BYTE;
        up_to(account, first).max(self.at_present_rate(account))
    }

    /// Clients that have the first rate written into them still open accounts with it.
    fn paid_in(&self, before: Option<&Account>, after: Option<&Account>) -> i128 {
        let size = |account: Option<&Account>| account.map_or(0, |account| account.data.len());
        let at_first_rate = match size(before) {
            0 => self.at_any_rate(after),
            held => size(after).saturating_sub(held) as i128 * i128::from(FIRST_LAMPORTS_PER_BYTE),
        };
        at_first_rate.max(self.at_present_rate(after) - self.at_present_rate(before))
    }
}

fn up_to(account: Option<&Account>, minimum: impl Fn(usize) -> u64) -> i128 {
    let holds_data = account.filter(|account| !account.data.is_empty());
    holds_data.map_or(0, |account| minimum(account.data.len()).min(account.lamports).into())
}

/// Who gets a token account's own lamports. Balances cannot tell while the wallet's SOL moves too.
enum Heir {
    Wallet,
    Another,
    /// No instruction that we saw pays them out.
    Unnamed,
}

fn heir_of(scene: &Scene, account: Key) -> Heir {
    let heirs = scene.deeds.iter().filter_map(|(_, deed)| match *deed {
        Deed::Frees { account: freed, heir } if freed == account => Some(heir),
        _ => None,
    });
    match Vec::from_iter(heirs).as_slice() {
        [] => Heir::Unnamed,
        heirs if heirs.iter().all(|heir| *heir == scene.wallet) => Heir::Wallet,
        _ => Heir::Another,
    }
}

/// The wallet's balance changes do not show what leaves its stake, nonce or token accounts.
#[derive(Default)]
struct OwnFunds {
    balance_gain: i128,
    wrapped_gain: i128,
    /// What those accounts lose on balance, apart from wrapped SOL. The next two are parts of it.
    withdrawn: i128,
    /// The rent of token accounts that are closed to the wallet.
    refunded: i128,
    /// Rent that stays in its account, as wrapped SOL.
    now_wrapped: i128,
}

impl OwnFunds {
    /// Lamports are conserved: what is withdrawn and does not reach the wallet reaches someone else, in some form.
    fn unshown_loss(&self) -> i128 {
        // Where nothing names who gets freed rent, it passes as the wallet's only as far as the wallet's own moves.
        let rewrapped = self.now_wrapped.min(self.balance_gain.abs() + self.wrapped_gain.abs());
        let kept = self.refunded + rewrapped;
        let returned = (self.balance_gain + self.wrapped_gain - kept).max(0);
        self.withdrawn - kept - returned
    }
}
