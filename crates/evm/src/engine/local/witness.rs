//! Answers questions about any moment of a timeline. An answer carries over to another moment when everything that
//! it was worked out from is the same there.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use alloy_primitives::{Address, Bytes, U256};
use lockgate_core::{Error, Result};

use super::{Local, check_time, history::Read, machine::Machine, timeline::Timeline};
use crate::{
    engine::{Block, Witness},
    probe::{self, Answer, Moment, Query, Source},
};

/// An answer that took more reads is worked out anew each time, which bounds what is kept.
const KEPT_READS: usize = 16;
/// The most that EIP-2929 adds to a first read.
const COLD_SURCHARGE: u64 = 2_500;

/// The last answers to one question. Evidence compares two neighbouring moments, so one is kept for each.
#[derive(Default)]
pub struct Answers([Option<Held>; 2]);

struct Held {
    /// The number of the moment at which it was last given.
    moment: usize,
    worked: Rc<Worked>,
}

struct Worked {
    answer: Answer,
    gas_used: u64,
    /// `None` when there were too many.
    reads: Option<Vec<Read>>,
    /// The block, if the answer looked at it.
    block: Option<Rc<Block>>,
}

pub struct Of<'l, 'a> {
    moments: Vec<At<'l, 'a>>,
    refusal: Rc<RefCell<Option<Error>>>,
}

pub struct At<'l, 'a> {
    local: &'l Local<'a>,
    timeline: Rc<Timeline>,
    index: usize,
    /// No other moment of this simulation has it.
    number: usize,
    asked: Cell<usize>,
    gas_used: Cell<u64>,
    refusal: Rc<RefCell<Option<Error>>>,
}

impl<'l, 'a> Of<'l, 'a> {
    pub fn new(local: &'l Local<'a>, timeline: Rc<Timeline>) -> Self {
        let (refusal, count) = (Rc::default(), timeline.executions.len() + 1);
        let first = local.moments.replace(local.moments.get() + count);
        let at = |index| At {
            local,
            timeline: Rc::clone(&timeline),
            index,
            number: first + index,
            asked: Cell::new(0),
            gas_used: Cell::new(0),
            refusal: Rc::clone(&refusal),
        };
        Self { moments: (0..count).map(at).collect(), refusal }
    }
}

impl Witness for Of<'_, '_> {
    fn at(&self, moment: usize) -> &dyn Moment {
        &self.moments[moment]
    }

    fn source(&self, moment: usize) -> &dyn Source {
        &self.moments[moment]
    }

    fn verdict(&self) -> Result<()> {
        self.refusal.take().map_or(Ok(()), Err)
    }
}

impl Moment for At<'_, '_> {
    fn bytes(&self, query: &Query) -> Answer {
        if self.refusal.borrow().is_some() {
            return None;
        }
        let mut answers = self.local.answers.borrow_mut();
        let Answers(held) = match answers.get_mut(query) {
            Some(answers) => answers,
            None => answers.entry(query.clone()).or_default(),
        };
        let side = self.index % 2;
        if let Some(held) = held[side].as_ref().filter(|held| held.moment == self.number) {
            return held.worked.answer.clone();
        }
        match self.work_out(query, held) {
            Ok(worked) => {
                held[side].insert(Held { moment: self.number, worked }).worked.answer.clone()
            }
            Err(refusal) => self.refusal.replace(Some(refusal)).and(None),
        }
    }
}

impl Source for At<'_, '_> {
    fn slots_read(&self, query: &Query) -> Vec<(Address, U256)> {
        let slots = |reads: &[Read]| Vec::from_iter(reads.iter().filter_map(Read::slot));
        // Asking counts its cost, and keeps the reads unless they are many.
        if self.bytes(query).is_none() {
            return vec![];
        }
        let answers = self.local.answers.borrow();
        let held = answers.get(query).and_then(|Answers(held)| held[self.index % 2].as_ref());
        held.and_then(|held| held.worked.reads.as_deref()).map(slots).unwrap_or_else(|| {
            let machine = &mut *self.local.machine.borrow_mut();
            machine.go_to(self.timeline.at(self.index));
            slots(&Worked::keeping(usize::MAX, query, machine).reads.unwrap_or_default())
        })
    }
}

impl At<'_, '_> {
    fn work_out(&self, query: &Query, held: &[Option<Held>; 2]) -> Result<Rc<Worked>> {
        let machine = &mut *self.local.machine.borrow_mut();
        machine.go_to(self.timeline.at(self.index));
        let mut earlier = held.iter().flatten().map(|held| &held.worked);
        let worked = match earlier.find(|worked| worked.holds(machine)) {
            Some(worked) => {
                debug_assert_eq!(worked.answer, Worked::out(query, machine).answer);
                Rc::clone(worked)
            }
            None => {
                check_time(self.local.deadline)?;
                Rc::new(Worked::out(query, machine))
            }
        };
        self.asked.set(self.asked.get() + 1);
        self.gas_used.set(self.gas_used.get() + worked.gas_used);
        probe::check_cost(self.asked.get(), self.gas_used.get()).map(|()| worked)
    }
}

impl Worked {
    fn out(query: &Query, machine: &mut Machine) -> Self {
        Self::keeping(KEPT_READS, query, machine)
    }

    fn keeping(most_reads: usize, query: &Query, machine: &mut Machine) -> Self {
        machine.world().reads = Some(Vec::with_capacity(4));
        let mut word = |address: Address, read: fn(revm::state::AccountInfo) -> U256| {
            let Ok(account) = revm::Database::basic(machine.world(), address);
            Some(Bytes::from(account.map_or(U256::ZERO, read).to_be_bytes_vec()))
        };
        let (answer, gas_used, read_the_block) = match query {
            Query::Balance(address) => (word(*address, |account| account.balance), 0, false),
            Query::CodeSize(address) => {
                let size = |account: revm::state::AccountInfo| {
                    U256::from(account.code.map_or(0, |code| code.len()))
                };
                (word(*address, size), 0, false)
            }
            Query::Call { to, data, gas } => {
                let answered = machine.ask(*to, data.clone(), u64::from(*gas));
                (answered.answer, answered.gas_used, answered.read_the_block)
            }
        };
        let world = machine.world();
        let reads = world.reads.take().unwrap_or_default();
        Self {
            answer,
            // On a node, questions asked together warm the state for each other.
            gas_used: gas_used.saturating_sub(reads.len() as u64 * COLD_SURCHARGE),
            reads: Some(reads).filter(|reads| reads.len() <= most_reads),
            block: read_the_block.then(|| Rc::clone(&world.point.block)),
        }
    }

    fn holds(&self, machine: &mut Machine) -> bool {
        let world = machine.world();
        self.block.as_ref().is_none_or(|block| *block == world.point.block)
            && self.reads.as_ref().is_some_and(|all| all.iter().all(|read| world.still_holds(read)))
    }
}
