//! The gate before the signer. A signer takes nothing but a [`Cleared`], which holds the very bytes that were checked:
//!
//! 1. The Action is the signer's, and the leg is due. A leg is signed again only in the place of its last version.
//! 2. The bytes, decoded anew, are the attested step's calls and nothing more, at the gas that was simulated. Those of a
//!    batch are all of its steps, within the attested bounds.
//! 3. Their fee is within the cap that was set at commit, unless the owner has asked to speed the leg up.
//! 4. The wallet's policy covers what the fresh simulation showed.
//!
//! A cancellation is cleared only on the owner's word, and only if it does nothing in the place of our leg.
//!
//! A [`Cleared`] cannot be written down:
//!
//! ```compile_fail,E0451
//! # use lockgate_core::{action::Transition, clearance::{Cleared, Signable}};
//! fn forge<'a>(next: Transition<'a>, signables: Vec<Signable>) -> Cleared<'a> {
//!     Cleared { next, leg: 0, place: None, signables, is_cancellation: false }
//! }
//! ```

#![cfg_attr(not(test), deny(clippy::indexing_slicing))]

#[cfg(test)]
mod tests;

use alloy_primitives::B256;
use async_trait::async_trait;

use crate::{
    Address, Amount, Chain, Code, Error, Result, Timestamp,
    action::{ActionRecord, Change, Event, Execution, Intervention, Leg, LegStatus, Transition},
    build::{BuildAction, Payload},
    evidence::{Batch, Carrier},
    family::{Requester, Sender},
    policy::{Authority, Policy},
    stages::{self, Committed, Fresh},
    submission::{Decoded, DecodedBatch, Document, Place, Signed, Submission},
    svm::{self, Base64, StagedInstruction, SvmAccount, SvmAction, SvmInstruction},
};

/// Holds one wallet's key, or reaches whoever does. A failure is `signer_unavailable`.
#[async_trait]
pub trait Signer: Send + Sync {
    fn wallet(&self) -> Address;

    /// One signature for each of the signables, in order.
    async fn sign(&self, cleared: &Cleared<'_>) -> Result<Vec<Signature>>;
}

#[derive(Debug, Clone, PartialEq)]
pub enum Signable {
    Transaction(Submission),
    /// With the hash of its typed data.
    Document(Document, B256),
    /// On EVM, with the hash from the parse that gave its evidence.
    Message(Payload, Option<B256>),
}

#[derive(Clone, PartialEq)]
pub enum Signature {
    /// The signed transaction or document, and its hash or first signature.
    Transaction { id: String, bytes: Vec<u8> },
    /// Hex on EVM, and base58 on Solana.
    Message(String),
}

/// One leg that we send, or all legs for a venue, at the moment when they may be signed.
#[derive(Debug)]
pub struct Cleared<'a> {
    next: Transition<'a>,
    leg: usize,
    place: Option<Place>,
    signables: Vec<Signable>,
    is_cancellation: bool,
}

/// An Action with signatures that nobody has seen. Only the store's `record_signature` takes it.
pub struct Unrecorded(Change);

/// Why the signer is asked.
#[derive(PartialEq)]
enum Occasion {
    FirstVersion,
    /// Only one version can land in this place.
    HigherFee(Place),
    Venue,
}

const UNFAITHFUL: &str = "it cannot be signed: it is not the Build's";

fn fault(cause: &str) -> Error {
    Code::Internal.because(format!("it cannot be signed: {cause}"))
}

impl<'a> Cleared<'a> {
    /// Clears the first of the `fresh` steps, or for a venue all of them. Each that is no message needs a submission.
    pub async fn new(
        fresh: &Fresh<Committed<'a>>,
        submissions: Vec<Submission>,
        (sender, requester): (&dyn Sender, &dyn Requester),
        policy: &Policy,
        now: Timestamp,
    ) -> Result<Self> {
        let (record, plan, steps) = (fresh.record(), fresh.plan(), fresh.steps());
        let first = steps.start.checked_sub(record.steps().start);
        let first = first.filter(|_| steps.end == record.steps().end);
        let first = first.ok_or_else(|| fault("other steps were simulated"))?;
        let occasion = occasion(record, first).ok_or_else(|| fault("it is not due"))?;
        stages::require_before_deadline(plan, steps.clone(), now)?;
        if !matches!(occasion, Occasion::HigherFee(_)) && now >= record.expires_at() {
            return Err(Code::BuildExpired.because("it could not be signed in time"));
        }

        let mut next = record.transition().expect_from(first, fresh.evidence());
        let (mut signables, mut submissions, mut place) = (vec![], submissions.into_iter(), None);
        let count = if occasion == Occasion::Venue { steps.len() } else { 1 };
        let legs = record.legs().iter().enumerate().skip(first).take(count);
        for ((index, leg), (step, actions)) in
            legs.zip(plan.actions_by_step().enumerate().skip(steps.start))
        {
            if let [BuildAction::Message(message)] = actions {
                let hash = requester.message_hash(&message.payload)?;
                signables.push(Signable::Message(message.payload.clone(), hash));
                continue;
            }
            let submission = submissions.next().ok_or_else(|| fault("it has no submission"))?;
            let decoded = sender.decode(&submission.bytes).await?;
            let fee = fee_if_faithful(&submission, &decoded, (step, actions), fresh);
            let fee = fee.ok_or_else(|| Code::BuildInvalid.because(UNFAITHFUL))?;
            let is_sped_up = matches!(occasion, Occasion::HigherFee(_))
                && leg.asked == Some(Intervention::SpeedUp);
            if fee > leg.fee_cap && !(is_sped_up && record.payer().is_some()) {
                let cause = "its fee would be over the cap that was set at commit";
                return Err(Code::PolicyDenied.because(cause));
            }
            // One owner may pass the cap, but not a budget that it takes several to widen.
            if fee > leg.fee_cap && !policy.approvals.is_one() {
                next = next.raise_fee_cap(index, fee);
            }
            place = decoded.place();
            next = next.show_as_submitted(index, &submission, decoded);
            signables.push(signable(record, submission, requester)?);
        }
        if matches!(occasion, Occasion::HigherFee(earlier) if place != Some(earlier)) {
            return Err(fault("it would not replace the version that was sent"));
        }

        policy.confirm_effects(record.authority(), plan, fresh.evidence())?;
        policy.confirm(&next, now)?;
        Ok(Self { next, leg: first, place, signables, is_cancellation: false })
    }

    pub async fn cancellation(
        (record, index): (&'a ActionRecord, usize),
        submission: Submission,
        (sender, requester): (&dyn Sender, &dyn Requester),
        policy: &Policy,
    ) -> Result<Self> {
        let is_asked = |leg: &&Leg| leg.asked == Some(Intervention::Cancel) && leg.is_replaceable();
        let leg = record.legs().get(index).filter(is_asked);
        let place = leg.ok_or_else(|| fault("nobody asked to cancel it"))?.place();
        let decoded = sender.decode(&submission.bytes).await?;
        if decoded.place() != place || !does_nothing(&decoded, record) {
            return Err(fault("it is not an empty transaction in the leg's place"));
        }
        policy.confirm_cancellation(record.wallet())?;
        let signables = vec![signable(record, submission, requester)?];
        Ok(Self { next: record.transition(), leg: index, place, signables, is_cancellation: true })
    }

    pub fn wallet(&self) -> Address {
        self.next.wallet()
    }

    /// Whose key signs: the wallet's, or the one that acts for a Safe.
    pub fn key(&self) -> Address {
        self.next.key()
    }

    pub fn signables(&self) -> &[Signable] {
        &self.signables
    }

    /// Puts the signer's answer into the Action. A leg that follows has so many `seconds` from now to be signed.
    pub fn signed(
        self,
        signatures: Vec<Signature>,
        seconds: u64,
        now: Timestamp,
    ) -> Result<Unrecorded> {
        let Self { next, leg, place, signables, is_cancellation } = self;
        let next = match (next.execution(), signables.as_slice(), signatures.as_slice()) {
            (Execution::Venue { .. }, ..) if signatures.len() == signables.len() => {
                next.withhold(signatures)
            }
            (Execution::Hosted { .. }, [signable], [Signature::Transaction { id, bytes }]) => {
                let last_valid_block_height = match signable {
                    Signable::Transaction(submission) => submission.last_valid_block_height,
                    Signable::Document(..) => None,
                    Signable::Message(..) => return Err(fault("a message is not sent")),
                };
                let (id, bytes) = (id.clone(), Base64(bytes.clone()));
                let signed = Signed { id, bytes, at: now, place, last_valid_block_height };
                match is_cancellation {
                    true => next.add_cancellation(leg, signed),
                    false => next.add_version(leg, signed).give_time_after(leg, now + seconds),
                }
            }
            _ => return Err(fault("the signer answered something else")),
        };
        Ok(Unrecorded(next.observe(vec![], now).finish()))
    }
}

impl Unrecorded {
    pub fn is_cancellation(&self) -> bool {
        matches!(self.0.events[..], [Event::SignedCancellation(_)])
    }

    pub fn into_change(self) -> Change {
        self.0
    }
}

/// Why the leg at `index` may be signed now, if it may.
fn occasion(record: &ActionRecord, index: usize) -> Option<Occasion> {
    // Nobody has allowed more than a proposal, and no grant or approval is needed for one.
    let is_proposal = record.batch().is_some_and(|batch| batch.kind == Carrier::Safe);
    let is_ours = record.authority().lets_signer_sign()
        && is_proposal == (*record.authority() == Authority::SafeOwners);
    if !is_ours || !record.state().is_open() || record.is_queued() || record.is_withdrawn() {
        return None;
    }
    let (earlier, leg) = (record.legs().get(..index)?, record.legs().get(index)?);
    // A report stays once a version is signed. It goes only when another transaction has taken their place for good.
    let is_next = leg.report.is_none() && earlier.iter().all(Leg::has_succeeded);
    match (record.execution(), leg.signed.last()) {
        (Execution::Hosted { .. }, Some(last)) if leg.status() == LegStatus::Submitted => {
            last.place.map(Occasion::HigherFee)
        }
        _ if !is_next => None,
        (Execution::Hosted { .. }, _) => Some(Occasion::FirstVersion),
        // Its signatures complete it, so an open one has none.
        _ => Some(Occasion::Venue),
    }
}

fn signable(
    record: &ActionRecord,
    submission: Submission,
    requester: &dyn Requester,
) -> Result<Signable> {
    if record.document().is_none() {
        return Ok(Signable::Transaction(submission));
    }
    let document = Document::read(&submission.bytes).ok_or_else(|| fault("it is no document"))?;
    let payload = Payload::EvmTypedData { typed_data: document.typed_data.clone() };
    let hash = requester.message_hash(&payload)?.ok_or_else(|| fault("it has no hash"))?;
    Ok(Signable::Document(document, hash))
}

/// Whether the bytes only use up their place.
fn does_nothing(decoded: &Decoded, record: &ActionRecord) -> bool {
    let document = record.document();
    match decoded {
        Decoded::Evm { chain_id, call, .. } => {
            (Chain::Evm(*chain_id), call.to, document) == (record.chain(), record.key(), None)
                && call.value.is_zero()
                && call.data.is_empty()
        }
        Decoded::EvmBatch(DecodedBatch {
            carrier,
            chain_id,
            account,
            calls,
            delegate,
            most_fee,
            ..
        }) => {
            (Chain::Evm(*chain_id), *account, Some(*carrier))
                == (record.chain(), record.wallet(), document)
                && calls.is_empty()
                && delegate.is_none()
                && (most_fee.is_zero() || record.payer().is_some())
        }
        Decoded::Svm { .. } => false,
    }
}

/// The most that the bytes can cost in fees, if they make exactly the calls of the step, or of its batch.
fn fee_if_faithful(
    submission: &Submission,
    decoded: &Decoded,
    (step, actions): (usize, &[BuildAction]),
    fresh: &Fresh<Committed>,
) -> Option<Amount> {
    let (wallet, simulated) = (fresh.plan().wallet, fresh.evidence().step(step)?);
    let batch = fresh.evidence().report.batch_of(step);
    let ours = batch.filter(|batch| batch.carriage.kind.is_our_batch());
    if ours.map(|batch| batch.carriage) != fresh.record().batch() {
        return None;
    }
    match (decoded, actions) {
        _ if let Some(batch) = ours => {
            let Decoded::EvmBatch(read) = decoded else { return None };
            let is_faithful =
                is_the_batch(read, batch, fresh) && simulated.gas_limit == Some(read.gas);
            is_faithful.then_some(read.most_fee)
        }
        (Decoded::Evm { chain_id, call, gas, most_fee, .. }, [BuildAction::Evm(staged)]) => {
            let is_faithful = (*chain_id, call.to, call.value, &call.data)
                == (staged.chain_id, staged.to, staged.value, &staged.data)
                && simulated.gas_limit == Some(*gas);
            is_faithful.then_some(*most_fee)
        }
        // A complete transaction has the bytes that were simulated, and so their fee.
        (
            Decoded::Svm { instructions, without_blockhash, .. },
            [BuildAction::Svm(SvmAction::Transaction { transaction: staged, .. })],
        ) => {
            let bytes =
                if staged.preserve_blockhash { &submission.bytes } else { without_blockhash };
            let is_faithful =
                *bytes == staged.unsigned_transaction_base64.0 && staged.calls().eq(instructions);
            let fees = simulated.fees.iter().filter(|fee| fee.account == wallet);
            is_faithful.then(|| fees.map(|fee| fee.amount).sum())
        }
        (Decoded::Svm { payer, instructions, most_fee, .. }, _) => {
            let staged = actions.iter().map(|action| match action {
                BuildAction::Svm(SvmAction::Instruction { instruction, .. }) => Some(instruction),
                _ => None,
            });
            let staged = staged.collect::<Option<Vec<_>>>()?;
            let floors = batch.iter().flat_map(|batch| &batch.floors);
            let floors = Vec::from_iter(floors.flat_map(|floor| floor.instructions(wallet)));
            let (own, last) =
                instructions.split_at_checked(instructions.len().checked_sub(floors.len())?)?;
            let is_faithful = floors.iter().zip(last).all(|(floor, sent)| floor.is_same_call(sent))
                && is_compiled_from(&staged, *payer, own);
            is_faithful.then_some(*most_fee)
        }
        _ => None,
    }
}

fn is_the_batch(read: &DecodedBatch, batch: &Batch, fresh: &Fresh<Committed>) -> bool {
    let plan = fresh.plan();
    (read.carrier, Chain::Evm(read.chain_id), read.account, read.delegate)
        == (batch.carriage.kind, batch.chain, plan.wallet, plan.delegate)
        && (batch.steps(), batch.steps()) == (fresh.steps(), fresh.record().steps())
        && batch.calls(plan).as_ref() == Some(&read.calls)
}

/// Compiling appends the compute settings, and gives an account the most privileges that any instruction asks for.
fn is_compiled_from(
    staged: &[&StagedInstruction],
    payer: Address,
    sent: &[SvmInstruction],
) -> bool {
    let Some((own, added)) = sent.split_at_checked(staged.len()) else { return false };
    let was_asked = |sent: &SvmAccount, has: fn(&SvmAccount) -> bool| {
        let mut asked = staged.iter().flat_map(|staged| &staged.instruction.accounts);
        !has(sent) || sent.pubkey == payer || asked.any(|one| one.pubkey == sent.pubkey && has(one))
    };
    let is_staged = |(staged, sent): (&&StagedInstruction, &SvmInstruction)| {
        staged.payer == payer && staged.instruction.is_same_call(sent)
    };
    staged.iter().zip(own).all(is_staged)
        && added.iter().all(|added| added.program_id == svm::COMPUTE_BUDGET)
        && sent.iter().flat_map(|sent| &sent.accounts).all(|account| {
            was_asked(account, |one| one.is_signer) && was_asked(account, |one| one.is_writable)
        })
}
