//! A JSON-RPC client for nodes as they are hosted: they cap batches, answer out of order, rate-limit and go down,
//! and their URLs hold API keys. No error or log line from here contains any part of a URL.

mod endpoint;
mod examination;
mod flights;
mod folder;
mod reply;
#[cfg(test)]
mod tests;
mod urls;
mod workers;

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use lockgate_core::{Code, Error, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;

use endpoint::{Endpoint, Fault};
pub use examination::{Examination, Gap, Need, Trial};
pub use flights::{Flights, Share};
pub use folder::each_json_file;
pub use reply::{NodeError, Reply};
pub use urls::one_or_many;
pub use workers::{Workers, wait};

/// What the stricter hosted nodes take. A node that refuses this many gets fewer.
const BATCH_CALLS: usize = 100;
const PARALLEL_BATCHES: usize = 8;
/// The waits before each pass over the nodes.
const PAUSES: [Duration; 3] =
    [Duration::ZERO, Duration::from_millis(150), Duration::from_millis(600)];
const DEADLINE: Duration = Duration::from_secs(15);

#[derive(Debug, Clone)]
pub struct Call {
    pub method: &'static str,
    pub params: Value,
}

impl Call {
    pub fn new(method: &'static str, params: Value) -> Self {
        Self { method, params }
    }
}

/// How to tell that a node serves the right chain. No node is used before it has given this answer.
#[derive(Debug, Clone)]
pub struct Identity {
    pub method: &'static str,
    pub expected: String,
    /// Shows an answer to a person.
    pub describe: fn(&str) -> String,
}

/// The nodes of one chain, in order of preference.
pub struct Rpc {
    chain: String,
    endpoints: Vec<Endpoint>,
    identity: Option<Identity>,
    /// The node that answered last.
    current: AtomicUsize,
}

impl Rpc {
    /// `chain` names it in errors, such as `chain 8453`.
    pub fn new(chain: String, urls: &[String], identity: Option<Identity>) -> Result<Self> {
        let endpoint = |(index, url): (usize, &String)| {
            Endpoint::new(url)
                .map_err(|cause| Error::invalid(format!("rpc[{index}] of {chain}"), cause))
        };
        let endpoints: Vec<_> = urls.iter().enumerate().map(endpoint).collect::<Result<_>>()?;
        if endpoints.is_empty() {
            return Err(Error::invalid(format!("rpc of {chain}"), "give at least one URL"));
        }
        Ok(Self { chain, endpoints, identity, current: AtomicUsize::new(0) })
    }

    /// Fails if any node serves another chain, or if none answers. One that is down is checked when it is next needed.
    pub async fn check_identity(&self) -> Result<()> {
        let mut checked = Ok(());
        // One lost reply must not keep a server down that has payments to finish.
        for pause in PAUSES {
            tokio::time::sleep(pause).await;
            checked = self.identify_all().await;
            if !checked.as_ref().is_err_and(|error| error.code.may_pass()) {
                break;
            }
        }
        checked
    }

    async fn identify_all(&self) -> Result<()> {
        let checks =
            self.endpoints.iter().map(|endpoint| endpoint.identify(self.identity.as_ref()));
        let mut outages = vec![];
        for (index, check) in futures::future::join_all(checks).await.into_iter().enumerate() {
            match check {
                Ok(()) => {}
                Err(Fault::WrongChain(cause)) => {
                    return Err(Error::invalid(format!("rpc[{index}] of {}", self.chain), cause));
                }
                Err(fault) => {
                    tracing::warn!(chain = self.chain, node = index, %fault, "node unavailable");
                    outages.push(fault);
                }
            }
        }
        match outages.first() {
            Some(fault) if outages.len() == self.endpoints.len() => Err(self.unavailable(fault)),
            _ => Ok(()),
        }
    }

    /// One call that must succeed.
    pub async fn call<T: DeserializeOwned>(
        &self,
        method: &'static str,
        params: Value,
    ) -> Result<T> {
        let [reply] = self.each([Call::new(method, params)]).await?;
        reply.read()
    }

    /// A fixed set of calls in one round trip.
    pub async fn each<const N: usize>(&self, calls: [Call; N]) -> Result<[Reply; N]> {
        self.batch(&calls)
            .await?
            .try_into()
            .map_err(|_| self.unavailable("it left calls unanswered"))
    }

    /// A reply for each call, in order. A node's own error is a reply; having no answer is `chain_unavailable`.
    pub async fn batch(&self, calls: &[Call]) -> Result<Vec<Reply>> {
        let chunks: Vec<_> = calls.chunks(BATCH_CALLS).map(|chunk| self.insist(chunk)).collect();
        let replies = stream::iter(chunks).buffered(PARALLEL_BATCHES).try_concat();
        tokio::time::timeout(DEADLINE, replies)
            .await
            .map_err(|_| self.unavailable(Fault::TimedOut))?
    }

    /// One attempt at one node, for calls that we can do without.
    pub async fn attempt(&self, call: Call) -> Option<Reply> {
        let mut reply = [None];
        self.exchange(self.current.load(Ordering::Relaxed), &[call], &mut reply).await.ok()?;
        reply[0].take()
    }

    async fn insist(&self, calls: &[Call]) -> Result<Vec<Reply>> {
        let mut replies = vec![None; calls.len()];
        let mut last_fault = Fault::TimedOut;
        for pause in PAUSES {
            if !pause.is_zero() {
                tokio::time::sleep(pause).await;
            }
            let first = self.current.load(Ordering::Relaxed);
            for index in
                (0..self.endpoints.len()).map(|offset| (first + offset) % self.endpoints.len())
            {
                match self.exchange(index, calls, &mut replies).await {
                    Ok(()) => {
                        self.current.store(index, Ordering::Relaxed);
                        return Ok(replies.into_iter().flatten().collect());
                    }
                    Err(fault) => {
                        tracing::debug!(chain = self.chain, node = index, %fault, "node unavailable");
                        last_fault = fault;
                    }
                }
            }
        }
        Err(self.unavailable(last_fault))
    }

    /// One exchange with one node, counted.
    async fn exchange(
        &self,
        node: usize,
        calls: &[Call],
        replies: &mut [Option<Reply>],
    ) -> Result<(), Fault> {
        // The last word of `chain 8453` or `cluster devnet`.
        let chain = self.chain.rsplit(' ').next().unwrap_or_default();
        let open = replies.iter().filter(|reply| reply.is_none()).count() as u64;
        metrics::counter!("lockgate_rpc_calls_total", "chain" => chain.to_owned(), "node" => node.to_string())
            .increment(open);
        let endpoint = &self.endpoints[node];
        let ended = endpoint.exchange(&self.chain, self.identity.as_ref(), calls, replies).await;
        let is_error = |reply: &&Option<Reply>| {
            let error = reply.as_ref().and_then(Reply::error);
            error.is_some_and(|error| !error.is_revert() && !error.is_unsupported())
        };
        let (cause, failed) = match &ended {
            Ok(()) => ("error_reply", replies.iter().filter(is_error).count()),
            Err(fault) => (fault.name(), replies.iter().filter(|reply| reply.is_none()).count()),
        };
        if failed > 0 {
            metrics::counter!("lockgate_rpc_errors_total", "chain" => chain.to_owned(), "node" => node.to_string(), "cause" => cause)
                .increment(failed as u64);
        }
        ended
    }

    pub fn unavailable(&self, cause: impl std::fmt::Display) -> Error {
        unavailable(&self.chain, cause)
    }
}

fn unavailable(chain: &str, cause: impl std::fmt::Display) -> Error {
    Code::ChainUnavailable
        .because(format!("the node for {chain} is unavailable: {cause}; try again"))
}
