//! `svm_get_program`: who can change a program, and its IDL.

use lockgate_core::{Address, Error, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use solana_account::Account;
use solana_address::Address as Key;
use solana_loader_v3_interface::state::UpgradeableLoaderState as Loader;
use utoipa::ToSchema;

use super::{Scope, pubkey};
use crate::{
    accounts, address, cluster::Network, evidence::UPGRADEABLE_LOADER, simulate::program_data_of,
};

const HEADER_BYTES: usize = Loader::size_of_programdata_metadata();

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Program {
    /// The program's address.
    program_id: Address,
    /// `idl` by default; `summary` gives only the names of its instructions.
    mode: Option<Mode>,
    /// Only this instruction of the IDL, with the types that it uses.
    instruction: Option<String>,
}

#[derive(PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Idl,
    Summary,
}

pub async fn describe(scope: &Scope<'_>, asked: Program) -> Result<Value> {
    let program = pubkey("program_id", asked.program_id)?;
    let network = scope.network()?;
    let account = header(network, program).await?.filter(|account| account.executable);
    let account = account.ok_or_else(|| {
        Error::invalid(
            "program_id",
            format!("there is no program at {program} on {}", network.chain()),
        )
    })?;
    let mut value = json!({
        "cluster": network.cluster,
        "program_id": asked.program_id,
        "loader": address(account.owner),
        "idl": null,
    });
    if account.owner == UPGRADEABLE_LOADER {
        value["upgrade_authority"] = json!(upgrade_authority(network, &account).await?);
    }
    let library = scope.svm.idls.get(&network.cluster).cloned().unwrap_or_default();
    let source = if library.has(&program) { "idl_dir" } else { "chain" };
    let idl = match library.find(network, program).await? {
        Ok(idl) => idl,
        Err(cause) => {
            value["note"] =
                format!("its Anchor IDL account {cause}, and the server's idl_dir has none").into();
            return Ok(value);
        }
    };
    value["idl_source"] = source.into();
    value["instructions"] = idl.instruction_names().into();
    if asked.mode != Some(Mode::Summary) {
        match idl.excerpt(asked.instruction.as_deref())? {
            Some(excerpt) => value["idl"] = excerpt,
            None => value["note"] = "the IDL is too long to show; ask for one instruction".into(),
        }
    }
    Ok(value)
}

async fn upgrade_authority(network: &Network, program: &Account) -> Result<Option<Address>> {
    let Some(place) = program_data_of(program) else {
        return Ok(None);
    };
    let data = header(network, place).await?.unwrap_or_default().data;
    Ok(match wincode::deserialize(&data) {
        Ok(Loader::ProgramData { upgrade_authority_address: key, .. }) => key.map(address),
        _ => None,
    })
}

/// An account without its code, which can be megabytes long.
async fn header(network: &Network, key: Key) -> Result<Option<Account>> {
    accounts::part(network, key, &mut network.floor.get(), 0, HEADER_BYTES).await
}
