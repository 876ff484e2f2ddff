//! Whether one grant covers a Build. It is judged on simulated effects, never on what the caller says.

use serde::Serialize;

use super::{Charge, Grant, Spend};
use crate::{
    Address, Amount, Asset, Chain, ChainName, Code, Error, Timestamp,
    build::{BuildAction, Plan},
    evidence::{Effects, Evidence, Finding, FindingCode, Severity},
};

/// The rule that a Build breaks.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Denial {
    pub grant: String,
    /// The grant's own field, such as `recipients` or `budgets[0].perWindow`, or `findings`.
    pub rule: String,
    #[serde(skip)]
    pub message: String,
    #[serde(flatten)]
    pub budget: Option<Shortfall>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Shortfall {
    pub asset: Asset,
    pub needed: Amount,
    pub left: Amount,
}

impl From<Box<Denial>> for Error {
    fn from(denial: Box<Denial>) -> Self {
        let message = format!(
            "the rule {} of the grant {} refuses it: {}",
            denial.rule, denial.grant, denial.message
        );
        Code::PolicyDenied.because(message).with_details(serde_json::json!(denial))
    }
}

pub type Verdict = Result<(), Box<Denial>>;

impl Grant {
    pub(super) fn deny(&self, rule: &str, message: String) -> Verdict {
        Err(Box::new(Denial {
            grant: self.id.clone(),
            rule: rule.to_owned(),
            message,
            budget: None,
        }))
    }

    pub(super) fn check_time(&self, now: Timestamp) -> Verdict {
        if now >= self.terms.expires_at.0 {
            return self.deny("expiresAt", format!("it expired at {}", self.terms.expires_at.0));
        }
        Ok(())
    }

    /// With an unknown fee or an untraced step, nothing bounds what could be lost. A plain step on an asset that the
    /// owner has named in a budget needs no trace.
    pub(super) fn blind_spot<'a>(
        &self,
        plan: &Plan,
        evidence: &'a Evidence,
    ) -> Option<&'a Finding> {
        let is_plain = |step: u32| {
            let Some(BuildAction::Evm(call)) = plan.actions.get(step as usize - 1) else {
                return false;
            };
            let (chain, budgets) = (Chain::Evm(call.chain_id), &self.terms.budgets);
            call.plain_asset()
                .is_some_and(|asset| budgets.iter().any(|one| one.covers(chain, asset)))
        };
        evidence.report.findings.iter().find(|finding| {
            finding.code.is_blindness()
                && !(finding.code == FindingCode::Untraced && finding.step.is_some_and(is_plain))
        })
    }

    /// Every rule but the budgets, for the steps that `evidence` covers.
    pub(super) fn check_effects(&self, plan: &Plan, evidence: &Evidence) -> Verdict {
        let (terms, report) = (&self.terms, &evidence.report);
        let lacks = |list: &Option<Vec<Address>>, address| {
            list.as_ref().is_some_and(|list| !list.contains(&address))
        };
        if let Some(step) =
            plan.steps().iter().find(|step| !terms.chains.contains(&ChainName::from(step.chain)))
        {
            return self.deny("chains", format!("{} is not among its chains", step.chain));
        }
        // Explicit actions are the App `default`. Naming another must not reach its grants, nor dodge its guards.
        let maker = plan.made_by.as_deref().unwrap_or(crate::app::DEFAULT_APP);
        let is_left_out = |app: &&str| {
            terms.apps.as_ref().is_some_and(|apps| !apps.iter().any(|listed| listed == app))
        };
        if let Some(app) = [maker, &plan.origin.app].into_iter().find(is_left_out) {
            return self.deny("apps", format!("the App {app} is not among its Apps"));
        }
        let critical =
            report.findings.iter().find(|finding| finding.severity == Severity::Critical);
        if let Some(finding) = critical.or_else(|| self.blind_spot(plan, evidence)) {
            return self.deny(
                "findings",
                format!("no grant covers the finding {}. {}", finding.code, finding.message),
            );
        }
        self.check_messages(plan, evidence)?;
        if let Some(target) = report
            .steps
            .iter()
            .flat_map(|step| &step.targets)
            .find(|target| lacks(&terms.targets, **target))
        {
            return self.deny("targets", format!("{target} is not among its targets"));
        }
        if let Some(right) = report
            .rights
            .iter()
            .find(|right| right.is_given() && !terms.spenders.contains(&right.spender))
        {
            return self.deny(
                "spenders",
                format!(
                    "{} may take {}, and is not among its spenders",
                    right.spender,
                    right.shown()
                ),
            );
        }
        // Over the whole batch too: one step may park the funds with an allowed recipient, and the next collect them.
        let steps: Vec<_> = plan.all_steps().map(|index| evidence.effects(index)).collect();
        let net = Effects::net(&steps);
        let mut gains = (steps.iter().chain([&net]))
            .flat_map(|effects| effects.recipients(plan.wallet))
            .chain(steps.iter().flat_map(|step| step.unreturned_gains(plan.wallet)));
        if let Some(gain) = gains.find(|gain| lacks(&terms.recipients, gain.account)) {
            return self.deny(
                "recipients",
                format!(
                    "{} receives {}, and is not among its recipients",
                    gain.account,
                    gain.shown()
                ),
            );
        }
        Ok(())
    }

    /// Whether the budgets have room for `spend` by the Build `digest`, beside the other `charges`.
    pub(super) fn check_budgets(
        &self,
        spend: &Spend,
        digest: &str,
        charges: &[&Charge],
        now: Timestamp,
    ) -> Verdict {
        for (&(chain, asset), &needed) in &spend.0 {
            let short = |rule: String, left: Amount| {
                let fees = if asset == Asset::Native { ", the fee cap included," } else { "" };
                let message = format!(
                    "it needs {needed} base units of {asset} on {chain}{fees} and {left} are left"
                );
                Err(Box::new(Denial {
                    grant: self.id.clone(),
                    rule,
                    message,
                    budget: Some(Shortfall { asset, needed, left }),
                }))
            };
            let mut budgets = self
                .terms
                .budgets
                .iter()
                .enumerate()
                .filter(|(_, budget)| budget.covers(chain, asset))
                .peekable();
            if budgets.peek().is_none() {
                return short("budgets".to_owned(), Amount::ZERO);
            }
            let same_build = charges.iter().filter(|charge| {
                charge.digest == digest && (charge.chain, charge.asset) == (chain, asset)
            });
            let same_build: Amount = same_build.map(|charge| charge.amount).sum();
            for (index, budget) in budgets {
                let per_commit = budget.per_commit.map(|most| most.saturating_sub(same_build));
                for (name, left) in [
                    ("perCommit", per_commit),
                    ("perWindow", budget.left(charges.iter().copied(), now)),
                ] {
                    if let Some(left) = left.filter(|left| needed > *left) {
                        return short(format!("budgets[{index}].{name}"), left);
                    }
                }
            }
        }
        Ok(())
    }
}
