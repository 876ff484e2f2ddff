//! Whole numbers, read as people and models type them.

use std::{fmt, str::FromStr};

use alloy_primitives::{U256, U512};
use serde::{Deserialize, Deserializer, Serialize, de};
use utoipa::ToSchema;

use crate::{limits::SAFE_INTEGER, text};

/// An amount in base units: a decimal string on the wire.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Amount(pub U256);

text::string_on_the_wire!(@out Amount, "A whole number of base units, in decimal. Input may also be 0x hex or a JSON integer up to 2^53.");

impl Amount {
    pub const ZERO: Self = Self(U256::ZERO);

    /// Decimal or `0x` digits and nothing else, not even a space.
    pub fn parse_exact(digits: &str) -> Result<Self, String> {
        let (body, radix) = match digits.strip_prefix("0x").or_else(|| digits.strip_prefix("0X")) {
            Some(hex) => (hex, 16),
            None => (digits, 10),
        };
        if body.is_empty() || !body.chars().all(|c| c.is_digit(radix)) {
            let cause = match digits.parse::<f64>() {
                Ok(number) if number < 0.0 => "is negative",
                Ok(_) if digits.contains(['.', 'e', 'E']) => "has a fraction or an exponent",
                _ => "is not a number",
            };
            return Err(format!(
                "{} {cause}; give a whole number of base units, in decimal or 0x hex",
                text::quoted(digits)
            ));
        }
        U256::from_str_radix(body, radix.into())
            .map(Self)
            .map_err(|_| "does not fit in 256 bits".into())
    }

    /// The amount in whole tokens, such as `1.5`.
    pub fn in_units(self, decimals: u8) -> String {
        let decimals = usize::from(decimals);
        let digits = format!("{:0>width$}", self.to_string(), width = decimals + 1);
        let (whole, fraction) = digits.split_at(digits.len() - decimals);
        match fraction.trim_end_matches('0') {
            "" => whole.to_owned(),
            fraction => format!("{whole}.{fraction}"),
        }
    }

    pub fn is_zero(self) -> bool {
        self.0.is_zero()
    }

    /// So many hundredths of a percent of it, rounded down.
    pub fn share(self, bps: u16) -> Self {
        Self((U512::from(self.0) * U512::from(bps) / U512::from(10_000)).saturating_to())
    }

    pub fn saturating_add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl From<u64> for Amount {
    fn from(units: u64) -> Self {
        Self(U256::from(units))
    }
}

impl std::iter::Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Self::saturating_add)
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The wide type's own formatting is several times slower.
        match u128::try_from(self.0) {
            Ok(narrow) => narrow.fmt(f),
            Err(_) => self.0.fmt(f),
        }
    }
}

impl FromStr for Amount {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        Self::parse_exact(typed.trim())
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AmountVisitor)
    }
}

struct AmountVisitor;

const MAYBE_ROUNDED: &str =
    "a JSON number above 2^53 may have been rounded by its sender; send it as a string";

impl de::Visitor<'_> for AmountVisitor {
    type Value = Amount;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a whole number, or one in a decimal or 0x string")
    }

    fn visit_str<E: de::Error>(self, typed: &str) -> Result<Amount, E> {
        typed.parse().map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Amount, E> {
        if number > SAFE_INTEGER { Err(E::custom(MAYBE_ROUNDED)) } else { Ok(number.into()) }
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Amount, E> {
        self.visit_u64(number.try_into().map_err(|_| E::custom(format!("{number} is negative")))?)
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Amount, E> {
        Err(E::custom(if number > SAFE_INTEGER as f64 {
            MAYBE_ROUNDED
        } else {
            "has a fraction or an exponent; give a whole number of base units"
        }))
    }
}

/// A chain id, time or count: a JSON integer on the wire, also read from a string.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
pub struct Whole(pub u64);

impl<'de> Deserialize<'de> for Whole {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u64::try_from(Amount::deserialize(deserializer)?.0) {
            Ok(number) if number <= SAFE_INTEGER => Ok(Self(number)),
            _ => Err(de::Error::custom("must be at most 2^53")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn read(json: &str) -> Result<Amount, String> {
        serde_json::from_str(json).map_err(|error| error.to_string())
    }

    #[test]
    fn ambiguous_numbers_are_refused_with_their_cause() {
        for (json, cause) in [
            ("\"1.5\"", "fraction"),
            ("\"1e18\"", "exponent"),
            ("1e3", "exponent"),
            ("9007199254740993", "2^53"),
            ("1000000000000000000000", "2^53"),
            ("-1", "negative"),
            ("\"1_000\"", "not a number"),
            ("\"1,000\"", "not a number"),
            ("\"0x\"", "not a number"),
            ("\"\"", "not a number"),
        ] {
            assert!(read(json).unwrap_err().contains(cause), "{json}");
        }
    }

    #[test]
    fn units_keep_every_digit() {
        assert_eq!(Amount::from(1_500_000).in_units(6), "1.5");
        assert_eq!(Amount::from(7).in_units(6), "0.000007");
        assert_eq!(Amount::from(700).in_units(0), "700");
    }

    proptest! {
        #![proptest_config(crate::fixtures::seeded())]
        #[test]
        fn every_spelling_gives_the_same_amount(number: u128) {
            for json in [format!("\"{number}\""), format!("\" {number:#x} \""), format!("\"0X{number:X}\"")] {
                prop_assert_eq!(read(&json), Ok(Amount(U256::from(number))));
            }
        }

        #[test]
        fn only_digits_are_ever_accepted(typed in "[0-9a-fx._+ -]{0,6}") {
            if let Ok(amount) = Amount::parse_exact(&typed) {
                let expected = typed.strip_prefix("0x").map_or_else(|| typed.parse(), |hex| u64::from_str_radix(hex, 16));
                prop_assert_eq!(Ok(amount), expected.map(Amount::from));
            }
        }
    }
}
