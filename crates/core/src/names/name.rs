//! A name for an address. It must be what it looks like, since people approve payments by it.

use std::{fmt, str::FromStr};

use crate::{limits, text};

const PUNCTUATION: &str = " -_.&'+()";
/// No word is this long, and a Solana address is longer.
const ADDRESS_LIKE_RUN: usize = 26;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Name(String);

text::string_on_the_wire!(Name, "A name for an address. Its case does not matter.");

#[derive(Clone, Copy, PartialEq)]
enum Script {
    Latin,
    Greek,
    Cyrillic,
    Hebrew,
    Arabic,
    EastAsian,
}

impl Script {
    /// Of a letter. Those that show nothing, only combine, or are another letter in a second form have none.
    fn of(letter: char) -> Option<Self> {
        let script = match letter {
            'Ĳ' | 'ĳ' | 'ĸ' | 'ſ' => return None,
            'A'..='z' | 'À'..='ž' | 'Ơ' | 'ơ' | 'Ư' | 'ư' | 'Ș'..='ț' | 'Ạ'..='ỹ' => {
                Self::Latin
            }
            'Ά'..='ώ' => Self::Greek,
            'Ѐ'..='џ' | 'Ґ'..='ӹ' => Self::Cyrillic,
            '\u{5d0}'..='\u{5ea}' => Self::Hebrew,
            '\u{621}'..='\u{63a}' | '\u{641}'..='\u{64a}' | '\u{671}'..='\u{6d3}' => Self::Arabic,
            '々' | 'ぁ'..='ヾ' | '一'..='\u{9fff}' | '가'..='힣' => Self::EastAsian,
            _ => return None,
        };
        letter.is_alphabetic().then_some(script)
    }
}

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The same for every spelling of the name.
    pub fn key(&self) -> String {
        key(&self.0)
    }

    /// Whether `typed` is this name, whatever its case and its spacing.
    pub fn is(&self, typed: &str) -> bool {
        same(&self.0, typed)
    }
}

pub(super) fn same(name: &str, typed: &str) -> bool {
    key(name) == key(typed)
}

fn spaced_once(typed: &str) -> String {
    Vec::from_iter(typed.split_whitespace()).join(" ")
}

/// Only the case of a letter is let go: `Weiß` and `Weiss`, or `Aydın` and `Aydin`, may be two people.
fn key(typed: &str) -> String {
    spaced_once(typed).to_lowercase().replace('ς', "σ")
}

/// Whether it is, or may be, an address: a whole one, a mistyped one or a shortened one.
pub fn looks_like_address(typed: &str) -> bool {
    let mut runs = typed.split(|c: char| !c.is_ascii_alphanumeric());
    typed.contains("..")
        || runs.any(|run| run.len() >= ADDRESS_LIKE_RUN || run.to_lowercase().starts_with("0x"))
}

impl FromStr for Name {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let (name, most) = (spaced_once(typed), limits::NAME_CHARS);
        if !(1..=most).contains(&name.chars().count()) {
            return Err(format!("must have 1 to {most} characters"));
        }
        let mut scripts = vec![];
        for letter in name.chars().filter(|c| !c.is_ascii_digit() && !PUNCTUATION.contains(*c)) {
            scripts.push(Script::of(letter).ok_or_else(|| {
                let code = u32::from(letter);
                format!("holds U+{code:04X}; use only letters, digits, spaces and{PUNCTUATION}")
            })?);
        }
        let cause = match scripts.first() {
            _ if looks_like_address(&name) => "looks like an address",
            None => "needs a letter",
            Some(first) if scripts.iter().any(|script| script != first) => {
                "mixes alphabets, whose letters can pass for each other"
            }
            _ if key(&name) == "native" => "stands for a chain's own coin",
            _ => return Ok(Self(name)),
        };
        Err(format!("{} {cause}", text::quoted(&name)))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::Address;

    #[test]
    fn a_name_that_could_deceive_is_refused_with_its_cause() {
        for (typed, cause) in [
            (" ", "1 to 64"),
            ("host\u{200b}ing", "U+200B"),
            ("host\u{202e}ing", "U+202E"),
            ("hosting\u{3164}", "U+3164"),
            ("hosti\u{301}ng", "U+0301"),
            ("ｈosting", "U+FF48"),
            ("h\u{43e}sting", "mixes alphabets"),
            ("0x5aAe", "looks like an address"),
            ("shop (0X5aAe)", "looks like an address"),
            ("7xKX...gAsU", "looks like an address"),
            ("Native", "own coin"),
            ("25", "needs a letter"),
        ] {
            assert!(typed.parse::<Name>().unwrap_err().contains(cause), "{typed}");
        }
        for typed in ["USDC.e", "1inch", "Müller & Söhne", "Аренда", "Ενοίκιο", "東京オフィス"]
        {
            assert_eq!(typed.parse::<Name>().unwrap().as_str(), typed);
        }
    }

    proptest! {
        #![proptest_config(crate::fixtures::seeded())]
        #[test]
        fn case_and_spacing_never_matter(first in "[a-mäö]{1,8}", second in "[a-m1-9]{1,8}") {
            let name: Name = format!("{first} {second}").parse().unwrap();
            let (shouted, longer) = (format!("\t{}\u{a0} {second}\n", first.to_uppercase()), format!("{name}x"));
            prop_assert!(name.is(&shouted) && !name.is(&longer));
        }

        #[test]
        fn no_address_is_a_name(evm: [u8; 20], svm: [u8; 32]) {
            for address in [Address::Evm(evm.into()), Address::Svm(svm)] {
                prop_assert!(address.to_string().parse::<Name>().is_err());
            }
        }

        #[test]
        fn a_name_shows_all_of_itself_and_reads_as_itself(chars in prop::collection::vec(any::<char>(), 1..3)) {
            if let Ok(name) = String::from_iter(chars).parse::<Name>() {
                prop_assert_eq!(text::inert(name.as_str(), 64), name.as_str());
                prop_assert_eq!(name.as_str().parse(), Ok(name));
            }
        }
    }
}
