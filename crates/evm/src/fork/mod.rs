//! Which rules a node runs. A table of dates goes stale, so the node is given a sample of code to run.

mod sample;

use std::collections::BTreeSet;

use alloy_primitives::B256;
use lockgate_core::{Error, Result, text};
use lockgate_rpc::Rpc;
use revm::primitives::hardfork::SpecId;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Hardfork {
    Berlin,
    London,
    Paris,
    Shanghai,
    Cancun,
    Prague,
    Osaka,
    Amsterdam,
    /// Rules that our revm does not have.
    #[serde(skip_deserializing)]
    Unknown,
}

impl Hardfork {
    const KNOWN: [Self; 8] = [
        Self::Berlin,
        Self::London,
        Self::Paris,
        Self::Shanghai,
        Self::Cancun,
        Self::Prague,
        Self::Osaka,
        Self::Amsterdam,
    ];

    pub fn spec(self) -> Option<SpecId> {
        Some(match self {
            Self::Berlin => SpecId::BERLIN,
            Self::London => SpecId::LONDON,
            Self::Paris => SpecId::MERGE,
            Self::Shanghai => SpecId::SHANGHAI,
            Self::Cancun => SpecId::CANCUN,
            Self::Prague => SpecId::PRAGUE,
            Self::Osaka => SpecId::OSAKA,
            Self::Amsterdam => SpecId::AMSTERDAM,
            Self::Unknown => return None,
        })
    }
}

impl std::fmt::Display for Hardfork {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// What a header shows of its fork. When this changes, the node runs the sample again.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Marks {
    pub has_base_fee: bool,
    pub has_difficulty: bool,
    pub has_slot: bool,
    /// Those that no fork up to Osaka has.
    pub new_keys: BTreeSet<String>,
}

/// The rules that a node showed.
#[derive(Debug, Clone, PartialEq)]
pub struct Rules {
    pub marks: Marks,
    pub hardfork: Hardfork,
    /// Why the node would not run the sample, if that is why the hardfork is unknown.
    pub withheld: Option<Error>,
}

impl Rules {
    pub async fn ask(rpc: &Rpc, block: B256, marks: Marks) -> Result<Self> {
        let [reply] = rpc.each([sample::call(block)]).await?;
        let result = reply.read();
        let forks = result.iter().flat_map(sample::forks_returning);
        let hardfork = forks.filter(|fork| marks.fit(*fork)).min().unwrap_or(Hardfork::Unknown);
        Ok(Self { marks, hardfork, withheld: result.err() })
    }

    /// Header fields that the fork does not explain. They may stand for rules that the sample does not touch.
    pub fn strange_keys(&self) -> impl Iterator<Item = &String> {
        let is_amsterdam = self.hardfork == Hardfork::Amsterdam;
        self.marks.new_keys.iter().filter(move |key| !(is_amsterdam && *key == ACCESS_LIST_KEY))
    }

    /// What the operator of a chain on revm should know.
    pub fn notice(&self, pinned: Option<Hardfork>) -> Option<String> {
        let keys = Vec::from_iter(self.strange_keys().map(String::as_str)).join(", ");
        let shown = match self.hardfork {
            _ if let Some(error) = &self.withheld => {
                format!("it would not show its rules ({})", error.message)
            }
            Hardfork::Unknown => "its rules are none that this release has".to_owned(),
            fork if pinned.is_some_and(|pinned| pinned != fork) => format!("it runs {fork}"),
            _ if keys.is_empty() => return None,
            _ => format!("its blocks have fields that are new: {}", text::inert(&keys, 200)),
        };
        Some(match (pinned, self.hardfork) {
            (Some(pinned), _) => {
                format!(
                    "{shown}, and revm runs {pinned} all the same, as `hardfork` says; under the wrong fork, previews and gas limits are wrong"
                )
            }
            (None, Hardfork::Unknown) => format!("{shown}, so the node simulates in revm's place"),
            (None, _) => format!("{shown}, so revm's runs are checked by eth_simulateV1, if any"),
        })
    }
}

impl Marks {
    fn fit(&self, fork: Hardfork) -> bool {
        match fork {
            Hardfork::Berlin => !self.has_base_fee,
            Hardfork::London => self.has_difficulty,
            // geth's `--dev` chain has Amsterdam's instructions without the rest of it.
            Hardfork::Amsterdam => self.has_slot,
            _ => true,
        }
    }
}

const ACCESS_LIST_KEY: &str = "blockAccessListHash";

/// Every key that nodes put in a block up to Osaka.
const OLDER_KEYS: [&str; 37] = [
    "author",
    "baseFeePerGas",
    "blobGasUsed",
    "difficulty",
    "excessBlobGas",
    "extraData",
    "gasLimit",
    "gasUsed",
    "hash",
    "logsBloom",
    "miner",
    "mixHash",
    "nonce",
    "number",
    "parentBeaconBlockRoot",
    "parentHash",
    "receiptsRoot",
    "requestsHash",
    "sealFields",
    "sha3Uncles",
    "signature",
    "size",
    "stateRoot",
    "step",
    "timestamp",
    "totalDifficulty",
    "transactions",
    "transactionsRoot",
    "uncles",
    "withdrawals",
    "withdrawalsRoot",
    "prevRandao",
    // Arbitrum's, BNB's and Base's own. None of them changes how code runs.
    "l1BlockNumber",
    "sendCount",
    "sendRoot",
    "milliTimestamp",
    "timestampMs",
];

pub fn is_new_key(key: &str) -> bool {
    !OLDER_KEYS.contains(&key)
}
