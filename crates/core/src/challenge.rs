//! The text that a wallet signs to be linked: EIP-4361, or Sign In With Solana, which has the same form.

use serde::{Deserialize, Serialize};
use time::UtcDateTime;
use utoipa::ToSchema;

use crate::{Address, Chain, Cluster, Timestamp, limits, random_id};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Challenge {
    pub id: String,
    /// Sign this text as it is.
    pub message: String,
    pub address: Address,
    /// Where a contract wallet is asked about the signature, and then linked.
    #[serde(flatten)]
    pub chain: Chain,
    pub expires_at: Timestamp,
}

/// What accepted the answer to a challenge.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Proof {
    /// The wallet's key, which is the same on every chain.
    Key,
    /// The wallet's contract, on the challenge's chain.
    Contract,
}

impl Challenge {
    pub fn new(
        public_url: &str,
        account: &str,
        address: Address,
        chain: Chain,
        now: Timestamp,
    ) -> Self {
        let domain = public_url.split('/').nth(2).unwrap_or(public_url);
        let (family, chain_id) = match chain {
            Chain::Evm(id) => ("Ethereum", id.to_string()),
            Chain::Svm(Cluster::MainnetBeta) => ("Solana", "mainnet".to_owned()),
            Chain::Svm(cluster) => ("Solana", cluster.to_string()),
        };
        let expires_at = now + limits::CHALLENGE_SECONDS;
        let message = format!(
            "{domain} wants you to sign in with your {family} account:\n{address}\n\n\
             Link this wallet to the Lockgate account {account}.\n\n\
             URI: {public_url}\nVersion: 1\nChain ID: {chain_id}\nNonce: {:032x}\n\
             Issued At: {}\nExpiration Time: {}",
            rand::random::<u128>(),
            rfc3339(now),
            rfc3339(expires_at),
        );
        Self { id: random_id("chl"), message, address, chain, expires_at }
    }
}

/// As `2026-01-31T12:00:00Z`.
pub fn rfc3339(Timestamp(time): Timestamp) -> String {
    let time = UtcDateTime::from_unix_timestamp(time.cast_signed()).unwrap_or(UtcDateTime::MAX);
    let (hour, minute, second) = time.as_hms();
    format!("{}T{hour:02}:{minute:02}:{second:02}Z", time.date())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values are those of GNU `date -u`.
    #[test]
    fn times_are_right_around_leap_days_and_new_years() {
        for (time, expected) in [
            (0, "1970-01-01T00:00:00Z"),
            (951868799, "2000-02-29T23:59:59Z"),
            (1798761599, "2026-12-31T23:59:59Z"),
            (1798761600, "2027-01-01T00:00:00Z"),
            (1835440496, "2028-02-29T12:34:56Z"),
            (4107542400, "2100-03-01T00:00:00Z"),
        ] {
            assert_eq!(rfc3339(Timestamp(time)), expected);
        }
    }
}
