//! Payments that have no reference, and equal one that the wallet has just made.

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{ActionRecord, Funds, Leg};
use crate::{
    ActionId, Address, Code, Error, Timestamp,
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
}

pub struct Payment<'a> {
    /// The same for equal payments: of one wallet, on one chain, in recipient, asset and amount.
    pub key: String,
    pub is_named: bool,
    gain: &'a BalanceChange,
}

impl<'a> Payment<'a> {
    /// Of these steps of a Build, each with its index.
    pub fn all(
        wallet: Address,
        references: &References,
        steps: impl Iterator<Item = (usize, &'a Effects)>,
    ) -> Vec<Self> {
        let mut all = vec![];
        for (step, effects) in steps {
            let gains = effects.payments(wallet).into_iter();
            for gain in gains.filter(|gain| !effects.is_own_stake(gain.account)) {
                let BalanceChange { chain, account, asset, amount, token_id, .. } = gain;
                let item = token_id.map(|id| id.to_string()).unwrap_or_default();
                let key = format!("{wallet} {} {account} {asset} {amount} {item}", chain.name());
                let is_named = references.of_payee(step, *account).is_some();
                all.push(Self { key, is_named, gain });
            }
        }
        all
    }

    pub fn repeating(&self, earlier: ActionId, is_same_build: bool) -> Repeat {
        let (amount, payee) = (self.gain.shown(), self.gain.account);
        let message = match is_same_build {
            true => format!("This Build pays {amount} to {payee} more than once"),
            false => format!(
                "{earlier} also pays {amount} to {payee}, and is open or ended in the last {} minutes",
                limits::REPEAT_SECONDS / 60
            ),
        };
        Repeat { action: earlier, message }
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
    pub fn payments(&self) -> Vec<Payment<'_>> {
        let steps = self.steps().zip(self.legs.iter().map(Leg::as_reviewed));
        Payment::all(self.wallet(), self.references(), steps)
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
