use lockgate_core::{limits, names::Contact};

use super::*;

fn contact(name: &str, number: usize) -> Contact {
    Contact { name: name.parse().unwrap(), address: format!("0x{number:040x}").parse().unwrap() }
}

async fn a_full_address_book_takes_a_new_address_and_no_new_name(world: World) {
    let World { store, owner, .. } = &world;
    let rows = (1..limits::CONTACTS).map(|number| {
        let Contact { name, address } = contact(&format!("name {number}"), number);
        format!("('{}', '{name}', '{name}', '{address}')", owner.account)
    });
    let fill = format!("INSERT INTO contacts VALUES {}", Vec::from_iter(rows).join(","));
    store.writer.execute(AssertSqlSafe(fill)).await.unwrap();

    let (other, last) = (world.second_process().await, [contact("a", 5000), contact("b", 5001)]);
    let (first, second) = tokio::join!(
        store.put_contact(owner.into(), &last[0], NOW),
        other.put_contact(owner.into(), &last[1], NOW)
    );
    let refusals = [first, second].into_iter().filter_map(|put| Some(put.err()?.code));
    assert_eq!(Vec::from_iter(refusals), [Code::TooLarge]);
    let moved = contact("NAME 7", 5002);
    store.put_contact(owner.into(), &moved, NOW).await.unwrap();
    let all = other.contacts(&owner.account).await.unwrap();
    assert!(all.len() == limits::CONTACTS && all.contains(&moved));
}

async fn a_change_that_cannot_be_logged_is_not_made(world: World) {
    let World { store, owner, .. } = &world;
    let kept = contact("hosting", 1);
    store.put_contact(owner.into(), &kept, NOW).await.unwrap();
    world.jam("hosting", false).await;
    store.put_contact(owner.into(), &contact("hosting", 2), NOW).await.unwrap_err();
    store.delete_contact(owner.into(), &kept.name, NOW).await.unwrap_err();
    assert_eq!(store.contacts(&owner.account).await, Ok(vec![kept]));
}

on_both_stores!(
    a_full_address_book_takes_a_new_address_and_no_new_name,
    a_change_that_cannot_be_logged_is_not_made,
);
