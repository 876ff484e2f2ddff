//! Which Build has each of an account's references. A commit reads and takes them under [`Lock::References`].
//!
//! [`Lock::References`]: crate::Lock::References

use std::collections::{BTreeMap, BTreeSet};

use lockgate_core::{
    AccountId, ActionId, Address, Caller, Digest, Result,
    action::{ActionRecord, Funds},
    build::Plan,
    reference::{Holder, Reference, References},
};
use sqlx::AnyConnection;

use crate::{
    Store, column,
    rows::{self, text},
    unavailable, word,
    writes::{Statement, Writes},
};

const PUT: Statement = Statement::Any(
    "INSERT INTO payment_references (account, name, action, digest, wallet, app, funds) VALUES ?
     ON CONFLICT (account, name, action) DO UPDATE SET funds = excluded.funds",
);

/// Every Action of the Builds that have not given the name back.
pub(crate) const HELD: &str = "SELECT column1, used.* FROM (VALUES ?) AS asked CROSS JOIN payment_references AS used
    WHERE used.account = column2 AND used.name = column3 AND used.digest IN (
        SELECT digest FROM payment_references WHERE account = column2 AND name = column3 AND funds <> 'not_moved')";

/// An Action that has a reference.
struct Use {
    action: ActionId,
    digest: Digest,
    wallet: Address,
    app: String,
    funds: Option<Funds>,
}

/// Who has some references, with what this transaction has added.
pub(crate) struct Uses(BTreeMap<(AccountId, Reference), Vec<Use>>);

impl Uses {
    pub async fn read<'a>(
        connection: &mut AnyConnection,
        asked: impl IntoIterator<Item = (&'a AccountId, &'a References)>,
    ) -> Result<Self> {
        let mut names = BTreeSet::new();
        for (account, references) in asked {
            names
                .extend(references.names().into_iter().map(|name| (account.clone(), name.clone())));
        }
        let asked = (0_u64..).zip(&names);
        let asked = asked.map(|(place, (account, name))| [place.into(), text(account), text(name)]);
        let (found, mut uses) = (rows::look_up(connection, HELD, asked.collect()).await?, vec![]);
        for rows in found {
            let read = rows.iter().map(|row| {
                let is_open = column::<String>(row, "funds")?.is_empty();
                Ok(Use {
                    action: word(row, "action")?,
                    digest: word(row, "digest")?,
                    wallet: word(row, "wallet")?,
                    app: column(row, "app")?,
                    funds: if is_open { None } else { Some(word(row, "funds")?) },
                })
            });
            uses.push(read.collect::<Result<_>>()?);
        }
        Ok(Self(names.into_iter().zip(uses).collect()))
    }

    /// Refuses if a Build other than `own` has one of the references.
    pub fn require_free(
        &self,
        caller: &Caller,
        references: &References,
        own: Option<&Digest>,
    ) -> Result<()> {
        for name in references.names() {
            let uses = self.0.get(&(caller.account.clone(), name.clone())).into_iter().flatten();
            let others = uses.filter(|one| Some(&one.digest) != own);
            let is_seen = |one: &&Use| caller.sees_wallet(one.wallet) && caller.sees_app(&one.app);
            let actions = others.clone().filter(is_seen).map(|one| one.action.clone()).collect();
            let funds = others.map(|one| one.funds).collect();
            Holder { reference: name.clone(), actions, funds }.require_free()?;
        }
        Ok(())
    }

    pub fn take(&mut self, writes: &mut Writes, plan: &Plan, record: &ActionRecord) {
        put(writes, (&plan.owner, &plan.origin.app), record);
        for name in record.references().names() {
            self.0.entry((plan.owner.clone(), name.clone())).or_default().push(Use {
                action: record.id().clone(),
                digest: record.digest().clone(),
                wallet: plan.wallet,
                app: plan.origin.app.clone(),
                funds: None,
            });
        }
    }
}

/// Notes how the record has ended, or that it has not.
pub(crate) fn put(writes: &mut Writes, (account, app): (&str, &str), record: &ActionRecord) {
    let funds = record.ended_with().map(|funds| funds.to_string()).unwrap_or_default();
    for name in record.references().names() {
        let (id, digest, wallet) =
            (text(record.id()), text(record.digest()), text(record.wallet()));
        writes.add(PUT, [text(account), text(name), id, digest, wallet, text(app), text(&funds)]);
    }
}

impl Store {
    /// An early answer, which spares a caller the rest. Only the commit's own transaction decides.
    pub async fn require_free_references(
        &self,
        caller: &Caller,
        references: &References,
        own: Option<&Digest>,
    ) -> Result<()> {
        if references.is_empty() {
            return Ok(());
        }
        let mut connection = self.readers.acquire().await.map_err(unavailable)?;
        let uses = Uses::read(&mut connection, [(&caller.account, references)]).await?;
        uses.require_free(caller, references, own)
    }
}
