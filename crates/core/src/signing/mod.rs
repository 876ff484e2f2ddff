//! What a signer is given, and what it gives back.
//!
//! A signer takes nothing but a [`Cleared`] leg or a [`ClearedForVenue`], and neither can be written down:
//!
//! ```compile_fail,E0451
//! # use lockgate_core::{action::ActionRecord, signing::{Cleared, Unsigned}};
//! fn forge(record: ActionRecord, unsigned: Unsigned) -> Cleared {
//!     Cleared { record, leg: 0, unsigned }
//! }
//! ```

mod venue;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub use venue::{ClearedForVenue, Signable, VenueOutput};

use crate::{
    Address, Amount, Code, Error, Result, Timestamp,
    action::ActionRecord,
    build::{Build, BuildAction, EvmTransaction},
    evidence::Evidence,
    policy::Policy,
    stages,
    svm::{Base64, SvmAction, SvmTransaction},
};

/// Holds one wallet's key, or reaches whoever does. A failure is `signer_unavailable`.
#[async_trait]
pub trait Signer: Send + Sync {
    fn wallet(&self) -> Address;

    async fn sign(&self, cleared: &Cleared) -> Result<SignedBytes>;

    /// One output for each payload, in order.
    async fn sign_for_venue(&self, cleared: &ClearedForVenue) -> Result<Vec<VenueOutput>>;
}

#[derive(Debug, Clone, PartialEq)]
pub enum Unsigned {
    /// Its `gas` is set.
    Evm {
        transaction: EvmTransaction,
        envelope: Envelope,
    },
    Svm(SvmTransaction),
}

/// What an EVM transaction has beyond its call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Envelope {
    pub nonce: u64,
    /// For each unit of gas. Without a tip, this is a legacy gas price.
    pub max_fee: Amount,
    pub tip: Option<Amount>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SignedBytes {
    /// The hash, or the first signature.
    pub id: String,
    pub bytes: Vec<u8>,
}

/// A transaction that we send. It is stored before it is sent, and only these bytes are ever sent again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Signed {
    pub id: String,
    pub bytes: Base64,
    pub at: Timestamp,
    pub envelope: Option<Envelope>,
    /// On Solana: past this height it cannot land.
    pub last_valid_block_height: Option<u64>,
}

/// One leg of an authorised Build, at the moment when it may be signed.
#[derive(Debug)]
pub struct Cleared {
    record: ActionRecord,
    leg: usize,
    unsigned: Unsigned,
}

impl Cleared {
    /// The record's next leg. `fresh` is a simulation, made just now, of that leg and those after it.
    pub fn next_leg(
        build: &Build,
        record: &ActionRecord,
        fresh: &Evidence,
        unsigned: Unsigned,
        policy: &Policy,
        now: Timestamp,
    ) -> Result<Self> {
        let (plan, fault) = (&build.plan, |cause| {
            Code::Internal.because(format!("a leg cannot be signed: {cause}"))
        });
        let leg = record
            .leg_to_sign()
            .filter(|_| record.action.digest == build.digest)
            .ok_or_else(|| fault("none is due"))?;
        let steps = record.steps.start + leg..record.steps.end;
        if let Some(deadline) = plan.deadline(steps.clone()).filter(|deadline| now >= *deadline) {
            return Err(Code::BuildExpired.because(format!("its action expired at {deadline}")));
        }
        stages::require_as_reviewed(
            plan,
            steps.clone(),
            build.evidence.as_ref().ok_or_else(|| fault("it has no evidence"))?,
            fresh,
        )?;
        if !plan.actions_by_step().nth(steps.start).is_some_and(|actions| unsigned.carries(actions))
        {
            return Err(fault("it is not the Build's"));
        }
        policy.confirm_effects(&record.authority, plan, fresh)?;
        Self::new(record.about_to_sign(leg, &unsigned, fresh), leg, unsigned, policy, now)
    }

    /// A leg that was signed before, with the same nonce and a higher fee.
    pub fn replacement(
        record: &ActionRecord,
        leg: usize,
        envelope: Envelope,
        policy: &Policy,
        now: Timestamp,
    ) -> Result<Self> {
        let earlier = record
            .legs
            .get(leg)
            .and_then(|leg| leg.signed.last()?.envelope)
            .filter(|earlier| earlier.nonce == envelope.nonce);
        let transaction = earlier
            .and(record.evm_transactions().get(leg))
            .ok_or_else(|| Code::Internal.because("there is nothing to replace"))?;
        Self::new(
            record.clone(),
            leg,
            Unsigned::Evm { transaction: transaction.clone(), envelope },
            policy,
            now,
        )
    }

    fn new(
        record: ActionRecord,
        leg: usize,
        unsigned: Unsigned,
        policy: &Policy,
        now: Timestamp,
    ) -> Result<Self> {
        policy.confirm(&record, now)?;
        let most = match &unsigned {
            Unsigned::Evm { transaction, envelope } => {
                transaction.gas.map(|gas| Amount(gas.0.saturating_mul(envelope.max_fee.0)))
            }
            Unsigned::Svm(transaction) if transaction.payer == record.action.wallet => {
                record.expected_fees.get(leg).copied()
            }
            Unsigned::Svm(_) => Some(Amount::ZERO),
        };
        if most.zip(record.fee_caps.get(leg)).is_none_or(|(most, cap)| most > *cap) {
            return Err(over_fee_cap());
        }
        Ok(Self { record, leg, unsigned })
    }

    pub fn wallet(&self) -> Address {
        self.record.action.wallet
    }

    pub fn unsigned(&self) -> &Unsigned {
        &self.unsigned
    }

    /// The record to store, and what to send once it is stored.
    pub fn signed(self, bytes: SignedBytes, now: Timestamp) -> (ActionRecord, Signed) {
        let (envelope, last_valid_block_height) = match self.unsigned {
            Unsigned::Evm { envelope, .. } => (Some(envelope), None),
            Unsigned::Svm(transaction) => (None, transaction.last_valid_block_height),
        };
        let signed = Signed {
            id: bytes.id,
            bytes: Base64(bytes.bytes),
            at: now,
            envelope,
            last_valid_block_height,
        };
        (self.record.with_signed(self.leg, signed.clone()).observed(vec![], now), signed)
    }
}

fn over_fee_cap() -> Error {
    Code::PolicyDenied.because("its fee would be over the cap that was set at commit")
}

impl Unsigned {
    /// Whether it makes exactly the calls of one step's actions.
    fn carries(&self, actions: &[BuildAction]) -> bool {
        match (self, actions) {
            (Self::Evm { transaction, .. }, [BuildAction::Evm(staged)]) => {
                *transaction
                    == EvmTransaction { gas: staged.gas.or(transaction.gas), ..staged.clone() }
            }
            (Self::Svm(signed), [BuildAction::Svm(SvmAction::Transaction { transaction, .. })]) => {
                signed.calls().eq(transaction.calls())
            }
            // Compiling merges the privileges of an account that appears twice, and appends the compute settings.
            (Self::Svm(signed), _) => {
                let essence = |instruction: &crate::svm::SvmInstruction| {
                    (
                        instruction.program_id,
                        instruction.data_base64.clone(),
                        instruction
                            .accounts
                            .iter()
                            .map(|account| account.pubkey)
                            .collect::<Vec<_>>(),
                    )
                };
                let is_staged = |(action, sent)| matches!(action, &BuildAction::Svm(SvmAction::Instruction { ref instruction, .. }) if essence(&instruction.instruction) == essence(sent));
                signed.instructions.get(actions.len()..).is_some_and(|added| {
                    added.iter().all(|instruction| instruction.call.accounts.is_empty())
                }) && actions.iter().zip(signed.calls()).all(is_staged)
            }
            _ => false,
        }
    }
}
