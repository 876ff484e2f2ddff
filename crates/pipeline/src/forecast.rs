//! What a commit would meet, told beforehand. It reserves nothing, and the commit decides anew.

use lockgate_core::{
    Caller, Chain, Result, Timestamp,
    action::{Payment, Repeat},
    build::Build,
    evidence::TokenLabel,
    policy::{Authority, Budget, Grant},
};

use crate::Pipeline;

pub struct Forecast {
    /// The policy's answer, or its refusal.
    pub authority: Result<Authority>,
    pub repeats: Option<Repeat>,
}

/// A budget as it stands.
pub struct Allowance<'a> {
    pub budget: &'a Budget,
    /// Empty while the node does not answer.
    pub label: TokenLabel,
    /// When the oldest and the newest of what was spent leave its window.
    pub returns: Option<[Timestamp; 2]>,
}

impl Pipeline {
    /// `None` for a Build that has not passed simulation.
    pub async fn forecast(&self, caller: &Caller, build: &Build) -> Result<Option<Forecast>> {
        let (plan, now) = (&build.plan, self.now());
        let passed = |evidence: &&_| lockgate_core::stages::require_pass(evidence, "").is_ok();
        let Some(evidence) = build.evidence.as_ref().filter(passed) else { return Ok(None) };
        let policy = self.store.policy(&caller.account, plan.wallet, now).await?;
        let repeats =
            self.store.repeat_among(&caller.account, &Payment::of_build(build), now).await?;
        Ok(Some(Forecast { authority: policy.decide(plan, evidence, caller, now), repeats }))
    }

    /// For one of a wallet's [grants](Self::grants).
    pub async fn allowances<'a>(&self, grant: &'a Grant) -> Result<Vec<Allowance<'a>>> {
        let mut all = vec![];
        for (budget, returns) in grant.terms.budgets.iter().zip(self.budget_returns(grant).await?) {
            all.push(Allowance { budget, label: self.label_of(budget).await, returns });
        }
        Ok(all)
    }

    /// For each budget, when the oldest and the newest of what was spent leave its window.
    pub async fn budget_returns(&self, grant: &Grant) -> Result<Vec<Option<[Timestamp; 2]>>> {
        self.store.budget_returns(grant, self.now()).await
    }

    /// Empty for dollars, and while the node does not answer.
    pub(crate) async fn label_of(&self, budget: &Budget) -> TokenLabel {
        let Some(unit) = budget.unit() else { return TokenLabel::default() };
        let chain = Chain::from(unit.chain);
        async { self.family(chain.family())?.label(chain, unit.asset).await }
            .await
            .unwrap_or_default()
    }
}
