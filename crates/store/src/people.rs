//! Who holds an account's tokens: their names, the people that they belong to, and when each was last used.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use lockgate_core::{
    Address, Caller, Code, Error, Person, Result, Scope, Timestamp, TokenId, Who, limits,
    names::Name, text,
};
use parking_lot::Mutex;
use sqlx::{AnyConnection, AnyExecutor};

use crate::{
    Access, Actor, AuditEvent, Credentials, Lock, Page, PageRequest, Store, StoredAction, Token,
    bigint,
    rows::text as cell,
    select::Select,
    tokens::{self, no_such_token},
    unavailable,
    writes::{Statement, Writes},
};

macro_rules! note_use {
    ($lock:literal) => {
        Statement::Any(concat!(
            "INSERT INTO token_uses (token, used_at)
             SELECT id, column2 FROM (VALUES ?) AS used CROSS JOIN tokens WHERE id = column1 ",
            $lock,
            " ON CONFLICT (token) DO UPDATE SET used_at = excluded.used_at WHERE token_uses.used_at < excluded.used_at"
        ))
    };
}

const LIVE: &str = "(expires_at IS NULL OR expires_at > CAST(? AS BIGINT))";
const FAMILY: &str = "id IN (WITH RECURSIVE family (id) AS (
        SELECT id FROM tokens WHERE id = ?
        UNION ALL SELECT tokens.id FROM tokens JOIN family ON tokens.issuer = family.id
    ) SELECT id FROM family)";

/// Those that this process has seen and not yet written. A read must not wait for the database's writers.
#[derive(Default)]
pub(crate) struct Uses(Mutex<HashMap<TokenId, Timestamp>>);

impl Uses {
    pub fn note(&self, token: &TokenId, now: Timestamp) {
        let mut uses = self.0.lock();
        match uses.get_mut(token) {
            Some(last) => *last = now,
            None => drop(uses.insert(token.clone(), now)),
        }
    }
}

impl Access {
    pub(crate) fn may_approve(&self) -> bool {
        Scope::APPROVING.iter().any(|scope| self.scopes.contains(scope))
    }

    pub fn sees_wallet(&self, wallet: Address) -> bool {
        self.wallets.as_ref().is_none_or(|wallets| wallets.contains(&wallet))
    }
}

impl Store {
    /// Writes down the uses that this process has seen since it last did.
    pub async fn save_token_uses(&self) -> Result<()> {
        let uses = self.uses.0.lock().clone();
        if uses.is_empty() {
            return Ok(());
        }
        let mut writes = Writes::default();
        // To wait for a token that is being revoked could deadlock with that.
        let note = if self.is_shared() {
            note_use!("FOR KEY SHARE OF tokens SKIP LOCKED")
        } else {
            note_use!("")
        };
        uses.iter().for_each(|(token, at)| writes.add(note, [cell(token), (*at).into()]));
        let mut transaction = self.begin(Lock::Chore("token uses")).await?;
        writes.send(&mut transaction).await?;
        transaction.commit().await.map_err(unavailable)?;
        self.uses.0.lock().retain(|token, at| uses.get(token) != Some(at));
        Ok(())
    }

    /// The account's tokens that still work, oldest first.
    pub async fn tokens(&self, account: &str, now: Timestamp) -> Result<Vec<Token>> {
        let select = Select::new("described_tokens", account).and(LIVE, Some(now));
        select.fetch(&self.readers, "created_at, id", i32::MAX as usize, tokens::read).await
    }

    /// The tokens that may have the signer sign for the wallet: those of `among`, or else each such person's own.
    pub async fn delegates(
        &self,
        account: &str,
        (wallet, among): (Address, Option<&[String]>),
        now: Timestamp,
    ) -> Result<Vec<Token>> {
        let select = Select::new("described_tokens", account).and(LIVE, Some(now));
        // No token is wider than its person.
        let select = match among {
            Some(ids) => select.within("id", Some(&BTreeSet::from_iter(ids))),
            None => select.and("person = id AND account = ?", Some(account)),
        };
        let found = select.fetch(&self.readers, "id", i32::MAX as usize, tokens::read).await?;
        let delegates = |token: &Token| token.access.scopes.contains(&Scope::CustodyDelegate);
        Ok(found
            .into_iter()
            .filter(|token| delegates(token) && token.access.sees_wallet(wallet))
            .collect())
    }

    /// The people who may approve for a wallet.
    pub async fn approvers(
        &self,
        account: &str,
        wallet: Address,
        now: Timestamp,
    ) -> Result<Vec<Person>> {
        let mut connection = self.readers.acquire().await.map_err(unavailable)?;
        let tokens = approving_tokens(&mut connection, account, wallet, now).await?;
        Ok(tokens.into_iter().filter_map(|token| token.person).collect())
    }

    /// The people who have approved an Action, and whose own token still works.
    pub async fn standing_approvers(
        &self,
        stored: &StoredAction,
        now: Timestamp,
    ) -> Result<Vec<Person>> {
        let agreed = Vec::from_iter(stored.record.approvers().cloned());
        standing(&self.readers, &stored.account, &agreed, now).await
    }

    /// The names of those of these tokens that have one, by id.
    pub async fn token_names(
        &self,
        account: &str,
        ids: &[String],
    ) -> Result<BTreeMap<TokenId, String>> {
        if ids.is_empty() {
            return Ok(BTreeMap::new());
        }
        let select =
            Select::new("described_tokens", account).within("id", Some(&BTreeSet::from_iter(ids)));
        let tokens = select.fetch(&self.readers, "id", ids.len(), tokens::read).await?;
        Ok(tokens.into_iter().filter_map(|token| Some((token.id, token.name?))).collect())
    }

    pub async fn name_token(&self, id: &str, name: &Name, now: Timestamp) -> Result<Token> {
        self.rename(None, id, name, now).await
    }

    async fn rename(
        &self,
        caller: Option<&Caller>,
        id: &str,
        name: &Name,
        now: Timestamp,
    ) -> Result<Token> {
        let account = self.account_of_token(id).await?;
        let mut transaction = self.begin(Lock::Account(&account)).await?;
        let update = sqlx::query("UPDATE tokens SET name = $1 WHERE id = $2").bind(name.as_str());
        update.bind(id).execute(&mut *transaction).await.map_err(unavailable)?;
        let token = tokens::described(&mut transaction, id).await?;
        require_own_name(&mut transaction, &token, now).await?;
        let event = AuditEvent::TokenNamed { token: id.into(), name: name.to_string() };
        let actor = caller.map_or(Actor::operator(&account), Actor::from);
        actor.log(&mut transaction, None, event, now).await?;
        transaction.commit().await.map_err(unavailable).map(|()| token)
    }
}

impl Credentials {
    /// The tokens that the caller could revoke, by id.
    pub async fn tokens(
        &self,
        caller: &Caller,
        request: PageRequest,
        now: Timestamp,
    ) -> Result<Page<Token>> {
        let mut tokens = Select::new("described_tokens", &caller.account)
            .and(LIVE, Some(now))
            .and(FAMILY, Some(&caller.token).filter(|_| !tokens::is_over_all(caller)))
            .and("id > ?", request.cursor.as_ref())
            .fetch(&self.0.readers, "id", request.limit + 1, tokens::read)
            .await?;
        let unsaved = self.0.uses.0.lock();
        for token in &mut tokens {
            token.last_used_at = token.last_used_at.max(unsaved.get(&token.id).copied());
        }
        Ok(request.page(tokens, |token| token.id.to_string()))
    }

    /// A token's name is for those above it to choose, so that no agent can take a person's.
    pub async fn name_token(
        &self,
        caller: &Caller,
        id: &str,
        name: &Name,
        now: Timestamp,
    ) -> Result<Token> {
        caller.require_any(&[Scope::WalletAdmin, Scope::TokensIssue])?;
        self.require_power_over(caller, id).await?;
        if *caller.token == *id && !tokens::is_over_all(caller) {
            return Err(
                Code::InsufficientScope.at("id", "only its issuer or an owner may name a token")
            );
        }
        self.0.rename(Some(caller), id, name, now).await
    }
}

async fn people(
    connection: &mut AnyConnection,
    account: &str,
    now: Timestamp,
) -> Result<Vec<Token>> {
    let select = sqlx::query(
        "SELECT * FROM described_tokens WHERE account = $1 AND person = id
           AND (expires_at IS NULL OR expires_at > $2) ORDER BY created_at, id",
    );
    let rows = select.bind(account).bind(bigint(now)).fetch_all(connection).await;
    rows.map_err(unavailable)?.iter().map(tokens::read).collect()
}

pub(crate) async fn approving_tokens(
    connection: &mut AnyConnection,
    account: &str,
    wallet: Address,
    now: Timestamp,
) -> Result<Vec<Token>> {
    let mut people = people(connection, account, now).await?;
    people.retain(|one| one.access.may_approve() && one.access.sees_wallet(wallet));
    Ok(people)
}

/// The people behind these tokens who still have a say: someone whose own token has ended has none.
pub(crate) async fn standing(
    source: impl AnyExecutor<'_>,
    account: &str,
    agreed: &[Who],
    now: Timestamp,
) -> Result<Vec<Person>> {
    let ids = BTreeSet::from_iter(agreed.iter().filter_map(Who::person_id));
    if ids.is_empty() {
        return Ok(vec![]);
    }
    let select = Select::new("described_tokens", account).and(LIVE, Some(now));
    let live = select.within("id", Some(&ids)).fetch(source, "id", ids.len(), tokens::read).await?;
    Ok(live.into_iter().filter_map(|token| token.person).collect())
}

/// Two tokens of the operator's are two people, so one human with both would count twice.
pub(crate) async fn require_own_name(
    connection: &mut AnyConnection,
    token: &Token,
    now: Timestamp,
) -> Result<()> {
    let is_approver =
        |one: &Token| one.issuer.is_none() && one.person.is_some() && one.access.may_approve();
    let name = token.name.as_deref().filter(|_| is_approver(token));
    let Some(name) = name.and_then(|name| name.parse::<Name>().ok()) else { return Ok(()) };
    let others = people(connection, &token.account, now).await?;
    let has_it = |other: &&Token| other.name.as_ref().is_some_and(|own| name.is(own));
    match others.iter().filter(has_it).find(|other| other.id != token.id && is_approver(other)) {
        None => Ok(()),
        Some(Token { id, .. }) => Err(Error::invalid(
            "name",
            format!(
                "{id} has it and may approve, and a second would count as another person; rotate that token, or issue from it"
            ),
        )),
    }
}

/// Puts each token's id in the place of its name. An id that is `known` stays, though its token may be gone.
pub(crate) async fn resolve(
    connection: &mut AnyConnection,
    account: &str,
    (tokens, known): (&mut [String], &[String]),
    now: Timestamp,
) -> Result<()> {
    let unknown = tokens.iter_mut().enumerate().filter(|(_, typed)| !known.contains(typed));
    for (index, typed) in unknown.take(limits::GRANT_ENTRIES) {
        let field = format!("tokens[{index}]");
        limits::check_text(&field, typed)?;
        let select = sqlx::query_scalar::<_, String>(
            "SELECT id FROM tokens WHERE id = $2 AND account = $1 AND (expires_at IS NULL OR expires_at > $3)
             UNION ALL SELECT id FROM tokens
             WHERE account = $1 AND name = $2 AND (expires_at IS NULL OR expires_at > $3) LIMIT 8",
        );
        let select = select.bind(account).bind(typed.trim()).bind(bigint(now));
        let (ids, quoted) =
            (select.fetch_all(&mut *connection).await.map_err(unavailable)?, text::quoted(typed));
        *typed = match &ids[..] {
            [id] => id.clone(),
            [] => {
                return Err(Error::invalid(
                    field,
                    format!("no token that works has the name or id {quoted}"),
                ));
            }
            _ => {
                return Err(Error::invalid(
                    field,
                    format!("{quoted} names {}; give one's id", ids.join(" and ")),
                ));
            }
        };
    }
    Ok(())
}

impl Store {
    pub(crate) async fn account_of_token(&self, id: &str) -> Result<String> {
        let select = sqlx::query_scalar("SELECT account FROM tokens WHERE id = $1");
        let account = select.bind(id).fetch_optional(&self.readers).await;
        account.map_err(unavailable)?.ok_or_else(no_such_token)
    }
}
