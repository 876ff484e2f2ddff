//! `scripts/package`, on the binary under test. `scripts/check-install` covers a release build.

#![cfg(target_os = "linux")]

use std::process::Command;

use crate::harness::*;

#[test]
fn the_demo_runs_from_an_unpacked_package_with_an_empty_environment() {
    let home = Home::empty();
    let run = |command: &mut Command| {
        let output = command.current_dir(home.path()).output().unwrap();
        assert!(output.status.success(), "{command:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let shell = |line: &str| run(Command::new("sh").args(["-ec", line]));
    let mut package = Command::new(repository().join("scripts/package"));
    run(package.args(["--fast", "dist"]).env("LOCKGATE_BIN", lockgate_binary()));

    assert_eq!(shell("cd dist; sha256sum --check SHA256SUMS").lines().count(), 2);
    let depends = shell("dpkg-deb --field dist/*.deb Depends");
    assert!(depends.contains("libc6 (>= ") && depends.contains("ca-certificates"), "{depends}");
    shell("dpkg-deb --extract dist/*.deb deb; tar -xf dist/*.tar.gz");
    shell("cmp lockgate-*/bin/lockgate deb/usr/bin/lockgate");
    shell("grep -q evm deb/etc/lockgate/lockgate.toml");
    shell("grep -qx 'data_dir = \"/var/lib/lockgate\"' deb/etc/lockgate/lockgate.toml");
    shell("grep -q demo deb/usr/share/bash-completion/completions/lockgate");

    let demo = run(Command::new(home.path().join("deb/usr/bin/lockgate")).arg("demo").env_clear());
    assert!(demo.contains("is completed: the supplier has 60 USD"), "{demo}");
}
