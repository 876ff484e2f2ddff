//! Safe's Transaction Service, where a Safe's owners find what is proposed to them. No error shows its URL or key.

use std::collections::{BTreeSet, HashSet};

use alloy_primitives::Address;
use lockgate_core::{Code, Error, Result, Whole, submission::Reception, text};
use parking_lot::Mutex;
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    ChainConfig,
    limits::SERVICE_BYTES,
    service::{self, Service},
};

const PAGE: usize = 20;
const PAGES: usize = 10;
const KEPT_PROPOSALS: usize = 16_384;

pub struct SafeService {
    service: Service,
    key: Option<String>,
    /// What it has taken from this process. Posting again is harmless, and its free plan allows few requests.
    taken: Mutex<HashSet<String>>,
}

enum Answer {
    Body(Vec<u8>),
    Refusal(String),
}

#[derive(Deserialize)]
struct Page {
    results: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    nonce: Whole,
}

fn unavailable(cause: impl std::fmt::Display) -> Error {
    Code::ChainUnavailable.because(format!("the Safe service {cause}; try again"))
}

impl SafeService {
    pub fn new(config: &ChainConfig) -> Result<Option<Self>> {
        let Some(url) = &config.safe_service else { return Ok(None) };
        let service = Service::new("safe_service", config.id, url)?;
        let key = config.safe_service_key.as_ref().map(|key| key.trim().to_owned());
        Ok(Some(Self { service, key, taken: Mutex::default() }))
    }

    fn request(&self, method: Method, safe: Address, query: Option<&str>) -> RequestBuilder {
        let mut url = self
            .service
            .url(&format!("v2/safes/{}/multisig-transactions/", safe.to_checksum(None)));
        url.set_query(query);
        self.key.iter().fold(self.service.client.request(method, url), RequestBuilder::bearer_auth)
    }

    async fn ask(&self, request: RequestBuilder) -> Result<Answer> {
        let silent = |_| unavailable("did not answer");
        let response = request.send().await.map_err(silent)?;
        let (status, body) = (response.status(), service::body(response).await.map_err(silent)?);
        let body =
            body.ok_or_else(|| unavailable(format!("answered with over {SERVICE_BYTES} bytes")))?;
        let answered = format!("answered HTTP {}", status.as_u16());
        match status {
            _ if status.is_success() => Ok(Answer::Body(body)),
            StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY => {
                let mut said = String::from_utf8_lossy(&body).into_owned();
                self.key
                    .iter()
                    .filter(|key| !key.is_empty())
                    .for_each(|key| said = said.replace(key, "…"));
                Ok(Answer::Refusal(format!("the Safe service says: {}", text::inert(&said, 300))))
            }
            _ if status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error() => {
                Err(unavailable(answered))
            }
            _ => Ok(Answer::Refusal(format!(
                "the Safe service {answered}; check safe_service and safe_service_key"
            ))),
        }
    }

    /// The first from `next` on that neither we nor what waits there has taken. One behind a gap could never be run.
    pub async fn free_nonce(
        &self,
        safe: Address,
        mut next: u64,
        mut taken: BTreeSet<u64>,
    ) -> Result<u64> {
        for _ in 0..PAGES {
            let query = format!("nonce__gte={next}&ordering=nonce&limit={PAGE}");
            let page: Page = match self.ask(self.request(Method::GET, safe, Some(&query))).await? {
                Answer::Refusal(said) => return Err(Code::OperationFailed.because(said)),
                Answer::Body(body) => serde_json::from_slice(&body)
                    .map_err(|_| unavailable("answered without a list"))?,
            };
            let listed = Vec::from_iter(page.results.iter().map(|listed| listed.nonce.0));
            taken.extend(&listed);
            while taken.contains(&next) {
                next += 1;
            }
            if listed.len() < PAGE || listed.iter().any(|nonce| *nonce > next) {
                return Ok(next);
            }
        }
        let cause = format!("{} or more transactions wait for the Safe's owners", PAGES * PAGE);
        Err(Code::OperationFailed.because(cause))
    }

    pub fn has_taken(&self, id: &str) -> bool {
        self.taken.lock().contains(id)
    }

    pub async fn propose(&self, safe: Address, id: &str, proposal: &Value) -> Result<Reception> {
        let request =
            self.request(Method::POST, safe, None).header("content-type", "application/json");
        if !self.has_taken(id)
            && let Answer::Refusal(said) = self.ask(request.body(proposal.to_string())).await?
        {
            return Ok(Reception::Refused(said));
        }
        let mut taken = self.taken.lock();
        if taken.len() >= KEPT_PROPOSALS {
            taken.clear();
        }
        taken.insert(id.to_owned());
        Ok(Reception::Taken)
    }
}
