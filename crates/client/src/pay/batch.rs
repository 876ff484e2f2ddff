//! The rows that one transaction pays: its Build, and the check that the Build does just that.

use std::collections::BTreeMap;

use lockgate_core::{
    Amount, Asset, Chain, ChainName, Code, Family,
    build::Build,
    evidence::{Direction, Finding, FindingCode, GuardResult, GuardStatus, Severity},
    review::Review,
};
use serde_json::{Value, json};

use super::{Payer, payout::Payout, rows::Payment};
use crate::{
    failure::{Exit, Failure, Result},
    lifecycle::require_passed,
};

/// A later Build may cost so many times the fee that was shown.
const FEE_FACTOR: u64 = 2;

/// What the review shows of a transaction, beside its rows.
pub struct Batch {
    /// Places among the list's payouts.
    pub members: Vec<usize>,
    pub chain: Chain,
    pub fee: Amount,
    pub rent: Amount,
    pub findings: Vec<Finding>,
    pub guard_warnings: Vec<GuardResult>,
    /// For each member. It is less than the row's amount where the token takes a fee.
    pub arriving: Vec<Amount>,
}

/// A Build as it travels, and as it was verified.
pub struct Built {
    pub sent: Value,
    pub build: Build,
    pub batch: Batch,
}

impl Payer<'_> {
    /// `members` are on one chain, and on EVM there is one.
    pub async fn build(&self, payouts: &[Payout], members: &[usize]) -> Result<Built> {
        let family = self.wallet.family();
        let mut transfers = members.iter().map(|member| {
            let Payout { row, reference, .. } = &payouts[*member];
            let Payment { to, asset, quantity, .. } = &row.payment;
            match family {
                Family::Evm => json!({ "to": to, "amount": quantity, "token": asset, "reference": reference }),
                Family::Svm => json!({
                    "to": to, "amount": quantity, "mint": asset, "reference": reference, "memo": row.memo,
                }),
            }
        });
        let (operation, arguments) = match family {
            Family::Evm => ("evm_transfer", json!(transfers.next())),
            Family::Svm => ("svm_transfers", json!({ "transfers": Vec::from_iter(transfers) })),
        };
        let chain = ChainName::from(payouts[members[0]].row.payment.chain);
        let body = json!({ "operation": operation, "arguments": arguments, "wallet": self.wallet, "chain": chain });
        let sent: Value = self.api.ask(&format!("/v1/pipeline/{family}/build"), &body).await?;
        let build = self.trust.open(&self.api, sent.clone()).await?;
        let batch = self.check(&build, payouts, members)?;
        Ok(Built { sent, build, batch })
    }

    /// Refuses a Build that, by its evidence, does anything but pay these rows under their references.
    pub fn check(&self, build: &Build, payouts: &[Payout], members: &[usize]) -> Result<Batch> {
        let (plan, wallet) = (&build.plan, self.wallet);
        let review = Review::of_build(build).named(&self.names);
        require_passed(&review)?;
        let evidence = (build.evidence.as_ref())
            .ok_or_else(|| Code::BuildNotSimulated.because("the Build has no evidence"))?;
        let listed = Vec::from_iter(members.iter().map(|member| &payouts[*member]));
        let chain = listed[0].row.payment.chain;
        let is_one_transaction =
            matches!(&plan.steps()[..], [step] if step.chain == chain && !step.is_message);
        if plan.wallet != wallet || !is_one_transaction || plan.route.is_some() {
            return Err(not_as_listed(format!("it is not one transaction of {wallet} on {chain}")));
        }
        let is_named = |Payout { row, reference, .. }: &&Payout| {
            plan.references.of_payee(0, row.payment.to) == Some(reference.as_str())
        };
        if plan.references.names().len() != listed.len() || !listed.iter().all(is_named) {
            return Err(not_as_listed("it has other references"));
        }
        let effects = evidence.effects(0);
        let gives_rights = effects.rights.iter().any(|right| right.is_given());
        if gives_rights
            || !(effects.controls.is_empty()
                && effects.debts.is_empty()
                && effects.unmeasured_rights.is_empty())
        {
            return Err(not_as_listed("it gives a right, makes a debt or changes control"));
        }

        let rent: Amount = effects.rent.iter().map(|rent| rent.amount).sum();
        let mut owed = BTreeMap::from_iter((!rent.is_zero()).then_some((Asset::Native, rent)));
        for Payout { row, .. } in &listed {
            let total = owed.entry(row.payment.asset).or_default();
            *total = total.saturating_add(row.amount);
        }
        for change in effects.changes.iter().filter(|change| change.account == wallet) {
            if change.direction != Direction::Out
                || owed.remove(&change.asset) != Some(change.amount)
            {
                return Err(not_as_listed(format!(
                    "the wallet's balance changes by {}",
                    change.shown()
                )));
            }
        }
        if let Some(asset) = owed.keys().next() {
            return Err(not_as_listed(format!("none of {asset} leaves the wallet")));
        }

        let findings = [review.critical, review.findings].concat();
        let takes_fee = findings.iter().any(|finding| finding.code == FindingCode::TransferFee);
        let arriving = listed.iter().map(|Payout { row, .. }| {
            let Payment { to, asset, .. } = row.payment;
            let mut gains = effects.changes.iter().filter(|one| one.direction == Direction::In);
            let gain = gains.find(|gain| (gain.account, gain.asset) == (to, asset));
            match gain.map_or(Amount::ZERO, |gain| gain.amount) {
                gain if gain == row.amount
                    || (takes_fee && !gain.is_zero() && gain < row.amount) =>
                {
                    Ok(gain)
                }
                gain => Err(not_as_listed(format!(
                    "{to} would keep {} of {}; look at it with `lockgate run`",
                    row.label.units(gain),
                    row.shown()
                ))),
            }
        });
        let mut guard_warnings = review.guards;
        guard_warnings.retain(|guard| guard.status != GuardStatus::Passed);
        let (members, fee, arriving) =
            (members.to_vec(), evidence.fee_of(0), arriving.collect::<Result<_>>()?);
        Ok(Batch { members, chain, fee, rent, findings, guard_warnings, arriving })
    }
}

fn not_as_listed(cause: impl std::fmt::Display) -> Failure {
    Exit::NotPassed.because("not_as_listed", format!("the Build is not just this payment: {cause}"))
}

impl Batch {
    /// Refuses a later Build of the same rows that holds what the review did not show.
    pub fn require_covers(&self, later: &Self) -> Result<()> {
        let changed = |what: String| {
            Err(Exit::Refused
                .because("not_as_reviewed", format!("{what}; run again to review that")))
        };
        // The words of a warning may hold a figure that moves, such as a fee.
        let was_shown = |finding: &Finding| {
            self.findings.iter().any(|shown| {
                (shown.code, shown.severity) == (finding.code, finding.severity)
                    && (finding.severity != Severity::Critical || shown.message == finding.message)
            })
        };
        if let Some(Finding { code, message, .. }) =
            later.findings.iter().find(|one| !was_shown(one))
        {
            return changed(format!(
                "there is a new finding, {code}: {}",
                message.trim_end_matches('.')
            ));
        }
        if let Some(guard) =
            later.guard_warnings.iter().find(|one| !self.guard_warnings.contains(one))
        {
            return changed(format!("the guard {} warns now", guard.name));
        }
        if later.arriving.iter().zip(&self.arriving).any(|(now, shown)| now < shown) {
            return changed("less would arrive than was shown".to_owned());
        }
        if later.rent > self.rent {
            return changed("it needs more rent than was shown".to_owned());
        }
        if later.fee.0 > self.fee.0.saturating_mul(Amount::from(FEE_FACTOR).0) {
            let message = format!(
                "its fee is over {FEE_FACTOR} times what was shown; run again to review that"
            );
            return Err(Exit::Unavailable.because("fee_too_high", message));
        }
        Ok(())
    }
}
