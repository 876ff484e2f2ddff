//! Everything a scenario needs: `use crate::harness::*`. `docs/testing.md` has an example.

pub mod abi;
mod anvil;
mod api;
mod bytecode;
mod engines;
mod evidence;
mod evm;
mod family;
mod json;
mod judge;
mod npm;
mod owner;
mod permit2;
mod plugins;
mod process;
mod proxy;
mod replicas;
mod safe;
mod server;
mod shop;
mod smart_account;
pub mod solana;
mod svm_family;
mod turnstile;
mod uniswap_v2;
mod uniswap_v3;
mod wait;
mod wallet;

pub use alloy_primitives::{Address, B256, U256};
pub use reqwest::Method;
pub use serde_json::{Value, json};

pub use self::abi::{Call, batch, ether, fresh_address};
pub(crate) use self::abi::{abi_encode, call};
pub use self::anvil::{Anvil, OPERATOR};
pub use self::api::{Api, Reply, action_path, actions_of, rejected, sent_leg, submitted};
pub use self::bytecode::{compiled, published};
pub use self::engines::Engine;
pub(crate) use self::engines::on_both_engines;
pub use self::evidence::{
    NATIVE, assert_failed, assert_passed, changes, findings, inflow, outflow,
};
pub use self::evm::{Evm, payment, simulated_block};
pub(crate) use self::family::on_every_family;
pub use self::family::{EvmFamily, Family};
pub use self::json::{Json, mentions};
pub use self::judge::failure_reason;
pub use self::npm::{inspect_builds, repository, run_script};
pub use self::owner::all_scopes_token;
pub use self::permit2::install_permit2;
pub use self::plugins::{plugin, plugin_table};
pub use self::process::{Finished, Process};
pub use self::proxy::{API_KEY, Fate, Fault, Proxy, Refusal, rpc_error};
pub use self::replicas::Balancer;
pub use self::safe::Safe;
pub use self::server::{Home, Server, evm_chain};
pub use self::shop::Shop;
pub use self::smart_account::SmartAccount;
pub use self::svm_family::SvmFamily;
pub use self::uniswap_v2::{DEADLINE, UniswapV2, deploy_token, deploy_weth, transfer};
pub use self::uniswap_v3::UniswapV3;
pub use self::wait::{RUNTIME, at_once, eventually, now, sleep_past};
pub use self::wallet::{Wallet, broadcast};
