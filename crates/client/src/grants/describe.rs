//! A grant as a person reads it.

use lockgate_core::{
    Address, Asset, Chain, Timestamp, limits,
    names::Names,
    policy::{Budget, BudgetKind, Counts, GrantTerms, Limit, Otherwise},
};
use serde::{Deserialize, de};
use serde_json::{Map, Value, json};

use crate::{
    api::Api,
    show::{Sheet, Tone},
    span::{self, Span},
};

#[derive(Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub struct Grant {
    pub id: String,
    pub wallet: Address,
    pub version: String,
    pub terms: GrantTerms,
    /// One for each budget.
    standings: Vec<Standing>,
    advice: Vec<Advice>,
    token_names: TokenNames,
}

/// By id.
pub type TokenNames = std::collections::BTreeMap<String, String>;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Standing {
    left: Option<Limit>,
    some_returns_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Advice {
    kind: String,
    message: String,
}

/// The API gives the terms and how they stand as one object.
impl TryFrom<Map<String, Value>> for Grant {
    type Error = serde_json::Error;

    fn try_from(mut grant: Map<String, Value>) -> Result<Self, Self::Error> {
        fn take<T: de::DeserializeOwned>(
            from: &mut Map<String, Value>,
            field: &str,
        ) -> serde_json::Result<T> {
            serde_json::from_value(from.remove(field).unwrap_or_default())
        }
        let standings = serde_json::from_value(grant.get("budgets").cloned().unwrap_or_default())?;
        let budgets = grant.get_mut("budgets").and_then(Value::as_array_mut).into_iter().flatten();
        for budget in budgets.filter_map(Value::as_object_mut) {
            budget.retain(|field, _| {
                !["left", "someReturnsAt", "allReturnsBy"].contains(&field.as_str())
            });
        }
        let (id, wallet, advice) =
            (take(&mut grant, "id")?, take(&mut grant, "wallet")?, take(&mut grant, "advice")?);
        let (token_names, version) =
            (take(&mut grant, "tokenNames")?, take(&mut grant, "version")?);
        Ok(Self {
            id,
            wallet,
            standings,
            advice,
            token_names,
            version,
            terms: serde_json::from_value(grant.into())?,
        })
    }
}

pub async fn of_wallet(api: &Api, wallet: Address) -> crate::failure::Result<Vec<Grant>> {
    let mut list: Value = api.get(&format!("/v1/wallets/{wallet}/grants"), &Value::Null).await?;
    api.read(list["grants"].take())
}

impl Grant {
    pub async fn add_terms(&self, sheet: &mut Sheet, api: &Api) {
        add_terms(sheet, api, (&self.terms, &self.token_names), &self.standings).await;
    }

    pub(super) async fn describe(&self, sheet: &mut Sheet, api: &Api) {
        sheet.row("Grant", Tone::Strong, &self.id);
        self.add_terms(sheet, api).await;
        if self.terms.otherwise == Otherwise::Ask
            && let Ok(wallet) = api.wallet(self.wallet).await
            && !wallet.approvals.is_one()
        {
            sheet.more(Tone::Plain, format!("by {} different people", wallet.approvals));
        }
        for Advice { kind, message } in &self.advice {
            let is_missing = kind == "missing";
            let (label, tone) =
                if is_missing { ("Warning", Tone::Warn) } else { ("Note", Tone::Plain) };
            sheet.row(label, tone, message);
        }
    }
}

/// For terms that are not in force.
pub async fn proposed(sheet: &mut Sheet, api: &Api, terms: (&GrantTerms, &TokenNames)) {
    add_terms(sheet, api, terms, &[]).await;
}

async fn add_terms(
    sheet: &mut Sheet,
    api: &Api,
    (terms, token_names): (&GrantTerms, &TokenNames),
    standings: &[Standing],
) {
    let names = api.names().await.unwrap_or_default();
    for (index, budget) in terms.budgets.iter().enumerate() {
        add_budget(sheet, api, (budget, standings.get(index)), (&names, terms.chains.len() > 1))
            .await;
    }
    if let Some(most) = terms.max_loss_bps {
        let most = limits::percent(most.0.try_into().unwrap_or(u16::MAX));
        sheet.row("Loss", Tone::Plain, format!("at most {most} on a trade, at its worst case"));
    }
    sheet.list("On", terms.chains.iter().map(|chain| Chain::from(*chain)), "no chain");
    let (pays, calls) = (&terms.recipients, &terms.targets);
    let payees = pays.iter().flatten().map(|payee| crate::show::party(&names, *payee));
    sheet.list("Pays", payees, if pays.is_some() { "none" } else { "anyone" });
    let unlisted = if calls.is_some() { "none" } else { "only plain payments and approvals" };
    sheet.list("Calls", calls.iter().flatten(), unlisted);
    sheet.list("Allows", &terms.spenders, "no spender");
    sheet.list("Signs", terms.messages.iter().map(|rule| json!(rule)), "no message");
    sheet.list(
        "Apps",
        terms.apps.iter().flatten(),
        if terms.apps.is_some() { "none" } else { "any" },
    );
    let called = |id: &String| {
        token_names.get(id).map_or_else(|| id.clone(), |name| format!("{id} ({name})"))
    };
    let untied = if terms.tokens.is_some() { "no token" } else { "any token" };
    sheet.list("For", terms.tokens.iter().flatten().map(called), untied);
    sheet.row(
        "Drift",
        Tone::Plain,
        format!("up to {}", limits::percent(terms.max_tolerance_bps())),
    );
    if terms.enforced {
        sheet.row("Chain", Tone::Plain, "only what it enforces");
    }
    sheet.row("Expires", Tone::Plain, span::relative(terms.end()));
    let is_held = terms.otherwise == Otherwise::Ask;
    sheet.row("Else", Tone::Plain, if is_held { "held for approval" } else { "refused" });
}

async fn add_budget(
    sheet: &mut Sheet,
    api: &Api,
    (budget, standing): (&Budget, Option<&Standing>),
    (names, names_chains): (&Names, bool),
) {
    // While the node is down, base units are still true.
    let label = match budget.unit() {
        Some(unit) => api.label(unit).await.unwrap_or_default(),
        None => Default::default(),
    };
    let shown = |amount| budget.show(amount, &label);
    let name =
        if let Counts::Asset(_, BudgetKind::Debt) = budget.counts { "Loans" } else { "Budget" };
    if let Some(most) = budget.per_commit {
        sheet.row(name, Tone::Plain, format!("{} for each commit", shown(most)));
    }
    if let (Some(most), Some(window)) = (budget.per_window, budget.window_seconds) {
        let left = standing.and_then(|standing| budget.read(standing.left?));
        let left = left.map(|left| format!("{} left of ", shown(left))).unwrap_or_default();
        // Whoever typed 1m may have meant a month.
        let window = if window.0 < 3600 {
            format!("{} seconds", window.0)
        } else {
            Span(window.0).to_string()
        };
        sheet.row(name, Tone::Plain, format!("{left}{} in any {window}", shown(most)));
    }
    if let Some(time) = standing.and_then(|standing| standing.some_returns_at) {
        sheet.more(Tone::Dim, format!("some comes back {}", span::relative(time)));
    }
    for one in budget.assets() {
        let chain = Chain::from(one.chain);
        let asset = match one.asset {
            Asset::Token(token) => Some(crate::show::token(names, chain, token)),
            Asset::Native if budget.unit().is_some() => None,
            Asset::Native => Some(
                names.of_asset(chain, one.asset).unwrap_or("the coin").to_owned() + ", with fees",
            ),
        };
        let words =
            Vec::from_iter(asset.into_iter().chain(names_chains.then(|| format!("on {chain}"))));
        if !words.is_empty() {
            sheet.more(Tone::Dim, words.join(" "));
        }
    }
}
