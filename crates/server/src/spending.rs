//! What an account has spent, as JSON or as CSV.

use std::sync::Arc;

use axum::{
    Json,
    body::Body,
    http::header,
    response::{IntoResponse, Response},
};
use futures::{StreamExt, future::OptionFuture, stream};
use lockgate_core::{
    Address, Caller, Error, Result, Whole,
    period::Period,
    spending::{Spending, Summary},
};
use lockgate_pipeline::{Pipeline, SpendingQuery};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::{
    Routes, State,
    envelope::{Answer, Refusal},
    extract::{Bearer, Order, Params},
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_spending)).routes(routes!(get_spending_summary))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Query {
    /// A date in UTC, an RFC 3339 time or Unix seconds. It is included.
    from: Option<String>,
    /// The same. A date is included, to its end. A time is not.
    to: Option<String>,
    wallet: Option<Address>,
    /// An asset's address, `native`, or a listed name.
    token: Option<String>,
    #[param(inline)]
    order: Option<Order>,
    /// CSV has every line at once, and no totals.
    #[param(inline)]
    format: Option<Format>,
    /// The `nextCursor` of the page before.
    cursor: Option<String>,
    #[param(value_type = Option<u64>, minimum = 1)]
    limit: Option<Whole>,
}

#[derive(Deserialize, ToSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Format {
    Json,
    Csv,
}

/// Lists what ended Actions cost as the chain showed it, oldest first, with totals by chain and asset.
#[utoipa::path(
    get, path = "/v1/spending", params(Query),
    responses((status = OK, content((Spending = "application/json"), (String = "text/csv"))))
)]
async fn get_spending(
    api: State,
    Bearer(caller): Bearer,
    Params(asked): Params<Query>,
) -> Result<Response, Refusal> {
    let query = SpendingQuery {
        period: Period::read(asked.from.as_deref(), asked.to.as_deref())?,
        wallet: asked.wallet,
        token: asked.token,
        is_newest_first: asked.order == Some(Order::Newest),
        cursor: asked.cursor,
        limit: asked.limit.map(|limit| limit.0),
    };
    Ok(match asked.format {
        Some(Format::Csv) => csv(Arc::clone(&api.pipeline), caller, query).await?,
        _ => Json(api.pipeline.spending(&caller, &query).await?).into_response(),
    })
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct SummaryQuery {
    /// A date in UTC, an RFC 3339 time or Unix seconds. Days are counted from it. By default 30 days before the end.
    from: Option<String>,
    /// The same. A date is included, to its end. A time is not.
    to: Option<String>,
    wallet: Option<Address>,
}

/// Adds up a period's spending by day, by asset and by who proposed it, in dollars where there were prices.
#[utoipa::path(
    get, path = "/v1/spending/summary", params(SummaryQuery), responses((status = OK, body = Summary))
)]
async fn get_spending_summary(
    api: State,
    Bearer(caller): Bearer,
    Params(asked): Params<SummaryQuery>,
) -> Answer<Summary> {
    let period = Period::read(asked.from.as_deref(), asked.to.as_deref())?;
    Ok(Json(api.pipeline.spending_summary(&caller, period, asked.wallet).await?))
}

/// A failure midway breaks the connection, so that no part of a file passes for the whole.
async fn csv(pipeline: Arc<Pipeline>, caller: Caller, query: SpendingQuery) -> Result<Response> {
    let paging = [("cursor", query.cursor.is_some()), ("limit", query.limit.is_some())];
    if let Some((field, _)) = paging.into_iter().find(|(_, is_given)| *is_given) {
        return Err(Error::invalid(field, "CSV has no pages; leave it out"));
    }
    let rows_from = move |cursor| {
        let (pipeline, caller) = (Arc::clone(&pipeline), caller.clone());
        let query = SpendingQuery { cursor, ..query.clone() };
        async move {
            let page = pipeline.spending_lines(&caller, &query).await?;
            Result::<_>::Ok((page.csv_rows(), page.next_cursor))
        }
    };
    // The first page is read here, so that a refusal still gets its status.
    let (first, next) = rows_from(None).await?;
    let rest = stream::try_unfold(next, move |cursor: Option<String>| {
        let page = cursor.map(|cursor| rows_from(Some(cursor)));
        async move { OptionFuture::from(page).await.transpose() }
    });
    let body = Body::from_stream(stream::iter([Ok(Spending::csv_header() + &first)]).chain(rest));
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
        (header::CONTENT_DISPOSITION, "attachment; filename=\"spending.csv\""),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((headers, body).into_response())
}
