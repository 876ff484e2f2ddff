//! Who is calling which App, with which wallets: what every tool of one request runs in.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use lockgate_core::{
    Address, Caller, Chain, ChainName, Code, Digest, Family, Result,
    app::DEFAULT_APP,
    build::{Origin, Plan, SealedRoute},
    evidence::step_number,
    policy::Mode,
    tools::ToolContext,
};
use lockgate_pipeline::Proposal;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Apps, app::App, draft::Draft, route::Route, withheld::Withheld};

/// A caller's choices. They select among what the token already has, and widen nothing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    pub app: String,
    pub skills: Vec<String>,
    /// At most one of each family. Without one, it is the only one that the token sees.
    pub wallets: Vec<Address>,
    /// At most one of each family, for arguments that name none.
    pub chains: Vec<Chain>,
    pub tolerance_bps: Option<u16>,
    /// The MCP session or the conversation that staged ids belong to, within the token.
    pub session: Option<String>,
}

impl Selection {
    pub fn wallet(&self, family: Family) -> Option<Address> {
        self.wallets.iter().copied().find(|wallet| wallet.family() == family)
    }

    pub fn chain(&self, family: Family) -> Option<Chain> {
        self.chains.iter().copied().find(|chain| chain.family() == family)
    }
}

impl Default for Selection {
    fn default() -> Self {
        Self {
            app: DEFAULT_APP.to_owned(),
            skills: vec![],
            wallets: vec![],
            chains: vec![],
            tolerance_bps: None,
            session: None,
        }
    }
}

/// The state of a [`SealedRoute`].
#[derive(Serialize, Deserialize)]
pub(crate) struct Sealed {
    pub selection: Selection,
    pub routes: Vec<Route>,
    /// The digests of the Builds that came before.
    pub completed: Vec<Digest>,
}

impl Sealed {
    pub fn open(plan: &Plan, withheld: &Withheld) -> Result<Self> {
        let read = |route: &SealedRoute| {
            let state = String::from_utf8(BASE64.decode(&route.state).ok()?).ok()?;
            serde_json::from_str(&withheld.unmask(state)).ok()
        };
        let unreadable = || Code::OperationFailed.because("the sealed route cannot be read");
        plan.route.as_ref().and_then(read).ok_or_else(unreadable)
    }
}

pub(crate) struct Scene<'a> {
    pub apps: &'a Apps,
    pub caller: &'a Caller,
    pub app: &'a App,
    /// With every wallet and chain that was found named, so that a route keeps them to its end.
    pub selection: Selection,
    pub withheld: Withheld,
    wallets: BTreeMap<Family, Result<Address>>,
}

impl Apps {
    /// A selected wallet or chain that cannot be used is refused only by a tool that needs it. No other takes its place.
    pub(crate) async fn scene<'a>(
        &'a self,
        caller: &'a Caller,
        selection: &Selection,
    ) -> Result<Scene<'a>> {
        let app = self.catalog.app(caller, &selection.app)?;
        app.rules.check_skills(&app.name, &selection.skills)?;
        let (mut wallets, mut pinned, mut chains) = (BTreeMap::new(), vec![], vec![]);
        for family in [Family::Evm, Family::Svm] {
            chains.extend(selection.chain(family).or(app.chain(family)));
            let named = selection.wallet(family);
            match self.pipeline.wallet(caller, family, named).await.map(|wallet| wallet.address) {
                Err(error) if error.code.may_pass() => return Err(error),
                found => {
                    pinned.extend(named.or(found.as_ref().ok().copied()));
                    wallets.insert(family, found);
                }
            }
        }
        let selection = Selection { wallets: pinned, chains, ..selection.clone() };
        Ok(Scene { apps: self, caller, app, selection, withheld: Withheld::default(), wallets })
    }
}

impl Scene<'_> {
    /// For a caller who named them itself. A turn's are whatever its user has connected.
    pub fn require_choices(&self, asked: &Selection) -> Result<()> {
        for chain in &asked.chains {
            self.apps.pipeline.family(chain.family())?;
            if !self.is_served(*chain) {
                return Err(
                    Code::UnsupportedChain.at("chain", format!("this server has no {chain}"))
                );
            }
        }
        asked.wallets.iter().try_for_each(|named| self.context(named.family()).wallet.map(drop))
    }

    /// A model that is told that the user's chain is missing may just name another. Only a person would notice.
    pub async fn require_reviewer_for_other_chain(&self, family: Family) -> Result<()> {
        let Some(missing) = self.selection.chain(family).filter(|chain| !self.is_served(*chain))
        else {
            return Ok(());
        };
        let named = self.selection.wallet(family);
        if self.apps.pipeline.wallet(self.caller, family, named).await?.mode == Mode::Manual {
            return Ok(());
        }
        let cause = format!(
            "the user has selected {missing}, which this server lacks, and no person reviews what this \
             wallet signs; they must first select a chain that it has"
        );
        Err(Code::UnsupportedChain.at("userState", cause))
    }

    pub fn require_selected(&self, payer: Address) -> Result<()> {
        let selected = self.context(payer.family()).wallet?;
        if selected == payer {
            return Ok(());
        }
        let cause = format!("these ids pay from {payer}, but the user has now selected {selected}");
        Err(Code::PolicyDenied.at("userState", cause))
    }

    fn is_served(&self, chain: Chain) -> bool {
        self.apps
            .pipeline
            .family(chain.family())
            .is_ok_and(|served| served.chains().contains(&chain))
    }

    pub fn context(&self, family: Family) -> ToolContext {
        let chain = self.selection.chain(family);
        ToolContext { wallet: self.wallets[&family].clone(), chain }
    }

    /// What a plugin is told. It learns a chain only where there is no doubt which is meant.
    pub fn state_attributes(&self) -> Map<String, Value> {
        let mut domain = Map::new();
        for (family, chain_field) in [(Family::Evm, "chain_id"), (Family::Svm, "cluster")] {
            let Ok(chains) = self.apps.pipeline.family(family) else { continue };
            let ToolContext { wallet, chain } = self.context(family);
            let only = <[Chain; 1]>::try_from(chains.chains()).ok().map(|[only]| only);
            let mut fields = Map::new();
            fields.extend(wallet.ok().map(|wallet| ("address".to_owned(), json!(wallet))));
            fields.extend(
                chain.or(only).map(|chain| (chain_field.to_owned(), json!(ChainName::from(chain)))),
            );
            domain.insert(family.to_string(), fields.into());
        }
        Map::from_iter([("domain".to_owned(), domain.into())])
    }

    pub fn proposal(&self, draft: Draft) -> Result<Proposal> {
        let (family, execution) = (draft.family()?, draft.execution()?);
        let Draft { items, operations, has_explicit, routes } = draft;
        let Selection { app, skills, tolerance_bps, .. } = self.selection.clone();
        Ok(Proposal {
            family,
            wallet: Some(self.context(family).wallet?),
            made_by: (!has_explicit).then(|| app.clone()),
            origin: Origin { app, skills, operations },
            reference: None,
            execution,
            tolerance_bps,
            bodies: items.into_iter().map(|item| item.body).collect(),
            route: (!routes.is_empty()).then(|| self.seal(routes)),
            on_node: false,
        })
    }

    fn seal(&self, routes: Vec<Route>) -> SealedRoute {
        let awaited = routes.iter().flat_map(|route| route.awaited_steps(self.app));
        let mut awaited_steps: Vec<_> = awaited.map(step_number).collect();
        awaited_steps.sort_unstable();
        awaited_steps.dedup();
        let (selection, completed) = (self.selection.clone(), self.withheld.digests.clone());
        let sealed = json!(Sealed { selection, routes, completed });
        let state = BASE64.encode(self.withheld.mask(sealed.to_string()));
        SealedRoute { token: self.caller.token.clone(), awaited_steps, state }
    }
}
