//! The two writes that let funds move: a commit, and a signature. Each asks the wallet's policy under the wallet's lock.
//!
//! - A Build is committed once, since its digest is a primary key.
//! - A simulation is committed or refused, never both, since the two compete for another primary key.
//! - A reference goes to one Build at a time, since it is read and taken under one lock for the whole account.
//! - Of two signatures for one leg only one is recorded, since each needs the Action's version to be what was read.
//! - No two open Actions hold one place in a wallet's order, since that too is a primary key.
//!
//! Commits that wait at the same time share one transaction, and so one sync of the disk. None is answered
//! before that sync, and each is still refused alone.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

use lockgate_core::{
    AccountId, Caller, Code, Digest, Millis, Result, Timestamp,
    action::{ActionRecord, Repeat, Repeats},
    build::Build,
    clearance::Unrecorded,
    policy::{Authority, Policy},
    stages::Authorised,
};
use serde::de::DeserializeOwned;
use sqlx::{AnyConnection, Executor};

use crate::{
    Admission, AuditEntry, AuditEvent, IdempotencyKey, Lock, Store, StoredAction, Subscription,
    audit,
    batch::{Job, Link},
    changes, conversation_actions, dialect, document, keys, ledgers, outbox,
    policy::{self, Asked},
    queue::{self, Lengths},
    references::Uses,
    refusals,
    repeats::Recent,
    restored,
    rows::{Cell, text},
    schedule, to_document, tokens, turns, unavailable, withdrawals,
    writes::{Statement, Writes},
};

pub struct NewCommit<'a> {
    pub authorised: &'a Authorised,
    pub caller: &'a Caller,
    pub key: &'a IdempotencyKey,
    pub actions: Vec<ActionRecord>,
    pub repeats: Repeats,
    /// If our signer is to sign the first of them.
    pub admission: Option<Admission>,
}

/// Only the first of these has written anything.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recording {
    /// `is_behind` says that its first Action must wait its turn.
    Recorded { is_behind: bool },
    /// The Build or the key was recorded first.
    Preceded,
    /// The policy now gives another authority than the one that the Build came with.
    PolicyChanged,
}

impl Store {
    /// Fails if this simulation of the Build has been [refused](Self::record_refusal).
    pub async fn record_commit(&self, commit: NewCommit<'_>, now: Millis) -> Result<Recording> {
        let wallet = commit.authorised.build().plan.wallet;
        let line = BuildHasherDefault::<DefaultHasher>::new().hash_one(wallet) as usize;
        let pending = Pending::new(commit, &self.subscriptions, now)?;
        self.commits[line % self.commits.len()].run(pending).await?
    }

    /// Stores what the signer gave. Until this has returned the Action, nobody may see or send those bytes.
    ///
    /// Returns `None`, having written nothing, if the Action has changed or another has taken the place.
    pub async fn record_signature(
        &self,
        stored: &StoredAction,
        signed: Unrecorded,
    ) -> Result<Option<StoredAction>> {
        let (is_cancellation, change) = (signed.is_cancellation(), signed.into_change());
        self.change_action(stored, async |connection| {
            // A revocation, a lock or an expiry that came while the signer was at work wins.
            self.clock.follow(connection).await?;
            let now = self.clock().millis();
            let policy = Asked::for_action(stored, now.timestamp()).read(connection).await?;
            if is_cancellation {
                policy.confirm_cancellation(change.record.wallet())?;
            } else {
                withdrawals::require_none(connection, stored.record.id()).await?;
                policy.confirm(&change.record, now.timestamp())?;
            }
            changes::swap(connection, &self.subscriptions, stored, change, now).await
        })
        .await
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

const INSERT_COMMITS: Statement = Statement::Each(
    "INSERT INTO commits (digest, account, token, build, committed_at) VALUES ? ON CONFLICT DO NOTHING",
);
const INSERT_ACTIONS: Statement = Statement::Each(
    "INSERT INTO actions (id, account, wallet, app, digest, position, state, changed_at, version, chain, record, due_at)
     VALUES ? ON CONFLICT DO NOTHING",
);

/// A commit with its rows made beforehand, so that no lock is held for that.
pub(crate) struct Pending {
    authorised: Authorised,
    caller: Caller,
    now: Millis,
    repeats: Repeats,
    admission: Option<Admission>,
    subscriptions: Arc<[Subscription]>,
    simulation: [Cell; 3],
    commit: [Cell; 5],
    key: [Cell; 5],
    actions: Vec<NewAction>,
}

#[derive(Clone)]
struct NewAction {
    record: ActionRecord,
    /// Without its due time, which hangs on its place in line.
    row: [Cell; 11],
    entry: [Cell; 4],
}

impl NewAction {
    fn repeating(&self, repeat: Repeat) -> Result<Self> {
        let mut marked = Self { record: self.record.clone().repeating(repeat), ..self.clone() };
        let [.., document] = &mut marked.row;
        *document = Cell::Text(to_document(&marked.record)?);
        Ok(marked)
    }
}

/// What a transaction's commits are judged by, apart from their policies. Each sees what those before it took.
struct Taken {
    lines: Lengths,
    references: Uses,
    recent: Recent,
}

impl Taken {
    async fn read(
        connection: &mut AnyConnection,
        commits: &[Pending],
        now: Timestamp,
    ) -> Result<Self> {
        let (mut named, mut records) = (vec![], vec![]);
        for commit in commits {
            let plan = &commit.authorised.build().plan;
            named.push((&plan.owner, &plan.references));
            records.extend(commit.records().map(|record| (plan.owner.as_str(), record)));
        }
        Ok(Self {
            lines: Lengths::read(connection, records.iter().map(|(_, record)| *record).collect())
                .await?,
            references: Uses::read(connection, named).await?,
            recent: Recent::read(connection, &records, now).await?,
        })
    }
}

impl Pending {
    fn new(new: NewCommit<'_>, subscriptions: &Arc<[Subscription]>, now: Millis) -> Result<Self> {
        let NewCommit { authorised, caller, key, actions, repeats, admission } = new;
        let Build { plan, digest, .. } = authorised.build();
        let (account, app) = (&plan.owner, &plan.origin.app);
        let action = |(position, record): (u64, ActionRecord)| {
            let row = [
                text(record.id()),
                text(account),
                text(plan.wallet),
                text(app),
                text(digest),
                position.into(),
                text(record.state()),
                now.into(),
                1_u64.into(),
                text(record.chain().name()),
                Cell::Text(to_document(&record)?),
            ];
            let event = AuditEvent::Commit { authority: authorised.authority().clone() };
            let entry =
                AuditEntry::about(&record, event, now.timestamp()).row(account, Some(app))?;
            Ok(NewAction { record, row, entry })
        };
        let build = Cell::Text(to_document(authorised.build())?);
        Ok(Self {
            authorised: authorised.clone(),
            caller: caller.clone(),
            now,
            repeats,
            admission,
            subscriptions: Arc::clone(subscriptions),
            simulation: refusals::simulation_row(authorised.build(), String::new())?,
            commit: [
                text(digest),
                text(account),
                text(&caller.token),
                build,
                now.timestamp().into(),
            ],
            key: key.row(now.timestamp()),
            actions: (0..).zip(actions).map(action).collect::<Result<_>>()?,
        })
    }

    fn records(&self) -> impl Iterator<Item = &ActionRecord> {
        self.actions.iter().map(|action| &action.record)
    }

    fn locks(&self) -> [Lock<'_>; 3] {
        let plan = &self.authorised.build().plan;
        let conversation =
            self.caller.turn.as_ref().map_or(Lock::Rows, |_| Lock::Account(&plan.owner));
        let references =
            if plan.references.is_empty() { Lock::Rows } else { Lock::References(&plan.owner) };
        [Lock::Wallet(&plan.owner, plan.wallet), conversation, references]
    }

    /// Its Actions, each saying what it repeats. Refuses if it would pay twice what must be paid once.
    fn unless_paid(&self, taken: &Taken) -> Result<Vec<Cow<'_, NewAction>>> {
        let Build { plan, digest, .. } = self.authorised.build();
        taken.references.require_free(&self.caller, &plan.references, Some(digest))?;
        let repeats = taken.recent.repeats(&plan.owner, self.records());
        let marked = self.actions.iter().zip(repeats).map(|(action, repeat)| match repeat {
            None => Ok(Cow::Borrowed(action)),
            Some(repeat) if self.repeats == Repeats::Refuse && !repeat.has_reference => {
                Err(repeat.refusal())
            }
            Some(repeat) => action.repeating(repeat).map(Cow::Owned),
        });
        marked.collect()
    }

    /// Takes its references, its part of a budget and its places in line, so that the next commit sees them gone.
    /// Adds its rows, and returns its Actions as they are written.
    fn decide(
        &self,
        policy: &mut Policy,
        taken: &mut Taken,
        rows: &mut Rows,
    ) -> Result<(Recording, Vec<Cow<'_, NewAction>>)> {
        let (authorised, now) = (&self.authorised, self.now.timestamp());
        let (plan, actions) = (&authorised.build().plan, self.unless_paid(taken)?);
        let authority = policy.decide(plan, authorised.fresh(), &self.caller, now)?;
        if authority != *authorised.authority() {
            return Ok((Recording::PolicyChanged, vec![]));
        }
        let mut longer = taken.lines.clone();
        let are_behind = self.records().map(|record| longer.admit(record, self.admission, now));
        let are_behind = are_behind.collect::<Result<Vec<_>>>()?;
        taken.lines = longer;
        let recorded = Recording::Recorded { is_behind: are_behind.first() == Some(&true) };

        rows.first.add(refusals::USE_SIMULATION, self.simulation.clone());
        rows.first.add(INSERT_COMMITS, self.commit.clone());
        rows.first.add(keys::INSERT, self.key.clone());
        let is_charged =
            |id: &_| matches!(&authority, Authority::Grant { id: charged } if charged == id);
        let mut grant = policy.grants.iter_mut().find(|grant| is_charged(&grant.id));
        for (action, is_behind) in actions.iter().zip(are_behind) {
            let NewAction { record, row, entry } = &**action;
            // One that is behind others is woken by its turn.
            let due_at = match is_behind {
                true => Some(record.expires_at().millis()),
                false => schedule::due_at(record, self.now, self.now),
            };
            rows.first
                .add(INSERT_ACTIONS, [&row[..], &[Cell::Number(due_at.map(u64::from))]].concat());
            rows.second.add(audit::APPEND, entry.clone());
            queue::update(&mut rows.second, None, record);
            taken.references.take(&mut rows.second, plan, record);
            taken.recent.add(&mut rows.second, &plan.owner, record, now);
            if let Some(grant) = &mut grant {
                ledgers::reserve(&mut rows.second, (&grant.id, &mut grant.charged.ledger), record)?;
            }
        }
        Ok((recorded, actions))
    }
}

/// The second need the first to be there.
#[derive(Default)]
struct Rows {
    first: Writes,
    second: Writes,
}

type Answers = Vec<Result<Recording>>;

impl Job for Pending {
    type Answer = Result<Recording>;

    async fn run_all(link: &mut Link, commits: &[Self]) -> Result<Answers> {
        let locks = Vec::from_iter(commits.iter().flat_map(Self::locks));
        let mut transaction = dialect::begin(&link.pool, &locks).await?;
        if let Ok(Some(answers)) = write(&mut transaction, commits).await {
            transaction.commit().await.map_err(unavailable)?;
            return Ok(answers);
        }
        // One of them cannot go in, and which is found out by trying each alone.
        drop(transaction);
        let (mut transaction, mut answers) = (dialect::begin(&link.pool, &locks).await?, vec![]);
        for commit in commits {
            answers.push(write_alone(&mut transaction, commit).await?);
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
) -> Result<<Pending as Job>::Answer> {
    connection.execute("SAVEPOINT alone").await.map_err(unavailable)?;
    let written = write(connection, std::slice::from_ref(commit)).await;
    let written = written.map(|answers| answers.and_then(|mut answers| answers.pop()));
    let end = match written {
        Ok(Some(_)) => "RELEASE SAVEPOINT alone",
        _ => "ROLLBACK TO SAVEPOINT alone; RELEASE SAVEPOINT alone",
    };
    connection.execute(end).await.map_err(unavailable)?;
    Ok(match written {
        Ok(Some(answer)) => answer,
        Ok(None) => refusals::require_none(connection, &commit.simulation)
            .await
            .and(Ok(Recording::Preceded)),
        Err(error) => Err(error),
    })
}

/// Decides each commit, and writes those that pass. After `None`, which means that someone else was first with a
/// simulation, a Build or a key, or after an error, what this wrote must be rolled back.
async fn write(connection: &mut AnyConnection, commits: &[Pending]) -> Result<Option<Answers>> {
    let wallet_of = |commit: &Pending| {
        let plan = &commit.authorised.build().plan;
        (plan.owner.to_string(), plan.wallet)
    };
    let (wallets, now) = (
        BTreeSet::from_iter(commits.iter().map(wallet_of)),
        commits.iter().map(|commit| commit.now).min(),
    );
    let now = now.unwrap_or_default().timestamp();
    let asked =
        Vec::from_iter(wallets.iter().map(|(account, wallet)| Asked::of(account, *wallet, now)));
    let policies = policy::read_all(connection, &asked).await?;
    let mut policies = BTreeMap::from_iter(wallets.into_iter().zip(policies));
    let mut taken = Taken::read(connection, commits, now).await?;
    // A commit that was under way would otherwise outlive its token's revocation.
    let live =
        tokens::live(connection, commits.iter().map(|commit| &commit.caller.token).collect())
            .await?;
    let restored_at = restored::time(connection).await?;

    let (mut rows, mut answers, mut charged) = (Rows::default(), vec![], BTreeSet::new());
    let mut recorded = vec![];
    for commit in commits {
        if let Some(claim) = &commit.caller.turn {
            turns::hold(connection, claim).await?;
        }
        let policy = policies.entry(wallet_of(commit)).or_default();
        let answer =
            restored::require_later(restored_at, commit.authorised.build().plan.expires_at)
                .and_then(|()| live.require(&commit.caller.token))
                .and_then(|()| commit.decide(policy, &mut taken, &mut rows));
        let answer = answer.map(|(recording, actions)| {
            recorded.extend(actions.into_iter().map(|action| (commit, action)));
            recording
        });
        if let (Ok(Recording::Recorded { .. }), Authority::Grant { id }) =
            (&answer, commit.authorised.authority())
        {
            charged.insert(id);
        }
        answers.push(answer);
    }
    for grant in policies.values().flat_map(|policy| &policy.grants) {
        if charged.contains(&grant.id) {
            ledgers::put(&mut rows.second, &grant.id, &grant.charged.ledger)?;
        }
    }
    for (Pending { subscriptions, caller, now, .. }, new) in &recorded {
        if !subscriptions.is_empty() {
            let about = (caller.account.as_str(), &new.record.action());
            outbox::append(connection, &mut rows.second, subscriptions, about, *now).await?;
        }
    }

    rows.first.sort(refusals::USE_SIMULATION);
    rows.first.sort(keys::INSERT);
    if rows.first.send(connection).await?.is_none() || rows.second.send(connection).await?.is_none()
    {
        return Ok(None);
    }
    for (Pending { caller, now, .. }, new) in recorded {
        if let Some(claim) = &caller.turn {
            conversation_actions::join(connection, &claim.turn, new.record.id(), *now).await?;
        }
    }
    Ok(Some(answers))
}
