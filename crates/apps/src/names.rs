//! Names in a tool's arguments. They become addresses here, so no chain family ever sees one.

use lockgate_core::{
    Asset, Chain, ChainName, Code, Error, Family, Result, arguments, json,
    names::{Names, looks_like_address},
    text,
};
use serde_json::{Value, json};

use crate::{host::HostTool, scene::Scene};

use Meaning::{Account, AssetOrCoin, Token};

#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Account,
    AssetOrCoin,
    Token,
}

/// An argument that takes a name. Its description in the tool's schema says so.
type Field = (&'static str, Meaning);

/// A list of payments, each of which has the fields of its tool.
const PAYMENTS: &str = "transfers";
/// A list of tokens.
const TOKENS: &str = "tokens";

fn fields(tool: &str) -> &'static [Field] {
    match tool {
        "evm_transfer" => &[("to", Account), ("token", AssetOrCoin)],
        "evm_approve" => &[("spender", Account), ("token", Token)],
        "evm_get_balance" | "evm_get_account_info" | "svm_get_account_info" => {
            &[("address", Account)]
        }
        "evm_get_token_balance" => &[("holder_address", Account), ("token_address", Token)],
        "evm_get_token_holdings" => &[("address", Account), (TOKENS, Token)],
        "svm_transfer" | "svm_transfers" => &[("to", Account), ("mint", AssetOrCoin)],
        "svm_get_token_holdings" => &[("owner", Account), ("mint", Token)],
        _ => &[],
    }
}

/// Tells whoever reads a tool's schema which of its fields take names.
pub fn describe(tool: &str, schema: &mut Value) {
    for (field, meaning) in fields(tool) {
        let added = match meaning {
            Account => "A name from the owner's address book will do, such as \"hosting\".",
            AssetOrCoin => {
                "A name that the server lists will do, such as \"USDC\", and so will the coin's symbol."
            }
            Token => "A name that the server lists will do, such as \"USDC\".",
        };
        for within in ["", &format!("/properties/{PAYMENTS}/items")] {
            if let Some(property) = schema.pointer_mut(&format!("{within}/properties/{field}")) {
                let own = property["description"].as_str().unwrap_or_default();
                property["description"] = format!("{own} {added}").trim_start().into();
            }
        }
    }
}

/// A name as it was typed, and where.
struct Found<'a> {
    field: String,
    meaning: Meaning,
    value: &'a mut Value,
}

impl Scene<'_> {
    /// The arguments with an address in place of each name. It refuses a name that is not listed.
    pub async fn resolve_names(&self, tool: &HostTool, mut arguments: Value) -> Result<Value> {
        let (family, chain) = (tool.family, self.chain_of(tool.family, &arguments));
        let mut found = vec![];
        find_names("", &mut arguments, fields(tool.name()), &mut found);
        if found.is_empty() {
            return Ok(arguments);
        }
        let pipeline = &self.apps.pipeline;
        let mut names = pipeline.asset_names().await?;
        if found.iter().any(|one| one.meaning == Account) {
            names.contacts = pipeline.contacts(self.caller).await?;
        }
        let names_an_asset = found.iter().any(|one| one.meaning != Account);
        for Found { field, meaning, value } in found {
            let typed = value.as_str().unwrap_or_default();
            let address = match meaning {
                Account => names.address_named(typed, family).map(|address| json!(address)),
                _ => asset(&names, typed, chain.clone()?, meaning),
            };
            *value = address.map_err(|cause| Error::invalid(field, cause))?;
        }
        // The same address may be another token on another chain.
        if names_an_asset {
            arguments[chain_field(family)] = json!(ChainName::from(chain?));
        }
        Ok(arguments)
    }

    /// The chain that the arguments name, or else the selected one, or else the server's only one.
    fn chain_of(&self, family: Family, arguments: &Value) -> Result<Chain> {
        let (field, served) = (chain_field(family), self.apps.pipeline.family(family)?.chains());
        let named = match &arguments[field] {
            Value::Null => None,
            Value::String(typed) if typed.trim().is_empty() => None,
            Value::String(typed) => Some(json::read_at::<ChainName>(field, &typed.trim().into())?),
            given => Some(json::read_at(field, given)?),
        };
        match (named.map(Chain::from).or(self.selection.chain(family)), &served[..]) {
            (Some(chain), _) if served.contains(&chain) => Ok(chain),
            (Some(chain), _) => {
                Err(Code::UnsupportedChain.at(field, format!("this server has no {chain}")))
            }
            (None, [only]) => Ok(*only),
            (None, _) => {
                let served = Vec::from_iter(served.iter().map(|chain| chain.name())).join(", ");
                Err(Error::invalid(field, format!("is required, as this server has {served}")))
            }
        }
    }
}

fn chain_field(family: Family) -> &'static str {
    if family == Family::Evm { "chain_id" } else { "cluster" }
}

fn asset(names: &Names, typed: &str, chain: Chain, meaning: Meaning) -> Result<Value, String> {
    match names.asset_named(typed, chain)? {
        Asset::Native if meaning == Token => {
            Err(format!("{} is the chain's own coin, and this needs a token", text::quoted(typed)))
        }
        asset => Ok(json!(asset)),
    }
}

/// What is empty, `native` or meant as an address is left for the tool, which says what is wrong with it.
fn is_name(value: &Value) -> bool {
    let typed = value.as_str().unwrap_or_default().trim();
    !typed.is_empty() && typed != "native" && !looks_like_address(typed)
}

fn find_names<'a>(path: &str, within: &'a mut Value, fields: &[Field], found: &mut Vec<Found<'a>>) {
    for (name, value) in within.as_object_mut().into_iter().flatten() {
        let meaning = fields.iter().find(|(field, _)| field == name).map(|(_, meaning)| *meaning);
        let Some(meaning) = meaning else {
            let payments = value.as_array_mut().filter(|_| name == PAYMENTS && path.is_empty());
            for (index, payment) in payments.into_iter().flatten().enumerate() {
                find_names(&format!("{name}[{index}]."), payment, fields, found);
            }
            continue;
        };
        let list = (name == TOKENS && *value != "").then(|| arguments::list(&*value));
        if let Some(Ok(tokens)) = list {
            *value = tokens.into();
            let named = value.as_array_mut().into_iter().flatten().enumerate();
            found.extend(named.filter(|(_, value)| is_name(value)).map(|(index, value)| Found {
                field: format!("{name}[{index}]"),
                meaning,
                value,
            }));
        } else if is_name(value) {
            found.push(Found { field: format!("{path}{name}"), meaning, value });
        }
    }
}
