//! Writes that name someone else: a right over something of the wallet's, or a position that goes to them.

use alloy_primitives::{Address, U256, keccak256};
use lockgate_core::{
    Asset,
    evidence::{Position, PositionKind, UnmeasuredRight},
};

use super::{Found, Inquiry, Written, standing::Kind};
use crate::{
    abi::interfaces::{Comptroller, Erc20, Morpho},
    insight::{holds, word_holds},
    probe::{LIKELY_ADDRESS_BITS, Query, likely_address},
};

/// Prices and indices stay below this, and all but one address in 65,536 is above it.
const SURE_ADDRESS_BITS: usize = 144;
const MORPHO_TERMS_BYTES: usize = 5 * 32;

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Key,
    Value,
}

/// Reports the writes that name someone else, and leaves the others in `written`.
pub fn take_out(inquiry: &Inquiry, written: &mut Vec<Written>, found: &mut Found) {
    let is_taken = Vec::from_iter(written.iter().map(|one| {
        let is_handed_on =
            hand_on(inquiry, one, written).map(|position| found.add(position)).is_some();
        let reported =
            |(party, place): &(Address, Place)| report(inquiry, one, *party, *place, found);
        is_handed_on || parties(inquiry, one).into_iter().filter(reported).count() > 0
    }));
    let mut is_taken = is_taken.into_iter();
    written.retain(|_| is_taken.next() == Some(false));
}

/// An entry that rises as one of the wallet's falls: its neighbour in the mapping, or any other by as much.
fn hand_on(inquiry: &Inquiry, one: &Written, all: &[Written]) -> Option<Position> {
    let (contract, keys) = (one.write.contract, &one.path.keys);
    let is_asset = |key: Address| inquiry.changes_in(key).next().is_some();
    let rise = one.rise().filter(|_| {
        !one.is_explained && !one.is_under_wallet && one.path.is_derived() && !one.raises_a_flag()
    })?;
    let mut falls = all.iter().filter(|own| {
        own.write.contract == contract
            && !own.is_explained
            && own.rise().is_none()
            && own.path.keys != *keys
            && inquiry.is_record(own)
    });
    let heir = falls.find_map(|own| {
        let mut differing = own.path.keys.iter().zip(keys).filter(|(own, other)| own != other);
        match (differing.next(), differing.next()) {
            // The smallest keys are the slots that mappings are declared at, and tell two mappings apart.
            (Some((_, &key)), None) if own.path.keys.len() == keys.len() && key.bit_len() > 8 => {
                Some(likely_address(key)).filter(|heir| !heir.is_some_and(is_asset))
            }
            _ => (own.write.before - own.write.after == rise && !one.path.accounts().any(is_asset))
                .then_some(None),
        }
    })?;
    let is_token = inquiry.sight.is_plain || inquiry.own_change(contract).is_some();
    if heir.map_or(is_token, |heir| is_recipient(inquiry, contract, heir)) {
        return None;
    }
    let to = heir.map_or("another record".to_owned(), |heir| heir.to_string());
    let words = format!(
        "Something that the wallet holds at {contract} passes to {to}. Its worth could not be measured."
    );
    Some(Position {
        beneficiary: heir.map(Into::into),
        ..inquiry.scene.position(PositionKind::Unmeasured, contract, words)
    })
}

/// A token keeps records of its recipients, in itself or, for its own `transfer`, in the contracts that it calls.
fn is_recipient(inquiry: &Inquiry, contract: Address, party: Address) -> bool {
    let call = inquiry.sight.call;
    let token = if inquiry.sight.is_plain { call.to } else { contract };
    inquiry.changes_in(token).any(|change| change.account == party.into())
}

/// The other addresses that a write stores, or under which it raises something.
fn parties(inquiry: &Inquiry, one: &Written) -> Vec<(Address, Place)> {
    let (write, after) = (one.write, one.write.after.to_be_bytes::<32>());
    let is_supplied = |party: &Address| {
        inquiry.sight.insight.has_argument(*party) && holds(&inquiry.sight.call.input, *party)
    };
    // Where the wallet's own record names someone, it matters little who chose them.
    let is_own = one.concerns_wallet() && inquiry.own_change(write.contract).is_none();
    // A script can call anyone, so under its account even a contract that takes part may be a stranger.
    let is_scripted = inquiry.commanded().iter().any(|account| one.path.holds(*account));
    let is_bystander =
        |party: &Address| is_scripted || !inquiry.scene.leads.contracts.contains_key(party);

    // Most slots hold an amount, which is too short to have an address in it.
    let after = if write.after.bit_len() > LIKELY_ADDRESS_BITS { &after[..] } else { &[] };
    let stored = runs(inquiry, after).filter(|party| {
        (is_supplied(party) || is_own && is_bystander(party) && is_copied(inquiry, one, *party))
            && !word_holds(write.before, *party)
            && !is_answered(inquiry, one, *party)
    });
    let mut parties = Vec::from_iter(stored.map(|party| (party, Place::Value)));
    if !one.is_explained && one.rise().is_some() {
        let is_switch = is_scripted || is_own && (one.raises_a_flag() || write.after == U256::MAX);
        let flagged = one.path.accounts().filter(|party| is_switch && is_bystander(party));
        parties.extend(
            one.path
                .parts()
                .filter(|part| !is_morpho_market(inquiry, write.contract, part))
                .flat_map(|part| runs(inquiry, part))
                .filter(is_supplied)
                .chain(flagged)
                .map(|party| (party, Place::Key)),
        );
    }
    parties.retain(|(party, _)| is_someone_else(inquiry, write.contract, *party));
    parties
}

/// Morpho knows a market by the hash of its terms, which name its assets and its oracle. Those get no right.
/// The same layout could be a merchant's mandate, so the contract must confirm the market.
fn is_morpho_market(inquiry: &Inquiry, contract: Address, terms: &[u8]) -> bool {
    let market = || Query::glance(contract, &Morpho::idToMarketParamsCall { id: keccak256(terms) });
    terms.len() == MORPHO_TERMS_BYTES
        && inquiry.scene.before.bytes(&market()).is_some_and(|known| known == *terms)
}

/// Each run of 20 bytes. Calldata inside calldata is shifted by its selector, so a word of it can hold four zeros and
/// the start of an address. Such a run is left out, where the whole address is known.
fn runs<'a>(inquiry: &'a Inquiry, bytes: &'a [u8]) -> impl Iterator<Item = Address> {
    let calldata = &inquiry.sight.call.input;
    let is_cut = move |at: usize| {
        bytes[at..].starts_with(&[0; 4])
            && bytes.get(at + 4..at + 24).map(Address::from_slice).is_some_and(|whole| {
                whole[16..] != [0; 4]
                    && inquiry.sight.insight.has_argument(whole)
                    && holds(calldata, whole)
                    || whole == inquiry.scene.wallet
            })
    };
    bytes
        .windows(20)
        .enumerate()
        .filter(move |(at, _)| !is_cut(*at))
        .map(|(_, run)| Address::from_slice(run))
}

/// An address is taken from somewhere. A number that merely looks like one was worked out.
fn is_copied(inquiry: &Inquiry, one: &Written, party: Address) -> bool {
    let (insight, word) = (inquiry.sight.insight, U256::from_be_bytes(party.into_word().0));
    let is_in_bytes = || {
        holds(&inquiry.sight.call.input, party)
            || insight.code.iter().any(|(_, code)| holds(code, party))
    };
    word.bit_len() > SURE_ADDRESS_BITS
        && (insight.has_argument(party)
            || insight.loaded.iter().any(|(.., value)| *value == word)
            || word == one.write.after
                && (is_in_bytes()
                    || insight.loaded.iter().any(|(.., value)| word_holds(*value, party))))
}

/// A slot can pack an address beside a balance. It is explained only by a question whose answer has it.
fn is_answered(inquiry: &Inquiry, one: &Written, party: Address) -> bool {
    let mut questions =
        inquiry.explained.get(&(one.write.contract, one.write.slot)).into_iter().flatten();
    questions
        .any(|query| inquiry.scene.after.bytes(query).is_some_and(|answer| holds(&answer, party)))
}

/// Calldata also names the assets and the market that a step is about, and large amounts look like addresses.
fn is_someone_else(inquiry: &Inquiry, contract: Address, party: Address) -> bool {
    let (scene, effects) = (inquiry.scene, inquiry.effects);
    let (asset, word) = (Asset::Token(party.into()), U256::from_be_bytes(party.into_word().0));
    let is_market = || {
        let member = Comptroller::checkMembershipCall { account: scene.wallet, market: party };
        scene.both(|state| state.word(&Query::glance(contract, &member)))
            == [Some(U256::ZERO), Some(U256::ONE)]
    };
    ![scene.wallet, contract, inquiry.sight.call.to].contains(&party)
        && !inquiry.commanded().contains(&party)
        && !effects.changes.iter().any(|change| change.asset == asset || change.amount.0 == word)
        && !effects.debts.iter().any(|debt| debt.asset == asset)
        && !effects.rights.iter().any(|right| {
            right.after.0 == word || right.via == Some(contract.into()) && right.asset == asset
        })
        && !scene.before.has_no_code(contract)
        && !is_market()
}

/// Whether it made a right or a position of the write.
fn report(
    inquiry: &Inquiry,
    one: &Written,
    party: Address,
    place: Place,
    found: &mut Found,
) -> bool {
    let (contract, scene) = (one.write.contract, inquiry.scene);
    if !one.concerns_wallet() && is_recipient(inquiry, contract, party) {
        return false;
    }
    let is_flag = place == Place::Key && one.raises_a_flag();
    // A pool's key names its hook, and a token's allow-list gives no authority over that pool.
    let is_field =
        place == Place::Key && !one.path.is_keyed_by(party) && inquiry.commanded().is_empty();
    let on_authority = || {
        inquiry.has_standing(|one| {
            one.contract == contract
                || one.kind == Kind::Owner
                || one.kind == Kind::Listed && !is_field
        })
    };
    let is_right = one.concerns_wallet()
        || is_flag && one.path.is_keyed_by(party)
        || place == Place::Value && !inquiry.gives_up
        || on_authority();
    if is_right {
        let right = UnmeasuredRight {
            contract: contract.into(),
            spender: party.into(),
            chain: scene.chain,
            step: scene.step,
        };
        found.rights.extend(Some(right).filter(|right| !found.rights.contains(right)));
        return true;
    }
    let is_payee = match place {
        Place::Key => one.path.is_keyed_by(party),
        Place::Value => {
            party.into_word().iter().take_while(|byte| **byte == 0).count() * 8
                <= 256 - SURE_ADDRESS_BITS
        }
    };
    let is_token = || scene.after.word(&Query::glance(party, &Erc20::totalSupplyCall {})).is_some();
    if !is_payee || scene.leads.contracts.contains_key(&party) || is_token() {
        return false;
    }
    let kind = if inquiry.gives_up { PositionKind::PaidFor } else { PositionKind::Unmeasured };
    let words = format!(
        "{contract} records something for {party}. What it is worth to them could not be measured."
    );
    found.add(Position {
        beneficiary: Some(party.into()),
        ..inquiry.scene.position(kind, contract, words)
    });
    true
}
