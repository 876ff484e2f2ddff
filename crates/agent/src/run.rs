//! Works on a turn until it ends or has to wait. Each step is saved before the next begins.

use std::time::Duration;

use futures::FutureExt;
use lockgate_apps::Answer;
use lockgate_core::{Caller, Code, Result};
use lockgate_store::{ActionPhase, EventBody, StoredTurn, ToolEvent, TurnState, TurnStep};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::{
    Agent, Model, limits,
    prompt::{self, Prompt},
    tool_result,
    tools::{GET_ACTION, Toolbox},
    turn::{Call, Reply, Turn},
};

const NO_MODEL: &str = "no model is configured: add a [model] table with url and name to the \
                        configuration file, or give `lockgate dev` --model-url and --model";
const CUT_SHORT: &str = "The server stopped while this call ran. It may or may not have had its \
                         effect, so do not repeat it without checking. Any Action that it made is \
                         reported next. Whatever was staged has been discarded.";
const OVERTAKEN: &str = "An Action was made or has changed since you asked for this. Ask again if \
                         it is still wanted.";

struct Run<'a> {
    agent: &'a Agent,
    model: &'a Model,
    stored: StoredTurn<Turn>,
}

/// An error fails the turn, unless it is the store's.
pub async fn advance(agent: &Agent, stored: StoredTurn<Turn>) -> Result<()> {
    let model = agent.model.as_ref().ok_or_else(|| Code::OperationFailed.because(NO_MODEL))?;
    let seconds = model.config.turn_seconds;
    let late = |_| {
        Code::OperationFailed
            .because(format!("the turn took over {seconds} s (model.turn_seconds)"))
    };
    let work = Run { agent, model, stored }.until_idle();
    timeout(Duration::from_secs(seconds), work).await.map_err(late)?
}

impl Run<'_> {
    async fn until_idle(mut self) -> Result<()> {
        let (agent, claim) = (self.agent, self.stored.claim.clone());
        let (store, pipeline) = (&agent.store, &agent.apps.pipeline);
        // The stored form of a turn is longer than the one that the model reads.
        let earlier = store.turns_before(&self.stored, 2 * self.model.config.context_bytes).await?;
        self.recover().await?;
        loop {
            if pipeline.stopped().now_or_never().is_some() {
                return store.lease_turn_until(&claim, pipeline.clock().millis()).await.map(drop);
            }
            let standing = store.standing(&claim.turn).await?;
            let next_call = self.stored.document.open_calls().next().cloned();
            match next_call {
                Some(_) if standing.is_waiting || !standing.news.is_empty() => {
                    self.skip_calls();
                    self.save(TurnStep::default()).await?;
                }
                Some(call) => self.call(&call).await?,
                None if standing.is_waiting => {
                    if store.park_turn(&claim, pipeline.clock().millis()).await? {
                        return Ok(());
                    }
                }
                None if !standing.news.is_empty() => self.tell(standing.news).await?,
                None => {
                    let request = self.request(&earlier).await?;
                    let reply = tokio::select! {
                        reply = self.ask(&request) => reply?,
                        () = pipeline.stopped() => continue,
                    };
                    let is_last = reply.calls.is_empty();
                    self.hear(reply).await?;
                    if is_last {
                        return Ok(());
                    }
                }
            }
        }
    }

    /// The token that started the turn, as it is now.
    async fn caller(&self) -> Result<Caller> {
        let StoredTurn { claim, document: turn, .. } = &self.stored;
        let token = self.agent.store.live_token(&turn.token, self.agent.clock().now()).await?;
        let token = token.ok_or_else(|| {
            Code::Unauthorized.because("the token that started the turn is revoked or expired")
        })?;
        Ok(Caller { wallets: turn.confinement.clone(), turn: Some(claim.clone()), ..token })
    }

    fn toolbox<'a>(&'a mut self, caller: &'a Caller) -> Result<Toolbox<'a>> {
        let StoredTurn { conversation, document, .. } = &mut self.stored;
        Toolbox::open(self.agent, self.model, caller, conversation, &mut document.selection)
    }

    async fn save(&self, step: TurnStep) -> Result<()> {
        let StoredTurn { claim, conversation, document, .. } = &self.stored;
        // Reasoning weighs little, so that it keeps no earlier turn from being read. Some weight bounds what is.
        let reasoning: usize = document.replies.iter().map(Reply::reasoning_bytes).sum();
        let step =
            TurnStep { weightless_bytes: reasoning - reasoning / limits::REASONING_WEIGHT, ..step };
        self.agent.store.save_turn(claim, document, step, self.agent.clock().millis()).await?;
        self.agent.announce(conversation);
        Ok(())
    }

    /// Clears up after a process that died in a tool call, a turn that did not complete, and a change of wallet or chain.
    async fn recover(&mut self) -> Result<()> {
        let Turn { is_calling, must_discard, is_reselected, .. } = self.stored.document;
        if !(is_calling || must_discard || is_reselected) {
            return Ok(());
        }
        let (caller, apps, turn) =
            (self.caller().await?, &self.agent.apps, &mut self.stored.document);
        // A step left behind would join the next simulation of all that are staged, and be paid with it.
        if is_calling || must_discard {
            apps.discard_staged(&caller, &turn.selection).await?;
        } else {
            apps.discard_unselected(&caller, &turn.selection).await?;
        }
        (turn.must_discard, turn.is_reselected) = (false, false);
        let mut step = TurnStep::default();
        if is_calling {
            step.events.extend(self.answer(tool_result::without_value("unknown", CUT_SHORT)));
            self.skip_calls();
        }
        self.save(step).await
    }

    fn skip_calls(&mut self) {
        for call in self.stored.document.open_calls() {
            call.result =
                Some(tool_result::marked(&tool_result::without_value("not_run", OVERTAKEN)));
        }
    }

    async fn call(&mut self, call: &Call) -> Result<()> {
        let caller = self.caller().await?;
        let arguments = call.parsed_arguments();
        let shown = tool_result::bounded(arguments.clone().unwrap_or_default());
        let running = self.tool_event(call, json!({ "status": "running", "arguments": shown }));
        self.stored.document.is_calling = true;
        self.save(TurnStep { events: vec![EventBody::ToolUpdate(running)], ..TurnStep::default() })
            .await?;

        let answer = match arguments {
            Ok(arguments) => self.toolbox(&caller)?.call(&call.name, arguments).await,
            Err(error) => Err(error),
        };
        let Answer { value, actions } = answer.unwrap_or_else(tool_result::refusal);
        let mut step = TurnStep::default();
        step.told.extend(actions.iter().map(ActionPhase::from));
        if call.name != GET_ACTION {
            step.committed.extend(actions.into_iter().map(|action| action.id.0));
        }
        step.events.extend(self.answer(tool_result::bounded(value)));
        self.save(step).await
    }

    /// Gives the call that was started its result.
    fn answer(&mut self, result: Value) -> Option<EventBody> {
        self.stored.document.is_calling = false;
        let call = self.stored.document.open_calls().next()?;
        call.result = Some(tool_result::marked(&result));
        let call = call.clone();
        Some(EventBody::ToolComplete(self.tool_event(&call, result)))
    }

    fn tool_event(&self, call: &Call, result: Value) -> ToolEvent {
        let id = format!("{}/{}", self.stored.claim.turn, call.id);
        ToolEvent { id, call_id: call.id.clone(), tool_name: call.name.clone(), result }
    }

    /// Reads Actions in the model's name, so that their text reaches it as a tool's and not as the user's.
    async fn tell(&mut self, news: Vec<ActionPhase>) -> Result<()> {
        let caller = self.caller().await?;
        let (mut reply, mut step) = (Reply::default(), TurnStep::default());
        for phase in news {
            let arguments = json!({ "id": phase.action });
            let answer = match self.toolbox(&caller)?.call(GET_ACTION, arguments.clone()).await {
                Err(error) if error.code == Code::StoreUnavailable => return Err(error),
                answer => answer.unwrap_or_else(tool_result::refusal),
            };
            step.told.push(answer.actions.first().map_or(phase, ActionPhase::from));
            reply.calls.push(Call {
                id: String::new(),
                name: GET_ACTION.to_owned(),
                arguments: arguments.to_string(),
                result: Some(tool_result::marked(&tool_result::bounded(answer.value))),
                extra_content: None,
            });
        }
        self.stored.document.add(reply);
        self.save(step).await
    }

    async fn request(&mut self, earlier: &[StoredTurn<Turn>]) -> Result<Value> {
        let config = &self.model.config;
        if self.stored.document.steps >= config.max_steps {
            let most = config.max_steps;
            let cause = format!("the model was asked {most} times in this turn (model.max_steps)");
            return Err(Code::OperationFailed.because(cause));
        }
        let caller = self.caller().await?;
        let toolbox = self.toolbox(&caller)?;
        let (system, tools) = (prompt::system(&toolbox).await?, toolbox.definitions());
        Prompt { system, tools, earlier, turn: &self.stored.document }.request(self.model)
    }

    async fn ask(&self, request: &Value) -> Result<Reply> {
        let StoredTurn { claim, conversation, document, .. } = &self.stored;
        let key = document.message_key(&claim.turn);
        let mut writer = self.agent.live.writer(
            conversation,
            claim.turn.clone(),
            key,
            self.agent.clock().millis(),
        );
        self.model.ask(request, &mut |text| writer.show(text)).await
    }

    async fn hear(&mut self, reply: Reply) -> Result<()> {
        let end = reply.calls.is_empty().then_some(TurnState::Complete);
        let said = match (reply.text.trim(), end) {
            ("", None) => None,
            ("", Some(_)) => Some("(The model gave no answer.)".to_owned()),
            _ => Some(reply.text.clone()),
        };
        let StoredTurn { claim, document, .. } = &self.stored;
        let events = Vec::from_iter(said.map(|content| document.says(&claim.turn, content)));
        self.stored.document.steps += 1;
        self.stored.document.add(reply);
        let share =
            if end.is_some() { limits::ENDED_REASONING_SHARE } else { limits::REASONING_SHARE };
        self.stored.document.keep_reasoning(self.model.config.context_bytes / share);
        self.save(TurnStep { events, end, ..TurnStep::default() }).await
    }
}
