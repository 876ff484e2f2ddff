//! The commands of the README and of the quick start work on geth as they are written.

use std::{net::TcpListener, process::Command};

use tempfile::TempDir;

use crate::harness::*;

on_both_engines!(an_agent_swaps_once_and_is_then_refused);

fn an_agent_swaps_once_and_is_then_refused(engine: Engine) {
    let commands = commands_of("README.md");
    let commands = commands.replace("engine = \"revm\"", &format!("engine = {:?}", engine.name()));
    let simulated = format!("it simulates a payment on {}", engine.name());
    assert_printed_once(
        &commands,
        &[&simulated, "is completed, as simulated", "perWindow", "exit 3"],
    );
}

#[test]
fn the_quick_start_goes_from_init_to_an_agent_paying_under_a_grant() {
    let commands = commands_of("docs/quickstart.md");
    assert!(commands.contains("lockgate init"));
    assert_printed_once(&commands, &["is completed, as simulated", "perWindow", "exit 3"]);
}

/// The page's `bash` blocks, one after another.
fn commands_of(page: &str) -> String {
    let text = std::fs::read_to_string(repository().join(page)).unwrap();
    text.split("```bash\n").skip(1).map(|block| block.split_once("```").unwrap().0).collect()
}

/// Runs the commands, and then the last of them again.
fn assert_printed_once(commands: &str, expected: &[&str]) {
    let mut commands = commands.to_owned();
    let ports = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    for (usual, free) in ["8545", "8080"].into_iter().zip(ports) {
        commands = commands.replace(usual, &free.local_addr().unwrap().port().to_string());
    }
    let again = commands.lines().last().unwrap();
    let script = format!("set -e\ntrap 'kill %1 %2' EXIT\n{commands}{again} || echo \"exit $?\"");

    let checkout = TempDir::new().unwrap();
    std::os::unix::fs::symlink(repository().join("examples"), checkout.path().join("examples"))
        .unwrap();
    let binaries = [lockgate_binary().into(), Geth::binary()];
    let [lockgate, geth] = binaries.each_ref().map(|binary| binary.parent().unwrap().display());
    let mut bash = Command::new("bash");
    bash.args(["-c", &script]).current_dir(&checkout).env("HOME", checkout.path());
    bash.env("PATH", format!("{lockgate}:{geth}:{}", std::env::var("PATH").unwrap()));
    let ran = bash.output().unwrap();

    let printed = String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap();
    for words in expected {
        assert_eq!(printed.matches(words).count(), 1, "{words}:\n{printed}");
    }
}
