//! What an ended Action cost, leg by leg. An amount counts only if the chain showed it, and each fee counts once.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    ActionRecord, Actual, Execution, Funds, Leg, LegCall, Seen, Sighting, Taker, funds::Fate,
};
use crate::{
    Amount, Asset, Family,
    evidence::{BalanceChange, Direction, Effects, TokenLabel},
    review::flows,
    spending::{Booking, Item, LineKind, LineStatus},
    text,
};

const NOTE_CHARS: usize = 300;
const UNMEASURED: &str = "it was mined, but the node could not show what it moved";
const TOGETHER: &str = "measured as one with the Action's other transactions of its block";
const SENT_AGAIN: &str = "the wallet sent this step a second time, and that was not measured";
const UNREAD_CANCELLATION: &str =
    "the wallet cancelled it, and an earlier release did not read that fee";
const SENT_BY_ANOTHER: &str =
    "another account sent it, and what the wallet paid for gas, if anything, was not read";

/// The items of each leg, by its index.
type Items = BTreeMap<usize, Vec<Item>>;

impl ActionRecord {
    /// One entry for each leg, `None` where it cost nothing. An Action that is open has no entries.
    pub fn bookings(&self) -> Vec<Option<Booking>> {
        if self.state.is_open() {
            return vec![];
        }
        let (mut items, coin) = (Items::new(), self.coin());
        let mut measured = BTreeSet::new();
        for (legs, effects) in self.measurements() {
            self.add_measured(&mut items, &legs, effects);
            measured.extend(legs.iter().map(|(index, _)| *index));
        }
        for (index, leg) in self.legs.iter().enumerate() {
            let doubted = self.doubts(index, leg, measured.contains(&index));
            items.entry(index).or_default().extend(doubted);
        }
        self.add_fees(&mut items, &coin);
        let (chain, authority) = (self.chain(), self.authority());
        let booking = |items: Vec<Item>| Booking {
            chain,
            authority: authority.clone(),
            coin: coin.clone(),
            proposer: self.proposer().cloned(),
            approvers: self.approvers().cloned().collect(),
            items: items.into_iter().map(|item| item.valued(chain, &self.prices)).collect(),
        };
        items.into_values().map(|items| (!items.is_empty()).then(|| booking(items))).collect()
    }

    fn coin(&self) -> TokenLabel {
        let fee = match &self.execution {
            Execution::WalletSends { simulation } | Execution::Hosted { simulation, .. } => {
                simulation.fees.first()
            }
            Execution::WalletSigns { .. } | Execution::Venue { .. } => None,
        };
        match (fee, self.chain().family()) {
            (Some(fee), _) => TokenLabel::of_coin(&fee.symbol, fee.decimals),
            (None, Family::Svm) => TokenLabel::of_coin("SOL", 9),
            (None, Family::Evm) => TokenLabel { decimals: Some(18), ..TokenLabel::default() },
        }
    }

    /// Each final measurement that can be trusted, with the legs that it covers.
    fn measurements(&self) -> Vec<(Vec<(usize, &Leg)>, &Effects)> {
        let whole = self.actual.as_ref().and_then(Actual::measured);
        let of = |ids: &[String]| {
            let is_covered = |leg: &Leg| {
                took_effect(leg)
                    && (ids.is_empty() || hash(leg).is_some_and(|id| ids.contains(&id)))
            };
            Vec::from_iter(self.legs.iter().enumerate().filter(|(_, leg)| is_covered(leg)))
        };
        // The first release kept no blocks.
        if self.blocks.is_empty() {
            return Vec::from_iter(whole.map(|effects| (of(&[]), effects)));
        }
        let own_coin = |effects: &Effects| {
            let mut changes = effects.changes.iter();
            changes.find(|one| (one.account, one.asset) == (self.wallet(), Asset::Native)).map(size)
        };
        let trusted = self.blocks.iter().filter_map(|block| {
            let Actual::Measured(effects) = &block.actual else { return None };
            let legs = of(&block.transactions);
            // Others' tokens were taken out by their logs, but coin that their contracts pass on leaves none.
            let is_mixed = block.is_shared && own_coin(effects) != own_coin(&expected(&legs));
            let stands_there = |(_, leg): &(usize, &Leg)| {
                leg.inclusion().is_some_and(|mined| {
                    mined.is_final && mined.block_hash.as_ref() == Some(&block.hash)
                })
            };
            let is_final = self.actual.is_some() || legs.iter().all(stands_there);
            (is_final && !is_mixed).then_some((legs, effects))
        });
        trusted.collect()
    }

    /// A measurement of several legs is split among them where it is exactly what their simulations add up to.
    fn add_measured(&self, items: &mut Items, legs: &[(usize, &Leg)], effects: &Effects) {
        let Some(first) = legs.first() else { return };
        let sizes = |effects: &Effects| {
            let net = BalanceChange::net(&effects.changes);
            Vec::from_iter(net.iter().map(|change| (change.holding(), size(change))))
        };
        let simulated = expected(legs);
        if legs.len() > 1 && sizes(&simulated) == sizes(effects) {
            for (index, leg) in legs {
                let moved = self.moved(&leg.expected, &leg.expected);
                let moved = moved.into_iter().map(|item| self.of_leg(*index, hash(leg), item));
                items.entry(*index).or_default().extend(moved);
            }
            return;
        }
        let is_one_transaction = legs.iter().all(|(_, leg)| hash(leg) == hash(first.1));
        for item in self.moved(effects, &simulated) {
            let deals_with_party = |(_, leg): &&(usize, &Leg)| {
                let mut changes = leg.expected.changes.iter();
                changes.any(|one| Some(one.account) == item.party && one.asset == item.asset)
            };
            let (index, leg) = legs.iter().find(deals_with_party).unwrap_or(first);
            let note = (!is_one_transaction).then(|| TOGETHER.to_owned());
            let item = self.of_leg(*index, hash(leg), Item { note, ..item });
            items.entry(*index).or_default().push(item);
        }
    }

    /// Items that add up to exactly the wallet's changes, outflows first. Only `simulated` knows which coin is rent.
    fn moved(&self, effects: &Effects, simulated: &Effects) -> Vec<Item> {
        let (wallet, mut items) = (self.wallet(), vec![]);
        let mut rent: Amount = simulated.rent.iter().map(|rent| rent.amount).sum();
        for flow in flows::of(0, effects) {
            let (kind, party) = match (flow.from, flow.to) {
                (from, to) if from == Some(wallet) => (LineKind::Sent, to),
                (from, to) if to == Some(wallet) => (LineKind::Received, from),
                _ => continue,
            };
            let (asset, token_id, amount) =
                (flow.amount.asset, flow.amount.token_id, flow.amount.amount);
            let label =
                effects.changes.iter().find(|one| (one.account, one.asset) == (wallet, asset));
            let label = label.map(|change| change.label.clone()).unwrap_or_default();
            let item = |kind, amount| Item {
                kind,
                party,
                asset,
                token_id,
                amount,
                status: LineStatus::Measured,
                ..Item::of_fee(None, None, &label)
            };
            let may_be_rent = (kind, party, asset) == (LineKind::Sent, None, Asset::Native);
            let deposit = if may_be_rent { rent.min(amount) } else { Amount::ZERO };
            rent = rent.saturating_sub(deposit);
            items.extend([
                item(kind, amount.saturating_sub(deposit)),
                item(LineKind::Rent, deposit),
            ]);
        }
        items.retain(|item| !item.amount.is_zero());
        items.sort_by_key(|item| (item.kind == LineKind::Received, item.party.is_none()));
        items
    }

    fn of_leg(&self, index: usize, hash: Option<String>, item: Item) -> Item {
        let (step, references) = (self.terms.first_step + index, self.references());
        // What has no payee gets only a name that the whole Build has.
        let payee = item.party.filter(|_| item.kind == LineKind::Sent).unwrap_or(self.wallet());
        Item { hash, reference: references.of_payee(step, payee).map(str::to_owned), ..item }
    }

    /// What the leg's simulation showed, wherever that may have happened and was not measured.
    fn doubts(&self, index: usize, leg: &Leg, is_measured: bool) -> Vec<Item> {
        let mut doubts = vec![];
        if took_effect(leg) && !is_measured {
            doubts.push((LineStatus::Unmeasured, hash(leg), UNMEASURED.to_owned()));
        } else if !is_measured && self.ended_with() == Some(Funds::Unknown) {
            let doubt = match self.fate(index, leg) {
                _ if !self.handed_out().is_empty() => self.funds().1,
                Fate::InDoubt(doubt) => Some(doubt),
                Fate::Moved | Fate::NotMoved => None,
            };
            doubts.extend(doubt.map(|doubt| (LineStatus::Unknown, hash(leg), doubt)));
        }
        let again = leg.sightings.iter().filter(|one| stands(one)).map(Sighting::transaction_id);
        for id in BTreeSet::from_iter(again.filter(|id| Some(*id) != hash(leg).as_deref())) {
            doubts.push((LineStatus::Unmeasured, Some(id.to_owned()), SENT_AGAIN.to_owned()));
        }
        let items = doubts.into_iter().flat_map(|(status, hash, note)| {
            self.moved(&leg.expected, &leg.expected).into_iter().map(move |item| {
                self.of_leg(index, hash.clone(), Item { status, note: Some(note.clone()), ..item })
            })
        });
        items.collect()
    }

    /// Puts each transaction's fee on its first measured item, or else on an item of its own.
    fn add_fees(&self, items: &mut Items, coin: &TokenLabel) {
        let mut charged = BTreeSet::new();
        for (index, leg) in self.legs.iter().enumerate() {
            for (id, fee, note) in self.fees_of(leg) {
                if !charged.insert(id) {
                    continue;
                }
                let carries = |item: &&mut Item| {
                    item.status == LineStatus::Measured && item.hash.as_deref() == Some(id)
                };
                if let Some(item) =
                    items.values_mut().flatten().find(carries).filter(|_| fee.is_some())
                {
                    item.fee = fee;
                    continue;
                }
                let item = Item { note, ..Item::of_fee(fee, None, coin) };
                let mut item = self.of_leg(index, Some(id.to_owned()), item);
                if let [Item { party: Some(payee), .. }] =
                    self.moved(&leg.expected, &leg.expected)[..]
                {
                    let named = self.references().of_payee(self.terms.first_step + index, payee);
                    item.reference = named.map(str::to_owned);
                }
                items.entry(index).or_default().push(item);
            }
        }
    }

    /// Each transaction of the leg that cost the wallet a fee: its id, the fee if it is known, and what went wrong.
    fn fees_of<'a>(&self, leg: &'a Leg) -> Vec<(&'a str, Option<Amount>, Option<String>)> {
        if leg.call.svm().is_some_and(|sent| sent.payer != self.wallet()) {
            return vec![];
        }
        let fee = |sighting: &'a Sighting| {
            // Only the wallet's own transaction has a place in its order.
            let is_anothers = matches!(leg.call, LegCall::Evm(_)) && sighting.place.is_none();
            let (fee, note) = match &sighting.seen {
                Seen::Included(_) if is_anothers => (None, Some(SENT_BY_ANOTHER)),
                Seen::Included(mined) => (mined.fee, mined.failure.as_deref()),
                Seen::Cancelled(cause) if sighting.taker == Some(Taker::Empty) => {
                    let fee = sighting.cancellation.map(|empty| empty.fee);
                    (fee, Some(if fee.is_some() { cause.as_str() } else { UNREAD_CANCELLATION }))
                }
                _ => return None,
            };
            Some((sighting.transaction_id(), fee, note.map(|note| text::inert(note, NOTE_CHARS))))
        };
        leg.sightings.iter().filter_map(fee).collect()
    }
}

/// It is in a block, and the chain did not undo it.
fn stands(sighting: &Sighting) -> bool {
    matches!(&sighting.seen, Seen::Included(mined) if !mined.has_reverted)
}

fn took_effect(leg: &Leg) -> bool {
    leg.best().is_some_and(stands)
}

fn hash(leg: &Leg) -> Option<String> {
    leg.best().map(|sighting| sighting.transaction_id().to_owned())
}

fn expected(legs: &[(usize, &Leg)]) -> Effects {
    Effects::net(legs.iter().map(|(_, leg)| &leg.expected))
}

fn size(change: &BalanceChange) -> (Direction, Amount) {
    (change.direction, change.amount)
}
