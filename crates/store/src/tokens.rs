//! Bearer tokens: stored as hashes, never wider than their issuer, and gone with it.

use std::collections::BTreeSet;

use lockgate_core::{
    AccountId, Address, Caller, Code, Error, Lineage, Person, Result, Scope, Timestamp, TokenId,
    limits, names::Name, random_id,
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sqlx::{AnyConnection, any::AnyRow};
use utoipa::ToSchema;

use crate::{
    Actor, AuditEvent, Credentials, Lock, Store, accounts, bigint, column, document, number,
    optional_time, people, policy_changes,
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
    pub name: Option<String>,
    pub account: AccountId,
    /// Null for a token from a sign-in link, which could be anyone's.
    pub person: Option<Person>,
    /// The id of the token that issued it.
    #[schema(value_type = Option<String>)]
    pub issuer: Option<TokenId>,
    #[serde(flatten)]
    pub access: Access,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    /// Another replica's uses show within a minute.
    pub last_used_at: Option<Timestamp>,
}

pub struct NewToken {
    pub name: Option<Name>,
    pub access: Access,
    /// Without this it works until it is revoked.
    pub expires_at: Option<Timestamp>,
}

impl From<Access> for NewToken {
    fn from(access: Access) -> Self {
        Self { name: None, access, expires_at: None }
    }
}

/// Where a token comes from.
#[derive(Clone, Copy)]
pub(crate) enum Origin<'a> {
    Operator,
    SignInLink,
    Issuer(&'a Caller),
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
        if let Some(scope) = self.scopes.iter().find(|scope| !issuer.has(**scope)) {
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

/// Of `described_tokens`.
pub(crate) fn read(row: &AnyRow) -> Result<Token> {
    let (person, name) = (column::<Option<String>>(row, "person")?, column(row, "person_name")?);
    Ok(Token {
        id: word(row, "id")?,
        name: column(row, "name")?,
        account: word(row, "account")?,
        person: person.map(|id| Person { id: id.into(), name }),
        issuer: column::<Option<String>>(row, "issuer")?.map(TokenId),
        access: document(row, "access")?,
        created_at: time(row, "created_at")?,
        expires_at: optional_time(row, "expires_at")?,
        last_used_at: optional_time(row, "used_at")?,
    })
}

pub(crate) async fn described(connection: &mut AnyConnection, id: &str) -> Result<Token> {
    let select = sqlx::query("SELECT * FROM described_tokens WHERE id = $1").bind(id);
    read(&select.fetch_optional(connection).await.map_err(unavailable)?.ok_or_else(no_such_token)?)
}

impl Store {
    /// The token whose `column` has this value, and then its issuers, upwards. None, if there is no such token.
    async fn line(&self, column: &'static str, value: &str) -> Result<Vec<AnyRow>> {
        let select = sqlx::query(sqlx::AssertSqlSafe(format!(
            "WITH RECURSIVE line (id, issuer) AS (
                 SELECT id, issuer FROM tokens WHERE {column} = $1
                 UNION ALL SELECT tokens.id, tokens.issuer FROM tokens JOIN line ON tokens.id = line.issuer
             )
             SELECT * FROM described_tokens WHERE id IN (SELECT id FROM line) ORDER BY depth DESC"
        )));
        select.bind(value).fetch_all(&self.readers).await.map_err(unavailable)
    }

    async fn caller(&self, by: &'static str, value: &str) -> Result<Option<Caller>> {
        let line = self.line(by, value).await?;
        let Some((own, above)) = line.split_first() else { return Ok(None) };
        let Token { id: token, name, account, person, access, expires_at, .. } = read(own)?;
        let issuers = above.iter().map(|row| word(row, "id")).collect::<Result<_>>()?;
        let (lineage, Access { scopes, apps, wallets }) =
            (Lineage { name, person, issuers }, access);
        let secret_hash = column(own, "secret_hash")?;
        Ok(Some(Caller {
            account,
            token,
            lineage,
            secret_hash,
            scopes,
            apps,
            wallets,
            expires_at,
            turn: None,
        }))
    }

    /// A token from the operator. It answers to no other token, and is a person.
    pub async fn create_token(
        &self,
        account: &str,
        new: NewToken,
        now: Timestamp,
    ) -> Result<IssuedToken> {
        self.insert_token(account, Origin::Operator, new, now).await
    }

    pub(crate) async fn insert_token(
        &self,
        account: &str,
        origin: Origin<'_>,
        NewToken { name, access, expires_at }: NewToken,
        now: Timestamp,
    ) -> Result<IssuedToken> {
        access.check()?;
        if expires_at.is_some_and(|end| end <= now || end > LAST_TIME) {
            return Err(Error::invalid("expiresAt", "must be a future time, in Unix seconds"));
        }
        let (id, token, name) =
            (random_id("tok"), new_secret("lg_"), name.map(|name| name.to_string()));
        let (issuer, person) = match origin {
            Origin::Operator => (None, Some(id.as_str())),
            Origin::SignInLink => (None, None),
            Origin::Issuer(issuer) => {
                (Some(issuer), issuer.lineage.person.as_ref().map(|person| person.id.as_str()))
            }
        };
        let mut transaction = self.begin(Lock::Account(account)).await?;
        accounts::hold_live(&mut transaction, account).await?;
        let depth = match issuer {
            Some(issuer) => admit(&mut transaction, issuer, now).await?,
            None => 0,
        };
        sqlx::query(
            "INSERT INTO tokens
                 (id, account, secret_hash, issuer, depth, access, created_at, expires_at, name, person)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
        )
        .bind(&id)
        .bind(account)
        .bind(hash(&token))
        .bind(issuer.map(|issuer| issuer.token.as_str()))
        .bind(bigint(depth))
        .bind(to_document(&access)?)
        .bind(bigint(now))
        .bind(expires_at.map(bigint))
        .bind(name.as_deref())
        .bind(person)
        .execute(&mut *transaction)
        .await
        .map_err(unavailable)?;
        let details = described(&mut transaction, &id).await?;
        people::require_own_name(&mut transaction, &details, now).await?;
        let event = AuditEvent::TokenIssued { token: id.into(), name, access, expires_at };
        issuer
            .map_or(Actor::operator(account), Actor::from)
            .log(&mut transaction, None, event, now)
            .await?;
        transaction.commit().await.map_err(unavailable)?;
        Ok(IssuedToken { token, details })
    }

    /// For work that goes on as a token after its request has ended.
    pub async fn live_token(&self, id: &str, now: Timestamp) -> Result<Option<Caller>> {
        Ok(self
            .caller("id", id)
            .await?
            .filter(|caller| caller.expires_at.is_none_or(|end| end > now)))
    }

    /// Gives a token a new secret. It keeps its id, and so its Actions and the tokens that it issued.
    pub async fn rotate_token(&self, id: &str, now: Timestamp) -> Result<IssuedToken> {
        let (token, mut transaction) = (new_secret("lg_"), self.begin(Lock::Rows).await?);
        let update = sqlx::query(
            "UPDATE tokens SET secret_hash = $1
             WHERE id = $2 AND (expires_at IS NULL OR expires_at > $3) RETURNING id",
        );
        let row =
            update.bind(hash(&token)).bind(id).bind(bigint(now)).fetch_optional(&mut *transaction);
        row.await.map_err(unavailable)?.ok_or_else(no_such_token)?;
        let details = described(&mut transaction, id).await?;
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
        let account = self.account_of_token(id).await?;
        let mut transaction = self.begin(Lock::Account(&account)).await?;
        let actor = caller.map_or(Actor::operator(&account), Actor::from);
        let cause = format!("the token {id} was revoked");
        let ended = withdrawals::mark(&mut transaction, actor, Whose::Token(id), &cause).await?;
        // To sign out takes no approval back.
        let is_void = |who: &lockgate_core::Who| who.descends_from(id) && *who.token != *actor.name;
        policy_changes::outdate(
            &mut transaction,
            actor,
            None,
            |one| one.approved_by.iter().chain(&one.lapsed).any(is_void),
            now,
        )
        .await?;
        delete(&mut transaction, actor, id, now).await?;
        self.commit_withdrawing(transaction, Some(&account), now).await.map(|()| ended)
    }
}

impl Credentials {
    pub async fn authenticate(&self, secret: &str, now: Timestamp) -> Result<Caller> {
        let hash = hash(secret);
        let stored = async { self.0.caller("secret_hash", &hash).await?.ok_or_else(dead_token) };
        let caller = self.0.callers.get(hash.clone(), stored).await?;
        if caller.expires_at.is_some_and(|end| end <= now) {
            return Err(dead_token());
        }
        self.0.uses.note(&caller.token, now);
        Ok(caller)
    }

    pub async fn issue_token(
        &self,
        issuer: &Caller,
        (name, access): (Option<Name>, Access),
        expires_at: Timestamp,
        now: Timestamp,
    ) -> Result<IssuedToken> {
        issuer.require(Scope::TokensIssue)?;
        if let Some(end) = issuer.expires_at.filter(|end| expires_at > *end) {
            return Err(wider("expiresAt", format!("expires at {end}")));
        }
        let new =
            NewToken { name, access: access.issued_by(issuer)?, expires_at: Some(expires_at) };
        self.0.insert_token(&issuer.account, Origin::Issuer(issuer), new, now).await
    }

    pub async fn revoke_token_as(
        &self,
        caller: &Caller,
        id: &str,
        now: Timestamp,
    ) -> Result<Vec<String>> {
        self.require_power_over(caller, id).await?;
        self.0.delete_token(Some(caller), id, now).await
    }

    /// A token has power over itself and its descendants.
    pub(crate) async fn require_power_over(&self, caller: &Caller, id: &str) -> Result<()> {
        let token = self.0.caller("id", id).await?.filter(|token| token.account == caller.account);
        let token =
            token.filter(|token| is_over_all(caller) || token.who().descends_from(&caller.token));
        token.map(drop).ok_or_else(no_such_token)
    }
}

/// An unconfined owner's token has power over every token of its account.
pub(crate) fn is_over_all(caller: &Caller) -> bool {
    caller.has(Scope::WalletAdmin) && caller.apps.is_none() && caller.wallets.is_none()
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
async fn admit(connection: &mut AnyConnection, issuer: &Caller, now: Timestamp) -> Result<u64> {
    let sweep = sqlx::query(SWEEP).bind(issuer.account.as_str()).bind(bigint(now));
    sweep.execute(&mut *connection).await.map_err(unavailable)?;
    let select = sqlx::query(
        "SELECT depth, (SELECT COUNT(*) FROM tokens WHERE account = $1) AS live
         FROM tokens WHERE id = $2",
    );
    let row = select
        .bind(issuer.account.as_str())
        .bind(issuer.token.as_str())
        .fetch_optional(connection)
        .await;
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

pub(crate) fn no_such_token() -> Error {
    Code::NotFound.at("id", "no such token; give its id, which starts with tok_")
}
