//! Recording that a wallet is asked to send a leg, so that no other client asks too.

use axum::{Json, extract::Path};
use lockgate_core::json;
use lockgate_pipeline::{PromptRequest, PromptState, WalletBatch};
use lockgate_store::Prompt;
use utoipa_axum::routes;

use crate::{
    Routes, State,
    envelope::Answer,
    extract::{Bearer, Body},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_prompt))
        .routes(routes!(get_batch))
        .routes(routes!(record_prompt, withdraw_prompt))
}

/// Whether the wallet may be asked now, and whether it already was.
#[utoipa::path(
    get, path = "/v1/actions/{id}/prompt", params(("id" = String, Path)),
    responses((status = OK, body = PromptState))
)]
async fn get_prompt(
    api: State,
    Bearer(caller): Bearer,
    Path(id): Path<String>,
) -> Answer<PromptState> {
    Ok(Json(api.pipeline.prompt_state(&caller, &id).await?))
}

/// The Action as one enforced batch, for a wallet with EIP-5792.
#[utoipa::path(
    get, path = "/v1/actions/{id}/batch", params(("id" = String, Path)),
    responses((status = OK, body = WalletBatch))
)]
async fn get_batch(
    api: State,
    Bearer(caller): Bearer,
    Path(id): Path<String>,
) -> Answer<WalletBatch> {
    Ok(Json(api.pipeline.wallet_batch(&caller, &id).await?))
}

/// Records that the wallet is about to be asked for a leg. Of two callers, one is refused.
#[utoipa::path(
    put, path = "/v1/actions/{id}/prompt/{leg}",
    params(("id" = String, Path), ("leg" = String, Path)),
    request_body = PromptRequest, responses((status = OK, body = Prompt))
)]
async fn record_prompt(
    api: State,
    Bearer(caller): Bearer,
    Path((id, leg)): Path<(String, String)>,
    Body(body): Body,
) -> Answer<Prompt> {
    Ok(Json(api.pipeline.record_prompt(&caller, &id, leg, json::read(&body)?).await?))
}

/// Forgets a first attempt that the wallet declined.
#[utoipa::path(
    delete, path = "/v1/actions/{id}/prompt/{leg}",
    params(("id" = String, Path), ("leg" = String, Path)),
    responses((status = OK, body = PromptState))
)]
async fn withdraw_prompt(
    api: State,
    Bearer(caller): Bearer,
    Path((id, leg)): Path<(String, String)>,
) -> Answer<PromptState> {
    api.pipeline.withdraw_prompt(&caller, &id, &leg).await?;
    Ok(Json(api.pipeline.prompt_state(&caller, &id).await?))
}
