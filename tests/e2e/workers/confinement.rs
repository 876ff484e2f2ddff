use std::fs;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixListener;
use std::path::Path;

use rustix::io::{FdFlags, fcntl_dupfd_cloexec, fcntl_setfd};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use super::scene::*;
use crate::harness::*;

#[test]
fn a_plugin_reaches_nothing_of_the_servers() {
    // As a supervisor might hand the server a password.
    let handed_down = fcntl_dupfd_cloexec(tempfile::tempfile().unwrap(), 200).unwrap();
    fcntl_setfd(&handed_down, FdFlags::empty()).unwrap();
    let evm = serve(&faulty());
    let (api, home) = (&evm.api, &evm.server.home);
    let in_home = |name: &str| home.path().join(name).display().to_string();
    let _socket = UnixListener::bind(in_home("socket")).unwrap();
    let worker = count(api)["process"].integer();
    let status = fs::read_to_string(format!("/proc/{worker}/status")).unwrap();
    let server = status.lines().find_map(|line| line.strip_prefix("PPid:\t")).unwrap();
    let descriptor = handed_down.as_raw_fd().to_string();
    assert!(Path::new(&format!("/proc/{server}/fd/{descriptor}")).exists());

    let limits = fs::read_to_string(format!("/proc/{server}/limits")).unwrap();
    let core_dump =
        limits.lines().find_map(|line| line.strip_prefix("Max core file size")).unwrap();
    assert_eq!(Vec::from_iter(core_dump.split_whitespace()), ["0", "0", "bytes"]);

    let (denied, refused) = ("PermissionDenied", "Function not implemented");
    for (attempt, target, cause) in [
        ("read", in_home("data/attestation-keys.json"), denied),
        ("read", in_home("data/lockgate.db"), denied),
        ("read", in_home("lockgate.toml"), denied),
        ("read", format!("/proc/{server}/environ"), denied),
        ("read", format!("/proc/{server}/cmdline"), denied),
        ("read", format!("/proc/{server}/cwd/lockgate.toml"), denied),
        ("list", in_home("data"), denied),
        ("write", in_home("lockgate.toml"), denied),
        ("write", in_home("new"), denied),
        ("remove", in_home("lockgate.toml"), refused),
        ("descriptor", descriptor, "Bad file descriptor"),
        ("run", lockgate_binary().to_owned(), refused),
        ("signal", server.to_owned(), refused),
        ("unix_socket", in_home("socket"), refused),
        ("listen", "127.0.0.1:0".to_owned(), refused),
        ("raise_memory_limit", (4_u64 << 30).to_string(), denied),
    ] {
        println!("{attempt} {target}");
        failure(reach(api, attempt, target), cause);
    }

    assert_eq!(count(api)["process"], worker);
    assert!(!evm.server.output().contains("NOT confined"));
}

#[test]
fn without_landlock_only_dev_or_the_operators_word_loads_a_plugin() {
    hide(libc::SYS_landlock_create_ruleset);
    let node = Anvil::start();

    let refusal = home(&node, &faulty()).run("serve").failed();
    assert!(refusal.contains("Landlock is not available"), "{refusal}");
    assert!(refusal.contains("allow_unconfined = true"), "{refusal}");

    let evm = serve(&faulty().replace("allow_unconfined = false", "allow_unconfined = true"));
    logged(&evm.server, "NOT confined: it can read the server's files and keys");
    reach(&evm.api, "read", evm.server.home.path().join("lockgate.toml").display()).ok();

    let dev = Home::empty().dev(&format!("--plugin {}", plugin("bystander").display()));
    logged(&dev, "NOT confined: it can read the server's files and keys");
}

#[test]
fn where_connections_and_threads_cannot_be_checked_a_plugin_is_refused() {
    hide(libc::SYS_seccomp);
    let refusal = home(&Anvil::start(), &faulty()).run("serve").failed();
    for words in [
        "its connections cannot be checked",
        "its threads are not limited",
        "allow_unconfined = true",
    ] {
        assert!(refusal.contains(words), "{refusal}");
    }
}

/// To this thread and the processes that it starts, the kernel then looks like one without that call.
fn hide(call: libc::c_long) {
    let filter = SeccompFilter::new(
        [(call, Vec::new())].into(),
        SeccompAction::Allow,
        SeccompAction::Errno(libc::ENOSYS.cast_unsigned()),
        std::env::consts::ARCH.try_into().unwrap(),
    );
    seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
}
