//! Gets a set of calls answered: by which node, after which waits, and when to give up.
//!
//! | A node | Then |
//! |---|---|
//! | is down, or busy | the next is asked, and all of them twice more |
//! | lags | it is asked again, then the next, for about four seconds |
//! | limits our rate | the next is asked, and then we wait for as long as calls are being answered |
//! | lacks the method or the state, or refuses a transaction | the others are asked, and then that is the reply |

use std::{
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use crate::{
    Call, Rpc,
    exchange::{Exchanged, Manner},
    fault::Fault,
    limits,
    node::{Node, Traffic},
    reply::Answer,
    wording::Kind,
};

/// How good an answer is. A better one takes its place.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Worth {
    /// The node lacks the method.
    Lacking,
    /// The node will not do it, and another might.
    Declined,
    /// The node might do it next time.
    Busy,
    Final,
}

#[derive(Default, Clone)]
struct Slot {
    best: Option<(Worth, Answer)>,
    declined_by: Vec<usize>,
}

pub(crate) struct Errand<'a> {
    rpc: &'a Rpc,
    calls: &'a [Call],
    manner: Manner<'a>,
    slots: Vec<Slot>,
    /// When a call last got its final answer.
    progressed: Instant,
    /// Since then.
    failed_passes: usize,
    limited_since: Option<Instant>,
}

impl Slot {
    fn worth(&self) -> Option<Worth> {
        self.best.as_ref().map(|(worth, _)| *worth)
    }

    fn is_declined(&self) -> bool {
        matches!(self.worth(), Some(Worth::Lacking | Worth::Declined))
    }
}

impl<'a> Errand<'a> {
    pub(crate) fn new(rpc: &'a Rpc, calls: &'a [Call], manner: Manner<'a>) -> Self {
        let slots = vec![Slot::default(); calls.len()];
        let progressed = Instant::now();
        Self { rpc, calls, manner, slots, progressed, failed_passes: 0, limited_since: None }
    }

    /// An answer for each call, in order.
    pub(crate) async fn run(mut self) -> Result<Vec<Answer>, Fault> {
        loop {
            let faults = self.pass().await;
            let is_settled = |slot: &Slot| match slot.worth() {
                Some(Worth::Final) => true,
                // A node that failed just now might have what the others lack.
                _ => slot.is_declined() && faults.iter().all(|(node, _)| !self.awaits(node)),
            };
            if self.slots.iter().all(is_settled) {
                break;
            }
            let faults = Vec::from_iter(faults.into_iter().map(|(_, fault)| fault));
            if let Some(pause) = self.pause_after(&faults) {
                tokio::time::sleep(pause).await;
                continue;
            }
            let is_busy = |fault: &Fault| matches!(fault, Fault::Busy(_));
            let has_answers = self.slots.iter().all(|slot| slot.best.is_some());
            if has_answers && faults.iter().all(is_busy) && self.traffic() != Traffic::Optional {
                break;
            }
            return Err(faults.into_iter().next().unwrap_or(Fault::Malformed));
        }
        Ok(self.slots.into_iter().filter_map(|slot| Some(slot.best?.1)).collect())
    }

    fn traffic(&self) -> Traffic {
        self.manner.traffic()
    }

    /// A refused transaction is sent again anyway, and its refusal is what there is to tell.
    fn awaits(&self, node: &Node) -> bool {
        self.traffic() != Traffic::Send && !node.is_written_off()
    }

    /// Asks each node in turn for what is still open.
    async fn pass(&mut self) -> Vec<(&'a Node, Fault)> {
        let (rpc, mut faults) = (self.rpc, Vec::<(&Node, Fault)>::new());
        let current = rpc.current.load(Relaxed);
        let mut nodes =
            Vec::from_iter(rpc.nodes.iter().cycle().skip(current).take(rpc.nodes.len()));
        if nodes.len() > 1 {
            let now = Instant::now();
            nodes.sort_by_cached_key(|node| node.pace(self.traffic()).meter().paused_until(now));
        }
        for node in nodes {
            let open = self.open_at(node);
            // Neither another opinion nor a shorter wait is worth a dead node's timeout.
            let is_spare = open.iter().all(|id| self.slots[*id].is_declined())
                && !self.awaits(node)
                || self.limited_since.is_some() && node.place != current;
            if open.is_empty() || is_spare && node.has_failed_lately() {
                continue;
            }
            let mut fault = self.ask(node, open).await;
            if matches!(fault, Some(Fault::Lagging(_))) {
                // Behind a balancer, the next request may reach another backend.
                fault = self.ask(node, self.open_at(node)).await;
            }
            match fault {
                Some(fault) => {
                    tracing::debug!(chain = rpc.chain, node = node.place, %fault, "node unavailable");
                    faults.push((node, fault));
                }
                None if self.traffic() == Traffic::Optional => {}
                None => {
                    let left = faults.iter().find(|(node, _)| node.place == current);
                    // A rate limit passes, and one call that a node cannot answer is no reason to leave it.
                    let is_passing =
                        |fault: &Fault| matches!(fault, Fault::RateLimited { .. } | Fault::Busy(_));
                    if let Some((_, fault)) = left.filter(|(_, fault)| !is_passing(fault)) {
                        rpc.change_node(current, node.place, fault);
                    }
                }
            }
        }
        faults
    }

    fn open_at(&self, node: &Node) -> Vec<usize> {
        let is_open = |slot: &Slot| {
            slot.worth() != Some(Worth::Final) && !slot.declined_by.contains(&node.place)
        };
        (0..self.slots.len()).filter(|id| is_open(&self.slots[*id])).collect()
    }

    async fn ask(&mut self, node: &Node, mut open: Vec<usize>) -> Option<Fault> {
        if self.traffic() == Traffic::Optional {
            open.retain(|id| {
                let lack = node.habits.lock().lack(self.calls[*id].method, Instant::now());
                lack.map(|error| self.keep(node, *id, Worth::Lacking, Err(error))).is_none()
            });
            if open.is_empty() {
                return None;
            }
        }
        let Exchanged { mut answers, mut fault } =
            node.exchange(self.calls, open, self.manner).await;
        for (_, lag) in answers.extract_if(.., |(_, answer)| kind(answer) == Some(Kind::Lagging)) {
            fault = fault.or(lag.err().map(|error| Fault::Lagging(error.reason())));
        }
        let is_together = matches!(self.manner, Manner::Together);
        if is_together && fault.is_some() {
            return fault;
        }
        let worst = answers.iter().map(|(_, answer)| self.worth(answer)).min();
        for (id, answer) in answers {
            let own = self.worth(&answer);
            let worth = worst.filter(|_| is_together).unwrap_or(own);
            if let (Worth::Busy, Worth::Busy, Err(error)) = (own, worth, &answer) {
                fault.get_or_insert_with(|| Fault::Busy(error.reason()));
            }
            self.keep(node, id, worth, answer);
        }
        fault
    }

    fn worth(&self, answer: &Answer) -> Worth {
        let Err(error) = answer else { return Worth::Final };
        match (self.manner, error.kind) {
            (Manner::Send { routine }, _) if error.says(routine) => Worth::Final,
            (_, Kind::NoMethod | Kind::Unsupported) => Worth::Lacking,
            (Manner::Send { .. }, _) | (_, Kind::Pruned | Kind::Forbidden) => Worth::Declined,
            (_, Kind::Busy) => Worth::Busy,
            _ => Worth::Final,
        }
    }

    fn keep(&mut self, node: &Node, id: usize, worth: Worth, answer: Answer) {
        let slot = &mut self.slots[id];
        match worth {
            Worth::Lacking | Worth::Declined => slot.declined_by.push(node.place),
            Worth::Busy => {}
            Worth::Final => {
                (self.progressed, self.failed_passes, self.limited_since) =
                    (Instant::now(), 0, None);
            }
        }
        if Some(worth) > slot.worth() {
            slot.best = Some((worth, answer));
        }
    }

    /// The wait before the next pass, or `None` to give up.
    fn pause_after(&mut self, faults: &[Fault]) -> Option<Duration> {
        if faults.iter().any(|fault| matches!(fault, Fault::RateLimited { .. })) {
            let since = self.limited_since.get_or_insert_with(Instant::now);
            // The node's pace does the waiting.
            return (since.elapsed() < limits::RATE_PATIENCE_ALONE).then_some(Duration::ZERO);
        }
        if faults.iter().all(|fault| matches!(fault, Fault::Throttled(_))) {
            return None;
        }
        let lags = faults.iter().any(|fault| matches!(fault, Fault::Lagging(_)));
        let pauses: &[Duration] = if lags { &limits::LAG_PAUSES } else { &limits::FAULT_PAUSES };
        self.failed_passes += 1;
        let has_time = self.progressed.elapsed() < limits::SILENCE;
        pauses.get(self.failed_passes - 1).copied().filter(|_| has_time)
    }
}

fn kind(answer: &Answer) -> Option<Kind> {
    answer.as_ref().err().map(|error| error.kind)
}
