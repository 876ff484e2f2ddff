//! One exchange with the model's endpoint.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::{Duration, SystemTime},
};

use eventsource_stream::Eventsource;
use futures::StreamExt;
use lockgate_core::text;
use reqwest::{RequestBuilder, Response, Url, header::RETRY_AFTER, redirect::Policy};
use serde_json::Value;
use tokio::time::timeout;

use super::{
    Listener, ModelConfig,
    fault::Fault,
    items,
    reply::{Chunk, PartialReply},
};
use crate::limits;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Endpoint {
    http: reqwest::Client,
    completions: Url,
    api_key: Option<String>,
    silence: Duration,
}

impl Endpoint {
    pub fn new(config: &ModelConfig) -> Result<Self, String> {
        // A redirect would carry the conversation to a host that the operator did not choose.
        let http = reqwest::Client::builder().redirect(Policy::none());
        let http = http.connect_timeout(CONNECT_TIMEOUT).build();
        let completions = format!("{}/chat/completions", config.url).parse();
        Ok(Self {
            http: http.map_err(|_| "url: TLS could not be set up")?,
            completions: completions.map_err(|_| "url: is not a URL")?,
            api_key: config.api_key.clone().filter(|key| !key.is_empty()),
            silence: Duration::from_secs(config.timeout_seconds),
        })
    }

    pub fn host(&self) -> &str {
        self.completions.host_str().unwrap_or_default()
    }

    /// Reads a reply until the model says that it has stopped, for whatever reason.
    pub async fn stream(
        &self,
        request: &Value,
        listener: &mut Listener<'_>,
    ) -> Result<PartialReply, Fault> {
        listener("");
        let response = self.send(self.http.post(self.completions.clone()).json(request)).await?;
        // The parser would keep a line that never ends.
        let unparsed = AtomicUsize::new(0);
        let bytes = response.bytes_stream().map(|bytes| match bytes {
            Ok(bytes) if unparsed.fetch_add(bytes.len(), Relaxed) < limits::CHUNK_BYTES => {
                Ok(bytes)
            }
            _ => Err(()),
        });
        let (mut events, mut reply) = (bytes.eventsource(), PartialReply::default());
        while let Some(event) = self.in_time(events.next()).await? {
            unparsed.store(0, Relaxed);
            let data = event.map_err(|_| Fault::Broken)?.data;
            if data.trim() == "[DONE]" {
                break;
            }
            let chunk: Chunk = serde_json::from_str(&data).map_err(|_| Fault::Broken)?;
            if let Some(error) = &chunk.error {
                self.log(error);
                return Err(Fault::in_stream(error));
            }
            reply.add(chunk);
            if reply.is_too_large() {
                return Err(Fault::TooLarge);
            }
            listener(reply.text());
        }
        if reply.has_stopped() { Ok(reply) } else { Err(Fault::Broken) }
    }

    /// The tokens that a model which Ollama has loaded can hold. Its own API is beside `/v1`.
    pub async fn ollama_window(&self, name: &str) -> Option<u64> {
        let response = self.send(self.http.get(self.completions.join("../../api/ps").ok()?)).await;
        let loaded = self.in_time(body_of(response.ok()?)).await.ok()?;
        let is_ours =
            |model: &&Value| model["name"] == name || model["name"] == format!("{name}:latest");
        items(&loaded["models"]).iter().find(is_ours)?["context_length"].as_u64()
    }

    async fn send(&self, mut request: RequestBuilder) -> Result<Response, Fault> {
        if let Some(key) = &self.api_key {
            request = request.bearer_auth(key);
        }
        let failed = |error: reqwest::Error| {
            if error.is_connect() { Fault::Unreachable } else { Fault::Broken }
        };
        let response = self.in_time(request.send()).await?.map_err(failed)?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (status, asked_wait) = (response.status().as_u16(), asked_wait(&response));
        let body = self.in_time(body_of(response)).await?;
        // Gemini puts its error in an array.
        let body = body.get(0).unwrap_or(&body);
        let error = body.get("error").unwrap_or(body);
        // These quote a part of the key, which could not be found and removed.
        if ![401, 403].contains(&status) {
            self.log(error);
        }
        Err(Fault::of_refusal(status, error, asked_wait))
    }

    async fn in_time<T>(&self, work: impl Future<Output = T>) -> Result<T, Fault> {
        timeout(self.silence, work).await.map_err(|_| Fault::Silent)
    }

    fn log(&self, error: &Value) {
        // Endpoints quote a key whole, or its start and its end with stars between.
        let key = self.api_key.as_deref().unwrap_or_default().as_bytes();
        let quotes_key = |word: &str| {
            key.windows(key.len().clamp(1, 4))
                .any(|piece| word.as_bytes().windows(piece.len()).any(|own| own == piece))
        };
        let said = error["message"].as_str().map_or_else(|| error.to_string(), str::to_owned);
        let said = text::inert(&said, 500);
        let said = Vec::from_iter(
            said.split(' ').map(|word| if quotes_key(word) { "(cut)" } else { word }),
        )
        .join(" ");
        tracing::warn!(said, "the model's endpoint gave an error");
    }
}

fn asked_wait(response: &Response) -> Option<Duration> {
    let header = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    lockgate_rpc::retry_after(header, SystemTime::now())
}

/// The start of a body, as JSON or else as one string.
async fn body_of(mut response: Response) -> Value {
    let mut bytes = vec![];
    while let (true, Ok(Some(chunk))) = (bytes.len() < limits::CHUNK_BYTES, response.chunk().await)
    {
        bytes.extend_from_slice(&chunk);
    }
    serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into())
}
