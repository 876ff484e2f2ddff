//! revm, on the shared state cache.
//!
//! Evidence asks for the same batch many times: with other gas limits, in other blocks, with other questions between
//! its steps. One `Local` serves one simulation, and runs nothing again whose inputs it has seen to be the same.
//! Debug builds work a reused answer out again, and panic if it differs.

mod history;
mod hooks;
mod machine;
mod recorder;
#[cfg(test)]
mod tests;
mod timeline;
mod witness;

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Instant,
};

use alloy_primitives::{Address, map::HashMap};
use lockgate_core::Result;
use revm::primitives::hardfork::SpecId;

use super::{Engine, Run, Script, Status, Tracing, Witness};
use crate::{
    head::Head,
    limits::{self, too_costly},
    probe::Query,
    state::View,
};
use machine::Machine;
use timeline::Timeline;

/// The run with ample gas, and the one that counts.
const KEPT_TIMELINES: usize = 2;

pub struct Local<'a> {
    machine: RefCell<Machine<'a>>,
    /// The latest is last.
    timelines: RefCell<Vec<Rc<Timeline>>>,
    answers: RefCell<HashMap<Query, witness::Answers>>,
    /// How many moments have been witnessed, which gives each its own number.
    moments: Cell<usize>,
    deadline: Instant,
}

impl<'a> Local<'a> {
    pub fn new(
        view: &'a View<'a>,
        head: &'a Head,
        (chain_id, spec): (u64, SpecId),
        wallet: Address,
        deadline: Instant,
    ) -> Self {
        Self {
            machine: RefCell::new(Machine::new(view, head, chain_id, spec, wallet)),
            timelines: RefCell::default(),
            answers: RefCell::new(HashMap::with_capacity_and_hasher(64, Default::default())),
            moments: Cell::new(0),
            deadline,
        }
    }

    fn timeline(&self, script: &Script) -> Result<Rc<Timeline>> {
        let (mut timelines, mut machine) = (self.timelines.borrow_mut(), self.machine.borrow_mut());
        if let Some(same) = timelines.iter().find(|timeline| timeline.begins_with(script)) {
            return Ok(Rc::clone(same));
        }
        let timeline = Rc::new(Timeline::run(script, &mut machine, self.deadline)?);
        if timelines.len() == KEPT_TIMELINES {
            timelines.remove(0);
        }
        timelines.push(Rc::clone(&timeline));
        Ok(timeline)
    }
}

impl Engine for Local<'_> {
    /// Tracing costs next to nothing here, so it is always on.
    fn run(&self, script: &Script, probes: &[Vec<Query>], _: Tracing) -> Result<Run> {
        let timeline = self.timeline(script)?;
        let executions = Vec::from_iter(timeline.executions.iter().take(script.txs.len()).cloned());
        let passed = executions.iter().filter(|execution| execution.status == Status::Success);
        let witness = witness::Of::new(self, timeline);
        let answers = (0..=passed.count()).map(|index| {
            let queries = probes.get(index).map_or(&[][..], Vec::as_slice);
            queries.iter().map(|query| witness.at(index).bytes(query)).collect()
        });
        let answers = answers.collect();
        witness.verdict().map(|()| Run { executions, answers })
    }

    fn witness(&self, script: &Script) -> Result<Option<Box<dyn Witness + '_>>> {
        Ok(Some(Box::new(witness::Of::new(self, self.timeline(script)?))))
    }
}

fn check_time(deadline: Instant) -> Result<()> {
    if Instant::now() > deadline {
        let seconds = limits::DEADLINE.as_secs();
        return Err(too_costly(format!("it takes more than {seconds} seconds")));
    }
    Ok(())
}
