//! The catalog's leaves: operations, a skill's instructions and the read aliases.

use axum::{
    Json,
    extract::Path,
    http::header,
    response::{IntoResponse, Response},
    routing::get,
};
use lockgate_apps::{CATALOG_SCOPES, Selection};
use lockgate_core::{
    Address, Caller, Chain, ChainName, Code, Error, Family, Result, arguments, href::Place, json,
    text,
};
use serde::Deserialize;
use serde_json::{Map, Value};
use utoipa::IntoParams;
use utoipa_axum::routes;

use crate::{
    Api, Routes, State,
    descriptors::Descriptor,
    envelope::{Answer, Refusal},
    extract::{Arguments, Bearer, Params, SkillPath},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(describe_app_operation, invoke_app_operation))
        .routes(routes!(describe_skill_operation, invoke_skill_operation))
        .routes(routes!(read_skill))
        .routes(routes!(read_chain, invoke_read))
        .route("/v1/pipeline/skills/{skill}/{slug}/SKILL.md", get(read_skill))
        .route(
            "/v1/pipeline/skills/{skill}/{slug}/operations/{operation}",
            get(describe_skill_operation).post(invoke_skill_operation),
        )
}

/// Each read alias, and the tool behind it.
pub fn reads(family: Family) -> &'static [(&'static str, &'static str)] {
    match family {
        Family::Evm => &[
            ("account", "evm_get_account_info"),
            ("contract", "evm_get_contract"),
            ("balance", "evm_get_balance"),
            ("token-holdings", "evm_get_token_holdings"),
            ("context", "evm_get_context"),
        ],
        Family::Svm => &[
            ("account", "svm_get_account_info"),
            ("program", "svm_get_program"),
            ("token-holdings", "svm_get_token_holdings"),
            ("context", "svm_get_context"),
        ],
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Choices {
    /// The ids of the active skills, separated by commas.
    skills: Option<String>,
    /// A linked wallet. Required when the token sees several of its family.
    wallet: Option<Address>,
    /// The chain id or cluster of arguments that name none.
    chain: Option<ChainName>,
}

impl Choices {
    pub fn of(self, app: String) -> Selection {
        let skills = self.skills.iter().flat_map(|ids| ids.split(',')).map(str::trim);
        Selection {
            app,
            skills: skills.filter(|id| !id.is_empty()).map(str::to_owned).collect(),
            wallets: self.wallet.into_iter().collect(),
            chains: self.chain.into_iter().map(Chain::from).collect(),
            ..Selection::default()
        }
    }
}

/// A skill's operation is reached with that skill active.
fn within_skill(
    api: &Api,
    caller: &Caller,
    path: &SkillPath,
    choices: Choices,
) -> Result<Selection> {
    caller.require_any(&CATALOG_SCOPES)?;
    let (app, skill) = api.apps.catalog.skill(caller, &path.skill)?;
    if !skill.tools.contains(&path.operation) {
        let cause =
            format!("the skill {} has no operation {}", skill.id, text::quoted(&path.operation));
        return Err(Code::NotFound.at("operation", cause));
    }
    let mut selection = choices.of(app.name.clone());
    selection.skills.push(skill.id.clone());
    Ok(selection)
}

fn describe(
    api: &Api,
    caller: &Caller,
    selection: &Selection,
    place: Place,
    name: &str,
) -> Answer<Descriptor> {
    caller.require_any(&CATALOG_SCOPES)?;
    let catalog = &api.apps.catalog;
    let tool = catalog.describe(catalog.app(caller, &selection.app)?, &selection.skills, name)?;
    Ok(Json(Descriptor {
        kind: "operation",
        href: place.operation(&tool.name),
        name: tool.name,
        description: tool.description,
        method: "POST",
        input_schema: tool.input_schema,
        output_schema: None,
        chain_family: tool.family,
    }))
}

/// Describes an App's operation.
#[utoipa::path(
    get, path = "/v1/pipeline/apps/{app}/operations/{operation}",
    params(("app" = String, Path), ("operation" = String, Path), Choices),
    responses((status = OK, body = Descriptor))
)]
async fn describe_app_operation(
    api: State,
    Bearer(caller): Bearer,
    Path((app, operation)): Path<(String, String)>,
    Params(choices): Params<Choices>,
) -> Answer<Descriptor> {
    describe(&api, &caller, &choices.of(app.clone()), Place::App(app), &operation)
}

/// Runs an operation and returns its value, with a simulated Build as `build` if it wants a signature.
#[utoipa::path(
    post, path = "/v1/pipeline/apps/{app}/operations/{operation}",
    params(("app" = String, Path), ("operation" = String, Path), Choices),
    request_body = Object, responses((status = OK, body = Value))
)]
async fn invoke_app_operation(
    api: State,
    Bearer(caller): Bearer,
    Path((app, operation)): Path<(String, String)>,
    Params(choices): Params<Choices>,
    Arguments(arguments): Arguments,
) -> Answer<Value> {
    Ok(Json(api.apps.invoke(&caller, &choices.of(app), &operation, arguments).await?))
}

/// Describes an operation that a skill owns.
#[utoipa::path(
    get, path = "/v1/pipeline/skills/{skill}/operations/{operation}",
    params(("skill" = String, Path), ("operation" = String, Path), Choices),
    responses((status = OK, body = Descriptor))
)]
async fn describe_skill_operation(
    api: State,
    Bearer(caller): Bearer,
    path: SkillPath,
    Params(choices): Params<Choices>,
) -> Answer<Descriptor> {
    let selection = within_skill(&api, &caller, &path, choices)?;
    describe(&api, &caller, &selection, Place::Skill(path.skill), &path.operation)
}

/// Runs an operation with its skill active.
#[utoipa::path(
    post, path = "/v1/pipeline/skills/{skill}/operations/{operation}",
    params(("skill" = String, Path), ("operation" = String, Path), Choices),
    request_body = Object, responses((status = OK, body = Value))
)]
async fn invoke_skill_operation(
    api: State,
    Bearer(caller): Bearer,
    path: SkillPath,
    Params(choices): Params<Choices>,
    Arguments(arguments): Arguments,
) -> Answer<Value> {
    let selection = within_skill(&api, &caller, &path, choices)?;
    Ok(Json(api.apps.invoke(&caller, &selection, &path.operation, arguments).await?))
}

/// Returns a skill's instructions.
#[utoipa::path(
    get, path = "/v1/pipeline/skills/{skill}/SKILL.md", params(("skill" = String, Path)),
    responses((status = OK, body = String, content_type = "text/markdown"))
)]
async fn read_skill(
    api: State,
    Bearer(caller): Bearer,
    path: SkillPath,
) -> Result<Response, Refusal> {
    caller.require_any(&CATALOG_SCOPES)?;
    let markdown = api.apps.catalog.skill(&caller, &path.skill)?.1.markdown.clone();
    let headers = [
        (header::CONTENT_TYPE, "text/markdown; charset=utf-8"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((headers, markdown).into_response())
}

/// Reads the chain. The query holds the arguments of the tool behind the read, and may name an `app` and a `wallet`.
#[utoipa::path(
    get, path = "/v1/pipeline/{family}/{read}",
    params(
        ("family" = Family, Path),
        ("read" = String, Path, description = "account, token-holdings, context; on EVM contract and balance; on SVM program"),
    ),
    responses((status = OK, body = Object))
)]
async fn read_chain(
    api: State,
    Bearer(caller): Bearer,
    Path((family, read)): Path<(String, String)>,
    Params(query): Params<Map<String, Value>>,
) -> Answer<Value> {
    call_alias(&api, &caller, family, &read, query).await
}

/// The same read, with its arguments in the body.
#[utoipa::path(
    post, path = "/v1/pipeline/{family}/{read}",
    params(("family" = Family, Path), ("read" = String, Path, description = "As for `GET`")),
    request_body = Object, responses((status = OK, body = Object))
)]
async fn invoke_read(
    api: State,
    Bearer(caller): Bearer,
    Path((family, read)): Path<(String, String)>,
    Params(mut given): Params<Map<String, Value>>,
    Arguments(body): Arguments,
) -> Answer<Value> {
    for (name, value) in arguments::given(&body)? {
        if given.insert(name.clone(), value).is_some() {
            return Err(Error::invalid(
                text::inert(&name, 96),
                "is in the query too; give it once",
            )
            .into());
        }
    }
    call_alias(&api, &caller, family, &read, given).await
}

async fn call_alias(
    api: &Api,
    caller: &Caller,
    family: String,
    alias: &str,
    mut given: Map<String, Value>,
) -> Answer<Value> {
    let aliases = json::read(&family.into()).map(reads).unwrap_or_default();
    let (_, tool) = (aliases.iter().find(|(known, _)| *known == alias))
        .ok_or_else(|| Code::NotFound.at("path", "no such route; see /v1/pipeline"))?;
    let mut selection = Selection::default();
    if let Some(app) = given.remove("app") {
        selection.app = json::read_at("app", &app)?;
    }
    if let Some(wallet) = given.remove("wallet") {
        selection.wallets.push(json::read_at("wallet", &wallet)?);
    }
    Ok(Json(api.apps.invoke(caller, &selection, tool, given.into()).await?))
}
