//! The demo on EVM: one swap, then two refusals.

use alloy_primitives::Address;
use anyhow::{Context, Result, bail, ensure};
use lockgate_client::sign::Holder;
use lockgate_core::{
    Amount, Code, Family,
    action::{Action, ActionState},
    build::{Build, BuildAction},
    evidence::SimulationStatus,
};

use super::{
    app::{App, Names},
    evidence, is_only,
    market::{self, MILLI_GOLD, Market, USD},
    wallet::Wallet,
};
use crate::dev::EvmSandbox;

const THIEF: Address = Address::repeat_byte(0xba);

struct Story<'a> {
    app: &'a App,
    wallet: Wallet<'a>,
    market: Market,
    names: Names,
}

pub async fn tell(app: &App, sandbox: &EvmSandbox, holder: &mut Holder) -> Result<Market> {
    let wallet = Wallet(sandbox);
    let market = Market::deploy(&wallet).await.context("cannot deploy the demo's contracts")?;
    say!("\nOn EVM");
    say!("  wallet    {}", wallet.address());
    say!("  exchange  {}", market.exchange);
    let names = Names(vec![(market.exchange.into(), "the exchange")]);
    let story = Story { app, wallet, market, names };
    let build = story.build().await?;
    let action = story.commit(&build).await?;
    story.send_and_resolve(&build, action, holder).await?;
    story.refuse_tampered().await?;
    story.refuse_failing().await?;
    Ok(story.market)
}

impl Story<'_> {
    async fn buy_gold(&self, least: u128) -> Result<Build> {
        self.app.build(Family::Evm, &self.market.buy_gold(500 * USD, least)).await
    }

    async fn build(&self) -> Result<Build> {
        say!("\n1. Build. An app asks to swap 500 USD for at least 0.245 GOLD.");
        say!("   Lockgate simulates both transactions and measures what they do.\n");
        let build = self.buy_gold(245 * MILLI_GOLD).await?;
        let evidence = evidence(&build)?;
        say!("{}", self.names.review(&build));
        ensure!(evidence.simulation.status == SimulationStatus::Passed, "the simulation failed");
        Ok(build)
    }

    async fn commit(&self, build: &Build) -> Result<Action> {
        say!("\n2. Commit. Lockgate checks the Build's attestation, simulates it again and only");
        say!("   then releases the transactions to the wallet.\n");
        let action = self.app.commit(build).await?;
        say!("   Action {} is {}", action.id, action.state);
        ensure!(action.state == ActionState::Pending, "a new Action should be pending");
        Ok(action)
    }

    async fn send_and_resolve(
        &self,
        build: &Build,
        action: Action,
        holder: &mut Holder,
    ) -> Result<()> {
        say!("\n3. Resolve. The wallet signs, sends and reports. Lockgate checks the chain.\n");
        let (usd, gold) = self.market.balances(&self.wallet).await?;
        let (action, outcome) = self.app.complete(build, action, Some(holder)).await?;
        let evidence = evidence(build)?;
        say!("{}", self.names.outcome(build, &action)?);

        // Lockgate's word is not enough: the node itself must agree with the preview.
        let (usd_after, gold_after) = self.market.balances(&self.wallet).await?;
        ensure!(
            is_only(&evidence.summary.assets_out, self.market.usd.into(), Amount(usd - usd_after))
                && is_only(
                    &evidence.summary.assets_in,
                    self.market.gold.into(),
                    Amount(gold_after - gold)
                ),
            "the wallet's balances did not change as simulated"
        );
        for (leg, step) in outcome.legs.iter().zip(&evidence.report.steps) {
            let hash = leg.transaction_id.as_deref().context("a leg has no transaction")?;
            let gas_used = self.wallet.receipt(hash).await?.gas_used.to::<u64>();
            ensure!(step.gas_used == Some(gas_used.into()), "the gas used is not as simulated");
        }
        Ok(())
    }

    async fn refuse_tampered(&self) -> Result<()> {
        say!("\n4. A tampered Build. After review, someone points the approval at themselves.\n");
        let mut build = self.buy_gold(245 * MILLI_GOLD).await?;
        let Some(BuildAction::Evm(approval)) = build.plan.actions.first_mut() else {
            bail!("the Build should start with the approval");
        };
        approval.data = market::approve_everything(THIEF);
        self.app.refused(&build, Code::BuildInvalid).await.map(drop)
    }

    async fn refuse_failing(&self) -> Result<()> {
        say!("\n5. A failing Build. The app wants 1 GOLD for 500 USD, and commits regardless.\n");
        let build = self.buy_gold(1000 * MILLI_GOLD).await?;
        say!("{}\n", self.names.review(&build));
        self.app.refused(&build, Code::SimulationFailed).await.map(drop)
    }
}
