//! One attempt to have one node answer a set of calls, in requests of the size that it takes.

use std::{
    collections::{BTreeSet, VecDeque},
    time::Instant,
};

use futures::{StreamExt, stream::FuturesUnordered};

use crate::{
    Call,
    fault::Fault,
    limits,
    node::{Node, Traffic},
    reply::Answer,
    response::{Heard, Shortfall},
    wording::Kind,
};

/// How a set of calls is to be asked.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Manner<'a> {
    /// Each answer is kept, whichever node gave it and when.
    Each,
    /// All answers come from one exchange, in order.
    Together,
    Optional,
    /// An error is a refusal, unless it holds one of these phrases.
    Send {
        routine: &'a [&'a str],
    },
}

impl Manner<'_> {
    pub(crate) fn traffic(self) -> Traffic {
        match self {
            Self::Each | Self::Together => Traffic::Read,
            Self::Optional => Traffic::Optional,
            Self::Send { .. } => Traffic::Send,
        }
    }
}

/// What was answered before a fault stays answered.
#[derive(Default)]
pub(crate) struct Exchanged {
    pub answers: Vec<(usize, Answer)>,
    pub fault: Option<Fault>,
}

struct Exchange<'a> {
    node: &'a Node,
    calls: &'a [Call],
    manner: Manner<'a>,
    unsent: VecDeque<usize>,
    /// Calls of a batch that failed for no stated reason. One such failure may be chance.
    failed_once: BTreeSet<usize>,
    /// Set when they fail again. It halves until the size or the call to blame is found.
    trial_size: Option<usize>,
    has_culprit: bool,
    done: Exchanged,
}

impl Node {
    /// Asks the calls at the places `ids`.
    pub(crate) async fn exchange(
        &self,
        calls: &[Call],
        ids: Vec<usize>,
        manner: Manner<'_>,
    ) -> Exchanged {
        if let Err(fault) = self.identify(manner.traffic()).await {
            return Exchanged { answers: vec![], fault: Some(fault) };
        }
        let mut exchange = Exchange {
            node: self,
            calls,
            manner,
            unsent: ids.into(),
            failed_once: BTreeSet::new(),
            trial_size: None,
            has_culprit: false,
            done: Exchanged::default(),
        };
        let mut under_way = FuturesUnordered::new();
        loop {
            while let Some(ids) = exchange.next_request(under_way.len()) {
                under_way.push(self.checked_request(calls, ids, manner.traffic()));
            }
            match under_way.next().await {
                Some((ids, heard)) => exchange.take(ids, heard),
                None => return exchange.end(),
            }
        }
    }

    async fn checked_request(
        &self,
        calls: &[Call],
        ids: Vec<usize>,
        traffic: Traffic,
    ) -> (Vec<usize>, Heard) {
        let is_optional = traffic == Traffic::Optional;
        let timeout = if is_optional { limits::OPTIONAL_REQUEST } else { limits::REQUEST };
        let heard = self.request(calls, &ids, traffic, timeout).await;
        if let Some(Shortfall::Fault(fault)) = &heard.shortfall
            && (!is_optional || matches!(fault, Fault::Unreachable))
        {
            self.note_failure(fault);
        }
        // This tells a node that refuses everything from one that refused these calls.
        if heard.is_turned_away
            && let Err(fault) = self.identify_anew(traffic).await
        {
            return (ids, fault.into());
        }
        (ids, heard)
    }
}

impl Exchange<'_> {
    fn next_request(&mut self, under_way: usize) -> Option<Vec<usize>> {
        if self.unsent.is_empty() || self.done.fault.is_some() {
            return None;
        }
        let now = Instant::now();
        let paced_size = self.node.pace(self.manner.traffic()).meter().request_size(now);
        let habits = self.node.habits.lock();
        let size = habits.batch_size(now).min(self.trial_size.unwrap_or(usize::MAX));
        let (size, at_once) = match (self.manner, paced_size) {
            (Manner::Together, _) => (size, 1),
            // Nodes run a batch's calls one after another, and a slow one would fail them all.
            (Manner::Optional, _) => (1, limits::PARALLEL_REQUESTS),
            // A large set takes its turns among the other callers.
            (_, Some(paced_size)) => (size.min(paced_size), 2),
            (_, None) => (size, limits::PARALLEL_REQUESTS),
        };
        if under_way >= at_once {
            return None;
        }
        let mixes = |id: &&usize| !habits.spoils_batches(self.calls[**id].method, now);
        let count = self.unsent.iter().take(size).take_while(mixes).count().max(1);
        Some(self.unsent.drain(..count).collect())
    }

    fn take(
        &mut self,
        mut ids: Vec<usize>,
        Heard { mut answers, shortfall, is_turned_away }: Heard,
    ) {
        let (sent, answered) = (ids.len(), answers.len());
        if shortfall.is_some() && matches!(self.manner, Manner::Together) {
            answers.clear();
        }
        if shortfall.is_some() {
            ids.retain(|id| answers.iter().all(|(answered, _)| answered != id));
            ids.iter().rev().for_each(|id| self.unsent.push_front(*id));
        }
        match shortfall {
            Some(Shortfall::BatchSize(most)) => self.lower_batch_size(most.unwrap_or(sent / 2)),
            Some(Shortfall::Batch) => {
                if ids.iter().any(|id| self.failed_once.contains(id)) {
                    // Some hosts answer a batch as far as their cap.
                    let size = if answered > 0 { answered } else { sent / 2 };
                    self.trial_size = Some(self.trial_size.unwrap_or(size).min(size));
                }
                self.failed_once.extend(ids);
            }
            Some(Shortfall::Fault(fault)) => self.fail(fault),
            None => {}
        }
        for (id, mut answer) in answers {
            if let Err(error) = &mut answer {
                let (method, now) = (self.calls[id].method, Instant::now());
                match error.kind {
                    // Nothing has shown that it answers any other call.
                    Kind::Forbidden if !self.node.has_identity() => {
                        self.fail(Fault::Refusing(error.reason()));
                        continue;
                    }
                    Kind::Forbidden if matches!(self.manner, Manner::Optional) => {
                        error.kind = Kind::NoMethod;
                    }
                    _ => {}
                }
                let is_barred = matches!(error.kind, Kind::NoMethod | Kind::Forbidden);
                if self.trial_size.is_some() && sent == 1 {
                    self.has_culprit |= is_barred || is_turned_away;
                    if is_barred {
                        self.node.habits.lock().note_spoiler(method, now);
                    }
                }
                if error.kind == Kind::NoMethod {
                    self.node.habits.lock().note_lack(method, error, now);
                }
            } else if matches!(self.manner, Manner::Optional) {
                self.node.habits.lock().note_answer(self.calls[id].method);
            }
            self.done.answers.push((id, answer));
        }
    }

    /// A rate limit is the least that can be wrong.
    fn fail(&mut self, fault: Fault) {
        if matches!(self.done.fault, None | Some(Fault::RateLimited { .. })) {
            self.done.fault = Some(fault);
        }
    }

    fn lower_batch_size(&self, calls: usize) {
        let (chain, place, habits) = (&self.node.chain, self.node.place, &self.node.habits);
        if habits.lock().lower_batch_size(calls, Instant::now()) {
            tracing::debug!(chain, node = place, calls, "a node takes only smaller batches");
        }
    }

    fn end(self) -> Exchanged {
        let has_worked = self.done.fault.as_ref().is_none_or(Fault::is_about_rate);
        if let Some(size) = self.trial_size.filter(|_| has_worked && !self.has_culprit) {
            self.lower_batch_size(size);
        }
        self.done
    }
}
