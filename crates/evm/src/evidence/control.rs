//! Changes of control: owners, proxies' implementations, roles, and everything that commands a Safe.

use std::collections::BTreeSet;

use alloy_primitives::{Address, B256, U256, keccak256, uint};
use alloy_sol_types::SolCall;
use lockgate_core::evidence::ControlChange;

use super::{Reading, Scene, leads::ContractLeads};
use crate::{
    abi::interfaces::{Governed, Safe},
    probe::{Moment, Query, as_address},
    trace::Write,
};

/// EIP-1967, and the ZeppelinOS slots that USDC's proxy still uses.
pub const PROXY_SLOTS: [(U256, &str); 5] = uint!([
    (0x360894a13ba1a3210667c828492db98dca3e2076cc3735a920a3ca505d382bbc_U256, "implementation"),
    (0xb53127684a568b3173ae13b9f8a6016e243e63b6e8ee1178d6a717850b5d6103_U256, "proxy admin"),
    (0xa3f0ad74e5423aebfd80d3ef4346578335a9a72aeaee59ff6cb3582b35133d50_U256, "beacon"),
    (0x7050c9e0f4ca769c69bd3a8ef740bc37934f8e2c036e5a723fd8ee048ed3f8c3_U256, "implementation"),
    (0x10d6a54a4754c8869d6886b5f5d7fbfa5b4522237ea5c60d11bc4e7a1ff9390b_U256, "proxy admin"),
]);

const SAFE_SLOTS: [(U256, &str); 2] = uint!([
    (0x4a204f620c8c5ccdca3fd54d003badd85ba500436a431f0cbda4f558c93c34c8_U256, "guard"),
    (0x6c9a6c4a39284e37ed1cf53d337577d14212a4870fb976a4366c693b939918d5_U256, "fallback handler"),
]);

const SAFE_NONCE: u8 = 5;
const SAFE_APPROVED_HASHES: u8 = 8;
/// Enough to show that a Safe was rewritten.
const UNEXPLAINED_SLOTS: usize = 8;
/// Words that are tried, each with every other, as the two keys of a nested mapping.
const GUESSES: usize = 32;

/// What changed, from what, to what.
type Change = (String, [String; 2]);

pub fn changes(scene: &Scene, contract: Address, leads: &ContractLeads, reading: &mut Reading) {
    if scene.leads.is_traced && leads.writes.is_empty() {
        return;
    }
    let mut found: Vec<Change> = vec![];
    for write in &leads.writes {
        let slot = PROXY_SLOTS.iter().find(|(slot, _)| *slot == write.slot);
        found.extend(
            slot.map(|(_, what)| ((*what).to_owned(), [write.before, write.after].map(address))),
        );
    }
    let getters = [
        ("owner", Query::glance(contract, &Governed::ownerCall {})),
        ("pending owner", Query::glance(contract, &Governed::pendingOwnerCall {})),
        ("implementation", Query::glance(contract, &Governed::implementationCall {})),
    ];
    for (what, query) in getters {
        found.extend(differing(scene, what, |readings| {
            readings.address(&query).map(|holder| holder.to_string())
        }));
    }
    for (role, account) in roles(scene, contract, leads) {
        let query = Query::glance(contract, &Governed::hasRoleCall { role, account });
        found.extend(flag(scene, &format!("role {role} for {account}"), &query));
    }
    if scene.before.word(&Query::glance(contract, &Safe::getThresholdCall {})).is_some() {
        found.extend(safe(scene, contract, leads));
    }
    // Without a trace the slot cannot be read, and a claimed upgrade is too grave to pass over.
    found.extend(
        leads
            .logged_upgrade
            .filter(|_| !scene.leads.is_traced)
            .map(|to| ("implementation".into(), ["unknown".into(), to.to_string()])),
    );

    // A contract that this step creates had no one in control.
    if found.is_empty() || scene.before.has_no_code(contract) {
        return;
    }
    found.sort_by(|one, other| one.0.cmp(&other.0));
    found.dedup_by(|one, other| one.0 == other.0);
    let (account, chain, step) = (contract.into(), scene.chain, scene.step);
    reading.effects.controls.extend(found.into_iter().map(|(what, [before, after])| {
        ControlChange { account, what, before, after, chain, step }
    }));
}

/// The roles that were logged, and those that may have been set without a log.
fn roles(scene: &Scene, contract: Address, leads: &ContractLeads) -> BTreeSet<(B256, Address)> {
    let mut roles = leads.roles.clone();
    let sets_a_flag = |write: &&Write| write.before ^ write.after == U256::ONE;
    let flags: Vec<_> = leads.writes.iter().filter(sets_a_flag).collect();
    let any_role = Governed::hasRoleCall { role: B256::ZERO, account: scene.wallet };
    if flags.is_empty() || scene.after.word(&Query::glance(contract, &any_role)).is_none() {
        return roles;
    }
    // A node's trace does not show the keys of a slot, so the calls' arguments stand for them.
    let arguments: Vec<_> = leads.ids.keys().copied().take(GUESSES).collect();
    for write in flags {
        let keys = if write.keys.is_empty() { &arguments } else { &write.keys };
        for account in
            keys.iter().filter(|key| key.bit_len() > 32).filter_map(|key| as_address(*key))
        {
            roles.extend(keys.iter().map(|role| (B256::from(*role), account)));
        }
    }
    roles
}

fn address(word: U256) -> String {
    Address::from_word(B256::from(word)).to_string()
}

fn flag(scene: &Scene, what: &str, query: &Query) -> Option<Change> {
    let shown = |flag: U256| if flag.is_zero() { "no" } else { "yes" }.to_owned();
    differing(scene, what, |readings| readings.word(query).map(shown))
}

fn differing(
    scene: &Scene,
    what: &str,
    read: impl Fn(&dyn Moment) -> Option<String>,
) -> Option<Change> {
    let sides = scene.both(read);
    (sides[0] != sides[1])
        .then(|| (what.to_owned(), sides.map(|side| side.unwrap_or_else(|| "unreadable".into()))))
}

fn safe(scene: &Scene, safe: Address, leads: &ContractLeads) -> Vec<Change> {
    let singleton = match leads.writes.iter().find(|write| write.slot.is_zero()) {
        Some(write) => {
            Some(("implementation".to_owned(), [write.before, write.after].map(address)))
        }
        None => differing(scene, "implementation", |readings| {
            readings.word(&Query::glance(safe, &Safe::masterCopyCall {})).map(address)
        }),
    };
    // Whatever the new code says of its owners means nothing.
    if let Some(singleton) = singleton {
        return vec![singleton];
    }
    let owners = |readings: &dyn Moment| {
        let owners = Safe::getOwnersCall::abi_decode_returns(
            &readings.bytes(&Query::call(safe, &Safe::getOwnersCall {}))?,
        )
        .ok()?;
        Some(owners.iter().map(Address::to_string).collect::<Vec<_>>().join(", "))
    };
    let threshold = |readings: &dyn Moment| {
        Some(readings.word(&Query::glance(safe, &Safe::getThresholdCall {}))?.to_string())
    };
    let mut found: Vec<_> =
        [differing(scene, "owner list", owners), differing(scene, "threshold", threshold)]
            .into_iter()
            .flatten()
            .collect();
    for (slot, what) in SAFE_SLOTS {
        let query = Query::glance(safe, &Safe::getStorageAtCall { slot, words: U256::ONE });
        found.extend(differing(scene, what, |readings| {
            Some(address(U256::from_be_slice(readings.bytes(&query)?.get(64..96)?)))
        }));
    }
    // A delegate call can write an owner or a module without linking it into the lists.
    let is_listed = found.iter().any(|(what, _)| what == "owner list");

    for account in leads.holders.iter().copied() {
        let module = Query::glance(safe, &Safe::isModuleEnabledCall { module: account });
        found.extend(flag(scene, &format!("module status of {account}"), &module));
        let owner = Query::glance(safe, &Safe::isOwnerCall { account });
        let status = flag(scene, &format!("owner status of {account}"), &owner);
        found.extend(status.filter(|_| !is_listed));
    }
    // Other multisigs have a threshold too, and another storage layout.
    let is_safe = scene.before.address(&Query::glance(safe, &Safe::masterCopyCall {})).is_some()
        && owners(scene.before).is_some_and(|owners| !owners.is_empty());
    if found.is_empty() && is_safe {
        let unexplained = leads.writes.iter().filter(|write| !is_routine_for_a_safe(write, leads));
        found.extend(unexplained.take(UNEXPLAINED_SLOTS).map(|write| {
            let sides = [write.before, write.after].map(|word| format!("{word:#x}"));
            (format!("storage slot {}", B256::from(write.slot)), sides)
        }));
    }
    found
}

/// Its nonce, or an owner's `approveHash`. Whatever else a Safe stores decides who commands it.
fn is_routine_for_a_safe(write: &Write, leads: &ContractLeads) -> bool {
    let entry = |key: B256, mapping: B256| keccak256([key, mapping].concat());
    let is_approval_by = |owner: &Address| {
        let approvals = entry(owner.into_word(), B256::with_last_byte(SAFE_APPROVED_HASHES));
        leads
            .ids
            .keys()
            .take(GUESSES)
            .any(|hash| entry((*hash).into(), approvals) == B256::from(write.slot))
    };
    match write.slot == U256::from(SAFE_NONCE) {
        true => write.after > write.before,
        false => leads.holders.iter().take(GUESSES).any(is_approval_by),
    }
}
