//! Whatever a step does for the wallet that no measurement explains. It needs no knowledge of any protocol.
//!
//! A slot is *explained* when a measured balance, debt, right or position reads it. Of the rest:
//!
//! - [`ties`] finds writes that bind someone else to the wallet, or to something of the wallet's;
//! - [`standing`] finds reads that show a contract treating the wallet as someone it knows;
//! - [`funds`] finds funds that move on that standing, and [`positions`] the wallet's other records.

mod flows;
mod funds;
mod packing;
mod positions;
mod records;
mod standing;
mod ties;

use std::{cell::OnceCell, collections::BTreeMap};

use alloy_primitives::{Address, U256};
use lockgate_core::{
    Asset,
    evidence::{
        BalanceChange, DebtKind, Effects, Finding, Position, PositionKind, UnmeasuredRight,
    },
};

use super::{Reading, Scene};
use crate::{
    insight::{Insight, Path, word_holds},
    probe::{Query, Source},
    trace::{TracedCall, Write},
};
use standing::{Kind, Standing};

/// What it takes to tell whose a slot is.
#[derive(Clone, Copy)]
pub struct Sight<'a> {
    /// The call that the wallet signed.
    pub call: &'a TracedCall,
    /// It has the form of a payment, or of a standard transfer or approval.
    pub is_plain: bool,
    /// The block's time and number.
    pub now: [u64; 2],
    pub inner_calls: &'a [TracedCall],
    pub insight: &'a Insight,
    /// Before and after the step.
    pub sources: [&'a dyn Source; 2],
}

struct Inquiry<'a> {
    scene: &'a Scene<'a>,
    sight: Sight<'a>,
    reading: &'a Reading,
    effects: &'a Effects,
    wallet: lockgate_core::Address,
    /// Each slot that a measurement reads, with the questions that read it.
    explained: BTreeMap<(Address, U256), Vec<&'a Query>>,
    /// The wallet loses an asset or takes on a debt, which a budget counts.
    gives_up: bool,
    standing: OnceCell<Vec<Standing>>,
    commanded: OnceCell<Vec<Address>>,
}

/// A write, with what its slot was derived from.
struct Written<'a> {
    write: &'a Write,
    path: Path<'a>,
    is_explained: bool,
    /// Its path holds the wallet or an account that the wallet commands, or it is in the wallet's own storage.
    is_under_wallet: bool,
    /// Whether it holds the wallet's address, before and after.
    names_wallet: [bool; 2],
}

#[derive(Default)]
struct Found {
    rights: Vec<UnmeasuredRight>,
    positions: Vec<Position>,
    findings: Vec<Finding>,
}

pub fn check(scene: &Scene, sight: Sight, reading: &mut Reading) {
    let inquiry = Inquiry::new(scene, sight, reading);
    let mut found = Found::default();
    let mut written = inquiry.written();
    ties::take_out(&inquiry, &mut written, &mut found);
    written.retain(|one| !one.is_explained);
    funds::check(&inquiry, &written, &mut found);
    positions::check(&inquiry, &written, &mut found);

    reading.effects.unmeasured_rights.extend(found.rights);
    reading.effects.positions.extend(found.positions);
    reading.findings.extend(found.findings);
}

impl<'a> Inquiry<'a> {
    fn new(scene: &'a Scene<'a>, sight: Sight<'a>, reading: &'a Reading) -> Self {
        let mut explained = BTreeMap::<_, Vec<_>>::new();
        for query in &reading.measured {
            for slot in sight.sources.iter().flat_map(|source| source.slots_read(query)) {
                explained.entry(slot).or_default().push(query);
            }
        }
        let (effects, wallet) = (&reading.effects, scene.wallet.into());
        let gives_up = effects.outflows(wallet).next().is_some()
            || effects.debts.iter().any(|debt| debt.kind == DebtKind::Borrow);
        Self {
            scene,
            sight,
            reading,
            effects,
            wallet,
            explained,
            gives_up,
            standing: OnceCell::new(),
            commanded: OnceCell::new(),
        }
    }

    /// Without the contracts that already have a critical finding of their own.
    fn written(&self) -> Vec<Written<'a>> {
        let wallet = self.scene.wallet;
        let contracts = self.scene.leads.contracts.iter().filter(|(contract, _)| {
            let changes_control =
                self.effects.controls.iter().any(|one| one.account == (**contract).into());
            !changes_control && !self.reading.unreadable.contains(contract)
        });
        let written = contracts.flat_map(|(_, leads)| &leads.writes).map(|write| {
            let path = self.sight.insight.path(write.slot);
            Written {
                write,
                is_explained: self.explained.contains_key(&(write.contract, write.slot)),
                is_under_wallet: write.contract == wallet
                    || path.holds(wallet)
                    || self.commanded().iter().any(|account| path.holds(*account)),
                names_wallet: [write.before, write.after].map(|word| word_holds(word, wallet)),
                path,
            }
        });
        written.collect()
    }

    fn changes_in(&self, token: Address) -> impl Iterator<Item = &BalanceChange> {
        self.effects.changes.iter().filter(move |change| change.asset == Asset::Token(token.into()))
    }

    /// The wallet's measured change in this token, if it has one.
    fn own_change(&self, token: Address) -> Option<&BalanceChange> {
        self.changes_in(token).find(|change| change.account == self.wallet)
    }

    fn gives_up_token(&self, token: lockgate_core::Address) -> bool {
        self.effects.outflows(self.wallet).any(|change| change.asset == Asset::Token(token))
    }

    /// A contract that knows the wallet may keep what is the wallet's under any number.
    fn is_record(&self, one: &Written) -> bool {
        one.concerns_wallet()
            || self.is_under_own_id(one)
            || self.has_standing(|known| {
                known.contract == one.write.contract
                    && (known.kind == Kind::Owner
                        || known.kind == Kind::Listed && one.path.is_derived())
            })
    }
}

impl Written<'_> {
    fn concerns_wallet(&self) -> bool {
        self.is_under_wallet || self.names_wallet != [false; 2]
    }

    /// A `bool` that turns true, wherever its slot packs it.
    fn raises_a_flag(&self) -> bool {
        let raised = self.write.after.wrapping_sub(self.write.before);
        self.rise().is_some()
            && raised.is_power_of_two()
            && raised.trailing_zeros().is_multiple_of(8)
    }

    fn rise(&self) -> Option<U256> {
        self.write.after.checked_sub(self.write.before)
    }
}

impl Found {
    /// One for each contract and beneficiary: the gravest, and of those the first.
    fn add(&mut self, position: Position) {
        let is_same = |known: &&mut Position| {
            (known.contract, known.beneficiary) == (position.contract, position.beneficiary)
        };
        match self.positions.iter_mut().find(is_same) {
            Some(known) if known.kind < position.kind => *known = position,
            Some(_) => {}
            None => self.positions.push(position),
        }
    }

    fn is_grave(&self) -> bool {
        !self.rights.is_empty()
            || !self.findings.is_empty()
            || self.positions.iter().any(|position| position.kind == PositionKind::Unmeasured)
    }
}
