//! One run of a script, and when it also tells how the script runs under other gas limits and real funds.

use std::{rc::Rc, time::Instant};

use lockgate_core::Result;

use super::{
    check_time,
    history::{Funds, Point},
    machine::Machine,
};
use crate::{
    engine::{Execution, Script, Status, TOP_UP, TRANSFER_GAS, Tx, check_batch_gas},
    limits::{self, too_costly},
};

/// What a call with value lends its callee, and what `SSTORE` wants to see left.
const STIPEND: u64 = 2_300;

pub struct Timeline {
    txs: Vec<Tx>,
    /// Ends with the first that did not succeed.
    pub executions: Rc<[Execution]>,
    /// For each, see [`Ran::heedless_depth`](super::machine::Ran).
    heedless_depths: Vec<Option<usize>>,
    end: Point,
}

impl Timeline {
    pub fn run(script: &Script, machine: &mut Machine, deadline: Instant) -> Result<Self> {
        let funds = if script.topped_up { Funds::ToppedUp } else { Funds::Real };
        machine.go_to(Point::start(script.block.clone(), funds));
        let (mut executions, mut heedless_depths) = (vec![], vec![]);
        for tx in &script.txs {
            check_time(deadline)?;
            let ran = machine.transact(tx);
            if ran.overflowed {
                return Err(too_costly(format!("a step makes more than {} calls", limits::CALLS)));
            }
            let succeeded = ran.execution.status == Status::Success;
            executions.push(ran.execution);
            heedless_depths.push(ran.heedless_depth);
            check_batch_gas(&executions)?;
            if !succeeded {
                break;
            }
        }
        let end = machine.world().point.clone();
        Ok(Self { txs: script.txs.clone(), executions: executions.into(), heedless_depths, end })
    }

    pub fn at(&self, moment: usize) -> Point {
        Point { moment, ..self.end.clone() }
    }

    pub fn begins_with(&self, script: &Script) -> bool {
        script.topped_up == (self.end.funds == Funds::ToppedUp)
            && script.block == *self.end.block
            && self.txs.starts_with(&script.txs)
    }

    /// How `script` runs, if this run proves it: this one had a top-up and at least as much gas, no code looked at
    /// either, no call failed, and the wallet can pay for limits that leave every frame enough.
    pub fn implied(&self, script: &Script, machine: &mut Machine) -> Option<Self> {
        let is_comparable = self.end.funds == Funds::ToppedUp
            && !script.topped_up
            && script.block == *self.end.block
            && script.txs.len() <= self.executions.len();
        let runs_alike = |(index, tx): (usize, &Tx)| {
            let ample = &self.txs[index];
            let suffices = |depth| {
                tx.gas == ample.gas
                    || tx.gas < ample.gas
                        && is_enough(tx.gas, self.executions[index].gas_spent, depth)
            };
            machine.go_to(self.at(index));
            let wallet = machine.world().wallet;
            let funds = machine.world().account(wallet).unwrap_or_default().balance;
            let cost = script.block.cost(tx.gas).saturating_add(tx.value);
            (tx.to, tx.value, &tx.data) == (ample.to, ample.value, &ample.data)
                && self.heedless_depths[index].is_some_and(suffices)
                // Near the top of the range, the top-up could have been cut short.
                && funds.bit_len() < 255
                && funds >= cost.saturating_add(TOP_UP)
        };
        (is_comparable && script.txs.iter().enumerate().all(runs_alike)).then(|| Self {
            txs: script.txs.clone(),
            executions: Rc::clone(&self.executions),
            heedless_depths: vec![],
            end: Point { funds: Funds::LessTopUp, ..self.at(script.txs.len()) },
        })
    }

    /// Whether really running an implied timeline gives the same.
    pub fn is_borne_out(&self, machine: &mut Machine, deadline: Instant) -> bool {
        let (block, steps) = ((*self.end.block).clone(), self.txs.len());
        let script = Script { block, txs: self.txs.clone(), topped_up: false };
        let Ok(real) = Self::run(&script, machine, deadline) else { return true };
        let wallet = machine.world().wallet;
        let mut wallet_at = |timeline: &Self, moment| {
            machine.go_to(timeline.at(moment));
            machine.world().account(wallet)
        };
        real.executions[..] == self.executions[..steps]
            && real.end.history.writes_as(&self.end.history, steps, wallet)
            && (0..=steps).all(|moment| wallet_at(&real, moment) == wallet_at(self, moment))
    }
}

/// Each call holds back at most a 64th of the limit, and may need a stipend more than it spends in the end.
pub(super) fn is_enough(limit: u64, spent: u64, depth: usize) -> bool {
    let held_back = depth as u64 * (limit / 64 + 1 + STIPEND);
    limit >= spent + if spent == TRANSFER_GAS { 0 } else { held_back }
}
