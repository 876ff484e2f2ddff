//! `lockgate grants`.

use std::path::PathBuf;

use lockgate_core::{
    Address, Amount, Asset, Chain, ChainName, Clock, Timestamp, Whole, limits,
    policy::{Budget, BudgetKind, GrantTerms, MessageRule, Otherwise, Target},
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Client, Group,
    api::{Api, checked_id},
    budget::TypedBudget,
    failure::{Failure, Result},
    funds, input,
    request::named,
    show::{Sheet, Tone},
    span::{self, Span},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Let the server sign for an auto wallet, within limits
    Create {
        wallet: Address,
        /// A JSON or TOML file, or `-`, with the terms as the API takes them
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

#[derive(clap::Args)]
pub struct TermsArgs {
    /// The chain id or cluster
    #[arg(long, value_parser = named::<ChainName>)]
    chain: Option<ChainName>,
    /// How long it lasts, such as 7d
    #[arg(long, value_name = "TIME")]
    expires_in: Option<Span>,
    /// In whole tokens: native=0.5 a commit, TOKEN=100/1d, or debt:TOKEN=100/1d for loans; repeatable
    #[arg(long, value_name = "ASSET=AMOUNT[/TIME]")]
    budget: Vec<TypedBudget>,
    /// Who may be paid; repeatable [default: anyone]
    #[arg(long, value_name = "ADDRESS")]
    recipient: Option<Vec<Address>>,
    /// What may be called, or one function of it; repeatable [default: only plain payments and approvals]
    #[arg(long, value_name = "ADDRESS[:FUNCTION]")]
    target: Option<Vec<Target>>,
    /// Who may be given an allowance; repeatable [default: nobody]
    #[arg(long, value_name = "ADDRESS")]
    spender: Vec<Address>,
    /// Whose operations it covers; repeatable [default: any App's]
    #[arg(long)]
    app: Option<Vec<String>>,
    /// The widest tolerance that a Build may ask for, in hundredths of a percent [default: 100]
    #[arg(long, value_name = "BPS")]
    max_tolerance_bps: Option<u64>,
    /// Cover only what the chain itself will enforce
    #[arg(long)]
    enforced: bool,
    /// Hold for the owner what it does not cover, and do not refuse it
    #[arg(long)]
    ask: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Grant {
    id: String,
    expires_at: Timestamp,
    chains: Vec<ChainName>,
    apps: Option<Vec<String>>,
    targets: Option<Vec<Target>>,
    max_tolerance_bps: u16,
    enforced: bool,
    recipients: Option<Vec<Address>>,
    spenders: Vec<Address>,
    budgets: Vec<StandingBudget>,
    messages: Vec<MessageRule>,
    otherwise: Otherwise,
}

#[derive(Deserialize)]
struct StandingBudget {
    left: Option<Amount>,
    #[serde(flatten)]
    budget: Budget,
}

pub async fn run(group: Group<Command>, Client { api, output }: &Client) -> Result<()> {
    let (wallet, answer, grants) = match group.command {
        Command::Create { wallet, terms, typed } => {
            let terms = match terms {
                Some(file) => input::document(&file)?.into(),
                None => json!(typed.terms(api, wallet).await?),
            };
            let grant: Value = api.grant(wallet, &terms).await?;
            (wallet, grant.clone(), json!([grant]))
        }
        Command::List { wallet } => {
            let list: Value =
                api.get(&format!("/v1/wallets/{wallet}/grants"), &Value::Null).await?;
            (wallet, list.clone(), list["grants"].clone())
        }
        Command::Revoke { id } => {
            let revoked = api.delete(&format!("/v1/grants/{}", checked_id(&id)?)).await?;
            return output.print(&revoked, &Sheet::saying(Tone::Plain, format!("Revoked {id}.")));
        }
    };
    let mut sheet = Sheet::default();
    for grant in api.read::<Vec<Grant>>(grants)?.iter().filter(|_| !output.json) {
        sheet.gap();
        grant.describe(&mut sheet, api, wallet).await;
    }
    output.print(&answer, &sheet.or_else("No live grants."))
}

impl TermsArgs {
    async fn terms(self, api: &Api, wallet: Address) -> Result<GrantTerms> {
        let (Some(chain), Some(life), [_, ..]) = (self.chain, self.expires_in, &self.budget[..])
        else {
            return Err(Failure::input("give --chain, --expires-in and --budget, or else --terms"));
        };
        let mut budgets = vec![];
        for typed in &self.budget {
            budgets.push(typed.in_base_units(api, wallet, chain).await?);
        }
        Ok(GrantTerms {
            expires_at: Whole(Clock::system().now().0 + life.0),
            chains: vec![chain],
            apps: self.app,
            targets: self.target,
            recipients: self.recipient,
            spenders: self.spender,
            budgets,
            messages: vec![],
            max_tolerance_bps: self.max_tolerance_bps.map(Whole),
            enforced: self.enforced,
            otherwise: if self.ask { Otherwise::Ask } else { Otherwise::Refuse },
        })
    }
}

impl Grant {
    async fn describe(&self, sheet: &mut Sheet, api: &Api, wallet: Address) {
        sheet.row("Grant", Tone::Strong, &self.id);
        for StandingBudget { budget, left } in &self.budgets {
            // Without the right to read the chain, base units are still true.
            let label =
                funds::label(api, wallet, budget.chain, budget.asset).await.unwrap_or_default();
            let shown = |amount| label.show(amount, budget.asset);
            let name = if budget.kind == BudgetKind::Debt { "Loans" } else { "Budget" };
            if let Some(most) = budget.per_commit {
                sheet.row(name, Tone::Plain, format!("{} for each commit", shown(most)));
            }
            if let (Some(most), Some(window)) = (budget.per_window, budget.window_seconds) {
                let (left, window) = (shown(left.unwrap_or(most)), Span(window.0));
                let text = format!("{left} left of {} in any {window}", shown(most));
                sheet.row(name, Tone::Plain, text);
            }
            if let Asset::Token(token) = budget.asset {
                sheet.more(Tone::Dim, format!("token {token}"));
            }
            if self.chains.len() > 1 {
                sheet.more(Tone::Dim, format!("on {}", Chain::from(budget.chain)));
            }
        }
        if !self
            .budgets
            .iter()
            .any(|one| one.budget.asset == Asset::Native && one.budget.kind.is_spend())
        {
            sheet.row("Warning", Tone::Warn, "With no budget for native, it cannot pay a fee.");
        }
        sheet.list("On", self.chains.iter().map(|chain| Chain::from(*chain)), "no chain");
        let (pays, calls) = (&self.recipients, &self.targets);
        sheet.list("Pays", pays.iter().flatten(), if pays.is_some() { "none" } else { "anyone" });
        let unlisted = if calls.is_some() { "none" } else { "only plain payments and approvals" };
        sheet.list("Calls", calls.iter().flatten(), unlisted);
        sheet.list("Allows", &self.spenders, "no spender");
        sheet.list("Signs", self.messages.iter().map(|rule| json!(rule)), "no message");
        sheet.list(
            "Apps",
            self.apps.iter().flatten(),
            if self.apps.is_some() { "none" } else { "any" },
        );
        sheet.row(
            "Drift",
            Tone::Plain,
            format!("up to {}", limits::percent(self.max_tolerance_bps)),
        );
        if self.enforced {
            sheet.row("Chain", Tone::Plain, "only what it enforces");
        }
        let is_held = self.otherwise == Otherwise::Ask;
        sheet.row("Else", Tone::Plain, if is_held { "held for the owner" } else { "refused" });
        sheet.row("Expires", Tone::Plain, span::relative(self.expires_at));
    }
}
