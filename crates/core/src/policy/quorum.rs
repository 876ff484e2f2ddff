//! How many people must agree: to a held Action, and to whatever widens a wallet's policy.

use std::collections::BTreeSet;

use super::{Policy, Rule};
use crate::{Address, Caller, Error, Person, Result, Scope, Who, action::ActionRecord, limits};

/// A number of different people, from 1.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    serde::Serialize,
    serde::Deserialize,
    utoipa::ToSchema,
)]
#[serde(try_from = "crate::Whole")]
pub struct Quorum(u8);

impl Default for Quorum {
    fn default() -> Self {
        Self::ONE
    }
}

impl TryFrom<crate::Whole> for Quorum {
    type Error = String;

    fn try_from(crate::Whole(people): crate::Whole) -> Result<Self, String> {
        let people = u8::try_from(people).ok().filter(|n| (1..=limits::APPROVALS).contains(n));
        people.map(Self).ok_or_else(|| format!("must be 1 to {}", limits::APPROVALS))
    }
}

impl std::str::FromStr for Quorum {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        crate::Whole(typed.trim().parse().unwrap_or(0)).try_into()
    }
}

impl std::fmt::Display for Quorum {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl Quorum {
    pub const ONE: Self = Self(1);

    pub fn is_one(&self) -> bool {
        *self == Self::ONE
    }

    pub fn people(self) -> usize {
        self.0.into()
    }

    /// Where one is enough, it need not be known who that is.
    pub fn is_met_by<'a>(self, agreed: impl IntoIterator<Item = &'a Who>) -> bool {
        let people = BTreeSet::from_iter(agreed.into_iter().map(Who::person_id));
        match self.is_one() {
            true => !people.is_empty(),
            false => people.into_iter().flatten().count() >= self.people(),
        }
    }

    /// Refuses a caller whose word cannot be told from another's.
    pub fn require_person(self, wallet: Address, who: &Who) -> Result<()> {
        if self.is_one() || who.person.is_some() {
            return Ok(());
        }
        let cause = format!(
            "needs {self} different people, and a sign-in link does not say who you are; sign in with your own token"
        );
        Err(Rule::Approvals.denies(wallet, &cause))
    }

    /// For a person whose word has been counted, and was not enough.
    pub fn repeated(self, wallet: Address) -> Error {
        let cause =
            format!("needs {self} different people, and you are one of those who have approved");
        Rule::Approvals.denies(wallet, &cause)
    }
}

impl Policy {
    /// Refuses a caller who may not approve a held Action. Returns whether their word is the last that it needs.
    /// Only those who are still `able` count: someone whose token has ended may be back with another.
    pub fn admit_approval(
        &self,
        record: &ActionRecord,
        caller: &Caller,
        able: &[Person],
    ) -> Result<bool> {
        let (needed, wallet, who) = (self.approvals, record.wallet(), caller.who());
        needed.require_person(wallet, &who)?;
        // Such an owner could as well write a grant that covers it.
        let decides_alone = needed.is_one() && caller.scopes.contains(&Scope::WalletAdmin);
        let objection = match record.proposer() {
            _ if decides_alone => None,
            None => Some(
                "needs approvers other than the proposer, whom an earlier release did not record; propose it again",
            ),
            Some(proposer) if proposer.is_same_person(&who) => Some(
                "needs approvers other than the proposer, and your token is of the same person as the one that proposed this",
            ),
            Some(_) => None,
        };
        if let Some(cause) = objection {
            return Err(Rule::Approvals.denies(wallet, cause));
        }
        let standing = self.approvers_of(record).filter(|earlier| earlier.is_among(able));
        let is_last = needed.is_met_by(standing.chain([&who]));
        match record.approvers().any(|earlier| earlier.is_same_person(&who)) && !is_last {
            true => Err(needed.repeated(wallet)),
            false => Ok(is_last),
        }
    }

    /// Those whose approval counts now. The number may have risen since one of them approved their own.
    fn approvers_of<'a>(&self, record: &'a ActionRecord) -> impl Iterator<Item = &'a Who> {
        let needs_others = !self.approvals.is_one();
        record.approvers().filter(move |approver| {
            !needs_others || record.proposer().is_some_and(|one| !one.is_same_person(approver))
        })
    }

    /// For an Action that runs on its owners' word. A higher number holds at once, for whatever is not signed.
    pub(super) fn require_quorum(&self, record: &ActionRecord) -> Result<()> {
        if self.approvals.is_one() || self.approvals.is_met_by(self.approvers_of(record)) {
            return Ok(());
        }
        let cause = format!("now needs {} approvals, and this has fewer", self.approvals);
        Err(Rule::Approvals.denies(record.wallet(), &cause))
    }
}
