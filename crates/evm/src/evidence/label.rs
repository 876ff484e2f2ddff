//! What a token calls itself. It is asked in every simulation, on the token's own chain, and never trusted.

use alloy_primitives::{Address, U256};
use lockgate_core::{evidence::TokenLabel, text};

use crate::{
    abi::interfaces::{Comet, Erc20},
    probe::{Moment, Query},
};

pub fn read(readings: &dyn Moment, token: Address) -> TokenLabel {
    let text =
        |query: Query, chars| readings.bytes(&query).and_then(|answer| decode(&answer, chars));
    TokenLabel {
        symbol: text(Query::call(token, &Erc20::symbolCall {}), 32),
        name: text(Query::call(token, &Erc20::nameCall {}), 64),
        decimals: readings
            .word(&Query::glance(token, &Erc20::decimalsCall {}))
            .and_then(|decimals| decimals.try_into().ok()),
        multiplier: None,
    }
    .scaled_by(multiplier(readings, token))
}

/// ERC-8056. A contract whose fallback answers every question alike has none.
fn multiplier(readings: &dyn Moment, token: Address) -> Option<U256> {
    let multiplier = readings.word(&Query::glance(token, &Erc20::uiMultiplierCall {}))?;
    let unknown = Query::glance(token, &Comet::baseTokenCall {});
    (readings.word(&unknown) != Some(multiplier)).then_some(multiplier)
}

/// A `string`, which the prober may have cut short, or the `bytes32` of early tokens.
fn decode(answer: &[u8], max_chars: usize) -> Option<String> {
    let bytes = if answer.len() == 32 {
        answer.split(|byte| *byte == 0).next()?
    } else {
        let word = |at: usize| {
            usize::try_from(U256::from_be_slice(answer.get(at..at.checked_add(32)?)?)).ok()
        };
        let start = word(0)?;
        let (length, rest) = (word(start)?, answer.get(start + 32..)?);
        &rest[..length.min(rest.len())]
    };
    text::label(&String::from_utf8_lossy(bytes), max_chars)
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloy_sol_types::SolValue;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn both_encodings_give_the_symbol(symbol in "[A-Za-z0-9]{1,32}") {
            let padded = alloy_primitives::B256::right_padding_from(symbol.as_bytes());
            prop_assert_eq!(decode(&symbol.abi_encode(), 32), Some(symbol.clone()));
            prop_assert_eq!(decode(&padded[..], 32), Some(symbol));
        }

        #[test]
        fn any_answer_is_bounded_and_inert(offset in 0..80_u64, length: u64, rest: Vec<u8>) {
            let label = decode(&[(offset, length).abi_encode(), rest].concat(), 32).unwrap_or_default();
            prop_assert!(label.chars().count() <= 32 && !label.contains(|c: char| c.is_control() || c == '<'));
        }
    }
}
