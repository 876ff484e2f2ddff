//! What only revm sees of a transaction: what each slot was derived from, and what the code looked at.

use alloy_primitives::{Address, Bytes, U256};
use memchr::{memchr_iter, memmem};

use crate::probe::likely_address;

/// The fields of a struct and the items of an array lie this close after their hashed slot.
const NEIGHBOURHOOD_BITS: usize = 32;
/// Permit2 nests three mappings, and a key may itself be a hash.
const PATH_DEPTH: usize = 6;
const PATH_PREIMAGES: usize = 32;
const SHORT_BYTES: usize = 1024;

#[derive(Debug, Default, PartialEq)]
pub struct Insight {
    /// Each hash with what was hashed, in order.
    pub preimages: Vec<(U256, Bytes)>,
    /// The slots that were loaded and were not zero, with what they held, in order.
    pub loaded: Vec<(Address, U256, U256)>,
    /// The code of each account that was loaded, in order.
    pub code: Vec<(Address, Bytes)>,
    /// The words in any call's input that look like addresses, in order.
    pub arguments: Vec<Address>,
    /// Each account that ran some code as its own, with that code's address. In a `multicall` the two are the same.
    pub delegations: Vec<(Address, Address)>,
}

/// What was hashed to arrive at a slot.
#[derive(Debug, Default)]
pub struct Path<'a> {
    preimages: Vec<&'a [u8]>,
    /// The words of the hashed pairs: mapping keys, and the slot that the mapping is declared at.
    pub keys: Vec<U256>,
    slot: [u8; 32],
}

pub fn holds(bytes: &[u8], part: impl AsRef<[u8]>) -> bool {
    let part = part.as_ref();
    // Setting up a fast search costs more than all of a short one.
    match part.iter().rposition(|byte| *byte != 0).filter(|_| bytes.len() <= SHORT_BYTES) {
        Some(mark) => memchr_iter(part[mark], bytes)
            .any(|at| at.checked_sub(mark).is_some_and(|start| bytes[start..].starts_with(part))),
        None => memmem::find(bytes, part).is_some(),
    }
}

/// At any place, since a slot can pack an address beside other fields.
pub fn word_holds(word: U256, address: Address) -> bool {
    holds(&word.to_be_bytes::<32>(), address)
}

impl Insight {
    pub fn path(&self, slot: U256) -> Path<'_> {
        let mut path = Path { slot: slot.to_be_bytes(), ..Path::default() };
        self.follow(slot, PATH_DEPTH, &mut path);
        path
    }

    /// Solidity hashes key then slot, and Vyper slot then key, so every word is followed.
    fn follow<'a>(&'a self, word: U256, depth: usize, path: &mut Path<'a>) -> bool {
        let below = self.preimages.partition_point(|(hash, _)| *hash <= word).checked_sub(1);
        let found = below.map(|at| &self.preimages[at]).filter(|(hash, _)| {
            (word - hash).bit_len() <= NEIGHBOURHOOD_BITS
                && depth > 0
                && path.preimages.len() < PATH_PREIMAGES
        });
        let Some((_, preimage)) = found else { return false };
        path.preimages.push(preimage);
        for word in preimage.chunks_exact(32).map(U256::from_be_slice) {
            if !self.follow(word, depth - 1, path) && preimage.len() == 64 {
                path.keys.push(word);
            }
        }
        true
    }

    pub fn has_argument(&self, address: Address) -> bool {
        self.arguments.binary_search(&address).is_ok()
    }
}

impl Path<'_> {
    /// Some contracts use an address as the slot, with no hash.
    pub fn parts(&self) -> impl Iterator<Item = &[u8]> {
        self.preimages.iter().copied().chain(self.preimages.is_empty().then_some(&self.slot[..]))
    }

    /// An entry of a mapping or an array, and no plain variable.
    pub fn is_derived(&self) -> bool {
        !self.preimages.is_empty()
    }

    pub fn holds(&self, address: Address) -> bool {
        self.parts().any(|part| holds(part, address))
    }

    /// As a mapping's key, and not as one field of a hashed struct.
    pub fn is_keyed_by(&self, address: Address) -> bool {
        self.parts().any(|part| part.len() <= 64 && holds(part, address))
    }

    /// The keys without the last, where that is the small slot that Solidity declares a mapping at.
    pub fn ids(&self) -> &[U256] {
        match self.keys.split_last() {
            Some((last, ids)) if last.bit_len() <= 8 => ids,
            _ => &self.keys,
        }
    }

    /// The keys that are whole words and look like addresses.
    pub fn accounts(&self) -> impl Iterator<Item = Address> {
        self.keys.iter().copied().filter_map(likely_address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloy_primitives::keccak256;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_part_is_found_wherever_it_is(
            bytes in prop::collection::vec(0..3_u8, 0..1_200), part in prop::collection::vec(0..3_u8, 1..9),
        ) {
            prop_assert_eq!(holds(&bytes, &part), bytes.windows(part.len()).any(|run| run == part));
        }

        /// Each level hashes the one below with some more bytes, and the slot lies a little past the last.
        #[test]
        fn an_address_is_found_under_any_layout(
            [owner, other]: [[u8; 20]; 2], padding in [0..40_usize, 0..40], offset: u16,
            levels in prop::collection::vec(any::<(bool, u64)>(), 0..5),
        ) {
            let mut preimages = vec![[&vec![0; padding[0]][..], &owner, &vec![0; padding[1]]].concat()];
            for (is_first, key) in levels {
                let mut words = [keccak256(preimages.last().unwrap()).0, U256::from(key).to_be_bytes()];
                words.rotate_left(usize::from(is_first));
                preimages.push(words.concat());
            }
            let slot = U256::from_be_bytes(keccak256(preimages.last().unwrap()).0) + U256::from(offset);
            let mut preimages = Vec::from_iter(preimages.into_iter().map(|bytes| (keccak256(&bytes).into(), bytes.into())));
            preimages.sort();
            let insight = Insight { preimages, ..Insight::default() };
            prop_assert!(insight.path(slot).holds(owner.into()));
            prop_assert!(!insight.path(slot).holds(other.into()));
        }
    }
}
