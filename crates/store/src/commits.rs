//! The two writes that let funds move: a commit, and a signature. Each asks the wallet's policy under the wallet's lock.
//!
//! - A Build is committed once, since its digest is a primary key.
//! - A simulation is committed or refused, never both, since the two compete for another primary key.
//! - Of two signatures for one leg only one is recorded, since each needs the Action's version to be what was read.
//! - No two open Actions hold one place in a wallet's order, since that too is a primary key.
//!
//! Commits that wait at the same time share one transaction, and so one sync of the disk. None is answered
//! before that sync, and each is still refused alone.

use std::{
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    sync::Arc,
};

use lockgate_core::{
    AccountId, Caller, Code, Digest, Error, Millis, Result, Timestamp,
    action::{Action, ActionRecord},
    attest,
    build::Build,
    clearance::Unrecorded,
    limits,
    stages::Authorised,
};
use serde::de::DeserializeOwned;
use serde_json::Value;
use sqlx::{AnyConnection, Executor};

use crate::{
    AuditEntry, AuditEvent, IdempotencyKey, Lock, Store, StoredAction, Subscription, actions,
    batch::{Job, Link},
    bigint, conversation_actions, dialect, document, keys, outbox, policy, queue, restored,
    rows::{self, Cell, text},
    schedule, to_document, tokens, turns, unavailable, withdrawals,
};

pub struct NewCommit<'a> {
    pub authorised: &'a Authorised,
    pub caller: &'a Caller,
    pub key: &'a IdempotencyKey,
    pub actions: &'a [ActionRecord],
}

/// Only the first of these has written anything.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recording {
    Recorded,
    /// The Build or the key was recorded first.
    Preceded,
    /// The policy now gives another authority than the one that the Build came with.
    PolicyChanged,
}

impl Store {
    /// Fails if this simulation of the Build has been [refused](Self::record_refusal).
    pub async fn record_commit(&self, commit: NewCommit<'_>, now: Millis) -> Result<Recording> {
        self.commits.run(Pending::new(commit, &self.subscriptions, now)?).await?
    }

    /// From now on this simulation is never committed, unless it has been. So look for its Actions afterwards.
    pub async fn record_refusal(&self, build: &Build, refusal: &Error) -> Result<()> {
        let refusal = to_document(&(refusal.code, &refusal.message, &refusal.details))?;
        let row = simulation_row(build, refusal)?;
        let insert = rows::statement(INSERT_SIMULATIONS, &[&row]);
        self.write(Lock::Wallet(build.plan.wallet), insert).await.map(drop)
    }

    /// Stores what the signer gave. Until this has returned the Action, nobody may see or send those bytes.
    ///
    /// Returns `None`, having written nothing, if the Action has changed or another has taken the place.
    pub async fn record_signature(
        &self,
        stored: &StoredAction,
        signed: Unrecorded,
    ) -> Result<Option<StoredAction>> {
        let (change, wallet) = (signed.into_change(), stored.record.wallet());
        let mut transaction = self.begin(Lock::Wallet(wallet)).await?;
        // A revocation, a lock or an expiry that came while the signer was at work wins.
        let now = self.clock().millis();
        withdrawals::require_none(&mut transaction, stored.record.id()).await?;
        let policy =
            policy::hold(&mut transaction, &stored.account, wallet, now.timestamp()).await?;
        policy.confirm(&change.record, now.timestamp())?;
        let saved =
            actions::swap(&mut transaction, &self.subscriptions, stored, change, now).await?;
        if saved.is_some() {
            transaction.commit().await.map_err(unavailable)?;
        }
        Ok(saved)
    }

    /// Forgets the simulations of Builds that expired a good while ago, and so cannot be committed anyway.
    pub async fn sweep_simulations(&self, now: Timestamp) -> Result<()> {
        let end = bigint(now - 2 * limits::BUILD_SECONDS);
        let any = sqlx::query("SELECT id FROM simulations WHERE expires_at < $1 LIMIT 1").bind(end);
        if any.fetch_optional(&self.readers).await.map_err(unavailable)?.is_some() {
            let sweep = sqlx::query("DELETE FROM simulations WHERE expires_at < $1");
            self.write(Lock::Global, sweep.bind(end)).await?;
        }
        Ok(())
    }

    /// For a Build that has no Actions: refuses it if it ran, or may have run, all the same.
    pub async fn check_unforgotten(
        &self,
        account: &AccountId,
        digest: &Digest,
        expires_at: Timestamp,
    ) -> Result<()> {
        let mut connection = self.readers.acquire().await.map_err(unavailable)?;
        let pruned = sqlx::query(
            "SELECT token FROM commits WHERE digest = $1 AND account = $2 AND build = ''",
        );
        let pruned = pruned
            .bind(digest.as_str())
            .bind(account.as_str())
            .fetch_optional(&mut *connection)
            .await;
        if pruned.map_err(unavailable)?.is_some() {
            let cause = "it was committed so long ago that its Actions are no longer kept; do not pay again";
            return Err(Code::IdempotencyConflict.at("build", cause));
        }
        restored::require_later(restored::time(&mut connection).await?, expires_at)
    }

    /// The Build that an Action came from, as it was stored. Nothing here has verified it.
    pub async fn stored_build<T: DeserializeOwned>(&self, digest: &Digest) -> Result<T> {
        let select =
            sqlx::query("SELECT build FROM commits WHERE digest = $1").bind(digest.as_str());
        document(&select.fetch_one(&self.readers).await.map_err(unavailable)?, "build")
    }
}

const INSERT_SIMULATIONS: &str =
    "INSERT INTO simulations (expires_at, id, refusal) VALUES ? ON CONFLICT DO NOTHING";
const INSERT_COMMITS: &str = "INSERT INTO commits (digest, account, token, build, committed_at)
    VALUES ? ON CONFLICT DO NOTHING";
const INSERT_ACTIONS: &str = "INSERT INTO actions
    (id, account, wallet, app, digest, position, state, due_at, changed_at, version, record) VALUES ?";
const INSERT_ENTRIES: &str = "INSERT INTO audit (account, wallet, app, entry) VALUES ?";

/// Each simulation has an attestation of its own.
fn simulation_row(build: &Build, refusal: String) -> Result<[Cell; 3]> {
    let id = attest::digest(&build.attestation)?;
    Ok([build.plan.expires_at.into(), Cell::Text(id), Cell::Text(refusal)])
}

/// A commit with its rows made beforehand, so that the write lock is not held for that.
pub(crate) struct Pending {
    authorised: Authorised,
    caller: Caller,
    now: Millis,
    simulation: [Cell; 3],
    commit: [Cell; 5],
    key: [Cell; 5],
    actions: Vec<[Cell; 11]>,
    entries: Vec<[Cell; 4]>,
    /// Its Actions, if they also join a queue, a budget or a conversation. Then it can bear on the next commit.
    joining: Vec<ActionRecord>,
    subscriptions: Arc<[Subscription]>,
    /// Its Actions, if there is a webhook.
    announced: Vec<Action>,
}

impl Pending {
    fn new(new: NewCommit<'_>, subscriptions: &Arc<[Subscription]>, now: Millis) -> Result<Self> {
        let NewCommit { authorised, caller, key, actions: records } = new;
        let Build { plan, digest, .. } = authorised.build();
        let (account, app) = (&plan.owner, &plan.origin.app);
        let wallet = plan.wallet.to_string();
        let (mut actions, mut entries) = (vec![], vec![]);
        for (position, record) in (0_u64..).zip(records) {
            actions.push([
                text(record.id()),
                text(account),
                text(&wallet),
                text(app),
                text(digest),
                Cell::from(position),
                text(record.state()),
                Cell::Number(schedule::due_at(record, now, now).map(u64::from)),
                now.into(),
                1_u64.into(),
                Cell::Text(to_document(record)?),
            ]);
            let event = AuditEvent::Commit { authority: authorised.authority().clone() };
            let entry = to_document(&AuditEntry::about(record, event, now.timestamp()))?;
            entries.push([text(account), text(&wallet), text(app), Cell::Text(entry)]);
        }
        let build = Cell::Text(to_document(authorised.build())?);
        let joins = caller.turn.is_some()
            || records.iter().any(|record| record.is_sent_by_us() || !record.is_for_key_holder());
        let announced = if subscriptions.is_empty() { &[] } else { records };
        Ok(Self {
            authorised: authorised.clone(),
            caller: caller.clone(),
            now,
            simulation: simulation_row(authorised.build(), String::new())?,
            commit: [
                text(digest),
                text(account),
                text(&caller.token),
                build,
                (now.timestamp()).into(),
            ],
            key: key.row(now.timestamp()),
            actions,
            entries,
            joining: if joins { records.to_vec() } else { vec![] },
            subscriptions: Arc::clone(subscriptions),
            announced: announced.iter().map(ActionRecord::action).collect(),
        })
    }
}

impl Job for Pending {
    type Answer = Result<Recording>;

    async fn run_all(link: &mut Link, commits: &[Self]) -> Result<Vec<Self::Answer>> {
        if commits.iter().all(|commit| commit.joining.is_empty()) {
            let (mut transaction, _) = dialect::begin(&link.pool, Lock::Global).await?;
            if write(&mut transaction, commits).await == Ok(Recording::Recorded) {
                transaction.commit().await.map_err(unavailable)?;
                return Ok(vec![Ok(Recording::Recorded); commits.len()]);
            }
        }
        let (mut transaction, _) = dialect::begin(&link.pool, Lock::Global).await?;
        let mut answers = vec![];
        for commit in commits {
            write_alone(&mut transaction, commit, &mut answers).await?;
        }
        transaction.commit().await.map_err(unavailable)?;
        Ok(answers)
    }
}

/// The savepoint is plain SQL so that it fails, and the whole batch with it, when an error has ended the
/// transaction. sqlx's own would pass over that, and the commits before it would be acknowledged though lost.
async fn write_alone(
    connection: &mut AnyConnection,
    commit: &Pending,
    answers: &mut Vec<Result<Recording>>,
) -> Result<()> {
    connection.execute("SAVEPOINT alone").await.map_err(unavailable)?;
    let written = write(connection, std::slice::from_ref(commit)).await;
    let end = match written {
        Ok(Recording::Recorded) => "RELEASE SAVEPOINT alone",
        _ => "ROLLBACK TO SAVEPOINT alone; RELEASE SAVEPOINT alone",
    };
    answers.push(written);
    connection.execute(end).await.map(drop).map_err(unavailable)
}

/// Unless they are recorded, what this wrote must be rolled back. No commit may bear on another.
async fn write(connection: &mut AnyConnection, commits: &[Pending]) -> Result<Recording> {
    let simulations = commits.iter().map(|pending| &pending.simulation).collect();
    if !rows::insert(connection, INSERT_SIMULATIONS, simulations).await? {
        for Pending { simulation, .. } in commits {
            require_unrefused(connection, simulation).await?;
        }
        return Ok(Recording::Preceded);
    }
    let (mut policies, restored_at) = (BTreeMap::new(), restored::time(connection).await?);
    for Pending { authorised, caller, now, .. } in commits {
        restored::require_later(restored_at, authorised.build().plan.expires_at)?;
        if let Some(claim) = &caller.turn {
            turns::hold(connection, claim).await?;
        }
        let (plan, now) = (&authorised.build().plan, now.timestamp());
        // Under the wallet's lock, so that two commits cannot both take the last of a budget.
        let policy = match policies.entry((&plan.owner, plan.wallet)) {
            Entry::Occupied(held) => held.into_mut(),
            Entry::Vacant(free) => {
                free.insert(policy::hold(connection, &plan.owner, plan.wallet, now).await?)
            }
        };
        if policy.decide(plan, authorised.fresh(), caller, now)? != *authorised.authority() {
            return Ok(Recording::PolicyChanged);
        }
    }
    // A commit that was under way would otherwise outlive its token's revocation.
    for token in BTreeSet::from_iter(commits.iter().map(|commit| &commit.caller.token)) {
        tokens::require_live(connection, token).await?;
    }
    let builds = commits.iter().map(|pending| &pending.commit).collect();
    let used_keys = commits.iter().map(|pending| &pending.key).collect();
    let actions = commits.iter().flat_map(|pending| &pending.actions).collect();
    let entries = commits.iter().flat_map(|pending| &pending.entries).collect();
    let are_new = rows::insert(connection, INSERT_COMMITS, builds).await?
        && rows::insert(connection, keys::INSERT, used_keys).await?
        && rows::insert(connection, INSERT_ACTIONS, actions).await?
        && rows::insert(connection, INSERT_ENTRIES, entries).await?;
    if !are_new {
        return Ok(Recording::Preceded);
    }
    for Pending { joining, subscriptions, announced, caller, now, .. } in commits {
        for action in announced {
            outbox::append(connection, subscriptions, &caller.account, action, *now).await?;
        }
        for record in joining {
            queue::check_room(connection, record).await?;
            queue::update(connection, record).await?;
            if let Some(claim) = &caller.turn {
                conversation_actions::join(connection, &claim.turn, record.id(), *now).await?;
            }
            policy::write_charges(connection, record, now.timestamp()).await?;
        }
    }
    Ok(Recording::Recorded)
}

async fn require_unrefused(connection: &mut AnyConnection, simulation: &[Cell; 3]) -> Result<()> {
    let select = "SELECT refusal FROM (VALUES ?) AS asked CROSS JOIN simulations
        WHERE expires_at = column1 AND id = column2 AND refusal <> column3";
    let row = rows::statement(select, &[simulation]).fetch_optional(connection).await;
    let Some(row) = row.map_err(unavailable)? else { return Ok(()) };
    let (code, cause, details): (Code, String, Option<Value>) = document(&row, "refusal")?;
    let message = format!(
        "build: this simulation was refused, and that is final; simulate the Build again and commit \
         the result. The refusal was: {cause}"
    );
    Err(Error { code, message, details })
}
