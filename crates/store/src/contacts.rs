//! An account's address book. A name has one address, and an address one name.

use lockgate_core::{
    Code, Error, Result, Timestamp, limits,
    names::{Contact, Name},
    text,
};
use sqlx::{AnyConnection, any::AnyRow};

use crate::{Actor, AuditEvent, Lock, Store, accounts, unavailable, word};

fn read(row: &AnyRow) -> Result<Contact> {
    Ok(Contact { name: word(row, "name")?, address: word(row, "address")? })
}

async fn all(connection: &mut AnyConnection, account: &str) -> Result<Vec<Contact>> {
    let select = sqlx::query("SELECT name, address FROM contacts WHERE account = $1 ORDER BY key");
    select
        .bind(account)
        .fetch_all(connection)
        .await
        .map_err(unavailable)?
        .iter()
        .map(read)
        .collect()
}

impl Store {
    /// In the order of their names.
    pub async fn contacts(&self, account: &str) -> Result<Vec<Contact>> {
        all(&mut *self.readers.acquire().await.map_err(unavailable)?, account).await
    }

    /// Adds the name, or gives it another address. A repeat changes and logs nothing.
    pub async fn put_contact(
        &self,
        actor: Actor<'_>,
        contact: &Contact,
        now: Timestamp,
    ) -> Result<()> {
        let mut transaction = self.begin(Lock::Account(actor.account)).await?;
        accounts::hold_live(&mut transaction, actor.account).await?;
        let Contact { name, address } = contact.clone();
        let (earlier, others): (Vec<_>, Vec<_>) = (all(&mut transaction, actor.account).await?)
            .into_iter()
            .partition(|known| known.name.is(name.as_str()));
        if earlier.contains(contact) {
            return Ok(());
        }
        if let Some(other) = others.iter().find(|other| other.address == address) {
            let cause =
                format!("it is named {}; delete that first", text::quoted(other.name.as_str()));
            return Err(Error::invalid("address", cause));
        }
        if others.len() >= limits::CONTACTS {
            let cause = format!("the address book has {} names; delete one", limits::CONTACTS);
            return Err(Code::TooLarge.at("name", cause));
        }
        let upsert = sqlx::query(
            "INSERT INTO contacts (account, key, name, address) VALUES ($1, $2, $3, $4)
             ON CONFLICT (account, key) DO UPDATE SET name = $3, address = $4",
        );
        let upsert = upsert.bind(actor.account).bind(name.key()).bind(name.as_str());
        upsert.bind(address.to_string()).execute(&mut *transaction).await.map_err(unavailable)?;
        let replaced = earlier.first().map(|earlier| earlier.address);
        let event = AuditEvent::ContactSet { name, address, replaced };
        actor.log(&mut transaction, None, event, now).await?;
        transaction.commit().await.map_err(unavailable)
    }

    /// Returns what it removed.
    pub async fn delete_contact(
        &self,
        actor: Actor<'_>,
        name: &Name,
        now: Timestamp,
    ) -> Result<Contact> {
        let mut transaction = self.begin(Lock::Account(actor.account)).await?;
        let delete = sqlx::query(
            "DELETE FROM contacts WHERE account = $1 AND key = $2 RETURNING name, address",
        );
        let row =
            delete.bind(actor.account).bind(name.key()).fetch_optional(&mut *transaction).await;
        let missing = || Code::NotFound.at("name", "the address book has no such name");
        let contact = read(&row.map_err(unavailable)?.ok_or_else(missing)?)?;
        let Contact { name, address } = contact.clone();
        actor
            .log(&mut transaction, None, AuditEvent::ContactDeleted { name, address }, now)
            .await?;
        transaction.commit().await.map_err(unavailable).map(|()| contact)
    }
}
