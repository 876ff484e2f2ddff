//! Checks what a wallet reported against the cluster.

mod expiry;
mod history;
mod landed;
mod matching;
mod observe;
mod order;
mod outcome;
mod signatures;
mod statuses;

use lockgate_core::{
    Address, Result,
    action::{Baseline, MeasuredBlock, Sighting},
    family::{Observer, Watch},
};

pub use expiry::Finality;
pub use history::{first_block, unreported};
pub use landed::Landed;
pub use signatures::{verify_challenge, verify_signature};
pub use statuses::Statuses;

#[async_trait::async_trait]
impl Observer for crate::PlainKey<'_> {
    async fn baseline(&self, wallet: Address, _: bool) -> Result<Baseline> {
        history::baseline(self.network, wallet).await
    }

    async fn observe(&self, watch: Watch<'_>) -> Result<Vec<Sighting>> {
        observe::observe(self.network, watch).await
    }

    /// A cluster keeps each transaction's balances, so all are measured at the end.
    async fn measure(
        &self,
        watch: Watch<'_>,
        _: &[MeasuredBlock],
        is_ending: bool,
    ) -> Result<Vec<MeasuredBlock>> {
        if !is_ending {
            return Ok(vec![]);
        }
        outcome::measure(self.network, watch).await
    }
}
