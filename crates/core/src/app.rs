//! What an App may stage and commit. None of it decides who signs.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{Deserialize, Serialize};

use crate::{
    Code, Family, Result,
    build::{Broadcaster, BuildAction, Plan},
    evidence::Preference,
    guard::Guards,
    price::PriceList,
    svm::SvmAction,
    text,
};

pub const DEFAULT_APP: &str = "default";

/// The aliases are what earlier versions of the SDK called them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Namespace {
    #[serde(alias = "common")]
    EvmCore,
    EvmReads,
    EvmSim,
    SvmCore,
    SvmReads,
    #[serde(alias = "svm-ix-broadcast")]
    SvmWriteIx,
    #[serde(alias = "svm-tx-broadcast")]
    SvmWriteTx,
}

impl Namespace {
    fn holds(self, other: Self) -> bool {
        match self {
            Self::EvmCore => matches!(other, Self::EvmCore | Self::EvmReads | Self::EvmSim),
            Self::SvmCore => !Self::EvmCore.holds(other),
            _ => self == other,
        }
    }
}

impl fmt::Display for Namespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

pub const SVM_WRITES: &[Namespace] = &[Namespace::SvmWriteIx, Namespace::SvmWriteTx];

/// A manifest's word on who submits its Solana transactions.
#[derive(Debug, Clone, Deserialize)]
pub struct Broadcast {
    pub default: Broadcaster,
    pub allowed: Vec<Broadcaster>,
}

#[derive(Debug, Clone, Default)]
pub struct AppRules {
    pub namespaces: BTreeSet<Namespace>,
    /// The ids of the skills that can be active with it.
    pub skills: BTreeSet<String>,
    pub broadcast: Option<Broadcast>,
    pub guards: Guards,
    /// Its manifest requires a paymaster for every EVM transaction.
    pub is_sponsored: bool,
}

impl AppRules {
    /// The App `default`, before the operator adds anything.
    pub fn built_in() -> Self {
        Self { namespaces: [Namespace::EvmCore, Namespace::SvmCore].into(), ..Self::default() }
    }

    pub fn has_any(&self, wanted: &[Namespace]) -> bool {
        self.namespaces.iter().any(|own| wanted.iter().any(|wanted| own.holds(*wanted)))
    }

    /// Refuses with `tool_not_visible` unless the App has one of the namespaces.
    pub fn require_any(&self, app: &str, wanted: &[Namespace], deed: &str) -> Result<()> {
        if self.has_any(wanted) {
            return Ok(());
        }
        let names: Vec<_> = wanted.iter().map(Namespace::to_string).collect();
        let cause = format!("{app} cannot {deed} without the namespace {}", names.join(" or "));
        Err(Code::ToolNotVisible.at("app", cause))
    }

    pub fn check_skills(&self, app: &str, skills: &[String]) -> Result<()> {
        match skills.iter().enumerate().find(|(_, skill)| !self.skills.contains(*skill)) {
            Some((index, skill)) => Err(no_such_skill(&format!("skills[{index}]"), app, skill)),
            None => Ok(()),
        }
    }

    pub fn default_broadcaster(&self, family: Family) -> Option<Broadcaster> {
        self.broadcast.as_ref().filter(|_| family == Family::Svm).map(|rule| rule.default)
    }

    /// How a Build of this App asks to be sent.
    pub fn execution(
        &self,
        family: Family,
        asked: Option<Preference>,
    ) -> Result<Option<Preference>> {
        match (family, asked) {
            (Family::Evm, None | Some(Preference::Erc4337)) if self.is_sponsored => {
                Ok(Some(Preference::Sponsored))
            }
            (Family::Evm, _) | (Family::Svm, None | Some(Preference::PlainKey)) => Ok(asked),
            (Family::Svm, _) => {
                Err(Code::InvalidRequest.at("execution", "on Solana it can only be plain_key"))
            }
        }
    }

    pub fn check_staging(&self, plan: &Plan, sources: &PriceList) -> Result<()> {
        let app = &plan.origin.app;
        self.check_skills(app, &plan.origin.skills)?;
        for action in &plan.actions {
            let lane: &[_] = match (action, plan.chain_family) {
                (BuildAction::Evm(_), _) => &[Namespace::EvmSim],
                (BuildAction::Message(_), Family::Evm) => &[Namespace::EvmCore],
                (BuildAction::Message(_), Family::Svm) => SVM_WRITES,
                (BuildAction::Svm(SvmAction::Instruction { .. }), _) => &[Namespace::SvmWriteIx],
                (BuildAction::Svm(SvmAction::Transaction { .. }), _) => &[Namespace::SvmWriteTx],
            };
            self.require_any(app, lane, "stage this")?;
        }
        if let Some(rule) = self.broadcast.as_ref().filter(|_| plan.chain_family == Family::Svm)
            && (plan.steps().iter())
                .any(|step| !step.is_message && !rule.allowed.contains(&step.broadcaster))
        {
            let allowed = serde_json::json!(rule.allowed);
            return Err(Code::BroadcasterConflict
                .at("broadcaster", format!("the App {app} allows only {allowed}")));
        }
        let sends = plan.actions.iter().any(|action| matches!(action, BuildAction::Evm(_)));
        if self.is_sponsored && sends && plan.execution != Some(Preference::Sponsored) {
            let cause = format!("the App {app} sends only sponsored user operations; leave it out");
            return Err(Code::BroadcasterConflict.at("execution", cause));
        }
        self.guards.check_plan(plan, sources)
    }

    /// The server may have been started again with another version of the App, so staging's checks are made anew.
    pub fn check_commit(&self, plan: &Plan, sources: &PriceList) -> Result<()> {
        self.check_staging(plan, sources)?;
        match plan.chain_family {
            Family::Evm => self.require_any(&plan.origin.app, &[Namespace::EvmCore], "commit"),
            Family::Svm => Ok(()),
        }
    }
}

/// The rules of every App, by name.
#[derive(Debug, Clone)]
pub struct Rulebook(pub BTreeMap<String, AppRules>);

impl Default for Rulebook {
    fn default() -> Self {
        Self([(DEFAULT_APP.to_owned(), AppRules::built_in())].into())
    }
}

impl Rulebook {
    pub fn of(&self, app: &str) -> Result<&AppRules> {
        self.0.get(app).ok_or_else(|| no_such_app(app))
    }
}

pub fn no_such_app(app: &str) -> crate::Error {
    Code::NotFound
        .at("app", format!("there is no App {}; see /v1/pipeline/apps", text::quoted(app)))
}

pub fn no_such_skill(field: &str, app: &str, id: &str) -> crate::Error {
    Code::NotFound.at(field, format!("the App {app} has no skill {}", text::quoted(id)))
}
