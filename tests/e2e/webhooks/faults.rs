//! Receivers that fail, and servers that die.

use lockgate_test_postgres::Postgres;

use super::{Answer::*, *};

#[test]
fn an_event_is_sent_again_after_an_error_a_timeout_or_a_redirect_and_no_log_shows_the_url() {
    let receivers =
        [Status(500), Never, Redirect].map(|fault| Receiver::answering(&[fault, Status(200)]));
    let node = Anvil::start();
    let table = |(index, receiver): (usize, &Receiver)| {
        receiver.table(&index.to_string()) + "timeout_seconds = 2\n"
    };
    let mut home = home(&node, &receivers.iter().enumerate().map(table).collect::<String>());
    home.environment.push(("LOCKGATE_LOG", "trace".into()));
    let evm = Evm::serve_from(node, home);
    evm.commit(&[payment(1)]);

    let mut retries = vec![];
    for receiver in &receivers {
        let [first, second, ..] = &receiver.wait_for(2)[..] else { unreachable!() };
        assert_eq!(
            (first.id(), &first.body, &first.path),
            (second.id(), &second.body, &second.path)
        );
        assert!(first.headers["webhook-timestamp"] < second.headers["webhook-timestamp"]);
        retries.push(second.clone());
    }
    assert_eq!(verified(SECRET, &retries), [true; 3]);

    let log = evm.server.output();
    for cause in ["it answered HTTP 500", "it did not answer within 2 s", "it answered HTTP 307"] {
        assert!(log.contains(cause), "`{cause}` is not in the log");
    }
    for secret in [API_KEY, &SECRET[6..]] {
        assert_eq!(log.lines().find(|line| line.contains(secret)), None);
        assert!(evm.server.home.files_containing(secret).is_empty());
    }
}

#[test]
fn a_receiver_that_hangs_holds_up_neither_actions_nor_another_and_no_answer_is_read() {
    let (dead, talkative) = (Receiver::answering(&[Never]), Receiver::answering(&[Endless]));
    let evm =
        serve(&(dead.table("dead") + "timeout_seconds = 60\n" + &talkative.table("talkative")));
    let action = evm.commit(&[payment(1)]);
    dead.wait_for(1);
    talkative.wait_for(1);

    let (_, revisions) = subject(&evm.complete(&action));
    let requests = talkative.wait_for(revisions as usize);
    assert_eq!(requests.len() as u64, revisions);
    assert!(!evm.server.output().contains("will retry"), "an attempt had to end first");
}

#[test]
fn a_kill_loses_neither_the_event_in_flight_nor_one_never_tried_on_either_store() {
    let postgres = Postgres::start();
    let databases = [String::new(), format!("database = '{}'\n", postgres.url())];
    at_once(2, |store| {
        let receiver = Receiver::answering(&[Never, Status(200)]);
        let mut evm =
            serve(&format!("{}{}timeout_seconds = 5", databases[store], receiver.table("app")));
        let action = evm.commit(&[payment(1)]);
        let in_flight = receiver.wait_for(1).remove(0);
        evm.api.report(&action, &rejected()).ok();
        evm.restart();

        let after = receiver.wait_for(3).split_off(1);
        assert_eq!(subjects(&after), [subject(&action), subject(&evm.api.refresh(&action))]);
        assert!(after.iter().any(|request| request.id() == in_flight.id()));
    });
}
