//! Recording a commit: the Build, its key and its Actions, together or not at all.
//!
//! Commits that wait at the same time share one transaction, and so one sync of the disk. None is answered
//! before that sync, and each is still refused alone.

use std::{
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    sync::Arc,
};

use lockgate_core::{
    Caller, Code, Result, Timestamp,
    action::{Action, ActionRecord},
    build::Build,
    policy::Authority,
    stages::Authorised,
};
use sqlx::{AnyConnection, Executor};

use crate::{
    AuditEntry, AuditEvent, IdempotencyKey, Millis, Store, Subscription,
    batch::{Job, Link},
    conversation_actions, dialect, document, keys, outbox, policy, queue, refusals, restored,
    rows::{self, Cell, text},
    schedule, to_document, tokens, turns, unavailable,
};

pub struct NewCommit<'a> {
    pub authorised: &'a Authorised,
    pub caller: &'a Caller,
    pub key: &'a IdempotencyKey,
    pub actions: &'a [ActionRecord],
}

impl Store {
    /// Returns `false`, having written nothing, if the Build or the key was recorded first, or if the policy
    /// now gives another answer than the one that authorised the Build.
    pub async fn record_commit(&self, commit: NewCommit<'_>, now: Millis) -> Result<bool> {
        self.record_commit_begun(commit, now, now).await
    }

    /// For a commit whose checks `began` earlier. It fails if a [refusal](Self::record_refusal) has come since.
    pub async fn record_commit_begun(
        &self,
        commit: NewCommit<'_>,
        began: Millis,
        now: Millis,
    ) -> Result<bool> {
        self.commits.run(Pending::new(commit, &self.subscriptions, began, now)?).await?
    }

    /// For a Build that has no Actions: refuses it if it ran, or may have run, all the same.
    pub async fn check_unforgotten(
        &self,
        account: &str,
        digest: &str,
        expires_at: Timestamp,
    ) -> Result<()> {
        let mut connection = self.readers.acquire().await.map_err(unavailable)?;
        let pruned = sqlx::query(
            "SELECT token FROM commits WHERE digest = $1 AND account = $2 AND build = ''",
        );
        let pruned = pruned.bind(digest).bind(account).fetch_optional(&mut *connection).await;
        if pruned.map_err(unavailable)?.is_some() {
            let cause = "it was committed so long ago that its Actions are no longer kept; do not pay again";
            return Err(Code::IdempotencyConflict.at("build", cause));
        }
        restored::require_later(restored::time(&mut connection).await?, expires_at)
    }

    /// The Build, as it was reviewed, that an Action came from.
    pub async fn committed_build(&self, digest: &str) -> Result<Build> {
        let select = sqlx::query("SELECT build FROM commits WHERE digest = $1").bind(digest);
        document(&select.fetch_one(&self.readers).await.map_err(unavailable)?, "build")
    }
}

const INSERT_COMMITS: &str = "INSERT INTO commits (digest, account, token, build, committed_at)
    VALUES ? ON CONFLICT DO NOTHING";
const INSERT_ACTIONS: &str = "INSERT INTO actions
    (id, account, wallet, app, digest, position, state, due_at, changed_at, version, document) VALUES ?";
const INSERT_ENTRIES: &str = "INSERT INTO audit (account, wallet, app, entry) VALUES ?";

/// A commit with its rows made beforehand, so that the write lock is not held for that.
pub(crate) struct Pending {
    authorised: Authorised,
    caller: Caller,
    began: Millis,
    now: Millis,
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
    fn new(
        new: NewCommit<'_>,
        subscriptions: &Arc<[Subscription]>,
        began: Millis,
        now: Millis,
    ) -> Result<Self> {
        let NewCommit { authorised, caller, key, actions: records } = new;
        let Build { plan, digest, .. } = authorised.build();
        let (account, app) = (&plan.owner, &plan.origin.app);
        let wallet = plan.wallet.to_string();
        let (mut actions, mut entries) = (vec![], vec![]);
        for (position, record) in (0..).zip(records) {
            actions.push([
                text(&record.action.id),
                text(account),
                text(&wallet),
                text(app),
                text(digest),
                Cell::from(position),
                text(record.action.state),
                Cell::Number(schedule::due_at(record, now, now)),
                now.into(),
                1.into(),
                Cell::Text(to_document(record)?),
            ]);
            let event = AuditEvent::Commit { authority: authorised.authority().clone() };
            let entry = to_document(&AuditEntry::about(record, &record.token, event, now / 1000))?;
            entries.push([text(account), text(&wallet), text(app), Cell::Text(entry)]);
        }
        let build = Cell::Text(to_document(authorised.build())?);
        let joins = caller.turn.is_some()
            || records
                .iter()
                .any(|record| record.is_hosted || record.authority != Authority::KeyHolder);
        let announced = if subscriptions.is_empty() { &[] } else { records };
        Ok(Self {
            authorised: authorised.clone(),
            caller: caller.clone(),
            began,
            now,
            commit: [text(digest), text(account), text(&caller.token), build, (now / 1000).into()],
            key: key.row(now / 1000),
            actions,
            entries,
            joining: if joins { records.to_vec() } else { vec![] },
            subscriptions: Arc::clone(subscriptions),
            announced: announced.iter().map(|record| record.action.clone()).collect(),
        })
    }
}

impl Job for Pending {
    type Answer = Result<bool>;

    async fn run_all(link: &mut Link, commits: &[Self]) -> Result<Vec<Self::Answer>> {
        if commits.iter().all(|commit| commit.joining.is_empty()) {
            let mut transaction = dialect::begin(&link.pool).await?;
            if write(&mut transaction, commits).await == Ok(true) {
                transaction.commit().await.map_err(unavailable)?;
                return Ok(vec![Ok(true); commits.len()]);
            }
        }
        let mut transaction = dialect::begin(&link.pool).await?;
        let mut answers = vec![];
        for commit in commits {
            answers.push(write_alone(&mut transaction, commit).await?);
        }
        transaction.commit().await.map_err(unavailable)?;
        Ok(answers)
    }
}

/// The savepoint is plain SQL so that it fails, and the whole batch with it, when an error has ended the
/// transaction. sqlx's own would pass over that, and the commits before it would be acknowledged though lost.
async fn write_alone(connection: &mut AnyConnection, commit: &Pending) -> Result<Result<bool>> {
    connection.execute("SAVEPOINT alone").await.map_err(unavailable)?;
    let written = write(connection, std::slice::from_ref(commit)).await;
    let end = match written {
        Ok(true) => "RELEASE SAVEPOINT alone",
        _ => "ROLLBACK TO SAVEPOINT alone; RELEASE SAVEPOINT alone",
    };
    connection.execute(end).await.map_err(unavailable)?;
    Ok(written)
}

/// Unless this returns `true`, what it wrote must be rolled back. No commit may bear on another.
async fn write(connection: &mut AnyConnection, commits: &[Pending]) -> Result<bool> {
    let begun = commits.iter().map(|one| (one.authorised.build().digest.as_str(), one.began));
    refusals::require_none_since(connection, &Vec::from_iter(begun)).await?;
    let (mut policies, restored_at) = (BTreeMap::new(), restored::time(connection).await?);
    for Pending { authorised, caller, now, .. } in commits {
        restored::require_later(restored_at, authorised.build().plan.expires_at)?;
        if let Some(claim) = &caller.turn {
            turns::hold(connection, claim).await?;
        }
        let (plan, now) = (&authorised.build().plan, now / 1000);
        // Under the wallet's lock, so that two commits cannot both take the last of a budget.
        let policy = match policies.entry((&plan.owner, plan.wallet)) {
            Entry::Occupied(held) => held.into_mut(),
            Entry::Vacant(free) => {
                free.insert(policy::hold(connection, &plan.owner, plan.wallet, now).await?)
            }
        };
        if policy.decide(plan, authorised.fresh(), caller, now)? != *authorised.authority() {
            return Ok(false);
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
        return Ok(false);
    }
    for Pending { joining, subscriptions, announced, caller, now, .. } in commits {
        for action in announced {
            outbox::append(connection, subscriptions, &caller.account, action, *now).await?;
        }
        for record in joining {
            queue::check_room(connection, record).await?;
            queue::update(connection, record).await?;
            if let Some(claim) = &caller.turn {
                conversation_actions::join(connection, &claim.turn, &record.action.id, *now)
                    .await?;
            }
            policy::write_charges(connection, record, now / 1000).await?;
        }
    }
    Ok(true)
}
