//! The catalog's directories.

use std::collections::BTreeSet;

use axum::{Json, extract::Path, routing::get};
use lockgate_apps::{App, CATALOG_SCOPES};
use lockgate_core::{
    Caller, Code, Family, Result, Whole,
    app::DEFAULT_APP,
    href::{Place, ROOT},
};
use lockgate_store::PageRequest;
use serde::{Deserialize, Serialize};
use url::form_urlencoded::byte_serialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::{
    Api, Routes, State,
    envelope::Answer,
    extract::{Bearer, FamilyPath, Params, SkillPath},
    operations,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_root))
        .routes(routes!(list_core))
        .routes(routes!(list_family))
        .routes(routes!(list_apps))
        .routes(routes!(list_app))
        .routes(routes!(list_app_operations))
        .routes(routes!(list_app_skills))
        .routes(routes!(list_skills))
        .routes(routes!(list_skill))
        .routes(routes!(list_skill_operations))
        .route("/v1/pipeline/skills/{skill}/{slug}", get(list_skill))
        .route("/v1/pipeline/skills/{skill}/{slug}/operations", get(list_skill_operations))
}

#[derive(Serialize, ToSchema)]
struct Directory {
    kind: Kind,
    path: String,
    entries: Vec<Entry>,
    /// The link to the next page.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = CatalogEntry)]
struct Entry {
    name: String,
    kind: Kind,
    href: String,
}

#[derive(Clone, Copy, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = CatalogKind)]
enum Kind {
    Directory,
    Operation,
    /// Read it with `GET`.
    File,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Paging {
    /// As the `next` link of the page before has it.
    cursor: Option<String>,
    #[param(value_type = Option<u64>, minimum = 1)]
    limit: Option<Whole>,
}

fn directory(
    caller: &Caller,
    paging: Paging,
    path: String,
    entries: impl FnOnce(&str) -> Result<Vec<Entry>>,
) -> Answer<Directory> {
    caller.require_any(&CATALOG_SCOPES)?;
    let mut entries = entries(&path)?;
    if let Some(cursor) = &paging.cursor {
        let last = entries.iter().position(|entry| entry.name == *cursor);
        let unknown = || {
            Code::InvalidCursor.at("cursor", "is not in this directory; follow a page's next link")
        };
        entries.drain(..=last.ok_or_else(unknown)?);
    }
    let request = PageRequest::new(None, paging.limit.map(|limit| limit.0))?;
    let page = request.page(entries, |entry| entry.name.clone());
    let next = page.next_cursor.map(|cursor| {
        let cursor = String::from_iter(byte_serialize(cursor.as_bytes()));
        format!("{path}?cursor={cursor}&limit={}", page.items.len())
    });
    Ok(Json(Directory { kind: Kind::Directory, path, entries: page.items, next }))
}

fn children<'a>(path: &str, kind: Kind, names: impl IntoIterator<Item = &'a str>) -> Vec<Entry> {
    let child = |name: &str| Entry { name: name.to_owned(), kind, href: format!("{path}/{name}") };
    names.into_iter().map(child).collect()
}

fn operations_of(api: &Api, app: &App) -> Vec<Entry> {
    let tools = api.apps.catalog.tools(app, &[]);
    let path = format!("{}/operations", Place::App(app.name.clone()).href());
    children(&path, Kind::Operation, tools.iter().map(|tool| tool.name.as_str()))
}

fn skills_of<'a>(apps: impl Iterator<Item = &'a App>) -> Vec<Entry> {
    let ids: BTreeSet<_> = apps.flat_map(|app| &app.skills).map(|skill| &skill.id).collect();
    let entry = |id: &String| Entry {
        name: id.clone(),
        kind: Kind::Directory,
        href: Place::Skill(id.clone()).href(),
    };
    ids.into_iter().map(entry).collect()
}

/// Lists the top of the catalog.
#[utoipa::path(get, path = "/v1/pipeline", params(Paging), responses((status = OK, body = Directory)))]
async fn list_root(
    api: State,
    Bearer(caller): Bearer,
    Params(paging): Params<Paging>,
) -> Answer<Directory> {
    let families = [(Family::Evm, "evm"), (Family::Svm, "svm")].into_iter();
    let families = families.filter(|(family, _)| api.pipeline.family(*family).is_ok());
    let names =
        ["core"].into_iter().chain(families.map(|(_, name)| name)).chain(["apps", "skills"]);
    directory(&caller, paging, ROOT.to_owned(), |path| Ok(children(path, Kind::Directory, names)))
}

/// Lists the built-in operations, which are those of the App `default`.
#[utoipa::path(get, path = "/v1/pipeline/core", params(Paging), responses((status = OK, body = Directory)))]
async fn list_core(
    api: State,
    Bearer(caller): Bearer,
    Params(paging): Params<Paging>,
) -> Answer<Directory> {
    directory(&caller, paging, format!("{ROOT}/core"), |_| {
        let built_in = api.apps.catalog.app(&caller, DEFAULT_APP);
        Ok(built_in.map(|app| operations_of(&api, app)).unwrap_or_default())
    })
}

/// Lists a chain family's lifecycle and reads.
#[utoipa::path(
    get, path = "/v1/pipeline/{family}", params(("family" = Family, Path), Paging),
    responses((status = OK, body = Directory))
)]
async fn list_family(
    api: State,
    Bearer(caller): Bearer,
    FamilyPath(family): FamilyPath,
    Params(paging): Params<Paging>,
) -> Answer<Directory> {
    directory(&caller, paging, format!("{ROOT}/{family}"), |path| {
        api.pipeline.family(family)?;
        let mut entries = children(path, Kind::Operation, ["stage", "simulate", "build", "commit"]);
        let reads = operations::reads(family).iter().map(|(alias, _)| *alias);
        entries.extend(children(path, Kind::File, reads));
        Ok(entries)
    })
}

/// Lists the Apps that the token can see.
#[utoipa::path(get, path = "/v1/pipeline/apps", params(Paging), responses((status = OK, body = Directory)))]
async fn list_apps(
    api: State,
    Bearer(caller): Bearer,
    Params(paging): Params<Paging>,
) -> Answer<Directory> {
    let names = api.apps.catalog.apps(&caller).map(|app| app.name.as_str());
    directory(&caller, paging, format!("{ROOT}/apps"), |path| {
        Ok(children(path, Kind::Directory, names))
    })
}

/// Lists what an App has.
#[utoipa::path(
    get, path = "/v1/pipeline/apps/{app}", params(("app" = String, Path), Paging),
    responses((status = OK, body = Directory))
)]
async fn list_app(
    api: State,
    Bearer(caller): Bearer,
    Path(app): Path<String>,
    Params(paging): Params<Paging>,
) -> Answer<Directory> {
    directory(&caller, paging, Place::App(app.clone()).href(), |path| {
        api.apps.catalog.app(&caller, &app)?;
        Ok(children(path, Kind::Directory, ["operations", "skills"]))
    })
}

/// Lists an App's own operations and the host's that it sees. A skill lists those that it owns.
#[utoipa::path(
    get, path = "/v1/pipeline/apps/{app}/operations", params(("app" = String, Path), Paging),
    responses((status = OK, body = Directory))
)]
async fn list_app_operations(
    api: State,
    Bearer(caller): Bearer,
    Path(app): Path<String>,
    Params(paging): Params<Paging>,
) -> Answer<Directory> {
    directory(&caller, paging, format!("{ROOT}/apps/{app}/operations"), |_| {
        Ok(operations_of(&api, api.apps.catalog.app(&caller, &app)?))
    })
}

/// Lists the skills that can be active with an App.
#[utoipa::path(
    get, path = "/v1/pipeline/apps/{app}/skills", params(("app" = String, Path), Paging),
    responses((status = OK, body = Directory))
)]
async fn list_app_skills(
    api: State,
    Bearer(caller): Bearer,
    Path(app): Path<String>,
    Params(paging): Params<Paging>,
) -> Answer<Directory> {
    directory(&caller, paging, format!("{ROOT}/apps/{app}/skills"), |_| {
        Ok(skills_of([api.apps.catalog.app(&caller, &app)?].into_iter()))
    })
}

/// Lists the skills of every App that the token can see.
#[utoipa::path(get, path = "/v1/pipeline/skills", params(Paging), responses((status = OK, body = Directory)))]
async fn list_skills(
    api: State,
    Bearer(caller): Bearer,
    Params(paging): Params<Paging>,
) -> Answer<Directory> {
    directory(&caller, paging, format!("{ROOT}/skills"), |_| {
        Ok(skills_of(api.apps.catalog.apps(&caller)))
    })
}

/// Lists what a skill has.
#[utoipa::path(
    get, path = "/v1/pipeline/skills/{skill}", params(("skill" = String, Path), Paging),
    responses((status = OK, body = Directory))
)]
async fn list_skill(
    api: State,
    Bearer(caller): Bearer,
    SkillPath { skill, .. }: SkillPath,
    Params(paging): Params<Paging>,
) -> Answer<Directory> {
    directory(&caller, paging, Place::Skill(skill.clone()).href(), |path| {
        api.apps.catalog.skill(&caller, &skill)?;
        let mut entries = children(path, Kind::File, ["SKILL.md"]);
        entries.extend(children(path, Kind::Directory, ["operations"]));
        Ok(entries)
    })
}

/// Lists the operations that a skill owns.
#[utoipa::path(
    get, path = "/v1/pipeline/skills/{skill}/operations", params(("skill" = String, Path), Paging),
    responses((status = OK, body = Directory))
)]
async fn list_skill_operations(
    api: State,
    Bearer(caller): Bearer,
    SkillPath { skill, .. }: SkillPath,
    Params(paging): Params<Paging>,
) -> Answer<Directory> {
    directory(
        &caller,
        paging,
        format!("{}/operations", Place::Skill(skill.clone()).href()),
        |path| {
            let (_, skill) = api.apps.catalog.skill(&caller, &skill)?;
            Ok(children(path, Kind::Operation, skill.tools.iter().map(String::as_str)))
        },
    )
}
