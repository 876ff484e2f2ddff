//! The demo of signing authority: a grant allows one payment and refuses the next.

use alloy_primitives::{Address, U256};
use alloy_sol_types::SolCall;
use anyhow::{Context, Result, ensure};
use lockgate_core::{Amount, Clock, Code, Family, build::Build, policy::Mode};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use super::{
    app::App,
    market::{DemoToken, USD},
    wallet::Wallet,
};
use crate::dev::EvmSandbox;

const SUPPLIER: Address = Address::repeat_byte(0x5e);
const PAYMENT: u128 = 60 * USD;
const DAILY_BUDGET: u128 = 100 * USD;
/// 0.01 ETH, in wei.
const FEE_BUDGET: u128 = 10u128.pow(16);
const DAY: u64 = 86_400;

struct Story<'a> {
    agent: &'a App,
    wallet: Wallet<'a>,
    usd: Address,
}

/// The `details` of a refusal by a budget.
#[derive(Deserialize)]
struct Shortfall {
    rule: String,
    left: Amount,
}

pub async fn tell(agent: &App, owner: &App, sandbox: &EvmSandbox, usd: Address) -> Result<()> {
    let story = Story { agent, wallet: Wallet(sandbox), usd };
    say!("\nUnattended, on EVM");
    say!("  supplier  {SUPPLIER}");
    story.grant(owner, sandbox.chain_id).await?;
    story.pay().await?;
    story.refuse_the_next().await
}

impl Story<'_> {
    async fn grant(&self, owner: &App, chain: u64) -> Result<()> {
        say!("\n9. A grant. The owner lets the server sign for the wallet, within limits.\n");
        let daily = |asset: String, most: u128| {
            let most = most.to_string();
            json!({ "chain": chain, "asset": asset, "perWindow": most, "windowSeconds": DAY })
        };
        let budgets =
            [daily(self.usd.to_string(), DAILY_BUDGET), daily("native".into(), FEE_BUDGET)];
        let terms = json!({
            "expiresAt": Clock::system().now() + 7 * DAY,
            "chains": [chain],
            "recipients": [SUPPLIER],
            "budgets": budgets,
        });
        owner.api().grant::<IgnoredAny>(self.wallet.address().into(), &terms).await?;
        owner
            .api()
            .set_policy(self.wallet.address().into(), &json!({ "mode": Mode::Auto }))
            .await?;
        say!("   For a week: 100 USD a day, to the supplier only, and 0.01 ETH a day for fees.");
        Ok(())
    }

    async fn pay(&self) -> Result<()> {
        say!("\n10. An agent pays the supplier 60 USD. The server signs and sends by itself.\n");
        let build = self.payment().await?;
        let action = self.agent.commit(&build).await?;
        let (action, _) = self.agent.complete(&build, action, None).await?;
        self.require_one_payment().await?;
        say!("   Action {} is {}: the supplier has 60 USD", action.id, action.state);
        Ok(())
    }

    async fn refuse_the_next(&self) -> Result<()> {
        say!("\n11. The agent tries to pay another 60 USD.\n");
        let refusal = self.agent.refused(&self.payment().await?, Code::PolicyDenied).await?;
        let details = refusal.details.context("the refusal has no details")?;
        let Shortfall { rule, left } = serde_json::from_value(*details)?;
        ensure!(rule == "budgets[0].perWindow", "refused by the wrong rule: {rule}");
        ensure!(left.0 == U256::from(DAILY_BUDGET - PAYMENT), "{left} should not be left");
        self.require_one_payment().await?;
        let left = left.in_units(USD.ilog10().try_into()?);
        say!("\n   {left} USD of the day's budget is left, and the supplier still has 60 USD.");
        Ok(())
    }

    async fn payment(&self) -> Result<Build> {
        let call = json!({
            "signature": DemoToken::transferCall::SIGNATURE,
            "args": [SUPPLIER, PAYMENT.to_string()],
        });
        let body = json!({ "actions": [{ "to": self.usd, "data": { "encode": call } }] });
        self.agent.build(Family::Evm, &body).await
    }

    /// By the node's word, not Lockgate's.
    async fn require_one_payment(&self) -> Result<()> {
        let balance = DemoToken::balanceOfCall { holder: SUPPLIER };
        let received = self.wallet.read(self.usd, &balance).await?;
        ensure!(received == U256::from(PAYMENT), "the supplier has {received} base units of USD");
        Ok(())
    }
}
