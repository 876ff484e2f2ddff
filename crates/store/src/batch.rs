//! Lets concurrent requests share one visit to the database, which costs far more than one more row does.
//!
//! A batch begins only after all of its jobs have arrived, so each sees whatever was written before it asked.

use std::sync::Arc;

use lockgate_core::Result;
use sqlx::{AnyConnection, AnyPool, Connection};
use tokio::sync::{Mutex, oneshot};

use crate::{in_time, unavailable};

/// So that a burst makes many short transactions, between which others get their turn.
const JOBS_A_BATCH: usize = 64;

pub(crate) trait Job: Sized + Send + Sync + 'static {
    type Answer: Send;

    /// An answer for each job, in order. An error is every job's.
    fn run_all(
        link: &mut Link,
        jobs: &[Self],
    ) -> impl Future<Output = Result<Vec<Self::Answer>>> + Send;
}

/// A batch's way to the database.
pub(crate) struct Link {
    pub pool: AnyPool,
    kept: Option<AnyConnection>,
}

impl Link {
    /// A connection of its own: a pool pings each one that comes back, which costs as much as a query.
    pub async fn connection(&mut self) -> Result<&mut AnyConnection> {
        let connection = match self.kept.take() {
            Some(kept) => kept,
            None => self.pool.acquire().await.map_err(unavailable)?.detach(),
        };
        Ok(self.kept.insert(connection))
    }

    async fn run<J: Job>(&mut self, jobs: &[J]) -> Result<Vec<J::Answer>> {
        let answers = in_time(J::run_all(self, jobs)).await;
        if answers.is_err() {
            self.kept = None;
        }
        answers
    }
}

type Reply<J> = oneshot::Sender<Result<<J as Job>::Answer>>;

pub(crate) struct Batcher<J: Job> {
    waiting: parking_lot::Mutex<Vec<(J, Reply<J>)>>,
    /// Held by the batch that is running, while the next one gathers.
    link: Mutex<Link>,
}

impl<J: Job> Batcher<J> {
    pub fn new(pool: &AnyPool) -> Arc<Self> {
        let link = Mutex::new(Link { pool: pool.clone(), kept: None });
        Arc::new(Self { waiting: parking_lot::Mutex::default(), link })
    }

    /// The job runs even if its caller stops waiting.
    pub async fn run(self: &Arc<Self>, job: J) -> Result<J::Answer> {
        let (reply, answer) = oneshot::channel();
        let is_first = {
            let mut waiting = self.waiting.lock();
            waiting.push((job, reply));
            waiting.len() == 1
        };
        if is_first {
            tokio::spawn(Arc::clone(self).run_waiting());
        }
        answer.await.map_err(unavailable)?
    }

    fn take_batch(self: &Arc<Self>) -> (Vec<J>, Vec<Reply<J>>) {
        let mut waiting = self.waiting.lock();
        let count = waiting.len().min(JOBS_A_BATCH);
        if count < waiting.len() {
            tokio::spawn(Arc::clone(self).run_waiting());
        }
        waiting.drain(..count).unzip()
    }

    async fn run_waiting(self: Arc<Self>) {
        let mut link = self.link.lock().await;
        // Requests that are ready to run get to join. On an idle server there are none to wait for.
        tokio::task::yield_now().await;
        let (jobs, replies) = self.take_batch();
        let was_kept = link.kept.is_some();
        let mut answers = link.run(&jobs).await;
        // A kept connection only reads, and the database may have restarted since it last did.
        if was_kept && answers.is_err() {
            answers = link.run(&jobs).await;
        }
        match answers {
            Ok(answers) => {
                replies.into_iter().zip(answers).for_each(|(to, answer)| drop(to.send(Ok(answer))));
            }
            Err(error) => {
                replies.into_iter().for_each(|to| drop(to.send(Err(error.clone()))));
            }
        }
    }

    /// The pool must be closed first, or the next batch would connect again.
    pub async fn close(&self) {
        if let Some(kept) = self.link.lock().await.kept.take() {
            drop(kept.close().await);
        }
    }
}
