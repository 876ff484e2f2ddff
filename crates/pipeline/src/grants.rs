//! An owner makes, edits and revokes grants.

use std::collections::BTreeMap;

use lockgate_core::{
    Address, Caller, Code, Error, Result, Scope, TokenId, json,
    policy::{Grant, GrantTerms, PolicyChange},
};
use lockgate_store::{Changed, no_such_grant};
use serde_json::Value;

use crate::{Pipeline, READ_SCOPES, check_key, owner::require_visible};

/// A grant as it would be.
pub struct Draft {
    pub grant: Grant,
    /// The fields in which it would allow more than the policy does.
    pub widens: Vec<&'static str>,
}

impl Pipeline {
    /// Terms that name no Apps get the token's own.
    pub async fn grant(
        &self,
        caller: &Caller,
        wallet: Address,
        terms: GrantTerms,
        key: Option<&str>,
    ) -> Result<Changed<Grant>> {
        caller.require(Scope::WalletAdmin)?;
        require_visible(caller, wallet)?;
        key.map(check_key).transpose()?;
        self.store.create_grant(caller, wallet, confined(caller, terms)?, key, self.now()).await
    }

    /// Each of `fields` takes the place of the grant's own, and null that of leaving it out.
    pub async fn edit_grant(
        &self,
        caller: &Caller,
        (id, if_version): (&str, Option<&str>),
        fields: &Value,
    ) -> Result<(Address, Changed<Grant>)> {
        caller.require(Scope::WalletAdmin)?;
        let (wallet, _) = self.store.grant_terms(&caller.account, id).await?;
        let edit = |wallet, terms: &GrantTerms| {
            require_own(caller, wallet, terms)?;
            if if_version.is_some_and(|seen| terms.version().as_deref() != Ok(seen)) {
                return Err(Code::RevisionConflict
                    .at("ifVersion", "the grant has been edited since; read it again"));
            }
            confined(caller, edited(terms, fields)?)
        };
        Ok((wallet, self.store.edit_grant(caller, id, edit, self.now()).await?))
    }

    /// What these terms would make, or with an `id` what these fields would make of that grant. Nothing is written.
    pub async fn draft_grant(
        &self,
        caller: &Caller,
        wallet: Address,
        id: Option<&str>,
        fields: &Value,
    ) -> Result<Draft> {
        caller.require(Scope::WalletAdmin)?;
        require_visible(caller, wallet)?;
        let policy = self.store.policy(&caller.account, wallet, self.now()).await?;
        policy.mode.ok_or_else(|| lockgate_store::not_linked(wallet))?;
        let find = |id: &str| {
            policy.grants.iter().find(|grant| *grant.id == *id).ok_or_else(no_such_grant)
        };
        let earlier = id.map(find).transpose()?;
        let terms = match earlier {
            Some(earlier) => require_own(caller, wallet, &earlier.terms)
                .and_then(|()| edited(&earlier.terms, fields))?,
            None => json::read(fields)?,
        };
        let asked = (confined(caller, terms)?, earlier.map(|earlier| &earlier.terms));
        let terms = self.store.settled_terms(caller, wallet, asked, self.now()).await?;
        let (id, charged) =
            earlier.map(|one| (one.id.clone(), one.charged.clone())).unwrap_or_default();
        let widens = policy
            .widenings(&PolicyChange::EditGrant { grant: id.clone(), terms: terms.clone().into() });
        Ok(Draft { grant: Grant { id, terms, charged }, widens })
    }

    pub async fn grants(&self, caller: &Caller, wallet: Address) -> Result<Vec<Grant>> {
        caller.require_any(&READ_SCOPES)?;
        require_visible(caller, wallet)?;
        let mut grants = self.store.grants(&caller.account, wallet, self.now()).await?;
        grants.retain(|grant| !names_other_apps(caller, &grant.terms));
        Ok(grants)
    }

    /// A live grant, with its wallet.
    pub async fn grant_by_id(&self, caller: &Caller, id: &str) -> Result<(Address, Grant)> {
        caller.require_any(&READ_SCOPES)?;
        let (wallet, _) = self.store.grant_terms(&caller.account, id).await?;
        let grants = match self.grants(caller, wallet).await {
            Err(Error { code: Code::NotFound, .. }) => vec![],
            grants => grants?,
        };
        Ok((wallet, grants.into_iter().find(|grant| *grant.id == *id).ok_or_else(no_such_grant)?))
    }

    /// Of the tokens that a grant is for.
    pub async fn token_names(
        &self,
        caller: &Caller,
        terms: &GrantTerms,
    ) -> Result<BTreeMap<TokenId, String>> {
        self.store.token_names(&caller.account, terms.tokens.as_deref().unwrap_or_default()).await
    }

    pub async fn revoke_grant(&self, caller: &Caller, id: &str) -> Result<()> {
        caller.require(Scope::WalletAdmin)?;
        let check = |wallet, terms: &GrantTerms| require_own(caller, wallet, terms);
        self.store.revoke_grant(caller.into(), id, check, self.now()).await
    }
}

fn edited(terms: &GrantTerms, fields: &Value) -> Result<GrantTerms> {
    let fields =
        fields.as_object().ok_or_else(|| Error::invalid("body", "must be a JSON object"))?;
    let mut whole = serde_json::json!(terms);
    fields.iter().for_each(|(name, value)| whole[name] = value.clone());
    json::read(&whole)
}

fn confined(caller: &Caller, mut terms: GrantTerms) -> Result<GrantTerms> {
    terms.apps = terms.apps.or_else(|| caller.apps.clone().map(Vec::from_iter));
    if names_other_apps(caller, &terms) {
        return Err(Code::InsufficientScope.at("apps", "your token is confined to other Apps"));
    }
    Ok(terms)
}

/// Refuses a grant that the caller may not change.
fn require_own(caller: &Caller, wallet: Address, terms: &GrantTerms) -> Result<()> {
    if !caller.sees_wallet(wallet) || names_other_apps(caller, terms) {
        return Err(no_such_grant());
    }
    if terms.apps.is_none() { caller.require_owner() } else { Ok(()) }
}

fn names_other_apps(caller: &Caller, terms: &GrantTerms) -> bool {
    terms.apps.iter().flatten().any(|app| !caller.sees_app(app))
}
