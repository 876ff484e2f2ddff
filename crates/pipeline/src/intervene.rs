//! The owner cancels an Action, speeds it up or gives up on it. That is only written down here: whichever process has
//! the wallet's signer then [signs](crate::send) what it takes.

use lockgate_core::{
    Caller, Code, Result, Scope,
    action::{Action, DecisionKind, Intervention},
};
use lockgate_store::StoredAction;

use crate::{
    Pipeline,
    resolve::{TRIES, check_revision},
};

impl Pipeline {
    pub async fn intervene(
        &self,
        caller: &Caller,
        id: &str,
        revision: u64,
        asked: Intervention,
    ) -> Result<Action> {
        caller.require(Scope::WalletAdmin)?;
        for _ in 0..TRIES {
            let stored = self.current(caller, id).await?;
            check_revision(&stored.record, revision)?;
            match self.check_and_intervene(caller, &stored, asked).await {
                Ok(Some(saved)) => return Ok(saved.record.action()),
                Ok(None) => {}
                Err(refusal) => {
                    self.audit_refusal(caller, (&stored).into(), &refusal).await;
                    return Err(refusal);
                }
            }
        }
        Err(Code::RateLimited.because("the Action keeps changing; retry the same request"))
    }

    async fn check_and_intervene(
        &self,
        caller: &Caller,
        stored: &StoredAction,
        asked: Intervention,
    ) -> Result<Option<StoredAction>> {
        let of_build = self.store.actions_of(caller, stored.record.digest()).await?;
        let is_last = of_build.iter().all(|other| other.position <= stored.position);
        let next = stored.record.intervene(asked, is_last, self.now())?;
        // The signer's gate decides. This spares the owner a wait for its answer.
        if asked == Intervention::SpeedUp {
            self.policy_of(stored).await?.confirm(&next, self.now())?;
        } else if next.legs().iter().any(|leg| leg.asked.is_some()) {
            self.policy_of(stored).await?.confirm_cancellation(next.wallet())?;
        }
        let next = match asked {
            Intervention::Cancel => next.decided(DecisionKind::Cancelled, caller.who(), self.now()),
            _ => next.by(&caller.token),
        };
        self.save(stored, next, None).await
    }
}
