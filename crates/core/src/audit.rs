//! What makes a change to the audit log show: each entry's hash covers the hash before it, and the last is signed.
//!
//! ```text
//! account ─▶ entry ─▶ entry ─▶ … ─▶ entry ◀─ head, signed by an attestation key
//! ```

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    Result, Timestamp,
    attest::{self, Jwks, Keyring},
    text::quoted,
};

/// An entry is signed about a second after it is written. Clocks may differ by more.
const SIGNING_DELAY: u64 = 60;
const RETIRED_KEYS: usize = 256;

/// The end of one account's log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Head {
    pub account: String,
    /// Of the last entry.
    pub sequence: u64,
    pub hash: String,
    pub signed_at: Timestamp,
    /// From this time on, each head was made from the verified one before it.
    pub signed_since: Timestamp,
    /// The keys that made those heads. One that was slipped into the database to sign a rewritten log stays here.
    pub signers: BTreeSet<String>,
    /// The latest of those that the operator has retired, which are no longer published.
    pub retired: Vec<String>,
}

fn first_link(account: &str) -> Result<String> {
    attest::digest(&json!({ "account": account }))
}

impl Head {
    /// Before an account's first entry.
    pub fn empty(account: &str, now: Timestamp) -> Result<Self> {
        Ok(Self {
            account: account.to_owned(),
            sequence: 0,
            hash: first_link(account)?,
            signed_at: now,
            signed_since: now,
            signers: BTreeSet::new(),
            retired: vec![],
        })
    }

    /// `None` unless one of the keyring's keys signed it for this account.
    pub fn open(signed: &str, account: &str, keyring: &Keyring) -> Option<Self> {
        let head = Self::open_with(signed, |id| Some(keyring.find(id)?.x.clone()));
        head.filter(|head| head.account == account)
    }

    /// The key that signed it is among its signers, whatever it claims.
    fn open_with(
        signed: &str,
        key_of: impl FnOnce(&str) -> Option<attest::PublicKey>,
    ) -> Option<Self> {
        let mut signer = String::new();
        let mut head: Self = attest::verified_claims(signed, |id| {
            id.clone_into(&mut signer);
            key_of(id)
        })?;
        head.signers.insert(signer);
        Some(head)
    }

    /// Adds an entry, and returns the hash that came before it.
    pub fn append(&mut self, sequence: u64, mut entry: Map<String, Value>) -> Result<String> {
        entry.insert("sequence".into(), sequence.into());
        entry.insert("previous".into(), self.hash.as_str().into());
        self.sequence = sequence;
        Ok(std::mem::replace(&mut self.hash, attest::digest(&entry)?))
    }

    /// Returns whether any of them was among its signers.
    pub fn retire(&mut self, kids: &[String]) -> bool {
        let before = self.retired.len();
        self.retired.extend(self.signers.extract_if(.., |signer| kids.contains(signer)));
        let has_changed = self.retired.len() > before;
        self.retired.drain(..self.retired.len().saturating_sub(RETIRED_KEYS));
        has_changed
    }

    pub fn sign(mut self, keyring: &Keyring, now: Timestamp) -> Result<String> {
        self.signed_at = now;
        self.signers.insert(keyring.own().public().id().to_owned());
        keyring.own().sign(&self)
    }
}

/// An entry's place in its chain.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Link {
    pub sequence: u64,
    pub hash: String,
}

/// Follows an export, a line at a time. Each refusal says what is wrong with the line.
#[derive(Default)]
pub struct Walk {
    /// What the first line says came before it.
    start: Option<String>,
    first_written: Option<Timestamp>,
    last: Option<Link>,
    head: Option<String>,
    entries: u64,
    /// The end of an earlier export, until it has been met.
    awaited: Option<Link>,
    has_earlier: bool,
}

const EMPTY: &str = "it has no entries, so nothing shows that the log is still there; begin it at the last entry that you have";

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verified {
    pub entries: u64,
    #[serde(flatten)]
    pub head: Head,
    /// Its first entries waited for their signature, and a change to them in that time would not show.
    pub signed_late: bool,
    /// Retired signers that are not among the keys given. Retiring an intruder's key must not hide it.
    pub unknown_retired: Vec<String>,
}

impl Walk {
    /// For an export that must hold this entry, or begin right after it.
    pub fn after(earlier: Link) -> Self {
        Self { awaited: Some(earlier), has_earlier: true, ..Self::default() }
    }

    pub fn last(&self) -> Option<&Link> {
        self.last.as_ref()
    }

    pub fn take(&mut self, mut line: Map<String, Value>) -> Result<(), &'static str> {
        self.head = match line.remove("head") {
            Some(Value::String(head)) => Some(head),
            Some(_) => return Err("its head is not a signature"),
            None => None,
        };
        let (Some(Value::String(hash)), Some(previous), Some(sequence)) = (
            line.remove("hash"),
            line.get("previous").and_then(Value::as_str),
            line.get("sequence").and_then(Value::as_u64),
        ) else {
            return Err("it has no hash: it was added, or an earlier release exported it");
        };
        if attest::digest(&line).ok().as_ref() != Some(&hash) {
            return Err("it was changed: its hash is not that of its content");
        }
        if self.last.as_ref().is_some_and(|last| last.hash != previous) {
            return Err(
                "it does not follow the line before: entries were removed, moved or filtered \
                        out, or the server found the log's signature broken and began again here",
            );
        }
        if self.start.is_none() {
            self.awaited.take_if(|end| end.hash == previous);
            self.first_written = line.get("at").and_then(Value::as_u64).map(Timestamp);
            self.start = Some(previous.to_owned());
        }
        let link = Link { sequence, hash };
        self.awaited.take_if(|end| *end == link);
        (self.last, self.entries) = (Some(link), self.entries + 1);
        Ok(())
    }

    /// Whether the lines are the whole log as these keys signed it.
    pub fn finish(self, keys: &Jwks) -> Result<Verified, String> {
        let last = self.last.ok_or(EMPTY)?;
        let head =
            self.head.ok_or("its last line is not signed: the end was cut off or filtered out")?;
        let stranger = |id: &str| {
            let id = quoted(id);
            format!(
                "the key {id} has signed it, and is none of these; if a server's log shows that it made that key, export the keys again"
            )
        };
        let mut refusal = "its signature is damaged".to_owned();
        let head = Head::open_with(&head, |id| {
            keys.find(id).or_else(|| {
                refusal = stranger(id);
                None
            })
        });
        let head = head.ok_or(refusal)?;
        if (last.sequence, &last.hash) != (head.sequence, &head.hash) {
            return Err("its signature is for other entries: the log was rewritten".into());
        }
        if let Some(id) = head.signers.iter().find(|id| keys.find(id).is_none()) {
            return Err(stranger(id));
        }
        if let Some(Link { sequence, .. }) = self.awaited {
            return Err(format!(
                "it neither holds nor follows entry {sequence} as the earlier export has it: the log was \
                 rewritten or put back"
            ));
        }
        if !self.has_earlier && self.start != first_link(&head.account).ok() {
            return Err("its first entries are missing; if it goes on from an earlier export, give that one too".into());
        }
        let signed_late =
            self.first_written.is_none_or(|at| at + SIGNING_DELAY < head.signed_since);
        let unknown_retired =
            head.retired.iter().filter(|id| keys.find(id).is_none()).cloned().collect();
        Ok(Verified { entries: self.entries, head, signed_late, unknown_retired })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{
        attest::{AttestationKey, KeyUse, ListedKey},
        fixtures,
    };

    type Line = Map<String, Value>;

    fn log(texts: &[String], mut head: Head, keyring: &Keyring) -> Vec<Line> {
        let mut lines = vec![];
        for (sequence, text) in (head.sequence + 1..).zip(texts) {
            let mut line =
                Line::from_iter([("at".into(), 1000.into()), ("text".into(), json!(text))]);
            let previous = head.append(sequence, line.clone()).unwrap();
            let added = json!({ "sequence": sequence, "previous": previous, "hash": head.hash });
            line.extend(added.as_object().unwrap().clone());
            lines.push(line);
        }
        lines
            .last_mut()
            .unwrap()
            .insert("head".into(), head.sign(keyring, Timestamp(1000)).unwrap().into());
        lines
    }

    fn verify(mut walk: Walk, lines: &[Line], keys: &Jwks) -> Result<Verified, String> {
        lines.iter().try_for_each(|line| walk.take(line.clone()))?;
        walk.finish(keys)
    }

    #[test]
    fn a_key_that_signed_once_stays_known_after_ours_has_gone_on() {
        let (ours, theirs) = (fixtures::keyring(), AttestationKey::generate());
        let mut forged = Head::empty("acc", Timestamp(1000)).unwrap();
        forged.signers.insert(ours.own().public().id().to_owned());
        let forged = theirs.sign(&forged).unwrap();
        assert_eq!(Head::open(&forged, "acc", &ours), None);

        let listed = [ours.own(), &theirs]
            .map(|key| ListedKey { x: key.public().clone(), r#use: KeyUse::Signs });
        let misled = Keyring::new(ours.own().clone(), listed.to_vec()).unwrap();
        assert_eq!(Head::open(&forged, "another", &misled), None);
        let lines = log(&["a".into()], Head::open(&forged, "acc", &misled).unwrap(), &misled);
        let refusal = verify(Walk::default(), &lines, &ours.jwks()).unwrap_err();
        assert!(refusal.contains(theirs.public().id()), "{refusal}");
    }

    proptest! {
        #![proptest_config(fixtures::seeded())]
        #[test]
        fn any_one_change_shows(
            texts in prop::collection::vec(".{0,8}", 2..6), place: prop::sample::Index, change in 0..6,
        ) {
            let (keyring, empty) = (fixtures::keyring(), Head::empty("acc", Timestamp(1000)).unwrap());
            let (keys, mut lines) = (keyring.jwks(), log(&texts, empty.clone(), &keyring));
            let whole = verify(Walk::default(), &lines, &keys).unwrap();
            prop_assert_eq!((whole.entries, whole.signed_late), (texts.len() as u64, false));

            let (at, count) = (place.index(lines.len()), lines.len());
            let earlier = Link { sequence: at as u64 + 1, hash: lines[at]["hash"].as_str().unwrap().into() };
            for from in 0..=count {
                let is_whole = from <= at + 1 && from < count;
                prop_assert_eq!(verify(Walk::after(earlier.clone()), &lines[from..], &keys).is_ok(), is_whole);
            }
            let mut other = texts.clone();
            other[at].push('!');
            let rewritten = log(&other, empty, &keyring);
            prop_assert!(verify(Walk::after(earlier), &rewritten, &keys).is_err());

            match change {
                0 => drop(lines.remove(at)),
                1 => lines.insert(at, lines[at].clone()),
                2 => lines.swap(at, (at + 1) % count),
                3 => drop(lines[at].insert("text".into(), json!(other[at]))),
                4 => drop(lines[at].insert("more".into(), Value::Null)),
                _ => {
                    let head = lines[count - 1]["head"].clone();
                    lines = rewritten;
                    lines[count - 1]["head"] = head;
                }
            }
            prop_assert!(verify(Walk::default(), &lines, &keys).is_err());
        }
    }
}
