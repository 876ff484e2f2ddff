//! Runs simulations, which compute and wait for nodes by turns, off the async threads.

use std::{cell::Cell, sync::Arc};

use lockgate_core::{Code, Result};
use tokio::{
    runtime::Handle,
    sync::{OwnedSemaphorePermit, Semaphore},
};

/// More than there are cores, since a cold simulation mostly waits for its node.
const RUNNING: usize = 32;
const WAITING: usize = 480;
/// More would take the processor from the threads that answer health checks and refusals.
const COMPUTING_PER_CORE: usize = 2;

thread_local! {
    /// The right of this thread's job to compute.
    static TURN: Cell<Option<OwnedSemaphorePermit>> = const { Cell::new(None) };
}

/// Gives the turn back even if the job panics.
struct EndOfTurn;

impl Drop for EndOfTurn {
    fn drop(&mut self) {
        TURN.take();
    }
}

/// Blocks a job until a node has answered. Another job computes meanwhile.
pub fn wait<T>(answer: impl Future<Output = T>) -> T {
    let turns = TURN.take().map(|turn| Arc::clone(turn.semaphore()));
    Handle::current().block_on(async {
        let answer = answer.await;
        if let Some(turns) = turns {
            TURN.set(turns.acquire_owned().await.ok());
        }
        answer
    })
}

/// A bounded queue in front of a bounded number of threads.
pub struct Workers {
    admitted: Arc<Semaphore>,
    running: Arc<Semaphore>,
    computing: Arc<Semaphore>,
}

impl Default for Workers {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            admitted: Arc::new(Semaphore::new(RUNNING + WAITING)),
            running: Arc::new(Semaphore::new(RUNNING)),
            computing: Arc::new(Semaphore::new(cores * COMPUTING_PER_CORE)),
        }
    }
}

impl Workers {
    /// A panic in `job` ends only this call. A job keeps its place until it ends, even if its caller has gone.
    pub async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let busy =
            || Code::RateLimited.because("too many simulations are waiting; try again in a second");
        let admitted = self.admitted.clone().try_acquire_owned().map_err(|_| busy())?;
        let running = self.running.clone().acquire_owned().await.map_err(|_| busy())?;
        let turn = self.computing.clone().acquire_owned().await.map_err(|_| busy())?;
        let span = tracing::Span::current();
        let outcome = tokio::task::spawn_blocking(move || {
            TURN.set(Some(turn));
            let _places = (admitted, running, EndOfTurn);
            span.in_scope(job)
        });
        outcome.await.map_err(|_| Code::Internal.because("the simulation crashed"))?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_ends_only_its_own_job() {
        let workers = Workers::default();
        for _ in 0..=RUNNING {
            let crash = || -> Result<()> { std::panic::resume_unwind(Box::new(())) };
            assert_eq!(workers.run(crash).await.unwrap_err().code, Code::Internal);
        }
        assert_eq!(workers.run(|| Ok(7)).await, Ok(7));
    }

    #[tokio::test]
    async fn jobs_that_wait_leave_the_only_turn_to_others() {
        let workers = Workers { computing: Arc::new(Semaphore::new(1)), ..Workers::default() };
        let all_waiting = Arc::new(tokio::sync::Barrier::new(RUNNING));
        let jobs = (0..RUNNING).map(|_| {
            let (all_waiting, turns) = (all_waiting.clone(), workers.computing.clone());
            workers.run(move || {
                wait(all_waiting.wait());
                Ok(turns.available_permits())
            })
        });
        assert_eq!(futures::future::try_join_all(jobs).await, Ok(vec![0; RUNNING]));
        assert_eq!(workers.computing.available_permits(), 1);
    }

    #[tokio::test]
    async fn a_full_queue_refuses_at_once() {
        let workers = Workers::default();
        let _full = workers.admitted.acquire_many((RUNNING + WAITING) as u32).await.unwrap();
        assert_eq!(workers.run(|| Ok(())).await.unwrap_err().code, Code::RateLimited);
    }
}
