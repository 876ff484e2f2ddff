//! Prices from Pyth's accounts.

use borsh::BorshDeserialize;
use lockgate_core::{
    Result, Timestamp,
    evidence::ChainReport,
    price::{Feed, Quote, Quotes, Usd},
};
use sha2::{Digest, Sha256};
use solana_account::Account;
use solana_address::Address as Key;
use solana_clock::Clock;

use crate::{
    accounts::{self, Query},
    cluster::Network,
    key,
    simulate::sysvars::CLOCK,
};

/// Pyth's receiver, which alone writes an update after checking its signatures.
const RECEIVER: Key = Key::from_str_const("rec5EKMGg6MxZYaMdyBfgwp4d5rB9T1VQH5pJv5LtFJ");
/// Pyth's publishers may disagree by up to a fiftieth of the price.
const CONFIDENCE_DIVISOR: u64 = 50;

/// The start of a `PriceUpdateV2`, after its discriminator.
#[derive(BorshDeserialize)]
struct Update {
    write_authority: [u8; 32],
    verification: Verification,
    feed_id: [u8; 32],
    price: i64,
    confidence: u64,
    exponent: i32,
    publish_time: i64,
}

#[derive(BorshDeserialize)]
enum Verification {
    Partial { signatures: u8 },
    Full,
}

/// No call reads a past slot, so these are of the simulation's slot or of one just after it.
pub async fn quotes(network: &Network, at: Option<&ChainReport>, feeds: &[Feed]) -> Result<Quotes> {
    let keys = Vec::from_iter(feeds.iter().map(|feed| key(feed.address)).chain([CLOCK]));
    let floor = at.and_then(|at| at.slot).into_iter().fold(network.floor.get(), u64::max);
    let ([read], _) = accounts::read(network, floor, [Query::whole(&keys)], &[]).await?;
    let read = accounts::undated(read);
    let account = |key: &Key| read.get(key).and_then(Option::as_ref);
    let time = account(&CLOCK).and_then(|clock| bincode::deserialize::<Clock>(&clock.data).ok());
    Ok(Quotes {
        of_feeds: feeds.iter().map(|feed| quote(feed, account(&key(feed.address)))).collect(),
        chain_time: Timestamp(time.map_or(0, |clock| clock.unix_timestamp.try_into().unwrap_or(0))),
    })
}

/// Each cause follows "its feed".
fn quote(feed: &Feed, account: Option<&Account>) -> Result<Quote, String> {
    let account = account.ok_or("does not exist")?;
    let data = account.data.strip_prefix(&Sha256::digest("account:PriceUpdateV2")[..8]);
    let update = data
        .filter(|_| account.owner == RECEIVER)
        .and_then(|mut data| Update::deserialize(&mut data).ok());
    let update = update.ok_or("is no price update of Pyth's receiver program")?;
    if let Verification::Partial { signatures } = update.verification {
        return Err(format!("is only partly verified, by {signatures} signatures"));
    }
    // Pyth's own accounts are their own authority, and hold one feed for good. Any other can be given another feed.
    match feed.id {
        Some(id) if id != update.feed_id => {
            return Err("holds another feed than pyth_feed_id".into());
        }
        None if Key::from(update.write_authority) != key(feed.address) => {
            return Err(
                "has a writer who could put another asset's price there; set pyth_feed_id".into()
            );
        }
        _ => {}
    }
    let digits = u64::try_from(update.price).unwrap_or(0);
    let usd = Usd::scaled(digits.into(), update.exponent);
    let usd = usd.ok_or_else(|| format!("answers {}, which is no price", update.price))?;
    if update.confidence > digits / CONFIDENCE_DIVISOR {
        return Err("is unsure of the price by more than 2%".into());
    }
    Ok(Quote { usd, updated_at: Timestamp(update.publish_time.try_into().unwrap_or(0)) })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn any_bytes_give_a_cause_or_a_price_that_was_fully_verified(
            level in 0..3_u8, price: i64, exponent in prop_oneof![-30..10_i32, any::<i32>()], length in 90..140_usize,
        ) {
            let feed = Feed { address: crate::address(Key::from([7; 32])), id: None, max_age_seconds: 1 };
            let numbers = [&price.to_le_bytes()[..], &[0; 8], &i32::to_le_bytes(exponent)].concat();
            let mut data = [&Sha256::digest("account:PriceUpdateV2")[..8], &[7; 32], &[level], &[1; 32], &numbers].concat();
            data.resize(length, 0);
            let read = quote(&feed, Some(&Account { data, owner: RECEIVER, ..Account::default() }));
            let is_whole = level == 1 && length >= 101 && price > 0;
            prop_assert!(read.is_err() || is_whole && !read.as_ref().unwrap().usd.0.is_zero());
            prop_assert!(read.is_ok() || !is_whole || !(-18..10).contains(&exponent));
        }
    }
}
