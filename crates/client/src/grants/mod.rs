//! `lockgate grants`.

mod budget;
pub mod describe;
mod terms;

use std::path::PathBuf;

use lockgate_core::{Address, policy::Quorum};
use serde_json::{Value, json};

use self::{describe::Grant, terms::TermsArgs};
use crate::{
    Client, Group,
    api::{Api, checked_id},
    changes,
    failure::Result,
    input,
    show::{Sheet, Tone},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Let the server sign for an auto wallet, within limits
    Create {
        wallet: Address,
        /// A JSON or TOML file, or `-`, with the terms as the API takes them
        #[arg(long, value_name = "FILE", conflicts_with = "TermsArgs")]
        terms: Option<PathBuf>,
        /// Hold what it does not cover, and have the wallet ask so many people for that and for any wider policy
        #[arg(long, value_name = "PEOPLE", conflicts_with_all = ["terms", "refuse"])]
        approvals: Option<Quorum>,
        #[command(flatten)]
        typed: TermsArgs,
    },
    /// Change a grant, which keeps what it has spent. An option replaces its field, a budget those of its asset, and a venue is added; no default applies
    Edit {
        id: String,
        /// A JSON or TOML file, or `-`, with the fields to replace
        #[arg(long, value_name = "FILE", conflicts_with = "TermsArgs")]
        terms: Option<PathBuf>,
        #[command(flatten)]
        typed: TermsArgs,
    },
    /// List a wallet's live grants, with the budget left
    List { wallet: Address },
    /// Revoke a grant
    Revoke { id: String },
}

pub async fn run(group: Group<Command>, client: &Client) -> Result<()> {
    let Client { api, output } = client;
    let answer: Value = match group.command {
        Command::Create { wallet, terms, approvals, typed } => {
            let terms = match terms {
                Some(file) => input::document(&file)?.into(),
                None => typed.asking(approvals.is_some()).new_terms(api, wallet).await?,
            };
            create(api, wallet, &terms, approvals).await?
        }
        Command::Edit { id, terms, typed } => {
            let path = grant_path(&id)?;
            let grant: Grant = api.get(&path, &Value::Null).await?;
            let fields = match terms {
                Some(file) => input::document(&file)?.into(),
                None => typed.edits(api, &grant).await?,
            };
            api.patch(&path, &json!({ "ifVersion": grant.version }), &fields).await?
        }
        Command::List { wallet } => {
            api.get(&format!("/v1/wallets/{wallet}/grants"), &Value::Null).await?
        }
        Command::Revoke { id } => {
            let revoked = api.delete(&grant_path(&id)?).await?;
            return output.print(&revoked, &Sheet::saying(Tone::Plain, format!("Revoked {id}.")));
        }
    };
    changes::require_made(client, &answer).await?;
    let grants = answer.get("grants").cloned().unwrap_or_else(|| json!([answer]));
    let mut sheet = Sheet::default();
    for grant in api.read::<Vec<Grant>>(grants)?.iter().filter(|_| !output.json) {
        sheet.gap();
        grant.describe(&mut sheet, api).await;
    }
    output.print(&answer, &sheet.or_else("No live grants."))
}

fn grant_path(id: &str) -> Result<String> {
    Ok(format!("/v1/grants/{}", checked_id(id)?))
}

/// The grant comes first, while the one who makes it may still be enough. It does not outlive a failure of the rest.
async fn create(
    api: &Api,
    wallet: Address,
    terms: &Value,
    approvals: Option<Quorum>,
) -> Result<Value> {
    let mut made: Value = api.grant(wallet, terms).await?;
    let Some(approvals) = approvals else { return Ok(made) };
    match api.set_policy(wallet, &json!({ "approvals": approvals })).await {
        Ok(policy) => {
            if let (Some(waiting), Some(more)) = (
                made.get_mut("pendingChanges").and_then(Value::as_array_mut),
                policy["pendingChanges"].as_array(),
            ) {
                waiting.extend_from_slice(more);
            }
            Ok(made)
        }
        Err(failure) => {
            let undo = match (made["id"].as_str(), made["pendingChanges"][0]["id"].as_str()) {
                (Some(grant), _) => grant_path(grant)?,
                (None, change) => changes::change_path(change.unwrap_or_default())?,
            };
            Err(match api.delete(&undo).await {
                Ok(_) => failure.advising("No grant was left in place"),
                Err(_) => failure.advising("The grant was made without that; revoke it"),
            })
        }
    }
}
