//! `lockgate actions cancel`, `speed-up` and `give-up`.

use lockgate_core::{
    Code,
    action::{Action, Funds, Intervention},
};
use serde_json::{Value, json};

use crate::{
    Client,
    api::{Answered, Api, action_path},
    committed::{Committed, Trust},
    failure::{Exit, Result},
    follow::{self, Patience},
};

/// The Action may move on between our reading it and our asking.
const TRIES: usize = 5;

#[derive(clap::Args)]
pub struct InterveneArgs {
    id: String,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    trust: Trust,
}

impl InterveneArgs {
    pub async fn run(self, asked: Intervention, client: &Client) -> Result<()> {
        let Client { api, output } = client;
        let mut committed = Committed::load(api, &self.trust, &self.id).await?;
        committed.action = ask(api, &self.id, asked).await?;
        self.patience.follow(client, &mut committed, None).await?;
        let all = [committed];
        let [Committed { action: Action { id, outcome, .. }, .. }] = &all;
        if asked == Intervention::SpeedUp {
            return follow::conclude(*output, &all, false);
        }
        follow::report(*output, &all, false)?;
        let cause = match outcome.as_ref().and_then(|outcome| outcome.funds) {
            _ if asked == Intervention::GiveUp => return Ok(()),
            Some(Funds::NotMoved) => return Ok(()),
            None => {
                return Err(
                    Exit::StillOpen.because("still_open", format!("{id} may still be paid"))
                );
            }
            Some(Funds::Moved) => "was paid before it could be cancelled",
            Some(Funds::PartlyMoved) => "was stopped, but partly paid",
            Some(Funds::Unknown) => {
                "was stopped, but may have been paid. If its wallet sent nothing, whoever committed it can say so with `lockgate actions reject`"
            }
        };
        Err(Exit::NotCompleted.because("not_cancelled", format!("{id} {cause}")))
    }
}

async fn ask(api: &Api, id: &str, asked: Intervention) -> Result<Action> {
    let verb = match asked {
        Intervention::Cancel => "cancel",
        Intervention::SpeedUp => "speed-up",
        Intervention::GiveUp => "give-up",
    };
    let (path, mut tries) = (action_path(id)?, 1..TRIES);
    loop {
        let Action { revision, .. } = api.get(&path, &Value::Null).await?;
        match api.post(&format!("{path}/{verb}"), &json!({ "revision": revision })).await {
            Err(moved)
                if moved.api_code() == Some(Code::RevisionConflict) && tries.next().is_some() => {}
            answer => return answer.map(|answered: Answered| answered.action),
        }
    }
}
