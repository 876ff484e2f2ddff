//! Signing in to the review page: a link or an owner's token is traded for a narrow token that soon ends.

use lockgate_core::{Caller, Code, Result, Scope, Timestamp, limits};

use crate::{
    Access, Credentials, IssuedToken, Lock, NewToken, Store, accounts, bigint,
    tokens::{Origin, hash, new_secret},
    unavailable,
};

/// It tells a link's secret from a token.
pub const LINK_PREFIX: &str = "lgs_";

/// The page decides and reports. It proposes nothing.
const PAGE_SCOPES: [Scope; 2] = [Scope::WalletAdmin, Scope::ActionsResolve];

impl Store {
    /// The secret of a link that signs in once, as the account's owner.
    pub async fn create_sign_in_link(&self, account: &str, now: Timestamp) -> Result<String> {
        let secret = new_secret(LINK_PREFIX);
        let mut transaction = self.begin(Lock::Chore("sign-in links")).await?;
        accounts::hold_live(&mut transaction, account).await?;
        let sweep = sqlx::query("DELETE FROM sign_in_links WHERE expires_at <= $1");
        sweep.bind(bigint(now)).execute(&mut *transaction).await.map_err(unavailable)?;
        sqlx::query(
            "INSERT INTO sign_in_links (secret_hash, account, expires_at) VALUES ($1, $2, $3)",
        )
        .bind(hash(&secret))
        .bind(account)
        .bind(bigint(now + limits::SIGN_IN_LINK_SECONDS))
        .execute(&mut *transaction)
        .await
        .map_err(unavailable)?;
        transaction.commit().await.map_err(unavailable)?;
        Ok(secret)
    }
}

impl Credentials {
    pub async fn sign_in_by_link(&self, secret: &str, now: Timestamp) -> Result<IssuedToken> {
        let delete = sqlx::query_scalar(
            "DELETE FROM sign_in_links WHERE secret_hash = $1 AND expires_at > $2 RETURNING account",
        );
        let mut transaction = self.0.begin(Lock::Rows).await?;
        let delete = delete.bind(hash(secret)).bind(bigint(now));
        let account = delete.fetch_optional(&mut *transaction).await.map_err(unavailable)?;
        let account: String = account.ok_or_else(|| {
            Code::Unauthorized.at("Authorization", "the sign-in link is unknown, used or expired")
        })?;
        transaction.commit().await.map_err(unavailable)?;
        let end = now + limits::SIGN_IN_SECONDS;
        let new = NewToken { expires_at: Some(end), ..Access::unconfined(PAGE_SCOPES).into() };
        self.0.insert_token(&account, Origin::SignInLink, new, now).await
    }

    /// The new token is no wider than the owner's or the approver's own, and ends with it.
    pub async fn sign_in_as(&self, own: &Caller, now: Timestamp) -> Result<IssuedToken> {
        own.require_any(&Scope::APPROVING)?;
        let scopes = match own.has(Scope::WalletAdmin) {
            true => PAGE_SCOPES.into_iter().filter(|scope| own.has(*scope)).collect(),
            false => [Scope::WalletApprove].into(),
        };
        let access = Access { scopes, apps: own.apps.clone(), wallets: own.wallets.clone() };
        let end = own.expires_at.into_iter().fold(now + limits::SIGN_IN_SECONDS, Ord::min);
        let new = NewToken { expires_at: Some(end), ..access.into() };
        self.0.insert_token(&own.account, Origin::Issuer(own), new, now).await
    }
}
