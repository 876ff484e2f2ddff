//! Payments that equal one that the wallet has just made, and that no references tell apart from it.

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{ActionRecord, Funds, Leg};
use crate::{
    ActionId, Address, Code, Error, Timestamp,
    build::Build,
    evidence::{BalanceChange, Effects},
    limits,
    reference::References,
};

/// What a commit does about a repeat.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Repeats {
    /// It goes through, and its Action points it out.
    #[default]
    Allow,
    Refuse,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Repeat {
    /// The Action that made the same payment. It is this one, if this one makes it twice.
    pub action: ActionId,
    pub message: String,
    /// This payment has a reference, and the other has none. It is then never refused.
    #[serde(rename = "hasReference")]
    pub has_reference: bool,
}

/// What a step gives to someone who gives nothing for it.
#[derive(Debug, Clone)]
pub struct Payment {
    /// The same for equal payments: of one wallet, on one chain, in recipient, asset and amount.
    pub key: String,
    pub is_named: bool,
    gain: BalanceChange,
}

impl Payment {
    pub fn of_build(Build { plan, evidence, .. }: &Build) -> Vec<Self> {
        let Some(evidence) = evidence else { return vec![] };
        let of_step =
            |step| Self::of_step(plan.wallet, &plan.references, step, &evidence.effects(step));
        plan.all_steps().flat_map(of_step).collect()
    }

    fn of_step(
        wallet: Address,
        references: &References,
        step: usize,
        effects: &Effects,
    ) -> Vec<Self> {
        let gains = effects.payments(wallet).into_iter();
        let payment = |gain: &BalanceChange| {
            let BalanceChange { chain, account, asset, amount, token_id, .. } = gain;
            let item = token_id.map(|id| id.to_string()).unwrap_or_default();
            let key = format!("{wallet} {} {account} {asset} {amount} {item}", chain.name());
            Self {
                key,
                is_named: references.of_payee(step, *account).is_some(),
                gain: gain.clone(),
            }
        };
        gains.filter(|gain| !effects.is_own_stake(gain.account)).map(payment).collect()
    }

    pub fn shown(&self) -> String {
        format!("{} to {}", self.gain.shown(), self.gain.account)
    }

    pub fn repeating(&self, earlier: ActionId, is_same_build: bool) -> Repeat {
        let (paid, minutes) = (self.shown(), limits::REPEAT_SECONDS / 60);
        let message = match is_same_build {
            true => format!("This Build pays {paid} more than once"),
            false => format!(
                "{earlier} also pays {paid}, and is open or ended in the last {minutes} minutes"
            ),
        };
        Repeat { action: earlier, message, has_reference: self.is_named }
    }
}

impl Repeat {
    pub fn refusal(&self) -> Error {
        Code::RepeatedPayment
            .because(format!("{}. Nothing of this Build was sent", self.message))
            .with_details(json!({ "action": self.action }))
    }
}

impl ActionRecord {
    /// As they were reviewed, so they never change.
    pub fn payments(&self) -> Vec<Payment> {
        let of_step = |(step, leg): (usize, &Leg)| {
            Payment::of_step(self.wallet(), self.references(), step, leg.as_reviewed())
        };
        self.steps().zip(&self.legs).flat_map(of_step).collect()
    }

    /// Until when an equal payment is a repeat of one of its own, given that it has changed just `now`.
    pub fn is_recent_until(&self, now: Timestamp) -> Timestamp {
        match self.ended_with() {
            None => Timestamp(limits::SAFE_INTEGER),
            Some(Funds::NotMoved) => Timestamp(0),
            Some(_) => now + limits::REPEAT_SECONDS,
        }
    }

    /// For a new record, as it is committed.
    pub fn repeating(mut self, repeat: Repeat) -> Self {
        self.terms.repeats = Some(repeat);
        self
    }
}
