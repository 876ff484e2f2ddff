//! A wallet's policy as it stands.

use lockgate_core::{
    Address, Digest, Result, Timestamp,
    policy::{Charged, Grant, Policy},
};
use sqlx::{AnyConnection, any::AnyRow};

use crate::{
    Store, StoredAction, Wallet,
    batch::{Job, Link},
    column, document, ledgers,
    rows::{self, text},
    wallets,
};

#[derive(Clone)]
pub(crate) struct Asked {
    pub account: String,
    pub wallet: Address,
    /// The Build of which a part is to be signed.
    pub build: Option<Digest>,
    pub now: Timestamp,
}

impl Asked {
    pub fn of(account: &str, wallet: Address, now: Timestamp) -> Self {
        Self { account: account.to_owned(), wallet, build: None, now }
    }

    pub fn for_action(stored: &StoredAction, now: Timestamp) -> Self {
        let build = Some(stored.record.digest().clone());
        Self { build, ..Self::of(&stored.account, stored.record.wallet(), now) }
    }

    /// Under the wallet's lock, the policy then cannot change until the transaction ends.
    pub async fn read(self, connection: &mut AnyConnection) -> Result<Policy> {
        Ok(read_all(connection, &[self]).await?.pop().unwrap_or_default())
    }
}

impl Job for Asked {
    type Answer = Policy;

    async fn run_all(link: &mut Link, asked: &[Self]) -> Result<Vec<Policy>> {
        read_all(link.connection().await?, asked).await
    }
}

impl Store {
    /// For a first answer. Whatever is decided from it is decided again in the transaction that records it.
    pub async fn policy(&self, account: &str, wallet: Address, now: Timestamp) -> Result<Policy> {
        self.policies.run(Asked::of(account, wallet, now)).await
    }

    /// The same, with the charges of the Action's Build.
    pub async fn policy_of(&self, stored: &StoredAction, now: Timestamp) -> Result<Policy> {
        self.policies.run(Asked::for_action(stored, now)).await
    }
}

pub(crate) const POLICIES: &str = "SELECT column1, wallets.*, chains, grants.id, terms, ledger
    FROM (VALUES ?) AS asked CROSS JOIN wallets
    LEFT JOIN wallet_chains ON wallet_chains.account = wallets.account AND wallet_chains.address = wallets.address
    LEFT JOIN grants ON grants.account = wallets.account AND grants.wallet = wallets.address AND revoked_at IS NULL
    LEFT JOIN ledgers ON grant_id = grants.id
    WHERE wallets.account = column2 AND wallets.address = column3 ORDER BY grants.sequence";

/// One for each that is asked. However many charges there are, it reads a few rows for each grant.
pub(crate) async fn read_all(
    connection: &mut AnyConnection,
    asked: &[Asked],
) -> Result<Vec<Policy>> {
    let question =
        |(place, one): (u64, &Asked)| [place.into(), text(&one.account), text(one.wallet)];
    let found =
        rows::look_up(connection, POLICIES, (0..).zip(asked).map(question).collect()).await?;
    let mut policies = found.iter().map(|rows| policy(rows)).collect::<Result<Vec<_>>>()?;
    let grants = policies
        .iter_mut()
        .zip(asked)
        .flat_map(|(policy, asked)| policy.grants.iter_mut().map(move |grant| (grant, asked)));
    let grants = grants.collect();
    ledgers::complete(connection, grants).await?;
    Ok(policies)
}

fn policy(rows: &[AnyRow]) -> Result<Policy> {
    let Some(first) = rows.first() else { return Ok(Policy::default()) };
    let (Wallet { mode, chains, approvals, .. }, mut grants) = (wallets::read(first)?, vec![]);
    for row in rows {
        if let Some(id) = column::<Option<String>>(row, "id")? {
            let charged = Charged { ledger: ledgers::read(row)?, ..Charged::default() };
            grants.push(Grant { id: id.into(), terms: document(row, "terms")?, charged });
        }
    }
    Ok(Policy { mode: Some(mode), chains, approvals, grants })
}
