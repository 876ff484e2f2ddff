//! Reads accounts from the node.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use lockgate_core::{
    Result,
    svm::{Base64, Commitment},
};
use lockgate_rpc::{Call, Reply};
use serde::Deserialize;
use serde_json::json;
use solana_account::Account;
use solana_address::Address as Key;

use crate::{
    cluster::{InContext, Network},
    key,
};

/// `getMultipleAccounts` takes no more.
const KEYS_PER_CALL: usize = 100;
/// QuickNode's error for more keys than a plan allows.
const OVER_PLAN: i64 = -32615;
/// Agave's words for it, and QuickNode's.
const TOO_MANY: [&str; 2] = ["Too many inputs", "is limited to"];
/// For a node that answers from before the slot that it was asked for, where it should refuse.
const CATCH_UP: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(600)];

/// `None` is an account that the node says does not exist. A key that is absent was never read.
pub type Accounts = BTreeMap<Key, Option<Account>>;

#[derive(Debug, Deserialize)]
pub struct NodeAccount {
    lamports: u64,
    owner: lockgate_core::Address,
    executable: bool,
    /// The bytes and the name of their encoding.
    data: (Base64, String),
}

impl NodeAccount {
    /// A simulation shows a closed account as one without lamports.
    pub fn into_account(self) -> Option<Account> {
        let Self { lamports, owner, executable, data } = self;
        (lamports > 0).then(|| Account {
            lamports,
            data: data.0.0,
            owner: key(owner),
            executable,
            rent_epoch: u64::MAX,
        })
    }
}

/// An account as it stood at a slot.
pub struct Dated {
    pub key: Key,
    pub account: Option<Account>,
    pub slot: u64,
}

pub fn undated(read: Vec<Dated>) -> Accounts {
    read.into_iter().map(|dated| (dated.key, dated.account)).collect()
}

#[derive(Clone, Copy)]
pub struct Query<'a> {
    keys: &'a [Key],
    /// The offset and the length of the data that is wanted.
    part: Option<(usize, usize)>,
    commitment: Commitment,
}

impl<'a> Query<'a> {
    pub fn whole(keys: &'a [Key]) -> Self {
        Self { keys, part: None, commitment: Commitment::Confirmed }
    }

    pub fn part(keys: &'a [Key], offset: usize, length: usize) -> Self {
        Self { part: Some((offset, length)), ..Self::whole(keys) }
    }

    pub fn at(self, commitment: Commitment) -> Self {
        Self { commitment, ..self }
    }

    fn calls(&self, keys_per_call: usize, floor: u64) -> Vec<Call> {
        let mut options =
            json!({ "encoding": "base64", "commitment": self.commitment, "minContextSlot": floor });
        if let Some((offset, length)) = self.part {
            options["dataSlice"] = json!({ "offset": offset, "length": length });
        }
        let call = |keys: &[Key]| {
            let keys: Vec<_> = keys.iter().map(Key::to_string).collect();
            Call::new("getMultipleAccounts", json!([keys, options]))
        };
        self.keys.chunks(keys_per_call).map(call).collect()
    }

    /// Takes the replies to [`Self::calls`].
    fn answered(
        &self,
        network: &Network,
        keys_per_call: usize,
        replies: &mut impl Iterator<Item = Reply>,
    ) -> Result<Vec<Dated>> {
        let mut read = vec![];
        for keys in self.keys.chunks(keys_per_call) {
            let reply = replies
                .next()
                .map(|reply| reply.read::<InContext<Vec<Option<NodeAccount>>>>())
                .transpose()?;
            let InContext { context, value } = reply
                .filter(|reply| reply.value.len() == keys.len())
                .ok_or_else(|| network.rpc.unavailable("it left out accounts"))?;
            read.extend(keys.iter().zip(value).map(|(key, account)| Dated {
                key: *key,
                account: account.and_then(NodeAccount::into_account),
                slot: context.slot,
            }));
        }
        Ok(read)
    }
}

/// How many keys the node takes in one call, as its refusals have taught us.
pub struct KeysPerCall(AtomicUsize);

impl Default for KeysPerCall {
    fn default() -> Self {
        Self(AtomicUsize::new(KEYS_PER_CALL))
    }
}

impl KeysPerCall {
    pub fn get(&self) -> usize {
        self.0.load(Relaxed)
    }

    pub fn is_lowered(&self) -> bool {
        self.get() < KEYS_PER_CALL
    }

    /// A plan can change.
    pub fn forget(&self) {
        self.0.store(KEYS_PER_CALL, Relaxed);
    }
}

/// How many keys to try next, if this refuses a call of `asked` keys for having too many.
fn fewer_keys(code: i64, message: &str, asked: usize) -> Option<usize> {
    let is_too_many = code == OVER_PLAN || TOO_MANY.iter().any(|words| message.contains(words));
    let mut numbers = message.split(|letter: char| !letter.is_ascii_digit());
    let named = numbers.find_map(|digits| digits.parse().ok());
    let fewer = named.filter(|named| (1..asked).contains(named)).unwrap_or(asked / 2);
    (is_too_many && fewer > 0).then_some(fewer)
}

/// Answers the queries and makes the calls `beside` them, in one round trip where the node allows. No account is
/// from before the slot `floor`, but those of different calls may be of different slots.
pub async fn read<const N: usize>(
    network: &Network,
    floor: u64,
    queries: [Query<'_>; N],
    beside: &[Call],
) -> Result<([Vec<Dated>; N], Vec<Reply>)> {
    let mut pauses = CATCH_UP.into_iter();
    loop {
        let size = network.keys_per_call.get();
        let mut calls: Vec<_> = queries.iter().flat_map(|query| query.calls(size, floor)).collect();
        let reads = calls.len();
        calls.extend_from_slice(beside);
        let replies = network.rpc.batch(&calls).await?;

        let longest = queries.iter().map(|query| query.keys.len().min(size)).max().unwrap_or(0);
        let mut errors = replies.iter().take(reads).filter_map(Reply::error);
        if let Some(fewer) =
            errors.find_map(|error| fewer_keys(error.code, &error.message, longest))
        {
            network.keys_per_call.0.fetch_min(fewer, Relaxed);
            continue;
        }
        let (mut replies, mut answers) = (replies.into_iter(), [const { Vec::new() }; N]);
        for (query, answer) in queries.iter().zip(&mut answers) {
            *answer = query.answered(network, size, &mut replies)?;
        }
        let oldest = answers.iter().flatten().map(|dated| dated.slot).min().unwrap_or(floor);
        match network.require_reached(oldest, floor) {
            Ok(()) => return Ok((answers, replies.collect())),
            Err(behind) => tokio::time::sleep(pauses.next().ok_or(behind)?).await,
        }
    }
}

/// Whole accounts that need not be of one slot.
pub async fn fetch(network: &Network, keys: &[Key]) -> Result<Accounts> {
    let ([accounts], _) = read(network, network.floor.get(), [Query::whole(keys)], &[]).await?;
    Ok(undated(accounts))
}

/// A part of one account's data. Reads no earlier than `slot`, and moves that to the answer's.
pub async fn part(
    network: &Network,
    key: Key,
    slot: &mut u64,
    offset: usize,
    length: usize,
) -> Result<Option<Account>> {
    let keys = [key];
    let ([mut found], _) = read(network, *slot, [Query::part(&keys, offset, length)], &[]).await?;
    Ok(found.pop().and_then(|piece| {
        *slot = piece.slot;
        piece.account
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_refusal_gives_the_limit_that_it_names_and_always_a_lower_one(limit in 1..50_usize, asked in 50..=100_usize, words: String) {
            let quicknode = format!("getMultipleAccounts is limited to a {limit} range, upgrade");
            let agave = format!("Too many inputs provided; max {limit}");
            prop_assert_eq!([quicknode, agave].map(|message| fewer_keys(-32602, &message, asked)), [Some(limit); 2]);
            prop_assert!(fewer_keys(OVER_PLAN, &words, asked).is_some_and(|fewer| (1..asked).contains(&fewer)));
            prop_assert_eq!(fewer_keys(OVER_PLAN, &words, 1), None);
            prop_assert_eq!(fewer_keys(-32603, "Internal error 5", asked), None);
        }
    }
}
