//! A JSON-RPC client for nodes as they are hosted: they cap batches, answer out of order, rate-limit, lag and go down,
//! and their URLs hold API keys. No error or log line from here contains any part of a URL.
//!
//! ```text
//! errand ─▶ exchange ─▶ node ─▶ http ─▶ response ─▶ wording
//! which     batch       chain id,       what was    what an
//! node      sizes       pace            answered    error means
//! ```

mod errand;
mod examination;
mod exchange;
mod fault;
mod flights;
mod floor;
mod folder;
mod habits;
mod http;
mod limits;
mod node;
mod pace;
mod reply;
mod response;
mod secrets;
#[cfg(test)]
mod tests;
mod urls;
mod wording;
mod workers;

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use lockgate_core::{Code, Error, Result, submission::Reception};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, timeout, timeout_at};

use errand::Errand;
pub use examination::{Check, Examination, Gap, Need, Trial};
use exchange::Manner;
use fault::Fault;
pub use flights::{Flights, Share};
pub use floor::Floor;
pub use folder::each_json_file;
use http::Http;
pub use http::retry_after;
use node::{Node, Traffic};
pub use reply::{NodeError, Reply};
pub use urls::one_or_many;
pub use workers::{Customer, Workers, wait};

/// For `tests/fuzz`.
#[doc(hidden)]
pub mod parsers {
    use crate::{Call, NodeError, response::Response, secrets::Secrets};

    /// The error in a node's answer to one call.
    pub fn node_error(body: &[u8]) -> Option<NodeError> {
        let secrets = Secrets::of(&"https://node.example/api-key".parse().ok()?);
        let response = Response { status: 200, retry_after: None, body: body.to_vec() };
        response.heard(&[Call::new("any", ().into())], &[0], &secrets).answers.pop()?.1.err()
    }
}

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
    nodes: Vec<Node>,
    /// The node that is asked first.
    current: AtomicUsize,
}

impl Rpc {
    /// `chain` names it in errors, such as `chain 8453`.
    pub fn new(chain: String, urls: &[String], identity: Option<Identity>) -> Result<Self> {
        let node = |(place, url): (usize, &String)| {
            let http = Http::new(url)
                .map_err(|cause| Error::invalid(format!("rpc[{place}] of {chain}"), cause))?;
            Ok(Node::new((&chain, place), http, identity.clone()))
        };
        let nodes: Vec<_> = urls.iter().enumerate().map(node).collect::<Result<_>>()?;
        if nodes.is_empty() {
            return Err(Error::invalid(format!("rpc of {chain}"), "give at least one URL"));
        }
        Ok(Self { chain, nodes, current: AtomicUsize::new(0) })
    }

    /// For a service that speaks JSON-RPC and serves no one chain, such as a signer.
    pub fn of_service(name: &str, url: &str, headers: &BTreeMap<String, String>) -> Result<Self> {
        let http = Http::new(url).map_err(|cause| Error::invalid("url", cause))?;
        let http = http.with_headers(headers).map_err(|cause| Error::invalid("headers", cause))?;
        let nodes = vec![Node::new((name, 0), http, None)];
        Ok(Self { chain: name.to_owned(), nodes, current: AtomicUsize::new(0) })
    }

    /// Fails at once with `invalid_request` if a node serves another chain, and within five seconds with
    /// `chain_unavailable` if none answers. One that is down is checked before it is next used.
    pub async fn check_identity(&self) -> Result<()> {
        let deadline = Instant::now() + limits::IDENTITY_CHECK;
        let mut checked = self.identify_all(deadline).await;
        // One lost reply must not pass for an outage.
        for pause in limits::FAULT_PAUSES {
            let may_pass = checked.as_ref().is_err_and(|error| error.code.may_pass());
            if may_pass && Instant::now() + pause < deadline {
                tokio::time::sleep(pause).await;
                checked = self.identify_all(deadline).await;
            }
        }
        checked
    }

    async fn identify_all(&self, deadline: Instant) -> Result<()> {
        let checks = self.nodes.iter().map(|node| async move {
            let checked = timeout_at(deadline, node.identify(Traffic::Read)).await;
            (node, checked.unwrap_or(Err(Fault::TimedOut)))
        });
        let mut checks: FuturesUnordered<_> = checks.collect();
        let mut outages = BTreeMap::new();
        while let Some((node, checked)) = checks.next().await {
            match checked {
                Ok(()) => {}
                Err(Fault::WrongChain(cause)) => {
                    let field = format!("rpc[{}] of {}", node.place, self.chain);
                    return Err(Error::invalid(field, cause));
                }
                Err(fault) => {
                    tracing::warn!(chain = self.chain, node = node.place, %fault, "node unavailable");
                    node.note_failure(&fault);
                    outages.insert(node.place, fault);
                }
            }
        }
        let Some(fault) = outages.get(&0) else { return Ok(()) };
        let up = (0..self.nodes.len()).find(|place| !outages.contains_key(place));
        self.change_node(0, up.ok_or_else(|| self.unavailable(fault))?, fault);
        Ok(())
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

    /// A reply for each call, in order. A node's own error is a reply. Having no answer, or only that of a node that
    /// lags, is `chain_unavailable`. The replies may come from different nodes.
    pub async fn batch(&self, calls: &[Call]) -> Result<Vec<Reply>> {
        self.ask(calls, Manner::Each, limits::OVERALL).await
    }

    /// [`Self::batch`] for a fixed set of calls.
    pub async fn each<const N: usize>(&self, calls: [Call; N]) -> Result<[Reply; N]> {
        self.fixed(self.batch(&calls).await?)
    }

    /// Like [`Self::each`], but all replies come from one URL in one attempt: from one HTTP request where it takes
    /// such a batch, and otherwise from one request after another, in order.
    pub async fn together<const N: usize>(&self, calls: [Call; N]) -> Result<[Reply; N]> {
        self.fixed(self.ask(&calls, Manner::Together, limits::OVERALL).await?)
    }

    /// For traces and other calls that we can do without. They may be slow, and their faults count against no node.
    /// A reply that [`is_unsupported`](NodeError::is_unsupported) means that no URL offers the call, and an error
    /// is a passing fault.
    pub async fn optional<const N: usize>(&self, calls: [Call; N]) -> Result<[Reply; N]> {
        self.fixed(self.ask(&calls, Manner::Optional, limits::OPTIONAL_OVERALL).await?)
    }

    /// Offers a transaction to one node after another until one takes it. An error that holds one of the `routine`
    /// phrases counts as taking it. It waits behind no read.
    pub async fn send(&self, call: Call, routine: &[&str]) -> Result<Reception> {
        let [reply] =
            self.fixed(self.ask(&[call], Manner::Send { routine }, limits::OVERALL).await?)?;
        Ok(match reply.answer {
            Err(error) if error.says(routine) => Reception::Taken,
            Err(error) if error.message.is_empty() => {
                Reception::Refused(format!("error {}", error.code))
            }
            Err(error) => Reception::Refused(error.message),
            Ok(_) => Reception::Taken,
        })
    }

    /// One attempt at one node, for a call that must not be repeated or is not worth a wait.
    pub async fn attempt(&self, call: Call) -> Option<Reply> {
        let (node, calls) = (&self.nodes[self.current.load(Relaxed)], [call]);
        let exchange = node.exchange(&calls, vec![0], Manner::Optional);
        let (_, answer) = timeout(limits::REQUEST, exchange).await.ok()?.answers.pop()?;
        Some(Reply { chain: self.chain.clone(), method: calls[0].method, answer })
    }

    async fn ask(&self, calls: &[Call], manner: Manner<'_>, limit: Duration) -> Result<Vec<Reply>> {
        // Boxed, or every caller's future would grow by its size.
        let answers = timeout(limit, Box::pin(Errand::new(self, calls, manner).run())).await;
        let answers = answers.map_err(|_| {
            let (calls, seconds) = (calls.len(), limit.as_secs());
            self.unavailable(format!("it did not answer {calls} calls in {seconds} seconds"))
        })?;
        let answers = answers.map_err(|fault| self.unavailable(fault))?;
        let reply = |(call, answer): (&Call, _)| Reply {
            chain: self.chain.clone(),
            method: call.method,
            answer,
        };
        Ok(calls.iter().zip(answers).map(reply).collect())
    }

    fn fixed<const N: usize>(&self, replies: Vec<Reply>) -> Result<[Reply; N]> {
        replies.try_into().map_err(|_| self.unavailable("it left calls unanswered"))
    }

    fn change_node(&self, from: usize, to: usize, fault: &Fault) {
        if self.current.compare_exchange(from, to, Relaxed, Relaxed).is_ok() {
            tracing::warn!(chain = self.chain, from, to, %fault, "changed to another node");
        }
    }

    pub fn unavailable(&self, cause: impl std::fmt::Display) -> Error {
        unavailable(&self.chain, cause)
    }
}

fn unavailable(chain: &str, cause: impl std::fmt::Display) -> Error {
    Code::ChainUnavailable
        .because(format!("the node for {chain} is unavailable: {cause}; try again"))
}
