//! The body of a `stage` or `build` request, from an operation, a file or `name=value` arguments.

use std::path::{Path, PathBuf};

use lockgate_core::{
    Address, Chain, ChainName, Family, evidence::Preference, json, reference::Reference,
};
use serde_json::{Map, Value, json};

use crate::{
    api::Api,
    failure::{Failure, Result},
    input,
};

#[derive(clap::Args)]
pub struct RequestArgs {
    /// An operation, a request's body (a file, `-` or JSON), or an EVM action
    #[arg(value_name = "OPERATION|FILE|NAME=VALUE")]
    what: String,
    #[command(flatten)]
    arguments: Arguments,
    #[command(flatten)]
    choices: Choices,
    /// Your own name for this payment. It is paid only once, however often this is run
    #[arg(long, value_name = "NAME")]
    reference: Option<Reference>,
    /// evm or svm, where nothing else tells
    #[arg(long, value_parser = named::<Family>)]
    family: Option<Family>,
    /// plain_key, eip7702, erc4337 or sponsored [default: the wallet's usual way]
    #[arg(long, value_name = "KIND", value_parser = named::<Preference>)]
    execution: Option<Preference>,
    /// How much worse an amount may be at commit [default: 50]
    #[arg(long, value_name = "BPS")]
    tolerance_bps: Option<u16>,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// Arguments: name=text, or name:=json
    #[arg(value_name = "NAME=VALUE")]
    pairs: Vec<String>,
    /// A JSON or TOML file of arguments, or `-`
    #[arg(long, value_name = "FILE")]
    args: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Choices {
    /// The App whose operation it is [default: default]
    #[arg(long)]
    pub app: Option<String>,
    /// The ids of the active skills, separated by commas
    #[arg(long, value_delimiter = ',')]
    pub skills: Vec<String>,
    /// The wallet to use, where the token sees several
    #[arg(long, value_name = "ADDRESS")]
    pub wallet: Option<Address>,
    /// The chain id or cluster, where the server has several
    #[arg(long, value_parser = named::<ChainName>)]
    pub chain: Option<ChainName>,
}

/// Reads a word as the API would.
pub fn named<T: serde::de::DeserializeOwned>(word: &str) -> Result<T, String> {
    json::read(&word.into()).map_err(|error| error.message.trim_start_matches("body: ").to_owned())
}

impl Arguments {
    pub fn read(&self) -> Result<Map<String, Value>> {
        let mut fields = self.args.as_deref().map(input::document).transpose()?.unwrap_or_default();
        input::add_pairs(&mut fields, &self.pairs)?;
        Ok(fields)
    }
}

impl RequestArgs {
    pub async fn body(&self, api: &Api) -> Result<(Family, Value)> {
        let mut body = Value::Object(self.given()?);
        let Choices { app, skills, wallet, chain } = &self.choices;
        set(&mut body, "app", json!(app))?;
        set(&mut body, "skills", json!(Some(skills).filter(|skills| !skills.is_empty())))?;
        set(&mut body, "wallet", json!(wallet))?;
        set(&mut body, "execution", json!(self.execution))?;
        set(&mut body, "toleranceBps", json!(self.tolerance_bps))?;
        if let Some(reference) = &self.reference {
            let given = body["reference"].take();
            if !given.is_null() && json::read(&given).as_ref() != Ok(reference) {
                return Err(Failure::input("the body has another reference; give it once"));
            }
            body["reference"] = json!(reference);
        }
        let family = match self.family.or(chain.map(|chain| Chain::from(chain).family())) {
            Some(family) => family,
            None => family_of(&body, api).await?,
        };
        let name = if family == Family::Evm { "chain_id" } else { "cluster" };
        if has_operations(&body) {
            set(&mut body, "chain", json!(chain))?;
        } else if let Some(message) = body.get_mut("message") {
            set(message, name, json!(chain))?;
        } else if let Some(Value::Array(actions)) = body.get_mut("actions") {
            actions.iter_mut().try_for_each(|action| set(action, name, json!(chain)))?;
        } else {
            set(&mut body, name, json!(chain))?;
        }
        Ok((family, body))
    }

    fn given(&self) -> Result<Map<String, Value>> {
        let (what, mut arguments) = (self.what.as_str(), self.arguments.read()?);
        let is_text = what.trim_start().starts_with('{');
        let is_file = (what == "-" || what.contains(['.', '/'])) && !what.contains("/operations/");
        if !is_text && what.split_once('=').is_some_and(|(name, _)| !name.contains(['.', '/'])) {
            input::add_pairs(&mut arguments, std::slice::from_ref(&self.what))?;
            return Ok(Map::from_iter([("actions".into(), json!([arguments]))]));
        }
        if !is_text && !is_file {
            let fields =
                [("operation".into(), what.into()), ("arguments".into(), arguments.into())];
            return Ok(Map::from_iter(fields));
        }
        if !arguments.is_empty() {
            return Err(Failure::input("a request's body takes no arguments beside it"));
        }
        match is_text {
            true => {
                input::json_object(what).map_err(|why| Failure::input(format!("the body {why}")))
            }
            false => input::document(Path::new(what)),
        }
    }
}

pub fn has_operations(body: &Value) -> bool {
    !(body["operation"].is_null() && body["operations"].is_null())
}

/// An option never overrides the body silently.
fn set(object: &mut Value, name: &str, value: Value) -> Result<()> {
    let Some(fields) = object.as_object_mut().filter(|_| !value.is_null()) else { return Ok(()) };
    let spelled = |value: &Value| value.to_string().replace('"', "");
    let (given, chosen) = (fields.insert(name.to_owned(), value.clone()), spelled(&value));
    match given.filter(|given| !given.is_null()).map(|given| spelled(&given)) {
        Some(given) if !given.eq_ignore_ascii_case(&chosen) => Err(Failure::input(format!(
            "{name} is {given} in the body and {chosen} on the command line; give it once"
        ))),
        _ => Ok(()),
    }
}

async fn family_of(body: &Value, api: &Api) -> Result<Family> {
    let names = [&body["operation"], &body["operations"][0]["operation"]];
    let mut names = names.into_iter().chain([&body["message"]["payload"]["kind"]]);
    let by_prefix = names.find_map(|name| {
        named::<Family>(name.as_str()?.rsplit('/').next()?.split_once('_')?.0).ok()
    });
    let by_wallet = || Some(body["wallet"].as_str()?.parse::<Address>().ok()?.family());
    if let Some(family) = by_prefix.or_else(by_wallet) {
        return Ok(family);
    }
    if !has_operations(body) {
        let is_solana =
            ["kind", "instructions", "transaction"].iter().any(|key| !body[key].is_null());
        return Ok(if is_solana { Family::Svm } else { Family::Evm });
    }
    let wallets = api.wallets().await?;
    let only = wallets.first().map(|wallet| wallet.family);
    only.filter(|family| wallets.iter().all(|wallet| wallet.family == *family)).ok_or_else(|| {
        Failure::input("say which chain family the operation is for: --family evm or --family svm")
    })
}
