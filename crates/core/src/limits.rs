//! Bounds on everything that a caller can grow. `docs/configuration.md` lists those that users meet.

pub const BODY_BYTES: usize = 1 << 20;
/// A Build must fit in a request body again, even after a client has re-serialised it with spaces.
pub const BUILD_BYTES: usize = 896 << 10;
pub const NESTING: usize = 64;
/// Arrays and objects in one document. Two bytes of text can make one, which takes hundreds in memory.
pub const CONTAINERS: usize = 100_000;
pub const ACTIONS: usize = 64;
/// Descriptions, reasons and other free text from a caller.
pub const TEXT_BYTES: usize = 4096;
/// Logs kept in a Build. Evidence is read from all of them.
pub const LOG_BYTES: usize = 192 << 10;
/// Each speed-up gives a leg another transaction id.
pub const IDS_PER_LEG: usize = 16;
/// The largest integer that JavaScript and Python agree on.
pub const SAFE_INTEGER: u64 = 1 << 53;

/// Commits of one account on one chain that a process works on at a time, and that may wait for their turn.
pub const COMMITS_AT_ONCE: usize = 32;
pub const COMMITS_WAITING: usize = 2048;
/// Open hosted Actions of one wallet on one chain, apart from those that are held.
pub const WALLET_QUEUE: u64 = 1024;
/// Actions of one wallet that wait for its owner.
pub const HELD_PER_WALLET: u64 = 1024;
pub const GRANTS_PER_WALLET: u64 = 64;
/// In each list of a grant.
pub const GRANT_ENTRIES: usize = 1024;
pub const DOLLAR_BUDGETS: usize = 16;
pub const GRANT_SECONDS: u64 = 100 * 365 * 24 * 60 * 60;
/// For this long, a transaction that the owner gave up on is still looked for.
pub const GIVEN_UP_SECONDS: u64 = 30 * 24 * 60 * 60;
/// The most people that a wallet's policy can ask for.
pub const APPROVALS: u8 = 16;
/// Changes of one wallet's policy that wait for approval.
pub const CHANGES_PER_WALLET: usize = 64;
/// For an Action, and for a change of policy.
pub const HELD_SECONDS: u64 = 24 * 60 * 60;
/// For this long after the last replica with a wallet's signer has stopped, the others still take its commits.
pub const SIGNER_ABSENCE_SECONDS: u64 = 5 * 60;
pub const WALLETS_PER_ACCOUNT: u64 = 100_000;
/// Of those that are neither answered nor expired.
pub const CHALLENGES_PER_ACCOUNT: u64 = 1024;
pub const CHALLENGE_SECONDS: u64 = 10 * 60;
pub const SIGN_IN_LINK_SECONDS: u64 = 60 * 60;
/// Of the token that the review page gets by signing in.
pub const SIGN_IN_SECONDS: u64 = 12 * 60 * 60;

pub const LISTED_ASSETS: usize = 1024;
/// How old a price may be unless its table says otherwise. Chainlink's busy feeds update hourly, and Pyth's each minute.
pub const CHAINLINK_AGE_SECONDS: u64 = 65 * 60;
pub const PYTH_AGE_SECONDS: u64 = 2 * 60;
pub const MAX_PRICE_AGE_SECONDS: u64 = 7 * 24 * 60 * 60;
/// Names in one account's address book.
pub const CONTACTS: usize = 1024;
/// A review looks for look-alikes of this many payees, from as many transactions of this long.
pub const RECENTLY_PAID: usize = 256;
pub const RECENTLY_PAID_SECONDS: u64 = 90 * 24 * 60 * 60;
/// Of one page of spending.
pub const SPENDING_LINES: usize = 1000;
/// That one request for spending reads.
pub const SPENDING_TRANSACTIONS: usize = 250_000;

/// Of an operator's guard table or `SKILL.md`.
pub const SKILL_FILE_BYTES: u64 = 1 << 20;

pub const BUILD_SECONDS: u64 = 5 * 60;
pub const ACTION_SECONDS: u64 = 15 * 60;
pub const DEFAULT_TOLERANCE_BPS: u16 = 50;
/// What a grant allows unless it says more. Above it, a review shows each amount's worst case.
pub const USUAL_TOLERANCE_BPS: u16 = 100;
/// Above it a tolerance is a critical finding, and an outcome is never `as_simulated`.
pub const WIDE_TOLERANCE_BPS: u16 = 500;
/// Above it, what a trade loses is a finding.
pub const HIGH_LOSS_BPS: u16 = 500;
pub const MAX_TOLERANCE_BPS: u16 = 10_000;
pub const MAX_ACTION_SECONDS: u64 = 24 * 60 * 60;
/// How long background work stays with a process that may have died.
pub const LEASE_SECONDS: u64 = 2;
/// How long a request's body may take to arrive.
pub const BODY_SECONDS: u64 = 30;

/// How deep routes may return routes.
pub const ROUTE_DEPTH: usize = 8;
/// Of one operation's route, with all that its tools return.
pub const ROUTE_STEPS: usize = 256;
/// Routes that one process goes on with at a time. Others wait in the store.
pub const ROUTES_AT_ONCE: u32 = 64;
pub const STAGED_SECONDS: u64 = 15 * 60;
/// What one session has staged and simulated.
pub const WORKSPACE_BYTES: usize = 8 << 20;
pub const WORKSPACES_PER_ACCOUNT: u64 = 10_000;

pub const CONVERSATIONS_PER_ACCOUNT: u64 = 100_000;
/// Of those that are `processing`, so that one account cannot take a whole server.
pub const TURNS_PER_ACCOUNT: u64 = 128;

/// Of an `Idempotency-Key`.
pub const KEY_CHARS: usize = 160;
pub const REFERENCE_CHARS: usize = 128;
/// Of single payments in one Build.
pub const REFERENCES: usize = 256;
/// For this long after its Action has ended, an equal payment is a repeat.
pub const REPEAT_SECONDS: u64 = 10 * 60;
/// Of the name of an account, an App, an asset or a payee.
pub const NAME_CHARS: usize = 64;
pub const DEFAULT_PAGE_ITEMS: usize = 50;
pub const PAGE_ITEMS: usize = 100;
/// A search reads the newest so many of the Actions that its other filters leave.
pub const SEARCHED_ACTIONS: usize = 10_000;
pub const WAIT_MILLIS: u64 = 30_000;
/// Long polls that one process holds at a time.
pub const WAITERS: usize = 4096;
/// Wallets, or Apps, that one token names.
pub const TOKEN_CONFINEMENTS: usize = 256;
/// Generations of tokens below one that the operator created.
pub const TOKEN_DEPTH: u64 = 4;
pub const TOKENS_PER_ACCOUNT: u64 = 100_000;

/// Basis points as people read them, such as `0.5%`.
pub fn percent(bps: u16) -> String {
    format!("{}%", crate::Amount::from(u64::from(bps)).in_units(2))
}

/// Refuses free text that is longer than [`TEXT_BYTES`].
pub fn check_text(field: impl std::fmt::Display, text: &str) -> crate::Result<()> {
    if text.len() > TEXT_BYTES {
        return Err(crate::Code::TooLarge
            .at(field, format!("is {} bytes long; the limit is {TEXT_BYTES}", text.len())));
    }
    Ok(())
}
