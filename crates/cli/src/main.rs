//! The `lockgate` command.

mod admin;
mod config;
mod demo;
mod dev;
mod init;
mod key_file;
mod mcp;
mod model;
mod options;
mod plugins;
mod secret_file;
mod serve;
mod signers;
mod wiring;

use std::{io::IsTerminal, process::ExitCode};

use clap::{Parser, Subcommand};
use tracing_subscriber::{EnvFilter, filter::LevelFilter};

use crate::options::Options;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Watch one swap go through the pipeline, on an embedded chain
    Demo,
    /// Run a server with no configuration, a fresh wallet and an embedded chain
    Dev(dev::Args),
    /// Write a commented configuration file
    Init(Options),
    /// Run the server from a configuration file
    Serve(serve::Args),
    /// Serve a running server's tools over MCP on stdio, as the token in LOCKGATE_TOKEN
    Mcp(mcp::Args),
    /// Create, list and revoke accounts
    Account(admin::Args<admin::account::Command>),
    /// Create, list and revoke tokens
    Token(admin::Args<admin::token::Command>),
    /// Link, list and unlink wallets
    Wallet(admin::Args<admin::wallet::Command>),
    /// Print a link that signs an account's owner in to the review page
    SignIn(admin::sign_in::Args),
    /// Export the audit log
    Audit(admin::Args<admin::audit::Command>),
    /// Rotate, list and retire attestation keys
    Key(admin::Args<admin::key::Command>),
}

impl Command {
    async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Demo => demo::run().await,
            Self::Dev(args) => dev::run(args).await,
            Self::Init(options) => init::run(&options),
            Self::Serve(args) => serve::run(args).await,
            Self::Mcp(args) => mcp::run(args).await,
            Self::Account(args) => args.command.run(&args.options).await,
            Self::Token(args) => args.command.run(&args.options).await,
            Self::Wallet(args) => args.command.run(&args.options).await,
            Self::SignIn(args) => admin::sign_in::run(args).await,
            Self::Audit(args) => args.command.run(&args.options).await,
            Self::Key(args) => args.command.run(&args.options),
        }
    }
}

fn main() -> ExitCode {
    lockgate_worker::run_if_worker().unwrap_or_else(run_command)
}

#[tokio::main]
async fn run_command() -> ExitCode {
    let command = Cli::parse().command;
    // Log lines would interrupt the demo's story.
    let is_demo = matches!(command, Command::Demo);
    start_logging(if is_demo { LevelFilter::WARN } else { LevelFilter::INFO });
    match command.run().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn start_logging(default: LevelFilter) {
    let filter =
        EnvFilter::builder().with_default_directive(default.into()).with_env_var("LOCKGATE_LOG");
    // The model's client library logs error bodies whole, and one may quote the API key.
    let filter = "async_openai=off"
        .parse()
        .into_iter()
        .fold(filter.from_env_lossy(), EnvFilter::add_directive);
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_ansi(std::io::stderr().is_terminal())
        .with_writer(std::io::stderr)
        .init();
}
