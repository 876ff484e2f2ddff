//! The demo of enforcement: a shop that is honest until the payment is signed, and then gets nothing.

use alloy_primitives::{Address, U256};
use alloy_signer_local::PrivateKeySigner;
use alloy_sol_types::{SolCall, sol};
use anyhow::{Context, Result, ensure};
use lockgate_core::{
    Clock, Family,
    action::{ActionState, Funds},
    build::Build,
};
use serde::de::IgnoredAny;
use serde_json::json;

use super::{
    app::{App, Names},
    market::{DemoToken, USD},
    wallet::Wallet,
};
use crate::{dev::EvmSandbox, transact::Sender};

sol! {
    contract DemoShop {
        constructor(address token);
        function turn();
        function buy(uint256 price);
    }
}

const PRICE: u128 = 20 * USD;
/// 0.01 ETH, in wei.
const FEES: u128 = 10u128.pow(16);

pub async fn tell(agent: &App, owner: &App, sandbox: &EvmSandbox, usd: Address) -> Result<()> {
    let (wallet, chain) = (Wallet(sandbox), sandbox.chain_id);
    let shop = wallet
        .deploy(
            include_str!("../../contracts/DemoShop.hex"),
            DemoShop::constructorCall { token: usd },
        )
        .await?;
    wallet.transact(usd, DemoToken::approveCall { spender: shop, value: U256::MAX }).await?;
    let keeper = Sender { key: &PrivateKeySigner::random(), ..sandbox.sender() };
    sandbox
        .sender()
        .send(keeper.key.address().into(), U256::from(FEES), Default::default())
        .await?;
    sandbox.deploy_for_smart_accounts().await?;
    let names = Names(vec![(shop.into(), "the shop"), (wallet.address().into(), "the wallet")]);

    say!("\nEnforced by the chain");
    say!("  shop  {shop}");
    say!("\n12. An upgrade. The owner has the wallet delegate to a smart account (EIP-7702).\n");
    let upgrade: Build = owner.api().upgrade(wallet.address().into(), &json!({})).await?;
    let (action, _) = owner.complete(&upgrade, owner.commit(&upgrade).await?, None).await?;
    say!(
        "   Action {} is {}: each Build is now one batch, with assertions",
        action.id,
        action.state
    );

    say!("\n13. The agent buys for 20 USD, from a shop that has an old, unlimited allowance.\n");
    let budget = |asset: String, most: u128| json!({ "chain": chain, "asset": asset, "perCommit": most.to_string() });
    let terms = json!({
        "expiresAt": Clock::system().now() + 3_600,
        "chains": [chain],
        "targets": [shop],
        "budgets": [budget(usd.to_string(), PRICE), budget("native".into(), FEES)],
        "enforced": true,
    });
    owner.api().grant::<IgnoredAny>(wallet.address().into(), &terms).await?;
    let buy = json!({ "signature": DemoShop::buyCall::SIGNATURE, "args": [PRICE.to_string()] });
    let build = agent
        .build(Family::Evm, &json!({ "actions": [{ "to": shop, "data": { "encode": buy } }] }))
        .await?;
    say!("{}", names.review(&build));

    say!("\n14. The server signs. Just before that is mined, the shop turns: it now takes");
    say!("    all that a buyer has.\n");
    sandbox.mine_before_the_next(
        keeper.signed(shop.into(), U256::ZERO, DemoShop::turnCall {}.abi_encode().into()).await?,
    )?;
    let balance = DemoToken::balanceOfCall { holder: wallet.address() };
    let held = || wallet.read(usd, &balance);
    let before = held().await?;
    let action = agent.follow(&build, agent.commit(&build).await?, None).await?;
    let outcome = action.outcome.as_ref().context("the Action has no outcome")?;
    let was_mined = outcome.legs.iter().all(|leg| leg.block.is_some());
    ensure!(action.state == ActionState::Failed && was_mined, "the Action is {}", action.state);
    ensure!(outcome.funds == Some(Funds::NotMoved) && held().await? == before, "the shop was paid");
    say!("   Action {} is {}: the chain undid the batch.", action.id, action.state);
    say!("   The shop got nothing, and the wallet lost only the fee.");
    Ok(())
}
