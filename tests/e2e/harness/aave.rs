//! Aave V3, from its published bytecode, with a dollar and a collateral that is worth as much.

use std::collections::HashMap;

use alloy_primitives::{Address, U256};
use serde_json::json;

use super::bytecode::linked;
use super::{Call, EvmPeer, OPERATOR, abi_encode, call};

const VARIABLE_RATE: u8 = 2;

/// Whole tokens of 6 decimals, in base units.
pub fn dollars(amount: u64) -> U256 {
    U256::from(amount * 1_000_000)
}

pub struct Aave {
    pub pool: Address,
    pub usdc: Reserve,
    pub gold: Reserve,
}

#[derive(Clone, Copy)]
pub struct Reserve {
    pub asset: Address,
    pub a_token: Address,
    pub debt_token: Address,
}

impl Aave {
    /// The operator has supplied a million of each, and has borrowed 400,000 dollars, so interest accrues.
    pub fn deploy(node: &EvmPeer) -> Self {
        let mut libraries = HashMap::new();
        let artifact = |path: &str| {
            let name = path.rsplit('/').next().unwrap();
            format!("@aave/core-v3/artifacts/contracts/{path}.sol/{name}.json")
        };
        for name in [
            "Borrow",
            "Bridge",
            "EMode",
            "FlashLoan",
            "Liquidation",
            "Pool",
            "Supply",
            "Configurator",
        ] {
            let code =
                linked(&artifact(&format!("protocol/libraries/logic/{name}Logic")), &libraries);
            libraries.insert(format!("{name}Logic"), node.deploy(code, &[]));
        }
        let deploy = |path: &str, arguments: &[u8]| {
            node.deploy(linked(&artifact(path), &libraries), arguments)
        };
        let provider = deploy(
            "protocol/configuration/PoolAddressesProvider",
            &abi_encode!("(string,address)", "test", OPERATOR),
        );
        let of_provider = abi_encode!("(address)", provider);
        let set = |what: &str, to: Address| {
            node.transact(&call!(provider, &format!("set{what}(address)"), to))
        };
        set("ACLAdmin", OPERATOR);
        let (roles, oracle) = (
            deploy("protocol/configuration/ACLManager", &of_provider),
            deploy("mocks/oracle/PriceOracle", &[]),
        );
        set("ACLManager", roles);
        set("PriceOracle", oracle);
        set("PoolImpl", deploy("protocol/pool/Pool", &of_provider));
        set("PoolConfiguratorImpl", deploy("protocol/pool/PoolConfigurator", &[]));
        node.transact(&call!(roles, "addPoolAdmin(address)", OPERATOR));
        let [pool, configurator] = ["getPool()", "getPoolConfigurator()"]
            .map(|view| node.read_address(&call!(provider, view)));

        let [a_token, stable, variable] =
            ["AToken", "StableDebtToken", "VariableDebtToken"].map(|name| {
                deploy(&format!("protocol/tokenization/{name}"), &abi_encode!("(address)", pool))
            });
        let percent = |share: u128| share * 10_u128.pow(25);
        let rates = abi_encode!(
            "(address,uint256,uint256,uint256,uint256,uint256,uint256,uint256,uint256,uint256)",
            provider,
            percent(80),
            percent(5),
            percent(10),
            percent(60),
            0,
            0,
            0,
            0,
            0
        );
        let strategy = deploy("protocol/pool/DefaultReserveInterestRateStrategy", &rates);
        let [usdc, gold] = ["USDC", "GOLD"].map(|symbol| {
            let asset = deploy("mocks/tokens/MintableERC20", &abi_encode!("(string,string,uint8)", symbol, symbol, 6));
            let names = ["a", "variableDebt", "stableDebt"].map(|kind| format!("{kind}{symbol},{kind}{symbol}")).join(",");
            let reserve = format!("[({a_token},{stable},{variable},6,{strategy},{asset},{OPERATOR},{},{names},0x)]", Address::ZERO);
            for step in [
                call!(configurator, "initReserves((address,address,address,uint8,address,address,address,address,string,string,string,string,string,string,bytes)[])", reserve),
                call!(configurator, "configureReserveAsCollateral(address,uint256,uint256,uint256)", asset, 8000, 8500, 10_500),
                call!(configurator, "setReserveBorrowing(address,bool)", asset, true),
                call!(oracle, "setAssetPrice(address,uint256)", asset, 100_000_000),
                call!(asset, "mint(uint256)", dollars(1_000_000)),
                call!(asset, "approve(address,uint256)", pool, U256::MAX),
                call!(pool, "supply(address,uint256,address,uint16)", asset, dollars(1_000_000), OPERATOR, 0),
            ] {
                node.transact(&step);
            }
            Reserve::read(node, pool, asset)
        });
        let aave = Self { pool, usdc, gold };
        node.transact(&aave.borrow(dollars(400_000), OPERATOR));
        aave
    }

    pub fn supply(&self, reserve: Reserve, amount: U256, holder: Address) -> [Call; 2] {
        [
            call!(reserve.asset, "approve(address,uint256)", self.pool, amount),
            call!(
                self.pool,
                "supply(address,uint256,address,uint16)",
                reserve.asset,
                amount,
                holder,
                0
            ),
        ]
    }

    pub fn withdraw(&self, reserve: Reserve, amount: U256, to: Address) -> Call {
        call!(self.pool, "withdraw(address,uint256,address)", reserve.asset, amount, to)
    }

    pub fn borrow(&self, amount: U256, debtor: Address) -> Call {
        call!(
            self.pool,
            "borrow(address,uint256,uint256,uint16,address)",
            self.usdc.asset,
            amount,
            VARIABLE_RATE,
            0,
            debtor
        )
    }

    pub fn repay(&self, amount: U256, debtor: Address) -> [Call; 2] {
        [
            call!(self.usdc.asset, "approve(address,uint256)", self.pool, amount),
            call!(
                self.pool,
                "repay(address,uint256,uint256,address)",
                self.usdc.asset,
                amount,
                VARIABLE_RATE,
                debtor
            ),
        ]
    }

    pub fn delegate(&self, delegate: Address, amount: U256) -> Call {
        call!(self.usdc.debt_token, "approveDelegation(address,uint256)", delegate, amount)
    }
}

impl Reserve {
    fn read(node: &EvmPeer, pool: Address, asset: Address) -> Self {
        let view =
            json!({ "to": pool, "data": call!(pool, "getReserveData(address)", asset).data });
        let words = node.rpc("eth_call", json!([view, "latest"]));
        let word = |at: usize| words.as_str().unwrap()[2 + 64 * at + 24..][..40].parse().unwrap();
        Self { asset, a_token: word(8), debt_token: word(10) }
    }

    pub fn mint(&self, node: &EvmPeer, to: Address, amount: U256) {
        node.transact(&call!(self.asset, "mint(address,uint256)", to, amount));
    }
}
