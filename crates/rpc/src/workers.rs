//! Runs one chain's simulations, which compute and wait for its node by turns, off the async threads.
//!
//! An account gets half of each kind of place, so that its heaviest jobs leave another account's nothing to wait for.

use std::{cell::Cell, sync::Arc};

use lockgate_core::{
    AccountId, Code, InUse, Result,
    family::{Purpose, SimulationJob},
};
use tokio::{
    runtime::Handle,
    sync::{OwnedSemaphorePermit, Semaphore},
};

/// Of one account. More than there are cores, since a cold simulation mostly waits for its node.
const RUNNING: usize = 32;
const WAITING: usize = 480;
const SHARES: usize = 2;

/// The account's place, and then the chain's.
type Places = [OwnedSemaphorePermit; 2];

thread_local! {
    /// The right of this thread's job to compute.
    static TURN: Cell<Option<Places>> = const { Cell::new(None) };
}

/// Gives the turn back even if the job panics.
struct EndOfTurn;

impl Drop for EndOfTurn {
    fn drop(&mut self) {
        TURN.take();
    }
}

async fn take([own, common]: [Arc<Semaphore>; 2]) -> Option<Places> {
    Some([own.acquire_owned().await.ok()?, common.acquire_owned().await.ok()?])
}

/// Blocks a job until a node has answered. Another job computes meanwhile.
pub fn wait<T>(answer: impl Future<Output = T>) -> T {
    let turns = TURN.take().map(|turn| turn.map(|place| Arc::clone(place.semaphore())));
    Handle::current().block_on(async {
        let answer = answer.await;
        if let Some(turns) = turns {
            TURN.set(take(turns).await);
        }
        answer
    })
}

struct Room {
    admitted: Arc<Semaphore>,
    running: Arc<Semaphore>,
    /// More would take the processor from the threads that answer health checks and refusals.
    computing: Arc<Semaphore>,
}

/// Whose share a job takes.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Customer(Purpose, AccountId);

impl From<&SimulationJob<'_>> for Customer {
    fn from(job: &SimulationJob) -> Self {
        Self(job.purpose, job.plan.owner.clone())
    }
}

impl Customer {
    pub fn operator() -> Self {
        Self(Purpose::Preview, AccountId::default())
    }
}

/// Bounded queues in front of a bounded number of threads.
pub struct Workers {
    cores: usize,
    common: InUse<Purpose, Room>,
    shares: InUse<Customer, Room>,
}

impl Default for Workers {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { cores, common: InUse::default(), shares: InUse::default() }
    }
}

impl Workers {
    fn room(&self, shares: usize) -> Room {
        let places = |count| Arc::new(Semaphore::new(count * shares));
        Room {
            admitted: places(RUNNING + WAITING),
            running: places(RUNNING),
            computing: places(self.cores),
        }
    }

    /// A panic in `job` ends only this call. A job keeps its place until it ends, even if its caller has gone.
    pub async fn run<T: Send + 'static>(
        &self,
        customer: Customer,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let busy =
            || Code::RateLimited.because("too many simulations are waiting; try again in a second");
        let common = self.common.get(customer.0, || self.room(SHARES));
        let rooms = [self.shares.get(customer, || self.room(1)), common];
        let each =
            |kind: fn(&Room) -> &Arc<Semaphore>| rooms.each_ref().map(|room| kind(room).clone());
        let [own, common] = each(|room| &room.admitted).map(Semaphore::try_acquire_owned);
        let admitted = own.ok().zip(common.ok()).ok_or_else(busy)?;
        let running = take(each(|room| &room.running)).await.ok_or_else(busy)?;
        let turn = take(each(|room| &room.computing)).await.ok_or_else(busy)?;
        let span = tracing::Span::current();
        let outcome = tokio::task::spawn_blocking(move || {
            TURN.set(Some(turn));
            let _places = (admitted, running, EndOfTurn, rooms);
            span.in_scope(job)
        });
        outcome.await.map_err(|_| Code::Internal.because("the simulation crashed"))?
    }
}

#[cfg(test)]
mod tests {
    use futures::future::{join_all, try_join_all};

    use super::*;

    fn on_one_core() -> Workers {
        Workers { cores: 1, ..Workers::default() }
    }

    #[tokio::test]
    async fn a_panic_ends_only_its_own_job() {
        let workers = Workers::default();
        let crash = || -> Result<()> { std::panic::resume_unwind(Box::new(())) };
        let crashes = (0..=RUNNING).map(|_| workers.run(Customer::operator(), crash));
        assert!(
            join_all(crashes).await.into_iter().all(|end| end.unwrap_err().code == Code::Internal)
        );
        assert_eq!(workers.run(Customer::operator(), || Ok(7)).await, Ok(7));
    }

    #[tokio::test]
    async fn jobs_that_wait_leave_the_only_turn_to_others() {
        let (workers, all_waiting) = (on_one_core(), Arc::new(tokio::sync::Barrier::new(RUNNING)));
        let room = workers.shares.get(Customer::operator(), || workers.room(1));
        let jobs = (0..RUNNING).map(|_| {
            let (all_waiting, turns) = (all_waiting.clone(), room.computing.clone());
            workers.run(Customer::operator(), move || {
                wait(all_waiting.wait());
                Ok(turns.available_permits())
            })
        });
        assert_eq!(try_join_all(jobs).await, Ok(vec![0; RUNNING]));
        assert_eq!(room.computing.available_permits(), 1);
    }

    #[tokio::test]
    async fn a_flood_is_refused_past_its_share_and_holds_up_no_other_account_or_purpose() {
        let (workers, gate) = (on_one_core(), Arc::new(tokio::sync::RwLock::new(())));
        let customer = |purpose, account: &str| Customer(purpose, account.into());
        let closed = gate.write().await;
        let flood = (0..RUNNING + WAITING).map(|_| {
            let gate = gate.clone();
            workers.run(customer(Purpose::Preview, "heavy"), move || {
                drop(gate.blocking_read());
                Ok(())
            })
        });
        let beside = async {
            let run =
                async |purpose, account| workers.run(customer(purpose, account), || Ok(())).await;
            assert_eq!(run(Purpose::Preview, "heavy").await.unwrap_err().code, Code::RateLimited);
            assert_eq!(run(Purpose::Preview, "other").await, Ok(()));
            assert_eq!(run(Purpose::Action, "heavy").await, Ok(()));
            drop(closed);
        };
        let flood = tokio::task::unconstrained(try_join_all(flood));
        assert!(tokio::join!(biased; flood, beside).0.is_ok());
    }
}
