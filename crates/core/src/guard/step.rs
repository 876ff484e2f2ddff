//! A step of a plan, with what guards read of it.

use crate::{
    Address, Chain,
    build::{BuildAction, Plan},
    evidence::{Evidence, Finding, step_number},
};

pub struct PlannedStep<'a> {
    pub index: usize,
    pub wallet: Address,
    pub chain: Chain,
    pub is_message: bool,
    pub actions: &'a [BuildAction],
    pub usd_amount: Option<f64>,
}

impl<'a> PlannedStep<'a> {
    pub fn all(plan: &'a Plan) -> Vec<Self> {
        // Notes are kept by action, and a Solana step has several actions.
        let mut next_action = 0;
        let steps = plan.steps().into_iter().zip(plan.actions_by_step()).enumerate();
        steps
            .map(|(index, (step, actions))| {
                let note = plan.notes.get(next_action);
                next_action += actions.len();
                let usd_amount = note.and_then(|note| note.usd_amount.as_ref()?.parse().ok());
                Self {
                    index,
                    wallet: plan.wallet,
                    chain: step.chain,
                    is_message: step.is_message,
                    actions,
                    usd_amount,
                }
            })
            .collect()
    }

    pub fn number(&self) -> u32 {
        step_number(self.index)
    }

    pub fn findings<'e>(&self, evidence: &'e Evidence) -> impl Iterator<Item = &'e Finding> {
        let number = Some(self.number());
        evidence.report.findings.iter().filter(move |finding| finding.step == number)
    }
}
