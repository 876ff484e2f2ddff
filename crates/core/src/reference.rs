//! References: a caller's own names for its payments. An account gives each to one payment, for good, so a program
//! that runs again cannot pay again.

use std::{collections::BTreeSet, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::{
    ActionId, Address, Code, Error, Result, action::Funds, evidence::step_number, json, limits,
    text,
};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference(String);

text::string_on_the_wire!(
    @out Reference,
    "Your own name for this payment, such as an invoice's number. An account pays each only once."
);

impl Reference {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Reference {
    type Err = String;

    /// Space around it is dropped, and what cannot be seen is refused, since either would let one name pass for two.
    fn from_str(given: &str) -> Result<Self, String> {
        let (name, most) = (given.trim(), limits::REFERENCE_CHARS);
        if !(1..=most).contains(&name.chars().count()) {
            return Err(format!("must have 1 to {most} characters"));
        }
        if text::inert(name, most) != name {
            return Err("holds a control character, or one that cannot be seen".to_owned());
        }
        Ok(Self(name.replace(char::is_whitespace, " ")))
    }
}

impl<'de> Deserialize<'de> for Reference {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let read = match Value::deserialize(deserializer)? {
            Value::String(name) => name.parse(),
            // A larger one may have been rounded, and two invoices would be one.
            Value::Number(number) if number.as_u64().is_some_and(|n| n < limits::SAFE_INTEGER) => {
                number.to_string().parse()
            }
            _ => Err("must be a string".to_owned()),
        };
        read.map_err(serde::de::Error::custom)
    }
}

impl std::fmt::Display for Reference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// The names of a Build's payments.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct References {
    /// The name of the whole Build, or else of its one named payment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<Reference>,
    /// The names of single payments in it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub references: Vec<PayeeReference>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PayeeReference {
    pub reference: Reference,
    pub to: Address,
    /// The step that pays, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<u32>,
}

impl PayeeReference {
    /// Takes `references` out of a stage body.
    pub fn take_from(body: &mut Value) -> Result<Vec<Self>> {
        let given = body.as_object_mut().and_then(|fields| fields.remove("references"));
        let named: Option<_> = json::read_at("references", &given.unwrap_or_default())?;
        Ok(named.unwrap_or_default())
    }
}

impl References {
    pub fn new(whole: Option<Reference>, payments: Vec<PayeeReference>) -> Result<Self> {
        if payments.len() > limits::REFERENCES {
            let cause = format!("a Build holds at most {}", limits::REFERENCES);
            return Err(Code::TooLarge.at("references", cause));
        }
        let mut seen = BTreeSet::new();
        if let Some(twice) = payments.iter().find(|one| !seen.insert(&one.reference)) {
            let name = text::quoted(twice.reference.as_str());
            let cause = format!("{name} names two payments of this Build; leave one out");
            return Err(Error::invalid("reference", cause));
        }
        let only = <&[_; 1]>::try_from(&payments[..]).ok().map(|[only]| only.reference.clone());
        Ok(Self { reference: whole.or(only), references: payments })
    }

    pub fn names(&self) -> BTreeSet<&Reference> {
        self.references.iter().map(|one| &one.reference).chain(&self.reference).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.reference.is_none() && self.references.is_empty()
    }

    /// The name of what the Build's step at `index` pays to `payee`.
    pub fn of_payee(&self, index: usize, payee: Address) -> Option<&str> {
        let mut named = self.references.iter();
        let own = named
            .clone()
            .find(|one| one.to == payee && one.step.is_none_or(|step| step == step_number(index)));
        let whole =
            self.reference.as_ref().filter(|name| !named.any(|one| one.reference == **name));
        own.map(|one| &one.reference).or(whole).map(Reference::as_str)
    }
}

/// The Build that has a reference.
#[derive(Debug, Clone, PartialEq)]
pub struct Holder {
    pub reference: Reference,
    /// Those that the caller may see.
    pub actions: Vec<ActionId>,
    /// Of each of its Actions, and `None` for one that is open.
    pub funds: Vec<Option<Funds>>,
}

impl Holder {
    /// Only a payment that is known to have moved nothing gives its name back.
    pub fn require_free(&self) -> Result<()> {
        let all = |funds| self.funds.iter().all(|one| *one == Some(funds));
        let (funds, standing) = match () {
            () if all(Funds::NotMoved) => return Ok(()),
            () if self.funds.contains(&None) => (None, "is under way, so wait for it"),
            () if all(Funds::Moved) => (Some(Funds::Moved), "was made, so do not pay it again"),
            () if self.funds.contains(&Some(Funds::Unknown)) => {
                (Some(Funds::Unknown), "may have been made, so look at the chain")
            }
            () => (Some(Funds::PartlyMoved), "was partly made, so read what it paid"),
        };
        let Self { reference, actions, .. } = self;
        let ids = Vec::from_iter(actions.iter().map(ActionId::as_str)).join(", ");
        let ids = if ids.is_empty() { "one that this token does not see" } else { &ids };
        let cause =
            format!("{} names a payment ({ids}) that {standing}", text::quoted(&reference.0));
        let details = json!({ "field": "reference", "reference": reference, "actions": actions, "funds": funds });
        Err(Code::DuplicateReference.at("reference", cause).with_details(details))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::fixtures::address;

    fn name(text: &str) -> Reference {
        text.parse().unwrap()
    }

    #[test]
    fn a_name_as_people_paste_it_is_the_same_name_or_is_refused() {
        for given in [json!("inv 7"), json!(" inv 7\r\n"), json!("inv\u{a0}7")] {
            assert_eq!(json::read(&given), Ok(name("inv 7")));
        }
        assert_eq!(json::read(&json!(1007)), Ok(name("1007")));
        for given in
            [json!(" "), json!("inv\u{200b}7"), json!("a\0"), json!(1.5), json!(1_u64 << 60)]
        {
            assert!(json::read::<Reference>(&given).is_err(), "{given}");
        }
    }

    #[test]
    fn a_payments_name_is_not_lent_to_the_others_of_its_build() {
        let named =
            |text, to, step| PayeeReference { reference: name(text), to: address(to), step };
        let one = References::new(None, vec![named("a", 1, Some(1))]).unwrap();
        assert_eq!(one.reference, Some(name("a")));
        let asked = [(0, 1), (1, 1), (0, 2)].map(|(step, to)| one.of_payee(step, address(to)));
        assert_eq!(asked, [Some("a"), None, None]);
        let both = References::new(Some(name("all")), one.references).unwrap();
        assert_eq!([1, 2].map(|to| both.of_payee(0, address(to))), [Some("a"), Some("all")]);
        assert!(References::new(None, vec![named("a", 1, None), named("a", 2, None)]).is_err());
    }

    proptest! {
        #![proptest_config(crate::fixtures::seeded())]
        #[test]
        fn a_name_that_was_read_reads_as_itself(chars in prop::collection::vec(any::<char>(), 0..12)) {
            if let Ok(read) = String::from_iter(chars).parse::<Reference>() {
                prop_assert_eq!(read.as_str().parse(), Ok(read));
            }
        }

        #[test]
        fn a_name_is_free_only_if_nothing_moved(picks in prop::collection::vec(0..5_usize, 1..4)) {
            let all = [Some(Funds::NotMoved), None, Some(Funds::Moved), Some(Funds::PartlyMoved), Some(Funds::Unknown)];
            let funds = picks.iter().map(|pick| all[*pick]).collect();
            let holder = Holder { reference: name("a"), actions: vec![], funds };
            prop_assert_eq!(holder.require_free().is_ok(), picks.iter().all(|pick| *pick == 0));
        }
    }
}
