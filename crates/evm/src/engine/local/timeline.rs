//! One run of a script, with the state at each moment of it.

use std::time::Instant;

use lockgate_core::Result;

use super::{check_time, history::Point, machine::Machine};
use crate::engine::{Execution, Script, Status, Tx, check_batch_gas};

pub struct Timeline {
    txs: Vec<Tx>,
    /// Ends with the first that did not succeed.
    pub executions: Vec<Execution>,
    end: Point,
}

impl Timeline {
    pub fn run(script: &Script, machine: &mut Machine, deadline: Instant) -> Result<Self> {
        machine.go_to(Point::start(script.block.clone(), script.topped_up));
        let mut executions = vec![];
        for tx in &script.txs {
            check_time(deadline)?;
            let execution = machine.transact(tx)?;
            let succeeded = execution.status == Status::Success;
            executions.push(execution);
            check_batch_gas(&executions)?;
            if !succeeded {
                break;
            }
        }
        let end = machine.world().point.clone();
        Ok(Self { txs: script.txs.clone(), executions, end })
    }

    pub fn at(&self, moment: usize) -> Point {
        Point { moment, ..self.end.clone() }
    }

    pub fn begins_with(&self, script: &Script) -> bool {
        script.topped_up == self.end.topped_up
            && script.block == *self.end.block
            && self.txs.starts_with(&script.txs)
    }
}
