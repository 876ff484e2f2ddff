//! This process's signers, beside those of other replicas.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use lockgate_core::{Address, Code, Error, Result, clearance::Signer, limits, policy::Rule};
use parking_lot::Mutex;

use crate::{Pipeline, places::Places};

/// How long other replicas get the first look at a wallet whose signer has failed here.
const SHUNNED: Duration = Duration::from_secs(60);
const ANNOUNCEMENTS: Duration = Duration::from_secs(limits::SIGNER_ABSENCE_SECONDS / 5);
/// Of the follower's tasks, so that key stores that hang hold up no other wallet.
const SLOW_AT_ONCE: usize = 8;
const ASSUMED_TIME: Duration = Duration::from_millis(500);
const SLOW: Duration = Duration::from_secs(2);

struct Failure {
    at: Instant,
    was_slow: bool,
    error: Error,
}

pub(crate) struct Signers {
    own: BTreeMap<Address, Arc<dyn Signer>>,
    /// Those that only other replicas have, as was last read.
    elsewhere: Mutex<Vec<Address>>,
    failed: Mutex<BTreeMap<Address, Failure>>,
    slow: Places<Address>,
    /// From taking a leg up to having sent it, as a moving average.
    usual_times: Mutex<BTreeMap<Address, Duration>>,
}

impl Signers {
    pub fn new(signers: Vec<Arc<dyn Signer>>) -> Self {
        let own = signers.into_iter().map(|signer| (signer.wallet(), signer)).collect();
        let slow = Places::new(SLOW_AT_ONCE);
        Self {
            own,
            elsewhere: Mutex::default(),
            failed: Mutex::default(),
            slow,
            usual_times: Mutex::default(),
        }
    }

    /// Without a signer the Action waits: another replica may have it, or this one after a restart.
    pub async fn ask<'a, T, Answer: Future<Output = Result<T>>>(
        &'a self,
        wallet: Address,
        ask: impl FnOnce(&'a dyn Signer) -> Answer,
    ) -> Result<T> {
        let started = Instant::now();
        let _turn = match self.failed.lock().get(&wallet).filter(|failure| failure.was_slow) {
            Some(last) => Some(self.slow.take(wallet, started).ok_or_else(|| last.error.clone())?),
            None => None,
        };
        let answer = match self.own.get(&wallet) {
            Some(signer) => ask(signer.as_ref()).await,
            None => Err(Code::SignerUnavailable.because(format!(
                "the signer for {wallet} is unavailable: a server has no [[signer]] table for it"
            ))),
        };
        match &answer {
            Err(error) => {
                let was_slow = started.elapsed() >= SLOW && error.code == Code::SignerUnavailable;
                let failure = Failure { at: Instant::now(), was_slow, error: error.clone() };
                self.failed.lock().insert(wallet, failure)
            }
            Ok(_) => self.failed.lock().remove(&wallet),
        };
        answer
    }

    pub fn note_time(&self, wallet: Address, took: Duration) {
        let mut times = self.usual_times.lock();
        times.entry(wallet).and_modify(|usual| *usual = (*usual * 3 + took) / 4).or_insert(took);
    }

    /// Until this process has signed for the wallet, it assumes a distant node and signer.
    pub fn usual_time(&self, wallet: Address) -> Duration {
        self.usual_times.lock().get(&wallet).copied().unwrap_or(ASSUMED_TIME)
    }

    pub fn is_elsewhere(&self, wallet: Address) -> bool {
        self.elsewhere.lock().contains(&wallet)
    }

    /// The wallets that another replica is likelier to sign for.
    pub fn shunned(&self) -> Vec<Address> {
        let mut shunned = self.elsewhere.lock().clone();
        let failed = self.failed.lock();
        shunned.extend(
            failed.iter().filter(|(_, last)| last.at.elapsed() < SHUNNED).map(|(wallet, _)| wallet),
        );
        shunned
    }
}

impl Pipeline {
    /// Having none anywhere is for the operator to mend, so it is no error to retry.
    pub(crate) async fn require_signer(&self, wallet: Address) -> Result<()> {
        if self.signers.own.contains_key(&wallet)
            || self.signers_elsewhere().await?.contains(&wallet)
        {
            return Ok(());
        }
        Err(Rule::Signer.denies(wallet, "is auto, but this server has no signer for it"))
    }

    async fn signers_elsewhere(&self) -> Result<Vec<Address>> {
        let mut wallets = self.store.announced_signers(self.now()).await?;
        wallets.retain(|wallet| !self.signers.own.contains_key(wallet));
        self.signers.elsewhere.lock().clone_from(&wallets);
        Ok(wallets)
    }

    /// Tells other replicas which wallets this one signs for, so that they take those wallets' commits, and learns theirs.
    pub async fn announce_signers(&self) -> Result<()> {
        if self.store.is_shared() {
            let wallets = Vec::from_iter(self.signers.own.keys().copied());
            self.store.announce_signers(&wallets, self.now()).await?;
            self.signers_elsewhere().await?;
        }
        Ok(())
    }

    pub(crate) async fn keep_announcing_signers(&self) {
        loop {
            tokio::time::sleep(ANNOUNCEMENTS).await;
            // The store has logged its error.
            drop(self.announce_signers().await);
        }
    }
}
