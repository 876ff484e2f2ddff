//! The demo's app: the command line's own client, with a check of each answer.

use anyhow::{Context, Result, bail, ensure};
use lockgate_client::{
    Client,
    api::Api,
    committed::Committed,
    failure::Failure,
    follow::Patience,
    output::Output,
    show::{self, Sheet, Tone},
    sign::Holder,
    span::Span,
};
use lockgate_core::{
    Address, Code, Family,
    action::{Action, ActionState, Outcome, Verdict},
    build::Build,
    review::Review,
};
use serde::Serialize;
use serde_json::json;

const PATIENCE: Patience = Patience { timeout: Span(60), no_wait: false };

pub struct App(Client);

/// The addresses that the demo has introduced, which it then shows by name.
#[derive(Default)]
pub struct Names(pub Vec<(Address, &'static str)>);

impl Names {
    pub fn show(&self, mut sheet: Sheet) -> String {
        self.0.iter().for_each(|(address, name)| sheet.replace(&address.to_string(), name));
        let text = sheet.lay_out(80, false);
        let lines = text.lines().map(|line| format!("   {line}").trim_end().to_owned());
        lines.collect::<Vec<_>>().join("\n")
    }

    pub fn review(&self, build: &Build) -> String {
        self.show(show::review(&Review::of_build(build)))
    }

    pub fn outcome(&self, build: &Build, action: &Action) -> Result<String> {
        let mut sheet = Sheet::default();
        show::outcome(&mut sheet, action, &Review::of_action(build, action, 0)?);
        Ok(self.show(sheet))
    }
}

impl App {
    pub fn new(url: &str, token: &str) -> Result<Self> {
        // As for a script: the demo does its own telling.
        Ok(Self(Client { api: Api::new(url.parse()?, token)?, output: Output { json: true } }))
    }

    pub fn api(&self) -> &Api {
        &self.0.api
    }

    pub async fn build(&self, family: Family, body: &impl Serialize) -> Result<Build> {
        Ok(self.api().read(self.api().make(family, "build", &json!(body)).await?)?)
    }

    /// The Build's one Action. When Lockgate says no, the error is a [`Failure`].
    pub async fn commit(&self, build: &Build) -> Result<Action> {
        let mut actions =
            self.api().commit(build.plan.chain_family, &build.digest, &json!(build)).await?;
        actions.pop().context("the commit has no Action")
    }

    /// Commits a Build that must be refused with `code`, and tells of the refusal.
    pub async fn refused(&self, build: &Build, code: Code) -> Result<Failure> {
        let Err(error) = self.commit(build).await else {
            bail!("the commit should have been refused");
        };
        let refusal: Failure = error.downcast()?;
        ensure!(refusal.api_code() == Some(code), "refused for the wrong reason: {refusal}");
        say!(
            "{}",
            Names::default().show(Sheet::saying(Tone::Plain, format!("Refused with {refusal}")))
        );
        Ok(refusal)
    }

    /// Has `holder` sign, or else the server, and waits for the Action's end.
    pub async fn follow(
        &self,
        build: &Build,
        action: Action,
        holder: Option<&mut Holder>,
    ) -> Result<Action> {
        let mut committed = Committed::new(build.clone(), action, 0)?;
        PATIENCE.follow(&self.0, &mut committed, holder).await?;
        Ok(committed.action)
    }

    /// The same, and fails unless it completes as simulated.
    pub async fn complete(
        &self,
        build: &Build,
        action: Action,
        holder: Option<&mut Holder>,
    ) -> Result<(Action, Outcome)> {
        let action = self.follow(build, action, holder).await?;
        ensure!(action.state == ActionState::Completed, "the Action is {}", action.state);
        let outcome = action.outcome.clone().context("the Action has no outcome")?;
        ensure!(outcome.verdict == Some(Verdict::AsSimulated), "the outcome is not as simulated");
        Ok((action, outcome))
    }
}
