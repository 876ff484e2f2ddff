//! The Build: what will be signed, as it travels between calls.

use std::ops::Range;

use alloy_primitives::Bytes;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    AccountId, Address, Amount, Chain, Digest, Family, Timestamp, TokenId,
    evidence::{Evidence, Preference},
    limits,
    reference::References,
    svm::{Base64, Commitment, SvmAction},
};

/// A Build as callers see it. They pass it on unchanged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Build {
    #[serde(flatten)]
    pub plan: Plan,
    pub status: BuildStatus,
    #[serde(flatten)]
    pub evidence: Option<Evidence>,
    /// `sha256:` and the hash of the RFC 8785 form of the Build without its status, evidence, digest and attestation.
    pub digest: Digest,
    /// A compact JWS (EdDSA) over the digest, the status, the expiry, and the simulation's id and the hash of its evidence.
    pub attestation: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum BuildStatus {
    Staged,
    Simulated,
}

/// Everything that staging fixes: the part of a Build that its digest covers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub version: u8,
    /// Random, so that two equal payments are two Builds.
    pub id: String,
    pub chain_family: Family,
    /// The account that staged it.
    pub owner: AccountId,
    pub wallet: Address,
    pub actions: Vec<BuildAction>,
    /// What the caller said about each action beyond its wire shape. Left out when there is nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<ActionNote>,
    pub origin: Origin,
    #[serde(flatten)]
    pub references: References,
    /// The App whose own operations made every action. A grant's `apps` reads it, and takes `default` without it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub made_by: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub route: Option<SealedRoute>,
    /// Left out, the wallet's own kind decides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub execution: Option<Preference>,
    /// Set on an owner's change of the code that the wallet delegates to by EIP-7702. Zero is no code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delegate: Option<Address>,
    pub tolerance_bps: u16,
    pub expires_at: Timestamp,
}

/// The rest of a plugin's route. It goes on when the Build's last Action has completed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SealedRoute {
    /// The id of the token that started it, as which it acts.
    pub token: TokenId,
    /// The steps, from 1, whose signature or transaction id one of the App's own tools awaits.
    pub awaited_steps: Vec<u32>,
    /// Opaque.
    pub state: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Origin {
    pub app: String,
    pub skills: Vec<String>,
    pub operations: Vec<OperationCall>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct OperationCall {
    pub operation: String,
    pub arguments: serde_json::Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum BuildAction {
    Evm(EvmTransaction),
    Message(MessageAction),
    Svm(SvmAction),
}

/// Where a transaction may be submitted. It grants no signing authority.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Broadcaster {
    Wallet,
    Venue,
    #[serde(alias = "aomi")]
    Hosted,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct EvmTransaction {
    pub chain_id: u64,
    pub from: Address,
    pub to: Address,
    #[schema(value_type = String)]
    pub data: Bytes,
    pub value: Amount,
    /// In a Build, the caller's own limit. In a request, the limit that simulation chose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gas: Option<Amount>,
    pub label: String,
    pub kind: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub protocol: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    pub broadcaster: Broadcaster,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct MessageAction {
    pub kind: MessageKind,
    pub signer: Address,
    pub payload: Payload,
    pub description: String,
    #[serde(flatten)]
    pub chain: Chain,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum MessageKind {
    Message,
}

/// Something to sign.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Payload {
    /// EIP-191. `0x` hex stands for those bytes; anything else is UTF-8 text.
    EvmPersonal {
        message: String,
    },
    /// EIP-712.
    EvmTypedData {
        typed_data: serde_json::Value,
    },
    SvmMessage {
        message_base64: Base64,
    },
    /// Only in a request: a transaction is staged in its own lane.
    SvmTransaction {
        transaction_base64: Base64,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ActionNote {
    /// Function and error signatures, used only to decode.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub abi: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usd_amount: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub routed_plan_id: Option<String>,
}

/// One thing that gets one signature: a transaction or a message.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Step {
    pub chain: Chain,
    pub broadcaster: Broadcaster,
    pub is_message: bool,
}

/// Actions that a chain family has validated, ready to become a [`Plan`].
#[derive(Debug, Clone, Default)]
pub struct Staged {
    pub actions: Vec<BuildAction>,
    /// One for each action, or none.
    pub notes: Vec<ActionNote>,
}

impl Staged {
    pub fn step_count(&self) -> usize {
        by_step(&self.actions).count()
    }

    /// Puts `later`'s steps after these. Solana actions and transactions go on counting.
    pub fn append(&mut self, later: Self) {
        let transactions = self.actions.iter().filter_map(BuildAction::assembly);
        let transactions = transactions.map(|assembly| assembly.transaction).max().unwrap_or(0);
        self.notes.resize_with(self.actions.len(), ActionNote::default);
        self.notes.extend(later.notes);
        for mut action in later.actions {
            let number = crate::evidence::step_number(self.actions.len());
            match &mut action {
                BuildAction::Svm(SvmAction::Instruction { id, instruction }) => {
                    *id = number;
                    instruction.assembly.transaction += transactions;
                }
                BuildAction::Svm(SvmAction::Transaction { id, .. }) => *id = number,
                BuildAction::Evm(_) | BuildAction::Message(_) => {}
            }
            self.actions.push(action);
        }
        self.notes.resize_with(self.actions.len(), ActionNote::default);
    }
}

fn by_step(actions: &[BuildAction]) -> impl Iterator<Item = &[BuildAction]> {
    actions.chunk_by(|one, next| one.assembly().is_some_and(|one| next.assembly() == Some(one)))
}

fn deadlines(actions: &[BuildAction]) -> impl Iterator<Item = Timestamp> {
    actions.iter().filter_map(|action| match action {
        BuildAction::Evm(transaction) => transaction.expires_at,
        BuildAction::Message(_) | BuildAction::Svm(_) => None,
    })
}

impl Payload {
    /// What a message that is only bytes says.
    pub fn plain_bytes(&self) -> Option<Vec<u8>> {
        match self {
            Self::EvmPersonal { message } => Some(match message.parse::<Bytes>() {
                Ok(bytes) if message.starts_with("0x") => bytes.into(),
                _ => message.clone().into_bytes(),
            }),
            Self::SvmMessage { message_base64 } => Some(message_base64.0.clone()),
            Self::EvmTypedData { .. } | Self::SvmTransaction { .. } => None,
        }
    }
}

impl BuildAction {
    fn assembly(&self) -> Option<&crate::svm::Assembly> {
        match self {
            Self::Svm(SvmAction::Instruction { instruction, .. }) => Some(&instruction.assembly),
            _ => None,
        }
    }

    fn step(&self) -> Step {
        let (chain, broadcaster) = match self {
            Self::Evm(transaction) => (Chain::Evm(transaction.chain_id), transaction.broadcaster),
            Self::Message(message) => (message.chain, Broadcaster::Venue),
            Self::Svm(SvmAction::Instruction { instruction, .. }) => {
                (Chain::Svm(instruction.cluster), instruction.assembly.broadcaster)
            }
            Self::Svm(SvmAction::Transaction { transaction, .. }) => {
                (Chain::Svm(transaction.cluster), transaction.broadcaster)
            }
        };
        Step { chain, broadcaster, is_message: matches!(self, Self::Message(_)) }
    }
}

impl Plan {
    pub fn new(
        staged: Staged,
        owner: AccountId,
        wallet: Address,
        origin: Origin,
        tolerance_bps: u16,
        now: Timestamp,
    ) -> Self {
        let Staged { actions, mut notes } = staged;
        if notes.iter().all(|note| *note == ActionNote::default()) {
            notes.clear();
        }
        let expires_at = deadlines(&actions).fold(now + limits::BUILD_SECONDS, Timestamp::min);
        let (id, chain_family) = (crate::random_id("bld"), wallet.family());
        Self {
            version: 2,
            id,
            chain_family,
            owner,
            wallet,
            actions,
            notes,
            origin,
            references: References::default(),
            made_by: None,
            route: None,
            execution: None,
            delegate: None,
            tolerance_bps,
            expires_at,
        }
    }

    /// Each step's actions. The instructions of one Solana transaction are one step.
    pub fn actions_by_step(&self) -> impl Iterator<Item = &[BuildAction]> {
        by_step(&self.actions)
    }

    pub fn steps(&self) -> Vec<Step> {
        self.actions_by_step().flat_map(<[_]>::first).map(BuildAction::step).collect()
    }

    /// These steps, if all are messages.
    pub fn messages(&self, steps: Range<usize>) -> Option<Vec<&MessageAction>> {
        let steps = self.actions_by_step().take(steps.end).skip(steps.start);
        let messages = steps.map(|actions| match actions {
            [BuildAction::Message(message)] => Some(message),
            _ => None,
        });
        messages.collect()
    }

    /// Whether the caller asked for one of these steps to be followed until it is finalized.
    pub fn needs_finalized(&self, steps: &Range<usize>) -> bool {
        let actions = self.actions_by_step().take(steps.end).skip(steps.start).flatten();
        actions
            .filter_map(BuildAction::assembly)
            .any(|assembly| assembly.commitment == Some(Commitment::Finalized))
    }

    /// The earliest `expires_at` that the caller gave one of these steps.
    pub fn deadline(&self, steps: Range<usize>) -> Option<Timestamp> {
        deadlines(self.actions.get(steps)?).min()
    }

    pub fn all_steps(&self) -> Range<usize> {
        0..self.steps().len()
    }

    /// The steps of each Action: runs of neighbours that share a chain and a broadcaster.
    pub fn step_groups(&self) -> Vec<(Range<usize>, Step)> {
        let mut start = 0;
        let group = |run: &[Step]| {
            start += run.len();
            (start - run.len()..start, run[0].clone())
        };
        self.steps().chunk_by(PartialEq::eq).map(group).collect()
    }
}
