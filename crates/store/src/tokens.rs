//! Bearer tokens: stored as hashes, never wider than their issuer, and gone with it.

use std::collections::BTreeSet;

use lockgate_core::{
    AccountId, Address, Caller, Code, Error, Result, Scope, Timestamp, TokenId, limits, random_id,
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sqlx::{AnyConnection, any::AnyRow};
use utoipa::ToSchema;

use crate::{
    Actor, AuditEvent, Credentials, Lock, Store, accounts, bigint, column, document, number,
    optional_time,
    rows::{self, text},
    time, to_document, unavailable,
    withdrawals::{self, Whose},
    word,
};

/// The end of the year 9999. A later time was meant as milliseconds.
const LAST_TIME: Timestamp = Timestamp(253_402_300_799);

/// What a token may do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Access {
    pub scopes: BTreeSet<Scope>,
    /// Null for every App.
    pub apps: Option<BTreeSet<String>>,
    /// Null for every wallet of the account.
    pub wallets: Option<BTreeSet<Address>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    pub id: TokenId,
    pub account: AccountId,
    /// The id of the token that issued it.
    #[schema(value_type = Option<String>)]
    pub issuer: Option<TokenId>,
    #[serde(flatten)]
    pub access: Access,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
}

#[derive(Serialize, ToSchema)]
pub struct IssuedToken {
    /// The secret. It is shown this once.
    pub token: String,
    #[serde(flatten)]
    pub details: Token,
}

impl Access {
    /// These scopes, for every App and wallet.
    pub fn unconfined(scopes: impl IntoIterator<Item = Scope>) -> Self {
        Self { scopes: scopes.into_iter().collect(), apps: None, wallets: None }
    }

    fn check(&self) -> Result<()> {
        if self.scopes.is_empty() {
            return Err(Error::invalid("scopes", "is empty; name at least one"));
        }
        for (field, count) in [
            ("apps", self.apps.as_ref().map(BTreeSet::len)),
            ("wallets", self.wallets.as_ref().map(BTreeSet::len)),
        ] {
            if count.is_some_and(|count| !(1..=limits::TOKEN_CONFINEMENTS).contains(&count)) {
                let cause = format!("name 1 to {}, or leave it out", limits::TOKEN_CONFINEMENTS);
                return Err(Error::invalid(field, cause));
            }
        }
        self.apps.iter().flatten().try_for_each(|app| accounts::check_name("apps", app))
    }

    /// Refuses anything that the issuer lacks. A confinement left out is the issuer's own.
    fn issued_by(self, issuer: &Caller) -> Result<Self> {
        if let Some(scope) = self.scopes.difference(&issuer.scopes).next() {
            return Err(wider("scopes", format!("lacks the scope {scope}")));
        }
        if self.apps.iter().flatten().any(|app| !issuer.sees_app(app)) {
            return Err(wider("apps", "is confined to other Apps"));
        }
        if self.wallets.iter().flatten().any(|wallet| !issuer.sees_wallet(*wallet)) {
            return Err(wider("wallets", "is confined to other wallets"));
        }
        Ok(Self {
            scopes: self.scopes,
            apps: self.apps.or_else(|| issuer.apps.clone()),
            wallets: self.wallets.or_else(|| issuer.wallets.clone()),
        })
    }
}

fn wider(field: &str, cause: impl std::fmt::Display) -> Error {
    Code::InsufficientScope.at(field, format!("your token {cause}, and cannot issue a wider one"))
}

pub(crate) fn new_secret(prefix: &str) -> String {
    let [high, low]: [u128; 2] = rand::random();
    format!("{prefix}{high:032x}{low:032x}")
}

pub(crate) fn hash(secret: &str) -> String {
    format!("{:x}", Sha256::digest(secret))
}

fn read(row: &AnyRow) -> Result<Token> {
    Ok(Token {
        id: word(row, "id")?,
        account: word(row, "account")?,
        issuer: column::<Option<String>>(row, "issuer")?.map(TokenId),
        access: document(row, "access")?,
        created_at: time(row, "created_at")?,
        expires_at: optional_time(row, "expires_at")?,
    })
}

fn caller(row: &AnyRow) -> Result<Caller> {
    let Token { id, account, access: Access { scopes, apps, wallets }, expires_at, .. } =
        read(row)?;
    let secret_hash = column(row, "secret_hash")?;
    Ok(Caller { account, token: id, secret_hash, scopes, apps, wallets, expires_at, turn: None })
}

impl Store {
    /// A token from the operator, who answers to no other token.
    pub async fn create_token(
        &self,
        account: &str,
        access: Access,
        expires_at: Option<Timestamp>,
        now: Timestamp,
    ) -> Result<IssuedToken> {
        let (id, account) = (random_id("tok").into(), account.into());
        self.insert_token(Token { id, account, issuer: None, access, created_at: now, expires_at })
            .await
    }

    pub(crate) async fn insert_token(&self, details: Token) -> Result<IssuedToken> {
        details.access.check()?;
        if details.expires_at.is_some_and(|end| end <= details.created_at || end > LAST_TIME) {
            return Err(Error::invalid("expiresAt", "must be a future time, in Unix seconds"));
        }
        let mut transaction = self.begin(Lock::Account(&details.account)).await?;
        accounts::hold_live(&mut transaction, &details.account).await?;
        let depth = match &details.issuer {
            Some(issuer) => admit(&mut transaction, &details, issuer).await?,
            None => 0,
        };
        let token = new_secret("lg_");
        sqlx::query(
            "INSERT INTO tokens
                 (id, account, secret_hash, issuer, depth, access, created_at, expires_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
        )
        .bind(details.id.as_str())
        .bind(details.account.as_str())
        .bind(hash(&token))
        .bind(details.issuer.as_deref().map(str::to_owned))
        .bind(bigint(depth))
        .bind(to_document(&details.access)?)
        .bind(bigint(details.created_at))
        .bind(details.expires_at.map(bigint))
        .execute(&mut *transaction)
        .await
        .map_err(unavailable)?;
        let Token { id, account, issuer, access, created_at, expires_at } = details.clone();
        let actor = issuer
            .as_deref()
            .map_or(Actor::operator(&account), |name| Actor { account: &account, name });
        let event = AuditEvent::TokenIssued { token: id, access, expires_at };
        actor.log(&mut transaction, None, event, created_at).await?;
        transaction.commit().await.map_err(unavailable)?;
        Ok(IssuedToken { token, details })
    }

    /// For work that goes on as a token after its request has ended.
    pub async fn live_token(&self, id: &str, now: Timestamp) -> Result<Option<Caller>> {
        let select = sqlx::query(
            "SELECT * FROM tokens WHERE id = $1 AND (expires_at IS NULL OR expires_at > $2)",
        );
        let row = select.bind(id).bind(bigint(now)).fetch_optional(&self.readers).await;
        row.map_err(unavailable)?.as_ref().map(caller).transpose()
    }

    /// The account's tokens that still work.
    pub async fn tokens(&self, account: &str, now: Timestamp) -> Result<Vec<Token>> {
        let select = sqlx::query(
            "SELECT * FROM tokens WHERE account = $1 AND (expires_at IS NULL OR expires_at > $2)
             ORDER BY created_at, id",
        );
        let rows = select.bind(account).bind(bigint(now)).fetch_all(&self.readers).await;
        rows.map_err(unavailable)?.iter().map(read).collect()
    }

    /// Gives a token a new secret. It keeps its id, and so its Actions and the tokens that it issued.
    pub async fn rotate_token(&self, id: &str, now: Timestamp) -> Result<IssuedToken> {
        let (token, mut transaction) = (new_secret("lg_"), self.begin(Lock::Rows).await?);
        let update = sqlx::query(
            "UPDATE tokens SET secret_hash = $1
             WHERE id = $2 AND (expires_at IS NULL OR expires_at > $3) RETURNING *",
        );
        let row =
            update.bind(hash(&token)).bind(id).bind(bigint(now)).fetch_optional(&mut *transaction);
        let details = read(&row.await.map_err(unavailable)?.ok_or_else(no_such_token)?)?;
        let event = AuditEvent::TokenRotated { token: id.into() };
        Actor::operator(&details.account).log(&mut transaction, None, event, now).await?;
        transaction.commit().await.map_err(unavailable)?;
        Ok(IssuedToken { token, details })
    }

    /// Ends a token, all that were issued from it, and their Actions that had something left to sign.
    /// Returns the ids of those.
    pub async fn revoke_token(&self, id: &str, now: Timestamp) -> Result<Vec<String>> {
        self.delete_token(None, id, now).await
    }

    async fn delete_token(
        &self,
        caller: Option<&Caller>,
        id: &str,
        now: Timestamp,
    ) -> Result<Vec<String>> {
        let select = sqlx::query_scalar("SELECT account FROM tokens WHERE id = $1");
        let account = select.bind(id).fetch_optional(&self.readers).await;
        let account: String = account.map_err(unavailable)?.ok_or_else(no_such_token)?;
        let mut transaction = self.begin(Lock::Account(&account)).await?;
        let actor = caller.map_or(Actor::operator(&account), Actor::from);
        let cause = format!("the token {id} was revoked");
        let ended = withdrawals::mark(&mut transaction, actor, Whose::Token(id), &cause).await?;
        delete(&mut transaction, actor, id, now).await?;
        self.commit_withdrawing(transaction, Some(&account), now).await.map(|()| ended)
    }
}

impl Credentials {
    pub async fn authenticate(&self, secret: &str, now: Timestamp) -> Result<Caller> {
        let hash = hash(secret);
        let stored = async {
            let select = sqlx::query("SELECT * FROM tokens WHERE secret_hash = $1").bind(&hash);
            let row = select.fetch_optional(&self.0.readers).await;
            caller(&row.map_err(unavailable)?.ok_or_else(dead_token)?)
        };
        let caller = self.0.callers.get(hash.clone(), stored).await?;
        if caller.expires_at.is_some_and(|end| end <= now) {
            return Err(dead_token());
        }
        Ok(caller)
    }

    pub async fn issue_token(
        &self,
        issuer: &Caller,
        access: Access,
        expires_at: Timestamp,
        now: Timestamp,
    ) -> Result<IssuedToken> {
        issuer.require(Scope::TokensIssue)?;
        if let Some(end) = issuer.expires_at.filter(|end| expires_at > *end) {
            return Err(wider("expiresAt", format!("expires at {end}")));
        }
        self.0
            .insert_token(Token {
                id: random_id("tok").into(),
                account: issuer.account.clone(),
                issuer: Some(issuer.token.clone()),
                access: access.issued_by(issuer)?,
                created_at: now,
                expires_at: Some(expires_at),
            })
            .await
    }

    /// A token may revoke itself and its descendants; an unconfined owner's, any of its account.
    pub async fn revoke_token_as(
        &self,
        caller: &Caller,
        id: &str,
        now: Timestamp,
    ) -> Result<Vec<String>> {
        let lineage: Vec<String> = sqlx::query_scalar(
            "WITH RECURSIVE lineage (id, issuer) AS (
                 SELECT id, issuer FROM tokens WHERE id = $1 AND account = $2
                 UNION ALL
                 SELECT tokens.id, tokens.issuer FROM tokens JOIN lineage ON tokens.id = lineage.issuer
             )
             SELECT id FROM lineage",
        )
        .bind(id)
        .bind(caller.account.as_str())
        .fetch_all(&self.0.readers)
        .await
        .map_err(unavailable)?;
        let is_owner = caller.scopes.contains(&Scope::WalletAdmin)
            && caller.apps.is_none()
            && caller.wallets.is_none();
        if lineage.iter().any(|ancestor| is_owner || ancestor == caller.token.as_str()) {
            return self.0.delete_token(Some(caller), id, now).await;
        }
        Err(no_such_token())
    }
}

/// Its descendants go with it.
pub(crate) async fn delete(
    connection: &mut AnyConnection,
    actor: Actor<'_>,
    id: &str,
    now: Timestamp,
) -> Result<()> {
    let delete = sqlx::query("DELETE FROM tokens WHERE id = $1").bind(id);
    if delete.execute(&mut *connection).await.map_err(unavailable)?.rows_affected() == 0 {
        return Err(no_such_token());
    }
    actor.log(connection, None, AuditEvent::TokenRevoked { token: id.into() }, now).await
}

/// Those of some tokens that have not been revoked. Under a lock of their account or its wallets, they stay so.
pub(crate) struct Live(BTreeSet<TokenId>);

pub(crate) async fn live(connection: &mut AnyConnection, ids: BTreeSet<&TokenId>) -> Result<Live> {
    let select = "SELECT column1, id FROM (VALUES ?) AS asked CROSS JOIN tokens WHERE id = column2";
    let asked = (0_u64..).zip(ids).map(|(place, id)| [place.into(), text(id)]).collect();
    let found = rows::look_up(connection, select, asked).await?;
    found.iter().flatten().map(|row| word(row, "id")).collect::<Result<_>>().map(Live)
}

impl Live {
    pub fn require(&self, id: &TokenId) -> Result<()> {
        self.0.contains(id).then_some(()).ok_or_else(dead_token)
    }
}

/// An expired token stays while it has an open Action, so that revoking an ancestor still ends that.
const SWEEP: &str = "DELETE FROM tokens WHERE account = $1 AND expires_at <= $2 AND id NOT IN (
    WITH RECURSIVE
        open_builds (digest) AS (
            SELECT digest FROM actions WHERE account = $1 AND state IN ('pending', 'submitted')
        ),
        needed (id) AS (
            SELECT token FROM commits WHERE digest IN (SELECT digest FROM open_builds)
            UNION SELECT token FROM approvals WHERE digest IN (SELECT digest FROM open_builds)
            UNION SELECT issuer FROM tokens JOIN needed ON tokens.id = needed.id WHERE issuer IS NOT NULL
        )
    SELECT id FROM needed)";

/// The depth of a token issued over the API, if the limits leave room for it.
async fn admit(connection: &mut AnyConnection, token: &Token, issuer: &str) -> Result<u64> {
    let sweep = sqlx::query(SWEEP).bind(token.account.as_str()).bind(bigint(token.created_at));
    sweep.execute(&mut *connection).await.map_err(unavailable)?;
    let select = sqlx::query(
        "SELECT depth, (SELECT COUNT(*) FROM tokens WHERE account = $1) AS live
         FROM tokens WHERE id = $2",
    );
    let row = select.bind(token.account.as_str()).bind(issuer).fetch_optional(connection).await;
    let row = row.map_err(unavailable)?.ok_or_else(dead_token)?;
    let depth = number(&row, "depth")? + 1;
    if depth > limits::TOKEN_DEPTH {
        return Err(Code::TooLarge.because(format!(
            "tokens issue one another at most {} deep; issue from an earlier one",
            limits::TOKEN_DEPTH
        )));
    }
    if number(&row, "live")? >= limits::TOKENS_PER_ACCOUNT {
        return Err(Code::TooLarge.because(format!(
            "the account has {} live tokens; revoke some",
            limits::TOKENS_PER_ACCOUNT
        )));
    }
    Ok(depth)
}

fn dead_token() -> Error {
    Code::Unauthorized.at("Authorization", "the token is unknown, expired or revoked")
}

fn no_such_token() -> Error {
    Code::NotFound.at("id", "no such token; give its id, which starts with tok_")
}
