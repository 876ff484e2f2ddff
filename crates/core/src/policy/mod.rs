//! Who may sign: decided by the wallet's current policy and by nothing else.

mod budget;
mod change;
mod charges;
mod denial;
mod grant;
mod judge;
mod ledger;
mod messages;
mod needs;
mod quorum;
mod spend;
mod targets;
#[cfg(test)]
mod tests;

use std::cell::LazyCell;

use serde::{Deserialize, Serialize, de::IntoDeserializer};
use utoipa::ToSchema;

pub use budget::{Budget, BudgetKind, ChainAsset, Counts, Limit, Unit};
pub use change::PolicyChange;
pub use charges::{Charge, Charged};
pub use denial::Rule;
pub use grant::{Grant, GrantTerms, Otherwise};
pub use ledger::{Ledger, Mark, Totals};
pub use messages::MessageRule;
pub use needs::Needs;
pub use quorum::Quorum;
pub use spend::{Cost, Spend, fee_cap};
pub use targets::{Target, TargetFunctions};

use charges::Claim;
use denial::Breaches;

use crate::{
    Address, Caller, Chain, ChainName, Code, Family, GrantId, Result, Scope, Timestamp,
    action::{ActionRecord, Execution},
    build::{Broadcaster, Plan},
    evidence::{Carrier, Evidence, step_number},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// The key holder answers each request.
    Manual,
    /// The key holder's own client answers, without a prompt.
    ClientAuto,
    /// Our signer signs what a grant covers.
    Auto,
    /// Nothing is signed.
    Denied,
}

impl std::fmt::Display for Mode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl std::str::FromStr for Mode {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.into_deserializer())
    }
}

impl Mode {
    /// The broadcaster of an action that names none.
    pub fn default_broadcaster(self) -> Broadcaster {
        if self == Self::Auto { Broadcaster::Hosted } else { Broadcaster::Wallet }
    }
}

/// A wallet's policy at one moment.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Policy {
    /// `None` for a wallet that is not linked.
    pub mode: Option<Mode>,
    /// The only chains on which the link holds, for a wallet whose contract vouched for it.
    pub chains: Option<Vec<ChainName>>,
    /// How many people a held Action needs, and so does whatever widens this policy.
    pub approvals: Quorum,
    /// Oldest first.
    pub grants: Vec<Grant>,
}

/// On whose say an Action is signed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "by", rename_all = "snake_case")]
pub enum Authority {
    /// Whoever holds the key answers a request.
    KeyHolder,
    Grant {
        id: GrantId,
    },
    /// Nobody's yet: it broke this rule of a grant that says to ask.
    Held {
        rule: String,
        reason: String,
        /// How many people it needs.
        #[serde(default, skip_serializing_if = "Quorum::is_one")]
        approvals: Quorum,
    },
    /// Enough people approved it after it was held, or the one that is enough asked for it in person.
    Owner,
    /// The wallet is a Safe, and its owners decide there. Our signer only proposes it to them.
    SafeOwners,
}

impl Authority {
    /// Our signer's signature is what moves the funds.
    pub fn is_delegated(&self) -> bool {
        !matches!(self, Self::KeyHolder | Self::SafeOwners)
    }

    /// Our signer may be asked.
    pub fn lets_signer_sign(&self) -> bool {
        matches!(self, Self::Grant { .. } | Self::Owner | Self::SafeOwners)
    }
}

impl From<Mode> for Policy {
    fn from(mode: Mode) -> Self {
        Self { mode: Some(mode), ..Self::default() }
    }
}

/// At a contract's address, another chain may have other code or other owners.
pub fn require_linked(proved_on: Option<&[ChainName]>, plan: &Plan) -> Result<()> {
    let Some(proved_on) = proved_on else { return Ok(()) };
    let is_proved = |chain: Chain| proved_on.iter().any(|proved| chain == (*proved).into());
    let Some(step) = plan.steps().into_iter().find(|step| !is_proved(step.chain)) else {
        return Ok(());
    };
    let cause =
        format!("is a contract wallet that is not linked on {}; link it there too", step.chain);
    Err(Rule::Link.denies(plan.wallet, &cause))
}

/// Whoever holds a venue's signature can submit it, so the signer makes none that the App does not take.
fn require_awaited(plan: &Plan) -> Result<()> {
    let awaited = plan.route.as_ref().map_or(&[][..], |route| &route.awaited_steps);
    for (index, step) in plan.steps().iter().enumerate() {
        let number = step_number(index);
        if step.broadcaster == Broadcaster::Venue && !awaited.contains(&number) {
            let cause = format!(
                "is auto, and the signer hands a signature to nothing but a plugin's awaiting tool, which step {number} lacks"
            );
            return Err(Rule::Venue.denies(plan.wallet, &cause));
        }
    }
    Ok(())
}

/// A Build has one authority, so all of it goes to a Safe's owners or none does.
fn of_key_holders(plan: &Plan, evidence: &Evidence) -> Result<Authority> {
    let is_proposed = |index: &usize| {
        evidence.report.batch_of(*index).is_some_and(|batch| batch.carriage.kind == Carrier::Safe)
    };
    match plan.all_steps().filter(is_proposed).count() {
        0 => Ok(Authority::KeyHolder),
        count if count == plan.all_steps().len() => Ok(Authority::SafeOwners),
        _ => Err(Code::BroadcasterConflict.at(
            "actions",
            "only some of its chains have a Safe service; make a Build for each chain",
        )),
    }
}

impl Policy {
    /// The table of modes and broadcasters. `true` means that our signer would sign, and `false` the key holder.
    pub fn is_for_signer(&self, plan: &Plan) -> Result<bool> {
        let is_auto = self.live_mode(plan.wallet)? == Mode::Auto;
        require_linked(self.chains.as_deref(), plan)?;
        let uses = |broadcaster| plan.steps().iter().any(|step| step.broadcaster == broadcaster);
        let conflict = |cause| Err(Code::BroadcasterConflict.at("broadcaster", cause));
        match is_auto {
            false if plan.chain_family == Family::Evm && uses(Broadcaster::Hosted) => conflict(
                "a wallet that holds its own key sends its own EVM transactions; stage them with the broadcaster \"wallet\"",
            ),
            true if uses(Broadcaster::Wallet) => conflict(
                "an auto wallet's transactions are sent by this server; stage them with the broadcaster \"hosted\"",
            ),
            true => require_awaited(plan).map(|()| true),
            false => Ok(false),
        }
    }

    fn live_mode(&self, wallet: Address) -> Result<Mode> {
        match self.mode {
            None => Err(Rule::Mode.denies(wallet, "is not linked to this account")),
            Some(Mode::Denied) => {
                Err(Rule::Mode.denies(wallet, "is locked: it has the mode \"denied\""))
            }
            Some(mode) => Ok(mode),
        }
    }

    /// Decides a commit. One grant must cover the whole Build.
    pub fn decide(
        &self,
        plan: &Plan,
        evidence: &Evidence,
        caller: &Caller,
        now: Timestamp,
    ) -> Result<Authority> {
        if !self.is_for_signer(plan)? {
            return of_key_holders(plan, evidence);
        }
        // No grant covers this, whoever made its Build.
        if plan.delegate.is_some() {
            caller.require_owner()?;
            let reason = "it changes the wallet's code, which no grant covers".to_owned();
            return Ok(match self.approvals.is_one() {
                true => Authority::Owner,
                false => self.held(Rule::Approvals, reason),
            });
        }
        caller.require(Scope::CustodyDelegate)?;
        let effects =
            LazyCell::new(|| Vec::from_iter(plan.all_steps().map(|index| evidence.effects(index))));
        let label = &|chain, cost: Cost| cost.label(chain, &*effects, &evidence.simulation.fees);
        let (spend, prices) = (&Spend::of_build(plan, evidence), &evidence.report.prices);
        let (claim, proposer) = (Claim { spend, prices, action: None, label }, caller.who());
        let mut denials = vec![];
        for grant in &self.grants {
            let mut broken = Breaches::default();
            grant.check_time(now, &mut broken);
            grant.check_token(Some(&proposer), &mut broken);
            grant.check_effects(plan, evidence, &mut broken);
            grant.check_budgets(&claim, &mut broken);
            if broken.first().is_none() {
                return Ok(Authority::Grant { id: grant.id.clone() });
            }
            let applies = !broken.includes(Rule::ExpiresAt) && !broken.includes(Rule::Tokens);
            denials.push((applies && grant.terms.otherwise == Otherwise::Ask, grant, broken));
        }
        // The grant that came closest says most.
        let closest = denials.into_iter().min_by_key(|(asks, _, broken)| {
            (
                !asks,
                [Rule::ExpiresAt, Rule::Tokens, Rule::Chains]
                    .iter()
                    .any(|rule| broken.includes(*rule)),
                broken.distance(),
            )
        });
        match closest {
            Some((true, _, broken)) => {
                let rule = broken.first().map_or(Rule::Grants, |first| first.rule);
                Ok(self.held(rule, broken.reason("\n")))
            }
            Some((false, grant, broken)) => Err(broken.into_error(&grant.id)),
            None => Err(Rule::Grants.denies(plan.wallet, "is auto and has no grant")),
        }
    }

    fn held(&self, rule: Rule, reason: String) -> Authority {
        Authority::Held { rule: rule.to_string(), reason, approvals: self.approvals }
    }

    /// The grant that an Action runs under, or `None` if owners have the say.
    fn standing(&self, wallet: Address, authority: &Authority) -> Result<Option<&Grant>> {
        match (self.live_mode(wallet)?, authority) {
            (Mode::Auto, Authority::Owner)
            | (Mode::Manual | Mode::ClientAuto, Authority::SafeOwners) => Ok(None),
            (Mode::Auto, Authority::Grant { id }) => {
                self.grants.iter().find(|grant| grant.id == *id).map(Some).ok_or_else(|| {
                    Rule::Grants.denies(wallet, &format!("no longer has the grant {id}"))
                })
            }
            (Mode::Auto, _) => {
                Err(Rule::Grants.denies(wallet, "has no grant or approval for this Action"))
            }
            _ => Err(Rule::Mode.denies(wallet, "is no longer auto")),
        }
    }

    /// Refuses unless the signer may still sign for this Action, and its grant has room for what it reserves.
    pub fn confirm(&self, record: &ActionRecord, now: Timestamp) -> Result<()> {
        let Some(grant) = self.standing(record.wallet(), record.authority())? else {
            let is_approved = *record.authority() == Authority::Owner;
            return if is_approved { self.require_quorum(record) } else { Ok(()) };
        };
        let fees = match record.execution() {
            Execution::Hosted { simulation, .. } => &simulation.fees[..],
            _ => &[],
        };
        let steps = || record.legs().iter().map(|leg| &leg.expected);
        let label = &|chain, cost: Cost| cost.label(chain, steps(), fees);
        let (spend, prices) = (&record.spend(), record.prices());
        let claim = Claim { spend, prices, action: Some(record.id()), label };
        let mut broken = Breaches::default();
        grant.check_time(now, &mut broken);
        grant.check_token(record.proposer(), &mut broken);
        grant.check_budgets(&claim, &mut broken);
        broken.refuse(&grant.id)
    }

    /// A cancellation moves nothing, and is wanted most after a lock or a revocation. So the link is enough.
    pub fn confirm_cancellation(&self, wallet: Address) -> Result<()> {
        if self.mode == Some(Mode::Denied) { Ok(()) } else { self.live_mode(wallet).map(drop) }
    }

    /// Refuses unless the authority that was given at commit still covers what a `fresh` simulation shows.
    pub(crate) fn confirm_effects(
        &self,
        authority: &Authority,
        plan: &Plan,
        fresh: &Evidence,
    ) -> Result<()> {
        let standing = self.standing(plan.wallet, authority)?;
        self.is_for_signer(plan)?;
        let Some(grant) = standing else { return Ok(()) };
        // The grant covered the Build at commit, so the node could see then.
        if let Some(finding) = grant.blind_spot(plan, fresh) {
            return Err(finding.as_outage());
        }
        let mut broken = Breaches::default();
        grant.check_effects(plan, fresh, &mut broken);
        // The Action keeps the prices that it was charged at, and those may be long out of date.
        let (spend, prices) = (&Spend::of_build(plan, fresh), &fresh.report.prices);
        let claim = Claim { spend, prices, action: None, label: &|_, _| Default::default() };
        for budget in grant.terms.budgets.iter().enumerate() {
            grant.check_priced(budget, &claim, &mut broken);
        }
        broken.refuse(&grant.id)
    }
}
