//! What landed transactions really did, from the balances that the cluster recorded before and after each.
//! It records no account's data, so delegates and authorities are not compared, and a Core NFT is taken to have
//! gone as it did in the last simulation.

use std::collections::BTreeMap;

use lockgate_core::{
    Address, Amount, Asset, Result,
    action::{Actual, MeasuredBlock},
    evidence::{
        BalanceChange, Direction, Effects, Position, PositionKind, Size, TokenLabel, step_number,
    },
    family::Watch,
    svm::WRAPPED_SOL,
};

use super::{Landed, first_block, landed::TokenBalance};
use crate::{
    address,
    cluster::Network,
    evidence::{change, core_nft, native_label},
    key,
};

/// One measurement for each transaction.
pub async fn measure(network: &Network, watch: Watch<'_>) -> Result<Vec<MeasuredBlock>> {
    let measured = |transactions, effects: Option<Effects>| MeasuredBlock {
        hash: String::new(),
        transactions,
        actual: effects.map_or(Actual::Unverifiable, Actual::Measured),
        is_shared: false,
    };
    let included = watch.legs.iter().enumerate().filter_map(|(index, leg)| {
        Some((index, leg.inclusion().and(leg.best())?.reported_id.clone()))
    });
    let (legs, ids): (Vec<_>, Vec<_>) = included.unzip();
    let Some(landed) = Landed::fetch(network, &ids).await?.into_iter().collect::<Option<Vec<_>>>()
    else {
        // They have landed, so a node that lacks one has either pruned it or yet to reach it.
        let [first] = network.rpc.each([first_block()]).await?;
        let first: u64 = first.read()?;
        let mut blocks = watch.legs.iter().filter_map(|leg| Some(leg.inclusion()?.block));
        return match blocks.any(|block| block < first) {
            true => Ok(vec![measured(ids, None)]),
            false => Err(network.rpc.unavailable("it lacks a transaction that has landed")),
        };
    };
    let each = ids.into_iter().zip(legs).zip(&landed);
    Ok(each.map(|((id, leg), landed)| measured(vec![id], effects(watch, leg, landed))).collect())
}

/// The rent of a wrapped-SOL account that `SyncNative` turned into wrapped SOL. The record shows no reserve, and a
/// fall of it looks like lamports that were waiting to be synced, so only as much counts as was simulated.
fn rewrapped(landed: &Landed, expected: &Effects, index: usize) -> Option<i128> {
    let (meta, account) = (&landed.meta, landed.accounts.get(index)?.pubkey);
    let unwrapped = |lamports: &[u64], balances: &Option<Vec<TokenBalance>>| -> Option<i128> {
        let balance = balances.iter().flatten().find(|balance| balance.account_index == index)?;
        let amount: i128 = balance.ui_token_amount.amount.0.saturating_to();
        Some(i128::from(*lamports.get(index)?) - amount)
    };
    let fall = unwrapped(&meta.pre_balances, &meta.pre_token_balances)?
        - unwrapped(&meta.post_balances, &meta.post_token_balances)?;
    let simulated = expected.outflows(account).find(|change| change.asset == Asset::Native)?;
    Some(fall.clamp(0, simulated.amount.0.saturating_to()))
}

fn effects(watch: Watch<'_>, leg: usize, landed: &Landed) -> Option<Effects> {
    let (meta, expected) = (&landed.meta, &watch.legs.get(leg)?.expected);
    let mut lamports: Vec<_> = meta
        .pre_balances
        .iter()
        .zip(&meta.post_balances)
        .map(|(before, after)| i128::from(*after) - i128::from(*before))
        .collect();
    *lamports.first_mut()? += i128::from(meta.fee);

    let mut tokens = BTreeMap::<(Address, Address), (i128, u8)>::new();
    let (before, after) = (meta.pre_token_balances.as_ref()?, meta.post_token_balances.as_ref()?);
    for (balances, others, held, sign) in
        [(before, after, &meta.pre_balances, -1), (after, before, &meta.post_balances, 1)]
    {
        for balance in balances {
            let index = balance.account_index;
            let endures = others.iter().any(|other| {
                (other.account_index, other.mint, other.owner)
                    == (index, balance.mint, balance.owner)
            });
            let amount = sign
                * match *held.get(index)? {
                    // Like the simulation, this counts lamports that are not synced. The rent cancels out.
                    lamports if endures && balance.mint == WRAPPED_SOL => {
                        let freed = rewrapped(landed, expected, index).filter(|_| sign > 0);
                        i128::from(lamports) + freed.unwrap_or(0)
                    }
                    _ => balance.ui_token_amount.amount.0.saturating_to::<i128>(),
                };
            tokens
                .entry((balance.mint, balance.owner?))
                .or_insert((0, balance.ui_token_amount.decimals))
                .0 += amount;
            if balance.mint == WRAPPED_SOL {
                *lamports.get_mut(balance.account_index)? -= amount;
            }
        }
    }

    let is_unlisted_outflow = |change: &BalanceChange| {
        change.direction == Direction::Out
            && matches!(change.asset, Asset::Token(mint) if !tokens.contains_key(&(mint, change.account)))
    };
    // For each token account that is closed, Surfpool leaves one out of the balances before: that one, or another.
    let existing = |index: &usize| meta.pre_balances.get(*index).is_some_and(|held| *held > 0);
    let is_unlisted = |index: &usize| !before.iter().any(|one| one.account_index == *index);
    let is_opened = |index: &usize| {
        let account = landed.accounts.get(*index).map(|named| named.pubkey);
        expected.rent.iter().any(|rent| Some(rent.account) == account)
    };
    let mut closed = (0..meta.post_balances.len())
        .filter(|index| existing(index) && meta.post_balances[*index] == 0);
    let mut kept = after.iter().map(|one| one.account_index).filter(existing);
    let lacks_kept = closed.clone().next().is_some()
        && kept.any(|index| is_unlisted(&index) && !is_opened(&index));
    let lacks_closed =
        closed.any(|index| is_unlisted(&index)) && expected.changes.iter().any(is_unlisted_outflow);
    if lacks_kept || lacks_closed {
        return None;
    }

    let place = (watch.chain, step_number(watch.first_step + leg));
    let native = landed.accounts.iter().zip(lamports).filter_map(|(account, gain)| {
        let rent = expected
            .rent
            .iter()
            .find(|rent| rent.account == account.pubkey)
            .map_or(0, |rent| rent.amount.0.saturating_to());
        change(
            place,
            key(account.pubkey),
            Asset::Native,
            native_label(),
            gain - gain.clamp(0, rent),
        )
    });
    let tokens = tokens.into_iter().filter_map(|((mint, owner), (gain, decimals))| {
        let known = expected
            .changes
            .iter()
            .find(|change| change.asset == Asset::Token(mint))
            .map(|change| change.label.clone());
        change(
            place,
            key(owner),
            Asset::Token(mint),
            known.unwrap_or(TokenLabel { decimals: Some(decimals), ..TokenLabel::default() }),
            gain,
        )
    });
    let place_of = |account| landed.accounts.iter().position(|named| named.pubkey == account);
    let calls_core = meta.err.is_none() && place_of(address(core_nft::PROGRAM)).is_some();
    let nfts = expected.changes.iter().filter(|change| {
        let is_listed = |mint| before.iter().chain(after).any(|balance| balance.mint == mint);
        calls_core && matches!(change.asset, Asset::Token(asset) if !is_listed(asset))
    });
    let mut changes: Vec<_> = native.chain(tokens).chain(nfts.cloned()).collect();
    BalanceChange::name_counterparties(&mut changes);
    let stakes = expected
        .positions
        .iter()
        .filter(|one| one.kind == PositionKind::Stake && meta.err.is_none());
    let positions = stakes.filter_map(|stake| {
        let at = place_of(stake.contract)?;
        let (before, after) =
            ((*meta.pre_balances.get(at)?).into(), (*meta.post_balances.get(at)?).into());
        // The lamports were the wallet's stake only where the simulation found them to be.
        let own =
            |simulated: Amount, lamports| if simulated.is_zero() { simulated } else { lamports };
        let size = stake
            .size
            .map(|size| Size { before: own(size.before, before), after: own(size.after, after) });
        Some(Position { size, ..stake.clone() })
    });
    Some(Effects { changes, positions: positions.collect(), ..Effects::default() })
}
