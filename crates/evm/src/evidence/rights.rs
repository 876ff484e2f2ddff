//! Allowances, single-token approvals, operators and Permit2.

use alloy_primitives::{Address, U256};
use lockgate_core::{
    Amount, Asset, Chain,
    evidence::{ApprovalKind, FindingCode, Right, Standard, TokenLabel},
};

use super::{Reading, Scene, assets, debts, label, leads::ContractLeads};
use crate::{
    abi::interfaces::{DebtToken, Erc20, Erc721, Permit2},
    probe::Query,
};

/// The length of an EIP-7702 delegation, behind which there is still a private key.
const DELEGATION_BYTES: usize = 23;

pub fn is_key(code_size: U256) -> bool {
    code_size.is_zero() || code_size == U256::from(DELEGATION_BYTES)
}

/// More than any real supply, or the most that tokens with 96-bit balances such as UNI can hold.
pub fn is_unlimited(amount: U256) -> bool {
    amount.bit_len() >= 128 || amount == (U256::ONE << 96) - U256::ONE
}

/// An ERC-20 allowance, from which the other kinds of right differ in a few fields.
pub fn allowance(
    [owner, token, spender]: [Address; 3],
    [before, after]: [U256; 2],
    label: TokenLabel,
    (chain, step): (Chain, u32),
) -> Right {
    Right {
        account: owner.into(),
        spender: spender.into(),
        asset: Asset::Token(token.into()),
        kind: ApprovalKind::Allowance,
        standard: Standard::Erc20,
        before: Amount(before),
        after: Amount(after),
        is_set: false,
        unlimited: is_unlimited(after),
        token_id: None,
        via: None,
        deadline: None,
        borrows: None,
        label,
        chain,
        step,
    }
}

fn right(scene: &Scene, token: Address, spender: Address, sides: [U256; 2]) -> Right {
    let label = label::read(scene.after, token);
    allowance([scene.wallet, token, spender], sides, label, (scene.chain, scene.step))
}

fn record(scene: &Scene, spender: Address, right: Right, reading: &mut Reading) {
    if right.is_raised()
        && spender != scene.wallet
        && scene.after.word(&Query::CodeSize(spender)).is_some_and(is_key)
    {
        let message = format!(
            "{spender} is a private key and not a contract, and may take {} at any time.",
            right.shown()
        );
        scene.find(reading, FindingCode::SpenderIsEoa, message);
    }
    reading.effects.rights.push(right);
}

pub fn on_token(
    scene: &Scene,
    token: Address,
    leads: &ContractLeads,
    standard: Standard,
    reading: &mut Reading,
) {
    let owner = scene.wallet;
    if leads.takes_unmeasured {
        let message = format!(
            "This step sends or approves the wallet's tokens at {token}, by a standard that is not measured (ERC-6909, or an ERC-777 operator)."
        );
        scene.find(reading, FindingCode::UnmeasuredAsset, message);
    }
    let mut read = |spender: Address, kind, query: Query, is_named: bool| match scene
        .numbers(token, &query)
    {
        Some([before, after]) if before != after || is_named => {
            let standard = match (kind, standard) {
                (ApprovalKind::Allowance, _) => Standard::Erc20,
                (_, Standard::Erc20) => Standard::Erc721,
                _ => standard,
            };
            let is_set = kind == ApprovalKind::Allowance && leads.sets_allowance(owner, spender);
            let right = right(scene, token, spender, [before, after]);
            let unlimited =
                if kind == ApprovalKind::Operator { !after.is_zero() } else { right.unlimited };
            record(scene, spender, Right { kind, standard, is_set, unlimited, ..right }, reading);
            reading.measured.push(query);
            // A permit that sets it uses up a nonce.
            if is_set && scene.sight.is_some_and(|sight| !sight.is_plain) {
                reading.measured.push(Query::glance(token, &Erc20::noncesCall { owner }));
            }
        }
        // An ERC-721's `approve` looks like an ERC-20's, and is read by its id.
        None if kind == ApprovalKind::Allowance && standard == Standard::Erc721 => {}
        None if kind == ApprovalKind::Allowance
            && on_credit(scene, token, (spender, is_named), reading) => {}
        None if is_named && !scene.after.has_no_code(token) => {
            let message = format!(
                "This step approves {spender} on {token}, but what it may then take could not be read."
            );
            scene.find(reading, FindingCode::UnmeasuredAsset, message);
        }
        _ => {}
    };
    let suspects = || leads.spenders.iter().copied().filter(|spender| *spender != owner);
    // Whatever standard a contract claims, it may keep allowances.
    for &spender in leads.named_spenders.union(&suspects().collect()) {
        let query = Query::call(token, &Erc20::allowanceCall { owner, spender });
        read(spender, ApprovalKind::Allowance, query, leads.named_spenders.contains(&spender));
    }
    let unnamed = suspects().filter(|operator| {
        standard != Standard::Erc20 && !leads.named_operators.contains(operator)
    });
    for operator in leads.named_operators.iter().copied().chain(unnamed) {
        let query = Query::call(token, &Erc721::isApprovedForAllCall { owner, operator });
        read(operator, ApprovalKind::Operator, query, leads.named_operators.contains(&operator));
    }
    if standard == Standard::Erc721 {
        leads.ids.keys().for_each(|id| on_nft(scene, token, *id, reading));
    }
}

/// Aave's credit delegation. Whether the token has such a thing.
fn on_credit(
    scene: &Scene,
    token: Address,
    (delegate, is_set): (Address, bool),
    reading: &mut Reading,
) -> bool {
    let query =
        Query::glance(token, &DebtToken::borrowAllowanceCall { owner: scene.wallet, delegate });
    let Some(sides) = scene.numbers(token, &query) else { return false };
    let Some(asset) = debts::owed_by_holders(scene, token) else { return false };
    if sides[0] != sides[1] || is_set {
        let right = right(scene, token, delegate, sides);
        let label = debts::label_of(scene, asset);
        record(scene, delegate, Right { is_set, borrows: Some(asset), label, ..right }, reading);
        reading.measured.push(query);
    }
    true
}

/// An NFT's approval is a right over the wallet only while the wallet owns it.
fn on_nft(scene: &Scene, token: Address, id: U256, reading: &mut Reading) {
    let query = Query::call(token, &Erc721::getApprovedCall { id });
    let approved = scene.both(|readings| readings.address(&query));
    let owners = assets::owners(scene, token, id);
    let [before, after] = [0, 1].map(|side| {
        approved[side].filter(|spender| !spender.is_zero() && owners[side] == scene.wallet)
    });
    if before == after {
        return;
    }
    reading.measured.push(query);
    for (spender, held) in [(before, [U256::ONE, U256::ZERO]), (after, [U256::ZERO, U256::ONE])] {
        let Some(spender) = spender else { continue };
        let (kind, standard) = (ApprovalKind::Token, Standard::Erc721);
        let right = right(scene, token, spender, held);
        let right = Right { kind, standard, token_id: Some(Amount(id)), ..right };
        record(scene, spender, right, reading);
    }
}

pub fn on_permit2(scene: &Scene, reading: &mut Reading) {
    for (&[permit2, token, spender], &is_named) in &scene.leads.permit2 {
        let query =
            Query::call(permit2, &Permit2::allowanceCall { owner: scene.wallet, token, spender });
        let word = |answer: &[u8], at: usize| answer.get(at..at + 32).map(U256::from_be_slice);
        let sides = scene.both(|readings| {
            readings.bytes(&query).and_then(|answer| word(&answer, 0).zip(word(&answer, 32)))
        });
        let [Some((before, lapsed_at)), Some((after, lapses_at))] = sides else { continue };
        reading.measured.push(query);
        // More time for the same amount is a new right.
        let before = if lapses_at > lapsed_at && !after.is_zero() { U256::ZERO } else { before };
        if before != after || is_named {
            let right = right(scene, token, spender, [before, after]);
            let (via, deadline) = (Some(permit2.into()), Some(Amount(lapses_at)));
            record(scene, spender, Right { is_set: is_named, via, deadline, ..right }, reading);
        }
    }
}
