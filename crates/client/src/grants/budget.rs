//! A grant's budgets in token units. The chain says how many decimals a token has.

use std::str::FromStr;

use lockgate_core::{
    Asset, ChainName, Quantity, Whole,
    names::Names,
    policy::{Budget, BudgetKind, ChainAsset, Counts, Unit},
    price::Usd,
};

use crate::{
    api::Api,
    failure::{Failure, Result},
    span::Span,
};

/// `ASSET=AMOUNT` for each commit, or `ASSET=AMOUNT/TIME` for a rolling window. `debt:` before it makes it one for loans.
#[derive(Debug, Clone, PartialEq)]
pub struct TypedBudget {
    /// `usd`, `native`, an address or a listed name.
    asset: String,
    kind: BudgetKind,
    quantity: Quantity,
    window: Option<Span>,
}

impl FromStr for TypedBudget {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let (asset, limit) =
            typed.split_once('=').ok_or("write ASSET=AMOUNT or ASSET=AMOUNT/TIME")?;
        let (quantity, window) = match limit.split_once('/') {
            Some((quantity, window)) => (quantity, Some(window.parse()?)),
            None => (limit, None),
        };
        let (kind, asset) = match asset.strip_prefix("debt:") {
            Some(owed) => (BudgetKind::Debt, owed),
            None => (BudgetKind::Spend, asset),
        };
        Ok(Self { kind, asset: asset.trim().to_owned(), quantity: quantity.parse()?, window })
    }
}

impl TypedBudget {
    pub fn is_in_dollars(&self) -> bool {
        self.asset.parse() == Ok(Unit::Usd)
    }

    /// `in_dollars` is what a budget of dollars lets leave.
    pub async fn in_base_units(
        &self,
        api: &Api,
        chains: &[ChainName],
        (in_dollars, names): (&[ChainAsset], &Names),
    ) -> Result<Budget> {
        let Self { asset, kind, quantity, window } = self;
        let refuse = |cause: String| Failure::input(format!("--budget {asset}: {cause}"));
        let (counts, amount) = match chains {
            _ if self.is_in_dollars() && !kind.is_spend() => {
                Err("give each debt a budget in its own asset".into())
            }
            _ if self.is_in_dollars()
                && chains.iter().any(|chain| names.asset_named(asset, (*chain).into()).is_ok())
                && asset != "usd" =>
            {
                Err("a listed token has that name; write usd for dollars, or the token's address"
                    .into())
            }
            _ if self.is_in_dollars() => {
                let counts = Counts::Dollars { assets: in_dollars.to_vec(), former: vec![] };
                Usd::try_from(quantity).map(|dollars| (counts, dollars.0))
            }
            &[chain] => {
                let unit = ChainAsset { chain, asset: named(asset, chain, names).map_err(refuse)? };
                let label = api.label(unit).await?;
                label.decimals.ok_or_else(|| refuse("it gives no decimals; use --terms".into()))?;
                label.base_units(quantity).map(|amount| (Counts::Asset(unit, *kind), amount))
            }
            _ => Err("it is for one chain; give one --chain, or use --terms".into()),
        }
        .map_err(refuse)?;
        Ok(Budget {
            counts,
            per_commit: window.is_none().then_some(amount),
            per_window: window.map(|_| amount),
            window_seconds: window.map(|window| Whole(window.0)),
        })
    }
}

fn named(typed: &str, chain: ChainName, names: &Names) -> Result<Asset, String> {
    match typed == "native" || lockgate_core::names::looks_like_address(typed) {
        true => typed.parse(),
        false => names.asset_named(typed, chain.into()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn a_budget_is_read_exactly_or_refused(cents: u32, hours in 1..999_u64, junk in "[,/=x-]{1,3}") {
            let amount = format!("{}.{:02}", cents / 100, cents % 100);
            let budget: TypedBudget = format!("native={amount}/{hours}h").parse().unwrap();
            prop_assert_eq!(budget.quantity.in_base_units(2), Ok(u64::from(cents).into()));
            prop_assert_eq!(budget.window, Some(Span(hours * 3600)));
            let damaged = format!("native={amount}{junk}");
            prop_assert!(damaged.parse::<TypedBudget>().is_err());
        }
    }
}
