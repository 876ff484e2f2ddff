//! Request ids, and the one shape of every error.

use axum::{
    Extension, Json,
    extract::Request,
    http::{HeaderName, HeaderValue, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use lockgate_core::{Code, Error, RETRY_SECONDS, random_id};
use serde::Serialize;
use tracing::Instrument;
use utoipa::ToSchema;

use crate::access::Visit;

pub const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

pub type Answer<T> = Result<Json<T>, Refusal>;

/// An error on its way to [`wrap`], which knows the request id.
pub struct Refusal(Error);

/// Marks a response whose errors follow another protocol.
#[derive(Clone)]
pub struct OwnShape;

#[derive(Serialize, ToSchema)]
pub struct ErrorEnvelope {
    error: ErrorBody,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ErrorBody {
    code: Code,
    message: String,
    request_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    details: Option<serde_json::Value>,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (status(self.0.code), Extension(self.0)).into_response()
    }
}

fn status(code: Code) -> StatusCode {
    match code {
        Code::InvalidRequest | Code::InvalidCursor => StatusCode::BAD_REQUEST,
        Code::Unauthorized => StatusCode::UNAUTHORIZED,
        Code::InsufficientScope | Code::PolicyDenied | Code::ToolNotVisible => {
            StatusCode::FORBIDDEN
        }
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::IdempotencyConflict
        | Code::DuplicateReference
        | Code::RepeatedPayment
        | Code::RevisionConflict
        | Code::SimulationDrift => StatusCode::CONFLICT,
        Code::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Code::RateLimited => StatusCode::TOO_MANY_REQUESTS,
        Code::BuildInvalid
        | Code::BuildExpired
        | Code::BuildNotSimulated
        | Code::SimulationFailed
        | Code::GuardFailed
        | Code::BroadcasterConflict
        | Code::ResultMismatch
        | Code::UnsupportedChain
        | Code::OperationFailed => StatusCode::UNPROCESSABLE_ENTITY,
        Code::ChainUnavailable => StatusCode::BAD_GATEWAY,
        Code::SignerUnavailable | Code::StoreUnavailable => StatusCode::SERVICE_UNAVAILABLE,
        Code::Internal => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

/// The error for a response that the router or the panic catcher made.
fn unhandled(status: StatusCode) -> Error {
    match status {
        StatusCode::NOT_FOUND => Code::NotFound.at("path", "no such route; see /openapi.json"),
        StatusCode::METHOD_NOT_ALLOWED => {
            Error::invalid("method", "this route does not take it; see the Allow header")
        }
        _ if status.is_client_error() => Error::invalid("path", "is not valid UTF-8"),
        _ => Code::Internal.because("the server failed; retry the same request"),
    }
}

pub async fn wrap(request: Request, next: Next) -> Response {
    let request_id = random_id("req");
    let visit = Visit::begin(&request_id, &request);
    let mut response = next.run(request).instrument(visit.span.clone()).await;
    if let Ok(id) = HeaderValue::from_str(&request_id) {
        response.headers_mut().insert(REQUEST_ID, id);
    }
    // Answers hold secrets, or states that change.
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    if response.status() < StatusCode::BAD_REQUEST
        || response.extensions().get::<OwnShape>().is_some()
    {
        visit.end(response.status(), None);
        return response;
    }

    let (mut parts, _) = response.into_parts();
    let Error { code, message, details } =
        parts.extensions.remove().unwrap_or_else(|| unhandled(parts.status));
    if parts.status.is_server_error() {
        tracing::warn!(parent: &visit.span, %code, cause = message, "request failed");
    }
    visit.end(parts.status, Some(code));
    parts.headers.remove(header::CONTENT_LENGTH);
    parts.headers.remove(header::CONTENT_TYPE);
    if code == Code::Unauthorized {
        parts.headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    } else if code.may_pass() {
        let seconds = details.as_ref().and_then(|details| details[RETRY_SECONDS].as_u64());
        parts.headers.insert(header::RETRY_AFTER, seconds.unwrap_or(1).into());
    }
    let error = ErrorBody { code, message, request_id, details };
    (parts, Json(ErrorEnvelope { error })).into_response()
}

#[cfg(test)]
mod tests {
    use axum::{Router, middleware, routing::get};
    use tower_http::catch_panic::CatchPanicLayer;

    use super::*;

    #[tokio::test]
    async fn a_panic_gets_the_envelope_without_its_text() {
        async fn broken() {
            panic!("a secret")
        }
        let router = Router::new()
            .route("/", get(broken))
            .layer(CatchPanicLayer::new())
            .layer(middleware::from_fn(wrap));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, router).into_future());

        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let response = client.get(url).send().await.unwrap();
        assert_eq!(response.status(), 500);
        let id = response.headers()[REQUEST_ID].to_str().unwrap().to_owned();
        let body: serde_json::Value = response.json().await.unwrap();
        assert_eq!(body["error"]["code"], "internal");
        assert_eq!(body["error"]["requestId"], id);
        assert!(!body.to_string().contains("secret"));
    }
}
