//! A plugin's threads and processor time.

use std::path::Path;

use super::scene::*;
use crate::harness::*;

#[test]
fn a_worker_has_no_more_threads_than_its_table_allows() {
    for (setting, most) in [("", 128), ("threads = 10", 10)] {
        let evm = serve(&(faulty() + setting));
        // Two are the worker's own.
        assert_eq!(reach(&evm.api, "threads", 1000).ok()["got"], most - 2);
        logged(&evm.server, "faulty may not start a thread");
        assert_eq!(reach(&evm.api, "threads", 3).ok()["got"], 3);
    }
}

#[test]
fn a_worker_that_spins_is_ended_within_a_call_and_between_calls() {
    let evm = serve(&(faulty() + "cpu_seconds = 1\ntimeout_seconds = 300"));
    let api = &evm.api;
    failure(misbehave(api, "spin"), "it used more than its processor time");

    let worker = count(api)["process"].integer();
    misbehave(api, "spin_afterwards").ok();
    let threads = format!("/proc/{worker}/task");
    eventually("the worker to end", || {
        (Path::new(&threads).read_dir().map_or(0, Iterator::count) <= 1).then_some(())
    });
    assert_eq!(count(api)["calls"], 1);
}
