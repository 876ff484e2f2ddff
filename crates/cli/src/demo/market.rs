//! The demo's two tokens and the exchange between them. Their sources are in `contracts/`.

use alloy_primitives::{Address, Bytes, U256};
use alloy_sol_types::{SolCall, sol};
use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::wallet::Wallet;

sol! {
    contract DemoToken {
        constructor(string name, string symbol, uint8 decimals, uint256 supply);
        function approve(address spender, uint256 value) returns (bool);
        function transfer(address to, uint256 value) returns (bool);
        function balanceOf(address holder) returns (uint256);
    }
    contract DemoExchange {
        constructor(address a, address b);
        function swap(address tokenIn, uint256 amountIn, uint256 minAmountOut) returns (uint256);
    }
}

pub const USD: u128 = 10u128.pow(6);
const GOLD: u128 = 10u128.pow(18);
pub const MILLI_GOLD: u128 = GOLD / 1000;

pub struct Market {
    pub usd: Address,
    pub gold: Address,
    pub exchange: Address,
}

impl Market {
    /// Prices GOLD at 2,000 USD, and leaves the wallet 10,000 USD.
    pub async fn deploy(wallet: &Wallet<'_>) -> Result<Self> {
        let usd = deploy_token(wallet, "USD", USD, 2_010_000).await?;
        let gold = deploy_token(wallet, "GOLD", GOLD, 1_000).await?;
        let code = include_str!("../../contracts/DemoExchange.hex");
        let exchange =
            wallet.deploy(code, DemoExchange::constructorCall { a: usd, b: gold }).await?;
        for (token, reserve) in [(usd, 2_000_000 * USD), (gold, 1_000 * GOLD)] {
            let transfer = DemoToken::transferCall { to: exchange, value: U256::from(reserve) };
            wallet.transact(token, transfer).await?;
        }
        Ok(Self { usd, gold, exchange })
    }

    /// A stage request: approve, then swap.
    pub fn buy_gold(&self, usd_in: u128, least_gold: u128) -> impl Serialize {
        let (usd_in, least_gold) = (usd_in.to_string(), least_gold.to_string());
        json!({ "actions": [
            { "to": self.usd, "data": { "encode": {
                "signature": DemoToken::approveCall::SIGNATURE,
                "args": [self.exchange, usd_in],
            } } },
            { "to": self.exchange, "data": { "encode": {
                "signature": DemoExchange::swapCall::SIGNATURE,
                "args": [self.usd, usd_in, least_gold],
            } } },
        ] })
    }

    /// The wallet's USD and GOLD, as the node has them.
    pub async fn balances(&self, wallet: &Wallet<'_>) -> Result<(U256, U256)> {
        let balance = DemoToken::balanceOfCall { holder: wallet.address() };
        Ok((wallet.read(self.usd, &balance).await?, wallet.read(self.gold, &balance).await?))
    }
}

pub fn approve_everything(spender: Address) -> Bytes {
    DemoToken::approveCall { spender, value: U256::MAX }.abi_encode().into()
}

async fn deploy_token(
    wallet: &Wallet<'_>,
    symbol: &str,
    unit: u128,
    supply: u128,
) -> Result<Address> {
    let arguments = DemoToken::constructorCall {
        name: format!("Demo {symbol}"),
        symbol: symbol.to_owned(),
        decimals: unit.ilog10().try_into()?,
        supply: U256::from(supply * unit),
    };
    wallet.deploy(include_str!("../../contracts/DemoToken.hex"), arguments).await
}
