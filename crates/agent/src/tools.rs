//! What the model can call: the App's tools, and two of ours. None resolves, approves or changes a policy.

use lockgate_apps::{Answer, App, Selection, ToolInfo, skills::Skill};
use lockgate_core::{Caller, Code, Result, json};
use lockgate_pipeline::Wait;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Agent, Model};

pub const GET_ACTION: &str = "get_action";
pub const ACTIVATE_SKILLS: &str = "activate_skills";

pub struct Toolbox<'a> {
    pub agent: &'a Agent,
    pub caller: &'a Caller,
    pub app: &'a App,
    pub selection: &'a mut Selection,
    /// Its key.
    conversation: &'a str,
    /// Skills stay active, so those that filled the context would end the conversation for good.
    skill_bytes: usize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GetAction {
    id: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ActivateSkills {
    skill_ids: Vec<String>,
}

impl<'a> Toolbox<'a> {
    pub fn open(
        agent: &'a Agent,
        model: &Model,
        caller: &'a Caller,
        conversation: &'a str,
        selection: &'a mut Selection,
    ) -> Result<Self> {
        let app = agent.apps.catalog.app(caller, &selection.app)?;
        // The server may have been started again without one of them.
        selection.skills.retain(|id| app.skills.iter().any(|skill| skill.id == *id));
        let skill_bytes = model.config.context_bytes / 2;
        Ok(Self { agent, caller, app, selection, conversation, skill_bytes })
    }

    pub fn is_active(&self, skill: &Skill) -> bool {
        self.selection.skills.contains(&skill.id)
    }

    /// Only what the token's scopes allow. Calling any other is refused all the same.
    pub fn definitions(&self) -> Vec<Value> {
        let is_offered =
            |tool: &ToolInfo| ![GET_ACTION, ACTIVATE_SKILLS].contains(&tool.name.as_str());
        let tools =
            self.agent.apps.catalog.tools_for(self.caller, self.app, &self.selection.skills);
        let mut tools: Vec<_> = (tools.into_iter().filter(is_offered))
            .map(|tool| definition(&tool.name, &tool.description, tool.input_schema))
            .collect();
        tools.push(definition(
            GET_ACTION,
            "Shows how an Action of this conversation stands. You are told when one ends, so never poll.",
            only_field("id", json!({ "type": "string" })),
        ));
        if !self.app.skills.is_empty() {
            tools.push(definition(
                ACTIVATE_SKILLS,
                "Loads the instructions and tools of skills, for the rest of the conversation.",
                only_field("skill_ids", json!({ "type": "array", "items": { "type": "string" } })),
            ));
        }
        tools
    }

    pub async fn call(&mut self, name: &str, arguments: Value) -> Result<Answer> {
        let apps = &self.agent.apps;
        match name {
            GET_ACTION => {
                let GetAction { id } = json::read_at("arguments", &arguments)?;
                self.agent.require_action(self.conversation, "id", &id).await?;
                apps.report(self.caller, self.selection, &id, Wait::default()).await
            }
            ACTIVATE_SKILLS => self.activate(json::read_at("arguments", &arguments)?),
            _ => apps.call(self.caller, self.selection, name, arguments).await,
        }
    }

    /// There is no way back, since a skill may bring a guard.
    fn activate(&mut self, ActivateSkills { skill_ids }: ActivateSkills) -> Result<Answer> {
        let skills = &self.app.skills;
        skill_ids.iter().try_for_each(|id| self.app.skill("skill_ids", id).map(drop))?;
        let is_wanted = |skill: &&Skill| self.is_active(skill) || skill_ids.contains(&skill.id);
        let active = Vec::from_iter(skills.iter().filter(is_wanted));
        if active.iter().map(|skill| skill.markdown.len()).sum::<usize>() > self.skill_bytes {
            let cause =
                "the active skills would take over half of the context (model.context_bytes)";
            return Err(Code::TooLarge.at("skill_ids", cause));
        }
        self.selection.skills = active.iter().map(|skill| skill.id.clone()).collect();
        Ok(Answer { value: json!({ "active": self.selection.skills }), actions: vec![] })
    }
}

fn definition(name: &str, description: &str, parameters: Value) -> Value {
    let function = json!({ "name": name, "description": description, "parameters": parameters });
    json!({ "type": "function", "function": function })
}

fn only_field(name: &str, schema: Value) -> Value {
    json!({ "type": "object", "properties": { name: schema }, "required": [name] })
}
