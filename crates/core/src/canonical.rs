//! RFC 8785, the form of JSON that is hashed.
//!
//! With plain ASCII keys and integers that a double holds, it is compact JSON with sorted members. Nearly every Build
//! is like that, and is sorted here as it is written. The general library, many times slower, writes the others.

use std::{cell::RefCell, io, ops::Range};

use serde::Serialize;
use serde_json::ser::{CompactFormatter, Formatter};

use crate::{Code, Result, limits::SAFE_INTEGER};

pub fn to_vec(value: &impl Serialize) -> Result<Vec<u8>> {
    plain(value)
        .or_else(|_| serde_json_canonicalizer::to_vec(value))
        .map_err(|error| Code::Internal.because(format!("cannot serialise: {error}")))
}

fn plain(value: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let json = RefCell::new(Vec::with_capacity(4096));
    let sorter = Sorter { json: &json, objects: vec![], members: vec![], spare: vec![] };
    value.serialize(&mut serde_json::Serializer::with_formatter(Shared(&json), sorter))?;
    Ok(json.into_inner())
}

struct Shared<'a>(&'a RefCell<Vec<u8>>);

impl io::Write for Shared<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.borrow_mut().extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Sorter<'a> {
    json: &'a RefCell<Vec<u8>>,
    /// For each open object, where its members begin in `members`.
    objects: Vec<usize>,
    members: Vec<Member>,
    spare: Vec<u8>,
}

struct Member {
    /// Without its quotes.
    key: Range<usize>,
    end: usize,
}

fn unusual<T>() -> io::Result<T> {
    Err(io::ErrorKind::Unsupported.into())
}

macro_rules! safe_integers {
    ($($write:ident($kind:ty)),*) => {$(
        fn $write<W: ?Sized + io::Write>(&mut self, out: &mut W, number: $kind) -> io::Result<()> {
            let is_safe = i128::try_from(number).is_ok_and(|wide| wide.unsigned_abs() <= SAFE_INTEGER.into());
            if is_safe { CompactFormatter.$write(out, number) } else { unusual() }
        }
    )*};
}

macro_rules! never_plain {
    ($($write:ident($kind:ty)),*) => {$(
        fn $write<W: ?Sized + io::Write>(&mut self, _: &mut W, _: $kind) -> io::Result<()> {
            unusual()
        }
    )*};
}

impl Formatter for Sorter<'_> {
    safe_integers!(write_i64(i64), write_u64(u64));
    never_plain!(write_i128(i128), write_u128(u128), write_f32(f32), write_f64(f64));
    never_plain!(write_number_str(&str), write_raw_fragment(&str));

    fn begin_object<W: ?Sized + io::Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.objects.push(self.members.len());
        out.write_all(b"{")
    }

    fn begin_object_key<W: ?Sized + io::Write>(
        &mut self,
        out: &mut W,
        first: bool,
    ) -> io::Result<()> {
        CompactFormatter.begin_object_key(out, first)?;
        let start = self.json.borrow().len() + 1;
        self.members.push(Member { key: start..start, end: start });
        Ok(())
    }

    fn end_object_key<W: ?Sized + io::Write>(&mut self, _: &mut W) -> io::Result<()> {
        let (json, Some(member)) = (self.json.borrow(), self.members.last_mut()) else {
            return unusual();
        };
        member.key.end = json.len() - 1;
        // Other keys sort by their UTF-16, which is not the order of these bytes.
        let is_plain = |byte: &u8| byte.is_ascii() && *byte != b'\\';
        if json[member.key.clone()].iter().all(is_plain) { Ok(()) } else { unusual() }
    }

    fn end_object_value<W: ?Sized + io::Write>(&mut self, _: &mut W) -> io::Result<()> {
        let Some(member) = self.members.last_mut() else { return unusual() };
        member.end = self.json.borrow().len();
        Ok(())
    }

    fn end_object<W: ?Sized + io::Write>(&mut self, _: &mut W) -> io::Result<()> {
        let Some(first) = self.objects.pop() else { return unusual() };
        let (mut json, members) = (self.json.borrow_mut(), &mut self.members[first..]);
        let key = |member: &Member| json[member.key.clone()].iter();
        if !members.is_sorted_by(|one, next| key(one).lt(key(next))) {
            let start = members[0].key.start - 1;
            members.sort_unstable_by(|one, other| key(one).cmp(key(other)));
            if members.windows(2).any(|pair| key(&pair[0]).eq(key(&pair[1]))) {
                return unusual();
            }
            self.spare.clear();
            for member in members.iter() {
                self.spare.extend_from_slice(&json[member.key.start - 1..member.end]);
                self.spare.push(b',');
            }
            self.spare.pop();
            json[start..].copy_from_slice(&self.spare);
        }
        self.members.truncate(first);
        json.push(b'}');
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures;
    use proptest::prelude::*;
    use serde_json::Value;

    /// Unlike a `Value`, it keeps its members in any order.
    #[derive(Debug, Clone, Serialize)]
    #[serde(untagged)]
    enum Unsorted {
        Leaf(Value),
        List(Vec<Unsorted>),
        #[serde(serialize_with = "as_object")]
        Object(Vec<(String, Unsorted)>),
    }

    fn as_object<S: serde::Serializer>(
        members: &[(String, Unsorted)],
        to: S,
    ) -> Result<S::Ok, S::Error> {
        to.collect_map(members.iter().map(|(key, value)| (key, value)))
    }

    fn unsorted() -> impl Strategy<Value = Unsorted> {
        let leaf = prop_oneof![
            8 => any::<i32>().prop_map(Value::from),
            8 => prop::collection::vec(any::<char>(), 0..6).prop_map(|text| String::from_iter(text).into()),
            2 => any::<Option<bool>>().prop_map(Value::from),
            1 => (SAFE_INTEGER - 2..SAFE_INTEGER + 9).prop_map(Value::from),
            1 => any::<i64>().prop_map(Value::from),
            1 => any::<f64>().prop_map(Value::from),
        ];
        leaf.prop_map(Unsorted::Leaf).prop_recursive(4, 24, 5, |inner| {
            let key = prop_oneof![20 => "[ !#aAb_1]{0,3}", 1 => "[\"\n\u{e000}\u{10000}a]{1,2}"];
            prop_oneof![
                1 => prop::collection::vec(inner.clone(), 0..4).prop_map(Unsorted::List),
                3 => prop::collection::vec((key, inner), 0..5).prop_map(Unsorted::Object),
            ]
        })
    }

    #[test]
    fn a_build_is_plain() {
        let plan = fixtures::plan(2);
        let build = (fixtures::evidence(&plan, fixtures::swap(100, 200)), plan);
        assert_eq!(plain(&build).unwrap(), serde_json_canonicalizer::to_vec(&build).unwrap());
    }

    proptest! {
        #![proptest_config(fixtures::seeded())]
        #[test]
        fn any_document_comes_out_as_the_library_writes_it(document in unsorted()) {
            // Both refuse a key that stands twice.
            prop_assert_eq!(to_vec(&document).ok(), serde_json_canonicalizer::to_vec(&document).ok());
        }
    }
}
