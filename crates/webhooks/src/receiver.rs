//! One attempt to hand an event to a receiver.

use std::time::Duration;

use lockgate_core::Timestamp;
use lockgate_store::Delivery;
use reqwest::{Client, header::CONTENT_TYPE, redirect::Policy};
use url::Url;

use crate::Secret;

/// It has no `Debug`, since its URL may hold credentials.
pub struct Receiver {
    pub(crate) name: String,
    pub(crate) timeout: Duration,
    url: Url,
    secrets: Vec<Secret>,
    client: Client,
}

impl Receiver {
    /// The error quotes nothing of `url`.
    pub fn new(
        name: String,
        url: &str,
        secrets: Vec<Secret>,
        timeout: Duration,
    ) -> Result<Self, &'static str> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("must be an http or https URL")?;
        // A redirect would send the event to a URL that the operator did not set.
        let client = Client::builder().redirect(Policy::none()).timeout(timeout);
        let client = client.user_agent(concat!("lockgate/", env!("CARGO_PKG_VERSION"))).build();
        let client = client.map_err(|_| "TLS could not be set up; install CA certificates")?;
        Ok(Self { name, timeout, url, secrets, client })
    }

    /// The answer's body is never read. A failure is told in our own words, since the client's quote the URL.
    /// Every failure is retried alike, a 410 too, and `Retry-After` is not read.
    pub(crate) async fn send(
        &self,
        Delivery { id, body, .. }: &Delivery,
        Timestamp(now): Timestamp,
    ) -> Result<(), String> {
        let signatures: Vec<_> = self.secrets.iter().map(|key| key.sign(id, now, body)).collect();
        let request = self
            .client
            .post(self.url.clone())
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", now)
            .header("webhook-signature", signatures.join(" "))
            .body(body.clone());
        match request.send().await.map(|answer| answer.status()) {
            Ok(status) if status.is_success() => Ok(()),
            Ok(status) => Err(format!("it answered HTTP {}", status.as_u16())),
            Err(error) if error.is_timeout() => {
                Err(format!("it did not answer within {} s", self.timeout.as_secs()))
            }
            Err(error) if error.is_connect() => {
                Err("no connection could be made; check its name, port and certificate".into())
            }
            Err(_) => Err("its answer was cut short, or was not HTTP".into()),
        }
    }
}
