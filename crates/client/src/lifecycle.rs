//! `lockgate stage`, `simulate`, `build` and `commit`. What each prints into a pipe is what the next one reads.

use std::path::PathBuf;

use lockgate_core::{
    Code, Family,
    build::Build,
    json,
    review::{Review, ReviewStatus},
};
use serde_json::{Value, json};

use crate::{
    Client,
    committed::Trust,
    consent::Consent,
    failure::{Exit, Failure, Result},
    input,
    request::{RequestArgs, has_operations},
    show::{self, Sheet, Tone},
    state::StateDir,
    unfinished::Unfinished,
};

#[derive(clap::Args)]
pub struct BuildFile {
    /// A file with a Build, or `-`
    #[arg(value_name = "BUILD")]
    file: PathBuf,
}

#[derive(clap::Args)]
pub struct CommitArgs {
    #[command(flatten)]
    build: BuildFile,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    trust: Trust,
    #[command(flatten)]
    state: StateDir,
}

pub async fn stage(args: RequestArgs, client: &Client) -> Result<()> {
    let (family, body) = args.body(&client.api).await?;
    if has_operations(&body) {
        return Err(Failure::input(
            "stage takes explicit actions; use `lockgate build` for an operation",
        ));
    }
    make(client, family, "stage", &body).await
}

pub async fn simulate(args: BuildFile, client: &Client) -> Result<()> {
    let build = input::build(&args.file)?;
    let family = json::read_at("build.chainFamily", &build["chainFamily"])?;
    make(client, family, "simulate", &json!({ "build": build })).await
}

pub async fn build(args: RequestArgs, client: &Client) -> Result<()> {
    let (family, body) = args.body(&client.api).await?;
    make(client, family, "build", &body).await
}

async fn make(
    Client { api, output }: &Client,
    family: Family,
    stage: &str,
    body: &Value,
) -> Result<()> {
    let made = api.make(family, stage, body).await?;
    let build: Build = api.read(made.clone())?;
    let review = Review::of_build(&build);
    if output.is_read() {
        let mut sheet = show::review(&review.clone().named(&api.names().await?));
        sheet.gap();
        sheet.line(Tone::Dim, "To keep the Build, send this command's output to a file or a pipe.");
        output.print(&made, &sheet)?;
    } else {
        output.print_json(&made)?;
    }
    build.evidence.map_or(Ok(()), |_| require_passed(&review))
}

pub fn require_passed(review: &Review) -> Result<()> {
    let refusal = match review.status {
        ReviewStatus::Passed => return Ok(()),
        ReviewStatus::Unsimulated => {
            Code::BuildNotSimulated.because("the Build is only staged, not simulated")
        }
        ReviewStatus::Failed => Code::SimulationFailed.because(format!(
            "the Build's simulation failed. {}",
            review.failure.as_deref().unwrap_or_default()
        )),
    };
    Err(refusal.into())
}

pub async fn commit(args: CommitArgs, Client { api, output }: &Client) -> Result<()> {
    let sent = input::build(&args.build.file)?;
    let build = args.trust.open(api, sent.clone()).await?;
    let review = Review::of_build(&build).named(&api.names().await?);
    args.consent.obtain(*output, &review, "Commit")?;
    // A Build that came through a pipe exists nowhere else.
    let unfinished = Unfinished::unnamed(&args.state)?;
    unfinished.keep(&sent)?;
    let committed = api.commit(build.plan.chain_family, &build.digest, &sent).await;
    let actions = match committed {
        Err(failure) if failure.exit == Exit::Unavailable => {
            return Err(failure.advising(format!(
                "It may have been committed, so make no new Build: run `lockgate commit {}`",
                unfinished.path().display()
            )));
        }
        answered => unfinished.forget().and(answered)?,
    };
    let mut sheet = Sheet::default();
    for action in &actions {
        match output.is_read() {
            true => show::standing(&mut sheet, action),
            false => sheet.verbatim(&action.id),
        }
    }
    output.print(&json!({ "actions": actions }), &sheet)
}
