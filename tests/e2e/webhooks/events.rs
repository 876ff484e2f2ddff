//! What is sent, to whom, and how it is signed.

use std::collections::BTreeSet;

use lockgate_test_postgres::Postgres;

use super::*;

#[test]
fn every_revision_arrives_signed_with_both_secrets_and_with_nothing_to_sign() {
    let receiver = Receiver::healthy();
    let evm =
        serve(&receiver.table("app").replace("'${SECRET}'", "['${SECRET}', '${NEXT_SECRET}']"));
    let build = evm.build_body(&batch(&[payment(1)]).with("/reference", "inv-7"));
    let action = evm.complete(&evm.commit_build(&build));

    let (id, last) = subject(&action);
    let mut requests = receiver.wait_for(last as usize);
    assert_eq!(
        subjects(&requests),
        Vec::from_iter((1..=last).map(|revision| (id.clone(), revision)))
    );
    assert_eq!(BTreeSet::from_iter(requests.iter().map(Received::id)).len(), requests.len());
    requests.sort_by_key(Received::subject);
    assert_eq!(requests[0].event()["type"], "action.pending");
    assert_eq!(requests[0].headers["content-type"], "application/json");
    let event = requests.last().unwrap().event();
    let data = json!({
        "id": id, "revision": last, "state": "completed", "digest": action["digest"],
        "account": evm.server.home.json("account list")[0]["id"], "wallet": action["wallet"],
        "reference": "inv-7", "queued": false, "held": false, "continuing": false,
        "summary": build["summary"]["title"].text(), "reviewUrl": action["reviewUrl"].text(),
    });
    assert_eq!(
        event,
        json!({ "type": "action.completed", "timestamp": event["timestamp"].text(), "data": data })
    );

    let mut forged = requests[0].clone();
    forged.body = forged.body.replace("pending", "completed");
    let expected = [vec![true; requests.len()], vec![false]].concat();
    requests.push(forged);
    for secret in [SECRET, NEXT_SECRET] {
        assert_eq!(verified(secret, &requests), expected);
    }
}

#[test]
fn a_webhook_hears_only_of_its_accounts_and_states() {
    let [ended, others] = [(); 2].map(|()| Receiver::healthy());
    let node = Anvil::start();
    let tables = [
        ended.table("ended") + "states = ['rejected']",
        others.table("others") + "accounts = ['other']",
    ];
    let (home, wallet) = (home(&node, &tables.join("\n")), fresh_address());
    node.set_balance(wallet, ether(1));
    let token = home.open_account("other", &wallet.to_string());
    let evm = Evm::serve_from(node, home);
    let other = evm.api.with_token(&token);

    // What a webhook must not hear of comes before what it must.
    let ours = evm.commit(&[payment(1)]);
    let theirs = other.commit_one(&other.build(&batch(&[payment(1)])).ok());
    assert_eq!(subjects(&others.wait_for(1)), [subject(&theirs)]);
    evm.api.report(&ours, &rejected()).ok();
    assert_eq!(subjects(&ended.wait_for(1)), [subject(&evm.api.refresh(&ours))]);
}

#[test]
fn replicas_on_postgres_deliver_each_event_once() {
    let (postgres, receiver) = (Postgres::start(), Receiver::healthy());
    let settings = format!("database = '{}'\n{}", postgres.url(), receiver.table("app"));
    let evm = serve(&settings);
    let second = home(&evm.node, &settings).serve();
    let apis = [evm.api.clone(), second.api("evm", &evm.api.token)];

    let changes = at_once(12, |index| {
        let action = apis[index % 2].commit_one(&evm.build(&[payment(1)]));
        apis[1 - index % 2].report(&action, &rejected()).ok();
        [subject(&action), subject(&evm.api.refresh(&action))]
    });
    let mut expected = changes.concat();
    expected.sort();
    eventually("an empty outbox", || {
        (postgres.query("SELECT COUNT(*) FROM outbox") == "0").then_some(())
    });
    assert_eq!(subjects(&receiver.received()), expected);
}

#[test]
fn a_bad_table_stops_the_start_by_its_key_and_shows_no_secret() {
    let (node, receiver) = (Anvil::start(), Receiver::healthy());
    let table = receiver.table("app");
    let with_secret = |secret: &str| table.replace("'${SECRET}'", secret);
    for (settings, cause) in [
        (with_secret(&format!("'{SECRET}'")), "webhook[0].secret: must be \"${NAME}\""),
        (with_secret("'${UNSET}'"), "UNSET"),
        (with_secret("'${SHORT}'"), "webhook[0].secret: must be whsec_"),
        (with_secret("[]"), "webhook[0].secret: a list must hold"),
        (table.replace("http:", "ftp:"), "webhook[0].url: must be an http"),
        (table.repeat(2), "webhook[1].name"),
        (table.repeat(17), "at most 16"),
        (receiver.table("a b"), "webhook[0].name"),
        (table.clone() + "accounts = ['nobody']", "webhook[0].accounts"),
        (table.clone() + "states = []", "webhook[0].states"),
        (table.clone() + "states = ['done']", "webhook[0].states"),
        (table.clone() + "events = []", "webhook[0].events"),
        (table.clone() + "events = ['grant']\nstates = ['failed']", "webhook[0].states"),
        (table.clone() + "timeout_seconds = 0", "webhook[0].timeout_seconds"),
    ] {
        let mut home = home(&node, &settings);
        home.environment.push(("SHORT", "whsec_aHVudGVyMg==".into()));
        let complaint = home.run("serve").failed();
        assert!(complaint.contains(cause), "`{cause}` is not in: {complaint}");
        for secret in [API_KEY, &SECRET[6..], "aHVudGVyMg"] {
            assert!(!complaint.contains(secret), "{complaint}");
        }
    }
}
