//! The rules that the cluster runs under, as far as our LiteSVM knows them.

use agave_feature_set::{FEATURE_NAMES, FeatureSet};
use litesvm::LiteSVM;
use lockgate_core::Result;
use lockgate_rpc::Call;
use serde::Deserialize;
use serde_json::json;
use solana_feature_gate_interface::Feature;

use crate::{
    accounts::{self, Query},
    cluster::Network,
};

/// The release of Agave that LiteSVM is made of.
const OURS: (u32, u32) = (4, 2);

#[derive(Clone, Default)]
pub struct Runtime {
    activated: FeatureSet,
    /// The node may run features that we have no name for, and so pass what LiteSVM fails.
    pub may_be_newer: bool,
}

#[derive(Deserialize)]
struct Version {
    #[serde(rename = "solana-core")]
    release: String,
}

impl Runtime {
    /// As it is now. A feature is never turned off, so only those that were not active are read.
    pub async fn refreshed(mut self, network: &Network) -> Result<Self> {
        let pending = FEATURE_NAMES.keys().filter(|id| !self.activated.is_active(id));
        let pending: Vec<_> = pending.copied().collect();
        let version = [Call::new("getVersion", json!([]))];
        let ([features], replies) =
            accounts::read(network, 0, [Query::whole(&pending)], &version).await?;
        for feature in features {
            let data = feature.account.unwrap_or_default().data;
            if let Ok(Feature { activated_at: Some(slot) }) = bincode::deserialize(&data) {
                self.activated.activate(&feature.key, slot);
            }
        }
        let version = replies.first().and_then(|reply| reply.read::<Version>().ok());
        self.may_be_newer = !version.is_some_and(|version| is_known(&version.release));
        Ok(self)
    }

    pub fn features(&self) -> FeatureSet {
        // A stand-in for a validator may keep no feature accounts.
        match self.activated.active().is_empty() {
            true => LiteSVM::mainnet_feature_set(),
            false => self.activated.clone(),
        }
    }
}

/// Another client's numbers, such as Firedancer's `0.x`, tell nothing.
fn is_known(release: &str) -> bool {
    let mut parts = release.split('.').map(|part| part.parse::<u32>().ok());
    let release = parts.next().flatten().zip(parts.next().flatten());
    release.is_some_and(|release| ((1, 0)..=OURS).contains(&release))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn our_release_is_the_one_in_the_lock_file() {
        let entry = format!("\"agave-feature-set\"\nversion = \"{}.{}.", OURS.0, OURS.1);
        assert!(include_str!("../../../../Cargo.lock").contains(&entry));
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn only_a_release_up_to_ours_is_known(major in 0..9_u32, minor in 0..20_u32, rest in "(\\..*)?", word in "[^0-9+].*") {
            let expected = major > 0 && major * 100 + minor <= OURS.0 * 100 + OURS.1;
            let release = format!("{major}.{minor}{rest}");
            prop_assert_eq!(is_known(&release), expected);
            prop_assert!(!is_known(&word));
        }
    }
}
