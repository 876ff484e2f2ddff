//! Changes of a wallet's policy, and whether one widens it. Whatever is not plainly as narrow counts as wider.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Budget, BudgetKind, ChainAsset, Counts, GrantTerms, Mode, Otherwise, Policy, Quorum, Target,
};
use crate::{GrantId, Whole, limits};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum PolicyChange {
    Mode {
        mode: Mode,
    },
    Approvals {
        approvals: Quorum,
    },
    CreateGrant {
        terms: Box<GrantTerms>,
    },
    /// `terms` are whole, as they would then be.
    EditGrant {
        grant: GrantId,
        terms: Box<GrantTerms>,
    },
}

impl Policy {
    /// The fields in which the change allows something that the policy does not. With none, one person may make it.
    pub fn widenings(&self, change: &PolicyChange) -> Vec<&'static str> {
        let only = |field, is_wider: bool| Vec::from_iter(is_wider.then_some(field));
        match change {
            PolicyChange::Mode { mode } => only(
                "mode",
                match (self.mode, mode) {
                    (_, Mode::Denied) | (Some(Mode::Auto | Mode::ClientAuto), Mode::Manual) => {
                        false
                    }
                    (before, mode) => before != Some(*mode),
                },
            ),
            PolicyChange::Approvals { approvals } => only("approvals", *approvals < self.approvals),
            PolicyChange::CreateGrant { .. } => vec!["grants"],
            PolicyChange::EditGrant { grant, terms } => {
                let before = self.grants.iter().find(|one| one.id == *grant);
                before.map_or(vec!["grants"], |before| terms.widenings(&before.terms))
            }
        }
    }
}

fn is_within<T: PartialEq>(list: &[T], earlier: &[T]) -> bool {
    list.iter().all(|one| earlier.contains(one))
}

/// For a list that allows everything if it is left out.
fn is_within_any<T: PartialEq>(list: Option<&[T]>, earlier: Option<&[T]>) -> bool {
    earlier.is_none_or(|earlier| list.is_some_and(|list| is_within(list, earlier)))
}

impl GrantTerms {
    fn widenings(&self, earlier: &Self) -> Vec<&'static str> {
        let targets = match (&self.targets, &earlier.targets) {
            (Some(targets), Some(earlier)) => targets.iter().all(|one| one.is_among(earlier)),
            (targets, None) => targets.iter().flatten().all(|one| *one == Target::PLAIN),
            // A list confines the contracts of messages too.
            (None, Some(earlier)) => earlier.contains(&Target::PLAIN) && self.messages.is_empty(),
        };
        // Without the field, a grant still covers no high loss.
        let usual_loss = Whole(limits::HIGH_LOSS_BPS.into());
        let loss = match (self.max_loss_bps, earlier.max_loss_bps) {
            (Some(most), earlier) => most <= earlier.unwrap_or(usual_loss),
            (None, earlier) => earlier.is_none(),
        };
        let as_narrow = [
            ("expiresAt", self.expires_at <= earlier.expires_at),
            ("chains", is_within(&self.chains, &earlier.chains)),
            ("apps", is_within_any(self.apps.as_deref(), earlier.apps.as_deref())),
            ("tokens", is_within_any(self.tokens.as_deref(), earlier.tokens.as_deref())),
            ("targets", targets),
            (
                "recipients",
                is_within_any(self.recipients.as_deref(), earlier.recipients.as_deref()),
            ),
            ("spenders", is_within(&self.spenders, &earlier.spenders)),
            ("budgets", self.keeps_budgets_of(earlier)),
            ("messages", is_within(&self.messages, &earlier.messages)),
            ("maxToleranceBps", self.max_tolerance_bps() <= earlier.max_tolerance_bps()),
            ("maxLossBps", loss),
            ("enforced", self.enforced || !earlier.enforced),
            (
                "otherwise",
                self.otherwise == Otherwise::Refuse || earlier.otherwise == Otherwise::Ask,
            ),
        ];
        as_narrow.into_iter().filter(|(_, holds)| !holds).map(|(field, _)| field).collect()
    }

    /// Nothing new may leave or be borrowed, and each earlier limit on what still may has one as strict.
    fn keeps_budgets_of(&self, earlier: &Self) -> bool {
        let (spendable, before) = (self.spendable(), earlier.spendable());
        let debts = |terms: &Self| {
            let debts = terms.budgets.iter().filter_map(|budget| match budget.counts {
                Counts::Asset(own, BudgetKind::Debt) => Some(own),
                _ => None,
            });
            Vec::from_iter(debts)
        };
        let (owed, owed_before) = (debts(self), debts(earlier));
        let still_binds = |budget: &&Budget| match budget.counts {
            // A market's budget and its asset's can both count one loan.
            Counts::Asset(own, BudgetKind::Debt) => owed.iter().any(|one| one.chain == own.chain),
            _ => budget.assets().iter().any(|one| spendable.contains(one)),
        };
        let is_kept = |old: &Budget| {
            let heirs = || self.budgets.iter().filter(|new| new.counts.includes(&old.counts));
            let at_most = |new: Option<_>, old| new.is_some_and(|new| new <= old);
            old.per_commit.is_none_or(|most| heirs().any(|new| at_most(new.per_commit, most)))
                && old.per_window.is_none_or(|most| {
                    heirs().any(|new| {
                        at_most(new.per_window, most) && new.window_seconds >= old.window_seconds
                    })
                })
        };
        is_within(&spendable, &before)
            && is_within(&owed, &owed_before)
            && earlier.budgets.iter().filter(still_binds).all(is_kept)
    }

    /// Makes each budget of dollars go on counting what these terms drop from it. Dropping what was spent would
    /// otherwise give its dollars back.
    pub fn remember_assets_of(&mut self, earlier: &[Budget]) {
        let spendable = self.spendable();
        for budget in &mut self.budgets {
            let Counts::Dollars { assets, former } = &mut budget.counts else { continue };
            former.clear();
            let related = earlier.iter().filter(|old| {
                old.unit().is_none() && old.assets().iter().any(|one| assets.contains(one))
            });
            for one in related.flat_map(|old| old.counts.in_dollars()) {
                if !spendable.contains(one) && !former.contains(one) {
                    former.push(*one);
                }
            }
        }
    }
}

impl Counts {
    /// Whether it counts every charge that the other does.
    fn includes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Dollars { .. }, Self::Dollars { .. }) => {
                other.in_dollars().all(|one| self.in_dollars().any(|own| own == one))
            }
            _ => self == other,
        }
    }

    /// The assets whose dollars it counts.
    pub fn in_dollars(&self) -> impl Iterator<Item = &ChainAsset> {
        let lists = if let Self::Dollars { assets, former } = self {
            [&assets[..], former]
        } else {
            [&[][..]; 2]
        };
        lists.into_iter().flatten()
    }
}
