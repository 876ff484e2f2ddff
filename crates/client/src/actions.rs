//! `lockgate actions`.

use std::path::Path;

use lockgate_core::{
    Address,
    action::{Action, ActionResult, ActionState, Funds, Intervention},
    reference::Reference,
};
use serde_json::{Value, json};

use crate::{
    Client, Group,
    api::{ActionPage, Answered, action_path},
    committed::{Committed, Served, Trust},
    consent::Consent,
    failure::{Failure, Result},
    follow::{self, Patience},
    input,
    intervene::InterveneArgs,
    prompt::Standing,
    request::named,
    show::{self, Sheet, Tone},
    sign::{Holder, SigningArgs},
    span,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List Actions, newest first
    List(ListArgs),
    /// Show an Action's review and its outcome
    Show { id: String },
    /// Review Actions, and sign them with a local key
    Sign(Box<SignArgs>),
    /// Reject an Action of which nothing is signed
    Reject {
        id: String,
        /// What to tell whoever asked
        #[arg(long, default_value = "")]
        reason: String,
    },
    /// Review an Action that a grant held, and let the server sign it
    Approve(ApproveArgs),
    /// Stop an Action. A transaction that the server has sent races an empty one
    Cancel(InterveneArgs),
    /// Have the server send a stuck transaction with a higher fee, even past its cap
    SpeedUp(InterveneArgs),
    /// Stop waiting for a reported transaction, a user operation or a proposal that does not land
    GiveUp(InterveneArgs),
}

#[derive(clap::Args)]
pub struct ListArgs {
    /// pending, submitted, completed, rejected, expired or failed
    #[arg(long, value_parser = named::<ActionState>)]
    state: Option<ActionState>,
    /// Only this wallet's
    #[arg(long, value_name = "ADDRESS")]
    wallet: Option<Address>,
    /// Only those that have had this reference
    #[arg(long, value_name = "NAME")]
    reference: Option<Reference>,
    /// Only those that wait for the owner's approval
    #[arg(long)]
    held: bool,
    /// Only those with this in a reference or a payee's or proposer's name, or with this address
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Only those committed from this date or time on
    #[arg(long, value_name = "DATE")]
    from: Option<String>,
    /// Only those committed up to this date or time
    #[arg(long, value_name = "DATE")]
    to: Option<String>,
    /// How many to list, up to 100
    #[arg(long, default_value_t = 20)]
    limit: u64,
    /// Go on where an earlier list ended
    #[arg(long)]
    cursor: Option<String>,
}

#[derive(clap::Args)]
pub struct SignArgs {
    /// Their ids, or `-` for what `lockgate commit` printed
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    trust: Trust,
    #[command(flatten)]
    signing: SigningArgs,
}

#[derive(clap::Args)]
pub struct ApproveArgs {
    id: String,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    trust: Trust,
}

pub async fn run(group: Group<Command>, client: &Client) -> Result<()> {
    let Client { api, output } = client;
    match group.command {
        Command::List(args) => list(args, client).await,
        Command::Show { id } => {
            let served = Served::fetch(api, &id).await?;
            let review = served.review(api)?;
            let mut sheet = show::review(&review);
            sheet.gap();
            show::people(&mut sheet, &served.action);
            show::outcome(&mut sheet, &served.action, &review);
            let Served { action, build, .. } = served;
            output.print(&json!({ "action": action, "review": review, "build": build }), &sheet)
        }
        Command::Sign(args) => sign(&args, client).await,
        Command::Reject { id, reason } => {
            let action = api.get(&action_path(&id)?, &Value::Null).await?;
            // A caller that hears "rejected" may pay again, while that wallet still sends.
            Standing::read(api, &action).await?.require_no_wallet_asked()?;
            let action = api.answer(&action, ActionResult::Rejected { reason }).await?;
            let mut sheet =
                Sheet::saying(Tone::Plain, format!("{} is {}.", action.id, action.state));
            let outcome = action.outcome.as_ref().filter(|one| one.funds != Some(Funds::NotMoved));
            if let Some(doubt) = outcome.and_then(|outcome| outcome.reason.as_ref()) {
                sheet.row("Funds", Tone::Warn, format!("may move: {doubt}"));
            }
            output.print(&json!({ "actions": [action] }), &sheet)
        }
        Command::Approve(args) => approve(args, client).await,
        Command::Cancel(args) => args.run(Intervention::Cancel, client).await,
        Command::SpeedUp(args) => args.run(Intervention::SpeedUp, client).await,
        Command::GiveUp(args) => args.run(Intervention::GiveUp, client).await,
    }
}

async fn list(args: ListArgs, Client { api, output }: &Client) -> Result<()> {
    let ListArgs { state, wallet, reference, held, search, from, to, limit, cursor } = args;
    let query = json!({
        "state": state, "wallet": wallet, "reference": reference, "held": held.then_some(true), "search": search, "from": from, "to": to,
        "limit": limit, "cursor": cursor,
    });
    let page: ActionPage = api.get("/v1/actions", &query).await?;
    let mut sheet = Sheet::default();
    for Action { id, .. } in page.actions.iter().filter(|_| !output.json) {
        let served = Served::fetch(api, id).await?;
        let (action, review) = (&served.action, served.review(api)?);
        let state =
            if action.held.is_some() { "held".to_owned() } else { action.state.to_string() };
        let tone = if action.state.is_open() { Tone::Strong } else { Tone::Plain };
        sheet.row(&state, tone, &review.title);
        if let Some(finding) = review.critical.first() {
            sheet.more(Tone::Bad, format!("CRITICAL: {}", finding.code));
        }
        if let Some(reference) = &action.references.reference {
            sheet.more(Tone::Plain, format!("Reference: {reference}"));
        }
        if let Some(proposer) = &action.proposed_by {
            sheet.more(Tone::Plain, format!("Proposed by {proposer}"));
        }
        if action.waits_for.is_some() {
            sheet.more(Tone::Plain, show::awaited(action));
        }
        sheet.more(Tone::Dim, format!("{id}, {}", span::relative(action.created_at)));
    }
    if let Some(cursor) = &page.next_cursor {
        sheet.gap();
        sheet.line(Tone::Dim, format!("There are more: --cursor {cursor}"));
    }
    output.print(&page, &sheet.or_else("No Actions."))
}

async fn sign(args: &SignArgs, client: &Client) -> Result<()> {
    let ids = if args.ids == ["-"] { piped_ids()? } else { args.ids.clone() };
    let (mut all, mut held) = (vec![], None::<Holder>);
    for id in ids {
        let mut committed = Committed::load(&client.api, &args.trust, &id).await?;
        if committed.action.state.is_open() {
            let (plan, wallet) = (&committed.build.plan, committed.action.wallet);
            let holder = match held.take().filter(|holder| holder.wallet() == wallet) {
                Some(holder) => held.insert(holder),
                None => held.insert(args.signing.required_holder(wallet.family())?),
            };
            holder.prepare(plan, committed.steps.clone()).await?;
            holder.require_mode(&client.api).await?;
            args.consent.obtain(client.output, &committed.review()?, "Sign")?;
            let resume = |failure: Failure| {
                failure.advising("Running this again is safe: it sends nothing twice")
            };
            args.patience.follow(client, &mut committed, Some(holder)).await.map_err(resume)?;
        }
        all.push(committed);
    }
    follow::conclude(client.output, &all, false)
}

fn piped_ids() -> Result<Vec<String>> {
    let text = input::text(Path::new("-"))?;
    Ok(match serde_json::from_str::<ActionPage>(&text) {
        Ok(page) => page.actions.into_iter().map(|action| action.id.0).collect(),
        Err(_) => text.split_whitespace().map(str::to_owned).collect(),
    })
}

async fn approve(args: ApproveArgs, client: &Client) -> Result<()> {
    let Client { api, output } = client;
    let mut committed = Committed::load(api, &args.trust, &args.id).await?;
    let Action { id, state, revision, held, .. } = &committed.action;
    let held = (held.as_ref()).ok_or_else(|| {
        Failure::input(format!("{id} is not held for the owner: its state is {state}"))
    })?;
    let mut sheet = Sheet::saying(Tone::Warn, format!("A grant holds this: {}", held.reason));
    show::people(&mut sheet, &committed.action);
    sheet.gap();
    output.tell(&sheet);
    args.consent.obtain(*output, &committed.review()?, "Approve, for the server to sign")?;
    let path = format!("{}/approve", action_path(id)?);
    committed.action = api.post::<Answered>(&path, &json!({ "revision": revision })).await?.action;
    if committed.action.held.is_some() {
        let said = format!("Your approval is recorded. {}", show::awaited(&committed.action));
        return output
            .print(&json!({ "actions": [committed.action] }), &Sheet::saying(Tone::Plain, said));
    }
    args.patience.follow(client, &mut committed, None).await?;
    follow::conclude(*output, &[committed], false)
}
