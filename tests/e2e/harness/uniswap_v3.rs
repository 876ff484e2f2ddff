//! Uniswap V3, from its published bytecode, with one funded 0.3% pool.

use alloy_primitives::{Address, U256};

use super::{
    Call, DEADLINE, EvmPeer, OPERATOR, abi_encode, call, deploy_token, deploy_weth, ether,
    published, transfer,
};

const FEE: u32 = 3_000;
/// The widest range that the pool's tick spacing of 60 allows.
const WIDEST_TICK: i32 = 887_220;

pub struct UniswapV3 {
    pub router: Address,
    /// The manager of positions. The operator holds its first.
    pub positions: Address,
    /// The token that the trader holds.
    pub sold: Address,
    pub bought: Address,
}

impl UniswapV3 {
    /// The pool holds 1,000,000 of each token. The trader gets 1,000 `sold`.
    pub fn deploy(node: &EvmPeer, trader: Address) -> Self {
        let code = |package: &str, name: &str| {
            published(&format!("@uniswap/{package}/artifacts/contracts/{name}.sol/{name}.json"))
        };
        let weth = deploy_weth(node);
        let factory = node.deploy(code("v3-core", "UniswapV3Factory"), &[]);
        let router = node.deploy(
            code("v3-periphery", "SwapRouter"),
            &abi_encode!("(address,address)", factory, weth),
        );
        let positions = node.deploy(
            code("v3-periphery", "NonfungiblePositionManager"),
            &abi_encode!("(address,address,address)", factory, weth, Address::ZERO),
        );

        let (sold, bought) = (deploy_token(node), deploy_token(node));
        let (low, high, depth) = (sold.min(bought), sold.max(bought), ether(1_000_000));
        let create = "createAndInitializePoolIfNecessary(address,address,uint24,uint160)";
        node.transact(&call!(positions, create, low, high, FEE, 1u128 << 96));
        for token in [sold, bought] {
            node.transact(&call!(token, "approve(address,uint256)", positions, depth));
        }
        node.transact(&call!(
            positions,
            "mint((address,address,uint24,int24,int24,uint256,uint256,uint256,uint256,address,uint256))",
            format!("({low},{high},{FEE},-{WIDEST_TICK},{WIDEST_TICK},{depth},{depth},0,0,{OPERATOR},{DEADLINE})"),
        ));
        node.transact(&transfer(sold, trader, ether(1_000)));
        Self { router, positions, sold, bought }
    }

    /// The swap takes any price.
    pub fn approve_and_swap(&self, amount: U256, recipient: Address) -> [Call; 2] {
        let Self { router, sold, bought, .. } = *self;
        let swap =
            "exactInputSingle((address,address,uint24,address,uint256,uint256,uint256,uint160))";
        let order = format!("({sold},{bought},{FEE},{recipient},{DEADLINE},{amount},0,0)");
        [call!(sold, "approve(address,uint256)", router, amount), call!(router, swap, order)]
    }
}
