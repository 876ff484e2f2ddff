//! Calling one tool: over plain HTTP, where a Build comes back, or in a session, where ids do.

use lockgate_core::{
    Caller, Code, Error, Family, Result, Scope,
    action::{Action, Repeats},
    build::Build,
    evidence::{Carrier, Preference},
};
use lockgate_pipeline::{Proposal, Wait};
use serde_json::{Map, Value, json};

use crate::{
    Apps, CATALOG_SCOPES, Selection,
    app::Tool,
    arguments,
    draft::Draft,
    host::{HostTool, Lane, Role},
    ids::{self, Id},
    review,
    scene::Scene,
    workspace::{Batch, Stage, Subject, Workspace},
};

/// Each lost race means that another call of the session made progress.
const TRIES: usize = 64;

#[derive(Debug, Clone)]
pub struct Answer {
    /// For a model: it holds no Build, calldata or signature of ours.
    pub value: Value,
    /// The Actions of a commit, as they stand now.
    pub actions: Vec<Action>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Door {
    /// It never commits.
    Http,
    Session,
}

impl Apps {
    /// The tool's value, with a simulated Build as `build` if it wants a signature.
    pub async fn invoke(
        &self,
        caller: &Caller,
        selection: &Selection,
        name: &str,
        arguments: Value,
    ) -> Result<Value> {
        Ok(self.enter(Door::Http, caller, selection, name, arguments).await?.value)
    }

    /// For MCP and agent turns: operations yield staged ids, and the commit tools commit.
    pub async fn call(
        &self,
        caller: &Caller,
        selection: &Selection,
        name: &str,
        arguments: Value,
    ) -> Result<Answer> {
        match self.call_wallet_tool(caller, selection, (name, &arguments)).await? {
            Some(answer) => Ok(answer),
            None => self.enter(Door::Session, caller, selection, name, arguments).await,
        }
    }

    /// How an Action stands, for a model. A Build that its route wants signed next gets ids in the session.
    pub async fn report(
        &self,
        caller: &Caller,
        selection: &Selection,
        id: &str,
        wait: Wait,
    ) -> Result<Answer> {
        let action = self.pipeline.action(caller, id, wait).await?;
        let mut value = review::of_action(&action, &self.public_url);
        let next = action.continuation.as_ref().and_then(|rest| rest.build.as_deref());
        if let Some(build) = next.filter(|build| build.plan.origin.app == selection.app) {
            let ids =
                self.change(caller, selection, |workspace| Ok(workspace.adopt(build))).await?;
            let mut next = review::of_build(build, &self.pipeline.names(caller).await?);
            let family = build.plan.chain_family;
            next.insert("ids".into(), json!(ids));
            next.insert(
                "next".into(),
                format!("the route goes on if {family}_commit_txs is given these ids").into(),
            );
            value.insert("nextBuild".into(), next.into());
        }
        Ok(Answer { value: value.into(), actions: vec![action] })
    }

    /// Leaves nothing that `{}` could simulate or commit anew.
    pub async fn discard_staged(&self, caller: &Caller, selection: &Selection) -> Result<()> {
        let clear = |workspace: &mut Workspace| {
            workspace.clear();
            Ok(())
        };
        self.change(caller, selection, clear).await
    }

    /// Leaves staged only what is for the wallets and chains of this selection.
    pub async fn discard_unselected(&self, caller: &Caller, selection: &Selection) -> Result<()> {
        let pinned = self.scene(caller, selection).await?.selection;
        let keep = |workspace: &mut Workspace| {
            workspace.keep_only(&pinned);
            Ok(())
        };
        self.change(caller, selection, keep).await
    }

    async fn enter(
        &self,
        door: Door,
        caller: &Caller,
        selection: &Selection,
        name: &str,
        arguments: Value,
    ) -> Result<Answer> {
        caller.require_any(&CATALOG_SCOPES)?;
        let scene = self.scene(caller, selection).await?;
        if caller.turn.is_none() {
            scene.require_choices(selection)?;
        }
        let tool = scene.app.visible_tool(name, &selection.skills)?;
        let host = match tool {
            Tool::Host(host) => Some(host),
            Tool::Own(..) => None,
        };
        if host.is_none_or(|host| host.role != Role::Read) {
            caller.require(Scope::PipelineExecute)?;
        }
        let mut arguments = arguments::exact(arguments)?;
        let value = match host.map(|host| (host.role, host.family)) {
            Some((Role::Simulate, family)) => scene.simulate(family, arguments).await?,
            Some((Role::Commit, family)) => {
                let repeats = ids::take_repeats(&mut arguments)?;
                return scene
                    .commit(
                        door,
                        family,
                        (&ids::read(&arguments)?, ids::execution(&arguments)?),
                        repeats,
                    )
                    .await;
            }
            Some((Role::Discard, family)) => {
                let asked = ids::read(&arguments)?;
                let discard = |workspace: &mut Workspace| workspace.discard(family, &asked);
                json!({ "discarded": self.change(caller, selection, discard).await? })
            }
            Some((Role::Stage(Lane::Message), _)) => {
                return scene.ask_signature(door, tool, arguments).await;
            }
            _ => match scene.operate(tool, arguments, &[]).await? {
                (value, draft) if draft.items.is_empty() => value,
                (value, draft) => return scene.offer(door, host, value, draft).await,
            },
        };
        Ok(Answer { value, actions: vec![] })
    }

    /// The session's workspace, and the key and version under which to save it.
    async fn workspace(
        &self,
        caller: &Caller,
        selection: &Selection,
    ) -> Result<(Workspace, String, u64)> {
        let key = json!([caller.token, selection.app, selection.session]).to_string();
        let (mut workspace, version): (Workspace, _) =
            self.workspaces.workspace(&caller.account, &key).await?;
        workspace.expire(self.pipeline.now());
        Ok((workspace, key, version))
    }

    async fn change<T>(
        &self,
        caller: &Caller,
        selection: &Selection,
        change: impl Fn(&mut Workspace) -> Result<T>,
    ) -> Result<T> {
        for _ in 0..TRIES {
            let (mut workspace, key, version) = self.workspace(caller, selection).await?;
            let result = change(&mut workspace)?;
            let now = self.pipeline.now();
            if self.workspaces.save_workspace(caller, &key, version, &workspace, now).await? {
                return Ok(result);
            }
        }
        Err(Code::RateLimited.because("what is staged keeps changing; retry the same request"))
    }
}

impl Scene<'_> {
    /// Answers an operation that wants something signed.
    async fn offer(
        &self,
        door: Door,
        host: Option<&HostTool>,
        value: Value,
        draft: Draft,
    ) -> Result<Answer> {
        let Scene { apps, caller, selection, .. } = self;
        let (proposal, lane) = (self.proposal(draft.clone())?, draft.items[0].lane);
        let family = proposal.family;
        self.require_reviewer_for_other_chain(family).await?;
        if door == Door::Http && !host.is_some_and(HostTool::only_stages) {
            return Ok(with_build(value, &apps.pipeline.propose(caller, proposal).await?));
        }
        apps.pipeline.plan(caller, proposal).await?;
        let turn = caller.turn.as_ref().map(|claim| claim.turn.as_str());
        let stage = |workspace: &mut Workspace| {
            let ids = workspace.stage(selection, &draft, turn, apps.pipeline.now())?;
            Ok((workspace.staged_beside(family, &ids), ids))
        };
        let (others, ids) = apps.change(caller, selection, stage).await?;
        let (mut added, mut next) =
            (ids::yielded(lane, &ids), format!("staged only; call {family}_simulate"));
        if !others.is_empty() {
            next += ". Without ids it takes alsoStaged too, so discard what is not wanted";
            added.insert("alsoStaged".into(), others.into());
        }
        added.insert("next".into(), next.into());
        Ok(Answer { value: extended(value, added), actions: vec![] })
    }

    /// A message tool stages, simulates and commits in one call.
    async fn ask_signature(
        &self,
        door: Door,
        tool: Tool<'_>,
        mut arguments: Value,
    ) -> Result<Answer> {
        let (reference, repeats) =
            (ids::take_reference(&mut arguments)?, ids::take_repeats(&mut arguments)?);
        let (value, draft) = self.operate(tool, arguments, &[]).await?;
        let proposal = Proposal { reference, ..self.proposal(draft)? };
        self.require_reviewer_for_other_chain(proposal.family).await?;
        let build = self.apps.pipeline.propose(self.caller, proposal).await?;
        match door {
            Door::Http => Ok(with_build(value, &build)),
            Door::Session => (self.put_to_wallet(&build, repeats).await)
                .map_err(|refusal| insisting("call this tool", refusal)),
        }
    }

    async fn simulate(&self, family: Family, mut arguments: Value) -> Result<Value> {
        let reference = ids::take_reference(&mut arguments)?;
        let (asked, on_node) = (&ids::read(&arguments)?, ids::on_node(family, &arguments)?);
        let Scene { apps, caller, selection, .. } = self;
        let (workspace, ..) = apps.workspace(caller, selection).await?;
        let ids = workspace.meant(family, asked)?;
        let build = match workspace.subject(family, &ids)? {
            Subject::Again(build)
                if reference.is_some() && reference != build.plan.references.reference =>
            {
                return Err(Error::invalid(
                    "reference",
                    format!("{ids:?} are a Build already, and cannot be renamed"),
                ));
            }
            Subject::Again(build) => apps.pipeline.simulate(caller, family, json!(build)).await?,
            Subject::Fresh(staged_with, draft) => {
                // First, so that the name also outlasts a refusal.
                let reference = match reference {
                    Some(given) => {
                        apps.change(caller, selection, |workspace| {
                            workspace.name(family, &ids, &given)
                        })
                        .await?;
                        Some(given)
                    }
                    None => workspace.reference_of(family, &ids)?,
                };
                let proposal = apps.scene(caller, &staged_with).await?.proposal(draft)?;
                let execution = ids::execution(&arguments)?.or(proposal.execution);
                apps.pipeline
                    .propose(caller, Proposal { on_node, reference, execution, ..proposal })
                    .await?
            }
        };
        let names = apps.pipeline.names(caller).await?;
        apps.change(caller, selection, |workspace| workspace.simulated(&ids, &build)).await?;
        let (mut told, left_over) = (review::of_build(&build, &names), workspace.left_over(family));
        told.extend(
            apps.pipeline.forecast(caller, &build).await?.into_iter().flat_map(review::of_forecast),
        );
        if asked.is_empty() && !left_over.is_empty() {
            told.insert("includesEarlierDrafts".into(), left_over.into());
        }
        Ok(extended(json!({ "ids": ids }), told))
    }

    async fn commit(
        &self,
        door: Door,
        family: Family,
        (asked, execution): (&[Id], Option<Preference>),
        repeats: Repeats,
    ) -> Result<Answer> {
        let Scene { apps, caller, selection, .. } = self;
        let batch = self.take(family, asked, execution).await?;
        if door == Door::Http {
            return Ok(with_build(json!({ "ids": batch.ids }), &batch.build));
        }
        let answer = self.put_to_wallet(&batch.build, repeats).await;
        let stage = match &answer {
            Ok(_) => Stage::Committed,
            Err(error) if error.code.may_pass() => Stage::Taken,
            Err(_) => Stage::Aside,
        };
        let note = |workspace: &mut Workspace| {
            workspace.answered(&batch.build.digest, stage);
            Ok(())
        };
        // The note only improves later answers, and an error here would read as a refused commit.
        drop(apps.change(caller, selection, note).await);
        let anew = format!("simulate the ids {:?} again, and commit them", batch.ids);
        let mut answer = answer.map_err(|refusal| insisting(&anew, refusal))?;
        answer.value["ids"] = json!(batch.ids);
        if batch.stage == Stage::Committed {
            answer.value["repeated"] =
                "these ids were committed before; nothing new was sent".into();
        }
        Ok(answer)
    }

    async fn take(
        &self,
        family: Family,
        asked: &[Id],
        execution: Option<Preference>,
    ) -> Result<Batch> {
        let Scene { apps, caller, selection, .. } = self;
        let chain_is_fit = self.require_reviewer_for_other_chain(family).await;
        // The user of a turn may have connected something else since these were staged.
        let check = |build: &Build| match caller.turn {
            _ if execution.is_some_and(|asked| !is_sent_as(build, asked)) => {
                let cause = "these were simulated for another way of sending; simulate them with this aa_preference first";
                Err(Error::invalid("aa_preference", cause))
            }
            Some(_) => self.require_selected(build.plan.wallet).and(chain_is_fit.clone()),
            None => Ok(()),
        };
        let take = |workspace: &mut Workspace| workspace.take(family, asked, check);
        match apps.change(caller, selection, take).await {
            Err(mut unknown @ Error { code: Code::NotFound | Code::InvalidRequest, .. }) => {
                if let Some(doubt) = apps.workspaces.doubt_about_staged(apps.pipeline.now()).await?
                {
                    unknown.message = format!("{}. Beware: {doubt}", unknown.message);
                }
                Err(unknown)
            }
            taken => taken,
        }
    }

    async fn put_to_wallet(&self, build: &Build, repeats: Repeats) -> Result<Answer> {
        let Scene { apps, caller, .. } = self;
        let family = build.plan.chain_family;
        let actions = apps
            .pipeline
            .commit(caller, family, &build.digest, json!(build), repeats)
            .await?
            .actions;
        let shown = Vec::from_iter(
            actions.iter().map(|action| review::of_action(action, &apps.public_url)),
        );
        Ok(Answer { value: json!({ "status": "committed", "actions": shown }), actions })
    }
}

/// Whether the Build asked for this, or got it unasked.
fn is_sent_as(build: &Build, asked: Preference) -> bool {
    let execution = build.evidence.as_ref().and_then(|evidence| evidence.report.execution);
    build.plan.execution == Some(asked)
        || matches!(
            (asked, execution.map(|execution| execution.kind)),
            (Preference::PlainKey, Some(Carrier::PlainKey))
                | (Preference::Eip7702, Some(Carrier::Eip7702))
                | (Preference::Erc4337, Some(Carrier::Erc4337))
        )
}

/// Adds to the refusal of a repeat `how` to go through with it.
fn insisting(how: &str, mut refusal: Error) -> Error {
    if refusal.code == Code::RepeatedPayment {
        refusal.message += &format!(
            ". Tell the user. Only if they want it paid twice, {how} with \"again\": true"
        );
    }
    refusal
}

fn with_build(value: Value, build: &Build) -> Answer {
    let added = Map::from_iter([("build".to_owned(), json!(build))]);
    Answer { value: extended(value, added), actions: vec![] }
}

/// The tool's fields beside ours, or under `value` where they would not fit.
fn extended(value: Value, mut added: Map<String, Value>) -> Value {
    match value {
        Value::Object(own) if !own.keys().any(|name| added.contains_key(name)) => added.extend(own),
        other => drop(added.insert("value".to_owned(), other)),
    }
    added.into()
}
