//! One node's URL, and one HTTP request to it.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use lockgate_core::text::quoted;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use serde::Serialize;
use serde_json::Value;
use url::Url;

use crate::{
    Call,
    fault::Fault,
    limits,
    response::{Heard, Response, Shortfall},
    secrets::Secrets,
};

pub(crate) struct Http {
    client: reqwest::Client,
    url: Url,
    headers: HeaderMap,
    pub secrets: Secrets,
}

#[derive(Serialize)]
struct Request<'a> {
    jsonrpc: &'static str,
    id: usize,
    method: &'static str,
    params: &'a Value,
}

impl Http {
    pub(crate) fn new(url: &str) -> Result<Self, &'static str> {
        let url =
            Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("is not an http:// or https:// URL")?;
        // A redirect would carry the request to a host that the operator did not choose.
        let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        let client = client.connect_timeout(limits::CONNECTING).build();
        let client = client.map_err(|_| "TLS could not be set up")?;
        Ok(Self { client, secrets: Secrets::of(&url), url, headers: HeaderMap::new() })
    }

    /// Their values are as secret as the URL.
    pub(crate) fn with_headers(
        mut self,
        headers: &BTreeMap<String, String>,
    ) -> Result<Self, String> {
        for (name, text) in headers {
            let refuse = |cause| format!("{} {cause}", quoted(name));
            let key = HeaderName::try_from(name).map_err(|_| {
                "a name may have only letters, digits and marks such as -, and no colon".to_owned()
            })?;
            let mut value =
                HeaderValue::try_from(text).map_err(|_| refuse("holds a control character"))?;
            value.set_sensitive(true);
            if self.headers.insert(key, value).is_some() {
                return Err(refuse("is given twice"));
            }
            self.secrets.add(text);
        }
        Ok(self)
    }

    /// Sends the calls at the places `ids`: one as it is, and more as a batch.
    pub(crate) async fn ask(&self, calls: &[Call], ids: &[usize], timeout: Duration) -> Heard {
        match self.post(calls, ids, timeout).await {
            Ok(response) => response.heard(calls, ids, &self.secrets),
            Err(Fault::Oversized) if ids.len() > 1 => {
                Heard { shortfall: Some(Shortfall::Batch), ..Heard::default() }
            }
            Err(fault) => fault.into(),
        }
    }

    async fn post(
        &self,
        calls: &[Call],
        ids: &[usize],
        timeout: Duration,
    ) -> Result<Response, Fault> {
        let request = |id: &usize| Request {
            jsonrpc: "2.0",
            id: *id,
            method: calls[*id].method,
            params: &calls[*id].params,
        };
        let post =
            self.client.post(self.url.clone()).headers(self.headers.clone()).timeout(timeout);
        let post = match ids {
            [id] => post.json(&request(id)),
            ids => post.json(&ids.iter().map(request).collect::<Vec<_>>()),
        };
        let mut response = post.send().await.map_err(fault)?;
        let mut body = vec![];
        while let Some(chunk) = response.chunk().await.map_err(fault)? {
            if body.len() + chunk.len() > limits::REPLY_BYTES {
                return Err(Fault::Oversized);
            }
            body.extend_from_slice(&chunk);
        }
        let header = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
        let retry_after = header.and_then(|header| retry_after(header, SystemTime::now()));
        Ok(Response { status: response.status().as_u16(), retry_after, body })
    }
}

fn fault(error: reqwest::Error) -> Fault {
    match (error.is_connect(), error.is_timeout()) {
        (true, _) => Fault::Unreachable,
        (_, true) => Fault::TimedOut,
        _ => Fault::HungUp,
    }
}

/// The header holds seconds or a date.
pub fn retry_after(header: &str, now: SystemTime) -> Option<Duration> {
    match header.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => httpdate::parse_http_date(header).ok()?.duration_since(now).ok(),
    }
}
