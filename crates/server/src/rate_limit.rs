//! How often a token may ask. Each process counts for itself.

use std::{
    hash::Hash,
    num::NonZeroU32,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use axum::http::Method;
use governor::{DefaultKeyedRateLimiter, Quota, clock::Clock};
use lockgate_core::{Caller, Code, Error, RETRY_SECONDS, Result, Scope};
use serde::Deserialize;
use serde_json::json;

const TOKEN_PER_MINUTE: NonZeroU32 = NonZeroU32::new(30_000).unwrap();
/// So that one token at its limit leaves most of its account's allowance to the others.
const ACCOUNT_SHARES: NonZeroU32 = NonZeroU32::new(4).unwrap();
/// Requests between two sweeps of the allowances that are whole again.
const SWEEP_EVERY: usize = 4096;

/// The `[rate_limit]` table.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RateLimits {
    enabled: bool,
    token_per_minute: NonZeroU32,
    account_per_minute: Option<NonZeroU32>,
}

impl Default for RateLimits {
    fn default() -> Self {
        Self { enabled: true, ..Self::OFF }
    }
}

impl RateLimits {
    pub const OFF: Self =
        Self { enabled: false, token_per_minute: TOKEN_PER_MINUTE, account_per_minute: None };

    pub(crate) fn limiter(self) -> Option<Limiter> {
        let usual = self.token_per_minute.saturating_mul(ACCOUNT_SHARES);
        self.enabled.then(|| Limiter {
            tokens: Allowances::new(self.token_per_minute),
            accounts: Allowances::new(self.account_per_minute.unwrap_or(usual)),
        })
    }
}

/// Each has its own allowance, so that no flood of Builds keeps anyone from stopping a payment.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lane {
    Read,
    Decide,
    Work,
}

impl Lane {
    pub fn of(method: &Method, route: &str) -> Self {
        let decisions =
            ["/result", "/approve", "/cancel", "/speed-up", "/give-up", "/interrupt", "/lock"];
        let decides = decisions.iter().any(|end| route.ends_with(end));
        match *method {
            Method::GET | Method::HEAD => Self::Read,
            Method::PUT | Method::DELETE => Self::Decide,
            Method::PATCH if route.starts_with("/v1/grants/") => Self::Decide,
            _ if decides => Self::Decide,
            _ => Self::Work,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Decide => "decide",
            Self::Work => "work",
        }
    }
}

pub struct Limiter {
    tokens: Allowances<(String, Lane)>,
    /// By account, and by whether the token is an owner's or an approver's, which no lesser token can issue.
    accounts: Allowances<(String, bool, Lane)>,
}

impl Limiter {
    pub fn admit(&self, caller: &Caller, lane: Lane) -> Result<()> {
        // The token is asked first, so that its refused requests cost its account nothing.
        let own = self.tokens.take(&(caller.token.to_string(), lane));
        own.map_err(|wait| refusal("token", lane, wait))?;
        // Only the operator can make a token that never expires, so callers cannot multiply those.
        if caller.expires_at.is_none() {
            return Ok(());
        }
        let is_owner = caller.has(Scope::WalletApprove);
        let shared = self.accounts.take(&(caller.account.to_string(), is_owner, lane));
        shared.map_err(|wait| refusal("account", lane, wait))
    }
}

fn refusal(limit: &'static str, lane: Lane, wait: Duration) -> Error {
    let (lane, seconds) = (lane.name(), wait.as_secs() + 1);
    metrics::counter!("lockgate_rate_limited_total", "limit" => limit, "lane" => lane).increment(1);
    Code::RateLimited
        .because(format!("this {limit} is over its rate of {lane} requests; retry in {seconds} s"))
        .with_details(json!({ "limit": limit, "lane": lane, RETRY_SECONDS: seconds }))
}

struct Allowances<K: Hash + Eq + Clone> {
    left: DefaultKeyedRateLimiter<K>,
    asked: AtomicUsize,
}

impl<K: Hash + Eq + Clone> Allowances<K> {
    fn new(per_minute: NonZeroU32) -> Self {
        let left = DefaultKeyedRateLimiter::keyed(Quota::per_minute(per_minute));
        Self { left, asked: AtomicUsize::new(0) }
    }

    /// The error is how long it takes until there is room.
    fn take(&self, key: &K) -> Result<(), Duration> {
        if self.asked.fetch_add(1, Relaxed).is_multiple_of(SWEEP_EVERY) {
            self.left.retain_recent();
        }
        self.left.check_key(key).map_err(|until| until.wait_time_from(self.left.clock().now()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_forgets_whole_allowances_and_keeps_used_ones() {
        let refilled_at_once = Allowances::new(NonZeroU32::MAX);
        let slow = Allowances::new(NonZeroU32::MIN);
        for key in 0..10 * SWEEP_EVERY {
            refilled_at_once.take(&key).unwrap();
            slow.take(&key).unwrap();
        }
        assert!(refilled_at_once.left.len() < 2 * SWEEP_EVERY);
        assert!(slow.take(&0).is_err());
    }
}
