//! The contracts and programs that a grant lets a step call, and their functions.

use std::{fmt, str::FromStr};

use alloy_primitives::hex;
use serde::{Deserialize, Deserializer, Serialize, de};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use crate::{Address, Code, Error, Family, Result, call::Call, limits, svm, text};

/// Stands for a call without data.
const RECEIVE: &str = "receive()";

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
#[serde(untagged)]
pub enum Target {
    /// Any of its functions, as far as their effects are measured.
    Whole(Address),
    Functions(TargetFunctions),
    Plain(Plain),
}

/// Plain payments and approvals of the budgeted assets, which are all that a grant without targets allows.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = PlainTarget)]
pub enum Plain {
    Plain,
}

/// These functions alone, even where their effects cannot be measured.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TargetFunctions {
    pub address: Address,
    /// Selectors or signatures. On Solana, discriminators in `0x` hex, or the names of Anchor instructions.
    pub functions: Vec<String>,
}

impl<'de> Deserialize<'de> for Target {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TargetVisitor)
    }
}

/// An untagged enum would say only that no variant fits.
struct TargetVisitor;

impl<'de> de::Visitor<'de> for TargetVisitor {
    type Value = Target;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an address, {address, functions} or \"plain\"")
    }

    fn visit_str<E: de::Error>(self, typed: &str) -> Result<Target, E> {
        Target::whole(typed).map_err(E::custom)
    }

    fn visit_map<M: de::MapAccess<'de>>(self, map: M) -> Result<Target, M::Error> {
        Deserialize::deserialize(de::value::MapAccessDeserializer::new(map)).map(Target::Functions)
    }
}

/// `ADDRESS`, `ADDRESS:FUNCTION` or `plain`.
impl FromStr for Target {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let Some((address, function)) = typed.split_once(':') else {
            return Self::whole(typed);
        };
        let (address, functions) = (address.parse()?, vec![function.to_owned()]);
        Ok(Self::Functions(TargetFunctions { address, functions }))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(address) => address.fmt(f),
            Self::Plain(_) => f.write_str("plain payments and approvals"),
            Self::Functions(named) => {
                write!(f, "{}, only {}", named.address, named.functions.join(" and "))
            }
        }
    }
}

impl Target {
    pub const PLAIN: Self = Self::Plain(Plain::Plain);

    fn whole(typed: &str) -> Result<Self, String> {
        if typed.trim() == "plain" { Ok(Self::PLAIN) } else { typed.parse().map(Self::Whole) }
    }

    pub fn address(&self) -> Option<Address> {
        match self {
            Self::Whole(address) | Self::Functions(TargetFunctions { address, .. }) => {
                Some(*address)
            }
            Self::Plain(_) => None,
        }
    }

    fn functions(&self) -> &[String] {
        match self {
            Self::Whole(_) | Self::Plain(_) => &[],
            Self::Functions(named) => &named.functions,
        }
    }

    /// Whether the owner named this very function.
    pub(super) fn names(&self, call: &Call) -> bool {
        let starts = |function: &String| match leading_bytes(function, call.target.family()) {
            Ok(bytes) if bytes.is_empty() => call.data.is_empty(),
            bytes => bytes.is_ok_and(|bytes| call.data.starts_with(&bytes)),
        };
        self.address() == Some(call.target) && self.functions().iter().any(starts)
    }

    /// Whether the list allows all that it does. A named function is allowed even unmeasured, so neither form includes the other.
    pub(super) fn is_among(&self, list: &[Self]) -> bool {
        let Self::Functions(named) = self else { return list.contains(self) };
        let same = || list.iter().filter(|one| one.address() == Some(named.address));
        named.functions.iter().all(|function| same().any(|one| one.functions().contains(function)))
    }

    pub(super) fn allows(&self, call: &Call) -> bool {
        *self == Self::Whole(call.target) || self.names(call)
    }
}

pub(super) fn validate(targets: &[Target], family: Family) -> Result<()> {
    let (count, most) = (targets.iter().flat_map(Target::functions).count(), limits::GRANT_ENTRIES);
    if count > most {
        return Err(
            Code::TooLarge.at("targets", format!("names {count} functions; the limit is {most}"))
        );
    }
    for (index, target) in targets.iter().enumerate() {
        if target.address().is_some_and(|address| address.family() != family) {
            let cause = format!("is not an {family} address, as the wallet is");
            return Err(Error::invalid(format!("targets[{index}]"), cause));
        }
        if matches!(target, Target::Functions(named) if named.functions.is_empty()) {
            let cause = "is empty; name a function, or give the address alone";
            return Err(Error::invalid(format!("targets[{index}].functions"), cause));
        }
        for (place, function) in target.functions().iter().enumerate() {
            let field = format!("targets[{index}].functions[{place}]");
            limits::check_text(&field, function)?;
            leading_bytes(function, family).map_err(|cause| Error::invalid(field, cause))?;
        }
    }
    Ok(())
}

/// What the data of a call to this function begins with. Nothing stands for no data at all.
fn leading_bytes(function: &str, family: Family) -> Result<Vec<u8>, String> {
    let function = function.trim();
    let bytes = function.get(..2).filter(|prefix| prefix.eq_ignore_ascii_case("0x"));
    let bytes = bytes.map(|_| hex::decode(&function[2..]).ok());
    let is_name = function.starts_with(|c: char| c.is_ascii_lowercase())
        && function.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_'));
    let found = match (family, bytes) {
        (Family::Evm, Some(bytes)) => bytes.filter(|bytes| bytes.len() == 4),
        (Family::Evm, None) if function == RECEIVE => Some(vec![]),
        (Family::Evm, None) => {
            let parsed = alloy_json_abi::Function::parse(function).ok();
            // A misspelt type would hash to a selector that no call has.
            let is_sound = |parsed: &alloy_json_abi::Function| {
                parsed.inputs.iter().all(|input| alloy_dyn_abi::Specifier::resolve(input).is_ok())
            };
            parsed.filter(is_sound).map(|parsed| parsed.selector().to_vec())
        }
        (Family::Svm, Some(bytes)) => bytes.filter(|bytes| bytes.len() <= 8),
        (Family::Svm, None) => {
            is_name.then(|| Sha256::digest(format!("global:{function}"))[..8].to_vec())
        }
    };
    found.ok_or_else(|| {
        let expected = match family {
            Family::Evm => "a selector such as 0xa9059cbb, nor a signature such as transfer(address,uint256)",
            Family::Svm => "a discriminator of up to 8 bytes in 0x hex, nor an Anchor instruction's name in snake_case",
        };
        format!("{} is not {expected}", text::quoted(function))
    })
}

/// The function of a call, as an owner would name it.
pub(super) fn function_of(call: &Call) -> String {
    let length = match call.target {
        Address::Evm(_) if call.data.is_empty() => return RECEIVE.to_owned(),
        Address::Evm(_) | svm::SYSTEM | svm::STAKE => 4,
        program if svm::is_plain_program(program) => 1,
        _ => 8,
    };
    hex::encode_prefixed(&call.data[..call.data.len().min(length)])
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_function_is_read_as_people_write_it() {
        for typed in [
            "0xa9059cbb",
            " 0XA9059CBB",
            "transfer(address,uint256)",
            "transfer(address to, uint amount)",
            "function transfer(address to, uint256 amount) external returns (bool)",
        ] {
            assert_eq!(leading_bytes(typed, Family::Evm), Ok(hex!("a9059cbb").into()), "{typed}");
        }
        for typed in ["transfer", "a9059cbb", "0xa9059c", "transfer(adress,uint256)", ""] {
            assert!(leading_bytes(typed, Family::Evm).is_err(), "{typed}");
        }
        // As Anchor's own client computes it.
        assert_eq!(leading_bytes("initialize", Family::Svm), Ok(hex!("afaf6d1f0d989bed").into()));
    }

    proptest! {
        #![proptest_config(crate::fixtures::seeded())]
        #[test]
        fn the_function_that_a_refusal_names_covers_that_call_and_no_other(
            data in prop::collection::vec(0..2_u8, 4..9), other in prop::collection::vec(0..2_u8, 0..9), junk: String,
        ) {
            let call = |data| Call { target: crate::fixtures::address(9), data, plain_asset: None };
            let target: Target = format!("{}:{}", call(&data).target, function_of(&call(&data))).parse().unwrap();
            prop_assert_eq!(target.allows(&call(&other)), other.starts_with(&data[..4]));
            prop_assert!(target.names(&call(&data)));
            drop([Family::Evm, Family::Svm].map(|family| leading_bytes(&junk, family)));
        }
    }
}
