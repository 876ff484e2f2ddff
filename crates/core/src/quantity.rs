//! Amounts as people say them, such as `1.5`.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

use crate::{Amount, text};

/// A number of whole tokens. It becomes an [`Amount`] only with the token's decimals, and is never rounded.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Quantity {
    whole: String,
    /// Without trailing zeros.
    fraction: String,
}

text::string_on_the_wire!(@out Quantity, "A number of whole tokens, such as \"1.5\".");

impl Quantity {
    pub fn in_base_units(&self, decimals: u8) -> Result<Amount, String> {
        let (Self { whole, fraction }, places) = (self, usize::from(decimals));
        if fraction.len() > places {
            let typed = text::quoted(&self.to_string());
            return Err(format!("{typed} has more decimals than the token, which has {places}"));
        }
        Amount::parse_exact(&format!("{whole}{fraction:0<places$}"))
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let point = if self.fraction.is_empty() { "" } else { "." };
        write!(f, "{}{point}{}", self.whole, self.fraction)
    }
}

impl FromStr for Quantity {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let typed = typed.trim();
        let (whole, fraction) = typed.split_once('.').unwrap_or((typed, ""));
        let digits = [whole, fraction].concat();
        if !digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_digit()) {
            let whole = format!("{:0>1}", whole.trim_start_matches('0'));
            return Ok(Self { whole, fraction: fraction.trim_end_matches('0').to_owned() });
        }
        let cause = match typed.parse::<f64>() {
            _ if typed.contains(',') => "has a comma, which can mark thousands or decimals",
            Ok(_) if typed.starts_with('-') => "is negative",
            Ok(_) if typed.contains(['e', 'E']) => "has an exponent",
            _ => "is not a plain number",
        };
        Err(format!(
            "{} {cause}; write digits and at most one point, such as 1500.25",
            text::quoted(typed)
        ))
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let quantity = match Value::deserialize(deserializer)? {
            Value::String(typed) => typed.parse(),
            whole if whole.is_u64() || whole.is_i64() => Amount::deserialize(whole)
                .map_err(|error| error.to_string())
                .and_then(|whole| whole.to_string().parse()),
            Value::Number(_) => Err(
                "a JSON number with a fraction or an exponent may have been rounded; send a string such as \"1.5\"".into(),
            ),
            _ => Err("must be a string such as \"1.5\"".into()),
        };
        quantity.map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloy_primitives::{U256, utils::parse_units};
    use proptest::prelude::*;

    fn read(json: &str, decimals: u8) -> Result<Amount, String> {
        let quantity = serde_json::from_str::<Quantity>(json).map_err(|error| error.to_string())?;
        quantity.in_base_units(decimals)
    }

    #[test]
    fn what_could_be_read_in_two_ways_is_refused_with_its_cause() {
        let too_big = format!("\"{}\"", U256::MAX);
        for (json, cause) in [
            ("\"1,5\"", "comma"),
            ("\"1,000.5\"", "comma"),
            ("\"-1\"", "negative"),
            ("-1", "negative"),
            ("\"1e3\"", "exponent"),
            ("1.5", "send a string"),
            ("9007199254740993", "2^53"),
            ("\"0.0000001\"", "more decimals than the token, which has 6"),
            ("\"1.000.000\"", "not a plain number"),
            ("\"1 000\"", "not a plain number"),
            ("\"1.5 ETH\"", "not a plain number"),
            ("\"0x10\"", "not a plain number"),
            ("\"١\"", "not a plain number"),
            ("\".\"", "not a plain number"),
            ("\"\"", "not a plain number"),
            (too_big.as_str(), "256 bits"),
        ] {
            assert!(read(json, 6).unwrap_err().contains(cause), "{json}");
        }
    }

    proptest! {
        #![proptest_config(crate::fixtures::seeded())]
        #[test]
        fn it_agrees_with_alloy_wherever_no_digit_is_lost(whole in "[0-9]{1,20}", fraction in "[0-9]{0,20}0{0,3}", decimals in 0..=24_u8) {
            let typed = format!("{whole}.{fraction}");
            let loses_digits = fraction.chars().skip(decimals.into()).any(|digit| digit != '0');
            let expected = (!loses_digits).then(|| Amount(parse_units(&typed, decimals).unwrap().get_absolute()));
            prop_assert_eq!(read(&format!("\" {typed} \""), decimals).ok(), expected);
        }

        #[test]
        fn a_formatted_amount_reads_back_as_itself(bytes: [u8; 32], shift in 0..256_usize, decimals: u8) {
            let amount = Amount(U256::from_be_bytes(bytes) >> shift);
            prop_assert_eq!(read(&format!("\"{}\"", amount.in_units(decimals)), decimals), Ok(amount));
        }

        #[test]
        fn only_digits_and_one_point_are_accepted(typed in "[0-9.,ex_+ -]{0,6}") {
            let is_plain = !typed.contains(['e', '+', '-']);
            let expected = typed.trim().parse::<f64>().ok().filter(|_| is_plain);
            let read = typed.parse::<Quantity>().ok();
            prop_assert_eq!(read.map(|quantity| quantity.to_string().parse::<f64>().unwrap()), expected);
        }
    }
}
