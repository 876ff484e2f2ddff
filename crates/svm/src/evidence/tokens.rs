//! SPL Token and Token-2022: balances by owner, delegates, and extensions that a holder should know of.

use std::collections::BTreeMap;

use lockgate_core::{
    Amount, Asset, Error, Result,
    evidence::{ApprovalKind, FindingCode, Right, Standard},
};
use solana_account::Account;
use solana_address::Address as Key;
use spl_token_2022_interface::{
    extension::{
        BaseStateWithExtensions, StateWithExtensions, mint_close_authority::MintCloseAuthority,
        permanent_delegate::PermanentDelegate, transfer_fee::TransferFeeAmount,
        transfer_hook::TransferHook,
    },
    state,
};

use super::{Reading, Scene, control::SYSTEM, label, unexplained::names};
use crate::{address, key};

pub const PROGRAMS: [Key; 2] = [
    Key::from_str_const("TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA"),
    spl_token_2022_interface::ID,
];
pub const ASSOCIATED: Key = Key::from_str_const("ATokenGPvbdGVxr1b2hvZbsiqW5xWH25efTNsLJA8knL");
/// Instructions of both token programs.
const APPROVE: u8 = 4;
const APPROVE_CHECKED: u8 = 13;
const BATCH: u8 = 255;

/// A token account.
pub struct Holding {
    pub base: state::Account,
    /// For wrapped SOL, with lamports that have not been synced yet: whoever closes the account gets them too.
    pub amount: u64,
    withheld: u64,
}

impl Holding {
    /// With no close authority of its own, an account is its owner's to close.
    pub fn closer(&self) -> Key {
        self.base.close_authority.unwrap_or(self.base.owner)
    }
}

pub fn holding(account: &Account) -> Option<Holding> {
    let state = StateWithExtensions::<state::Account>::unpack(&account.data)
        .ok()
        .filter(|_| PROGRAMS.contains(&account.owner))?;
    let amount = Option::<u64>::from(state.base.is_native)
        .map_or(state.base.amount, |reserve| account.lamports.saturating_sub(reserve));
    let withheld =
        state.get_extension::<TransferFeeAmount>().map_or(0, |fee| fee.withheld_amount.into());
    Some(Holding { base: state.base, amount, withheld })
}

pub fn mint(account: &Account) -> Option<StateWithExtensions<'_, state::Mint>> {
    StateWithExtensions::unpack(&account.data).ok().filter(|_| PROGRAMS.contains(&account.owner))
}

/// Who can close a token account or a mint.
pub fn closer(account: &Account) -> Option<Key> {
    match holding(account) {
        Some(held) => Some(held.closer()),
        None => mint(account)?.get_extension::<MintCloseAuthority>().ok()?.close_authority.into(),
    }
}

/// The program that each transfer of the token runs.
pub fn hook(mint: &StateWithExtensions<state::Mint>) -> Option<Key> {
    mint.get_extension::<TransferHook>().ok()?.program_id.into()
}

fn holdings<'a>(scene: &'a Scene) -> impl Iterator<Item = (Key, [Option<Holding>; 2])> + 'a {
    scene
        .accounts()
        .map(|(key, before, after)| (key, [before, after].map(|account| account.and_then(holding))))
}

pub(super) fn changes(scene: &Scene, reading: &mut Reading) -> Result<()> {
    let (mut gains, mut withheld) =
        (BTreeMap::<(Key, Key), i128>::new(), BTreeMap::<Key, i128>::new());
    for (_, sides) in holdings(scene) {
        for (held, sign) in
            sides.into_iter().zip([-1, 1]).filter_map(|(held, sign)| Some((held?, sign)))
        {
            *gains.entry((held.base.mint, held.base.owner)).or_default() +=
                sign * i128::from(held.amount);
            *withheld.entry(held.base.mint).or_default() += sign * i128::from(held.withheld);
        }
    }
    gains.retain(|_, gain| *gain != 0);
    check_minting(scene, &gains, reading);
    for (&(mint, owner), &gain) in &gains {
        let own_gain = gains.get(&(mint, scene.wallet)).copied().unwrap_or(0);
        if gain > 0 && own_gain < 0 {
            check_recipient(scene, mint, owner, reading)?;
        }
        if owner == scene.wallet {
            check_mint(scene, mint, withheld.get(&mint).copied().unwrap_or(0), reading);
        }
        reading.effects.changes.extend(scene.change(
            owner,
            Asset::Token(address(mint)),
            label::read(scene, mint),
            gain,
        ));
    }
    Ok(())
}

/// Minting for someone else spends the wallet's authority, and no balance of the wallet shows it.
fn check_minting(scene: &Scene, gains: &BTreeMap<(Key, Key), i128>, reading: &mut Reading) {
    for (token, before, after) in scene.accounts() {
        let [Some(before), Some(after)] = [before, after].map(|account| Some(mint(account?)?.base))
        else {
            continue;
        };
        let own_gain = gains.get(&(token, scene.wallet)).copied().unwrap_or(0).max(0);
        let for_others =
            u64::try_from(i128::from(after.supply) - i128::from(before.supply) - own_gain);
        if let Ok(amount @ 1..) = for_others
            && Option::from(before.mint_authority) == Some(scene.wallet)
        {
            let shown = label::read(scene, token).show(amount.into(), Asset::Token(address(token)));
            let message = format!("{shown} is minted for someone else, on the wallet's authority.");
            reading.findings.push(FindingCode::ControlledFundsLeave.at(scene.step, message));
        }
    }
}

fn check_recipient(scene: &Scene, token: Key, owner: Key, reading: &mut Reading) -> Result<()> {
    // Some programs' vaults are their own authority.
    if let Some(held) =
        scene.other(&owner).and_then(holding).filter(|held| held.base.owner != owner)
    {
        let cause = format!(
            "tokens go to an account owned by {owner}, which is a token account and not a wallet; send them to its owner {}",
            held.base.owner
        );
        return Err(Error::invalid(format!("step {}", scene.step), cause));
    }
    if scene.other(&owner).is_some_and(|owner| owner.executable) && owner != SYSTEM {
        let message = format!(
            "Tokens go to an account owned by the program {owner}, which cannot sign for them."
        );
        reading.findings.push(FindingCode::UnspendableRecipient.at(scene.step, message));
    }
    if owner == token {
        let message = format!(
            "Tokens go to an account owned by their own mint {token}, where they are almost certainly lost."
        );
        reading.findings.push(FindingCode::RecipientIsToken.at(scene.step, message));
    }
    Ok(())
}

fn check_mint(scene: &Scene, token: Key, withheld: i128, reading: &mut Reading) {
    let mut find = |code: FindingCode, message| reading.findings.push(code.at(scene.step, message));
    if let Ok(fee @ 1..) = u64::try_from(withheld) {
        find(
            FindingCode::TransferFee,
            format!(
                "The token {token} takes a fee of {}.",
                label::read(scene, token).show(fee.into(), Asset::Token(address(token)))
            ),
        );
    }
    let Some(mint) = scene.other(&token).and_then(mint) else { return };
    if let Some(delegate) = mint
        .get_extension::<PermanentDelegate>()
        .ok()
        .and_then(|extension| Option::<Key>::from(extension.delegate))
    {
        find(
            FindingCode::PermanentDelegate,
            format!("{delegate} can take or burn the token {token} from any account, at any time."),
        );
    }
    if let Some(program) = hook(&mint) {
        find(
            FindingCode::TransferHook,
            format!(
                "Each transfer of the token {token} runs the program {program}, which can refuse it."
            ),
        );
    }
}

/// State cannot tell a delegation that was set again from one that was left alone or partly used. Any program that is
/// given both the account and its owner's signature can set it.
fn may_approve(scene: &Scene, account: Key) -> bool {
    scene.instructions.iter().any(|instruction| {
        let program = key(instruction.program_id);
        let can_approve = if PROGRAMS.contains(&program) {
            matches!(instruction.data_base64.0.first(), Some(&(APPROVE | APPROVE_CHECKED | BATCH)))
        } else {
            ![SYSTEM, ASSOCIATED].contains(&program)
        };
        can_approve && names(instruction, account) && names(instruction, scene.wallet)
    })
}

pub(super) fn delegates(scene: &Scene, reading: &mut Reading) {
    for (account, sides) in holdings(scene) {
        let [before, after] = sides.map(|held| {
            let held = held.filter(|held| held.base.owner == scene.wallet)?.base;
            Some(((Option::<Key>::from(held.delegate)?, held.mint), held.delegated_amount))
        });
        let allowed = |side: Option<((Key, Key), u64)>, whom| {
            side.filter(|(delegate, _)| *delegate == whom).map_or(0, |(_, amount)| amount)
        };
        let mut parties: Vec<_> =
            [before, after].into_iter().flatten().map(|(whom, _)| whom).collect();
        parties.dedup();
        for whom @ (spender, mint) in parties {
            let is_set = allowed(after, whom) > 0 && may_approve(scene, account);
            if !is_set && allowed(before, whom) == allowed(after, whom) {
                continue;
            }
            reading.effects.rights.push(Right {
                account: address(scene.wallet),
                spender: address(spender),
                asset: Asset::Token(address(mint)),
                kind: ApprovalKind::Allowance,
                standard: Standard::Spl,
                before: Amount::from(allowed(before, whom)),
                after: Amount::from(allowed(after, whom)),
                is_set,
                unlimited: allowed(after, whom) > u64::MAX / 2,
                token_id: None,
                via: Some(address(account)),
                deadline: None,
                borrows: None,
                label: label::read(scene, mint),
                chain: scene.chain,
                step: scene.step,
            });
        }
    }
}
