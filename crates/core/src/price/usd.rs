//! Dollars, exact to 18 places so that the price of the cheapest token still fits.

use std::{fmt, str::FromStr};

use alloy_primitives::{U256, U512, ruint::UintTryFrom};
use serde::{Deserialize, Deserializer, de};

use crate::{Amount, Quantity, text};

const PLACES: u8 = 18;
/// What an amount is worth is kept to a millionth of a dollar.
const MILLIONTH: u64 = 10_u64.pow(12);
const CENT: u64 = 10_u64.pow(16);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Usd(pub Amount);

text::string_on_the_wire!(@out Usd, "US dollars, such as \"12.5\".");

impl Usd {
    /// `digits` times ten to the `exponent`. `None` if that is nothing, or too large.
    pub fn scaled(Amount(digits): Amount, exponent: i32) -> Option<Self> {
        let shift = exponent.checked_add(PLACES.into())?;
        let factor = U256::from(10).checked_pow(U256::from(shift.unsigned_abs()))?;
        let units = if shift < 0 { digits / factor } else { digits.checked_mul(factor)? };
        (!units.is_zero()).then_some(Self(Amount(units)))
    }

    pub fn whole(dollars: Amount) -> Self {
        Self(Amount(dollars.0.saturating_mul(U256::from(10_u64.pow(PLACES.into())))))
    }

    /// What so many base units come to at this price for a whole token. Nothing is rounded down to nothing.
    pub fn times(self, amount: Amount, decimals: u8) -> Self {
        let token = U512::from(10).saturating_pow(U512::from(decimals));
        let exact = (U512::from(self.0.0) * U512::from(amount.0)).div_ceil(token);
        Self(Amount(U256::uint_try_from(exact).unwrap_or(U256::MAX)))
    }

    /// Up to the next millionth.
    pub fn rounded_up(self) -> Self {
        self.up_to(MILLIONTH)
    }

    /// Up to the next cent.
    pub fn as_needed(self) -> Self {
        self.up_to(CENT)
    }

    fn up_to(self, step: u64) -> Self {
        let step = U256::from(step);
        Self(Amount(self.0.0.div_ceil(step).saturating_mul(step)))
    }

    /// Never more than it is, such as `$500` or `$170.20`. Under a dollar it is exact.
    pub fn shown_as_left(self) -> String {
        match self.0.0 / U256::from(CENT) {
            cents if cents < U256::from(100) => format!("${self}"),
            cents => Self(Amount(cents * U256::from(CENT))).shown().replace(".00", ""),
        }
    }

    /// To the nearest cent, such as `$12.50`.
    pub fn shown(self) -> String {
        let cents = self.0.0.saturating_add(U256::from(CENT / 2)) / U256::from(CENT);
        match cents.div_rem(U256::from(100)) {
            _ if cents.is_zero() && !self.0.is_zero() => "under $0.01".to_owned(),
            (dollars, cents) => format!("${dollars}.{:02}", cents.to::<u8>()),
        }
    }
}

impl std::iter::Sum for Usd {
    fn sum<I: Iterator<Item = Self>>(sums: I) -> Self {
        Self(sums.map(|sum| sum.0).sum())
    }
}

impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.in_units(PLACES))
    }
}

impl TryFrom<&Quantity> for Usd {
    type Error = String;

    fn try_from(dollars: &Quantity) -> Result<Self, String> {
        let cause = |_| format!("is too large, or has more than {PLACES} decimals");
        dollars.in_base_units(PLACES).map(Self).map_err(cause)
    }
}

impl FromStr for Usd {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        Self::try_from(&typed.parse()?)
    }
}

impl<'de> Deserialize<'de> for Usd {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::try_from(&Quantity::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::fixtures::seeded())]
        #[test]
        fn a_value_is_never_under_the_product_nor_a_millionth_over(cents in 1..1_u128 << 30, units: u64, decimals in 0..20_u8) {
            let price: Usd = format!("{}.{:02}", cents / 100, cents % 100).parse().unwrap();
            prop_assert_eq!(Usd::scaled(Amount(U256::from(cents)), -2), Some(price));
            prop_assert_eq!(price.shown(), format!("${}.{:02}", cents / 100, cents % 100));
            let left: Usd = format!("{}.{:02}9", cents / 100 + 1, cents % 100).parse().unwrap();
            prop_assert_eq!(left.shown_as_left()[1..].parse::<Usd>().unwrap(), [price, Usd::whole(1.into())].into_iter().sum());
            prop_assert_eq!(Usd::scaled(Amount(U256::from(cents + 101)), -2), Some(left.as_needed()));
            let millionths = (cents * 10_000 * u128::from(units)).div_ceil(10_u128.pow(decimals.into()));
            let value = price.times(units.into(), decimals).rounded_up();
            prop_assert_eq!(Ok(value), format!("{}.{:06}", millionths / 1_000_000, millionths % 1_000_000).parse());
            prop_assert_eq!(Ok(value), value.to_string().parse());
        }
    }
}
