//! An Action as it is stored. It changes only by a [`Transition`](super::Transition), and callers see its [projection](ActionRecord::action).

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{
    ActionState, Continuation, Decision, Funds, Held, Leg, LegCall, Outcome, Repeat, RouteState,
    SignedOutput,
};
use crate::{
    ActionId, Address, Amount, Awaited, Chain, Digest, Timestamp, TokenId, Who,
    build::{Broadcaster, Step},
    evidence::{Carriage, Carrier, Effects, Evidence, Simulation},
    family::Watch,
    limits,
    policy::{self, Authority},
    price::Prices,
    reference::References,
    stages::Authorised,
    submission::Place,
};

/// A change of its shape needs a new number, and a step in [`upgrade`](super::upgrade).
pub const FORMAT: u8 = 3;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ActionRecord {
    pub(super) format: u8,
    pub(super) terms: Terms,
    pub(super) execution: Execution,
    pub(super) legs: Vec<Leg>,
    /// `None` until it is released.
    pub(super) baseline: Option<Baseline>,
    pub(super) expires_at: Timestamp,
    pub(super) halts: Halts,
    /// What kept our signer from it last, where its legs do not show that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) awaited: Option<Awaited>,
    /// What the mined legs did, read while the node still had the state.
    pub(super) blocks: Vec<MeasuredBlock>,
    /// The net effects of the mined legs, once they are final.
    pub(super) actual: Option<Actual>,
    /// What callers were last told. A later release tells the same, whatever it would now make of the legs.
    pub(super) revision: u64,
    pub(super) state: ActionState,
    pub(super) outcome: Option<Outcome>,
    /// The token that committed it, or whoever later approved or ended it.
    pub(super) actor: TokenId,
    /// An approval is of the whole Build, so each later Action gets those of the one before it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) decisions: Vec<Decision>,
    /// What it is charged and booked at: each asset's highest, from the commit to the last signature.
    #[serde(default, skip_serializing_if = "Prices::is_empty")]
    pub(super) prices: Prices,
    /// On a Build's last Action, until its sealed route has run.
    pub(super) route: Option<RouteState>,
    pub(super) continuation: Option<Continuation>,
}

/// What the commit fixed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Terms {
    pub id: ActionId,
    pub digest: Digest,
    pub wallet: Address,
    pub chain: Chain,
    pub first_step: usize,
    pub tolerance_bps: u16,
    pub needs_finalized: bool,
    pub created_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposer: Option<Who>,
    #[serde(default, skip_serializing_if = "References::is_empty")]
    pub references: References,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeats: Option<Repeat>,
    /// Set where we send its steps as one. The first leg then has the versions and the fee, and every leg the sightings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch: Option<Carriage>,
    /// It upgrades the wallet, or undoes that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub changes_delegate: bool,
}

/// Who signs and who sends.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Execution {
    /// The key holder does both, and reports each transaction.
    WalletSends { simulation: Simulation },
    /// The key holder signs. We send the transactions if they are `hosted`, and otherwise a venue gets the outputs.
    WalletSigns { is_hosted: bool, outputs: Vec<SignedOutput>, send_failure: Option<String> },
    /// Our signer signs one leg after another, and we send them.
    Hosted {
        authority: Authority,
        simulation: Simulation,
        signer_failure: Option<String>,
        send_failure: Option<String>,
    },
    /// Our signer signs every leg at once. The outputs go to a plugin's awaiting tool, and to no caller.
    Venue { authority: Authority, signer_failure: Option<String>, withheld: Vec<SignedOutput> },
}

/// What has cut it short, apart from the chain. Each holds its reason, and one can follow another.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Halts {
    pub rejected: Option<String>,
    /// Whoever said no to a leg cannot know that it was not sent.
    #[serde(default)]
    pub is_decline_in_doubt: bool,
    /// It was ended with no leg to tell: before its release, or unsigned for a venue.
    pub abandoned: Option<String>,
    /// Nothing more of it may be signed or offered, as its token was revoked, its wallet locked or its owner said so.
    pub withdrawn: Option<String>,
    /// The owner has cancelled it or given up on it. This token was its actor until then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub taken_from: Option<TokenId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub given_up_at: Option<Timestamp>,
    /// It came back with a backup, so more may have happened than it knows.
    pub is_restored: bool,
}

/// Where the chain stood when a request was released.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Baseline {
    /// The head's number or slot.
    pub block: u64,
    /// The first that the answer can take, on chains that have places.
    pub place: Option<Place>,
    /// Transactions that existed already, though their block or place would not tell.
    pub earlier_ids: Vec<String>,
    /// The wallet's coin, on chains that have no places. Every transaction whose fee it pays changes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub balance: Option<Amount>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Actual {
    Measured(Effects),
    Unverifiable,
}

/// What some of an Action's transactions did: those of one block, where nodes soon forget.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MeasuredBlock {
    pub hash: String,
    pub transactions: Vec<String>,
    pub actual: Actual,
    /// It was measured whole, with others' transactions in it. What they paid the wallet may hide what left it.
    pub is_shared: bool,
}

/// An Action's calls, as they are put before whoever signs.
pub struct Offer {
    pub calls: Vec<LegCall>,
    /// `None` leaves the Action queued.
    pub baseline: Option<Baseline>,
    /// How long there is to sign, unless the Action is held.
    pub seconds: u64,
}

impl Actual {
    pub fn measured(&self) -> Option<&Effects> {
        if let Self::Measured(effects) = self { Some(effects) } else { None }
    }
}

impl ActionRecord {
    /// A new Action for one of the Build's step groups.
    pub fn new(
        authorised: &Authorised,
        (steps, step): (Range<usize>, Step),
        offer: Offer,
        now: Timestamp,
    ) -> Self {
        let (build, authority) = (authorised.build(), authorised.authority().clone());
        let (plan, simulation) = (&build.plan, || authorised.fresh().simulation_of(&steps));
        let (signer_failure, send_failure) = (None, None);
        let execution = match (authority, step.broadcaster) {
            (Authority::KeyHolder, Broadcaster::Wallet) => {
                Execution::WalletSends { simulation: simulation() }
            }
            (Authority::KeyHolder, broadcaster) => {
                let is_hosted = broadcaster == Broadcaster::Hosted;
                Execution::WalletSigns { is_hosted, outputs: vec![], send_failure }
            }
            (authority @ Authority::SafeOwners, _) | (authority, Broadcaster::Hosted) => {
                let simulation = simulation();
                Execution::Hosted { authority, simulation, signer_failure, send_failure }
            }
            (authority, _) => Execution::Venue { authority, signer_failure, withheld: vec![] },
        };
        let batch = authorised.fresh().report.carriage_of(steps.start);
        let leg = |(index, call)| {
            let reviewed = build.evidence.as_ref().map(|reviewed| reviewed.effects(index));
            Leg::new(call, reviewed.unwrap_or_default())
        };
        let is_last = steps.end == plan.all_steps().end;
        let mut record = Self {
            format: FORMAT,
            terms: Terms {
                // The time comes first, so that the store adds to the end of its index of ids.
                id: format!("act_{:08x}{:024x}", now.0 as u32, rand::random::<u128>() >> 32).into(),
                digest: build.digest.clone(),
                wallet: plan.wallet,
                chain: step.chain,
                first_step: steps.start,
                tolerance_bps: plan.tolerance_bps,
                needs_finalized: plan.needs_finalized(&steps),
                created_at: now,
                proposer: Some(authorised.proposer().clone()),
                references: plan.references.clone(),
                repeats: None,
                batch,
                changes_delegate: plan.delegate.is_some(),
            },
            execution,
            legs: steps.zip(offer.calls).map(leg).collect(),
            baseline: offer.baseline,
            expires_at: now,
            halts: Halts::default(),
            awaited: None,
            blocks: vec![],
            actual: None,
            revision: 1,
            state: ActionState::Pending,
            outcome: None,
            actor: authorised.proposer().token.clone(),
            decisions: vec![],
            prices: Prices::default(),
            route: (plan.route.is_some() && is_last).then_some(RouteState::Waiting),
            continuation: None,
        };
        record.expect_from(0, authorised.fresh());
        record.cap_fees(authorised.fresh());
        record.start_waiting(offer.seconds, now);
        record
    }

    pub(super) fn cap_fees(&mut self, fresh: &Evidence) {
        let payer = self.payer();
        for (step, leg) in self.steps().zip(&mut self.legs) {
            leg.fee_cap = payer.map_or(Amount::ZERO, |payer| policy::fee_cap(payer, fresh, step));
        }
    }

    /// Takes the legs' effects and fees from `first` on out of a later simulation, and keeps what was reviewed.
    pub(super) fn expect_from(&mut self, first: usize, fresh: &Evidence) {
        self.prices.raise_to(&fresh.report.prices);
        for (step, leg) in self.steps().zip(&mut self.legs).skip(first) {
            let earlier = std::mem::replace(&mut leg.expected, fresh.effects(step));
            leg.reviewed = leg.reviewed.take().or(Some(earlier)).filter(|one| *one != leg.expected);
            leg.expected_fee = fresh.fee_of(step);
        }
    }

    pub(super) fn start_waiting(&mut self, seconds: u64, now: Timestamp) {
        self.expires_at = now + if self.held().is_some() { limits::HELD_SECONDS } else { seconds };
    }

    pub fn id(&self) -> &ActionId {
        &self.terms.id
    }

    pub fn digest(&self) -> &Digest {
        &self.terms.digest
    }

    pub fn wallet(&self) -> Address {
        self.terms.wallet
    }

    pub fn chain(&self) -> Chain {
        self.terms.chain
    }

    pub fn batch(&self) -> Option<Carriage> {
        self.terms.batch
    }

    /// Its kind, where what is signed is typed data for a service, and no transaction.
    pub fn document(&self) -> Option<Carrier> {
        self.batch()
            .map(|batch| batch.kind)
            .filter(|kind| matches!(kind, Carrier::Erc4337 | Carrier::Safe))
    }

    /// Whose signature it takes.
    pub fn key(&self) -> Address {
        self.batch().map_or(self.wallet(), |batch| batch.key)
    }

    /// Whose fees its legs' caps limit. `None` where a paymaster pays, or whoever executes it.
    pub fn payer(&self) -> Option<Address> {
        self.batch().map_or(Some(self.wallet()), |batch| batch.payer)
    }

    /// The legs that are each signed for themselves: of a batch, only the first.
    pub fn submitted_legs(&self) -> &[Leg] {
        let count = self.batch().map_or(self.legs.len(), |_| 1);
        self.legs.get(..count).unwrap_or_default()
    }

    pub fn references(&self) -> &References {
        &self.terms.references
    }

    /// `None` while it is open.
    pub fn ended_with(&self) -> Option<Funds> {
        let told = self.outcome.as_ref().and_then(|outcome| outcome.funds);
        (!self.state.is_open()).then(|| told.unwrap_or(Funds::Unknown))
    }

    /// Which of the Build's steps it carries.
    pub fn steps(&self) -> Range<usize> {
        self.terms.first_step..self.terms.first_step + self.legs.len()
    }

    /// Its first legs, as far as its wallet has reported on them.
    pub fn reported_legs(&self) -> impl Iterator<Item = &Leg> {
        self.legs.iter().take_while(|leg| leg.report.is_some())
    }

    /// The steps of the legs after those.
    pub fn unreported_steps(&self) -> Range<usize> {
        self.steps().start + self.reported_legs().count()..self.steps().end
    }

    pub fn legs(&self) -> &[Leg] {
        &self.legs
    }

    pub fn execution(&self) -> &Execution {
        &self.execution
    }

    pub fn state(&self) -> ActionState {
        self.state
    }

    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn expires_at(&self) -> Timestamp {
        self.expires_at
    }

    pub fn actor(&self) -> &TokenId {
        &self.actor
    }

    pub fn prices(&self) -> &Prices {
        &self.prices
    }

    pub fn blocks(&self) -> &[MeasuredBlock] {
        &self.blocks
    }

    pub fn authority(&self) -> &Authority {
        match &self.execution {
            Execution::WalletSends { .. } | Execution::WalletSigns { .. } => &Authority::KeyHolder,
            Execution::Hosted { authority, .. } | Execution::Venue { authority, .. } => authority,
        }
    }

    pub fn is_for_key_holder(&self) -> bool {
        *self.authority() == Authority::KeyHolder
    }

    pub fn is_sent_by_us(&self) -> bool {
        matches!(
            self.execution,
            Execution::Hosted { .. } | Execution::WalletSigns { is_hosted: true, .. }
        )
    }

    /// It waits for an earlier Action of its Build.
    pub fn is_queued(&self) -> bool {
        self.baseline.is_none() && self.state.is_open()
    }

    /// Why nothing more of it may be signed, if so.
    pub fn withdrawal(&self) -> Option<&str> {
        self.halts.withdrawn.as_deref()
    }

    pub fn is_withdrawn(&self) -> bool {
        self.withdrawal().is_some()
    }

    /// Why it waits for the owner, if it does.
    pub fn held(&self) -> Option<Held> {
        let Authority::Held { rule, reason, approvals } = self.authority() else { return None };
        let is_shown = self.state.is_open() && !self.is_queued();
        is_shown.then(|| Held { rule: rule.clone(), reason: reason.clone(), approvals: *approvals })
    }

    /// `None` until it is released.
    pub fn watch(&self) -> Option<Watch<'_>> {
        let Terms { wallet, chain, first_step, tolerance_bps, needs_finalized, created_at, .. } =
            self.terms;
        Some(Watch {
            action: self.id(),
            chain,
            wallet,
            created_at,
            baseline: self.baseline.as_ref()?,
            legs: &self.legs,
            first_step,
            tolerance_bps,
            needs_finalized,
            is_sent_by_us: self.is_sent_by_us(),
        })
    }
}
