//! A Build from one operation or several.

use lockgate_core::{
    Caller, ChainName, Code, Error, Family, Result, Scope,
    arguments::renamed,
    build::Build,
    href::{self, Place},
    json, limits, text,
};
use lockgate_pipeline::{Proposal, StageOptions};
use serde::Deserialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::{Apps, Selection, app::Tool, arguments, draft::Draft, host::Role};

/// A `build` request that names operations in place of actions: one, or several in order.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OperationsBody {
    /// A name in the App, or a catalog `href`.
    operation: Option<String>,
    #[schema(value_type = Option<Object>)]
    arguments: Option<Value>,
    operations: Option<Vec<NamedOperation>>,
    /// The chain id or cluster of arguments that name none.
    chain: Option<ChainName>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NamedOperation {
    operation: String,
    #[schema(value_type = Option<Object>)]
    arguments: Option<Value>,
}

impl Apps {
    /// Takes a stage body too.
    pub async fn build(&self, caller: &Caller, family: Family, mut body: Value) -> Result<Build> {
        if let Some(fields) = body.as_object_mut() {
            let is_ours = |name: &str| ["operation", "operations", "arguments"].contains(&name);
            fields.retain(|name, value| !(is_ours(name) && value.is_null()));
        }
        if body.get("operation").or(body.get("operations")).is_none() {
            return self.pipeline.build(caller, family, body).await;
        }
        caller.require(Scope::PipelineExecute)?;
        self.pipeline.family(family)?;
        let options = StageOptions::take_from(&mut body)?;
        let (reference, execution) = (options.reference.clone(), options.execution);
        let (selection, operations) = self.read_operations(caller, family, options, &body)?;
        let scene = self.scene(caller, &selection).await?;
        scene.require_choices(&selection)?;
        scene.context(family).wallet?;
        // A plugin's tool may have effects of its own, so none runs unless all could.
        self.pipeline.require_unused(caller, reference.clone()).await?;
        let mut calls = vec![];
        for (field, NamedOperation { operation, arguments }) in operations {
            let checked = || {
                let tool = scene.app.visible_tool(&operation, &selection.skills)?;
                Ok((tool, check_call(tool, arguments.unwrap_or_default())?))
            };
            calls.push(checked().map_err(|error| within(&field, error))?);
        }
        let mut draft = Draft::default();
        for (tool, arguments) in calls {
            let (_, part) = scene.operate(tool, arguments, &draft.items).await?;
            draft.append(part);
        }
        let made = draft.family()?;
        if made != family {
            let cause = format!("it makes an {made} Build; send it to the {made} route");
            return Err(Error::invalid("operation", cause));
        }
        let proposal = scene.proposal(draft)?;
        let execution = execution.or(proposal.execution);
        self.pipeline.propose(caller, Proposal { reference, execution, ..proposal }).await
    }

    /// Each operation comes with the path of its fields, and with an `href` turned into a name.
    fn read_operations(
        &self,
        caller: &Caller,
        family: Family,
        options: StageOptions,
        body: &Value,
    ) -> Result<(Selection, Vec<(String, NamedOperation)>)> {
        let tolerance_bps = options.tolerance_bps()?;
        let StageOptions { mut app, skills, wallet, .. } = options;
        if wallet.is_some_and(|wallet| wallet.family() != family) {
            return Err(Error::invalid("wallet", format!("must be an {family} address")));
        }
        let OperationsBody { operation, arguments, operations, chain } = json::read(body)?;
        let mut operations = match (operation, operations) {
            (Some(operation), None) => {
                vec![(String::new(), NamedOperation { operation, arguments })]
            }
            (None, Some(list)) if list.len() > limits::ACTIONS => {
                let cause = format!("holds {}; the limit is {}", list.len(), limits::ACTIONS);
                return Err(Code::TooLarge.at("operations", cause));
            }
            (None, Some(list)) if !list.is_empty() && arguments.is_none() => {
                (0..).map(|index: usize| format!("operations[{index}].")).zip(list).collect()
            }
            _ => {
                let cause = "give either operation with arguments, or a list that is not empty";
                return Err(Error::invalid("operations", cause));
            }
        };
        let mut skills = skills.unwrap_or_default();
        for (field, NamedOperation { operation, .. }) in &mut operations {
            let Some((place, name)) = href::parse(operation) else { continue };
            let owner = match place {
                Place::App(owner) => owner,
                Place::Skill(id) => {
                    let owner = self.catalog.skill(caller, &id)?.0.name.clone();
                    skills.push(id);
                    owner
                }
            };
            if *app.get_or_insert_with(|| owner.clone()) != owner {
                let cause = format!("belongs to {}, but a Build has one App", text::quoted(&owner));
                return Err(Error::invalid(format!("{field}operation"), cause));
            }
            *operation = name;
        }
        let mut selection = Selection { skills, tolerance_bps, ..Selection::default() };
        selection.app = app.unwrap_or(selection.app);
        selection.wallets.extend(wallet);
        selection.chains.extend(chain.map(Into::<lockgate_core::Chain>::into));
        Ok((selection, operations))
    }
}

fn check_call(tool: Tool<'_>, arguments: Value) -> Result<Value> {
    let arguments = arguments::exact(arguments)?;
    match tool {
        Tool::Own(_, own) => arguments::check(&own.validator, &arguments)?,
        Tool::Host(host) if matches!(host.role, Role::Read | Role::Stage(_)) => {}
        Tool::Host(host) => {
            let cause = format!("{} works on staged ids, and build has none", host.name());
            return Err(Error::invalid("operation", cause));
        }
    }
    Ok(arguments)
}

/// The same refusal, with `prefix` before the field if that is an operation's.
fn within(prefix: &str, error: Error) -> Error {
    let (operation, arguments) = (format!("{prefix}operation"), format!("{prefix}arguments"));
    renamed(error, &[("operation", &operation), ("arguments", &arguments)])
}
