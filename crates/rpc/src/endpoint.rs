//! One node's URL, and one exchange with it.

use std::{
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use lockgate_core::text;
use reqwest::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use url::Url;

use crate::{BATCH_CALLS, Call, Identity, NodeError, Reply};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// Under half the overall deadline, so that a node that hangs leaves time for the next.
const TIMEOUT: Duration = Duration::from_secs(6);
const REPLY_BYTES: usize = 64 << 20;
/// Shorter parts of a URL, such as `v2` or `rpc`, are no secret.
const SECRET_CHARS: usize = 6;

pub(crate) struct Endpoint {
    client: reqwest::Client,
    url: Url,
    secrets: Vec<String>,
    identified: AtomicBool,
    batch_calls: AtomicUsize,
}

/// Why there was no answer. reqwest's own errors print the URL, so none is kept.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("it cannot be reached")]
    Unreachable,
    #[error("it did not answer in time")]
    TimedOut,
    #[error("it is limiting our rate")]
    RateLimited,
    #[error("it answered HTTP {0}")]
    Status(u16),
    #[error("it refuses every call (check its API key and quota)")]
    Refusing,
    #[error("its answer is not JSON-RPC")]
    Malformed,
    #[error("its answer is over {REPLY_BYTES} bytes")]
    Oversized,
    #[error("{0}")]
    WrongChain(String),
}

impl Fault {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Unreachable => "unreachable",
            Self::TimedOut => "timeout",
            Self::RateLimited => "rate_limited",
            Self::Status(_) | Self::Refusing => "refused",
            Self::Malformed | Self::Oversized => "malformed",
            Self::WrongChain(_) => "wrong_chain",
        }
    }
}

#[derive(Serialize)]
struct Request<'a> {
    jsonrpc: &'static str,
    id: usize,
    method: &'static str,
    params: &'a Value,
}

#[derive(Deserialize)]
struct Response {
    id: Option<usize>,
    /// `null` is a result, unlike a missing key.
    #[serde(default, deserialize_with = "present")]
    result: Option<Box<RawValue>>,
    error: Option<NodeError>,
}

fn present<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Box<RawValue>>, D::Error> {
    Box::deserialize(deserializer).map(Some)
}

impl Endpoint {
    pub(crate) fn new(url: &str) -> Result<Self, &'static str> {
        let url =
            Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("is not an http:// or https:// URL")?;
        let mut secrets: Vec<_> =
            url.as_str().split(['/', '?', '&', '=', '@', ':', '.']).map(str::to_owned).collect();
        secrets.extend(url.query_pairs().map(|(_, value)| value.into_owned()));
        secrets.retain(|part| part.len() >= SECRET_CHARS);
        secrets.extend(url.password().map(str::to_owned));
        // A redirect would carry the request to a host that the operator did not choose.
        let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        let client = client
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(TIMEOUT)
            .build()
            .map_err(|_| "TLS could not be set up")?;
        Ok(Self {
            client,
            url,
            secrets,
            identified: AtomicBool::new(false),
            batch_calls: AtomicUsize::new(BATCH_CALLS),
        })
    }

    pub(crate) async fn identify(&self, identity: Option<&Identity>) -> Result<(), Fault> {
        let Some(identity) = identity.filter(|_| !self.identified.load(Relaxed)) else {
            return Ok(());
        };
        let responses =
            self.post(&[Call::new(identity.method, Value::Array(vec![]))], &[0]).await?;
        let answer = match responses.into_iter().next() {
            Some(Response { error: Some(error), .. }) if error.is_rate_limit() => {
                return Err(Fault::RateLimited);
            }
            Some(Response { error: Some(_), .. }) => return Err(Fault::Refusing),
            response => response.and_then(|response| response.result),
        };
        let answer: String =
            answer.and_then(|raw| serde_json::from_str(raw.get()).ok()).ok_or(Fault::Malformed)?;
        let [found, expected] =
            [&answer, &identity.expected].map(|answer| (identity.describe)(answer));
        if found != expected {
            return Err(Fault::WrongChain(format!(
                "the node serves {}, not {expected}",
                self.cleared(&found)
            )));
        }
        self.identified.store(true, Relaxed);
        Ok(())
    }

    /// Fills the empty places of `replies`. What was answered before a fault stays answered.
    pub(crate) async fn exchange(
        &self,
        chain: &str,
        identity: Option<&Identity>,
        calls: &[Call],
        replies: &mut [Option<Reply>],
    ) -> Result<(), Fault> {
        self.identify(identity).await?;
        loop {
            let open: Vec<_> = (0..calls.len()).filter(|id| replies[*id].is_none()).collect();
            if open.is_empty() {
                return Ok(());
            }
            let batches: Vec<_> =
                open.chunks(self.batch_calls.load(Relaxed)).take(crate::PARALLEL_BATCHES).collect();
            let answers =
                futures::future::join_all(batches.iter().map(|ids| self.post(calls, ids))).await;
            // After a refusal, this tells a node that refuses everything from one that refused these calls.
            self.identify(identity).await?;
            let mut fault = None;
            for (ids, answer) in batches.into_iter().zip(answers) {
                match answer.and_then(|responses| self.matched(ids, responses)) {
                    Ok(answers) => {
                        for (id, answer) in answers {
                            if answer.as_ref().is_err_and(NodeError::is_rate_limit) {
                                fault = Some(Fault::RateLimited);
                            } else {
                                replies[id] = Some(Reply {
                                    chain: chain.to_owned(),
                                    method: calls[id].method,
                                    answer,
                                });
                            }
                        }
                    }
                    Err(batch_fault) => fault = Some(batch_fault),
                }
            }
            fault.map_or(Ok(()), Err)?;
        }
    }

    /// Pairs responses with their calls. A node that refused the batch as a whole gets smaller ones from now on.
    fn matched(
        &self,
        ids: &[usize],
        mut responses: Vec<Response>,
    ) -> Result<Vec<(usize, Answer)>, Fault> {
        if let ([id], [response]) = (ids, responses.as_mut_slice()) {
            // An error about the request itself comes without its id.
            response.id = response.id.or(response.error.as_ref().map(|_| *id));
        }
        responses.sort_by_key(|response| response.id);
        let mut errors = responses.iter().filter_map(|response| response.error.as_ref());
        let is_whole =
            responses.iter().map(|response| response.id).eq(ids.iter().copied().map(Some));
        if !is_whole && errors.clone().any(NodeError::is_rate_limit) {
            return Err(Fault::RateLimited);
        }
        if ids.len() > 1 && (!is_whole || errors.any(|error| error.says(&["batch"]))) {
            self.batch_calls.fetch_min(ids.len() / 2, Relaxed);
            return Ok(vec![]);
        }
        let answer = |response: Response| match (response.error, response.result) {
            (Some(error), _) => {
                Some(Err(NodeError { message: self.cleared(&error.message), ..error }))
            }
            (None, result) => result.map(Ok),
        };
        let answers: Option<Vec<_>> = responses.into_iter().map(answer).collect();
        Ok(ids.iter().copied().zip(answers.filter(|_| is_whole).ok_or(Fault::Malformed)?).collect())
    }

    async fn post(&self, calls: &[Call], ids: &[usize]) -> Result<Vec<Response>, Fault> {
        let request = |id: &usize| Request {
            jsonrpc: "2.0",
            id: *id,
            method: calls[*id].method,
            params: &calls[*id].params,
        };
        let post = self.client.post(self.url.clone());
        let post = match ids {
            [id] => post.json(&request(id)),
            ids => post.json(&ids.iter().map(request).collect::<Vec<_>>()),
        };
        let transport = |error: reqwest::Error| {
            if error.is_timeout() { Fault::TimedOut } else { Fault::Unreachable }
        };
        let mut response = post.send().await.map_err(transport)?;
        let status = response.status();
        match status {
            StatusCode::TOO_MANY_REQUESTS => return Err(Fault::RateLimited),
            StatusCode::PAYLOAD_TOO_LARGE if ids.len() > 1 => return Ok(vec![]),
            // Hosts give these with a JSON-RPC error for a method or a batch size that they do not offer.
            StatusCode::BAD_REQUEST | StatusCode::FORBIDDEN | StatusCode::METHOD_NOT_ALLOWED => {}
            status if !status.is_success() => return Err(Fault::Status(status.as_u16())),
            _ => {}
        }
        let mut body = vec![];
        while let Some(chunk) = response.chunk().await.map_err(transport)? {
            if body.len() + chunk.len() > REPLY_BYTES {
                return Err(Fault::Oversized);
            }
            body.extend_from_slice(&chunk);
        }
        let responses = serde_json::from_slice(&body)
            .or_else(|_| serde_json::from_slice(&body).map(|response| vec![response]));
        let responses: Vec<Response> = responses.map_err(|_| {
            if status.is_success() { Fault::Malformed } else { Fault::Status(status.as_u16()) }
        })?;
        if !status.is_success() || responses.iter().any(|response| response.id.is_none()) {
            self.identified.store(false, Relaxed);
        }
        Ok(responses)
    }

    /// A node may quote its own URL back at us.
    fn cleared(&self, message: &str) -> String {
        text::inert(
            &self
                .secrets
                .iter()
                .fold(message.to_owned(), |message, secret| message.replace(secret, "[redacted]")),
            300,
        )
    }
}

type Answer = Result<Box<RawValue>, NodeError>;
