//! An owner's change of the code that a hosted wallet delegates to. No stage body can ask for one, and no grant covers it.

use lockgate_core::{
    Address, Caller, Code, Result, Whole,
    app::DEFAULT_APP,
    build::{Broadcaster, Build, Origin, Plan},
    family::StageContext,
    limits,
    policy::Mode,
};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::Pipeline;

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct UpgradeRequest {
    /// May be left out when the server has one chain.
    #[serde(alias = "chain_id")]
    pub chain_id: Option<Whole>,
    /// One of the operator's `delegates`, or the zero address to undo the upgrade. Left out, the first that is listed.
    pub delegate: Option<Address>,
}

impl Pipeline {
    /// A simulated Build, which only an owner can commit.
    pub async fn upgrade(
        &self,
        caller: &Caller,
        wallet: Address,
        request: UpgradeRequest,
    ) -> Result<Build> {
        caller.require_owner()?;
        if self.usable(caller, wallet).await?.mode != Mode::Auto {
            let cause = format!(
                "{wallet} is not auto, and the server upgrades only a wallet that it signs for"
            );
            return Err(Code::PolicyDenied.at("address", cause));
        }
        let context =
            StageContext { wallet, default_broadcaster: Broadcaster::Hosted, now: self.now() };
        let (staged, delegate) = self.family(wallet.family())?.stage_delegation(
            context,
            request.chain_id,
            request.delegate,
        )?;
        let origin = Origin { app: DEFAULT_APP.to_owned(), skills: vec![], operations: vec![] };
        let plan = Plan::new(
            staged,
            caller.account.clone(),
            wallet,
            origin,
            limits::DEFAULT_TOLERANCE_BPS,
            context.now,
        );
        let expires_at = plan.expires_at.min(context.now + self.lifetimes.build_seconds);
        self.simulated(Plan { delegate: Some(delegate), expires_at, ..plan }, false).await
    }
}
