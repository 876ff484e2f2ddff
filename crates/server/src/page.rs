//! The review page. Its files are the same for everyone and hold no data, so they need no token.

use axum::{
    extract::Path,
    http::{HeaderName, Uri, header},
    response::{Html, IntoResponse, Redirect, Response},
    routing::get,
};
use lockgate_core::Code;
use utoipa_axum::routes;

use crate::{Routes, State, envelope::Refusal, extract::Secret};

/// Wallets give their icons as `data:` URIs. Without a Trusted Types policy, no text can become markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

const HEADERS: [(HeaderName, &str); 5] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_FRAME_OPTIONS, "DENY"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    // A wallet may live in a popup that the page opens. No page that opens this one keeps a hold on it.
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin-allow-popups"),
];

macro_rules! files {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!(concat!("../web/", $path)))),*] };
}

const FILES: &[(&str, &str)] = files![
    "amounts.js",
    "api.js",
    "chains.js",
    "controls.js",
    "days.js",
    "directory.js",
    "dom.js",
    "grants/budget-input.js",
    "grants/budgets.js",
    "grants/entry.js",
    "grants/form.js",
    "grants/inputs.js",
    "grants/intents.js",
    "grants/read-back.js",
    "grants/terms.js",
    "grants/widening.js",
    "icon.svg",
    "kept.js",
    "lists/actions.js",
    "lists/deeds.js",
    "lists/filters.js",
    "lists/refusals.js",
    "live.js",
    "main.js",
    "overview/attention.js",
    "overview/budgets.js",
    "overview/chart.js",
    "overview/export.js",
    "overview/lock.js",
    "overview/spending.js",
    "overview/totals.js",
    "paging.js",
    "parts.js",
    "people.js",
    "people/issue.js",
    "people/scopes.js",
    "people/token.js",
    "powers.js",
    "review/batch-offer.js",
    "review/batch-watch.js",
    "review/decision.js",
    "review/details.js",
    "review/effects.js",
    "review/findings.js",
    "review/flow.js",
    "review/fresh.js",
    "review/headline.js",
    "review/held.js",
    "review/key-holder.js",
    "review/names.js",
    "review/now.js",
    "review/outcome.js",
    "review/positions.js",
    "review/recovery.js",
    "review/result.js",
    "review/status.js",
    "review/stopping.js",
    "review/waiting.js",
    "review/worth.js",
    "screens/action.js",
    "screens/audit.js",
    "screens/contacts.js",
    "screens/grant.js",
    "screens/lists.js",
    "screens/overview.js",
    "screens/people.js",
    "screens/sign-in.js",
    "screens/wallets.js",
    "session.js",
    "signing/asking.js",
    "signing/batch.js",
    "signing/discovery.js",
    "signing/encoding.js",
    "signing/evm.js",
    "signing/outbox.js",
    "signing/reading.js",
    "signing/send.js",
    "signing/sign.js",
    "signing/solana.js",
    "style/base.css",
    "style/controls.css",
    "style/flow.css",
    "style/grants.css",
    "style/overview.css",
    "style/parts.css",
    "style/review.css",
    "style/screens.css",
    "time.js",
    "units.js",
    "wallets/card.js",
    "wallets/changes.js",
    "wallets/link.js",
    "wallets/locking.js",
    "wallets/modes.js",
    "words.js",
];

/// Every link in the page is relative, so it works under any prefix of `public_url`.
pub fn routes() -> Routes {
    Routes::new()
        .route("/", get(async || Redirect::temporary("review/")))
        .route("/review", get(async || Redirect::temporary("review/")))
        .route("/review/", get(async || document()))
        .routes(routes!(review))
        .route("/review/{id}/", get(without_slash))
        .route("/review/files/{*path}", get(file))
}

fn document() -> Response {
    (HEADERS, Html(include_str!("../web/index.html"))).into_response()
}

/// An Action's `reviewUrl`: the page on which its owner signs in. A request with a bearer token is sent to the Action.
#[utoipa::path(
    get, path = "/review/{id}", security(()), params(("id" = String, Path)),
    responses(
        (status = OK, body = String, content_type = "text/html"),
        (status = TEMPORARY_REDIRECT),
    )
)]
async fn review(api: State, bearer: Result<Secret, Refusal>, uri: Uri) -> Response {
    if bearer.is_err() {
        return document();
    }
    let path = uri.path().replacen("/review/", "/v1/actions/", 1);
    Redirect::temporary(&format!("{}{path}", api.apps.public_url)).into_response()
}

/// The page's own links are relative, and would lead astray from one level down.
async fn without_slash(uri: Uri) -> Redirect {
    let id = uri.path().trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    Redirect::temporary(&format!("../{id}"))
}

async fn file(Path(path): Path<String>) -> Result<Response, Refusal> {
    let found = FILES.iter().find(|(name, _)| *name == path);
    let (_, text) = found.ok_or_else(|| Code::NotFound.at("path", "the page has no such file"))?;
    let kind = match path.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Ok((HEADERS, [(header::CONTENT_TYPE, kind)], *text).into_response())
}
