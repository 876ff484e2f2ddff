//! Two tools that every model gets, whatever its App: what its wallets hold and may spend, and what they have paid.

use std::collections::BTreeSet;

use lockgate_core::{
    Address, Asset, Caller, Chain, ChainName, Code, Error, Family, Result,
    action::{ActionState, Payment},
    arguments::{read_filled, schema},
    challenge::rfc3339,
    period::Period,
    policy::{BudgetKind, Counts, Grant, Mode, Unit},
    reference::Reference,
    spending::Line,
    tools::ToolContext,
};
use lockgate_pipeline::{Allowance, READ_SCOPES, SpendingQuery};
use lockgate_store::{ActionFilter, PageRequest};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::{
    Answer, Apps, Effect, Selection, ToolInfo,
    model_schema::{Untyped, for_models},
    review::{self, without_blanks},
    scene::Scene,
};

const GET_WALLET: &str = "lockgate_get_wallet";
const GET_PAYMENTS: &str = "lockgate_get_payments";
/// They hide an App's own tools of the same names.
pub const NAMES: [&str; 2] = [GET_WALLET, GET_PAYMENTS];
/// Of each list, so that an answer leaves a model room to think.
const SHOWN: u64 = 20;
const USUAL_SECONDS: u64 = 7 * 24 * 60 * 60;
/// That one call of the family's own tool reads.
const TOKENS_AT_ONCE: usize = 32;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Nothing {}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Payments {
    /// Only the payment of this name, whenever it was made.
    reference: Option<Reference>,
    /// A date in UTC, such as "2027-01-31". By default a week ago.
    from: Option<String>,
    /// The last date. By default today.
    to: Option<String>,
}

/// Unless the token's scopes do not let it call them.
pub fn listed(caller: &Caller) -> Vec<ToolInfo> {
    let tool = |name: &str, description: &str, schema: Value| ToolInfo {
        name: name.to_owned(),
        description: description.to_owned(),
        input_schema: for_models(&schema, Untyped::Text),
        family: None,
        effect: Effect::Reads,
    };
    let tools = [
        tool(
            GET_WALLET,
            "What the wallet holds, what it may still spend unasked and when that comes back, and the names of its payees.",
            schema::<Nothing>(),
        ),
        tool(
            GET_PAYMENTS,
            "What the wallet has paid, and what is under way. Call it before you pay anything that may have been paid.",
            schema::<Payments>(),
        ),
    ];
    tools.into_iter().filter(|_| caller.require_any(&READ_SCOPES).is_ok()).collect()
}

impl Apps {
    /// `None` if the name is no such tool's.
    pub(crate) async fn call_wallet_tool(
        &self,
        caller: &Caller,
        selection: &Selection,
        (name, arguments): (&str, &Value),
    ) -> Result<Option<Answer>> {
        let asked = match name {
            GET_WALLET => read_filled(arguments).map(|Nothing {}| None)?,
            GET_PAYMENTS => Some(read_filled::<Payments>(arguments)?),
            _ => return Ok(None),
        };
        caller.require_any(&READ_SCOPES)?;
        let (scene, mut wallets) = (self.scene(caller, selection).await?, vec![]);
        for wallet in scene.usable_wallets()? {
            wallets.push(match &asked {
                Some(asked) => scene.payments(wallet, asked).await?,
                None => scene.standing(wallet).await?,
            });
        }
        let mut value = json!({ "now": rfc3339(self.pipeline.now()), "wallets": wallets });
        if asked.is_none() {
            value["addressBook"] = json!(self.pipeline.contacts(caller).await?);
        }
        Ok(Some(Answer { value, actions: vec![] }))
    }
}

impl Scene<'_> {
    /// With none, an empty answer would read as "nothing was paid".
    fn usable_wallets(&self) -> Result<Vec<Address>> {
        let found = [Family::Evm, Family::Svm].map(|family| self.context(family).wallet);
        let is_ambiguous = |error: &&Error| error.code == Code::InvalidRequest;
        let mut refusals = found.iter().filter_map(|wallet| wallet.as_ref().err());
        let is_served = |wallet: &Address| self.apps.pipeline.family(wallet.family()).is_ok();
        let usable = Vec::from_iter(found.iter().flatten().copied().filter(is_served));
        match refusals.clone().find(is_ambiguous).or(refusals.next().filter(|_| usable.is_empty()))
        {
            Some(refusal) => Err(refusal.clone()),
            None => Ok(usable),
        }
    }

    async fn standing(&self, wallet: Address) -> Result<Value> {
        let (pipeline, family) = (&self.apps.pipeline, wallet.family());
        let mode = pipeline.wallet(self.caller, family, Some(wallet)).await?.mode;
        let mut grants = pipeline.grants(self.caller, wallet).await?;
        let who = self.caller.who();
        grants.retain(|grant| {
            mode == Mode::Auto
                && grant.terms.is_for(Some(&who))
                && grant.terms.apps.as_ref().is_none_or(|apps| apps.contains(&self.app.name))
        });
        let served = pipeline.family(family)?.chains();
        let chains = self.selection.chain(family).map_or(served, |selected| vec![selected]);
        let holdings = chains.into_iter().map(|chain| self.holdings(wallet, chain, &grants));
        let (holdings, mut shown) = (futures::future::join_all(holdings).await, vec![]);
        for grant in &grants {
            let allowances = pipeline.allowances(grant).await?;
            shown.push(without_blanks([
                ("budgets", allowances.iter().map(|one| budget(grant, one)).collect()),
                ("onlyTo", json!(grant.terms.recipients)),
                ("maxLossBps", json!(grant.terms.max_loss_bps)),
                ("beyondThat", json!(grant.terms.otherwise)),
                ("endsAt", json!(rfc3339(grant.terms.end()))),
            ]));
        }
        Ok(json!({ "address": wallet, "mode": mode, "holdings": holdings, "grants": shown }))
    }

    /// One chain's outage does not hide the others, and never reads as a balance of zero.
    async fn holdings(&self, wallet: Address, chain: Chain, grants: &[Grant]) -> Value {
        let ask = async |tool, arguments: Value| {
            let (tools, chain) = (self.apps.catalog.family(wallet.family())?, Some(chain));
            Result::<_>::Ok(
                tools
                    .call(tool, &arguments, ToolContext { wallet: Ok(wallet), chain })
                    .await?
                    .value,
            )
        };
        let listed = Vec::from_iter(self.apps.pipeline.listed_assets(chain));
        let read = async {
            let (coin, mut tokens) = match chain {
                Chain::Evm(_) => (ask("evm_get_balance", json!({})).await?, vec![]),
                Chain::Svm(_) => {
                    let all = ask("svm_get_token_holdings", json!({})).await?;
                    (ask("svm_get_account_info", json!({})).await?, entries(&all, "mint"))
                }
            };
            // An EVM node cannot list an address's tokens, so these are the ones that somebody has named.
            let budgeted = grants.iter().flat_map(|grant| grant.terms.spendable());
            let budgeted = budgeted.filter(|one| one.chain == chain.into());
            let named = budgeted
                .map(|one| one.asset)
                .chain(listed.iter().map(|one| Asset::Token(one.address)));
            let named =
                named.filter(|asset| *asset != Asset::Native && chain.family() == Family::Evm);
            for some in Vec::from_iter(BTreeSet::from_iter(named)).chunks(TOKENS_AT_ONCE) {
                let held = ask("evm_get_token_holdings", json!({ "tokens": some })).await?;
                tokens.extend(entries(&held, "token_address"));
            }
            for token in &mut tokens {
                let name = listed.iter().find(|one| json!(one.address) == token["token"]);
                token["listedAs"] = json!(name.map(|one| &one.name));
            }
            let coin = &coin["balance"];
            let coin = json!({ "amount": coin["formatted"], "symbol": coin["symbol"] });
            Result::<_>::Ok(json!({ "coin": coin, "tokens": tokens }))
        };
        let mut value = read.await.unwrap_or_else(|error| json!({ "error": error.message }));
        value["chain"] = json!(ChainName::from(chain));
        value
    }

    async fn payments(&self, wallet: Address, asked: &Payments) -> Result<Value> {
        let of_wallet = ActionFilter { wallet: Some(wallet), ..ActionFilter::default() };
        if let Some(reference) = &asked.reference {
            let named =
                self.actions(ActionFilter { reference: Some(reference), ..of_wallet }).await?;
            return Ok(json!({ "address": wallet, "actions": named }));
        }
        // Before the lines, so that an Action which ends meanwhile is in one of the two.
        let mut open = vec![];
        for state in [ActionState::Pending, ActionState::Submitted] {
            open.extend(self.actions(ActionFilter { state: Some(state), ..of_wallet }).await?);
        }
        let (pipeline, mut period) =
            (&self.apps.pipeline, Period::read(asked.from.as_deref(), asked.to.as_deref())?);
        let from =
            *period.from.get_or_insert(period.until.unwrap_or(pipeline.now()) - USUAL_SECONDS);
        let (wallet, limit) = (Some(wallet), Some(SHOWN));
        let query = SpendingQuery {
            period,
            wallet,
            limit,
            is_newest_first: true,
            ..SpendingQuery::default()
        };
        let spending = pipeline.spending(self.caller, &query).await?;
        Ok(json!({
            "address": wallet,
            "underWay": open,
            "since": rfc3339(from),
            "newestFirst": Value::from_iter(spending.lines.iter().map(line)),
            "hasOlder": spending.next_cursor.is_some(),
            "totals": spending.totals,
            "warnings": spending.warnings,
        }))
    }

    async fn actions(&self, filter: ActionFilter<'_>) -> Result<Vec<Value>> {
        let (pipeline, mut shown) = (&self.apps.pipeline, vec![]);
        let page =
            pipeline.actions(self.caller, filter, PageRequest::new(None, Some(SHOWN))?).await?;
        for action in page.items {
            let (action, reviewed, build) = pipeline.review(self.caller, &action.id).await?;
            let mut told = review::of_action(&action, &self.apps.public_url);
            told.remove("outcome");
            told.insert("funds".into(), json!(action.outcome.and_then(|outcome| outcome.funds)));
            told.insert("does".into(), reviewed.title.into());
            told.insert(
                "pays".into(),
                Payment::of_build(&build).iter().map(Payment::shown).collect(),
            );
            shown.push(told.into());
        }
        if page.next_cursor.is_some() {
            shown.push(json!({ "more": "older ones are left out here, so do not take a payment that is missing for unpaid" }));
        }
        Ok(shown)
    }
}

/// A holdings tool's tokens, whose address is in `field`.
fn entries(answer: &Value, field: &str) -> Vec<Value> {
    let entry = |held: &Value| {
        let (balance, error) = (&held["balance"], held["error"].clone());
        let (amount, symbol) = (balance["formatted"].clone(), balance["symbol"].clone());
        without_blanks([
            ("token", held[field].clone()),
            ("amount", amount),
            ("callsItself", symbol),
            ("error", error),
        ])
        .into()
    };
    answer["holdings"].as_array().into_iter().flatten().map(entry).collect()
}

fn budget(grant: &Grant, Allowance { budget, label, returns }: &Allowance) -> Value {
    let shown = |amount: Option<_>| json!(amount.map(|amount| budget.show(amount, label)));
    let [first, last] = [0, 1].map(|which| json!(returns.map(|times| rfc3339(times[which]))));
    let (chain, asset, assets, kind) = match &budget.counts {
        Counts::Asset(own, kind) => (json!(own.chain), json!(own.asset), None, *kind),
        Counts::Dollars { assets, .. } => {
            (Value::Null, json!(Unit::Usd), Some(assets), BudgetKind::Spend)
        }
    };
    let told = without_blanks([
        ("chain", chain),
        ("asset", asset),
        ("assets", json!(assets)),
        ("kind", json!(kind)),
        ("perCommit", shown(budget.per_commit)),
        ("perWindow", shown(budget.per_window)),
        ("windowSeconds", json!(budget.window_seconds)),
        ("left", shown(grant.charged.left(budget))),
        ("someReturnsAt", first),
        ("allSpentReturnsBy", last),
    ]);
    told.into()
}

fn line(line: &Line) -> Value {
    let simulated = line.simulated.as_ref().map(|sum| &sum.units);
    let told = without_blanks([
        ("time", json!(rfc3339(line.time))),
        ("kind", json!(line.kind)),
        ("amount", json!(line.units)),
        ("mayHaveBeen", json!(simulated)),
        ("asset", line.asset_name.as_ref().map_or(json!(line.asset), |name| json!(name))),
        ("to", json!(line.payee)),
        ("toName", json!(line.payee_name)),
        ("reference", json!(line.reference)),
        ("action", json!(line.action)),
        ("note", json!(line.note)),
    ]);
    told.into()
}
