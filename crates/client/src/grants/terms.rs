//! A grant's terms from options, with what a person would rather not have to say filled in.

use std::str::FromStr;

use lockgate_core::{
    Address, Chain, ChainName, Clock, Family, Quantity, limits,
    names::Names,
    policy::{Budget, ChainAsset, Counts, Otherwise, Target},
    price::Prices,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{budget::TypedBudget, describe::Grant};
use crate::{
    api::Api,
    failure::{Failure, Result},
    request::named,
    span::Span,
};

const USUAL_LIFE: Span = Span(30 * 24 * 60 * 60);

#[derive(clap::Args)]
pub struct TermsArgs {
    /// In whole tokens or dollars: usd=500/1d, TOKEN=100/1d, native=0.5 a commit, or debt:TOKEN=100/1d for loans; repeatable
    #[arg(long, value_name = "ASSET=AMOUNT[/TIME]")]
    budget: Vec<TypedBudget>,
    /// What a budget of usd lets leave, by address or listed name; repeatable [default: all that have a price]
    #[arg(long)]
    asset: Vec<String>,
    /// The chain id or cluster; repeatable with usd [default: the server's]
    #[arg(long, value_parser = named::<ChainName>)]
    chain: Vec<ChainName>,
    /// How long it lasts, such as 7d [default: 30d]
    #[arg(long, value_name = "TIME")]
    expires_in: Option<Span>,
    /// The most that a trade may lose at its worst case, such as 1%
    #[arg(long, value_name = "PERCENT")]
    max_loss: Option<Percent>,
    /// A router or program to trade the budgeted assets on. It becomes a target beside plain payments, and on EVM a spender; repeatable
    #[arg(long, value_name = "ADDRESS")]
    venue: Vec<Address>,
    /// Who may be paid; repeatable [default: anyone]
    #[arg(long, value_name = "ADDRESS")]
    recipient: Option<Vec<Address>>,
    /// What may be called, one function of it, or `plain`; repeatable [default: only plain payments and approvals]
    #[arg(long, value_name = "ADDRESS[:FUNCTION]")]
    target: Option<Vec<Target>>,
    /// Who may be given an allowance; repeatable [default: nobody]
    #[arg(long, value_name = "ADDRESS")]
    spender: Option<Vec<Address>>,
    /// Whose operations it covers; repeatable [default: any App's]
    #[arg(long)]
    app: Option<Vec<String>>,
    /// The name or id of a token whose commits it covers; repeatable [default: any token's]
    #[arg(long = "for", value_name = "TOKEN")]
    tokens: Option<Vec<String>>,
    /// The widest tolerance that a Build may ask for, in hundredths of a percent [default: 100]
    #[arg(long, value_name = "BPS")]
    max_tolerance_bps: Option<u64>,
    /// Cover only what the chain itself will enforce
    #[arg(long)]
    enforced: bool,
    /// Hold for approval what it does not cover
    #[arg(long)]
    ask: bool,
    /// Refuse what it does not cover, as a new grant does
    #[arg(long, conflicts_with = "ask")]
    refuse: bool,
}

/// In hundredths of a percent. The sign is required, since `100` could as well mean those.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Percent(u16);

impl FromStr for Percent {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let number =
            typed.trim().strip_suffix('%').ok_or("write it with its sign, such as 1% or 0.5%")?;
        let bps =
            number.parse::<Quantity>()?.in_base_units(2).ok().and_then(|bps| bps.0.try_into().ok());
        let bps = bps.filter(|bps| *bps <= limits::MAX_TOLERANCE_BPS);
        bps.map(Self).ok_or_else(|| "must be 0% to 100%, with at most two decimals".into())
    }
}

impl TermsArgs {
    pub fn asking(self, asks: bool) -> Self {
        Self { ask: self.ask || asks, ..self }
    }

    pub async fn new_terms(mut self, api: &Api, wallet: Address) -> Result<Value> {
        #[derive(Deserialize)]
        struct Me {
            chains: Vec<ChainName>,
        }
        if self.budget.is_empty() {
            return Err(Failure::input("give --budget, or else --terms"));
        }
        if self.chain.is_empty() {
            let mut served = api.get::<Me>("/v1/me", &Value::Null).await?.chains;
            served.retain(|chain| Chain::from(*chain).family() == wallet.family());
            self.require_named(&served)?;
            self.chain = served;
        }
        self.expires_in.get_or_insert(USUAL_LIFE);
        let chains = self.chain.clone();
        self.fields(api, wallet, &chains, vec![]).await
    }

    pub async fn edits(mut self, api: &Api, grant: &Grant) -> Result<Value> {
        let (terms, is_added) = (&grant.terms, !self.venue.is_empty());
        self.require_named(&terms.chains)?;
        // A venue joins the others.
        if is_added {
            self.target = self.target.or_else(|| terms.targets.clone());
            self.spender = self.spender.or_else(|| Some(terms.spenders.clone()));
        }
        let chains = if self.chain.is_empty() { &terms.chains } else { &self.chain }.clone();
        let fields = self.fields(api, grant.wallet, &chains, terms.budgets.clone()).await?;
        match fields == json!({}) {
            true => Err(Failure::input("give an option to change, or --terms")),
            false => Ok(fields),
        }
    }

    /// On another chain, a contract's address may be anyone's.
    fn require_named(&self, chains: &[ChainName]) -> Result<()> {
        let has_contracts =
            self.target.is_some() || self.spender.is_some() || !self.venue.is_empty();
        if has_contracts && self.chain.is_empty() && chains.len() > 1 {
            return Err(Failure::input(
                "it would hold on several chains; give --chain for each that has these contracts",
            ));
        }
        Ok(())
    }

    /// Those that the options name.
    async fn fields(
        mut self,
        api: &Api,
        wallet: Address,
        chains: &[ChainName],
        earlier: Vec<Budget>,
    ) -> Result<Value> {
        let budgets = self.budgets(api, chains, earlier.clone()).await?;
        if !self.venue.is_empty() {
            self.add_venues(wallet.family());
        }
        let otherwise =
            self.ask.then_some(Otherwise::Ask).or(self.refuse.then_some(Otherwise::Refuse));
        let mut fields = json!({
            "expiresAt": self.expires_in.map(|life| Clock::system().now() + life.0),
            "chains": Some(self.chain).filter(|chains| !chains.is_empty()),
            "apps": self.app, "tokens": self.tokens, "targets": self.target,
            "recipients": self.recipient, "spenders": self.spender,
            "budgets": Some(budgets).filter(|budgets| *budgets != earlier),
            "maxToleranceBps": self.max_tolerance_bps, "maxLossBps": self.max_loss.map(|most| most.0),
            "enforced": self.enforced.then_some(true), "otherwise": otherwise,
        });
        fields
            .as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|_, value| !value.is_null()));
        Ok(fields)
    }

    async fn budgets(
        &self,
        api: &Api,
        chains: &[ChainName],
        mut all: Vec<Budget>,
    ) -> Result<Vec<Budget>> {
        let names: Names = if self.budget.is_empty() && self.asset.is_empty() {
            return Ok(all);
        } else {
            api.names().await?
        };
        let mut of_dollars =
            all.iter().filter(|budget| budget.unit().is_none()).map(Budget::assets);
        let kept = of_dollars.next().map(<[_]>::to_vec);
        let edits_dollars =
            !self.asset.is_empty() || self.budget.iter().any(TypedBudget::is_in_dollars);
        if edits_dollars && of_dollars.any(|other| Some(other) != kept.as_deref()) {
            return Err(Failure::input(
                "its budgets of usd are for different assets; edit them with --terms",
            ));
        }
        let in_dollars = match (&self.asset[..], kept) {
            ([], Some(kept)) => kept,
            ([], None) if !self.budget.iter().any(TypedBudget::is_in_dollars) => vec![],
            (_, None) if !self.budget.iter().any(TypedBudget::is_in_dollars) => {
                return Err(Failure::input("--asset is for a --budget of usd"));
            }
            (named, _) => priced_assets(api, chains, named, &names).await?,
        };
        let mut typed = vec![];
        for budget in &self.budget {
            typed.push(budget.in_base_units(api, chains, (&in_dollars, &names)).await?);
        }
        for budget in &mut all {
            if let Counts::Dollars { assets, .. } = &mut budget.counts
                && !self.asset.is_empty()
            {
                assets.clone_from(&in_dollars);
            }
        }
        let is_alike = |old: &Budget, new: &Budget| {
            old.counts == new.counts || (old.unit(), new.unit()) == (None, None)
        };
        all.retain(|old| !typed.iter().any(|new| is_alike(old, new)));
        Ok([all, typed].concat())
    }

    fn add_venues(&mut self, family: Family) {
        let targets = self.target.get_or_insert_default();
        for target in
            [Target::PLAIN].into_iter().chain(self.venue.iter().copied().map(Target::Whole))
        {
            targets.extend(Some(target).filter(|new| !targets.contains(new)));
        }
        let spenders = self.spender.get_or_insert_default();
        for venue in self.venue.iter().filter(|_| family == Family::Evm) {
            spenders.extend(Some(venue).filter(|venue| !spenders.contains(venue)));
        }
    }
}

/// Those on these chains that have a source of prices, or of those only the `named`.
async fn priced_assets(
    api: &Api,
    chains: &[ChainName],
    named: &[String],
    names: &Names,
) -> Result<Vec<ChainAsset>> {
    #[derive(Deserialize)]
    struct Listed {
        prices: Prices,
    }
    let Listed { prices } = api.get("/v1/prices", &Value::Null).await?;
    let mut priced =
        Vec::from_iter(prices.0.iter().map(|price| ChainAsset::new(price.chain, price.asset)));
    priced.retain(|one| chains.contains(&one.chain));
    let is = |one: &ChainAsset, typed: &String| {
        typed.parse().or_else(|_| names.asset_named(typed, one.chain.into())) == Ok(one.asset)
    };
    let fix = "the operator gives an asset a price in an [[asset]] table";
    if let Some(typed) = named.iter().find(|typed| !priced.iter().any(|one| is(one, typed))) {
        return Err(Failure::input(format!(
            "--asset {typed}: no asset with a price is called that; {fix}"
        )));
    }
    priced.retain(|one| named.is_empty() || named.iter().any(|typed| is(one, typed)));
    Some(priced)
        .filter(|priced| !priced.is_empty())
        .ok_or_else(|| Failure::input(format!("--budget usd: nothing has a price; {fix}")))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn a_percent_needs_its_sign_and_is_read_exactly(bps in 0..20_000_u16) {
            let number = format!("{}.{:02}", bps / 100, bps % 100);
            prop_assert_eq!(format!(" {number} %").parse().ok(), (bps <= 10_000).then_some(Percent(bps)));
            for unclear in [number.clone(), format!("{number}1%"), format!("-{number}%")] {
                prop_assert!(unclear.parse::<Percent>().is_err());
            }
        }
    }
}
