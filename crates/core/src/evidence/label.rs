//! What a token says about itself, and amounts as its holders see them.

use alloy_primitives::{U256, U512, ruint::UintTryFrom};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Amount, Asset, Chain, Quantity};

/// A multiplier of one.
const UNSCALED: u64 = 10_u64.pow(18);

/// Bounded and inert, but not to be trusted.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TokenLabel {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decimals: Option<u8>,
    /// Holders see base units times this, over 10^18. Never in `simulation`: see `report.multipliers`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub multiplier: Option<Amount>,
}

/// The display multiplier of a token that the wallet's balance changes name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Multiplier {
    pub asset: Asset,
    #[serde(flatten)]
    pub chain: Chain,
    pub multiplier: Amount,
}

fn scaled(amount: Amount, times: U256, over: U256) -> Amount {
    let exact = U512::from(amount.0) * U512::from(times) / U512::from(over);
    Amount(U256::uint_try_from(exact).unwrap_or(U256::MAX))
}

impl TokenLabel {
    pub fn of_coin(symbol: &str, decimals: u8) -> Self {
        Self { symbol: Some(symbol.to_owned()), decimals: Some(decimals), ..Self::default() }
    }

    /// A multiplier of nothing would hide every amount, so it counts as none.
    pub fn scaled_by(self, multiplier: Option<U256>) -> Self {
        let scales = |times: &U256| !times.is_zero() && *times != U256::from(UNSCALED);
        Self { multiplier: multiplier.filter(scales).map(Amount), ..self }
    }

    /// Its symbol, or else its address.
    pub fn called(&self, asset: Asset) -> String {
        self.symbol.clone().unwrap_or_else(|| asset.to_string())
    }

    /// The number that holders see, such as `1.5`.
    pub fn units(&self, amount: Amount) -> String {
        let seen = self.multiplier.map_or(amount, |by| scaled(amount, by.0, U256::from(UNSCALED)));
        seen.in_units(self.decimals.unwrap_or(0))
    }

    /// An amount as a person reads it, such as `1.5 USDC`.
    pub fn show(&self, amount: Amount, asset: Asset) -> String {
        let of = if self.decimals.is_some() { "" } else { " units of" };
        format!("{}{of} {}", self.units(amount), self.called(asset))
    }

    /// The base units that holders see as `quantity`. Under a multiplier they are rounded down.
    pub fn base_units(&self, quantity: &Quantity) -> Result<Amount, String> {
        let seen = quantity.in_base_units(self.decimals.ok_or("the token gives no decimals")?)?;
        let multiplier = self.multiplier.filter(|by| !by.is_zero());
        Ok(multiplier.map_or(seen, |by| scaled(seen, U256::from(UNSCALED), by.0)))
    }

    /// The same for a transfer, where nothing is a mistake.
    pub fn to_send(&self, quantity: &Quantity) -> Result<Amount, String> {
        Some(self.base_units(quantity)?)
            .filter(|amount| !amount.is_zero())
            .ok_or_else(|| "is zero; give an amount to send".to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::fixtures::seeded())]
        #[test]
        fn what_is_typed_buys_the_most_base_units_that_show_no_more(seen: u64, multiplier in 1..u64::MAX) {
            let label = TokenLabel::of_coin("X", 6).scaled_by(Some(U256::from(multiplier)));
            let sent = label.base_units(&Amount::from(seen).in_units(6).parse().unwrap()).unwrap();
            let worth = |units: U256| units * U256::from(multiplier);
            let typed = U256::from(seen) * U256::from(UNSCALED);
            prop_assert!(worth(sent.0) <= typed && typed < worth(sent.0 + U256::ONE));
        }
    }
}
