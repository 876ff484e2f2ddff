//! A grant: what an owner lets the signer do unasked.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Budget, ChainAsset, Charged, Cost, MessageRule, Target, targets};
use crate::{
    Address, Chain, ChainName, Code, Error, GrantId, Result, Timestamp, Who, Whole,
    json::or_default, limits,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct GrantTerms {
    pub expires_at: Whole,
    pub chains: Vec<ChainName>,
    /// Left out, any App.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub apps: Option<Vec<String>>,
    /// Whose commits it covers, with those of the tokens issued from them. A name is replaced by its id. Left out, any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<Vec<String>>,
    /// The contracts or programs that a step may address. Left out, only plain payments and approvals.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub targets: Option<Vec<Target>>,
    /// Who may gain what the wallet loses, pools included. Left out, anyone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recipients: Option<Vec<Address>>,
    /// Who may be given an allowance. Left out, nobody.
    #[serde(default, deserialize_with = "or_default")]
    pub spenders: Vec<Address>,
    /// An asset without a budget may not leave the wallet, and that includes the coin that pays the fee.
    pub budgets: Vec<Budget>,
    /// The messages that may be signed for a plugin's route. Left out, none.
    #[serde(default, deserialize_with = "or_default")]
    pub messages: Vec<MessageRule>,
    /// The widest `toleranceBps` that a Build may have. Left out, 100.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_tolerance_bps: Option<Whole>,
    /// The most that a trade may lose at its worst case, in hundredths of a percent. Both sides must have a price.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_loss_bps: Option<Whole>,
    /// It covers only what the chain itself will enforce.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "std::ops::Not::not")]
    pub enforced: bool,
    #[serde(default, deserialize_with = "or_default")]
    pub otherwise: Otherwise,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Otherwise {
    #[default]
    Refuse,
    /// Hold the Action for the owner.
    Ask,
}

/// A grant that has not been revoked, with what has been charged to it.
#[derive(Debug, Clone, PartialEq)]
pub struct Grant {
    pub id: GrantId,
    pub terms: GrantTerms,
    pub charged: Charged,
}

impl GrantTerms {
    pub fn end(&self) -> Timestamp {
        Timestamp(self.expires_at.0)
    }

    pub fn max_tolerance_bps(&self) -> u16 {
        let most = self.max_tolerance_bps.and_then(|most| most.0.try_into().ok());
        most.unwrap_or(limits::USUAL_TOLERANCE_BPS)
    }

    /// The same for equal terms.
    pub fn version(&self) -> Result<String> {
        crate::attest::digest(self)
    }

    /// Whether it covers this token's commits.
    pub fn is_for(&self, proposer: Option<&Who>) -> bool {
        let is_among = |tokens: &[String]| {
            proposer.is_some_and(|who| tokens.iter().any(|token| who.descends_from(token)))
        };
        self.tokens.as_deref().is_none_or(is_among)
    }

    /// Whether some budget lets the wallet incur this.
    pub fn allows(&self, chain: Chain, cost: Cost) -> bool {
        self.budgets.iter().any(|budget| budget.allows(chain, cost))
    }

    /// The assets that may leave.
    pub fn spendable(&self) -> Vec<ChainAsset> {
        self.budgets.iter().flat_map(Budget::spendable).copied().collect()
    }

    /// The lengths of its budgets' windows, in seconds.
    pub fn windows(&self) -> BTreeSet<u64> {
        self.budgets.iter().filter_map(|budget| Some(budget.window_seconds?.0)).collect()
    }

    /// Refuses terms that cannot mean what their author meant.
    pub fn validate(&self, wallet: Address, now: Timestamp) -> Result<()> {
        let family = wallet.family();
        if self.end() <= now || self.end() > now + limits::GRANT_SECONDS {
            return Err(Error::invalid(
                "expiresAt",
                format!("must be in Unix seconds, after {now} and within 100 years"),
            ));
        }
        for (field, bps) in
            [("maxToleranceBps", self.max_tolerance_bps), ("maxLossBps", self.max_loss_bps)]
        {
            let most = limits::MAX_TOLERANCE_BPS;
            if bps > Some(Whole(most.into())) {
                let cause = format!("is in hundredths of a percent, and at most {most}");
                return Err(Error::invalid(field, cause));
            }
        }
        let targets = self.targets.as_deref().unwrap_or_default();
        let addresses =
            [("recipients", self.recipients.as_deref()), ("spenders", Some(&self.spenders[..]))];
        let others = [
            ("targets", targets.len()),
            ("chains", self.chains.len()),
            ("apps", self.apps.as_ref().map_or(0, Vec::len)),
            ("tokens", self.tokens.as_ref().map_or(0, Vec::len)),
            (
                "budgets",
                self.budgets.iter().map(|one| one.counts.in_dollars().count().max(1)).sum(),
            ),
            ("messages", self.messages.len()),
        ];
        for (field, length) in
            addresses.iter().map(|(field, list)| (*field, list.map_or(0, <[_]>::len))).chain(others)
        {
            if length > limits::GRANT_ENTRIES {
                return Err(Code::TooLarge.at(
                    field,
                    format!("has {length} entries; the limit is {}", limits::GRANT_ENTRIES),
                ));
            }
        }
        if self.budgets.iter().filter(|budget| budget.unit().is_none()).count()
            > limits::DOLLAR_BUDGETS
        {
            let cause = format!("at most {} may be of usd", limits::DOLLAR_BUDGETS);
            return Err(Code::TooLarge.at("budgets", cause));
        }
        for (field, list) in addresses {
            if let Some(index) =
                list.unwrap_or_default().iter().position(|address| address.family() != family)
            {
                return Err(Error::invalid(
                    format!("{field}[{index}]"),
                    format!("is not an {family} address, as the wallet is"),
                ));
            }
        }
        targets::validate(targets, family)?;
        if self.chains.is_empty() {
            return Err(Error::invalid("chains", "is empty; name at least one chain"));
        }
        if let Some(index) =
            self.chains.iter().position(|chain| Chain::from(*chain).family() != family)
        {
            return Err(Error::invalid(
                format!("chains[{index}]"),
                format!("is not an {family} chain, and the wallet is an {family} wallet"),
            ));
        }
        for (index, rule) in self.messages.iter().enumerate() {
            rule.validate(index, family)?;
        }
        for (index, budget) in self.budgets.iter().enumerate() {
            budget.validate(index, &self.chains, family)?;
        }
        Ok(())
    }
}
