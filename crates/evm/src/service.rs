//! An HTTP service beside the node, at a URL that the operator chose.

use lockgate_core::{Error, Result};
use reqwest::{Client, Response, Url, redirect::Policy};

use crate::limits::{SERVICE_BYTES, SERVICE_TIMEOUT};

pub struct Service {
    pub client: Client,
    base: Url,
}

impl Service {
    /// `key` is the setting that holds the URL.
    pub fn new(key: &str, chain_id: u64, url: &str) -> Result<Self> {
        let invalid = |cause| Error::invalid(format!("{key} of chain {chain_id}"), cause);
        let base = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let base = base.ok_or_else(|| invalid("is not an http:// or https:// URL"))?;
        // A redirect would carry the request to a host that the operator did not choose.
        let client = Client::builder().redirect(Policy::none()).timeout(SERVICE_TIMEOUT).build();
        Ok(Self { client: client.map_err(|_| invalid("TLS could not be set up"))?, base })
    }

    pub fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{path}", self.base.path().trim_end_matches('/')));
        url
    }
}

/// `None` is a body of over [`SERVICE_BYTES`].
pub async fn body(mut response: Response) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = vec![];
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > SERVICE_BYTES {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}
