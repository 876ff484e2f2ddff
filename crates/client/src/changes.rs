//! `lockgate changes`: what would widen a wallet's policy, and waits for more people.

use lockgate_core::{
    Address, Timestamp, Who,
    policy::{Mode, PolicyChange, Quorum},
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Client, Group,
    api::{Api, checked_id},
    consent::{Consent, Question},
    failure::{Exit, Failure, Result},
    grants::describe,
    show::{Sheet, Tone},
    span,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the changes that wait for approval
    List,
    /// Show a change, and add your approval
    Approve {
        id: String,
        #[command(flatten)]
        consent: Consent,
    },
    /// End a change that waits; one person is enough
    Decline { id: String },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Pending {
    id: String,
    wallet: Address,
    change: PolicyChange,
    widens: Vec<String>,
    #[serde(default)]
    token_names: describe::TokenNames,
    approvals: Quorum,
    asked_by: Who,
    approved_by: Vec<Who>,
    #[serde(default)]
    lapsed: Vec<Who>,
    expires_at: Timestamp,
}

pub fn change_path(id: &str) -> Result<String> {
    Ok(format!("/v1/policy-changes/{}", checked_id(id)?))
}

pub async fn run(group: Group<Command>, Client { api, output }: &Client) -> Result<()> {
    let waiting = || api.every::<Value>("/v1/policy-changes", json!({}), "pendingChanges");
    let decided: Value = match group.command {
        Command::List => {
            let all = waiting().await?;
            let sheet = sheet(api, &all).await?.or_else("No changes wait.");
            return output.print(&json!({ "pendingChanges": all }), &sheet);
        }
        Command::Approve { id, consent } => {
            let mut asked = waiting().await?;
            asked.retain(|change| change["id"] == id.trim());
            if asked.is_empty() {
                return Err(Failure::input(format!(
                    "no change waits with the id {id}; for an Action, use `lockgate actions approve`"
                )));
            }
            let (sheet, title) = (sheet(api, &asked).await?, "This widens the wallet's policy");
            consent.ask(
                *output,
                Question { sheet, title, critical: &[], verb: "Approve" },
                Ok(()),
            )?;
            api.post(&format!("{}/approve", change_path(&id)?), &json!({})).await?
        }
        Command::Decline { id } => api.delete(&change_path(&id)?).await?,
    };
    let said = match (decided["state"].as_str(), decided["grant"].as_str()) {
        (Some("made"), Some(grant)) => format!("It is in force, in the grant {grant}."),
        (Some("made"), None) => "It is in force.".to_owned(),
        (Some("declined"), _) => "It is declined.".to_owned(),
        _ => "Your approval is recorded, and it waits for more.".to_owned(),
    };
    output.print(&decided, &Sheet::saying(Tone::Plain, said))
}

/// Fails if the answer has changes that wait, so that no script takes them for made.
pub async fn require_made(Client { api, output }: &Client, answer: &Value) -> Result<()> {
    let Some(waiting @ [first, ..]) = answer["pendingChanges"].as_array().map(Vec::as_slice) else {
        return Ok(());
    };
    output.tell(&sheet(api, waiting).await?);
    let id = if waiting.len() == 1 { first["id"].as_str().unwrap_or_default() } else { "ID" };
    let message = format!(
        "this is not in force until enough people have run `lockgate changes approve {id}`"
    );
    Err(Failure {
        details: Some(answer.clone().into()),
        ..Exit::StillOpen.because("needs_approval", message)
    })
}

async fn sheet(api: &Api, changes: &[Value]) -> Result<Sheet> {
    let mut sheet = Sheet::default();
    for Pending {
        id,
        wallet,
        change,
        widens,
        token_names,
        approvals,
        asked_by,
        approved_by,
        lapsed,
        expires_at,
    } in api.read::<Vec<Pending>>(json!(changes))?
    {
        sheet.gap();
        sheet.row(
            "Change",
            Tone::Strong,
            format!("{id}, which lapses {}", span::relative(expires_at)),
        );
        sheet.row("Wallet", Tone::Plain, wallet.to_string());
        sheet.row("From", Tone::Plain, asked_by.to_string());
        sheet.list("Agreed", &approved_by, "nobody");
        sheet.more(Tone::Plain, format!("{} of the {approvals} that it needs", approved_by.len()));
        for who in lapsed {
            sheet.more(Tone::Plain, format!("{who} had agreed, but their token has ended"));
        }
        let linked = api.wallet(wallet).await?;
        let (asks, terms, present) = match &change {
            PolicyChange::Mode { mode } if linked.mode == Mode::Denied => {
                (format!("to unlock it, with the mode {mode}"), None, vec![])
            }
            PolicyChange::Mode { mode } => {
                (format!("the mode {mode}, in the place of {}", linked.mode), None, vec![])
            }
            PolicyChange::Approvals { approvals } => {
                (format!("approvals lowered to {approvals}"), None, vec![])
            }
            PolicyChange::CreateGrant { terms } => (
                "a new grant, whose budgets add to those of any others:".to_owned(),
                Some(terms),
                describe::of_wallet(api, wallet).await?,
            ),
            PolicyChange::EditGrant { grant, terms } => {
                let mut present = describe::of_wallet(api, wallet).await?;
                present.retain(|one| one.id == **grant);
                (
                    format!("these terms for {grant}, which are wider in {}:", widens.join(", ")),
                    Some(terms),
                    present,
                )
            }
        };
        for grant in present {
            sheet.row("Now", Tone::Strong, format!("the grant {} allows:", grant.id));
            grant.add_terms(&mut sheet, api).await;
        }
        sheet.row("Asks", Tone::Warn, asks);
        if let Some(terms) = terms {
            describe::proposed(&mut sheet, api, (terms, &token_names)).await;
        }
    }
    Ok(sheet)
}
