//! The audit log. An entry is written in the same transaction as what it tells of, and never changed.

use std::collections::BTreeSet;

use lockgate_core::{
    ActionId, Address, Caller, ChainName, Code, Digest, GrantId, Result, Timestamp, TokenId, Who,
    action::{ActionRecord, ActionState, Event, Intervention},
    names::Name,
    policy::{Authority, GrantTerms, Mode, Needs, PolicyChange, Quorum},
    reference::References,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sqlx::{AnyConnection, any::AnyRow};
use utoipa::ToSchema;

use crate::{
    Access, Page, PageRequest, Store, column, number,
    rows::{Cell, text},
    select::{Select, bad_cursor},
    to_document,
    writes::{Statement, Writes},
};

/// Who changes an account, as the log names them.
#[derive(Debug, Clone, Copy)]
pub struct Actor<'a> {
    pub(crate) account: &'a str,
    pub(crate) name: &'a str,
    caller: Option<&'a Caller>,
}

impl<'a> Actor<'a> {
    pub fn operator(account: &'a str) -> Self {
        Self { account, name: "operator", caller: None }
    }

    pub(crate) async fn log(
        self,
        connection: &mut AnyConnection,
        wallet: Option<Address>,
        event: AuditEvent,
        at: Timestamp,
    ) -> Result<()> {
        let mut writes = Writes::default();
        writes.add(APPEND, self.entry(wallet, event, at).row(self.account, None)?);
        writes.send(connection).await.map(drop)
    }

    pub(crate) fn entry(
        self,
        wallet: Option<Address>,
        event: AuditEvent,
        at: Timestamp,
    ) -> AuditEntry {
        let (actor, references) = (self.name.to_owned(), References::default());
        let by = self.caller.map(Caller::who);
        AuditEntry { at, actor, by, wallet, digest: None, action: None, references, event }
    }
}

impl<'a> From<&'a Caller> for Actor<'a> {
    fn from(caller: &'a Caller) -> Self {
        Self { account: &caller.account, name: &caller.token, caller: Some(caller) }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct LoggedEntry {
    /// It rises with each entry, and has gaps.
    pub sequence: u64,
    /// As it was stored, since that is what its hash covers.
    #[serde(flatten)]
    #[schema(value_type = AuditEntry)]
    pub entry: Map<String, Value>,
    /// The `hash` of the account's entry before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous: Option<String>,
    /// The digest of every field but this one and `head`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hash: Option<String>,
    /// On the account's last entry: a JWS over its hash, by an attestation key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head: Option<String>,
}

/// `wallets` and `apps` are a token's confinement, which hides every entry that is not about one of them.
#[derive(Debug, Clone, Copy, Default)]
pub struct AuditFilter<'a> {
    pub wallet: Option<Address>,
    pub wallets: Option<&'a BTreeSet<Address>>,
    pub apps: Option<&'a BTreeSet<String>>,
    pub only_refusals: bool,
    pub is_newest_first: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AuditEntry {
    pub at: Timestamp,
    /// The id of the token that asked, or `operator` for the command line.
    pub actor: String,
    /// That token with its names and its person, where they are known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<Who>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wallet: Option<Address>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub digest: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub action: Option<ActionId>,
    #[serde(flatten)]
    pub references: References,
    #[serde(flatten)]
    pub event: AuditEvent,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum AuditEvent {
    Commit {
        authority: Authority,
    },
    Refusal {
        code: Code,
        rule: Option<String>,
        message: String,
        /// The grant that came closest.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        grant: Option<String>,
        /// What the Build would have done.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        summary: Option<String>,
        /// What a grant would have to allow, where the policy refused a commit.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        needs: Option<Box<Needs>>,
    },
    /// One person approved a held Action. The last that it needs releases it.
    Approval,
    /// The owner asked to cancel an Action, to speed it up or to give up on it.
    Intervention {
        asked: Intervention,
    },
    /// With no id, it is a message or a transaction for a venue.
    Signature {
        authority: Authority,
        transaction_id: Option<String>,
    },
    Outcome {
        state: ActionState,
        reason: Option<String>,
    },
    WalletLinked {
        mode: Mode,
        /// Where the link holds from now on, if not on every chain.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        chains: Option<Vec<ChainName>>,
    },
    WalletUnlinked,
    ModeChanged {
        from: Mode,
        mode: Mode,
    },
    GrantCreated {
        grant: GrantId,
        terms: Box<GrantTerms>,
    },
    GrantRevoked {
        grant: GrantId,
    },
    /// `token` is its id, never its secret.
    TokenIssued {
        token: TokenId,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        name: Option<String>,
        access: Access,
        expires_at: Option<Timestamp>,
    },
    /// The tokens that were issued from it ended with it.
    TokenRevoked {
        token: TokenId,
    },
    /// It got a new secret.
    TokenRotated {
        token: TokenId,
    },
    /// Its tokens ended with it.
    AccountRevoked,
    /// A name of the address book was added, or given another address.
    ContactSet {
        name: Name,
        address: Address,
        replaced: Option<Address>,
    },
    ContactDeleted {
        name: Name,
        address: Address,
    },
    GrantEdited {
        grant: GrantId,
        terms: Box<GrantTerms>,
    },
    ApprovalsChanged {
        from: Quorum,
        approvals: Quorum,
    },
    /// It would widen the wallet's policy, and waits for more people.
    ChangeRequested {
        change: String,
        asked: PolicyChange,
    },
    /// After the last approval comes the entry of the change itself.
    ChangeApproved {
        change: String,
    },
    ChangeDeclined {
        change: String,
    },
    /// A lock, another change or an approver's revocation ended it.
    ChangeOutdated {
        change: String,
    },
    TokenNamed {
        token: TokenId,
        name: String,
    },
}

pub(crate) const APPEND: Statement =
    Statement::Any("INSERT INTO audit (account, wallet, app, entry) VALUES ?");

impl AuditEntry {
    pub(crate) fn row(&self, account: &str, app: Option<&str>) -> Result<[Cell; 4]> {
        let wallet = Cell::MaybeText(self.wallet.map(|wallet| wallet.to_string()));
        let app = Cell::MaybeText(app.map(str::to_owned));
        Ok([text(account), wallet, app, Cell::Text(to_document(self)?)])
    }

    pub(crate) fn about(record: &ActionRecord, event: AuditEvent, at: Timestamp) -> Self {
        Self {
            at,
            actor: record.actor().to_string(),
            by: record.known_actor().cloned(),
            wallet: Some(record.wallet()),
            digest: Some(record.digest().clone()),
            action: Some(record.id().clone()),
            references: record.references().clone(),
            event,
        }
    }
}

impl Store {
    /// As far as the log is [sealed](Self::seal_audit). The cursor is the sequence of the last entry of
    /// the page before.
    pub async fn audit_log(
        &self,
        account: &str,
        filter: AuditFilter<'_>,
        request: PageRequest,
    ) -> Result<Page<LoggedEntry>> {
        let after = request.cursor.as_deref().map(str::parse::<i64>).transpose();
        // In this order, the head is past every linked entry of its account.
        let (linked, head) = (self.audit_progress().await?.linked, self.audit_head(account).await?);
        let end = head.as_ref().map_or(linked, |head| head.sequence.max(linked));
        let (beyond, order) = match filter.is_newest_first {
            true => ("sequence < CAST(? AS BIGINT)", "sequence DESC"),
            false => ("sequence > CAST(? AS BIGINT)", "sequence"),
        };
        let mut entries = Select::new("linked_audit", account)
            .and("sequence <= CAST(? AS BIGINT)", Some(end))
            .within("wallet", filter.wallets)
            .within("app", filter.apps)
            .and("wallet = ?", filter.wallet)
            .and("entry LIKE ?", filter.only_refusals.then_some(r#"%"kind":"refusal"%"#))
            .and(beyond, after.map_err(|_| bad_cursor())?)
            .fetch(&self.readers, order, request.limit + 1, read)
            .await?;
        if let Some((last, head)) = entries.iter_mut().max_by_key(|entry| entry.sequence).zip(head)
        {
            last.head = (last.sequence == head.sequence).then_some(head.signed);
        }
        Ok(request.page(entries, |entry| entry.sequence.to_string()))
    }
}

impl Page<LoggedEntry> {
    pub fn json_lines(&self) -> Result<String> {
        self.items.iter().map(|entry| Ok(to_document(entry)? + "\n")).collect()
    }
}

/// Text that is no entry can only have been written past Lockgate. It must not hide the entries after it.
pub(crate) fn read(row: &AnyRow) -> Result<LoggedEntry> {
    let text: String = column(row, "entry")?;
    let damaged = |_| Map::from_iter([("damaged".to_owned(), text.as_str().into())]);
    Ok(LoggedEntry {
        sequence: number(row, "sequence")?,
        entry: serde_json::from_str(&text).unwrap_or_else(damaged),
        previous: column(row, "previous")?,
        hash: column(row, "hash")?,
        head: None,
    })
}

pub(crate) fn entry_of(record: &ActionRecord, event: Event, at: Timestamp) -> AuditEntry {
    let event = match event {
        Event::Approved => AuditEvent::Approval,
        Event::Signed(transaction_id) => {
            AuditEvent::Signature { authority: record.authority().clone(), transaction_id }
        }
        Event::Intervened(asked) => AuditEvent::Intervention { asked },
        Event::SignedCancellation(id) => {
            AuditEvent::Signature { authority: Authority::Owner, transaction_id: Some(id) }
        }
        Event::Ended(reason) => AuditEvent::Outcome { state: record.state(), reason },
    };
    AuditEntry::about(record, event, at)
}
