//! What an owner should know of a grant: what keeps it from ever paying, and what it adds to the others.

use lockgate_core::{
    Address, Asset, Caller, Chain, Code, Family, Result, Whole, limits,
    policy::{Budget, ChainAsset, Grant, GrantTerms, Mode, Otherwise, Target},
    svm,
};
use lockgate_store::{Token, Wallet};
use serde::Serialize;
use utoipa::ToSchema;

use crate::Pipeline;

/// Of one kind, since a grant may name a thousand assets.
const SHOWN: usize = 16;

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Advice {
    pub kind: AdviceKind,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum AdviceKind {
    /// Without this, some or all of what it is for is never paid.
    Missing,
    /// Another grant lets the same asset leave, and budgets add up.
    Adds,
    /// It promises less than it may seem to.
    Caution,
}

impl Pipeline {
    /// No node is asked.
    pub async fn advice(
        &self,
        caller: &Caller,
        wallet: Address,
        grant: &Grant,
    ) -> Result<Vec<Advice>> {
        let (terms, linked) = (&grant.terms, self.usable(caller, wallet).await?);
        let mut missing = self.missing_in_wallet(caller, &linked, terms).await?;
        missing.extend(self.missing_in_terms(terms, wallet.family()));
        let limits_loss = terms.max_loss_bps.is_some();
        let signs_text = terms.messages.iter().any(|rule| rule.starts_with.is_some());
        let has_total = terms.budgets.iter().any(|budget| budget.per_window.is_some());
        let has_dollars = terms.budgets.iter().any(|budget| budget.unit().is_none());
        let has_contracts = !terms.spenders.is_empty()
            || terms.targets.iter().flatten().any(|one| one.address().is_some());
        let cautions = unmet([
            (!has_contracts || terms.chains.len() == 1, "Its venues and spenders hold on each of its chains. On another chain, the same address may be anyone's.".into()),
            (has_total || !has_dollars, "Its dollars are limited only for each commit, so there is no limit on the total. Give the budget a window, such as a day.".into()),
            (!limits_loss || terms.enforced, "The loss limit is checked just before each signature, and the market can still move after that. To hold a trade to it on chain, cover only what the chain enforces (enforced).".into()),
            (!limits_loss || !signs_text, "It signs plain messages. If a venue takes one as an order, neither the loss limit nor a budget bounds that.".into()),
        ]);
        let of = |kind, all: Vec<String>| {
            all.into_iter().take(SHOWN).map(move |message| Advice { kind, message })
        };
        Ok(of(AdviceKind::Missing, missing).chain(of(AdviceKind::Caution, cautions)).collect())
    }

    /// What it adds to the wallet's other grants, in token units as far as the node gives them.
    pub async fn overlaps(
        &self,
        caller: &Caller,
        wallet: Address,
        grant: &Grant,
    ) -> Result<Vec<Advice>> {
        let (own, mut all) = (grant.terms.spendable(), vec![]);
        for other in self.grants(caller, wallet).await?.iter().filter(|other| other.id != grant.id)
        {
            let shares = |budget: &&Budget| budget.spendable().iter().any(|one| own.contains(one));
            for theirs in other.terms.budgets.iter().filter(shares).take(SHOWN - all.len()) {
                let label = self.label_of(theirs).await;
                let show = |amount| theirs.show(amount, &label);
                let limit = match (theirs.per_window.zip(theirs.window_seconds), theirs.per_commit)
                {
                    (Some((most, window)), _) => format!("{} {}", show(most), each(window)),
                    (None, most) => format!("{} in each commit", show(most.unwrap_or_default())),
                };
                let is_alike = |ours: &&Budget| {
                    (ours.unit(), ours.window_seconds) == (theirs.unit(), theirs.window_seconds)
                };
                let ours = grant
                    .terms
                    .budgets
                    .iter()
                    .filter(is_alike)
                    .filter_map(|ours| ours.per_window)
                    .min();
                let together = ours.zip(theirs.per_window).map(|(ours, theirs)| {
                    format!(" Together they allow {}.", show(ours.saturating_add(theirs)))
                });
                let message = format!(
                    "It adds to the grant {}, which allows {limit}.{}",
                    other.id,
                    together.unwrap_or_default()
                );
                all.push(Advice { kind: AdviceKind::Adds, message });
            }
        }
        Ok(all)
    }

    async fn missing_in_wallet(
        &self,
        caller: &Caller,
        wallet: &Wallet,
        terms: &GrantTerms,
    ) -> Result<Vec<String>> {
        let (&Wallet { address, mode, approvals, .. }, now) = (wallet, self.now());
        let has_signer = match self.require_signer(address).await {
            Err(error) if error.code != Code::PolicyDenied => return Err(error),
            checked => checked.is_ok(),
        };
        let delegates =
            self.store.delegates(&caller.account, (address, terms.tokens.as_deref()), now).await?;
        let (has_delegate, mut able) = (!delegates.is_empty(), approvals.people());
        if terms.otherwise == Otherwise::Ask && !approvals.is_one() {
            let people = self.store.approvers(&caller.account, address, now).await?;
            let is_an_approver =
                |token: &Token| token.person.as_ref().is_some_and(|one| people.contains(one));
            able = people.len() - usize::from(has_delegate && delegates.iter().all(is_an_approver));
        }
        let among =
            if terms.tokens.is_some() { "None of its tokens still works and" } else { "No token" };
        Ok(unmet([
            (
                mode == Mode::Auto,
                format!(
                    "The wallet's mode is {mode}, and a grant applies only while the server signs for it (the mode auto)."
                ),
            ),
            (
                has_signer,
                "The server has no signer for this wallet; the operator adds a [[signer]] table."
                    .into(),
            ),
            (
                has_delegate,
                format!(
                    "{among} has the scope custody:delegate for this wallet, which an agent needs."
                ),
            ),
            (
                able >= approvals.people(),
                format!(
                    "What it holds needs {approvals} people, and only {able} could approve. The person whose token proposes never counts."
                ),
            ),
        ]))
    }

    fn missing_in_terms(&self, terms: &GrantTerms, family: Family) -> Vec<String> {
        let is_empty = |list: Option<usize>| list == Some(0);
        let targets = terms.targets.as_ref();
        let lists = |address| {
            let has_it = |one: &Target| *one == Target::PLAIN || one.address() == Some(address);
            targets.is_none_or(|targets| targets.iter().any(has_it))
        };
        let is_program = |address: &Address| {
            family == Family::Svm
                && targets.into_iter().flatten().any(|one| one.address() == Some(*address))
        };
        let programs = Vec::from_iter(terms.recipients.iter().flatten().map(is_program));
        let mut missing = unmet([
            (
                programs.is_empty() || programs.contains(&false),
                "Its recipients are all among its targets, and a program holds no funds; list the owner of each pool's token accounts.".into(),
            ),
            (
                !is_empty(terms.recipients.as_ref().map(Vec::len)),
                "Its recipients are empty, so nobody may be paid.".into(),
            ),
            (
                !is_empty(targets.map(Vec::len)),
                "Its targets are empty, so nothing may be called.".into(),
            ),
            (
                !is_empty(terms.apps.as_ref().map(Vec::len)),
                "Its apps are empty, so no Build is covered.".into(),
            ),
            (
                terms.max_loss_bps.is_none() || targets.is_some(),
                "It has a loss limit but names no venue (targets), so it covers payments and no trade.".into(),
            ),
        ]);
        let is_zero = |budget: &Budget| {
            [budget.per_commit, budget.per_window].contains(&Some(Default::default()))
        };
        missing.extend(unmet([(
            !terms.budgets.iter().any(is_zero),
            "One of its budgets is zero, so nothing of that may leave.".into(),
        )]));
        let (served, spendable) = (Vec::from_iter(self.chains()), terms.spendable());
        for chain in terms.chains.iter().map(|chain| Chain::from(*chain)) {
            missing.extend(unmet([
                (served.contains(&chain), format!("This server does not serve {chain}.")),
                (
                    terms.allows(chain, Asset::Native.into()),
                    format!("With no budget for the coin (native) on {chain}, it cannot pay a fee there."),
                ),
            ]));
        }
        for ChainAsset { chain, asset } in spendable {
            let chain = Chain::from(chain);
            let name =
                match self.listed_assets(chain).find(|one| Asset::Token(one.address) == asset) {
                    Some(listed) => format!("{} ({asset})", listed.name),
                    None => asset.to_string(),
                };
            let in_dollars = terms
                .budgets
                .iter()
                .any(|one| one.unit().is_none() && one.allows(chain, asset.into()));
            let trades = terms.max_loss_bps.is_some() && asset != Asset::Native;
            let is_callable = match (asset, family) {
                (Asset::Token(token), Family::Evm) => lists(token),
                (Asset::Token(_), Family::Svm) => svm::TOKEN_PROGRAMS.into_iter().any(lists),
                (Asset::Native, _) => true,
            };
            let lacking = if family == Family::Evm { "that token" } else { "a token program" };
            missing.extend(unmet([
                (!(in_dollars || trades) || self.sources.source(chain, asset).is_some(), format!("{name} on {chain} has no price, so no dollar rule passes on it; the operator gives it one in an [[asset]] table.")),
                (is_callable, format!("Its targets lack {lacking}, so {name} can be neither paid nor approved.")),
            ]));
        }
        if terms.max_loss_bps == Some(Whole(0)) {
            missing.push(format!(
                "With a loss limit of 0, only a trade that gains passes. A maxLossBps of 100 is {}.",
                limits::percent(100)
            ));
        }
        missing
    }
}

fn unmet<const N: usize>(needs: [(bool, String); N]) -> Vec<String> {
    needs.into_iter().filter(|(is_met, _)| !is_met).map(|(_, message)| message).collect()
}

fn each(Whole(seconds): Whole) -> String {
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute"), (1, "second")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds % size == 0).unwrap_or(units[3]);
    if seconds == size {
        format!("in any {unit}")
    } else {
        format!("in any {} {unit}s", seconds / size)
    }
}
