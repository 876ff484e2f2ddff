//! Every App, and what each token can see of it.

use std::{collections::BTreeMap, sync::Arc};

use lockgate_core::{
    Caller, Code, Family, Result, Scope,
    app::{Rulebook, no_such_app},
    text,
    tools::{FamilyTools, ToolSpec},
};
use serde_json::Value;

use crate::{
    app::{App, Installed, Tool},
    host::{self, Lane, Role},
    ids,
    model_schema::{Untyped, for_models},
    names,
    skills::{Additions, Skill},
    wallet_tools,
};

/// Either lets a token walk the catalog and read the chains.
pub const CATALOG_SCOPES: [Scope; 2] = [Scope::PipelineCatalog, Scope::PipelineExecute];

pub struct Catalog {
    apps: BTreeMap<String, App>,
    families: BTreeMap<Family, Arc<dyn FamilyTools>>,
    specs: BTreeMap<&'static str, ToolSpec>,
}

#[derive(Debug, Clone)]
pub struct ToolInfo {
    pub name: String,
    pub description: String,
    pub input_schema: Value,
    /// `None` for a plugin's that may be of either.
    pub family: Option<Family>,
    pub effect: Effect,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Reads,
    /// It changes what is staged, and nothing else.
    Stages,
    /// It puts something before the wallet or its signer.
    Commits,
    /// A plugin's tool, which may do anything outside Lockgate.
    Unknown,
}

impl Catalog {
    /// The error says which plugin is refused, and why.
    pub fn new(
        plugins: Vec<Installed>,
        families: Vec<Arc<dyn FamilyTools>>,
        additions: &Additions,
    ) -> Result<Self, String> {
        let built_in = App::built_in(additions)?;
        let mut apps = BTreeMap::from([(built_in.name.clone(), built_in)]);
        for installed in plugins {
            let name = text::quoted(&installed.plugin.manifest().name);
            let refuse = |cause: &str| format!("cannot load the plugin {name}: {cause}");
            let app = App::of(installed, additions).map_err(|cause| refuse(&cause))?;
            if apps.insert(app.name.clone(), app).is_some() {
                return Err(refuse("another App has that name"));
            }
        }
        additions.check_apps(&Vec::from_iter(apps.keys().map(String::as_str)))?;
        let specs = families.iter().flat_map(|family| family.specs()).map(|mut spec| {
            names::describe(spec.name, &mut spec.input_schema);
            spec
        });
        Ok(Self {
            apps,
            specs: specs.map(|spec| (spec.name, spec)).collect(),
            families: families.into_iter().map(|tools| (tools.family(), tools)).collect(),
        })
    }

    pub fn rulebook(&self) -> Rulebook {
        Rulebook(self.apps.iter().map(|(name, app)| (name.clone(), app.rules.clone())).collect())
    }

    pub fn apps<'a>(&'a self, caller: &Caller) -> impl Iterator<Item = &'a App> {
        self.apps.values().filter(|app| caller.sees_app(&app.name))
    }

    pub fn app(&self, caller: &Caller, name: &str) -> Result<&App> {
        caller.require_app(name)?;
        self.apps.get(name).ok_or_else(|| no_such_app(name))
    }

    /// A skill, with the first App that the token sees it in.
    pub fn skill(&self, caller: &Caller, id: &str) -> Result<(&App, &Skill)> {
        self.apps(caller)
            .find_map(|app| Some((app, app.skills.iter().find(|skill| skill.id == id)?)))
            .ok_or_else(|| {
                let cause =
                    format!("there is no skill {}; see /v1/pipeline/skills", text::quoted(id));
                Code::NotFound.at("skill", cause)
            })
    }

    /// The App's own tools and then the host's, each under its first name.
    pub fn tools(&self, app: &App, skills: &[String]) -> Vec<ToolInfo> {
        let hosts = host::TOOLS.iter().map(|tool| -> &str { tool.name() });
        let hosts = hosts.filter(|name| !app.tools.contains_key(*name));
        let names = app.tools.keys().map(String::as_str).chain(hosts);
        names.filter_map(|name| self.describe(app, skills, name).ok()).collect()
    }

    /// Those that the token's scopes let it call, as a model is shown them.
    pub fn tools_for(&self, caller: &Caller, app: &App, skills: &[String]) -> Vec<ToolInfo> {
        let mut tools = self.tools(app, skills);
        tools.retain(|tool| match tool.effect {
            Effect::Reads => caller.require_any(&CATALOG_SCOPES).is_ok(),
            _ => caller.require(Scope::PipelineExecute).is_ok(),
        });
        for tool in &mut tools {
            let is_own = app.tools.contains_key(&tool.name);
            let untyped = if is_own { Untyped::AnyJson } else { Untyped::Text };
            tool.input_schema = for_models(&tool.input_schema, untyped);
        }
        tools.retain(|tool| !wallet_tools::NAMES.contains(&tool.name.as_str()));
        tools.extend(wallet_tools::listed(caller));
        tools
    }

    pub fn describe(&self, app: &App, skills: &[String], name: &str) -> Result<ToolInfo> {
        let host = match app.visible_tool(name, skills)? {
            Tool::Host(host) => host,
            Tool::Own(_, own) => {
                return Ok(ToolInfo {
                    name: own.name.clone(),
                    description: own.description.clone(),
                    input_schema: own.schema.clone(),
                    family: app.family(|family| self.families.contains_key(&family)),
                    effect: Effect::Unknown,
                });
            }
        };
        self.family(host.family)?;
        let (description, mut input_schema) = match self.specs.get(host.name()) {
            Some(spec) => (spec.description, spec.input_schema.clone()),
            None => (ids::description(host.role), ids::schema(host)),
        };
        ids::describe_guards(host.role, &mut input_schema);
        let effect = match host.role {
            Role::Read => Effect::Reads,
            Role::Commit | Role::Stage(Lane::Message) => Effect::Commits,
            Role::Stage(_) | Role::Simulate | Role::Discard => Effect::Stages,
        };
        let (name, description) = (host.name().to_owned(), description.to_owned());
        Ok(ToolInfo { name, description, input_schema, family: Some(host.family), effect })
    }

    pub(crate) fn family(&self, family: Family) -> Result<&dyn FamilyTools> {
        self.families.get(&family).map(Arc::as_ref).ok_or_else(|| family.not_configured())
    }
}
