//! Balances of the native coin and of ERC-20, ERC-721 and ERC-1155 tokens.

use std::collections::BTreeSet;

use alloy_primitives::{Address, U256, fixed_bytes};
use lockgate_core::{
    Amount, Asset,
    evidence::{BalanceChange, Direction, Standard, TokenLabel},
};

use super::{Reading, Scene, debts, honesty, label, leads::ContractLeads};
use crate::{
    abi::interfaces::{Erc20, Erc721, Erc1155},
    probe::Query,
};

/// One holder's balance before and after.
#[derive(Debug, Clone, Copy)]
pub struct Balance {
    pub holder: Address,
    pub id: Option<U256>,
    pub before: U256,
    pub after: U256,
}

impl Balance {
    fn new(holder: Address, id: Option<U256>, [before, after]: [U256; 2]) -> Self {
        Self { holder, id, before, after }
    }

    pub fn gain(&self) -> U256 {
        self.after.saturating_sub(self.before)
    }

    pub fn loss(&self) -> U256 {
        self.before.saturating_sub(self.after)
    }
}

pub fn sum(amounts: impl IntoIterator<Item = U256>) -> U256 {
    amounts.into_iter().fold(U256::ZERO, U256::saturating_add)
}

fn change(
    scene: &Scene,
    asset: Asset,
    standard: Standard,
    label: &TokenLabel,
    balance: &Balance,
) -> Option<BalanceChange> {
    (balance.before != balance.after).then(|| BalanceChange {
        account: balance.holder.into(),
        asset,
        amount: Amount(balance.before.abs_diff(balance.after)),
        direction: if balance.after > balance.before { Direction::In } else { Direction::Out },
        standard: Some(standard),
        label: label.clone(),
        token_id: balance.id.map(Amount),
        counterparty: None,
        chain: scene.chain,
        step: Some(scene.step),
    })
}

pub fn native(scene: &Scene, reading: &mut Reading) {
    let without_fee = |holder| {
        let [before, after] = scene.both(|readings| readings.word(&Query::Balance(holder)));
        let tip = scene
            .fee
            .tip
            .filter(|(coinbase, _)| *coinbase == holder)
            .map_or(U256::ZERO, |(_, tip)| tip);
        let paid =
            sum(scene.fee.paid.iter().filter(|(payer, _)| *payer == holder).map(|(_, fee)| *fee));
        Some(Balance::new(holder, None, [before?.saturating_add(tip), after?.saturating_add(paid)]))
    };
    // A chain moves the coin behind its face with no call that carries value.
    let faces = scene.leads.contracts.iter().filter(|(contract, leads)| {
        !leads.holders.is_empty() && is_native_face(scene, **contract, leads)
    });
    let holders: BTreeSet<_> =
        faces.flat_map(|(_, leads)| &leads.holders).chain(&scene.leads.paid).collect();
    let others: Vec<_> = holders
        .into_iter()
        .copied()
        .filter(|holder| *holder != scene.wallet)
        .filter_map(without_fee)
        .collect();
    let mirrored = Balance::new(
        scene.wallet,
        None,
        [sum(others.iter().map(Balance::gain)), sum(others.iter().map(Balance::loss))],
    );
    let own = if scene.fee.has_extras { Some(mirrored) } else { without_fee(scene.wallet) };
    let changes = own.iter().chain(&others).filter_map(|balance| {
        change(scene, Asset::Native, Standard::Native, scene.native, balance)
    });
    reading.effects.changes.extend(changes);
}

/// An NFT from before ERC-721 logs its id where a token logs an amount. Its `ownerOf` gives it away.
pub fn as_early_nft(
    scene: &Scene,
    contract: Address,
    leads: &ContractLeads,
) -> Option<ContractLeads> {
    let mut own = leads.moves().filter(|moved| moved.id.is_none() && moved.involves(scene.wallet));
    let moves = own.clone().count();
    let held = count(scene, contract, scene.wallet)
        .filter(|_| moves > 0 && leads.standard <= Some(Standard::Erc20))?;
    let changes_hands = |id| {
        let [before, after] = owners(scene, contract, id);
        before != after && [before, after].contains(&scene.wallet)
    };
    let is_a_count = (U256::ONE..=U256::from(moves)).contains(&held.before.abs_diff(held.after));
    (is_a_count && own.any(|moved| changes_hands(moved.amount))).then(|| leads.of_ids())
}

/// Any contract that does not say that it holds NFTs is tried as an ERC-20.
pub fn standard(scene: &Scene, contract: Address, leads: &ContractLeads) -> Standard {
    if let Some(standard @ (Standard::Erc721 | Standard::Erc1155)) = leads.standard {
        return standard;
    }
    if scene.leads.is_traced && leads.writes.is_empty() {
        return Standard::Erc20;
    }
    let supports =
        |id| scene.after.is_true(&Query::glance(contract, &Erc721::supportsInterfaceCall { id }));
    match [fixed_bytes!("0x80ac58cd"), fixed_bytes!("0xd9b67a26")].map(supports) {
        [true, false] => Standard::Erc721,
        [false, true] => Standard::Erc1155,
        _ => Standard::Erc20,
    }
}

pub fn token(
    scene: &Scene,
    contract: Address,
    leads: &ContractLeads,
    standard: Standard,
    reading: &mut Reading,
) {
    let count = |holder| count(scene, contract, holder);
    let own_count = count(scene.wallet);
    if is_native_face(scene, contract, leads) {
        return;
    }
    let mut balances = match standard {
        Standard::Erc721 => erc721(scene, contract, leads),
        Standard::Erc1155 => erc1155(scene, contract, leads),
        _ => vec![],
    };
    // A contract that claims ERC-1155 may still keep ERC-20 balances.
    if standard != Standard::Erc721 {
        balances.extend(own_count);
        let is_active = !leads.logged.is_empty()
            || !leads.called.is_empty()
            || own_count.is_some_and(|own| own.before != own.after);
        let others =
            leads.holders.iter().copied().filter(|holder| is_active && *holder != scene.wallet);
        balances.extend(others.filter_map(count));
    }
    let is_of_interest = !leads.logged.is_empty()
        || !leads.called.is_empty()
        || balances.iter().any(|balance| balance.before != balance.after);
    // A balance that can be read at only one of the two moments may have gone anywhere.
    let is_half_read = own_count.is_none()
        && scene
            .both(|readings| readings.word(&balance_of(contract, scene.wallet)))
            .into_iter()
            .flatten()
            .any(|held| !held.is_zero());
    if !is_of_interest && !is_half_read && own_count.is_none_or(|own| own.before == own.after) {
        return;
    }
    let moved = balances.iter().filter(|balance| balance.before != balance.after);
    reading
        .measured
        .extend(moved.clone().flat_map(|balance| questions(contract, standard, balance)));
    // A debt token is only ever minted or burnt.
    let is_passed =
        [Balance::gain, Balance::loss].map(|side| moved.clone().any(|one| !side(one).is_zero()));
    if is_passed[0] != is_passed[1]
        && standard == Standard::Erc20
        && let Some(asset) = debts::owed_by_holders(scene, contract)
    {
        let owed = own_count.map_or([U256::ZERO; 2], |own| [own.before, own.after]);
        debts::repaid_for_others(scene, contract, asset, &balances, reading);
        return debts::record(scene, contract, asset, owed, reading);
    }
    let label = label::read(scene.after, contract);
    let nft_label = TokenLabel { decimals: Some(0), multiplier: None, ..label.clone() };
    for balance in &balances {
        let (standard, label) =
            if balance.id.is_some() { (standard, &nft_label) } else { (Standard::Erc20, &label) };
        let Some(mut change) =
            change(scene, Asset::Token(contract.into()), standard, label, balance)
        else {
            continue;
        };
        if standard == Standard::Erc721 {
            change.counterparty = balance.id.map(|id| {
                owners(scene, contract, id)[usize::from(change.direction == Direction::Out)].into()
            });
        }
        reading.effects.changes.push(change);
    }
    honesty::check_token(
        scene,
        &honesty::Token {
            contract,
            standard,
            label: &label,
            leads,
            own_count,
            is_half_read,
            balances: &balances,
        },
        reading,
    );
}

/// Those that measured this balance. An NFT is counted too, and passing it on ends its approval.
fn questions(contract: Address, standard: Standard, balance: &Balance) -> Vec<Query> {
    match (standard, balance.id, balance.holder) {
        (Standard::Erc1155, Some(id), holder) => {
            vec![Query::call(contract, &Erc1155::balanceOfCall { holder, id })]
        }
        (_, Some(id), holder) => vec![
            balance_of(contract, holder),
            Query::call(contract, &Erc721::ownerOfCall { id }),
            Query::call(contract, &Erc721::getApprovedCall { id }),
        ],
        (_, None, holder) => vec![balance_of(contract, holder)],
    }
}

fn balance_of(contract: Address, holder: Address) -> Query {
    Query::call(contract, &Erc20::balanceOfCall { holder })
}

fn count(scene: &Scene, contract: Address, holder: Address) -> Option<Balance> {
    Some(Balance::new(holder, None, scene.numbers(contract, &balance_of(contract, holder))?))
}

/// Some chains give their native coin an ERC-20 face, at times with fewer decimals.
fn is_native_face(scene: &Scene, contract: Address, leads: &ContractLeads) -> bool {
    let Some(own) = count(scene, contract, scene.wallet) else { return false };
    // A real token can be made to match the coin. Its logs or storage then explain the fee's part too.
    let moved = own.before.abs_diff(own.after);
    let keeps_a_ledger =
        leads.writes.iter().any(|write| write.before.abs_diff(write.after) == moved)
            || honesty::logs_explain(leads, own);
    let is_stateless = scene.leads.is_traced && leads.writes.is_empty();
    mirrors_native(scene, own) && (is_stateless || !keeps_a_ledger)
}

fn mirrors_native(scene: &Scene, own: Balance) -> bool {
    let [Some(before), Some(after)] =
        scene.both(|readings| readings.word(&Query::Balance(scene.wallet)))
    else {
        return false;
    };
    let mirrors = |scale: u64| {
        [own.before, own.after] == [before, after].map(|balance| balance / U256::from(scale))
    };
    !own.before.is_zero() && [1, 1_000_000_000_000].into_iter().any(mirrors)
}

/// The zero address for a token that does not exist, for which `ownerOf` reverts.
pub fn owners(scene: &Scene, contract: Address, id: U256) -> [Address; 2] {
    scene.both(|readings| {
        readings.address(&Query::call(contract, &Erc721::ownerOfCall { id })).unwrap_or_default()
    })
}

fn erc721(scene: &Scene, contract: Address, leads: &ContractLeads) -> Vec<Balance> {
    let mut balances = vec![];
    for id in leads.ids.keys().copied() {
        let [from, to] = owners(scene, contract, id);
        if from != to {
            let sides = [(from, [U256::ONE, U256::ZERO]), (to, [U256::ZERO, U256::ONE])];
            balances.extend(
                sides
                    .into_iter()
                    .filter(|(holder, _)| !holder.is_zero())
                    .map(|(holder, held)| Balance::new(holder, Some(id), held)),
            );
        }
    }
    balances
}

fn erc1155(scene: &Scene, contract: Address, leads: &ContractLeads) -> Vec<Balance> {
    let mut balances = vec![];
    for (id, holders) in &leads.ids {
        let others = holders.iter().copied().filter(|holder| *holder != scene.wallet);
        for holder in others.chain([scene.wallet]) {
            let held = scene.numbers(
                contract,
                &Query::call(contract, &Erc1155::balanceOfCall { holder, id: *id }),
            );
            balances.extend(held.map(|held| Balance::new(holder, Some(*id), held)));
        }
    }
    balances
}
