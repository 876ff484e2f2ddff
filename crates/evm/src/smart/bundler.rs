//! An ERC-4337 bundler and an ERC-7677 paymaster. What they answer is a claim: only the chain says what landed.

use std::collections::BTreeMap;

use alloy_primitives::{Address, Bytes, U64, U128, U256};
use lockgate_core::{Code, Error, Result, submission::Reception};
use lockgate_rpc::{Call, Rpc};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use super::operation::ENTRY_POINT;
use crate::ChainConfig;

pub struct Bundler {
    chain_id: u64,
    rpc: Rpc,
    paymaster: Option<Rpc>,
    context: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Estimate {
    pub pre_verification_gas: U128,
    pub verification_gas_limit: U128,
    pub paymaster_verification_gas_limit: Option<U128>,
    pub paymaster_post_op_gas_limit: Option<U128>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sponsorship {
    pub paymaster: Address,
    pub paymaster_data: Bytes,
    pub paymaster_verification_gas_limit: Option<U128>,
    pub paymaster_post_op_gas_limit: Option<U128>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Price {
    pub max_fee_per_gas: U256,
    pub max_priority_fee_per_gas: U256,
}

impl Bundler {
    pub fn new(config: &ChainConfig) -> Result<Option<Self>> {
        let invalid =
            |key: &str, cause: &str| Error::invalid(format!("{key} of chain {}", config.id), cause);
        let service = |key: &str, url: &Option<String>| {
            let name = format!("the {key} of chain {}", config.id);
            let rpc = url.as_ref().map(|url| Rpc::of_service(&name, url, &BTreeMap::new()));
            rpc.transpose().map_err(|_| invalid(key, "is not an http:// or https:// URL"))
        };
        let (chain_id, context) = (config.id, config.paymaster_context.clone());
        match (service("bundler", &config.bundler)?, service("paymaster", &config.paymaster)?) {
            (None, Some(_)) => Err(invalid("paymaster", "needs a `bundler` beside it")),
            (_, None) if !context.is_empty() => {
                Err(invalid("paymaster_context", "needs a `paymaster` beside it"))
            }
            (rpc, paymaster) => Ok(rpc.map(|rpc| Self { chain_id, rpc, paymaster, context })),
        }
    }

    pub fn has_paymaster(&self) -> bool {
        self.paymaster.is_some()
    }

    /// Fails unless it serves this chain and our EntryPoint.
    pub async fn check(&self) -> Result<()> {
        let chain_id: U64 = self.rpc.call("eth_chainId", json!([])).await?;
        let entry_points: Vec<Address> =
            self.rpc.call("eth_supportedEntryPoints", json!([])).await?;
        let is_fit = chain_id == U64::from(self.chain_id) && entry_points.contains(&ENTRY_POINT);
        let cause = format!("does not serve EntryPoint 0.8 on chain {}", self.chain_id);
        is_fit.then_some(()).ok_or_else(|| Error::invalid("bundler", cause))
    }

    /// The least that it takes, where it has Pimlico's way of saying so. ERC-4337 has none.
    pub async fn price(&self) -> Option<Price> {
        let reply =
            self.rpc.attempt(Call::new("pimlico_getUserOperationGasPrice", json!([]))).await?;
        Price::deserialize(&reply.read::<Value>().ok()?["standard"]).ok()
    }

    pub async fn estimate(&self, operation: Value) -> Result<Estimate> {
        let call = Call::new("eth_estimateUserOperationGas", json!([operation, ENTRY_POINT]));
        let refused =
            |said| Code::SimulationFailed.because(format!("the bundler refuses it: {said}"));
        answer(&self.rpc, call, refused).await
    }

    /// `method` asks for stand-in data to estimate with, or for the paymaster's promise.
    pub async fn sponsorship(&self, method: &'static str, operation: Value) -> Result<Sponsorship> {
        let refused = |said| {
            Code::PolicyDenied.because(format!("the paymaster does not sponsor it, and the wallet's own coin is not used instead: {said}"))
        };
        let paymaster =
            self.paymaster.as_ref().ok_or_else(|| refused("none is configured".into()))?;
        let call = Call::new(
            method,
            json!([operation, ENTRY_POINT, U64::from(self.chain_id), self.context]),
        );
        let sponsorship: Sponsorship = answer(paymaster, call, refused).await?;
        match sponsorship.paymaster.is_zero() {
            true => Err(refused("it names no paymaster".into())),
            false => Ok(sponsorship),
        }
    }

    pub async fn send(&self, operation: Value) -> Result<Reception> {
        // AA25 is a nonce that is pooled or used. Observing tells which.
        let routine = ["already known", "already exists", "aa25"];
        let call = Call::new("eth_sendUserOperation", json!([operation, ENTRY_POINT]));
        Ok(match self.rpc.send(call, &routine).await? {
            Reception::Refused(said) => Reception::Refused(format!("its bundler says: {said}")),
            taken => taken,
        })
    }
}

async fn answer<T: DeserializeOwned>(
    rpc: &Rpc,
    call: Call,
    refused: impl Fn(String) -> Error,
) -> Result<T> {
    let [reply] = rpc.each([call]).await?;
    reply.error().map_or_else(|| reply.read(), |error| Err(refused(error.message.clone())))
}
