//! Asks a server with Sourcify's API (version 2) for a verified contract's ABI. No error shows its URL.

use alloy_primitives::Address;
use lockgate_core::{Code, Result, json};
use reqwest::StatusCode;

use super::abis::Abi;
use crate::{
    limits::SERVICE_BYTES,
    service::{self, Service},
};

pub struct Sourcify {
    service: Service,
    chain_id: u64,
}

impl Sourcify {
    pub fn new(url: &str, chain_id: u64) -> Result<Self> {
        Ok(Self { service: Service::new("sourcify_url", chain_id, url)?, chain_id })
    }

    /// `None` is a contract that is not verified.
    pub async fn abi(&self, address: Address) -> Result<Option<Abi>> {
        let mut url = self.service.url(&format!("v2/contract/{}/{address}", self.chain_id));
        url.query_pairs_mut().append_pair("fields", "abi,compilation");

        let unavailable =
            |cause: &str| Code::ChainUnavailable.because(format!("Sourcify {cause}; try again"));
        let unusable = |cause: &str| {
            Code::OperationFailed.because(format!(
                "Sourcify {cause}; put {address}.json in the server's abi_dir, or check its sourcify_url"
            ))
        };
        let silent = |_| unavailable("did not answer");
        let response = self.service.client.get(url).send().await.map_err(silent)?;
        let status = response.status();
        let answered = format!("answered HTTP {}", status.as_u16());
        match status {
            StatusCode::OK => {}
            StatusCode::NOT_FOUND => return Ok(None),
            StatusCode::TOO_MANY_REQUESTS => return Err(unavailable(&answered)),
            _ if status.is_server_error() => return Err(unavailable(&answered)),
            _ => return Err(unusable(&answered)),
        }
        let body = service::body(response).await.map_err(silent)?;
        let body =
            body.ok_or_else(|| unusable(&format!("answered with over {SERVICE_BYTES} bytes")))?;
        let abi = json::parse(&body).and_then(|document| Abi::read("sourcify", &document));
        abi.map(Some).map_err(|_| unusable("answered without an ABI"))
    }
}
