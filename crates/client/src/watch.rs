//! `lockgate watch`: the key holder's own client, which answers for a `client_auto` wallet without a prompt.

use std::{collections::BTreeMap, time::Duration};

use lockgate_core::{
    ActionId,
    action::{Action, ActionState},
    policy::Mode,
};
use serde_json::json;

use crate::{
    Client,
    committed::{Committed, Trust},
    failure::{Exit, Failure, Result},
    lifecycle::require_passed,
    output::{Output, Progress},
    show::{self, Sheet, Tone},
    sign::{Holder, SigningArgs, Turn},
};

const PAUSE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct WatchArgs {
    #[command(flatten)]
    trust: Trust,
    #[command(flatten)]
    signing: SigningArgs,
}

struct Watcher<'a> {
    client: &'a Client,
    trust: &'a Trust,
    holder: Holder,
    /// The open Actions that it has met, by id.
    known: BTreeMap<ActionId, Known>,
    /// False during an outage, and `None` at first.
    is_watching: Option<bool>,
}

#[derive(Default)]
struct Known {
    committed: Option<Committed>,
    /// The last failure, which is said only once.
    trouble: Option<Failure>,
}

/// It ends when no wallet is left that is `client_auto`.
pub async fn run(args: WatchArgs, client: &Client) -> Result<()> {
    let mut watchers = vec![];
    for family in args.signing.keys.families() {
        let holder = args.signing.required_holder(family)?.only_in(&[Mode::ClientAuto]);
        let (trust, known) = (&args.trust, BTreeMap::new());
        watchers.push(Watcher { client, trust, holder, known, is_watching: None });
    }
    if watchers.is_empty() {
        return Err(Failure::input("give the wallet's key with --keystore or --keypair"));
    }
    loop {
        let mut index = 0;
        while let Some(watcher) = watchers.get_mut(index) {
            match watcher.round().await {
                Ok(()) => {}
                Err(failure) if failure.exit == Exit::Unavailable => {
                    if watcher.is_watching.replace(false) != Some(false) {
                        client.output.complain(&failure);
                    }
                }
                Err(failure) => {
                    watchers.remove(index);
                    if watchers.is_empty() || failure.exit != Exit::Refused {
                        return Err(failure);
                    }
                    client.output.complain(&failure);
                    continue;
                }
            }
            index += 1;
        }
        tokio::time::sleep(PAUSE).await;
    }
}

impl Watcher<'_> {
    async fn round(&mut self) -> Result<()> {
        let Client { api, output } = self.client;
        self.holder.require_mode(api).await?;
        if self.is_watching.replace(true) != Some(true) {
            let watching = format!("Watching {}. Press Ctrl-C to stop.", self.holder.wallet());
            output.tell(&Sheet::saying(Tone::Plain, watching));
        }
        let mut open = Vec::<Action>::new();
        for state in [ActionState::Pending, ActionState::Submitted] {
            let query = json!({ "state": state, "wallet": self.holder.wallet() });
            open.extend(api.every("/v1/actions", query, "actions").await?);
        }
        // Oldest first, and before those the ones that have begun.
        open.reverse();
        let ended: Vec<_> = self
            .known
            .keys()
            .filter(|id| open.iter().all(|action| action.id != **id))
            .cloned()
            .collect();
        for id in ended {
            if let Some(mut committed) = self.known.remove(&id).and_then(|known| known.committed) {
                committed.refresh(api, 0).await?;
                announce(*output, &committed)?;
            }
        }
        for Action { id, .. } in open.into_iter().filter(|action| !action.queued) {
            let mut known = self.known.remove(&id).unwrap_or_default();
            let is_given_up =
                known.trouble.as_ref().is_some_and(|last| last.exit != Exit::Unavailable);
            if !is_given_up && let Err(failure) = self.serve(&id, &mut known).await {
                let failure = Failure { message: format!("{id}: {}", failure.message), ..failure };
                if known.trouble.as_ref().is_none_or(|last| last.code != failure.code) {
                    output.complain(&failure);
                }
                known.trouble = Some(failure);
            }
            self.known.insert(id, known);
        }
        Ok(())
    }

    async fn serve(&mut self, id: &str, known: &mut Known) -> Result<()> {
        let Client { api, output } = self.client;
        let committed = match &mut known.committed {
            Some(committed) => committed,
            unknown => {
                let committed = Committed::load(api, self.trust, id).await?;
                require_ordinary(&committed)?;
                unknown.insert(committed)
            }
        };
        let mut progress = Progress::new(*output);
        while self.holder.advance(api, committed, &mut progress).await? == Turn::Again {}
        Ok(())
    }
}

/// A critical finding anywhere in a Build leaves all of it to a person.
fn require_ordinary(committed: &Committed) -> Result<()> {
    let review = committed.whole_review();
    require_passed(&review)?;
    review.critical.first().map_or(Ok(()), |finding| {
        let message =
            format!("left for a person, as it has a critical finding: {}", finding.message);
        Err(Exit::NotApproved.because("critical_finding", message))
    })
}

fn announce(output: Output, committed: &Committed) -> Result<()> {
    let review = committed.review()?;
    let mut sheet = Sheet::saying(Tone::Strong, &review.title);
    show::outcome(&mut sheet, &committed.action, &review);
    sheet.gap();
    output.print(&json!({ "actions": [committed.action] }), &sheet)
}
