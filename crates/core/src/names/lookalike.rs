//! What passes for something else at a glance.

use crate::{Address, Family};

/// Wallets shorten an address to its ends, so a poisoner searches for a key whose address has the same ones.
const ALIKE_AT_EACH_END: usize = 3;

/// Each of the first is drawn like the Latin letter at its place in the second.
const DOUBLES: [&str; 2] = [
    "АВСԀЕНІЈКМОРЅТХУՍՏΑΒϹΕΖΗΙΚΜΝΟΡΤΥΧᎠᏟᏚꓴꓢꓓꓚꓔ₮L10",
    "ABCDEHIJKMOPSTXYUSABCEZHIKMNOPTYXDCSUSDCTTIIO",
];
const FULL_WIDTH_OFFSET: u32 = 0xfee0;
/// Unicode's bold, italic and other alphabets for mathematics, of 52 letters each.
const STYLED_LETTERS: std::ops::RangeInclusive<u32> = 0x1d400..=0x1d6a3;

/// An address as a hurried reader sees it.
pub struct Glance(Address, String);

impl Glance {
    pub fn at(address: Address) -> Self {
        Self(address, address.to_string().trim_start_matches("0x").to_lowercase())
    }

    pub fn address(&self) -> Address {
        self.0
    }

    /// Whether they differ, and begin and end alike. By chance, about one pair in a hundred million does.
    pub fn passes_for(&self, other: &Self) -> bool {
        let is_same = |(one, other): &(u8, u8)| one == other;
        let (one, two) = (self.1.bytes(), other.1.bytes());
        let start = one.clone().zip(two.clone()).take_while(is_same).count();
        let end = one.rev().zip(two.rev()).take_while(is_same).count();
        let needed = if self.0.family() == Family::Evm { 7 } else { 6 };
        self.0 != other.0
            && self.0.family() == other.0.family()
            && start.min(end) >= ALIKE_AT_EACH_END
            && start + end >= needed
    }
}

/// A symbol's letters and digits, with those that are drawn alike made the same.
pub fn skeleton(symbol: &str) -> String {
    let plain = |letter: char| match u32::from(letter) {
        code @ 0xff01..=0xff5e => char::from_u32(code - FULL_WIDTH_OFFSET),
        code if STYLED_LETTERS.contains(&code) => {
            char::from_u32(u32::from('A') + (code - STYLED_LETTERS.start()) % 26)
        }
        _ => Some(letter),
    };
    let latin = |letter: char| {
        let mut doubles = DOUBLES[0].chars().zip(DOUBLES[1].chars());
        doubles.find(|(double, _)| *double == letter).map_or(letter, |(_, latin)| latin)
    };
    let capitals = symbol.chars().filter_map(plain).flat_map(char::to_uppercase);
    capitals.map(latin).filter(|letter| letter.is_alphanumeric() && *letter != '\u{3164}').collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_symbol_in_other_letters_has_the_same_skeleton() {
        assert_eq!(DOUBLES[0].chars().count(), DOUBLES[1].len());
        for fake in
            ["usdc", "USD\u{421}", "U\u{405}DC", "ＵＳＤＣ", "𝐔𝐒𝐃𝐂", "US\u{fffd}DC", "$USDC "]
        {
            assert_eq!(skeleton(fake), skeleton("USDC"), "{fake}");
        }
        for other in ["USDT", "USDC.e", "aUSDC"] {
            assert_ne!(skeleton(other), skeleton("USDC"));
        }
    }

    proptest! {
        #![proptest_config(crate::fixtures::seeded())]
        #[test]
        fn only_another_address_with_both_ends_alike_passes_for_one(known: [u8; 20], middle: [u8; 16], stranger: [u8; 20]) {
            let glance = |bytes: [u8; 20]| Glance::at(Address::Evm(bytes.into()));
            let mut poisoned = known;
            poisoned[2..18].copy_from_slice(&middle);
            prop_assert!(glance(poisoned).passes_for(&glance(known)));
            poisoned[19] ^= 1;
            for harmless in [known, stranger, poisoned] {
                prop_assert!(!glance(harmless).passes_for(&glance(known)));
            }
        }
    }
}
