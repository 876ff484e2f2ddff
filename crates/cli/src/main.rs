//! The `lockgate` command.

mod admin;
mod assets;
mod attestation;
mod config;
mod contracts;
mod demo;
mod dev;
mod doctor;
mod init;
mod key_stores;
mod logging;
#[cfg(test)]
mod manual;
mod model;
mod options;
mod plugins;
mod register;
mod retention;
mod serve;
mod signals;
mod signers;
mod transact;
mod webhooks;
mod wiring;

use std::{io::Write, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};
use lockgate_client::{self as client, mcp};

use crate::{logging::LogFormat, options::Options};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Client(Box<client::Command>),
    /// Watch one swap go through the pipeline, on an embedded chain
    Demo,
    /// Run a server with no configuration, a fresh wallet and an embedded chain
    Dev(dev::Args),
    /// Write a commented configuration file
    Init(Options),
    /// Run the server from a configuration file
    Serve(serve::Args),
    /// Check the configuration, the store, the nodes and the signers, and say how to fix each fault
    Doctor(Options),
    /// Serve a running server's tools over MCP on stdio, as the token in LOCKGATE_TOKEN
    Mcp(mcp::Args),
    /// Create, list and revoke accounts
    Account(admin::Args<admin::account::Command>),
    /// Create, list, rotate and revoke tokens
    Token(admin::Args<admin::token::Command>),
    /// Link, list and unlink wallets as the operator
    Wallet(admin::Args<admin::wallet::Command>),
    /// Print a link that signs an account's owner in to the review page
    SignIn(admin::sign_in::Args),
    /// Export the audit log, or verify an export
    Audit(admin::Args<admin::audit::Command>),
    /// Rotate, list, export and retire attestation keys
    Key(admin::Args<admin::key::Command>),
    /// Deploy the contract that enforces reviews on chain
    Contracts(admin::Args<contracts::Command>),
    /// Back up, restore or move the database
    Store(admin::Args<admin::store::Command>),
    /// Print the script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    /// `serve` starts its own log, in the format that its configuration names.
    fn usual_log(&self) -> Option<&'static str> {
        match self {
            Self::Serve(_) => None,
            // Log lines would interrupt a review, a report, JSON or the demo's story.
            Self::Client(_) | Self::Doctor(_) => Some("off"),
            Self::Demo => Some("warn"),
            // The review page's polls would scroll the tokens out of sight.
            Self::Dev(_) => Some("info,lockgate::access=off"),
            _ => Some("info"),
        }
    }

    async fn run(self) -> ExitCode {
        let ran = match self {
            Self::Client(command) => return command.run().await,
            Self::Completions { shell } => return print_completions(shell),
            Self::Demo => demo::run().await,
            Self::Dev(args) => dev::run(args).await,
            Self::Init(options) => init::run(&options),
            Self::Serve(args) => serve::run(args).await,
            Self::Doctor(options) => doctor::run(&options).await,
            Self::Mcp(args) => mcp::run(args).await,
            Self::Account(args) => args.command.run(&args.options).await,
            Self::Token(args) => args.command.run(&args.options).await,
            Self::Wallet(args) => args.command.run(&args.options).await,
            Self::SignIn(args) => admin::sign_in::run(args).await,
            Self::Audit(args) => args.command.run(&args.options).await,
            Self::Key(args) => args.command.run(&args.options).await,
            Self::Contracts(args) => args.command.run(&args.options).await,
            Self::Store(args) => args.command.run(&args.options).await,
        };
        ran.map_or_else(
            |error| {
                _ = writeln!(std::io::stderr(), "error: {error:#}");
                ExitCode::FAILURE
            },
            |()| ExitCode::SUCCESS,
        )
    }
}

fn print_completions(shell: clap_complete::Shell) -> ExitCode {
    // The generator panics if it cannot write, as into a closed pipe.
    let mut script = vec![];
    clap_complete::generate(shell, &mut Cli::command(), "lockgate", &mut script);
    let written = std::io::stdout().write_all(&script).map_err(Into::into);
    client::output::Output { json: false }.conclude(written)
}

fn main() -> ExitCode {
    lockgate_worker::run_if_worker().unwrap_or_else(run_command)
}

#[tokio::main]
async fn run_command() -> ExitCode {
    lockgate_worker::return_large_blocks_when_freed();
    let command = match Cli::try_parse() {
        Ok(cli) => cli.command,
        Err(error) => return client::refuse_usage(&error),
    };
    if let Some(usual) = command.usual_log() {
        logging::start(usual, LogFormat::Text);
    }
    command.run().await
}
