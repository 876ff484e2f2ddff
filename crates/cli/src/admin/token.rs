//! `lockgate token`.

use std::collections::BTreeSet;

use anyhow::Result;
use lockgate_core::{Address, Person, Scope, Timestamp, challenge::rfc3339, names::Name};
use lockgate_store::{Access, IssuedToken, NewToken, Token};
use serde_json::json;

use super::AccountArg;
use crate::options::Options;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a token and print it, this once. With all that are issued from it, it counts as one person
    Create {
        #[command(flatten)]
        account: AccountArg,
        /// Whose it is, as Actions and the audit log will say
        #[arg(long)]
        name: Option<Name>,
        /// What it may do, such as pipeline:execute,agent:actions:resolve
        #[arg(long, alias = "scopes", required = true, value_delimiter = ',')]
        #[arg(value_parser = |name: &str| name.trim().parse::<Scope>())]
        scope: Vec<Scope>,
        /// Confine it to these wallets
        #[arg(long, value_delimiter = ',', value_name = "ADDRESS")]
        wallet: Vec<Address>,
        /// Confine it to these Apps
        #[arg(long, value_delimiter = ',', value_name = "NAME")]
        app: Vec<String>,
        /// Without this it works until it is revoked
        #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
        expires_in: Option<u32>,
    },
    /// List an account's tokens that still work
    List(AccountArg),
    /// Give a token a name
    Name { id: String, name: Name },
    /// Give a token a new secret and print it; its Actions and the tokens that it issued go on
    Rotate { id: String },
    /// End a token, all that were issued from it, and their Actions that have something left to sign
    Revoke { id: String },
}

impl Command {
    pub async fn run(self, options: &Options) -> Result<()> {
        let store = super::open_store(options).await?;
        let now = store.clock().now();
        match self {
            Self::Create { account, name, scope, wallet, app, expires_in } => {
                let (apps, wallets) = (confinement(app), confinement(wallet));
                let access = Access { scopes: scope.into_iter().collect(), apps, wallets };
                let expires_at = expires_in.map(|seconds| now + u64::from(seconds));
                let account = account.id(&store).await?;
                let issued = store
                    .create_token(&account, NewToken { name, access, expires_at }, now)
                    .await?;
                super::seal_audit(&store, options).await;
                show(options, "Created", &issued)
            }
            Self::Name { id, name } => {
                let token = store.name_token(id.trim(), &name, now).await?;
                super::seal_audit(&store, options).await;
                options.print(&token, format!("{} is {name}.", token.id))
            }
            Self::Rotate { id } => {
                let issued = store.rotate_token(id.trim(), now).await?;
                super::seal_audit(&store, options).await;
                show(options, "Rotated", &issued)
            }
            Self::List(account) => {
                let tokens = store.tokens(&account.id(&store).await?, now).await?;
                let heads =
                    ["ID", "SCOPES", "APPS", "WALLETS", "EXPIRES", "NAME", "PERSON", "LAST USED"];
                options.print_list(&tokens, heads, row)
            }
            Self::Revoke { id } => {
                let (id, ended) = (id.trim(), store.revoke_token(id.trim(), now).await?);
                super::seal_audit(&store, options).await;
                let mut text = format!("Revoked {id}.");
                if !ended.is_empty() {
                    text +=
                        " These Actions go no further. What was signed before may still land:\n  ";
                    text += &ended.join("\n  ");
                }
                options.print(&json!({ "id": id, "revoked": true, "endedActions": ended }), text)
            }
        }
    }
}

fn show(options: &Options, done: &str, issued: &IssuedToken) -> Result<()> {
    if !options.json {
        // Standard output holds the secret alone, for a shell to capture.
        eprintln!("{done} {}. It is not shown again:", issued.details.id);
    }
    options.print(issued, &issued.token)
}

fn confinement<T: Ord>(named: Vec<T>) -> Option<BTreeSet<T>> {
    (!named.is_empty()).then(|| named.into_iter().collect())
}

fn row(Token { id, name, person, access, expires_at, last_used_at, .. }: &Token) -> [String; 8] {
    let time = |time: &Option<Timestamp>| time.map_or_else(|| "never".to_owned(), rfc3339);
    let called = |Person { id, name }: &Person| name.clone().unwrap_or_else(|| id.to_string());
    [
        id.to_string(),
        lines(Some(&access.scopes)),
        lines(access.apps.as_ref()),
        lines(access.wallets.as_ref()),
        time(expires_at),
        name.clone().unwrap_or_else(|| "-".to_owned()),
        person.as_ref().map_or_else(|| "-".to_owned(), called),
        time(last_used_at),
    ]
}

fn lines(set: Option<&BTreeSet<impl ToString>>) -> String {
    match set {
        Some(set) => set.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"),
        None => "all".to_owned(),
    }
}
