use super::scene::*;
use crate::harness::*;

#[test]
fn sync_and_async_tools_give_their_final_value_exactly() {
    let evm = serve(&faulty());
    let api = &evm.api;

    let numbers = json!({ "n": [u64::MAX, i64::MIN, (1_u64 << 53) + 1], "text": "a\n\0b" });
    let echoed = invoke(api, "faulty/echo", numbers.clone()).ok();
    assert_eq!(echoed["arguments"], numbers);
    assert!(
        echoed["text"]
            .text()
            .contains("[18446744073709551615,-9223372036854775808,9007199254740993]")
    );

    let later = |ending: &str| invoke(api, "faulty/later", json!({ "ending": ending }));
    assert_eq!(later("complete").ok(), json!({ "most": u64::MAX, "least": i64::MIN }));
    failure(later("fail"), "the venue said no");
}

#[test]
fn a_plugin_keeps_its_state_through_errors_and_overlapping_calls() {
    let venue = Venue::open();
    let evm = serve(&(faulty() + &venue.hosts()));
    let api = &evm.api;
    let first = count(api);
    failure(misbehave(api, "error"), "the venue refused");

    std::thread::scope(|scope| {
        let slow = scope.spawn(|| reach(api, "fetch", venue.url()).ok());
        let request = venue.next_request();
        assert_ne!(count(api)["process"], first["process"]);
        Venue::answer(request, 7);
        assert_eq!(slow.join().unwrap()["got"], 7);
    });

    assert_eq!(count(api), first.with("/calls", 2));
}

#[test]
fn with_one_worker_calls_take_turns_on_one_state() {
    let evm = serve(&(faulty() + "workers = 1"));
    let mut counts = at_once(8, |_| count(&evm.api)["calls"].integer());
    counts.sort_unstable();
    assert_eq!(counts, Vec::from_iter(1..=8));
}
