//! What a node's error means. Codes collide (-32005 is Infura's rate limit and Agave's unhealthy node, -32004 a
//! missing method and a missing block), so the words decide.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// The rest of the message is the contract's.
    Reverted,
    /// The code ran and failed in another way.
    Halted,
    RateLimited,
    /// The plan's allowance for the day or the month is used up.
    OutOfQuota,
    BatchRefused,
    Lagging,
    Pruned,
    /// The node could not answer this time.
    Busy,
    NoMethod,
    /// It has the method, but not for these arguments.
    Unsupported,
    /// It turns away either our key or this call.
    Forbidden,
    Other,
}

/// Older Nethermind, whose `data` may be a contract's bare reason; Hardhat; Agave's preflight.
const HALTS: &[&str] = &["vm execution error", "vm exception", "transaction simulation failed"];

const QUOTAS: &[&str] = &[
    "monthly",
    "daily request",
    "max usage reached",
    "out of credits",
    "reached the free tier",
    "limit for your current plan",
];

const RATES: &[&str] = &[
    "rate limit",
    "rate-limit",
    "ratelimit",
    "rate exceeded",
    "request rate",
    "too many requests",
    "request limit",
    "requests limited",
    "credits limited",
    "per second",
    "exceeded the quota",
    "reached the quota",
    "capacity exceeded",
    "throughput",
    "too much load",
    // Cloudflare.
    "code: 1015",
];

const BATCHES: &[&str] = &["batch", "response too large"];

const PRUNED: &[&str] = &[
    // geth and its forks.
    "historical state",
    "missing trie node",
    "layer stale",
    "no historical rpc",
    // reth and Erigon.
    "prun",
    // Nethermind, Besu.
    "no state available",
    "world state unavailable",
    "world state not available",
    // Agave.
    "cleaned up",
    "history is not available",
];

const LAGS: &[&str] = &[
    "header not found",
    "header for hash not found",
    "block not found",
    "unknown block",
    "could not find block",
    "not currently canonical",
    "after last accepted block",
    "greater than latest",
    "beyond head block",
    "transaction not found",
    // Agave's -32005 and -32016.
    "node is behind",
    "node is unhealthy",
    "minimum context slot",
];

/// A chain may have no such block at all, so waiting for it is useless.
const TAGS: &[&str] = &["finalized block", "safe block", "pending block", "pending state"];

const BUSY: &[&str] = &[
    "timed out",
    "timeout",
    "temporar",
    "try again",
    "service unavailable",
    "no server available",
    "indexing is in progress",
    "available for slot",
];

const LACKS: &[&str] = &[
    "not available",
    "not supported",
    "unsupported",
    "unknown method",
    "not allowed",
    "not whitelisted",
    "not included",
    "not enabled",
    "not implemented",
    "is disabled",
    "only available",
];

const PLANS: &[&str] = &[" plan", "tier", "paid", "upgrade"];

const KEYS: &[&str] =
    &["unauthorized", "api key", "access key", "be authenticated", "token is invalid"];

/// `words` are the error's message and its textual data, in lower case.
pub(crate) fn kind(method: &str, code: i64, words: &str) -> Kind {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    let is_framed = |start: &str, end: &str| {
        words.split_once(start).is_some_and(|(_, rest)| rest.contains(end))
    };
    // First, so that nothing a contract says is read as the node's word.
    if code == 3 || words.contains("revert") {
        return Kind::Reverted;
    }
    if says(HALTS) || words.starts_with("execution aborted") {
        return Kind::Halted;
    }
    if says(QUOTAS) {
        return Kind::OutOfQuota;
    }
    if says(BATCHES) && !says(&["rate", "second"]) {
        return Kind::BatchRefused;
    }
    if matches!(code, 429 | -32429) || says(RATES) || words == "limit exceeded" {
        return Kind::RateLimited;
    }
    // A plan that keeps old state from us words it as it does for traces.
    let is_trace = method.starts_with("debug_") || method.starts_with("trace_");
    let is_archived = words.contains("archive") && !(is_trace && words.contains("trace"));
    if says(PRUNED) || is_archived || is_framed("state 0x", "not available") {
        return Kind::Pruned;
    }
    if says(TAGS) {
        return Kind::Unsupported;
    }
    let is_unknown = ["block #", "block 0x", "transaction 0x"].map(|it| is_framed(it, "not found"));
    if says(LAGS) || is_unknown.contains(&true) || words.ends_with("could not be found") {
        return Kind::Lagging;
    }
    if says(BUSY) {
        return Kind::Busy;
    }
    // QuickNode's cap on the keys of one call also ends in an offer to upgrade.
    let is_unpaid = says(PLANS) && !words.contains("limited to");
    let is_about_method = says(&["method", "namespace", "module", &method.to_lowercase()]);
    let is_missing = says(LACKS) || says(&["method not found", "does not exist"]);
    if code == -32601 || is_unpaid || is_about_method && is_missing {
        return Kind::NoMethod;
    }
    match code {
        _ if says(KEYS) => Kind::Forbidden,
        _ if says(LACKS) => Kind::Unsupported,
        -32603 => Kind::Busy,
        _ => Kind::Other,
    }
}
