//! Liquidity positions that are NFTs, as in Uniswap V3 and V4. Their size changes while the NFT stays put.

use std::collections::BTreeMap;

use alloy_primitives::{Address, U256};
use lockgate_core::{
    Amount, Asset,
    evidence::{Position, PositionKind, Size},
};

use super::{ROUNDING, Reading, Scene, assets};
use crate::{
    abi::interfaces::{PositionsV3, PositionsV4},
    probe::{Moment, Query},
};

/// Places among the twelve words that V3 answers with.
const V3_LIQUIDITY_WORD: usize = 7;
const V3_TOKENS_WORD: usize = 2;
const V3_WORDS: usize = 12;

struct Change {
    manager: Address,
    id: U256,
    owners: [Address; 2],
    size: [U256; 2],
}

/// `None` where the contract is neither kind of manager.
fn size(scene: &Scene, manager: Address, id: U256, reading: &mut Reading) -> Option<[U256; 2]> {
    let v3 = Query::call(manager, &PositionsV3::positionsCall { id });
    let v4 = Query::call(manager, &PositionsV4::getPositionLiquidityCall { id });
    let read = |state: &dyn Moment| {
        let words = state.bytes(&v3).filter(|answer| answer.len() == V3_WORDS * 32);
        let in_v4 = state.word(&v4);
        words.map(|words| U256::from_be_slice(&words[V3_LIQUIDITY_WORD * 32..][..32])).or(in_v4)
    };
    let sides = scene.both(read);
    reading.measured.extend([v3, v4]);
    // V3 refuses to tell of a position that does not exist.
    (sides != [None, None]).then(|| sides.map(Option::unwrap_or_default))
}

pub fn positions(scene: &Scene, reading: &mut Reading) {
    let mut changes = vec![];
    for &(manager, id) in &scene.leads.liquidity {
        let owners = assets::owners(scene, manager, id);
        let size = size(scene, manager, id, reading);
        changes.extend(size.map(|size| Change { manager, id, owners, size }));
    }
    let wallet = scene.wallet;
    let held = Vec::from_iter(changes.iter().filter(|change| change.owners[0] == wallet));
    reading.liquidity_managers.extend(held.iter().map(|change| change.manager));
    reading.wrapped = wrapped(scene, reading);

    for &Change { manager, id, owners, size: [before, after] } in &changes {
        if owners[1] == wallet && before != after {
            let verb = if after > before { "grows" } else { "shrinks" };
            let words = format!(
                "The wallet's liquidity position {id} at {manager} {verb} from {before} to {after}."
            );
            let size = Some(Size { before: Amount(before), after: Amount(after) });
            let position = scene.position(PositionKind::Liquidity, manager, words);
            reading.effects.positions.push(Position { size, ..position });
        } else if owners[0] == owners[1] && after > before {
            let kind =
                if held.is_empty() { PositionKind::PaidFor } else { PositionKind::Unmeasured };
            let words = format!(
                "The liquidity position {id} at {manager} grows, and it belongs to {}.",
                owners[1]
            );
            let (position, owner) = (scene.position(kind, manager, words), owners[1].into());
            reading.effects.positions.push(Position { beneficiary: Some(owner), ..position });
        }
    }
    // What a position pays out can go into another or back to its pool, without passing through any balance.
    // Even the wallet's own may be at a rigged price, and no budget would count that.
    let shrunk = held.iter().find(|change| change.size[1] < change.size[0]);
    let moves_on = shrunk.is_some() && changes.iter().any(|change| change.size[1] > change.size[0]);
    if let Some(Change { manager, id, .. }) =
        shrunk.or(held.first()).filter(|_| moves_on || falls_short(scene, &held, reading))
    {
        let words = format!(
            "What the liquidity position {id} at {manager} pays out does not all reach the wallet, and its worth could not be measured."
        );
        reading.effects.positions.push(scene.position(PositionKind::Unmeasured, *manager, words));
    }
}

/// Anyone can mint a token for the coin, so only the contract that the wallet calls may say which one wraps it.
fn wrapped(scene: &Scene, reading: &Reading) -> Option<(Address, Amount)> {
    let manager = scene.sight?.call.to;
    let wrapper = (reading.liquidity_managers.contains(&manager))
        .then(|| scene.before.address(&Query::glance(manager, &PositionsV4::WETH9Call {})))??;
    let coin = reading.effects.gained(wrapper.into(), Asset::Native);
    let received = reading.effects.gained(scene.wallet.into(), Asset::Token(wrapper.into()));
    Some((wrapper, coin.min(received)))
}

/// Whether the wallet receives less of some asset than its positions pay out.
fn falls_short(scene: &Scene, held: &[&Change], reading: &Reading) -> bool {
    let mut payouts = scene.leads.taken.clone();
    let own = scene
        .leads
        .collected
        .iter()
        .filter(|(key, _)| held.iter().any(|one| (one.manager, one.id) == *key));
    for &((manager, id), amounts) in own {
        let words = scene
            .before
            .bytes(&Query::call(manager, &PositionsV3::positionsCall { id }))
            .unwrap_or_default();
        let tokens = words
            .chunks_exact(32)
            .skip(V3_TOKENS_WORD)
            .map(|word| Address::from_slice(&word[12..]));
        payouts.extend(tokens.zip(amounts));
    }
    // V4 calls the coin the zero address, and the coin may be wrapped or unwrapped on its way.
    let (effects, wrapper) = (&reading.effects, reading.wrapped.map(|(wrapper, _)| wrapper));
    let mut due = BTreeMap::<Address, Amount>::new();
    for (currency, amount) in payouts {
        let total = due
            .entry(if Some(currency) == wrapper { Address::ZERO } else { currency })
            .or_default();
        *total = total.saturating_add(Amount(amount.saturating_sub(ROUNDING)));
    }
    due.into_iter().any(|(currency, due)| {
        let token = if currency.is_zero() { wrapper.unwrap_or_default() } else { currency };
        let in_coin = currency.is_zero() || effects.unwraps(currency.into());
        let assets = [Some(Asset::Token(token.into())), in_coin.then_some(Asset::Native)];
        let received =
            assets.into_iter().flatten().map(|asset| effects.gained(scene.wallet.into(), asset));
        received.sum::<Amount>() < due
    })
}
