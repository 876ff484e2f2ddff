//! Replays the seeds, with no instrumentation.

#![cfg(test)]

use std::{fs, path::Path, process::Command};

const FUZZER: &str = env!("CARGO_BIN_EXE_lockgate-fuzz");

fn accepts(target: &str, files: &[impl AsRef<Path>]) -> Result<(), String> {
    let mut replay = Command::new(FUZZER);
    replay.env("LOCKGATE_FUZZ_TARGET", target).env("LOCKGATE_FUZZ_MUST_ACCEPT", "1");
    let ended = replay.args(files.iter().map(AsRef::as_ref)).output().unwrap();
    ended.status.success().then_some(()).ok_or(String::from_utf8_lossy(&ended.stderr).into_owned())
}

#[test]
fn every_target_has_seeds_and_accepts_them() {
    let listed = Command::new(FUZZER).env_remove("LOCKGATE_FUZZ_TARGET").output().unwrap().stdout;
    let targets = String::from_utf8(listed).unwrap();
    assert_eq!(targets.lines().count(), fs::read_dir("seeds").unwrap().count());
    for target in targets.lines() {
        let seeds = fs::read_dir(Path::new("seeds").join(target)).unwrap();
        let seeds: Vec<_> = seeds.map(|seed| seed.unwrap().path()).collect();
        accepts(target, &seeds).unwrap_or_else(|log| panic!("{target}: {log}"));
    }
}

#[test]
fn a_seed_that_is_refused_fails_the_replay() {
    assert!(accepts("json", &["Cargo.toml"]).unwrap_err().contains("the input was refused"));
}
