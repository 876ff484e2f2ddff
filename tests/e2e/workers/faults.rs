use std::process::Command;

use super::scene::*;
use crate::harness::*;

#[test]
fn a_fault_fails_its_own_call_and_not_one_in_flight() {
    let venue = Venue::open();
    let evm = serve(&(faulty() + &venue.hosts() + "memory_mb = 512\ntimeout_seconds = 300"));
    let api = &evm.api;

    std::thread::scope(|scope| {
        let innocent = scope.spawn(|| reach(api, "fetch", venue.url()).ok());
        let request = venue.next_request();
        for (fault, cause) in [
            ("panic", "cut short: it panicked"),
            ("abort", "SIGABRT"),
            ("exit", "cut short: it crashed"),
            ("huge_result", "cut short: its answer is over 4 MiB"),
            #[cfg(target_os = "linux")]
            ("memory", "ran out of memory"),
        ] {
            let before = count(api)["process"].integer();
            failure(misbehave(api, fault), cause);
            wait_for_end(before);
        }
        Venue::answer(request, 7);
        assert_eq!(innocent.join().unwrap()["got"], 7);
    });

    #[cfg(target_os = "linux")]
    logged(&evm.server, "printed: memory allocation of");
    assert_passed(&evm.build(&[payment(1)]));
}

#[test]
fn a_call_that_never_answers_is_ended_with_its_worker() {
    let evm = serve(&(faulty() + "timeout_seconds = 3\nworkers = 1"));
    let api = &evm.api;

    std::thread::scope(|scope| {
        let hung = scope.spawn(|| misbehave(api, "hang"));
        let process: u64 = logged(&evm.server, "hanging in process ").parse().unwrap();
        // This call waits behind the one that hangs.
        assert_ne!(count(api)["process"], process);
        failure(hung.join().unwrap(), "cut short: it gave no answer within 3 s");
        wait_for_end(process);
    });

    failure(invoke(api, "faulty/later", json!({ "ending": "panic" })), "no answer within 3 s");
    assert_eq!(count(api)["calls"], 1);
}

#[test]
fn what_a_plugin_prints_is_neither_its_answer_nor_a_flood() {
    let evm = serve(&faulty());

    assert_eq!(misbehave(&evm.api, "print_flood").ok(), json!({ "read": 0 }));
    assert_eq!(count(&evm.api)["calls"], 1);

    logged(&evm.server, "prints too much");
    assert_eq!(evm.server.output().matches("printed:").count(), 100);
}

#[test]
fn a_worker_that_died_while_idle_fails_no_call() {
    let evm = serve(&faulty());
    let process = count(&evm.api)["process"].integer();

    assert!(
        Command::new("sh").args(["-c", &format!("kill -9 {process}")]).status().unwrap().success()
    );
    wait_for_end(process);

    assert_eq!(count(&evm.api)["calls"], 1);
}

#[test]
fn a_hung_worker_dies_with_a_killed_server() {
    let evm = serve(&(faulty() + "timeout_seconds = 300"));
    let request = evm.api.request(Method::POST, "/v1/pipeline/apps/faulty/operations/misbehave");
    RUNTIME.spawn(async { request.json(&json!({ "fault": "hang" })).send().await });
    let process = logged(&evm.server, "hanging in process ").parse().unwrap();
    assert!(is_running(process));

    drop(evm);

    wait_for_end(process);
}

#[track_caller]
fn wait_for_end(process: u64) {
    eventually("a worker to end", || (!is_running(process)).then_some(()));
}

/// A zombie has ended, once the last of its threads has.
fn is_running(process: u64) -> bool {
    if cfg!(target_os = "linux") {
        let status = std::fs::read_to_string(format!("/proc/{process}/status"));
        return status
            .is_ok_and(|text| !(text.contains("zombie") && text.contains("Threads:\t1\n")));
    }
    let listed = Command::new("ps").args(["-o", "stat=", "-p", &process.to_string()]).output();
    listed.unwrap().stdout.first().is_some_and(|state| *state != b'Z')
}
