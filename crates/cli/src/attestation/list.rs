//! The list of attestation keys, as it is stored.

use alloy_primitives::{B256, Bytes};
use anyhow::{Result, anyhow};
use lockgate_core::attest::{AttestationKey, KeyUse, ListedKey};
use serde::{Deserialize, Serialize};

/// With neither `signing` nor `wrapped`, it holds no secret: each machine keeps its own.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored")]
pub struct KeyList {
    /// Newest first.
    pub listed: Vec<ListedKey>,
    /// The seed of the key that signs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signing: Option<B256>,
    /// That seed and the digest of `listed`, encrypted. So nobody can add a key of their own either.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wrapped: Option<Bytes>,
}

/// Formats 1 and 2 have only `signing`, and the seeds of the `earlier` keys.
#[derive(Deserialize)]
struct Stored {
    #[serde(default)]
    listed: Vec<ListedKey>,
    signing: Option<B256>,
    wrapped: Option<Bytes>,
    #[serde(default)]
    earlier: Vec<B256>,
}

impl TryFrom<Stored> for KeyList {
    type Error = &'static str;

    fn try_from(
        Stored { mut listed, signing, wrapped, earlier }: Stored,
    ) -> Result<Self, Self::Error> {
        if listed.is_empty() {
            let key = |seed: &B256, r#use| entry(&AttestationKey::from_seed(seed), r#use);
            listed.push(key(&signing.ok_or("it has no key")?, KeyUse::Signs));
            listed.extend(earlier.iter().map(|seed| key(seed, KeyUse::Verifies)));
        }
        Ok(Self { listed, signing, wrapped })
    }
}

pub fn entry(key: &AttestationKey, r#use: KeyUse) -> ListedKey {
    ListedKey { x: key.public().clone(), r#use }
}

impl KeyList {
    pub fn public(listed: Vec<ListedKey>) -> Self {
        Self { listed, signing: None, wrapped: None }
    }

    /// The parser's own message could quote a key.
    pub fn parse(stored: &str) -> Result<Self> {
        serde_json::from_str(stored).map_err(|_| anyhow!("the stored attestation keys are damaged"))
    }
}
