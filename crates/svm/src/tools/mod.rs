//! The tools that Apps get on Solana. `docs/connect-a-model.md` describes them for users.

mod account;
mod holdings;
mod program;
mod steps;
mod transfer;

use async_trait::async_trait;
use lockgate_core::{
    Address, Chain, Code, Error, Family, Result,
    arguments::{self, read, read_filled},
    text,
    tools::{FamilyTools, ToolContext, ToolOutput, ToolSpec},
};
use serde::Deserialize;
use serde_json::Value;
use solana_address::Address as Key;
use utoipa::ToSchema;

pub use self::transfer::associated_account;
use crate::{Svm, cluster::Network, stage};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct OnCluster {
    /// `mainnet-beta`, `devnet`, `testnet` or `localnet`. By default the selected one, or the server's only one.
    cluster: Option<String>,
}

/// Every tool takes `cluster` beside its own arguments.
fn spec<T: ToSchema>(name: &'static str, description: &'static str) -> ToolSpec {
    let mut spec = ToolSpec::of::<T>(name, description);
    spec.input_schema["properties"]["cluster"] =
        arguments::schema::<OnCluster>()["properties"]["cluster"].take();
    spec
}

#[async_trait]
impl FamilyTools for Svm {
    fn family(&self) -> Family {
        Family::Svm
    }

    fn specs(&self) -> Vec<ToolSpec> {
        vec![
            spec::<OnCluster>(
                "svm_get_context",
                "The time, the wallet, the configured Solana clusters, and one cluster's slot.",
            ),
            spec::<account::Account>(
                "svm_get_account_info",
                "An account's SOL balance, owner and data, decoded if it is a token account or a mint.",
            ),
            spec::<holdings::Holdings>(
                "svm_get_token_holdings",
                "An owner's token accounts and their balances, under SPL Token and Token-2022.",
            ),
            spec::<program::Program>(
                "svm_get_program",
                "A program's upgrade authority and its Anchor IDL, where one is published or the server has it.",
            ),
            spec::<stage::Batch>(
                "svm_stage_ix",
                "Stages instructions as one transaction that the wallet pays for. Nothing is signed until it is simulated and committed.",
            ),
            spec::<stage::Complete>(
                "svm_stage_tx",
                "Stages a complete transaction, such as one from a venue. Nothing is signed until it is simulated and committed.",
            ),
            spec::<steps::Message>(
                "svm_commit_message",
                "Asks for the wallet's signature on a message that is not a transaction.",
            ),
            spec::<transfer::Transfer>(
                "svm_transfer",
                "Stages a transfer of SOL or a token, with the amount in whole tokens. It creates the recipient's token account if that is missing, at the wallet's cost. Nothing is signed until it is simulated and committed.",
            ),
            spec::<transfer::Transfers>(
                "svm_transfers",
                "Stages transfers to several recipients as one transaction, so that all are paid or none. If they do not fit, the refusal says how many do. Nothing is signed until it is simulated and committed.",
            ),
        ]
    }

    async fn call(&self, name: &str, given: &Value, context: ToolContext) -> Result<ToolOutput> {
        let mut members = arguments::given(given)?;
        let on = Value::from_iter(members.remove_entry("cluster"));
        let selected = match context.chain {
            Some(Chain::Svm(cluster)) => Some(cluster.to_string()),
            _ => None,
        };
        let cluster = read_filled::<OnCluster>(&on)?.cluster.or(selected);
        let (scope, given) = (&Scope { svm: self, context, cluster }, &Value::from(members));
        let value = match name {
            "svm_get_context" => {
                read_filled::<OnCluster>(given)?;
                account::context(scope).await
            }
            "svm_get_account_info" => account::info(scope, read_filled(given)?).await,
            "svm_get_token_holdings" => holdings::list(scope, read_filled(given)?).await,
            "svm_get_program" => program::describe(scope, read_filled(given)?).await,
            "svm_stage_ix" => return steps::instructions(scope, given).await,
            "svm_stage_tx" => return steps::transaction(scope, given).await,
            "svm_commit_message" => return steps::message(scope, given).await,
            "svm_transfer" => return transfer::one(scope, read(given)?).await,
            "svm_transfers" => return transfer::several(scope, read(given)?).await,
            _ => Err(Code::NotFound.because(format!("{} is no Solana tool", text::quoted(name)))),
        };
        Ok(ToolOutput { value: value?, step: None })
    }
}

/// What one call's arguments default to.
struct Scope<'a> {
    svm: &'a Svm,
    context: ToolContext,
    /// The one that the call names, or else the selected one.
    cluster: Option<String>,
}

impl Scope<'_> {
    fn network(&self) -> Result<&Network> {
        Ok(stage::network(self.svm, self.cluster.clone())?)
    }

    fn or_wallet(&self, field: &str, named: Option<Address>) -> Result<Key> {
        pubkey(field, self.context.or_wallet(field, named)?)
    }
}

fn pubkey(field: &str, given: Address) -> Result<Key> {
    stage::check_address(field.to_owned(), given).map(|()| crate::key(given))
}

fn not_a_mint(mint: Key, network: &Network) -> Error {
    Error::invalid("mint", format!("{mint} is not a token's mint on {}", network.chain()))
}
