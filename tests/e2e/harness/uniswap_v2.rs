//! Uniswap V2, from its published bytecode, with one funded pair.

use alloy_primitives::{Address, U256};

use super::{Call, EvmPeer, OPERATOR, abi_encode, call, ether, published};

/// Far enough off that no test's clock reaches it.
pub const DEADLINE: u64 = 10_000_000_000;

pub struct UniswapV2 {
    pub router: Address,
    pub pair: Address,
    pub weth: Address,
    /// The token that the trader holds.
    pub sold: Address,
    pub bought: Address,
}

impl UniswapV2 {
    /// The pair holds 1,000,000 `sold` and 2,000,000 `bought`. The trader gets 1,000 `sold`.
    pub fn deploy(node: &EvmPeer, trader: Address) -> Self {
        let weth = deploy_weth(node);
        let factory = node.deploy(
            published("@uniswap/v2-core/build/UniswapV2Factory.json"),
            &abi_encode!("(address)", OPERATOR),
        );
        let router = node.deploy(
            published("@uniswap/v2-periphery/build/UniswapV2Router02.json"),
            &abi_encode!("(address,address)", factory, weth),
        );
        let (sold, bought) = (deploy_token(node), deploy_token(node));
        node.transact(&call!(factory, "createPair(address,address)", sold, bought));
        let pair = node.read_address(&call!(factory, "getPair(address,address)", sold, bought));
        node.transact(&transfer(sold, pair, ether(1_000_000)));
        node.transact(&transfer(bought, pair, ether(2_000_000)));
        node.transact(&call!(pair, "mint(address)", OPERATOR));
        // A pair's first swap in each second costs more gas, and anvil's blocks can share a second.
        node.let_a_second_pass();
        node.transact(&transfer(sold, trader, ether(1_000)));
        Self { router, pair, weth, sold, bought }
    }

    pub fn approve(&self, amount: U256) -> Call {
        call!(self.sold, "approve(address,uint256)", self.router, amount)
    }

    /// Takes any price, so that only Lockgate stands between the trader and a bad one.
    pub fn swap(&self, amount: U256, recipient: Address) -> Call {
        let signature = "swapExactTokensForTokens(uint256,uint256,address[],address,uint256)";
        let path = format!("[{},{}]", self.sold, self.bought);
        call!(self.router, signature, amount, 0, path, recipient, DEADLINE)
    }

    pub fn approve_and_swap(&self, amount: U256, recipient: Address) -> [Call; 2] {
        [self.approve(amount), self.swap(amount, recipient)]
    }

    /// Makes `bought` dearer by about `bps`, or cheaper where it is negative.
    pub fn move_price(&self, node: &EvmPeer, bps: i64) {
        let token = if bps > 0 { self.sold } else { self.bought };
        let reserve = node.token_balance(token, self.pair);
        let gift = reserve * U256::from(bps.unsigned_abs()) / U256::from(10_000);
        node.transact(&transfer(token, self.pair, gift));
        node.transact(&call!(self.pair, "sync()"));
    }
}

pub fn deploy_weth(node: &EvmPeer) -> Address {
    node.deploy(published("@uniswap/v2-periphery/build/WETH9.json"), &[])
}

/// Uniswap's own test token, all held by the operator. It emits no event as an allowance is spent.
pub fn deploy_token(node: &EvmPeer) -> Address {
    let supply = abi_encode!("(uint256)", ether(1_000_000_000));
    node.deploy(published("@uniswap/v2-core/build/ERC20.json"), &supply)
}

pub fn transfer(token: Address, to: Address, amount: U256) -> Call {
    call!(token, "transfer(address,uint256)", to, amount)
}
