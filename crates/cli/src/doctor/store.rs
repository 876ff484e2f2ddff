//! The database.

use std::collections::BTreeSet;

use lockgate_core::{Address, Clock, Millis, Result, policy::Mode};
use lockgate_store::{Store, Wallet};

use super::Report;
use crate::{
    attestation::{self, Keys},
    config::Settings,
    webhooks,
};

/// Replicas take the database's time, but a simulated EVM block takes this machine's.
const SKEW_MILLIS: u64 = 1000;

/// Returns the `auto` wallets, where the store can tell.
pub async fn check(report: &mut Report, settings: &Settings) -> Option<BTreeSet<Address>> {
    let url = settings.database.as_deref();
    let file = url.unwrap_or("sqlite:lockgate.db").strip_prefix("sqlite:");
    let file = file.map(|path| settings.data_dir.join(path.trim_start_matches("//")));
    if file.is_some_and(|file| !file.exists()) {
        report.ok("database", "it does not exist yet, so the first start will begin an empty one");
        if let Some(table) = &settings.attestation {
            let tried = async { attestation::try_out(&table.open().await?).await };
            report_keys(report, tried.await.map(|()| false));
        }
        check_webhooks(report, settings, None).await;
        return Some(BTreeSet::new());
    }
    let examined = async {
        if Store::needs_migration(&settings.data_dir, url).await? {
            let message = "an earlier release wrote it, so it was left unread";
            let fix = "back it up as docs/production.md says; the first start will migrate it";
            report.warning("database", message, fix);
            check_webhooks(report, settings, None).await;
            return Ok(None);
        }
        let store = Store::open(&settings.data_dir, url, Clock::system()).await?;
        let wallets = examine(report, &store).await;
        check_keys(report, settings, &store).await;
        check_webhooks(report, settings, Some(&store)).await;
        store.close().await;
        wallets.map(Some)
    };
    let fix = "do as that says, or check `database` and that the server's user can reach and write it; \
               restore a backup if it is damaged";
    examined.await.map_err(|error| report.fault("database", error, fix)).ok().flatten()
}

async fn check_keys(report: &mut Report, settings: &Settings, store: &Store) {
    // A file that cannot be read has been reported.
    if store.is_shared() || attestation::read_file(&settings.data_dir).is_ok() {
        report_keys(report, async { Keys::of(store, settings).await?.check().await }.await);
    }
}

fn report_keys(report: &mut Report, are_exposed: anyhow::Result<bool>) {
    match are_exposed {
        Ok(false) => {}
        Ok(true) => {
            let fix = "once every replica runs this release, run `lockgate key rotate`, and retire the earlier keys";
            report.warning(
                "attestation keys",
                "whoever reads the database can forge evidence with them",
                fix,
            );
        }
        Err(error) => report.fault("attestation keys", error, "see docs/production.md"),
    }
}

/// Nothing is posted to them.
async fn check_webhooks(report: &mut Report, settings: &Settings, store: Option<&Store>) {
    let tables = &settings.webhook;
    let checked = async {
        webhooks::subscriptions(tables)?;
        webhooks::receivers(tables, store).await.map(drop)
    };
    match checked.await {
        Ok(()) if tables.is_empty() => {}
        Ok(()) => report.ok("webhooks", "each has its URL and its secret"),
        Err(error) => {
            report.fault("webhooks", error, "mend that table; see docs/pay-from-an-app.md")
        }
    }
}

async fn examine(report: &mut Report, store: &Store) -> Result<BTreeSet<Address>> {
    store.ready().await?;
    let asked = Clock::system().millis();
    let diagnosis = store.diagnose().await?;
    let answered = Clock::system().millis();
    report.ok("database", format!("{} answers", diagnosis.engine));
    for fault in &diagnosis.faults {
        let (risk, fix) = fault.split_once("; ").unwrap_or((fault, "see docs/production.md"));
        report.fault("database", risk, fix);
    }
    let skew = |theirs: Millis| asked.since(theirs).max(theirs.since(answered)).as_millis() as u64;
    if let Some(skew) = diagnosis.clock.map(skew).filter(|skew| *skew > SKEW_MILLIS) {
        let message = format!("its clock and this machine's differ by {skew} ms");
        report.warning("database", message, "keep every machine's time with NTP");
    }
    if diagnosis.is_unverified {
        let message =
            "its server is on another host, and its `sslmode` lets anyone on the way pass for it";
        report.warning(
            "database",
            message,
            "remove `sslmode`, and give its authority as `sslrootcert`",
        );
    }
    let mut auto = BTreeSet::new();
    for account in store.accounts().await? {
        for wallet in store.wallets(&account.id).await? {
            check_approvers(report, store, &account.id, &wallet).await?;
            auto.extend((wallet.mode == Mode::Auto).then_some(wallet.address));
        }
    }
    Ok(auto)
}

async fn check_approvers(
    report: &mut Report,
    store: &Store,
    account: &str,
    &Wallet { address, approvals, .. }: &Wallet,
) -> Result<()> {
    // A sign-in link stands for the one person.
    if approvals.is_one() {
        return Ok(());
    }
    let able = store.approvers(account, address, Clock::system().now()).await?.len();
    if able < approvals.people() {
        report.warning(
            &format!("wallet {address}"),
            format!("it needs {approvals} people, and only {able} can approve"),
            "make a token for each missing person, or lower the number with `lockgate wallet link --approvals`",
        );
    }
    Ok(())
}
