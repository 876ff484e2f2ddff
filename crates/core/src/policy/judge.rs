//! Whether one grant covers a Build. It is judged on simulated effects, never on what the caller says.
//! What could not be measured is covered only where the owner named that very function.

use super::{Grant, Rule, Target, denial::Breaches, messages::may_be_order, targets::function_of};
use crate::{
    Address, Chain, ChainName, Timestamp, Who, Whole,
    build::{BuildAction, Plan},
    call::{Call, PERMIT2},
    evidence::{Effects, Evidence, Finding, FindingCode, Severity, StepReport, step_number},
    limits, svm,
};

/// One simulated step, as a grant sees it.
struct Step<'a> {
    report: &'a StepReport,
    actions: &'a [BuildAction],
    calls: Vec<Call<'a>>,
}

fn steps<'a>(plan: &'a Plan, evidence: &'a Evidence) -> impl Iterator<Item = Step<'a>> {
    plan.actions_by_step().enumerate().filter_map(|(index, actions)| {
        let calls = actions.iter().flat_map(BuildAction::calls);
        let calls = calls.filter(|call| call.target != svm::COMPUTE_BUDGET).collect();
        Some(Step { report: evidence.step(index)?, actions, calls })
    })
}

impl Step<'_> {
    fn findings<'e>(&self, evidence: &'e Evidence) -> impl Iterator<Item = &'e Finding> {
        let step = Some(self.report.step);
        evidence.report.findings.iter().filter(move |finding| finding.step == step)
    }

    /// The calls that can do what no evidence measures: on Solana, those that are not plain.
    fn doubtful_calls(&self) -> Vec<&Call<'_>> {
        let foreign = Vec::from_iter(self.calls.iter().filter(|call| call.plain_asset.is_none()));
        if foreign.is_empty() { self.calls.iter().collect() } else { foreign }
    }

    /// Its selector is what counts: the signature is the caller's, and two can share one.
    fn function(&self, call: &Call) -> String {
        match self.report.call.as_ref().filter(|_| self.calls.len() == 1) {
            Some(decoded) => format!("{} ({})", function_of(call), decoded.signature),
            None => function_of(call),
        }
    }
}

impl Grant {
    pub(super) fn check_time(&self, now: Timestamp, broken: &mut Breaches) {
        if now >= self.terms.end() {
            broken.add(Rule::ExpiresAt, format!("it expired at {}", self.terms.end()));
        }
    }

    pub(super) fn check_token(&self, proposer: Option<&Who>, broken: &mut Breaches) {
        if !self.terms.is_for(proposer) {
            let token = proposer.map_or("the proposer", |who| &who.token);
            let message = format!(
                "{token} is not among its tokens; commit with one that is, or add this one"
            );
            broken.add(Rule::Tokens, message);
        }
    }

    /// Every rule but the time, the token and the budgets, for the steps that `evidence` covers.
    pub(super) fn check_effects(&self, plan: &Plan, evidence: &Evidence, broken: &mut Breaches) {
        self.check_plan(plan, broken);
        self.check_enforced(evidence, broken);
        self.check_loss(plan, evidence, broken);
        self.check_findings(plan, evidence, broken);
        self.check_messages(plan, evidence, broken);
        for step in steps(plan, evidence) {
            self.check_targets(&step, plan, evidence, broken);
        }
        self.check_spenders(evidence, broken);
        self.check_recipients(plan, evidence, broken);
    }

    fn check_plan(&self, plan: &Plan, broken: &mut Breaches) {
        let terms = &self.terms;
        for step in plan.steps() {
            if !terms.chains.contains(&ChainName::from(step.chain)) {
                broken.add(Rule::Chains, format!("{} is not among its chains", step.chain));
            }
        }
        // Explicit actions are the App `default`. Naming another must not reach its grants, nor dodge its guards.
        let maker = plan.made_by.as_deref().unwrap_or(crate::app::DEFAULT_APP);
        for app in [maker, &plan.origin.app] {
            if terms.apps.as_ref().is_some_and(|apps| !apps.iter().any(|listed| listed == app)) {
                broken.add(Rule::Apps, format!("the App {app} is not among its Apps"));
            }
        }
        let (asked, most) = (plan.tolerance_bps, self.terms.max_tolerance_bps());
        if asked > most {
            let message = format!(
                "amounts may come out worse by {} (toleranceBps {asked}), and it allows {}; make the Build with toleranceBps {most}, or set maxToleranceBps to {asked}",
                limits::percent(asked),
                limits::percent(most)
            );
            broken.add(Rule::MaxToleranceBps, message);
        }
    }

    fn check_enforced(&self, evidence: &Evidence, broken: &mut Breaches) {
        if self.terms.enforced && !evidence.report.execution.is_some_and(|it| it.enforced) {
            let message = "it covers only what the chain enforces, and the chain would not enforce this. On EVM that takes an upgraded wallet or a Safe";
            broken.add(Rule::Enforced, message.to_owned());
        }
    }

    fn check_loss(&self, plan: &Plan, evidence: &Evidence, broken: &mut Breaches) {
        let Some(Whole(most)) = self.terms.max_loss_bps else { return };
        let most = u16::try_from(most).unwrap_or(limits::MAX_TOLERANCE_BPS);
        for (index, actions) in plan.actions_by_step().enumerate() {
            if let [BuildAction::Message(message)] = actions
                && may_be_order(&message.payload, evidence, index)
            {
                let message = format!(
                    "step {} signs typed data that may be an order, and what that would get back cannot be measured",
                    step_number(index)
                );
                broken.add(Rule::MaxLossBps, message);
            }
        }
        for trade in evidence.trades(plan).iter() {
            let place = trade.place();
            let Some(value) = trade.value else {
                let cause = trade.unknown.as_deref().unwrap_or_default();
                broken.add(
                    Rule::MaxLossBps,
                    format!("what the wallet loses in {place} cannot be told: {cause}"),
                );
                continue;
            };
            if value.worst_loss_bps <= most {
                continue;
            }
            let fix = match most.checked_sub(value.loss_bps).map(|room| room / 2) {
                Some(fits) if fits < plan.tolerance_bps => {
                    format!("; make the Build with toleranceBps {fits}")
                }
                Some(_) => "; it was worse when it was reviewed, so simulate it again".to_owned(),
                None => String::new(),
            };
            let [worst, most] = [value.worst_loss_bps, most].map(limits::percent);
            let message = format!(
                "in {place} the wallet {}; at worst it loses {worst}, and the grant allows {most}{fix}",
                value.shown()
            );
            broken.add(Rule::MaxLossBps, message);
        }
    }

    fn is_plain(&self, chain: Chain, call: &Call) -> bool {
        call.plain_asset.is_some_and(|asset| {
            asset == crate::Asset::Native || self.terms.allows(chain, asset.into())
        })
    }

    fn names(&self, call: &Call) -> bool {
        self.terms.targets.iter().flatten().any(|target| target.names(call))
    }

    /// A finding that tells what the node would not show, if this grant needs to see it.
    pub(super) fn blind_spot<'a>(
        &self,
        plan: &Plan,
        evidence: &'a Evidence,
    ) -> Option<&'a Finding> {
        steps(plan, evidence).find_map(|step| {
            let mut blind = step.findings(evidence).filter(|one| one.code.is_blindness());
            blind.find(|finding| !self.covers(finding, &step))
        })
    }

    fn covers(&self, finding: &Finding, step: &Step) -> bool {
        let is_named = || step.doubtful_calls().into_iter().all(|call| self.names(call));
        let is_plain = || step.calls.iter().all(|call| self.is_plain(step.report.chain, call));
        match finding.code {
            FindingCode::UnknownFee => false,
            FindingCode::Untraced => is_plain() || is_named(),
            FindingCode::UnmeasuredPosition => finding.severity == Severity::Info || is_named(),
            // Its holder must be among the spenders too.
            FindingCode::UnmeasuredRight => is_named(),
            // That rule then decides.
            FindingCode::HighLoss if self.terms.max_loss_bps.is_some() => true,
            FindingCode::ForeignDomain => self.names_domain(step.actions),
            _ => finding.severity < Severity::Critical,
        }
    }

    fn check_findings(&self, plan: &Plan, evidence: &Evidence, broken: &mut Breaches) {
        let uncoverable = |Finding { code, message, .. }: &Finding| {
            format!("no grant covers the finding {code}. {}", message.trim_end_matches('.'))
        };
        // `maxToleranceBps` decides on a wide tolerance.
        let of_no_step = evidence.report.findings.iter().filter(|finding| {
            finding.step.is_none()
                && finding.severity == Severity::Critical
                && finding.code != FindingCode::WideTolerance
        });
        of_no_step.for_each(|finding| broken.add(Rule::Findings, uncoverable(finding)));
        for step in steps(plan, evidence) {
            for finding in step.findings(evidence).filter(|one| !self.covers(one, &step)) {
                use FindingCode::*;
                let fix = match finding.code {
                    Untraced | UnmeasuredPosition | UnmeasuredRight => {
                        let calls =
                            step.doubtful_calls().into_iter().filter(|one| !self.names(one));
                        let named =
                            calls.map(|call| format!("{} of {}", step.function(call), call.target));
                        format!(
                            "targets names the function {}",
                            Vec::from_iter(named).join(" and ")
                        )
                    }
                    HighLoss => "maxLossBps allows that much".to_owned(),
                    ForeignDomain => "an entry of messages has that chainId".to_owned(),
                    _ => {
                        broken.add(Rule::Findings, uncoverable(finding));
                        continue;
                    }
                };
                let (code, said) = (finding.code, finding.message.trim_end_matches('.'));
                broken.add(
                    Rule::Findings,
                    format!("the finding {code} is covered only if {fix}. {said}"),
                );
            }
        }
    }

    fn check_targets(&self, step: &Step, plan: &Plan, evidence: &Evidence, broken: &mut Breaches) {
        // A token that leaves without a budget breaks that rule, and adding one mends both.
        let leaves = |call: &Call| {
            let spend =
                super::Spend::peak(plan.wallet, [&evidence.effects(step.report.step as usize - 1)]);
            call.plain_asset.is_some_and(|asset| !spend.of(step.report.chain, asset).is_zero())
        };
        let takes_plain =
            self.terms.targets.as_ref().is_none_or(|all| all.contains(&Target::PLAIN));
        let (plain, others): (Vec<&Call>, Vec<_>) = step.calls.iter().partition(|call| {
            takes_plain && (self.is_plain(step.report.chain, call) || leaves(call))
        });
        let Some(targets) = &self.terms.targets else {
            for call in others {
                let message = format!(
                    "without targets it covers only plain payments and approvals, and this calls {} of {}; add that address to targets",
                    step.function(call),
                    call.target
                );
                broken.add(Rule::Targets, message);
            }
            return;
        };
        let is_listed = |address: Address| targets.iter().any(|one| one.address() == Some(address));
        // A permit is an approval too, which its entry in `messages` allows. An order is not.
        let may_be_permit = matches!(step.actions, [BuildAction::Message(message)]
            if !may_be_order(&message.payload, evidence, step.report.step as usize - 1));
        let keeps_permits = |target: Address| {
            target == PERMIT2.into()
                || self.terms.allows(step.report.chain, crate::Asset::Token(target).into())
        };
        let is_allowed = |target: Address| {
            is_listed(target)
                || plain.iter().any(|call| call.target == target)
                || takes_plain && may_be_permit && keeps_permits(target)
        };
        for target in step.report.targets.iter().filter(|target| !is_allowed(**target)) {
            broken.add(Rule::Targets, format!("{target} is not among its targets"));
        }
        for call in others.into_iter().filter(|call| !targets.iter().any(|one| one.allows(call))) {
            let message = match is_listed(call.target) {
                true => {
                    format!("{} is not among its functions of {}", step.function(call), call.target)
                }
                false => format!("{} is not among its targets", call.target),
            };
            broken.add(Rule::Targets, message);
        }
    }

    fn check_spenders(&self, evidence: &Evidence, broken: &mut Breaches) {
        let report = &evidence.report;
        let given = report.rights.iter().filter(|right| right.is_given());
        let given = given.map(|right| (right.spender, format!("may take {}", right.shown())));
        let unmeasured = report.unmeasured_rights.iter().map(|right| {
            (
                right.spender,
                format!("gets a right at {} that could not be measured", right.contract),
            )
        });
        for (spender, what) in given.chain(unmeasured) {
            if !self.terms.spenders.contains(&spender) {
                broken.add(
                    Rule::Spenders,
                    format!("{spender} {what}, and is not among its spenders"),
                );
            }
        }
    }

    fn check_recipients(&self, plan: &Plan, evidence: &Evidence, broken: &mut Breaches) {
        let Some(allowed) = &self.terms.recipients else { return };
        for (account, what) in recipients(plan, evidence) {
            if !allowed.contains(&account) {
                broken.add(
                    Rule::Recipients,
                    format!("{account} {what}, and is not among its recipients"),
                );
            }
        }
    }
}

/// Who ends up with the funds, and with what.
pub(super) fn recipients(plan: &Plan, evidence: &Evidence) -> Vec<(Address, String)> {
    // Over the whole batch too: one step may park the funds with an allowed recipient, and the next collect them.
    let steps: Vec<_> = plan.all_steps().map(|index| evidence.effects(index)).collect();
    let (net, mut all) = (Effects::net(&steps), vec![]);
    let gains = steps.iter().map(|step| {
        let gains = step.unreturned_gains(plan.wallet).chain(step.gains_beside_refund(plan.wallet));
        (step, Vec::from_iter(gains))
    });
    for (effects, unreturned) in gains.chain([(&net, vec![])]) {
        let gains = effects.receivers(plan.wallet).chain(unreturned);
        let gains = gains.filter(|gain| !effects.is_own_stake(gain.account));
        all.extend(gains.map(|gain| (gain.account, format!("receives {}", gain.shown()))));
    }
    for rent in &net.rent {
        let closer = rent.closer.filter(|closer| *closer != plan.wallet);
        all.extend(closer.map(|one| (one, format!("can take the rent of {}", rent.account))));
    }
    for position in &net.positions {
        all.extend(
            position.beneficiary.map(|one| (one, format!("is credited at {}", position.contract))),
        );
    }
    all
}
