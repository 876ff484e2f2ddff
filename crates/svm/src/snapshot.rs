//! Accounts as they stood at one slot, from calls that were answered at several.
//!
//! No call reads a past slot. But an account that is the same in two reads is taken to have stood so between them,
//! so those that were read too early are read again until one slot lies within the span of each.

use std::collections::BTreeMap;

use lockgate_core::Result;
use solana_account::Account;
use solana_address::Address as Key;

use crate::{
    accounts::{self, Accounts, Dated, Query},
    cluster::Network,
    simulate::sysvars,
};

const REREADS: usize = 8;

#[derive(Default)]
pub struct Snapshot(BTreeMap<Key, Span>);

/// The slots from and to which an account has been seen to stand as it is.
struct Span {
    account: Option<Account>,
    from: u64,
    to: u64,
    has_changed: bool,
}

impl Snapshot {
    pub fn note(&mut self, read: Vec<Dated>) {
        for Dated { key, account, slot } in read {
            // The clock moves with every slot, and a transaction always meets a later one than its accounts'.
            let is_sysvar = sysvars::ALL.contains(&key);
            let from = if is_sysvar { 0 } else { slot };
            match self.0.get_mut(&key) {
                Some(span) if span.account == account => {
                    (span.from, span.to) = (span.from.min(from), span.to.max(slot));
                }
                Some(span) if slot < span.to => {}
                known => {
                    let has_changed = known.is_some() && !is_sysvar;
                    self.0.insert(key, Span { account, from, to: slot, has_changed });
                }
            }
        }
    }

    pub fn holds_at(&self, slot: u64) -> bool {
        self.0.values().all(|span| (span.from..=span.to).contains(&slot))
    }

    /// The latest slot at which every account stood as it is here.
    fn slot(&self) -> Option<u64> {
        self.0.values().map(|span| span.to).min().filter(|slot| self.holds_at(*slot))
    }

    /// What to read next, and from which slot on. Accounts that keep changing can agree only within one call, so
    /// they go first and by themselves.
    fn unsettled(&self) -> (Vec<Key>, u64) {
        let slot = self.0.values().map(|span| span.from).max().unwrap_or_default();
        let changing_lags = self.0.values().any(|span| span.has_changed && span.to < slot);
        let is_next = |span: &Span| if changing_lags { span.has_changed } else { span.to < slot };
        (self.0.iter().filter(|(_, span)| is_next(span)).map(|(key, _)| *key).collect(), slot)
    }

    /// Reads again until the accounts are of one slot, and returns that.
    pub async fn settle(&mut self, network: &Network) -> Result<u64> {
        for _ in 0..REREADS {
            if self.slot().is_some() {
                break;
            }
            let (keys, floor) = self.unsettled();
            let ([read], _) = accounts::read(network, floor, [Query::whole(&keys)], &[]).await?;
            self.note(read);
        }
        self.slot().ok_or_else(|| {
            network.rpc.unavailable(format!(
                "it gives {} accounts a call, and more than that change with every slot",
                network.keys_per_call.get()
            ))
        })
    }

    pub fn into_accounts(self) -> Accounts {
        self.0.into_iter().map(|(key, span)| (key, span.account)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        /// Each call takes five keys and is answered a slot after the one before.
        #[test]
        fn accounts_that_change_at_any_pace_settle_on_what_one_slot_held(
            periods in prop::collection::vec(prop_oneof![1 => 1..30_u64, 5 => Just(u64::MAX)], 1..40),
        ) {
            let truth = |key: &Key, slot: u64| {
                Some(Account { lamports: slot / periods[usize::from(key.as_ref()[0])], ..Account::default() })
            };
            let mut keys: Vec<_> = (0..periods.len() as u8).map(|index| Key::from([index; 32])).collect();
            let (mut snapshot, mut slot) = (Snapshot::default(), 0);
            for _ in 0..=REREADS {
                for call in keys.chunks(5) {
                    slot += 1;
                    snapshot.note(call.iter().map(|key| Dated { key: *key, account: truth(key, slot), slot }).collect());
                }
                keys = snapshot.unsettled().0;
            }
            let changing = periods.iter().filter(|period| **period != u64::MAX).count();
            match snapshot.slot() {
                Some(slot) => prop_assert!(snapshot.into_accounts().iter().all(|(key, held)| *held == truth(key, slot))),
                None => prop_assert!(changing > 2),
            }
        }
    }
}
