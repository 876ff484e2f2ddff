//! How far the cluster has got. One URL can be many nodes, so answers are compared only through their slots.

use lockgate_core::{Result, svm::Commitment};
use serde::Deserialize;
use serde_json::json;

use crate::cluster::Network;

/// A slot and its height, from one answer.
#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Head {
    #[serde(rename = "absoluteSlot")]
    pub slot: u64,
    #[serde(rename = "blockHeight")]
    pub height: u64,
}

impl Head {
    pub async fn read(network: &Network, commitment: Commitment) -> Result<Self> {
        network.rpc.call("getEpochInfo", json!([{ "commitment": commitment }])).await
    }

    /// A slot by which the chain was higher than `height`, if it is. Each block since took a slot at least.
    pub fn slot_past(self, height: u64) -> Option<u64> {
        let blocks_since = self.height.checked_sub(height)?.checked_sub(1)?;
        Some(self.slot.saturating_sub(blocks_since))
    }

    /// The most that the height can be at `slot`.
    pub fn most_height_at(self, slot: u64) -> u64 {
        self.height.saturating_add(slot.saturating_sub(self.slot))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn the_slot_past_a_height_is_never_too_early_whatever_slots_were_skipped(
            gaps in prop::collection::vec(1..5_u64, 1..40), last in 0..45_usize,
        ) {
            let slots: Vec<u64> = gaps.iter().scan(0, |slot, gap| { *slot += gap; Some(*slot) }).collect();
            let head = Head { slot: slots[slots.len() - 1], height: slots.len() as u64 - 1 };
            match (head.slot_past(last as u64), slots.get(last + 1)) {
                (Some(found), Some(real)) => prop_assert!((*real..=head.slot).contains(&found)),
                (found, real) => prop_assert_eq!((found, real), (None, None)),
            }
        }
    }
}
