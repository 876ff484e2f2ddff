//! `lockgate run`: build, review, commit, sign and wait.

use lockgate_core::{
    Code, Family,
    action::{Payment, Repeats},
    policy::Mode,
    review::Review,
};
use serde_json::{Value, json};

use crate::{
    Client,
    committed::{Committed, Trust},
    consent::Consent,
    failure::{Exit, Failure, Result},
    follow::{self, Patience},
    output::Progress,
    request::RequestArgs,
    show::{self, Sheet, Tone},
    sign::{Holder, SigningArgs},
    unfinished::Unfinished,
};

#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    request: RequestArgs,
    /// Pay again, even if the same payment was just made or its command has not finished
    #[arg(long)]
    again: bool,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    trust: Trust,
    #[command(flatten)]
    signing: SigningArgs,
}

struct Run<'a> {
    args: &'a RunArgs,
    client: &'a Client,
    unfinished: Unfinished,
    holder: Option<Holder>,
    /// Whether `unfinished` holds the first Build.
    is_kept: bool,
    actions: Vec<Committed>,
}

pub async fn run(args: RunArgs, client: &Client) -> Result<()> {
    let (family, mut body) = args.request.body(&client.api).await?;
    let holder = args.signing.holder(family)?;
    if let Some(holder) = holder.as_ref().filter(|_| body["wallet"].is_null()) {
        body["wallet"] = json!(holder.wallet());
    }
    let state = &args.signing.state;
    let unfinished = match Unfinished::of(state, &json!([client.api.url, family, body]))? {
        Some(unfinished) => unfinished,
        None if args.again => Unfinished::unnamed(state)?,
        None => {
            let message =
                "the same command is running now; give --again only if you mean to pay twice";
            return Err(Exit::Refused.because("already_running", message));
        }
    };
    let kept = if args.again { None } else { unfinished.kept()? };
    let is_kept = kept.is_some();
    let mut run = Run { args: &args, client, unfinished, holder, is_kept, actions: vec![] };
    match run.all_builds(family, &body, kept).await {
        Ok(()) => {
            // Forgotten only once the outcome is told, or a second try would pay again.
            let concluded = follow::conclude(client.output, &run.actions, is_kept);
            run.unfinished.forget().and(concluded)
        }
        Err(failure) if run.is_kept => {
            Err(failure.advising("Run the same command to go on with the same Build"))
        }
        Err(failure) => Err(failure),
    }
}

impl Run<'_> {
    /// The first Build, and each that a plugin's route asks for after it.
    async fn all_builds(
        &mut self,
        family: Family,
        body: &Value,
        kept: Option<Value>,
    ) -> Result<()> {
        let Client { api, output } = self.client;
        let mut next = Some(match kept {
            Some(build) => {
                let notice =
                    "This command did not finish last time, so it goes on with that Build.";
                let mut sheet = Sheet::saying(Tone::Warn, notice);
                sheet.gap();
                output.tell(&sheet);
                build
            }
            None => {
                let mut progress = Progress::new(*output);
                progress.wait("Simulating");
                api.make(family, "build", body).await?
            }
        });
        while let Some(build) = next {
            self.one_build(build).await?;
            let last = self.actions.last().and_then(|last| last.action.continuation.as_ref());
            next = last.and_then(|rest| rest.build.as_ref()).map(|build| json!(build));
        }
        Ok(())
    }

    async fn one_build(&mut self, sent: Value) -> Result<()> {
        let (args, Client { api, output }) = (self.args, self.client);
        let build = args.trust.open(api, sent.clone()).await?;
        let (plan, review) = (&build.plan, Review::of_build(&build).named(&api.names().await?));
        if self.holder.as_ref().is_none_or(|holder| holder.wallet().family() != plan.chain_family) {
            self.holder = args.signing.holder(plan.chain_family)?;
        }
        let mode = api.mode(plan.wallet).await?;
        let mut holder = self.holder.as_mut().filter(|_| mode != Mode::Auto);
        if let Some(holder) = &mut holder {
            holder.prepare(plan, plan.all_steps()).await?;
        }
        let verb = match (&holder, mode) {
            (Some(_), _) => "Commit and sign",
            (None, Mode::Auto) => "Commit, for the server to sign",
            (None, _) => "Commit, to be signed elsewhere",
        };
        args.consent.obtain(*output, &review, verb)?;

        let is_new = !self.is_kept;
        if is_new {
            self.unfinished.keep(&sent)?;
            self.is_kept = true;
        }
        // A route may mean to make one payment twice.
        let earlier =
            Vec::from_iter(self.actions.iter().flat_map(|one| Payment::of_build(&one.build)));
        let is_its_own = |payment: &Payment| earlier.iter().any(|made| made.key == payment.key);
        let is_meant =
            args.again || (!earlier.is_empty() && Payment::of_build(&build).iter().all(is_its_own));
        let repeats = if is_meant { Repeats::Allow } else { Repeats::Refuse };
        let actions =
            match api.commit_unless(repeats, plan.chain_family, &build.digest, &sent).await {
                Err(failure) if was_never_committed(&failure, is_new) => {
                    let failure = match failure.api_code() {
                        Some(Code::RepeatedPayment) => {
                            failure.advising("If you do mean to pay twice, give --again")
                        }
                        _ => failure,
                    };
                    // The first Build stays kept, or a second try would repeat what has been paid.
                    if let Some(last) = self.actions.last() {
                        return Err(failure.advising(format!(
                            "The route's earlier Actions, up to {}, did complete",
                            last.action.id
                        )));
                    }
                    self.is_kept = false;
                    self.unfinished.forget()?;
                    return Err(failure);
                }
                answer => answer?,
            };
        for (position, action) in actions.into_iter().enumerate() {
            if holder.is_none() && action.state.is_open() && !args.patience.no_wait {
                let mut sheet = Sheet::default();
                show::standing(&mut sheet, &action);
                output.tell(&sheet);
            }
            let mut committed = Committed::new(build.clone(), action, position)?;
            args.patience.follow(self.client, &mut committed, holder.as_deref_mut()).await?;
            self.actions.push(committed);
        }
        Ok(())
    }
}

/// The server gives these refusals only after it has looked for an earlier commit of the Build.
fn was_never_committed(failure: &Failure, is_new: bool) -> bool {
    if failure.api_code() == Some(Code::PolicyDenied) {
        // A token that is confined to other Apps hears this before the server looks.
        return is_new;
    }
    matches!(
        failure.api_code(),
        Some(
            Code::BuildExpired
                | Code::DuplicateReference
                | Code::RepeatedPayment
                | Code::SimulationDrift
                | Code::SimulationFailed
                | Code::GuardFailed
                | Code::BroadcasterConflict
                | Code::ToolNotVisible
                | Code::UnsupportedChain
        )
    )
}
