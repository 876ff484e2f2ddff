//! An Action with everything needed to check it later. Each change makes a new record.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{
    Action, ActionResult, ActionState, LegReport, Outcome, Request, RouteState, Seen, Sighting,
    SignedOutput,
};
use crate::{
    Amount, Chain, Timestamp,
    build::{Broadcaster, Step},
    evidence::{Effects, Evidence},
    limits,
    policy::{self, Authority},
    signing::Signed,
    stages::Authorised,
    svm::SvmTransaction,
};

/// This is stored: a later release must still read it, so a new field needs a default.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ActionRecord {
    pub action: Action,
    pub authority: Authority,
    /// The id of the token that committed it, or that later approved or rejected it.
    pub token: String,
    /// We send its transactions, whoever signs them.
    pub is_hosted: bool,
    /// The most that each leg may cost in fees when our signer signs it.
    pub fee_caps: Vec<Amount>,
    pub chain: Chain,
    /// Which of the Build's steps it carries.
    pub steps: Range<usize>,
    pub tolerance_bps: u16,
    /// The effects of each step in its latest simulation.
    pub expected: Vec<Effects>,
    /// The same as they were reviewed, where that differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reviewed: Option<Vec<Effects>>,
    /// The simulated fees of each step, added up.
    pub expected_fees: Vec<Amount>,
    /// The transactions behind a request to sign them.
    pub to_sign: Vec<SvmTransaction>,
    /// The caller asked for more than the server's own commitment.
    pub needs_finalized: bool,
    /// `None` until it is released.
    pub baseline: Option<Baseline>,
    /// Empty for a request to sign.
    pub legs: Vec<Leg>,
    /// What the mined legs did, read while the node still had the state.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<MeasuredBlock>,
    /// The net effects of the mined legs, once they are final.
    pub actual: Option<Actual>,
    /// Why it was ended with no leg to tell: before its release, or unsigned for a venue.
    pub abandoned: Option<String>,
    /// Why nothing more of it may be signed or offered, such as that its token was revoked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withdrawn: Option<String>,
    /// On a Build's last Action, until its sealed route has run.
    pub route: Option<RouteState>,
    /// What our signer signed for a venue. It goes to the awaiting tool and to no caller.
    pub withheld: Vec<SignedOutput>,
}

/// Where the chain stood when a request was released.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Baseline {
    /// The head's number or slot.
    pub block: u64,
    /// The lowest nonce that the answer can have, on chains that have nonces.
    pub nonce: Option<u64>,
    /// Transactions that existed already, though their block or nonce would not tell.
    pub earlier_ids: Vec<String>,
    /// The wallet's coin, on chains that have no nonces. Every transaction whose fee it pays changes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub balance: Option<Amount>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Leg {
    /// The wallet's latest word on it.
    pub report: Option<LegReport>,
    /// Every transaction id reported for it, with what the chain last showed.
    pub sightings: Vec<Sighting>,
    /// The transactions that we send for it, oldest first. They share one nonce.
    pub signed: Vec<Signed>,
    /// The ids of earlier ones, whose nonce went to someone else's transaction.
    pub displaced: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Actual {
    Measured(Effects),
    Unverifiable,
}

/// What some of an Action's transactions did in one block.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MeasuredBlock {
    pub hash: String,
    pub transactions: Vec<String>,
    pub actual: Actual,
    /// It was measured whole, with others' transactions in it. What they paid the wallet may hide what left it.
    pub is_shared: bool,
}

impl MeasuredBlock {
    /// `None` if any of them could not be measured.
    pub fn net(blocks: &[Self]) -> Option<Effects> {
        let parts = blocks.iter().map(|block| match &block.actual {
            Actual::Measured(effects) => Some(effects),
            Actual::Unverifiable => None,
        });
        parts.collect::<Option<Vec<_>>>().map(Effects::net)
    }
}

impl Leg {
    /// The sighting that says most about the leg.
    pub fn best(&self) -> Option<&Sighting> {
        self.sightings.iter().max_by_key(|sighting| sighting.seen.weight())
    }
}

impl ActionRecord {
    /// A new Action for one of the Build's step groups. Without a baseline it is queued.
    pub fn new(
        authorised: &Authorised,
        (steps, step): (Range<usize>, Step),
        request: Request,
        baseline: Option<Baseline>,
        now: Timestamp,
    ) -> Self {
        let build = authorised.build();
        let action = Action {
            // The time comes first, so that the store adds to the end of its index of ids.
            id: format!("act_{:08x}{:024x}", now as u32, rand::random::<u128>() >> 32),
            revision: 1,
            state: ActionState::Pending,
            request: request.clone(),
            result: None,
            created_at: now,
            expires_at: now,
            digest: build.digest.clone(),
            wallet: build.plan.wallet,
            review_url: None,
            queued: true,
            held: None,
            signer_failure: None,
            send_failure: None,
            outcome: None,
            continuing: false,
            continuation: None,
        };
        let (chain, tolerance_bps) = (step.chain, build.plan.tolerance_bps);
        let mut record = Self {
            action,
            authority: authorised.authority().clone(),
            token: authorised.token().to_owned(),
            is_hosted: step.broadcaster == Broadcaster::Hosted,
            fee_caps: vec![],
            chain,
            needs_finalized: build.plan.needs_finalized(&steps),
            route: (build.plan.route.is_some() && steps.end == build.plan.all_steps().end)
                .then_some(RouteState::Waiting),
            withheld: vec![],
            expected: (build.evidence.iter())
                .flat_map(|reviewed| steps.clone().map(|index| reviewed.effects(index)))
                .collect(),
            reviewed: None,
            steps,
            tolerance_bps,
            expected_fees: vec![],
            to_sign: vec![],
            baseline: None,
            legs: vec![],
            blocks: vec![],
            actual: None,
            abandoned: None,
            withdrawn: None,
        };
        record.offer(request, authorised.fresh(), baseline, now);
        record
    }

    fn offer(
        &mut self,
        mut request: Request,
        evidence: &Evidence,
        baseline: Option<Baseline>,
        now: Timestamp,
    ) {
        if let Request::Sign(sign) = &mut request {
            sign.request_id.clone_from(&self.action.id);
        }
        if let Request::ExecuteSvm { transactions, .. } = &request
            && (self.authority == Authority::KeyHolder || !self.is_hosted)
            && transactions.iter().any(|transaction| transaction.broadcaster != Broadcaster::Wallet)
        {
            self.to_sign.clone_from(transactions);
            request = Request::to_sign(&self.action.id, self.action.wallet, transactions)
                .unwrap_or(request);
        }
        self.legs = vec![Leg::default(); request.leg_count()];
        self.expected_fees = self.steps.clone().map(|index| evidence.fee_of(index)).collect();
        // A grant reserved the caps of the commit, so those stay.
        if self.fee_caps.is_empty() || self.authority == Authority::Owner {
            self.fee_caps = self
                .steps
                .clone()
                .map(|index| policy::fee_cap(self.action.wallet, evidence, index))
                .collect();
        }
        self.action.held = match &self.authority {
            Authority::Held { rule, reason } if baseline.is_some() => {
                Some(super::Held { rule: rule.clone(), reason: reason.clone() })
            }
            _ => None,
        };
        self.expect_from(0, evidence);
        self.action.queued = baseline.is_none();
        self.baseline = baseline;
        self.action.request = request;
        self.action.expires_at = now + limits::ACTION_SECONDS;
    }

    /// Takes the effects of its steps from `first` on out of a later simulation, and keeps what was reviewed.
    pub(super) fn expect_from(&mut self, first: usize, fresh: &Evidence) {
        let reviewed = self.reviewed.take().unwrap_or_else(|| self.expected.clone());
        for (index, expected) in self.steps.clone().zip(&mut self.expected).skip(first) {
            *expected = fresh.effects(index);
        }
        self.reviewed = Some(reviewed).filter(|reviewed| *reviewed != self.expected);
    }

    /// Its Solana transactions, whether the wallet is to send them or only to sign.
    pub fn svm_transactions(&self) -> &[SvmTransaction] {
        match &self.action.request {
            Request::ExecuteSvm { transactions, .. } => transactions,
            _ => &self.to_sign,
        }
    }

    /// The record with the same transactions under other blockhashes.
    pub fn with_svm_transactions(&self, renewed: Vec<SvmTransaction>) -> Self {
        let mut next = self.clone();
        match &mut next.action.request {
            Request::ExecuteSvm { transactions, .. } => *transactions = renewed,
            request => {
                *request = Request::to_sign(&self.action.id, self.action.wallet, &renewed)
                    .unwrap_or_else(|| request.clone());
                next.to_sign = renewed;
            }
        }
        next
    }

    /// Releases a queued Action, with a request made from a fresh simulation.
    pub fn released(
        &self,
        request: Request,
        fresh: &Evidence,
        baseline: Baseline,
        now: Timestamp,
    ) -> Self {
        let mut next = self.clone();
        next.offer(request, fresh, Some(baseline), now);
        next.revised_from(self)
    }

    /// Ends an Action that will never be released, or never be signed for its venue.
    pub fn abandoned(&self, reason: String) -> Self {
        let mut next = self.clone();
        next.action.state = ActionState::Failed;
        next.action.queued = false;
        next.action.held = None;
        next.action.outcome = Some(Outcome { reason: Some(reason.clone()), ..Outcome::default() });
        next.abandoned = Some(reason);
        next.revised_from(self)
    }

    /// Gives this record the revision that follows `stored`, or keeps that one if callers would see no change.
    /// Call it last, once, before saving.
    pub fn revised_from(mut self, stored: &Self) -> Self {
        self.action.continuing = self.due_route().is_some();
        self.action.revision = stored.action.revision;
        if self.action != stored.action {
            self.action.revision += 1;
        }
        self
    }

    /// What the caller can do now: the request without any leg that was already reported.
    pub fn open_request(&self, now: Timestamp) -> Option<Request> {
        let action = &self.action;
        let waiting = |index: usize| self.legs[index].report.is_none();
        let is_open = action.state.is_open()
            && !action.queued
            && self.withdrawn.is_none()
            && now < action.expires_at
            && self.authority == Authority::KeyHolder;
        // Once a leg has overtaken another, the Action can only fail.
        let is_in_order = (0..self.legs.len()).map(waiting).is_sorted();
        let wanted = self.legs.is_empty()
            || ((0..self.legs.len()).any(waiting)
                && is_in_order
                && !self.legs.iter().any(Leg::has_gone_wrong));
        (is_open && wanted).then(|| action.request.with_legs(waiting))
    }

    /// Whether any reported transaction still has to be followed on chain.
    pub fn is_in_flight(&self) -> bool {
        self.legs.iter().any(Leg::is_in_flight)
    }

    /// The transactions that the chain showed to carry a leg. No other Action of this wallet may claim them.
    pub fn claimed_ids(&self) -> Vec<&str> {
        let carries = |sighting: &&Sighting| {
            matches!(sighting.seen, Seen::Pending | Seen::Included(_) | Seen::Unverified(_))
        };
        let mut ids: Vec<_> = self
            .legs
            .iter()
            .flat_map(|leg| &leg.sightings)
            .filter(carries)
            .map(Sighting::current_id)
            .collect();
        ids.extend(self.legs.iter().flat_map(|leg| &leg.signed).map(|signed| signed.id.as_str()));
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    pub(super) fn is_signed(&self) -> bool {
        matches!(self.action.result, Some(ActionResult::Signed { .. }))
            || !self.withheld.is_empty()
            || self.legs.iter().any(|leg| !leg.sightings.is_empty())
    }
}
