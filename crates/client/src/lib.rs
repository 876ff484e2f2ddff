//! The commands that are a client of a running server's API, and `verify`, which needs none.

mod actions;
pub mod api;
mod catalog;
mod changes;
pub mod committed;
mod connection;
mod consent;
mod contacts;
pub mod failure;
pub mod follow;
mod funds;
mod grants;
pub mod input;
mod intervene;
mod lifecycle;
pub mod mcp;
pub mod output;
pub mod pay;
mod prompt;
mod request;
mod run;
pub mod secret_file;
pub mod show;
pub mod sign;
pub mod span;
mod spending;
pub mod state;
mod unfinished;
mod upgrade;
mod verify;
mod wallets;
mod watch;

use std::process::ExitCode;

pub use self::connection::is_loopback;
use self::{api::Api, connection::Connection, failure::Result, output::Output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Go from an operation, or explicit actions, to its outcome
    Run(Box<Remote<run::RunArgs>>),
    /// Pay a list from a CSV file; run again, it pays only what is unpaid
    Pay(Box<Remote<pay::PayArgs>>),
    /// Browse the operations, Apps and skills
    Catalog(Remote<catalog::BrowseArgs>),
    /// Invoke an operation and print its value; nothing is signed
    Call(Remote<catalog::CallArgs>),
    /// Validate explicit actions, and make a staged Build
    Stage(Remote<request::RequestArgs>),
    /// Simulate a Build
    Simulate(Remote<lifecycle::BuildFile>),
    /// Make a simulated Build from an operation or explicit actions
    Build(Remote<request::RequestArgs>),
    /// Review a simulated Build and commit it
    Commit(Remote<lifecycle::CommitArgs>),
    /// List, show, sign, reject and approve Actions
    Actions(Remote<Group<actions::Command>>),
    /// List, link, lock and unlink your wallets, and set their policies
    Wallets(Remote<Group<wallets::Command>>),
    /// Create, edit, list and revoke grants
    Grants(Box<Remote<Group<grants::Command>>>),
    /// List, approve and decline changes of policy that wait for more people
    Changes(Remote<Group<changes::Command>>),
    /// Show or export what was spent, with totals
    Spending(Remote<spending::SpendingArgs>),
    /// List, add and remove the names of payees
    Contacts(Remote<Group<contacts::Command>>),
    /// Sign the Actions of a client_auto wallet as they come
    Watch(Remote<watch::WatchArgs>),
    /// Check a Build offline and show its review
    Verify(verify::VerifyArgs),
}

#[derive(clap::Args)]
#[command(next_line_help = true)]
pub struct Remote<Args: clap::Args> {
    #[command(flatten)]
    args: Args,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Args)]
pub struct Group<Command: clap::Subcommand> {
    #[command(subcommand)]
    command: Command,
}

/// What every command works with.
pub struct Client {
    pub api: Api,
    pub output: Output,
}

impl<Args: clap::Args> Remote<Args> {
    async fn run(self, command: impl AsyncFnOnce(Args, &Client) -> Result<()>) -> ExitCode {
        let Self { args, connection, output } = self;
        let ran = async { command(args, &Client { api: connection.open()?, output }).await };
        output.conclude(ran.await)
    }
}

impl Command {
    pub async fn run(self) -> ExitCode {
        match self {
            Self::Run(remote) => remote.run(run::run).await,
            Self::Pay(remote) => remote.run(pay::run).await,
            Self::Catalog(remote) => remote.run(catalog::browse).await,
            Self::Call(remote) => remote.run(catalog::call).await,
            Self::Stage(remote) => remote.run(lifecycle::stage).await,
            Self::Simulate(remote) => remote.run(lifecycle::simulate).await,
            Self::Build(remote) => remote.run(lifecycle::build).await,
            Self::Commit(remote) => remote.run(lifecycle::commit).await,
            Self::Actions(remote) => remote.run(actions::run).await,
            Self::Wallets(remote) => remote.run(wallets::run).await,
            Self::Grants(remote) => remote.run(grants::run).await,
            Self::Changes(remote) => remote.run(changes::run).await,
            Self::Spending(remote) => remote.run(spending::run).await,
            Self::Contacts(remote) => remote.run(contacts::run).await,
            Self::Watch(remote) => remote.run(watch::run).await,
            Self::Verify(args) => args.output.conclude(verify::run(&args)),
        }
    }
}

/// Ends the process for arguments that clap refused: in JSON, if one of these commands was asked for that.
pub fn refuse_usage(error: &clap::Error) -> ExitCode {
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    let name = words.first().and_then(|name| name.to_str());
    let is_ours = name.is_some_and(<Command as clap::Subcommand>::has_subcommand);
    if !(is_ours && error.use_stderr() && words.iter().any(|word| word == "--json")) {
        error.exit();
    }
    let said = error.to_string();
    let cause = said.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    let cause = cause.split_whitespace().collect::<Vec<_>>().join(" ");
    Output { json: true }.conclude(Err(failure::Failure::input(cause)))
}
