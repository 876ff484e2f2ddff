//! Reading and exporting the audit log.

use std::sync::Arc;

use axum::{
    Json,
    body::Body,
    http::{HeaderMap, header},
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};
use lockgate_core::{Address, Whole};
use lockgate_store::{AuditFilter, LoggedEntry, PageRequest};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::{
    Routes, State,
    envelope::{Answer, Refusal},
    extract::{Bearer, Order, Params},
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_audit)).routes(routes!(export_audit))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ListQuery {
    wallet: Option<Address>,
    #[param(inline)]
    kind: Option<Kind>,
    #[param(inline)]
    order: Option<Order>,
    /// The `nextCursor` of the page before, or the `sequence` of the last entry that you have.
    cursor: Option<String>,
    #[param(value_type = Option<u64>, minimum = 1)]
    limit: Option<Whole>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Refusal,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ExportQuery {
    wallet: Option<Address>,
    /// The `sequence` of the last entry that you have.
    cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct AuditPage {
    entries: Vec<LoggedEntry>,
    next_cursor: Option<String>,
}

/// Lists the audit entries that the token can see, by default oldest first.
#[utoipa::path(
    get, path = "/v1/audit", params(ListQuery), responses((status = OK, body = AuditPage))
)]
async fn list_audit(
    api: State,
    Bearer(caller): Bearer,
    Params(query): Params<ListQuery>,
) -> Answer<AuditPage> {
    let request = PageRequest::new(query.cursor, query.limit.map(|limit| limit.0))?;
    let filter = AuditFilter {
        wallet: query.wallet,
        only_refusals: query.kind.is_some(),
        is_newest_first: query.order == Some(Order::Newest),
        ..AuditFilter::default()
    };
    let page = api.pipeline.audit_log(&caller, filter, request).await?;
    Ok(Json(AuditPage { entries: page.items, next_cursor: page.next_cursor }))
}

/// Streams the same entries as JSON Lines, called plain text if `Accept` asks for that. A failure midway breaks the connection.
#[utoipa::path(
    get, path = "/v1/audit/export", params(ExportQuery),
    responses((status = OK, content((String = "application/x-ndjson"), (String = "text/plain"))))
)]
async fn export_audit(
    api: State,
    Bearer(caller): Bearer,
    Params(ExportQuery { wallet, cursor }): Params<ExportQuery>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let lines_after = move |cursor| {
        let (pipeline, caller) = (Arc::clone(&api.pipeline), caller.clone());
        async move {
            let filter = AuditFilter { wallet, ..AuditFilter::default() };
            let page = pipeline.audit_log(&caller, filter, PageRequest::new(cursor, None)?).await?;
            lockgate_core::Result::<_>::Ok((page.json_lines()?, page.next_cursor))
        }
    };
    // The first page is read here, so that a refusal still gets its status.
    let (first, next) = lines_after(cursor).await?;
    let rest = stream::try_unfold(next, move |cursor: Option<String>| {
        let page = cursor.map(|cursor| lines_after(Some(cursor)));
        async move { futures::future::OptionFuture::from(page).await.transpose() }
    });
    let body = Body::from_stream(stream::iter([Ok(first)]).chain(rest));
    let wants_text = headers.get(header::ACCEPT).is_some_and(|kind| kind == "text/plain");
    let kind = if wants_text { "text/plain; charset=utf-8" } else { "application/x-ndjson" };
    Ok(([(header::CONTENT_TYPE, kind), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")], body)
        .into_response())
}
