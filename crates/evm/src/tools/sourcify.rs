//! Asks a server with Sourcify's API (version 2) for a verified contract's ABI. No error shows its URL.

use alloy_primitives::Address;
use lockgate_core::{Code, Error, Result, json};
use reqwest::{Client, StatusCode, Url, redirect::Policy};

use super::abis::Abi;
use crate::limits::{SERVICE_BYTES, SERVICE_TIMEOUT};

pub struct Sourcify {
    client: Client,
    base: Url,
    chain_id: u64,
}

impl Sourcify {
    pub fn new(url: &str, chain_id: u64) -> Result<Self> {
        let invalid = |cause| Error::invalid(format!("sourcify_url of chain {chain_id}"), cause);
        let base = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let base = base.ok_or_else(|| invalid("is not an http:// or https:// URL"))?;
        // A redirect would carry the request to a host that the operator did not choose.
        let client = Client::builder().redirect(Policy::none()).timeout(SERVICE_TIMEOUT).build();
        Ok(Self { client: client.map_err(|_| invalid("TLS could not be set up"))?, base, chain_id })
    }

    /// `None` is a contract that is not verified.
    pub async fn abi(&self, address: Address) -> Result<Option<Abi>> {
        let mut url = self.base.clone();
        let prefix = self.base.path().trim_end_matches('/');
        url.set_path(&format!("{prefix}/v2/contract/{}/{address}", self.chain_id));
        url.query_pairs_mut().append_pair("fields", "abi,compilation");

        let unavailable =
            |cause: &str| Code::ChainUnavailable.because(format!("Sourcify {cause}; try again"));
        let unusable = |cause: &str| {
            Code::OperationFailed.because(format!(
                "Sourcify {cause}; put {address}.json in the server's abi_dir, or check its sourcify_url"
            ))
        };
        let silent = |_| unavailable("did not answer");
        let mut response = self.client.get(url).send().await.map_err(silent)?;
        let status = response.status();
        let answered = format!("answered HTTP {}", status.as_u16());
        match status {
            StatusCode::OK => {}
            StatusCode::NOT_FOUND => return Ok(None),
            StatusCode::TOO_MANY_REQUESTS => return Err(unavailable(&answered)),
            _ if status.is_server_error() => return Err(unavailable(&answered)),
            _ => return Err(unusable(&answered)),
        }
        let mut body = vec![];
        while let Some(chunk) = response.chunk().await.map_err(silent)? {
            if body.len() + chunk.len() > SERVICE_BYTES {
                return Err(unusable(&format!("answered with over {SERVICE_BYTES} bytes")));
            }
            body.extend_from_slice(&chunk);
        }
        let abi = json::parse(&body).and_then(|document| Abi::read("sourcify", &document));
        abi.map(Some).map_err(|_| unusable("answered without an ABI"))
    }
}
