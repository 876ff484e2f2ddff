//! Reads one step's effects from the state before and after it. Logs and traces only say where to look.
//! The same code serves both engines, and mined transactions too.

mod assets;
mod control;
mod debts;
mod honesty;
pub mod label;
mod leads;
mod liquidity;
mod rights;
pub mod silent_failure;
mod unexplained;

use alloy_primitives::{Address, U256};
use lockgate_core::{
    Amount, Chain,
    evidence::{BalanceChange, Effects, Finding, FindingCode, Position, PositionKind, TokenLabel},
};

pub use control::PROXY_SLOTS;
pub use leads::{Leads, named_accounts};
pub use rights::{allowance, is_key, is_unlimited};
pub use unexplained::Sight;

use crate::probe::{Moment, Query};

/// Tokens that keep shares, such as stETH, round a transfer by a few units.
const ROUNDING: U256 = U256::from_limbs([4, 0, 0, 0]);

/// One step, and what is known of the state around it.
pub struct Scene<'a> {
    pub chain: Chain,
    pub step: u32,
    pub wallet: Address,
    pub native: &'a TokenLabel,
    pub leads: &'a Leads,
    pub fee: &'a FeePaid,
    pub before: &'a dyn Moment,
    pub after: &'a dyn Moment,
    /// `None` where nothing tells whose the written slots are.
    pub sight: Option<Sight<'a>>,
}

/// What the network fee did to native balances, so that it can be left out of them.
#[derive(Debug, Clone)]
pub struct FeePaid {
    /// Who paid how much. The sender of a batch can be among its payees.
    pub paid: Vec<(Address, U256)>,
    pub tip: Option<(Address, U256)>,
    /// The node charged more than gas, so the wallet's own change is taken from what the others gained and lost.
    pub has_extras: bool,
}

#[derive(Debug, Default)]
pub struct Reading {
    pub effects: Effects,
    pub findings: Vec<Finding>,
    /// The questions whose answers are in the effects. They explain the slots that they read.
    measured: Vec<Query>,
    /// Those that keep a liquidity position of the wallet's, which the step touches.
    liquidity_managers: Vec<Address>,
    /// How much of the coin such a manager wraps, where as much of its wrapped coin reaches the wallet.
    wrapped: Option<(Address, Amount)>,
    /// Tokens with an `unmeasured_asset` finding.
    unreadable: Vec<Address>,
}

impl Scene<'_> {
    /// Complete only once it leaves no question of its [`Moment`]s unanswered.
    pub fn read(&self) -> Reading {
        let mut reading = Reading::default();
        assets::native(self, &mut reading);
        for (contract, leads) in &self.leads.contracts {
            let early_nft = assets::as_early_nft(self, *contract, leads);
            let leads = early_nft.as_ref().unwrap_or(leads);
            let standard = assets::standard(self, *contract, leads);
            let earlier = reading.findings.len();
            assets::token(self, *contract, leads, standard, &mut reading);
            rights::on_token(self, *contract, leads, standard, &mut reading);
            control::changes(self, *contract, leads, &mut reading);
            if reading.findings[earlier..]
                .iter()
                .any(|one| one.code == FindingCode::UnmeasuredAsset)
            {
                reading.unreadable.push(*contract);
            }
        }
        rights::on_permit2(self, &mut reading);
        BalanceChange::name_counterparties(&mut reading.effects.changes);
        for (contract, leads) in &self.leads.contracts {
            debts::in_market(self, *contract, leads, &mut reading);
        }
        liquidity::positions(self, &mut reading);
        honesty::check_target(self, &mut reading);
        if let Some(sight) = self.sight {
            unexplained::check(self, sight, &mut reading);
        }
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

    fn position(&self, kind: PositionKind, contract: Address, description: String) -> Position {
        Position::new(kind, contract.into(), description, (self.chain, self.step))
    }

    fn find(&self, reading: &mut Reading, code: FindingCode, message: String) {
        let finding = code.at(self.step, message);
        if !reading.findings.contains(&finding) {
            reading.findings.push(finding);
        }
    }
}
