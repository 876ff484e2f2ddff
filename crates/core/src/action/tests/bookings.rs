//! What an ended Action is booked as, where a node cannot be made to show it.

use proptest::prelude::*;

use super::*;
use crate::{
    Amount,
    evidence::{BalanceChange, Direction},
    spending::{Item, LineKind, LineStatus},
};

fn items(record: &ActionRecord) -> Vec<Item> {
    record.bookings().into_iter().flatten().flat_map(|booking| booking.items).collect()
}

/// Two legs that were each simulated to do this, and were mined in one block as the wallet's own transactions.
fn mined_together(expected: &Effects) -> ActionRecord {
    let mut record = Scene::manual(2).record();
    for (index, leg) in record.legs.iter_mut().enumerate() {
        let (id, place) = (format!("tx{index}"), Some(crate::submission::Place(index as u64)));
        leg.expected = expected.clone();
        leg.report = Some(LegReport::new(index, ReportedStatus::Submitted, None));
        leg.sightings =
            vec![Sighting { seen: mined(2, true), place, ..Sighting::unseen(index, id) }];
    }
    record
}

fn statuses(record: &ActionRecord) -> Vec<(LineKind, LineStatus)> {
    items(record).iter().map(|item| (item.kind, item.status)).collect()
}

fn paying(amount: i64) -> Effects {
    let changes = [change(WALLET, 1, -amount), change(address(9), 1, amount)];
    let changes = changes.map(|change| BalanceChange { asset: crate::Asset::Native, ..change });
    Effects { changes: changes.into(), ..Effects::default() }
}

#[test]
fn what_the_node_could_not_show_or_tell_from_others_counts_only_its_fee() {
    let record = mined_together(&paying(5));
    let shared = |amount| {
        record.transition().measure(block(Some(paying(amount)), true), NOW).finish().record
    };
    let apart = [(LineKind::Sent, LineStatus::Unmeasured), (LineKind::Fee, LineStatus::Measured)];
    assert_eq!(statuses(&measured(&record, None)), apart.repeat(2));
    assert_eq!(statuses(&shared(11)), apart.repeat(2));
    assert_eq!(statuses(&shared(10)), [(LineKind::Sent, LineStatus::Measured); 2]);
}

#[test]
fn a_batch_pays_its_fee_once_and_another_senders_fee_is_not_the_wallets() {
    let mut record = mined_together(&paying(5));
    record.legs[1].sightings[0].reported_id = "tx0".into();
    let fees = |record: &ActionRecord| {
        let items = items(&measured(record, Some(paying(10))));
        (items.iter().filter_map(|item| item.fee).sum::<Amount>(), items.len())
    };
    assert_eq!(fees(&record), (FEE_PAID.into(), 2));
    record.legs.iter_mut().for_each(|leg| leg.sightings[0].place = None);
    assert_eq!(fees(&record), (Amount::ZERO, 3));
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn whatever_was_measured_the_items_add_up_to_the_wallets_changes(
        moves in prop::collection::vec((0xa8..0xad_u8, 1..3_u8, -20..20_i64), 0..8),
    ) {
        let changes = Vec::from_iter(moves.iter().map(|&(who, token, by)| change(address(who), token, by)));
        let actual = Effects { changes: BalanceChange::net(&changes), ..Effects::default() };
        let items = items(&measured(&mined_together(&swap(3, 1)), Some(actual.clone())));
        let booked = Vec::from_iter(items.iter().map(|item| {
            let direction = if item.kind == LineKind::Received { Direction::In } else { Direction::Out };
            BalanceChange { asset: item.asset, amount: item.amount, direction, ..change(WALLET, 1, 0) }
        }));
        let own = actual.changes.into_iter().filter(|change| change.account == WALLET);
        prop_assert_eq!(BalanceChange::net(&booked), Vec::from_iter(own));
        prop_assert_eq!(items.iter().filter_map(|item| item.fee).sum::<Amount>(), (2 * FEE_PAID).into());
    }
}
