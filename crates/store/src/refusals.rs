//! Refusals, which change nothing else. A flood of them shares a few transactions.

use std::sync::Arc;

use lockgate_core::{Code, Error, Result, Timestamp, attest, build::Build, limits};
use serde_json::Value;
use sqlx::AnyConnection;

use crate::{
    AuditEntry, Lock, Store, Subscription, audit,
    batch::{Job, Link},
    bigint, dialect, document, notices,
    rows::{self, Cell},
    to_document, unavailable,
    writes::{Statement, Writes},
};

const SIMULATIONS: &str =
    "INSERT INTO simulations (expires_at, id, refusal) VALUES ? ON CONFLICT DO NOTHING";
const REFUSE: Statement = Statement::Any(SIMULATIONS);
pub(crate) const USE_SIMULATION: Statement = Statement::Each(SIMULATIONS);

pub(crate) enum Refusal {
    OfSimulation([Cell; 3]),
    Logged {
        account: String,
        app: Option<String>,
        entry: Box<AuditEntry>,
        subscriptions: Arc<[Subscription]>,
    },
}

impl Job for Refusal {
    type Answer = ();

    async fn run_all(link: &mut Link, refusals: &[Self]) -> Result<Vec<()>> {
        let mut writes = Writes::default();
        let mut transaction = dialect::begin(&link.pool, &[Lock::Rows]).await?;
        for refusal in refusals {
            match refusal {
                Self::OfSimulation(row) => writes.add(REFUSE, row.clone()),
                Self::Logged { account, app, entry, subscriptions } => {
                    writes.add(audit::APPEND, entry.row(account, app.as_deref())?);
                    notices::append(&mut transaction, &mut writes, subscriptions, account, entry)
                        .await?;
                }
            }
        }
        writes.sort(REFUSE);
        writes.send(&mut transaction).await?;
        transaction.commit().await.map_err(unavailable)?;
        Ok(vec![(); refusals.len()])
    }
}

impl Store {
    /// From now on this simulation is never committed, unless it has been. So look for its Actions afterwards.
    pub async fn record_refusal(&self, build: &Build, refusal: &Error) -> Result<()> {
        let refusal = to_document(&(refusal.code, &refusal.message, &refusal.details))?;
        self.refusals.run(Refusal::OfSimulation(simulation_row(build, refusal)?)).await
    }

    /// `app` is that of the Build or the Action that was refused.
    pub async fn log_refusal(
        &self,
        account: &str,
        app: Option<&str>,
        entry: &AuditEntry,
    ) -> Result<()> {
        let (account, app) = (account.to_owned(), app.map(str::to_owned));
        let (entry, subscriptions) = (entry.clone().into(), Arc::clone(&self.subscriptions));
        self.refusals.run(Refusal::Logged { account, app, entry, subscriptions }).await
    }

    /// Forgets the simulations of Builds that expired a good while ago, and so cannot be committed anyway.
    pub async fn sweep_simulations(&self, now: Timestamp) -> Result<()> {
        let end = bigint(now - 2 * limits::BUILD_SECONDS);
        let any = sqlx::query("SELECT id FROM simulations WHERE expires_at < $1 LIMIT 1").bind(end);
        if any.fetch_optional(&self.readers).await.map_err(unavailable)?.is_some() {
            let sweep = sqlx::query("DELETE FROM simulations WHERE expires_at < $1");
            self.write(Lock::Chore("simulations"), sweep.bind(end)).await?;
        }
        Ok(())
    }
}

/// Each simulation has an attestation of its own. The refusal is empty for one that is committed.
pub(crate) fn simulation_row(build: &Build, refusal: String) -> Result<[Cell; 3]> {
    let id = attest::digest(&build.attestation)?;
    Ok([build.plan.expires_at.into(), Cell::Text(id), Cell::Text(refusal)])
}

pub(crate) async fn require_none(
    connection: &mut AnyConnection,
    simulation: &[Cell; 3],
) -> Result<()> {
    let select = "SELECT refusal FROM (VALUES ?) AS asked CROSS JOIN simulations
        WHERE expires_at = column1 AND id = column2 AND refusal <> column3";
    let row = rows::statement(select, std::slice::from_ref(simulation)).fetch_optional(connection);
    let Some(row) = row.await.map_err(unavailable)? else { return Ok(()) };
    let (code, cause, details): (Code, String, Option<Value>) = document(&row, "refusal")?;
    let message = format!(
        "build: this simulation was refused, and that is final; simulate the Build again and commit \
         the result. The refusal was: {cause}"
    );
    Err(Error { code, message, details })
}
