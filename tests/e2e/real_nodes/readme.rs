//! The README's commands for geth work as they are written.

use std::{net::TcpListener, process::Command};

use tempfile::TempDir;

use crate::harness::*;

on_both_engines!(an_agent_swaps_once_and_is_then_refused);

fn an_agent_swaps_once_and_is_then_refused(engine: Engine) {
    let readme = std::fs::read_to_string(repository().join("README.md")).unwrap();
    let (_, rest) = readme.split_once("```bash\n").unwrap();
    let mut commands = rest.split_once("```").unwrap().0.to_owned();
    let ports = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    for (usual, free) in ["8545", "8080"].into_iter().zip(ports) {
        commands = commands.replace(usual, &free.local_addr().unwrap().port().to_string());
    }
    let commands = commands.replace("engine = \"revm\"", &format!("engine = {:?}", engine.name()));
    let again = commands.lines().last().unwrap();
    let script = format!("set -e\ntrap 'kill %1 %2' EXIT\n{commands}{again} || echo \"exit $?\"");

    let checkout = TempDir::new().unwrap();
    std::os::unix::fs::symlink(repository().join("examples"), checkout.path().join("examples"))
        .unwrap();
    let binaries = [env!("CARGO_BIN_EXE_lockgate").into(), Geth::binary()];
    let [lockgate, geth] = binaries.each_ref().map(|binary| binary.parent().unwrap().display());
    let mut bash = Command::new("bash");
    bash.args(["-c", &script]).current_dir(&checkout).env("HOME", checkout.path());
    bash.env("PATH", format!("{lockgate}:{geth}:{}", std::env::var("PATH").unwrap()));
    let ran = bash.output().unwrap();

    let printed = String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap();
    let simulated = format!("it simulates a payment on {}", engine.name());
    for words in [&simulated, "is completed, as simulated", "perWindow", "exit 3"] {
        assert_eq!(printed.matches(words).count(), 1, "{words}:\n{printed}");
    }
}
