//! Policy in an owner's own terms: dollars, losses and people. Balances come from the node, and prices from the feeds.

/// Makes a test for each family out of each `fn scenario<M: Market>()`.
macro_rules! on_both_markets {
    ($($scenario:ident),* $(,)?) => {
        mod evm {
            $(#[test]
            fn $scenario() {
                super::$scenario::<$crate::terms::EvmMarket>();
            })*
        }
        mod svm {
            $(#[test]
            fn $scenario() {
                super::$scenario::<$crate::terms::SvmMarket>();
            })*
        }
    };
}

mod approvers;
mod asset_tables;
mod changes;
mod collusion;
mod evm_market;
mod feeds;
mod finding;
mod grants;
mod locks;
mod market;
mod people;
mod prices;
mod races;
mod requests;
mod scene;
mod sentence;
mod spending;
mod svm_grants;
mod svm_market;

use self::{
    evm_market::EvmMarket,
    market::{Asset::*, *},
    requests::*,
    scene::*,
    svm_market::SvmMarket,
};
use crate::{client::Shell, harness::*};
