//! The wall clock.

use std::time::UNIX_EPOCH;

use lockgate_core::Timestamp;
use lockgate_store::Millis;

pub fn now() -> Timestamp {
    millis() / 1000
}

pub fn millis() -> Millis {
    Millis::try_from(UNIX_EPOCH.elapsed().unwrap_or_default().as_millis()).unwrap_or(Millis::MAX)
}

tokio::task_local! {
    static ARRIVAL: Millis;
}

/// Serves a request that arrives now. However long it then waits for its token's check or its body, a commit
/// in it counts as earlier than any refusal that comes meanwhile.
pub fn arriving<F: Future>(request: F) -> impl Future<Output = F::Output> {
    ARRIVAL.scope(millis(), request)
}

pub(crate) fn arrival() -> Millis {
    ARRIVAL.try_get().unwrap_or_else(|_| millis())
}
