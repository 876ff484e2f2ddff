//! Reading a request: its token, path, query, key and body.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::{
    body::{BodyDataStream, HttpBody},
    extract::{FromRequest, FromRequestParts, MatchedPath, Path, Query, Request},
    http::{HeaderName, header, request::Parts},
};
use futures::{StreamExt, TryStreamExt};
use lockgate_core::{Address, Caller, Code, Error, Family, Result, Whole, json, limits, text};
use lockgate_store::PageRequest;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use tokio::time::timeout;
use utoipa::IntoParams;

use crate::{Api, access, envelope::Refusal, rate_limit::Lane};

const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

/// What follows `Bearer`, which nothing has checked yet.
pub struct Secret(pub String);

impl<S: Sync> FromRequestParts<S> for Secret {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let value = parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        let (_, secret) = value
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or_else(|| Code::Unauthorized.at("Authorization", "send \"Bearer TOKEN\""))?;
        Ok(Self(secret.trim().to_owned()))
    }
}

/// Name it first in a handler, so that nothing else is looked at for a stranger.
pub struct Bearer(pub Caller);

impl FromRequestParts<Arc<Api>> for Bearer {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self, Refusal> {
        let Secret(secret) = Secret::from_request_parts(parts, api).await?;
        let route = parts.extensions.get().map_or("", MatchedPath::as_str);
        Ok(Self(api.admit(&secret, Lane::of(&parts.method, route)).await?))
    }
}

impl Api {
    /// The one way from a token's secret to its caller, so that every request is counted.
    pub(crate) async fn admit(&self, secret: &str, lane: Lane) -> Result<Caller> {
        let caller = self.credentials.authenticate(secret, self.pipeline.now()).await?;
        access::identify(&caller.token);
        if let Some(limiter) = &self.limiter {
            limiter.admit(&caller, lane)?;
        }
        Ok(caller)
    }
}

pub struct FamilyPath(pub Family);

impl<S: Send + Sync> FromRequestParts<S> for FamilyPath {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let family = Path::from_request_parts(parts, state).await.map(|Path(family)| Self(family));
        Ok(family.map_err(|_| Code::NotFound.at("path", "the chain family is evm or svm"))?)
    }
}

/// A skill's id is `app/slug`, which callers write as one encoded segment or as two.
pub struct SkillPath {
    pub skill: String,
    /// Empty where the path has none.
    pub operation: String,
}

impl<S: Send + Sync> FromRequestParts<S> for SkillPath {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let named = Path::<BTreeMap<String, String>>::from_request_parts(parts, state).await;
        let Path(mut named) = named.map_err(|_| Error::invalid("path", "is not valid UTF-8"))?;
        let skill = Vec::from_iter(["skill", "slug"].iter().filter_map(|name| named.remove(*name)));
        Ok(Self {
            skill: skill.join("/"),
            operation: named.remove("operation").unwrap_or_default(),
        })
    }
}

pub struct AddressPath(pub Address);

impl<S: Send + Sync> FromRequestParts<S> for AddressPath {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let typed = Path::<String>::from_request_parts(parts, state).await;
        let Path(typed) = typed.map_err(|_| Error::invalid("address", "is not UTF-8"))?;
        Ok(Self(typed.parse().map_err(|cause| Error::invalid("address", cause))?))
    }
}

/// Empty when the header is missing, which the pipeline refuses.
pub struct Key(pub String);

impl<S: Sync> FromRequestParts<S> for Key {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let mut values = parts.headers.get_all(IDEMPOTENCY_KEY).iter();
        let bytes = values.next().map(|value| value.as_bytes()).unwrap_or_default();
        match (str::from_utf8(bytes), values.next()) {
            (Ok(key), None) => Ok(Self(key.to_owned())),
            _ => Err(Error::invalid("Idempotency-Key", "send it once, as UTF-8").into()),
        }
    }
}

/// The query, read as strictly as a body. An empty value is an absent one.
pub struct Params<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Params<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let Query(pairs): Query<Vec<(String, String)>> =
            Query::try_from_uri(&parts.uri).map_err(|_| Error::invalid("query", "is malformed"))?;
        let mut fields = Map::new();
        for (name, value) in pairs.into_iter().filter(|(_, value)| !value.is_empty()) {
            if fields.insert(name.clone(), value.into()).is_some() {
                return Err(Error::invalid(text::inert(&name, 96), "give it once").into());
            }
        }
        Ok(Self(json::read(&fields.into())?))
    }
}

// The query of a list that has no filters.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PageQuery {
    /// The `nextCursor` of the page before.
    cursor: Option<String>,
    #[param(value_type = Option<u64>, minimum = 1)]
    limit: Option<Whole>,
}

impl PageQuery {
    pub fn request(self) -> Result<PageRequest> {
        PageRequest::new(self.cursor, self.limit.map(|limit| limit.0))
    }
}

/// The body as JSON, whatever its `Content-Type` says.
pub struct Body(pub Value);

impl<S: Sync> FromRequest<S> for Body {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Self, Refusal> {
        Ok(Self(json::parse(&read_in_time(request).await?)?))
    }
}

/// A body that may be left out, as that of a tool without arguments.
pub struct Arguments(pub Value);

impl<S: Sync> FromRequest<S> for Arguments {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Self, Refusal> {
        let bytes = read_in_time(request).await?;
        Ok(Self(if bytes.trim_ascii().is_empty() { Value::Null } else { json::parse(&bytes)? }))
    }
}

async fn read_in_time(request: Request) -> Result<Vec<u8>> {
    let late = |_| Error::invalid("body", format!("took over {} s", limits::BODY_SECONDS));
    let bytes = timeout(Duration::from_secs(limits::BODY_SECONDS), read(request.into_body()));
    bytes.await.map_err(late)?
}

async fn read(body: axum::body::Body) -> Result<Vec<u8>> {
    let announced = body.size_hint().lower();
    let (mut chunks, mut bytes) = (body.into_data_stream(), vec![]);
    while announced <= limits::BODY_BYTES as u64 && bytes.len() <= limits::BODY_BYTES {
        match chunks.try_next().await.map_err(|_| Error::invalid("body", "was cut short"))? {
            Some(chunk) => bytes.extend_from_slice(&chunk),
            None => return Ok(bytes),
        }
    }
    tokio::spawn(timeout(Duration::from_secs(2), discard(chunks)));
    Err(Code::TooLarge.at("body", format!("is over the limit of {} bytes", limits::BODY_BYTES)))
}

/// Closing a socket with unread data resets it, and a client still sending would miss our answer.
async fn discard(mut chunks: BodyDataStream) {
    while let Some(Ok(_)) = chunks.next().await {}
}

#[derive(Deserialize, utoipa::ToSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    Oldest,
    Newest,
}
