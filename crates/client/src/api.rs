//! Lockgate's HTTP API. Only reads, prompts and requests with an idempotency key are ever sent again.

use std::{
    error::Error,
    time::{Duration, Instant},
};

use lockgate_core::{
    Address, Code, Family, Timestamp,
    action::{Action, ActionResult, Repeats},
    app::DEFAULT_APP,
    evidence::TokenLabel,
    href::Place,
    names::Names,
    policy::{ChainAsset, Mode, Quorum},
    random_id, text,
};
use reqwest::{Client, Method, RequestBuilder, header::CONTENT_TYPE, redirect};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use url::Url;

use crate::{
    connection::is_loopback,
    failure::{Exit, Failure, Result},
};

const PATIENCE: Duration = Duration::from_secs(90);
/// The waits before each further try, in milliseconds.
const READ_PAUSES: [u64; 3] = [200, 800, 2000];
const KEYED_PAUSES: [u64; 5] = [200, 800, 2000, 4000, 8000];

#[derive(Clone)]
pub struct Api {
    http: Client,
    pub url: Url,
    token: String,
    /// How long a request may wait for the server's rate limits to let it through.
    limit_patience: Duration,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Wallet {
    pub address: Address,
    pub family: Family,
    pub mode: Mode,
    pub approvals: Quorum,
    pub locks: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub locked_from: Option<Mode>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub locked_with_all: bool,
    pub linked_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chains: Option<Vec<u64>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ActionPage {
    pub actions: Vec<Action>,
    pub next_cursor: Option<String>,
}

#[derive(Deserialize)]
pub struct Answered {
    pub action: Action,
}

impl Api {
    pub fn new(url: Url, token: &str) -> Result<Self> {
        let http = Client::builder().timeout(PATIENCE).redirect(redirect::Policy::none());
        let http = if is_loopback(&url) { http.no_proxy() } else { http };
        let http = http.build().map_err(anyhow::Error::from)?;
        Ok(Self { http, url, token: token.to_owned(), limit_patience: Duration::ZERO })
    }

    /// For a command that makes many requests: one that is over a rate is sent again when the server says.
    pub fn waiting_out_limits(&self, limit_patience: Duration) -> Self {
        Self { limit_patience, ..self.clone() }
    }

    /// A query parameter that is null is left out.
    pub fn request(&self, method: Method, path: &str, query: &Value) -> RequestBuilder {
        let mut url = self.url.clone();
        url.set_path(&format!("{}{path}", self.url.path().trim_end_matches('/')));
        for (name, value) in query.as_object().into_iter().flatten() {
            if !value.is_null() {
                let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                url.query_pairs_mut().append_pair(name, &value);
            }
        }
        self.http.request(method, url).bearer_auth(&self.token)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str, query: &Value) -> Result<T> {
        self.insist(self.request(Method::GET, path, query), &READ_PAUSES).await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &Value) -> Result<T> {
        self.send(self.request(Method::POST, path, &Value::Null).json(body)).await
    }

    /// A `POST` that changes nothing, and so is sent again like a read.
    pub async fn ask<T: DeserializeOwned>(&self, path: &str, body: &Value) -> Result<T> {
        self.insist(self.request(Method::POST, path, &Value::Null).json(body), &READ_PAUSES).await
    }

    /// Invokes one of the host's tools that only read.
    pub async fn read_tool<T: DeserializeOwned>(&self, tool: &str, arguments: &Value) -> Result<T> {
        self.ask(&Place::App(DEFAULT_APP.into()).operation(tool), arguments).await
    }

    async fn post_once<T: DeserializeOwned>(
        &self,
        path: &str,
        key: &str,
        body: &Value,
    ) -> Result<T> {
        let request = self.request(Method::POST, path, &Value::Null).header("Idempotency-Key", key);
        self.insist(request.json(body), &KEYED_PAUSES).await
    }

    pub async fn put(&self, path: &str, body: &Value) -> Result<Value> {
        self.insist(self.request(Method::PUT, path, &Value::Null).json(body), &READ_PAUSES).await
    }

    pub async fn patch(&self, path: &str, query: &Value, body: &Value) -> Result<Value> {
        self.send(self.request(Method::PATCH, path, query).json(body)).await
    }

    pub async fn delete(&self, path: &str) -> Result<Value> {
        self.send(self.request(Method::DELETE, path, &Value::Null)).await
    }

    /// `stage`, `simulate` or `build`. The Build stays JSON, so that it travels on unchanged.
    pub async fn make(&self, family: Family, stage: &str, body: &Value) -> Result<Value> {
        self.post(&format!("/v1/pipeline/{family}/{stage}"), body).await
    }

    /// The Build's Actions, in order. Committing it again gives the same ones.
    pub async fn commit(&self, family: Family, digest: &str, build: &Value) -> Result<Vec<Action>> {
        self.commit_unless(Repeats::Allow, family, digest, build).await
    }

    /// `repeats` says what to do about a payment that equals a recent one.
    pub async fn commit_unless(
        &self,
        repeats: Repeats,
        family: Family,
        digest: &str,
        build: &Value,
    ) -> Result<Vec<Action>> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Committed {
            Evm { result: ActionPage },
            Svm { results: Vec<Action> },
        }
        let path = format!("/v1/pipeline/{family}/commit");
        Ok(
            match self
                .post_once(&path, digest, &json!({ "build": build, "repeats": repeats }))
                .await?
            {
                Committed::Evm { result } => result.actions,
                Committed::Svm { results } => results,
            },
        )
    }

    /// Refused unless the Action is still at the revision that `action` has.
    pub async fn answer(&self, action: &Action, result: ActionResult) -> Result<Action> {
        let path = format!("{}/result", action_path(&action.id)?);
        let body = json!({ "revision": action.revision, "result": result });
        Ok(self.post_once::<Answered>(&path, &random_id("cli"), &body).await?.action)
    }

    /// Every item of a paged list. A page has them under `items`, and its cursor under `next`.
    pub async fn every<T: DeserializeOwned>(
        &self,
        path: &str,
        mut query: Value,
        items: &str,
    ) -> Result<Vec<T>> {
        let mut all = vec![];
        query["limit"] = lockgate_core::limits::PAGE_ITEMS.into();
        loop {
            let mut page: serde_json::Map<_, _> = self.get(path, &query).await?;
            all.extend(self.read::<Vec<T>>(page.remove(items).unwrap_or_default())?);
            match page.remove("nextCursor") {
                Some(cursor @ Value::String(_)) => query["cursor"] = cursor,
                _ => return Ok(all),
            }
        }
    }

    pub async fn wallets(&self) -> Result<Vec<Wallet>> {
        self.every("/v1/wallets", json!({}), "wallets").await
    }

    /// What reviews are checked against.
    pub async fn names(&self) -> Result<Names> {
        self.get("/v1/names", &Value::Null).await
    }

    pub async fn mode(&self, wallet: Address) -> Result<Mode> {
        let linked = self.wallets().await?.into_iter().find(|linked| linked.address == wallet);
        let unknown = || Code::PolicyDenied.because(format!("this token sees no wallet {wallet}"));
        Ok(linked.ok_or_else(unknown)?.mode)
    }

    /// The Build that changes the wallet's delegate.
    pub async fn upgrade<T: DeserializeOwned>(&self, wallet: Address, body: &Value) -> Result<T> {
        self.post(&format!("/v1/wallets/{wallet}/upgrade"), body).await
    }

    pub async fn wallet(&self, wallet: Address) -> Result<Wallet> {
        self.get(&format!("/v1/wallets/{wallet}/policy"), &Value::Null).await
    }

    /// The wallet, or the changes that wait for more people.
    pub async fn set_policy(&self, wallet: Address, policy: &Value) -> Result<Value> {
        let request =
            self.request(Method::PUT, &format!("/v1/wallets/{wallet}/policy"), &Value::Null);
        self.send(request.json(policy)).await
    }

    /// It has no decimals if the address is no token.
    pub async fn label(&self, asset: ChainAsset) -> Result<TokenLabel> {
        self.get("/v1/label", &json!(asset)).await
    }

    pub async fn grant<T: DeserializeOwned>(&self, wallet: Address, terms: &Value) -> Result<T> {
        self.post_once(&format!("/v1/wallets/{wallet}/grants"), &random_id("cli"), terms).await
    }

    async fn insist<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
        pauses: &[u64],
    ) -> Result<T> {
        let (started, mut pauses) = (Instant::now(), pauses.iter());
        while let Some(copy) = request.try_clone() {
            let failure = match self.send(copy).await {
                Err(failure) if failure.exit == Exit::Unavailable => failure,
                answer => return answer,
            };
            let is_in_time =
                |wait: &Duration| started.elapsed().saturating_add(*wait) <= self.limit_patience;
            let wait = failure.retry_after().filter(is_in_time);
            match wait.or_else(|| pauses.next().copied().map(Duration::from_millis)) {
                Some(wait) => tokio::time::sleep(wait).await,
                None => return Err(failure),
            }
        }
        self.send(request).await
    }

    /// Markdown or CSV comes back as a JSON string.
    pub async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        #[derive(Deserialize)]
        struct Envelope {
            error: Failure,
        }
        let lost = |error: reqwest::Error| {
            let error = error.without_url();
            let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
            self.no_answer(&causes.last().map(ToString::to_string).unwrap_or_default())
        };
        let response = request.send().await.map_err(lost)?;
        let status = response.status();
        let kind = response.headers().get(CONTENT_TYPE);
        let kind = kind.and_then(|kind| kind.to_str().ok()).unwrap_or_default();
        let is_text = ["text/markdown", "text/csv"].iter().any(|text| kind.starts_with(text));
        let body = response.text().await.map_err(lost)?;
        if !status.is_success() {
            let body = body.replace(&self.token, "[token]");
            return Err(match serde_json::from_str::<Envelope>(&body) {
                Ok(Envelope { error }) => error.classified(),
                Err(_) => self.no_answer(&format!("HTTP {status}, and not from Lockgate")),
            });
        }
        let body = if is_text { Ok(body.into()) } else { serde_json::from_str(&body) };
        self.read(body.map_err(|_| self.no_answer("what came is not JSON"))?)
    }

    pub fn read<T: DeserializeOwned>(&self, answer: Value) -> Result<T> {
        T::deserialize(answer)
            .map_err(|cause| self.no_answer(&format!("what came is odd: {cause}")))
    }

    fn no_answer(&self, cause: &str) -> Failure {
        let server = self.url.origin().ascii_serialization();
        Exit::Unavailable.because("no_answer", format!("no answer from {server}: {cause}"))
    }
}

pub fn action_path(id: &str) -> Result<String> {
    Ok(format!("/v1/actions/{}", checked_id(id)?))
}

/// An id that cannot lead a request to another route.
pub fn checked_id(id: &str) -> Result<&str> {
    let id = id.trim();
    let is_plain = !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_plain.then_some(id).ok_or_else(|| Failure::input(format!("{} is no id", text::quoted(id))))
}
