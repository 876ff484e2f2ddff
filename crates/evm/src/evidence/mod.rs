//! Reads one step's effects from the state before and after it. Logs and traces only say where to look.
//! The same code serves both engines, and mined transactions too.

mod assets;
mod control;
mod honesty;
pub mod label;
mod leads;
mod rights;
pub mod silent_failure;

use alloy_primitives::{Address, U256};
use lockgate_core::{
    Chain,
    evidence::{BalanceChange, Effects, Finding, FindingCode, TokenLabel},
};

pub use control::PROXY_SLOTS;
pub use leads::{Leads, named_accounts};
pub use rights::{is_key, is_unlimited};

use crate::probe::{Moment, Query};

/// One step, and what is known of the state around it.
pub struct Scene<'a> {
    pub chain: Chain,
    pub step: u32,
    pub wallet: Address,
    pub native: &'a TokenLabel,
    pub leads: &'a Leads,
    pub fee: FeePaid,
    pub before: &'a dyn Moment,
    pub after: &'a dyn Moment,
}

/// What the network fee did to native balances, so that it can be left out of them.
#[derive(Debug, Clone, Copy)]
pub struct FeePaid {
    pub by_wallet: U256,
    pub tip: Option<(Address, U256)>,
    /// The node charged more than gas, so the wallet's own change is taken from what the others gained and lost.
    pub has_extras: bool,
}

#[derive(Debug, Default)]
pub struct Reading {
    pub effects: Effects,
    pub findings: Vec<Finding>,
}

impl Scene<'_> {
    /// Complete only once it leaves no question of its [`Moment`]s unanswered.
    pub fn read(&self) -> Reading {
        let mut reading = Reading::default();
        assets::native(self, &mut reading);
        for (contract, leads) in &self.leads.contracts {
            let standard = assets::standard(self, *contract, leads);
            assets::token(self, *contract, leads, standard, &mut reading);
            rights::on_token(self, *contract, leads, standard, &mut reading);
            control::changes(self, *contract, leads, &mut reading);
        }
        rights::on_permit2(self, &mut reading);
        BalanceChange::name_counterparties(&mut reading.effects.changes);
        honesty::check_target(self, &mut reading);
        reading
    }

    /// Asks both sides at once, so that neither waits a round for the other.
    fn both<T>(&self, read: impl Fn(&dyn Moment) -> T) -> [T; 2] {
        [read(self.before), read(self.after)]
    }

    /// A number before and after. A contract that did not exist at one of those moments holds nothing.
    fn numbers(&self, contract: Address, query: &Query) -> Option<[U256; 2]> {
        match self.both(|readings| readings.word(query)) {
            [Some(before), Some(after)] => Some([before, after]),
            [None, Some(after)] if self.before.has_no_code(contract) => Some([U256::ZERO, after]),
            [Some(before), None] if self.after.has_no_code(contract) => Some([before, U256::ZERO]),
            _ => None,
        }
    }

    fn find(&self, reading: &mut Reading, code: FindingCode, message: String) {
        let finding = code.at(self.step, message);
        if !reading.findings.contains(&finding) {
            reading.findings.push(finding);
        }
    }
}
