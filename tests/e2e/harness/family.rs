//! What a scenario needs from a chain family, so that each is written once and runs on all.

use alloy_primitives::{Address, U256};
use serde_json::Value;

use super::{Api, Call, Evm, Shop, UniswapV2, batch, ether, fresh_address, payment};

/// A running Lockgate with its node and one funded `manual` wallet.
pub trait Family: Sync {
    /// The route segment of a family that is not this one.
    const OTHER: &str;
    /// An exchange, or a shop whose owner can turn on its customers.
    type Exchange;
    type Shop;

    /// Runs `lockgate serve` with these top-level settings.
    fn start(settings: &str) -> Self;
    fn api(&self) -> &Api;
    /// A client of a second account, to which the same wallet is linked.
    fn stranger(&self) -> Api;

    /// A stage body that pays `amount` base units to the scene's one payee.
    fn payment(&self, amount: u64) -> Value;
    /// A stage body of two such payments, in two transactions.
    fn two_payments(&self, first: u64, second: u64) -> Value;
    /// A stage body whose simulation fails.
    fn failing(&self) -> Value;
    /// What the payee holds, according to the node.
    fn paid(&self) -> u64;

    fn exchange(&self) -> Self::Exchange;
    /// A stage body that trades at any price.
    fn trade(&self, exchange: &Self::Exchange) -> Value;
    /// Moves the price against the wallet, or in its favour where `bps` is negative.
    fn move_price(&self, exchange: &Self::Exchange, bps: i64);

    fn shop(&self) -> Self::Shop;
    fn purchase(&self, shop: &Self::Shop) -> Value;
    /// Makes a purchase succeed and deliver nothing. Returns the asset that is withheld.
    fn stop_delivering(&self, shop: &Self::Shop) -> String;

    /// The simulated Build of a stage body, on the node's latest state.
    fn build(&self, body: &Value) -> Value;
    /// Has the wallet send an Action's request. Returns the ids of the landed transactions.
    fn send(&self, action: &Value) -> Vec<String>;
    /// Has the wallet pay the payee without Lockgate, exactly as `payment` would.
    fn pay_directly(&self, amount: u64) -> String;
    /// Has the wallet send something that no Build asks for.
    fn send_unrelated(&self) -> String;
}

/// Makes a test for each family out of each `fn scenario<F: Family>()`.
macro_rules! on_every_family {
    ($($scenario:ident),* $(,)?) => {
        mod evm {
            $(#[test]
            fn $scenario() {
                super::$scenario::<$crate::harness::EvmFamily>();
            })*
        }

        mod svm {
            $(#[test]
            fn $scenario() {
                super::$scenario::<$crate::harness::SvmFamily>();
            })*
        }
    };
}
pub(crate) use on_every_family;

pub struct EvmFamily {
    evm: Evm,
    payee: Address,
}

impl EvmFamily {
    fn pay(&self, amount: u64) -> Call {
        Call::payment(self.payee, U256::from(amount))
    }
}

impl Family for EvmFamily {
    const OTHER: &str = "svm";
    type Exchange = UniswapV2;
    type Shop = Shop;

    fn start(settings: &str) -> Self {
        Self { evm: Evm::serve(settings), payee: fresh_address() }
    }

    fn api(&self) -> &Api {
        &self.evm.api
    }

    fn stranger(&self) -> Api {
        let token = self.evm.server.home.open_account("stranger", &self.evm.me().to_string());
        self.evm.api.with_token(&token)
    }

    fn payment(&self, amount: u64) -> Value {
        batch(&[self.pay(amount)])
    }

    fn two_payments(&self, first: u64, second: u64) -> Value {
        batch(&[self.pay(first), self.pay(second)])
    }

    fn failing(&self) -> Value {
        batch(&[Call::payment(self.payee, ether(1_000_000))])
    }

    fn paid(&self) -> u64 {
        self.evm.node.balance(self.payee).to()
    }

    fn exchange(&self) -> UniswapV2 {
        self.evm.uniswap()
    }

    fn trade(&self, exchange: &UniswapV2) -> Value {
        batch(&exchange.approve_and_swap(ether(100), self.evm.me()))
    }

    fn move_price(&self, exchange: &UniswapV2, bps: i64) {
        exchange.move_price(&self.evm.node, bps);
    }

    fn shop(&self) -> Shop {
        Shop::deploy(&self.evm.node)
    }

    fn purchase(&self, shop: &Shop) -> Value {
        batch(&[shop.buy()])
    }

    fn stop_delivering(&self, shop: &Shop) -> String {
        shop.stop_delivering(&self.evm.node);
        shop.goods.to_string()
    }

    fn build(&self, body: &Value) -> Value {
        self.evm.build_body(body)
    }

    fn send(&self, action: &Value) -> Vec<String> {
        self.evm.send(action).iter().map(ToString::to_string).collect()
    }

    fn pay_directly(&self, amount: u64) -> String {
        self.evm.wallet.send(&self.evm.node, &self.pay(amount)).to_string()
    }

    fn send_unrelated(&self) -> String {
        self.evm.wallet.send(&self.evm.node, &payment(1)).to_string()
    }
}
