//! What a mint calls itself, in its Token-2022 metadata or its Metaplex account. It is never trusted.

use lockgate_core::{Amount, Quantity, evidence::TokenLabel, svm::WRAPPED_SOL, text};
use solana_account::Account;
use solana_address::Address as Key;
use solana_clock::Clock;
use spl_token_2022_interface::{
    extension::{
        BaseStateWithExtensions, ExtensionType, StateWithExtensions,
        interest_bearing_mint::InterestBearingConfig, scaled_ui_amount::ScaledUiAmountConfig,
    },
    state::Mint,
};

use super::{Scene, tokens};
use crate::accounts::Accounts;
use crate::simulate::sysvars::CLOCK;

const METAPLEX: Key = Key::from_str_const("metaqbxxUerdq28cj1RbAWkYQm3ybzjb6a8bt518x1s");

pub fn native_label() -> TokenLabel {
    TokenLabel::of_coin("SOL", 9)
}

pub fn metadata_address(mint: &Key) -> Key {
    Key::find_program_address(&[b"metadata", METAPLEX.as_ref(), mint.as_ref()], &METAPLEX).0
}

pub fn read(scene: &Scene, key: Key) -> TokenLabel {
    among(scene.others, key)
}

/// `accounts` should hold the mint's [`sources`].
pub fn among(accounts: &Accounts, key: Key) -> TokenLabel {
    let find = |key: &Key| accounts.get(key)?.as_ref();
    if crate::address(key) == WRAPPED_SOL {
        return TokenLabel { name: Some("Wrapped SOL".into()), ..TokenLabel::of_coin("WSOL", 9) };
    }
    let mint = find(&key).and_then(tokens::mint);
    // Both begin with an authority and the mint, and Metaplex with a tag before those.
    let own = mint.as_ref().and_then(|mint| {
        extension(mint.get_tlv_data(), ExtensionType::TokenMetadata.into())?.get(64..)
    });
    let metaplex = || {
        find(&metadata_address(&key)).filter(|account| account.owner == METAPLEX)?.data.get(65..)
    };
    let mut rest = own.or_else(metaplex).unwrap_or_default();
    let name = take_text(&mut rest, 64);
    TokenLabel {
        symbol: take_text(&mut rest, 32),
        name,
        decimals: mint.as_ref().map(|mint| mint.base.decimals),
        multiplier: None,
    }
    .scaled_by(mint.and_then(|mint| multiplier(&mint, find(&CLOCK)?)).map(|times| times.0))
}

/// What one token shows as at the cluster's time, by the token program's own arithmetic, in 18 decimals.
fn multiplier(mint: &StateWithExtensions<Mint>, clock: &Account) -> Option<Amount> {
    let (scaled, interest) = (
        mint.get_extension::<ScaledUiAmountConfig>(),
        mint.get_extension::<InterestBearingConfig>(),
    );
    // It works in floating point, which holds 15 digits.
    let (one, places, now) =
        (10_u64.pow(15), 15, wincode::deserialize::<Clock>(&clock.data).ok()?.unix_timestamp);
    let shown = match scaled {
        Ok(scaled) => scaled.amount_to_ui_amount(one, places, now),
        Err(_) => interest.ok()?.amount_to_ui_amount(one, places, now),
    };
    shown?.parse::<Quantity>().ok()?.in_base_units(18).ok()
}

/// The accounts that a mint's label is read from.
pub fn sources(mint: Key) -> [Key; 3] {
    [mint, metadata_address(&mint), CLOCK]
}

/// A Token-2022 account's extensions: the type of each, and its bytes.
pub fn extensions(mut entries: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let [kind_low, kind_high, length_low, length_high, rest @ ..] = entries else {
            return None;
        };
        let (value, rest) =
            rest.split_at_checked(u16::from_le_bytes([*length_low, *length_high]).into())?;
        entries = rest;
        Some((u16::from_le_bytes([*kind_low, *kind_high]), value))
    })
}

pub fn extension(entries: &[u8], wanted: u16) -> Option<&[u8]> {
    extensions(entries).find(|(kind, _)| *kind == wanted).map(|(_, value)| value)
}

/// A Borsh string, which Metaplex pads with zeros.
pub fn take_text(bytes: &mut &[u8], max_chars: usize) -> Option<String> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (label, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    *bytes = rest;
    text::label(String::from_utf8_lossy(label).trim_end_matches('\0'), max_chars)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_symbol_is_found_behind_other_extensions(other: Vec<u8>, symbol in "[A-Z]{1,10}", cut: prop::sample::Index) {
            let entry = |kind: u16, value: &[u8]| [&kind.to_le_bytes()[..], &(value.len() as u16).to_le_bytes(), value].concat();
            let padded = [&12_u32.to_le_bytes()[..], format!("{symbol:\0<12}").as_bytes()].concat();
            let entries = [entry(3, &other), entry(19, &padded)].concat();
            prop_assert_eq!(take_text(&mut extension(&entries, 19).unwrap(), 32), Some(symbol));
            prop_assert_eq!(extension(&entries[..cut.index(entries.len())], 19), None);
        }
    }
}
