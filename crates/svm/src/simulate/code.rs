//! Downloads programs in pieces. A swap's are many megabytes together, too much for one answer to arrive in time.

use futures::future::try_join_all;
use lockgate_core::Result;
use solana_account::Account;
use solana_address::Address as Key;

use super::machine::{WATCHED_BYTES, start_of};
use crate::{
    accounts::{Accounts, Dated, Query, part},
    cluster::Network,
};

/// It holds the whole of a small program, which then costs no round trip of its own.
const FIRST_BYTES: usize = 256 << 10;
const PIECE_BYTES: usize = 1 << 20;
/// No account is larger.
const ACCOUNT_BYTES: usize = 10 << 20;
const AT_ONCE: usize = 4;

pub fn first_pieces(holders: &[Key]) -> Query<'_> {
    Query::part(holders, 0, FIRST_BYTES)
}

/// The whole accounts, from the answer to [`first_pieces`].
pub async fn completed(network: &Network, begun: Vec<Dated>) -> Result<Accounts> {
    let (mut begun, mut whole) = (begun.into_iter(), Accounts::new());
    while begun.len() > 0 {
        let some: Vec<_> = begun.by_ref().take(AT_ONCE).map(|one| rest_of(network, one)).collect();
        whole.extend(try_join_all(some).await?);
    }
    Ok(whole)
}

async fn rest_of(network: &Network, begun: Dated) -> Result<(Key, Option<Account>)> {
    let Dated { key, account, mut slot } = begun;
    let mut account = match account {
        Some(account) if account.data.len() == FIRST_BYTES => account,
        whole => return Ok((key, whole)),
    };
    let upgraded = || network.rpc.unavailable(format!("the code in {key} changed as it was read"));
    while account.data.len() < ACCOUNT_BYTES {
        let piece = part(network, key, &mut slot, account.data.len(), PIECE_BYTES).await?;
        let piece = piece.ok_or_else(upgraded)?.data;
        account.data.extend_from_slice(&piece);
        if piece.len() != PIECE_BYTES {
            break;
        }
    }
    // The header holds the slot of the last deployment, so if it is the same, all pieces are of one program.
    let header = part(network, key, &mut slot, 0, WATCHED_BYTES).await?;
    if header.is_none_or(|header| start_of(&header).data != start_of(&account).data) {
        return Err(upgraded());
    }
    Ok((key, Some(account)))
}
