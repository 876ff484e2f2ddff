//! The lines in which commits wait. They only save and share out work: the store's constraints are what make a Build
//! execute once.

use std::{sync::Arc, time::Duration};

use lockgate_core::{AccountId, Chain, Code, Digest, InUse, Result, build::Plan, limits};
use tokio::{
    sync::{Mutex, OwnedMutexGuard, Semaphore},
    time::timeout,
};

/// Behind a stalled node, waiting in line would multiply its timeout.
const BEHIND_A_REPEAT: Duration = Duration::from_secs(5);
const BEHIND_OTHERS: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct CommitLines {
    builds: InUse<Digest, Mutex<()>>,
    accounts: InUse<(AccountId, Vec<Chain>), Semaphore>,
}

impl CommitLines {
    /// Lets commits of one Build go one after another, so that all but the first find it recorded.
    pub async fn wait(&self, digest: &Digest) -> Option<OwnedMutexGuard<()>> {
        let line = self.builds.get(digest.clone(), Mutex::default);
        timeout(BEHIND_A_REPEAT, line.lock_owned()).await.ok()
    }

    /// Runs a few of an account's commits at a time, so that its burst leaves the store and the node to others too.
    pub async fn in_turn(&self, plan: &Plan, work: impl Future<Output = Result<()>>) -> Result<()> {
        let mut chains = Vec::from_iter(plan.steps().iter().map(|step| step.chain));
        chains.sort_unstable();
        chains.dedup();
        let new = || Semaphore::new(limits::COMMITS_AT_ONCE);
        let line = self.accounts.get((plan.owner.clone(), chains), new);
        let busy = || {
            let cause = "too many of this account's commits are waiting; retry the same request";
            Code::RateLimited.because(cause)
        };
        if Arc::strong_count(&line) > limits::COMMITS_AT_ONCE + limits::COMMITS_WAITING {
            return Err(busy());
        }
        let _turn = timeout(BEHIND_OTHERS, line.acquire()).await.map_err(|_| busy())?;
        work.await
    }
}
