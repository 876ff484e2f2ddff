//! Stage: validate the actions, fix the wallet, and attest. Nothing is written.

use lockgate_core::{
    Address, Caller, Code, Error, Family, Result, Scope, Whole,
    app::DEFAULT_APP,
    build::{Build, Origin, Plan, SealedRoute, Staged},
    evidence::{Preference, step_number},
    family::StageContext,
    json, limits,
    policy::{self, Grant, Mode},
    reference::{PayeeReference, Reference, References},
};
use lockgate_store::{PageRequest, Wallet};
use serde::Deserialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::Pipeline;

/// The fields of a stage body that are the same for every chain family.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct StageOptions {
    /// `default` if left out.
    pub app: Option<String>,
    /// The ids of the active skills.
    pub skills: Option<Vec<String>>,
    /// A linked wallet. Required when the token sees several of this family.
    pub wallet: Option<Address>,
    pub reference: Option<Reference>,
    /// How to send it, in place of the wallet's usual way.
    pub execution: Option<Preference>,
    /// How much worse an amount may be at commit, in basis points. By default 50, or a quarter of a grant's `maxLossBps` if that is less.
    tolerance_bps: Option<Whole>,
    /// Aomi's client sends it. It changes nothing: every check always runs.
    #[serde(rename = "transactionSafetyMode")]
    _safety_mode: Option<String>,
}

/// Everything that a Build is made from.
#[derive(Debug, Clone)]
pub struct Proposal {
    pub family: Family,
    pub wallet: Option<Address>,
    pub origin: Origin,
    /// Of the whole. Each body may name payments of its own, in `references`.
    pub reference: Option<Reference>,
    pub execution: Option<Preference>,
    /// `None` leaves it to the wallet's grants.
    pub tolerance_bps: Option<u16>,
    /// Stage bodies of the family, whose steps follow one another.
    pub bodies: Vec<Value>,
    /// See [`Plan::made_by`].
    pub made_by: Option<String>,
    pub route: Option<SealedRoute>,
    /// Simulate it on the Solana node, and not in process.
    pub on_node: bool,
}

impl StageOptions {
    /// Takes these fields out of the body, leaving the rest.
    pub fn take_from(body: &mut Value) -> Result<Self> {
        let fields =
            body.as_object_mut().ok_or_else(|| Error::invalid("body", "must be a JSON object"))?;
        let names = [
            "app",
            "skills",
            "wallet",
            "reference",
            "execution",
            "toleranceBps",
            "transactionSafetyMode",
        ];
        json::read(&names.into_iter().filter_map(|name| fields.remove_entry(name)).collect())
    }

    pub fn tolerance_bps(&self) -> Result<Option<u16>> {
        let most = limits::MAX_TOLERANCE_BPS;
        let read = |Whole(asked)| u16::try_from(asked).ok().filter(|bps| *bps <= most);
        let refusal = || Error::invalid("toleranceBps", format!("must be 0 to {most}"));
        self.tolerance_bps.map(|asked| read(asked).ok_or_else(refusal)).transpose()
    }
}

impl Proposal {
    /// Of a caller's own actions.
    pub(crate) fn explicit(family: Family, mut body: Value) -> Result<Self> {
        let options = StageOptions::take_from(&mut body)?;
        let tolerance_bps = options.tolerance_bps()?;
        let StageOptions { app, skills, wallet, reference, execution, .. } = options;
        let app = app.unwrap_or_else(|| DEFAULT_APP.to_owned());
        let origin = Origin { app, skills: skills.unwrap_or_default(), operations: vec![] };
        let bodies = vec![body];
        Ok(Self {
            family,
            wallet,
            origin,
            reference,
            execution,
            tolerance_bps,
            bodies,
            made_by: None,
            route: None,
            on_node: false,
        })
    }
}

impl Pipeline {
    pub async fn stage(&self, caller: &Caller, family: Family, body: Value) -> Result<Build> {
        caller.require(Scope::PipelineExecute)?;
        let plan = self.plan(caller, Proposal::explicit(family, body)?).await?;
        self.current_keyring().await?.attest(plan, None)
    }

    /// Makes every check of staging. A plan is no Build: nothing can be done with it.
    pub async fn plan(&self, caller: &Caller, proposal: Proposal) -> Result<Plan> {
        caller.require(Scope::PipelineExecute)?;
        let Proposal {
            family,
            wallet,
            mut origin,
            reference,
            execution,
            tolerance_bps,
            bodies,
            made_by,
            route,
            ..
        } = proposal;
        let chains = self.family(family)?;
        caller.require_app(&origin.app)?;
        let rules = self.rulebook.of(&origin.app)?;
        rules.check_skills(&origin.app, &origin.skills)?;
        origin.skills.sort();
        origin.skills.dedup();
        let Wallet { address: wallet, mode, chains: proved_on, .. } =
            self.wallet(caller, family, wallet).await?;
        let default_broadcaster =
            rules.default_broadcaster(family).unwrap_or(mode.default_broadcaster());
        let context = StageContext { wallet, default_broadcaster, now: self.now() };
        let (mut staged, mut payments, is_of_parts) = (Staged::default(), vec![], bodies.len() > 1);
        for mut body in bodies {
            let named = PayeeReference::take_from(&mut body)?;
            let part = chains.stage(&body, context).await?;
            let only_step = (part.step_count() == 1).then(|| step_number(staged.step_count()));
            payments.extend(
                named.into_iter().map(|one| PayeeReference { step: only_step.or(one.step), ..one }),
            );
            staged.append(part);
            if staged.actions.len() > limits::ACTIONS && is_of_parts {
                let cause = format!("a Build holds at most {}", limits::ACTIONS);
                return Err(Code::TooLarge.at("actions", cause));
            }
        }
        let references = References::new(reference, payments)?;
        self.store.require_free_references(caller, &references, None).await?;
        let owner = caller.account.clone();
        let plan =
            Plan::new(staged, owner, wallet, origin, limits::DEFAULT_TOLERANCE_BPS, context.now);
        let tolerance_bps = match tolerance_bps {
            Some(asked) => asked,
            None => self.usual_tolerance(caller, &plan, mode).await?,
        };
        let expires_at = plan.expires_at.min(context.now + self.lifetimes.build_seconds);
        let execution = rules.execution(family, execution)?;
        let plan =
            Plan { references, execution, made_by, route, expires_at, tolerance_bps, ..plan };
        policy::require_linked(proved_on.as_deref(), &plan)?;
        rules.check_staging(&plan, &self.sources).map(|()| plan)
    }

    /// A worst case has both sides off by the tolerance, so the default alone would use up a `maxLossBps` of 100.
    /// A quarter of it leaves half for the venue's fee and the price's spread.
    async fn usual_tolerance(&self, caller: &Caller, plan: &Plan, mode: Mode) -> Result<u16> {
        if mode != Mode::Auto || self.sources.0.is_empty() {
            return Ok(limits::DEFAULT_TOLERANCE_BPS);
        }
        let (mut grants, who) =
            (self.store.grants(&caller.account, plan.wallet, self.now()).await?, caller.who());
        grants.retain(|Grant { terms, .. }| {
            terms.is_for(Some(&who))
                && terms.apps.as_ref().is_none_or(|apps| apps.contains(&plan.origin.app))
                && plan.steps().iter().all(|step| terms.chains.contains(&step.chain.into()))
        });
        let quarters =
            grants.iter().filter_map(|grant| u16::try_from(grant.terms.max_loss_bps?.0 / 4).ok());
        Ok(quarters.fold(limits::DEFAULT_TOLERANCE_BPS, Ord::min))
    }

    /// For a caller that has work to do before it can plan.
    pub async fn require_unused(
        &self,
        caller: &Caller,
        reference: Option<Reference>,
    ) -> Result<()> {
        self.store.require_free_references(caller, &References::new(reference, vec![])?, None).await
    }

    /// The wallet that the caller named, or else the only one of the family that the token sees.
    pub async fn wallet(
        &self,
        caller: &Caller,
        family: Family,
        named: Option<Address>,
    ) -> Result<Wallet> {
        match named {
            Some(wallet) if wallet.family() != family => {
                Err(Error::invalid("wallet", format!("must be an {family} address")))
            }
            Some(wallet) => self.usable(caller, wallet).await,
            None => self.only_wallet(caller, family).await,
        }
    }

    /// A wallet that the token cannot see gets the same answer as one that is not linked.
    pub(crate) async fn usable(&self, caller: &Caller, wallet: Address) -> Result<Wallet> {
        let linked = self.store.wallet(&caller.account, wallet).await?;
        linked.filter(|_| caller.sees_wallet(wallet)).ok_or_else(|| {
            Code::PolicyDenied
                .at("wallet", format!("{wallet} is not a linked wallet that this token may use"))
        })
    }

    async fn only_wallet(&self, caller: &Caller, family: Family) -> Result<Wallet> {
        let two = PageRequest::new(None, Some(2))?;
        match self.store.visible_wallets(caller, Some(family), two).await?.items.as_slice() {
            [only] => Ok(only.clone()),
            [] => Err(Code::PolicyDenied
                .at("wallet", format!("this token sees no linked {family} wallet; link one"))),
            _ => Err(Error::invalid("wallet", "this token sees several wallets; name one")),
        }
    }
}
