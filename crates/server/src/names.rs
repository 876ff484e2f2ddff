//! Listed assets, their prices, and an account's address book.

use axum::{
    Json,
    extract::{Path, rejection::PathRejection},
};
use lockgate_core::{
    Address, Error, Result, json,
    names::{Coin, Contact, ListedAsset, Name, Names},
    price::Prices,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{
    Routes, State,
    envelope::Answer,
    extract::{Bearer, Body},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_assets))
        .routes(routes!(list_prices))
        .routes(routes!(list_contacts))
        .routes(routes!(put_contact, delete_contact))
        .routes(routes!(get_names))
}

#[derive(Serialize, ToSchema)]
struct AssetList {
    assets: Vec<ListedAsset>,
    coins: Vec<Coin>,
}

/// Lists the tokens that the operator has named, and each chain's coin. Any token may ask.
#[utoipa::path(get, path = "/v1/assets", responses((status = OK, body = AssetList)))]
async fn list_assets(api: State, Bearer(_): Bearer) -> Answer<AssetList> {
    let Names { assets, coins, .. } = api.pipeline.asset_names().await?;
    Ok(Json(AssetList { assets, coins }))
}

#[derive(Serialize, ToSchema)]
struct PriceList {
    prices: Prices,
}

/// Reads every price that the operator has named a source for, as its chain has it now.
#[utoipa::path(get, path = "/v1/prices", responses((status = OK, body = PriceList)))]
async fn list_prices(api: State, Bearer(caller): Bearer) -> Answer<PriceList> {
    Ok(Json(PriceList { prices: api.pipeline.prices(&caller).await? }))
}

#[derive(Serialize, ToSchema)]
struct AddressBook {
    contacts: Vec<Contact>,
}

/// Lists the account's whole address book, by name.
#[utoipa::path(get, path = "/v1/address-book", responses((status = OK, body = AddressBook)))]
async fn list_contacts(api: State, Bearer(caller): Bearer) -> Answer<AddressBook> {
    Ok(Json(AddressBook { contacts: api.pipeline.contacts(&caller).await? }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ContactRequest {
    address: Address,
}

fn name_in(path: Result<Path<String>, PathRejection>) -> Result<Name> {
    let Path(typed) = path.map_err(|_| Error::invalid("name", "is not UTF-8"))?;
    typed.parse().map_err(|cause| Error::invalid("name", cause))
}

/// Adds a name to the address book, or gives it another address.
#[utoipa::path(
    put, path = "/v1/address-book/{name}", params(("name" = String, Path)),
    request_body = ContactRequest, responses((status = OK, body = Contact))
)]
async fn put_contact(
    api: State,
    Bearer(caller): Bearer,
    path: Result<Path<String>, PathRejection>,
    Body(body): Body,
) -> Answer<Contact> {
    let ContactRequest { address } = json::read(&body)?;
    let contact = Contact { name: name_in(path)?, address };
    api.pipeline.put_contact(&caller, &contact).await?;
    Ok(Json(contact))
}

/// Removes a name from the address book, and returns what it stood for.
#[utoipa::path(
    delete, path = "/v1/address-book/{name}", params(("name" = String, Path)),
    responses((status = OK, body = Contact))
)]
async fn delete_contact(
    api: State,
    Bearer(caller): Bearer,
    path: Result<Path<String>, PathRejection>,
) -> Answer<Contact> {
    Ok(Json(api.pipeline.delete_contact(&caller, &name_in(path)?).await?))
}

/// Returns all that a review is checked against, for a client that makes its own.
#[utoipa::path(get, path = "/v1/names", responses((status = OK, body = Names)))]
async fn get_names(api: State, Bearer(caller): Bearer) -> Answer<Names> {
    Ok(Json(api.pipeline.names(&caller).await?))
}
