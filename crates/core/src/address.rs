//! Accounts and assets on either chain family.

use std::{cell::RefCell, fmt, rc::Rc, str::FromStr};

use crate::{Family, text};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Address {
    Evm(alloy_primitives::Address),
    Svm([u8; 32]),
}

text::string_on_the_wire!(Address, "An EVM address (EIP-55 on output) or a base58 Solana address.");

impl Address {
    pub fn family(self) -> Family {
        match self {
            Self::Evm(_) => Family::Evm,
            Self::Svm(_) => Family::Svm,
        }
    }

    pub fn evm(self) -> Option<alloy_primitives::Address> {
        match self {
            Self::Evm(address) => Some(address),
            Self::Svm(_) => None,
        }
    }

    /// Whether nobody can have its key: an address that is written by hand to burn funds, or a precompile's.
    pub fn is_unspendable(self) -> bool {
        match self {
            Self::Evm(address) => {
                let ends = [0, 18].map(|at| u16::from_be_bytes([address[at], address[at + 1]]));
                address[2..18] == [0; 16]
                    && matches!(ends, [0, 0..=0x11 | 0x100 | 0xdead] | [0xdead, 0])
            }
            Self::Svm(key) => key == [0; 32] || self == crate::svm::INCINERATOR,
        }
    }

    /// Either spelling takes about a microsecond, and a Build names the same few addresses dozens of times.
    fn spelled<T>(self, read: impl FnOnce(&str) -> T) -> T {
        type Spelling = Option<(Address, Rc<str>)>;
        thread_local! {
            static RECENT: RefCell<[Spelling; 256]> = const { RefCell::new([const { None }; 256]) };
        }
        let bytes = match &self {
            Self::Evm(address) => &address[..],
            Self::Svm(key) => &key[..],
        };
        let place = usize::from(bytes.iter().fold(0, |mixed: u8, byte| mixed ^ byte));
        read(&RECENT.with_borrow_mut(|recent| match &recent[place] {
            Some((address, text)) if *address == self => Rc::clone(text),
            _ => {
                let text = match self {
                    Self::Evm(address) => address.to_checksum_buffer(None).as_str().into(),
                    Self::Svm(key) => bs58::encode(key).into_string().into(),
                };
                Rc::clone(&recent[place].insert((self, text)).1)
            }
        }))
    }

    /// Lower-case, upper-case or EIP-55. Mixed case with a wrong checksum is a typing mistake.
    pub fn parse_evm(typed: &str) -> Result<alloy_primitives::Address, String> {
        let not_an_address = || {
            format!("{} is not an EVM address: expected 0x and 40 hex digits", text::quoted(typed))
        };
        let digits = typed.strip_prefix("0x").or_else(|| typed.strip_prefix("0X"));
        let digits = digits.filter(|digits| digits.len() == 40).ok_or_else(not_an_address)?;
        let address: alloy_primitives::Address = digits.parse().map_err(|_| not_an_address())?;
        let mixed_case = digits.contains(|c: char| c.is_ascii_lowercase())
            && digits.contains(|c: char| c.is_ascii_uppercase());
        if mixed_case && Self::Evm(address).spelled(|text| text[2..] != *digits) {
            return Err(format!(
                "{typed} has a wrong EIP-55 checksum; check the address for a typing mistake"
            ));
        }
        Ok(address)
    }
}

impl From<alloy_primitives::Address> for Address {
    fn from(address: alloy_primitives::Address) -> Self {
        Self::Evm(address)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.spelled(|text| f.write_str(text))
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let typed = typed.trim();
        // Base58 has no zero.
        if typed.starts_with('0') {
            return Self::parse_evm(typed).map(Self::Evm);
        }
        let mut key = [0; 32];
        match bs58::decode(typed).onto(&mut key) {
            Ok(32) => Ok(Self::Svm(key)),
            _ => Err(format!(
                "{} is not an address: expected 0x and 40 hex digits, or 32 bytes in base58",
                text::quoted(typed)
            )),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Asset {
    Native,
    Token(Address),
}

text::string_on_the_wire!(Asset, "`native`, a token's address or a mint.");

impl Asset {
    /// Wrapped SOL is lamports under another name: closing its account pays them out as SOL.
    pub fn unwrapped(self) -> Self {
        if self == Self::Token(crate::svm::WRAPPED_SOL) { Self::Native } else { self }
    }
}

impl fmt::Display for Asset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Native => f.write_str("native"),
            Self::Token(address) => address.fmt(f),
        }
    }
}

impl FromStr for Asset {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        if typed == "native" { Ok(Self::Native) } else { typed.parse().map(Self::Token) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    /// A test vector of EIP-55.
    const CHECKSUMMED: &str = "0x5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAed";

    #[test]
    fn single_case_is_accepted_and_a_wrong_checksum_is_not() {
        for typed in
            [CHECKSUMMED.to_lowercase(), CHECKSUMMED.to_uppercase(), format!(" {CHECKSUMMED}\n")]
        {
            assert_eq!(typed.parse::<Address>().unwrap().to_string(), CHECKSUMMED);
        }
        assert!(
            CHECKSUMMED
                .replace("aAeb", "aaeb")
                .parse::<Address>()
                .unwrap_err()
                .contains("checksum")
        );
    }

    proptest! {
        #![proptest_config(crate::fixtures::seeded())]
        #[test]
        fn addresses_survive_printing(evm: [u8; 20], svm: [u8; 32]) {
            for address in [Address::Evm(evm.into()), Address::Svm(svm)] {
                prop_assert_eq!(address.to_string().parse(), Ok(address));
            }
        }

        #[test]
        fn what_parses_is_what_was_typed(typed in "(0x)?[0-9a-gé]{38,44}") {
            if let Ok(address) = typed.parse::<Address>() {
                prop_assert_eq!(address.to_string().to_lowercase(), typed);
            }
        }
    }
}
