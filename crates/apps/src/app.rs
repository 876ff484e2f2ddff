//! One App: its own tools, and the host's that it may see.

use std::collections::{BTreeMap, BTreeSet};

use aomi_sdk::{DynManifest, DynToolMetadata};
use jsonschema::Validator;
use lockgate_core::{
    Chain, Code, Family, Result,
    app::{AppRules, DEFAULT_APP, Namespace, SVM_WRITES, no_such_skill},
    limits, schema, text,
};
use lockgate_worker::Plugin;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    host::HostTool,
    skills::{Additions, Skill},
};

const DEFAULT_PREAMBLE: &str = "You read EVM chains and Solana, and prepare transfers, approvals and \
                                other transactions for the user's wallet.";

/// A plugin as the operator set it up.
pub struct Installed {
    pub plugin: Plugin,
    /// See [`App::chains`].
    pub chains: Vec<Chain>,
}

pub struct App {
    pub name: String,
    /// What a model is told about it.
    pub preamble: String,
    pub skills: Vec<Skill>,
    /// At most one of each family, for steps that name no chain when the caller has selected none.
    pub chains: Vec<Chain>,
    pub(crate) rules: AppRules,
    pub(crate) plugin: Option<Plugin>,
    pub(crate) tools: BTreeMap<String, OwnTool>,
}

pub(crate) struct OwnTool {
    pub name: String,
    pub description: String,
    /// Without references.
    pub schema: Value,
    pub validator: Validator,
}

#[derive(Clone, Copy)]
pub(crate) enum Tool<'a> {
    Own(&'a Plugin, &'a OwnTool),
    Host(&'static HostTool),
}

impl Tool<'_> {
    pub fn name(&self) -> &str {
        match self {
            Self::Own(_, tool) => &tool.name,
            Self::Host(tool) => tool.name(),
        }
    }
}

impl App {
    #[doc(hidden)]
    pub fn built_in(additions: &Additions) -> Result<Self, String> {
        let (skills, guards) = additions.for_app(DEFAULT_APP, &[])?;
        Ok(Self {
            name: DEFAULT_APP.to_owned(),
            preamble: DEFAULT_PREAMBLE.to_owned(),
            rules: AppRules { skills: ids_of(&skills), guards, ..AppRules::built_in() },
            skills,
            chains: vec![],
            plugin: None,
            tools: BTreeMap::new(),
        })
    }

    pub(crate) fn of(
        Installed { plugin, chains }: Installed,
        additions: &Additions,
    ) -> Result<Self, String> {
        let manifest = plugin.manifest();
        check_name("its name", &manifest.name)?;
        aomi_sdk::validate_app_skills_with_tools(&manifest.name, &manifest.skills, &manifest.tools)
            .map_err(|faults| text::inert(&faults.join("; "), 1000))?;
        let named = |tool: &DynToolMetadata| Ok((tool.name.clone(), own_tool(tool)?));
        let tools = manifest.tools.iter().map(named).collect::<Result<_, String>>()?;
        let broadcast = Option::deserialize(json!(manifest.broadcast))
            .map_err(|error| format!("broadcast: {}", text::inert(&error.to_string(), 200)))?;
        let (skills, guards) = additions.for_app(&manifest.name, &manifest.skills)?;
        let namespaces = namespaces(manifest);
        let rules = AppRules {
            namespaces,
            skills: ids_of(&skills),
            broadcast,
            guards,
            is_sponsored: manifest.evm_execution.is_some(),
        };
        if rules.broadcast.as_ref().is_some_and(|rule| !rule.allowed.contains(&rule.default)) {
            return Err("broadcast: its default is not in its allowed set".to_owned());
        }
        let (name, preamble) = (manifest.name.clone(), manifest.preamble.clone());
        Ok(Self { name, preamble, skills, chains, rules, plugin: Some(plugin), tools })
    }

    /// Refuses an id that is not one of its skills'.
    pub fn active_skills(&self, ids: &[String]) -> Result<Vec<&Skill>> {
        self.rules.check_skills(&self.name, ids)?;
        Ok(self.skills.iter().filter(|skill| ids.contains(&skill.id)).collect())
    }

    /// The refusal names `field`.
    pub fn skill(&self, field: &str, id: &str) -> Result<&Skill> {
        self.skills
            .iter()
            .find(|skill| skill.id == id)
            .ok_or_else(|| no_such_skill(field, &self.name, id))
    }

    pub fn chain(&self, family: Family) -> Option<Chain> {
        self.chains.iter().copied().find(|chain| chain.family() == family)
    }

    /// The family of its own tools' Builds, where only one is likely. A manifest does not say it of each tool.
    pub(crate) fn family(&self, is_served: impl Fn(Family) -> bool) -> Option<Family> {
        let can_stage = |family| match family {
            Family::Evm => self.rules.has_any(&[Namespace::EvmSim]),
            Family::Svm => self.rules.has_any(SVM_WRITES),
        };
        let signs: [&dyn Fn(Family) -> bool; 3] =
            [&can_stage, &is_served, &|family| self.chain(family).is_some()];
        signs.iter().find_map(|speaks_for| match [Family::Evm, Family::Svm].map(speaks_for) {
            [true, false] => Some(Family::Evm),
            [false, true] => Some(Family::Svm),
            _ => None,
        })
    }

    /// What a route can reach. An App's own tool hides a host tool of the same name.
    pub(crate) fn tool(&self, name: &str) -> Result<Tool<'_>> {
        if let (Some(plugin), Some(tool)) = (&self.plugin, self.tools.get(name)) {
            return Ok(Tool::Own(plugin, tool));
        }
        let app = &self.name;
        let Some(tool) = HostTool::named(name) else {
            let cause = format!("the App {app} has no operation {}", text::quoted(name));
            return Err(Code::NotFound.at("operation", cause));
        };
        if !tool.namespaces.is_empty() {
            self.rules.require_any(app, tool.namespaces, &format!("call {name}"))?;
        } else if app != DEFAULT_APP {
            return Err(Code::ToolNotVisible.at("app", format!("only {DEFAULT_APP} has {name}")));
        }
        Ok(Tool::Host(tool))
    }

    /// What a caller can reach: a skill's tools stay hidden until it is active.
    pub(crate) fn visible_tool(&self, name: &str, active: &[String]) -> Result<Tool<'_>> {
        let owns = |skill: &&Skill| skill.tools.iter().any(|tool| tool == name);
        let owners: Vec<_> = self.skills.iter().filter(owns).map(|skill| &skill.id).collect();
        match owners.first() {
            Some(owner) if !owners.iter().any(|owner| active.contains(owner)) => {
                Err(Code::ToolNotVisible.at("skills", format!("{name} needs the skill {owner}")))
            }
            _ => self.tool(name),
        }
    }
}

fn ids_of(skills: &[Skill]) -> BTreeSet<String> {
    skills.iter().map(|skill| skill.id.clone()).collect()
}

fn namespaces(manifest: &DynManifest) -> BTreeSet<Namespace> {
    let known = |name: &String| {
        let namespace = Namespace::deserialize(json!(name)).ok();
        if namespace.is_none() {
            let (app, namespace) = (&manifest.name, text::quoted(name));
            tracing::warn!(app, %namespace, "there is no such namespace, so the App gets none of its tools");
        }
        namespace
    };
    manifest.namespaces.iter().flatten().filter_map(known).collect()
}

fn own_tool(tool: &DynToolMetadata) -> Result<OwnTool, String> {
    let DynToolMetadata { name, description, parameters_schema: schema, .. } = tool.clone();
    check_name("the name of a tool", &name)?;
    let validator = jsonschema::validator_for(&schema).map_err(|error| {
        format!("the schema of {name} is not usable: {}", text::inert(&error.to_string(), 200))
    })?;
    Ok(OwnTool { name, description, schema: schema::written_out(&schema, &schema), validator })
}

/// Names go into paths, and to models whose APIs take no other characters.
fn check_name(what: &str, name: &str) -> Result<(), String> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    if is_plain && (1..=limits::NAME_CHARS).contains(&name.len()) {
        return Ok(());
    }
    let (name, most) = (text::quoted(name), limits::NAME_CHARS);
    Err(format!("{what}, {name}, must be 1 to {most} letters, digits, _ or -"))
}
