//! Runs a route until it ends or needs a signature. Arguments go from tool to tool as they were given.

use std::time::Duration;

use aomi_sdk::ToolReturn;
use lockgate_core::{Code, Error, Result, build::OperationCall, stages};
use lockgate_pipeline::Proposal;
use lockgate_worker::{Call, CallError, Plugin};
use serde_json::{Value, json};

use crate::{
    app::{OwnTool, Tool},
    arguments,
    draft::{Draft, Item},
    host::{HostTool, Lane, Role},
    ids, review,
    route::{self, Aliases, Bound, Route, Step},
    scene::Scene,
};

/// After a signature there is no caller to try again, so what did not start gets these pauses, in seconds.
pub(crate) const PAUSES: &[u64] = &[1, 2, 4, 8, 15];

pub(crate) struct Run<'a> {
    scene: &'a Scene<'a>,
    pub route: Route,
    /// What earlier operations put into the same Build.
    before: &'a [Item],
    pauses: &'static [u64],
    messages: Vec<Item>,
    /// Of the tool that the caller named.
    first_value: Option<Value>,
    /// Of the App's own tool that ran last.
    pub last_value: Option<Value>,
    /// A plugin died or was stopped in the middle of a tool.
    pub was_cut_short: bool,
}

impl Scene<'_> {
    /// Runs a tool for its caller, and returns its value with whatever it wants signed first.
    pub async fn operate(
        &self,
        tool: Tool<'_>,
        arguments: Value,
        before: &[Item],
    ) -> Result<(Value, Draft)> {
        let operation = tool.name().to_owned();
        let call = OperationCall { operation, arguments: arguments::recorded(&arguments) };
        // Only the caller's own call takes names, so no plugin's route can read the address book.
        let arguments = match tool {
            Tool::Host(host) => self.resolve_names(host, arguments).await?,
            Tool::Own(..) => arguments,
        };
        let route = Route::of_call(tool.name(), arguments);
        let mut run = Run { before, pauses: &[], ..Run::resuming(self, route) };
        let items = run.until_signature().await?;
        let draft = Draft {
            has_explicit: matches!(tool, Tool::Host(_)) && !items.is_empty(),
            items,
            operations: vec![call],
            routes: Vec::from_iter((!run.route.is_finished()).then_some(run.route)),
        };
        Ok((run.first_value.unwrap_or_default(), draft))
    }
}

/// Tries `work` again after each pause for as long as its failure may pass.
pub(crate) async fn patiently<T, E, F: Future<Output = Result<T, E>>>(
    pauses: &[u64],
    may_pass: impl Fn(&E) -> bool,
    work: impl Fn() -> F,
) -> Result<T, E> {
    for seconds in pauses {
        match work().await {
            Err(error) if may_pass(&error) => {}
            done => return done,
        }
        tokio::time::sleep(Duration::from_secs(*seconds)).await;
    }
    work().await
}

impl<'a> Run<'a> {
    pub fn resuming(scene: &'a Scene<'a>, route: Route) -> Self {
        Self {
            scene,
            route,
            before: &[],
            pauses: PAUSES,
            messages: vec![],
            first_value: None,
            last_value: None,
            was_cut_short: false,
        }
    }

    pub async fn retrying<T, F: Future<Output = Result<T>>>(
        &self,
        work: impl Fn() -> F,
    ) -> Result<T> {
        patiently(self.pauses, |error: &Error| error.code.may_pass(), work).await
    }

    /// The steps of the next Build, or none if the route has ended.
    pub async fn until_signature(&mut self) -> Result<Vec<Item>> {
        while let Some((step, awaited, depth)) = self.route.next_step() {
            let tool = self.scene.app.tool(&step.tool)?;
            let arguments = self.with_awaited(&step, awaited).await?;
            let done = match tool {
                Tool::Own(plugin, tool) => self.own(plugin, tool, arguments, depth).await,
                // A plugin's integers are exact, unlike a caller's, so staging may have them as strings.
                Tool::Host(tool) if depth > 0 => {
                    self.host(tool, &step, &arguments::recorded(&arguments)).await
                }
                Tool::Host(tool) => self.host(tool, &step, &arguments).await,
            };
            let is_harmless = matches!(step.role(self.scene.app), None | Some(Role::Read));
            match done {
                Ok(items) if items.is_empty() => {}
                Ok(items) => return Ok(items),
                Err(_) if step.may_fail && is_harmless && !self.was_cut_short => {
                    self.route.finish(Bound::Value(Value::Null));
                }
                // The caller's request was sound, and the plugin's was not.
                Err(error)
                    if depth > 0 && matches!(error.code, Code::InvalidRequest | Code::NotFound) =>
                {
                    let lacks_chain = ["chain_id: is required", "cluster: is required"]
                        .iter()
                        .any(|cause| error.message.starts_with(cause));
                    let fix = if lacks_chain {
                        "; select a chain, or set the plugin's `chain`"
                    } else {
                        ""
                    };
                    return Err(route::invalid(format!("{}: {error}{fix}", step.tool)));
                }
                Err(error) => return Err(error),
            }
        }
        self.take_staged()
    }

    /// What is staged and that no step commits is offered all the same.
    fn take_staged(&mut self) -> Result<Vec<Item>> {
        self.route.staged_family().map_or(Ok(vec![]), |family| self.route.take(family, &[]))
    }

    async fn with_awaited(&self, step: &Step, awaited: Aliases) -> Result<Value> {
        let mut arguments = step.arguments.as_object().cloned().unwrap_or_default();
        let Scene { apps, caller, .. } = self.scene;
        for (alias, bound) in awaited {
            let value = match bound {
                Bound::Value(value) => value,
                Bound::Artifact { digest, step } => {
                    self.retrying(|| apps.pipeline.artifact(caller, &digest, step)).await?.into()
                }
                Bound::Promised(_) => return Err(Code::Internal.because("a step ran too early")),
            };
            arguments.insert(alias, value);
        }
        Ok(arguments.into())
    }

    async fn own(
        &mut self,
        plugin: &Plugin,
        tool: &OwnTool,
        arguments: Value,
        depth: usize,
    ) -> Result<Vec<Item>> {
        arguments::check(&tool.validator, &arguments)?;
        let Scene { caller, selection, app, .. } = self.scene;
        let call = Call {
            tool: tool.name.clone(),
            arguments,
            // Callers choose the names of their sessions.
            session_id: format!(
                "{}/{}",
                caller.token,
                selection.session.as_deref().unwrap_or_default()
            ),
            state_attributes: self.scene.state_attributes(),
        };
        let never_started = |error: &CallError| matches!(error, CallError::NotStarted(_));
        let returned = patiently(self.pauses, never_started, || plugin.call(call.clone())).await;
        self.was_cut_short = matches!(returned, Err(CallError::CutShort(_)));
        let returned = returned
            .map_err(|error| Code::OperationFailed.because(format!("{}: {error}", tool.name)))?;
        let ToolReturn { value, routes } = ToolReturn::from_value(returned)
            .map_err(|error| route::invalid(lockgate_core::text::inert(&error.to_string(), 200)))?;
        self.last_value = Some(value.clone());
        // On a copy, so that a route which is refused leaves this step unfinished.
        let mut route = self.route.clone();
        route.finish(Bound::Value(value.clone()));
        route.push(app, routes, depth + 1)?;
        self.route = route;
        self.first_value.get_or_insert(value);
        Ok(vec![])
    }

    /// Returns items when they are to be signed now.
    async fn host(&mut self, tool: &HostTool, step: &Step, arguments: &Value) -> Result<Vec<Item>> {
        let family = tool.family;
        let value = match tool.role {
            Role::Read => self.ask_family(tool, arguments).await?.0,
            Role::Stage(Lane::Message) => return self.message(tool, arguments).await,
            Role::Stage(lane) => {
                let (value, body) = self.ask_family(tool, arguments).await?;
                self.first_value.get_or_insert(value);
                ids::yielded(
                    lane,
                    &[self.route.stage(Item { family, lane, body, execution: None })?],
                )
                .into()
            }
            Role::Simulate => self.simulate(tool, step, arguments).await?,
            Role::Discard => {
                json!({ "discarded": self.route.take(family, &ids::read(arguments)?)?.len() })
            }
            Role::Commit => {
                let execution = ids::execution(arguments)?;
                let mut items = self.route.take(family, &ids::read(arguments)?)?;
                items.iter_mut().for_each(|item| item.execution = execution);
                self.route.finish(Bound::Promised(items.len() - 1));
                return Ok(items);
            }
        };
        self.route.finish(Bound::Value(value.clone()));
        self.first_value.get_or_insert(value);
        Ok(vec![])
    }

    /// The tool's value, and its stage body if it has one.
    async fn ask_family(&self, tool: &HostTool, arguments: &Value) -> Result<(Value, Value)> {
        let tools = self.scene.apps.catalog.family(tool.family)?;
        let ask = || tools.call(tool.name(), arguments, self.scene.context(tool.family));
        self.retrying(ask).await.map(|output| (output.value, output.step.unwrap_or_default()))
    }

    async fn message(&mut self, tool: &HostTool, arguments: &Value) -> Result<Vec<Item>> {
        let app = self.scene.app;
        let commits_later = self.route.steps().any(|step| step.role(app) == Some(Role::Commit));
        if self.route.staged_family().is_some() && !commits_later {
            // A permit often rests on the approval that was staged before it.
            return self.take_staged();
        }
        let (value, body) = self.ask_family(tool, arguments).await?;
        let is_same_tool = |step: &Step| tool.names.contains(&step.tool.as_str());
        let has_more =
            self.route.following().is_some_and(|next| next.is_message(app) && is_same_tool(next));
        self.first_value.get_or_insert(value);
        self.route.finish(Bound::Promised(self.messages.len()));
        self.messages.push(Item {
            family: tool.family,
            lane: Lane::Message,
            body,
            execution: None,
        });
        Ok(if has_more { vec![] } else { std::mem::take(&mut self.messages) })
    }

    /// A failure ends the route whatever its enforcement says.
    async fn simulate(&self, tool: &HostTool, step: &Step, arguments: &Value) -> Result<Value> {
        let selected = self.route.select(tool.family, &ids::read(arguments)?)?;
        let on_node = ids::on_node(tool.family, arguments)?;
        let offered = match self.route.steps().nth(1) {
            None => Some(vec![]),
            Some(next) if next.role(self.scene.app) == Some(Role::Commit) => {
                ids::read(&next.arguments).ok()
            }
            Some(_) => None,
        };
        let offered = offered.and_then(|asked| self.route.select(tool.family, &asked).ok());
        let is_offered_next = offered.is_some_and(|offered| {
            offered.iter().map(|(id, _)| id).eq(selected.iter().map(|(id, _)| id))
        });
        if is_offered_next && !step.is_bound() && !on_node {
            // The Build is simulated next, and shows a failure with all its evidence.
            return Ok(Value::Null);
        }
        let items = self.before.iter().cloned().chain(selected.into_iter().map(|(_, item)| item));
        let proposal = self.scene.proposal(Draft { items: items.collect(), ..Draft::default() })?;
        let execution = ids::execution(arguments)?.or(proposal.execution);
        let proposal = Proposal { on_node, execution, ..proposal };
        let Scene { apps, caller, .. } = self.scene;
        let build = self.retrying(|| apps.pipeline.propose(caller, proposal.clone())).await?;
        if let Some(evidence) = &build.evidence {
            stages::require_pass(evidence, "the route's simulation failed")?;
        }
        Ok(review::of_build(&build, &apps.pipeline.asset_names().await?).into())
    }
}
