//! What is left of a plugin's route. It is sealed into Builds, so a later release must still read it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use aomi_sdk::{EnforcementPolicy, RouteStep, RouteTrigger};
use lockgate_core::{Code, Digest, Error, Family, Result, limits, text};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    app::{App, Tool},
    draft::Item,
    host::{Lane, Role},
    ids::{self, Id},
};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Route {
    /// The last is the route that was returned last, and runs first.
    frames: Vec<Frame>,
    staged: Vec<(Id, Item)>,
    last_id: Id,
    /// Of all the routes that its tools have returned.
    step_count: usize,
}

/// The route that one tool returned. Its aliases are its own.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Frame {
    depth: usize,
    steps: VecDeque<Step>,
    bound: Aliases,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Step {
    pub tool: String,
    pub arguments: Value,
    awaits: Vec<String>,
    bind_as: Option<String>,
    /// Its enforcement says to continue, and nothing awaits it.
    pub may_fail: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    Value(Value),
    /// What this step, from 0, of the Build that is being made will give.
    Promised(usize),
    /// A signature stays in the store: a sealed route passes through the caller's hands.
    Artifact {
        digest: Digest,
        step: usize,
    },
}

pub type Aliases = BTreeMap<String, Bound>;

pub fn invalid(cause: impl std::fmt::Display) -> Error {
    Code::OperationFailed.because(format!("the plugin's route cannot run: {cause}"))
}

impl Route {
    pub fn of_call(tool: &str, arguments: Value) -> Self {
        let step = Step { tool: tool.to_owned(), arguments, ..Step::default() };
        let frame = Frame { depth: 0, steps: [step].into(), bound: BTreeMap::new() };
        Self { frames: vec![frame], ..Self::default() }
    }

    pub fn is_finished(&self) -> bool {
        self.staged.is_empty() && self.steps().next().is_none()
    }

    /// In the order in which they will run.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.frames.iter().rev().flat_map(|frame| &frame.steps)
    }

    /// The next step, with what it awaits and how deep it lies.
    pub fn next_step(&mut self) -> Option<(Step, Aliases, usize)> {
        while self.frames.pop_if(|frame| frame.steps.is_empty()).is_some() {}
        let frame = self.frames.last()?;
        let step = frame.steps.front()?.clone();
        let awaited = frame.bound.iter().filter(|(alias, _)| step.awaits.contains(alias));
        let awaited = awaited.map(|(alias, bound)| (alias.clone(), bound.clone())).collect();
        Some((step, awaited, frame.depth))
    }

    /// The step after the next, if the same tool returned both.
    pub fn following(&self) -> Option<&Step> {
        self.frames.last()?.steps.get(1)
    }

    /// Ends the next step. Its result is kept only for as long as a step awaits it.
    pub fn finish(&mut self, result: Bound) {
        let Some(Frame { steps, bound, .. }) = self.frames.last_mut() else { return };
        bound.extend(steps.pop_front().and_then(|step| step.bind_as).map(|alias| (alias, result)));
        bound.retain(|alias, _| steps.iter().any(|step| step.awaits.contains(alias)));
    }

    /// Puts a route that a tool returned ahead of the rest. All of it is checked before any of it runs.
    pub fn push(&mut self, app: &App, returned: Vec<RouteStep>, depth: usize) -> Result<()> {
        if returned.is_empty() {
            return Ok(());
        }
        if depth > limits::ROUTE_DEPTH {
            return Err(invalid(format!("routes return routes over {} deep", limits::ROUTE_DEPTH)));
        }
        let groups: Vec<_> = returned.into_iter().map(with_enforced).collect();
        self.step_count += groups.iter().map(Vec::len).sum::<usize>();
        if self.step_count > limits::ROUTE_STEPS {
            return Err(invalid(format!("it has over {} steps", limits::ROUTE_STEPS)));
        }
        for step in groups.iter().flatten() {
            app.tool(&step.tool).map_err(|error| match error.code {
                Code::NotFound => invalid(error),
                _ => error,
            })?;
            if !(step.arguments.is_object() || step.arguments.is_null()) {
                return Err(invalid(format!("the arguments of {} are no object", step.tool)));
            }
        }
        let steps = in_order(groups, |step| step.is_message(app))?.into();
        self.frames.push(Frame { depth, steps, bound: BTreeMap::new() });
        Ok(())
    }

    pub fn stage(&mut self, item: Item) -> Result<Id> {
        if self.staged.len() == limits::ACTIONS {
            return Err(invalid(format!("it stages over {} steps", limits::ACTIONS)));
        }
        self.last_id += 1;
        self.staged.push((self.last_id, item));
        Ok(self.last_id)
    }

    pub fn staged_family(&self) -> Option<Family> {
        self.staged.first().map(|(_, item)| item.family)
    }

    /// The items that `asked` names, or all of the family.
    pub fn select(&self, family: Family, asked: &[Id]) -> Result<Vec<(Id, Item)>> {
        let staged = || self.staged.iter().filter(|(_, item)| item.family == family).cloned();
        let find =
            |id: &Id| staged().find(|(own, _)| own == id).ok_or_else(|| ids::not_staged(*id));
        match asked {
            [] if staged().next().is_none() => Err(ids::nothing_staged()),
            [] => Ok(staged().collect()),
            _ => asked.iter().map(find).collect(),
        }
    }

    pub fn take(&mut self, family: Family, asked: &[Id]) -> Result<Vec<Item>> {
        let (ids, items): (Vec<_>, _) = self.select(family, asked)?.into_iter().unzip();
        self.staged.retain(|(id, _)| !ids.contains(id));
        Ok(items)
    }

    /// Replaces each promise with what `by` makes of its step.
    pub fn map_promises(&mut self, by: impl Fn(usize) -> Bound) {
        for bound in self.frames.iter_mut().flat_map(|frame| frame.bound.values_mut()) {
            if let Bound::Promised(step) = bound {
                *bound = by(*step);
            }
        }
    }

    /// The promised steps, from 0, that one of the App's own tools awaits.
    pub fn awaited_steps(&self, app: &App) -> Vec<usize> {
        let of_frame = |frame: &Frame| -> Vec<usize> {
            let own = frame.steps.iter().filter(|step| step.role(app).is_none());
            let bound =
                own.flat_map(|step| &step.awaits).filter_map(|alias| frame.bound.get(alias));
            let promised = |bound: &Bound| match bound {
                Bound::Promised(step) => Some(*step),
                _ => None,
            };
            bound.filter_map(promised).collect()
        };
        self.frames.iter().flat_map(of_frame).collect()
    }
}

impl Step {
    /// `None` for the App's own tool.
    pub fn role(&self, app: &App) -> Option<Role> {
        match app.tool(&self.tool) {
            Ok(Tool::Host(tool)) => Some(tool.role),
            _ => None,
        }
    }

    pub fn is_bound(&self) -> bool {
        self.bind_as.is_some()
    }

    /// Whether it is a message that can share a request with the one before it.
    pub fn is_message(&self, app: &App) -> bool {
        self.awaits.is_empty() && self.role(app) == Some(Role::Stage(Lane::Message))
    }
}

/// A step, and after it those that it enforces.
fn with_enforced(step: RouteStep) -> Vec<Step> {
    let RouteStep { tool, args, trigger, bind_as, enforcement, .. } = step;
    let awaits = match trigger {
        RouteTrigger::OnSyncReturn => vec![],
        RouteTrigger::OnBoundEvent { alias } => vec![alias],
        RouteTrigger::OnAllBoundEvents { aliases } => aliases,
    };
    let mut steps = vec![Step { tool, arguments: args, awaits, bind_as, may_fail: false }];
    if let Some(enforcement) = enforcement {
        let goes_on = enforcement.on_failure == EnforcementPolicy::Continue;
        steps.extend(enforcement.steps.into_iter().map(|step| Step {
            may_fail: goes_on,
            tool: step.tool,
            arguments: step.args,
            awaits: vec![],
            bind_as: step.bind_as,
        }));
    }
    steps
}

/// An awaiting step runs as soon as its aliases are bound, but never between two messages.
fn in_order(mut groups: Vec<Vec<Step>>, is_message: impl Fn(&Step) -> bool) -> Result<Vec<Step>> {
    let awaited: BTreeSet<_> = groups.iter().flat_map(|group| group[0].awaits.clone()).collect();
    let (mut steps, mut bound) = (Vec::<Step>::new(), BTreeSet::new());
    while let Some(first) = groups.first() {
        let immediate = groups.iter().position(|group| group[0].awaits.is_empty());
        let is_ready = |group: &Vec<Step>| {
            !group[0].awaits.is_empty() && group[0].awaits.iter().all(|alias| bound.contains(alias))
        };
        let joins =
            |index: &usize| steps.last().is_some_and(&is_message) && is_message(&groups[*index][0]);
        let next = immediate.filter(joins).or(groups.iter().position(is_ready)).or(immediate);
        let Some(next) = next else {
            let missing = first[0].awaits.iter().find(|alias| !bound.contains(*alias));
            let alias = text::quoted(missing.map_or("", String::as_str));
            return Err(invalid(format!("{} awaits {alias}, which no step binds", first[0].tool)));
        };
        for mut step in groups.remove(next) {
            if let Some(alias) = &step.bind_as {
                step.may_fail &= !awaited.contains(alias);
                if !bound.insert(alias.clone()) {
                    return Err(invalid(format!("it binds {} twice", text::quoted(alias))));
                }
            }
            steps.push(step);
        }
    }
    Ok(steps)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn any_step() -> impl Strategy<Value = (bool, Vec<usize>)> {
        (
            any::<bool>(),
            prop_oneof![2 => Just(vec![]), 1 => prop::collection::vec(0..5_usize, 1..3)],
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..Default::default() })]
        #[test]
        fn no_step_runs_before_what_it_awaits(shapes in prop::collection::vec(any_step(), 1..7)) {
            let step = |(index, (is_message, awaits)): (usize, &(bool, Vec<usize>))| vec![Step {
                tool: is_message.to_string(),
                bind_as: Some(index.to_string()),
                awaits: awaits.iter().map(usize::to_string).collect(),
                ..Step::default()
            }];
            let groups = shapes.iter().enumerate().map(step).collect();
            let mut can_run = BTreeSet::new();
            for _ in &shapes {
                let ready = (0..shapes.len()).filter(|index| shapes[*index].1.iter().all(|alias| can_run.contains(alias)));
                can_run = ready.collect();
            }
            let ordered = in_order(groups, |step| step.tool == "true" && step.awaits.is_empty());
            prop_assert_eq!(ordered.is_ok(), can_run.len() == shapes.len());
            let Ok(steps) = ordered else { return Ok(()) };
            prop_assert_eq!(steps.len(), shapes.len());
            for (index, step) in steps.iter().enumerate() {
                let is_bound = |alias| steps[..index].iter().any(|earlier| earlier.bind_as.as_ref() == Some(alias));
                prop_assert!(step.awaits.iter().all(is_bound));
            }
            let immediate = steps.iter().filter(|step| step.awaits.is_empty());
            prop_assert!(immediate.map(|step| &step.bind_as).is_sorted());
        }
    }
}
