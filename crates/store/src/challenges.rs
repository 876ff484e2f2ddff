//! Challenges that wait for a wallet's signature. Each belongs to one account and links once.

use lockgate_core::{
    Code, Error, Result, Timestamp,
    challenge::{Challenge, Proof},
    limits,
};

use crate::{
    Actor, Lock, Store, Wallet, accounts, bigint, document, to_document, unavailable, wallets,
};

impl Store {
    pub async fn create_challenge(
        &self,
        account: &str,
        challenge: &Challenge,
        now: Timestamp,
    ) -> Result<()> {
        let mut transaction = self.begin(Lock::Account(account)).await?;
        accounts::hold_live(&mut transaction, account).await?;
        let sweep = sqlx::query("DELETE FROM challenges WHERE account = $1 AND expires_at <= $2");
        sweep
            .bind(account)
            .bind(bigint(now))
            .execute(&mut *transaction)
            .await
            .map_err(unavailable)?;
        let inserted = sqlx::query(
            "INSERT INTO challenges (id, account, document, expires_at) SELECT $1, $2, $3, $4
             WHERE (SELECT COUNT(*) FROM challenges WHERE account = $2) < $5",
        )
        .bind(&challenge.id)
        .bind(account)
        .bind(to_document(challenge)?)
        .bind(bigint(challenge.expires_at))
        .bind(bigint(limits::CHALLENGES_PER_ACCOUNT))
        .execute(&mut *transaction)
        .await
        .map_err(unavailable)?;
        if inserted.rows_affected() == 0 {
            return Err(Code::RateLimited.because(format!(
                "the account has {} open challenges; answer one, or wait until one expires",
                limits::CHALLENGES_PER_ACCOUNT
            )));
        }
        transaction.commit().await.map_err(unavailable)
    }

    pub async fn challenge(&self, account: &str, id: &str, now: Timestamp) -> Result<Challenge> {
        let select = sqlx::query(
            "SELECT document FROM challenges WHERE account = $1 AND id = $2 AND expires_at > $3",
        );
        let row =
            select.bind(account).bind(id).bind(bigint(now)).fetch_optional(&self.readers).await;
        document(&row.map_err(unavailable)?.ok_or_else(no_such_challenge)?, "document")
    }

    /// Uses up a challenge whose signature has been verified, and links its wallet.
    pub async fn redeem_challenge(
        &self,
        actor: Actor<'_>,
        challenge: &Challenge,
        proof: Proof,
        now: Timestamp,
    ) -> Result<Wallet> {
        let mut transaction = self.begin(Lock::Wallet(actor.account, challenge.address)).await?;
        accounts::hold_live(&mut transaction, actor.account).await?;
        let delete = sqlx::query(
            "DELETE FROM challenges WHERE account = $1 AND id = $2 AND expires_at > $3",
        );
        let delete = delete.bind(actor.account).bind(&challenge.id).bind(bigint(now));
        if delete.execute(&mut *transaction).await.map_err(unavailable)?.rows_affected() == 0 {
            return Err(no_such_challenge());
        }
        let only = (proof == Proof::Contract).then(|| challenge.chain.into());
        let wallet = wallets::link_proved(
            &mut transaction,
            &self.subscriptions,
            actor,
            challenge.address,
            only,
            now,
        )
        .await?;
        transaction.commit().await.map_err(unavailable)?;
        Ok(wallet)
    }
}

pub fn no_such_challenge() -> Error {
    Code::NotFound.at("challenge", "it is unknown, used or expired; ask for another")
}
