//! Signing as a wallet that holds its own key.
//!
//! A transaction that was reported and that no node takes leaves its Action `submitted`, and it cannot be rejected.
//!
//! A transaction is sent only after two others have agreed that it is the leg's one and only:
//!
//! ```text
//! check ─▶ sign ─▶ journal ─▶ record a prompt ─▶ report its id ─▶ journal as sent ─▶ send
//!                             no browser wallet   the server takes   this machine sends
//!                             was or is asked     one per revision   one per step
//! ```
//!
//! Whoever loses the race to report never sends, and after a crash the journal's bytes are sent again.

mod evm;
mod journal;
mod keys;
mod legs;
mod node;
mod signatures;
mod svm;

use std::{ops::Range, path::PathBuf};

use lockgate_core::{
    Address, Clock, Code, Family, Quantity,
    action::{Action, ActionResult, Request},
    build::{Broadcaster, Plan},
    policy::Mode,
};

pub use self::keys::{Key, KeyArgs};
use self::node::Nodes;
use crate::{
    api::Api,
    committed::Committed,
    failure::{Failure, Result},
    output::Progress,
    state::StateDir,
};

#[derive(clap::Args)]
pub struct SigningArgs {
    #[command(flatten)]
    pub keys: KeyArgs,
    /// Your own node, which sends; one for each chain
    #[arg(
        long,
        value_name = "URL",
        env = "LOCKGATE_RPC",
        hide_env_values = true,
        value_delimiter = ','
    )]
    rpc: Vec<String>,
    /// The most that an EVM transaction may pay for gas, in coins
    #[arg(long, value_name = "AMOUNT")]
    max_fee: Option<Quantity>,
    #[command(flatten)]
    pub state: StateDir,
}

impl SigningArgs {
    /// `None` if no key of this family was given.
    pub fn holder(&self, family: Family) -> Result<Option<Holder>> {
        self.keys.families().contains(&family).then(|| self.required_holder(family)).transpose()
    }

    pub fn required_holder(&self, family: Family) -> Result<Holder> {
        let holder = Holder::new(self.keys.required(family)?, self.rpc.clone(), &self.state)?;
        Ok(Holder { max_fee: self.max_fee.clone(), ..holder })
    }
}

pub struct Holder {
    key: Key,
    nodes: Nodes,
    journal_dir: PathBuf,
    max_fee: Option<Quantity>,
    /// The wallet's modes in which it signs.
    modes: &'static [Mode],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    /// Something changed, and there may be more to do at once.
    Again,
    Later,
    /// Nothing more is asked of the key.
    Done,
}

impl Holder {
    pub fn new(key: Key, rpc_urls: Vec<String>, state: &StateDir) -> Result<Self> {
        let journal_dir = state.folder(&key.address().to_string())?;
        let modes = &[Mode::Manual, Mode::ClientAuto];
        Ok(Self { key, nodes: Nodes::new(rpc_urls), journal_dir, max_fee: None, modes })
    }

    pub fn only_in(self, modes: &'static [Mode]) -> Self {
        Self { modes, ..self }
    }

    pub fn wallet(&self) -> Address {
        self.key.address()
    }

    /// Checks that the key is the Build's wallet, and that there is a node on each chain that needs one.
    pub async fn prepare(&mut self, plan: &Plan, steps: Range<usize>) -> Result<()> {
        if plan.wallet != self.wallet() {
            let (ours, wanted) = (self.wallet(), plan.wallet);
            return Err(Failure::not_signed(format!("the key is that of {ours}, not of {wanted}")));
        }
        for (index, step) in plan.steps().into_iter().enumerate().take(steps.end).skip(steps.start)
        {
            let is_solana = plan.chain_family == Family::Svm && !step.is_message;
            if step.broadcaster == Broadcaster::Wallet
                || (is_solana && lockgate_svm::holder::uses_lookup_tables(plan, index)?)
            {
                self.nodes.connect(step.chain).await?;
            }
        }
        Ok(())
    }

    pub async fn require_mode(&self, api: &Api) -> Result<()> {
        let (wallet, mode) = (self.wallet(), api.mode(self.wallet()).await?);
        if !self.modes.contains(&mode) {
            let modes: Vec<_> = self.modes.iter().map(Mode::to_string).collect();
            let cause =
                format!("{wallet} is {mode}; this signs only while it is {}", modes.join(" or "));
            return Err(Code::PolicyDenied.because(cause).into());
        }
        Ok(())
    }

    /// Reads the Action again and does the next thing that it asks of the key, if that is due.
    pub async fn advance(
        &mut self,
        api: &Api,
        committed: &mut Committed,
        progress: &mut Progress,
    ) -> Result<Turn> {
        self.prepare(&committed.build.plan, committed.steps.clone()).await?;
        // One signer at a time for each wallet, so that two do not take one nonce.
        let journal = journal::Journal::lock(&self.journal_dir, &committed.build.digest).await?;
        committed.refresh(api, 0).await?;
        match &committed.action {
            action if !action.state.is_open() => Ok(Turn::Done),
            Action { queued: true, .. } => Ok(Turn::Later),
            Action { request: Request::Sign(_), result: Some(_), .. } => Ok(Turn::Done),
            Action { request: Request::Sign(_), .. } => self.give_signatures(api, committed).await,
            _ => self.next_leg(api, committed, journal, progress).await,
        }
    }

    /// The last word before a signature is made, or first leaves this machine.
    async fn require_wanted(&self, api: &Api, action: &Action) -> Result<()> {
        if Clock::system().now() >= action.expires_at {
            return Err(Code::BuildExpired.because("the Action's time is up").into());
        }
        // An open Action has a reason only once the rest of it has been withdrawn.
        if let Some(reason) = action.outcome.as_ref().and_then(|outcome| outcome.reason.as_ref()) {
            return Err(Code::PolicyDenied.because(reason).into());
        }
        self.require_mode(api).await
    }
}

/// False if the Action has changed since it was read, in which case the server took nothing.
async fn answer(api: &Api, committed: &mut Committed, result: ActionResult) -> Result<bool> {
    match api.answer(&committed.action, result).await {
        Err(failure) if failure.api_code() == Some(Code::RevisionConflict) => Ok(false),
        answered => {
            committed.action = answered?;
            Ok(true)
        }
    }
}

fn not_as_built(what: &str) -> Failure {
    Code::BuildInvalid.because(format!("the request is not what its Build says: {what}")).into()
}
