//! What an asset calls itself, so that a grant can be written and read in token units.

use axum::Json;
use lockgate_core::{Asset, Chain, ChainName, Error, evidence::TokenLabel};
use lockgate_pipeline::READ_SCOPES;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use crate::{
    Routes, State,
    envelope::Answer,
    extract::{Bearer, Params},
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_label))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct LabelQuery {
    /// A chain id or a cluster.
    chain: ChainName,
    asset: Asset,
}

/// Reads an asset's symbol, name and decimals from the chain. What it does not give is left out.
#[utoipa::path(
    get, path = "/v1/label", params(LabelQuery), responses((status = OK, body = TokenLabel))
)]
async fn get_label(
    api: State,
    Bearer(caller): Bearer,
    Params(LabelQuery { chain, asset }): Params<LabelQuery>,
) -> Answer<TokenLabel> {
    caller.require_any(&READ_SCOPES)?;
    let chain = Chain::from(chain);
    if matches!(asset, Asset::Token(token) if token.family() != chain.family()) {
        return Err(Error::invalid("asset", format!("is no address on {chain}")).into());
    }
    Ok(Json(api.pipeline.family(chain.family())?.label(chain, asset).await?))
}
