//! A grant's budgets in token units. The chain says how many decimals a token has.

use std::str::FromStr;

use lockgate_core::{
    Address, Asset, ChainName, Quantity, Whole,
    policy::{Budget, BudgetKind},
};

use crate::{
    api::Api,
    failure::{Failure, Result},
    funds::label,
    span::Span,
};

/// `ASSET=AMOUNT` for each commit, or `ASSET=AMOUNT/TIME` for a rolling window. `debt:` before it makes it one for loans.
#[derive(Debug, Clone, PartialEq)]
pub struct TypedBudget {
    asset: Asset,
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
        Ok(Self { kind, asset: asset.parse()?, quantity: quantity.parse()?, window })
    }
}

impl TypedBudget {
    pub async fn in_base_units(
        &self,
        api: &Api,
        wallet: Address,
        chain: ChainName,
    ) -> Result<Budget> {
        let Self { asset, kind, quantity, window } = self;
        let refuse = |cause: &str| Failure::input(format!("--budget {asset}: {cause}"));
        let label = label(api, wallet, chain, *asset).await?;
        label.decimals.ok_or_else(|| refuse("it gives no decimals; use --terms"))?;
        let amount = Some(label.base_units(quantity).map_err(|cause| refuse(&cause))?);
        Ok(Budget {
            chain,
            asset: *asset,
            kind: *kind,
            per_commit: amount.filter(|_| window.is_none()),
            per_window: amount.filter(|_| window.is_some()),
            window_seconds: window.map(|window| Whole(window.0)),
        })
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
