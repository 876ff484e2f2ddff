//! What each request leaves behind: a span for its work, one line of the log, and its metrics.
//!
//! Paths and queries are a caller's text and may hold secrets, so only the route's template is told.

use std::time::Instant;

use axum::{
    extract::{MatchedPath, Request},
    http::StatusCode,
};
use lockgate_core::Code;
use tracing::{Span, field::Empty};

use crate::envelope::REQUEST_ID;

const METHODS: [&str; 7] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];
const UPSTREAM_ID_BYTES: usize = 128;
/// nginx's status for a caller that hung up before its answer.
const HUNG_UP: u16 = 499;

/// It is reported when dropped, so a request that is abandoned has its line too.
pub struct Visit {
    pub span: Span,
    method: &'static str,
    route: Option<MatchedPath>,
    began: Instant,
    status: u16,
    code: Option<Code>,
}

impl Visit {
    pub fn begin(id: &str, request: &Request) -> Self {
        let upstream_id = request.headers().get(REQUEST_ID).and_then(|id| id.to_str().ok());
        let upstream_id = upstream_id.filter(|id| is_plain(id));
        Self {
            // At this level, a log of warnings alone still has their requests' ids.
            span: tracing::error_span!("request", id, upstream_id, token_id = Empty),
            method: METHODS.into_iter().find(|name| request.method() == name).unwrap_or("other"),
            route: request.extensions().get().cloned(),
            began: Instant::now(),
            status: HUNG_UP,
            code: None,
        }
    }

    pub fn end(mut self, status: StatusCode, code: Option<Code>) {
        (self.status, self.code) = (status.as_u16(), code);
    }
}

/// Names the token on every later line of the present request.
pub fn identify(token_id: &str) {
    Span::current().record("token_id", token_id);
}

fn is_plain(id: &str) -> bool {
    (1..=UPSTREAM_ID_BYTES).contains(&id.len())
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:/+=".contains(&byte))
}

impl Drop for Visit {
    fn drop(&mut self) {
        let (method, status, took) = (self.method, self.status, self.began.elapsed());
        let route = self.route.as_ref().map_or("unmatched", MatchedPath::as_str);
        let code = self.code.map(|code| code.to_string());
        let duration_ms = took.as_micros() as f64 / 1000.0;
        self.span.in_scope(|| {
            tracing::info!(target: "lockgate::access", method, route, status, code, duration_ms, "request");
        });
        metrics::histogram!("lockgate_http_request_duration_seconds", "method" => method, "route" => route.to_owned())
            .record(took);
        metrics::counter!("lockgate_http_requests_total", "method" => method, "route" => route.to_owned(), "status" => status.to_string())
            .increment(1);
        if let Some(code) = code {
            metrics::counter!("lockgate_http_errors_total", "code" => code).increment(1);
        }
    }
}
