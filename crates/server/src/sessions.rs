//! Listing, renaming, archiving and deleting conversations, which the wire calls sessions.

use axum::{Json, extract::Path};
use lockgate_agent::ConversationEdit;
use lockgate_core::{Timestamp, json};
use lockgate_store::Conversation;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{
    Routes, State,
    envelope::Answer,
    extract::{Bearer, Body, PageQuery, Params},
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_sessions)).routes(routes!(
        get_session,
        edit_session,
        delete_session
    ))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Session {
    id: String,
    title: String,
    /// The time of its latest event.
    updated_at: Timestamp,
    archived: bool,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct SessionPage {
    sessions: Vec<Session>,
    next_cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct DeletedSession {
    id: String,
    deleted: bool,
}

impl From<Conversation> for Session {
    fn from(conversation: Conversation) -> Self {
        let Conversation { id, title, updated_at, archived, .. } = conversation;
        Self { id, title, updated_at, archived }
    }
}

/// Lists the conversations that the token can see, the one with the latest event first.
#[utoipa::path(
    get, path = "/v1/agent/sessions", params(PageQuery), responses((status = OK, body = SessionPage))
)]
async fn list_sessions(
    api: State,
    Bearer(caller): Bearer,
    Params(query): Params<PageQuery>,
) -> Answer<SessionPage> {
    let page = api.agent.conversations(&caller, query.request()?).await?;
    let sessions = page.items.into_iter().map(Session::from).collect();
    Ok(Json(SessionPage { sessions, next_cursor: page.next_cursor }))
}

/// Returns a conversation, without its events.
#[utoipa::path(
    get, path = "/v1/agent/sessions/{id}", params(("id" = String, Path)),
    responses((status = OK, body = Session))
)]
async fn get_session(
    api: State,
    Bearer(caller): Bearer,
    Path(id): Path<String>,
) -> Answer<Session> {
    Ok(Json(api.agent.conversation(&caller, &id).await?.into()))
}

/// Renames or archives a conversation.
#[utoipa::path(
    patch, path = "/v1/agent/sessions/{id}", params(("id" = String, Path)),
    request_body = ConversationEdit, responses((status = OK, body = Session))
)]
async fn edit_session(
    api: State,
    Bearer(caller): Bearer,
    Path(id): Path<String>,
    Body(body): Body,
) -> Answer<Session> {
    Ok(Json(api.agent.edit(&caller, &id, json::read(&body)?).await?.into()))
}

/// Deletes a conversation with its events, and ends its turn. Its Actions stay.
#[utoipa::path(
    delete, path = "/v1/agent/sessions/{id}", params(("id" = String, Path)),
    responses((status = OK, body = DeletedSession))
)]
async fn delete_session(
    api: State,
    Bearer(caller): Bearer,
    Path(id): Path<String>,
) -> Answer<DeletedSession> {
    api.agent.delete(&caller, &id).await?;
    Ok(Json(DeletedSession { id, deleted: true }))
}
