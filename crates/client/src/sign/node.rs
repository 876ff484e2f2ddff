//! The key holder's own nodes. None is used before it has shown that it serves the chain.

use std::collections::BTreeMap;

use alloy_primitives::{Bytes, U64};
use lockgate_core::Chain;
use lockgate_rpc::{Call, Rpc};
use lockgate_svm::holder;
use serde::Deserialize;
use serde_json::{Value, json};

use super::journal::Signed;
use crate::failure::{Exit, Failure, Result};

pub struct Nodes {
    urls: Vec<String>,
    connected: BTreeMap<Chain, Node>,
}

pub enum Node {
    Evm(Rpc),
    Svm(Box<holder::Node>),
}

#[derive(PartialEq, Eq)]
pub enum Fate {
    Unknown,
    Pending,
    Succeeded,
    Failed,
}

impl Nodes {
    pub fn new(urls: Vec<String>) -> Self {
        Self { urls, connected: BTreeMap::new() }
    }

    pub fn get(&self, chain: Chain) -> Option<&Node> {
        self.connected.get(&chain)
    }

    /// Takes the first of the URLs that serves the chain.
    pub async fn connect(&mut self, chain: Chain) -> Result<()> {
        if self.connected.contains_key(&chain) {
            return Ok(());
        }
        let mut refusals = vec![];
        for url in &self.urls {
            let node = match chain {
                Chain::Evm(id) => lockgate_evm::identified_node(id, std::slice::from_ref(url))
                    .await
                    .map(Node::Evm),
                Chain::Svm(cluster) => {
                    holder::Node::connect(cluster, url.clone()).await.map(Box::new).map(Node::Svm)
                }
            };
            match node {
                Ok(node) => {
                    self.connected.insert(chain, node);
                    return Ok(());
                }
                Err(refusal) => refusals.push(refusal),
            }
        }
        let is_outage = refusals.iter().any(|refusal| refusal.code.may_pass());
        let causes = refusals.iter().filter_map(|refusal| refusal.message.split_once(": "));
        let causes: String = causes.map(|(_, cause)| format!("; {cause}")).collect();
        let message = format!("give --rpc with a node for {chain}{causes}");
        Err(match is_outage {
            true => Exit::Unavailable.because("chain_unavailable", message),
            false => Failure::input(message),
        })
    }
}

impl Node {
    pub async fn fate(&self, id: &str) -> Result<Fate> {
        #[derive(Deserialize)]
        struct Receipt {
            status: U64,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Status {
            err: Option<Value>,
            confirmation_status: Option<String>,
        }
        Ok(match self {
            Self::Evm(rpc) => {
                let calls = ["eth_getTransactionReceipt", "eth_getTransactionByHash"];
                let [receipt, sent] =
                    rpc.each(calls.map(|call| Call::new(call, json!([id])))).await?;
                match (receipt.read::<Option<Receipt>>()?, sent.read::<Value>()?) {
                    (Some(Receipt { status: U64::ONE }), _) => Fate::Succeeded,
                    (Some(_), _) => Fate::Failed,
                    (None, Value::Null) => Fate::Unknown,
                    (None, _) => Fate::Pending,
                }
            }
            Self::Svm(node) => {
                let asked = json!([[id], { "searchTransactionHistory": true }]);
                let lockgate_svm::InContext::<[Option<Status>; 1]> { value: [status], .. } =
                    node.rpc().call("getSignatureStatuses", asked).await?;
                match status {
                    None => Fate::Unknown,
                    Some(status) if status.confirmation_status.as_deref() == Some("processed") => {
                        Fate::Pending
                    }
                    Some(Status { err: None, .. }) => Fate::Succeeded,
                    Some(_) => Fate::Failed,
                }
            }
        })
    }

    pub async fn send(&self, signed: &Signed) -> Result<()> {
        let (rpc, call) = match self {
            Self::Evm(rpc) => (
                rpc,
                Call::new("eth_sendRawTransaction", json!([Bytes::from(signed.bytes.0.clone())])),
            ),
            Self::Svm(node) => {
                let options = json!({ "encoding": "base64", "preflightCommitment": "confirmed" });
                (node.rpc(), Call::new("sendTransaction", json!([signed.bytes, options])))
            }
        };
        let [reply] = rpc.each([call]).await?;
        match reply.error() {
            // A node also refuses what it already has.
            Some(refusal) if self.fate(&signed.id).await? == Fate::Unknown => {
                let message = format!("the node did not take {}: {}", signed.id, refusal.message);
                Err(Exit::Unavailable.because("not_sent", message))
            }
            _ => Ok(()),
        }
    }
}
